//! Arrow IPC files, in the file format or the stream format.

use std::io::{BufRead, BufReader};
use std::sync::Arc;

use datafusion::arrow::array::RecordBatchReader;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::ipc::reader::{FileReader, StreamReader};
use futures::{StreamExt, TryStreamExt, stream};

use crate::file::File;
use crate::inspection::{Access, Contents, Decoder, Inspection};
use crate::kind::Kind;
use crate::schemas::Union;
use crate::threads::{blocking, blocking_items, in_parallel};
use crate::{Batches, Result, schemas};

#[derive(Debug)]
struct IpcFiles {
    files: Vec<File>,
    union: Union,
}

pub async fn inspect(inspection: &Inspection<'_>) -> Result<Contents> {
    let files = inspection.files.to_vec();
    let each = stream::iter(files.clone()).map(Ok);
    let schemas = in_parallel(each, inspection.threads, |file| Ok(open(&file)?.schema()));
    let union = schemas::union(&files, &schemas.try_collect::<Vec<_>>().await?)?;
    Ok(Contents {
        schema: union.schema.clone(),
        access: Access::Decoded(Arc::new(IpcFiles { files, union })),
    })
}

fn open(file: &File) -> Result<Box<dyn RecordBatchReader + Send>> {
    let mut contents = BufReader::new(file.contents(None)?.0);
    let head = contents.fill_buf().map_err(|error| file.damaged(error))?;
    if Kind::of_magic(head) != Some(Kind::Arrow) {
        return Err(file.damaged("it does not start as Arrow IPC does"));
    }
    Ok(match head.starts_with(b"ARROW1") {
        true => {
            Box::new(FileReader::try_new(file.stored(None), None).map_err(|e| file.damaged(e))?)
        }
        false => Box::new(StreamReader::try_new(contents, None).map_err(|e| file.damaged(e))?),
    })
}

impl Decoder for IpcFiles {
    fn kind(&self) -> Kind {
        Kind::Arrow
    }

    fn rows(&self, _: usize) -> Option<usize> {
        None
    }

    fn batches(self: Arc<Self>, file: usize, _: SchemaRef, _: usize) -> Batches {
        let file = self.files[file].clone();
        let batches = blocking(move || {
            Ok(open(&file)?.map(move |batch| {
                self.union.respell_rows(&batch.map_err(|error| file.damaged(error))?)
            }))
        });
        stream::once(batches).map_ok(blocking_items).try_flatten().boxed()
    }
}
