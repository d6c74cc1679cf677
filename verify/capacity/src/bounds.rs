//! Upper bounds on what can enter each queue when a file omits part of its graph.

use strum::{EnumCount, IntoEnumIterator};
use twinslot_trace::{GraphFile, OmittedKey, Queue};

use crate::capacity::Capacity;
use crate::population::{Counts, Routing};
use crate::verdict::{Load, QueueKind, Verdict};
use crate::width::Widths;

/// For each shape, its plain queue and its sync-start queue.
const CORE_QUEUES: [[Queue; 2]; 3] =
    [[Queue::Aic, Queue::SyncAic], [Queue::Aiv, Queue::SyncAiv], [Queue::Mix, Queue::SyncMix]];

/// The load of one queue as a file states it, and its maximum over every graph that the file may
/// describe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// The load with a default for each omission.
    pub stated: Load,
    /// An upper bound on [`Load::push_count`], or `None` if the file implies none.
    pub max_push_count: Option<u64>,
    /// An upper bound on [`Load::width`], or `None` if the file implies none.
    pub max_width: Option<u64>,
}

impl Bounds {
    /// Returns the bounds of each queue, indexed by `queue as usize`. `capacity` must be that of
    /// `file.graph`. Omitted shapes or predicates cost one more maximum flow.
    pub(crate) fn from_file(file: &GraphFile, capacity: &Capacity<'_>) -> [Self; Queue::COUNT] {
        let mut queues = Queue::iter();
        let mut bounds = [(); Queue::COUNT].map(|()| {
            let stated = capacity.get_load(queues.next().expect("there are `Queue::COUNT` queues"));
            Self { stated, max_push_count: Some(stated.push_count), max_width: Some(stated.width) }
        });
        if file.omits(OmittedKey::GraphShells) {
            return bounds.map(|bounds| Self { max_push_count: None, max_width: None, ..bounds });
        }
        let mut set_maximum = |queues: &[Queue], push_count: u64, width: u64| {
            for &queue in queues {
                let bounds = &mut bounds[queue as usize];
                (bounds.max_push_count, bounds.max_width) = (Some(push_count), Some(width));
            }
        };
        if file.omits(OmittedKey::SyncStart) {
            for queues in CORE_QUEUES {
                let [plain, sync] = queues.map(|queue| capacity.get_load(queue));
                set_maximum(&queues, plain.push_count + sync.push_count, plain.width + sync.width);
            }
        }
        let core_queues = CORE_QUEUES.as_flattened();
        if file.omits(OmittedKey::Predicated) || file.omits(OmittedKey::KernelIds) {
            let populations = Counts::from_graph(&file.graph, Routing::AllToDummy);
            let width = Widths::compute(&file.graph, &populations, Routing::AllToDummy)
                .get_width(Queue::Dummy);
            set_maximum(&[Queue::Dummy], populations.graph[Queue::Dummy as usize], width);
            if file.omits(OmittedKey::KernelIds) {
                let push_count =
                    core_queues.iter().map(|&queue| capacity.get_load(queue).push_count).sum();
                set_maximum(core_queues, push_count, width);
            }
        }
        if file.omits(OmittedKey::BlockNum) {
            for &queue in core_queues {
                // A queue that no task can reach takes no push, whatever the block counts.
                bounds[queue as usize].max_push_count.take_if(|push_count| *push_count > 0);
            }
        }
        bounds
    }

    /// Returns the minimum number of slots that is [`Verdict::Safe`], if any number is.
    pub fn get_safe_slots(self, kind: QueueKind) -> Option<u64> {
        match kind {
            QueueKind::Exact => self.max_width,
            QueueKind::Unknown => self.max_push_count,
        }
    }

    /// Returns the verdict on a queue of `slots` slots. It is `Safe` or `Depends` only if that is
    /// true of every graph that the file may describe.
    pub fn get_verdict(self, slot_count: u64, kind: QueueKind) -> Verdict {
        let fits = |kind| self.get_safe_slots(kind).is_some_and(|required| slot_count >= required);
        if fits(kind) {
            Verdict::Safe
        } else if fits(QueueKind::Exact) {
            Verdict::Depends
        } else if slot_count >= self.stated.width {
            Verdict::Inconclusive
        } else {
            Verdict::Overflows
        }
    }
}
