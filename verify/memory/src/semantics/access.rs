//! The operations that an agent can perform.

use std::sync::atomic::Ordering;

/// The identifier of an atomic or a cell. Each location holds one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location(pub(crate) u32);

impl Location {
    /// Returns the location with this declaration index.
    #[inline]
    pub fn from_index(index: usize) -> Self {
        Self(index as u32)
    }

    /// Returns the index of the location, in declaration order from 0.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The kind and the initial value of a location.
#[derive(Clone, Copy, Debug)]
pub struct Declaration {
    /// The value before any write.
    pub initial: u64,
    /// Whether the location is a non-atomic cell.
    pub is_cell: bool,
}

/// A source location in the program. Schedules count operations per site, so they stay valid when
/// other sites change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site(pub u8);

/// A memory operation. One that reads returns the value read, and the others return 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// Loads an atomic.
    Load(Location, Ordering),
    /// Stores to an atomic.
    Store(Location, u64, Ordering),
    /// Reads, modifies and writes an atomic.
    Update(Location, Update, Ordering),
    /// A fence.
    Fence(Ordering),
    /// Reads a cell.
    Read(Location),
    /// Writes a cell.
    Write(Location, u64),
    /// Delays the agent for about this many operations. Only a random schedule applies the delay.
    Pause(u32),
}

/// The change that a read-modify-write makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    /// Replaces the value.
    Swap(u64),
    /// Adds, wrapping.
    Add(u64),
    /// A strong compare-and-swap. One that fails is a load, and may be stale like any other.
    CompareExchange {
        /// The value that the atomic must hold.
        expected: u64,
        /// The value to write on success.
        new: u64,
        /// The ordering of the load on failure.
        failure: Ordering,
    },
}

impl Update {
    /// Returns the value that replaces `old`, or `None` if a compare-and-swap fails.
    #[inline]
    pub fn apply(self, old: u64) -> Option<u64> {
        match self {
            Self::Swap(new) => Some(new),
            Self::Add(amount) => Some(old.wrapping_add(amount)),
            Self::CompareExchange { expected, new, .. } => (old == expected).then_some(new),
        }
    }
}

impl Op {
    /// Returns the atomic that the operation accesses, if any.
    #[inline]
    pub(crate) fn atomic_location(self) -> Option<Location> {
        match self {
            Self::Load(location, _) | Self::Store(location, ..) | Self::Update(location, ..) => {
                Some(location)
            }
            Self::Fence(_) | Self::Read(_) | Self::Write(..) | Self::Pause(_) => None,
        }
    }
}
