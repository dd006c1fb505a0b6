//! Rows that cannot be computed. The first records its operands, and the host gives them to
//! Arrow's own kernel, so that the error is the one that DataFusion would raise.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::error::ArrowError;

use super::{Class, Generator, Value};
use crate::column::Domain;
use crate::column::types::array_from_bits;
use crate::device::{Buffer, source_file};
use crate::expr::Op;
use crate::{Expr, Result};

/// The site's number counted from 1, or 0, and then its two operands.
type Record = [i128; 3];

impl Generator<'_> {
    /// Stops with the error of `expr` on a row whose `operands` are not NULL and meet `condition`.
    pub(super) fn fail_if(&mut self, condition: Option<String>, expr: &Expr, operands: &[&Value]) {
        let Some(mut condition) = condition else { return };
        if let Some(valid) = Value::all_valid(operands.iter().copied()) {
            condition = format!("{valid} && {condition}");
        }
        let bits = |position: usize| match operands.get(position) {
            Some(Value { code, domain: Domain::Float, .. }) => format!("WIDE(as_long({code}))"),
            Some(value) => value.as_class(Class::Wide),
            None => "WIDE(0)".to_owned(),
        };
        self.include(source_file!("fault.cl"));
        self.fault_sites.push(expr.clone());
        self.line(format!(
            "if ({condition}) FAIL({}, {}, {});",
            self.fault_sites.len(),
            bits(0),
            bits(1)
        ));
    }

    pub(super) fn fault_record(&mut self) -> Result<Option<Buffer>> {
        if self.fault_sites.is_empty() {
            return Ok(None);
        }
        let record = self.job.filled(size_of::<Record>(), 1, 0)?;
        self.parameters.push(("global wide* fault".to_owned(), (&record).into()));
        Ok(Some(record))
    }

    /// Runs before any other kernel can read what a failed one left half written.
    pub(super) fn check_fault(&self, record: &Buffer) -> Result<()> {
        let [site, bits @ ..]: Record = self.job.read(record)?;
        let Some(expr) = (site as usize).checked_sub(1).and_then(|site| self.fault_sites.get(site))
        else {
            return Ok(());
        };
        let operand = |position: usize| -> Result<ArrayRef> {
            let data_type = expr.operands()[position].data_type();
            if data_type.is_floating() {
                let double: ArrayRef =
                    Arc::new(Float64Array::from(vec![f64::from_bits(bits[position] as u64)]));
                return Ok(cast(&double, data_type)?);
            }
            array_from_bits(data_type, [bits[position]].into_iter(), None)
        };
        let strict = CastOptions { safe: false, ..Default::default() };
        match expr.op() {
            Op::Lookup(lookup) => return Err(lookup.out_of_bounds(bits[0])),
            Op::Required(message) => {
                return Err(ArrowError::InvalidArgumentError(message.clone()).into());
            }
            Op::Arithmetic(op) => op.on_host(&operand(0)?, &operand(1)?)?,
            _ => cast_with_options(&operand(0)?, expr.data_type(), &strict)?,
        };
        // Arrow trusts a decimal's declared precision, and so misses what the device found.
        Err(ArrowError::ArithmeticOverflow(format!(
            "a value of {expr} does not fit {}",
            expr.data_type()
        ))
        .into())
    }
}
