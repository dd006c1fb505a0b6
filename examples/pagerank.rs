//! Ranks pages by the links between them. The ranks stay where they are computed, round after round.

use lanesql::dataset::{Dataset, Val, lit};
use lanesql::{Result, Session};

pub(crate) const DAMPING: f32 = 0.85;

/// The ranks of this many pages fit a GPU's cache.
const BLOCK: u32 = 1 << 22;

/// From a page: where a link leads, and the share of the page's rank that it carries.
pub(crate) type Links = Dataset<(u32, (u32, f32))>;

/// For each page that has links to it, the sum of what those carry.
pub(crate) type Received = Dataset<(u32, f32)>;

/// In an order that reads one block of ranks at a time, and adds to one page after another.
pub(crate) async fn weighted(links: &Dataset<(u32, u32)>) -> Result<Links> {
    let counted = links.join(&links.count_by_key());
    counted
        .map_values(|(to, count)| (to, 1.0 / count.cast::<f32>()))
        .sort_by_key(|(from, (to, _))| (from / BLOCK, to))
        .cache()
        .await
}

pub(crate) fn rank(received: Val<f32>) -> Val<f32> {
    1.0 - DAMPING + DAMPING * received
}

/// Each page shares its rank out among those that it links to.
pub(crate) async fn improve(links: &Links, received: &Received) -> Result<Received> {
    links
        .left_join(received)
        .map(|(_, ((to, share), received))| (to, share * rank(received.unwrap_or(lit(0.0)))))
        .reduce_by_key(|a, b| a + b)
        .cache()
        .await
}

/// Each of `pages` links to four others, most often to those with low numbers.
pub(crate) fn sample(session: &Session, pages: u32) -> Dataset<(u32, u32)> {
    session.range(0..4 * pages).map(|link| (link / 4, link * 7919 % pages / (1 + link % 5)))
}

#[tokio::main]
async fn main() -> Result<()> {
    let session = Session::new();
    let links = weighted(&sample(&session, 100_000)).await?;
    let mut received = session.dataset([]);
    for _ in 0..30 {
        received = improve(&links, &received).await?;
    }
    for (page, rank) in received.map_values(rank).top_by(5, |(_, rank)| rank).collect().await? {
        println!("page {page:>6} has rank {rank:.3}");
    }
    Ok(())
}
