//! Two linear passes that satisfy demands without labels. They keep the preflow valid and only save
//! time: push-relabel alone computes the same result.

use super::{Amount, Preflow, UNREACHABLE};
use crate::antichain::network::{Arc, get_entry};

/// Excess up to this is left to push-relabel, which is faster for it in the benchmark.
const SMALL_EXCESS: i64 = 16;

impl<A: Amount> Preflow<'_, A> {
    /// Extends the chains of each task's producers, in the order of the producers' last consumers.
    /// A chain that no consumer extends passes through the last one, if that task has weight 0.
    /// Passing through weighted tasks too doubles the time on deep circuits.
    pub(super) fn join_adjacent_chains(&mut self, task_count: u32) {
        let network = self.network;
        let last_consumer =
            |arc: &Arc| network.get_arcs(arc.other()).last().map(|last| last.other());
        let mut candidates = Vec::new();
        for vertex in (0..task_count).map(get_entry) {
            let [incoming @ .., exit_arc] = network.get_arcs(vertex) else {
                unreachable!("every entry leads to its exit")
            };
            let is_weightless = self.balances[vertex] == A::zero();
            candidates.extend(incoming.iter().filter(|arc| self.balances[arc.other()] > A::zero()));
            candidates.sort_unstable_by_key(last_consumer);
            for arc in candidates.drain(..) {
                let (excess, demand) = (self.balances[arc.other()], -self.balances[vertex]);
                let passes = is_weightless && last_consumer(&arc) == Some(vertex);
                let amount = if passes { excess } else { demand.clamp(A::zero(), excess) };
                self.push_flow(vertex, arc, -amount);
            }
            self.push_flow(vertex, *exit_arc, self.balances[vertex].max(A::zero()));
        }
    }

    /// Pushes each large excess depth first, satisfies the demands on the way, and returns the rest
    /// from dead ends. Otherwise an excess that meets many small demands along a path would relabel
    /// the whole path after each one.
    ///
    /// Visited vertices are labelled `UNREACHABLE`, so the caller must recompute the labels.
    pub(super) fn distribute_excess(&mut self, active: &[u32]) {
        let network = self.network;
        let mut path = Vec::new();
        for root in active.iter().map(|&root| root as usize) {
            if self.balances[root].to_i64() > Some(SMALL_EXCESS) && self.reaches_demand(root) {
                self.labels[root] = UNREACHABLE;
                path.push((root, network.get_arcs(root).iter(), None));
            }
            while let Some(&mut (vertex, ref mut untried, incoming_push)) = path.last_mut() {
                let excess = self.balances[vertex].max(A::zero());
                let is_residual = |arc: &&Arc| {
                    self.reaches_demand(arc.other()) && self.get_residual(vertex, **arc) > A::zero()
                };
                if excess > A::zero()
                    && let Some(&arc) = untried.find(is_residual)
                {
                    let (next, amount) = (arc.other(), excess.min(self.get_residual(vertex, arc)));
                    self.push_flow(vertex, arc, amount);
                    self.labels[next] = UNREACHABLE;
                    path.push((next, network.get_arcs(next).iter(), Some((vertex, arc, amount))));
                } else {
                    if let Some((parent, arc, amount)) = incoming_push {
                        self.push_flow(parent, arc, -excess.min(amount));
                    }
                    path.pop();
                }
            }
        }
    }
}
