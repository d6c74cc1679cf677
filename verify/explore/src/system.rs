//! The interface to a state graph.

use std::hash::Hash;

use xxhash_rust::xxh3::Xxh3Default;

/// The maximum number of agents. A set of agents is one `u32`.
pub const AGENTS_MAX: usize = 32;

/// The liveness attributes of an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    /// The index of the agent that moves, below [`AGENTS_MAX`].
    pub agent: u8,
    /// Whether fairness applies: the agent eventually takes one of its fair moves. A stale read or
    /// an injected error is possible but not fair, so neither can mask a hang.
    pub is_fair: bool,
    /// Whether the move is progress in a nonterminating system. A livelock has no such move.
    pub is_productive: bool,
}

/// A state graph.
pub trait System {
    /// One node.
    type State: Clone;
    /// The error that an invalid move returns.
    type Error;

    /// Returns the state in which every path starts.
    fn create_initial_state(&mut self) -> Self::State;

    /// Calls `visit` with each move from `state`, and with the fingerprint and the value of its
    /// target state. The order must depend only on `state`.
    ///
    /// # Errors
    /// Returns the error of the first invalid move, without visiting that move.
    fn visit_moves(
        &mut self,
        state: &Self::State,
        visit: &mut impl FnMut(Move, u128, &Self::State),
    ) -> Result<(), Self::Error>;

    /// Returns the fingerprint of `state`, equal to the one that `visit_moves` passes to `visit`.
    fn compute_fingerprint(&self, state: &Self::State) -> u128;

    /// Returns whether `state` is a valid final state. Any other state with no fair move is a hang.
    fn is_finished(&self, state: &Self::State) -> bool;

    /// Estimates the memory that `state` uses, for [`Limits::max_bytes`](crate::Limits::max_bytes).
    fn estimate_state_bytes(&self, state: &Self::State) -> usize;

    /// Estimates the memory that the system's own tables use.
    fn estimate_table_bytes(&self) -> usize {
        0
    }
}

/// Returns the 128-bit hash of `state`.
pub fn compute_fingerprint(state: &impl Hash) -> u128 {
    let mut hasher = Xxh3Default::new();
    state.hash(&mut hasher);
    hasher.digest128()
}
