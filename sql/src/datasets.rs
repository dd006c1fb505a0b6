//! A session's ways to start a map/reduce job.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::prelude::{coalesce, ident, lit};
use lanesql_files::{FileTable, Files, Kind, LineFiles, Notes, Options};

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

    /// A dataset of the lines of a UTF-8 text file, a folder of them, or a glob, in order of path. A line
    /// ends at `\n` or `\r\n`, which is left out.
    ///
    /// Paths, globs and URLs mean what they do in SQL. But a folder gives files of any name, and none
    /// from its subfolders, except from partition folders such as `year=2024`. A glob with `**` reads all.
    pub async fn read_lines(&self, path: impl AsRef<str>) -> Result<Dataset<String>> {
        Dataset::read_lines(self.context(), Arc::new(LineFiles::new(path.as_ref()))).await
    }

    /// A dataset of the rows of CSV files, which are read as SQL's `read_csv` reads them. Their
    /// columns are matched as for [`Dataset::from_dataframe`], and parsed as `T` says. An empty
    /// field is None, or else an empty `String`.
    pub async fn read_csv<T: Data>(&self, path: impl AsRef<str>) -> Result<Dataset<T>> {
        let mut options = Options::of_kind(Kind::Csv);
        options.all_text = true;
        let mut head = options.clone();
        head.sample_rows = Some(0);
        let unheard = Files::new(Notes::ignored());
        let header = self.open(&unheard, path.as_ref(), head).await?.schema();

        let mut columns: Vec<_> = header.fields().iter().map(|field| ident(field.name())).collect();
        for (wanted, position) in Dataset::<T>::columns_in(&header)? {
            let name = header.field(position).name();
            if !wanted.data_type().is_string() {
                options.types.push((name.clone(), wanted.data_type().clone()));
            } else if !wanted.is_nullable() {
                columns[position] = coalesce(vec![ident(name), lit("")]).alias(name);
            }
        }
        let table = self.open(self.files(), path.as_ref(), options).await?;
        Ok(Dataset::from_dataframe(
            self.context(),
            self.context().read_table(table)?.select(columns)?,
        ))
    }

    /// A dataset of the rows of a Parquet file, a folder of them, or a glob. Their columns are
    /// matched as for [`Dataset::from_dataframe`].
    pub async fn read_parquet<T: Data>(&self, path: impl AsRef<str>) -> Result<Dataset<T>> {
        let table = self.open(self.files(), path.as_ref(), Options::of_kind(Kind::Parquet)).await?;
        Dataset::from_scan(self.context(), self.context().read_table(table)?).await
    }

    async fn open(
        &self,
        files: &Arc<Files>,
        path: &str,
        options: Options,
    ) -> Result<Arc<FileTable>> {
        let (name, paths) = (TableReference::bare(path), vec![path.to_owned()]);
        FileTable::open(files, &self.context().state(), name, paths, options).await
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
