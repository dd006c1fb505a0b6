//! Where rows update their group's cells: in the totals themselves, or in local memory first.

use std::ops::Range;

use crate::Job;
use crate::codegen::Generator;
use crate::device::Arg;
use crate::tuning::{
    FEWEST_FREQUENT_SLOTS, LOCAL_BYTES, LOCAL_BYTES_FOR_COPIES, LOCAL_BYTES_FOR_FREQUENT,
    LOCAL_COPIES,
};

/// What a frequent slot's place takes besides its cells: the number of that slot.
const OWNER_BYTES: usize = 4;

/// `bytes` is the local memory of one copy of one slot.
#[derive(Debug, Clone, Copy)]
pub enum Placement {
    Global,
    /// In each work-group's own memory, in several copies, which it adds to the global ones at the end.
    Local {
        copies: usize,
        bytes: usize,
    },
    /// Like `Local`, but only for the slots that a work-group meets often, whose rows would otherwise
    /// queue up for their atomic operations.
    Frequent {
        places: usize,
        bytes: usize,
    },
}

/// The code for a row's slot, and where its cells are.
pub struct Target<'a> {
    pub slot: &'a str,
    pub place: Place,
}

pub enum Place {
    Global,
    Local,
    /// At the local place that this names, unless that is `NO_ROW`.
    Either(String),
}

/// One cell's arrays, and the families of functions in `aggregate.cl` that update them.
pub struct Arrays<'a> {
    pub function: &'a str,
    pub local_function: &'a str,
    pub totals: &'a str,
    /// Its 32-bit words among a slot's local ones.
    pub words: Range<usize>,
    pub identity: i128,
}

impl Placement {
    /// A slot's cells take `bytes`, of which `frequent_bytes` would be local for a frequent slot.
    pub fn choose(job: &Job, slots: usize, bytes: usize, frequent_bytes: usize) -> Self {
        let all = slots.next_multiple_of(2).max(2) * bytes;
        // Drivers keep a little local memory for themselves.
        let available = LOCAL_BYTES.min(job.device().info().local_memory.saturating_sub(1024));
        if all <= available {
            let copies = (LOCAL_BYTES_FOR_COPIES.min(available) / all).clamp(1, LOCAL_COPIES);
            return Self::Local { copies: 1 << copies.ilog2(), bytes };
        }
        let bytes = frequent_bytes + OWNER_BYTES;
        let places = (LOCAL_BYTES_FOR_FREQUENT.min(available) / bytes) & !1;
        if frequent_bytes > 0 && places >= FEWEST_FREQUENT_SLOTS {
            Self::Frequent { places, bytes }
        } else {
            Self::Global
        }
    }

    /// Has `write` update the cells of `slot`, between setting the local ones up and flushing them.
    pub fn write<T>(
        self,
        kernel: &mut Generator,
        slot: &str,
        slots: usize,
        write: impl FnOnce(&mut Generator, &Target) -> T,
    ) -> T {
        let (places, copies, bytes, has_owners) = match self {
            Self::Global => return write(kernel, &Target { slot, place: Place::Global }),
            Self::Local { copies, bytes } => (slots, copies, bytes, false),
            Self::Frequent { places, bytes } => (places, 1, bytes, true),
        };
        // An even number of cells keeps every array of doubles aligned.
        let stride = (places * copies).next_multiple_of(2).max(2);
        let memory = kernel.parameter("local ulong*", "memory", Arg::Local(stride * bytes));
        let sizes = [places, copies, stride].map(|size| kernel.count("size", size)).join(", ");
        kernel.before_rows(format!(
            "const local_cells cells = cells_in({memory}, {sizes}, {has_owners});"
        ));
        kernel.after_rows("barrier(CLK_LOCAL_MEM_FENCE);");
        let mut place = Place::Local;
        if has_owners {
            let asked = format!("place_if_frequent(cells, {slot})");
            place = Place::Either(kernel.define("uint", "place", asked));
        }
        let written = write(kernel, &Target { slot, place });
        kernel.before_rows("barrier(CLK_LOCAL_MEM_FENCE);");
        written
    }
}

impl Target<'_> {
    /// The statement that brings `operand` into a cell.
    pub fn update(&self, kernel: &mut Generator, cell: &Arrays, operand: &str) -> String {
        let Arrays { function, local_function, totals, words, identity } = cell;
        let global = format!("global_{function}({totals}, {}, {operand});", self.slot);
        let mut local = |place: &str| {
            let word = words.start;
            kernel.before_rows(format!("local_clear(cells, {word}, {}, {identity});", words.len()));
            kernel.after_rows(format!("flush_{local_function}(cells, {word}, {totals});"));
            format!("local_{local_function}(cells, {word}, {place}, {operand});")
        };
        match &self.place {
            Place::Global => global,
            Place::Local => local(self.slot),
            Place::Either(place) => {
                format!("{{ if ({place} != NO_ROW) {} else {global} }}", local(place))
            }
        }
    }
}
