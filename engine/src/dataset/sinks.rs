//! Running a job, and where its rows go.

use std::sync::Arc;

use datafusion::dataframe::DataFrameWriteOptions;
use datafusion::error::Result;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::displayable;
use datafusion::prelude::DataFrame;
use futures::TryStreamExt;

use super::rows::{Key, Rows, column};
use super::sources::scan;
use super::{Data, Dataset};
use crate::cache::keep;
use crate::symbolic::{fields_of, read_row};

impl<T: Data> Dataset<T> {
    /// Runs the job, and gives its rows.
    pub async fn collect(&self) -> Result<Vec<T>> {
        let (mut batches, mut rows) = (self.stream().await?, Vec::new());
        while let Some(batch) = batches.try_next().await? {
            for row in 0..batch.num_rows() {
                rows.push(read_row(row, batch.columns())?);
            }
        }
        Ok(rows)
    }

    /// Runs the job as its batches are asked for. Their columns are those of
    /// [`to_dataframe`](Self::to_dataframe).
    pub async fn stream(&self) -> Result<SendableRecordBatchStream> {
        self.to_dataframe()?.execute_stream().await
    }

    /// Runs the job, and writes its rows to one Parquet file.
    pub async fn write_parquet(&self, path: &str) -> Result<()> {
        let options = DataFrameWriteOptions::new().with_single_file_output(true);
        self.to_dataframe()?.write_parquet(path, options, None).await.map(drop)
    }

    /// Makes it a view of this name, for SQL to query.
    pub fn register(&self, name: &str) -> Result<()> {
        self.rows()?.context.register_table(name, self.to_dataframe()?.into_view()).map(drop)
    }

    /// The job as a DataFusion query.
    ///
    /// A lone value is the column `value`. A struct's columns have its fields' names, and a tuple's
    /// or an array's are `_0`, `_1` and so on. Nested names are joined by `_`. An `Option` makes its
    /// columns nullable and, unless it is of a lone value, adds one named `present`.
    pub fn to_dataframe(&self) -> Result<DataFrame> {
        let rows = self.rows()?.sorted()?;
        let named = rows
            .values
            .iter()
            .zip(fields_of::<T>())
            .map(|(value, field)| column(value).alias(field.name()));
        let named: Vec<_> = named.collect();
        let Rows { context, plan, .. } = rows.build(|plan| plan.project(named))?;
        Ok(DataFrame::new(context.state(), Arc::unwrap_or_clone(plan)))
    }

    /// The job's plan: what is fused, where it runs, and why.
    pub async fn explain(&self) -> Result<String> {
        let plan = self.to_dataframe()?.create_physical_plan().await?;
        Ok(displayable(&*plan).indent(false).to_string())
    }

    /// Runs the job, and keeps its rows for those that follow, until the result and all that is
    /// made from it are dropped.
    ///
    /// Rows that the device has computed stay there and never visit the host. If their memory is
    /// needed they are dropped, and computed again when they are next read. Other rows, and those
    /// that would take over a quarter of `gpu.memory_limit`, stay in host memory and are uploaded once.
    pub async fn cache(&self) -> Result<Self> {
        let rows = self.rows()?;
        // A range is its own order, and one copy of it is enough.
        let mut distinct = Vec::new();
        let mut place_of = |value| match distinct.iter().position(|known| *known == value) {
            Some(place) => place,
            None => {
                distinct.push(value);
                distinct.len() - 1
            }
        };
        let places: Vec<_> = rows.columns().into_iter().map(&mut place_of).collect();
        let (needed, _) = rows.clone().project(distinct.iter().map(column).collect())?;
        let table =
            keep(&Arc::new(rows.context.state()), Arc::unwrap_or_clone(needed.plan)).await?;
        let kept = Rows::of(&rows.context, scan(table)?, distinct.len())?;
        let mut columns = places.into_iter().map(|place| kept.values[place].clone());
        let values = columns.by_ref().take(rows.values.len()).collect();
        let order =
            rows.order.into_iter().zip(columns).map(|(key, value)| Key { value, ..key }).collect();
        Ok(Self::new(Ok(Rows { values, order, ..kept })))
    }
}
