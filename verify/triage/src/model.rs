//! Determines whether the correct protocol can stall in a log's state, and which faults can.
//!
//! The verdict is deduced from the protocol's rules, without a search. The faults come from a table
//! of symptoms, which `tests/triage/round_trip.rs` checks by running each fault.

use enumset::{EnumSet, EnumSetType, enum_set};
use serde::Serialize;
use twinslot_trace::TaskState;

use self::Symptom::*;
use crate::class::FailureClass::{self, *};
use crate::consistency;
use crate::run::{CoreLine, HandshakeState, Indicator, ResourceKind, Run};

/// Whether the correct protocol can stall in a state, given kernels that may never return.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reachability {
    /// The correct protocol can stall in this state.
    Reachable,
    /// The correct protocol cannot stall in this state.
    Unreachable,
    /// The log shows a feature that the model lacks.
    OutsideTheModel,
    /// The log has too little information.
    Undecided,
}

/// The reachability of a log's state, and the faults that can produce it.
#[derive(Clone, Debug, Serialize)]
pub struct ModelAssessment {
    /// Whether the correct protocol can stall in this state.
    pub verdict: Reachability,
    /// The justification of `verdict`.
    #[serde(rename = "why")]
    pub reason: String,
    /// The names of the injectable and external faults that can produce this log.
    pub faults: Vec<&'static str>,
}

/// An observable property of a stalled machine.
#[derive(EnumSetType, Debug)]
enum Symptom {
    InKernel,
    Unacknowledged,
    RunningFin,
    PendingFin,
    ReadyIdle,
    OnlyWaiting,
    NothingLive,
    /// There is no stall report, because the scheduler spins.
    NoReport,
    FullRing,
    Overflow,
}

const CORE_SYMPTOMS: EnumSet<Symptom> =
    enum_set!(InKernel | Unacknowledged | RunningFin | PendingFin);

/// The symptoms of a scheduler that has stopped or exited, which freezes any state.
const SCHEDULER_STOPPED: EnumSet<Symptom> =
    enum_set!(Unacknowledged | RunningFin | PendingFin | ReadyIdle | NothingLive);

/// The symptoms of each fault. Specific faults precede those that can have any symptom.
const SYMPTOMS: &[(&str, EnumSet<Symptom>)] = &[
    ("kernel-never-ends", enum_set!(InKernel | FullRing)),
    ("lost-fin-write", enum_set!(InKernel)),
    ("lost-data-write", enum_set!(Unacknowledged)),
    ("no-case-a", enum_set!(PendingFin)),
    ("token-hits-reserved", enum_set!(Unacknowledged)),
    ("d-clears-state", enum_set!(ReadyIdle)),
    ("d-keeps-reservation", enum_set!(ReadyIdle)),
    ("batch-outruns-cores", enum_set!(ReadyIdle)),
    ("full-push-dropped", enum_set!(ReadyIdle)),
    ("full-push-spins", enum_set!(NoReport)),
    // Our report computes fan-in from the producers; the deployed runtime prints its counter.
    ("fanin-both-miss", enum_set!(ReadyIdle | OnlyWaiting)),
    ("sync-start-stale-attempt", enum_set!(ReadyIdle | NoReport)),
    ("sync-start-ignores-exit", enum_set!(ReadyIdle | NoReport)),
    ("report-reads-task-state", enum_set!(ReadyIdle)),
    ("implied-finish-uncounted", enum_set!(NothingLive)),
    ("trylock-drops-advance", enum_set!(NothingLive | FullRing)),
    ("elide-before-seal", enum_set!(NothingLive | FullRing)),
    ("edge-to-consumed", enum_set!(NothingLive | FullRing)),
    ("false-full", enum_set!(Overflow)),
    ("frozen-scheduler", enum_set!(SCHEDULER_STOPPED | OnlyWaiting)),
    ("exit-without-seal", SCHEDULER_STOPPED),
    ("barrier-absentee", SCHEDULER_STOPPED),
    ("error-not-polled", SCHEDULER_STOPPED),
];

pub(crate) fn assess_run(run: &Run, class: FailureClass) -> ModelAssessment {
    if let Some(feature) = find_unmodeled_feature(run, class) {
        let reason = format!(
            "The log shows {feature}, which the model does not include. This is not evidence of a scheduler fault."
        );
        let verdict = Reachability::OutsideTheModel;
        return ModelAssessment { verdict, reason, faults: Vec::new() };
    }
    let (verdict, reason, symptoms) = classify_state(run, class);
    let has_symptom =
        |(_, fault_symptoms): &&(_, EnumSet<_>)| !fault_symptoms.is_disjoint(symptoms);
    let faults = SYMPTOMS.iter().filter(has_symptom).map(|&(name, _)| name).collect();
    ModelAssessment { verdict, reason: reason.into(), faults }
}

