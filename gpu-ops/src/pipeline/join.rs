//! Adds joins to a pipeline.

use super::{Operation, Pipeline, Source, check_reads};
use crate::error::{invalid, unsupported};
use crate::join::Joining;
use crate::{Expr, Join, JoinKind, Result};

impl Pipeline {
    /// Joins this pipeline, the left side, with `right`. The rows come in no particular order.
    ///
    /// ```text
    /// a: [1, 2, NULL]   b: [2, 2, 3]   on a = b
    /// Inner: (2, 2), (2, 2)   Semi: 2   Anti: 1, NULL   NotIn: 1
    /// ```
    pub fn join(self, right: Self, mut join: Join) -> Result<Self> {
        let (left_keys, right_keys): (Vec<_>, Vec<_>) = join.keys.iter().cloned().unzip();
        self.check_in_scope(&left_keys)?;
        right.check_in_scope(&right_keys)?;
        join.keys.iter().try_for_each(|(left, right)| left.check_alike(right))?;
        join.residual.iter().try_for_each(Expr::check_boolean)?;
        check_reads(self.columns.iter().chain(&right.columns), &join.residual)?;
        self.check_new(&right.columns).map_err(|_| {
            invalid!("both sides of a join have the same column: scan the table twice")
        })?;

        let added = match &join.kind {
            JoinKind::Inner if join.build_left => {
                join.build_left = false;
                join.keys = right_keys.into_iter().zip(left_keys).collect();
                return right.join(self, join);
            }
            JoinKind::NotIn if join.keys.len() != 1 || join.nulls_match => {
                return Err(unsupported!("NOT IN has a kernel only for one key"));
            }
            JoinKind::Mark(mark) => {
                mark.check_boolean()?;
                self.check_new([mark])?;
                vec![mark.clone()]
            }
            kind if kind.keeps_right_columns() => right.columns.clone(),
            _ => Vec::new(),
        };
        // A full join needs marks whichever side is built; NOT IN needs to see all of the right.
        let marks =
            (join.build_left || join.kind == JoinKind::Full) && join.kind != JoinKind::NotIn;
        let joining = Joining {
            left_columns: self.columns.clone(),
            right_columns: right.columns.clone(),
            left_keys,
            right_keys,
            kind: join.kind,
            residual: join.residual,
            nulls_match: join.nulls_match,
        };
        if marks {
            let columns = [self.columns.clone(), added].concat();
            return Ok(Self::starting_at(
                Source::Marked { left: self, right, join: joining },
                columns,
            ));
        }
        Ok(self.then(Operation::Probe(right, joining), added))
    }
}
