//! Writes the path of one row through a pipeline as an OpenCL kernel, and runs it.
//!
//! The source depends only on the pipeline's structure and on its values' widths. Literals, bases and
//! tables are arguments, so a new constant rarely compiles anything and no user text enters source.

mod arithmetic;
mod calendar;
mod cast;
mod compare;
mod entries;
mod expand;
mod expression;
mod fault;
mod functions;
mod index;
mod items_per_thread;
mod keyed;
mod keys;
mod load;
mod loops;
mod native;
mod probe;
mod sets;
mod strings;
mod value;

use std::cell::Cell;
use std::fmt::Write;

use entries::ListValues;
pub use items_per_thread::OuterLoop;
pub use keys::Sameness;
pub use strings::{CHARACTERS_CL, character_set};
pub use value::{Class, Value, stored_type};

use crate::device::{Arg, Buffer, SourceFile, source_file};
use crate::error::unsupported;
use crate::stage::{Stage, Step};
use crate::tuning::{FEWEST_MADE_BYTES, MADE_BYTES_GROWTH, MADE_BYTES_PER_ROW};
use crate::{Chunk, Expr, Function, Job, Result};

pub const WIDE_CL: &SourceFile = source_file!("wide.cl");
pub const FLOAT_CL: &SourceFile = source_file!("float.cl");

/// The bytes of arguments that every device takes, less those of a launch's own and of `constants`.
/// Scalars go to that buffer rather than past this, so that columns can have all of the arguments.
const ARGUMENT_BYTES: usize = 1024 - 64;

/// A compiler can take a minute over a kernel of twice this length.
const MAX_LINES: usize = 10_000;

/// A kernel being written. It starts inside the loop over a stage's rows, after the last step.
pub struct Generator<'a> {
    pub job: &'a Job,
    stage: &'a Stage,
    files: Vec<&'static SourceFile>,
    /// Each parameter's declaration and its argument.
    parameters: Vec<(String, Arg)>,
    /// Strings, lookup tables and spilled scalars: one upload for all of them.
    constants: Vec<u8>,
    /// The places where a row may fail, by the number that it reports.
    fault_sites: Vec<fault::Site>,
    /// How many of the stage's steps have been written.
    steps_taken: usize,
    /// The stage's [lists of values](Stage::listed), and those made since.
    listed: Vec<(Expr, Chunk)>,
    /// Absent in a kernel that computes no expressions.
    list_values: Option<ListValues>,
    /// The heap for the strings that the kernel makes, if it makes any, and that heap's size.
    made: Option<Buffer>,
    made_bytes: usize,
    /// Set if the heap was too small.
    ran_out: Option<&'a Cell<bool>>,
    prologue: Vec<String>,
    lines: Vec<String>,
    epilogue: Vec<String>,
    /// The values already computed in the open blocks.
    known: Vec<(Expr, Value)>,
    /// The values that lookups have brought along. Each is in scope wherever the name of its row is.
    held: Vec<keyed::Held>,
    /// For each open block, how many values were known outside it.
    blocks: Vec<usize>,
    names: usize,
    /// The users' functions that it calls.
    functions: Vec<Function>,
    /// The cost of its longest loop.
    heaviest: u64,
    /// The most bytes that it reads of the stage's own columns for one row.
    scanned_bytes: usize,
    outer_loop: Option<OuterLoop>,
}

/// The lengths of what a generator has written: its lines, parameters, constants and fault sites.
struct Checkpoint([usize; 4]);

impl<'a> Generator<'a> {
    /// Opens the loop over `stage`. In it, `i` counts the stage's rows and `row` is the source's.
    pub fn new(job: &'a Job, stage: &'a Stage) -> Result<Self> {
        Self::with_heap(job, stage, None, 0, None)
    }

