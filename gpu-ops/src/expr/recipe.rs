//! A [`Lambda`] as bytes, for another process to build again.
//!
//! The bytes are one Arrow batch. Its metadata lists the operations, each after its operands, and its
//! columns hold their types, constants and lookups. The reader trusts none of it: every operation
//! goes through the constructor that checks it.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, LargeListArray, RecordBatch, RecordBatchOptions, new_empty_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, Schema};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{
    Arithmetic, Bitwise, Case, Comparison, DatePart, Expr, Function, Lambda, Lookup, Math, Op,
    Split, TextFunction,
};
use crate::Result;
use crate::error::{invalid, unsupported};

/// The key of the metadata.
const STEPS: &str = "steps";

/// An operation, and the positions of the steps that give its operands.
type Step = (Operation, Vec<usize>);

/// The position of an array, which has no values where only its type matters.
type Place = usize;

/// The operations that the host can compute too.
#[derive(Serialize, Deserialize)]
enum Operation {
    Parameter(String, Place),
    Variable(Place),
    Literal(Place),
    Lookup(Place),
    Cast(Place),
    TryCast(Place),
    Convert(Place),
    Arithmetic(Arithmetic),
    Negate,
    Bitwise(Bitwise),
    Math(Math),
    Compare(Comparison),
    CompareFloats(Comparison),
    CompareTotally(Comparison),
    Least,
    Greatest,
    And,
    Or,
    Not,
    IsNull,
    If,
    Select,
    Required(String),
    Like(String),
    Substring { skip: u32, take: u32 },
    Recase(Case),
    ByteLength,
    Text(TextFunction),
    DatePart(DatePart),
    Call { name: String, source: String, result: Place },
    Record,
    Field(usize),
    Loop(u32),
    Split(Split),
    Positions,
}

impl Lambda {
    /// Its operations and constants, for [`from_bytes`](Self::from_bytes) of the same version. It must
    /// be one that the host can compute.
    ///
    /// ```
    /// # use arrow::datatypes::DataType;
    /// # use lanesql_gpu_ops::{Arithmetic, Expr, Lambda};
    /// let x = Expr::parameter("x", &DataType::Int64);
    /// let next = Lambda::new(vec![x.clone()], x.arithmetic(Arithmetic::Add, &1_i64.into())?)?;
    /// assert_eq!(Lambda::from_bytes(&next.to_bytes()?)?.to_string(), "|x| x + 1");
    /// assert!(Lambda::from_bytes(b"x + 1").is_err());
    /// # Ok::<(), lanesql_gpu_ops::Error>(())
    /// ```
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut writer = Writer::default();
        for parameter in self.parameters() {
            writer.add(parameter)?;
        }
        // The body may be one of the parameters, so a record of it comes last.
        let body = writer.add(self.body())?;
        writer.steps.push((Operation::Record, vec![body]));
        writer.finish()
    }

    /// The function that [`to_bytes`](Self::to_bytes) wrote. A [`Function`] comes without its twin,
    /// so that only a device can call it, and nothing checks its source: see
    /// [`has_opencl_c`](Self::has_opencl_c).
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let damaged = || invalid!("the bytes are not those of a function");
        let batch = StreamReader::try_new(bytes, None)?.next().ok_or_else(damaged)??;
        let steps = batch.schema_ref().metadata().get(STEPS).ok_or_else(damaged)?;
        let steps: Vec<Step> = serde_json::from_str(steps).map_err(|_| damaged())?;
        let array = |place: Place| {
            let lists = batch.columns().get(place).and_then(|column| column.as_list_opt::<i64>());
            lists.and_then(|lists| lists.iter().next()?).ok_or_else(damaged)
        };
        let mut built = Vec::<Expr>::new();
        for (operation, operands) in steps {
            let operands = operands.iter().map(|&step| built.get(step).cloned());
            let operands: Vec<_> = operands.collect::<Option<_>>().ok_or_else(damaged)?;
            built.push(operation.build(&operands, array)?);
        }
        let body = built.pop().ok_or_else(damaged)?.field(0)?;
        built.retain(|expr| expr.as_column().is_some());
        Self::new(built, body)
    }

    /// Whether it calls a [`Function`].
    pub fn has_opencl_c(&self) -> bool {
        super::distinct_nodes([self.body()]).any(|node| matches!(node.op(), Op::Call(_)))
    }
}

