//! The error type of a run.

use twinslot_types::TaskId;

use super::SpawnError;
use crate::protocol::agent::Unfit;
use crate::protocol::rules::Task;

/// Why a run failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// A kernel or a predicate panicked. Tasks that depend on it have not run.
    #[error("the kernel of {0} panicked")]
    KernelPanicked(TaskId),
    /// A dependency is a task of another run.
    #[error("{0} was submitted in another run")]
    ForeignHandle(TaskId),
    /// A dependency is a node of another Definition.
    #[error("a node depends on a node of another Definition")]
    ForeignNode,
    /// The machine cannot run a task or a node (error 5 or 7).
    #[error("a task {0}")]
    Unfit(Unfit),
    /// An open scope holds the oldest slot of a full ring (error 1).
    #[error("an open scope fills its ring: end it sooner, or raise `window`")]
    ScopeDeadlock,
    /// A ready queue was full, and `on_full` is `fail` (error 104).
    #[error("a ready queue is full: raise `queue_slots`, or let it spill")]
    QueueOverflow,
    /// The run has reached its limit on tasks, nodes or blocks.
    #[error(
        "a run has limits of {} tasks for each ring, as many nodes, and 2^31 blocks",
        Task::PER_RING_MAX
    )]
    TooManyTasks,
    /// The run made no progress for as long as [`Runtime::timeout`](crate::Runtime::timeout), or can
    /// never make any (error 100).
    #[error("the run has stalled")]
    Stalled,
    /// [`Submitter::cancel`](crate::Submitter::cancel) was called (error 111).
    #[error("the run was cancelled")]
    Cancelled,
    /// An earlier run was left with a kernel still running.
    #[error("the runtime is poisoned: a kernel of an earlier run never ended")]
    Poisoned,
    /// The workers, or the threads for the parts of a sync-start task, could not be started. None
    /// of the threads that were requested remains, and the runtime can run again.
    #[error("{0}")]
    ThreadSpawn(SpawnError),
    /// The run failed with this code.
    #[error("the run failed with error {0}")]
    Failed(i32),
}
