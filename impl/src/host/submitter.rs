//! The caller's interface to the orchestrator, which blocks where the protocol returns `Full`.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use twinslot_types::{Shape, TaskId, code};

use super::closures::Closure;
use super::workers::WorkerGroup;
use super::{Definition, Host, Job, RunError, SpawnError};
use crate::protocol::agent::{
    CoreRequirements, Orchestrator, Shared, SlotPermit, SubmitError, SubmitRequest, Unfit,
};
use crate::protocol::platform::{NoopSink, Sink};
use crate::protocol::rules::{Outcome, Task};

/// A submitted task, for later tasks of the same run to depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle {
    run_id: u64,
    task: Task,
}

impl Handle {
    /// Returns the task's id in errors and traces.
    pub fn id(self) -> TaskId {
        self.task.into()
    }
}

/// Submits the tasks of one run. They may borrow anything that lives for `'env`.
///
/// ```compile_fail,E0277
/// # use twinslot_runtime::{Runtime, host};
/// Runtime::new(host(None)).unwrap().run(|tasks| {
///     // It cannot be sent to another thread.
///     std::thread::scope(|scope| scope.spawn(|| tasks.submit(&[], || ())).join().unwrap())
/// });
/// ```
pub struct Submitter<'run, 'env, S: Sink = NoopSink> {
    shared: &'run Shared<Host<'env, S>>,
    workers: &'run WorkerGroup<'run, 'env, S>,
    orchestrator: Orchestrator,
    run_id: u64,
    /// Why the first task that the machine could not run was rejected.
    unfit: Option<Unfit>,
    /// Why the first sync-start task that got no threads was rejected.
    spawn_error: Option<SpawnError>,
    /// Only the thread that called `run` is unparked when a slot becomes free.
    not_send: PhantomData<*const ()>,
}

impl<'run, 'env, S: Sink> Submitter<'run, 'env, S> {
    pub(super) fn new(
        shared: &'run Shared<Host<'env, S>>,
        workers: &'run WorkerGroup<'run, 'env, S>,
    ) -> Self {
        Self {
            shared,
            workers,
            orchestrator: Orchestrator::new(shared),
            run_id: super::next_unique_id(),
            unfit: None,
            spawn_error: None,
            not_send: PhantomData,
        }
    }

    /// Submits a task that runs after `deps` and sees all that they wrote. While the ring is full it
    /// blocks until the oldest task's slot is free: see Deadlocks in [`run`](crate::Runtime::run).
    ///
    /// It runs no kernel, predicate or destructor of a submitted task on this thread, unless
    /// [`caller_runs`](crate::Runtime::caller_runs) is set. If it fails, it drops `kernel`.
    ///
    /// # Errors
    /// A dependency is from another run, an open scope fills the ring, or the run failed during the
    /// wait.
    #[inline]
    pub fn submit(
        &mut self,
        deps: &[Handle],
        kernel: impl FnOnce() + Send + 'env,
    ) -> Result<Handle, RunError> {
        let request = SubmitRequest::Task(CoreRequirements::SINGLE_VECTOR);
        self.submit_request(deps, request, 0, || Closure::from_once(kernel))
    }

    /// Like [`submit`](Self::submit), for a task of any shape. A worker drops its closures once its
    /// slot is reused, or else they are dropped before the run returns.
    ///
    /// # Errors
    /// As for `submit`; or the machine cannot run it, or the threads for its sync-start parts cannot
    /// be started. Either fails the run.
    pub fn submit_job(&mut self, deps: &[Handle], job: Job<'env>) -> Result<Handle, RunError> {
        let request = SubmitRequest::Task(job.requirements());
        let part_count = job.requirements().count_concurrent_parts();
        self.submit_request(deps, request, part_count, || Closure::Job(Box::new(job)))
    }

    /// Submits all nodes of `definition` as one task, which completes with the last of them. Their
    /// kernels and predicates receive `argument`.
    ///
    /// # Errors
    /// As for [`submit_job`](Self::submit_job).
    pub fn submit_definition(
        &mut self,
        deps: &[Handle],
        definition: &'env Definition<'env>,
        argument: usize,
    ) -> Result<Handle, RunError> {
        if definition.size() == 0 {
            return self.submit_job(deps, Job::new(Shape::Dummy, |_| ()));
        }
        let create_closure = || Closure::Definition(definition, argument);
        let request = SubmitRequest::Definition(&definition.layout);
        self.submit_request(deps, request, definition.concurrent_part_count, create_closure)
    }

