//! The agents that access each location, recorded as the search discovers operations.
//!
//! The search discards the state that no agent in these sets can observe. That is sound only if the
//! sets are complete, so a search during which they grow is restarted.

use crate::semantics::{Declaration, Location, Op, Update};

/// The agents that access one location, as bit sets.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Accessors {
    pub is_cell: bool,
    pub readers: u32,
    /// The readers that may read without writing, and so may read any old store.
    pub stale_readers: u32,
    pub writers: u32,
}

impl Accessors {
    #[inline]
    pub fn restrict_to(self, agents: u32) -> Self {
        Self {
            is_cell: self.is_cell,
            readers: self.readers & agents,
            stale_readers: self.stale_readers & agents,
            writers: self.writers & agents,
        }
    }
}

#[derive(Default)]
pub(super) struct Footprints {
    accessors: Vec<Accessors>,
    pub fence_agents: u32,
}

impl Footprints {
    #[inline]
    pub fn get_accessors(&self, location: Location) -> Accessors {
        self.accessors[location.index()]
    }

    pub fn location_count(&self) -> usize {
        self.accessors.len()
    }

    /// Adds the locations declared since the last call. Returns whether there were any.
    pub fn add_locations(&mut self, declarations: &[Declaration]) -> bool {
        let new = &declarations[self.accessors.len()..];
        let kinds = new.iter().map(|declaration| declaration.is_cell);
        self.accessors.extend(kinds.map(|is_cell| Accessors { is_cell, ..Accessors::default() }));
        !new.is_empty()
    }

    /// Records that `agent` can perform `op`. Returns whether a footprint grew.
    pub fn record_op(&mut self, agent: usize, op: Op) -> bool {
        let agent = 1 << agent;
        let (location, reads, stale, writes) = match op {
            Op::Load(location, _) | Op::Read(location) => (location, agent, agent, 0),
            Op::Store(location, ..) | Op::Write(location, _) => (location, 0, 0, agent),
            Op::Update(location, Update::CompareExchange { .. }, _) => {
                (location, agent, agent, agent)
            }
            Op::Update(location, ..) => (location, agent, 0, agent),
            Op::Fence(_) => {
                let before = self.fence_agents;
                self.fence_agents |= agent;
                return self.fence_agents != before;
            }
            Op::Pause(_) => return false,
        };
        let accessors = &mut self.accessors[location.index()];
        let before = *accessors;
        accessors.readers |= reads;
        accessors.stale_readers |= stale;
        accessors.writers |= writes;
        *accessors != before
    }
}
