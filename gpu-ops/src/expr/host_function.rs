//! Functions that only the host can compute, and the two ways in which a kernel can use one.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, new_empty_array, new_null_array};
use arrow::compute::{cast, concat};
use arrow::datatypes::DataType;

use super::{Expr, Op};
use crate::Result;
use crate::column::types::{Family, plain_type};
use crate::error::{invalid, unsupported};

/// The operands that a failing row can record.
pub const FAULT_OPERANDS: usize = 3;

type Body = dyn Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync;

/// A function of Arrow arrays. A row's result must depend on nothing but that row.
#[derive(Clone)]
pub struct HostFunction {
    name: String,
    data_type: DataType,
    body: Arc<Body>,
}

impl HostFunction {
    /// A function whose results are of `data_type`.
    pub fn new(
        name: &str,
        data_type: &DataType,
        body: impl Fn(&[ArrayRef]) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.to_owned(),
            data_type: plain_type(data_type).clone(),
            body: Arc::new(body),
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn data_type(&self) -> &DataType {
        &self.data_type
    }

    /// The same for its clones, and for no other while it lives.
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.body).addr()
    }

    pub(crate) fn call(&self, arguments: &[ArrayRef]) -> Result<ArrayRef> {
        let results = (self.body)(arguments)?;
        if arguments.iter().any(|argument| argument.len() != results.len()) {
            return Err(invalid!("{} does not give one value for each row", self.name));
        }
        Ok(cast(&results, &self.data_type)?)
    }

    /// Its result for each of `entries`, or NULL, and then `failed` is set there. No row may ever
    /// bring such an entry to the function, so that is not yet an error. They are found by halving,
    /// until no `halvings` are left.
    pub(crate) fn tabulate(
        &self,
        entries: &ArrayRef,
        failed: &mut [u8],
        halvings: &mut usize,
    ) -> Result<ArrayRef> {
        if entries.is_empty() {
            return Ok(new_empty_array(&self.data_type));
        }
        self.call(std::slice::from_ref(entries)).or_else(|_| {
            if failed.len() == 1 || *halvings == 0 {
                failed.fill(1);
                return Ok(new_null_array(&self.data_type, failed.len()));
            }
            *halvings -= 1;
            let (front, back) = failed.split_at_mut(entries.len() / 2);
            let first = self.tabulate(&entries.slice(0, front.len()), front, halvings)?;
            let second = self.tabulate(&entries.slice(front.len(), back.len()), back, halvings)?;
            Ok(concat(&[&first, &second])?)
        })
    }
}

impl PartialEq for HostFunction {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.body, &other.body)
    }
}

impl fmt::Debug for HostFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HostFunction({})", self.name)
    }
}

impl Expr {
    /// `function` of `self`, which the host computes once for each distinct value in a chunk.
    /// So those should be few. `self` must read one column, and be no float.
    ///
    /// With an `alternative` that computes the same, `self` may be anything: the host is asked only
    /// where its values are codes of a dictionary already.
    pub fn per_entry(&self, function: &HostFunction, alternative: Option<&Self>) -> Result<Self> {
        let data_type = &function.data_type;
        Family::of(data_type)?;
        let op = Op::PerEntry(function.clone());
        if let Some(alternative) = alternative {
            return Self::node(op, &[self, &alternative.cast(data_type)?], data_type, false);
        }
        if Family::of(self.data_type())? == Family::Float
            || self.columns().len() != 1
            || !self.is_closed()
        {
            return Err(unsupported!("the distinct values of {self} cannot be listed"));
        }
        Self::node(op, &[self], data_type, true)
    }

    /// `function` of `self`, where the device has a `usual` way that is NULL for what it cannot do.
    /// The host is asked about just those values, [once for each](Self::per_entry).
    pub fn usually(&self, usual: &Self, function: &HostFunction) -> Result<Self> {
        usual.or_else(&self.per_entry_where(&usual.is_null()?, function)?)
    }

    /// The same, where `usual` may rightly be NULL, and is right where the device `is_able`.
    pub(super) fn where_able(
        &self,
        is_able: &Self,
        usual: &Self,
        function: &HostFunction,
    ) -> Result<Self> {
        is_able.if_else(usual, &self.per_entry_where(&is_able.not()?, function)?)
    }

    fn per_entry_where(&self, condition: &Self, function: &HostFunction) -> Result<Self> {
        self.only_if(condition)?.shown_as("{}", [self]).per_entry(function, None)
    }

    /// `self`, except on a row where `condition` is true and none of the `arguments` is NULL. There
    /// it is the error that `function` gives for those, of which there may be three.
    pub fn failing_if(
        &self,
        condition: &Self,
        function: &HostFunction,
        arguments: &[Self],
    ) -> Result<Self> {
        condition.check_boolean()?;
        if arguments.len() > FAULT_OPERANDS {
            return Err(invalid!("{} has too many arguments to be recorded", function.name));
        }
        arguments.iter().try_for_each(|argument| Family::of(argument.data_type()).map(drop))?;
        let operands = Vec::from_iter([self, condition].into_iter().chain(arguments));
        Self::node(Op::Guard(function.clone()), &operands, self.data_type(), true)
    }
}
