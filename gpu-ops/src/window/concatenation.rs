//! The strings of each partition as one. Packed in row order, they lie side by side already, so the result
//! is one longer span of the same heap.

use arrow::datatypes::DataType;

use super::Window;
use crate::column::text::{self, LENGTH_BITS};
use crate::column::{Domain, Range};
use crate::error::unsupported;
use crate::reduce::Sweep;
use crate::stage::Stage;
use crate::{Column, Expr, HostFunction, Job, Position, Result};

/// The concatenation in the first row of each partition of `stage`, and empty strings in the others.
pub fn of(job: &Job, window: &Window, stage: &Stage, strings: &Column) -> Result<Column> {
    let text = if strings.is_dictionary() { strings.as_text(job)? } else { strings.clone() };
    let packed = text::packed(job, &text)?;
    let (data_type, domain) = (DataType::UInt64, Domain::Integer(Range::unsigned(64)));
    let spans = Column { data_type, domain, validity: None, ..packed.clone() };

    let mut sweep = Sweep { stage: stage.clone(), row: window.row.clone() };
    let first = sweep.fetch_one(&spans, &window.partition.start)?;
    let last = sweep.fetch_one(&spans, &window.partition.end.minus(1)?)?;
    let lengths = 1_i64 << LENGTH_BITS;
    let (start, end) =
        (first.floor_div(lengths)?, last.floor_div(lengths)?.plus(last.floor_mod(lengths)?)?);
    let length = end.minus(&start)?;
    let too_long = HostFunction::new("concatenation", &DataType::UInt64, |_| {
        Err(unsupported!("the strings of one group are together over the limit of 256 MiB"))
    });
    let span = start.times(lengths)?.plus(&length)?.wrapped(&DataType::UInt64)?;
    let span = span.failing_if(&length.is_below(lengths)?.not()?, &too_long, &[])?;
    let span = window
        .position(Position::Row)?
        .is_below(1)?
        .if_else(&span, &Expr::whole(0).wrapped(&DataType::UInt64)?)?;
    let values = sweep.write(job, &[span])?.remove(0).widened(job)?.values;
    Ok(Column { values, validity: None, ..packed })
}
