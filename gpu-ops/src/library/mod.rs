//! The files of OpenCL C whose functions the [operations](crate::spec::Opcode) of a kernel call.

use std::collections::BTreeSet;

use crate::DeviceInfo;
use crate::device::{SourceFile, source_file};
use crate::spec::Library;

impl Library {
    pub const fn file(self) -> &'static SourceFile {
        match self {
            Self::Scanned => source_file!("scanned.cl"),
            Self::Fault => source_file!("fault.cl"),
            Self::Wide => source_file!("wide.cl"),
            Self::Float => source_file!("float.cl"),
            Self::Math => source_file!("math.cl"),
            Self::Date => source_file!("date.cl"),
            Self::Hash => source_file!("hash.cl"),
            Self::Sets => source_file!("sets.cl"),
            Self::Text => source_file!("text.cl"),
            Self::Characters => source_file!("characters.cl"),
            Self::Made => source_file!("made.cl"),
            Self::TextFunctions => source_file!("text_functions.cl"),
            Self::Conversions => source_file!("conversions.cl"),
            Self::ParseFloat => source_file!("parse_float.cl"),
            Self::WriteFloat => source_file!("write_float.cl"),
            Self::Recase => source_file!("recase.cl"),
            Self::Frames => source_file!("frames.cl"),
            Self::Regex => source_file!("regex.cl"),
            Self::Search => source_file!("search.cl"),
            Self::EditDistance => source_file!("edit_distance.cl"),
            Self::Json => source_file!("json.cl"),
            Self::Md5 => source_file!("md5.cl"),
            Self::Capitalize => source_file!("capitalize.cl"),
            Self::Cycle => source_file!("cycle.cl"),
            Self::Split => source_file!("split.cl"),
            Self::Runs => source_file!("runs.cl"),
            Self::Aggregate => source_file!("aggregate.cl"),
            Self::FloatSum => source_file!("float_sum.cl"),
        }
    }

    fn dependencies(self) -> &'static [Self] {
        match self {
            Self::Float | Self::Sets => &[Self::Wide],
            Self::TextFunctions | Self::Recase => &[Self::Text, Self::Characters, Self::Made],
            Self::Conversions => &[Self::Wide, Self::Date, Self::Text, Self::Made],
            Self::ParseFloat | Self::WriteFloat => &[Self::Float, Self::Conversions],
            Self::Math => &[Self::Float],
            Self::Regex => &[Self::Text],
            Self::Search | Self::EditDistance | Self::Cycle => &[Self::TextFunctions],
            Self::Capitalize => &[Self::Recase],
            Self::Json => &[Self::Search],
            Self::Md5 | Self::Frames => &[Self::Text, Self::Made],
            Self::Split => &[Self::Text, Self::Characters],
            Self::Aggregate => &[Self::Wide, Self::Runs],
            Self::FloatSum => &[Self::Float, Self::Aggregate],
            _ => &[],
        }
    }

    /// Why the device cannot run this library's functions, if it cannot.
    pub fn obstacle(self, device: &DeviceInfo) -> Option<&'static str> {
        match self {
            Self::Float | Self::Math | Self::ParseFloat | Self::WriteFloat | Self::FloatSum
                if !device.doubles =>
            {
                Some("the device has no 64-bit floats")
            }
            Self::FloatSum if !device.long_atomics => {
                Some("summing floats needs 64-bit atomics, which the device lacks")
            }
            _ => None,
        }
    }
}

/// The files of `libraries` and of those that they need, in the order in which a program has them.
pub fn files_of(libraries: impl IntoIterator<Item = Library>) -> Vec<&'static SourceFile> {
    let (mut pending, mut all) = (Vec::from_iter(libraries), BTreeSet::new());
    while let Some(library) = pending.pop() {
        if all.insert(library) {
            pending.extend(library.dependencies());
        }
    }
    all.into_iter().map(Library::file).collect()
}
