//! Functions that the host computes once for each distinct value, and a kernel only looks up.

use arrow::array::{ArrayRef, new_null_array};
use arrow::compute::concat;

use super::{Generator, Sameness, Value};
use crate::column::{Domain, Range};
use crate::error::{invalid, unsupported};
use crate::index::RowTable;
use crate::stage::{Binding, Stage, Stages, only, stages_over};
use crate::tuning::MOST_HALVINGS;
use crate::{Chunk, Encoder, Expr, HostFunction, Job, Result};

/// Finds the distinct values of an expression in some stages. That takes several kernels, so it is left
/// to the operator that asked for this one.
pub type ListValues = fn(&Job, Stages, &Expr) -> Result<Chunk>;

impl Generator<'_> {
    pub(super) fn per_entry(
        &mut self,
        function: &HostFunction,
        operand: &Expr,
        alternative: Option<&Expr>,
    ) -> Result<Value> {
        let value = self.value(operand)?;
        let (mut entries, mut place) = match (&value.domain, alternative) {
            (Domain::Codes(dictionary), _) => {
                (dictionary.entries(operand.data_type())?, value.code.clone())
            }
            (_, Some(alternative)) => return self.value(alternative),
            (_, None) => self.look_up_distinct(operand, &value)?,
        };
        if let Some(valid) = &value.valid {
            place = format!("{valid} ? {place} : {}", self.count("null_place", entries.len()));
            entries = concat(&[&entries, &new_null_array(entries.data_type(), 1)])?;
        }
        let place = Value::integer(self.define("int", "entry", place), Range::unsigned(31));

        let mut failed = vec![0; entries.len()];
        let results = function.tabulate(&entries, &mut failed, &mut { MOST_HALVINGS })?;
        if failed.contains(&1) {
            let (fails, function) =
                (format!("{}[{}]", self.table("uchar", &failed), place.code), function.clone());
            self.fail_with(
                &fails,
                &[&place],
                Box::new(move |_, bits| {
                    function.call(&[entries.slice(bits[0] as usize, 1)])?;
                    Ok(unsupported!(
                        "{} fails on too many values to be computed for each",
                        function.name()
                    ))
                }),
            );
        }
        let results = Encoder::new(results.data_type())?.encode(self.job, &[results])?;
        self.load(&results, &place.code)
    }

    /// The values that `operand` can have here, and the code for the place of `value` among them.
    fn look_up_distinct(&mut self, operand: &Expr, value: &Value) -> Result<(ArrayRef, String)> {
        let (job, distinct) = (self.job, self.distinct_values(operand)?);
        let (table, keys) = (RowTable::new(job, distinct.rows)?, &distinct.columns);
        let stage = Stage { rows: distinct.rows, ..Stage::default() };
        let mut build = Generator::new(job, &stage)?;
        let key = build.load(&keys[0], "row")?;
        build.claim(&table, keys, &[key], Sameness::Join)?;
        build.run("build")?;

        let found = self.variable("uint", "match", "NO_ROW");
        self.find(&table, keys, std::slice::from_ref(value), &found)?;
        Ok((keys[0].to_arrow(job)?, found))
    }

    fn distinct_values(&mut self, operand: &Expr) -> Result<Chunk> {
        if let Some((_, values)) = self.listed.iter().find(|(known, _)| known.is_same_node(operand))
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
                steps: self.stage.steps[..self.steps_taken].to_vec(),
                listed: self.listed.clone(),
                ..self.stage.clone()
            }),
        };
        let list_values =
            self.list_values.ok_or_else(|| invalid!("this kernel cannot compute {operand}"))?;
        let distinct = list_values(job, stages, operand)?;
        Ok(self.listed.push_mut((operand.clone(), distinct)).1.clone())
    }
}
