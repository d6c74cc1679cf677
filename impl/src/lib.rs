//! A lock-free task scheduler that keeps two tasks in flight on each core.
//!
//! Closures borrow their inputs and outputs from the caller. A task sees every write of its
//! producers, so a `OnceLock` can pass a result to a consumer or out of the run.
//!
//! ```
//! use std::sync::OnceLock;
//! use twinslot_runtime::{Runtime, host};
//!
//! let input = [1, 2, 3, 4];
//! let (sum, mean) = (OnceLock::new(), OnceLock::new());
//! Runtime::new(host(None))?.run(|tasks| {
//!     let summed = tasks.submit(&[], || _ = sum.set(input.iter().sum::<i32>()))?;
//!     tasks.submit(&[summed], || _ = mean.set(f64::from(*sum.wait()) / 4.0))?;
//!     Ok(())
//! })?;
//! assert_eq!(mean.get(), Some(&2.5));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Runtime`] drives the agents of [`protocol`] on real threads. The verification harness runs the
//! same agents on simulated memory. This crate depends on `twinslot-types`, and on `twinslot-trace`
//! only under the default feature `trace`. It must never depend on the model.

#![deny(unsafe_code)]

mod host;
pub mod protocol;

pub use host::{
    Definition, Handle, Job, Node, Part, Recorder, Recording, RunError, Runtime, SpawnError,
    StallRound, Submitter, host,
};
pub use protocol::agent::{Populations, Threads, Unfit};
pub use protocol::platform::Seat;
pub use twinslot_types::{Machine, OnFull, Queue, Release, Shape, Stall, TaskId, Work};
