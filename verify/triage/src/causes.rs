//! Ranks the possible causes of a failure, and lists the causes that a log excludes.
//!
//! A log rarely determines the cause, so each candidate has an experiment that tests it. The
//! ranking is model-labelled, not a measured frequency.

use std::collections::BTreeSet;

use serde::Serialize;
use strum::Display;
use twinslot_trace::TaskState;

use self::CauseCategory::*;
use crate::class::FailureClass::{self, *};
use crate::run::{HandshakeState, Indicator, Run};
use crate::trend::ProgressVerdict;

/// The component that a cause is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum CauseCategory {
    /// A kernel, its library or its core.
    Kernel,
    /// A missing or false dependency.
    Graph,
    /// A ring, a pool or a queue that is too small.
    Resource,
    /// A timeout that terminated a healthy run.
    FalseTimeout,
    /// The scheduler.
    Scheduler,
}

/// A possible cause of a failure.
#[derive(Clone, Debug, Serialize)]
pub struct CandidateCause {
    /// The component that the cause is in.
    #[serde(rename = "family")]
    pub category: CauseCategory,
    /// How the cause would produce this log.
    #[serde(rename = "why")]
    pub reason: &'static str,
    /// An experiment that confirms or excludes the cause.
    pub next_step: &'static str,
}

/// Instructions for capturing a log with the schedulers' state.
pub const CAPTURE_ADVICE: &str = "Rerun with the device log level at INFO, which includes the TASK, SUMMARY and CLUSTER lines. Set the scheduler timeout below the driver's op-execute and stream timeouts, so that the scheduler reports first. Then pass the whole device log and the host's output to `twinslot triage`.";

const RAISE_TIMEOUTS: &str = "Multiply the scheduler and driver timeouts by 10, and rerun. A slow run completes; a stuck run stops at the same `completed` count.";
const RECORD_TRACE: &str = "Record a trace of the scheduler's dispatches, polls and completions, and pass it to `twinslot replay`, which lists each agent's pending steps.";
const ISOLATE_KERNEL: &str = "Run the stuck task's kernel in isolation on the same inputs. Search the driver's log for a core exception. With several ranks, compare their logs: most ranks are only blocked on a peer.";
const CHECK_EDGES: &str = "Export the graph and pass it with --graph. Check that the task depends on every writer of its inputs, or insert a barrier before it and check whether the hang persists.";
const DOUBLE_CAPACITY: &str = "Double the capacity of that ring or pool, and rerun. If the run stops with the same oldest task, capacity is not the cause.";

const fn new_cause(
    category: CauseCategory,
    reason: &'static str,
    next_step: &'static str,
) -> CandidateCause {
    CandidateCause { category, reason, next_step }
}

