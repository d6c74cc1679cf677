//! Finds a cycle that has no productive move and is fair to every agent.
//!
//! A cycle is fair to an agent that takes a fair move in it, or that has no fair move in one of its
//! states (weak fairness).

use std::collections::VecDeque;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rustc_hash::{FxHashMap, FxHashSet};

/// A move that is not productive.
#[derive(Clone, Copy)]
pub(crate) struct Edge {
    pub to: u32,
    pub move_index: u32,
    pub agent: u8,
    pub is_fair: bool,
}

/// The states in the order visited, each with its edges.
#[derive(Default)]
pub(crate) struct StateGraph {
    edges: Vec<Edge>,
    ends: Vec<usize>,
    /// For each state, the bit set of agents that have a fair move.
    enabled_agents: Vec<u32>,
}

impl StateGraph {
    pub fn add_edge(&mut self, edge: Edge) {
        self.edges.push(edge);
    }

    pub fn finish_state(&mut self, enabled_agents: u32) {
        self.ends.push(self.edges.len());
        self.enabled_agents.push(enabled_agents);
    }

    pub fn state_count(&self) -> usize {
        self.ends.len()
    }

    pub fn byte_count(&self) -> usize {
        size_of_val(&self.edges[..])
            + size_of_val(&self.ends[..])
            + size_of_val(&self.enabled_agents[..])
    }

    fn get_edges(&self, state: u32) -> &[Edge] {
        let state = state as usize;
        let start = state.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.edges[start..self.ends[state]]
    }

    /// Returns the nearest state on a fair cycle, and the move indices of the cycle.
    pub fn find_fair_cycle(&self) -> Option<(u32, Vec<usize>)> {
        let mut components = self.find_components();
        components.sort_by_key(|component| component.iter().min().copied());
        components.iter().find_map(|component| self.find_fair_cycle_in(component))
    }

    /// Returns the strongly connected components of more than one state.
    fn find_components(&self) -> Vec<FxHashSet<u32>> {
        let mut cyclic = DiGraph::<u32, ()>::new();
        let states = self.list_states_after_cycles();
        let nodes: FxHashMap<_, _> = states.map(|state| (state, cyclic.add_node(state))).collect();
        for (&state, &node) in &nodes {
            let edges = self.get_edges(state).iter().map(|edge| (node, nodes[&edge.to]));
            cyclic.extend_with_edges(edges);
        }
        let components = kosaraju_scc(&cyclic).into_iter().filter(|nodes| nodes.len() > 1);
        components.map(|nodes| nodes.into_iter().map(|node| cyclic[node]).collect()).collect()
    }

    /// Returns the states that are reachable from a cycle, by repeatedly removing states with no
    /// incoming edge. Usually none remain, so the graph is rarely copied.
    fn list_states_after_cycles(&self) -> impl Iterator<Item = u32> {
        let mut incoming = vec![0_u32; self.state_count()];
        for edge in &self.edges {
            incoming[edge.to as usize] += 1;
        }
        let states = 0..self.state_count() as u32;
        let mut removable: Vec<_> =
            states.clone().filter(|&state| incoming[state as usize] == 0).collect();
        while let Some(state) = removable.pop() {
            for edge in self.get_edges(state) {
                incoming[edge.to as usize] -= 1;
                if incoming[edge.to as usize] == 0 {
                    removable.push(edge.to);
                }
            }
        }
        states.filter(move |&state| incoming[state as usize] > 0)
    }

    fn find_fair_cycle_in(&self, component: &FxHashSet<u32>) -> Option<(u32, Vec<usize>)> {
        let entry = *component.iter().min()?;
        let mut pending_agents = self.enabled_agents[entry as usize];
        let satisfied_agents = |edge: &Edge| {
            u32::from(edge.is_fair) << edge.agent | !self.enabled_agents[edge.to as usize]
        };
        let mut cycle: Vec<Edge> = Vec::new();
        let mut current = entry;
        while pending_agents != 0 || current != entry || cycle.is_empty() {
            let path = self.find_path(component, current, |edge| match pending_agents {
                0 => edge.to == entry,
                _ => satisfied_agents(edge) & pending_agents != 0,
            })?;
            for edge in path {
                pending_agents &= !satisfied_agents(&edge);
                current = edge.to;
                cycle.push(edge);
            }
        }
        Some((entry, cycle.iter().map(|edge| edge.move_index as usize).collect()))
    }

    /// Returns the shortest path in `component` from `start` through an edge that `is_target`.
    fn find_path(
        &self,
        component: &FxHashSet<u32>,
        start: u32,
        is_target: impl Fn(&Edge) -> bool,
    ) -> Option<Vec<Edge>> {
        let mut reached_by: FxHashMap<u32, (u32, Edge)> = FxHashMap::default();
        let mut frontier = VecDeque::from([start]);
        while let Some(mut state) = frontier.pop_front() {
            for edge in self.get_edges(state).iter().filter(|edge| component.contains(&edge.to)) {
                if is_target(edge) {
                    let mut path = vec![*edge];
                    while state != start {
                        let (previous, edge) = reached_by[&state];
                        path.push(edge);
                        state = previous;
                    }
                    path.reverse();
                    return Some(path);
                }
                reached_by.entry(edge.to).or_insert_with(|| {
                    frontier.push_back(edge.to);
                    (state, *edge)
                });
            }
        }
        None
    }
}
