//! The runtime: a machine, and the threads and memory that its runs reuse.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use twinslot_types::{InvalidMachine, Machine};

use super::native::NativePlatform;
use super::pool::Pool;

use super::spawn::spawn_threads;
use super::sync::{Arc, Duration, Ordering::Relaxed, mpsc};
use super::watchdog::{Watchdog, WatchdogConfig};
use super::workers::WorkerGroup;
use super::{Host, RunError, StallRound, Submitter};
use crate::protocol::agent::{Populations, Shared, Storage, Threads, UNKNOWN_POPULATIONS};
use crate::protocol::platform::{NoopSink, Sink};

/// How long the kernels of a supervised run have to end after its timeout.
const GRACE_PERIOD: Duration = Duration::from_millis(100);

/// A machine, and the threads and memory to run it on. Both are allocated when first needed, and
/// kept for the next run.
pub struct Runtime {
    machine: Machine,
    populations: Populations,
    threads: Threads,
    watchdog: WatchdogConfig,
    storage: Option<Storage<NativePlatform>>,
    pool: Arc<Pool>,
    /// The threads for the parts of sync-start tasks.
    part_pool: Pool,
    caller_runs: bool,
    is_poisoned: bool,
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime")
            .field("machine", &self.machine)
            .field("threads", &self.threads)
            .field("caller_runs", &self.caller_runs)
            .finish_non_exhaustive()
    }
}

impl Runtime {
    /// Creates a runtime with a thread for each scheduler, and no timeout. On a `serial` machine,
    /// such as [`host`](crate::host), `backlog` is limited to a 64th of `window`.
    ///
    /// # Errors
    /// A setting is out of range.
    pub fn new(machine: Machine) -> Result<Self, InvalidMachine> {
        machine.validate()?;
        // A backlog waits for any kernel on its thread, so it must not hold much of a ring.
        let backlog_max = if machine.serial { machine.window.div_ceil(64) } else { u32::MAX };
        let machine = Machine { backlog: machine.backlog.min(backlog_max), ..machine };
        Ok(Self {
            machine,
            populations: UNKNOWN_POPULATIONS,
            threads: Threads::PerScheduler,
            watchdog: WatchdogConfig::default(),
            storage: None,
            pool: Arc::new(Pool::new("twinslot")),
            part_pool: Pool::new("twinslot-part"),
            caller_runs: false,
            is_poisoned: false,
        })
    }