const HUNG_KERNEL: CandidateCause = new_cause(
    Kernel,
    "A kernel that loops, has faulted or spins on a peer leaves its task running. The scheduler cannot distinguish the three cases.",
    ISOLATE_KERNEL,
);
const FAULTED_KERNEL: CandidateCause = new_cause(
    Kernel,
    "The driver reports a core exception, and a faulted core never writes its fin.",
    "Map the exception's program counter to a kernel, and run that kernel in isolation on the same inputs. If the exception recurs on one core with different kernels, try another device.",
);
const UNLOGGED_HUNG_KERNEL: CandidateCause = new_cause(
    Kernel,
    "A kernel that never returns blocks all its consumers until the shortest timeout expires. The log does not have the state of the cores.",
    CAPTURE_ADVICE,
);
const UNRESPONSIVE_CORE: CandidateCause = new_cause(
    Kernel,
    "A dispatch stays unacknowledged if the core has crashed or exited, or if the write to its register was lost.",
    "Search the driver's log for an exception, and check whether the same core is stuck in the next run. Rerun with early dispatch disabled.",
);
const DEFERRED: CandidateCause = new_cause(
    Kernel,
    "READY also covers a task that has run and waits for a deferred completion, such as a transfer from another rank.",
    "Check whether the ready task's kernel defers its completion, and compare the ranks' logs to find the rank that stopped first.",
);
const MISSING_EDGE: CandidateCause = new_cause(
    Graph,
    "If a dependency is missing, a kernel starts before its input is written, and may spin or fault on the data.",
    CHECK_EDGES,
);
const FALSE_EDGE: CandidateCause = new_cause(
    Graph,
    "A false dependency makes a task or the orchestrator wait for an event that cannot occur first.",
    "Export the graph and pass it with --graph, which lists the producers of each waiting task.",
);
const BAD_SUBMISSION: CandidateCause = new_cause(
    Graph,
    "The run was rejected or aborted for the reason that its error code states.",
    "Read the first FATAL line of the device log, and fix the call that it names.",
);
const STUCK_ORCHESTRATOR: CandidateCause = new_cause(
    Graph,
    "The orchestrator had not finished, and no task is live. The orchestration code may be looping or blocked.",
    "Capture the orchestrator's stack trace during the hang, or log each submission to find the last one.",
);
const LONG_SCOPE: CandidateCause = new_cause(
    Graph,
    "A scope retains its tasks until it ends, and the oldest live task prevents reclaiming every later slot.",
    "End scopes earlier, or split the longest one, so that old tasks can be freed.",
);
const TOO_SMALL: CandidateCause = new_cause(
    Resource,
    "The tasks that must be live simultaneously exceed the capacity of the ring or pool.",
    DOUBLE_CAPACITY,
);
const NEVER_FITS: CandidateCause = new_cause(
    Resource,
    "The request exceeds the capacity that can ever be freed.",
    "Make the ring or heap larger than the request, or than the largest scope.",
);
const BACK_PRESSURE: CandidateCause = new_cause(
    Resource,
    "The orchestrator submits tasks faster than they are freed. This reduces throughput, but is not a failure.",
    "Check whether an `Unblocked` or progress line follows. If none does, the cause is elsewhere: capture the schedulers' state.",
);
const SMALL_QUEUE: CandidateCause = new_cause(
    Resource,
    "The graph can have more simultaneously ready tasks than the queue has slots.",
    "Run `twinslot capacity GRAPH --slots N`, where N is the queue's capacity.",
);
const FALSE_FULL: CandidateCause = new_cause(
    Scheduler,
    "A queue with a sequence number in each slot can spuriously report that it is full.",
    "If `twinslot capacity` reports `depends`, size the queue for its push count instead of its width.",
);
const SLOW: CandidateCause = new_cause(
    FalseTimeout,
    "A slow kernel or run produces the same log until it completes.",
    RAISE_TIMEOUTS,
);
const PROGRESSING: CandidateCause =
    new_cause(FalseTimeout, "The run made progress between the last rounds.", RAISE_TIMEOUTS);
const SHORT_TIMEOUT: CandidateCause = new_cause(
    FalseTimeout,
    "A driver timeout, or a timeout that counts one thread's idle iterations, can terminate a healthy run.",
    RAISE_TIMEOUTS,
);
const MISSED_FIN: CandidateCause = new_cause(
    Scheduler,
    "A core shows the fin of a token that a slot still holds. Its scheduler has stopped polling, or its completion rule ignores that fin.",
    "Check whether that scheduler's thread still prints rounds. If it does, record a trace of its polls and pass it to `twinslot replay`.",
);
const POSSIBLY_MISSED_FIN: CandidateCause = new_cause(
    Scheduler,
    "A completion that the scheduler missed also leaves a task running.",
    "Capture two rounds of CLUSTER lines with their tokens. The same fin of a held token in both is a missed completion.",
);
const BAD_DISPATCH: CandidateCause = new_cause(
    Scheduler,
    "A core misses a dispatch that is overwritten, or whose token is repeated or reserved.",
    RECORD_TRACE,
);
const LOST_TASK: CandidateCause = new_cause(
    Scheduler,
    "A ready task was dropped between its queue and a core, or a leaked reservation blocks the cores.",
    RECORD_TRACE,
);
const LOST_WAKEUP: CandidateCause = new_cause(
    Scheduler,
    "A producer completed, but its consumer's fan-in counter was not updated.",
    "Pass the graph with --graph. A waiting task whose producers have all completed indicates a scheduler bug.",
);
const LOST_RECLAIM: CandidateCause = new_cause(
    Scheduler,
    "A release or a reclaim step was lost, so unused slots are not freed.",
    "Find the state of the oldest live task. If it is consumed and remains the oldest, a reclaim step was lost.",
);
const UNWIRED: CandidateCause = new_cause(
    Scheduler,
    "Tasks are submitted but not wired. Wiring needs pool entries, which are freed only when tasks that depend on wiring are released. The model does not include that pool.",
    "Double the dependency pool to confirm, and check for a circular wait between wiring and reclaim.",
);
const HUNG_SCHEDULER: CandidateCause = new_cause(
    Scheduler,
    "A scheduler that waits inside a sync-start, spins on a full queue or never reaches the barrier reports no live task, or nothing at all.",
    "Rerun without sync-start, or with one scheduler, and check whether the hang persists. Capture the threads' stack traces during the hang.",
);

