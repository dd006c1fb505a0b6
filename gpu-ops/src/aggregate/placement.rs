//! Where rows update their group's cells: in the totals themselves, or in local memory first.

use crate::Job;
use crate::codegen::Generator;
use crate::device::Arg;
use crate::tuning::{
    FEWEST_FREQUENT_SLOTS, LOCAL_BYTES, LOCAL_BYTES_FOR_COPIES, LOCAL_BYTES_FOR_FREQUENT,
    LOCAL_COPIES,
};

#[derive(Debug, Clone, Copy)]
pub enum Placement {
    Global,
    /// In each work-group's own memory, in several copies, which it adds to the global ones at the end.
    Local {
        copies: usize,
    },
    /// So for the slots that a work-group meets often, as many as it has places for. The rows of one
    /// slot would otherwise queue up for its atomic operations.
    Frequent {
        places: usize,
    },
}

/// The code for where a row's cells are.
pub struct Target<'a> {
    /// Among the totals.
    pub slot: &'a str,
    /// In local memory, if they may be there. Unless it is `slot`, it is `NO_ROW` when they are not.
    place: Option<String>,
}

/// What a place takes besides its cells: the slot that has it.
const OWNER_BYTES: usize = 4;

impl Placement {
    pub fn choose(job: &Job, slots: usize, bytes_per_slot: usize) -> Self {
        let bytes = slots.next_multiple_of(2).max(2) * bytes_per_slot;
        // Drivers keep a little local memory for themselves.
        let available = LOCAL_BYTES.min(job.device().info().local_memory.saturating_sub(1024));
        if bytes <= available {
            let copies = (LOCAL_BYTES_FOR_COPIES.min(available) / bytes).clamp(1, LOCAL_COPIES);
            return Self::Local { copies: 1 << copies.ilog2() };
        }
        match LOCAL_BYTES_FOR_FREQUENT.min(available) / (bytes_per_slot + OWNER_BYTES) {
            ..FEWEST_FREQUENT_SLOTS => Self::Global,
            places => Self::Frequent { places },
        }
    }

    /// Has `write` update the cells of `slot`. It is given the local ones, `cells`, where there are any.
    pub fn write<T>(
        self,
        kernel: &mut Generator,
        slot: &str,
        slots: usize,
        bytes_per_slot: usize,
        write: impl FnOnce(&mut Generator, &Target) -> T,
    ) -> T {
        let (places, copies, owner_bytes) = match self {
            Self::Global => return write(kernel, &Target { slot, place: None }),
            Self::Local { copies } => (slots, copies, 0),
            Self::Frequent { places } => (places, 1, OWNER_BYTES),
        };
        // An even number of cells keeps every array of doubles aligned.
        let stride = (places * copies).next_multiple_of(2).max(2);
        let bytes = Arg::Local(stride * (bytes_per_slot + owner_bytes));
        let memory = kernel.parameter("local ulong*", "memory", bytes);
        let sizes = [places, copies, stride].map(|size| kernel.count("size", size)).join(", ");
        let has_owners = owner_bytes > 0;
        kernel.before_rows(format!(
            "const local_cells cells = cells_in({memory}, {sizes}, {has_owners});"
        ));
        kernel.after_rows("barrier(CLK_LOCAL_MEM_FENCE);");
        let place = match has_owners {
            true => kernel.define("uint", "place", format!("place_if_frequent(cells, {slot})")),
            false => slot.to_owned(),
        };
        let written = write(kernel, &Target { slot, place: Some(place) });
        kernel.before_rows("barrier(CLK_LOCAL_MEM_FENCE);");
        written
    }
}

/// One cell's arrays, and the family of functions in `aggregate.cl` that updates them.
pub struct Arrays<'a> {
    pub function: &'a str,
    pub totals: &'a str,
    /// Its 32-bit words among a slot's local ones.
    pub words: std::ops::Range<usize>,
    pub identity: i128,
}

impl Target<'_> {
    /// Whether no row goes straight to the totals.
    pub fn is_local(&self) -> bool {
        self.place.as_deref() == Some(self.slot)
    }

    /// The statement that brings `operand` into a cell.
    pub fn update(&self, kernel: &mut Generator, cell: &Arrays, operand: &str) -> String {
        let Arrays { function, totals, words, identity } = cell;
        let global = format!("global_{function}({totals}, {}, {operand});", self.slot);
        let Some(place) = &self.place else { return global };
        let word = words.start;
        kernel.before_rows(format!("local_clear(cells, {word}, {}, {identity});", words.len()));
        kernel.after_rows(format!("flush_{function}(cells, {word}, {totals});"));
        let local = format!("local_{function}(cells, {word}, {place}, {operand});");
        match self.is_local() {
            true => local,
            false => format!("{{ if ({place} != NO_ROW) {local} else {global} }}"),
        }
    }
}
