//! The traits that a driver implements.

use twinslot_types::{Event, SchedulerId};

use super::{Layout, Platform, Rules, Task};

/// The memory, rules, event sink and kernels of a run. In production all four are resolved at
/// compile time.
pub trait Environment {
    /// The type that creates atomics and cells.
    type Platform: Platform;
    /// The type that stores and runs kernels.
    type Kernels: Kernels;

    /// Returns the platform.
    fn platform(&self) -> &Self::Platform;
    /// Returns the rules.
    fn rules(&self) -> &(impl Rules + ?Sized);
    /// Returns the event sink.
    fn sink(&self) -> &impl Sink;
    /// Returns the kernel table.
    fn kernels(&self) -> &Self::Kernels;

    /// Returns whether any thread of the run can park. If so, the
    /// [`Orchestrator`](super::Orchestrator) and [`Shared::cancel`](super::Shared::cancel) notify
    /// parked threads after each change that one may be waiting for.
    fn can_park(&self) -> bool;

    /// Unparks every thread whose [`ParkState`](super::ParkState) is `Parked`.
    fn unpark_all(&self) {}

    /// Called when a scheduler has processed one more task, for a driver that measures throughput.
    #[inline]
    fn record_progress(&self, _scheduler: SchedulerId) {}

    /// Returns whether [`AgentGroup::step`](super::AgentGroup::step) skips a core that has one of
    /// several sync-start parts, because the driver steps such cores on their own threads.
    #[inline]
    fn defers_sync_start(&self) -> bool {
        false
    }

    /// Offers the driver a predicated task that is ready on submission. If this returns `true`, the
    /// orchestrator does not evaluate the predicate, and the driver has a scheduler route the task.
    #[inline]
    fn defer_predicate(&self, _task: Task) -> bool {
        false
    }
}

/// Receives events. They are passed as closures, so that a sink that ignores them costs nothing.
pub trait Sink {
    /// A position in the log.
    type Position;

    /// Reserves the next position in the log. It may never be filled.
    fn reserve(&self) -> Self::Position;

    /// Logs an event at a reserved position.
    fn fill(&self, position: Self::Position, event: impl FnOnce() -> Event);

    /// Logs an event.
    #[inline]
    fn emit(&self, event: impl FnOnce() -> Event) {
        self.fill(self.reserve(), event);
    }
}

/// Calls `attempt` and, if it succeeds, logs `event` at a position reserved before the call. Other
/// agents may react to the attempt at once, and their events must come later. This is not a method
/// of [`Sink`], which must not be able to change the result.
#[inline]
pub(super) fn emit_if(
    sink: &impl Sink,
    attempt: impl FnOnce() -> bool,
    event: impl FnOnce() -> Event,
) -> bool {
    let position = sink.reserve();
    attempt().then(|| sink.fill(position, event)).is_some()
}

/// A sink that discards every event.
#[derive(Clone, Copy, Debug)]
pub struct NoopSink;

impl Sink for NoopSink {
    type Position = ();

    #[inline]
    fn reserve(&self) {}

    #[inline]
    fn fill(&self, (): (), _: impl FnOnce() -> Event) {}
}

/// The location of a task's kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelAddress {
    /// The task.
    pub task: Task,
    /// The task that owns the slot: `task` itself or, for a node, its submission.
    pub owner: Task,
    /// The index of the slot, over all rings.
    pub slot: usize,
    /// For a node, its index in the layout.
    pub node_index: Option<u32>,
}

/// A core's position in its cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Seat {
    /// The matrix core.
    Aic,
    /// The first vector core.
    Aiv0,
    /// The second vector core.
    Aiv1,
}

/// Holds one kernel for each slot of the rings.
///
/// Rule K1: under the default rules, a slot's `store` happens before every other call for that task
/// or its nodes, and those happen before the slot's next `store`. Each part runs at most once,
/// after the task's predicate has been evaluated. The harness checks this.
pub trait Kernels {
    /// A task's kernel, or the Definition that it submits.
    type Kernel;

    /// Stores the `kernel` of `task` in `slot`.
    fn store(&self, slot: usize, task: Task, kernel: Self::Kernel);

    /// Runs the part of `block` that belongs to `seat`.
    ///
    /// # Errors
    /// The kernel panicked.
    fn run(&self, address: KernelAddress, block: u32, seat: Seat) -> Result<(), KernelPanicked>;

    /// Returns whether a predicated task that has become ready should run.
    ///
    /// # Errors
    /// The predicate panicked.
    fn evaluate_predicate(&self, address: KernelAddress) -> Result<bool, KernelPanicked>;

    /// Returns the value of the predicate of a kernel or of one of its nodes, if it is known in
    /// advance. The value is only logged.
    fn peek_predicate(&self, _kernel: &Self::Kernel, _node_index: Option<u32>) -> Option<bool> {
        None
    }

    /// Returns the layout of `submission`, which is in `slot`.
    fn get_layout(&self, slot: usize, submission: Task) -> &Layout;
}

/// A kernel or predicate panicked, so its task never completes and the run fails.
#[derive(Clone, Copy, Debug)]
pub struct KernelPanicked;