/// Returns the possible causes of the failure of `run`, in descending order of likelihood.
pub(crate) fn rank_causes(
    run: &Run,
    class: FailureClass,
    progress: ProgressVerdict,
) -> Vec<CandidateCause> {
    let is_complete = run.is_complete();
    let mut ranked = match class {
        NotAHang if run.get_error_code() > Some(100) => {
            vec![CandidateCause { category: Kernel, ..BAD_SUBMISSION }]
        }
        NotAHang => vec![BAD_SUBMISSION],
        CoreFault => vec![FAULTED_KERNEL, MISSING_EDGE],
        FinNotRetired => vec![MISSED_FIN],
        RunningNotFinished => rank_running_causes(run),
        ReadyNotRunning if run.has_any(Indicator::Deferred) => {
            vec![DEFERRED, LOST_TASK, SHORT_TIMEOUT]
        }
        ReadyNotRunning => vec![LOST_TASK, DEFERRED, SHORT_TIMEOUT],
        ReadyOrRunning => vec![HUNG_KERNEL, SHORT_TIMEOUT, MISSING_EDGE, LOST_TASK],
        WaitOnly if run.get_counts().running.is_none() && run.timeout.sub_class.is_none() => {
            vec![UNLOGGED_HUNG_KERNEL, FALSE_EDGE, LOST_WAKEUP]
        }
        WaitOnly => vec![LOST_WAKEUP, FALSE_EDGE],
        RequestCannotFit
            if run.has_any(Indicator::OpenScope) || run.get_error_code() == Some(1) =>
        {
            vec![NEVER_FITS, LONG_SCOPE]
        }
        RequestCannotFit => vec![NEVER_FITS],
        ReclaimBlocked if run.has_any(Indicator::FixedCapacity) => vec![NEVER_FITS],
        ReclaimBlocked if run.has_any(Indicator::HeadConsumed) => {
            vec![LOST_RECLAIM, TOO_SMALL]
        }
        ReclaimBlocked if run.get_counts().running == Some(0) => {
            vec![TOO_SMALL, LONG_SCOPE, LOST_RECLAIM]
        }
        ReclaimBlocked => {
            vec![TOO_SMALL, UNLOGGED_HUNG_KERNEL, LONG_SCOPE, LOST_RECLAIM, SLOW]
        }
        QueueOverflow => vec![SMALL_QUEUE, FALSE_FULL],
        TensorWaitTimeout => vec![UNLOGGED_HUNG_KERNEL, FALSE_EDGE, SLOW, LOST_TASK],
        TimeoutNoState
            if run.is_unsealed()
                && (run.get_counts().running == Some(0) || run.timeout.sub_class == Some(5)) =>
        {
            vec![STUCK_ORCHESTRATOR, SHORT_TIMEOUT, TOO_SMALL, HUNG_SCHEDULER]
        }
        TimeoutNoState if run.get_counts().running == Some(0) => {
            vec![HUNG_SCHEDULER, SHORT_TIMEOUT, TOO_SMALL]
        }
        BackpressureOnly => vec![BACK_PRESSURE],
        NoRuntimeEvidence if is_complete || run.indicators.is_empty() => vec![],
        TimeoutNoState | NoRuntimeEvidence => {
            let has_short_timeout = run.has_any(Indicator::CountedTimeout)
                || run.sync_timeout_ms.is_some_and(|ms| ms < 10_000);
            let mut ranked = vec![UNLOGGED_HUNG_KERNEL, HUNG_SCHEDULER, MISSING_EDGE];
            ranked.insert(if has_short_timeout { 0 } else { 1 }, SHORT_TIMEOUT);
            ranked
        }
    };
    let mut move_to_front = |candidate: CandidateCause| {
        ranked.retain(|other| other.category != candidate.category);
        ranked.insert(0, candidate);
    };
    let is_undetermined = !matches!(class, NotAHang | CoreFault | FinNotRetired) && !is_complete;
    if is_undetermined && run.has_any(Indicator::Unwired) && class != RunningNotFinished {
        move_to_front(UNWIRED);
    } else if is_undetermined && progress == ProgressVerdict::Slow {
        move_to_front(PROGRESSING);
    }
    if is_undetermined
        && run.has_any(Indicator::Exhausted)
        && ranked.iter().all(|other| other.category != Resource)
    {
        ranked.push(TOO_SMALL);
    }
    ranked
}