#[derive(Default)]
struct Writer {
    steps: Vec<Step>,
    arrays: Vec<ArrayRef>,
    /// The step of each node, by its address.
    written: HashMap<usize, usize>,
}

impl Writer {
    fn add(&mut self, expr: &Expr) -> Result<usize> {
        if let Some(&step) = self.written.get(&expr.address()) {
            return Ok(step);
        }
        let operands = expr.operands().iter().map(|operand| self.add(operand)).try_collect()?;
        let operation = self.operation(expr)?;
        self.steps.push((operation, operands));
        self.written.insert(expr.address(), self.steps.len() - 1);
        Ok(self.steps.len() - 1)
    }

    fn place(&mut self, array: ArrayRef) -> Place {
        self.arrays.iter().position(|known| Arc::ptr_eq(known, &array)).unwrap_or_else(|| {
            self.arrays.push(array);
            self.arrays.len() - 1
        })
    }

    fn operation(&mut self, expr: &Expr) -> Result<Operation> {
        use Operation as To;
        let mut own_type = || self.place(new_empty_array(expr.data_type()));
        Ok(match expr.op().clone() {
            Op::Column(_, name) => To::Parameter(name, own_type()),
            Op::Variable(_) => To::Variable(own_type()),
            Op::Literal(value) => To::Literal(self.place(value.to_array(expr.data_type())?)),
            Op::Lookup(lookup) => To::Lookup(self.place(lookup.values().clone())),
            Op::Cast { null_on_failure: false } => To::Cast(own_type()),
            Op::Cast { null_on_failure: true } => To::TryCast(own_type()),
            Op::Convert => To::Convert(own_type()),
            Op::Arithmetic(op) => To::Arithmetic(op),
            Op::Negate => To::Negate,
            Op::Bitwise(op) => To::Bitwise(op),
            Op::Math(function) => To::Math(function),
            Op::Compare(op) => To::Compare(op),
            Op::CompareFloats(op) => To::CompareFloats(op),
            Op::CompareTotally(op) => To::CompareTotally(op),
            Op::Extreme(Comparison::Less) => To::Least,
            Op::Extreme(_) => To::Greatest,
            Op::And => To::And,
            Op::Or => To::Or,
            Op::Not => To::Not,
            Op::IsNull => To::IsNull,
            Op::If => To::If,
            Op::Select => To::Select,
            Op::Required(message) => To::Required(message),
            Op::Like(pattern) => To::Like(pattern),
            Op::Substring { skip, take } => To::Substring { skip, take },
            Op::Recase(case) => To::Recase(case),
            Op::ByteLength => To::ByteLength,
            Op::Text(function) => To::Text(function),
            Op::DatePart(part) => To::DatePart(part),
            Op::Call(function) => To::Call {
                name: function.name().to_owned(),
                source: function.source().to_owned(),
                result: own_type(),
            },
            Op::Record => To::Record,
            Op::Field(position) => To::Field(position),
            Op::Loop(count) => To::Loop(count),
            Op::Split(split) => To::Split(split),
            Op::Positions => To::Positions,
            _ => return Err(unsupported!("{expr} cannot be written as bytes")),
        })
    }