    /// Has `write` finish and run a kernel that computes expressions. How long the strings that those
    /// make will be is not known beforehand, so `write` is called again, with a larger heap, if they did
    /// not fit.
    pub fn fitting<T>(
        job: &Job,
        stage: &Stage,
        list_values: ListValues,
        write: impl Fn(Generator) -> Result<T>,
    ) -> Result<T> {
        let most = job.scratch_bytes().min(u32::MAX as usize).max(FEWEST_MADE_BYTES);
        let mut bytes = (MADE_BYTES_PER_ROW * stage.rows).clamp(FEWEST_MADE_BYTES, most);
        loop {
            let ran_out = Cell::new(false);
            let outcome =
                Generator::with_heap(job, stage, Some(list_values), bytes, Some(&ran_out))
                    .and_then(&write);
            if !ran_out.get() || bytes == most {
                return outcome;
            }
            bytes = most.min(bytes * MADE_BYTES_GROWTH);
        }
    }

    fn with_heap(
        job: &'a Job,
        stage: &'a Stage,
        list_values: Option<ListValues>,
        made_bytes: usize,
        ran_out: Option<&'a Cell<bool>>,
    ) -> Result<Self> {
        let mut this = Self {
            job,
            stage,
            files: Vec::new(),
            parameters: Vec::new(),
            constants: Vec::new(),
            fault_sites: Vec::new(),
            steps_taken: 0,
            listed: stage.listed.clone(),
            list_values,
            made: None,
            made_bytes,
            ran_out,
            prologue: Vec::new(),
            lines: Vec::new(),
            epilogue: Vec::new(),
            known: Vec::new(),
            held: Vec::new(),
            blocks: Vec::new(),
            names: 0,
            functions: Vec::new(),
            heaviest: 1,
            scanned_bytes: 0,
            outer_loop: None,
        };
        this.open("FOR_EACH_ROW(i)");
        let mut row = format!("{} + i", this.count("skip", stage.skip));
        if let Some(selection) = &stage.selection {
            row = format!("{}[{row}]", this.input("selection", "uint", selection));
        }
        this.line(format!("const uint row = {row};"));
        for step in &stage.steps {
            match step {
                Step::Filter(condition) => this.keep_if(condition)?,
                Step::Probe(probe) => probe.write_step(&mut this)?,
                Step::Expand(expansion) => expansion.write_step(&mut this)?,
            }
            this.line("");
            this.steps_taken += 1;
        }
        Ok(this)
    }

    /// Goes on to the next row, or the next match, unless `condition` is true.
    pub fn keep_if(&mut self, condition: &Expr) -> Result<()> {
        for conjunct in condition.conjuncts() {
            let holds = self.value(&conjunct)?.is_true();
            self.line(format!("if (!{holds}) continue;"));
        }
        Ok(())
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        let indented = format!("{}{}", "    ".repeat(self.blocks.len()), line.as_ref());
        self.lines.push(indented);
    }

    /// Adds a line that every work-item runs before its first row.
    pub fn before_rows(&mut self, line: impl Into<String>) {
        self.prologue.push(line.into());
    }

    /// Adds a line that every work-item runs after its last row.
    pub fn after_rows(&mut self, line: impl Into<String>) {
        self.epilogue.push(line.into());
    }

    pub fn open(&mut self, header: impl AsRef<str>) {
        self.line(format!("{} {{", header.as_ref()));
        self.blocks.push(self.known.len());
    }

    pub fn close(&mut self) {
        self.forget_block();
        self.line("}");
    }

    fn forget_block(&mut self) {
        if let Some(known) = self.blocks.pop() {
            self.known.truncate(known);
        }
    }

    /// The lines that `write` makes, set aside to become the body of a block.
    fn aside<T>(&mut self, write: impl FnOnce(&mut Self) -> Result<T>) -> Result<(Vec<String>, T)> {
        let start = self.lines.len();
        self.blocks.push(self.known.len());
        let result = write(self)?;
        self.forget_block();
        Ok((self.lines.split_off(start), result))
    }

    fn checkpoint(&self) -> Checkpoint {
        let Self { lines, parameters, constants, fault_sites, .. } = self;
        Checkpoint([lines.len(), parameters.len(), constants.len(), fault_sites.len()])
    }

