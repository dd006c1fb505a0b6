//! Rows that cannot be computed. The first records its operands, and the host gives them to
//! Arrow's own kernel or the like, so that the error is the one that DataFusion would raise.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;

use super::{Class, Translator, Value};
use crate::column::Domain;
use crate::column::types::array_from_bits;
use crate::device::Buffer;
use crate::error::unsupported;
use crate::expr::{FAULT_OPERANDS, Op};
use crate::spec::{Exit, Opcode, Operand};
use crate::{Column, Error, Expr, HostFunction, Job, Result};

/// The site's number counted from 1, or 0, and then its operands.
type Record = [i128; 1 + FAULT_OPERANDS];

/// Finds the error of a row that has failed, from its operands' bits.
pub(super) type Site = Box<dyn Fn(&Job, &[i128]) -> Result<Error>>;

/// The places where a kernel's rows may fail, by the number that each reports.
#[derive(Default)]
pub(super) struct Faults {
    sites: Vec<Site>,
    record: Option<Buffer>,
}

impl Faults {
    /// Runs before any other kernel can read what a failed one left half written.
    pub fn check(&self, job: &Job) -> Result<()> {
        let Some(record) = &self.record else { return Ok(()) };
        let [site, bits @ ..]: Record = job.read_flags(record)?;
        match (site as usize).checked_sub(1).and_then(|site| self.sites.get(site)) {
            Some(site) => Err(site(job, &bits)?),
            None => Ok(()),
        }
    }
}

impl Translator<'_> {
    /// Stops with the error of `expr` on a row whose `operands` are not NULL and meet `condition`.
    pub(super) fn fail_if(
        &mut self,
        condition: Option<Operand>,
        expr: &Expr,
        operands: &[&Value],
    ) -> Result<()> {
        let Some(condition) = condition else { return Ok(()) };
        let (arguments, expr) = (arguments(expr.operands(), operands), expr.clone());
        self.fail_with(
            condition,
            operands,
            Box::new(move |job, bits| match expr.op() {
                Op::Lookup(lookup) => Ok(lookup.out_of_bounds(bits[0])),
                _ => replay(&expr, &arguments(job, bits)?),
            }),
        )
    }

    /// The same with the error of `function`.
    pub(super) fn guard(
        &mut self,
        function: &HostFunction,
        condition: &Expr,
        exprs: &[Expr],
    ) -> Result<()> {
        let values = self.values(exprs)?;
        let condition = self.value(condition)?;
        let (condition, operands) = (self.is_true(&condition), Vec::from_iter(&values));
        let (arguments, function) = (arguments(exprs, &operands), function.clone());
        self.fail_with(
            condition,
            &operands,
            Box::new(move |job, bits| {
                function.call(&arguments(job, bits)?)?;
                Ok(unsupported!("{} has no kernel for one of its values", function.name()))
            }),
        )
    }

    pub(super) fn fail_with(
        &mut self,
        condition: Operand,
        operands: &[&Value],
        site: Site,
    ) -> Result<()> {
        let valid = self.all_valid(operands.iter().copied()).unwrap_or(Operand::TRUE);
        let fails = self.spec.and(valid, condition);
        if self.job.drops_failed_rows {
            self.spec.leave_if(fails, Exit::Continue);
            return Ok(());
        }
        let record = match &self.faults.record {
            Some(record) => record.clone(),
            None => self.faults.record.insert(self.job.flags()?).clone(),
        };
        self.faults.sites.push(site);
        self.spec.open_if(fails);
        let mut recorded = vec![self.count("site", self.faults.sites.len())];
        recorded.extend(operands.iter().map(|value| self.bits_of(value)));
        recorded.resize(1 + FAULT_OPERANDS, Class::Wide.constant(0));
        recorded.push(self.output("fault", &record));
        self.spec.perform(Opcode::RecordFault, &recorded);
        self.spec.leave(Exit::Fail);
        self.spec.close();
        Ok(())
    }

    fn bits_of(&mut self, value: &Value) -> Operand {
        let bits = match value.domain {
            Domain::Float => self.compute(Opcode::BitsOfDouble, &[value.operand]),
            _ => value.operand,
        };
        self.convert(bits, Class::Wide)
    }
}

/// The way from the recorded bits of `values`, which are those of `exprs`, to arrays of one row.
fn arguments(
    exprs: &[Expr],
    values: &[&Value],
) -> impl Fn(&Job, &[i128]) -> Result<Vec<ArrayRef>> + use<> {
    let kinds = exprs
        .iter()
        .zip(values)
        .map(|(expr, value)| (expr.data_type().clone(), value.domain.clone()));
    let kinds: Vec<_> = kinds.collect();
    move |job, bits| {
        kinds
            .iter()
            .zip(bits)
            .map(|((data_type, domain), &bits)| array(job, data_type, domain, bits))
            .collect()
    }
}

fn array(job: &Job, data_type: &DataType, domain: &Domain, bits: i128) -> Result<ArrayRef> {
    match domain {
        Domain::Integer(_) => array_from_bits(data_type, [bits].into_iter(), None),
        Domain::Float => {
            let double: ArrayRef = Arc::new(Float64Array::from(vec![f64::from_bits(bits as u64)]));
            Ok(cast(&double, data_type)?)
        }
        Domain::Codes(_) | Domain::Text(_) => {
            let (data_type, domain, values) =
                (data_type.clone(), domain.clone(), job.upload(&[bits as u64])?);
            Column { data_type, len: 1, domain, values, width: 8, validity: None }.to_arrow(job)
        }
    }
}

fn replay(expr: &Expr, operands: &[ArrayRef]) -> Result<Error> {
    let strict = CastOptions { safe: false, ..Default::default() };
    match expr.op() {
        Op::Required(message) => {
            return Ok(ArrowError::InvalidArgumentError(message.clone()).into());
        }
        Op::Confined(_, message) => {
            return Ok(ArrowError::ArithmeticOverflow(message.clone()).into());
        }
        Op::Arithmetic(op) => op.on_host(&operands[0], &operands[1])?,
        Op::Checked(op) => op.checked_on_host(&operands[0], &operands[1])?,
        _ => cast_with_options(&operands[0], expr.data_type(), &strict)?,
    };
    // Arrow trusts a decimal's declared precision, and so misses what the device found.
    let data_type = expr.data_type();
    Ok(ArrowError::ArithmeticOverflow(format!("a value of {expr} does not fit {data_type}")).into())
}
