//! Compares an answer with stock DataFusion's, as far as the two must match.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Float64Type};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::error::Result;
use datafusion::physical_plan::{ExecutionPlan, collect};
use datafusion::prelude::SessionContext;

/// How far a column of floats may be from DataFusion's. The two parts add up.
#[derive(Debug, Clone, Copy)]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
}

impl Tolerance {
    pub fn admits(self, a: Option<f64>, b: Option<f64>) -> bool {
        match (a, b) {
            (Some(a), Some(b)) if a.is_finite() && b.is_finite() => {
                (a - b).abs() <= self.relative * a.abs().max(b.abs()) + self.absolute
            }
            (Some(a), Some(b)) if a.is_nan() => b.is_nan(),
            _ => a == b,
        }
    }
}

pub async fn execute(plan: &Arc<dyn ExecutionPlan>, on: &SessionContext) -> Result<RecordBatch> {
    let batches = collect(plan.clone(), on.task_ctx()).await?;
    Ok(concat_batches(&plan.schema(), &batches)?)
}

/// What an answer must be.
pub struct Expected {
    /// In order, and with those beyond the limit.
    pub rows: RecordBatch,
    /// Consecutive runs that cover the rows. Within one, any order will do, and a limit that cuts it
    /// may keep any of its rows.
    pub ties: Vec<Range<usize>>,
    pub limit: Option<usize>,
    /// For each column. Without one, values must be identical, but for the sign of a NaN.
    pub tolerances: Vec<Option<Tolerance>>,
}

impl Expected {
    pub fn first_difference(&self, answer: &RecordBatch) -> Option<String> {
        let (types, owed_types) = (types(answer), types(&self.rows));
        if types != owed_types {
            return Some(format!("the types are {types:?}, not {owed_types:?}"));
        }
        let (rows, wanted) = (self.comparable(answer), self.comparable(&self.rows));
        let wanted_count = wanted.len().min(self.limit.unwrap_or(usize::MAX));
        let counts = (rows.len() != wanted_count)
            .then(|| format!("there are {} rows, not {wanted_count}", rows.len()));
        let in_run = |run: &Range<usize>| {
            let rows = rows.get(run.start..run.end.min(rows.len()))?;
            let (surplus, missing) = self.unmatched(rows, &wanted[run.clone()]);
            let is_cut = run.end > wanted_count;
            (!surplus.is_empty() || !is_cut && !missing.is_empty()).then(|| {
                format!("in rows {run:?}, surplus: {}\nmissing: {}", few(surplus), few(missing))
            })
        };
        let parts: Vec<_> = counts.into_iter().chain(self.ties.iter().find_map(in_run)).collect();
        (!parts.is_empty()).then(|| parts.join("\n"))
    }

    /// What is left of each side once equal rows have been paired.
    fn unmatched<'a>(&self, rows: &'a [Row], wanted: &'a [Row]) -> (Vec<&'a Row>, Vec<&'a Row>) {
        let mut left: HashMap<_, VecDeque<_>> = HashMap::new();
        for row in by_floats(wanted) {
            left.entry(&row.exact).or_default().push_back(row);
        }
        let mut surplus = Vec::new();
        for row in by_floats(rows) {
            let candidates = left.entry(&row.exact).or_default();
            match candidates.iter().position(|other| self.are_close(row, other)) {
                Some(found) => drop(candidates.remove(found)),
                None => surplus.push(row),
            }
        }
        (surplus, left.into_values().flatten().collect())
    }

    fn are_close(&self, a: &Row, b: &Row) -> bool {
        let pairs = a.approximate.iter().zip(&b.approximate);
        self.tolerances.iter().flatten().zip(pairs).all(|(within, (a, b))| within.admits(*a, *b))
    }

    fn comparable(&self, batch: &RecordBatch) -> Vec<Row> {
        assert_eq!(self.tolerances.len(), batch.num_columns());
        let mut rows = vec![Row::default(); batch.num_rows()];
        for (column, tolerance) in batch.columns().iter().zip(&self.tolerances) {
            let rows = rows.iter_mut();
            match tolerance {
                Some(_) => rows.zip(floats(column)).for_each(|(row, x)| row.approximate.push(x)),
                None => rows.zip(texts(column)).for_each(|(row, text)| row.exact.push(text)),
            }
        }
        rows
    }
}

