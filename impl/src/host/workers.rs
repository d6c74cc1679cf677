//! The worker threads of a run, and all blocking and parking.
//!
//! An agent group is not bound to a thread: a worker takes it, steps it, and may return it. The
//! pool activates up to one more worker than there are groups, so a returned group can always be
//! taken, and one worker is free to report a kernel that never ends.

use std::any::Any;
use std::mem::{forget, replace};
use std::panic::{AssertUnwindSafe, catch_unwind};

use crossbeam_utils::CachePadded;

use super::handoff::Handoff;
use super::part_threads::PartThreads;
use super::pool::Pool;
use super::progress::ProgressCounters;
use super::sync::{
    AtomicBool, AtomicU32, Backoff, Duration, Mutex, Ordering::Relaxed, PoisonError, lock, thread,
};
use super::watchdog::{Watchdog, WatchdogAction};
use super::{Host, RunError, SpawnError};
use crate::protocol::agent::{AdmissionMode, AgentGroup, ParkState, Shared, StepOutcome, Threads};
use crate::protocol::agent::{AdmissionMode::*, StepOutcome::*};
use crate::protocol::platform::{Environment, Sink};

/// The idle rounds that a thread spins and yields before it parks: about 100 microseconds, which is
/// many times the cost of unparking it.
const SPIN_ROUND_COUNT: u32 = 256;
/// Steps between throughput samples. A sample costs as much as a few empty tasks.
const ROUNDS_PER_SAMPLE: u32 = 8;
/// The time between two polls of a standby worker.
const STANDBY_INTERVAL: Duration = Duration::from_micros(100);
/// A standby worker tries to take a group every `STANDBYS_PER_TRY` polls, regardless of throughput,
/// because long-running kernels may be queued.
const STANDBYS_PER_TRY: u32 = 16;
/// A full ring of this many empty tasks keeps a worker busy for longer than [`STANDBY_INTERVAL`].
const PARKING_WINDOW_MIN: u32 = 8_192;

/// The worker threads of one run, and the agent groups that they step.
pub(super) struct WorkerGroup<'run, 'env, S: Sink> {
    shared: &'run Shared<Host<'env, S>>,
    /// The groups that no thread is stepping.
    free_groups: Mutex<Vec<AgentGroup>>,
    group_count: u32,
    /// Whether each agent keeps its own thread for the whole run.
    is_pinned: bool,
    standby_count: AtomicU32,
    watchdog: Watchdog<'run>,
    part_threads: PartThreads<'run, 'env, S>,
    /// Once set, each thread stops after its current step.
    is_stopping: CachePadded<AtomicBool>,
    /// The first panic of the runtime, a sink or a destructor, to be resumed on the caller.
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// Stops the workers when dropped, so that none outlives the run.
pub(super) struct ShutdownGuard<'a, 'run, 'env, S: Sink>(&'a WorkerGroup<'run, 'env, S>);

impl<S: Sink> Drop for ShutdownGuard<'_, '_, '_, S> {
    fn drop(&mut self) {
        self.0.stop_workers();
    }
}

/// How long a thread has been idle, and whether it is parked.
#[derive(Default)]
struct IdleState {
    round_count: u32,
    backoff: Backoff,
    park_state: ParkState,
}

impl<'run, 'env, S: Sink> WorkerGroup<'run, 'env, S> {
    pub fn new(
        shared: &'run Shared<Host<'env, S>>,
        threads: Threads,
        mut watchdog: Watchdog<'run>,
        part_pool: &'run Pool,
    ) -> Self {
        let groups = AgentGroup::create_all(shared, threads);
        watchdog.slot_observers = groups.iter().flat_map(AgentGroup::slot_observers).collect();
        Self {
            shared,
            group_count: groups.len() as u32,
            free_groups: Mutex::new(groups),
            is_pinned: threads == Threads::PerAgent,
            standby_count: 0.into(),
            watchdog,
            part_threads: PartThreads::new(shared, part_pool),
            is_stopping: CachePadded::default(),
            panic: Mutex::default(),
        }
    }

