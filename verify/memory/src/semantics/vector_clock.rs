//! The simulator's [`MemoryState`]. Views are vector clocks, so the cost of an operation does not
//! grow with the number of locations or the length of the run.

use std::collections::VecDeque;

use smallvec::{SmallVec, smallvec};

use super::{Declaration, Location, MemoryState, Store, View, Views};

/// For each agent, the number of its accesses in the view. Missing entries are 0.
#[derive(Clone, Default)]
pub struct VectorClock(Vec<u32>);

impl View for VectorClock {
    #[inline]
    fn join(&mut self, other: &Self) {
        if self.0.len() < other.0.len() {
            self.0.resize(other.0.len(), 0);
        }
        for (time, other_time) in self.0.iter_mut().zip(&other.0) {
            *time = (*time).max(*other_time);
        }
    }
}

/// One access, as a point on its agent's clock.
#[derive(Clone, Copy)]
struct Timestamp {
    agent: u32,
    time: u32,
}

struct RetainedStore {
    store: Store<VectorClock>,
    /// Each agent's first access to the store. A view that has any of them has the store.
    observers: SmallVec<[Timestamp; 2]>,
}

/// The state of one location. Most locations are never written, and allocate nothing.
#[derive(Default)]
struct LocationState {
    /// The value of a cell, or of an atomic's oldest retained store, which is in every view.
    value: u64,
    release_view: VectorClock,
    newer: VecDeque<RetainedStore>,
    last_write: Option<Timestamp>,
    reads_since_write: SmallVec<[Timestamp; 2]>,
}

/// A memory whose views are vector clocks.
pub struct VectorClockState {
    locations: Vec<LocationState>,
    views: Vec<Views<VectorClock>>,
    /// Each agent's views when its step began.
    saved_views: Vec<Views<VectorClock>>,
    fence_view: VectorClock,
    /// The maximum number of stores retained for one atomic.
    depth: usize,
}

impl VectorClockState {
    /// Returns a memory with no locations, which retains up to `depth` stores per atomic.
    pub fn new(agent_count: usize, depth: usize) -> Self {
        let views = Views { current: VectorClock(vec![0; agent_count]), ..Views::default() };
        let views = vec![views; agent_count];
        let (locations, fence_view) = Default::default();
        Self { locations, saved_views: views.clone(), views, fence_view, depth }
    }

    /// Saves the views of `agent` for [`restore_views`](Self::restore_views).
    pub fn save_views(&mut self, agent: usize) {
        let (saved_views, views) = (&mut self.saved_views[agent], &self.views[agent]);
        saved_views.current.0.clone_from(&views.current.0);
        saved_views.acquirable.0.clone_from(&views.acquirable.0);
        saved_views.released.0.clone_from(&views.released.0);
    }

    /// Reverts the views of `agent` to the last [`save_views`](Self::save_views). Its own clock
    /// entry is kept, because stores hold the timestamps of its loads.
    pub fn restore_views(&mut self, agent: usize) {
        self.saved_views[agent].current.0[agent] = self.views[agent].current.0[agent];
        std::mem::swap(&mut self.saved_views[agent], &mut self.views[agent]);
    }

    /// Returns the number of locations.
    pub fn location_count(&self) -> usize {
        self.locations.len()
    }

    /// Returns the newest value of each location.
    pub fn list_newest_values(&self) -> Vec<u64> {
        self.locations
            .iter()
            .map(|state| state.newer.back().map_or(state.value, |entry| entry.store.value))
            .collect()
    }

    /// Adds the locations of `declarations` that are new since the last call.
    pub fn add_locations(&mut self, declarations: &[Declaration]) {
        let values = declarations[self.locations.len()..].iter().map(|new| new.initial);
        self.locations.extend(values.map(|value| LocationState { value, ..Default::default() }));
    }

    #[inline]
    fn has_observed(&self, agent: usize, timestamp: &Timestamp) -> bool {
        self.views[agent].current.0[timestamp.agent as usize] >= timestamp.time
    }

