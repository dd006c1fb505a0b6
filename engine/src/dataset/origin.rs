//! Where a range or some lines come from, in a form that another process can open.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::object_store::ObjectStoreUrl;
use object_store::path::Path;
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
    pub fn open(self, context: &TaskContext) -> Result<Arc<dyn Provided>> {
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
                let url = ObjectStoreUrl::parse(store)?;
                let files = files.into_iter().map(|(path, size)| Ok((Path::parse(path)?, size)));
                let (store, files) =
                    (context.runtime_env().object_store(&url)?, files.collect::<Result<_>>()?);
                Ok(Arc::new(Lines { url, store, files, stretches }))
            }
        }
    }
}
