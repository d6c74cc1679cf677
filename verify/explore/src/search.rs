//! The breadth-first search.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use crate::limits::{Limit, Limits};
use crate::livelock::{Edge, StateGraph};
use crate::result::{Counterexample, FailureKind, SearchOutcome, SearchResult};
use crate::system::System;

/// How a state was first reached.
#[derive(Clone, Copy)]
struct Origin {
    parent: u32,
    move_index: u32,
}

/// Reading the clock for every state would cost as much as visiting the state.
const STATES_PER_CLOCK_READ: usize = 256;

/// Visits every state of `system` in breadth-first order, up to the first failure or limit.
pub fn explore_states<S: System>(
    system: &mut S,
    limits: &Limits,
) -> SearchResult<Counterexample<FailureKind<S::Error>>> {
    let mut origins = vec![Origin { parent: 0, move_index: 0 }];
    let outcome =
        visit_states(system, limits, &mut origins).unwrap_or_else(SearchOutcome::CutShort);
    SearchResult { state_count: origins.len() as u64, outcome }
}

fn visit_states<S: System>(
    system: &mut S,
    limits: &Limits,
    origins: &mut Vec<Origin>,
) -> Result<SearchOutcome<Counterexample<FailureKind<S::Error>>>, Limit> {
    let initial = system.create_initial_state();
    // With the key split into words, an entry takes 20 bytes instead of 32.
    let key = |fingerprint: u128| [0, 32, 64, 96].map(|shift| (fingerprint >> shift) as u32);
    let mut seen = FxHashMap::from_iter([(key(system.compute_fingerprint(&initial)), 0_u32)]);
    let mut frontier = VecDeque::from([initial]);
    let mut graph = StateGraph::default();

    while let Some(state) = frontier.pop_front() {
        let current = graph.state_count() as u32;
        if graph.state_count().is_multiple_of(STATES_PER_CLOCK_READ) {
            limits.explored_count.store(origins.len() as u64, Relaxed);
            limits.check_time()?;
        }
        // A table that grows needs its old and its doubled storage at once.
        let search_bytes =
            3 * (21 * seen.capacity() + size_of_val(&origins[..]) + graph.byte_count());
        let frontier_bytes = frontier.len() * system.estimate_state_bytes(&state);
        let total_bytes = search_bytes + system.estimate_table_bytes() + frontier_bytes;
        limits.check_size(origins.len(), total_bytes)?;

        let (mut move_index, mut enabled_agents) = (0, 0_u32);
        let result = system.visit_moves(&state, &mut |label, fingerprint, next| {
            let to = *seen.entry(key(fingerprint)).or_insert_with(|| {
                origins.push(Origin { parent: current, move_index });
                frontier.push_back(next.clone());
                origins.len() as u32 - 1
            });
            if to != current || label.is_productive {
                enabled_agents |= u32::from(label.is_fair) << label.agent;
            }
            if to != current && !label.is_productive {
                graph.add_edge(Edge { to, move_index, agent: label.agent, is_fair: label.is_fair });
            }
            move_index += 1;
        });
        graph.finish_state(enabled_agents);

        if let Err(error) = result {
            let tail = [move_index as usize];
            return Ok(build_failure(FailureKind::InvalidMove(error), origins, current, &tail));
        }
        if enabled_agents == 0 && !system.is_finished(&state) {
            return Ok(build_failure(FailureKind::Hang, origins, current, &[]));
        }
    }

    drop(seen);
    let Some((entry, cycle)) = graph.find_fair_cycle() else { return Ok(SearchOutcome::Exhausted) };
    Ok(build_failure(FailureKind::Livelock { cycle_length: cycle.len() }, origins, entry, &cycle))
}

fn build_failure<F>(
    failure: F,
    origins: &[Origin],
    mut state: u32,
    tail: &[usize],
) -> SearchOutcome<Counterexample<F>> {
    let mut path = Vec::new();
    while state != 0 {
        let origin = origins[state as usize];
        path.push(origin.move_index as usize);
        state = origin.parent;
    }
    path.reverse();
    path.extend(tail);
    SearchOutcome::Failed(Counterexample { failure, path })
}
