//! The orchestrator's private state for one ring: its tail, and the references taken.

use std::collections::VecDeque;
use std::ops::Range;

use super::edges::EdgePool;
use super::ring::Rings;
use super::{Platform, Task};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct LiveTask {
    /// The references that schedulers must return, including the task's own.
    pub reference_count: u32,
    /// The last known head of its waiter list.
    pub newest_waiter: u32,
    /// The number of edges to its producers.
    pub edge_count: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Window {
    /// The oldest task whose slot is not reclaimed.
    tail: u32,
    /// The tasks from the tail to the head.
    pub live: VecDeque<LiveTask>,
    pub edges: EdgePool,
    /// The oldest task that an open scope pins, and that scope's depth. The tail stops at it, so
    /// newer pinned tasks need no record.
    pinned: Option<(u32, usize)>,
}

impl Window {
    #[inline]
    pub fn extent(&self) -> Range<u32> {
        self.tail..self.tail + self.live.len() as u32
    }

    /// Returns the record of `task`, unless its slot has been reclaimed.
    #[inline]
    pub fn get(&mut self, task: Task) -> Option<&mut LiveTask> {
        self.live.get_mut(task.local().checked_sub(self.tail)? as usize)
    }

    /// Scopes end innermost first, so the first scope to pin a task here is the last to end.
    #[inline]
    pub fn pin_task(&mut self, task: Task, depth: usize) {
        self.pinned.get_or_insert((task.local(), depth));
    }

    pub fn end_scope(&mut self, depth: usize) {
        self.pinned.take_if(|(_, holder)| *holder == depth);
    }

    #[inline]
    pub fn is_tail_pinned(&self) -> bool {
        self.pinned.is_some_and(|(local, _)| local == self.tail)
    }

    /// Advances the tail past the tasks whose references are all returned. Returns whether it
    /// moved.
    pub fn reclaim_slots<P: Platform>(&mut self, rings: &Rings<P>, ring: usize) -> bool {
        let (old_tail, mut edge_count) = (self.tail, 0);
        while !self.is_tail_pinned() {
            let oldest = Task::new(ring, self.tail);
            let Some(reclaimed) =
                self.live.pop_front_if(|live| rings.load_returned(oldest) == live.reference_count)
            else {
                break;
            };
            edge_count += reclaimed.edge_count as usize;
            self.tail += 1;
        }
        self.edges.free_oldest(edge_count);
        self.tail != old_tail
    }
}
