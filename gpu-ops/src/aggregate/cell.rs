//! One value for each slot, and the statements that update it from many work-items at once.

use arrow::datatypes::DataType;

use super::placement::{Arrays, Forms, Target};
use crate::accumulator::SPREAD;
use crate::codegen::{Class, Translator, Value};
use crate::column::types::native_range;
use crate::column::{Domain, Range};
use crate::device::Buffer;
use crate::spec::{Exit, Opcode, Operand, Type};
use crate::{Column, Comparison, Result};

/// A way to combine 32-bit offsets, as in `aggregate.cl`.
#[derive(Debug, Clone, Copy)]
pub enum Combination {
    Min,
    Max,
    And,
    Or,
    Xor,
}

impl Combination {
    fn identity(self) -> u32 {
        if matches!(self, Self::Min | Self::And) { u32::MAX } else { 0 }
    }

    fn forms(self) -> Forms {
        let form = |opcode| (opcode, vec![self as i32]);
        Forms {
            global: form(Opcode::GlobalCombine),
            local: form(Opcode::LocalCombine),
            flush: form(Opcode::FlushCombined),
        }
    }
}

fn sum_of_doubles() -> Forms {
    let form = |opcode| (opcode, Vec::new());
    Forms {
        global: form(Opcode::GlobalAddDouble),
        local: form(Opcode::LocalAddDouble),
        flush: form(Opcode::FlushAddDouble),
    }
}

#[derive(Debug)]
pub enum Update {
    /// An integer sum, in 32-bit words with carries, which in local memory is much faster than 64-bit atomics
    /// and gives 128 bits on any device.
    /// It is short if one work-group's share of it fits one word, and so has no carry to wait for.
    Add {
        is_short: bool,
    },
    /// A sum of values that are all known to be zero, which takes no update.
    Zero,
    AddDouble,
    /// A sum of what each row adds to the last of a [spread](Accumulator::spread)'s accumulators so far. These
    /// are the arguments of those.
    AddDeviations(Vec<Value>),
    /// The same for a [joint spread](Accumulator::joint_spread).
    AddProducts(Vec<Value>),
    /// The double that is there already, or else the first to arrive.
    Pivot(Option<Buffer>),
    Offset(Combination),
    /// The number of the row whose value in this column is before all others by the comparison.
    BestRow(Comparison, Column),
}

/// The most rows that can reach a cell.
#[derive(Clone, Copy)]
pub struct MostRows {
    pub in_all: u64,
    pub in_work_group: u64,
}

/// One value per slot.
#[derive(Debug)]
pub struct Cell {
    pub update: Update,
    pub argument: Value,
    pub data_type: DataType,
    pub domain: Domain,
}

impl Cell {
    /// A count or an integer sum. It wraps where `data_type` does.
    pub fn sum(argument: Value, data_type: &DataType, rows: MostRows) -> Self {
        let sum_within = |rows: u64, bounds: Range| {
            let exact = argument.range().combine(Range::new(0, rows.into()), i128::checked_mul);
            exact.filter(|range| range.within(bounds))
        };
        let native = native_range(data_type);
        let range = sum_within(rows.in_all, native).unwrap_or(native);
        let is_zero = argument.range() == Range::single(0);
        let is_short = sum_within(rows.in_work_group, Range::unsigned(32)).is_some();
        Self {
            update: if is_zero { Update::Zero } else { Update::Add { is_short } },
            argument,
            data_type: data_type.clone(),
            domain: Domain::Integer(range),
        }
    }

    pub fn count(valid: Option<Operand>, rows: MostRows) -> Self {
        let one = Value::constant(1).with_valid(valid);
        let in_all = rows.in_all.min(i64::MAX as u64);
        Self::sum(one, &DataType::Int64, MostRows { in_all, ..rows })
    }

    /// Whether it is a sum that cannot wrap, and so is not zero after values that are all positive.
    pub fn is_exact_sum(&self) -> bool {
        let native = || Some(native_range(&self.data_type));
        matches!(self.update, Update::Add { .. }) && self.domain.range() != native()
    }

