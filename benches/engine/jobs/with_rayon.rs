//! The same jobs as one would tune them for Rayon: plain arrays, a partial result for each thread,
//! no allocation in an inner loop, and inner loops that the compiler can vectorise.

use std::array;
use std::cmp::Reverse;
use std::hash::BuildHasher;

use arrow::array::StringArray;
use foldhash::HashMap;
use foldhash::fast::FixedState;
use rayon::prelude::*;

use super::kmeans::Point;
use super::nbody::{Body, SOFTENING};
use super::pagerank::DAMPING;
use super::{BINS, CENTRES};

const CHUNK: usize = 1 << 16;

/// Items that an inner loop works on side by side.
const LANES: usize = 16;

pub fn histogram(values: &[f32], low: f32, high: f32) -> Vec<u64> {
    let scale = BINS as f32 / (high - low);
    let count = |values: &[f32]| {
        let mut counts = [0_u64; BINS as usize];
        values.iter().for_each(|value| counts[usize::from(((value - low) * scale) as u8)] += 1);
        counts
    };
    let add = |a: [u64; _], b: [u64; _]| array::from_fn(|bin| a[bin] + b[bin]);
    values.par_chunks(CHUNK).map(count).reduce(|| [0; _], add).to_vec()
}

pub fn kmeans(xs: &[f32], ys: &[f32], centres: &mut [Point; CENTRES]) {
    let total = |(xs, ys): (&[f32], &[f32])| {
        let mut totals = [[0.0_f64; 3]; CENTRES];
        for (xs, ys) in xs.chunks(LANES).zip(ys.chunks(LANES)) {
            let [x, y]: [[f32; LANES]; 2] = [xs, ys].map(|values| {
                values.try_into().unwrap_or_else(|_| array::from_fn(|i| values[i % values.len()]))
            });
            let (mut least, mut nearest) = ([f32::INFINITY; LANES], [0_u32; LANES]);
            for (index, centre) in (0..).zip(&*centres) {
                for lane in 0..LANES {
                    let (dx, dy) = (x[lane] - centre.x, y[lane] - centre.y);
                    let distance = dx * dx + dy * dy;
                    let is_nearer = distance < least[lane];
                    nearest[lane] = if is_nearer { index } else { nearest[lane] };
                    least[lane] = if is_nearer { distance } else { least[lane] };
                }
            }
            for ((&x, &y), nearest) in xs.iter().zip(ys).zip(nearest) {
                let total = &mut totals[nearest as usize];
                *total = [total[0] + f64::from(x), total[1] + f64::from(y), total[2] + 1.0];
            }
        }
        totals
    };
    let add = |a: [[f64; 3]; CENTRES], b: [[f64; 3]; CENTRES]| {
        array::from_fn(|i| array::from_fn(|j| a[i][j] + b[i][j]))
    };
    let totals = xs
        .par_chunks(CHUNK)
        .zip(ys.par_chunks(CHUNK))
        .map(total)
        .reduce(|| [[0.0; 3]; CENTRES], add);
    *centres = totals.map(|[x, y, count]| Point { x: (x / count) as f32, y: (y / count) as f32 });
}

/// Each page's incoming links lie together, so that it gathers its rank with no atomics.
pub struct Graph<'a> {
    sources: &'a [u32],
    starts: Vec<u32>,
    link_counts: Vec<f32>,
    shares: Vec<f32>,
    pub ranks: Vec<f32>,
}

impl<'a> Graph<'a> {
    /// `to` is sorted.
    pub fn new(from: &'a [u32], to: &[u32], pages: usize) -> Self {
        let mut link_counts = vec![0.0; pages];
        from.iter().for_each(|&page| link_counts[page as usize] += 1.0);
        let starts = (0..=pages as u32)
            .into_par_iter()
            .map(|page| to.partition_point(|&other| other < page) as u32);
        Self {
            sources: from,
            starts: starts.collect(),
            link_counts,
            shares: vec![0.0; pages],
            ranks: vec![1.0 - DAMPING; pages],
        }
    }

