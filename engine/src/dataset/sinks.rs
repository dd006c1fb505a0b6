//! Running a job, and where its rows go.

use std::sync::Arc;

use datafusion::common::plan_err;
use datafusion::dataframe::DataFrameWriteOptions;
use datafusion::error::Result;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::displayable;
use datafusion::prelude::DataFrame;
use futures::TryStreamExt;

use super::materialized::materialize;
use super::rows::{Key, Rows, column};
use super::sources::scan;
use super::{Data, Dataset};
use crate::symbolic::{fields_of, read_row};

impl<T: Data> Dataset<T> {
    /// Runs the job, and gives its rows.
    pub async fn collect(&self) -> Result<Vec<T>> {
        let (mut batches, mut rows) = (self.run().await?, Vec::new());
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
    pub async fn write_parquet(&self, path: impl AsRef<str>) -> Result<()> {
        let options = DataFrameWriteOptions::new().with_single_file_output(true);
        self.to_dataframe()?.write_parquet(path.as_ref(), options, None).await.map(drop)
    }

    /// Makes it a view of this name, for SQL to query. It replaces any table of that name.
    pub fn register(&self, name: &str) -> Result<()> {
        let (context, view) = (self.rows()?.context, self.to_dataframe()?.into_view());
        context.deregister_table(name)?;
        context.register_table(name, view).map(drop)
    }

    /// The job as a DataFusion query.
    ///
    /// A lone value is the column `value`. A struct's columns have its fields' names, and a tuple's
    /// or an array's are `_0`, `_1` and so on. Nested names are joined by `_`. An `Option` makes its
    /// columns nullable and, unless it is of a lone value, adds one named `present`, which is true or NULL.
    pub fn to_dataframe(&self) -> Result<DataFrame> {
        let names: Vec<_> = fields_of::<T>().iter().map(|field| field.name().clone()).collect();
        if let Some(name) = names
            .iter()
            .enumerate()
            .find_map(|(at, name)| names[..at].contains(name).then_some(name))
        {
            return plan_err!(
                "two columns of {} would be named {name}",
                std::any::type_name::<T>()
            );
        }
        self.with_names(names)
    }

    /// The job's batches, whatever their columns are called.
    pub(super) async fn run(&self) -> Result<SendableRecordBatchStream> {
        self.with_names((0..).map(|position| format!("_{position}")))?.execute_stream().await
    }

    fn with_names(&self, names: impl IntoIterator<Item = String>) -> Result<DataFrame> {
        let rows = self.rows()?.sorted()?;
        let named: Vec<_> =
            rows.values.iter().zip(names).map(|(value, name)| column(value).alias(name)).collect();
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
    ///
    /// Rows that have been [sorted](Self::sort_by_key) are kept in that order, which can make later
    /// joins and reductions faster.
    pub async fn cache(&self) -> Result<Self> {
        let rows = self.rows()?;
        let rows = if rows.awaits_sort { rows.sorted()? } else { rows };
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
            materialize(&Arc::new(rows.context.state()), Arc::unwrap_or_clone(needed.plan)).await?;
        let kept = Rows::of(&rows.context, scan(table)?, distinct.len())?;
        let mut columns = places.into_iter().map(|place| kept.values[place].clone());
        let values = columns.by_ref().take(rows.values.len()).collect();
        let order =
            rows.order.into_iter().zip(columns).map(|(key, value)| Key { value, ..key }).collect();
        Ok(Self::new(Ok(Rows { values, order, has_ties: rows.has_ties, ..kept })))
    }
}
