//! The accumulators of one chunk's groups, and the code that updates them from many work-items at once.

use arrow::datatypes::DataType;

use super::placement::{Arrays, Place, Placement, Target};
use crate::accumulator::Accumulator;
use crate::codegen::{Class, Generator, Value, WIDE_CL};
use crate::column::types::native_range;
use crate::column::{Domain, Range};
use crate::device::{Buffer, source_file};
use crate::error::unsupported;
use crate::stage::Stage;
use crate::{Arithmetic, Bitwise, Chunk, Column, Comparison, Expr, Job, Result};

#[derive(Debug)]
enum Update {
    /// An integer sum, in 32-bit words with carries, which in local memory is much faster than 64-bit atomics
    /// and gives 128 bits on any device.
    /// It is short if one work-group's share of it fits one word, and so has no carry to wait for.
    Add {
        is_short: bool,
    },
    /// A sum of values that are all known to be zero, which takes no update.
    Zero,
    AddDouble,
    /// The double that is there already, or else the first to arrive. The name is for how far above
    /// that a row's own is.
    Pivot(String, Option<Buffer>),
    /// `"min"`, `"max"`, `"and"`, `"or"` or `"xor"` of 32-bit offsets.
    Offset(&'static str),
    /// The number of the row whose value in this column is before all others by the comparison.
    BestRow(Comparison, Column),
}

/// The most rows that can reach a cell.
#[derive(Clone, Copy)]
struct MostRows {
    in_all: u64,
    in_work_group: u64,
}

/// One value per slot.
#[derive(Debug)]
struct Cell {
    update: Update,
    argument: Value,
    data_type: DataType,
    domain: Domain,
}

impl Cell {
    /// A count or an integer sum. It wraps where `data_type` does.
    fn sum(argument: Value, data_type: &DataType, rows: MostRows) -> Self {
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

    fn count(valid: Option<String>, rows: MostRows) -> Self {
        let one = Value::integer("1", Range::single(1)).with_valid(valid);
        let in_all = rows.in_all.min(i64::MAX as u64);
        Self::sum(one, &DataType::Int64, MostRows { in_all, ..rows })
    }

    /// Whether it is a sum that cannot wrap, and so is not zero after values that are all positive.
    fn is_exact_sum(&self) -> bool {
        let native = || Some(native_range(&self.data_type));
        matches!(self.update, Update::Add { .. }) && self.domain.range() != native()
    }

    fn width(&self) -> usize {
        match self.update {
            Update::Add { .. } => self.domain.width(&self.data_type).max(4),
            Update::Zero => 1,
            Update::AddDouble | Update::Pivot(..) => 8,
            Update::Offset(_) | Update::BestRow(..) => 4,
        }
    }

    /// Its width in local memory.
    fn local_width(&self) -> usize {
        match (&self.update, self.width()) {
            (Update::Zero, _) => 0,
            (Update::Add { is_short: true }, 8) => 4,
            (_, width) => width,
        }
    }

    /// The bits of a cell that no row has reached.
    fn identity(&self) -> i128 {
        match self.update {
            Update::Offset("min" | "and") | Update::BestRow(..) | Update::Pivot(..) => -1,
            Update::Add { .. } | Update::Zero | Update::AddDouble | Update::Offset(_) => 0,
        }
    }
}

/// The cells that a grouping needs on one chunk.
#[derive(Debug)]
pub struct Cells {
    cells: Vec<Cell>,
    /// For each accumulator, the cell of its result and the cell that counts its values.
    results: Vec<(usize, usize)>,
}

impl Cells {
    /// The cell that counts a slot's rows. It also counts any argument that is never NULL.
    pub const ROW_COUNT: usize = 0;

