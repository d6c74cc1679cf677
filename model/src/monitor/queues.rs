//! Checks the ready queues: `no-false-overflow`, and for `run-once` that a task has one entry.

use std::collections::BTreeMap;

use strum::EnumCount;
use twinslot_trace::{Queue, TaskId};

use super::{Layers, Result, Waivers, transition_if};
use crate::transition::{Transition, Transitions};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct QueueEntry {
    /// The queue that holds the task, or `None` if every push was rejected.
    queue: Option<Queue>,
    was_rejected: bool,
}

/// An entry is removed at a scheduler's first event for its task. That is logged after the pop, so
/// a length here is never below the real one, and a correct `full` event is never rejected.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct QueueMonitor {
    capacity: Option<u32>,
    entries: BTreeMap<TaskId, QueueEntry>,
    lengths: [u32; Queue::COUNT],
    layers: Layers,
}

impl QueueMonitor {
    pub fn new(capacity: Option<u32>, layers: Layers) -> Self {
        Self { capacity, entries: BTreeMap::new(), lengths: [0; Queue::COUNT], layers }
    }

    pub fn checks_overflow(&self) -> bool {
        self.layers.queue && self.capacity.is_some()
    }

    /// Returns the entry of `task`, which must not be in a queue. A rejected push may be retried.
    fn get_unqueued_entry(&mut self, task: TaskId) -> Result<&mut QueueEntry> {
        let entry = self.entries.entry(task).or_default();
        if let Some(queue) = entry.queue {
            reject!(RunOnce, "{task} is pushed a second time while it is in queue `{queue}`");
        }
        Ok(entry)
    }

    pub fn observe_push(&mut self, task: TaskId, queue: Queue) -> Result<()> {
        self.get_unqueued_entry(task)?.queue = Some(queue);
        self.lengths[queue as usize] += 1;
        Ok(())
    }

    pub fn observe_full(
        &mut self,
        task: TaskId,
        queue: Queue,
        waivers: &mut Waivers,
    ) -> Result<()> {
        self.get_unqueued_entry(task)?.was_rejected = true;
        let (length, capacity) = (self.lengths[queue as usize], self.capacity.unwrap_or(0));
        check!(
            waivers,
            length >= capacity,
            NoFalseOverflow,
            "the push of {task} finds queue `{queue}` full at {length} of {capacity} entries"
        );
        Ok(())
    }

    /// Removes the entry of `task`, on which a scheduler has acted. Returns `None` if it has none.
    pub fn remove_entry(&mut self, task: TaskId) -> Option<Transitions> {
        let QueueEntry { queue, was_rejected } = self.entries.remove(&task)?;
        if let Some(queue) = queue {
            self.lengths[queue as usize] -= 1;
        }
        Some(transition_if(was_rejected, Transition::Spill))
    }

    pub fn check_overflow(&self, waivers: &mut Waivers) -> Result {
        let has_cause = !self.layers.queue || self.entries.values().any(|entry| entry.was_rejected);
        check!(
            waivers,
            has_cause,
            NoFalseOverflow,
            "error 104 is latched, but no push has found a queue full"
        );
        Ok(Transition::Overflow.into())
    }
}
