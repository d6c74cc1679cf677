//! The split graph: an entry and an exit for each task, with no transitive closure.
//!
//! An edge leads from each entry to its exit, and from a producer's exit to its consumer's entry.
//! No edge has a capacity, so one network serves every queue.

use std::mem;

use twinslot_trace::Node;

pub(super) fn get_entry(task: u32) -> usize {
    2 * task as usize
}

pub(super) fn get_exit(task: u32) -> usize {
    2 * task as usize + 1
}

/// An edge, in the adjacency list of one of its two vertices.
#[derive(Clone, Copy, Default)]
pub(super) struct Arc {
    other: u32,
    edge: u32,
}

impl Arc {
    /// Returns an arc to `vertex` with no edge, for the start of a path.
    pub(super) fn to_root(vertex: usize) -> Self {
        Self { other: vertex as u32, edge: u32::MAX }
    }

    pub(super) fn other(self) -> usize {
        self.other as usize
    }

    pub(super) fn edge(self) -> usize {
        self.edge as usize
    }

    /// Returns whether the edge is outgoing from `vertex`, which owns this arc. Tasks are in
    /// topological order, so every edge leads to a higher vertex.
    pub(super) fn is_outgoing(self, vertex: usize) -> bool {
        self.other() > vertex
    }
}

pub(crate) struct Network {
    /// For each vertex, the index of its first arc; then the total number of arcs.
    starts: Vec<u32>,
    arcs: Vec<Arc>,
}

impl Network {
    pub(crate) fn from_nodes(nodes: &[Node]) -> Self {
        // `starts[vertex + 1]` first holds the arc count of `vertex`, and then the index of its
        // next arc. After the last arc is written, that is the start of the next vertex.
        let mut starts = vec![1; 2 * nodes.len() + 1];
        for (task, node) in (0..).zip(nodes) {
            starts[get_entry(task) + 1] += node.deps.len() as u32;
            node.deps.iter().for_each(|&producer| starts[get_exit(producer) + 1] += 1);
        }
        starts[0] = 0;
        let total = starts.iter_mut().fold(0, |total, start| total + mem::replace(start, total));

        let (mut arcs, mut edge) = (vec![Arc::default(); total as usize], 0);
        let mut add = |from: usize, to: usize| {
            for (vertex, other) in [(from, to), (to, from)] {
                arcs[starts[vertex + 1] as usize] = Arc { other: other as u32, edge };
                starts[vertex + 1] += 1;
            }
            edge += 1;
        };
        for (task, node) in (0..).zip(nodes) {
            node.deps.iter().for_each(|&producer| add(get_exit(producer), get_entry(task)));
            add(get_entry(task), get_exit(task));
        }
        Self { starts, arcs }
    }

    pub(super) fn vertex_count(&self) -> usize {
        self.starts.len() - 1
    }

    pub(super) fn edge_count(&self) -> usize {
        self.arcs.len() / 2
    }

    /// Returns the incoming and then the outgoing arcs of `vertex`, each in ascending order.
    pub(super) fn get_arcs(&self, vertex: usize) -> &[Arc] {
        &self.arcs[self.starts[vertex] as usize..self.starts[vertex + 1] as usize]
    }
}
