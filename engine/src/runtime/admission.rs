//! Who may use a device's memory, and how much of it.
//!
//! A fragment reserves memory before it starts, or waits its turn. From then on it never waits for
//! memory: its reservation grows while memory is free, and otherwise its operators make do with what
//! it has. Columns that no fragment is reading take no part in this, since they can be evicted.
//!
//! Waiting is safe only for a holder that will end by itself. The memory of any other is *fixed*:
//! nobody waits for it, and whoever comes later is granted a part of what is left.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use lanesql_gpu_ops::{Device, Reservation};
use parking_lot::Mutex;
use tokio::sync::watch;

/// No request is for less: even a few rows take a block of memory for each buffer.
pub const SMALLEST_REQUEST: usize = 4 << 20;

/// A driver takes one call at a time, so more fragments than this at once only take the processor from
/// each other. On an H100, 16 clients get 7% more TPC-H queries a second than with no such limit.
const MOST_RUNNING: usize = 8;

/// What else must go on for a fragment to reach its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dependence {
    /// Nothing: its inputs are files, tables, and work of the CPU over those.
    None,
    /// Fragments among its inputs, which need memory while it holds its own.
    NestedFragments,
    /// An input such as a stream, which for all that is known waits for another query.
    Unknown,
}

#[derive(Debug, Clone, Copy)]
pub struct Request {
    /// The most that all the holders together may have while this one is among them.
    pub limit: usize,
    pub wanted: usize,
    pub dependence: Dependence,
    /// Whether it is among the inputs of another fragment.
    pub is_nested: bool,
}

impl Request {
    pub fn new(device: &Device, wanted: usize, dependence: Dependence) -> Self {
        let (limit, wanted) = (device.memory_limit(), wanted.max(SMALLEST_REQUEST));
        Self { limit, wanted, dependence, is_nested: false }
    }
}

#[derive(Debug, Default)]
pub struct Admission {
    state: Mutex<State>,
    /// Whether anyone is waiting.
    is_contended: watch::Sender<bool>,
}

#[derive(Debug, Default)]
struct State {
    holders: BTreeMap<u64, Holder>,
    /// In the order of their arrival.
    waiters: VecDeque<Waiter>,
    tickets_issued: u64,
}

#[derive(Debug)]
struct Holder {
    request: Request,
    bytes: usize,
    is_stalled: bool,
}

#[derive(Debug)]
struct Waiter {
    ticket: u64,
    request: Request,
    granted: tokio::sync::oneshot::Sender<usize>,
}

impl Holder {
    /// Whether `waiter` could wait for it for ever.
    fn is_fixed_for(&self, waiter: &Request) -> bool {
        self.is_stalled
            || match self.request.dependence {
                Dependence::None => false,
                Dependence::NestedFragments => waiter.is_nested,
                Dependence::Unknown => true,
            }
    }
}

impl State {
    /// The most that `request` can have beside the holders other than `own`: now, and once all that
    /// it may wait for have ended.
    fn available(&self, request: &Request, own: Option<u64>) -> Available {
        let (mut limit, mut fixed, mut dependent, mut all) = (request.limit, 0, 0, 0);
        for (_, holder) in self.holders.iter().filter(|(ticket, _)| Some(**ticket) != own) {
            all += holder.bytes;
            if holder.is_fixed_for(request) {
                fixed += holder.bytes;
            } else {
                limit = limit.min(holder.request.limit);
                dependent +=
                    if holder.request.dependence == Dependence::None { 0 } else { holder.bytes };
            }
        }
        let (now, at_best) = (limit.saturating_sub(all), request.limit.saturating_sub(fixed));
        match request.dependence {
            Dependence::None => Available { now, at_best },
            // Its inputs may need memory of their own, so all such holders together get at most half.
            _ => Available {
                now: now.min((at_best / 2).saturating_sub(dependent)),
                at_best: at_best / 2,
            },
        }
    }

    /// Admits waiters in order. Once one has to wait, a later one passes it only if that leaves it its
    /// memory, or if the later one is nested: the first may be waiting for its parent.
    fn admit(&mut self) {
        for waiter in std::mem::take(&mut self.waiters) {
            let Waiter { ticket, request, .. } = waiter;
            let Available { now, at_best } = self.available(&request, None);
            let bytes = request.wanted.min(at_best);
            let may_pass =
                |first: &Waiter| request.is_nested || self.leaves_room_for(first, &request, bytes);
            if bytes <= now
                && self.has_a_place_for(&request)
                && self.waiters.front().is_none_or(may_pass)
            {
                self.holders.insert(ticket, Holder { request, bytes, is_stalled: false });
                // If the waiter has just left, dropping its permit ends this hold.
                let _ = waiter.granted.send(bytes);
            } else {
                self.waiters.push_back(waiter);
            }
        }
    }

