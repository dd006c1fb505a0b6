//! Decisions at the assumed rates, on 16 threads.

use super::model::Storage;
use super::*;
use crate::GpuOptions;

const COLD: Startup = Startup::Starting(0.0);

/// A Parquet table of which nothing is cached.
fn parquet(rows: f64, columns: usize) -> InputFacts {
    let values = rows * columns as f64;
    let decoding = Decoding::new(&GpuOptions::default(), Rates::ASSUMED, 16);
    InputFacts {
        storage: Storage::Parquet,
        rows,
        is_guess: false,
        columns,
        arrow_bytes: 12.0 * values,
        encoded_bytes: 2.0 * values,
        residence: Residence::Cacheable { missing: columns },
        decoded_columns: if decoding.check(rows).is_ok() { columns } else { 0 },
        unskipped: 1.0,
    }
}

fn cached(input: InputFacts) -> InputFacts {
    InputFacts { residence: Residence::OnDevice, decoded_columns: 0, ..input }
}

fn memory(rows: f64, residence: Residence) -> InputFacts {
    InputFacts { storage: Storage::Memory, residence, decoded_columns: 0, ..parquet(rows, 2) }
}

/// A small aggregate of `inputs` on a ready device, in which so many rows are `hashed`.
fn query(inputs: &[InputFacts], hashed: f64) -> Facts {
    let values = inputs.iter().map(|input| input.rows * input.columns as f64).sum();
    Facts {
        inputs: inputs.to_vec(),
        work: Work { pipelines: inputs.len() + 2, values, hashed, ..Work::default() },
        width: 1,
        record: Record::default(),
        rates: Rates::ASSUMED,
        decoding: Decoding::new(&GpuOptions::default(), Rates::ASSUMED, 16),
        threads: 16,
        startup: Startup::Done,
        lacks_programs: false,
        needs_compiler: false,
    }
}

fn is_on_device(facts: &Facts) -> bool {
    Route::new(facts.clone()).times.favour_device()
}

/// Has the CPU run it in so many seconds.
fn run_on_cpu(facts: &mut Facts, seconds: f64) {
    Route::new(facts.clone()).note_cpu_run(&mut facts.record, Duration::from_secs_f64(seconds), 1);
}

#[test]
fn a_first_scan_of_large_parquet_goes_to_a_ready_device() {
    for scale in [1.0, 10.0] {
        let table = |millions: f64, columns| parquet(millions * 1e6 * scale, columns);
        let tiny = parquet(25.0, 3);
        for (inputs, hashed) in [
            (vec![table(60.0, 4)], 0.0),
            (vec![table(60.0, 7)], 0.0),
            (vec![table(60.0, 4), table(2.0, 2)], 7e6),
            (vec![table(8.0, 4), table(0.1, 2), tiny], 0.0),
            (vec![table(8.0, 3), table(2.0, 4), table(0.1, 7), tiny, tiny], 0.0),
            (vec![table(15.0, 1), table(1.5, 3)], 1.5e6),
        ] {
            assert!(is_on_device(&query(&inputs, hashed * scale)), "{inputs:?}");
        }
    }
    let streamed = InputFacts { residence: Residence::Streamed, ..parquet(6e7, 4) };
    assert!(is_on_device(&query(&[streamed], 0.0)));
}

#[test]
fn a_scan_that_the_cpu_would_mostly_skip_stays_there_unless_it_is_nearly_cached() {
    let skipping = |unskipped| InputFacts { unskipped, ..parquet(6e8, 4) };
    assert!(is_on_device(&query(&[skipping(0.7)], 0.0)));
    assert!(!is_on_device(&query(&[skipping(0.3)], 0.0)));
    let nearly = InputFacts { residence: Residence::Cacheable { missing: 1 }, ..skipping(0.3) };
    assert!(is_on_device(&query(&[nearly], 0.0)));
    assert!(!Route::new(Facts { startup: COLD, ..query(&[skipping(0.001)], 0.0) }).wants_device());
}

