//! Gives rows random numbers. Each is a hash of a row's number and of its chunk's seed, so every kernel
//! that reads it finds the same, and nothing is stored.

use std::hash::{BuildHasher, RandomState};

use itertools::Itertools;

use super::passing;
use crate::expr::{ColumnSet, among};
use crate::stage::{Binding, Stages, chained, only};
use crate::{Expr, Job};

/// `stages` with a random number in `column`. They can still compute the columns `needed`.
pub fn drawing<'a>(job: &Job, stages: Stages<'a>, column: &Expr, needed: &ColumnSet) -> Stages<'a> {
    let (job, column, needed) = (job.clone(), column.clone(), needed.clone());
    // The rows that a step makes of one have no numbers of their own until they are written.
    let numbered = chained(stages.map_ok(move |stage| {
        if !stage.multiplies() {
            return only(stage);
        }
        let columns = Vec::from_iter(stage.bindings.values().map(|(column, _)| column.clone()));
        passing(&job, only(stage), among(&columns, &needed))
    }));
    Box::new(numbered.map_ok(move |mut stage| {
        stage.bind(&column, Binding::Random { seed: RandomState::new().hash_one(()) as i64 });
        stage
    }))
}