    fn has_a_place_for(&self, request: &Request) -> bool {
        self.holders.values().filter(|holder| !holder.is_fixed_for(request)).count() < MOST_RUNNING
    }

    /// Whether `first` can still start when the holders that came before it have ended, if a later
    /// `request` is granted so many `bytes`.
    fn leaves_room_for(&self, first: &Waiter, request: &Request, bytes: usize) -> bool {
        let passed: usize =
            self.holders.range(first.ticket..).map(|(_, holder)| holder.bytes).sum();
        let at_best = self.available(&first.request, None).at_best;
        request.dependence == Dependence::None
            && request.limit >= first.request.limit
            && first.request.wanted + passed + bytes <= at_best
    }
}

struct Available {
    now: usize,
    at_best: usize,
}

impl Admission {
    /// Waits for a reservation. It has the size that is wanted, unless fixed memory leaves less.
    pub async fn admit(self: Arc<Self>, request: Request) -> Permit {
        let (granted, grant) = tokio::sync::oneshot::channel();
        let ticket = self.change(|state| {
            state.tickets_issued += 1;
            state.waiters.push_back(Waiter { ticket: state.tickets_issued, request, granted });
            state.tickets_issued
        });
        let permit = Permit { admission: self, ticket, bytes: 0.into(), most_wanted: 0.into() };
        permit.bytes.store(grant.await.unwrap_or(0), Ordering::Relaxed);
        permit
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let outcome = change(&mut state);
        state.admit();
        let is_contended = !state.waiters.is_empty();
        self.is_contended
            .send_if_modified(|was| std::mem::replace(was, is_contended) != is_contended);
        outcome
    }
}

/// The most memory that a run has asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Demand {
    pub bytes: usize,
    /// If it was not, the run has spilled or failed, and the figure says little of what it needs.
    pub was_met: bool,
}

/// A fragment's reservation, until this is dropped.
#[derive(Debug)]
pub struct Permit {
    admission: Arc<Admission>,
    ticket: u64,
    /// A copy of its holder's, which spares most allocations the lock.
    bytes: AtomicUsize,
    most_wanted: AtomicUsize,
}

impl Permit {
    /// What it has been asked for so far.
    pub fn demand(&self) -> Demand {
        let bytes = self.most_wanted.load(Ordering::Relaxed);
        Demand { bytes, was_met: bytes <= self.bytes.load(Ordering::Relaxed) }
    }

    /// Returns when another fragment is waiting for memory.
    pub fn contended(&self) -> impl Future<Output = ()> + use<> {
        let mut is_contended = self.admission.is_contended.subscribe();
        async move { drop(is_contended.wait_for(|&is_contended| is_contended).await) }
    }

    /// Says that its inputs have ended, so that others may wait for it from now on. It gets what it has
    /// left to those inputs, as far as it wants that, before any waiter can.
    pub fn end_dependence(&self) {
        self.admission.change(|state| {
            let Some(holder) = state.holders.get_mut(&self.ticket) else { return };
            holder.request.dependence = Dependence::None;
            let wanted = holder.request.wanted;
            self.grow(state, wanted);
        });
    }

    fn grow(&self, state: &mut State, bytes: usize) -> usize {
        let Some(request) = state.holders.get(&self.ticket).map(|own| own.request) else {
            return 0;
        };
        let grown = bytes.min(state.available(&request, Some(self.ticket)).now);
        let reserved = self.bytes.fetch_max(grown, Ordering::Relaxed).max(grown);
        state.holders.entry(self.ticket).and_modify(|holder| holder.bytes = reserved);
        reserved
    }

    /// Makes its memory fixed, until the result is dropped. This is for when the fragment waits
    /// for its reader, who may well be waiting for another query.
    pub fn stall(&self) -> impl Drop + '_ {
        struct Stall<'a>(&'a Permit);
        impl Drop for Stall<'_> {
            fn drop(&mut self) {
                self.0.change_holder(|holder| holder.is_stalled = false);
            }
        }
        self.change_holder(|holder| holder.is_stalled = true);
        Stall(self)
    }

    fn change_holder(&self, change: impl FnOnce(&mut Holder)) {
        self.admission.change(|state| state.holders.get_mut(&self.ticket).map(change));
    }
}

