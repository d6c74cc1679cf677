//! The terminal barrier and the run's outcome: two atomics, eight bytes.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use super::{Atomic, LocationName, Platform, Site};

const UNDECIDED: u32 = 0;
const SUCCEEDED: u32 = u32::MAX;

/// How a run ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// Every task ran.
    Succeeded,
    /// The run failed, and this is the code of its first error.
    Failed(i32),
}

pub(super) struct Barrier<P: Platform> {
    arrived: P::Atomic32,
    outcome: P::Atomic32,
}

impl<P: Platform> Barrier<P> {
    pub fn new(platform: &P) -> Self {
        Self {
            arrived: platform.create_atomic32(LocationName::Arrived, 0),
            outcome: platform.create_atomic32(LocationName::Outcome, UNDECIDED),
        }
    }

    /// Records an arrival without blocking, and returns the arrival count including it.
    pub fn arrive(&self) -> u32 {
        // ORDERING: each arrival releases its scheduler's writes to the rings, and the last
        // acquires them all, to close or settle.
        self.arrived.fetch_add(Site::Arrive, 1, AcqRel) + 1
    }

    /// Sets the outcome to `proposal`, unless one is already set, which is then the error.
    pub fn decide_outcome(&self, proposal: Outcome) -> Result<(), Outcome> {
        let word = match proposal {
            Outcome::Succeeded => SUCCEEDED,
            Outcome::Failed(code) => {
                assert!(code > 0, "error code must be positive, got {code}");
                code as u32
            }
        };
        // ORDERING: the word publishes no other data.
        let result =
            self.outcome.compare_exchange(Site::OutcomeDecide, UNDECIDED, word, Relaxed, Relaxed);
        result.map(drop).map_err(decode)
    }

    #[inline]
    pub fn outcome(&self) -> Option<Outcome> {
        // ORDERING: the word publishes no other data.
        let word = self.outcome.load(Site::OutcomeRead, Relaxed);
        (word != UNDECIDED).then(|| decode(word))
    }

    #[inline]
    pub fn error(&self) -> Option<i32> {
        match self.outcome()? {
            Outcome::Succeeded => None,
            Outcome::Failed(code) => Some(code),
        }
    }
}

fn decode(word: u32) -> Outcome {
    if word == SUCCEEDED { Outcome::Succeeded } else { Outcome::Failed(word as i32) }
}
