//! The nine ready queues. Each is allocated when the orchestrator first submits a task that can
//! reach it, and schedulers poll only the allocated ones.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Release};

use strum::{EnumCount, IntoEnumIterator};
use twinslot_types::{Machine, OnFull, Queue};

use super::spill::Spill;
use super::{Atomic, CoreRequirements, Cursor, LocationName, Platform, QueueCells, Site};

/// For each queue, the number of tasks that can reach it in a run. That bounds its capacity; if
/// more tasks arrive, they find it full.
pub type Populations = [u64; Queue::COUNT];

/// The populations of a graph that is not known beforehand.
pub const UNKNOWN_POPULATIONS: Populations = [u64::MAX; Queue::COUNT];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct QueueSet(u32);

impl QueueSet {
    /// The queues that every run starts with.
    pub const INITIAL: Self = Self::from_queue(Queue::Aiv);
    pub const SYNC: Self =
        Self(1 << Queue::SyncAic as u32 | 1 << Queue::SyncAiv as u32 | 1 << Queue::SyncMix as u32);
    pub const GRAPH: Self = Self(1 << Queue::GraphPrepare as u32 | 1 << Queue::Graph as u32);
    /// The queues whose tasks need no core.
    pub const CORELESS: Self = Self::GRAPH.union(Self::from_queue(Queue::Dummy));

    #[inline]
    pub const fn from_queue(queue: Queue) -> Self {
        Self(1 << queue as u32)
    }

    #[inline]
    pub fn reachable_by(requirements: CoreRequirements) -> Self {
        let own = Self::from_queue(requirements.queue());
        if requirements.is_predicated() { own.union(Self::from_queue(Queue::Dummy)) } else { own }
    }

    #[inline]
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline]
    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    #[inline]
    pub fn contains(self, queue: Queue) -> bool {
        self.intersects(Self::from_queue(queue))
    }
}

/// One agent's cursor in each queue.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Cursors {
    pub by_queue: [Cursor; Queue::COUNT],
    /// Whether a pop has advanced a cursor. That changes private state, so the step is not idle.
    pub have_moved: bool,
}

pub(super) struct ReadyQueue<P: Platform> {
    pub cells: P::QueueCells,
    /// Absent if a full queue fails the run.
    pub spill: Option<Spill<P>>,
}

pub(super) struct Queues<P: Platform> {
    queues: [OnceLock<ReadyQueue<P>>; Queue::COUNT],
    capacities: [u32; Queue::COUNT],
    on_full: OnFull,
    /// A [`QueueSet`]. Only the orchestrator writes it.
    in_use: P::Atomic32,
}

impl<P: Platform> Queues<P> {
    pub fn new(platform: &P, machine: &Machine, populations: Populations) -> Self {
        // A live task has at most one entry, so a queue with a cell for each is never full.
        let max_capacity =
            machine.queue_slots.min(machine.rings * machine.window + machine.node_slots);
        let queues = Self {
            queues: Default::default(),
            capacities: populations
                .map(|population| population.clamp(1, max_capacity.into()) as u32),
            on_full: machine.on_full,
            in_use: platform.create_atomic32(LocationName::QueuesInUse, QueueSet::INITIAL.0),
        };
        queues.ensure_queues(platform, QueueSet::INITIAL);
        queues
    }

    fn ensure_queues(&self, platform: &P, set: QueueSet) {
        for queue in Queue::iter().filter(|&queue| set.contains(queue)) {
            self.queues[queue as usize].get_or_init(|| ReadyQueue {
                cells: platform.create_queue_cells(queue, self.capacities[queue as usize]),
                spill: (self.on_full == OnFull::Spill).then(|| Spill::new(platform, queue)),
            });
        }
    }

    /// Allocates and publishes the queues in `set`, before a task that can reach one is submitted.
    #[cold]
    pub fn open_queues(&self, platform: &P, set: QueueSet) {
        self.ensure_queues(platform, set);
        // ORDERING: pairs with `in_use`, and publishes the new queues' memory.
        self.in_use.store(Site::QueuesOpen, set.0, Release);
    }

    #[inline]
    pub fn in_use(&self) -> QueueSet {
        // ORDERING: pairs with `open_queues`.
        QueueSet(self.in_use.load(Site::QueuesRead, Acquire))
    }

    #[inline]
    pub fn get(&self, queue: Queue) -> &ReadyQueue<P> {
        self.queues[queue as usize].get().expect("a queue is opened before it is used")
    }

    pub fn reset(&mut self, platform: &P) {
        for ready in self.queues.iter_mut().filter_map(OnceLock::get_mut) {
            ready.cells.reset();
            ready.spill.iter_mut().for_each(Spill::reset);
        }
        self.in_use = platform.create_atomic32(LocationName::QueuesInUse, QueueSet::INITIAL.0);
    }
}
