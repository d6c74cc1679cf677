//! Ring slots, the references between them, and the scopes that hold them.

use smallvec::SmallVec;
use twinslot_trace::{Event, Task, TaskId};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct RingSlot {
    id: TaskId,
    /// Until its release: the task itself, and the producers that were live at its submission.
    references: SmallVec<[TaskId; 4]>,
    /// The depth of the open scope that holds it, or 0.
    scope_depth: u8,
}

/// When a ring slot is available for the next task.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SlotAvailability {
    Now,
    Later,
    /// A scope holds the slot, and only the waiting orchestrator could end that scope.
    Never,
}

/// Every submitted task, in order. Reference counts are recomputed instead of stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Rings {
    slots: Vec<RingSlot>,
    depth: u8,
}

impl Rings {
    pub fn submitted_count(&self) -> usize {
        self.slots.len()
    }

    fn is_in_open_scope(&self, task: TaskId) -> bool {
        self.slots.iter().any(|slot| slot.id == task && slot.scope_depth > 0)
    }

    fn is_consumed(&self, task: TaskId) -> bool {
        !self.is_in_open_scope(task)
            && self.slots.iter().all(|slot| !slot.references.contains(&task))
    }

    /// Ends and begins scopes as needed to submit `task`.
    pub fn enter_task_scope(&mut self, task: &Task, events: &mut Vec<Event>) {
        let (end_count, begin_count) = task.count_scope_changes(self.depth);
        let kept_depth = self.depth - end_count;
        for slot in self.slots.iter_mut().filter(|slot| slot.scope_depth > kept_depth) {
            slot.scope_depth = 0;
        }
        self.depth = task.scope_depth;
        events.extend((0..end_count).map(|_| Event::ScopeEnd));
        events.extend((0..begin_count).map(|_| Event::ScopeBegin));
    }

    pub fn check_availability(&self, next_id: TaskId, window: u32) -> SlotAvailability {
        if (next_id.0 as u32) < window {
            return SlotAvailability::Now;
        }
        match TaskId(next_id.0 - u64::from(window)) {
            oldest if self.is_consumed(oldest) => SlotAvailability::Now,
            oldest if self.is_in_open_scope(oldest) => SlotAvailability::Never,
            _ => SlotAvailability::Later,
        }
    }

    pub fn allocate_slot(&mut self, id: TaskId, producers: impl Iterator<Item = TaskId>) {
        let references =
            producers.filter(|&producer| !self.is_consumed(producer)).chain([id]).collect();
        self.slots.push(RingSlot { id, references, scope_depth: self.depth });
    }

    /// Drops the references held by each task for which `is_selected` returns `true`.
    pub fn release_tasks(&mut self, is_selected: impl Fn(TaskId) -> bool) {
        for slot in self.slots.iter_mut().filter(|slot| is_selected(slot.id)) {
            slot.references.clear();
        }
    }
}
