//! Arrays that every row can read from.

use std::fmt;
use std::sync::{Arc, Weak};

use arrow::array::ArrayRef;
use arrow::error::ArrowError;
use parking_lot::Mutex;

use super::{Expr, Op};
use crate::column::check_rows;
use crate::column::types::Family;
use crate::error::invalid;
use crate::{Column, Encoder, Error, Job, Result};

/// Those that have been uploaded, oldest first.
static UPLOADED: Mutex<Vec<Weak<Shared>>> = Mutex::new(Vec::new());

/// An array that expressions index. It is uploaded when a kernel first reads it, and stays on the
/// device until its last clone is dropped or it is [evicted](Self::evict).
#[derive(Clone)]
pub struct Lookup(Arc<Shared>);

struct Shared {
    values: ArrayRef,
    /// With the index of each one's device.
    uploaded: Mutex<Vec<(usize, Column)>>,
}

impl Lookup {
    /// A lookup of `values`, whose type the device must support.
    pub fn new(values: ArrayRef) -> Result<Self> {
        Family::of(values.data_type())?;
        check_rows(values.len() as u64)?;
        Ok(Self(Arc::new(Shared { values, uploaded: Mutex::default() })))
    }

    /// The value at `index`, which is an integer. One that is out of bounds is an error.
    pub fn at(&self, index: &Expr) -> Result<Expr> {
        if !index.data_type().is_integer() {
            return Err(invalid!("the index {index} is {}, not an integer", index.data_type()));
        }
        Expr::node(Op::Lookup(self.clone()), &[index], self.0.values.data_type(), true)
    }

    /// Drops the oldest upload to the device with this index, and says whether there was one.
    /// It is made again if it is needed.
    pub fn evict(device: usize) -> bool {
        let all: Vec<_> = UPLOADED.lock().iter().filter_map(Weak::upgrade).collect();
        // One that is locked may be the very one that needs the memory.
        let mut unlocked = all.iter().filter_map(|lookup| lookup.uploaded.try_lock());
        unlocked
            .any(|mut uploads| uploads.extract_if(.., |(known, _)| *known == device).count() > 0)
    }

    pub(crate) fn values(&self) -> &ArrayRef {
        &self.0.values
    }

    pub(crate) fn on_device(&self, job: &Job) -> Result<Column> {
        let (device, mut uploaded) = (job.device().index(), self.0.uploaded.lock());
        if let Some((_, column)) = uploaded.iter().find(|(known, _)| *known == device) {
            return Ok(column.clone());
        }
        let values = std::slice::from_ref(self.values());
        let column = Encoder::new(values[0].data_type())?.encode(job, values)?;
        let mut all = UPLOADED.lock();
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&self.0));
        Ok(uploaded.push_mut((device, column)).1.clone())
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