    /// Takes back what has been written since, all of which must be in blocks that are closed again.
    fn roll_back(&mut self, Checkpoint([lines, parameters, constants, fault_sites]): Checkpoint) {
        self.lines.truncate(lines);
        self.parameters.truncate(parameters);
        self.constants.truncate(constants);
        self.fault_sites.truncate(fault_sites);
    }

    /// Fails if the kernel is too long. The names are counted too, because `lines` lacks the branches that
    /// are still being written and the loops that have been written again.
    fn check_length(&self) -> Result<()> {
        if self.lines.len() > MAX_LINES || self.names > 10 * MAX_LINES {
            Err(unsupported!("a kernel is over the limit of {MAX_LINES} lines"))
        } else {
            Ok(())
        }
    }

    /// A row may take about this many operations, which bounds the rows of one launch.
    pub fn note_cost(&mut self, operations: u64) {
        self.heaviest = self.heaviest.max(operations);
    }

    /// From here to the end of the block, `expr` is `value`.
    pub fn remember(&mut self, expr: &Expr, value: Value) {
        self.known.push((expr.clone(), value));
    }

    pub fn include(&mut self, file: &'static SourceFile) {
        if !self.files.iter().any(|included| included.name == file.name) {
            self.files.push(file);
        }
    }

    pub fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// Declares a constant and returns its name.
    pub fn define(&mut self, c_type: &str, stem: &str, code: impl AsRef<str>) -> String {
        let name = self.name(stem);
        self.line(format!("const {c_type} {name} = {};", code.as_ref()));
        name
    }

    /// Declares a variable and returns its name.
    pub fn variable(&mut self, c_type: &str, stem: &str, code: impl AsRef<str>) -> String {
        let name = self.name(stem);
        self.line(format!("{c_type} {name} = {};", code.as_ref()));
        name
    }

    pub fn parameter(&mut self, c_type: &str, stem: &str, arg: Arg) -> String {
        let name = self.name(stem);
        self.parameters.push((format!("{c_type} {name}"), arg));
        name
    }

    /// A buffer that the kernel only reads.
    pub fn input(&mut self, stem: &str, element: &str, buffer: &Buffer) -> String {
        let c_type = format!("global const {element}* restrict");
        let same = |(declaration, arg): &(String, Arg)| match arg {
            Arg::Buffer(Some(known)) if known.same_as(buffer) => {
                Some(declaration.strip_prefix(&c_type)?.trim().to_owned())
            }
            _ => None,
        };
        match self.parameters.iter().find_map(same) {
            Some(name) => name,
            None => self.parameter(&c_type, stem, buffer.into()),
        }
    }

    /// A buffer that the kernel writes.
    pub fn output(&mut self, stem: &str, element: &str, buffer: &Buffer) -> String {
        self.parameter(&format!("global {element}*"), stem, buffer.into())
    }

    /// A scalar of `width` bytes that is not part of the source.
    fn scalar(&mut self, stem: &str, c_type: &str, bits: i128, width: usize) -> String {
        self.parameter(&format!("const {c_type}"), stem, Arg::bits(bits, width))
    }

    /// A `uint` argument.
    pub fn count(&mut self, stem: &str, count: usize) -> String {
        self.scalar(stem, "uint", count as i128, 4)
    }

    pub fn integer(&mut self, stem: &str, class: Class, value: i128) -> String {
        self.scalar(stem, class.c_type(), value, class.width())
    }

    fn double(&mut self, value: f64) -> Result<String> {
        self.require_doubles()?;
        Ok(self.scalar("p", "double", value.to_bits().into(), 8))
    }

    /// A pointer to a copy of `values` on the device.
    pub fn table<T: bytemuck::Pod>(&mut self, element: &str, values: &[T]) -> String {
        let place = self.append_constant(bytemuck::cast_slice(values));
        let place = self.count("at", place);
        format!("((global const {element}*)(constants + {place}))")
    }

