//! The built side of a join: its rows, and an index from keys to them.

use super::build::Layout;
use crate::codegen::{Generator, Grid, RowTable, Sameness, Value};
use crate::column::Domain;
use crate::device::Buffer;
use crate::job::TableClaim;
use crate::pipeline::Stage;
use crate::tuning::{DIRECT_SLOTS_ALWAYS, DIRECT_SLOTS_PER_ROW};
use crate::{Chunk, Column, Expr, Job, Result};

#[derive(Debug)]
enum Index {
    /// A bit for each possible key. It can say only that there is a match.
    Bitmap(Grid, Buffer),
    /// A row for each possible key.
    Direct(Grid, Buffer),
    /// For each possible key, the stored bits of the only column that is read. A probe then has no
    /// second place to look.
    Inline(Grid, Buffer),
    Hash(RowTable),
}

#[derive(Debug)]
pub struct JoinTable {
    pub rows: usize,
    /// The rows of its whole side of the join, of which it may be one partition.
    pub side_rows: usize,
    /// The rows that its pipeline started from.
    pub scanned: usize,
    /// The columns that are read after the join, and their values.
    pub payload: Vec<(Expr, Column)>,
    /// For each row, the next with the same key. Each key has a chain to itself, so walking it
    /// costs only as much as the matches that it gives. Absent if no key occurs twice.
    pub next: Option<Buffer>,
    /// Of its whole side, too.
    pub has_null_key: bool,
    keys: Vec<Column>,
    nulls_match: bool,
    index: Index,
    _claim: TableClaim,
}

/// What a table is built from, and what it must be able to do.
#[derive(Debug, Clone)]
pub struct Request {
    pub layout: Layout,
    pub nulls_match: bool,
    /// Whether a row with a NULL key can make no difference to the result.
    pub drops_null_keys: bool,
    /// Whether it is enough to know that there is a match, and not which or how many.
    pub existence_only: bool,
    /// Whether the layout's first column is all that is read of a match, not even its row's number.
    pub reads_one_column: bool,
}

impl JoinTable {
    /// The table of `chunk`, which is what a pipeline kept of `scanned` rows.
    pub fn new(job: &Job, request: &Request, chunk: Chunk, scanned: usize) -> Result<Self> {
        let fits_slot = |column: &Column| column.width <= 4 && column.validity.is_none();
        let inlines = request.reads_one_column && chunk.columns.first().is_some_and(fits_slot);
        let table = Self::with_index(job, request, chunk.clone(), scanned, inlines)?;
        table.map_or_else(
            || {
                Self::new(
                    job,
                    &Request { reads_one_column: false, ..request.clone() },
                    chunk,
                    scanned,
                )
            },
            Ok,
        )
    }

    /// None if it `inlines`, but a key occurs twice or a value looks like an empty slot.
    fn with_index(
        job: &Job,
        request: &Request,
        chunk: Chunk,
        scanned: usize,
        inlines: bool,
    ) -> Result<Option<Self>> {
        let (rows, scanned) = (chunk.rows, scanned.max(chunk.rows));
        let keys: Vec<_> =
            request.layout.keys.iter().map(|&position| chunk.columns[position].clone()).collect();
        let index = Index::choose(job, &keys, rows, scanned, request, inlines)?;
        let chains = !matches!(index, Index::Bitmap(..) | Index::Inline(..));
        let mut table = Self {
            rows,
            side_rows: rows,
            scanned,
            _claim: job.claim_for_table(chunk.size_in_bytes() + index.size_in_bytes() + 4 * rows),
            payload: request.layout.exprs.iter().cloned().zip(chunk.columns).collect(),
            next: chains.then(|| job.filled(rows, 4, -1)).transpose()?,
            has_null_key: false,
            keys,
            nulls_match: request.nulls_match,
            index,
        };
        let [duplicates, null_key] = table.insert_rows(job)?;
        table.next.take_if(|_| !duplicates);
        table.has_null_key = null_key;
        Ok((!duplicates || !table.is_inline()).then_some(table))
    }

    /// Whether a lookup gives the bits of the first payload column, rather than a row's number.
    pub fn is_inline(&self) -> bool {
        matches!(self.index, Index::Inline(..))
    }

