//! The memory whose size depends on a machine's capacities. It is reused by the next run.

use std::sync::OnceLock;

use twinslot_types::{InvalidMachine, Machine};

use super::counters::{ColdFields, TaskCounters};
use super::nodes::Nodes;
use super::ready::Queues;
use super::ring::Rings;
use super::{Cell, Platform, Populations, Site, Task};

/// A machine's rings, node slots and queues.
pub struct Storage<P: Platform> {
    pub(super) machine: Machine,
    pub(super) rings: Rings<P>,
    /// Allocated on the first submission of a Definition.
    nodes: OnceLock<Nodes<P>>,
    pub(super) queues: Queues<P>,
}

impl<P: Platform> Storage<P> {
    /// Allocates the storage for `machine`.
    ///
    /// # Errors
    /// A setting is out of range.
    pub fn new(
        platform: &P,
        machine: Machine,
        populations: Populations,
    ) -> Result<Self, InvalidMachine> {
        machine.validate()?;
        Ok(Self {
            machine,
            // Slots are indexed by a mask. The orchestrator still enforces the exact window.
            rings: Rings::new(platform, machine.rings, machine.window.next_power_of_two()),
            nodes: OnceLock::new(),
            queues: Queues::new(platform, &machine, populations),
        })
    }

    /// Returns the total slot count of the rings. Each slot needs an entry in the kernel table.
    pub fn slot_count(&self) -> usize {
        self.rings.slot_count()
    }

    pub(super) fn ensure_nodes(&self, platform: &P) -> &Nodes<P> {
        let first = self.slot_count() as u32;
        let slot_indices = first..first + self.machine.node_slots.next_power_of_two();
        self.nodes.get_or_init(|| Nodes::new(platform, slot_indices))
    }

    #[inline]
    pub(super) fn nodes(&self) -> &Nodes<P> {
        self.nodes.get().expect("a node follows its submission")
    }

    pub(super) fn submitted_node_count(&self) -> u32 {
        self.nodes.get().map_or(0, |nodes| nodes.submitted_count.read(Site::StallSnapshot) as u32)
    }

    #[inline]
    pub(super) fn counters(&self, task: Task) -> &TaskCounters<P> {
        if task.is_node() { self.nodes().counters(task) } else { self.rings.counters(task) }
    }

    #[inline]
    pub(super) fn cold_fields(&self, task: Task) -> &ColdFields<P> {
        if task.is_node() { self.nodes().cold_fields(task) } else { self.rings.cold_fields(task) }
    }

    /// Restores the initial state, in time proportional to the last run's use. Most words need no
    /// reset, since a task initializes its own slot.
    pub(super) fn reset(&mut self, platform: &P) {
        self.rings.reset();
        self.queues.reset(platform);
        self.nodes.get().into_iter().for_each(|nodes| nodes.submitted_count.write(Site::Reset, 0));
    }
}
