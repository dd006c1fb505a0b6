//! Casts: which there are, and which of them can fail.

use arrow::compute::{CastOptions, can_cast_types, cast_with_options};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::TimeUnit;

use super::calendar::{Clock, is_time_of_day, tick};
use super::{Comparison, Expr, HostFunction, Op, TextFunction};
use crate::Result;
use crate::column::Range;
use crate::column::types::{Family, are_alike, exact_number, plain_type};
use crate::error::unsupported;

impl Expr {
    /// `CAST(self AS to)`: a value that does not fit is an error.
    ///
    /// Numbers and booleans convert to each other, and so do dates, times and their ticks, and
    /// strings and binary values. Numbers, booleans, `Date32` and timestamps convert to strings.
    /// Strings convert to numbers, booleans, `Date32` and timestamps. Unless that is to an integer they
    /// must come from one column, since the host reads those that are not in the plainest form.
    pub fn cast(&self, to: &DataType) -> Result<Self> {
        self.cast_as(plain_type(to), false)
    }

    /// `TRY_CAST(self AS to)`: as [`cast`](Self::cast), but a value that does not fit is NULL.
    pub fn try_cast(&self, to: &DataType) -> Result<Self> {
        self.cast_as(plain_type(to), true)
    }

    fn cast_as(&self, to: &DataType, null_on_failure: bool) -> Result<Self> {
        let from = self.data_type();
        if let Some(always_fits) = kernel_for(from, to).filter(|_| from != to) {
            let can_fail = !always_fits && !null_on_failure;
            return Self::node(Op::Cast { null_on_failure }, &[self], to, can_fail);
        }
        if from == to {
            return Ok(self.clone());
        }
        let prefix = if null_on_failure { "TRY_" } else { "" };
        let cast = self.cast_in_steps(to, null_on_failure)?;
        Ok(cast.shown_as(&format!("{prefix}CAST({{}} AS {to})"), [self]))
    }

    /// A cast that is made of other operations.
    fn cast_in_steps(&self, to: &DataType, null_on_failure: bool) -> Result<Self> {
        let from = self.data_type();
        let by_way_of =
            |between| self.cast_as(between, null_on_failure)?.cast_as(to, null_on_failure);
        let refusal = || unsupported!("a cast from {from} to {to} has no kernel");
        match (from, to) {
            (Null, _) => Self::null(to),
            _ if self.encoded().is_some() => self.retyped(to),
            _ if !can_cast_types(from, to) => Err(refusal()),
            (Boolean, Utf8 | LargeUtf8 | Utf8View) => {
                let word = self.if_else(&"true".into(), &"false".into())?;
                word.only_if(&self.is_null()?.not()?)?.cast(to)
            }
            (Timestamp(..), Utf8 | LargeUtf8 | Utf8View) => {
                // Arrow fails outside the calendar even when it is only asked to try.
                self.failing_where_null(self.in_iso_form()?.cast(to)?, true)
            }
            (Boolean, Float32 | Float64) => by_way_of(&Int32),
            (Float32 | Float64, Boolean) => {
                self.compare(Comparison::NotEqual, &Self::from(0.0).cast(from)?)
            }
            _ if from.is_string() => {
                let plain = self.parse_plain(to)?.ok_or_else(refusal)?;
                self.failing_where_null(
                    self.usually(&plain, &in_arrow(to, true))?,
                    !null_on_failure,
                )
            }
            (Int32, Date64) => by_way_of(&Date32),
            _ => match (ticks_type(from), ticks_type(to)) {
                (Some(_), Some(_)) => self.retimed(to, null_on_failure),
                (Some(ticks), None) if to.is_numeric() => by_way_of(ticks),
                (None, Some(ticks)) if from.is_numeric() => by_way_of(ticks),
                _ => Err(refusal()),
            },
        }
    }

    /// A timestamp as Arrow writes it.
    fn in_iso_form(&self) -> Result<Self> {
        if let Timestamp(_, None) = self.data_type() {
            return self.format_time("%FT%T%.f");
        }
        self.format_time("%FT%T%.f%:z")?.text(TextFunction::Replace, &["+00:00".into(), "Z".into()])
    }

