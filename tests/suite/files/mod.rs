//! Files as tables, and tables as files.

mod blocks;
mod copy;
mod csv;
mod damage;
mod folders;
mod formats;
mod json;
mod remote;
mod round_trip;

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use crate::runtimes::interpreting;
use lanesql::{Mode, Session};
use tempfile::TempDir;

use crate::results::{assert_contains, lines};

/// A session and a folder, which `@` stands for in SQL and in what comes back.
pub struct Desk {
    pub session: Session,
    folder: TempDir,
    notes: Arc<Mutex<Vec<String>>>,
}

impl Desk {
    pub fn new() -> Self {
        Self::in_mode(Mode::Off)
    }

    fn in_mode(mode: Mode) -> Self {
        let notes = Arc::<Mutex<Vec<_>>>::default();
        let heard = notes.clone();
        let hear = move |note: &str| heard.lock().unwrap().push(note.to_owned());
        let session = interpreting().with_mode(mode).with_notes(hear).build();
        Self { session, folder: TempDir::new().unwrap(), notes }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// What is in a folder, hidden or not.
    pub fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names =
            Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
        names.sort();
        names
    }

    fn prefix(&self) -> String {
        format!("'{}/", self.folder.path().display())
    }

    fn shortened(&self, text: &str) -> String {
        text.replace(&self.prefix()[1..], "@")
    }

    /// The columns' names, and then the rows.
    async fn attempt(&self, sql: &str) -> lanesql::Result<Vec<String>> {
        let rows = self.session.sql(&sql.replace("'@", &self.prefix())).await?;
        let names = Vec::from_iter(rows.schema().fields().iter().map(|field| field.name().clone()));
        let all = [vec![names.join("|")], lines(&rows.collect().await?)].concat();
        Ok(all.iter().map(|line| self.shortened(line)).collect())
    }

    pub async fn run(&self, sql: &str) -> Vec<String> {
        self.attempt(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    pub async fn fails(&self, sql: &str, message: &str) {
        match self.attempt(sql).await {
            Ok(rows) => panic!("{sql} gave {rows:?}"),
            Err(error) => assert_contains(&self.shortened(&error.to_string()), message),
        }
    }

    /// Those since this was last called.
    fn notes(&self) -> String {
        self.shortened(&std::mem::take(&mut *self.notes.lock().unwrap()).join("\n"))
    }
}
