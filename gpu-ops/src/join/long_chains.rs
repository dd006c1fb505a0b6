//! One work-item finds all of a row's matches. So a few rows that each have very many would leave the device
//! idle, as when one vector is compared with all the others. Those rows become a table, and the built side streams.

use std::sync::Arc;

use arrow::datatypes::DataType;
use itertools::Itertools;

use super::{JoinKind, Joining};
use crate::column::{Domain, Range};
use crate::expr::{ColumnSet, among};
use crate::index::JoinTable;
use crate::select::passing;
use crate::stage::{Binding, Stage, Stages, Step, chained, only};
use crate::tuning::{FEW_PROBING_ROWS, LONG_CHAIN_ROWS};
use crate::{Column, Comparison, Expr, Job, Result};

impl Joining {
    /// The rows that a key has in `table` on average, if they are many and a probe yields them all.
    pub fn long_chains(&self, job: &Job, table: &JoinTable) -> Result<Option<usize>> {
        let may_be_long = self.kind.keeps_right_columns() && table.rows >= LONG_CHAIN_ROWS;
        let Some(next) = table.index.next.clone().filter(|_| may_be_long) else { return Ok(None) };
        let (name, data_type) = (Expr::new_column("next", &DataType::UInt32)?, DataType::UInt32);
        let (len, domain) = (table.rows, Domain::Integer(Range::unsigned(32)));
        let next = Column { data_type, len, domain, values: next, width: 4, validity: None };
        let mut ends = Stage { rows: table.rows, ..Stage::default() };
        ends.bind(&name, Binding::Stored(next));
        ends.push(Step::Filter(name.compare(Comparison::Equal, &u32::MAX.into())?));
        let length = table.rows / ends.run_steps(job)?.rows.max(1);
        Ok((length >= LONG_CHAIN_ROWS).then_some(length))
    }

    /// The `left` rows after the join with a `table` whose chains have this `length`.
    pub fn probe_long_chains<'a>(
        &'a self,
        job: Job,
        (table, length): (Arc<JoinTable>, usize),
        left: Stages<'a>,
        needed: ColumnSet,
    ) -> Stages<'a> {
        let pieces = passing(&job, left, among(&self.left_columns, &needed));
        chained(pieces.map(move |piece| {
            let mut piece = piece?;
            if (1..length.min(FEW_PROBING_ROWS)).contains(&piece.rows) {
                return self.with_sides_exchanged(&job, piece, &table, &needed);
            }
            self.probe(&table, &mut piece)?.into_iter().for_each(|step| piece.push(step));
            Ok(only(piece))
        }))
    }

    fn with_sides_exchanged(
        &self,
        job: &Job,
        left: Stage,
        right: &JoinTable,
        needed: &ColumnSet,
    ) -> Result<Stages<'static>> {
        let request = self.left_table(needed);
        let left = left.materialize(job, &request.layout.exprs)?;
        let left = Arc::new(JoinTable::new(job, &request, left, 0)?);
        job.note_strategy("exchanged sides");

        // The table has its keys' values, but perhaps not the columns that they were computed from.
        let (mut rows, mut keys) = (Stage::of_table(right), Vec::new());
        for position in self.right_table(needed).layout.keys {
            let column = right.payload[position].1.clone();
            let key = keys.push_mut(Expr::new_column("key", column.data_type())?);
            rows.bind(key, Binding::Stored(column));
        }
        if self.kind == JoinKind::Inner {
            let mirrored = Self { left_keys: keys, ..self.clone() };
            mirrored.probe(&left, &mut rows)?.into_iter().for_each(|step| rows.push(step));
            return Ok(only(rows));
        }
        let join = Self { right_keys: keys, ..self.clone() };
        let stages: Vec<_> = join.mark(job.clone(), left, only(rows), needed)?.try_collect()?;
        Ok(Box::new(stages.into_iter().map(Ok)))
    }
}