    pub fn improve(&mut self) {
        (&mut self.shares, &self.ranks, &self.link_counts)
            .into_par_iter()
            .for_each(|(share, rank, count)| *share = rank / count);
        self.ranks.par_iter_mut().zip(self.starts.par_windows(2)).for_each(|(rank, ends)| {
            let sources = &self.sources[ends[0] as usize..ends[1] as usize];
            *rank = 1.0 - DAMPING
                + DAMPING * sources.iter().map(|&page| self.shares[page as usize]).sum::<f32>();
        });
    }
}

pub fn nbody(bodies: &mut [Body], dt: f64) {
    let all: Vec<_> = bodies.iter().map(|body| (body.position, body.mass)).collect();
    bodies.par_chunks_mut(LANES).for_each(|bodies| {
        let own: [[f64; LANES]; 3] = array::from_fn(|axis| {
            array::from_fn(|lane| bodies[lane % bodies.len()].position[axis])
        });
        let mut pull = [[0.0; LANES]; 3];
        for (position, mass) in &all {
            for lane in 0..LANES {
                let (x, y, z) = (
                    position[0] - own[0][lane],
                    position[1] - own[1][lane],
                    position[2] - own[2][lane],
                );
                let squared = x * x + y * y + z * z + SOFTENING;
                let strength = mass / (squared * squared.sqrt());
                pull[0][lane] += x * strength;
                pull[1][lane] += y * strength;
                pull[2][lane] += z * strength;
            }
        }
        for (lane, body) in bodies.iter_mut().enumerate() {
            body.velocity = array::from_fn(|axis| body.velocity[axis] + pull[axis][lane] * dt);
            body.position = array::from_fn(|axis| body.position[axis] + body.velocity[axis] * dt);
        }
    });
}

/// Each thread counts into a table of its own. Its words are then dealt out by hash, so that the
/// tables are merged side by side too.
pub fn top_words(text: &[StringArray], count: usize) -> Vec<(String, u64)> {
    let (threads, hasher) = (rayon::current_num_threads(), FixedState::default());
    let count_words = |arrays: &[StringArray]| {
        let (mut counts, mut lowered) = (HashMap::<Word, u64>::default(), String::new());
        for line in arrays.iter().flatten().flatten() {
            lowered.clear();
            if line.is_ascii() {
                lowered.push_str(line);
                lowered.make_ascii_lowercase();
            } else {
                lowered.extend(line.chars().flat_map(char::to_lowercase));
            }
            for word in
                lowered.split(|next: char| !next.is_alphanumeric()).filter(|word| !word.is_empty())
            {
                *counts.entry(Word::new(word)).or_default() += 1;
            }
        }
        let mut dealt = vec![Vec::new(); threads];
        counts
            .into_iter()
            .for_each(|entry| dealt[hasher.hash_one(&entry.0) as usize % threads].push(entry));
        dealt
    };
    let dealt: Vec<_> = text.par_chunks(text.len().div_ceil(threads)).map(count_words).collect();
    let top_of_share = |share: usize| {
        let mut counts = HashMap::<&Word, u64>::default();
        dealt
            .iter()
            .flat_map(|dealt| &dealt[share])
            .for_each(|(word, count)| *counts.entry(word).or_default() += count);
        let mut counts: Vec<_> = counts.into_iter().collect();
        if counts.len() > count {
            let least = counts.select_nth_unstable_by_key(count, |&(_, count)| Reverse(count)).1.1;
            counts.retain(|&(_, count)| count >= least);
        }
        Vec::from_iter(counts.into_iter().map(|(word, count)| (count, word.to_text())))
    };
    let mut top: Vec<_> = (0..threads).into_par_iter().flat_map_iter(top_of_share).collect();
    top.sort_unstable();
    top.into_iter().rev().take(count).map(|(count, word)| (word, count)).collect()
}

/// A short word lies in the table itself, so that counting it allocates nothing and follows no pointer.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Word {
    Short([u64; 2]),
    Long(Box<str>),
}

impl Word {
    fn new(word: &str) -> Self {
        if word.len() > 16 {
            return Self::Long(word.into());
        }
        let packed = word.bytes().rev().fold(0, |packed, byte| packed << 8 | u128::from(byte));
        Self::Short([packed as u64, (packed >> 64) as u64])
    }

    fn to_text(&self) -> String {
        match self {
            Self::Short(halves) => {
                String::from_utf8_lossy(halves.map(u64::to_le_bytes).as_flattened())
                    .replace('\0', "")
            }
            Self::Long(word) => word.to_string(),
        }
    }
}
