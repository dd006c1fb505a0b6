//! Lists the distinct values of an expression, for a function that the host computes once for each.

use std::slice;

use super::in_pieces;
use crate::codegen::{Sameness, Translator};
use crate::index::{PerfectHash, RowTable};
use crate::prefix_sum::flagged_rows;
use crate::spec::{Exit, Opcode};
use crate::stage::{Stage, Stages};
use crate::table::ChunkList;
use crate::tuning::{DIRECT_SLOTS_ALWAYS, DIRECT_SLOTS_PER_ROW, PARTIALS_BEFORE_MERGE};
use crate::{Chunk, Expr, Job, Result};

/// Each value that `expr` has in the rows of `stages`, once. NULL counts as a value.
pub fn values(job: &Job, stages: Stages, expr: &Expr) -> Result<Chunk> {
    let of_piece =
        |stage: Stage| without_repeats(job, stage.materialize(job, slice::from_ref(expr))?);
    let mut found = ChunkList::default();
    for values in in_pieces(job.clone(), stages, job.piece_sizes(), of_piece) {
        found.push(job, values?)?;
        // Merging waits until it could at least halve the rows, so it stays linear.
        let chunks = found.chunks();
        if chunks.len() >= PARTIALS_BEFORE_MERGE && found.rows() >= 2 * chunks[0].rows() {
            let merged = merged(job, &mut found)?;
            found.push(job, merged)?;
        }
    }
    merged(job, &mut found)
}

fn merged(job: &Job, found: &mut ChunkList) -> Result<Chunk> {
    let is_one_piece = found.chunks().len() == 1;
    let all = found.take(job)?;
    if is_one_piece { Ok(all) } else { without_repeats(job, all) }
}

/// One row for each value of the only column of `chunk`.
fn without_repeats(job: &Job, chunk: Chunk) -> Result<Chunk> {
    let (names, column) = (chunk.new_names()?, chunk.columns[0].clone());
    let stage = Stage::over(&names, chunk);
    let mut kernel = Translator::new(job, &stage)?;
    let key = [kernel.load(&column, kernel.row)?];
    let most_bits = (DIRECT_SLOTS_PER_ROW * stage.rows as u128).max(DIRECT_SLOTS_ALWAYS);
    let is_first = if let Some(perfect_hash) =
        PerfectHash::fit([(&column.domain, column.validity.is_some())].into_iter(), most_bits)
    {
        let bits = kernel.output("bits", &job.bitmap(perfect_hash.slots, false)?);
        let slot = kernel.perfect_slot(&perfect_hash, &key);
        kernel.compute(Opcode::ClaimBit, &[slot, bits])
    } else {
        let table = RowTable::new(job, stage.rows)?;
        let owner = kernel.claim(&table, slice::from_ref(&column), &key, Sameness::Group)?;
        kernel.compute(Opcode::Equal, &[owner, kernel.row])
    };
    kernel.spec.leave_unless(is_first, Exit::Continue);
    let flags = job.allocate(stage.rows, 1)?;
    kernel.flag_rows(&flags);
    kernel.run("distinct")?;
    let (selection, rows) = flagged_rows(job, &flags, stage.rows, None, 0)?;
    Stage { rows, selection: Some(selection), ..stage }.materialize(job, &names)
}
