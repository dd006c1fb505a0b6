//! Each kind of join, in terms of a table and a probe.

use std::sync::Arc;

use arrow::datatypes::DataType;
use itertools::Itertools;

use super::build::{Built, Layout, Spilled};
use super::table::Request;
use super::{JoinKind, Joining};
use crate::column::{Domain, Range};
use crate::device::Buffer;
use crate::expr::{ColumnSet, among, columns_of};
use crate::index::JoinTable;
use crate::select::passing;
use crate::stage::{Binding, Probe, Stage, Stages, Step, Yield, chained};
use crate::{Column, Expr, Job, Result};

impl Joining {
    /// The columns of either side that its conditions read.
    pub fn columns_compared(&self) -> ColumnSet {
        columns_of(self.left_keys.iter().chain(&self.residual))
    }

    /// The table to build of the right side, with its columns among `needed`.
    pub fn right_table(&self, needed: &ColumnSet) -> Request {
        let read = among(&self.right_columns, needed);
        Request {
            columns_read: Some(read.len()),
            layout: Layout::new(read, &self.right_keys),
            nulls_match: self.nulls_match,
            drops_null_keys: !self.nulls_match && self.kind != JoinKind::NotIn,
            existence_only: !self.kind.keeps_right_columns() && self.residual.is_none(),
        }
    }

    /// The table to build of the left side, whose rows will be marked.
    pub fn left_table(&self, needed: &ColumnSet) -> Request {
        Request {
            layout: Layout::new(among(&self.left_columns, needed), &self.left_keys),
            nulls_match: self.nulls_match,
            drops_null_keys: false,
            existence_only: false,
            columns_read: None,
        }
    }

    fn drops_unmatched(&self) -> bool {
        matches!(self.kind, JoinKind::Inner | JoinKind::Semi)
    }

    /// The keys on which a table of the right side can filter the left rows. There are none if the join
    /// keeps the rows that have no match.
    pub fn filtered_left_keys(&self) -> &[Expr] {
        if self.drops_unmatched() { &self.left_keys } else { &[] }
    }

    /// The keys on which a table of the left side can filter the right rows. Only a full join keeps
    /// the right rows that have no match.
    pub fn filtered_right_keys(&self) -> &[Expr] {
        if self.kind == JoinKind::Full { &[] } else { &self.right_keys }
    }

    /// The pairs of keys through which a runtime filter of the left rows passes to the right side.
    pub fn equal_keys(&self) -> impl Iterator<Item = (&Expr, &Expr)> + Clone {
        self.filtered_left_keys().iter().zip(&self.right_keys)
    }

    /// The `left` rows after the join, with a right side that did not fit the device.
    pub fn probe_partitions(
        &self,
        job: &Job,
        right: Spilled,
        left: Stages,
        needed: &ColumnSet,
    ) -> Result<Stages<'_>> {
        let layout = Layout::new(among(&self.left_columns, needed), &self.left_keys);
        let tables = right.tables(job, left, layout, self.kind == JoinKind::Inner)?;
        Ok(chained(tables.map_ok(move |(table, left)| {
            Box::new(left.map(move |stage| {
                let mut stage = stage?;
                self.probe(&table, &mut stage)?.into_iter().for_each(|step| stage.push(step));
                Ok(stage)
            })) as Stages
        })))
    }

    /// Binds the right side's `table` in `stage`, and gives the step that left rows then take.
    pub fn probe(&self, table: &Arc<JoinTable>, stage: &mut Stage) -> Result<Option<Step>> {
        let every_match = self.kind.keeps_right_columns();
        let unmatched = !self.drops_unmatched();
        let probe = Probe::bind(
            stage,
            table,
            &self.left_keys,
            self.residual.as_ref(),
            Yield { unmatched, every_match },
        )?;
        let no_match = probe.matched.is_null()?;
        Ok(match &self.kind {
            JoinKind::Inner | JoinKind::Left | JoinKind::Full | JoinKind::Semi => probe.step(),
            JoinKind::Anti => Some(Step::Filter(no_match)),
            JoinKind::NotIn if table.side_rows == 0 => None,
            JoinKind::NotIn if table.has_null_key => Some(Step::Filter(false.into())),
            JoinKind::NotIn => {
                Some(Step::Filter(self.left_keys[0].is_null()?.not()?.and(&no_match)?))
            }
            JoinKind::Mark(mark) => {
                stage.bind(mark, Binding::Computed(no_match.not()?));
                None
            }
        })
    }

    /// Streams the `right` side past the left one, which has been `built`.
    pub fn probe_left<'a>(
        &'a self,
        job: Job,
        built: Built,
        right: Stages<'a>,
        needed: ColumnSet,
    ) -> Result<Stages<'a>> {
        match built {
            Built::Whole(table) => self.mark(job, table, right, &needed),
            Built::Partitioned(left) => {
                let layout = Layout::new(among(&self.right_columns, &needed), &self.right_keys);
                let tables = left.tables(&job, right, layout, self.kind != JoinKind::Full)?;
                Ok(chained(tables.map(move |pair| {
                    pair.and_then(|(table, right)| self.mark(job.clone(), table, right, &needed))
                })))
            }
        }
    }

    /// Marks the rows of the left side's `table` that match a row of `right`.
    ///
    /// An outer join's pairs come as the right side streams. Last come the left rows by their marks.
    pub(super) fn mark<'a>(
        &'a self,
        job: Job,
        table: Arc<JoinTable>,
        mut right: Stages<'a>,
        needed: &ColumnSet,
    ) -> Result<Stages<'a>> {
        let marks = job.filled(table.rows, 4, 0)?;
        let last = self.marked_rows(&table, &marks, needed);
        if self.kind.keeps_right_columns() {
            // These rows are read twice, for the marks and for the pairs: filter them once.
            right = passing(&job, right, among(&self.right_columns, needed));
        }
        let pairs = right.map(move |stage| {
            let mut stage = stage?;
            let yields = Yield { unmatched: self.kind == JoinKind::Full, every_match: true };
            let probe =
                Probe::bind(&mut stage, &table, &self.right_keys, self.residual.as_ref(), yields)?;
            stage.with_kernel(&job, |mut kernel| {
                probe.write_marking(&mut kernel, &marks)?;
                kernel.run("mark")
            })?;
            probe.step().into_iter().for_each(|step| stage.push(step));
            Ok(self.kind.keeps_right_columns().then_some(stage))
        });
        Ok(Box::new(pairs.filter_map(Result::transpose).chain([last])))
    }

    /// The stage over the left rows that this kind of join keeps, once `marks` is complete.
    fn marked_rows(&self, table: &JoinTable, marks: &Buffer, needed: &ColumnSet) -> Result<Stage> {
        let mut stage = Stage::of_table(table);
        for name in among(&self.right_columns, needed) {
            stage.bind(&name, Binding::Computed(Expr::null(name.data_type())?));
        }
        let mark = match &self.kind {
            JoinKind::Mark(mark) => mark.clone(),
            _ => Expr::new_column("mark", &DataType::Boolean)?,
        };
        let column = Column {
            data_type: DataType::Boolean,
            len: table.rows,
            domain: Domain::Integer(Range::BOOLEAN),
            values: marks.clone(),
            width: 4,
            validity: None,
        };
        stage.bind(&mark, Binding::Stored(column));
        match self.kind {
            JoinKind::Mark(_) => {}
            JoinKind::Semi => stage.push(Step::Filter(mark)),
            _ => stage.push(Step::Filter(mark.not()?)),
        }
        Ok(stage)
    }
}
