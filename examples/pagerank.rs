//! Ranks pages by the links between them. The ranks stay where they are computed, round after round.

use lanesql::dataset::{Dataset, lit};
use lanesql::{Result, Session};

pub(crate) const DAMPING: f32 = 0.85;

/// For each page, its number of links and its rank.
pub(crate) type Pages = Dataset<(u32, (f32, f32))>;

/// The pages that have links, each with the rank 1.
pub(crate) async fn start(links: &Dataset<(u32, u32)>) -> Result<Pages> {
    links.count_by_key().map_values(|count| (count.cast::<f32>(), lit(1.0_f32))).cache().await
}

/// Each page shares its rank out among those that it links to.
pub(crate) async fn improve(links: &Dataset<(u32, u32)>, pages: &Pages) -> Result<Pages> {
    let shares = pages.map_values(|(count, rank)| rank / count).cache().await?;
    let received =
        links.join(&shares).map(|(_, (to, share))| (to, share)).reduce_by_key(|a, b| a + b);
    let ranked = pages.left_join(&received).map_values(|((count, _), received)| {
        (count, 1.0 - DAMPING + DAMPING * received.unwrap_or(lit(0.0)))
    });
    ranked.cache().await
}

/// Each of `pages` links to four others, most often to those with low numbers.
pub(crate) fn sample(session: &Session, pages: u32) -> Dataset<(u32, u32)> {
    session.range(0..4 * pages).map(|link| (link / 4, link * 7919 % pages / (1 + link % 5)))
}

#[tokio::main]
async fn main() -> Result<()> {
    let links = sample(&Session::new(), 100_000).cache().await?;
    let mut pages = start(&links).await?;
    for _ in 0..10 {
        pages = improve(&links, &pages).await?;
    }
    for (page, (_, rank)) in pages.top_by(5, |(_, (_, rank))| rank).collect().await? {
        println!("page {page:>6} has rank {rank:.3}");
    }
    Ok(())
}
