//! Simulated weak memory ([`semantics`]), and two engines that run a [`Program`] on it: [`search`]
//! visits every state, and [`sim`] runs one schedule at a time. This crate is independent of the
//! task scheduler, and may depend only on twinslot-explore.
//!
//! Each atomic has a history of stores, and each agent has a view of the stores that it has
//! observed, so a load may be exactly as stale as release/acquire allows. A cell is non-atomic
//! memory: two unordered accesses to it, at least one of them a write, are a data race.
//!
//! # What is not modelled
//! - **Load buffering.** A load never reads a store that has yet to run.
//! - **`SeqCst` loads, stores and updates** act as acquire and release, so they may cause a false
//!   positive but never a false negative. `SeqCst` fences are modelled.
//! - **Unordered `SeqCst` fences.** The fence that runs first happens before the other. The
//!   language guarantees less, so a race or a stale read is missed when only a third agent's
//!   relaxed load and store lead from one fence to the other.
//! - **Spurious failure** of a weak compare-and-swap, mixed-size accesses and consume ordering.

mod program;
pub mod search;
pub mod semantics;
pub mod sim;

pub use program::{
    Budget, ExecutionContext, Program, ProgramFailure, StepStatus, extract_panic_message,
    reserve_stacks,
};
pub use semantics::{Location, Op, Site, Update};
pub use twinslot_explore::{Limit, Limits};
