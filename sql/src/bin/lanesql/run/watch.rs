//! Follows a statement's plan, to show how far it has come and to say where it ran.

use std::io::IsTerminal;
use std::sync::Arc;
use std::time::{Duration, Instant};

use console::{Term, truncate_str};
use lanesql::datafusion::common::config::ConfigOptions;
use lanesql::datafusion::execution::SessionStateBuilder;
use lanesql::datafusion::physical_optimizer::PhysicalOptimizerRule;
use lanesql::datafusion::physical_plan::ExecutionPlan;
use lanesql::display::progress_line;
use lanesql::{GpuOptions, Placement, Session};
use parking_lot::Mutex;

/// A statement that takes less shows no progress.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);

const FRAME: Duration = Duration::from_millis(100);

type Plan = Arc<dyn ExecutionPlan>;

/// A last optimizer rule, which keeps the first plan that it sees. That way it also has those of
/// statements such as `COPY`, which never give theirs out.
#[derive(Debug, Default)]
pub struct Watcher(Mutex<Option<Plan>>);

impl Watcher {
    pub fn of(session: &Session) -> Arc<Self> {
        let (watcher, state) = (Arc::new(Self::default()), session.context().state_ref());
        let builder = SessionStateBuilder::new_from_existing(state.read().clone());
        *state.write() = builder.with_physical_optimizer_rule(watcher.clone()).build();
        watcher
    }

    pub fn plan(&self) -> Option<Plan> {
        self.0.lock().clone()
    }

    /// Where the plan ran, if there was one. It is then let go.
    pub fn place(&self, session: &Session) -> Option<String> {
        let placement = Placement::of(&*self.0.lock().take()?);
        if placement.fragments == 0 {
            return Some("the CPU".to_owned());
        }
        // A session that has used a device and has none of its own has workers.
        let device = GpuOptions::of(session.context().copied_config().options()).device();
        let device = device.as_ref().map_or("the workers' devices", |device| &device.info().name);
        let Some((first, rest)) = placement.on_cpu.split_first() else {
            return Some(device.to_owned());
        };
        let on_cpu = placement.on_cpu.len();
        let all = on_cpu + placement.device_operators;
        let more =
            if rest.is_empty() { String::new() } else { format!("; and {} more", rest.len()) };
        Some(format!("{device} and the CPU ({first}{more}), which ran {on_cpu} of {all} operators"))
    }
}

impl PhysicalOptimizerRule for Watcher {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> lanesql::Result<Plan> {
        self.0.lock().get_or_insert_with(|| plan.clone());
        Ok(plan)
    }

    fn name(&self) -> &str {
        "lanesql_watcher"
    }

    fn schema_check(&self) -> bool {
        false
    }
}

/// A progress bar on stderr, if that is a terminal. It is cleared when it is dropped.
///
/// Those of `indicatif` fill the line, so the echo of a Ctrl-C starts another and the bar stays.
pub struct ProgressLine {
    start: Instant,
    /// When it is next to be drawn.
    due: Instant,
    is_drawn: bool,
}

impl ProgressLine {
    pub fn start() -> Self {
        Self { start: Instant::now(), due: Instant::now() + PROGRESS_DELAY, is_drawn: false }
    }

    pub fn update(&mut self, session: &Session, watcher: &Watcher) {
        if Instant::now() < self.due || !std::io::stderr().is_terminal() {
            return;
        }
        let line = progress_line(session.progress(), watcher.plan().as_ref(), self.start.elapsed());
        let terminal = Term::stderr();
        let width = usize::from(terminal.size().1).saturating_sub("^C ".len());
        // A statement does not fail for want of its progress bar.
        let _ = terminal.clear_line().and(terminal.write_str(&truncate_str(&line, width, "…")));
        (self.due, self.is_drawn) = (Instant::now() + FRAME, true);
    }

    /// Makes way for something else to be printed.
    pub fn clear(&mut self) {
        if std::mem::take(&mut self.is_drawn) {
            let _ = Term::stderr().clear_line();
        }
        self.due = Instant::now() + PROGRESS_DELAY;
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        self.clear();
    }
}
