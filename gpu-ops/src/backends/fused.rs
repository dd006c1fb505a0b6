//! A spec as a kernel of its own, in OpenCL C.

use std::fmt::Write;
use std::sync::Arc;

use itertools::Itertools;

use super::syntax::{c_type, c_type_taken, expand};
use super::{Argument, Bindings};
use crate::device::{Arg, Program, ProgramSource};
use crate::error::unsupported;
use crate::library::files_of;
use crate::spec::{
    Action, Block, Condition, Exit, KernelSpec, LocalSlots, Operand, Source, Statement, Takes, Type,
};
use crate::tuning::ITEMS_PER_THREAD;
use crate::{Job, Result};

/// The bytes of arguments that every device takes, less those that any launch may have.
/// Scalars go among the constants rather than past this, so that columns can have all of the arguments.
const ARGUMENT_BYTES: usize = 1024 - LAUNCH_BYTES;
const LAUNCH_BYTES: usize = 80;

// The flags of a work-item's rows are one `uint`.
const _: () = assert!(ITEMS_PER_THREAD == size_of::<u32>());

/// What each scalar takes that is among the constants.
const SPILLED_BYTES: usize = 16;

pub fn launch(
    job: &Job,
    program: Arc<Program>,
    spec: &KernelSpec,
    mut bindings: Bindings,
) -> Result<()> {
    let (mut args, mut spilled) = (vec![bindings.skip.into()], Vec::new());
    let layout = Layout::of(spec);
    for (number, argument) in bindings.arguments.iter().enumerate() {
        match argument {
            Argument::Buffer(buffer) => args.push(buffer.into()),
            Argument::Scalar(bits) if layout.is_spilled(number) => spilled.push(*bits),
            Argument::Scalar(bits) => {
                args.push(Arg::bits(*bits, width(spec.parameters[number].ty)))
            }
        }
    }
    if !spilled.is_empty() {
        args.push(bindings.append_constant(bytemuck::cast_slice(&spilled)).into());
    }
    if layout.has_constants() {
        args.push((&job.upload_constants(&bindings.constants)?).into());
    }
    args.extend(bindings.flags.as_ref().map(Arg::from));
    if spec.sink.local_slots.is_some() {
        args.extend(bindings.cells.args());
    }
    job.note_kernel(crate::Backend::Compiled);
    let (rows, cost) = (bindings.rows, bindings.loop_cost);
    job.kernels_of(program).for_items("pipeline", rows, items_per_thread(spec), cost, &args)
}

/// Fails if the device cannot take the spec's buffers as arguments.
pub fn check_arguments(job: &Job, spec: &KernelSpec) -> Result<()> {
    if Layout::of(spec).bytes + LAUNCH_BYTES > job.device().info().argument_bytes {
        return Err(unsupported!(
            "a pipeline reads more columns than one kernel can take as arguments"
        ));
    }
    Ok(())
}

fn items_per_thread(spec: &KernelSpec) -> usize {
    if spec.sink.takes_neighbours { ITEMS_PER_THREAD } else { 1 }
}

fn is_buffer(ty: Type) -> bool {
    matches!(ty, Type::Input | Type::Output)
}

/// The bytes of a parameter's argument.
fn width(ty: Type) -> usize {
    match ty {
        Type::Wide => 16,
        Type::Long | Type::Double | Type::Input | Type::Output => 8,
        _ => 4,
    }
}

/// Which parameters are the kernel's arguments.
struct Layout<'a> {
    spec: &'a KernelSpec,
    /// The scalars from this parameter on are among the constants.
    first_spilled: usize,
    bytes: usize,
}

impl<'a> Layout<'a> {
    fn of(spec: &'a KernelSpec) -> Self {
        let size = |ty| width(ty).next_multiple_of(8);
        let mut bytes = spec.parameters.iter().map(|parameter| size(parameter.ty)).sum();
        let mut first_spilled = spec.parameters.len();
        for (number, parameter) in spec.parameters.iter().enumerate().rev() {
            if bytes > ARGUMENT_BYTES && !is_buffer(parameter.ty) {
                (bytes, first_spilled) = (bytes - size(parameter.ty), number);
            }
        }
        Self { spec, first_spilled, bytes }
    }

    fn is_spilled(&self, number: usize) -> bool {
        number >= self.first_spilled && !is_buffer(self.spec.parameters[number].ty)
    }

    fn spills(&self) -> bool {
        self.first_spilled < self.spec.parameters.len()
    }

    fn has_constants(&self) -> bool {
        self.spills() || self.spec.parameters.iter().any(|parameter| parameter.ty == Type::Table)
    }
}

