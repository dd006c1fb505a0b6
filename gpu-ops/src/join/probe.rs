//! The streaming side of a join: the code that looks a row up and walks its matches.

use std::sync::Arc;

use arrow::datatypes::DataType;

use super::table::JoinTable;
use crate::codegen::{Generator, Value};
use crate::device::Buffer;
use crate::pipeline::{Binding, Stage, Step};
use crate::{Expr, Result};

/// What becomes of a row, by the number of its matches.
#[derive(Debug, Clone, Copy)]
pub struct Yield {
    /// A row with none goes on, with NULL for its match.
    pub unmatched: bool,
    /// A row with several goes on once for each.
    pub every_match: bool,
}

#[derive(Debug)]
pub struct Probe {
    table: Arc<JoinTable>,
    keys: Vec<Expr>,
    residual: Option<Expr>,
    yields: Yield,
    /// The column that holds the number of the matching row.
    matched: Expr,
}

impl Probe {
    /// A probe of `table`, whose payload comes into scope in `stage`.
    pub fn bind(
        stage: &mut Stage,
        table: &Arc<JoinTable>,
        keys: &[Expr],
        residual: Option<&Expr>,
        yields: Yield,
    ) -> Result<Arc<Self>> {
        let matched = Expr::new_column("match", &DataType::UInt32)?;
        for (position, (name, column)) in table.payload.iter().enumerate() {
            let (column, row) = (column.clone(), matched.clone());
            match table.index.inlined().map(|read| read.get(position).cloned()) {
                None => stage.bind(name, Binding::Fetched { column, row }),
                Some(Some(slots)) => stage.bind(name, Binding::Inlined { column, slots, row }),
                Some(None) => {}
            }
        }
        let probe = Arc::new(Self {
            table: table.clone(),
            keys: keys.to_vec(),
            residual: residual.cloned(),
            yields,
            matched,
        });
        stage.bind(&probe.matched, Binding::Match(probe.clone()));
        Ok(probe)
    }

    /// Its step. One that neither drops nor multiplies rows has none: it runs when it is read.
    pub fn step(self: &Arc<Self>) -> Option<Step> {
        (!self.yields.unmatched || self.multiplies()).then(|| Step::Probe(self.clone()))
    }

    pub fn matched(&self) -> &Expr {
        &self.matched
    }

    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.keys.iter().chain(&self.residual)
    }

    pub fn is_optional(&self) -> bool {
        self.yields.unmatched
    }

    pub fn multiplies(&self) -> bool {
        self.chains().is_some()
    }

    pub fn most_matches(&self) -> u64 {
        if self.multiplies() { self.table.rows as u64 } else { 1 }
    }

    /// The share of rows that it is likely to keep: that which its table's pipeline kept.
    pub fn share_kept(&self) -> f64 {
        if self.multiplies() {
            return f64::MAX;
        }
        self.table.share_kept
    }

    fn chains(&self) -> Option<&Buffer> {
        self.table.index.next.as_ref().filter(|_| self.yields.every_match)
    }

    /// The rest of the kernel runs once for each row that the probe yields.
    pub fn write_step(&self, kernel: &mut Generator) -> Result<()> {
        let Some(next) = self.chains() else {
            let found = kernel.value(&self.matched)?.code;
            kernel.line(format!("if ({found} == NO_ROW) continue;"));
            return Ok(());
        };
        let found = self.write_lookup(kernel)?;
        let (next, first) = (kernel.input("next", "uint", next), kernel.name("first"));
        kernel.open(format!(
            "for (bool {first} = true; {first} || {found} != NO_ROW; {first} = false)"
        ));
        kernel.line(format!("if (!{first}) {found} = {next}[{found}];"));
        self.skip_rejected(kernel, &found)?;
        let unless_first = if self.is_optional() { format!(" && !{first}") } else { String::new() };
        kernel.line(format!("if ({found} == NO_ROW{unless_first}) break;"));
        kernel.remember(&self.matched, Generator::row_number(&found, self.is_optional()));
        Ok(())
    }

    /// The first match. Unless the probe is optional, its step has dropped the rows without one.
    pub fn write_first_match(&self, kernel: &mut Generator) -> Result<Value> {
        let found = self.write_lookup(kernel)?;
        self.skip_rejected(kernel, &found)?;
        Ok(Generator::row_number(&found, self.is_optional()))
    }

    /// Sets the mark of each row of the table that matches the current row.
    pub fn write_marking(&self, kernel: &mut Generator, marks: &Buffer) -> Result<()> {
        let marks = kernel.output("marks", "uint", marks);
        let found = self.write_lookup(kernel)?;
        if self.residual.is_none() && self.table.index.next.is_some() {
            // The first to arrive marks the whole chain, which keeps many-to-many joins linear.
            kernel.line(format!(
                "if ({found} == NO_ROW || PEEK(&{marks}[{found}]) || atomic_xchg(&{marks}[{found}], 1)) continue;"
            ));
        }
        self.open_chain(kernel, &found);
        self.residual.iter().try_for_each(|residual| kernel.keep_if(residual))?;
        kernel.line(format!("if (!PEEK(&{marks}[{found}])) atomic_xchg(&{marks}[{found}], 1);"));
        kernel.close();
        Ok(())
    }

    fn write_lookup(&self, kernel: &mut Generator) -> Result<String> {
        if self.keys.is_empty() {
            kernel.note_cost(self.table.rows as u64 * self.residual.as_ref().map_or(1, Expr::cost));
        }
        let keys = kernel.values(&self.keys)?;
        self.table.index.write_lookup(kernel, &keys)
    }

    /// Moves `found` along its chain to the first row that meets the residual condition.
    fn skip_rejected(&self, kernel: &mut Generator, found: &str) -> Result<()> {
        if let Some(residual) = &self.residual {
            self.open_chain(kernel, found);
            kernel.keep_if(residual)?;
            kernel.line("break;");
            kernel.close();
        }
        Ok(())
    }

    fn open_chain(&self, kernel: &mut Generator, found: &str) {
        let following = match &self.table.index.next {
            Some(next) => format!("{}[{found}]", kernel.input("next", "uint", next)),
            None => "NO_ROW".to_owned(),
        };
        kernel.open(format!("for (; {found} != NO_ROW; {found} = {following})"));
        kernel.remember(&self.matched, Generator::row_number(found, false));
    }
}
