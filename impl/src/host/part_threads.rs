//! Runs each part of a sync-start task on its own thread, when its core shares a thread.
//!
//! The thread that steps a group runs one of the group's parts, sends the others here, and blocks
//! until all have finished. The rest of the driver treats that as one long kernel.
//!
//! The threads are started on submission. So a task that has cores also has threads, and a failure
//! to start them rejects the task before any of its parts can wait for another.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::pool::Pool;
use super::sync::{Condvar, Duration, Mutex, Ordering::Relaxed, PoisonError, lock, mpsc, thread};
use super::{Host, SpawnError};
use crate::protocol::agent::{Core, Shared};
use crate::protocol::platform::Sink;

struct Request {
    core: Core,
    /// Receives the core after its step, or the panic of a sink.
    reply: mpsc::Sender<thread::Result<Core>>,
}

#[derive(Default)]
struct State {
    requests: Vec<Request>,
    /// The most parts that can be in flight: all that were submitted, up to one for each core.
    part_count: u32,
    is_closed: bool,
}

pub(super) struct PartThreads<'run, 'env, S: Sink> {
    shared: &'run Shared<Host<'env, S>>,
    pool: &'run Pool,
    state: Mutex<State>,
    state_changed: Condvar,
}

impl<'run, 'env, S: Sink> PartThreads<'run, 'env, S> {
    pub fn new(shared: &'run Shared<Host<'env, S>>, pool: &'run Pool) -> Self {
        Self { shared, pool, state: Mutex::default(), state_changed: Condvar::new() }
    }

    /// Calls `body`, during which the pool's threads serve requests.
    pub fn serve_during<T>(&self, body: impl FnOnce() -> T) -> T
    where
        Self: Sync,
    {
        self.pool.run_with_workers(&|| self.serve_request(), || {
            let result = catch_unwind(AssertUnwindSafe(body));
            let mut state = lock(&self.state);
            state.is_closed = true;
            if state.part_count > 0 {
                self.state_changed.notify_all();
            }
            drop(state);
            result.unwrap_or_else(|panic| resume_unwind(panic))
        })
    }

    /// Provides threads for `added_count` more sync-start parts. Only the submitter calls this.
    pub fn reserve_threads(&self, added_count: u32) -> Result<(), SpawnError> {
        let old_count = lock(&self.state).part_count;
        let part_count = old_count.saturating_add(added_count).min(self.shared.machine().cores());
        if part_count > old_count {
            // A group's own thread runs one part.
            let thread_count = part_count as usize - 1;
            self.pool.reserve_threads(thread_count)?;
            (old_count..part_count).for_each(|_| self.pool.activate_worker(thread_count));
            lock(&self.state).part_count = part_count;
            // ORDERING: the submission that follows publishes it to the dispatching scheduler.
            self.shared.environment().has_part_threads.store(true, Relaxed);
        }
        Ok(())
    }

    /// Steps all `cores` concurrently, once each.
    pub fn step_concurrently(&self, mut cores: Vec<&mut Core>) {
        let Some(own_core) = cores.pop() else { return };
        let send_request = |core: &&mut Core| {
            let (reply, receiver) = mpsc::channel();
            lock(&self.state).requests.push(Request { core: Core::clone(core), reply });
            self.state_changed.notify_one();
            receiver
        };
        let receivers: Vec<_> = cores.iter().map(send_request).collect();
        self.step_core(own_core);
        for (core, receiver) in cores.into_iter().zip(receivers) {
            let result = receiver.recv().expect("every request gets a reply");
            *core = result.unwrap_or_else(|panic| resume_unwind(panic));
        }
    }

    fn step_core(&self, core: &mut Core) {
        _ = core.step(self.shared);
        // A kernel that panics fails the run, which parked threads must see.
        self.shared.notify();
    }

    /// Blocks until there is a request or the run has ended. Returns how long to park afterwards.
    fn serve_request(&self) -> Duration {
        let is_idle = |state: &mut State| state.requests.is_empty() && !state.is_closed;
        let state = self.state_changed.wait_while(lock(&self.state), is_idle);
        let request = state.unwrap_or_else(PoisonError::into_inner).requests.pop();
        let Some(Request { mut core, reply }) = request else { return Duration::MAX };
        let result = catch_unwind(AssertUnwindSafe(|| self.step_core(&mut core)));
        _ = reply.send(result.map(|()| core));
        Duration::ZERO
    }
}
