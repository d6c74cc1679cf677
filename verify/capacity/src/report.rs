//! The bounds and the verdicts of all queues for one graph file.

use strum::{EnumCount, IntoEnumIterator};
use twinslot_trace::{GraphFile, Queue};

use crate::bounds::Bounds;
use crate::capacity::Capacity;
use crate::verdict::{QueueKind, Verdict};

/// The result of [`size_queues`].
pub struct SizingReport<'a> {
    /// The loads and the witnesses of the graph as the file states it.
    pub capacity: Capacity<'a>,
    /// The result for each queue, indexed by `queue as usize`.
    pub queues: [QueueReport; Queue::COUNT],
    /// The worst verdict of any queue, or `None` if no slot count was given.
    pub verdict: Option<Verdict>,
}

/// The result of [`size_queues`] for one queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QueueReport {
    /// The queue.
    pub queue: Queue,
    /// Its stated load, and its maximum load.
    pub bounds: Bounds,
    /// Its verdict, or `None` if no slot count was given.
    pub verdict: Option<Verdict>,
}

/// Computes the bounds of each queue for `file`, and checks them against `slot_count`, if given.
pub fn size_queues(file: &GraphFile, slot_count: Option<u64>, kind: QueueKind) -> SizingReport<'_> {
    let capacity = Capacity::from_graph(&file.graph);
    let mut queues = Queue::iter();
    let queues = Bounds::from_file(file, &capacity).map(|bounds| QueueReport {
        queue: queues.next().expect("there are `Queue::COUNT` queues"),
        bounds,
        verdict: slot_count.map(|slot_count| bounds.get_verdict(slot_count, kind)),
    });
    let verdict = queues.iter().filter_map(|queue| queue.verdict).max();
    SizingReport { capacity, queues, verdict }
}

impl SizingReport<'_> {
    /// Returns the minimum number of slots that is safe for every queue, if any number is.
    pub fn get_safe_slots(&self, kind: QueueKind) -> Option<u64> {
        let mut counts = self.queues.iter().map(|queue| queue.bounds.get_safe_slots(kind));
        counts.try_fold(0, |max_count, count| Some(count?.max(max_count)))
    }
}
