//! What a run asks of [admission](crate::runtime::Admission).

use std::sync::Arc;

use datafusion::physical_plan::work_table::WorkTableExec;
use futures::FutureExt;
use lanesql_gpu_ops::{Error, Reservation, Result};

use super::GpuExec;
use crate::input::InputHold;
use crate::plans::Plan;
use crate::plans::peeked::PeekedExec;
use crate::plans::scans::is_stored_table;
use crate::route::planned_memory;
use crate::runtime::{Dependence, Permit, Request, SMALLEST_REQUEST, TaskGroup};

/// Nobody waits for a fragment that reads a stream. So each starts with just this share of the limit,
/// which lets many run, and grows as it needs to.
const FIRST_SHARE_OF_A_STREAM: usize = 64;

fn dependence(input: &Plan) -> Dependence {
    if let Some(peeked) = input.downcast_ref::<PeekedExec>() {
        return if peeked.has_ended() { Dependence::None } else { dependence(peeked.input()) };
    }
    match input.children().into_iter().map(dependence).max() {
        None if is_stored_table(input) || input.is::<WorkTableExec>() => Dependence::None,
        None => Dependence::Unknown,
        Some(below) if input.is::<GpuExec>() => below.max(Dependence::NestedFragments),
        Some(below) => below,
    }
}

/// Ends its permit's dependence when the last input that has a clone ends.
struct OpenInputs(Arc<Permit>);

impl Drop for OpenInputs {
    fn drop(&mut self) {
        self.0.end_dependence();
    }
}

impl GpuExec {
    pub(super) fn planned_memory(&self) -> usize {
        planned_memory(self.assignment.device.device.memory_limit())
    }

    /// Waits for a reservation. One that would be of no use is refused before any input has been read,
    /// while the CPU can still take over.
    pub(super) fn reserve(&self, tasks: &TaskGroup) -> Result<Permit> {
        let request = self.request();
        let permit = tasks.wait(self.assignment.device.admission.clone().admit(request))?;
        if permit.grow_to(0) < SMALLEST_REQUEST.min(request.limit / FIRST_SHARE_OF_A_STREAM) {
            return Err(Error::OutOfMemory(
                "queries that wait for their streams hold it all".to_owned(),
            ));
        }
        Ok(permit)
    }

    /// A reservation, if there is one without waiting.
    pub(super) fn try_reserve(&self) -> Option<Permit> {
        self.assignment.device.admission.clone().admit(self.request()).now_or_never()
    }

    fn request(&self) -> Request {
        let device = &self.assignment.device.device;
        let dependence = self.inputs.iter().map(dependence).max().unwrap_or(Dependence::None);
        let most = if dependence == Dependence::Unknown && self.plan.work.indivisible_rows == 0.0 {
            device.memory_limit() / FIRST_SHARE_OF_A_STREAM
        } else {
            self.planned_memory()
        };
        let request =
            Request::new(device, self.assignment.route.memory.reservation.min(most), dependence);
        Request { is_nested: self.assignment.is_nested, ..request }
    }

    /// For each input that `permit` depends on, what that must hold until it ends.
    pub(super) fn input_holds(&self, permit: &Arc<Permit>) -> Vec<Option<InputHold>> {
        let mut open = None;
        let mut hold =
            || open.get_or_insert_with(|| Arc::new(OpenInputs(permit.clone()))).clone() as _;
        self.inputs
            .iter()
            .map(|input| (dependence(input) != Dependence::None).then(&mut hold))
            .collect()
    }
}
