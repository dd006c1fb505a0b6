//! An input's columns as the device takes them. Each is one device column, and the fields of its structs
//! follow them all.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema};
use lanesql_gpu_ops::{
    Chunk, Encoder, Expr, Job, Result, encoded_type, field_values, is_supported,
};

/// A column, or a field of a struct however deep.
#[derive(Debug, Clone)]
pub struct Part {
    /// The position of its column among those of the scan.
    pub column: usize,
    /// That column as its table has it.
    pub root: FieldRef,
    /// The position of each field on the way from there.
    pub path: Vec<usize>,
    /// Its own type, with a name such as `point.x`.
    pub field: FieldRef,
}

impl Part {
    pub fn whole(column: usize, field: &FieldRef) -> Self {
        Self { column, root: field.clone(), path: Vec::new(), field: field.clone() }
    }

    /// One for each field, if it is a struct.
    pub fn fields(&self) -> Vec<Self> {
        let DataType::Struct(fields) = self.field.data_type() else { return Vec::new() };
        let part = |(position, own): (usize, &FieldRef)| {
            let name = format!("{}.{}", self.field.name(), own.name());
            let field = Arc::new(Field::new(name, own.data_type().clone(), true));
            Self { path: [&self.path[..], &[position]].concat(), field, ..self.clone() }
        };
        fields.iter().enumerate().map(part).collect()
    }

    /// The name of its column, and of each field on the way.
    pub fn names(&self) -> Vec<&str> {
        let (mut field, mut names) = (&self.root, vec![self.root.name().as_str()]);
        for &position in &self.path {
            if let DataType::Struct(fields) = field.data_type() {
                field = &fields[position];
                names.push(field.name());
            }
        }
        names
    }

    /// What goes to the device.
    pub fn encoded_field(&self) -> Field {
        Field::new(self.field.name(), encoded_type(self.field.data_type()), true)
    }

    pub fn encoder(&self) -> Result<Encoder> {
        Encoder::of_any(self.field.data_type())
    }

    /// Its values among those of its column.
    pub fn values(&self, column: &ArrayRef) -> Result<ArrayRef> {
        let field = |whole: ArrayRef, &position| field_values(whole.as_struct(), position);
        self.path.iter().try_fold(column.clone(), field)
    }
}

/// Uploads some parts of batches, chunk after chunk.
pub struct Encoders {
    parts: Vec<Part>,
    encoders: Vec<(usize, Encoder)>,
}

impl Encoders {
    pub fn new(parts: Vec<Part>) -> Result<Self> {
        let encoders = parts.iter().map(Part::encoder).collect::<Result<Vec<_>>>()?;
        Ok(Self { parts, encoders: (0..).zip(encoders).collect() })
    }

    pub fn encode(&mut self, job: &Job, batches: &[RecordBatch]) -> Result<Chunk> {
        let picked = batches.iter().map(|batch| self.pick(batch)).collect::<Result<Vec<_>>>()?;
        Chunk::encode(job, &mut self.encoders, &picked)
    }

    fn pick(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let values = self.parts.iter().map(|part| part.values(batch.column(part.column)));
        let values = values.collect::<Result<Vec<_>>>()?;
        let fields = values.iter().map(|values| Field::new("", values.data_type().clone(), true));
        let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(schema, values, &options)?)
    }
}

pub fn has_structs(schema: &Schema) -> bool {
    schema.fields().iter().any(|field| matches!(field.data_type(), DataType::Struct(_)))
}

pub fn of(schema: &Schema) -> Vec<Part> {
    with_fields(
        (0..).zip(schema.fields()).map(|(column, field)| Part::whole(column, field)).collect(),
    )
}

/// The parts of a scan whose columns are these.
pub fn with_fields(mut parts: Vec<Part>) -> Vec<Part> {
    let mut done = 0;
    while done < parts.len() {
        parts.extend(parts[done].fields());
        done += 1;
    }
    parts
}

/// A new column for each part, and the schema's columns in terms of those.
pub fn columns(schema: &Schema) -> Result<(Vec<Expr>, Vec<Expr>)> {
    let parts = of(schema);
    let column =
        |part: &Part| Expr::new_column(part.field.name(), &encoded_type(part.field.data_type()));
    let columns: Vec<_> = parts.iter().map(column).collect::<Result<_>>()?;
    // Going backwards, the fields of the next struct are always the last values.
    let mut values = columns.clone();
    for (position, part) in parts.iter().enumerate().rev() {
        if !is_supported(part.field.data_type()) {
            let fields = values.split_off(values.len() - part.fields().len());
            values[position] = Expr::nested(part.field.data_type(), &columns[position], &fields)?;
        }
    }
    Ok((columns, values))
}