    /// Fills the index, and says whether a key occurred twice and whether one was NULL.
    fn insert_rows(&self, job: &Job) -> Result<[bool; 2]> {
        let stage = Stage { rows: self.rows, ..Stage::default() };
        let mut kernel = Generator::new(job, &stage)?;
        let findings = job.filled(2, 4, 0)?;
        let seen = kernel.output("seen", "uint", &findings);
        let keys =
            self.keys.iter().map(|key| kernel.load(key, "row")).collect::<Result<Vec<_>>>()?;
        if let Some(valid) = Value::all_valid(&keys).filter(|_| !self.nulls_match) {
            kernel.line(format!("if (!{valid}) {{ {seen}[1] = 1; continue; }}"));
        }
        let next =
            self.next.as_ref().map(|next| kernel.output("next", "uint", next)).unwrap_or_default();
        match &self.index {
            Index::Bitmap(grid, bits) => {
                let (slot, bits) =
                    (kernel.grid_slot(grid, &keys), kernel.output("bits", "uint", bits));
                let slot = kernel.define("uint", "slot", slot);
                kernel.line(format!("SET_BIT({bits}, {slot});"));
            }
            Index::Direct(grid, heads) => {
                let (slot, heads) =
                    (kernel.grid_slot(grid, &keys), kernel.output("heads", "uint", heads));
                let other =
                    kernel.define("uint", "other", format!("atomic_xchg(&{heads}[{slot}], row)"));
                kernel.line(format!("if ({other} == NO_ROW) continue;"));
                kernel.line(format!("{next}[row] = {other};"));
                kernel.line(format!("{seen}[0] = 1;"));
            }
            Index::Inline(grid, slots) => {
                let (slot, slots) =
                    (kernel.grid_slot(grid, &keys), kernel.output("slots", "uint", slots));
                let bits = kernel.stored_bits(&self.payload[0].1);
                let was_taken = format!("atomic_xchg(&{slots}[{slot}], {bits}) != NO_ROW");
                kernel.line(format!("if ({was_taken} || {bits} == NO_ROW) {seen}[0] = 1;"));
            }
            Index::Hash(table) => {
                let owner = kernel.claim(table, &self.keys, &keys, Sameness::Join)?;
                kernel.line(format!("if ({owner} == row) continue;"));
                kernel.line(format!("{next}[row] = atomic_xchg(&{next}[{owner}], row);"));
                kernel.line(format!("{seen}[0] = 1;"));
            }
        }
        kernel.run("build")?;
        Ok(job.read::<[u32; 2]>(&findings)?.map(|flag| flag != 0))
    }

    /// Declares a variable with the first row that has these keys, or `NO_ROW`.
    pub fn write_lookup(&self, kernel: &mut Generator, keys: &[Value]) -> Result<String> {
        let first = match &self.index {
            Index::Bitmap(grid, bits) => {
                let (inside, slot) = (kernel.on_grid(grid, keys), kernel.grid_slot(grid, keys));
                let (slot, bits) =
                    (kernel.define("uint", "slot", slot), kernel.input("bits", "uint", bits));
                format!("{inside} && GET_BIT({bits}, {slot}) ? 0 : NO_ROW")
            }
            Index::Direct(grid, heads) | Index::Inline(grid, heads) => {
                let (inside, slot) = (kernel.on_grid(grid, keys), kernel.grid_slot(grid, keys));
                format!("{inside} ? {}[{slot}] : NO_ROW", kernel.input("heads", "uint", heads))
            }
            Index::Hash(table) => {
                // Unless NULLs match, none was entered, so a NULL key finds nothing by itself.
                let found = kernel.variable("uint", "match", "NO_ROW");
                kernel.find(table, &self.keys, keys, &found)?;
                return Ok(found);
            }
        };
        Ok(kernel.variable("uint", "match", first))
    }
}

impl Index {
    fn size_in_bytes(&self) -> usize {
        match self {
            Self::Bitmap(_, buffer) | Self::Direct(_, buffer) | Self::Inline(_, buffer) => {
                buffer.len()
            }
            Self::Hash(table) => table.entries().len(),
        }
    }

    fn choose(
        job: &Job,
        keys: &[Column],
        rows: usize,
        scanned: usize,
        request: &Request,
        inlines: bool,
    ) -> Result<Self> {
        // A dictionary's codes mean nothing to the other side.
        let addressable = keys.iter().all(|key| {
            matches!(key.domain, Domain::Integer(_))
                && !(request.nulls_match && key.validity.is_some())
        });
        // By the rows scanned, not those kept: a filter thins the keys but leaves them in place.
        let words = (DIRECT_SLOTS_PER_ROW * scanned as u128).max(DIRECT_SLOTS_ALWAYS);
        let words = words.min(job.scratch_bytes() as u128 / 4);
        let max_slots = if request.existence_only { 32 * words } else { words };
        let grid = Grid::fit(keys.iter().map(|key| (&key.domain, false)), max_slots)
            .filter(|_| addressable);
        let (strategy, index) = match grid {
            Some(grid) if request.existence_only => {
                ("bitmap", job.bitmap(grid.slots, false).map(|bits| Self::Bitmap(grid, bits)))
            }
            Some(grid) if inlines && rows <= grid.slots => {
                ("inline", job.filled(grid.slots, 4, -1).map(|slots| Self::Inline(grid, slots)))
            }
            Some(grid) => {
                ("direct", job.filled(grid.slots, 4, -1).map(|heads| Self::Direct(grid, heads)))
            }
            None => ("hash", RowTable::new(job, rows).map(Self::Hash)),
        };
        job.note_strategy(strategy);
        index
    }
}