    fn append_constant(&mut self, bytes: &[u8]) -> usize {
        let place = self.constants.len();
        self.constants.extend_from_slice(bytes);
        self.constants.resize((self.constants.len() + 1).next_multiple_of(16), 0);
        place
    }

    fn argument_bytes(&self) -> usize {
        self.parameters.iter().map(|(_, arg)| arg.size()).sum()
    }

    /// Moves the last scalars to the constants until the rest fit, and returns their definitions.
    fn spill_scalars(&mut self) -> String {
        let (mut bytes, mut definitions) = (self.argument_bytes(), String::new());
        for position in (0..self.parameters.len()).rev() {
            let (declaration, arg) = self.parameters[position].clone();
            if let (Arg::Value(value, _), Some((c_type, name))) =
                (&arg, declaration.rsplit_once(' '))
                && bytes > ARGUMENT_BYTES
            {
                bytes -= arg.size();
                let place = self.append_constant(value);
                let _ = writeln!(
                    definitions,
                    "#define {name} (*(global {c_type}*)(constants + {place}))"
                );
                self.parameters.remove(position);
            }
        }
        definitions
    }

    pub fn require_doubles(&mut self) -> Result<()> {
        if !self.job.device().info().doubles {
            return Err(unsupported!("the device has no 64-bit floats"));
        }
        self.include(WIDE_CL);
        self.include(FLOAT_CL);
        Ok(())
    }

    /// Compiles the kernel, unless it is cached, and runs it over the stage. `sink` titles it.
    pub fn run(mut self, sink: &str) -> Result<()> {
        let (job, rows) = (self.job, self.stage.rows);
        if rows == 0 {
            return Ok(());
        }
        let (fault, made) = (self.fault_record()?, self.made_record()?);
        let spilled = self.spill_scalars();
        if !self.constants.is_empty() {
            let constants = job.upload(&self.constants)?;
            self.parameters
                .push(("global const uchar* restrict constants".to_owned(), (&constants).into()));
        }
        // The launch's own arguments and some alignment take the rest.
        if self.argument_bytes() + 56 > job.device().info().argument_bytes {
            return Err(unsupported!(
                "a pipeline reads more columns than one kernel can take as arguments"
            ));
        }
        self.check_length()?;
        let source = spilled + &self.source(sink);
        #[cfg(test)]
        tests::GENERATED.with_borrow_mut(|sources| sources.push(source.clone()));
        let args: Vec<_> = self.parameters.drain(..).map(|(_, arg)| arg).collect();
        let kernels = job.kernels_after(&self.preamble(), &self.files, &source);
        let kernels = kernels.map_err(|error| self.blame(error))?;
        let items_per_thread = self.outer_loop.as_ref().map_or(1, |outer_loop| outer_loop.rows);
        kernels.for_items("pipeline", rows, items_per_thread, self.heaviest, &args)?;
        made.map_or(Ok(()), |made| self.check_made(&made))?;
        fault.map_or(Ok(()), |fault| self.check_fault(&fault))
    }

    fn source(&mut self, sink: &str) -> String {
        while !self.blocks.is_empty() {
            self.close();
        }
        if let Some(outer_loop) = &self.outer_loop {
            self.lines = outer_loop.around(&self.lines);
        }
        let mut source = "// scan".to_owned();
        for step in &self.stage.steps {
            source += match step {
                Step::Filter(_) => " -> filter",
                Step::Probe(_) => " -> probe",
                Step::Expand(_) => " -> expand",
            };
        }
        let _ = write!(source, " -> {sink}\nKERNEL pipeline(ROWS");
        for (declaration, _) in &self.parameters {
            let _ = write!(source, ",\n                {declaration}");
        }
        source += ") {\n";
        let label =
            (!self.fault_sites.is_empty() || self.made.is_some()).then(|| "failed:;".to_owned());
        for line in self.prologue.iter().chain(&self.lines).chain(&label).chain(&self.epilogue) {
            let _ = writeln!(source, "{}", format!("    {line}").trim_end());
        }
        source + "}\n"
    }
}

#[cfg(test)]
mod tests;
