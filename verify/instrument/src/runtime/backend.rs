//! What the instrumented runtime needs from a checker.

use std::fmt;
use std::sync::atomic::Ordering;

use twinslot_memory::{Site, Update};
use twinslot_runtime::protocol::inspect::LocationName;

use super::Observation;
use crate::feature::Feature;

/// An operation on an atomic.
#[derive(Clone, Copy)]
pub enum AtomicAccess {
    /// A load.
    Load(Ordering),
    /// A store of the value.
    Store(u64, Ordering),
    /// A read-modify-write.
    Update(Update, Ordering),
}

/// The name of a location, formatted only when a report needs it.
#[derive(Clone, Copy)]
pub enum LocationLabel {
    /// A location of the protocol.
    Shared(LocationName),
    /// The closure in the slot with this index.
    Closure(usize),
    /// A kernel's output, as (kernel index, part index).
    Output(usize, usize),
}

impl fmt::Display for LocationLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shared(location) => location.fmt(f),
            Self::Closure(slot) => write!(f, "the closure in slot {slot}"),
            Self::Output(task, part) => write!(f, "the output of part {part} of kernel {task}"),
        }
    }
}

/// A checker's memory, in 64-bit words, and its channel to the oracle.
pub trait MemoryBackend: Clone {
    /// An atomic word.
    type Atomic;
    /// A non-atomic word, checked for data races.
    type Cell;

    /// Allocates an atomic that holds `value`.
    fn create_atomic(&self, location: LocationName, value: u64) -> Self::Atomic;
    /// Allocates a cell that holds 0.
    fn create_cell(&self, name: LocationLabel) -> Self::Cell;

    /// Performs `access`, and returns the value read, or 0 for a store.
    fn access(&self, atomic: &Self::Atomic, site: Site, access: AtomicAccess) -> u64;
    /// Reads `cell`.
    fn read(&self, cell: &Self::Cell, site: Site) -> u64;
    /// Writes `value` to `cell`.
    fn write(&self, cell: &Self::Cell, site: Site, value: u64);
    /// Performs a memory fence.
    fn fence(&self, site: Site, order: Ordering);
    /// Lets other agents run. A timed engine also advances the clock by `duration`.
    fn pause(&self, site: Site, duration: u32);
    /// Sends `observation` to the oracle. With `is_atomic_with_access`, no agent runs between the
    /// previous access and it.
    fn emit_observation(&self, site: Site, observation: Observation, is_atomic_with_access: bool);
    /// Records that `feature` has taken effect. It is not an operation, and changes no state.
    fn record_feature(&self, feature: Feature);
}
