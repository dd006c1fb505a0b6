//! Tells whether a frame's columns are what they were.
//!
//! The device's cache knows a column by its very arrays. So a column that has not changed keeps the arrays
//! of its earlier export, and one that has gets new ones. An address proves nothing of numbers: pandas
//! writes to them in place, and Polars and Arrow borrow NumPy's memory. They are therefore hashed for every scan.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;
use lanesql::Result;
use lanesql::arrow::array::{Array, ArrayData, ArrayRef, NullArray, RecordBatch};
use lanesql::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use parking_lot::Mutex;
use pyo3::prelude::*;
use rayon::prelude::*;

/// Small enough for every thread to get some batches, and large enough for planning to visit few.
const BATCH_ROWS: usize = 1 << 20;

/// The bytes that one thread hashes at a time.
const HASHED_BYTES: usize = 1 << 20;

/// What has been read of one frame. Clones share it.
#[pyclass(frozen, skip_from_py_object, module = "lanesql._lanesql")]
#[derive(Clone)]
pub struct Imported {
    /// None if the user has promised that nothing writes to the frame's memory.
    hasher: Option<RandomState>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// The rows of each exported batch.
    lengths: Vec<usize>,
    /// The cache knows a batch by its first array, so each has one that is the same whichever columns are read.
    anchors: Vec<ArrayRef>,
    columns: HashMap<String, Column>,
}

struct Column {
    exported: Vec<ArrayRef>,
    /// Of those arrays, as they were then.
    hash: u64,
    /// Their slices, one for each batch of a scan.
    slices: Vec<ArrayRef>,
}

#[pymethods]
impl Imported {
    #[new]
    fn new(is_immutable: bool) -> Self {
        Self { hasher: (!is_immutable).then(RandomState::default), state: Arc::default() }
    }
}

impl Imported {
    /// The batches for a scan of `columns` of `table`, which have just been `exported`. Their first column is the anchor.
    pub fn update(
        &self,
        table: &Schema,
        columns: &[usize],
        exported: &[RecordBatch],
    ) -> Result<(SchemaRef, Vec<RecordBatch>)> {
        let state = &mut *self.state.lock();
        let lengths = Vec::from_iter(exported.iter().map(RecordBatch::num_rows));
        if lengths != state.lengths {
            let whole = lengths.iter().map(|rows| Arc::new(NullArray::new(*rows)) as ArrayRef);
            *state =
                State { anchors: slices(&Vec::from_iter(whole)), lengths, columns: HashMap::new() };
        }
        state.columns.retain(|name, _| table.index_of(name).is_ok());
        let fields = Vec::from_iter(columns.iter().map(|column| table.field(*column).clone()));
        for (position, field) in fields.iter().enumerate() {
            let exported =
                Vec::from_iter(exported.iter().map(|batch| batch.column(position).clone()));
            let data = Vec::from_iter(exported.iter().map(|array| array.to_data()));
            let hash = self.hasher.as_ref().map_or(0, |hasher| hash(hasher, &data));
            if !state.columns.get(field.name()).is_some_and(|earlier| earlier.is(&exported, hash)) {
                state.columns.insert(
                    field.name().clone(),
                    Column { slices: slices(&exported), exported, hash },
                );
            }
        }
        let anchor = Field::new("", DataType::Null, true);
        let schema = Arc::new(Schema::new([vec![anchor], fields.clone()].concat()));
        let batch = |(index, anchor): (usize, &ArrayRef)| {
            let arrays =
                fields.iter().map(|field| state.columns[field.name()].slices[index].clone());
            RecordBatch::try_new(
                schema.clone(),
                [anchor.clone()].into_iter().chain(arrays).collect(),
            )
        };
        let batches = state.anchors.iter().enumerate().map(batch).collect::<Result<_, _>>()?;
        Ok((schema, batches))
    }
}

/// It leaves out strings, which no library changes while another holds them.
fn hash(hasher: &RandomState, arrays: &[ArrayData]) -> u64 {
    let is_text =
        |array: &ArrayData| array.data_type().is_string() || array.data_type().is_binary();
    let hashes = arrays.par_iter().filter(|array| !is_text(array)).flat_map(|array| {
        let pieces = array.buffers().par_iter().flat_map(|buffer| buffer.par_chunks(HASHED_BYTES));
        pieces.map(|bytes| hasher.hash_one(bytes)).chain([hash(hasher, array.child_data())])
    });
    hasher.hash_one(hashes.collect::<Vec<_>>())
}

impl Column {
    fn is(&self, exported: &[ArrayRef], hash: u64) -> bool {
        let is_same =
            |(old, new): (&ArrayRef, &ArrayRef)| old.to_data().ptr_eq(&new.to_data()) || old == new;
        hash == self.hash && self.exported.par_iter().zip(exported).all(is_same)
    }
}

fn slices(arrays: &[ArrayRef]) -> Vec<ArrayRef> {
    let of_array = |array: &ArrayRef| {
        let starts = (0..array.len()).step_by(BATCH_ROWS);
        Vec::from_iter(starts.map(|start| array.slice(start, BATCH_ROWS.min(array.len() - start))))
    };
    arrays.iter().flat_map(of_array).collect()
}
