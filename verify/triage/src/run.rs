//! The logged values of one run, and queries on them.

use std::collections::{BTreeMap, BTreeSet};

use enumset::{EnumSet, EnumSetType};
use serde::Serialize;
use twinslot_trace::{BusyCore, Cond, TaskState, code};

/// A statement of the log, with its wrapped lines joined.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct LogExcerpt {
    /// The number of its first line, counting from 1.
    pub line: u64,
    /// The number of its last line.
    pub last_line: u64,
    /// Its text, truncated if it is long.
    pub text: String,
}

/// The number of tasks in each state. A count that is not logged is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct TaskCounts {
    /// Completed tasks.
    pub completed: Option<u64>,
    /// All tasks. Unreliable until orchestration ends.
    pub total: Option<u64>,
    /// Tasks in a core's running slot.
    pub running: Option<u64>,
    /// Tasks in no running slot whose producers are all complete.
    pub ready: Option<u64>,
    /// Tasks with an incomplete producer.
    pub waiting: Option<u64>,
}

impl TaskCounts {
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            completed: self.completed.or(other.completed),
            total: self.total.or(other.total),
            running: self.running.or(other.running),
            ready: self.ready.or(other.ready),
            waiting: self.waiting.or(other.waiting),
        }
    }

    /// Returns each count with its name.
    pub(crate) fn list_named(self) -> [(&'static str, Option<u64>); 5] {
        let Self { completed, total, running, ready, waiting } = self;
        [
            ("completed", completed),
            ("total", total),
            ("running", running),
            ("ready", ready),
            ("waiting", waiting),
        ]
    }

    pub(crate) fn is_empty(self) -> bool {
        self == Self::default()
    }
}

/// Returns whether both values are present and unequal.
pub(crate) fn values_differ<T: PartialEq>(first: Option<T>, second: Option<T>) -> bool {
    first.zip(second).is_some_and(|(first, second)| first != second)
}

/// A TASK line, or a legacy STUCK line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct TaskLine {
    pub id: Option<u64>,
    pub ring: Option<u64>,
    pub state: Option<TaskState>,
    pub is_legacy: bool,
    /// The complete and total producer counts, excluding the task's self-reference.
    pub producers: Option<(u32, u32)>,
    /// A printed fan-in count that no task can have. `producers` is then `None`.
    pub impossible_fan_in: Option<i128>,
    pub missing: Option<u32>,
    pub kernels: Option<[i32; 3]>,
    pub cores: Vec<u32>,
    /// Each labelled core of `cores`, and whether it is a matrix core.
    pub core_kinds: Vec<(u32, bool)>,
    pub pending_cores: Vec<u32>,
    pub owner: Option<u32>,
    pub name: Option<String>,
}

impl TaskLine {
    /// Returns the state as reports name it. A legacy line does not distinguish ready from running.
    pub fn describe_state(&self) -> Option<&'static str> {
        Some(match self.state? {
            TaskState::Running => "running",
            TaskState::Ready if self.is_legacy => "ready or running",
            TaskState::Ready => "ready",
            TaskState::Wait => "waiting",
        })
    }
}

/// The state of a core, from a CLUSTER line or a legacy core line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct CoreLine {
    pub is_busy: bool,
    pub task: Option<u64>,
    pub kernel: Option<u32>,
    pub cond: Option<Cond>,
    pub has_anomaly_flag: bool,
    pub tokens: Option<Tokens>,
}

/// The tokens in a core's `COND` register, running slot and pending slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tokens {
    pub cond: u32,
    pub running: u32,
    pub pending: Option<u32>,
}

impl Tokens {
    /// Returns the `COND` state of `core`, and the tokens of its register and slots.
    pub fn from_core(core: &BusyCore) -> (Cond, Self) {
        const NO_TASK: u32 = 0x7FFF_FFFF;
        let (token, cond) = core.cond.map_or((NO_TASK, Cond::Fin), |(token, cond)| (token.0, cond));
        let pending = core.pending.map(|(_, token)| token.0);
        (cond, Self { cond: token, running: core.running.1.0, pending })
    }
}

/// The state of a busy core, derived from its `COND` register and its slots' tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HandshakeState {
    InKernel,
    Unacknowledged,
    AwaitsPendingAck,
    RunningFinUncollected,
    PendingFinUncollected,
    Exited,
    Unknown,
}

