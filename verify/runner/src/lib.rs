//! Runs, times and records a task graph on real threads. Each kernel spins for its `cost_ns`.
//!
//! This crate may depend on `twinslot-runtime`, `twinslot-trace` and `twinslot-capacity`.

#![forbid(unsafe_code)]

mod graph;
mod names;
mod peaks;
mod runner;
mod submit;

pub use graph::{RunnableGraph, SetupError};
pub use peaks::compute_queue_peaks;
pub use runner::{RunOptions, Runner};
