//! The reference model of a dual-slot scheduler, in sequential Rust.
//!
//! - A [`mechanism`] generates the actions that agents can take, under correct or faulty rules.
//! - The [`Monitor`] checks a stream of events against each [`Property`].
//! - [`explore_mechanism`] runs a mechanism under the monitor through every reachable state.
//! - [`conformance`] runs the same monitor on the trace of an implementation.
//!
//! Mechanisms and monitors share no state and no protocol rule, only the functions that decode a
//! task's description ([`Parts`], [`select_ready_queue`]). The crate may depend on `twinslot-trace`
//! and `twinslot-explore`. It must never depend on the runtime, which is checked against it.

#![forbid(unsafe_code)]

pub mod conformance;
pub mod mechanism;
mod monitor;
mod program;
mod property;
mod random;
mod routing;
mod scenario_oracle;
mod search;
mod transition;

pub use monitor::{Monitor, UnwaivableError, Waivers};
pub use property::{Property, Violation};
pub use random::{generate_scenario, generate_trace, run_random_walk};
pub use routing::{Parts, list_refusal_codes, select_ready_queue};
pub use scenario_oracle::{ScenarioOracle, SubmissionState};
pub use search::{MonitoredState, explore_mechanism, list_path_events};
pub use transition::{Coverage, Transition, Transitions};
pub use twinslot_explore::{Counterexample, Limit, Limits, SearchOutcome, SearchResult};