    /// Computes the arguments, and plans their cells, unless one must be a stored column and is not.
    pub fn plan(
        kernel: &mut Generator,
        stage: &Stage,
        accumulators: &[(Expr, Accumulator)],
        pivots: &[Column],
    ) -> Result<Option<Self>> {
        let rows = MostRows {
            in_all: stage.row_bound(stage.rows),
            in_work_group: stage.row_bound(kernel.job.most_rows_of_work_group(stage.rows)),
        };
        let mut this = Self { cells: vec![Cell::count(None, rows)], results: Vec::new() };
        let (mut shift, mut pivots) = (String::new(), pivots.iter());
        for (position, (column, accumulator)) in accumulators.iter().enumerate() {
            let Some(expr) = accumulator.argument() else {
                this.results.push((Self::ROW_COUNT, Self::ROW_COUNT));
                continue;
            };
            let mut argument = kernel.value(expr)?;
            if let Accumulator::Deviations(power, _) = accumulator {
                let spread = &accumulators[position - usize::from(*power) - 1..=position];
                argument = deviations(kernel, spread, &shift)?;
            }
            let count = this.count_of(&argument, rows);
            let (data_type, domain) = (column.data_type().clone(), argument.domain.clone());
            let (name, order) = match accumulator {
                Accumulator::Max(_) => ("max", Comparison::Greater),
                _ => ("min", Comparison::Less),
            };
            let cell = match accumulator {
                Accumulator::Count(_) => {
                    this.results.push((count, count));
                    continue;
                }
                Accumulator::Pivot(_) => {
                    shift = kernel.name("shift");
                    Cell {
                        update: Update::Pivot(
                            shift.clone(),
                            pivots.next().map(|given| given.values.clone()),
                        ),
                        argument,
                        data_type,
                        domain,
                    }
                }
                Accumulator::Bits(op, _) => {
                    let update = Update::Offset(match op {
                        Bitwise::And => "and",
                        Bitwise::Or => "or",
                        _ => "xor",
                    });
                    Cell {
                        update,
                        argument,
                        data_type,
                        domain: Domain::Integer(Range::unsigned(32)),
                    }
                }
                Accumulator::Sum(_) | Accumulator::Deviations(..) if data_type.is_floating() => {
                    Cell { update: Update::AddDouble, argument, data_type, domain }
                }
                Accumulator::Sum(_) | Accumulator::Total(_) => {
                    Cell::sum(argument, &data_type, rows)
                }
                _ if domain.range().is_some_and(|range| range.width() <= 4) => {
                    Cell { update: Update::Offset(name), argument, data_type, domain }
                }
                _ => match stage
                    .stored(std::slice::from_ref(expr))
                    .and_then(|mut stored| stored.pop())
                {
                    Some(stored) => {
                        Cell { update: Update::BestRow(order, stored), argument, data_type, domain }
                    }
                    None => return Ok(None),
                },
            };
            this.results.push((this.cells.len(), count));
            this.cells.push(cell);
        }
        Ok(Some(this))
    }

    /// Arguments that are NULL in the same rows share their count.
    fn count_of(&mut self, argument: &Value, rows: MostRows) -> usize {
        let counts =
            [Self::ROW_COUNT].into_iter().chain(self.results.iter().map(|&(_, count)| count));
        let known = { counts }.find(|&count| self.cells[count].argument.valid == argument.valid);
        known.unwrap_or_else(|| {
            self.cells.push(Cell::count(argument.valid.clone(), rows));
            self.cells.len() - 1
        })
    }

    pub fn results(&self) -> &[(usize, usize)] {
        &self.results
    }

    /// The mean of each slot, for each spread, from the columns that a kernel has left.
    pub fn means(&self, job: &Job, states: &[Column]) -> Result<Vec<Column>> {
        let mean = |[(count, _), (pivot, _), (sum, _)]: &[(usize, usize); 3]| {
            let chunk = Chunk::new(
                states[*pivot].len,
                [count, pivot, sum].map(|&cell| states[cell].clone()).into(),
            )?;
            let names = chunk.new_names()?;
            let offset =
                names[2].arithmetic(Arithmetic::Divide, &names[0].cast(&DataType::Float64)?)?;
            let mean = names[1].arithmetic(Arithmetic::Add, &offset)?;
            Ok(Stage::over(&names, chunk).materialize(job, &[mean])?.columns.remove(0))
        };
        let is_spread = |[_, (cell, _), _]: &&[(usize, usize); 3]| {
            matches!(self.cells[*cell].update, Update::Pivot(..))
        };
        self.results.array_windows().filter(is_spread).map(mean).collect()
    }

    /// Whether a group's number of rows is a result, and not only whether it has any.
    fn counts_rows(&self) -> bool {
        self.results.iter().any(|&(result, _)| result == Self::ROW_COUNT)
    }

