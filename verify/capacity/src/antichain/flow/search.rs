//! Augmenting paths, by a search from one excess at a time, from the last task to the first.
//!
//! The later tasks then have a minimum cover, whose chains mostly begin nearby. A search is
//! therefore short and cache-resident, and most flows finish without computing labels.

use super::{Amount, Preflow};
use crate::antichain::network::Arc;

/// The number of arcs that searches may scan per arc of the graph: about the cost of push-relabel
/// on a hard graph. In the benchmark, a grid of three queues needs over 10.
const SCANS_PER_ARC: usize = 48;

/// A vertex in the search tree: the arc that reached it, and the index of its parent node.
#[derive(Clone, Copy)]
struct SearchNode {
    arc: Arc,
    parent: u32,
}

impl<A: Amount> Preflow<'_, A> {
    /// Returns `true` when all remaining excess is stranded, or `false` when the successful
    /// searches exceed a budget linear in the graph. Failed searches are not counted, because no
    /// vertex is in two of them.
    pub(super) fn augment_paths(&mut self) -> bool {
        let mut budget = self.network.edge_count();
        self.scanned_arc_count = 0;
        let mut nodes = Vec::new();
        for root in (0..self.balances.len()).rev() {
            while self.balances[root] > A::zero() && !self.is_stranded[root] {
                let scanned_arc_count = self.scanned_arc_count;
                if !self.find_demand(root, &mut nodes) {
                    self.scanned_arc_count = scanned_arc_count;
                    break;
                }
                nodes.iter().for_each(|node| self.is_stranded[node.arc.other()] = false);
                self.push_along_path(&nodes);
                if self.scanned_arc_count > budget {
                    return false;
                }
            }
            budget += SCANS_PER_ARC * self.network.get_arcs(root).len();
        }
        true
    }

    /// Searches breadth first from `root`, and marks each visited vertex as stranded. Returns
    /// whether the last node of `nodes` is a demand, in which case the caller must clear the marks.
    fn find_demand(&mut self, root: usize, nodes: &mut Vec<SearchNode>) -> bool {
        nodes.clear();
        nodes.push(SearchNode { arc: Arc::to_root(root), parent: 0 });
        self.is_stranded[root] = true;
        let mut parent = 0;
        while let Some(vertex) = nodes.get(parent as usize).map(|node| node.arc.other()) {
            for &arc in self.network.get_arcs(vertex) {
                self.scanned_arc_count += 1;
                if self.get_residual(vertex, arc) > A::zero() && !self.is_stranded[arc.other()] {
                    self.is_stranded[arc.other()] = true;
                    nodes.push(SearchNode { arc, parent });
                    if self.balances[arc.other()] < A::zero() {
                        return true;
                    }
                }
            }
            parent += 1;
        }
        false
    }

    /// Pushes the maximum amount along the tree path from the first node to the last.
    fn push_along_path(&mut self, nodes: &[SearchNode]) {
        let (root, last) = (nodes[0].arc.other(), nodes[nodes.len() - 1]);
        let get_parent = |node: &SearchNode| (node.parent > 0).then(|| nodes[node.parent as usize]);
        let path = std::iter::successors(Some(last), get_parent)
            .map(|node| (nodes[node.parent as usize].arc.other(), node.arc));
        let demand = self.balances[root].min(-self.balances[last.arc.other()]);
        let amount = path
            .clone()
            .fold(demand, |amount, (from, arc)| amount.min(self.get_residual(from, arc)));
        path.for_each(|(from, arc)| self.push_flow(from, arc, amount));
    }
}
