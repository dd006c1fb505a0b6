//! The interpreter's program, with a case for each operation.

use std::fmt::Write;

use itertools::Itertools;

use super::Edition;
use super::assemble::{fetches, gives_bits, words_of};
use super::bytecode::{MOST_BUFFERS, MOST_DEPTH, REGISTER_WORDS};
use crate::DeviceInfo;
use crate::backends::syntax::{c_type_taken, expand};
use crate::device::ProgramSource;
use crate::library::files_of;
use crate::spec::{Definition, Kind, Opcode, Takes, Type};
use crate::tuning::{CARRIED_ROWS, INTERPRETER_REGISTERS};

/// The machine holds every value of up to 64 bits in a `long`, and so computes open types as that.
const OPEN: Type = Type::Long;

/// It leaves out the operations that the device cannot run.
pub fn interpreter_source(device: &DeviceInfo, edition: Edition) -> ProgramSource {
    let is_supported = |opcode: &&Opcode| {
        let library = opcode.definition().library;
        library.is_none_or(|library| edition.has(library) && library.obstacle(device).is_none())
    };
    let opcodes = Vec::from_iter(Opcode::ALL.iter().filter(is_supported).copied());
    let cases = |fetched: usize| {
        let own = opcodes.iter().filter(|opcode| fetches(opcode.definition()) == fetched);
        own.copied().map(case).join(" \\\n    ")
    };
    let macros = [
        ("CARRIED", CARRIED_ROWS.to_string()),
        ("REGISTER_WORDS", REGISTER_WORDS.to_string()),
        ("MOST_DEPTH", MOST_DEPTH.to_string()),
        ("BUFFERS", MOST_BUFFERS.to_string()),
        ("BUFFER_PARAMETERS", (1..=MOST_BUFFERS).map(|n| format!("global uchar* b{n}")).join(", ")),
        ("LIST_BUFFERS", (1..=MOST_BUFFERS).map(|n| format!("buffers[{n}] = b{n};")).join(" ")),
        ("OPERATIONS_THAT_FETCH_2", cases(2)),
        ("OPERATIONS_THAT_FETCH_1", cases(1)),
        ("OPERATIONS_THAT_FETCH_0", cases(0)),
    ];
    let mut generated = String::new();
    for (name, text) in macros {
        let _ = writeln!(generated, "#define {name} {text}");
    }
    ProgramSource {
        preamble: "#define INTERPRETER\n".to_owned(),
        files: files_of(opcodes.iter().filter_map(|opcode| opcode.definition().library)),
        generated: generated + include_str!("interpreter.cl"),
        most_registers: Some(INTERPRETER_REGISTERS),
    }
}

fn case(opcode: Opcode) -> String {
    let (definition, mut word) = (opcode.definition(), 0);
    let (mut once, mut for_each_row) = (String::new(), String::new());
    for (position, &takes) in definition.operands.iter().enumerate() {
        let place = if matches!(takes, Takes::Varying(_)) { &mut for_each_row } else { &mut once };
        let (c_type, value) = (c_type_taken(takes, OPEN), operand(definition, takes, word));
        let _ = write!(place, "{c_type} const x{position} = {value}; ");
        word += takes.value_type(Some(OPEN)).map_or(1, words_of);
    }
    let code = expand(definition, (0..definition.operands.len()).map(|n| format!("x{n}")));
    let statement = match definition.result {
        Some(result) => {
            format!(
                "const {} y = {code}; {}",
                c_type_taken(result, OPEN),
                store(definition, result)
            )
        }
        None => format!("{code};"),
    };
    let rows = match definition.kind {
        Kind::Total | Kind::Read => "EACH_ROW",
        Kind::Write => "EACH_ROW if (IS_LIVE)",
        Kind::Partial | Kind::Effect => "",
    };
    let number = opcode as usize;
    format!(
        "case {number}: /* {opcode:?} */ {{ {once}{rows} {{ {for_each_row}{statement} }} break; }}"
    )
}

/// The code for the operand that starts at this `word` of the instruction.
fn operand(definition: &Definition, takes: Takes, word: usize) -> String {
    let bits = match (takes, word) {
        (Takes::Reads(_) | Takes::Writes(_), _) => {
            return format!("({})BUFFER({word})", c_type_taken(takes, OPEN));
        }
        (Takes::Uniform(_), _) => format!("WORD({word})"),
        (_, 0) if definition.kind == Kind::Read => "IS_LIVE ? accumulator[r] : 0".to_owned(),
        (_, 0) if fetches(definition) > 0 => "accumulator[r]".to_owned(),
        (_, 1) if fetches(definition) > 1 => "second[r]".to_owned(),
        _ => format!("IN_REGISTER({word})"),
    };
    match takes.value_type(Some(OPEN)) {
        Some(Type::Bool) => format!("{bits} & 1"),
        Some(Type::Double) => format!("as_double({bits})"),
        Some(Type::Wide) => format!("(wide)((ulong){bits}, (ulong)IN_REGISTER({}))", word + 1),
        Some(Type::Text) => format!("text_of({bits}, IN_REGISTER({}))", word + 1),
        _ => bits,
    }
}

/// The code that keeps the result `y`.
fn store(definition: &Definition, result: Takes) -> String {
    let low = if fetches(definition) > 0 { "accumulator[r]" } else { "registers[RESULT + r]" };
    let high = "registers[RESULT_HIGH + r]";
    match result.value_type(Some(OPEN)) {
        _ if gives_bits(definition) => "if (y) holds |= 1u << r;".to_owned(),
        Some(Type::Double) => format!("{low} = as_long(y);"),
        Some(Type::Wide) => format!("{low} = y.x; {high} = y.y;"),
        Some(Type::Text) => format!("{low} = (uintptr_t)y.bytes; {high} = y.length;"),
        _ => format!("{low} = y;"),
    }
}
