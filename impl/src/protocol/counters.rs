//! The counters that every task has, whether it is in a ring or is a node.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use super::{Atomic, Cell, CoreRequirements, LocationName, Platform, Site};

/// The words that every task uses.
pub(super) struct TaskCounters<P: Platform> {
    /// Identifies the slot's task, or is 0. Written before the task is published, then only read.
    pub label: P::Cell,
    /// The count of incomplete producers. The agent that decrements it to 0 routes the task.
    unmet: P::Atomic32,
    /// The count of unfinished parts or, for a submission, sink nodes. The agent that decrements it
    /// to 0 completes the task. A single-dispatch task does not use it.
    unfinished: P::Atomic32,
}

/// The words that few tasks use, stored separately to keep them out of the hot cache lines.
pub(super) struct ColdFields<P: Platform> {
    /// A task's next block, owned by the holder of its queue entry; or a submission's first node.
    pub next: P::Cell,
    /// The next task on a spill list. Atomic, because a pop that is about to fail may read it while
    /// it is reused.
    pub spill_link: P::Atomic32,
}

impl<P: Platform> ColdFields<P> {
    pub fn new(platform: &P, slot: u32) -> Self {
        Self {
            next: platform.create_cell(LocationName::Next(slot)),
            spill_link: platform.create_atomic32(LocationName::SpillLink(slot), 0),
        }
    }
}

impl<P: Platform> TaskCounters<P> {
    pub fn new(platform: &P, slot: u32) -> Self {
        Self {
            label: platform.create_cell(LocationName::Label(slot)),
            unmet: platform.create_atomic32(LocationName::Unmet(slot), 0),
            unfinished: platform.create_atomic32(LocationName::Unfinished(slot), 0),
        }
    }

    #[inline]
    pub fn init_unmet(&self, producer_count: u32) {
        // ORDERING: no other agent can access the task until a release publishes it.
        self.unmet.store(Site::UnmetInit, producer_count, Relaxed);
    }

    pub fn init_unfinished(&self, finish_count: u32) {
        // ORDERING: as in `init_unmet`.
        self.unfinished.store(Site::UnfinishedInit, finish_count, Relaxed);
    }

    /// Initializes the part count and the next block, if the task takes several dispatches.
    #[inline]
    pub fn init_parts<'a>(
        &self,
        requirements: CoreRequirements,
        cold_fields: impl FnOnce() -> &'a ColdFields<P>,
    ) where
        P: 'a,
    {
        if !requirements.is_single() && requirements.parts().count() > 0 {
            self.init_unfinished(requirements.block_count() * requirements.parts().count());
            cold_fields().next.write(Site::NextInit, 0);
        }
    }

    /// Subtracts `met_count` producers. Returns `true` to exactly one caller: the task is ready.
    #[inline]
    #[must_use]
    pub fn decrement_unmet(&self, site: Site, met_count: u32) -> bool {
        // ORDERING: each caller releases its producers' outputs, and the last acquires them all.
        self.unmet.fetch_sub(site, met_count, AcqRel) == met_count
    }

    /// Subtracts one finish. Returns `true` to exactly one caller: the task is complete. No other
    /// caller may access the slot afterwards.
    #[inline]
    #[must_use]
    pub fn decrement_unfinished(&self, site: Site) -> bool {
        // ORDERING: each caller releases its part's output, and the last acquires them all.
        self.unfinished.fetch_sub(site, 1, AcqRel) == 1
    }
}