    /// Calls `body` with the workers running, and stops them when it returns or panics.
    pub fn run_during<T>(&self, body: impl FnOnce() -> T) -> Result<T, SpawnError>
    where
        Self: Sync,
        PartThreads<'run, 'env, S>: Sync,
    {
        let pool = &self.shared.environment().pool;
        pool.reserve_threads(self.group_count as usize + 1)?;
        Ok(self.part_threads.serve_during(|| {
            pool.run_with_workers(&|| self.run_worker(), || {
                let _shutdown_guard = self.start_workers();
                body()
            })
        }))
    }

    /// Provides a thread for each of `part_count` sync-start parts that are about to be submitted.
    #[cold]
    pub fn reserve_part_threads(&self, part_count: u32) -> Result<(), SpawnError> {
        if self.is_pinned { Ok(()) } else { self.part_threads.reserve_threads(part_count) }
    }

    /// Activates the first worker. Each worker that takes a group activates the next.
    fn start_workers(&self) -> ShutdownGuard<'_, 'run, 'env, S> {
        let guard = ShutdownGuard(self);
        self.activate_worker();
        guard
    }

    pub fn into_panic(self) -> Option<Box<dyn Any + Send>> {
        self.panic.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    /// The function that each pool thread calls repeatedly. Returns how long to park afterwards.
    fn run_worker(&self) -> Duration {
        catch_unwind(AssertUnwindSafe(|| self.run_or_stand_by())).unwrap_or_else(|panic| {
            lock(&self.panic).get_or_insert(panic);
            self.stop_workers();
            Duration::MAX
        })
    }

    fn run_or_stand_by(&self) -> Duration {
        if self.is_stopping() || lock(&self.free_groups).is_empty() {
            return self.poll_watchdog();
        }
        let should_stand_by =
            || !(self.standby_count.fetch_add(1, Relaxed) + 1).is_multiple_of(STANDBYS_PER_TRY);
        if !self.is_pinned && self.progress().has_fast_worker() && should_stand_by() {
            return STANDBY_INTERVAL;
        }
        let Some(group) = self.take_group() else { return Duration::ZERO };
        self.activate_worker();
        self.run_group(group)
    }

    /// Steps `group` until it is done or should yield. Returns how long to park afterwards.
    fn run_group(&self, mut group: AgentGroup) -> Duration {
        let (mut idle, mut sample) = (IdleState::default(), self.progress().take_sample());
        loop {
            for _ in 0..ROUNDS_PER_SAMPLE {
                let work = || self.step_group(&mut group, Open);
                if self.is_stopping() || self.try_step(&mut idle, work) == Done {
                    self.shared.environment().caller.unpark();
                    return Duration::ZERO;
                }
            }
            let is_running = idle.park_state == ParkState::Running;
            if !self.is_pinned && sample.should_yield(&group) && is_running {
                self.quiesce_group(&mut group);
                if group.is_quiescent() {
                    self.return_group(group);
                    return STANDBY_INTERVAL;
                }
            }
        }
    }

    /// Steps `group` once. Never inlined, so that there is one copy of the hot path.
    #[inline(never)]
    fn step_group(&self, group: &mut AgentGroup, mode: AdmissionMode) -> StepOutcome {
        let host = self.shared.environment();
        let has_run_handoffs =
            host.closures.handoffs.has_entries() && mode == Open && self.run_handoffs(group);
        let step = group.step(self.shared, mode);
        let has_run_parts = host.defers_sync_start() && self.run_sync_start_parts(group);
        let has_progressed = has_run_handoffs || has_run_parts;
        if step == Idle && has_progressed { Progress } else { step }
    }

    /// Runs the deferred sync-start parts of `group`. Returns whether it made progress.
    #[inline(never)]
    fn run_sync_start_parts(&self, group: &mut AgentGroup) -> bool {
        let step_concurrently = |cores: Vec<&mut _>| self.part_threads.step_concurrently(cores);
        group.step_deferred_cores(self.shared, step_concurrently) != Idle
    }

    /// Empties the handoff queue, if `group` has a scheduler. Returns whether it ran any handoff.
    #[inline(never)]
    fn run_handoffs(&self, group: &mut AgentGroup) -> bool {
        let mut has_run = false;
        while group.schedulers().next().is_some()
            && let Some(handoff) = self.shared.environment().closures.handoffs.pop()
        {
            has_run = true;
            match handoff {
                Handoff::Route(task) => group.route_deferred(self.shared, task),
                // The group must survive a panic, since sync-start parts may be waiting for it.
                Handoff::Drop(job) => {
                    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| drop(job))) {
                        lock(&self.panic).get_or_insert(panic);
                        self.shared.cancel();
                    }
                }
            }
        }
        has_run
    }

    /// Steps free groups on the calling thread, until `should_stop` or a group stays idle.
    fn run_on_caller(&self, mut should_stop: impl FnMut(StepOutcome) -> bool) {
        // A panic drops the group, so the run could never finish.
        let panic_guard = ShutdownGuard(self);
        'groups: while !self.is_pinned
            && let Some(mut group) = self.take_group()
        {
            let mut idle = IdleState::default();
            loop {
                match self.try_step(&mut idle, || self.step_group(&mut group, Open)) {
                    Done => break,
                    step if should_stop(step)
                        || idle.round_count == SPIN_ROUND_COUNT
                        || self.is_stopping() =>
                    {
                        self.quiesce_group(&mut group);
                        self.return_group(group);
                        break 'groups;
                    }
                    _ => {}
                }
            }
        }
        forget(panic_guard);
    }

    fn quiesce_group(&self, group: &mut AgentGroup) {
        while !self.is_stopping() && self.step_group(group, Closed) == Progress {}
    }

    /// Calls `attempt` until it returns a result. `is_ring_full` is false if the caller may be
    /// waiting for node slots instead of a ring slot.
    #[inline(never)]
    pub fn wait_for_slot<T>(
        &self,
        is_ring_full: bool,
        attempt: impl FnMut() -> Option<T>,
    ) -> Result<T, RunError> {
        // ORDERING: see the load in `Watchdog::check_progress`.
        self.watchdog.is_submit_blocked.store(true, Relaxed);
        let result = if self.shared.environment().caller_runs {
            self.run_until_slot(attempt)
        } else {
            self.block_until_slot(is_ring_full, attempt)
        };
        self.watchdog.is_submit_blocked.store(false, Relaxed);
        result
    }

    /// Waits without running tasks. While the workers are draining a large ring, the caller sleeps
    /// until a quarter of it is done, since polling would take a processor from them.
    fn block_until_slot<T>(
        &self,
        is_ring_full: bool,
        attempt: impl FnMut() -> Option<T>,
    ) -> Result<T, RunError> {
        let (progress, window) = (self.progress(), self.shared.machine().window);
        if progress.record_backpressure(window) {
            self.shared.environment().pool.unpark_workers();
        }
        if is_ring_full && window >= PARKING_WINDOW_MIN {
            let (start_count, mut previous_count) = (progress.total_count(), None);
            loop {
                let count = progress.total_count();
                let has_progressed = previous_count.replace(count) != Some(count);
                if !has_progressed || count.wrapping_sub(start_count) > window / 4 {
                    break;
                }
                thread::sleep(STANDBY_INTERVAL);
            }
        }
        self.wait_until(attempt, |_| ())
    }

    /// Runs a quarter of a window on the calling thread if a group is free, since the tasks are
    /// only in this thread's cache.
    fn run_until_slot<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> Result<T, RunError> {
        let (progress, window) = (self.progress(), self.shared.machine().window);
        let (mut result, start_count) = (None, progress.total_count());
        self.run_on_caller(|step| {
            if step == Idle || progress.total_count().wrapping_sub(start_count) > window / 4 {
                result = attempt();
            }
            result.is_some()
        });
        result.map_or_else(|| self.wait_until(attempt, |_| ()), Ok)
    }

    /// Calls `attempt` until it returns a result, or the workers stop. If they stop because of a
    /// panic, the caller resumes that panic and the error is discarded.
    fn wait_until<T>(
        &self,
        mut attempt: impl FnMut() -> Option<T>,
        mut before_attempt: impl FnMut(&IdleState),
    ) -> Result<T, RunError> {
        let (mut idle, mut result) = (IdleState::default(), None);
        while result.is_none() && !self.is_stopping() {
            before_attempt(&idle);
            _ = self.try_step(&mut idle, || {
                result = attempt();
                if result.is_some() { Done } else { Idle }
            });
        }
        result.ok_or(RunError::Stalled)
    }

    /// Runs free groups on the calling thread, then calls `attempt` until the run has ended.
    pub fn wait_for_end<T>(&self, attempt: impl FnMut() -> Option<T>) -> Result<T, RunError> {
        self.run_on_caller(|_| false);
        let mut count = self.progress().total_count();
        self.wait_until(attempt, |idle| {
            // A `Parked` caller would be unparked by every task. The end of the run unparks it
            // anyway.
            let is_about_to_park =
                idle.round_count == SPIN_ROUND_COUNT && idle.park_state == ParkState::Running;
            if is_about_to_park && replace(&mut count, self.progress().total_count()) != count {
                thread::park_timeout(self.poll_watchdog());
            }
        })
    }

    /// Calls `work` once. If it is idle, spins for the first `SPIN_ROUND_COUNT` rounds, then parks.
    #[inline(always)]
    fn try_step(&self, idle: &mut IdleState, work: impl FnOnce() -> StepOutcome) -> StepOutcome {
        let step = if idle.round_count < SPIN_ROUND_COUNT {
            work()
        } else {
            let report = |_| self.watchdog.report_deadlock(self.shared);
            idle.park_state.step(self.shared, self.group_count + 1, work, report)
        };
        match (step, idle.park_state) {
            (Idle, ParkState::Parked(_)) => thread::park_timeout(self.poll_watchdog()),
            (Idle, _) => {
                idle.round_count += 1;
                idle.backoff.snooze();
            }
            (_, ParkState::Running) => *idle = IdleState::default(),
            (_, ParkState::Prepared(_) | ParkState::Parked(_)) => {}
        }
        step
    }

    /// Runs the watchdog's check, and returns the time until the next.
    fn poll_watchdog(&self) -> Duration {
        // `on_stall` is user code too. One worker always has no group, and it reports instead.
        let host = self.shared.environment();
        let may_report = host.caller_runs || thread::current().id() != host.caller.id();
        if may_report && self.watchdog.check_progress(self.shared) == WatchdogAction::Abandon {
            self.stop_workers();
        }
        self.watchdog.poll_interval()
    }

    fn progress(&self) -> &ProgressCounters {
        &self.shared.environment().progress
    }

    fn activate_worker(&self) {
        self.shared.environment().pool.activate_worker(self.group_count as usize + 1);
    }

    fn take_group(&self) -> Option<AgentGroup> {
        lock(&self.free_groups).pop()
    }

    fn return_group(&self, group: AgentGroup) {
        let mut free_groups = lock(&self.free_groups);
        free_groups.push(group);
        // If another group was free, a worker is already on standby.
        let was_empty = free_groups.len() == 1;
        drop(free_groups);
        if was_empty {
            self.shared.environment().unpark_all();
        }
    }

    #[inline]
    fn is_stopping(&self) -> bool {
        self.is_stopping.load(Relaxed)
    }

    fn stop_workers(&self) {
        self.is_stopping.store(true, Relaxed);
        // After the run no thread has a group, and a parked thread borrows nothing from the run.
        if !self.shared.have_all_exited() {
            self.shared.environment().unpark_all();
        }
    }
}

#[cfg(test)]
mod tests;
