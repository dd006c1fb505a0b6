//! Cached datasets and broadcast arrays stay on the device, and no longer than they are wanted.

use crate::runtimes::{device_of, eventually, isolated};
use lanesql::dataset::{Broadcast, Data, Dataset};
use lanesql::{Kernels, Mode};

use crate::results::{lines, metric, prepare, requiring_device, run};

async fn analyzed<T: Data>(job: &Dataset<T>) -> String {
    lines(&job.to_dataframe().unwrap().explain(false, true).unwrap().collect().await.unwrap())
        .concat()
}

async fn sum(numbers: &Dataset<u64>) -> u64 {
    numbers.reduce(|a, b| a + b).await.unwrap().unwrap()
}

#[tokio::test]
async fn a_second_iteration_compiles_nothing_and_uploads_only_what_changed() {
    // The interpreter would upload its bytecode too.
    let session = isolated(Mode::Require).with_kernels(Kernels::Compiled).build();
    let device = device_of(&session);
    device.faults().fail_actions(&["upload", "download"]);
    let points =
        session.range(0..50_000_i32).map(|i| i.cast::<f64>().sqrt()).cache().await.unwrap();
    device.faults().fail_actions(&[]);

    let fixed = Broadcast::new(&[0.5_f64; 1000]).unwrap();
    let iteration = |scale: f64, weights: &[f64]| {
        let weights = Broadcast::new(weights).unwrap();
        let scored =
            points.map(|x| weights.fold(x, |x, weight, i| x * weight + fixed.at(i) * scale));
        scored.map(|x| (x.gt(scale), x)).reduce_by_key(|a, b| a + b)
    };
    assert_eq!(metric(&analyzed(&iteration(2.0, &[1.0, 2.0])).await, "uploaded_bytes"), "8.02 K");
    let second = analyzed(&iteration(-7.5, &[0.0, 1e9, 3.0])).await;
    assert_eq!(
        [metric(&second, "programs_compiled"), metric(&second, "uploaded_bytes")],
        ["0", "24"]
    );
}

#[tokio::test]
async fn show_cache_lists_a_dataset_for_as_long_as_it_lives() {
    let session = isolated(Mode::Require).build();
    let squares =
        session.range(0..200_u32).map(|n| n * n).filter(|n| n.gt(3)).cache().await.unwrap();
    let device = device_of(&session).index();
    let listed = run(&session, "SHOW CACHE").await;
    assert!(listed[0].starts_with("dataset|_0|UInt32|"), "{listed:?}");
    assert!(
        listed.iter().all(|line| line.contains("|198|") && line.ends_with(&format!("|{device}")))
    );
    drop(squares);
    assert_eq!(run(&session, "SHOW CACHE").await, [""; 0]);
}

#[tokio::test]
async fn sorted_rows_are_kept_in_their_order() {
    let numbers = requiring_device().range(0..5000_u32).map(|n| n * 7 % 5000);
    let kept = numbers.sort_by_key(|n| n).cache().await.unwrap();
    // A union has no order, so nothing sorts its rows again.
    let as_kept = kept.union(&kept.filter(|n| n.gt(5000)));
    assert!(!as_kept.explain().await.unwrap().contains("sort"));
    assert_eq!(as_kept.collect().await.unwrap(), Vec::from_iter(0..5000));
}

#[tokio::test]
async fn a_loop_holds_only_its_latest_result() {
    let session = isolated(Mode::Require).build();
    let device = device_of(&session);
    let mut numbers = session.range(0..10_000_u64).map(|i| i * i).cache().await.unwrap();
    let one_result = device.memory_used();
    for _ in 0..150 {
        numbers = numbers.map(|n| n ^ 1).cache().await.unwrap();
    }
    eventually("the earlier results are dropped", || device.memory_used() <= 4 * one_result).await;
    assert!(numbers.collect().await.unwrap() == Vec::from_iter((0..10_000).map(|i| i * i)));
}

#[tokio::test]
async fn rows_that_are_evicted_or_lost_are_computed_again() {
    let session = isolated(Mode::Force).with_memory_limit(2 << 20).build();
    let mut chain = vec![session.range(0..30_000_u64).map(|i| i << 30).cache().await.unwrap()];
    for _ in 0..12 {
        chain.push(chain[chain.len() - 1].map(|n| n + 1).cache().await.unwrap());
    }
    let expected = |step: u64| (0..30_000).map(|i| (i << 30) + step).sum::<u64>();
    for step in [3, 0, 12, 7] {
        assert_eq!(sum(&chain[step]).await, expected(step as u64));
    }
    // Too large to stay on the device.
    assert_eq!(
        sum(&session.range(0..300_000_u64).map(|i| i * 3).cache().await.unwrap()).await,
        3 * 150_000 * 299_999
    );

    run(&session, "SET gpu.mode = 'off'").await;
    assert_eq!(sum(&chain[7]).await, expected(7));
    run(&session, "SET gpu.mode = 'force'").await;
    device_of(&session).faults().fail_calls(0..usize::MAX);
    assert_eq!(sum(&chain[7]).await, expected(7));
    assert_eq!(sum(&chain[7].map(|n| n + 1).cache().await.unwrap()).await, expected(8));
}

#[tokio::test]
async fn broadcast_arrays_of_earlier_iterations_give_way() {
    let session = isolated(Mode::Require).with_memory_limit(2 << 20).build();
    let mut numbers = session.range(0..4_u64).map(|i| (i, i));
    for _ in 0..10 {
        let table = Broadcast::new(&Vec::from_iter((0..60_000_u64).map(|i| i << 32))).unwrap();
        numbers = numbers.map(|(i, sum)| (i, sum + table.at(i))).cache().await.unwrap();
    }
    assert_eq!(sum(&numbers.map(|(_, sum)| sum)).await, 6 + (60 << 32));
}

#[tokio::test]
async fn columns_and_datasets_are_evicted_in_one_order() {
    // A table takes 400 kB, and so does the dataset with the order of its rows. There is room for four.
    let session = isolated(Mode::Require).with_memory_limit(1_800_000).build();
    let listed = async || {
        let lines = run(&session, "SHOW CACHE").await;
        Vec::from_iter(lines.iter().map(|line| line.split('|').next().unwrap().to_owned()))
    };
    for table in ["a", "b", "c", "d"] {
        prepare(&session, &[&format!("CREATE TABLE {table} AS FROM range(100000)")]).await;
    }
    run(&session, "CACHE TABLE a").await;
    let _dataset = session.range(0..50_000_u32).map(|n| n * 3).cache().await.unwrap();
    for table in ["b", "c"] {
        run(&session, &format!("CACHE TABLE {table}")).await;
    }
    run(&session, "SELECT max(value % 7) FROM a").await;
    assert_eq!(listed().await, ["a", "b", "c", "dataset", "dataset"]);
    run(&session, "CACHE TABLE d").await;
    let left = listed().await;
    assert!(
        left.starts_with(&["a".to_owned()]) && !left.contains(&"dataset".to_owned()),
        "{left:?}"
    );
}