/// The program whose kernel `pipeline` is the spec.
pub fn source(spec: &KernelSpec) -> ProgramSource {
    let mut printer = Printer {
        spec,
        body: String::new(),
        depth: 1,
        elements: vec![None; spec.parameters.len()],
        declared: vec![false; spec.registers.len()],
        step_labels: Vec::new(),
        labels: 0,
    };
    printer.kernel();
    let generated = printer.head() + &printer.body + "}\n";
    let (preamble, files) = (spec.preamble.clone(), files_of(spec.libraries()));
    ProgramSource { preamble, files, generated, most_registers: None }
}

struct Printer<'a> {
    spec: &'a KernelSpec,
    body: String,
    depth: usize,
    /// What each buffer is an array of: whatever its first use takes it for.
    elements: Vec<Option<&'static str>>,
    declared: Vec<bool>,
    /// For each open loop, the number of the label before its step, if it has one.
    step_labels: Vec<Option<usize>>,
    labels: usize,
}

impl Printer<'_> {
    /// The kernel's declaration, once its body has shown what the buffers hold.
    fn head(&self) -> String {
        let (spec, layout) = (self.spec, Layout::of(self.spec));
        let (mut head, mut parameters) = (String::new(), vec!["const uint skip".to_owned()]);
        let mut places = (0..).step_by(SPILLED_BYTES);
        for (number, parameter) in spec.parameters.iter().enumerate() {
            let (name, element) =
                (self.parameter(number), self.elements[number].unwrap_or("uchar"));
            let scalar =
                c_type(if parameter.ty == Type::Table { Type::Uint } else { parameter.ty });
            match parameter.ty {
                Type::Input => parameters.push(format!("global const {element}* restrict {name}")),
                Type::Output => parameters.push(format!("global {element}* {name}")),
                _ if layout.is_spilled(number) => {
                    let place = format!("constants + spilled + {}", places.next().unwrap_or(0));
                    let _ = writeln!(head, "#define {name} (*(global const {scalar}*)({place}))");
                }
                _ => parameters.push(format!("const {scalar} {name}")),
            }
        }
        let flags =
            if spec.sink.takes_neighbours { "global uint* flags" } else { "global uchar* flags" };
        let others = [
            (layout.spills(), "const uint spilled"),
            (layout.has_constants(), "global const uchar* restrict constants"),
            (spec.sink.flags_rows, flags),
            (spec.sink.local_slots.is_some(), "LOCAL_CELLS"),
        ];
        parameters.extend(others.into_iter().filter(|other| other.0).map(|other| other.1.into()));
        let parameters = parameters.join(",\n                ");
        format!(
            "{head}// {}\nKERNEL pipeline(ROWS,\n                {parameters}) {{\n",
            spec.title
        )
    }

    fn kernel(&mut self) {
        let spec = self.spec;
        let barrier = spec.sink.local_slots.map(|_| "barrier(CLK_LOCAL_MEM_FENCE);");
        if let Some(slots) = spec.sink.local_slots {
            let has_owners = slots == LocalSlots::Frequent;
            self.line(format!(
                "const local_cells cells = cells_in(memory, places, copies, stride, {has_owners});"
            ));
        }
        self.block(&spec.setup);
        barrier.inspect(|barrier| self.line(barrier));
        self.rows();
        let fails = |statement: &_| matches!(statement, Statement::Leave { exit: Exit::Fail, .. });
        if spec.statements().any(fails) {
            self.line("failed:;");
        }
        barrier.inspect(|barrier| self.line(barrier));
        self.block(&spec.finish);
    }

    /// The loop over the rows. A work-item stores the flags of its neighbouring rows as one word.
    fn rows(&mut self) {
        let (flags_rows, items) = (self.spec.sink.flags_rows, items_per_thread(self.spec));
        if items == 1 && !flags_rows {
            self.open("FOR_EACH_ROW(i)");
            self.row();
            return self.close();
        }
        self.open(format!("FOR_EACH_FIRST(first, {items})"));
        if flags_rows {
            self.line("uint passed = 0;");
        }
        self.open(format!("FOR_EACH_NEIGHBOUR(i, first, {items})"));
        self.row();
        if flags_rows {
            self.line("passed |= 1u << 8 * (i - first);");
        }
        self.close();
        if flags_rows {
            self.line(format!("flags[first / {items}] = passed;"));
        }
        self.close();
    }

    fn row(&mut self) {
        self.line("const uint row = skip + i;");
        self.block(&self.spec.row);
    }

    fn block(&mut self, block: &Block) {
        block.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Instruction { action, operands, result } => {
                let code = self.instruction(*action, operands);
                match *result {
                    Some(result) => {
                        self.line(format!("const {} = {code};", self.declaration(result)))
                    }
                    None => self.line(format!("{code};")),
                }
            }
            Statement::Set { variable, value } => {
                let is_declared = std::mem::replace(&mut self.declared[*variable], true);
                let target = if is_declared {
                    self.register(*variable)
                } else {
                    self.declaration(*variable)
                };
                self.line(format!("{target} = {};", self.value(*value, value.ty)));
            }
            Statement::If { condition, body } => {
                self.open(format!("if ({})", self.condition(*condition)));
                self.block(body);
                self.close();
            }
            Statement::Loop { body, step } => self.repeat(body, step),
            Statement::Leave { exit, condition } => {
                let jump = match (exit, self.step_labels.last()) {
                    (Exit::Continue, Some(Some(label))) => format!("goto step{label};"),
                    (Exit::Continue, _) => "continue;".to_owned(),
                    (Exit::Break, _) => "break;".to_owned(),
                    (Exit::Fail, _) => "goto failed;".to_owned(),
                };
                match *condition {
                    Condition { operand: Operand::TRUE, expected: true } => self.line(jump),
                    _ => self.line(format!("if ({}) {jump}", self.condition(*condition))),
                }
            }
        }
    }

    fn repeat(&mut self, body: &Block, step: &Block) {
        self.labels += 1;
        let label = (!step.is_empty()).then_some(self.labels);
        self.step_labels.push(label);
        self.open("for (;;)");
        self.block(body);
        if let Some(label) = label {
            self.line(format!("step{label}:;"));
            self.block(step);
        }
        self.close();
        self.step_labels.pop();
    }

    fn instruction(&mut self, action: Action, operands: &[Operand]) -> String {
        match action {
            Action::Builtin(opcode) => {
                let definition = opcode.definition();
                let open = definition.open_type(operands.iter().map(|operand| operand.ty));
                let code = |(takes, operand): (&Takes, &Operand)| match takes.value_type(open) {
                    Some(ty) => self.value(*operand, ty),
                    None => self.pointer(*operand, *takes),
                };
                expand(definition, definition.operands.iter().zip(operands).map(code))
            }
            Action::Call(number) => {
                let code = |operand: &Operand| match self.value(*operand, operand.ty) {
                    text if operand.ty == Type::Text => format!("{text}.bytes, {text}.length"),
                    number => number,
                };
                let name = KernelSpec::function_name(number);
                format!("{name}({})", operands.iter().map(code).join(", "))
            }
        }
    }

    fn condition(&self, Condition { operand, expected }: Condition) -> String {
        format!("{}{}", if expected { "" } else { "!" }, self.value(operand, Type::Bool))
    }

    /// The code for `operand`, as a value of type `wanted`.
    fn value(&self, operand: Operand, wanted: Type) -> String {
        let (name, declared) = match operand.source {
            Source::Constant(value) => return constant(value, wanted),
            Source::Parameter(number) => (self.parameter(number), self.spec.parameters[number].ty),
            Source::Register(number) => (self.register(number), self.spec.registers[number].ty),
            Source::Position => ("i".to_owned(), Type::Uint),
            Source::Row => ("row".to_owned(), Type::Uint),
        };
        let types = [declared, operand.ty, wanted].into_iter().dedup().skip(1);
        types.fold(name, |code, ty| format!("({}){code}", c_type(ty)))
    }

    fn pointer(&mut self, operand: Operand, takes: Takes) -> String {
        let (Source::Parameter(number), Takes::Reads(element) | Takes::Writes(element)) =
            (operand.source, takes)
        else {
            unreachable!("the builder has checked the operands");
        };
        let (name, c_type) = (self.parameter(number), c_type_taken(takes, operand.ty));
        if operand.ty == Type::Table {
            format!("(({c_type})(constants + {name}))")
        } else if *self.elements[number].get_or_insert(element) == element {
            name
        } else {
            format!("(({c_type}){name})")
        }
    }

    /// The underscore keeps its name apart from every register's.
    fn parameter(&self, number: usize) -> String {
        format!("{}_{number}", self.spec.parameters[number].name)
    }

    fn register(&self, number: usize) -> String {
        format!("{}{number}", self.spec.registers[number].name)
    }

    fn declaration(&self, register: usize) -> String {
        format!("{} {}", c_type(self.spec.registers[register].ty), self.register(register))
    }

    fn line(&mut self, line: impl AsRef<str>) {
        let _ = writeln!(self.body, "{:indent$}{}", "", line.as_ref(), indent = 4 * self.depth);
    }

    fn open(&mut self, header: impl AsRef<str>) {
        self.line(format!("{} {{", header.as_ref()));
        self.depth += 1;
    }

    fn close(&mut self) {
        self.depth -= 1;
        self.line("}");
    }
}

fn constant(value: i64, ty: Type) -> String {
    match ty {
        Type::Bool => (value != 0).to_string(),
        Type::Uint if value == i64::from(u32::MAX) => "NO_ROW".to_owned(),
        Type::Uint => format!("{}u", value as u32),
        Type::Long => format!("{value}L"),
        Type::Wide => format!("WIDE({value})"),
        Type::Float | Type::Double => "0.0".to_owned(),
        _ => value.to_string(),
    }
}
