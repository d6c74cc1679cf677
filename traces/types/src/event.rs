//! The events that agents log during a run.

use strum::{Display, EnumDiscriminants, EnumIter};

use crate::ids::{CoreId, SchedulerId, TaskId, Token};
use crate::work::{Queue, Work};

/// One line of a trace. An agent logs an event before the store that publishes its effect, and
/// after the load that observed its cause.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumDiscriminants)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[cfg_attr(feature = "serde", serde(tag = "ev", rename_all = "kebab-case"))]
#[strum_discriminants(
    name(EventKind),
    doc = "The variant of an [`Event`], stored under the key `ev`.",
    derive(Display, EnumIter),
    cfg_attr(feature = "serde", derive(serde::Deserialize), serde(rename_all = "kebab-case")),
    strum(serialize_all = "kebab-case")
)]
#[expect(missing_docs, reason = "each variant's documentation describes its fields")]
pub enum Event {
    /// The orchestrator submits a task.
    Submit(Submission),
    /// The orchestrator has submitted its last task.
    Seal,
    /// A scheduler sends one part of `block` of `task` to `core`, with `token`.
    Dispatch {
        thread: SchedulerId,
        core: CoreId,
        token: Token,
        task: TaskId,
        #[cfg_attr(feature = "serde", serde(skip_serializing_if = "crate::internal::is_default"))]
        block: u32,
    },
    /// `core` has copied the payload sent with `token`, which identifies `task`.
    Ack { core: CoreId, token: Token, task: TaskId },
    /// `core` has run the kernel sent with `token`.
    Fin { core: CoreId, token: Token },
    /// A scheduler reads `token` and `cond` from the `COND` register of `core`.
    Poll { thread: SchedulerId, core: CoreId, token: Token, cond: Cond },
    /// A scheduler completes `task`. `skipped` is set if its predicate was false.
    Complete {
        thread: SchedulerId,
        task: TaskId,
        #[cfg_attr(feature = "serde", serde(skip_serializing_if = "crate::internal::is_default"))]
        skipped: bool,
    },
    /// A scheduler releases the references that `task` holds.
    Release {
        thread: SchedulerId,
        task: TaskId,
        #[cfg_attr(feature = "serde", serde(skip_serializing_if = "crate::internal::is_default"))]
        drain_point: Option<DrainPoint>,
    },
    /// A scheduler discards its backlog of completed tasks without releasing them.
    Elide {
        thread: SchedulerId,
        #[cfg_attr(feature = "serde", serde(skip_serializing_if = "crate::internal::is_default"))]
        drain_point: Option<DrainPoint>,
    },
    /// A scheduler arrives at the terminal barrier.
    Arrive { thread: SchedulerId },
    /// The barrier's leader closes all live slots of a successful run.
    Close { thread: SchedulerId },
    /// The barrier's leader releases every elided task of a failed run.
    Settle { thread: SchedulerId },
    /// Error `code` becomes the run's outcome. `thread` is `None` if the orchestrator or the caller
    /// raised it.
    Error {
        code: i32,
        #[cfg_attr(feature = "serde", serde(skip_serializing_if = "crate::internal::is_default"))]
        thread: Option<SchedulerId>,
    },
    /// The run returns with `status`.
    End { status: Status },
    /// The ready `task` is pushed to `queue`.
    Push { task: TaskId, queue: Queue },
    /// A push of `task` fails because `queue` is full. The task spills, or error 104 follows.
    Full { task: TaskId, queue: Queue },
    /// A scheduler pops the submission `task` from `graph_prepare`, and initializes its nodes.
    Prepare { thread: SchedulerId, task: TaskId },
    /// A scheduler pops the submission `task` from `graph`, and enqueues its source nodes.
    Launch { thread: SchedulerId, task: TaskId },
    /// A scheduler reserves the idle `core` for one part of the sync-start `task`.
    Reserve { thread: SchedulerId, core: CoreId, task: TaskId },
    /// The orchestrator begins a scope, nested in any open scopes.
    ScopeBegin,
    /// The orchestrator ends its innermost scope.
    ScopeEnd,
}

impl Event {
    /// Returns the scheduler that logs this event, or `None` if another agent logs it.
    pub fn thread(&self) -> Option<SchedulerId> {
        match *self {
            Self::Dispatch { thread, .. }
            | Self::Poll { thread, .. }
            | Self::Complete { thread, .. }
            | Self::Release { thread, .. }
            | Self::Elide { thread, .. }
            | Self::Prepare { thread, .. }
            | Self::Launch { thread, .. }
            | Self::Reserve { thread, .. }
            | Self::Arrive { thread }
            | Self::Close { thread }
            | Self::Settle { thread } => Some(thread),
            Self::Error { thread, .. } => thread,
            Self::Submit(_)
            | Self::Seal
            | Self::Ack { .. }
            | Self::Fin { .. }
            | Self::End { .. }
            | Self::Push { .. }
            | Self::Full { .. }
            | Self::ScopeBegin
            | Self::ScopeEnd => None,
        }
    }
}

/// The fields of an [`Event::Submit`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Submission {
    /// The task's id.
    pub task: TaskId,
    /// The task's resource requirements.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub work: Work,
    /// The ids of the task's producers.
    pub deps: Vec<TaskId>,
    /// For a node of a Definition, the id of its submission: a dummy task that is submitted after
    /// all its nodes, and depends on each. A node occupies no ring slot and holds no reference.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "crate::internal::is_default"))]
    pub node_of: Option<TaskId>,
}

impl Submission {
    /// Creates a top-level task with the default [`Work`]: one block on one vector core.
    pub fn new(task: TaskId, deps: Vec<TaskId>) -> Self {
        Self { task, work: Work::default(), deps, node_of: None }
    }
}

/// The handshake state in the top bit of a core's `COND` register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "lowercase"))]
#[strum(serialize_all = "lowercase")]
pub enum Cond {
    /// The core has copied the payload.
    Ack,
    /// The kernel has returned.
    Fin,
}

/// The condition that makes a scheduler drain its backlog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "lowercase"))]
pub enum DrainPoint {
    /// The backlog is full.
    Full,
    /// The scheduler is idle.
    Idle,
    /// The scheduler is exiting its dispatch loop.
    Exit,
}

/// The final status of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "lowercase"))]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    /// Every task completed.
    Ok,
    /// An error became the run's outcome.
    Failed,
}