#[test]
fn cached_files_are_queried_on_the_device_however_small() {
    let dimensions = [1e5, 7e4, 100.0, 20.0, 7200.0].map(|rows| cached(parquet(rows, 3)));
    for inputs in [&dimensions[..1], &dimensions[1..2], &dimensions, &[cached(parquet(1e8, 1))]] {
        assert!(is_on_device(&query(inputs, 0.0)), "{inputs:?}");
    }
}

#[test]
fn large_data_starts_the_driver_and_only_larger_data_waits_for_it() {
    let decision = |rows, columns, startup| {
        let route = Route::new(Facts { startup, ..query(&[parquet(rows, columns)], 0.0) });
        (route.wants_device(), route.times.favour_device())
    };
    assert_eq!(decision(6e4, 7, COLD), (false, false));
    assert_eq!(decision(6e6, 4, COLD), (false, false));
    assert_eq!(decision(6e7, 4, COLD), (true, false));
    assert_eq!(decision(6e7, 7, COLD), (true, false));
    assert_eq!(decision(6e7, 7, Startup::Starting(0.5)), (true, true));
    assert_eq!(decision(6e7, 4, Startup::Started), (true, true));
    assert_eq!(decision(6e8, 4, COLD), (true, true));
    assert_eq!(decision(6e8, 7, COLD), (true, true));
}

#[test]
fn no_query_waits_for_the_fixed_programs() {
    let route = Route::new(Facts { lacks_programs: true, ..query(&[parquet(6e9, 7)], 0.0) });
    assert!(route.wants_device() && !route.times.favour_device());
}

#[test]
fn arrays_in_memory_go_to_the_device_only_for_a_clear_gain() {
    for (rows, residence, hashed, expected) in [
        (1e4, Residence::OnDevice, 1e4, false),
        (1e8, Residence::OnDevice, 0.0, true),
        (1e8, Residence::Streamed, 0.0, false),
        (1e8, Residence::Cacheable { missing: 2 }, 0.0, false),
        (1e8, Residence::Streamed, 3e8, true),
    ] {
        let facts = query(&[memory(rows, residence)], hashed);
        assert_eq!(is_on_device(&facts), expected, "{rows} rows, {residence:?}, {hashed} hashed");
    }
}

#[test]
fn a_small_table_is_loaded_in_the_background() {
    let mut facts = query(&[parquet(6e4, 4)], 0.0);
    assert!(!is_on_device(&facts));
    run_on_cpu(&mut facts, 3e-3);
    assert!(!is_on_device(&facts));
    assert!(Route::new(facts.clone()).is_worth_preparing(&facts.record));
    facts.startup = COLD;
    assert!(!Route::new(facts.clone()).is_worth_preparing(&facts.record));
}

#[test]
fn the_cpu_is_tried_where_the_device_turns_out_slow() {
    let mut facts = query(&[cached(parquet(6e7, 4))], 0.0);
    for _ in 0..2 {
        assert!(is_on_device(&facts));
        let (route, time) = (Route::new(facts.clone()), Duration::from_secs(1));
        route.note_device_run(&mut facts.record, time, &Report::default());
    }
    assert!(!is_on_device(&facts));
}

#[test]
fn each_failure_keeps_a_fragment_off_the_device_for_longer() {
    let mut facts = query(&[cached(parquet(6e7, 4))], 0.0);
    for runs in [4, 8, 16] {
        Route::new(facts.clone()).note_failure(&mut facts.record);
        for _ in 0..runs {
            assert!(!is_on_device(&facts));
            run_on_cpu(&mut facts, 0.1);
        }
        assert!(is_on_device(&facts));
    }
}

#[test]
fn own_opencl_c_is_compiled_once_repetition_has_paid_for_it() {
    let mut facts =
        Facts { needs_compiler: true, ..query(&[memory(1e8, Residence::OnDevice)], 0.0) };
    for _ in 0..2 {
        assert!(!is_on_device(&facts));
        run_on_cpu(&mut facts, 0.11);
    }
    assert!(is_on_device(&facts));
}
