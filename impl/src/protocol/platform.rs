//! The memory that the scheduler runs on.

use std::sync::atomic::Ordering;

use twinslot_types::Queue;

pub use super::cells::{Cells, Cursor, QueueCells, QueueFull};
pub use super::environment::{
    Environment, KernelAddress, KernelPanicked, Kernels, NoopSink, Seat, Sink,
};
use super::{LocationName, Site};

/// Creates atomics and cells. Every access names its [`Site`], so a checker can record it, weaken
/// it or drop it without changing the protocol's code.
pub trait Platform {
    /// A 32-bit atomic.
    type Atomic32: Atomic<u32>;
    /// A 64-bit atomic.
    type Atomic64: Atomic<u64>;
    /// A word of plain memory.
    type Cell: Cell;
    /// The bounded part of a ready queue: [`Cells`], unless a checker substitutes another design.
    type QueueCells: QueueCells;

    /// Creates a 32-bit atomic that holds `value`.
    fn create_atomic32(&self, name: LocationName, value: u32) -> Self::Atomic32;
    /// Creates a 64-bit atomic that holds `value`.
    fn create_atomic64(&self, name: LocationName, value: u64) -> Self::Atomic64;
    /// Creates a cell that holds 0.
    fn create_cell(&self, name: LocationName) -> Self::Cell;
    /// Creates an empty queue of `capacity` cells.
    fn create_queue_cells(&self, queue: Queue, capacity: u32) -> Self::QueueCells;
    /// Executes a fence.
    fn fence(&self, site: Site, order: Ordering);
}

/// The operations of the standard atomics, each with its site.
#[expect(missing_docs, reason = "they are those of `std`")]
pub trait Atomic<W> {
    fn load(&self, site: Site, order: Ordering) -> W;
    fn store(&self, site: Site, value: W, order: Ordering);
    fn swap(&self, site: Site, value: W, order: Ordering) -> W;
    fn fetch_add(&self, site: Site, amount: W, order: Ordering) -> W;
    fn fetch_sub(&self, site: Site, amount: W, order: Ordering) -> W;
    fn compare_exchange(
        &self,
        site: Site,
        current: W,
        new: W,
        success: Ordering,
        failure: Ordering,
    ) -> Result<W, W>;
}

/// A non-atomic word: either one agent accesses it at a time, or all only read. A checker reports
/// any other use as a data race.
pub trait Cell {
    /// Returns the value.
    fn read(&self, site: Site) -> u64;
    /// Replaces the value.
    fn write(&self, site: Site, value: u64);
}
