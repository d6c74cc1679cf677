//! Checks the implementation against the model.
//!
//! Data flows one way: a scenario goes to an [engine], which runs the implementation, whose events
//! go to the model's monitors. A [`Campaign`] runs the checks of the [suite], and turns the first
//! violation into a shrunk [`Failure`], which [`replay`](replay()) can run again. This crate may
//! depend on `twinslot-instrument` and the crates below it, and on loom and shuttle.
//!
//! ```
//! use twinslot_harness::{Campaign, Engine, Fault, suite};
//!
//! let checks = suite::select_checks(&["barrier".into()], &[Engine::Model], &[])?;
//! assert!(Campaign::default().run(&checks, |_| {}).failure.is_none());
//!
//! let variant = Fault::find_by_name("elide-without-settle")?.variant;
//! let report = Campaign { variant, ..Campaign::default() }.run(&checks, |_| {});
//! assert_eq!(report.failure.unwrap().violation.property.to_string(), "exact-on-error");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![deny(unsafe_code)]

mod campaign;
mod detection;
pub mod engine;
mod generate;
mod panic_hook;
mod replay;
mod report;
mod rerun;
mod seeds;
mod shrink;
pub mod suite;
mod workers;

pub use campaign::{Campaign, Progress, verify};
pub use detection::{DetectionResult, FaultEvaluation, FaultVerdict, detect_fault, evaluate_fault};
pub use engine::EngineExt;
pub use generate::{generate_scenario, generate_scenario_on};
pub use replay::{ReplayError, ReplayOptions, ReplayResult, replay};
pub use report::{CheckReport, CheckVerdict, OmittedCheck, Report, Verdict};
pub use rerun::{
    MismatchCause, Rerun, RerunLimits, RerunMethod, RerunOutcome, ScheduleMismatch, rerun,
};
pub use seeds::Shard;
pub use shrink::shrink;
pub use twinslot_instrument::{
    Engine, Evidence, Failure, Fault, Feature, Features, QueueDesign, Reporter, RunOutcome,
    SimulatedRuntime, SiteChange, UnknownFaultError, Variant, list_required_features,
    list_scenario_features, list_site_names, list_variant_features, remove_features,
};
