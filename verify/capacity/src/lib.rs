//! Computes the number of slots that each ready queue needs for a task graph. Definitions are
//! counted, never expanded. This crate may depend on twinslot-model and its dependencies.
//!
//! ```
//! use twinslot_capacity::Capacity;
//! use twinslot_trace::{Graph, Queue};
//!
//! let diamond = r#"{"tasks": 4, "edges": [[0, 1], [0, 2], [1, 3], [2, 3]]}"#;
//! let graph = Graph::read(diamond.as_bytes())?;
//! let capacity = Capacity::from_graph(&graph);
//! let load = capacity.get_load(Queue::Aiv);
//! assert_eq!((load.population, load.width), (4, 2));
//! assert_eq!(capacity.iter_witness(Queue::Aiv).collect::<Vec<_>>(), ["1", "2"]);
//! # Ok::<(), twinslot_trace::GraphError>(())
//! ```

#![forbid(unsafe_code)]

mod antichain;
mod bounds;
mod capacity;
mod population;
mod report;
mod verdict;
mod width;

pub use crate::bounds::Bounds;
pub use crate::capacity::Capacity;
pub use crate::population::populations;
pub use crate::report::{QueueReport, SizingReport, size_queues};
pub use crate::verdict::{Load, QueueKind, Verdict};
