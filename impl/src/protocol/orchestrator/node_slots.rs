//! Allocates the slots for the nodes of Definitions, in FIFO order.

use twinslot_types::Machine;

use super::Orchestrator;
use crate::protocol::{Cell, Environment, Layout, Shared, Site, Task};

impl Orchestrator {
    /// Returns the submissions whose node slots the next `count` nodes would reuse.
    fn list_blockers(&self, machine: &Machine, count: u32) -> impl Iterator<Item = Task> {
        let free_end = (self.node_count + count).saturating_sub(machine.node_slots);
        let holders = self.node_holders.iter().take_while(move |(_, first)| *first < free_end);
        holders.map(|&(submission, _)| submission)
    }

    /// Returns whether `count` node slots are free. No scope pins a node, so they eventually are.
    pub(super) fn has_node_slots<E: Environment>(&self, shared: &Shared<E>, count: u32) -> bool {
        self.list_blockers(shared.machine(), count).all(|submission| {
            let is_reclaimed = submission.local() < self.windows[submission.ring()].extent().start;
            is_reclaimed || shared.storage.rings.has_freed_nodes(submission)
        })
    }

    pub(super) fn allocate_nodes<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        submission: Task,
        layout: &Layout,
    ) {
        let rings = &shared.storage.rings;
        rings.counters(submission).init_unfinished(layout.sink_count);
        let first = Task::node(self.node_count);
        rings.cold_fields(submission).next.write(Site::NextInit, first.0.into());
        let blocker_count = self.list_blockers(shared.machine(), layout.node_count()).count();
        self.node_holders.drain(..blocker_count);
        self.node_holders.push_back((submission, self.node_count));
        self.node_count += layout.node_count();
        let nodes = shared.storage.ensure_nodes(shared.env.platform());
        nodes.submitted_count.write(Site::NodesCount, self.node_count.into());
    }
}
