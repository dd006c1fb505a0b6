//! Names that the files of one table spell in different letter case.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

/// For each name that an earlier file spells otherwise, that spelling.
#[derive(Debug, Default)]
pub struct Spellings(HashMap<String, String>);

impl Spellings {
    /// Of each file's names. Two that one file has side by side stay apart in all.
    pub fn of<'a>(files: impl Iterator<Item = impl Iterator<Item = &'a String>>) -> Self {
        let (mut first, mut apart, mut others) = (HashMap::new(), HashSet::new(), HashMap::new());
        for names in files {
            let names = names.map(|name| (name.to_lowercase(), name)).collect_vec();
            apart.extend(names.iter().map(|(folded, _)| folded.clone()).duplicates());
            for (folded, name) in names {
                let first = *first.entry(folded).or_insert(name);
                others.extend((name != first).then(|| (name.clone(), first.clone())));
            }
        }
        others.retain(|name, _| !apart.contains(&name.to_lowercase()));
        Self(others)
    }

    /// The table's name for a file's column.
    pub fn of_table<'a>(&'a self, name: &'a str) -> &'a str {
        self.0.get(name).map_or(name, String::as_str)
    }

    /// Each other spelling, with the table's.
    pub fn iter(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter()
    }
}