impl Reservation for Permit {
    fn grow_to(&self, bytes: usize) -> usize {
        self.most_wanted.fetch_max(bytes, Ordering::Relaxed);
        let reserved = self.bytes.load(Ordering::Relaxed);
        if reserved >= bytes {
            reserved
        } else {
            self.grow(&mut self.admission.state.lock(), bytes)
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.admission.change(|state| {
            state.holders.remove(&self.ticket);
            state.waiters.retain(|waiter| waiter.ticket != self.ticket);
        });
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use futures::future::BoxFuture;

    use super::*;

    const PLAIN: Request =
        Request { limit: 100, wanted: 40, dependence: Dependence::None, is_nested: false };
    const ALL: Request = Request { wanted: 100, ..PLAIN };
    const PARENT: Request = Request { dependence: Dependence::NestedFragments, ..ALL };

    fn admitted(admission: &Arc<Admission>, request: Request) -> Permit {
        admission.clone().admit(request).now_or_never().expect("it has to wait")
    }

    fn waiting(admission: &Arc<Admission>, request: Request) -> BoxFuture<'static, Permit> {
        let mut permit = admission.clone().admit(request).boxed();
        assert!((&mut permit).now_or_never().is_none(), "it is admitted at once");
        permit
    }

    #[test]
    fn requests_are_admitted_in_order_as_memory_is_freed() {
        let admission = Arc::default();
        let [first, second] = [PLAIN; 2].map(|request| admitted(&admission, request));
        let (mut large, mut small) =
            (waiting(&admission, ALL), waiting(&admission, Request { wanted: 1, ..PLAIN }));
        assert!(first.contended().now_or_never().is_some());
        drop(first);
        assert!((&mut large).now_or_never().is_none() && (&mut small).now_or_never().is_none());
        drop(second);
        assert_eq!(large.now_or_never().unwrap().grow_to(0), 100);
        assert!(small.now_or_never().unwrap().contended().now_or_never().is_none());
    }

    #[test]
    fn a_reservation_grows_only_into_free_memory() {
        let admission = Arc::default();
        let [first, second] = [PLAIN; 2].map(|request| admitted(&admission, request));
        assert_eq!([first.grow_to(50), second.grow_to(70), first.grow_to(51)], [50, 50, 50]);
        drop(first);
        assert_eq!(
            (second.grow_to(500), second.demand()),
            (100, Demand { bytes: 500, was_met: false })
        );
    }

    #[test]
    fn small_requests_pass_a_large_one_only_while_they_leave_it_room() {
        let (admission, small) = (Arc::default(), Request { wanted: 4, ..PLAIN });
        let running = admitted(&admission, PLAIN);
        let large = waiting(&admission, Request { wanted: 90, ..PLAIN });
        let _passed = [small; 2].map(|request| admitted(&admission, request));
        let _third = waiting(&admission, small);
        drop(running);
        assert!(large.now_or_never().is_some());
    }

    #[test]
    fn only_so_many_run_at_once_that_can_be_waited_for() {
        let (admission, tiny) = (Arc::default(), Request { wanted: 1, ..PLAIN });
        let running = [tiny; MOST_RUNNING].map(|request| admitted(&admission, request));
        let next = waiting(&admission, tiny);
        let _stall = running[0].stall();
        assert!(next.now_or_never().is_some());
    }

    #[test]
    fn a_waiter_that_leaves_makes_way() {
        let admission = Arc::default();
        let _running = admitted(&admission, PLAIN);
        let (large, small) = (waiting(&admission, ALL), waiting(&admission, PLAIN));
        drop(large);
        assert!(small.now_or_never().is_some());
    }

    #[test]
    fn the_lowest_limit_of_those_that_run_holds_for_all() {
        let admission = Arc::default();
        let frugal = admitted(&admission, Request { limit: 50, ..PLAIN });
        let other = waiting(&admission, PLAIN);
        drop(frugal);
        assert_eq!(other.now_or_never().unwrap().grow_to(100), 100);
    }

    #[test]
    fn nobody_waits_for_a_holder_that_may_never_end() {
        let admission = Arc::default();
        let paused = admitted(&admission, Request { wanted: 90, ..PLAIN });
        let other = waiting(&admission, ALL);
        let stall = paused.stall();
        assert_eq!(other.now_or_never().unwrap().grow_to(100), 10);
        drop(stall);
        drop(paused);

        let streams = [Request { dependence: Dependence::Unknown, ..ALL }; 2];
        let streams = streams.map(|request| admitted(&admission, request));
        assert_eq!(streams.each_ref().map(|stream| stream.grow_to(0)), [50, 25]);
        assert_eq!(admitted(&admission, ALL).grow_to(100), 25);
    }

    #[test]
    fn a_nested_fragment_passes_those_that_wait_for_its_parent() {
        let admission = Arc::default();
        let parent = admitted(&admission, PARENT);
        let (other_parent, plain) = (waiting(&admission, PARENT), waiting(&admission, ALL));
        let nested = admitted(&admission, Request { is_nested: true, ..ALL });
        assert_eq!([parent.grow_to(100), nested.grow_to(100)], [50, 50]);
        drop(nested);
        parent.end_dependence();
        assert_eq!(parent.grow_to(100), 100);
        drop(parent);
        assert_eq!(other_parent.now_or_never().unwrap().grow_to(0), 50);
        assert_eq!(plain.now_or_never().unwrap().grow_to(0), 100);
    }
}
