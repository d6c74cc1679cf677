//! A program on the simulated memory, as a state graph.

use std::rc::Rc;
use std::sync::atomic::Ordering::SeqCst;

use bytemuck::cast_slice;
use smallvec::SmallVec;
use twinslot_explore::{Move, System};
use xxhash_rust::xxh3::xxh3_128;

use super::Reductions;
use super::bitset::BitsetState;
use super::footprint::Footprints;
use super::oracle_states::OracleStates;
use super::trie::Instruction::{self, Blocked, Crash, Done, Observation, Perform};
use super::trie::{NodeId, Trie};
use crate::program::Program;
use crate::semantics::{self, MemoryState, Op};

#[derive(Default)]
pub(super) struct State {
    nodes: SmallVec<[NodeId; 8]>,
    oracle: u32,
    memory: BitsetState,
}

impl Clone for State {
    fn clone(&self) -> Self {
        Self { nodes: self.nodes.clone(), oracle: self.oracle, memory: self.memory.clone() }
    }

    fn clone_from(&mut self, source: &Self) {
        self.nodes.clear();
        self.nodes.extend_from_slice(&source.nodes);
        self.oracle = source.oracle;
        self.memory.clone_from(&source.memory);
    }
}

impl State {
    fn compute_fingerprint(&self, buffer: &mut Vec<u8>) -> u128 {
        buffer.clear();
        buffer.extend(cast_slice(&self.nodes));
        buffer.extend(self.oracle.to_ne_bytes());
        self.memory.write_bytes(buffer);
        xxh3_128(buffer)
    }
}

/// The reason for which the moves from a state were not all visited.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum StopReason {
    /// The program fails. The simulator determines how, when it replays the path.
    ProgramFailed,
    /// A footprint grew, so earlier states may have discarded observable data.
    FootprintGrew,
    /// A step is so long that it may be spinning.
    LongStep,
    /// A view has no bit left.
    MemoryFull,
    /// The program has more locations than a state can hold.
    TooManyLocations,
}

type MoveResult<T = ()> = Result<T, StopReason>;

/// The state of the move that is being executed.
#[derive(Clone, Copy)]
struct MoveState {
    agent: usize,
    start: NodeId,
    /// Whether every read so far was of the newest store.
    is_fresh: bool,
    /// Whether the agent has done more than load.
    has_effect: bool,
    /// Whether the agent has done something that other agents or the oracle can observe.
    is_published: bool,
    /// Whether the state is shared [with rollback](StateSpace::with_rollback), and not a copy.
    is_borrowed: bool,
}

pub(super) struct StateSpace<P: Program> {
    program: Rc<P>,
    reductions: Reductions,
    /// Whether stale reads are excluded, so that every history has one store.
    pub is_newest_only: bool,
    /// A step with more requests than this stops the search with [`StopReason::LongStep`].
    pub long_step_threshold: usize,
    trie: Trie<P>,
    oracles: OracleStates<P>,
    footprints: Footprints,
    optional_agents: u32,
    /// The age of each operation of the current move.
    ages: Vec<usize>,
    /// The agent of the current move.
    current_agent: usize,
    spare_states: Vec<State>,
    buffer: Vec<u8>,
}

impl<P: Program> StateSpace<P> {
    pub fn new(program: &Rc<P>, reductions: Reductions) -> Self {
        let agents = 0..program.create_agents().len();
        let optional_bits = agents.map(|agent| u32::from(program.is_optional(agent)) << agent);
        Self {
            program: Rc::clone(program),
            reductions,
            is_newest_only: false,
            long_step_threshold: (program.budget().max_ops_per_step as usize / 8).max(64),
            trie: Trie::new(program),
            oracles: OracleStates::new(program),
            footprints: Footprints::default(),
            optional_agents: optional_bits.sum(),
            ages: Vec::new(),
            current_agent: 0,
            spare_states: Vec::new(),
            buffer: Vec::new(),
        }
    }