impl CoreLine {
    pub fn classify_handshake(&self) -> HandshakeState {
        const EXITED: u32 = 0x7FFF_FFFE;
        match (self.cond, self.tokens) {
            (Some(Cond::Ack), _) => HandshakeState::InKernel,
            (_, None) => HandshakeState::Unknown,
            (_, Some(Tokens { cond, running, pending })) => match pending {
                _ if cond == EXITED => HandshakeState::Exited,
                Some(pending) if cond == pending => HandshakeState::PendingFinUncollected,
                _ if cond != running => HandshakeState::Unacknowledged,
                Some(_) => HandshakeState::AwaitsPendingAck,
                None => HandshakeState::RunningFinUncollected,
            },
        }
    }

    pub fn shows_uncollected_fin(&self) -> bool {
        use HandshakeState::*;
        matches!(self.classify_handshake(), RunningFinUncollected | PendingFinUncollected)
    }
}

/// One dump of the schedulers' state.
#[derive(Clone, Debug, Default)]
pub(crate) struct Round {
    pub counts: TaskCounts,
    pub tasks: Vec<TaskLine>,
    pub cores: BTreeMap<u32, CoreLine>,
    pub excerpts: Vec<LogExcerpt>,
}

/// The fields of a timeout line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct TimeoutSummary {
    pub counts: TaskCounts,
    /// The digit of S1, S3, S4 or S5.
    pub sub_class: Option<u8>,
    pub is_sealed: Option<bool>,
    pub task: Option<u64>,
    pub core: Option<u32>,
}

impl TimeoutSummary {
    pub fn contradicts(&self, other: &Self) -> bool {
        let mut counts = self.counts.list_named().into_iter().zip(other.counts.list_named());
        counts.any(|((_, old), (_, new))| values_differ(old, new))
            || values_differ(self.sub_class, other.sub_class)
            || values_differ(self.task, other.task)
            || values_differ(self.core, other.core)
    }

    pub fn or(self, other: Self) -> Self {
        Self {
            counts: self.counts.or(other.counts),
            sub_class: self.sub_class.or(other.sub_class),
            is_sealed: self.is_sealed.or(other.is_sealed),
            task: self.task.or(other.task),
            core: self.core.or(other.core),
        }
    }
}

/// A condition that the presence of a line indicates.
#[derive(EnumSetType, Debug)]
pub(crate) enum Indicator {
    Stalled,
    TimedOut,
    /// The timeout counted iterations instead of time, so it may have been very short.
    CountedTimeout,
    Shutdown,
    ExitUnacknowledged,
    Finished,
    LegacyScan,
    BusyCores,
    QueuedTasks,
    Unwired,
    EarlyDispatch,
    Deferred,
    Blocked,
    Unblocked,
    Exhausted,
    /// The exhausted resource is filled before the run and never freed.
    FixedCapacity,
    OpenScope,
    Invalid,
    PopulationExceeded,
    TensorWait,
    HeadConsumed,
    CoreException,
    FaultMessage,
    TrapMessage,
    Driver,
}

/// A resource that the orchestrator can exhaust.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum ResourceKind {
    #[strum(to_string = "task ring")]
    TaskRing,
    Heap,
    #[strum(to_string = "dependency pool")]
    DependencyPool,
    #[strum(to_string = "fan-in pool")]
    FaninPool,
    #[strum(to_string = "tensor map")]
    TensorMap,
}

/// The fields of a resource banner or a BLOCKED warning.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ResourceUsage {
    pub resource: Option<ResourceKind>,
    pub ring: Option<u8>,
    /// The local id of the next task.
    pub next: Option<u32>,
    /// The local id of the oldest live task.
    pub oldest: Option<u32>,
    pub live: Option<u32>,
    pub window: Option<u32>,
    pub requested: Option<u64>,
    pub heap_bytes: Option<u64>,
    pub pool: Option<(u64, u64)>,
}

