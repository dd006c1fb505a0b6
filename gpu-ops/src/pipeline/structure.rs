//! The structure of a graph of pipelines, which gives its fingerprint and shows which parts repeat.

use std::mem::discriminant;

use super::{Aggregation, Operation, Pipeline, Source};
use crate::expr::{Constants, Structure};
use crate::{Device, Expr};

impl Pipeline {
    /// A hash of the structure of this pipeline, of those that feed it, and of `outputs`.
    ///
    /// Two plannings of one query have the same fingerprint, even if their literals, lists, patterns
    /// and limits differ. An input counts by its name, and by the positions, names and types of the
    /// columns that are scanned.
    pub fn fingerprint(&self, outputs: &[Expr]) -> u64 {
        self.structure(outputs).fingerprint()
    }

    /// Whether its first run waits for the compiler, because the device has no interpreter for one of its
    /// functions. A device that is not known yet is taken to have both.
    pub fn needs_compiler(&self, outputs: &[Expr], device: Option<&Device>) -> bool {
        let structure = self.structure(outputs);
        structure.has_opencl_c
            || structure.has_long_function && device.is_some_and(|own| !own.has_full_interpreter())
    }

    fn structure(&self, outputs: &[Expr]) -> Structure {
        let mut structure = Structure::new(Constants::Ignored);
        self.add_to(&mut structure);
        structure.add_exprs(outputs);
        structure
    }

    fn add_to(&self, structure: &mut Structure) {
        self.source.add_to(structure);
        structure.add(self.operations.len());
        for operation in &self.operations {
            structure.add(discriminant(&**operation));
            match &**operation {
                Operation::Filter(condition) => structure.add_expr(condition),
                Operation::Define(column, expr) => structure.add_exprs([column, expr]),
                Operation::Expand(expansion) => {
                    structure.add_expr(&expansion.list);
                    structure.add_exprs(&expansion.columns);
                }
                Operation::Probe(right, join) => {
                    right.add_to(structure);
                    join.add_to(structure);
                }
            }
        }
    }
}

impl Aggregation {
    /// Bytes that are equal for two aggregations only if those give the same groups. Every input
    /// beneath it must have a [source id](crate::Input::source_id).
    pub(super) fn exact_structure(&self) -> Vec<u8> {
        let mut structure = Structure::new(Constants::Compared);
        self.add_to(&mut structure);
        structure.into_bytes()
    }

    fn add_to(&self, structure: &mut Structure) {
        self.input.add_to(structure);
        self.grouping.add_to(structure);
    }
}

impl Source {
    fn add_to(&self, structure: &mut Structure) {
        structure.add(discriminant(self));
        match self {
            Self::Scan(input, columns) => {
                structure.add(columns.len());
                for (position, column) in columns {
                    structure.add(position);
                    structure.add_expr(column);
                }
                if structure.compares_constants() {
                    return structure.add(input.source_id());
                }
                let schema = input.schema();
                structure.add(input.name());
                for field in columns.iter().map(|(position, _)| schema.field(*position)) {
                    structure.add((field.name(), field.data_type()));
                }
            }
            Self::Groups(aggregation) => aggregation.add_to(structure),
            Self::Ordered(input, ordering) => {
                input.add_to(structure);
                ordering.add_to(structure);
            }
            Self::Marked { left, right, join } => {
                left.add_to(structure);
                right.add_to(structure);
                join.add_to(structure);
            }
            Self::Running(input, running) => {
                input.add_to(structure);
                running.add_to(structure);
            }
            Self::Window(input, windowing) => {
                input.add_to(structure);
                windowing.window.add_to(structure);
            }
            Self::Host(input, call) => {
                input.add_to(structure);
                call.add_to(structure);
            }
            Self::Union(inputs, union) => {
                structure.add(inputs.len());
                inputs.iter().for_each(|input| input.add_to(structure));
                union.add_to(structure);
            }
        }
    }
}