    pub fn width(&self) -> usize {
        match self.update {
            Update::Add { .. } => self.domain.width(&self.data_type).max(4),
            Update::Zero => 1,
            Update::AddDouble
            | Update::AddDeviations(_)
            | Update::AddProducts(_)
            | Update::Pivot(_) => 8,
            Update::Offset(..) | Update::BestRow(..) => 4,
        }
    }

    /// Its width in local memory.
    pub fn local_width(&self) -> usize {
        match (&self.update, self.width()) {
            (Update::Zero, _) => 0,
            (Update::Add { is_short: true }, 8) => 4,
            (_, width) => width,
        }
    }

    /// The bits of a cell that no row has reached.
    fn start(&self) -> i128 {
        match self.update {
            // A sum starts as the offset of zero, so that it ends as an ordinary column of offsets.
            Update::Add { .. } => self.domain.base().wrapping_neg(),
            Update::Offset(way) => way.identity().into(),
            Update::BestRow(..) | Update::Pivot(_) => -1,
            Update::Zero
            | Update::AddDouble
            | Update::AddDeviations(_)
            | Update::AddProducts(_) => 0,
        }
    }

    /// A count that only ever becomes one, which takes a store rather than an atomic operation.
    pub fn write_mark(
        &self,
        kernel: &mut Translator,
        slot: Operand,
        slots: usize,
    ) -> Result<Column> {
        let values = kernel.job.filled(slots, 1, 0)?;
        let reached = kernel.output("reached", &values);
        kernel.spec.perform(Opcode::Mark, &[slot, reached]);
        let (data_type, domain) = (self.data_type.clone(), Domain::Integer(Range::BOOLEAN));
        Ok(Column { data_type, len: slots, domain, values, width: 1, validity: None })
    }

    /// `word` is where its words start among a slot's local ones, if those are used. `shifts` are how far
    /// the row's own values are above the latest two pivots, and a pivot's cell moves them on.
    pub fn write(
        &self,
        kernel: &mut Translator,
        target: Target,
        slots: usize,
        word: usize,
        shifts: &mut [Operand; 2],
    ) -> Result<Column> {
        let (argument, width) = (&self.argument, self.width());
        let values = match &self.update {
            Update::Pivot(Some(given)) => given.clone(),
            _ => kernel.job.filled(slots, width, self.start())?,
        };
        let totals = kernel.output("totals", &values);
        let identity = if let Update::Offset(way) = self.update { way.identity() } else { 0 };
        let arrays = Arrays { totals, words: word..word + self.local_width() / 4, identity };

        if let Update::Pivot(_) = self.update {
            shifts[0] = shifts[1];
            shifts[1] =
                kernel.guarded(argument.valid, Operand::constant(Type::Double, 0), |kernel| {
                    let pivot = kernel
                        .compute(Opcode::ClaimPivot, &[argument.operand, target.slot, totals]);
                    Ok(kernel.compute(Opcode::DoubleSubtract, &[argument.operand, pivot]))
                })?;
        }
        kernel.when(argument.valid, |kernel| {
            let (forms, operand) = match &self.update {
                Update::Zero | Update::Pivot(_) => return Ok(()),
                Update::BestRow(order, compared) => {
                    return self.write_contest(kernel, [target.slot, totals], *order, compared);
                }
                Update::Add { .. } => self.addition(kernel),
                Update::AddDouble => (sum_of_doubles(), argument.operand),
                Update::AddDeviations(spread) => {
                    (sum_of_doubles(), deviations(kernel, spread, shifts[1]))
                }
                Update::AddProducts(spreads) => {
                    (sum_of_doubles(), products(kernel, spreads, *shifts))
                }
                Update::Offset(way) => (
                    way.forms(),
                    kernel.offset(argument, self.domain.range().unwrap_or(Range::FULL)),
                ),
            };
            target.update(kernel, forms, &arrays, operand);
            Ok(())
        })?;
        let (data_type, domain) = (self.data_type.clone(), self.domain.clone());
        Ok(Column { data_type, len: slots, domain, values, width, validity: None })
    }

