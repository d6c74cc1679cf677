//! The seal: the orchestrator's signal that it will submit no more tasks.

use std::sync::atomic::Ordering::{Acquire, Release};

use super::{Atomic, LocationName, Platform, Site};

const UNSEALED: u32 = u32::MAX;

/// Proof that the seal has been seen.
#[derive(Clone, Copy)]
pub(super) struct Sealed {
    /// The number of tasks in the run.
    pub total: u32,
}

pub(super) struct Seal<P: Platform>(P::Atomic32);

impl<P: Platform> Seal<P> {
    pub fn new(platform: &P) -> Self {
        Self(platform.create_atomic32(LocationName::Seal, UNSEALED))
    }

    pub fn set(&self, total: u32) {
        // ORDERING: pairs with `read`, and publishes the final state of the rings to the leader.
        self.0.store(Site::SealSet, total, Release);
    }

    pub fn read(&self) -> Option<Sealed> {
        // ORDERING: pairs with `set`.
        let total = self.0.load(Site::SealRead, Acquire);
        (total != UNSEALED).then_some(Sealed { total })
    }
}
