//! The load of a queue, and the verdicts on its capacity.

use strum::Display;

/// The load that a graph puts on one queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Load {
    /// The number of tasks that can reach the queue.
    pub population: u64,
    /// The number of pushes in a run, at one push per block.
    pub push_count: u64,
    /// The maximum number of tasks that can be in the queue at once.
    pub width: u64,
}

/// What is known of a queue's implementation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueKind {
    /// The queue reports "full" only when every slot is occupied.
    Exact,
    /// The queue may be a ring with a sequence number for each cell. Such a ring reports a false
    /// "full" when the producers wrap around to a stalled consumer, at any occupancy.
    Unknown,
}

/// Whether a queue can overflow. A worse verdict compares greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// No push can fail.
    Safe,
    /// No push can fail if the queue is [`QueueKind::Exact`].
    Depends,
    /// The graph as its file states it fits, but what the file omits may not.
    Inconclusive,
    /// More tasks can be ready at once than there are slots.
    Overflows,
}
