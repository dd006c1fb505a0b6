//! What the replacement of `regexp_replace` means.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// A way to read a replacement. Both take `\1` and `\\1` for a group.
#[derive(Debug, Clone, Copy)]
pub enum Reading {
    /// DataFusion's, in which `$1` and `$name` are groups too.
    Stock,
    /// That of PostgreSQL and DuckDB: `$` is itself, a group has one digit, and `\\` is a backslash.
    Sql,
}

impl Reading {
    /// `replacement` as the `regex` crate takes it. DataFusion leaves such a template as it is.
    pub fn template(self, replacement: &str) -> String {
        static SPECIAL: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            [r"\\{1,2}([0-9]+)", r"\\{1,2}([0-9])|\\\\|\$"]
                .map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
        });
        let rewrite = |found: &Captures| match (found.get(1), &found[0]) {
            (Some(group), _) => format!("${{{}}}", group.as_str()),
            (_, "$") => "$$".to_owned(),
            _ => r"\".to_owned(),
        };
        SPECIAL[self as usize].replace_all(replacement, rewrite).into_owned()
    }
}