    /// Returns the machine as it runs, with the backlog that [`new`](Self::new) chose.
    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// Chooses which agents share a thread.
    ///
    /// ```
    /// # use twinslot_runtime::{Machine, Runtime, Threads};
    /// let mut a5_on_two = Runtime::new(Machine::a5())?.threads(Threads::AtMost(2.try_into()?));
    /// a5_on_two.run(|tasks| tasks.submit(&[], || ()))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn threads(self, threads: Threads) -> Self {
        Self { threads, ..self }
    }

    /// Lets `submit` run user code on the calling thread: earlier kernels while the ring is full,
    /// predicates, the destructors of finished jobs, and [`on_stall`](Self::on_stall). That keeps
    /// short tasks in one processor's cache. It is off by default, because the caller deadlocks
    /// with itself if it holds a lock across `submit` that any of that code takes.
    ///
    /// ```
    /// # use twinslot_runtime::{Runtime, host};
    /// let mut runtime = Runtime::new(host(None))?.caller_runs(true);
    /// runtime.run(|tasks| (0..100_000).try_for_each(|_| tasks.submit(&[], || ()).map(drop)))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn caller_runs(self, caller_runs: bool) -> Self {
        Self { caller_runs, ..self }
    }

    /// Limits the capacity of each ready queue to its entry in `populations`, for a known graph.
    ///
    /// ```
    /// # use twinslot_runtime::{Queue, Runtime, host};
    /// let mut populations = [0; 9];
    /// populations[Queue::Aiv as usize] = 1;
    /// Runtime::new(host(None))?.sized_for(populations).run(|tasks| tasks.submit(&[], || ()))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn sized_for(self, populations: Populations) -> Self {
        Self { populations, storage: None, ..self }
    }

    /// Fails a run in which no kernel ends and nothing is submitted for `timeout`. A blocked
    /// `submit` then returns the error. The run still waits for the kernels that have started,
    /// unless it is [supervised](Self::supervise).
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.watchdog.timeout = Some(timeout);
        self
    }

    /// Calls `report` once for each `period` without progress. By default a round is printed to
    /// standard error every 10 s. A round does not fail the run.
    ///
    /// ```
    /// # use std::{sync::mpsc, time::Duration};
    /// # use twinslot_runtime::{Runtime, host};
    /// let (sender, rounds) = mpsc::channel();
    /// let mut runtime = Runtime::new(host(None))?
    ///     .on_stall(Duration::from_millis(10), move |round| _ = sender.send(round.to_string()));
    /// let until_reported = move || while !rounds.recv().unwrap().contains("state=RUNNING") {};
    /// runtime.run(|tasks| tasks.submit(&[], until_reported))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn on_stall(
        mut self,
        period: Duration,
        report: impl Fn(StallRound) + Send + Sync + 'static,
    ) -> Self {
        (self.watchdog.period, self.watchdog.report) = (period, Box::new(report));
        self
    }

    /// Runs the tasks that `orchestrate` submits, starting while it is still submitting, and
    /// returns when all have finished. The calling thread may run kernels too, but by default only
    /// after `orchestrate` has returned.
    ///
    /// # Deadlocks
    /// A kernel may wait for the other parts of its [sync-start](crate::Job::sync_start) task, and
    /// for a lock that a running kernel holds. Two other waits can deadlock:
    ///
    /// - **A kernel waits for another task** that is not its producer. That task may be queued
    ///   behind it on the same thread. Make it a dependency.
    /// - **A kernel waits for `orchestrate`**, such as for a lock held across `submit`, while
    ///   `submit` waits for a slot that this kernel or its thread holds. That needs a full ring:
    ///   release the lock first, or raise `window`. Predicates and destructors count as kernels.
    ///
    /// The runtime cannot tell a blocked kernel from a slow one, so by default it prints a
    /// [stall report](Self::on_stall) that names the task every 10 s, and keeps waiting. A
    /// [`timeout`](Self::timeout) ends the second kind: `submit` fails, and `orchestrate` releases
    /// the lock as it returns. Kernels borrow from the caller, so `run` never returns while one is
    /// running. To return from the first kind, add [`supervise`](Self::supervise) to the timeout.
    ///
    /// # Errors
    /// The first failure: the error of `orchestrate`, or one of the run.
    ///
    /// # Panics
    /// Resumes a panic of `orchestrate`, once the run has stopped.
    ///
    /// # Examples
    /// ```
    /// # use twinslot_runtime::{RunError, Runtime, TaskId, host};
    /// let mut runtime = Runtime::new(host(None))?;
    /// let failed = runtime.run(|tasks| tasks.submit(&[], || panic!("out of range")));
    /// assert_eq!(failed, Err(RunError::KernelPanicked(TaskId(0))));
    /// assert!(runtime.run(|tasks| tasks.submit(&[], || ())).is_ok());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn run<'env, T>(
        &mut self,
        orchestrate: impl FnOnce(&mut Submitter<'_, 'env>) -> Result<T, RunError>,
    ) -> Result<T, RunError> {
        self.run_with(NoopSink, orchestrate)
    }

    /// Like [`run`](Self::run), and passes every event to `sink`.
    ///
    /// # Errors
    /// As for `run`.
    ///
    /// # Examples
    /// ```
    /// # use twinslot_runtime::{Recorder, Runtime, host};
    /// let recorder = Recorder::default();
    /// Runtime::new(host(None))?.run_with(&recorder, |tasks| tasks.submit(&[], || ()))?;
    /// assert!(recorder.events().contains(&twinslot_types::Event::Seal));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn run_with<'env, S: Sink + Sync, T>(
        &mut self,
        sink: S,
        orchestrate: impl FnOnce(&mut Submitter<'_, 'env, S>) -> Result<T, RunError>,
    ) -> Result<T, RunError> {
        if self.is_poisoned {
            return Err(RunError::Poisoned);
        }
        let allocate = || Storage::new(&NativePlatform, self.machine, self.populations);
        let storage = self.storage.take().map_or_else(allocate, Ok).expect("validated in `new`");
        let pool = Arc::clone(&self.pool);
        let host = Host::new(&self.machine, storage.slot_count(), sink, pool, self.caller_runs);
        let shared = Shared::new(storage, host);
        let workers =
            WorkerGroup::new(&shared, self.threads, Watchdog::new(&self.watchdog), &self.part_pool);
        let result = workers.run_during(|| {
            let mut submitter = Submitter::new(&shared, &workers);
            match catch_unwind(AssertUnwindSafe(|| orchestrate(&mut submitter))) {
                Ok(submitted) => Ok(submitter.finish(submitted)),
                Err(panic) => {
                    _ = submitter.finish::<()>(Err(RunError::Cancelled));
                    Err(panic)
                }
            }
        });
        let result = result.unwrap_or_else(|error| Ok(Err(RunError::ThreadSpawn(error))));
        let result = workers.into_panic().map_or(result, Err);
        self.watchdog.has_timed_out.store(false, Relaxed);
        self.storage = Some(shared.into_storage());
        result.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Calls `work` with the runtime on another thread, so that this call can return even if a
    /// kernel never ends. That requires a [`timeout`](Self::timeout). The stuck thread and
    /// everything that `work` owns are then leaked, and the runtime is poisoned.
    ///
    /// # Errors
    /// The error of `work`; or a run timed out, and a kernel was still running 100 ms later; or the
    /// thread could not be started.
    ///
    /// # Panics
    /// Resumes a panic of `work`.
    ///
    /// # Examples
    /// ```
    /// # use std::time::Duration;
    /// # use twinslot_runtime::{RunError, Runtime, host};
    /// let mut runtime = Runtime::new(host(None))?.timeout(Duration::from_millis(500));
    /// let hang = || loop { std::thread::park() };
    /// let run = runtime.supervise(move |runtime| runtime.run(|tasks| tasks.submit(&[], hang)));
    /// assert_eq!(run, Err(RunError::Stalled));
    /// assert_eq!(runtime.run(|_| Ok(())), Err(RunError::Poisoned));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn supervise<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, RunError> + Send + 'static,
    ) -> Result<T, RunError> {
        // The runtime moves only once the thread exists, so a failure to start it loses nothing.
        let (runtime_sender, runtime_receiver) = mpsc::channel::<Self>();
        let (sender, receiver) = mpsc::channel();
        let run_work = move || {
            let Ok(mut runtime) = runtime_receiver.recv() else { return };
            let result = catch_unwind(AssertUnwindSafe(|| work(&mut runtime)));
            _ = sender.send((runtime, result));
        };
        spawn_threads([("twinslot-caller".into(), run_work)].into_iter(), &mut Vec::new())
            .map_err(RunError::ThreadSpawn)?;
        let has_timed_out = Arc::clone(&self.watchdog.has_timed_out);
        let poisoned =
            Self { is_poisoned: true, ..Self::new(self.machine).expect("validated in `new`") };
        _ = runtime_sender.send(std::mem::replace(self, poisoned));
        loop {
            let was_overdue = has_timed_out.load(Relaxed);
            if let Ok((returned, result)) = receiver.recv_timeout(GRACE_PERIOD) {
                *self = returned;
                return result.unwrap_or_else(|panic| resume_unwind(panic));
            }
            if was_overdue && has_timed_out.load(Relaxed) {
                return Err(RunError::Stalled);
            }
        }
    }
}