#[derive(Clone, Default)]
struct Row {
    exact: Vec<Option<String>>,
    approximate: Vec<Option<f64>>,
}

/// Paired in this order, no float takes the only partner that is close enough to another.
fn by_floats(rows: &[Row]) -> Vec<&Row> {
    let in_order = |x: f64| x.to_bits() as i64 ^ ((x.to_bits() as i64 >> 63) as u64 >> 1) as i64;
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_cached_key(|row| Vec::from_iter(row.approximate.iter().map(|x| x.map(in_order))));
    rows
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let exact = self.exact.iter().map(|text| text.as_ref().map(|text| format!("{text:?}")));
        let approximate = self.approximate.iter().map(|x| x.map(|x| format!("~{x:?}")));
        let values = exact.chain(approximate).map(|value| value.unwrap_or("NULL".to_owned()));
        write!(f, "({})", values.collect::<Vec<_>>().join(", "))
    }
}

fn few(mut rows: Vec<&Row>) -> String {
    rows.sort_by_key(|row| &row.exact);
    let shown: String = rows.iter().take(2).map(|row| format!("\n  {row}")).collect();
    format!("{}{shown}", rows.len())
}

fn types(batch: &RecordBatch) -> Vec<&DataType> {
    batch.columns().iter().map(|column| column.data_type()).collect()
}

pub fn floats(column: &ArrayRef) -> Vec<Option<f64>> {
    cast(column, &DataType::Float64).unwrap().as_primitive::<Float64Type>().iter().collect()
}

/// Dates and times are given as their numbers, since the calendar cannot show all of them.
pub fn texts(column: &ArrayRef) -> Vec<Option<String>> {
    let numbers = column.data_type().is_temporal().then(|| cast(column, &DataType::Int64).ok());
    let column = numbers.flatten().unwrap_or_else(|| column.clone());
    let options = FormatOptions::new().with_null("NULL");
    let formatter = ArrayFormatter::try_new(&column, &options).unwrap();
    let nulls = column.logical_nulls();
    let is_valid = |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
    (0..column.len()).map(|row| is_valid(row).then(|| formatter.value(row).to_string())).collect()
}

/// The value of an environment variable, if it is set.
pub fn setting<T: std::str::FromStr<Err: fmt::Display>>(name: &str) -> Option<T> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|error| panic!("{name} is '{text}': {error}")))
}

#[test]
fn only_ties_and_tolerated_floats_may_differ() {
    use arrow::array::{Float64Array, Int64Array};

    let batch = |rows: &[(i64, f64)]| {
        let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.0)));
        let xs: ArrayRef = Arc::new(Float64Array::from_iter_values(rows.iter().map(|row| row.1)));
        RecordBatch::try_from_iter([("id", ids), ("x", xs)]).unwrap()
    };
    let expected = Expected {
        rows: batch(&[(1, 1.0), (2, 2.0), (3, 3.0), (4, 4.0)]),
        ties: vec![0..1, 1..4],
        limit: Some(3),
        tolerances: vec![None, Some(Tolerance { relative: 0.01, absolute: 0.0 })],
    };
    let is_right = |rows: &[_]| expected.first_difference(&batch(rows)).is_none();
    assert!(is_right(&[(1, 1.0), (4, 4.01), (2, 2.0)]));
    assert!(!is_right(&[(1, 1.0), (4, 4.1), (2, 2.0)]));
    assert!(!is_right(&[(1, 1.0), (4, f64::NAN), (2, 2.0)]));
    assert!(!is_right(&[(2, 2.0), (1, 1.0), (3, 3.0)]));
    assert!(!is_right(&[(1, 1.0), (2, 2.0), (2, 2.0)]));
    assert!(!is_right(&[(1, 1.0), (2, 2.0)]));
    assert!(!is_right(&[(1, 1.0), (2, 2.0), (3, 3.0), (4, 4.0)]));
}
