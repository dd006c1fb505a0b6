//! Lists, for each word, the documents that contain it.

use lanesql::dataset::Dataset;
use lanesql::{Result, Session};

pub(crate) const DOCUMENTS: [&str; 3] =
    ["The cat sat on the mat", "The dog sat on the log", "A cat is not a dog"];

pub(crate) async fn index(documents: &Dataset<(u32, String)>) -> Result<Vec<(String, Vec<u32>)>> {
    documents
        .flat_map(|(id, text)| text.to_lowercase().words().map(|word| (word, id)))
        .distinct()
        .sort_by_key(|(_, id)| id)
        .group_by_key()
        .collect()
        .await
}

#[tokio::main]
async fn main() -> Result<()> {
    let documents = Session::new().dataset((0..).zip(DOCUMENTS.map(String::from)));
    for (word, ids) in index(&documents).await? {
        println!("{word:>4} {ids:?}");
    }
    Ok(())
}
