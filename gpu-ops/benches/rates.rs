//! The rates of single operators on resident random rows, as a Markdown table.
//!
//! `cargo bench --bench rates -- [POWER [WORD]]` runs, over 2^POWER rows (2^28 by default), the
//! operators whose names contain WORD. Results stay on the device. Each is timed with its kernels
//! compiled, and then on the interpreter.

use std::sync::Arc;
use std::time::Instant;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use itertools::Itertools;
use lanesql_gpu_ops::{
    Aggregate, Arithmetic, Backend, Comparison, Device, Expr, Grouping, Job, Join, JoinKind,
    Pipeline, Result, SortKey, Span, Table, Timeline,
};
use rayon::prelude::*;

const RUNS: usize = 5;

/// How many keys there are in the joins and the groups, as powers of two.
const JOIN_KEYS: [u32; 4] = [2, 20, 23, 26];
const GROUP_KEYS: [u32; 5] = [2, 8, 14, 20, 26];

/// An odd number, by which dense keys are spread too far apart for an array.
const SPREAD: i64 = 1_000_003;

/// SplitMix64.
fn random(row: usize) -> u64 {
    let mixed = (row as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let mixed = (mixed ^ mixed >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    mixed ^ mixed >> 31
}

/// Below 2^`power`. Skewed, each doubling of the key is as likely as any other, as by Zipf's law.
fn key(row: usize, power: u32, is_skewed: bool) -> i64 {
    let bits = if is_skewed { 1 + random(row) as u32 % power } else { power };
    (random(row) >> (64 - bits)) as i64
}

/// Those that took a twentieth of the time or more, with their milliseconds.
fn longest_kernels(spans: &[Span]) -> String {
    let times = spans.iter().map(|span| (span.name, span.duration.as_secs_f64() * 1e3));
    let times = times.into_grouping_map().sum();
    let least = times.values().sum::<f64>() / 20.0;
    let longest = times.into_iter().filter(|(_, time)| *time >= least);
    let longest = longest.sorted_by(|a, b| b.1.total_cmp(&a.1));
    longest.map(|(name, time)| format!("{name} {time:.1}")).join(", ")
}

struct Bench {
    job: Job,
    rows: usize,
    word: String,
}

impl Bench {
    /// Rows with a `key` and a `value`.
    fn table(
        &self,
        rows: usize,
        key: impl Fn(usize) -> i64 + Sync + Send,
        value: impl Fn(usize) -> i64 + Sync + Send,
    ) -> Result<(Pipeline, Expr, Expr)> {
        let keys: Vec<_> = (0..rows).into_par_iter().map(key).collect();
        let values: Vec<_> = (0..rows).into_par_iter().map(value).collect();
        let columns = [("key", keys), ("value", values)];
        let columns =
            columns.map(|(name, all)| (name, Arc::new(Int64Array::from(all)) as ArrayRef));
        let rows =
            Pipeline::scan(Table::upload(&self.job, &RecordBatch::try_from_iter(columns)?)?)?;
        let (key, value) = (rows.column("key")?, rows.column("value")?);
        Ok((rows, key, value))
    }

    /// Prints the median time of what `plan` gives: a pipeline and its outputs.
    fn time(&self, name: &str, plan: impl FnOnce() -> Result<(Pipeline, Vec<Expr>)>) -> Result<()> {
        if !name.contains(&self.word) {
            return Ok(());
        }
        let (pipeline, outputs) = plan()?;
        let (time, spans) = self.median(&pipeline, &outputs, Backend::Compiled)?;
        let (interpreted, _) = self.median(&pipeline, &outputs, Backend::Interpreted)?;
        let (rate, kernels) = (self.rows as f64 / time / 1e9, longest_kernels(&spans));
        println!(
            "| {name} | {:.2} | {rate:.1} | {kernels} | {:.2} |",
            time * 1e3,
            interpreted * 1e3
        );
        Ok(())
    }

    /// The seconds, and the commands of the last run.
    fn median(
        &self,
        rows: &Pipeline,
        outputs: &[Expr],
        backend: Backend,
    ) -> Result<(f64, Vec<Span>)> {
        let (mut times, mut spans) = (Vec::new(), Vec::new());
        for _ in 0..=RUNS {
            let timeline = Timeline::record();
            let (job, start) = (Job::new(self.job.device()).with_backend(backend), Instant::now());
            rows.chunks(&job, outputs)?.try_for_each(|chunk| chunk.map(drop))?;
            job.finish()?;
            times.push(start.elapsed().as_secs_f64());
            job.report();
            spans = timeline.finish();
        }
        times[1..].sort_by(f64::total_cmp);
        Ok((times[1 + RUNS / 2], spans))
    }

    /// Columns of random numbers, each below its bound.
    fn sales<const N: usize>(&self, bounds: [u64; N]) -> Result<(Pipeline, [Expr; N])> {
        let column = |(number, bound): (usize, u64)| {
            let value = |row| (random(row * N + number) % bound) as i64;
            let values: Vec<_> = (0..self.rows).into_par_iter().map(value).collect();
            (number.to_string(), Arc::new(Int64Array::from(values)) as ArrayRef)
        };
        let batch = RecordBatch::try_from_iter(bounds.into_iter().enumerate().map(column))?;
        let rows = Pipeline::scan(Table::upload(&self.job, &batch)?)?;
        let columns = std::array::from_fn(|number| rows.columns()[number].clone());
        Ok((rows, columns))
    }

    /// Sentences of eight words, over an eighth of the rows.
    fn strings(&self) -> Result<()> {
        const WORDS: [&str; 8] =
            ["final", "pending", "special", "ideas", "sleep", "requests", "boldly", "among"];
        let sentence =
            |row| (0..8).map(|word| WORDS[(random(row) >> (3 * word)) as usize % 8]).join(" ");
        let sentences = || {
            let all: Vec<_> = (0..self.rows / 8).into_par_iter().map(sentence).collect();
            let batch = RecordBatch::try_from_iter([(
                "text",
                Arc::new(StringArray::from(all)) as ArrayRef,
            )])?;
            Pipeline::scan(Table::upload(&self.job, &batch)?)
        };
        self.time("pipeline, an eighth as many strings matched", || {
            let (rows, mut all) = (sentences()?, Grouping::new());
            let (count, matches) = (
                all.aggregate(Aggregate::CountRows)?,
                rows.columns()[0].like("%special%requests%")?,
            );
            Ok((rows.filter(&matches)?.aggregate(all)?, vec![count]))
        })?;
        self.time("pipeline, an eighth as many strings grouped", || {
            let (rows, mut groups) = (sentences()?, Grouping::new());
            let outputs =
                vec![groups.key(&rows.columns()[0])?, groups.aggregate(Aggregate::CountRows)?];
            Ok((rows.aggregate(groups)?, outputs))
        })
    }

    /// Pipelines of several steps, over the same rows.
    fn pipelines(&self) -> Result<()> {
        let (rows, [day, flag, quantity, discount, price, part]) =
            self.sales([2500, 6, 50, 11, 10_000_000, 1 << 22])?;
        let below = |column: &Expr, bound: i64| column.compare(Comparison::Less, &bound.into());
        let kept = Expr::from(100_i64).arithmetic(Arithmetic::Subtract, &discount)?;
        let paid = price.arithmetic(Arithmetic::Multiply, &kept)?;
        let summed = |rows: Pipeline, key: Option<&Expr>, values: &[&Expr]| {
            let mut groups = Grouping::new();
            let mut outputs = Vec::from_iter(key.map(|key| groups.key(key)).transpose()?);
            for &value in values {
                outputs.push(groups.aggregate(Aggregate::Sum(value.clone()))?);
            }
            Ok((rows.aggregate(groups)?, outputs))
        };
        self.time("pipeline, three filters and a sum", || {
            let filter =
                below(&day, 365)?.and(&below(&discount, 3)?)?.and(&below(&quantity, 24)?)?;
            summed(rows.clone().filter(&filter)?, None, &[&paid])
        })?;
        self.time("pipeline, five sums of six groups", || {
            let charged = paid.arithmetic(Arithmetic::Multiply, &quantity)?;
            let values = [&quantity, &discount, &price, &paid, &charged];
            summed(rows.clone().filter(&below(&day, 2450)?)?, Some(&flag), &values)
        })?;
        self.time("pipeline, two probes and a grouped sum", || {
            let (parts, id, brand) =
                self.table(1 << 22, |row| row as i64, |row| random(row) as u8 as i64)?;
            let (days, date, year) = self.table(2500, |row| row as i64, |row| row as i64 / 365)?;
            let parts = parts.filter(&below(&brand, 40)?)?;
            let joined = rows.clone().join(parts, Join::new(JoinKind::Inner).on(&part, &id))?;
            summed(
                joined.join(days, Join::new(JoinKind::Inner).on(&day, &date))?,
                Some(&year),
                &[&paid],
            )
        })
    }

    fn orders(&self) -> Result<()> {
        let numbered = |bits: u32| {
            self.table(self.rows, |row| random(row) as i64 >> (64 - bits), |row| row as i64)
        };
        for bits in [32, 64] {
            self.time(&format!("sort with row numbers, {bits}-bit keys"), || {
                let (rows, key, number) = numbered(bits)?;
                Ok((rows.sort(vec![SortKey::ascending(&key)])?, vec![key, number]))
            })?;
        }
        self.time("select half", || {
            let (rows, key, _) = numbered(32)?;
            Ok((rows.filter(&key.compare(Comparison::Less, &0_i64.into())?)?, vec![key]))
        })?;
        self.time("top-100", || {
            let (rows, key, number) = numbered(64)?;
            Ok((rows.top_k(vec![SortKey::descending(&key)], 100)?, vec![key, number]))
        })?;
        self.time("k-th largest", || {
            let (rows, key, _) = numbered(32)?;
            Ok((rows.kth_largest(&key, self.rows / 2)?, vec![key]))
        })
    }

    /// Every row matches, and the values that it finds are summed. The time includes the build.
    fn join(&self, power: u32, is_skewed: bool, spread: i64) -> Result<(Pipeline, Vec<Expr>)> {
        let (built, unique, value) =
            self.table(1 << power, |row| row as i64 * spread, |row| random(row) as i32 as i64)?;
        let (rows, key, _) =
            self.table(self.rows, |row| key(row, power, is_skewed) * spread, |_| 0)?;
        let mut all = Grouping::new();
        let sum = all.aggregate(Aggregate::Sum(value))?;
        let joined = rows.join(built, Join::new(JoinKind::Inner).on(&key, &unique))?;
        Ok((joined.aggregate(all)?, vec![sum]))
    }

    fn group(&self, power: u32, is_skewed: bool) -> Result<(Pipeline, Vec<Expr>)> {
        let (rows, key, value) =
            self.table(self.rows, |row| key(row, power, is_skewed), |row| row as i64 % 100)?;
        let mut groups = Grouping::new();
        let outputs = vec![groups.key(&key)?, groups.aggregate(Aggregate::Sum(value))?];
        Ok((rows.aggregate(groups)?, outputs))
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let power: u32 = arguments.next().map_or(Ok(28), |power| power.parse())?;
    let rows = 1_usize.checked_shl(power).ok_or("that is too many rows")?;
    let job = Job::new(&Device::best()?);
    println!("2^{power} rows on {}\n", job.device().info().name);
    println!(
        "| Operator | ms | G rows/s | Longest kernels, ms | Interpreted, ms |\n|---|--:|--:|---|--:|"
    );

    let bench = Bench { job, rows, word: arguments.next().unwrap_or_default() };
    bench.orders()?;
    if "pipeline".contains(&bench.word) {
        bench.pipelines()?;
    }
    bench.strings()?;
    for (spread, is_skewed) in [("uniform", false), ("skewed", true)] {
        for keys in JOIN_KEYS.into_iter().filter(|&keys| keys < power) {
            let name = |kind| format!("join, 2^{keys} {kind} keys, {spread}");
            bench.time(&name("dense"), || bench.join(keys, is_skewed, 1))?;
            bench.time(&name("sparse"), || bench.join(keys, is_skewed, SPREAD))?;
        }
        for keys in GROUP_KEYS.into_iter().filter(|&keys| keys < power) {
            bench.time(&format!("group, 2^{keys} keys, {spread}"), || {
                bench.group(keys, is_skewed)
            })?;
        }
    }
    Ok(())
}
