//! Files from other writers. `tests/written/write.py` makes them.

use std::path::Path;

use super::File;
use crate::device::job;

fn check_files_of(writer: &str, count: usize) {
    let (job, folder) = (job(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/written"));
    let mut paths = Vec::from_iter(folder.read_dir().unwrap().map(|entry| entry.unwrap().path()));
    paths.retain(|path| path.file_name().unwrap().to_string_lossy().starts_with(writer));
    assert_eq!(paths.len(), count);
    for path in paths {
        let file = File::new(std::fs::read(&path).unwrap());
        for (column, field) in file.footer.schema().fields().iter().enumerate() {
            println!("{} {}", path.display(), field.name());
            assert_eq!(file.check(&job, column).len(), 300);
        }
    }
}

#[test]
fn files_of_pyarrow_are_read() {
    check_files_of("pyarrow", 5);
}

#[test]
fn files_of_duckdb_are_read() {
    check_files_of("duckdb", 3);
}

#[test]
fn files_of_polars_are_read() {
    check_files_of("polars", 3);
}