/// Describes the first feature in `run` that the model lacks.
fn find_unmodeled_feature(run: &Run, class: FailureClass) -> Option<&'static str> {
    let is_early = run
        .list_tasks_in(TaskState::Running)
        .any(|task| task.producers.is_some_and(|(met, total)| met < total));
    // Only the deployed runtime flags a stale fin, and there it can mean a gated, staged task.
    let is_gated = run.list_busy_cores().any(|(_, core)| {
        core.has_anomaly_flag && core.classify_handshake() == HandshakeState::Unacknowledged
    });
    let is_exhausted = matches!(class, RequestCannotFit | ReclaimBlocked | BackpressureOnly);
    let is_pool = match run.usage.resource {
        Some(resource) => resource != ResourceKind::TaskRing,
        None => matches!(run.get_error_code(), Some(2 | 4 | 6 | 10 | 11)),
    };
    let features = [
        (run.has_any(Indicator::Unwired), "tasks that are submitted and not yet wired"),
        (
            run.has_any(Indicator::Deferred) || matches!(run.scheduler_code, Some(101..=103)),
            "deferred completion",
        ),
        (is_early, "early dispatch (a task runs with its fan-in unmet)"),
        (
            is_gated && class != FinNotRetired,
            "a task that is dispatched and not acknowledged, as under early dispatch",
        ),
        (run.has_any(Indicator::EarlyDispatch) && class == ReadyNotRunning, "early dispatch"),
        (is_exhausted && is_pool, "a heap or a pool other than the task ring"),
        (class == TensorWaitTimeout, "an orchestrator that waits for a tensor"),
    ];
    features.into_iter().find_map(|(is_logged, feature)| is_logged.then_some(feature))
}

