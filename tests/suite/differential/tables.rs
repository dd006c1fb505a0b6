//! Random tables, in every encoding and layout that Arrow allows.

use std::fmt;
use std::fs::File;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, DictionaryArray, Int32Array, Int64Array, ListArray,
    RecordBatch, StructArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{cast, nullif, take};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Field, Int32Type};
use arrow::ipc::writer::FileWriter;
use datafusion::datasource::{MemTable, TableProvider};
use datafusion::prelude::{SessionContext, col};
use lanesql::Session;

use super::values::{INTEGERS, any_type, pool};
use crate::dice::Dice;

/// The most rows that a query's joins may give, were all keys equal.
pub const MOST_ROWS: usize = 60_000;

/// Something that a query can name.
#[derive(Clone)]
pub struct Column {
    pub sql: String,
    /// That of its values, however they are encoded.
    pub data_type: DataType,
}

pub struct Table {
    pub name: &'static str,
    /// The first is `id`, which is unique and never NULL.
    pub columns: Vec<Column>,
    pub rows: usize,
    data: Arc<MemTable>,
    /// The same rows in one batch.
    whole: RecordBatch,
}

/// A large, a small and a tiny table. They share types and many values, so that joins find matches.
pub struct Tables {
    pub all: Vec<Table>,
    pub pools: Vec<ArrayRef>,
    /// Whether dates and timestamps may lie where calendar functions fail.
    pub any_year: bool,
}

impl Tables {
    pub fn new(dice: &Dice) -> Self {
        let mut types = vec![dice.pick(&INTEGERS), Utf8];
        types.extend(dice.several(3..=4, || any_type(dice)));
        let large = dice.pick(&[20, 33, 64, 100, 255, 257, 600, 1000, 2049, 5000, 9000]);
        let small = dice.roll(5..=(MOST_ROWS / large).min(150));
        let mut tables = Self { all: Vec::new(), pools: Vec::new(), any_year: dice.percent(15) };
        for (name, rows) in [("t", large), ("u", small), ("v", dice.roll(2..7))] {
            let rows = if dice.percent(6) { dice.roll(0..=1) } else { rows };
            let table = tables.table(dice, name, rows, &types);
            tables.all.push(table);
        }
        tables
    }

    pub fn register(&self, context: &SessionContext) {
        for table in &self.all {
            context.register_table(table.name, table.data.clone()).unwrap();
        }
    }

    /// Writes each as an Arrow file of a few batches, which workers can divide, and registers that.
    pub async fn register_files(&self, session: &Session, folder: &str) {
        for Table { name, whole, rows, .. } in &self.all {
            let (path, step) = (format!("{folder}/{name}.arrow"), rows / 5 + 1);
            let mut file =
                FileWriter::try_new(File::create(&path).unwrap(), &whole.schema()).unwrap();
            for start in (0..*rows).step_by(step) {
                file.write(&whole.slice(start, step.min(rows - start))).unwrap();
            }
            file.finish().unwrap();
            // DataFusion's own table keeps narrow keys, which cannot number the entries of several batches.
            let has_dictionary =
                whole.columns().iter().any(|column| column.as_any_dictionary_opt().is_some());
            let registered = match has_dictionary {
                true => session.register_file(name, &path).await,
                false => session.context().register_arrow(*name, &path, Default::default()).await,
            };
            registered.unwrap();
        }
    }

    fn table(&mut self, dice: &Dice, name: &'static str, rows: usize, types: &[DataType]) -> Table {
        // Rows that are sliced off leave the bitmaps at odd offsets.
        let skipped = dice.pick(&[0, 0, 1, 3, 13]);
        let len = skipped + rows;
        let ids = (0..len as i64).map(|id| id - skipped as i64);
        let is_sorted = dice.percent(50);
        let ids = if is_sorted { ids.collect() } else { dice.shuffled(ids) };
        let mut columns = vec![Column { sql: "id".to_owned(), data_type: Int64 }];
        let mut arrays = vec![("id".to_owned(), Arc::new(Int64Array::from(ids)) as ArrayRef)];
        for (index, data_type) in types.iter().chain(types).enumerate() {
            columns.push(Column { sql: format!("x{index}"), data_type: data_type.clone() });
            arrays.push((format!("x{index}"), self.array(dice, data_type, len)));
        }

        let field_type = dice.pick(types);
        let record = record(dice, self.array(dice, &field_type, len));
        columns.push(Column { sql: "record['field']".to_owned(), data_type: field_type });
        columns.push(Column { sql: "record".to_owned(), data_type: record.data_type().clone() });
        let element_type = dice.pick(types);
        let offsets = OffsetBuffer::from_lengths((0..len).map(|_| dice.roll(0..4)));
        let elements = self.array(dice, &element_type, offsets[len] as usize);
        columns.push(Column {
            sql: "list".to_owned(),
            data_type: DataType::new_list(element_type, true),
        });
        arrays.extend([
            ("record".to_owned(), record),
            ("list".to_owned(), list(dice, offsets, &elements)),
        ]);
        let fields = arrays.into_iter().map(|(name, array)| {
            let is_nullable = array.logical_null_count() > 0 || dice.percent(50);
            (name, array, is_nullable)
        });
        let batch = RecordBatch::try_from_iter_with_nullable(fields).unwrap().slice(skipped, rows);
        let data = MemTable::try_new(batch.schema(), partitions(dice, &batch)).unwrap();
        // DataFusion leaves out the sorts that a declared order makes needless.
        let order = (is_sorted && dice.percent(50)).then(|| vec![col("id").sort(true, false)]);
        let data = Arc::new(data.with_sort_order(Vec::from_iter(order)));
        Table { name, columns, rows, data, whole: batch }
    }

