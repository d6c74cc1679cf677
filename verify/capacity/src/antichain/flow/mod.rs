//! A maximum preflow: augmenting paths while they are short, and then push-relabel (Goldberg and
//! Tarjan) from a greedy start.
//!
//! The source and the sink are implicit. A task's exit starts with its weight as excess: chains
//! that end there. Its entry starts with as much demand: chains that begin there.

mod greedy;
mod search;

use std::hint::select_unpredictable;

use num_traits::{NumAssign, PrimInt, Signed};

use super::network::{Arc, Network};

/// A number of chains. No flow exceeds the total weight, and the narrower type is faster.
pub(super) trait Amount: PrimInt + Signed + NumAssign {}
impl Amount for i32 {}
impl Amount for i64 {}

/// The label of a vertex from which no demand can be reached.
const UNREACHABLE: u32 = u32::MAX;

pub(super) struct Preflow<'a, A> {
    network: &'a Network,
    flows: Vec<A>,
    /// Excess if positive, and demand if negative.
    balances: Vec<A>,
    /// Whether the vertex is known to be reachable from some excess, and to reach no demand.
    is_stranded: Vec<bool>,
    /// A lower bound on each vertex's distance to a demand, along edges that can take more flow.
    labels: Vec<u32>,
    /// For each vertex, the number of arcs found inadmissible at its current label.
    cursors: Vec<u32>,
    /// The number of arcs scanned since the labels were exact, or since the searches began.
    scanned_arc_count: usize,
}

impl<'a, A: Amount> Preflow<'a, A> {
    pub(super) fn maximize(network: &'a Network, weights: impl Iterator<Item = u64>) -> Self {
        let mut flow = Self::new(network, weights);
        while !flow.augment_paths() {
            flow.push_and_relabel();
        }
        flow
    }

    fn new(network: &'a Network, weights: impl Iterator<Item = u64>) -> Self {
        let amount = |weight| A::from(weight).expect("the type holds the total weight");
        let ends: Vec<_> = weights.map(amount).map(|weight| [-weight, weight]).collect();
        Self {
            network,
            flows: vec![A::zero(); network.edge_count()],
            balances: ends.into_flattened(),
            is_stranded: vec![false; network.vertex_count()],
            labels: Vec::new(),
            cursors: Vec::new(),
            scanned_arc_count: 0,
        }
    }

    /// Runs push-relabel until no excess can reach a demand.
    fn push_and_relabel(&mut self) {
        // The greedy pass may push into a stranded vertex, which adds a residual arc out of it.
        self.is_stranded.fill(false);
        self.join_adjacent_chains(self.network.vertex_count() as u32 / 2);
        loop {
            let mut active = self.relabel_globally();
            if active.is_empty() {
                return;
            }
            // The first sweep on exact labels satisfies some demand, so the loop terminates. Labels
            // then become stale, so sweep only for about the cost of recomputing them.
            while !active.is_empty() && self.scanned_arc_count <= self.network.edge_count() {
                active = self.run_sweep(active);
            }
            self.distribute_excess(&active);
        }
    }

    /// The stranded vertices are one side of a minimum cut.
    pub(super) fn is_stranded(&self, vertex: usize) -> bool {
        self.is_stranded[vertex]
    }

    fn reaches_demand(&self, vertex: usize) -> bool {
        self.labels[vertex] != UNREACHABLE
    }

    /// Returns the size of the chain cover, which is the unmet demand.
    pub(super) fn count_chains(&self) -> u64 {
        self.balances
            .iter()
            .map(|&balance| balance.min(A::zero()).abs())
            .filter_map(|unmet| unmet.to_u64())
            .sum()
    }

    /// Makes every label exact, by a backward search from the demands. Returns the active vertices:
    /// those with excess that can reach a demand.
    fn relabel_globally(&mut self) -> Vec<u32> {
        self.scanned_arc_count = 0;
        let vertex_count = self.network.vertex_count();
        self.cursors.clear();
        self.cursors.resize(vertex_count, 0);
        self.labels.clear();
        self.labels.resize(vertex_count, UNREACHABLE);
        // Whether an arc reaches a new vertex is unpredictable, so the search is branchless: it
        // writes each vertex past the end of the queue, and advances the end only for a new one.
        let (mut reached, mut end) = (vec![0; vertex_count + 1], 0);
        let (labels, flows) = (&mut self.labels[..], &self.flows[..]);
        let mut reach = |reached: &mut [u32], labels: &mut [u32], vertex: usize, label, is_new| {
            labels[vertex] = select_unpredictable(is_new, label, labels[vertex]);
            reached[end] = vertex as u32;
            end += usize::from(is_new);
            end
        };
        let (mut searched, mut count) = (0, 0);
        for (vertex, &balance) in self.balances.iter().enumerate() {
            count = reach(&mut reached, labels, vertex, 0, balance < A::zero());
        }
        while searched < count {
            let vertex = reached[searched] as usize;
            searched += 1;
            let label = labels[vertex] + 1;
            for arc in self.network.get_arcs(vertex) {
                let is_residual = !arc.is_outgoing(vertex) | (flows[arc.edge()] > A::zero());
                let is_new = is_residual & (labels[arc.other()] == UNREACHABLE);
                count = reach(&mut reached, labels, arc.other(), label, is_new);
            }
        }
        reached.truncate(count);
        reached.retain(|&vertex| self.balances[vertex as usize] > A::zero());
        reached
    }

