//! What is done to several rows at once.

use std::collections::BTreeMap;

use crate::runtimes::interpreting;
use crate::runtimes::isolated;
use lanesql::dataset::{Dataset, lit, range};
use lanesql::{Mode, Session};

use super::{check, check_fails};
use crate::results::{assert_contains, both_ways, run};

type Row = (Option<u8>, (i32, String));

fn rows(count: i32) -> Vec<Row> {
    let row = |i: i32| {
        ((i % 9 != 0).then_some((i % 5) as u8), (i.wrapping_mul(0x2545_F491), format!("row {i}")))
    };
    (0..count).map(row).collect()
}

fn reduced<K: Ord, V>(
    rows: impl IntoIterator<Item = (K, V)>,
    combine: fn(V, V) -> V,
) -> BTreeMap<K, V> {
    let mut groups = BTreeMap::new();
    for (key, value) in rows {
        let value = match groups.remove(&key) {
            Some(earlier) => combine(earlier, value),
            None => value,
        };
        groups.insert(key, value);
    }
    groups
}

fn argmin(rows: &Dataset<Row>) -> Dataset<Row> {
    rows.reduce_by_key(|a, b| a.0.lt(b.0).if_else(a, b)).sort_by_key(|(key, _)| key)
}

/// Composes maps `x -> a * x + b`, which is associative but not commutative.
fn composed(rows: &Dataset<Row>) -> Dataset<(Option<u8>, (i32, i32))> {
    rows.map_values(|(n, _)| (n | 1, n)).scan_by_key(|f, g| (f.0 * g.0, f.1 * g.0 + g.1))
}

fn composed_in_rust(rows: Vec<Row>) -> impl Iterator<Item = (Option<u8>, (i32, i32))> {
    let mut so_far = BTreeMap::new();
    rows.into_iter().map(move |(key, (n, _))| {
        let (a, b): &mut (i32, i32) = so_far.entry(key).or_insert((1, 0));
        (*a, *b) = (a.wrapping_mul(n | 1), b.wrapping_mul(n | 1).wrapping_add(n));
        (key, (*a, *b))
    })
}

#[tokio::test]
async fn any_reducer_and_any_scan() {
    for count in [0, 1, 2, 33, 5000] {
        check(|session| argmin(&session.dataset(rows(count))), reduced(rows(count), Ord::min))
            .await;
        check(|session| composed(&session.dataset(rows(count))), composed_in_rust(rows(count)))
            .await;
        for session in both_ways() {
            let numbers = session.dataset(rows(count)).map(|(_, (n, _))| n);
            let expected = rows(count).into_iter().map(|(_, (n, _))| n).reduce(|a, b| a ^ b);
            assert_eq!(numbers.reduce(|a, b| a ^ b).await.unwrap(), expected);
            assert_eq!(numbers.count().await.unwrap(), count as u64);
        }
    }
    check(|session| session.range(1..6_i32).rev().scan(|a, b| a + b), [5, 9, 12, 14, 15]).await;
}

#[tokio::test]
async fn reducers_and_scans_pass_through_little_memory() {
    let session = isolated(Mode::Require).with_memory_limit(600_000).build();
    let all = session.dataset(rows(20_000));
    assert!(
        argmin(&all).collect().await.unwrap() == Vec::from_iter(reduced(rows(20_000), Ord::min))
    );
    assert!(
        composed(&all).collect().await.unwrap() == Vec::from_iter(composed_in_rust(rows(20_000)))
    );
    let products =
        session.range(0..40_000_i32).map(|i| (i % 15_000, i | 1)).reduce_by_key(|a, b| a * b);
    let expected = reduced((0..40_000).map(|i| (i % 15_000, i | 1)), i32::wrapping_mul);
    assert!(
        products.sort_by_key(|(key, _)| key).collect().await.unwrap() == Vec::from_iter(expected)
    );
    let squares = session.range(0..300_u32).flat_map(|i| range::<u32>(0, i).map(|j| i * j));
    assert!(
        squares.collect().await.unwrap()
            == Vec::from_iter((0..300).flat_map(|i| (0..i).map(move |j| i * j)))
    );
}

