//! Changing a string's case. Where it can be, their whole heap is changed beforehand, 16 bytes at a time.

use std::sync::LazyLock;

use super::character_set;
use crate::codegen::expand::NOT_IN_WORDS;
use crate::codegen::{Translator, Value};
use crate::column::Domain;
use crate::device::{Buffer, FixedProgram, args, source_file};
use crate::prefix_sum::prefix_sum;
use crate::spec::{Library, Opcode, Operand};
use crate::{Case, Result};

pub const RECASE_PROGRAM: FixedProgram =
    &[Library::Characters.file(), Library::Recase.file(), source_file!("recase_heap.cl")];

/// As in `recase.cl`.
const BLOCK_BYTES: usize = 16;

static TO_LOWER: LazyLock<Vec<[u8; 16]>> = LazyLock::new(|| changes(Case::Lower));
static TO_UPPER: LazyLock<Vec<[u8; 16]>> = LazyLock::new(|| changes(Case::Upper));

/// What a Σ looks past for its neighbours, and the letters that make it part of a word.
static IGNORED: LazyLock<Vec<u32>> =
    LazyLock::new(|| sigma_set(|c| ends_word("A", c) && !ends_word("", c)));
static CASED: LazyLock<Vec<u32>> = LazyLock::new(|| sigma_set(|c| ends_word("", c)));

/// The standard library keeps these properties to itself, so it is asked what it does with them.
fn ends_word(start: &str, before: char) -> bool {
    format!("{start}{before}Σ").to_lowercase().ends_with('ς')
}

fn sigma_set(contains: fn(char) -> bool) -> Vec<u32> {
    character_set(contains, ('\0'..='\u{20000}').chain('\u{E0000}'..='\u{E0200}'))
}

/// The table that `recase.cl` describes. Only the first two planes have letters with a case.
fn changes(case: Case) -> Vec<[u8; 16]> {
    let entry = |character: char| {
        let old = character.to_string();
        let new = Some(case.apply(&old)).filter(|new| *new != old)?;
        let mut entry = [0; 16];
        entry[..4].copy_from_slice(&u32::from(character).to_le_bytes());
        entry[4..][..new.len()].copy_from_slice(new.as_bytes());
        Some(entry)
    };
    ('\u{80}'..'\u{20000}').filter_map(entry).collect()
}

impl Translator<'_> {
    pub(in crate::codegen) fn recase(&mut self, value: &Value, case: Case) -> Result<Value> {
        let Domain::Text(heap) = &value.domain else {
            return self.for_each_entry(value, |entry| case.apply(entry));
        };
        let (table, first_letter) = match case {
            Case::Lower => (&*TO_LOWER, b'A'),
            Case::Upper => (&*TO_UPPER, b'a'),
            Case::Title => return self.capitalize(value),
        };
        if self.new_strings.has(&value.domain) {
            return self.recase_string(value, case, table, first_letter);
        }
        let changes = self.job.upload(table)?;
        let Some((starts, new_heap)) =
            self.recase_heap(heap, &changes, table.len(), first_letter)?
        else {
            return self.recase_string(value, case, table, first_letter);
        };
        let operands = [
            value.operand,
            self.input("heap", heap),
            self.input("changes", &changes),
            self.count("change_count", table.len()),
            self.input("starts", &starts),
        ];
        Ok(Value::new(self.compute(Opcode::RecasedSpan, &operands), Domain::Text(new_heap)))
    }

    /// What a letter becomes depends on the one before it, so this is done string by string.
    fn capitalize(&mut self, value: &Value) -> Result<Value> {
        let operands = [
            self.text(value)?,
            self.table(&[&TO_LOWER[..], &TO_UPPER[..]].concat()),
            self.count("lower_count", TO_LOWER.len()),
            self.count("upper_count", TO_UPPER.len()),
            self.table(&NOT_IN_WORDS),
        ];
        self.make(value.valid, Opcode::Capitalize, &operands)
    }

    fn recase_string(
        &mut self,
        value: &Value,
        case: Case,
        table: &[[u8; 16]],
        first_letter: u8,
    ) -> Result<Value> {
        let recasing =
            [self.text(value)?, self.table(table), self.count("change_count", table.len())];
        let first_letter = [Operand::int(first_letter.into())];
        let result =
            self.make(value.valid, Opcode::Recase, &[&recasing[..], &first_letter].concat())?;
        if let (Case::Lower, Domain::Text(heap)) = (case, &result.domain) {
            let (space, sets) =
                ([self.heap(heap), result.operand], [&IGNORED, &CASED].map(|set| self.table(set)));
            self.spec.open_if(value.is_valid());
            self.spec.perform(Opcode::EndSigmas, &[&space[..], &recasing, &sets].concat());
            self.spec.close();
        }
        Ok(result)
    }

    /// Where each block starts in the new heap, and that heap. None if the strings must be changed one by
    /// one: positions in the new heap have 32 bits, and what a Σ becomes depends on where its string ends.
    fn recase_heap(
        &self,
        heap: &Buffer,
        changes: &Buffer,
        change_count: usize,
        first_letter: u8,
    ) -> Result<Option<(Buffer, Buffer)>> {
        // A string may end where a block would start.
        let (job, blocks) = (self.job, heap.len() / BLOCK_BYTES + 1);
        let kernels = job.kernels(RECASE_PROGRAM)?;
        let (old, starts) =
            (args![heap, heap.len() as u64, changes, change_count], job.allocate(blocks, 4)?);
        let has_sigma = job.flags()?;
        let measures = args![&starts, &has_sigma];
        kernels.for_rows("measure_recased", blocks, &[&old[..], measures].concat())?;
        let Ok(bytes) = u32::try_from(prefix_sum(job, &starts, blocks)?) else { return Ok(None) };
        if first_letter == b'A' && job.read_flags::<u32>(&has_sigma)? != 0 {
            return Ok(None);
        }
        let new_heap = job.allocate(bytes as usize, 1)?;
        let new = args![&starts, usize::from(first_letter), &new_heap];
        kernels.for_rows("write_recased", blocks, &[&old[..], new].concat())?;
        Ok(Some((starts, new_heap)))
    }
}
