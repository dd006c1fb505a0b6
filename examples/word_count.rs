//! Counts words: those of a few lines, or of the text files that the argument names.
//!
//! Run it with `cargo run --release --example word_count -- 'books/*.txt'`.

use lanesql::dataset::{Dataset, lit};
use lanesql::{Result, Session};

pub(crate) const TEXT: &str = "\
It was the best of times, it was the worst of times,
it was the age of wisdom, it was the age of foolishness";

pub(crate) fn count_words(lines: &Dataset<String>) -> Dataset<(String, u64)> {
    lines
        .flat_map(|line| line.to_lowercase().words())
        .map(|word| (word, lit(1_u64)))
        .reduce_by_key(|a, b| a + b)
}

#[tokio::main]
async fn main() -> Result<()> {
    let session = Session::new();
    let lines = match std::env::args().nth(1) {
        Some(path) => session.read_lines(path).await?,
        None => session.dataset(TEXT.lines().map(String::from)),
    };
    for (word, count) in count_words(&lines).top_by(10, |(_, count)| count).collect().await? {
        println!("{count:>8} {word}");
    }
    Ok(())
}