/// The changes of state between rounds.
#[derive(Clone, Debug, Default)]
pub(crate) struct RoundHistory {
    pub round_count: u64,
    pub first_completed: Option<u64>,
    /// The number of most recent rounds that have the same completed count.
    pub stable_round_count: u64,
    /// Busy cores whose last two samples are equal.
    pub unchanged_cores: BTreeSet<u32>,
    /// Cores whose last two samples differ.
    pub changed_cores: BTreeSet<u32>,
    /// The idle iteration count of each core's last sample.
    pub idle_counts: BTreeMap<u32, u64>,
    /// Whether tasks completed after the last round.
    pub is_stale: bool,
}

/// A DEBUG line that records the dispatch of a task.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DispatchRecord {
    pub line: u64,
    pub task: u64,
    pub core: Option<u32>,
    pub is_pending: bool,
}

/// The logged values of one run. Comes from [`Log::read`](crate::Log::read), or from a stall.
#[derive(Clone, Debug, Default)]
pub struct Run {
    pub(crate) indicators: EnumSet<Indicator>,
    pub(crate) timeout: TimeoutSummary,
    /// The most recent sample of each value since the completed count last changed.
    pub(crate) state: Round,
    pub(crate) history: RoundHistory,
    /// The counts of progress and shutdown lines, which do not dump the state.
    pub(crate) progress: TaskCounts,
    pub(crate) orchestrator_code: Option<i32>,
    pub(crate) scheduler_code: Option<i32>,
    pub(crate) driver_codes: BTreeSet<u32>,
    pub(crate) sync_timeout_ms: Option<u64>,
    pub(crate) usage: ResourceUsage,
    /// The task that a timed-out tensor wait refers to.
    pub(crate) awaited_task: Option<u64>,
    /// The core that raised an exception, in the driver's numbering.
    pub(crate) faulted_core: Option<u32>,
    /// The cluster counts that CLUSTER lines imply. More than one is a contradiction.
    pub(crate) cluster_counts: BTreeSet<u32>,
    /// Maps each cluster to the scheduler that printed it.
    pub(crate) owners: BTreeMap<u32, u32>,
    pub(crate) dispatches: Vec<DispatchRecord>,
    pub(crate) excerpts: Vec<LogExcerpt>,
}

impl Run {
    pub(crate) fn has_any(&self, indicators: impl Into<EnumSet<Indicator>>) -> bool {
        !self.indicators.is_disjoint(indicators.into())
    }

    pub(crate) fn get_counts(&self) -> TaskCounts {
        self.timeout.counts.or(self.state.counts).or(self.progress)
    }

    pub(crate) fn get_error_code(&self) -> Option<i32> {
        self.orchestrator_code.or(self.scheduler_code)
    }

    pub(crate) fn has_timed_out(&self) -> bool {
        self.has_any(Indicator::TimedOut) || self.scheduler_code == Some(code::STALLED)
    }

    pub(crate) fn has_failed(&self) -> bool {
        use Indicator::*;
        self.get_error_code().is_some()
            || self.has_any(
                TimedOut | Shutdown | Exhausted | Invalid | PopulationExceeded | TensorWait,
            )
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.has_any(Indicator::Finished) && !self.has_failed()
    }

    /// Returns whether the running count or the timeout's sub-class excludes running tasks.
    pub(crate) fn reports_none_running(&self) -> bool {
        self.get_counts().running == Some(0) || self.timeout.sub_class > Some(1)
    }

    pub(crate) fn has_core_fault(&self) -> bool {
        self.has_any(Indicator::FaultMessage)
            || self.has_any(Indicator::CoreException) && !self.has_any(Indicator::TrapMessage)
    }

    pub(crate) fn find_task(&self, id: u64) -> Option<&TaskLine> {
        self.state.tasks.iter().find(|task| task.id == Some(id))
    }

    pub(crate) fn list_task_ids(&self) -> impl Iterator<Item = u64> {
        self.state.tasks.iter().filter_map(|task| task.id)
    }

    pub(crate) fn list_tasks_in(&self, state: TaskState) -> impl Iterator<Item = &TaskLine> {
        self.state.tasks.iter().filter(move |task| task.state == Some(state))
    }

    pub(crate) fn list_busy_cores(&self) -> impl Iterator<Item = (u32, &CoreLine)> {
        self.state.cores.iter().filter(|(_, core)| core.is_busy).map(|(&id, core)| (id, core))
    }

    pub(crate) fn has_core_in(&self, state: HandshakeState) -> bool {
        self.list_busy_cores().any(|(_, core)| core.classify_handshake() == state)
    }

