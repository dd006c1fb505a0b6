//! Tells the program's own commands from SQL, as the lines of a script arrive.

use lanesql::script::{Splitter, Statement};

#[derive(Debug, PartialEq)]
pub enum Piece {
    Sql(Statement),
    /// A line such as `.tables`, without its point.
    Command(String),
}

/// The pieces that end in `line`. A line is a command only between statements.
pub fn pieces(splitter: &mut Splitter, line: &str) -> Vec<Piece> {
    match line.trim().strip_prefix('.') {
        Some(command) if command.starts_with(char::is_alphabetic) && !splitter.is_open() => {
            splitter.skip(line);
            vec![Piece::Command(command.to_owned())]
        }
        _ => splitter.add(line).into_iter().map(Piece::Sql).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_a_line_between_statements() {
        let (mut splitter, script) = (Splitter::default(), "-- it's\n.mode csv\nselect t\n.a;\n");
        let found = script.split_inclusive('\n').flat_map(|line| pieces(&mut splitter, line));
        let statement = Statement { sql: "select t\n.a".to_owned(), line: 3 };
        assert_eq!(
            Vec::from_iter(found),
            [Piece::Command("mode csv".to_owned()), Piece::Sql(statement)]
        );
    }
}
