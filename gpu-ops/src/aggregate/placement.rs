//! Where rows update their group's cells: in the totals themselves, or in local memory first.

use std::ops::Range;

use crate::Job;
use crate::backends::LocalCells;
use crate::codegen::Translator;
use crate::spec::{Builder, LocalSlots, Opcode, Operand, Section, Type};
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

/// A row's slot, and where its cells are.
#[derive(Clone, Copy)]
pub struct Target {
    pub slot: Operand,
    pub place: Place,
}

#[derive(Clone, Copy)]
pub enum Place {
    Global,
    Local,
    /// At this local place, unless that is `NO_ROW`.
    Either(Operand),
}

/// An operation, and the constants that follow its usual operands.
pub type Form = (Opcode, Vec<i32>);

/// One kind of update, in the three forms that `aggregate.cl` describes.
pub struct Forms {
    pub global: Form,
    pub local: Form,
    pub flush: Form,
}

/// One cell's arrays.
pub struct Arrays {
    pub totals: Operand,
    /// Its 32-bit words among a slot's local ones.
    pub words: Range<usize>,
    /// What each of those starts as.
    pub identity: u32,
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

    /// Gives the kernel its local cells, if it is to have any, and finds those of `slot`.
    pub fn target(self, kernel: &mut Translator, slot: Operand, slots: usize) -> Target {
        let (local_slots, places, copies, bytes) = match self {
            Self::Global => return Target { slot, place: Place::Global },
            Self::Local { copies, bytes } => (LocalSlots::All, slots, copies, bytes),
            Self::Frequent { places, bytes } => (LocalSlots::Frequent, places, 1, bytes),
        };
        // An even number of cells keeps every array of doubles aligned.
        let stride = (places * copies).next_multiple_of(2).max(2);
        kernel.keep_local_cells(
            local_slots,
            LocalCells { bytes: stride * bytes, places, copies, stride },
        );
        let place = match local_slots {
            LocalSlots::All => Place::Local,
            LocalSlots::Frequent => Place::Either(kernel.compute(Opcode::PlaceIfFrequent, &[slot])),
        };
        Target { slot, place }
    }
}

impl Target {
    /// Brings `operand` into a cell. A local one is also cleared before the rows, and flushed after them.
    pub fn update(self, kernel: &mut Translator, forms: Forms, cell: &Arrays, operand: Operand) {
        let constant = |number: usize| Operand::constant(Type::Uint, number as i64);
        let (word, totals) = (constant(cell.words.start), cell.totals);
        let (place, is_local) = match self.place {
            Place::Global => {
                return perform(&mut kernel.spec, &forms.global, &[operand, self.slot, totals]);
            }
            Place::Local => (self.slot, Operand::TRUE),
            Place::Either(place) => (place, kernel.is_row(place)),
        };
        let (spec, cleared) = (
            &mut kernel.spec,
            [word, constant(cell.words.len()), constant(cell.identity as usize)],
        );
        spec.write_in(Section::Setup, |spec| spec.perform(Opcode::LocalClear, &cleared));
        spec.write_in(Section::Finish, |spec| perform(spec, &forms.flush, &[word, totals]));
        spec.open_if(is_local);
        perform(spec, &forms.local, &[operand, place, word]);
        spec.close();
        spec.open_unless(is_local);
        perform(spec, &forms.global, &[operand, self.slot, totals]);
        spec.close();
    }
}

fn perform(spec: &mut Builder, (opcode, constants): &Form, operands: &[Operand]) {
    let constants = constants.iter().map(|&constant| Operand::int(constant));
    spec.perform(*opcode, &Vec::from_iter(operands.iter().copied().chain(constants)));
}
