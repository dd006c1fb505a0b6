//! The examples' jobs against plain Rust, on the device alone and on the CPU alone.

use std::collections::{BTreeMap, BTreeSet};

use crate::results::both_ways;

macro_rules! examples {
    ($($name:ident $path:literal),*) => {$(
        #[allow(dead_code, reason = "`main` is not called")]
        #[path = $path]
        mod $name;
    )*};
}

examples!(
    clickstream "../../examples/clickstream.rs",
    custom_function "../../examples/custom_function.rs",
    dense_layer "../../examples/dense_layer.rs",
    histogram "../../examples/histogram.rs",
    inverted_index "../../examples/inverted_index.rs",
    kmeans "../../examples/kmeans.rs",
    nbody "../../examples/nbody.rs",
    pagerank "../../examples/pagerank.rs",
    word_count "../../examples/word_count.rs"
);

#[track_caller]
fn assert_close(found: impl Into<f64>, expected: impl Into<f64>, tolerance: f64) {
    let (found, expected) = (found.into(), expected.into());
    assert!(
        (found - expected).abs() <= tolerance * (1.0 + expected.abs()),
        "{found} is not {expected}"
    );
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|next: char| !next.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
}

/// Lines that are too varied for a dictionary.
fn varied_lines() -> Vec<String> {
    (0..6000).map(|i| format!("Line {i}: Über W{}, w{} — ÉTÉ", i % 7, i * i % 500)).collect()
}

#[tokio::test]
async fn counts_words() {
    for lines in [word_count::TEXT.lines().map(String::from).collect(), varied_lines()] {
        let mut expected = BTreeMap::new();
        lines
            .iter()
            .flat_map(|line| words(line))
            .for_each(|word| *expected.entry(word).or_insert(0) += 1);
        for session in both_ways() {
            let counts = word_count::count_words(&session.dataset(lines.clone()))
                .sort_by_key(|(word, _)| word);
            assert_eq!(counts.collect().await.unwrap(), Vec::from_iter(expected.clone()));
        }
    }
}

#[tokio::test]
async fn indexes_documents() {
    let documents = inverted_index::DOCUMENTS.map(String::from).into_iter().chain(varied_lines());
    let documents: Vec<_> = (0_u32..).zip(documents).collect();
    let mut expected = BTreeMap::<_, BTreeSet<_>>::new();
    for (id, text) in &documents {
        for word in words(text) {
            expected.entry(word).or_default().insert(*id);
        }
    }
    let expected: Vec<_> =
        expected.into_iter().map(|(word, ids)| (word, Vec::from_iter(ids))).collect();
    for session in both_ways() {
        assert_eq!(
            inverted_index::index(&session.dataset(documents.clone())).await.unwrap(),
            expected
        );
    }
}

#[tokio::test]
async fn makes_a_histogram() {
    let values: Vec<_> =
        (0..20_000).map(|i| 1.2 * (i as f32).sin()).chain([f32::NAN, f32::INFINITY]).collect();
    let mut expected = vec![0; 10];
    values.iter().for_each(|value| expected[(((value + 1.0) * 5.0) as usize).min(9)] += 1);
    for session in both_ways() {
        assert_eq!(
            histogram::histogram(&session.dataset(values.clone()), -1.0, 1.0, 10).await.unwrap(),
            expected
        );
    }
}

#[tokio::test]
async fn finds_clusters() {
    use kmeans::Point;
    for session in both_ways() {
        let points = kmeans::sample(&session, 9000).cache().await.unwrap();
        let (all, mut centres) =
            (points.collect().await.unwrap(), [1.0, 2.0, 3.0].map(|at| Point { x: at, y: at }));
        for _ in 0..4 {
            let mut totals = [(0.0, 0.0, 0.0); 3];
            for point in &all {
                let distance = |i: &usize| {
                    (point.x - centres[*i].x).powi(2) + (point.y - centres[*i].y).powi(2)
                };
                let total =
                    &mut totals[(0..3).min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap()];
                *total =
                    (total.0 + f64::from(point.x), total.1 + f64::from(point.y), total.2 + 1.0);
            }
            kmeans::improve(&points, &mut centres).await.unwrap();
            for (centre, (x, y, count)) in
                centres.iter().zip(totals).filter(|(_, total)| total.2 > 0.0)
            {
                assert_close(centre.x, x / count, 1e-6);
                assert_close(centre.y, y / count, 1e-6);
            }
        }
        assert_close(centres[2].x, 8.0, 0.01);
    }
}

