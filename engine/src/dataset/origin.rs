//! Opens a range or some lines that another process has sent.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::object_store::ObjectStoreUrl;
use object_store::ObjectMeta;

use super::lines::Lines;
use super::range::Counting;
use crate::plans::table_source::{Origin, TableSource};

impl Origin {
    /// `find` gives a file's identity, from the URL of its store, its path and its size.
    pub fn open(
        self,
        context: &TaskContext,
        find: impl Fn(&str, &str, u64) -> Result<ObjectMeta>,
    ) -> Result<Arc<dyn TableSource>> {
        match self {
            Self::Range { data_type, range } => {
                let data_type: DataType = data_type.parse()?;
                let countable = i64::MIN.into()..=u64::MAX.into();
                match data_type.is_integer()
                    && [range.start, range.end].iter().all(|end| countable.contains(end))
                {
                    true => Ok(Counting::table(data_type, range).0),
                    false => plan_err!("{range:?} is not a range of {data_type}"),
                }
            }
            Self::Lines { store, files, blocks } => {
                let files = files.iter().map(|(path, size)| find(&store, path, *size));
                let (files, url) = (files.collect::<Result<_>>()?, ObjectStoreUrl::parse(&store)?);
                let store = context.runtime_env().object_store(&url)?;
                Ok(Arc::new(Lines::new(url, store, files, blocks)))
            }
        }
    }
}
