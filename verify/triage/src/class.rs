//! The classes of failure that a log can distinguish.

use serde::Serialize;
use strum::Display;
use twinslot_trace::TaskState;

use self::FailureClass::*;
use crate::run::{Indicator, ResourceKind, Run};

/// The class of a run's failure. The first variant that applies is chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FailureClass {
    /// An immediate abort.
    NotAHang,
    /// A hardware exception on a core.
    CoreFault,
    /// Two rounds show the same uncollected fin.
    FinNotRetired,
    /// At least one task on a core.
    RunningNotFinished,
    /// No task on a core, and a task with its fan-in met.
    ReadyNotRunning,
    /// A legacy STUCK-READY line, which does not distinguish ready from running.
    ReadyOrRunning,
    /// Only tasks with unmet fan-in.
    WaitOnly,
    /// An allocation that fails on an empty ring, or a proven open-scope deadlock.
    RequestCannotFit,
    /// A ring or a pool that is full and is not being freed.
    ReclaimBlocked,
    /// A full ready queue, or a reachable population over its limit.
    QueueOverflow,
    /// A tensor wait timed out, and the log has no scheduler state.
    TensorWaitTimeout,
    /// A stall or a timeout that shows no live task.
    TimeoutNoState,
    /// BLOCKED warnings, and no failure.
    BackpressureOnly,
    /// Only driver errors, or no recognized line.
    NoRuntimeEvidence,
}

impl FailureClass {
    /// Returns whether this class is determined by the states of live tasks.
    pub fn shows_live_tasks(self) -> bool {
        (FinNotRetired..=WaitOnly).contains(&self)
    }

    pub(crate) fn from_run(run: &Run) -> Self {
        if run.is_complete() && !run.has_core_fault() {
            return if run.has_any(Indicator::Blocked) {
                BackpressureOnly
            } else {
                NoRuntimeEvidence
            };
        }
        let has_code = |codes: &[i32]| {
            codes
                .iter()
                .any(|&code| [run.orchestrator_code, run.scheduler_code].contains(&Some(code)))
        };
        let is_exhausted = run.has_any(Indicator::Exhausted) || has_code(&[2, 3, 4, 10, 11]);
        let is_ready = run.has_task_in(TaskState::Ready);
        let conditions = [
            (NotAHang, has_code(&[5, 7, 9]) || run.has_any(Indicator::Invalid)),
            (CoreFault, run.has_core_fault()),
            (FinNotRetired, run.list_missed_fins().next().is_some()),
            (RunningNotFinished, run.has_task_in(TaskState::Running)),
            (ReadyNotRunning, is_ready && !run.has_any(Indicator::LegacyScan)),
            (ReadyOrRunning, is_ready),
            (WaitOnly, run.has_task_in(TaskState::Wait)),
            (
                RequestCannotFit,
                has_code(&[1, 6])
                    || run.has_any(Indicator::OpenScope)
                    || is_exhausted && is_request_too_large(run),
            ),
            (ReclaimBlocked, is_exhausted),
            (QueueOverflow, has_code(&[104]) || run.has_any(Indicator::PopulationExceeded)),
            (TensorWaitTimeout, has_code(&[8]) || run.has_any(Indicator::TensorWait)),
            (TimeoutNoState, run.has_timed_out()),
            (NotAHang, run.get_error_code().is_some() || run.has_any(Indicator::Deferred)),
            (
                TimeoutNoState,
                run.has_any(Indicator::Stalled | Indicator::Shutdown) && !run.history.is_stale,
            ),
            (BackpressureOnly, run.has_any(Indicator::Blocked)),
        ];
        let first = conditions.into_iter().find(|(_, applies)| *applies);
        first.map_or(NoRuntimeEvidence, |(class, _)| class)
    }
}

/// Returns whether the failed request would not fit even with no live task.
fn is_request_too_large(run: &Run) -> bool {
    let usage = &run.usage;
    let is_too_large = usage
        .requested
        .zip(usage.heap_bytes)
        .is_some_and(|(requested, capacity)| requested > capacity);
    usage.live == Some(0) || is_too_large && usage.resource == Some(ResourceKind::Heap)
}