    /// Returns the cores with an uncollected fin in two rounds. One round is not enough, because
    /// the dump takes no lock.
    pub(crate) fn list_missed_fins(&self) -> impl Iterator<Item = (u32, &CoreLine)> {
        self.list_busy_cores().filter(|(id, core)| {
            core.shows_uncollected_fin() && self.history.unchanged_cores.contains(id)
        })
    }

    /// Maps each task that is logged as running to its logged cores.
    pub(crate) fn map_tasks_to_cores(&self) -> BTreeMap<u64, BTreeSet<u32>> {
        let mut cores_by_task = BTreeMap::<_, BTreeSet<_>>::new();
        let listed =
            self.list_tasks_in(TaskState::Running).map(|task| (task.id, task.cores.clone()));
        let held = self.list_busy_cores().map(|(id, core)| (core.task, vec![id]));
        let named = (self.timeout.task, Vec::from_iter(self.timeout.core));
        for (task, cores) in listed.chain(held).chain([named]) {
            if let Some(task) = task {
                cores_by_task.entry(task).or_default().extend(cores);
            }
        }
        cores_by_task
    }

    pub(crate) fn list_stuck_tasks(&self) -> BTreeSet<u64> {
        let legacy =
            self.state.tasks.iter().filter(|task| task.is_legacy).filter_map(|task| task.id);
        self.map_tasks_to_cores().into_keys().chain(legacy).collect()
    }

    pub(crate) fn list_stuck_cores(&self) -> BTreeSet<u32> {
        let listed =
            self.list_tasks_in(TaskState::Running).flat_map(|task| task.cores.iter().copied());
        listed.chain(self.list_busy_cores().map(|(id, _)| id)).chain(self.timeout.core).collect()
    }

    /// Returns whether the counts are from a legacy scan, which counts running tasks as ready.
    pub(crate) fn counts_running_as_ready(&self) -> bool {
        self.has_any(Indicator::LegacyScan)
            && self.get_counts().running.unwrap_or(0) == 0
            && self.has_task_in(TaskState::Running)
    }

    /// Returns whether the tasks in `state` use matrix cores and vector cores, or `None` unless all
    /// `count` tasks are listed.
    fn find_used_core_kinds(&self, state: TaskState, count: Option<u64>) -> Option<[bool; 2]> {
        let (mut kinds, mut listed) = ([false; 2], 0);
        for task in self.list_tasks_in(state) {
            let [aic, aiv0, aiv1] = task.kernels?;
            kinds = [kinds[0] || aic >= 0, kinds[1] || aiv0.max(aiv1) >= 0];
            listed += 1;
        }
        (count == Some(listed)).then_some(kinds)
    }

    /// Returns whether the ready tasks need only a kind of core that no running task uses. If so,
    /// none can be in a pending slot, or behind a sync-start that waits for the busy cores.
    pub(crate) fn has_ready_for_idle_cores(&self) -> bool {
        let TaskCounts { running, ready, .. } = self.get_counts();
        let held = self.find_used_core_kinds(TaskState::Running, running);
        matches!(
            held.zip(self.find_used_core_kinds(TaskState::Ready, ready)),
            Some(([true, false], [false, true]) | ([false, true], [true, false]))
        )
    }

    pub(crate) fn is_unsealed(&self) -> bool {
        self.timeout.is_sealed == Some(false) || self.timeout.sub_class == Some(5)
    }

    /// Returns whether any line indicates a task in `state`.
    pub(crate) fn has_task_in(&self, state: TaskState) -> bool {
        let (counts, TimeoutSummary { task, core, sub_class, .. }) =
            (self.get_counts(), self.timeout);
        let (count, digit, is_indicated) = match state {
            TaskState::Running => {
                let is_named =
                    task.is_some() || core.is_some() || self.list_busy_cores().next().is_some();
                (counts.running, 1, is_named || self.has_any(Indicator::BusyCores))
            }
            TaskState::Ready => (counts.ready, 3, self.has_any(Indicator::QueuedTasks)),
            TaskState::Wait => (counts.waiting, 4, false),
        };
        is_indicated
            || count > Some(0)
            || sub_class == Some(digit)
            || self.list_tasks_in(state).next().is_some()
    }
}
