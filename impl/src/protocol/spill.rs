//! The overflow list of a full ready queue: a lock-free stack, linked through the tasks' own slots,
//! so it needs no allocation and is never full.
//!
//! A task is pushed again between its blocks, so the same top may have different successors (the
//! ABA problem). The top word therefore includes a pop count.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use twinslot_types::Queue;

use super::{Atomic, LocationName, Platform, Site, Task, pack, unpack};

const NO_ENTRY: u32 = u32::MAX;
const INITIAL_WORD: u64 = NO_ENTRY as u64;

pub(super) struct Spill<P: Platform>(P::Atomic64);

impl<P: Platform> Spill<P> {
    pub fn new(platform: &P, queue: Queue) -> Self {
        Self(platform.create_atomic64(LocationName::SpillTop(queue), INITIAL_WORD))
    }

    /// Pushes `task`, whose own spill link is `link`.
    pub fn push(&self, task: Task, link: &P::Atomic32) {
        // ORDERING: the compare-and-swap validates it.
        let mut word = self.0.load(Site::SpillLoadTop, Relaxed);
        loop {
            let (pop_count, top) = unpack(word);
            let pushed = pack(pop_count, task.0);
            // ORDERING: `SpillPush` publishes it.
            link.store(Site::SpillLink, top, Relaxed);
            // ORDERING: pairs with `SpillLoad`, and publishes the link and all that the task may
            // read. Every later change of the top continues its release sequence.
            match self.0.compare_exchange(Site::SpillPush, word, pushed, Release, Relaxed) {
                Ok(_) => return,
                Err(other) => word = other,
            }
        }
    }

    #[inline]
    fn load_top(&self) -> (u32, Option<Task>) {
        // ORDERING: pairs with `SpillPush`.
        let (pop_count, top) = unpack(self.0.load(Site::SpillLoad, Acquire));
        (pop_count, (top != NO_ENTRY).then_some(Task(top)))
    }

    pub fn has_entry(&self) -> bool {
        self.load_top().1.is_some()
    }

    #[inline(always)]
    pub fn pop<'a>(&'a self, get_link: impl Fn(Task) -> &'a P::Atomic32) -> Option<Task> {
        loop {
            let (pop_count, top) = self.load_top();
            // ORDERING: `SpillLoad` has acquired the link, and all that the task may read.
            let next = get_link(top?).load(Site::SpillFollow, Relaxed);
            let (word, popped) = (pack(pop_count, top?.0), pack(pop_count + 1, next));
            if self.0.compare_exchange(Site::SpillPop, word, popped, Relaxed, Relaxed).is_ok() {
                return top;
            }
        }
    }

    /// Returns the entries, for the stall report. It may never end while the list is changing.
    pub fn list_entries<'a>(
        &'a self,
        get_link: impl Fn(Task) -> &'a P::Atomic32,
    ) -> impl Iterator<Item = Task> {
        std::iter::successors(self.load_top().1, move |&task| {
            // ORDERING: a snapshot is exact only while no agent is running.
            Some(Task(get_link(task).load(Site::StallSnapshot, Relaxed)))
                .filter(|task| task.0 != NO_ENTRY)
        })
    }

    pub fn reset(&mut self) {
        // ORDERING: the run is over.
        self.0.store(Site::Reset, INITIAL_WORD, Relaxed);
    }
}
