//! Functions that the host computes once for each distinct value, and a kernel only looks up.

use arrow::array::{ArrayRef, new_null_array};
use arrow::compute::concat;

use super::{Sameness, Translator, Value};
use crate::column::{Domain, Range};
use crate::error::{invalid, unsupported};
use crate::index::RowTable;
use crate::spec::{Operand, Type};
use crate::stage::{Binding, Stage, Stages, only, stages_over};
use crate::tuning::MOST_HALVINGS;
use crate::{Chunk, Encoder, Expr, HostFunction, Job, Result};

/// Finds the distinct values of an expression in some stages. That takes several kernels, so it is left
/// to the operator that asked for this one.
pub type ListValues = fn(&Job, Stages, &Expr) -> Result<Chunk>;

/// The expressions whose distinct values have been listed, and what it takes to list another's.
pub(super) struct Lists {
    /// The stage's [own](Stage::listed), and those made since.
    listed: Vec<(Expr, Chunk)>,
    /// Absent in a kernel that computes no expressions.
    list_values: Option<ListValues>,
    /// How many of the stage's steps have been translated.
    pub steps_taken: usize,
}

impl Lists {
    pub fn new(stage: &Stage, list_values: Option<ListValues>) -> Self {
        Self { listed: stage.listed.clone(), list_values, steps_taken: 0 }
    }
}

impl Translator<'_> {
    pub(super) fn per_entry(
        &mut self,
        function: &HostFunction,
        operand: &Expr,
        alternative: Option<&Expr>,
    ) -> Result<Value> {
        let value = self.value(operand)?;
        let (mut entries, mut place) = match (&value.domain, alternative) {
            (Domain::Codes(dictionary), _) => {
                (dictionary.entries(operand.data_type())?, value.operand)
            }
            (_, Some(alternative)) => return self.value(alternative),
            (_, None) => self.look_up_distinct(operand, &value)?,
        };
        if let Some(valid) = value.valid {
            let null_place = self.count("null_place", entries.len());
            place = self.spec.select(valid, place.read_as(Type::Uint), null_place);
            entries = concat(&[&entries, &new_null_array(entries.data_type(), 1)])?;
        }
        let place = Value::integer(place, Range::unsigned(31));

        let mut failed = vec![0_u8; entries.len()];
        let results = function.tabulate(&entries, &mut failed, &mut { MOST_HALVINGS })?;
        if failed.contains(&1) {
            let (fails, function) =
                (self.entry_of(&failed, place.operand, Type::Bool), function.clone());
            self.fail_with(
                fails,
                &[&place],
                Box::new(move |_, bits| {
                    function.call(&[entries.slice(bits[0] as usize, 1)])?;
                    Ok(unsupported!(
                        "{} fails on too many values to be computed for each",
                        function.name()
                    ))
                }),
            )?;
        }
        // That is usual where the host is asked only about odd values, and it saves merging two heaps of strings.
        if results.null_count() == results.len() {
            return self.value(&Expr::null(results.data_type())?);
        }
        let results = Encoder::new(results.data_type())?.encode(self.job, &[results])?;
        self.load(&results, place.operand)
    }

    /// The values that `operand` can have here, and the place of `value` among them.
    fn look_up_distinct(&mut self, operand: &Expr, value: &Value) -> Result<(ArrayRef, Operand)> {
        let (job, distinct) = (self.job, self.distinct_values(operand)?);
        let (table, keys) = (RowTable::new(job, distinct.rows)?, &distinct.columns);
        let stage = Stage { rows: distinct.rows, ..Stage::default() };
        let mut build = Translator::new(job, &stage)?;
        let key = build.load(&keys[0], build.row)?;
        build.claim(&table, keys, &[key], Sameness::Join)?;
        build.run("build")?;

        let found = self.find(&table, keys, std::slice::from_ref(value))?;
        Ok((keys[0].to_arrow(job)?, found))
    }

    fn distinct_values(&mut self, operand: &Expr) -> Result<Chunk> {
        if let Some((_, values)) =
            self.lists.listed.iter().find(|(known, _)| known.is_same_node(operand))
        {
            return Ok(values.clone());
        }
        let (job, column) = (self.job, &operand.column_exprs()[..1]);
        let stages = match column[0].as_column().and_then(|id| self.stage.binding(id)) {
            // The probe that finds its row may be the very step that is being written.
            Some(
                Binding::Fetched { column: stored, .. } | Binding::Inlined { column: stored, .. },
            ) => {
                let null = new_null_array(stored.data_type(), 1);
                let null = Encoder::new(stored.data_type())?.encode(job, &[null])?;
                stages_over(
                    column,
                    [stored.clone(), null].into_iter().map(|rows| Chunk::new(rows.len, vec![rows])),
                )
            }
            _ => only(Stage {
                steps: self.stage.steps[..self.lists.steps_taken].to_vec(),
                listed: self.lists.listed.clone(),
                ..self.stage.clone()
            }),
        };
        let list_values = self
            .lists
            .list_values
            .ok_or_else(|| invalid!("this kernel cannot compute {operand}"))?;
        // A row for which the operand fails may never reach it. If one does, this kernel reports it.
        let mut job = job.clone();
        job.drops_failed_rows |= operand.can_fail();
        let distinct = list_values(&job, stages, operand)?;
        Ok(self.lists.listed.push_mut((operand.clone(), distinct)).1.clone())
    }
}
