//! Finds visits in a log of clicks. A user's visit ends at a long enough gap between two clicks.

use lanesql::dataset::{Dataset, Sym, lit, record};
use lanesql::{Result, Session};

pub(crate) const LONGEST_GAP: i64 = 30 * 60;

record! {
    #[derive(Debug, Clone)]
    pub(crate) struct Click { pub user: String, pub second: i64 }

    #[derive(Debug, Clone, PartialEq)]
    pub(crate) struct Visit { pub user: String, pub start: i64, pub seconds: i64, pub clicks: u32 }

    /// Some consecutive clicks of one user, and the number of long gaps among them.
    struct Stretch { first: i64, last: i64, gaps: u32 }
}

pub(crate) fn visits(clicks: &Dataset<Click>) -> Dataset<Visit> {
    clicks
        .sort_by_key(|click| click.second)
        .map(|click| {
            (click.user, Sym::<Stretch> { first: click.second, last: click.second, gaps: lit(0) })
        })
        .scan_by_key(|a, b| {
            let gap = (b.first - a.last).gt(LONGEST_GAP).cast::<u32>();
            Sym::<Stretch> { first: a.first, last: b.last, gaps: a.gaps + gap + b.gaps }
        })
        // The gaps before a click are the number of its visit.
        .map(|(user, so_far)| ((user, so_far.gaps), (so_far.last, so_far.last, lit(1_u32))))
        .reduce_by_key(|a, b| (a.0.min(b.0), a.1.max(b.1), a.2 + b.2))
        .map(|((user, _), (start, end, clicks))| Sym::<Visit> {
            user,
            start,
            seconds: end - start,
            clicks,
        })
        .sort_by_key(|visit| (visit.user, visit.start))
}

pub(crate) fn sample(count: i64) -> Vec<Click> {
    let click = |i| Click { user: format!("user {}", i % 3), second: i * i * 7919 % (count * 400) };
    (0..count).map(click).collect()
}

#[tokio::main]
async fn main() -> Result<()> {
    for visit in visits(&Session::new().dataset(sample(40))).collect().await? {
        println!("{visit:?}");
    }
    Ok(())
}
