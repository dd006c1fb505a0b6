//! Each kind of join, in terms of a table and a probe.

use std::sync::Arc;

use arrow::datatypes::DataType;

use super::probe::{Probe, Yield};
use super::table::{JoinTable, Request};
use super::{JoinKind, Joining};
use crate::codegen::Generator;
use crate::column::{Domain, Range};
use crate::device::Buffer;
use crate::expr::{ColumnSet, columns_of};
use crate::pipeline::{Binding, Stage, Stages, Step};
use crate::{Column, Expr, Job, Pipeline, Result};

impl Joining {
    /// Builds the right side, binds it in `stage`, and gives the step that left rows then take.
    /// What the left must supply is added to `needed`.
    pub fn build_right(
        &self,
        job: &Job,
        needed: &mut ColumnSet,
        stage: &mut Stage,
    ) -> Result<Option<Step>> {
        needed.extend(columns_of(self.left_keys.iter().chain(&self.residual)));
        let every_match = self.kind.keeps_right_columns();
        let table = self.build(
            job,
            &self.right,
            &self.right_keys,
            needed,
            !every_match && self.residual.is_none(),
        )?;
        let unmatched = !matches!(self.kind, JoinKind::Inner | JoinKind::Semi);
        let probe = Probe::bind(
            stage,
            &table,
            &self.left_keys,
            self.residual.as_ref(),
            Yield { unmatched, every_match },
        )?;
        let no_match = probe.matched().is_null()?;
        Ok(match &self.kind {
            JoinKind::Inner | JoinKind::Left | JoinKind::Full | JoinKind::Semi => probe.step(),
            JoinKind::Anti => Some(Step::Filter(no_match)),
            JoinKind::NotIn if table.rows == 0 => None,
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

    /// Builds `left` and streams the right side past it, marking the left rows that match.
    ///
    /// An outer join's pairs come as the right side streams. Last come the left rows by their marks.
    pub fn build_left<'a>(
        &'a self,
        job: &Job,
        left: &Pipeline,
        mut needed: ColumnSet,
    ) -> Result<Stages<'a>> {
        needed.extend(columns_of(self.right_keys.iter().chain(&self.residual)));
        let table = self.build(job, left, &self.left_keys, &needed, false)?;
        let job = job.charged_to(self.right.id);
        let marks = job.filled(table.rows, 4, 0)?;
        let last = self.marked_rows(&table, &marks, &needed);

        let right_columns = self.right.columns_among(&needed);
        let pairs = self.right.stages(&job, needed)?.map(move |stage| {
            let mut stage = stage?;
            if self.kind.keeps_right_columns() {
                // These rows are read twice, for the marks and for the pairs: filter them once.
                stage = stage.run_steps(&job, &right_columns)?;
            }
            let yields = Yield { unmatched: self.kind == JoinKind::Full, every_match: true };
            let probe =
                Probe::bind(&mut stage, &table, &self.right_keys, self.residual.as_ref(), yields)?;
            let mut kernel = Generator::new(&job, &stage)?;
            probe.write_marking(&mut kernel, &marks)?;
            kernel.run("mark")?;
            probe.step().into_iter().for_each(|step| stage.push(step));
            Ok(self.kind.keeps_right_columns().then_some(stage))
        });
        Ok(Box::new(pairs.filter_map(Result::transpose).chain([last])))
    }

    fn build(
        &self,
        job: &Job,
        pipeline: &Pipeline,
        keys: &[Expr],
        needed: &ColumnSet,
        existence_only: bool,
    ) -> Result<Arc<JoinTable>> {
        let request = Request {
            pipeline,
            keys,
            payload: pipeline.columns_among(needed),
            nulls_match: self.nulls_match,
            existence_only,
        };
        JoinTable::build(job, request).map(Arc::new)
    }

    /// The stage over the left rows that this kind of join keeps, once `marks` is complete.
    fn marked_rows(&self, table: &JoinTable, marks: &Buffer, needed: &ColumnSet) -> Result<Stage> {
        let mut stage = Stage { rows: table.rows, ..Stage::default() };
        for (name, column) in &table.payload {
            stage.bind(name, Binding::Stored(column.clone()));
        }
        for name in self.right.columns_among(needed) {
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