    /// Returns the (agent, age) of every operation along a `path` of move indices.
    pub fn list_operations(&mut self, path: &[usize]) -> Vec<(usize, usize)> {
        let mut operations = Vec::new();
        self.long_step_threshold = usize::MAX;
        let mut state = self.create_initial_state();
        for &move_index in path {
            let (mut index, mut taken) = (0, None);
            // A failing move is the last of its path, and its ages remain in `self.ages`.
            let _ = self.expand_state(&state, &mut |label, next, ages, _| {
                if index == move_index {
                    taken = Some((next.clone(), usize::from(label.agent), ages.to_vec()));
                }
                index += 1;
            });
            let (next, agent, ages) =
                taken.unwrap_or_else(|| (State::default(), self.current_agent, self.ages.clone()));
            operations.extend(ages.into_iter().map(|age| (agent, age)));
            state = next;
        }
        operations
    }

    fn expand_state(&mut self, state: &State, visit: &mut impl Visitor) -> MoveResult {
        if self.trie.max_step_length > self.long_step_threshold {
            return Err(StopReason::LongStep);
        }
        if self.footprints.location_count() > BitsetState::LOCATIONS_MAX {
            return Err(StopReason::TooManyLocations);
        }
        // Only the initial state can fail here: any other was checked by the move that reached it.
        if self.are_agents_done(state) && !self.is_valid_final_state(state) {
            self.ages.clear();
            return Err(StopReason::ProgramFailed);
        }
        self.with_copy(state, |this, copy| {
            for (agent, &start) in state.nodes.iter().enumerate() {
                this.ages.clear();
                this.current_agent = agent;
                if !matches!(this.trie.get_instruction(start), Done | Blocked) {
                    let current = MoveState {
                        agent,
                        start,
                        is_fresh: true,
                        has_effect: false,
                        is_published: false,
                        is_borrowed: true,
                    };
                    Self::with_rollback(copy, agent, |shared| {
                        this.run_move(shared, current, visit)
                    })?;
                }
            }
            Ok(())
        })
    }

    /// Runs `body`, then reverts its loads and observations. `body` must make any other change on a
    /// copy. Most steps are idle polls, and so need no copy.
    #[inline]
    fn with_rollback<R>(state: &mut State, agent: usize, body: impl FnOnce(&mut State) -> R) -> R {
        let before = (*state.memory.views_mut(agent), state.nodes[agent], state.oracle);
        let result = body(state);
        (*state.memory.views_mut(agent), state.nodes[agent], state.oracle) = before;
        result
    }

    fn with_copy<R>(&mut self, state: &State, body: impl FnOnce(&mut Self, &mut State) -> R) -> R {
        let mut copy = self.spare_states.pop().unwrap_or_default();
        copy.clone_from(state);
        let result = body(self, &mut copy);
        self.spare_states.push(copy);
        result
    }

