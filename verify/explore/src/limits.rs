//! Resource limits of a search.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

/// The resources that a search may use. The default has no limit.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    /// The time at which the search stops.
    pub deadline: Option<Instant>,
    /// The maximum number of states or, for an engine that stores no states, of executions.
    pub max_states: Option<u64>,
    /// The maximum memory use, as the search estimates it.
    pub max_bytes: Option<u64>,
    /// Set from another thread to end the search.
    pub stop_requested: Arc<AtomicBool>,
    /// The number of states or executions so far, for a progress display.
    pub explored_count: Arc<AtomicU64>,
}

/// The limit that ended a search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// [`Limits::deadline`].
    Time,
    /// [`Limits::max_states`].
    States,
    /// [`Limits::max_bytes`].
    Memory,
    /// [`Limits::stop_requested`].
    Stopped,
    /// A fixed capacity of the engine, which the text names.
    Capacity(&'static str),
    /// The operating system could not allocate a thread or a stack.
    Allocation,
}

impl Limits {
    /// Returns limits that bound only the number of states.
    pub fn with_max_states(state_count: u64) -> Self {
        Self { max_states: Some(state_count), ..Self::default() }
    }

    /// Checks the deadline and the stop flag.
    ///
    /// # Errors
    /// Returns the limit that was reached.
    pub fn check_time(&self) -> Result<(), Limit> {
        if self.stop_requested.load(Relaxed) {
            Err(Limit::Stopped)
        } else if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Err(Limit::Time)
        } else {
            Ok(())
        }
    }

    pub(crate) fn check_size(&self, state_count: usize, byte_count: usize) -> Result<(), Limit> {
        // Half the range of an index is reserved for the successors of the current state.
        let max_states = self.max_states.unwrap_or(u64::MAX).min(u64::from(u32::MAX / 2));
        if state_count as u64 > max_states {
            Err(Limit::States)
        } else if self.max_bytes.is_some_and(|max_bytes| byte_count as u64 > max_bytes) {
            Err(Limit::Memory)
        } else {
            Ok(())
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time => f.write_str("out of time"),
            Self::States => f.write_str("too many states"),
            Self::Memory => f.write_str("out of memory"),
            Self::Stopped => f.write_str("interrupted"),
            Self::Capacity(description) => f.write_str(description),
            Self::Allocation => f.write_str(
                "cannot allocate a thread or a stack: use fewer jobs or agents, or raise \
                 vm.max_map_count or the limits of `ulimit -v` and `ulimit -u`",
            ),
        }
    }
}
