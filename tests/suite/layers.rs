//! Within each crate, no top-level modules import each other in a circle. Cargo sees to that between crates.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

const CRATES: [&str; 5] = ["gpu-ops", "engine", "sql/files", "sql/cluster", "sql"];

/// Each module, with those that it imports.
type Imports = BTreeMap<String, BTreeSet<String>>;

#[test]
fn modules_form_layers() {
    for folder in CRATES {
        let imports = imports_of(&Path::new(folder).join("src"));
        assert!(imports.values().any(|used| !used.is_empty()), "{folder} has no imports");
        assert_eq!(in_circles(imports), Imports::new(), "in {folder}");
    }
}

#[test]
fn a_circle_is_found() {
    let sources = [
        ("top", "use crate::a::A;"),
        ("a", "use crate::{b::{X, top}, Y};"),
        ("b", "fn f() { crate::a::g() } // crate::top"),
    ];
    let imports = |(name, code): (&str, &str)| (name.to_owned(), paths_from_root(code));
    assert_eq!(Vec::from_iter(in_circles(sources.map(imports).into()).into_keys()), ["a", "b"]);
}

/// What is left once the modules that use none of the others, or that none uses, have been peeled off.
fn in_circles(mut imports: Imports) -> Imports {
    loop {
        let before = imports.clone();
        imports.retain(|module, used| {
            used.retain(|other| other != module && before.contains_key(other));
            !used.is_empty() && before.values().any(|theirs| theirs.contains(module))
        });
        if imports == before {
            return imports;
        }
    }
}

fn imports_of(source: &Path) -> Imports {
    let root = std::fs::read_to_string(source.join("lib.rs")).unwrap();
    // A name that the root exports belongs to the module that it comes from.
    let exports = root.split("pub use ").skip(1).flat_map(|export| {
        let mut names = words(export.split(';').next().unwrap());
        let module = names.next().unwrap();
        names.map(move |name| (name, module))
    });
    let homes: BTreeMap<_, _> = exports.collect();
    let modules = source.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let imports =
        modules.filter(|path| !path.ends_with("lib.rs") && !path.ends_with("bin")).map(|path| {
            let used = files_under(&path).into_iter().flat_map(|file| {
                let code = std::fs::read_to_string(file).unwrap();
                paths_from_root(code.split("#[cfg(test)]\nmod tests {").next().unwrap())
            });
            let is_module = |name: &str| {
                source.join(name).exists() || source.join(format!("{name}.rs")).exists()
            };
            let home = |name: String| match homes.get(&*name) {
                Some(&home) if !is_module(&name) => home.to_owned(),
                _ => name,
            };
            (path.file_stem().unwrap().to_str().unwrap().to_owned(), used.map(home).collect())
        });
    imports.collect()
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) if path.extension() == Some("rs".as_ref()) && !path.ends_with("tests.rs") => {
            vec![path.into()]
        }
        Err(_) => Vec::new(),
    }
}

/// The first name of each path that starts with `crate::`, outside comments.
fn paths_from_root(code: &str) -> BTreeSet<String> {
    let code = Vec::from_iter(code.lines().map(|line| line.split("//").next().unwrap())).join(" ");
    let mut names = BTreeSet::new();
    for path in code.split("crate::").skip(1) {
        names.extend(words(path).next().map(str::to_owned));
        let mut depth = 0;
        for (position, character) in path.char_indices() {
            match character {
                '{' => depth += 1,
                '}' => depth -= 1,
                ',' if depth == 1 && !path[position + 1..].trim_start().starts_with('}') => {
                    names.extend(words(&path[position..]).next().map(str::to_owned));
                }
                _ => {}
            }
            if depth == 0 {
                break;
            }
        }
    }
    names
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|next: char| !next.is_alphanumeric() && next != '_').filter(|word| !word.is_empty())
}
