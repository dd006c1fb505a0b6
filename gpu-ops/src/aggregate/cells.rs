//! The accumulators of one chunk's groups: which cells they need, and how those are updated.

use arrow::datatypes::DataType;

use super::cell::{Cell, Combination, MostRows, Update};
use super::placement::{Place, Placement, Target};
use crate::accumulator::Accumulator;
use crate::codegen::{Translator, Value};
use crate::column::{Domain, Range};
use crate::spec::{Operand, Type};
use crate::stage::Stage;
use crate::{Arithmetic, Bitwise, Chunk, Column, Comparison, Expr, Job, Result};

/// How far a row is above the latest pivots, where no cell has been one.
const NO_SHIFTS: [Operand; 2] = [Operand::constant(Type::Double, 0); 2];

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
        kernel: &mut Translator,
        stage: &Stage,
        accumulators: &[(Expr, Accumulator)],
        pivots: &[Column],
    ) -> Result<Option<Self>> {
        let rows = MostRows {
            in_all: stage.row_bound(stage.rows),
            in_work_group: stage.row_bound(kernel.job.most_rows_of_work_group(stage.rows)),
        };
        let mut this = Self { cells: vec![Cell::count(None, rows)], results: Vec::new() };
        let mut pivots = pivots.iter();
        for (position, (column, accumulator)) in accumulators.iter().enumerate() {
            let Some(expr) = accumulator.argument() else {
                this.results.push((Self::ROW_COUNT, Self::ROW_COUNT));
                continue;
            };
            let (mut argument, mut spread) = (kernel.value(expr)?, Vec::new());
            if let Some(earlier) = accumulator.earlier_parts() {
                let parts = &accumulators[position - earlier..=position];
                spread = kernel.values(parts.iter().filter_map(|(_, part)| part.argument()))?;
                // It counts wherever the pivot does.
                argument.valid = spread[1].valid;
            }
            let count = this.count_of(&argument, rows);
            let (data_type, domain) = (column.data_type().clone(), argument.domain.clone());
            let (extreme, order) = match accumulator {
                Accumulator::Max(_) => (Combination::Max, Comparison::Greater),
                _ => (Combination::Min, Comparison::Less),
            };
            let cell = match accumulator {
                Accumulator::Count(_) => {
                    this.results.push((count, count));
                    continue;
                }
                Accumulator::Pivot(_) => {
                    let update = Update::Pivot(pivots.next().map(|given| given.values.clone()));
                    Cell { update, argument, data_type, domain }
                }
                Accumulator::Bits(op, _) => {
                    let way = match op {
                        Bitwise::And => Combination::And,
                        Bitwise::Or => Combination::Or,
                        _ => Combination::Xor,
                    };
                    Cell {
                        update: Update::Offset(way),
                        argument,
                        data_type,
                        domain: Domain::Integer(Range::unsigned(32)),
                    }
                }
                Accumulator::Deviations(..) => {
                    Cell { update: Update::AddDeviations(spread), argument, data_type, domain }
                }
                Accumulator::Products(_) => {
                    Cell { update: Update::AddProducts(spread), argument, data_type, domain }
                }
                Accumulator::Sum(_) if data_type.is_floating() => {
                    Cell { update: Update::AddDouble, argument, data_type, domain }
                }
                Accumulator::Sum(_) | Accumulator::Total(_) => {
                    Cell::sum(argument, &data_type, rows)
                }
                _ if domain.range().is_some_and(|range| range.width() <= 4) => {
                    Cell { update: Update::Offset(extreme), argument, data_type, domain }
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
            self.cells.push(Cell::count(argument.valid, rows));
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
        matches!(self.cells[cell].update, Update::Add { .. } | Update::Offset(..))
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
        kernel: &mut Translator,
        slot: Operand,
        slots: usize,
        placement: Placement,
    ) -> Result<Vec<Column>> {
        let target = placement.target(kernel, slot, slots);
        let (mut columns, mut word, mut shifts) = (Vec::new(), 0, NO_SHIFTS);
        for (position, cell) in self.cells.iter().enumerate() {
            let is_local =
                matches!(target.place, Place::Local) || self.is_local_if_frequent(position);
            let target = if is_local { target } else { Target { slot, place: Place::Global } };
            columns.push(match position {
                Self::ROW_COUNT => self.write_row_count(kernel, target, slots)?,
                _ => cell.write(kernel, target, slots, word, &mut shifts)?,
            });
            word += if is_local { cell.local_width() / 4 } else { 0 };
        }
        Ok(columns)
    }

    fn write_row_count(
        &self,
        kernel: &mut Translator,
        target: Target,
        slots: usize,
    ) -> Result<Column> {
        let mut is_counted = None;
        if let Some(value) = self.witness().map(|cell| &self.cells[cell].argument) {
            let is_positive = kernel.compare(Comparison::Greater, value, &Value::constant(0))?;
            let is_witnessed = kernel.valid_and(value, is_positive);
            is_counted = Some(kernel.spec.not(is_witnessed));
        }
        let count = &self.cells[Self::ROW_COUNT];
        kernel.when(is_counted, |kernel| {
            if matches!(target.place, Place::Local) || self.counts_rows() {
                count.write(kernel, target, slots, 0, &mut { NO_SHIFTS })
            } else {
                count.write_mark(kernel, target.slot, slots)
            }
        })
    }
}