    /// How an integer sum is updated, and what a row adds to it.
    fn addition(&self, kernel: &mut Translator) -> (Forms, Operand) {
        let (words, local_words) = (self.width() as i32 / 4, self.local_width() as i32 / 4);
        let (global, local, class) = match (words, local_words) {
            (1, _) => (Opcode::GlobalAdd32, Opcode::LocalAdd32, Class::Long),
            (2, 1) => (Opcode::GlobalAdd64, Opcode::LocalAdd32, Class::Long),
            (2, _) => (Opcode::GlobalAdd64, Opcode::LocalAdd64, Class::Long),
            _ => (Opcode::GlobalAdd128, Opcode::LocalAdd128, Class::Wide),
        };
        let flush = (Opcode::FlushAdd, vec![local_words, words]);
        let forms = Forms { global: (global, Vec::new()), local: (local, Vec::new()), flush };
        let (range, own) = (self.argument.range(), self.argument.operand);
        // Words that a compiler can see are zero cost nothing to add.
        if range.span() == 0 || !range.within(Range::unsigned(32)) {
            return (forms, kernel.convert(own, class));
        }
        let word = own.read_as(Type::Uint);
        (forms, if class == Class::Wide { kernel.convert(word, class) } else { word })
    }

    /// Puts this row in the slot's cell for as long as its value is before that of the row that is there.
    fn write_contest(
        &self,
        kernel: &mut Translator,
        [slot, totals]: [Operand; 2],
        order: Comparison,
        compared: &Column,
    ) -> Result<()> {
        // A stale read is harmless: it gives a row that was once the best, and the exchange then fails.
        let seen = kernel.compute(Opcode::Peek, &[slot, totals]);
        let best = kernel.spec.variable("best", seen);
        kernel.spec.open_loop(|_| ());
        let is_taken = kernel.is_row(best);
        kernel.when(Some(is_taken), |kernel| {
            let theirs = kernel.load(compared, best)?;
            let wins = kernel.compare_totally(order, &self.argument, &theirs)?;
            kernel.spec.leave_unless(wins, Exit::Break);
            Ok(())
        })?;
        let seen = kernel.compute(Opcode::CompareExchange, &[slot, best, kernel.row, totals]);
        let has_replaced = kernel.compute(Opcode::Equal, &[seen, best]);
        kernel.spec.leave_if(has_replaced, Exit::Break);
        kernel.spec.set(best, seen);
        kernel.spec.close();
        Ok(())
    }
}

/// What a row adds to the last of the accumulators whose arguments are `spread`, when its own pivot is
/// `shift` above its group's.
fn deviations(kernel: &mut Translator, spread: &[Value], shift: Operand) -> Operand {
    let (count, sum) = (kernel.as_class(&spread[0], Class::Long), spread[2].operand);
    let count = kernel.compute(Opcode::IntegerAsDouble, &[count]);
    let mut apply = |opcode, a, b| kernel.compute(opcode, &[a, b]);
    let moved = apply(Opcode::DoubleMultiply, count, shift);
    let Some(squares) = spread.get(3) else { return apply(Opcode::DoubleAdd, sum, moved) };
    // squares + shift * (2 * sum + count * shift)
    let twice = apply(Opcode::DoubleAdd, sum, sum);
    let factor = apply(Opcode::DoubleAdd, twice, moved);
    let gained = apply(Opcode::DoubleMultiply, shift, factor);
    apply(Opcode::DoubleAdd, squares.operand, gained)
}

/// The same for a joint spread: `products + x * (sum_y + count * y) + y * sum_x`, with shifts `x` and `y`.
fn products(kernel: &mut Translator, spreads: &[Value], [x, y]: [Operand; 2]) -> Operand {
    let moved_y = deviations(kernel, &spreads[SPREAD..2 * SPREAD - 1], y);
    let mut apply = |opcode, a, b| kernel.compute(opcode, &[a, b]);
    let by_x = apply(Opcode::DoubleMultiply, x, moved_y);
    let by_y = apply(Opcode::DoubleMultiply, y, spreads[2].operand);
    let gained = apply(Opcode::DoubleAdd, by_x, by_y);
    apply(Opcode::DoubleAdd, spreads[2 * SPREAD].operand, gained)
}
