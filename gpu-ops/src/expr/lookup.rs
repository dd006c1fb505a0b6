//! Arrays that every row can read from.

use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::error::ArrowError;
use parking_lot::Mutex;

use super::{Expr, Op};
use crate::column::check_rows;
use crate::column::types::Family;
use crate::error::invalid;
use crate::{Column, Device, Encoder, Error, Evictable, Job, Result};

/// An array that expressions index. It is uploaded when a kernel first reads it, and stays on the
/// device until its last clone is dropped or the device's [cache](crate::Cache) evicts it.
#[derive(Clone)]
pub struct Lookup(Arc<Shared>);

struct Shared {
    values: ArrayRef,
    uploads: Mutex<Vec<Arc<Upload>>>,
}

/// The values on one device, unless they have been evicted.
struct Upload {
    device: Device,
    column: Mutex<Option<Column>>,
}

impl Evictable for Upload {
    fn evict(&self) -> bool {
        // One that is locked may be the very one that needs the memory.
        self.column.try_lock().and_then(|mut column| column.take()).is_some()
    }
}

impl Lookup {
    /// A lookup of `values`, whose type the device must support.
    pub fn new(values: ArrayRef) -> Result<Self> {
        Family::of(values.data_type())?;
        check_rows(values.len() as u64)?;
        Ok(Self(Arc::new(Shared { values, uploads: Mutex::default() })))
    }

    /// The value at `index`, which is an integer. One that is out of bounds is an error.
    pub fn at(&self, index: &Expr) -> Result<Expr> {
        if !index.data_type().is_integer() {
            return Err(invalid!("the index {index} is {}, not an integer", index.data_type()));
        }
        Expr::node(Op::Lookup(self.clone()), &[index], self.0.values.data_type(), true)
    }

    /// The same for its clones, and for no other while it lives.
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub(crate) fn values(&self) -> &ArrayRef {
        &self.0.values
    }

    pub(crate) fn on_device(&self, job: &Job) -> Result<Column> {
        let upload = self.upload_to(job.device());
        job.device().touch(Arc::<Upload>::downgrade(&upload));
        let mut uploaded = upload.column.lock();
        if let Some(column) = &*uploaded {
            return Ok(column.clone());
        }
        let values = std::slice::from_ref(self.values());
        let column = Encoder::new(values[0].data_type())?.encode(job, values)?;
        Ok(uploaded.insert(column).clone())
    }

    fn upload_to(&self, device: &Device) -> Arc<Upload> {
        let mut uploads = self.0.uploads.lock();
        let known = uploads.iter().find(|upload| upload.device.is_same(device)).cloned();
        known.unwrap_or_else(|| {
            let upload = Upload { device: device.clone(), column: Mutex::default() };
            uploads.push_mut(Arc::new(upload)).clone()
        })
    }

    pub(crate) fn out_of_bounds(&self, index: i128) -> Error {
        let len = self.values().len();
        ArrowError::ComputeError(format!("index {index} is out of bounds: the length is {len}"))
            .into()
    }
}

impl PartialEq for Lookup {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Lookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Lookup({} x {})", self.values().len(), self.values().data_type())
    }
}
