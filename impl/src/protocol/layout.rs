//! The immutable graph of a Definition.

use std::ops::Range;

use twinslot_types::Machine;

use super::ready::QueueSet;
use super::{CoreRequirements, Unfit};

/// The fields of a node that a scheduler reads.
#[derive(Clone, Debug)]
pub(super) struct Node {
    pub requirements: CoreRequirements,
    pub producer_count: u32,
    consumers: Range<u32>,
}

/// Collects the nodes of a [`Layout`].
#[derive(Clone, Debug, Default)]
pub struct LayoutBuilder {
    nodes: Vec<Node>,
    /// The producer lists of all nodes, concatenated.
    producers: Vec<u32>,
}

/// The nodes of a Definition, and the edges between them.
#[derive(Clone, Debug)]
pub struct Layout {
    pub(super) nodes: Vec<Node>,
    producers: Vec<u32>,
    consumers: Vec<u32>,
    /// The nodes with no producer.
    pub(super) roots: Vec<u32>,
    /// The count of nodes with no consumer. When they have completed, all nodes have.
    pub(super) sink_count: u32,
    /// The queues that its nodes can reach.
    pub(super) queues: QueueSet,
    pub(super) block_count: u64,
    /// For each kind of requirements, the one with the most blocks.
    widest: Vec<CoreRequirements>,
}

impl LayoutBuilder {
    /// Adds a node that depends on `producers`, and returns its index.
    ///
    /// # Panics
    /// If a producer is not an earlier node, or there are more than 2^32 edges.
    pub fn add_node(
        &mut self,
        requirements: CoreRequirements,
        producers: impl IntoIterator<Item = u32>,
    ) -> u32 {
        let (index, start) = (self.nodes.len() as u32, self.producers.len());
        self.producers.extend(producers);
        assert!(u32::try_from(self.producers.len()).is_ok(), "a Definition exceeds 2^32 edges");
        for &producer in &self.producers[start..] {
            self.nodes[producer as usize].consumers.end += 1;
        }
        let producer_count = (self.producers.len() - start) as u32;
        self.nodes.push(Node { requirements, producer_count, consumers: 0..0 });
        index
    }

    /// Builds the consumer lists, and the totals that a submission requires.
    pub fn build(self) -> Layout {
        let mut layout = Layout {
            consumers: vec![0; self.producers.len()],
            nodes: self.nodes,
            producers: self.producers,
            roots: Vec::new(),
            sink_count: 0,
            queues: QueueSet::default(),
            block_count: 0,
            widest: Vec::new(),
        };
        let (mut consumers_end, mut producers) = (0, layout.producers.iter());
        for index in 0..layout.nodes.len() {
            let node = &mut layout.nodes[index];
            layout.sink_count += u32::from(node.consumers.is_empty());
            consumers_end += node.consumers.end;
            node.consumers = consumers_end..consumers_end;
            let Node { requirements, producer_count: count, .. } = *node;
            // Each list is filled from its end, so the newest consumer is first, as in a ring.
            for &producer in producers.by_ref().take(count as usize) {
                let start = &mut layout.nodes[producer as usize].consumers.start;
                *start -= 1;
                layout.consumers[*start as usize] = index as u32;
            }
            layout.roots.extend((count == 0).then_some(index as u32));
            layout.queues = layout.queues.union(QueueSet::reachable_by(requirements));
            layout.block_count += u64::from(requirements.block_count());
            match layout.widest.iter_mut().find(|widest| widest.is_same_kind(requirements)) {
                Some(widest) if widest.block_count() < requirements.block_count() => {
                    *widest = requirements
                }
                Some(_) => {}
                None => layout.widest.push(requirements),
            }
        }
        layout
    }
}

impl Layout {
    /// Returns the number of nodes.
    pub fn node_count(&self) -> u32 {
        self.nodes.len() as u32
    }

    #[inline]
    pub(super) fn consumers(&self, node: &Node) -> &[u32] {
        &self.consumers[node.consumers.start as usize..node.consumers.end as usize]
    }

    /// Returns each node in order, with its producers.
    pub(super) fn iter_with_producers(&self) -> impl Iterator<Item = (&Node, &[u32])> {
        let mut rest = &self.producers[..];
        self.nodes.iter().map(move |node| {
            (node, rest.split_off(..node.producer_count as usize).expect("`add_node` counted them"))
        })
    }

    pub(super) fn check(&self, machine: &Machine) -> Result<(), Unfit> {
        if self.node_count() > machine.node_slots {
            return Err(Unfit::TooManyNodes {
                nodes: self.node_count(),
                limit: machine.node_slots,
            });
        }
        self.widest.iter().try_for_each(|requirements| requirements.check(machine))
    }
}
