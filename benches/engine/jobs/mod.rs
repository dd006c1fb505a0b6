//! The examples' jobs against Rayon, on the same data. Each pair of results is compared too.

mod inputs;
mod with_rayon;

use std::sync::Arc;
use std::time::Instant;

use arrow::array::{ArrayRef, Float32Array, RecordBatch, UInt32Array};
use clap::{Args, ValueEnum};
use lanesql::Session;
use lanesql::dataset::{Data, Dataset};

use crate::{Result, compiling, median};

macro_rules! examples {
    ($($name:ident $path:literal),*) => {$(
        #[allow(dead_code, reason = "only its job is used")]
        #[path = $path]
        mod $name;
    )*};
}

examples!(
    histogram "../../../examples/histogram.rs",
    kmeans "../../../examples/kmeans.rs",
    nbody "../../../examples/nbody.rs",
    pagerank "../../../examples/pagerank.rs",
    word_count "../../../examples/word_count.rs"
);

const BINS: u32 = 256;
const CENTRES: usize = 16;
const LINKS_PER_PAGE: usize = 10;

#[derive(Args)]
pub struct Options {
    /// The jobs to run
    #[arg(value_enum, default_values = ["histogram", "kmeans", "pagerank", "nbody", "word-count"])]
    jobs: Vec<Job>,
    /// The inputs' sizes, as a share of the full ones
    #[arg(long, default_value = "1")]
    scale: f64,
    /// Timed iterations of each, after two that are not
    #[arg(long, default_value = "7")]
    runs: usize,
    /// Also write a line to stderr for each command of lanesql's last iteration
    #[arg(long)]
    spans: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Job {
    Histogram,
    Kmeans,
    Pagerank,
    Nbody,
    WordCount,
}

/// What was run, and the median milliseconds of lanesql and of Rayon.
type Row = (String, f64, f64);

pub async fn run(options: &Options) -> Result<()> {
    let device = lanesql::Device::best()?;
    println!("{} against {} threads\n", device.info().name, rayon::current_num_threads());
    println!("| Job | lanesql ms | Rayon ms | Speed-up |\n|---|--:|--:|--:|");
    for job in &options.jobs {
        let session = compiling().build();
        let size = |full: f64| (full * options.scale) as usize;
        let (name, ours, theirs) = match job {
            Job::Histogram => options.histogram(&session, size(1e9)).await?,
            Job::Kmeans => options.kmeans(&session, size(1e8)).await?,
            Job::Pagerank => options.pagerank(&session, size(1e8)).await?,
            Job::Nbody => options.nbody(&session, (1e5 * options.scale.sqrt()) as u32).await?,
            Job::WordCount => options.word_count(&session, size(1e9)).await?,
        };
        println!("| {name} | {ours:.1} | {theirs:.1} | {:.1}x |", theirs / ours);
    }
    Ok(())
}

async fn cached<T: Data>(session: &Session, columns: Vec<ArrayRef>) -> Result<Dataset<T>> {
    let batch = RecordBatch::try_from_iter(["x", "y"].into_iter().zip(columns))?;
    Ok(session.read_batches(vec![batch]).cache().await?)
}

fn agree(job: &str, mut pairs: impl Iterator<Item = (f64, f64)>, tolerance: f64) -> Result<()> {
    match pairs.find(|(a, b)| (a - b).abs() > tolerance * b.abs().max(1.0) || a.is_nan()) {
        Some((ours, theirs)) => Err(format!("{job} gives {ours}, but {theirs} with Rayon").into()),
        None => Ok(()),
    }
}

impl Options {
    async fn time(&self, mut iteration: impl AsyncFnMut() -> Result<()>) -> Result<f64> {
        let mut times = Vec::new();
        for run in 0..self.runs + 2 {
            let timeline = (self.spans && run > self.runs).then(lanesql::Timeline::record);
            let start = Instant::now();
            iteration().await?;
            times.push(start.elapsed().as_secs_f64() * 1e3);
            for span in timeline.into_iter().flat_map(lanesql::Timeline::finish) {
                eprintln!(
                    "{:?} {} {} {:?}",
                    span.start - start,
                    span.lane,
                    span.name,
                    span.duration
                );
            }
        }
        Ok(median(times.split_off(2)))
    }

    async fn time_rayon(&self, mut iteration: impl FnMut()) -> Result<f64> {
        self.time(async || {
            iteration();
            Ok(())
        })
        .await
    }

