//! One `DELETE` or `UPDATE` of a table in memory: the rows as it has seen them, and their replacement.

use std::any::Any;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, UInt64Array};
use datafusion::arrow::compute::{
    concat_batches, filter_record_batch, interleave, sort_to_indices, take_record_batch,
};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt64Type};
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::{MemTable, TableType};
use datafusion::logical_expr::{ColumnarValue, Expr};
use datafusion::physical_plan::ExecutionPlan;
use futures::future::{OptionFuture, join_all};
use itertools::{Itertools, izip};
use tokio::sync::{Mutex, OnceCell};

use crate::Result;
use crate::corrections::keys::{KeyedTable, Keys};

pub const ROW_NUMBER: &str = "__row";

#[derive(Debug)]
pub struct Target {
    rows: Arc<MemTable>,
    keys: Option<Arc<Mutex<Keys>>>,
}

impl Target {
    pub fn of(table: &Arc<dyn TableProvider>) -> Option<Self> {
        if let Some(KeyedTable { rows, keys }) = table.downcast_ref() {
            return Some(Self { rows: rows.clone(), keys: Some(keys.clone()) });
        }
        let table: Arc<dyn Any + Send + Sync> = table.clone();
        Some(Self { rows: table.downcast().ok()?, keys: None })
    }
}

/// As a table, it has the target's rows with their numbers.
#[derive(Debug)]
pub struct Edit {
    target: Target,
    /// The columns that an `UPDATE` sets. None for a `DELETE`.
    columns: Option<Vec<usize>>,
    /// Each partition's batches, as they were when the statement read them.
    seen: OnceCell<Vec<Vec<RecordBatch>>>,
}

impl Edit {
    pub fn new(target: Target, columns: Option<Vec<usize>>) -> Self {
        Self { target, columns, seen: OnceCell::new() }
    }

    async fn seen(&self) -> &[Vec<RecordBatch>] {
        let partitions = self
            .target
            .rows
            .batches
            .iter()
            .map(|partition| async { partition.read().await.clone() });
        self.seen.get_or_init(|| join_all(partitions.collect_vec())).await
    }

    /// Makes the `changes`, each of which is a row's number and then its new values, and counts them.
    /// None, with nothing changed, if the rows that were seen are no longer the table's.
    pub async fn apply(&self, changes: &[RecordBatch]) -> Result<Option<u64>> {
        let Some(first) = changes.iter().find(|batch| batch.num_rows() > 0) else {
            return Ok(Some(0));
        };
        let changes = concat_batches(first.schema_ref(), changes)?;
        let changes =
            take_record_batch(&changes, &sort_to_indices(changes.column(0), None, None)?)?;
        let seen = self.seen().await;
        let mut edited = self.edited(seen, &changes)?;

        let mut keys = OptionFuture::from(self.target.keys.as_deref().map(Mutex::lock)).await;
        let mut partitions = Vec::new();
        for partition in &self.target.rows.batches {
            partitions.push(partition.write().await);
        }
        for (now, seen, edited) in izip!(&partitions, seen, &mut edited) {
            let Some((same, inserted)) = now.split_at_checked(seen.len()) else { return Ok(None) };
            if !same
                .iter()
                .zip(seen)
                .all(|(a, b)| a.columns().iter().zip(b.columns()).all(|(a, b)| Arc::ptr_eq(a, b)))
            {
                return Ok(None);
            }
            edited.extend_from_slice(inserted);
        }
        if let Some(keys) = &mut keys {
            let mut new_keys = keys.emptied();
            new_keys.add(edited.iter().flatten())?;
            **keys = new_keys;
        }
        self.target.rows.sort_order.lock().clear();
        partitions.iter_mut().zip(edited).for_each(|(partition, edited)| **partition = edited);
        Ok(Some(changes.num_rows() as u64))
    }

    /// A batch with no change stays the same arrays.
    fn edited(
        &self,
        seen: &[Vec<RecordBatch>],
        changes: &RecordBatch,
    ) -> Result<Vec<Vec<RecordBatch>>> {
        let (numbers, mut start) = (changes.column(0).as_primitive::<UInt64Type>().values(), 0);
        let mut edit = |batch: &RecordBatch| {
            let rows = start..start + batch.num_rows() as u64;
            let [from, to] =
                [rows.start, rows.end].map(|row| numbers.partition_point(|&number| number < row));
            start = rows.end;
            let positions =
                numbers[from..to].iter().map(|number| (number - rows.start) as usize).collect_vec();
            match &self.columns {
                _ if positions.is_empty() => Ok(batch.clone()),
                Some(columns) => self.updated(
                    batch,
                    &positions,
                    columns,
                    &changes.slice(from, to - from).columns()[1..],
                ),
                None => without(batch, &positions),
            }
        };
        let mut edit_all = |batches: &Vec<RecordBatch>| {
            batches.iter().map(&mut edit).filter_ok(|batch| batch.num_rows() > 0).collect()
        };
        seen.iter().map(&mut edit_all).collect()
    }

    fn updated(
        &self,
        batch: &RecordBatch,
        positions: &[usize],
        columns: &[usize],
        values: &[ArrayRef],
    ) -> Result<RecordBatch> {
        let mut sources = (0..batch.num_rows()).map(|row| (0, row)).collect_vec();
        positions.iter().enumerate().for_each(|(change, &row)| sources[row] = (1, change));
        let mut all = batch.columns().to_vec();
        for (&column, values) in columns.iter().zip(values) {
            let values = ColumnarValue::Array(values.clone())
                .cast_to(all[column].data_type(), None)?
                .into_array(positions.len())?;
            all[column] = interleave(&[&all[column], &values], &sources)?;
        }
        // This refuses a NULL where the table has none.
        Ok(RecordBatch::try_new(self.target.rows.schema(), all)?)
    }
}

fn without(batch: &RecordBatch, positions: &[usize]) -> Result<RecordBatch> {
    let mut is_kept = vec![true; batch.num_rows()];
    positions.iter().for_each(|&row| is_kept[row] = false);
    Ok(filter_record_batch(batch, &BooleanArray::from(is_kept))?)
}

#[async_trait]
impl TableProvider for Edit {
    fn schema(&self) -> SchemaRef {
        let number = Arc::new(Field::new(ROW_NUMBER, DataType::UInt64, false));
        Arc::new(Schema::new([&self.target.rows.schema().fields()[..], &[number]].concat()))
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        _: &dyn Session,
        columns: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let (schema, mut numbers) = (self.schema(), 0..);
        let mut numbered = |batch: &RecordBatch| {
            let numbers: ArrayRef =
                Arc::new(UInt64Array::from_iter_values(numbers.by_ref().take(batch.num_rows())));
            RecordBatch::try_new(schema.clone(), [batch.columns(), &[numbers]].concat())
        };
        let partitions =
            self.seen().await.iter().map(|batches| batches.iter().map(&mut numbered).collect());
        let partitions: Vec<_> = partitions.collect::<Result<_, _>>()?;
        Ok(MemorySourceConfig::try_new_exec(&partitions, schema, columns.cloned())?)
    }
}
