//! A session's ways to start a map/reduce job.

use std::ops::Range;

use datafusion::arrow::array::RecordBatch;

use crate::dataset::{ClFunction, Data, Dataset, Integer, Scalar};
use crate::{Result, Session};

impl Session {
    /// A dataset of these values, in order.
    pub fn dataset<T: Data>(&self, values: impl IntoIterator<Item = T>) -> Dataset<T> {
        Dataset::from_vec(self.context(), values.into_iter().collect())
    }

    /// A dataset of the integers in `range`, in order.
    pub fn range<T: Integer + Into<i128>>(&self, range: Range<T>) -> Dataset<T> {
        Dataset::from_range(self.context(), range)
    }

    /// A dataset of the rows of Arrow batches. See [`Dataset::from_batches`].
    pub fn read_batches<T: Data>(&self, batches: Vec<RecordBatch>) -> Dataset<T> {
        Dataset::from_batches(self.context(), batches)
    }

    /// A dataset of the lines of text files. See [`Dataset::read_lines`].
    pub async fn read_lines(&self, path: impl AsRef<str>) -> Result<Dataset<String>> {
        Dataset::read_lines(self.context(), path.as_ref()).await
    }

    /// A dataset of the rows of CSV files. See [`Dataset::read_csv`].
    pub async fn read_csv<T: Data>(&self, path: impl AsRef<str>) -> Result<Dataset<T>> {
        Dataset::read_csv(self.context(), path.as_ref()).await
    }

    /// A dataset of the rows of Parquet files. See [`Dataset::read_parquet`].
    pub async fn read_parquet<T: Data>(&self, path: impl AsRef<str>) -> Result<Dataset<T>> {
        Dataset::read_parquet(self.context(), path.as_ref()).await
    }

    /// A dataset of the rows of a SQL query, which is planned together with the rest of the job.
    /// [`Dataset::from_dataframe`] says how its columns become a `T`.
    pub async fn read_sql<T: Data>(&self, sql: &str) -> Result<Dataset<T>> {
        Ok(Dataset::from_dataframe(self.context(), self.sql(sql).await?))
    }

    /// Lets SQL call a function of your own by its name.
    pub fn register_function<A: Data, R: Scalar>(&self, function: &ClFunction<A, R>) -> Result<()> {
        self.context().register_udf(function.to_udf()?);
        Ok(())
    }
}