#[tokio::test]
async fn ranks_pages() {
    use pagerank::DAMPING;
    for session in both_ways() {
        let links = pagerank::sample(&session, 3000);
        let (weighted, links) =
            (pagerank::weighted(&links).await.unwrap(), links.collect().await.unwrap());
        let (mut received, mut ranks) = (session.dataset([]), vec![1.0 - DAMPING; 3000]);
        for _ in 0..4 {
            received = pagerank::improve(&weighted, &received).await.unwrap();
            let earlier = std::mem::replace(&mut ranks, vec![1.0 - DAMPING; 3000]);
            links.iter().for_each(|&(from, to)| {
                ranks[to as usize] += DAMPING * earlier[from as usize] / 4.0
            });
        }
        let found = received.map_values(pagerank::rank).collect().await.unwrap();
        assert_eq!(found.len(), BTreeSet::from_iter(links.iter().map(|&(_, to)| to)).len());
        found.into_iter().for_each(|(page, rank)| assert_close(rank, ranks[page as usize], 1e-5));
    }
}

#[tokio::test]
async fn finds_visits() {
    let mut clicks = clickstream::sample(5000);
    let sessions = both_ways().map(|session| clickstream::visits(&session.dataset(clicks.clone())));
    clicks.sort_by_key(|click| (click.user.clone(), click.second));
    let visits =
        clicks.chunk_by(|a, b| a.user == b.user && b.second - a.second <= clickstream::LONGEST_GAP);
    let visit = |clicks: &[clickstream::Click]| clickstream::Visit {
        user: clicks[0].user.clone(),
        start: clicks[0].second,
        seconds: clicks[clicks.len() - 1].second - clicks[0].second,
        clicks: clicks.len() as u32,
    };
    let expected: Vec<_> = visits.map(visit).collect();
    assert!((100..4000).contains(&expected.len()));
    for visits in sessions {
        assert_eq!(visits.collect().await.unwrap(), expected);
    }
}

#[tokio::test]
async fn runs_a_dense_layer() {
    let (samples, neurons) = dense_layer::sample(500);
    for session in both_ways() {
        let layer = dense_layer::forward(&session.dataset(samples.clone()), &neurons).unwrap();
        let outputs = layer.collect().await.unwrap();
        assert_eq!(outputs.len(), samples.len());
        for (sample, outputs) in samples.iter().zip(outputs) {
            for (neuron, output) in neurons.iter().zip(outputs) {
                let sum: f32 =
                    sample.iter().zip(neuron.weights).map(|(input, weight)| input * weight).sum();
                assert_close(output, (sum + neuron.bias).max(0.0), 1e-5);
            }
        }
    }
}

#[tokio::test]
async fn moves_bodies() {
    let mut expected = nbody::sample(200);
    for _ in 0..2 {
        let before = expected.clone();
        for body in &mut expected {
            for other in &before {
                let apart: [f64; 3] =
                    std::array::from_fn(|axis| other.position[axis] - body.position[axis]);
                let cubed = (apart.iter().map(|d| d * d).sum::<f64>() + nbody::SOFTENING).powf(1.5);
                (0..3)
                    .for_each(|axis| body.velocity[axis] += 0.1 * other.mass * apart[axis] / cubed);
            }
            (0..3).for_each(|axis| body.position[axis] += 0.1 * body.velocity[axis]);
        }
    }
    for session in both_ways() {
        let bodies = nbody::advance(&session.dataset(nbody::sample(200)), 0.1).await.unwrap();
        let bodies = nbody::advance(&bodies, 0.1).await.unwrap().collect().await.unwrap();
        assert_eq!(bodies.len(), expected.len());
        for (body, expected) in bodies.iter().zip(&expected) {
            (0..3)
                .for_each(|axis| assert_close(body.position[axis], expected.position[axis], 1e-12));
        }
    }
}

#[tokio::test]
async fn searches_digests() {
    let expected: Vec<_> =
        (0..20_000).filter(|&n| custom_function::md5_start_on_cpu(n) >> 24 == 0).collect();
    assert!(expected.len() > 40);
    for session in both_ways() {
        assert_eq!(custom_function::search(&session, 20_000, 8).await.unwrap(), expected);
    }
}
