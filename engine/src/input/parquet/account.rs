//! What EXPLAIN says of a fragment's Parquet scans: which side decodes each column, and why.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::FieldRef;
use lanesql_gpu_ops::Error;
use parking_lot::Mutex;

use crate::plans::Plan;

/// One for each table, by its name. Clones share them.
#[derive(Debug, Clone, Default)]
pub struct Accounts(Arc<Mutex<BTreeMap<String, Account>>>);

#[derive(Debug, Default)]
struct Account {
    /// Those that were read, and those that there were.
    row_groups: Option<(usize, usize)>,
    /// Names of columns, by the reason for which the CPU decodes them. The device's have none.
    columns: BTreeMap<Option<String>, BTreeSet<String>>,
}

impl Accounts {
    pub(super) fn note_row_groups(&self, table: &str, read: usize, all: usize) {
        self.update(table, |account| {
            let counts = account.row_groups.get_or_insert_default();
            *counts = (counts.0 + read, counts.1 + all);
        });
    }

    /// The device decodes the column, unless there is an `obstacle`.
    pub(super) fn note(&self, table: &str, field: &FieldRef, obstacle: Option<&Error>) {
        let reason = obstacle.map(|error| match error {
            Error::Unsupported(why) => why.clone(),
            other => other.to_string(),
        });
        self.update(table, |account| {
            account.columns.entry(reason).or_default().insert(field.name().clone());
        });
    }

    /// DataFusion's reader decodes all columns of `scan`.
    pub fn note_all(&self, table: &str, scan: &Plan, obstacle: &Error) {
        scan.schema().fields().iter().for_each(|field| self.note(table, field, Some(obstacle)));
    }

    pub fn lines(&self) -> Vec<String> {
        let accounts = self.0.lock();
        accounts.iter().map(|(table, account)| format!("parquet {table}: {account}")).collect()
    }

    fn update(&self, table: &str, change: impl FnOnce(&mut Account)) {
        change(self.0.lock().entry(table.to_owned()).or_default());
    }
}

/// `row_groups=2 of 9, device=[a, b], cpu=[c] (codec BROTLI has no kernel)`
impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row_groups = self.row_groups.map(|(read, all)| format!("row_groups={read} of {all}"));
        let sides = self.columns.iter().map(|(reason, names)| {
            let names = Vec::from_iter(names.iter().map(String::as_str)).join(", ");
            match reason {
                Some(reason) => format!("cpu=[{names}] ({reason})"),
                None => format!("device=[{names}]"),
            }
        });
        f.write_str(&Vec::from_iter(row_groups.into_iter().chain(sides)).join(", "))
    }
}
