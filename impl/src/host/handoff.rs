//! User code that `submit` passes to the workers, because its caller may hold a lock.

use std::collections::VecDeque;

use crossbeam_utils::CachePadded;

use super::Job;
use super::sync::{AtomicBool, Mutex, Ordering::Relaxed, lock};
use crate::protocol::rules::Task;

pub(super) enum Handoff<'env> {
    /// Evaluate the predicate of a task that was ready on submission, and queue the task.
    Route(Task),
    /// Drop a job whose slot has been reused.
    Drop(Box<Job<'env>>),
}

/// Its length is bounded by the window: a worker empties it before each step that frees slots.
#[derive(Default)]
pub(super) struct HandoffQueue<'env> {
    entries: Mutex<VecDeque<Handoff<'env>>>,
    /// Written under the lock, so that a step with no handoff takes no lock.
    has_entries: CachePadded<AtomicBool>,
}

impl<'env> HandoffQueue<'env> {
    pub fn push(&self, handoff: Handoff<'env>) {
        let mut entries = lock(&self.entries);
        entries.push_back(handoff);
        // ORDERING: the mutex publishes the entry. The fences of `notify` and of a worker that
        // parks ensure that the worker sees this flag or is woken.
        self.has_entries.store(true, Relaxed);
    }

    #[inline]
    pub fn has_entries(&self) -> bool {
        // ORDERING: as in `push`.
        self.has_entries.load(Relaxed)
    }

    pub fn pop(&self) -> Option<Handoff<'env>> {
        let mut entries = lock(&self.entries);
        let handoff = entries.pop_front();
        // ORDERING: as in `push`.
        self.has_entries.store(!entries.is_empty(), Relaxed);
        handoff
    }
}
