//! The codes of `error` events.

/// An open scope holds the oldest slot of a full ring, so only the orchestrator could free it.
pub const SCOPE_DEADLOCK: i32 = 1;
/// A task needs a core type that the machine lacks, or exceeds a limit.
pub const INVALID_TASK: i32 = 5;
/// A sync-start task has more parts than the machine has cores for.
pub const SYNC_START_TOO_WIDE: i32 = 7;
/// The orchestrator's user code reported a failure.
pub const ORCHESTRATOR_FAILED: i32 = 9;
/// The lowest code that a scheduler raises. The orchestrator raises the lower codes.
pub const FIRST_SCHEDULER_CODE: i32 = 100;
/// The run is deadlocked, or made no progress within the stall timeout.
pub const STALLED: i32 = 100;
/// A ready queue was full.
pub const QUEUE_OVERFLOW: i32 = 104;
/// A kernel panicked.
pub const KERNEL_PANICKED: i32 = 110;
/// The caller cancelled the run.
pub const CANCELLED: i32 = 111;