    async fn histogram(&self, session: &Session, count: usize) -> Result<Row> {
        let values = Float32Array::from(inputs::floats(count, 1));
        let dataset = cached(session, vec![Arc::new(values.clone())]).await?;
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        let time = self
            .time(async || {
                ours = histogram::histogram(&dataset, 0.0, 1.0, BINS).await?;
                Ok(())
            })
            .await?;
        let rayon =
            self.time_rayon(|| theirs = with_rayon::histogram(values.values(), 0.0, 1.0)).await?;
        agree("histogram", ours.iter().zip(&theirs).map(|(&a, &b)| (a as f64, b as f64)), 0.0)?;
        Ok((format!("Histogram of {count:e} values in {BINS} bins"), time, rayon))
    }

    async fn kmeans(&self, session: &Session, count: usize) -> Result<Row> {
        let [xs, ys] = [1, 2].map(|seed| Float32Array::from(inputs::floats(count, seed)));
        let points = cached(session, vec![Arc::new(xs.clone()), Arc::new(ys.clone())]).await?;
        let mut ours: [_; CENTRES] =
            std::array::from_fn(|i| kmeans::Point { x: xs.value(i), y: ys.value(i) });
        let mut theirs = ours;
        let time = self.time(async || Ok(kmeans::improve(&points, &mut ours).await?)).await?;
        let rayon =
            self.time_rayon(|| with_rayon::kmeans(xs.values(), ys.values(), &mut theirs)).await?;
        agree("k-means", ours.iter().zip(&theirs).map(|(a, b)| (a.x.into(), b.x.into())), 1e-4)?;
        Ok((format!("K-means of {count:e} points with {CENTRES} centres"), time, rayon))
    }

    async fn pagerank(&self, session: &Session, count: usize) -> Result<Row> {
        let (from, to) = inputs::links(count, count / LINKS_PER_PAGE);
        let mut graph = with_rayon::Graph::new(&from, &to, count / LINKS_PER_PAGE);
        let columns =
            [from.clone(), to].map(|pages| Arc::new(UInt32Array::from(pages)) as ArrayRef);
        let links = pagerank::weighted(&cached(session, columns.to_vec()).await?).await?;
        let mut pages = session.dataset([]);
        let time = self
            .time(async || {
                pages = pagerank::improve(&links, &pages).await?;
                Ok(())
            })
            .await?;
        let rayon = self.time_rayon(|| graph.improve()).await?;
        let ours = pages.map_values(pagerank::rank).collect().await?.into_iter();
        agree(
            "PageRank",
            ours.map(|(page, rank)| (rank.into(), graph.ranks[page as usize].into())),
            1e-4,
        )?;
        Ok((format!("PageRank over {count:e} links"), time, rayon))
    }

    async fn nbody(&self, session: &Session, count: u32) -> Result<Row> {
        let mut theirs = nbody::sample(count);
        let mut ours = session.dataset(theirs.clone()).cache().await?;
        let time = self
            .time(async || {
                ours = nbody::advance(&ours, 0.01).await?;
                Ok(())
            })
            .await?;
        let rayon = self.time_rayon(|| with_rayon::nbody(&mut theirs, 0.01)).await?;
        let ours = ours.collect().await?;
        agree(
            "n-body",
            ours.iter().zip(&theirs).map(|(a, b)| (a.position[0], b.position[0])),
            1e-9,
        )?;
        Ok((format!("N-body with {count:e} bodies"), time, rayon))
    }

    async fn word_count(&self, session: &Session, bytes: usize) -> Result<Row> {
        session.sql("SET gpu.cache = false").await?;
        let text = inputs::text(bytes);
        let batch = |lines| RecordBatch::try_from_iter([("line", Arc::new(lines) as ArrayRef)]);
        let lines =
            session.read_batches(text.iter().cloned().map(batch).collect::<Result<_, _>>()?);
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        let time = self
            .time(async || {
                ours = word_count::count_words(&lines)
                    .top_by(100, |(word, count)| (count, word))
                    .collect()
                    .await?;
                Ok(())
            })
            .await?;
        let rayon = self.time_rayon(|| theirs = with_rayon::top_words(&text, 100)).await?;
        (ours == theirs).then_some(()).ok_or("the word counts differ")?;
        Ok((format!("Word count over {bytes:e} bytes, upload included"), time, rayon))
    }
}