    #[inline]
    fn advance_clock(&mut self, agent: usize) -> Timestamp {
        let time = &mut self.views[agent].current.0[agent];
        *time += 1;
        Timestamp { agent: agent as u32, time: *time }
    }
}

impl MemoryState for VectorClockState {
    type View = VectorClock;

    #[inline]
    fn store_count(&self, atomic: Location) -> usize {
        1 + self.locations[atomic.index()].newer.len()
    }

    #[inline]
    fn get_value(&self, atomic: Location, index: usize) -> u64 {
        let state = &self.locations[atomic.index()];
        index.checked_sub(1).map_or(state.value, |newer| state.newer[newer].store.value)
    }

    #[inline]
    fn is_rmw(&self, atomic: Location, index: usize) -> bool {
        self.locations[atomic.index()].newer[index - 1].store.is_rmw
    }

    #[inline]
    fn find_newest_observed(&self, agent: usize, atomic: Location) -> usize {
        let is_observed = |entry: &RetainedStore| {
            entry.observers.iter().any(|timestamp| self.has_observed(agent, timestamp))
        };
        let stores = &self.locations[atomic.index()].newer;
        stores.iter().rposition(is_observed).map_or(0, |newer| newer + 1)
    }

    #[inline]
    fn observe_store(&mut self, agent: usize, atomic: Location, index: usize) {
        let is_observed = |entry: &RetainedStore| {
            entry.observers.iter().any(|access| access.agent as usize == agent)
        };
        if index > 0 && !is_observed(&self.locations[atomic.index()].newer[index - 1]) {
            let timestamp = self.advance_clock(agent);
            self.locations[atomic.index()].newer[index - 1].observers.push(timestamp);
        }
    }

    fn insert_store(
        &mut self,
        agent: usize,
        atomic: Location,
        index: usize,
        store: Store<VectorClock>,
    ) {
        let observers = smallvec![self.advance_clock(agent)];
        let state = &mut self.locations[atomic.index()];
        state.newer.insert(index - 1, RetainedStore { store, observers });
        if state.newer.len() == self.depth {
            let oldest = state.newer.pop_front().expect("one was just added").store;
            (state.value, state.release_view) = (oldest.value, oldest.release_view);
        }
    }

    #[inline]
    fn get_store_views(
        &mut self,
        agent: usize,
        atomic: Location,
        index: usize,
    ) -> (&mut Views<VectorClock>, &VectorClock) {
        let state = &self.locations[atomic.index()];
        let newer = index.checked_sub(1).map(|newer| &state.newer[newer].store.release_view);
        (&mut self.views[agent], newer.unwrap_or(&state.release_view))
    }

    #[inline]
    fn get_fence_views(&mut self, agent: usize) -> (&mut Views<VectorClock>, &mut VectorClock) {
        (&mut self.views[agent], &mut self.fence_view)
    }

    #[inline]
    fn has_observed_last_write(&self, agent: usize, cell: Location) -> bool {
        self.locations[cell.index()].last_write.is_none_or(|write| self.has_observed(agent, &write))
    }

    fn has_observed_reads(&self, agent: usize, cell: Location) -> bool {
        let reads = &self.locations[cell.index()].reads_since_write;
        reads.iter().all(|read| self.has_observed(agent, read))
    }

    fn read_cell(&mut self, agent: usize, cell: Location) -> u64 {
        let timestamp = self.advance_clock(agent);
        let state = &mut self.locations[cell.index()];
        state.reads_since_write.retain(|read| read.agent != timestamp.agent);
        state.reads_since_write.push(timestamp);
        state.value
    }

    fn write_cell(&mut self, agent: usize, cell: Location, value: u64) {
        let timestamp = self.advance_clock(agent);
        let state = &mut self.locations[cell.index()];
        state.reads_since_write.clear();
        state.last_write = Some(timestamp);
        state.value = value;
    }
}
