//! Gang scheduling: the word through which schedulers reserve idle cores for a sync-start task.
//!
//! One task gathers cores at a time, and a claim is never revoked, so two tasks cannot each hold
//! part of the machine, and a slow scheduler cannot act on a withdrawn attempt. The claim that
//! completes the gang also vacates the word. No task id is reused, so once the word shows anything
//! else, a scheduler that has claimed for a task knows that all its parts have cores.
//!
//! Parts may wait for each other, so even a failed run starts all of them or none. A scheduler that
//! exits with a claim races the last claim to mark the task as permanently abandoned.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::requirements::Parts;
use super::{Atomic, LocationName, Platform, Site, Task, pack, unpack};

const VACANT: u64 = u64::MAX;
const OPENING: u64 = u64::MAX - 1;

/// A sync-start task that is gathering cores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct GangRequest {
    pub task: Task,
    pub parts: Parts,
    /// The blocks below this index have no cores yet.
    pub missing_count: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum GangState {
    Vacant,
    /// One scheduler is taking the next task from its queue.
    Opening,
    Gathering(GangRequest),
    /// The run has failed, and this task will not start.
    Abandoned(Task),
}

impl GangState {
    /// Returns the task that the state refers to.
    pub fn task(self) -> Option<Task> {
        match self {
            Self::Gathering(GangRequest { task, .. }) | Self::Abandoned(task) => Some(task),
            Self::Vacant | Self::Opening => None,
        }
    }

    fn encode(self) -> u64 {
        match self {
            Self::Vacant => VACANT,
            Self::Opening => OPENING,
            Self::Abandoned(task) => pack(task.0, 0),
            Self::Gathering(gang) => pack(gang.task.0, gang.missing_count << 3 | gang.parts.0),
        }
    }

    fn decode(word: u64) -> Self {
        match (word, unpack(word)) {
            (VACANT, _) => Self::Vacant,
            (OPENING, _) => Self::Opening,
            (_, (task, 0)) => Self::Abandoned(Task(task)),
            (_, (task, rest)) => Self::Gathering(GangRequest {
                task: Task(task),
                parts: Parts(rest & 7),
                missing_count: rest >> 3,
            }),
        }
    }
}

pub(super) struct GangReservation<P: Platform>(P::Atomic64);

impl<P: Platform> GangReservation<P> {
    pub fn new(platform: &P) -> Self {
        Self(platform.create_atomic64(LocationName::GangReservation, VACANT))
    }

    pub fn load_state(&self) -> GangState {
        // ORDERING: pairs with `announce_state`, and acquires all that the task may read.
        GangState::decode(self.0.load(Site::GangLoad, Acquire))
    }

    /// Changes the state to `to` if it is still `from`, or else returns the current state.
    pub fn try_change(&self, site: Site, from: GangState, to: GangState) -> Result<(), GangState> {
        // ORDERING: `from` came from `load_state`, and a claim publishes no other data.
        let changed = self.0.compare_exchange(site, from.encode(), to.encode(), Relaxed, Relaxed);
        changed.map(drop).map_err(|_| self.load_state())
    }

    /// Replaces [`GangState::Opening`], which no other scheduler may change, with `state`.
    pub fn announce_state(&self, state: GangState) {
        // ORDERING: pairs with `load_state`. Every claim continues its release sequence.
        self.0.store(Site::GangAnnounce, state.encode(), Release);
    }
}
