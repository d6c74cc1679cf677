//! What an engine returns.

use twinslot_instrument::{Evidence, Failure};
use twinslot_model::Limit;

/// What an engine did.
#[derive(Debug, Default)]
#[must_use]
pub struct CheckResult {
    /// States or executions.
    pub count: u64,
    /// What occurred in them.
    pub evidence: Evidence,
    /// Why it stopped early, if it did.
    pub stop: Option<Stop>,
}

/// Why an engine did not do all that it was asked.
#[derive(Debug)]
pub enum Stop {
    /// It found a violation, which is yet to be shrunk.
    Violated(Box<Failure>),
    /// It reached a limit.
    CutShort(Limit),
    /// It ended without exercising what the check is for. The text says what is missing.
    Vacuous(String),
}

impl CheckResult {
    /// The result of a check that reached `limit` before it explored anything.
    pub(crate) fn from_limit(limit: Limit) -> Self {
        Self { stop: Some(Stop::CutShort(limit)), ..Self::default() }
    }

    /// Adds a `later` result to this one. The first reason to stop is kept.
    pub fn merge(&mut self, later: Self) {
        self.count += later.count;
        self.evidence.merge(&later.evidence);
        self.stop = self.stop.take().or(later.stop);
    }

    pub(crate) fn into_failure(self) -> Option<Failure> {
        match self.stop? {
            Stop::Violated(failure) => Some(*failure),
            Stop::CutShort(_) | Stop::Vacuous(_) => None,
        }
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Violated(Box::new(failure))
    }
}