/// A verdict, its justification, and the symptoms that the log is compatible with.
type Classification = (Reachability, &'static str, EnumSet<Symptom>);

fn classify_state(run: &Run, class: FailureClass) -> Classification {
    use Reachability::*;
    let counts = run.get_counts();
    let is_idle = run.reports_none_running();
    let no_symptoms = EnumSet::new();
    match class {
        NotAHang | BackpressureOnly => {
            (Undecided, "The run did not stall, so there is no state to check.", no_symptoms)
        }
        CoreFault | FinNotRetired | RunningNotFinished => classify_core_states(run, class),
        ReadyNotRunning if is_idle => (
            Unreachable,
            "When every core is idle, the correct protocol dispatches any ready task. The deployed runtime also prints READY for a task that awaits deferred completion; that is outside the model, and the log cannot exclude it.",
            ReadyIdle.into(),
        ),
        WaitOnly if is_idle && (counts.ready == Some(0) || run.timeout.sub_class == Some(4)) => (
            Unreachable,
            "Producers are submitted before their consumers, so in the correct protocol the first live task is ready or running.",
            OnlyWaiting.into(),
        ),
        ReadyNotRunning | ReadyOrRunning => (
            Undecided,
            "The correct protocol stalls in this state only if a kernel occupies a core, and the log does not show whether one does.",
            InKernel | ReadyIdle,
        ),
        WaitOnly => (
            Undecided,
            "The log does not show the producers of the waiting tasks.",
            InKernel | ReadyIdle | OnlyWaiting,
        ),
        RequestCannotFit => (
            Reachable,
            "The correct protocol also rejects a request that can never fit, immediately and with an error code.",
            no_symptoms,
        ),
        ReclaimBlocked if run.has_any(Indicator::FixedCapacity) => {
            (Undecided, "The run was rejected, so there is no state to check.", no_symptoms)
        }
        ReclaimBlocked if run.has_any(Indicator::HeadConsumed) => (
            Undecided,
            "The correct protocol advances the tail past a consumed task, but one sample does not show that the task remains the oldest.",
            FullRing.into(),
        ),
        ReclaimBlocked if !is_idle => (
            Reachable,
            "A ring's tail stops at its oldest live task, so one kernel that never returns fills the ring.",
            FullRing.into(),
        ),
        QueueOverflow => (
            Reachable,
            "With on_full = fail, the correct protocol raises this error when a queue is full.",
            Overflow.into(),
        ),
        TimeoutNoState if is_idle && run.is_unsealed() => (
            Undecided,
            "The correct protocol stalls in this state if the orchestration code is stuck or slow, but not if it is blocked on a full ring. The log does not distinguish the two.",
            NothingLive.into(),
        ),
        TimeoutNoState | ReclaimBlocked if is_idle => (
            Unreachable,
            "When no task is live, the correct protocol frees every slot, and ends the run once it is sealed. Only an orchestrator that stops independently produces this state.",
            NothingLive.into(),
        ),
        NoRuntimeEvidence
            if run.has_any(Indicator::Driver) && !run.has_any(Indicator::Finished) =>
        {
            (Undecided, "The log has no scheduler state.", NoReport.into())
        }
        _ => (Undecided, "The log has no scheduler state.", no_symptoms),
    }
}

/// Like [`classify_state`], for the classes in which a core is busy or has faulted.
fn classify_core_states(run: &Run, class: FailureClass) -> Classification {
    use Reachability::*;
    let get_symptoms = |core: &CoreLine| match core.classify_handshake() {
        HandshakeState::InKernel => InKernel.into(),
        HandshakeState::Unacknowledged => Unacknowledged.into(),
        HandshakeState::RunningFinUncollected => RunningFin.into(),
        HandshakeState::AwaitsPendingAck => RunningFin | Unacknowledged,
        HandshakeState::PendingFinUncollected => PendingFin.into(),
        HandshakeState::Unknown if core.cond.is_some() => CORE_SYMPTOMS - InKernel,
        HandshakeState::Exited | HandshakeState::Unknown => EnumSet::new(),
    };
    let logged: EnumSet<_> =
        run.list_busy_cores().flat_map(|(_, core)| get_symptoms(core)).collect();
    let is_persistent = |(id, core): (u32, &CoreLine)| {
        run.history.unchanged_cores.contains(&id)
            && core.tokens.is_some()
            && !get_symptoms(core).is_subset(InKernel.into())
    };
    let has_ready_dummy =
        run.list_tasks_in(TaskState::Ready).any(|task| task.kernels == Some([-1; 3]));
    let possible = if logged.is_empty() { CORE_SYMPTOMS } else { logged };
    if class == FinNotRetired {
        (
            Unreachable,
            "The correct protocol collects the fin of a held token at the next poll (cases A and D), unless an error has already stopped the schedulers.",
            logged & (RunningFin | PendingFin),
        )
    } else if run.list_busy_cores().any(is_persistent) {
        (
            Unreachable,
            "In the correct protocol, a core outside a kernel acknowledges its next dispatch. One core has not done so in two rounds.",
            logged - InKernel,
        )
    } else if !logged.is_subset(InKernel.into()) {
        (
            Undecided,
            "This state is transient in the correct protocol. Two rounds with tokens would show whether it persists.",
            logged,
        )
    } else if run.has_core_in(HandshakeState::Exited) {
        (
            Undecided,
            "A core has exited while a slot holds its task, so it is not in a kernel. The correct protocol signals an exit only when the run ends or fails, and the log does not show why this core exited.",
            logged | (CORE_SYMPTOMS - InKernel),
        )
    } else if consistency::check_running_count(run).is_some() {
        (
            Undecided,
            "The running count exceeds the core count, so it cannot be checked. The logged cores are compatible with kernels that never return.",
            InKernel.into(),
        )
    } else if has_ready_dummy {
        (
            Undecided,
            "Kernels that never return explain the running tasks, but the correct protocol completes a ready dummy task immediately.",
            InKernel | ReadyIdle,
        )
    } else if run.has_ready_for_idle_cores() {
        (
            Undecided,
            "Kernels that never return explain the running tasks, but not the ready ones: these need only a kind of core that no task occupies, so the correct protocol would dispatch them. The deployed runtime also prints READY for a task that awaits deferred completion, which the log cannot exclude.",
            possible | ReadyIdle,
        )
    } else if run.has_task_in(TaskState::Running) {
        let reason = "A kernel that never returns keeps its task running and its consumers waiting, and a ready task may be in a pending slot or wait for a sync-start. No scheduler fault is required.";
        (Reachable, reason, possible)
    } else {
        (
            Undecided,
            "The model represents a faulted core as a kernel that never returns. The log has no state to check.",
            InKernel.into(),
        )
    }
}
