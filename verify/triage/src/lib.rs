//! Diagnoses a hung run from its log, and reproduces the stall on the simulator.
//!
//! [`Log::read`] streams a log into [`Run`]s, which hold only logged values. A [`Report`] is the
//! diagnosis of one run, and [`reproduce_stall`] searches for a simulated run with the same state.
//! This crate may depend on `twinslot-instrument` and the crates below it, but not on the harness.
//!
//! ```
//! use twinslot_triage::{FailureClass, Log, Report};
//!
//! let text = "TIMEOUT_EXIT completed=3/9 running=1 ready=0\n  waiting=5 stuck_core=30";
//! let report = Report::from_run(&Log::read(text.as_bytes())?.runs[0], None);
//! assert_eq!((report.class, report.stuck_cores), (FailureClass::RunningNotFinished, vec![30]));
//! # Ok::<(), twinslot_triage::LogError>(())
//! ```

#![forbid(unsafe_code)]

mod blockers;
mod causes;
mod class;
mod codes;
mod comparison;
mod conclusion;
mod consistency;
mod format;
mod ids;
mod log;
mod model;
mod read;
mod report;
mod reproduce;
mod run;
mod trend;

pub use blockers::{GraphAnalysis, GraphIndex, NamedTask, RootBlocker, WaitingTask};
pub use causes::{CAPTURE_ADVICE, CandidateCause, CauseCategory};
pub use class::FailureClass;
pub use comparison::{RunComparison, compare_runs};
pub use ids::{CorePlacement, DecodedCore, DecodedTask};
pub use log::Log;
pub use model::{ModelAssessment, Reachability};
pub use read::{LogError, RECOGNIZED_LINES, format_stall_report};
pub use report::Report;
pub use reproduce::{ReproduceError, Reproduction, reproduce_first, reproduce_stall};
pub use run::{LogExcerpt, Run, TaskCounts};
pub use trend::{ProgressVerdict, Trend};