    /// A sum that shows by itself whether rows with positive values have reached a slot. Only the other
    /// rows then update [`ROW_COUNT`](Self::ROW_COUNT), which saves most rows one access in two.
    pub fn witness(&self) -> Option<usize> {
        let is_witness = |&cell: &usize| self.cells[cell].is_exact_sum();
        (Self::ROW_COUNT + 1..self.cells.len()).find(is_witness).filter(|_| !self.counts_rows())
    }

    pub fn bytes_per_slot(&self) -> usize {
        self.cells.iter().map(Cell::width).sum()
    }

    /// Whether a frequent slot has this cell in local memory. A mark does not queue, and local sums of
    /// doubles have no atomic operation: with one copy, each row of a run would retry in turn.
    fn is_local_if_frequent(&self, cell: usize) -> bool {
        matches!(self.cells[cell].update, Update::Add { .. } | Update::Offset(_))
            && (cell != Self::ROW_COUNT || self.counts_rows())
    }

    pub fn placement(&self, job: &Job, slots: usize) -> Placement {
        let frequent = (0..self.cells.len()).filter(|&cell| self.is_local_if_frequent(cell));
        let frequent_bytes = frequent.map(|cell| self.cells[cell].local_width()).sum();
        let bytes = self.cells.iter().map(Cell::local_width).sum();
        Placement::choose(job, slots, bytes, frequent_bytes)
    }

    /// The column that a cell holds row numbers of, if it is such a cell.
    pub fn compared_column(&self, cell: usize) -> Option<&Column> {
        match &self.cells[cell].update {
            Update::BestRow(_, column) => Some(column),
            _ => None,
        }
    }

    /// Writes the updates of `slot`, and returns the columns that the kernel will leave them in.
    pub fn write(
        &self,
        kernel: &mut Generator,
        slot: &str,
        slots: usize,
        placement: Placement,
    ) -> Result<Vec<Column>> {
        kernel.include(WIDE_CL);
        kernel.include(source_file!("runs.cl"));
        kernel.include(source_file!("aggregate.cl"));
        placement.write(kernel, slot, slots, |kernel, target| {
            let global = Target { slot, place: Place::Global };
            let (mut columns, mut word) = (Vec::new(), 0);
            for (position, cell) in self.cells.iter().enumerate() {
                let is_local =
                    matches!(target.place, Place::Local) || self.is_local_if_frequent(position);
                let target = if is_local { target } else { &global };
                columns.push(match position {
                    Self::ROW_COUNT => self.write_row_count(kernel, target, slots)?,
                    _ => cell.write(kernel, target, slots, word)?,
                });
                word += if is_local { cell.local_width() / 4 } else { 0 };
            }
            Ok(columns)
        })
    }

    fn write_row_count(
        &self,
        kernel: &mut Generator,
        target: &Target,
        slots: usize,
    ) -> Result<Column> {
        let witness = self.witness().map(|cell| &self.cells[cell].argument);
        if let Some(value) = witness {
            let zero = Value::integer("0", Range::single(0));
            let is_positive = kernel.compare(Comparison::Greater, value, &zero)?;
            kernel.open(format!("if (!{})", value.valid_and(&is_positive)));
        }
        let count = &self.cells[Self::ROW_COUNT];
        let column = if matches!(target.place, Place::Local) || self.counts_rows() {
            count.write(kernel, target, slots, 0)?
        } else {
            count.write_mark(kernel, target.slot, slots)?
        };
        if witness.is_some() {
            kernel.close();
        }
        Ok(column)
    }
}

impl Cell {
    /// A count that only ever becomes one, which takes a store rather than an atomic operation.
    fn write_mark(&self, kernel: &mut Generator, slot: &str, slots: usize) -> Result<Column> {
        let values = kernel.job.filled(slots, 1, 0)?;
        let reached = kernel.output("reached", "uchar", &values);
        kernel.line(format!("MARK({reached}[{slot}]);"));
        let (data_type, domain) = (self.data_type.clone(), Domain::Integer(Range::BOOLEAN));
        Ok(Column { data_type, len: slots, domain, values, width: 1, validity: None })
    }