    #[inline(always)]
    fn submit_request(
        &mut self,
        deps: &[Handle],
        request: SubmitRequest<'_>,
        concurrent_part_count: u32,
        create_closure: impl FnOnce() -> Closure<'env>,
    ) -> Result<Handle, RunError> {
        if let Some(foreign) = deps.iter().find(|handle| handle.run_id != self.run_id) {
            return Err(RunError::ForeignHandle(foreign.id()));
        }
        let permit = match self.orchestrator.reserve_slot(self.shared, request) {
            Ok(permit) => permit,
            Err(error) => self.wait_for_slot(request, error)?,
        };
        if concurrent_part_count > 0 {
            self.reserve_part_threads(concurrent_part_count)?;
        }
        // Before `submit`, so that the watchdog cannot report the new task as stalled.
        self.shared.environment().progress.record_progress(None);
        let producers = deps.iter().map(|dep| dep.task);
        let task = self.orchestrator.submit(self.shared, permit, producers, create_closure());
        Ok(Handle { run_id: self.run_id, task })
    }

    #[cold]
    fn reserve_part_threads(&mut self, part_count: u32) -> Result<(), RunError> {
        self.workers.reserve_part_threads(part_count).map_err(|error| {
            self.spawn_error.get_or_insert(error);
            self.orchestrator.fail(self.shared, code::ORCHESTRATOR_FAILED);
            RunError::ThreadSpawn(error)
        })
    }

    #[cold]
    fn wait_for_slot<'a>(
        &mut self,
        request: SubmitRequest<'a>,
        error: SubmitError,
    ) -> Result<SlotPermit<'a>, RunError> {
        let attempt = || {
            Some(self.orchestrator.reserve_slot(self.shared, request))
                .filter(|permit| !matches!(permit, Err(SubmitError::Full)))
        };
        let is_ring_full = matches!(request, SubmitRequest::Task(_));
        let permit = match error {
            SubmitError::Full => self.workers.wait_for_slot(is_ring_full, attempt)?,
            _ => Err(error),
        };
        permit.map_err(|error| match error {
            SubmitError::Full => unreachable!("`wait_for_slot` retries while the ring is full"),
            SubmitError::Stopped(code) => self.to_run_error(code),
            SubmitError::ScopeDeadlock => RunError::ScopeDeadlock,
            SubmitError::Unfit(unfit) => {
                self.unfit.get_or_insert(unfit);
                RunError::Unfit(unfit)
            }
            SubmitError::TooManyTasks => RunError::TooManyTasks,
        })
    }

    fn to_run_error(&self, code: i32) -> RunError {
        if let (code::ORCHESTRATOR_FAILED, Some(error)) = (code, self.spawn_error) {
            return RunError::ThreadSpawn(error);
        }
        let unfit = self.unfit.filter(|unfit| unfit.code() == code);
        unfit.map_or_else(|| self.shared.environment().to_run_error(code), RunError::Unfit)
    }

    /// Runs `body` in a scope. Its tasks go into the ring for that depth, and keep their slots
    /// until it ends, so it can have no more of them than the window. Ending waits for nothing.
    ///
    /// ```
    /// # use twinslot_runtime::{Machine, RunError, Runtime};
    /// let mut runtime = Runtime::new(Machine { rings: 2, window: 2, ..Machine::default() })?;
    /// let mut layer = |size| {
    ///     runtime.run(|tasks| {
    ///         tasks.scope(|tasks| (0..size).try_for_each(|_| tasks.submit(&[], || ()).map(drop)))
    ///     })
    /// };
    /// assert_eq!(layer(2), Ok(()));
    /// assert_eq!(layer(3), Err(RunError::ScopeDeadlock));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn scope<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        self.orchestrator.begin_scope(self.shared);
        let result = catch_unwind(AssertUnwindSafe(|| body(self)));
        self.orchestrator.end_scope(self.shared);
        result.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Fails the run. Tasks that have not started may never run.
    ///
    /// ```
    /// # use twinslot_runtime::{RunError, Runtime, host};
    /// let run = Runtime::new(host(None))?.run(|tasks| Ok(tasks.cancel()));
    /// assert_eq!(run, Err(RunError::Cancelled));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn cancel(&self) {
        self.shared.cancel();
    }

    /// Seals the run if `submitted` is `Ok`, or else fails it. Waits, and returns the first
    /// failure.
    pub(super) fn finish<T>(mut self, submitted: Result<T, RunError>) -> Result<T, RunError> {
        self.shared.environment().progress.record_progress(None);
        match submitted {
            Ok(_) => self.orchestrator.seal(self.shared),
            Err(_) => self.orchestrator.fail(self.shared, code::ORCHESTRATOR_FAILED),
        }
        let ended = self.workers.wait_for_end(|| self.orchestrator.finish(self.shared));
        // An abandoned run still returns its first error.
        match ended.or_else(|stalled| self.shared.error().map(Outcome::Failed).ok_or(stalled))? {
            Outcome::Succeeded => submitted,
            Outcome::Failed(code::ORCHESTRATOR_FAILED) if self.spawn_error.is_none() => submitted,
            Outcome::Failed(code) => Err(self.to_run_error(code)),
        }
    }
}

#[cfg(test)]
mod tests;
