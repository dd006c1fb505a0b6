//! Where a range or some lines come from, in a form that another process can open.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::object_store::ObjectStoreUrl;
use object_store::ObjectMeta;
use serde::{Deserialize, Serialize};

use super::lines::Lines;
use super::range::Counting;
use crate::provided::Provided;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Origin {
    Range {
        data_type: String,
        range: Range<i128>,
    },
    Lines {
        store: String,
        /// Each one's path and size.
        files: Vec<(String, u64)>,
        /// The stretches to read, counted over all the files.
        stretches: Range<i128>,
    },
}

impl Origin {
    /// `find` gives a file's identity, from the URL of its store, its path and its size.
    pub fn open(
        self,
        context: &TaskContext,
        find: impl Fn(&str, &str, u64) -> Result<ObjectMeta>,
    ) -> Result<Arc<dyn Provided>> {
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
            Self::Lines { store, files, stretches } => {
                let files = files.iter().map(|(path, size)| find(&store, path, *size));
                let (files, url) = (files.collect::<Result<_>>()?, ObjectStoreUrl::parse(&store)?);
                let store = context.runtime_env().object_store(&url)?;
                Ok(Arc::new(Lines::new(url, store, files, stretches)))
            }
        }
    }
}
