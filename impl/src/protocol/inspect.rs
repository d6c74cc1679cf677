//! Names of accesses and locations, and views of a run's state, for checkers and reports.

pub use super::orchestrator::RingAccounting;
pub use super::scheduler::SlotObserver;
pub use super::site::{LocationName, Site};
