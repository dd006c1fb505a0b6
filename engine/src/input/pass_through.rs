//! The columns that wait on the host while their [handles](crate::parts) pass through a fragment.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, Int64Array, RecordBatch, RecordBatchOptions, new_null_array,
};
use datafusion::arrow::compute::interleave;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Int64Type, Schema, SchemaRef};
use datafusion::common::resources_datafusion_err;
use datafusion::error::Result as DataFusionResult;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use lanesql_gpu_ops::{Error, HostLease, HostMemory, Result, is_supported};
use parking_lot::Mutex;

use crate::parts::Part;

type Batches = BoxStream<'static, DataFusionResult<RecordBatch>>;

#[derive(Debug, Default)]
pub struct PassThrough(Mutex<Held>);

#[derive(Debug, Default)]
struct Held {
    /// Each array, after the handle of its first row. Handles count on through all of them.
    arrays: Vec<(i64, ArrayRef)>,
    leases: Vec<HostLease>,
}

impl PassThrough {
    /// `batches` as just these parts of them. If any has to wait, the input is read to its end
    /// first: that it is too large for `host` must show while the CPU can still take over.
    pub fn split(
        self: Arc<Self>,
        batches: Batches,
        parts: Vec<Part>,
        host: Option<Arc<dyn HostMemory>>,
    ) -> Batches {
        let holds = parts.iter().any(Part::is_handle);
        let schema = Arc::new(Schema::new(Vec::from_iter(parts.iter().map(Part::field))));
        let split = batches.map(move |batch| {
            let batch = batch?;
            if let Some(host) = host.as_ref().filter(|_| holds) {
                let lease = host.lease(batch.get_array_memory_size());
                let full = || {
                    resources_datafusion_err!("no room for a column that has no device encoding")
                };
                self.0.lock().leases.push(lease.ok_or_else(full)?);
            }
            let column = |part: &Part| {
                part.values(&batch)
                    .map(|values| if part.is_handle() { self.hold(values) } else { values })
            };
            let columns = parts.iter().map(column).collect::<Result<_, _>>()?;
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
        });
        if !holds {
            return split.boxed();
        }
        stream::once(split.try_collect::<Vec<_>>())
            .map_ok(|all| stream::iter(all).map(Ok))
            .try_flatten()
            .fuse()
            .boxed()
    }

    /// `schema`, with handles for the columns that wait.
    pub fn with_handles(schema: &SchemaRef) -> SchemaRef {
        let on_device = |field: &FieldRef| match is_supported(field.data_type()) {
            true => field.clone(),
            false => Arc::new(Field::new(field.name(), DataType::Int64, true)),
        };
        let fields = Vec::from_iter(schema.fields().iter().map(on_device));
        Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()))
    }

    /// A batch [with handles](Self::with_handles), as one of `schema` itself.
    pub fn rejoin(&self, batch: RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
        if batch.schema_ref() == schema {
            return Ok(batch);
        }
        let column = |(values, field): (&ArrayRef, &FieldRef)| match is_supported(field.data_type())
        {
            true => Ok(values.clone()),
            false => self.fetch(values.as_primitive::<Int64Type>(), field.data_type()),
        };
        let columns =
            batch.columns().iter().zip(schema.fields()).map(column).collect::<Result<_>>()?;
        Ok(RecordBatch::try_new(schema.clone(), columns)?)
    }

    fn hold(&self, values: ArrayRef) -> ArrayRef {
        let arrays = &mut self.0.lock().arrays;
        let first = arrays.last().map_or(0, |(first, last)| first + last.len() as i64);
        let handles =
            Int64Array::new((first..first + values.len() as i64).collect(), values.logical_nulls());
        arrays.push((first, values));
        Arc::new(handles)
    }

    fn fetch(&self, handles: &Int64Array, data_type: &DataType) -> Result<ArrayRef> {
        let (held, null) = (self.0.lock(), new_null_array(data_type, 1));
        let (mut used, mut places) = (vec![&*null], HashMap::new());
        let mut locate = |handle: i64| {
            let index = held.arrays.partition_point(|(first, _)| *first <= handle) - 1;
            let (first, array) = &held.arrays[index];
            let place = places.entry(index).or_insert_with(|| {
                used.push(array);
                used.len() - 1
            });
            (*place, (handle - first) as usize)
        };
        let rows = Vec::from_iter(handles.iter().map(|handle| handle.map_or((0, 0), &mut locate)));
        interleave(&used, &rows).map_err(|error| {
            Error::OutOfMemory(format!("a result does not fit one batch: {error}"))
        })
    }
}
