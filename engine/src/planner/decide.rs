//! Where one fragment runs: the checks that it must pass, and the facts that routing goes by.

use std::sync::Arc;

use lanesql_gpu_ops::Result;

use super::feedback::RoutedFragment;
use super::undecided::has_unknown_size;
use super::{Planner, Position, can_be_partitioned_again};
use crate::error::decline;
use crate::exec::{Assignment, FragmentPlan, PendingRules};
use crate::fragment::{Fragment, Scan};
use crate::input::cached::{Source, loadable_bytes};
use crate::input::parquet::{forecast, unskipped_share};
use crate::lower::{Context, gives_states, has_floats, lower};
use crate::options::Mode;
use crate::plans::scans::table_source;
use crate::plans::{Plan, source_rows};
use crate::route::{Decoding, Facts, InputFacts, Residence, Route, Startup, planned_memory};
use crate::runtime::{DeviceState, Readiness, Start};

/// In `auto` mode, work over fewer rows is not even estimated: that would take about as long as
/// the CPU does to finish it.
const FEWEST_ROWS: usize = 2000;

pub enum Decision {
    Device(Arc<RoutedFragment>, Box<Assignment>),
    Cpu(Arc<RoutedFragment>),
    /// At run time, when something is known of the inputs' sizes.
    Later,
}