    fn parse_plain(&self, to: &DataType) -> Result<Option<Self>> {
        let parsed = |to| Self::node(Op::ParsePlain, &[self], to, false);
        Ok(Some(match to {
            Float32 | Float64 | Date32 => parsed(to)?,
            Boolean => {
                let is = |word: &str| self.compare(Comparison::Equal, &word.into());
                is("true")?.only_if(&is("true")?.or(&is("false")?)?)?
            }
            Timestamp(..) => {
                let (clock, nanoseconds) =
                    (Clock::of(to)?, parsed(&Timestamp(TimeUnit::Nanosecond, None))?);
                let local = nanoseconds.floor_div(clock.tick)?;
                clock.zone.only_instant(&local, clock.tick)?.fitted(to)?
            }
            _ if exact_number(to).is_some() => parsed(&Decimal128(36, 18))?.try_cast(to)?,
            _ => return Ok(None),
        }))
    }

    /// From one temporal type to another.
    fn retimed(&self, to: &DataType, null_on_failure: bool) -> Result<Self> {
        let from = self.data_type();
        let (old, new) = (tick(from).unwrap_or(1), tick(to).unwrap_or(1));
        let rescaled =
            |ticks: &Self| if old > new { ticks.times(old / new) } else { ticks.over(new / old) };
        let (ticks, is_strict) = match (from, to) {
            // Arrow fails on these even when it is only asked to try.
            (Timestamp(..), Date32) => (Clock::of(from)?.date(self)?, true),
            (Timestamp(..), _) if is_time_of_day(to) => {
                (rescaled(&Clock::of(from)?.time_of_day(self)?)?, true)
            }
            (Timestamp(_, None) | Date32 | Date64, Timestamp(_, Some(_))) => {
                let Clock { tick, zone } = Clock::of(to)?;
                let local = rescaled(self)?.fitted(to)?;
                let instant = zone.only_instant(&local, tick)?;
                (Clock::utc(tick).if_dated(&local, &instant)?, !null_on_failure)
            }
            (Date32, Date64) => return rescaled(self)?.wrapped(to),
            _ if old <= new && ticks_type(from) == ticks_type(to) => {
                return rescaled(self)?.wrapped(to);
            }
            _ => (rescaled(self)?, !null_on_failure),
        };
        self.failing_where_null(ticks.fitted(to)?, is_strict)
    }

    /// `tried`, which is NULL where `self` cannot be cast. If it `is_strict`, that is Arrow's error.
    fn failing_where_null(&self, tried: Self, is_strict: bool) -> Result<Self> {
        if !is_strict {
            return Ok(tried);
        }
        let cast = in_arrow(tried.data_type(), false);
        tried.failing_if(&tried.is_null()?, &cast, std::slice::from_ref(self))
    }
}

fn in_arrow(to: &DataType, null_on_failure: bool) -> HostFunction {
    let (options, target) =
        (CastOptions { safe: null_on_failure, ..Default::default() }, to.clone());
    HostFunction::new("cast", to, move |values| {
        Ok(cast_with_options(&values[0], &target, &options)?)
    })
}

/// The integer type that holds the ticks of a temporal one.
fn ticks_type(data_type: &DataType) -> Option<&'static DataType> {
    tick(data_type).map(|_| if data_type.primitive_width() == Some(4) { &Int32 } else { &Int64 })
}

/// If there is a kernel for this very cast, whether every value fits.
fn kernel_for(from: &DataType, to: &DataType) -> Option<bool> {
    let families = (Family::of(from).ok()?, Family::of(to).ok()?);
    Some(match (exact_number(from), exact_number(to), families) {
        (Some((source, old_scale)), Some((target, new_scale)), _) => {
            let factor = Range::single(10_i128.pow(new_scale.saturating_sub(old_scale)));
            source.combine(factor, i128::checked_mul).is_some_and(|range| range.within(target))
        }
        (_, Some(_), (Family::Float, _)) => false,
        (Some(_), _, (_, Family::Float)) | (.., (Family::Float, Family::Float)) => true,
        (Some(_), ..) | (.., (Family::Float, _)) if to.is_string() => true,
        (.., (Family::Text, Family::Text)) if are_alike(to, &Binary) => true,
        (.., (Family::Text, Family::Text)) if to.is_string() => from.is_string(),
        _ if from.is_string() && to.is_integer() || *from == Date32 && to.is_string() => false,
        _ if *from == Boolean && to.is_integer() || from.is_integer() && *to == Boolean => true,
        _ if ticks_type(from) == Some(to) || ticks_type(to) == Some(from) => true,
        _ => return None,
    })
}
