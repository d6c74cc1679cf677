//! twinslot's file formats: traces, the scenarios and schedules recorded in them, and task graphs.
//! The crate contains no protocol rule, because the model and the runtime both use it and must
//! remain independent.
//!
//! Of the twinslot crates, it may depend only on `twinslot-types`, which it re-exports.

#![forbid(unsafe_code)]

mod graph;
mod header;
mod line;
mod misspelling;
mod reader;
mod scenario;
mod schedule;
mod upgrade;
mod writer;

pub use graph::{Definition, Escaped, Graph, GraphError, GraphFile, Node, Omission, OmittedKey};
pub use header::{Expectation, Header, Layer, Order, Recording};
pub use reader::{ChunkParser, ChunkReader, ReadError, Reader, Truncation};
pub use scenario::{
    ExternalFaults, InvalidScenario, KernelBehavior, LostWrite, RegisterWrite, Scenario, Task,
    UnboundedWorkload,
};
pub use schedule::{RunUntil, ScheduleEntry};
pub use twinslot_types::*;
pub use writer::write_trace;