    /// Discharges `active`, highest label first, so that excess on a shared path is pushed once.
    /// Returns the relabelled vertices. They are deferred to the next sweep, so that excess that
    /// reaches no demand cannot dominate the running time.
    fn run_sweep(&mut self, mut active: Vec<u32>) -> Vec<u32> {
        active.sort_unstable_by_key(|&vertex| self.labels[vertex as usize]);
        let (mut level, mut below, mut relabelled) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(&highest) = level.first().or(active.last()) {
            let label = self.labels[highest as usize];
            while let Some(vertex) = active.pop_if(|last| self.labels[*last as usize] == label) {
                level.push(vertex);
            }
            for vertex in level.drain(..) {
                if !self.discharge(vertex as usize, &mut below) && self.relabel(vertex as usize) {
                    relabelled.push(vertex);
                }
            }
            std::mem::swap(&mut level, &mut below);
        }
        relabelled
    }

    /// Pushes `amount` from `vertex` along `arc`. A negative amount reverts an earlier push.
    fn push_flow(&mut self, vertex: usize, arc: Arc, amount: A) {
        let change = if arc.is_outgoing(vertex) { amount } else { -amount };
        self.flows[arc.edge()] += change;
        self.balances[vertex] -= amount;
        self.balances[arc.other()] += amount;
    }

    /// Returns the residual capacity from `vertex` along its `arc`.
    fn get_residual(&self, vertex: usize, arc: Arc) -> A {
        if arc.is_outgoing(vertex) { A::max_value() } else { self.flows[arc.edge()] }
    }

    /// Pushes excess to the next lower label, and adds the vertices that become active to `below`.
    /// Returns whether no excess remains.
    fn discharge(&mut self, vertex: usize, below: &mut Vec<u32>) -> bool {
        let Some(lower_label) = self.labels[vertex].checked_sub(1) else { return false };
        for &arc in &self.network.get_arcs(vertex)[self.cursors[vertex] as usize..] {
            self.scanned_arc_count += 1;
            if self.labels[arc.other()] == lower_label && self.get_residual(vertex, arc) > A::zero()
            {
                let amount = self.get_residual(vertex, arc).min(self.balances[vertex]);
                let before = self.balances[arc.other()];
                self.push_flow(vertex, arc, amount);
                if before <= A::zero() && self.balances[arc.other()] > A::zero() {
                    below.push(arc.other() as u32);
                }
                if self.balances[vertex] == A::zero() {
                    return true;
                }
            }
            self.cursors[vertex] += 1;
        }
        false
    }

    /// Relabels `vertex` from its residual arcs. Returns whether it may still reach a demand.
    fn relabel(&mut self, vertex: usize) -> bool {
        let arcs = self.network.get_arcs(vertex);
        self.scanned_arc_count += arcs.len();
        let residual_arcs = arcs.iter().filter(|&&arc| self.get_residual(vertex, arc) > A::zero());
        let lowest = residual_arcs.map(|arc| self.labels[arc.other()]).min().unwrap_or(UNREACHABLE);
        self.labels[vertex] = lowest.saturating_add(1);
        self.cursors[vertex] = 0;
        self.reaches_demand(vertex)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use fastrand::Rng;
    use twinslot_trace::Node;

    use super::{Network, Preflow};

    /// The graphs in tests/oracles.rs are too small to reach the fallback to push-relabel.
    #[test]
    fn push_relabel_and_augmenting_paths_find_same_cut() {
        for seed in 0..2_000 {
            let mut rng = Rng::with_seed(seed);
            let (tasks, fan_in, reach) = (rng.u32(1..300), rng.u32(1..5), rng.u32(1..60));
            let node = |task: u32| {
                let deps = (0..rng.u32(..=fan_in)).map(|_| task.checked_sub(rng.u32(1..=reach)));
                let deps = deps.flatten().collect::<BTreeSet<_>>().into_iter().collect();
                Node { deps, ..Node::default() }
            };
            let network = Network::from_nodes(&(0..tasks).map(node).collect::<Vec<_>>());
            let weights: Vec<_> = (0..tasks).map(|_| [0, 0, 1, 1, 40][rng.usize(..5)]).collect();
            let [mut searched, mut pushed] =
                [(); 2].map(|()| Preflow::<i32>::new(&network, weights.iter().copied()));
            while !searched.augment_paths() {}
            pushed.push_and_relabel();
            assert_eq!(pushed.count_chains(), searched.count_chains(), "seed {seed}");
            assert!(pushed.augment_paths(), "seed {seed}");
            assert_eq!(pushed.is_stranded, searched.is_stranded, "seed {seed}");
        }
    }
}