    /// Runs the agent to the end of its move, forking at each choice of store.
    fn run_move(
        &mut self,
        state: &mut State,
        mut current: MoveState,
        visit: &mut impl Visitor,
    ) -> MoveResult {
        let agent = current.agent;
        loop {
            let node = state.nodes[agent];
            let next = self.trie.get_instruction(node);
            let is_end = !self.ages.is_empty() && self.is_move_end(state, next, current)?;
            // An idle step can only have enlarged the agent's view, and the smaller view allows
            // every behaviour that the larger one does.
            let is_idle = is_end && !current.has_effect && node == current.start;
            if is_idle && self.reductions.drop_idle_steps {
                return Ok(());
            }
            let is_load = matches!(next, Perform(Op::Load(..)));
            if current.is_borrowed && (is_end || !is_load && matches!(next, Perform(_))) {
                let current = MoveState { is_borrowed: false, ..current };
                return self.with_copy(state, |this, copy| this.run_move(copy, current, visit));
            }
            if is_end {
                return self.finish_move(state, current, visit);
            }
            match next {
                Perform(op) => {
                    let mut ages = SmallVec::<[usize; 8]>::new();
                    semantics::list_ages(&state.memory, agent, op).for_each(|age| ages.push(age));
                    let last = ages.pop().expect("the newest store is always allowed");
                    for &age in &ages {
                        let depth = self.ages.len();
                        let mut fork = |this: &mut Self, state: &mut State| {
                            let current = MoveState { is_borrowed: is_load, ..current };
                            let current = this.perform_op(state, current, op, age)?;
                            this.run_move(state, current, visit)
                        };
                        match is_load {
                            true => Self::with_rollback(state, agent, |shared| fork(self, shared))?,
                            false => self.with_copy(state, fork)?,
                        }
                        self.ages.truncate(depth);
                    }
                    current = self.perform_op(state, current, op, last)?;
                }
                Observation { id, is_atomic } => {
                    self.ages.extend((!is_atomic).then_some(0));
                    let value = self.trie.get_observation(id);
                    let next = self.oracles.get_next(&self.program, state.oracle, id, value);
                    state.oracle = next.ok_or(StopReason::ProgramFailed)?;
                    (current.has_effect, current.is_published) = (true, true);
                    state.nodes[agent] = self.get_child(node, 0)?;
                }
                Crash => return Err(StopReason::ProgramFailed),
                Done | Blocked => unreachable!("these end a move"),
            }
        }
    }

    /// Returns whether the move ends before `next`. A move runs to the end of the step, or through
    /// one publishing operation or observation and the later operations that can run directly
    /// after it with no observable difference.
    ///
    /// This is sound. A load can always be delayed until just before the next write, because the
    /// store that it would have read stays readable. A plain store can always be moved earlier,
    /// because no agent has to read it. A race does not depend on the order of the two accesses.
    fn is_move_end(
        &mut self,
        state: &State,
        next: Instruction,
        current: MoveState,
    ) -> MoveResult<bool> {
        let node = state.nodes[current.agent];
        let reply = match next {
            Crash | Observation { is_atomic: true, .. } => {
                return Ok(false);
            }
            _ if !self.reductions.fuse_operations || self.trie.is_step_start(node) => {
                return Ok(true);
            }
            _ if !current.is_published => return Ok(false),
            // An optional agent may stop permanently after any store.
            _ if self.optional_agents >> current.agent & 1 == 1 => return Ok(true),
            Perform(Op::Read(cell)) => state.memory.get_value(cell, 0),
            Perform(Op::Write(..) | Op::Pause(_) | Op::Store(..)) => 0,
            Perform(Op::Fence(order)) if order != SeqCst => 0,
            _ => return Ok(true),
        };
        // Moving an operation earlier is visible if an observation is atomic with it.
        let after = self.get_child(node, reply)?;
        Ok(matches!(self.trie.get_instruction(after), Observation { is_atomic: true, .. }))
    }

    fn perform_op(
        &mut self,
        state: &mut State,
        current: MoveState,
        op: Op,
        age: usize,
    ) -> MoveResult<MoveState> {
        if state.memory.is_full() {
            return Err(StopReason::MemoryFull);
        }
        self.ages.push(age);
        let agent = current.agent;
        let result = semantics::perform_op(&mut state.memory, agent, op, age)
            .map_err(|_| StopReason::ProgramFailed)?;
        state.nodes[agent] = self.get_child(state.nodes[agent], result.value)?;
        Ok(MoveState {
            is_fresh: current.is_fresh && age == 0,
            has_effect: current.has_effect
                || result.is_published
                || matches!(op, Op::Read(_) | Op::Write(..)),
            is_published: current.is_published || result.is_published,
            ..current
        })
    }

    #[inline]
    fn get_child(&mut self, node: NodeId, reply: u64) -> MoveResult<NodeId> {
        let child = self.trie.get_child(node, reply);
        if !self.trie.discovered.is_empty() && self.learn_footprints() {
            return Err(StopReason::FootprintGrew);
        }
        Ok(child)
    }

