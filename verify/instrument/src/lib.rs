//! Runs the implementation on a checker's memory, under the model's monitors.
//!
//! A [`Variant`] is the scheduler under test, and [`Fault`] lists the catalogued ones.
//! [`SimulatedRuntime`] runs one on the simulated memory, and [`runtime`] has what loom and shuttle
//! need to do the same.
//!
//! It may depend on `twinslot-runtime`, `twinslot-model` and `twinslot-memory`, and on no checker.

#![forbid(unsafe_code)]

mod engine;
mod evidence;
mod failure;
mod faults;
mod feature;
pub mod plan;
pub mod runtime;
mod variant;

pub use engine::Engine;
pub use evidence::Evidence;
pub use failure::{Failure, is_repeatable};
pub use faults::{Fault, UnknownFaultError};
pub use feature::{
    Feature, Features, list_required_features, list_scenario_features, list_variant_features,
    remove_features,
};
pub use runtime::{RunOutcome, SimulatedRuntime, list_site_names};
pub use variant::{QueueDesign, Reporter, SiteChange, Variant};
