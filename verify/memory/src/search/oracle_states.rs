//! Interns the oracle's states, so that a searched state holds only an index.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::program::Program;

pub(super) struct OracleStates<P: Program> {
    states: IndexSet<P::Oracle, FxBuildHasher>,
    transitions: FxHashMap<(u32, u32), u32>,
    valid_final_states: FxHashSet<u32>,
}

impl<P: Program> OracleStates<P> {
    pub const INITIAL: u32 = 0;

    pub fn new(program: &P) -> Self {
        Self {
            states: IndexSet::from_iter([program.create_oracle()]),
            transitions: FxHashMap::default(),
            valid_final_states: FxHashSet::default(),
        }
    }

    /// Returns the state after `observation`, whose index is `id`, or `None` on a violation.
    #[inline]
    pub fn get_next(
        &mut self,
        program: &P,
        oracle: u32,
        id: u32,
        observation: &P::Observation,
    ) -> Option<u32> {
        if let Some(&next) = self.transitions.get(&(oracle, id)) {
            return Some(next);
        }
        let mut state = self.states[oracle as usize].clone();
        program.check_observation(&mut state, observation).ok()?;
        let next = self.states.insert_full(state).0 as u32;
        self.transitions.insert((oracle, id), next);
        Some(next)
    }

    /// Returns whether a run may end in the state `oracle`.
    pub fn is_valid_final_state(&mut self, program: &P, oracle: u32) -> bool {
        self.valid_final_states.contains(&oracle)
            || program.check_final_state(&self.states[oracle as usize]).is_ok()
                && self.valid_final_states.insert(oracle)
    }

    pub fn may_stall(&self, program: &P, oracle: u32) -> bool {
        program.may_stall(&self.states[oracle as usize])
    }

    /// Estimates the memory use. An oracle's heap size is unknown, so 2 KiB is assumed.
    pub fn byte_count(&self) -> usize {
        self.states.len() * (size_of::<P::Oracle>() + 2048) + self.transitions.capacity() * 13
    }
}
