//! The production driver: runs closures on operating-system threads.

mod closures;
mod definition;
mod error;
#[cfg(test)]
mod fixture;
mod handoff;
mod job;
mod native;
mod part_threads;
mod pool;
mod progress;
mod recorder;
mod runtime;
mod spawn;
mod submitter;
mod sync;
mod watchdog;
mod workers;

use std::num::NonZeroU32;

pub use definition::{Definition, Node, Recording};
pub use error::RunError;
pub use job::{Job, Part};
pub use recorder::Recorder;
pub use runtime::Runtime;
pub use spawn::SpawnError;
pub use submitter::{Handle, Submitter};
use twinslot_types::{Machine, SchedulerId, code};
pub use watchdog::StallRound;

use self::closures::Closures;
use self::handoff::Handoff;
use self::native::NativePlatform;
use self::pool::Pool;
use self::progress::ProgressCounters;
use self::sync::{Arc, AtomicBool, AtomicU64, Ordering::Relaxed, thread};
use crate::protocol::platform::{Environment, Sink};
use crate::protocol::rules::{RightRules, Rules, Task};

/// Returns a machine for this computer: `threads` schedulers, by default one for each processor,
/// with one cluster each.
///
/// A task in a pending slot waits for the running kernel, however long that takes, and so does one
/// on a core that shares the kernel's thread. Here a scheduler has one block in flight, so no task
/// waits behind another's slow kernel while a thread is idle. The parts of one block still share a
/// thread, unless the task is sync-start.
pub fn host(threads: Option<NonZeroU32>) -> Machine {
    let count_processors = || thread::available_parallelism().map_or(1, |count| count.get() as u32);
    let schedulers = threads.map_or_else(count_processors, NonZeroU32::get);
    Machine { clusters: schedulers, schedulers, slots: 1, serial: true, ..Machine::a5() }
}

/// Returns an id, unique in the process, that identifies a run's handles or a Definition's nodes.
fn next_unique_id() -> u64 {
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    NEXT_ID.fetch_add(1, Relaxed)
}

/// The environment of one run on this computer.
struct Host<'env, S> {
    closures: Closures<'env>,
    sink: S,
    progress: ProgressCounters,
    pool: Arc<Pool>,
    caller: thread::Thread,
    /// See [`Runtime::caller_runs`].
    caller_runs: bool,
    /// Whether a sync-start task has been submitted whose cores need their own threads.
    has_part_threads: AtomicBool,
}

impl<'env, S: Sink> Environment for Host<'env, S> {
    type Platform = NativePlatform;
    type Kernels = Closures<'env>;

    fn platform(&self) -> &NativePlatform {
        &NativePlatform
    }

    fn rules(&self) -> &(impl Rules + ?Sized) {
        &RightRules
    }

    fn sink(&self) -> &impl Sink {
        &self.sink
    }

    fn kernels(&self) -> &Closures<'env> {
        &self.closures
    }

    #[inline]
    fn can_park(&self) -> bool {
        true
    }

    #[cold]
    fn unpark_all(&self) {
        self.caller.unpark();
        self.pool.unpark_workers();
    }

    #[inline]
    fn record_progress(&self, scheduler: SchedulerId) {
        self.progress.record_progress(Some(scheduler));
    }

    #[inline]
    fn defers_sync_start(&self) -> bool {
        // ORDERING: it is set before the task is submitted, and the dispatch acquires that.
        self.has_part_threads.load(Relaxed)
    }

    fn defer_predicate(&self, task: Task) -> bool {
        if !self.caller_runs {
            self.closures.handoffs.push(Handoff::Route(task));
        }
        !self.caller_runs
    }
}

impl<S> Host<'_, S> {
    /// Creates the environment of a run on the current thread, with `slot_count` ring slots.
    fn new(
        machine: &Machine,
        slot_count: usize,
        sink: S,
        pool: Arc<Pool>,
        caller_runs: bool,
    ) -> Self {
        Self {
            closures: Closures::new(machine.rings, slot_count, caller_runs),
            sink,
            progress: ProgressCounters::new(machine.schedulers),
            pool,
            caller: thread::current(),
            caller_runs,
            has_part_threads: false.into(),
        }
    }

    /// Converts the error `code` of a failed run.
    fn to_run_error(&self, code: i32) -> RunError {
        match (code, self.closures.first_panic()) {
            (code::KERNEL_PANICKED, Some(task)) => RunError::KernelPanicked(task),
            (code::SCOPE_DEADLOCK, _) => RunError::ScopeDeadlock,
            (code::QUEUE_OVERFLOW, _) => RunError::QueueOverflow,
            (code::STALLED, _) => RunError::Stalled,
            (code::CANCELLED, _) => RunError::Cancelled,
            _ => RunError::Failed(code),
        }
    }
}