#[tokio::test]
async fn sums_and_extremes_take_the_fast_paths() {
    let job = |session: &Session| {
        let values = session.dataset(rows(500)).map_values(|(n, name)| (n, name, n));
        values
            .reduce_by_key(|a, b| (b.0 + a.0, a.1.min(b.1), a.2.max(b.2)))
            .sort_by_key(|(key, _)| key)
    };
    let values = rows(500).into_iter().map(|(key, (n, name))| (key, (n, name, n)));
    check(job, reduced(values, |a, b| (a.0.wrapping_add(b.0), a.1.min(b.1), a.2.max(b.2)))).await;
    assert_contains(&job(&both_ways()[0]).explain().await.unwrap(), "aggregate sum(");

    let floats = [(0_u8, f64::NAN), (1, f64::INFINITY), (2, f64::NAN), (2, -1.0), (2, 4.0)]
        .map(|(key, x)| (key, (x, x)));
    let job = |session: &Session| {
        session
            .dataset(floats)
            .reduce_by_key(|a, b| (a.0.min(b.0), a.1.max(b.1)))
            .sort_by_key(|(key, _)| key)
    };
    check(job, reduced(floats, |a, b| (a.0.min(b.0), a.1.max(b.1)))).await;
    assert_contains(&job(&both_ways()[0]).explain().await.unwrap(), "aggregate min(");
}

#[tokio::test]
async fn joins() {
    let left = [(None, 1_i32), (Some(1_u8), 2), (Some(1), 3), (Some(7), 4)];
    let right = [(None, None), (Some(1), Some(97_u8)), (Some(9), Some(0))];
    let sides = |session: &Session| (session.dataset(left), session.dataset(right));
    check(
        |session| sides(session).0.join(&sides(session).1).sort_by_key(|row| row),
        [(None, (1, None)), (Some(1), (2, Some(97))), (Some(1), (3, Some(97)))],
    )
    .await;
    check(
        |session| {
            sides(session)
                .0
                .left_join(&sides(session).1)
                .map(|(_, pair)| pair)
                .sort_by_key(|row| row)
        },
        [(1, Some(None)), (2, Some(Some(97))), (3, Some(Some(97))), (4, None)],
    )
    .await;
    let with_itself = |session: &Session| {
        let numbers = session.range(0..4_i32).map(|i| (i % 2, i));
        let constant = numbers.filter(|(key, _)| key.eq(0)).map_values(|_| lit(9));
        numbers
            .join(&numbers)
            .left_join(&constant)
            .map(|(_, row)| row)
            .filter(|((a, b), _)| a.lt(b))
            .sort_by_key(|row| row)
    };
    check(with_itself, [((0, 2), Some(9)), ((0, 2), Some(9)), ((1, 3), None)]).await;
}

#[tokio::test]
async fn sets_and_orders() {
    let keys = |session: &Session| session.dataset(rows(50)).map(|(key, _)| key);
    let counts = reduced(rows(50).into_iter().map(|(key, _)| (key, 2_u64)), |a, b| a + b);
    check(|session| keys(session).distinct().sort_by_key(|key| key), counts.keys().copied()).await;
    check(
        |session| keys(session).union(&keys(session)).count_by_value().sort_by_key(|row| row),
        counts.clone(),
    )
    .await;

    let merged = |session: &Session| {
        let top = session.range(0..300_u32).map(|n| n % 50).top_by(20, |n| n);
        top.union(&top).distinct().sort_by_key(|n| n)
    };
    check(merged, 46..50).await;
    check(|session| merged(session).take(0).flat_map(|n| [n, n]).map(|n| n + 1), []).await;
    let both = |session: &Session| {
        session.dataset([(0_u8, 1_u8, 9_u8)]).union(&session.dataset([(2, 3, 1)]))
    };
    check(
        |session| both(session).filter(|row| row.0.ne(0)).map(|(a, b, c)| (b / a, b + c)),
        [(1, 4)],
    )
    .await;
    check(
        |session| both(session).flat_map(|(a, b, c)| range::<u8>(0, a * b * c)).sort_by_key(|n| n),
        0..6,
    )
    .await;

    let mut sorted = rows(3000);
    sorted.sort_by_key(|(key, _)| *key);
    check(
        |session| session.dataset(rows(3000)).sort_by_key(|(key, _)| key).map(|(_, (n, _))| n),
        sorted.iter().map(|row| row.1.0),
    )
    .await;
    sorted.sort_by_key(|(key, _)| std::cmp::Reverse(*key));
    check(
        |session| session.dataset(rows(3000)).top_by(700, |(key, _)| key).take(600),
        sorted[..600].to_vec(),
    )
    .await;
    check(
        |session| session.range(0..100_000_i32).filter(|i| (i % 30_000).eq(1)).take(usize::MAX),
        [1, 30_001, 60_001, 90_001],
    )
    .await;

    for session in both_ways() {
        let numbers = session.range(0..5000_i32).map(|i| i * 7 % 5000);
        assert_eq!(numbers.kth_largest(1234).await.unwrap(), Some(5000 - 1234));
        assert_eq!(numbers.kth_largest(5001).await.unwrap(), None);
        assert_contains(&numbers.kth_largest(0).await.unwrap_err().to_string(), "counts from 1");
    }
    check_fails(
        |session| keys(session).distinct().scan(|a, _| a),
        "scan needs rows that have an order",
    )
    .await;
}

