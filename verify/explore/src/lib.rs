//! Breadth-first search of a state graph for the shortest path to an invalid move, a hang or a
//! livelock. The reference model and the weak-memory search each implement [`System`]. This crate
//! depends on no other twinslot crate.
//!
//! States are identified by a 128-bit fingerprint. Among a billion states, the probability of a
//! collision is below 10^-20.

#![forbid(unsafe_code)]

mod limits;
mod livelock;
mod result;
mod search;
mod system;

pub use limits::{Limit, Limits};
pub use result::{Counterexample, FailureKind, SearchOutcome, SearchResult};
pub use search::explore_states;
pub use system::{AGENTS_MAX, Move, System, compute_fingerprint};
