//! A run without threads, for tests that step its agents manually.

use twinslot_types::Machine;

use super::closures::Closure;
use super::native::NativePlatform;
use super::pool::Pool;

use super::sync::{Arc, Duration, Mutex};
use super::watchdog::WatchdogConfig;
use super::{Host, StallRound};
use crate::protocol::agent::{
    CoreRequirements, Orchestrator, Shared, Storage, SubmitRequest, UNKNOWN_POPULATIONS,
};
use crate::protocol::platform::NoopSink;

pub(super) type Run = Shared<Host<'static, NoopSink>>;

/// Creates a run whose pool has no threads, so the calling thread does all the work.
pub(super) fn create_run(machine: Machine) -> Run {
    let storage = Storage::new(&NativePlatform, machine, UNKNOWN_POPULATIONS).unwrap();
    let pool = Arc::new(Pool::new("twinslot"));
    let host = Host::new(&machine, storage.slot_count(), NoopSink, pool, true);
    Shared::new(storage, host)
}

/// Submits independent tasks, and leaves the run unsealed.
pub(super) fn submit_tasks(
    run: &Run,
    kernels: impl IntoIterator<Item = impl FnOnce() + Send + 'static>,
) -> Orchestrator {
    let mut orchestrator = Orchestrator::new(run);
    for kernel in kernels {
        let request = SubmitRequest::Task(CoreRequirements::SINGLE_VECTOR);
        let permit = orchestrator.reserve_slot(run, request).unwrap();
        orchestrator.submit(run, permit, std::iter::empty(), Closure::from_once(kernel));
    }
    orchestrator
}

pub(super) fn list_empty_kernels(count: u32) -> impl Iterator<Item = fn()> {
    std::iter::repeat_n((|| ()) as fn(), count as usize)
}

/// Returns a watchdog configuration, and the list to which it appends each round.
pub(super) fn create_config(
    period: Duration,
    timeout: Option<Duration>,
) -> (WatchdogConfig, Arc<Mutex<Vec<StallRound>>>) {
    let rounds = Arc::new(Mutex::new(Vec::new()));
    let recorded_rounds = Arc::clone(&rounds);
    let report = Box::new(move |round| recorded_rounds.lock().unwrap().push(round));
    (WatchdogConfig { period, timeout, report, ..WatchdogConfig::default() }, rounds)
}
