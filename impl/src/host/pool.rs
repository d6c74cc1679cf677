//! A pool of threads that outlive a run, and are activated as each run needs them.
//!
//! A general-purpose thread pool would make a short run wait for threads that it never needed.

#![expect(unsafe_code, reason = "the threads borrow from a run that they outlive")]

use super::spawn::{SpawnError, spawn_threads};
use super::sync::thread::{self, JoinHandle};
use super::sync::{
    Arc, AtomicUsize, Duration, Mutex, Ordering::Relaxed, PoisonError, RwLock, lock,
};

/// The function that an active thread calls repeatedly. Returns how long to park between calls.
type WorkerFn<'a> = dyn Fn() -> Duration + Sync + 'a;

#[derive(Default)]
struct PoolState {
    /// Rule T1: a thread uses the function only while it holds the read lock.
    worker_fn: RwLock<Option<&'static WorkerFn<'static>>>,
    /// The threads below this index are active.
    active_count: AtomicUsize,
    /// The threads at or above this index exit.
    thread_count: AtomicUsize,
}

pub(super) struct Pool {
    /// Each thread is named this, followed by its index.
    name_prefix: &'static str,
    state: Arc<PoolState>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl Pool {
    pub fn new(name_prefix: &'static str) -> Self {
        Self { name_prefix, state: Arc::default(), threads: Mutex::default() }
    }

    /// Starts threads until there are `thread_count`. After an error there are as many as before.
    pub fn reserve_threads(&self, thread_count: usize) -> Result<(), SpawnError> {
        let mut threads = lock(&self.threads);
        let old_count = threads.len();
        if thread_count <= old_count {
            return Ok(());
        }
        // ORDERING: spawning a thread publishes it to that thread.
        self.state.thread_count.store(thread_count, Relaxed);
        let new_threads = (old_count..thread_count).map(|index| {
            let state = Arc::clone(&self.state);
            (format!("{}-{index}", self.name_prefix), move || state.run_thread(index))
        });
        spawn_threads(new_threads, &mut threads)
            .inspect_err(|_| self.join_threads_from(old_count, &mut threads))
    }

    fn join_threads_from(&self, first_index: usize, threads: &mut Vec<JoinHandle<()>>) {
        // ORDERING: `unpark` publishes it.
        self.state.thread_count.store(first_index, Relaxed);
        threads[first_index..].iter().for_each(|thread| thread.thread().unpark());
        threads.drain(first_index..).for_each(|thread| drop(thread.join()));
    }

    /// Calls `body`, which may [activate](Self::activate_worker) threads to call `worker_fn`, and
    /// then waits for the calls that are in progress.
    pub fn run_with_workers<R>(&self, worker_fn: &WorkerFn<'_>, body: impl FnOnce() -> R) -> R {
        struct RevokeGuard<'a>(&'a PoolState);
        impl Drop for RevokeGuard<'_> {
            fn drop(&mut self) {
                let mut guard = self.0.worker_fn.write().unwrap_or_else(PoisonError::into_inner);
                *guard = None;
                self.0.active_count.store(0, Relaxed);
            }
        }
        let _revoke_guard = RevokeGuard(&self.state);
        // SAFETY: T1. `RevokeGuard` clears the reference under the write lock before this returns.
        let worker_fn =
            unsafe { std::mem::transmute::<&WorkerFn<'_>, &'static WorkerFn<'static>>(worker_fn) };
        *self.state.worker_fn.write().unwrap_or_else(PoisonError::into_inner) = Some(worker_fn);
        body()
    }

    /// Activates one more of the reserved threads, unless `max_count` are active.
    pub fn activate_worker(&self, max_count: usize) {
        let threads = lock(&self.threads);
        let index = self.state.active_count.load(Relaxed);
        if index == max_count {
            return;
        }
        self.state.active_count.store(index + 1, Relaxed);
        if let Some(thread) = threads.get(index) {
            thread.thread().unpark();
        }
    }

    pub fn unpark_workers(&self) {
        let threads = lock(&self.threads);
        let active = threads.iter().take(self.state.active_count.load(Relaxed));
        active.for_each(|thread| thread.thread().unpark());
    }
}

impl PoolState {
    fn run_thread(&self, index: usize) {
        // ORDERING: see the two stores to `thread_count`.
        while index < self.thread_count.load(Relaxed) {
            let worker_fn = self.worker_fn.read().unwrap_or_else(PoisonError::into_inner);
            let is_active = index < self.active_count.load(Relaxed);
            let timeout = worker_fn.filter(|_| is_active).map(|call| call());
            drop(worker_fn);
            timeout.map_or_else(thread::park, thread::park_timeout);
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.join_threads_from(0, &mut lock(&self.threads));
    }
}

#[cfg(test)]
mod tests;
