//! The slots of nodes. A submission allocates a range of them, and frees it by completing.

use super::counters::{ColdFields, TaskCounters};
use super::{Cell, Layout, LocationName, Platform, Site, Task, pack, unpack};

pub(super) struct Nodes<P: Platform> {
    /// The length is a power of two. A label is the node's submission, and its index in the layout.
    counters: Box<[TaskCounters<P>]>,
    cold_fields: Box<[ColdFields<P>]>,
    /// The number of nodes submitted in this run. Only the orchestrator writes it.
    pub submitted_count: P::Cell,
}

impl<P: Platform> Nodes<P> {
    /// `slot_indices` are used in location names. Their count is a power of two.
    pub fn new(platform: &P, slot_indices: std::ops::Range<u32>) -> Self {
        Self {
            counters: slot_indices.clone().map(|slot| TaskCounters::new(platform, slot)).collect(),
            cold_fields: slot_indices.map(|slot| ColdFields::new(platform, slot)).collect(),
            submitted_count: platform.create_cell(LocationName::NodesSubmitted),
        }
    }

    #[inline]
    pub fn counters(&self, node: Task) -> &TaskCounters<P> {
        &self.counters[node.0 as usize & (self.counters.len() - 1)]
    }

    #[inline]
    pub fn cold_fields(&self, node: Task) -> &ColdFields<P> {
        &self.cold_fields[node.0 as usize & (self.cold_fields.len() - 1)]
    }

    /// Returns the submission of `node`, and its index in the layout.
    #[inline]
    pub fn get_origin(&self, node: Task) -> (Task, u32) {
        let (submission, index) = unpack(self.counters(node).label.read(Site::LabelRead));
        (Task(submission), index)
    }

    /// Initializes the nodes of `submission`, starting at `first`, and calls `on_node` after each.
    #[inline]
    pub fn prepare_nodes(
        &self,
        submission: Task,
        first: Task,
        layout: &Layout,
        mut on_node: impl FnMut(),
    ) {
        for (index, node) in (0..).zip(&layout.nodes) {
            let task = first.offset(index);
            let counters = self.counters(task);
            counters.label.write(Site::LabelInit, pack(submission.0, index));
            // A sole producer is always the last, so it needs no count.
            if node.producer_count > 1 {
                counters.init_unmet(node.producer_count);
            }
            counters.init_parts(node.requirements, || self.cold_fields(task));
            on_node();
        }
    }
}
