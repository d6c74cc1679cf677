//! The ring slots of tasks: the dependency count while a task waits, and references afterwards.
//!
//! Only the orchestrator takes references and reuses slots, so it counts the references taken in
//! private state, and schedulers count only those returned. So there is no race to advance the
//! tail, and a late consumer can safely take a reference on a released producer.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::counters::{ColdFields, TaskCounters};
use super::edges::{Edges, NO_EDGE, SOLE_PRODUCER};
use super::seal::Sealed;
use super::{Atomic, Cell, CoreRequirements, LocationName, Platform, Site, Task, pack, unpack};

/// In `waiters`: the task has completed, and its list is closed.
pub(super) const COMPLETED: u32 = NO_EDGE - 1;
/// In `holds`: the task has returned its references.
const RELEASED: u64 = u64::MAX;

struct Slot<P: Platform> {
    /// The label is the task and its requirements.
    counters: TaskCounters<P>,
    /// The newest edge to a consumer. The orchestrator pushes; the completing scheduler takes the
    /// list.
    waiters: P::Atomic32,
    /// The count of references returned, including the task's own.
    returned: P::Atomic32,
    /// The task's producer count, and the first edge of its hold list. Ownership passes from the
    /// orchestrator to the scheduler that completes the task, and to the leader if that scheduler
    /// elides the release.
    holds: P::Cell,
}

pub(super) struct Rings<P: Platform> {
    /// The slots of all rings, concatenated. Each ring's length is a power of two.
    slots: Box<[Slot<P>]>,
    cold_fields: Box<[ColdFields<P>]>,
    ring_shift: u32,
    pub edges: Edges<P>,
    /// Each ring's tail and head. The orchestrator writes them to seal, the leader to close, and
    /// the caller reads them once all agents have exited.
    extents: Box<[P::Cell]>,
}

impl<P: Platform> Rings<P> {
    /// `capacity` is a power of two.
    pub fn new(platform: &P, ring_count: u32, capacity: u32) -> Self {
        let slot = |index| Slot {
            counters: TaskCounters::new(platform, index),
            waiters: platform.create_atomic32(LocationName::Waiters(index), NO_EDGE),
            returned: platform.create_atomic32(LocationName::Returned(index), 0),
            holds: platform.create_cell(LocationName::Holds(index)),
        };
        let indices = 0..ring_count * capacity;
        let extent = |ring| platform.create_cell(LocationName::Extent(ring));
        Self {
            slots: indices.clone().map(slot).collect(),
            cold_fields: indices.map(|index| ColdFields::new(platform, index)).collect(),
            ring_shift: capacity.ilog2(),
            edges: Edges::new(platform, capacity),
            extents: (0..ring_count).map(extent).collect(),
        }
    }

    #[inline]
    pub fn slot_index(&self, task: Task) -> usize {
        task.ring() << self.ring_shift | task.local() as usize & ((1 << self.ring_shift) - 1)
    }

    #[inline]
    fn slot(&self, task: Task) -> &Slot<P> {
        &self.slots[self.slot_index(task)]
    }

    pub fn slot_count(&self) -> usize {
        self.slots.len()
    }

    #[inline]
    pub fn counters(&self, task: Task) -> &TaskCounters<P> {
        &self.slot(task).counters
    }

    #[inline]
    pub fn cold_fields(&self, task: Task) -> &ColdFields<P> {
        &self.cold_fields[self.slot_index(task)]
    }

    #[inline]
    pub fn requirements(&self, task: Task) -> CoreRequirements {
        CoreRequirements(self.counters(task).label.read(Site::LabelRead) as u32)
    }

    // The orchestrator's side.

    /// Initializes the free slot of `task`.
    #[inline]
    pub fn occupy_slot(&self, task: Task, requirements: CoreRequirements) {
        let slot = self.slot(task);
        slot.counters.label.write(Site::LabelInit, pack(task.0, requirements.0));
        slot.counters.init_parts(requirements, || self.cold_fields(task));
        // ORDERING: no other agent can access the task until `WaitersJoin` or `PushFill` publishes
        // it.
        slot.waiters.store(Site::WaitersInit, NO_EDGE, Relaxed);
        slot.returned.store(Site::ReturnedInit, 0, Relaxed);
    }

    #[inline]
    pub fn set_holds(&self, task: Task, producer_count: u32, first_edge: u32) {
        self.slot(task).holds.write(Site::HoldsInit, pack(producer_count, first_edge));
    }

    /// Returns whether `submission` has completed, so that the slots of its nodes are free.
    pub fn has_freed_nodes(&self, submission: Task) -> bool {
        // ORDERING: pairs with `WaitersTake`, which comes after every access to those slots.
        self.slot(submission).waiters.load(Site::WaitersWatch, Acquire) == COMPLETED
    }

    /// Pushes `edge` on the waiter list of `producer`, whose head was `newest`. Returns `false` if
    /// the producer has completed, since nothing else changes the list.
    #[inline]
    pub fn join_waiters(&self, producer: Task, newest: u32, edge: u32) -> bool {
        // ORDERING: pairs with `WaitersTake`. Success publishes the edge and the consumer's slot;
        // failure acquires the producer's output, to publish to the consumer.
        let waiters = &self.slot(producer).waiters;
        waiters.compare_exchange(Site::WaitersJoin, newest, edge, Release, Acquire).is_ok()
    }