    /// `word` is where its words start among a slot's local ones, if those are used.
    fn write(
        &self,
        kernel: &mut Generator,
        target: &Target,
        slots: usize,
        word: usize,
    ) -> Result<Column> {
        let (job, width, slot) = (kernel.job, self.width(), target.slot);
        // A sum starts as the offset of zero, so that it ends as an ordinary column of offsets.
        let start = if matches!(self.update, Update::Add { .. }) {
            self.domain.base().wrapping_neg()
        } else {
            self.identity()
        };
        let values = match &self.update {
            Update::Pivot(_, Some(given)) => given.clone(),
            _ => job.filled(slots, width, start)?,
        };
        let totals = kernel.output("totals", "uint", &values);
        let column = Column {
            data_type: self.data_type.clone(),
            len: slots,
            domain: self.domain.clone(),
            values,
            width,
            validity: None,
        };

        let (function, operand) = match &self.update {
            Update::Zero => return Ok(column),
            Update::Add { .. } => (format!("add{}", width * 8), addend(&self.argument)),
            Update::Offset(name) => (
                (*name).to_owned(),
                kernel.offset(&self.argument, self.domain.range().unwrap_or(Range::FULL)),
            ),
            Update::AddDouble => {
                include_float_sums(kernel)?;
                ("add_double".to_owned(), self.argument.code.clone())
            }
            Update::Pivot(shift, _) => {
                include_float_sums(kernel)?;
                let (valid, own) = (self.argument.is_valid(), &self.argument.code);
                kernel.line(format!("const double {shift} = {valid} ? {own} - claim_pivot({totals}, {slot}, {own}) : 0.0;"));
                return Ok(column);
            }
            Update::BestRow(order, compared) => {
                self.write_contest(kernel, &format!("{totals} + {slot}"), *order, compared)?;
                return Ok(column);
            }
        };
        let (words, identity) = (word..word + self.local_width() / 4, self.identity());
        let local_function = if self.local_width() < width { "add_short" } else { &function };
        let arrays =
            Arrays { function: &function, local_function, totals: &totals, words, identity };
        let update = target.update(kernel, &arrays, &operand);
        kernel.line(match &self.argument.valid {
            Some(valid) => format!("if ({valid}) {update}"),
            None => update,
        });
        Ok(column)
    }

    /// Puts this row in `cell` for as long as its value is before that of the row that is there.
    fn write_contest(
        &self,
        kernel: &mut Generator,
        cell: &str,
        order: Comparison,
        compared: &Column,
    ) -> Result<()> {
        let best = kernel.variable("uint", "best", format!("read_row({cell})"));
        kernel.open(format!("while ({})", self.argument.is_valid()));
        kernel.open(format!("if ({best} != NO_ROW)"));
        let (ours, theirs) = (&self.argument, kernel.load(compared, &best)?);
        let wins = kernel.compare_totally(order, ours, &theirs)?;
        kernel.line(format!("if (!{wins}) break;"));
        kernel.close();
        kernel.line(format!("if (replace_row({cell}, &{best}, row)) break;"));
        kernel.close();
        Ok(())
    }
}

/// `value` as a `wide`. Words that the compiler can see are zero cost nothing to add.
fn addend(value: &Value) -> String {
    if value.range().span() > 0 && value.range().within(Range::unsigned(32)) {
        format!("WIDE((uint){})", value.code)
    } else {
        value.as_class(Class::Wide)
    }
}

fn include_float_sums(kernel: &mut Generator) -> Result<()> {
    if !kernel.job.device().info().long_atomics {
        return Err(unsupported!("summing floats needs 64-bit atomics, which the device lacks"));
    }
    kernel.include(source_file!("float_sum.cl"));
    Ok(())
}

/// What a row adds to the last of a [spread](Accumulator::spread)'s accumulators so far, when its own
/// pivot is `shift` above its group's.
fn deviations(
    kernel: &mut Generator,
    spread: &[(Expr, Accumulator)],
    shift: &str,
) -> Result<Value> {
    let values = kernel.values(spread.iter().filter_map(|(_, part)| part.argument()))?;
    let (count, pivot, sum) = (values[0].as_class(Class::Long), &values[1], &values[2].code);
    let code = match values.get(3) {
        None => format!("({sum} + {count} * {shift})"),
        Some(squares) => {
            format!("({} + {shift} * (2.0 * {sum} + {count} * {shift}))", squares.code)
        }
    };
    Ok(Value::float(code).with_valid(pivot.valid.clone()))
}