#[tokio::test]
async fn plain_closures_run_on_the_cpu_between_the_rest() {
    let job = |session: &Session| {
        let spelled = session
            .range(8..13_i32)
            .map(|i| i * 2)
            .filter_on_cpu(|i| *i != 18)
            .map_on_cpu(|i| (format!("{i:x}"), Some(i)));
        spelled.flat_map_on_cpu(|(text, _)| Vec::from_iter(text.bytes())).map(|byte| byte - b'0')
    };
    let session = interpreting().with_mode(Mode::Force).build();
    assert_eq!(job(&session).collect().await.unwrap(), [1, 0, 1, 4, 1, 6, 1, 8]);
    assert_contains(&job(&session).explain().await.unwrap(), "GpuExec");
    let [device, cpu] = both_ways();
    assert_eq!(job(&cpu).collect().await.unwrap(), [1, 0, 1, 4, 1, 6, 1, 8]);
    assert_contains(&job(&device).collect().await.unwrap_err().to_string(), "stays on the CPU");
}

#[tokio::test]
async fn tied_rows_stay_apart() {
    let unordered = |session: &Session| session.dataset([5_u32, 7, 5]).union(&session.dataset([5]));
    check(
        |session| unordered(session).sort_by_key(|n| n).scan(|a, b| a + b).rev(),
        [22, 15, 10, 5],
    )
    .await;
    check(
        |session| unordered(session).sort_by_key(|n| n).flat_map(|n| [n, lit(0)]),
        [5, 0, 5, 0, 5, 0, 7, 0],
    )
    .await;
    let keyed = |session: &Session| unordered(session).map(|n| (n, n)).sort_by_key(|(n, _)| n);
    check(
        |session| keyed(session).scan_by_key(|a, b| a + b).rev(),
        [(7, 7), (5, 15), (5, 10), (5, 5)],
    )
    .await;
}

#[tokio::test]
async fn floats_are_the_same_keys_everywhere() {
    let rows = [(f64::NAN, 1_u8), (f64::NAN, 2), (0.0, 3), (-0.0, 4), (0.0, 5)];
    check(
        |session| session.dataset(rows).scan_by_key(|a, b| a + b).map(|(_, sum)| sum),
        [1, 3, 3, 7, 12],
    )
    .await;
    check(
        |session| session.dataset(rows).take(3).map(|(x, _)| x.clamp(1.0, 2.0)),
        [f64::NAN, f64::NAN, 1.0],
    )
    .await;
    for session in both_ways() {
        let groups = session.dataset(rows).group_by_key().collect().await.unwrap();
        assert_eq!(format!("{groups:?}"), "[(0.0, [3, 4, 5]), (NaN, [1, 2])]");
        assert_eq!(session.dataset(rows).take(0).group_by_key().collect().await.unwrap(), []);
    }
}

#[tokio::test]
async fn orders_pass_to_and_from_sql() {
    for session in both_ways() {
        for _ in 0..2 {
            session
                .range(0..900_u32)
                .map(|n| n * 7 % 900)
                .distinct()
                .top_by(3, |n| n)
                .register("top")
                .unwrap();
        }
        assert_eq!(run(&session, "SELECT sum(value) FROM top WHERE value <> 898").await, ["1796"]);
        let sql =
            "SELECT value * 2 FROM range(50000) ORDER BY value % 25000 DESC, value LIMIT 30000";
        let sorted = session.read_sql::<i64>(sql).await.unwrap().filter(|n| n.ne(49_996));
        assert_eq!(
            sorted.scan(|a, b| a + b).take(3).collect().await.unwrap(),
            [49_998, 149_996, 249_992]
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn long_chains_run_or_are_refused() {
    let chains = async {
        let union = |session: &Session| {
            (1..300_u32).fold(session.dataset([0]), |all, n| all.union(&session.dataset([n])))
        };
        check(|session| union(session).sort_by_key(|n| n), 0..300).await;
        let maps = |session: &Session, count| {
            (0..count).fold(session.range(0..2_u32), |all, _| all.map(|n| n + 1))
        };
        check(|session| maps(session, 110), [110, 111]).await;
        check_fails(|session| maps(session, 1000), "over the limit of 120 steps").await;
        let both = |all: Dataset<u32>, _| all.union(&all.take(0)).distinct();
        check(|session| (0..4).fold(maps(session, 0), both).sort_by_key(|n| n), [0, 1]).await;
        let [_, cpu] = both_ways();
        let deep = (0..38).fold(maps(&cpu, 0), |all, _| all.union(&cpu.dataset([1])).distinct());
        assert_eq!(deep.count().await.unwrap(), 2);
    };
    tokio::spawn(chains).await.unwrap();
}