    /// The arrays differ in length, so each is the one list of its column.
    fn finish(self) -> Result<Vec<u8>> {
        let steps = serde_json::to_string(&self.steps).map_err(|error| invalid!("{error}"))?;
        let (mut fields, mut columns) = (Vec::new(), Vec::<ArrayRef>::new());
        for array in self.arrays {
            let item = Arc::new(Field::new_list_field(array.data_type().clone(), true));
            fields.push(Field::new("", DataType::LargeList(item.clone()), false));
            let whole = OffsetBuffer::from_lengths([array.len()]);
            columns.push(Arc::new(LargeListArray::try_new(item, whole, array, None)?));
        }
        let schema = Schema::new_with_metadata(fields, [(STEPS.to_owned(), steps)].into());
        let mut stream = StreamWriter::try_new(Vec::new(), &schema)?;
        let one_row = RecordBatchOptions::new().with_row_count(Some(1));
        stream.write(&RecordBatch::try_new_with_options(schema.into(), columns, &one_row)?)?;
        Ok(stream.into_inner()?)
    }
}

impl Operation {
    fn build(self, operands: &[Expr], array: impl Fn(Place) -> Result<ArrayRef>) -> Result<Expr> {
        match (self, operands) {
            (Self::Parameter(name, of), []) => Ok(Expr::parameter(&name, array(of)?.data_type())),
            (Self::Variable(of), []) => Ok(Expr::variable(array(of)?.data_type())),
            (Self::Literal(value), []) => Expr::literal(&array(value)?),
            (Self::Lookup(values), [index]) => Lookup::new(array(values)?)?.at(index),
            (Self::Cast(to), [value]) => value.cast(array(to)?.data_type()),
            (Self::TryCast(to), [value]) => value.try_cast(array(to)?.data_type()),
            (Self::Convert(to), [value]) => value.convert(array(to)?.data_type()),
            (Self::Arithmetic(op), [a, b]) => a.arithmetic(op, b),
            (Self::Negate, [value]) => value.negate(),
            (Self::Bitwise(op), [a, b]) => a.bitwise(op, b),
            (Self::Math(function), [value]) => value.math(function, None),
            (Self::Math(function), [a, b]) => a.math(function, Some(b)),
            (Self::Compare(op), [a, b]) => a.compare(op, b),
            (Self::CompareFloats(op), [a, b]) => a.compare_partially(op, b),
            (Self::CompareTotally(op), [a, b]) => a.compare_totally(op, b),
            (Self::Least, [a, b]) => a.least(b),
            (Self::Greatest, [a, b]) => a.greatest(b),
            (Self::And, [a, b]) => a.and(b),
            (Self::Or, [a, b]) => a.or(b),
            (Self::Not, [value]) => value.not(),
            (Self::IsNull, [value]) => value.is_null(),
            (Self::If, [condition, a, b]) => condition.if_else(a, b),
            (Self::Select, [condition, a, b]) => condition.select(a, b),
            (Self::Required(message), [value]) => value.required(&message),
            (Self::Like(pattern), [text]) => text.like(&pattern),
            (Self::Substring { skip, take }, [text]) => {
                text.substring(i64::from(skip) + 1, (take < u32::MAX).then_some(take.into()))
            }
            (Self::Recase(case), [text]) => text.recase(case),
            (Self::ByteLength, [text]) => text.byte_length(),
            (Self::Text(function), [text, others @ ..]) => text.text(function, others),
            (Self::DatePart(part), [date]) => date.date_part(part),
            (Self::Call { name, source, result }, _) => {
                let parameters = operands.iter().map(|value| value.data_type().clone()).collect();
                let (result, own) = (array(result)?.data_type().clone(), name.clone());
                let twin = move |_: &[ArrayRef]| {
                    Err(unsupported!(
                        "function {own} needs a device: its twin is in another process"
                    ))
                };
                Function::new(&name, &source, parameters, result, twin)?.call(operands)
            }
            (Self::Record, _) => Expr::record(operands),
            (Self::Field(position), [record]) => record.field(position),
            (Self::Loop(count), _) => Expr::looping(count, operands),
            (Self::Split(split), [text]) => text.split(split),
            (Self::Positions, [count]) => count.positions(),
            _ => Err(invalid!("an operation has the wrong number of operands")),
        }
    }
}
