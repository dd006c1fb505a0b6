//! The time that planning takes, by stage. Nothing is run, so any device will do.

use std::path::Path;
use std::time::Instant;

use clap::Args;
use datafusion::prelude::SessionConfig;
use lanesql::{Mode, Session};

use crate::workload::{register_tpch, tpch_query};
use crate::{Result, median};

#[derive(Args)]
pub struct Options {
    #[arg(long, default_value = "10")]
    sf: f64,
    /// The processor's threads to plan for
    #[arg(long, default_value = "16")]
    threads: usize,
    #[arg(long, default_value = "31", value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
}

/// Milliseconds to a logical plan, from that to an optimized one, and from that to a physical one.
type Stages = [f64; 3];

pub async fn run(options: &Options, root: &Path) -> Result<()> {
    let config = SessionConfig::new().with_target_partitions(options.threads);
    let session = Session::builder().with_config(config).with_mode(Mode::Require).build();
    register_tpch(&session, root, options.sf).await?;
    println!("| Query | SQL, ms | Logical rules, ms | Physical plan, ms | All, ms |");
    println!("|---|--:|--:|--:|--:|");
    let mut total = Stages::default();
    for number in 1..=22 {
        let (sql, mut runs) = (tpch_query(number, options.sf)?, Vec::new());
        for _ in 0..options.runs {
            runs.push(plan(&session, &sql).await?);
        }
        let stages = std::array::from_fn(|at| median(runs.iter().map(|run| run[at]).collect()));
        print_row(&number.to_string(), stages);
        total = std::array::from_fn(|at| total[at] + stages[at]);
    }
    print_row("Total", total);
    Ok(())
}

async fn plan(session: &Session, sql: &str) -> Result<Stages> {
    let start = Instant::now();
    let (state, logical) = session.sql(sql).await?.into_parts();
    let bound = start.elapsed();
    let logical = state.optimize(&logical)?;
    let optimized = start.elapsed();
    let _physical = state.query_planner().create_physical_plan(&logical, &state).await?;
    let stages = [bound, optimized - bound, start.elapsed() - optimized];
    Ok(stages.map(|time| time.as_secs_f64() * 1e3))
}

fn print_row(name: &str, stages: Stages) {
    let cells = stages.into_iter().chain([stages.iter().sum()]).map(|time| format!("{time:.2}"));
    println!("| {name} | {} |", Vec::from_iter(cells).join(" | "));
}
