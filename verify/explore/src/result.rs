//! The result of a search, generic over the type of the counterexample.

use crate::limits::Limit;

/// The outcome and the size of a search. `C` is the type of the counterexample.
#[derive(Debug)]
#[must_use]
pub struct SearchResult<C> {
    /// The number of distinct states reached.
    pub state_count: u64,
    /// How the search ended.
    pub outcome: SearchOutcome<C>,
}

/// How a search ended.
#[derive(Debug)]
pub enum SearchOutcome<C> {
    /// Every reachable state was visited, and no failure was found.
    Exhausted,
    /// A failure was found, with this counterexample.
    Failed(C),
    /// The search stopped at a limit, so the result is inconclusive.
    CutShort(Limit),
}

/// A shortest path from the initial state to a failure.
#[derive(Debug)]
pub struct Counterexample<F> {
    /// The failure at the end of `path`.
    pub failure: F,
    /// For each state on the path, the index of the move taken among the moves of that state.
    pub path: Vec<usize>,
}

/// The failures that a search detects. `E` is the error type of the [`System`](crate::System).
#[derive(Debug, PartialEq, Eq)]
pub enum FailureKind<E> {
    /// The last move of the path returned this error.
    InvalidMove(E),
    /// The system is unfinished, and no agent has a fair move.
    Hang,
    /// The path ends in a cycle that is fair to every agent and has no productive move.
    Livelock {
        /// The number of moves in the cycle.
        cycle_length: usize,
    },
}

impl<C> SearchResult<C> {
    /// Applies `convert` to the counterexample, if there is one.
    pub fn map_counterexample<D>(self, convert: impl FnOnce(C) -> D) -> SearchResult<D> {
        let outcome = match self.outcome {
            SearchOutcome::Exhausted => SearchOutcome::Exhausted,
            SearchOutcome::Failed(counterexample) => SearchOutcome::Failed(convert(counterexample)),
            SearchOutcome::CutShort(limit) => SearchOutcome::CutShort(limit),
        };
        SearchResult { state_count: self.state_count, outcome }
    }
}

impl<F> Counterexample<F> {
    /// Applies `convert` to the failure, and keeps the path.
    pub fn map_failure<G>(self, convert: impl FnOnce(F) -> G) -> Counterexample<G> {
        Counterexample { failure: convert(self.failure), path: self.path }
    }
}