    #[inline]
    pub fn load_returned(&self, task: Task) -> u32 {
        // ORDERING: pairs with `ReturnedAdd`, which is its scheduler's last access to the slot.
        self.slot(task).returned.load(Site::ReturnedCheck, Acquire)
    }

    pub fn set_extent(&self, site: Site, ring: usize, live: Range<u32>) {
        self.extents[ring].write(site, pack(live.start, live.end));
    }

    /// Returns the live tasks of `ring` as last published. The range is empty before the seal.
    pub fn extent(&self, ring: usize) -> Range<u32> {
        let (tail, head) = unpack(self.extents[ring].read(Site::ExtentRead));
        tail..head
    }

    // The schedulers' side.

    /// Marks `task` complete, and calls `on_ready` with each consumer that becomes ready.
    #[inline(always)]
    pub fn complete_task(&self, task: Task, mut on_ready: impl FnMut(Task)) {
        // ORDERING: pairs with `WaitersJoin` in both directions.
        let mut edge = self.slot(task).waiters.swap(Site::WaitersTake, COMPLETED, AcqRel);
        while edge != NO_EDGE {
            // Read first: after the decrement, the consumer may run, be reclaimed and free the
            // edge.
            let (consumer, next) = self.edges.get(edge).wake.read(Site::WakeLinkRead);
            let is_sole = next & SOLE_PRODUCER != 0;
            if is_sole || self.counters(consumer).decrement_unmet(Site::UnmetWake, 1) {
                on_ready(consumer);
            }
            edge = next & !SOLE_PRODUCER;
        }
    }

    /// Returns a completed task's references to their slots. Its own is last, as that frees its
    /// edges.
    #[inline]
    pub fn release_task(&self, task: Task) {
        let holds = self.list_held(task).expect("a task is released once");
        self.slot(task).holds.write(Site::HoldsClear, RELEASED);
        for held in holds.chain([task]) {
            // ORDERING: pairs with `ReturnedCheck`, and transfers the slot to the orchestrator.
            self.slot(held).returned.fetch_add(Site::ReturnedAdd, 1, Release);
        }
    }

    /// Returns the producers on which `task` holds references, or `None` if it has been released.
    #[inline]
    pub fn list_held(&self, task: Task) -> Option<impl Iterator<Item = Task>> {
        let first = self.slot(task).holds.read(Site::HoldsRead);
        let mut edge = first as u32;
        (first != RELEASED).then_some(std::iter::from_fn(move || {
            (edge != NO_EDGE).then(|| {
                let (producer, next) = self.edges.get(edge).hold.read(Site::HoldLinkRead);
                edge = next;
                producer
            })
        }))
    }

    // The leader's side. Every scheduler has arrived, and the seal has stopped the orchestrator.

    pub fn is_complete(&self, task: Task) -> bool {
        // ORDERING: `Arrive` has ordered every completion before this.
        self.slot(task).waiters.load(Site::WaitersCheck, Relaxed) == COMPLETED
    }

    /// Frees every live slot without counting references.
    pub fn close_slots(&self, _: Sealed) {
        for ring in 0..self.extents.len() {
            let live = self.extent(ring);
            for local in live.clone() {
                self.slot(Task::new(ring, local)).holds.write(Site::HoldsClear, RELEASED);
            }
            self.set_extent(Site::ExtentClose, ring, live.end..live.end);
        }
    }

    /// Releases the tasks that completed and were elided.
    pub fn settle_tasks(&self, _: Sealed) {
        for ring in 0..self.extents.len() {
            for task in self.extent(ring).map(|local| Task::new(ring, local)) {
                if self.is_complete(task) && self.list_held(task).is_some() {
                    self.release_task(task);
                }
            }
        }
    }

    // For the stall report, and the reset after a run.

    /// Returns each used slot with its label. Slots are first used in order, so these are a prefix.
    fn list_used_slots(&self, site: Site) -> impl Iterator<Item = (&Slot<P>, u64)> {
        self.slots.chunks(1 << self.ring_shift).flat_map(move |ring| {
            let labelled = ring.iter().map(move |slot| (slot, slot.counters.label.read(site)));
            labelled.take_while(|&(_, label)| label != 0)
        })
    }

    /// Returns the latest task of each slot.
    pub fn list_occupants(&self) -> impl Iterator<Item = (Task, CoreRequirements)> {
        let labels = self.list_used_slots(Site::StallSnapshot).map(|(_, label)| unpack(label));
        labels.map(|(task, requirements)| (Task(task), CoreRequirements(requirements)))
    }

    /// Returns the producer count of an incomplete `task`, and how many of them are incomplete.
    pub fn count_fan_in(&self, task: Task) -> (u32, u32) {
        let (producer_count, _) = unpack(self.slot(task).holds.read(Site::StallSnapshot));
        let held = self.list_held(task).into_iter().flatten().take(producer_count as usize);
        (producer_count, held.filter(|&producer| !self.is_complete(producer)).count() as u32)
    }

    pub fn reset(&mut self) {
        self.list_used_slots(Site::Reset)
            .for_each(|(slot, _)| slot.counters.label.write(Site::Reset, 0));
        self.extents.iter().for_each(|extent| extent.write(Site::Reset, 0));
    }
}