    fn learn_footprints(&mut self) -> bool {
        // No existing state has storage for a new location, even an unused one.
        let grew = self.footprints.add_locations(&self.program.context().declarations());
        let discovered = self.trie.discovered.drain(..);
        discovered.fold(grew, |grew, (agent, op)| self.footprints.record_op(agent, op) | grew)
    }

    fn finish_move(
        &mut self,
        state: &mut State,
        current: MoveState,
        visit: &mut impl Visitor,
    ) -> MoveResult {
        let finished = self.are_agents_done(state);
        if finished && !self.is_valid_final_state(state) {
            return Err(StopReason::ProgramFailed);
        }
        if self.reductions.forget_unobservable || self.is_newest_only {
            let live = self.find_unfinished_agents(state);
            state.memory.compact_state(&self.footprints, live, self.is_newest_only);
        }
        let is_fair = current.is_fresh && self.optional_agents >> current.agent & 1 == 0;
        // A livelock includes no stale access, since every store eventually becomes visible, and no
        // finished state, where only optional agents move.
        let is_productive = !current.is_fresh || finished;
        let label = Move { agent: current.agent as u8, is_fair, is_productive };
        visit(label, state, &self.ages, &mut self.buffer);
        Ok(())
    }

    fn is_valid_final_state(&mut self, state: &State) -> bool {
        self.oracles.is_valid_final_state(&self.program, state.oracle)
    }

    fn are_agents_done(&self, state: &State) -> bool {
        self.find_unfinished_agents(state) & !self.optional_agents == 0
    }

    fn find_unfinished_agents(&self, state: &State) -> u32 {
        let is_live = |&node| !matches!(self.trie.get_instruction(node), Done);
        state.nodes.iter().enumerate().map(|(agent, node)| u32::from(is_live(node)) << agent).sum()
    }
}

/// A callback for a move, its target state, the ages of its operations, and a scratch buffer.
trait Visitor: FnMut(Move, &State, &[usize], &mut Vec<u8>) {}
impl<F: FnMut(Move, &State, &[usize], &mut Vec<u8>)> Visitor for F {}

impl<P: Program> System for StateSpace<P> {
    type State = State;
    type Error = StopReason;

    fn create_initial_state(&mut self) -> State {
        let agents = self.program.create_agents().into_iter().enumerate();
        let nodes: SmallVec<_> =
            agents.map(|(agent, state)| self.trie.get_root(agent, state)).collect();
        self.learn_footprints();
        let declarations = self.program.context().declarations();
        let fitting = &declarations[..declarations.len().min(BitsetState::LOCATIONS_MAX)];
        let memory = BitsetState::new(nodes.len(), fitting);
        State { nodes, oracle: OracleStates::<P>::INITIAL, memory }
    }

    fn visit_moves(
        &mut self,
        state: &State,
        visit: &mut impl FnMut(Move, u128, &State),
    ) -> MoveResult {
        self.expand_state(state, &mut |label, next: &State, _: &[usize], buffer: &mut Vec<u8>| {
            visit(label, next.compute_fingerprint(buffer), next);
        })
    }

    fn compute_fingerprint(&self, state: &State) -> u128 {
        state.compute_fingerprint(&mut Vec::new())
    }

    fn is_finished(&self, state: &State) -> bool {
        self.are_agents_done(state) || self.oracles.may_stall(&self.program, state.oracle)
    }

    fn estimate_state_bytes(&self, state: &State) -> usize {
        // The allocator adds to each of five arrays, and the frontier's buffer doubles.
        3 * size_of::<State>() + state.memory.byte_count() + 5 * 16
    }

    fn estimate_table_bytes(&self) -> usize {
        2 * self.trie.byte_count() + self.oracles.byte_count()
    }
}