    fn array(&mut self, dice: &Dice, data_type: &DataType, len: usize) -> ArrayRef {
        let earlier = dice.any(self.pools.iter().filter(|pool| pool.data_type() == data_type));
        let values = earlier.filter(|_| dice.percent(70)).cloned().unwrap_or_else(|| {
            let distinct = dice.pick(&[2, 5, 12, 40, 300, 2 * len + 1]);
            self.pools.push(pool(dice, data_type, distinct, self.any_year));
            self.pools.last().unwrap().clone()
        });
        encoded(dice, &values, &choices(dice, values.len(), len))
    }
}

/// Positions in a pool: even, skewed, or in runs.
fn choices(dice: &Dice, pool: usize, len: usize) -> Int32Array {
    let style = dice.roll(0..5);
    let choice = |row: usize| match style {
        0 if dice.percent(90) => 0,
        1 => dice.roll(0..=dice.roll(0..pool)),
        2 => row * pool / len,
        _ => dice.roll(0..pool),
    };
    (0..len).map(|row| choice(row) as i32).collect()
}

/// The values remain beneath the NULLs, to be mistaken for real ones.
fn with_nulls(dice: &Dice, array: &dyn Array) -> ArrayRef {
    let share = if dice.percent(3) { 100 } else { dice.pick(&[0, 0, 2, 10, 10, 30, 70]) };
    let is_null: BooleanArray = (0..array.len()).map(|_| Some(dice.percent(share))).collect();
    nullif(array, &is_null).unwrap()
}

/// The chosen values with some NULLs, in any encoding.
fn encoded(dice: &Dice, pool: &ArrayRef, choices: &Int32Array) -> ArrayRef {
    let (data_type, dictionaries) = match pool.data_type() {
        Utf8 => (dice.pick(&[Utf8, LargeUtf8, Utf8View, Utf8View]), 25),
        Binary => (dice.pick(&[Binary, LargeBinary, BinaryView]), 5),
        // Arrow cannot cast to dictionaries of these, which DataFusion often has to.
        other @ (Boolean | Duration(_)) => (other.clone(), 0),
        other => (other.clone(), 4),
    };
    let pool = cast(pool, &data_type).unwrap();
    if !dice.percent(dictionaries) {
        return with_nulls(dice, &take(&pool, choices, None).unwrap());
    }
    let keys = with_nulls(dice, choices);
    let key_type = if pool.len() < 128 { dice.pick(&INTEGERS) } else { Int32 };
    let entries = if dice.percent(15) { with_nulls(dice, &pool) } else { pool };
    let dictionary = DictionaryArray::<Int32Type>::new(keys.as_primitive().clone(), entries);
    cast(&dictionary, &Dictionary(key_type.into(), data_type.into())).unwrap()
}

/// Where a record is NULL so is its field, since DataFusion reads the field regardless.
fn record(dice: &Dice, field: ArrayRef) -> ArrayRef {
    let is_valid = (0..field.len()).map(|row| field.is_valid(row) || dice.percent(50));
    let validity = NullBuffer::from_iter(is_valid);
    let fields = vec![Field::new("field", field.data_type().clone(), true)];
    Arc::new(StructArray::new(fields.into(), vec![field], Some(validity)))
}

/// Few of DataFusion's functions take a list of dictionary codes.
fn list(dice: &Dice, offsets: OffsetBuffer<i32>, elements: &ArrayRef) -> ArrayRef {
    let plain = match elements.data_type() {
        Dictionary(_, values) => values,
        other => other,
    };
    let field = Field::new_list_field(plain.clone(), true).into();
    with_nulls(dice, &ListArray::new(field, offsets, cast(elements, plain).unwrap(), None))
}

/// Slices of `batch`, some of them empty.
fn partitions(dice: &Dice, batch: &RecordBatch) -> Vec<Vec<RecordBatch>> {
    let rows = batch.num_rows();
    let mut cuts = dice.several(0..5, || dice.pick(&[0, dice.roll(0..=rows), dice.roll(0..=rows)]));
    cuts.extend([0, rows]);
    cuts.sort();
    let mut partitions = vec![Vec::new(); dice.roll(1..=3)];
    for cut in cuts.windows(2) {
        let partition = dice.roll(0..partitions.len());
        partitions[partition].push(batch.slice(cut[0], cut[1] - cut[0]));
    }
    partitions
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let schema = self.data.schema();
        let fields = schema.fields().iter();
        let fields: Vec<_> =
            fields.map(|field| format!("{} {}", field.name(), field.data_type())).collect();
        write!(f, "{}, {} rows: {}", self.name, self.rows, fields.join(", "))
    }
}