impl Planner<'_> {
    /// Where the fragment at the root of `plan` runs, or the reason why there is none.
    pub(super) fn decide(
        &self,
        plan: &Plan,
        rules: &PendingRules,
        position: Position,
    ) -> Result<Decision> {
        let is_auto = self.options.mode() == Mode::Auto;
        let has_unknowns = is_auto && has_unknown_size(plan);
        if is_auto {
            check_worth_lowering(plan, has_unknowns)?;
        }
        let fragment = self.fragment_at(plan, position)?;
        // In `auto` mode the drivers are not even listed until they are wanted.
        let is_listed = !is_auto || self.options.runtime().has_listed_devices();
        let device = is_listed.then(|| self.options.select_device()).transpose()?;
        if is_auto {
            check_worth_estimating(&fragment, has_unknowns)?;
        }
        if has_unknowns {
            return Ok(Decision::Later);
        }
        let plan = FragmentPlan::new(plan.clone(), rules.clone(), fragment, self.options.clone())?;
        let mut routed = self.route(Arc::new(plan), device.as_ref());
        if is_auto && routed.route.wants_device() {
            self.options.prepare_in_background(Start::Now);
        }
        let is_for_cpu = |routed: &RoutedFragment| is_auto && !routed.route.times.favour_device();
        if is_for_cpu(&routed) {
            return Ok(Decision::Cpu(Arc::new(routed)));
        }
        let device = device.map_or_else(|| self.options.select_device(), Ok)?;
        // Which programs it has is known only now.
        if !is_listed {
            routed = self.route(routed.plan, Some(&device));
            if is_for_cpu(&routed) {
                return Ok(Decision::Cpu(Arc::new(routed)));
            }
        }
        if !device.device.info().doubles && has_floats(&routed.plan.replaced, &routed.inputs()) {
            return Err(decline!("the device has no 64-bit floats"));
        }
        let assignment = Assignment { device, route: routed.route, is_nested: position.is_nested };
        Ok(Decision::Device(Arc::new(routed), Box::new(assignment)))
    }

    /// The largest fragment that has `plan` at its root.
    pub(super) fn lower(&self, plan: &Plan) -> Result<Fragment> {
        let dictionaries = &|scan: &Plan| {
            let devices = self.options.runtime().listed();
            let Some(source) = devices.first().and_then(|_| Source::of(scan, None)) else {
                return Vec::new();
            };
            devices.iter().flat_map(|state| source.dictionaries_in(&state.cache)).collect()
        };
        let may_call_host = self.options.mode() != Mode::Require;
        lower(plan, Context { dictionaries, may_call_host, is_draft: self.is_draft })
    }

    /// The same, if it has work to do and can stand at `position`.
    fn fragment_at(&self, plan: &Plan, position: Position) -> Result<Fragment> {
        if !position.is_root && gives_states(plan) {
            return Err(decline!("a partial aggregate runs where its final phase does"));
        }
        let fragment = self.lower(plan)?;
        if !fragment.computes {
            return Err(decline!("there is nothing to compute"));
        }
        if !position.is_root && !can_be_partitioned_again(plan) {
            return Err(decline!("the plan above it relies on how its rows are partitioned"));
        }
        Ok(fragment)
    }

    /// `device` is None until the drivers have been listed. Nothing here starts them.
    fn route(&self, plan: Arc<FragmentPlan>, device: Option<&DeviceState>) -> RoutedFragment {
        let (threads, rates) = (self.config.execution.target_partitions, self.options.rates());
        let (fingerprint, decoding) =
            (plan.fingerprint(threads), Decoding::new(&self.options, rates, threads));
        let record = self.options.runtime().history().record(fingerprint);
        let is_auto = self.options.mode() == Mode::Auto;
        let facts = |scan| {
            let mut facts = InputFacts::new(scan, self.residence(scan, device));
            if facts.residence != Residence::OnDevice {
                facts.decoded_columns = forecast(scan, decoding, &plan.forecast);
                // That takes time, and only a choice needs it.
                facts.unskipped = if is_auto { unskipped_share(scan) } else { 1.0 };
            }
            facts
        };
        let route = Route::new(Facts {
            inputs: plan.fragment.root.scans().into_iter().map(facts).collect(),
            work: plan.work,
            width: plan.fragment.outputs.len(),
            record,
            rates,
            decoding,
            threads,
            startup: self.startup(device),
            lacks_programs: is_auto && device.is_some_and(|state| self.lacks_programs(state)),
            needs_compiler: is_auto
                && !record.has_run_on_device
                && plan
                    .pipeline
                    .needs_compiler(&plan.fragment.outputs, device.map(|state| &state.device)),
        });
        RoutedFragment { plan, route, fingerprint }
    }

    fn startup(&self, state: Option<&DeviceState>) -> Startup {
        let is_started = state.is_some_and(|state| state.device.is_started());
        match self.options.readiness() {
            Readiness::Ready | Readiness::Failed => Startup::Done,
            // Only `auto` mode prepares more than a query needs.
            _ if is_started && self.options.mode() != Mode::Auto => Startup::Done,
            _ if is_started => Startup::Started,
            Readiness::Preparing { since } => Startup::Starting(since.elapsed().as_secs_f64()),
            Readiness::Untouched => Startup::Starting(0.0),
        }
    }

    fn lacks_programs(&self, state: &DeviceState) -> bool {
        !matches!(self.options.readiness(), Readiness::Ready | Readiness::Failed)
            && !state.device.has_fixed_programs()
    }

    fn residence(&self, scan: &Scan, state: Option<&DeviceState>) -> Residence {
        let (device, cache) = state.map(|state| (&state.device, &*state.cache)).unzip();
        if table_source(&scan.plan).is_some_and(|source| source.rows.is_on(device)) {
            return Residence::OnDevice;
        }
        let loadable = device
            .map_or(usize::MAX, |device| loadable_bytes(planned_memory(device.memory_limit())));
        let Some(source) = self.options.cache().then(|| Source::of(&scan.plan, cache)).flatten()
        else {
            return Residence::Streamed;
        };
        let missing = cache.map(|cache| source.missing_from(cache));
        if missing == Some(0) {
            Residence::OnDevice
        } else if scan.encoded_bytes() <= loadable as f64 {
            Residence::Cacheable { missing: missing.unwrap_or(scan.columns.len()) }
        } else {
            Residence::Streamed
        }
    }
}

fn check_worth_lowering(plan: &Plan, has_unknowns: bool) -> Result<()> {
    if !has_unknowns && let Some(rows @ ..FEWEST_ROWS) = source_rows(plan) {
        return Err(decline!("{rows} rows are too few to pay for the device"));
    }
    if plan.children().is_empty() {
        return Err(decline!("a projection alone stays with the reader of its files"));
    }
    Ok(())
}

fn check_worth_estimating(fragment: &Fragment, has_unknowns: bool) -> Result<()> {
    if fragment.root.stops_early() {
        return Err(decline!("its limit may stop it after a few rows"));
    }
    if has_unknowns && !fragment.root.gathers() {
        return Err(decline!("all the rows that it keeps would cross the link twice"));
    }
    Ok(())
}