/// Ranks the causes of a task that stays on a core.
fn rank_running_causes(run: &Run) -> Vec<CandidateCause> {
    use HandshakeState::*;
    if run.list_busy_cores().any(|(_, core)| core.shows_uncollected_fin()) {
        let reason = "One round shows the fin of a token that a slot still holds. The dump takes no lock, so a single sample can be a race.";
        vec![HUNG_KERNEL, CandidateCause { reason, ..POSSIBLY_MISSED_FIN }, MISSING_EDGE, SLOW]
    } else if run.has_core_in(InKernel)
        || ![Unacknowledged, AwaitsPendingAck, Exited].iter().any(|&state| run.has_core_in(state))
    {
        let scheduler_cause =
            if run.has_ready_for_idle_cores() { LOST_TASK } else { POSSIBLY_MISSED_FIN };
        vec![HUNG_KERNEL, MISSING_EDGE, SLOW, scheduler_cause]
    } else {
        vec![UNRESPONSIVE_CORE, BAD_DISPATCH, MISSING_EDGE, SLOW]
    }
}

/// Returns each cause that `run` excludes, with the evidence.
pub(crate) fn list_excluded_causes(
    run: &Run,
    class: FailureClass,
    progress: ProgressVerdict,
) -> Vec<&'static str> {
    let cores = || run.list_busy_cores().map(|(_, core)| core);
    let tasks: BTreeSet<_> = cores().filter_map(|core| core.task).collect();
    let all_ack = cores().all(|core| core.classify_handshake() == HandshakeState::InKernel)
        && run.list_stuck_cores().iter().all(|core| run.state.cores.contains_key(core))
        && run.get_counts().running.is_some_and(|count| count > 0 && count == tasks.len() as u64);
    let is_idle = run.reports_none_running()
        && !run.has_task_in(TaskState::Running)
        && !run.has_any(Indicator::LegacyScan);
    let is_stall = !matches!(class, NotAHang | NoRuntimeEvidence | BackpressureOnly);
    let findings = [
        (class == NotAHang, "A hang: this error is raised immediately, not by a timeout."),
        (class == FinNotRetired, "A hung kernel on those cores: each has written its fin."),
        (
            all_ack,
            "An uncollected fin on the logged busy cores: they hold every running task, and each shows an ack.",
        ),
        (is_stall && is_idle, "A hung kernel on this device: no task is running."),
        (
            is_stall && run.timeout.is_sealed == Some(true),
            "An orchestrator blocked on a full resource: it had submitted every task.",
        ),
        (class == RequestCannotFit, "A slow run: a longer timeout would not free enough capacity."),
        (
            class == FinNotRetired && progress != ProgressVerdict::Slow,
            "A race in the dump: two rounds show the same tokens.",
        ),
    ];
    findings.into_iter().filter_map(|(applies, finding)| applies.then_some(finding)).collect()
}
