//! Memoizes the steps of each agent.
//!
//! Within a step, an agent's state is determined by its initial state and the values read since. A
//! step is therefore a tree whose edges are values, and whose leaves are the roots of later steps.

use std::collections::VecDeque;
use std::fmt::Debug;
use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::program::{Program, Request, StepStatus, Stepper};
use crate::semantics::Op;

pub(super) type NodeId = u32;

/// What an agent does next.
#[derive(Clone, Copy, Debug)]
pub(super) enum Instruction {
    Perform(Op),
    Observation {
        id: u32,
        is_atomic: bool,
    },
    /// The agent is idle for any memory contents.
    Blocked,
    Done,
    /// The agent panics, or exceeds its budget.
    Crash,
}

#[derive(Clone, Copy)]
enum Origin {
    /// The start of a step, from the agent state with this index.
    Root(u32),
    Child {
        parent: NodeId,
        reply: u64,
    },
}

struct Node {
    next: Instruction,
    origin: Origin,
    children: SmallVec<[(u64, NodeId); 2]>,
}

pub(super) struct Trie<P: Program> {
    program: Rc<P>,
    nodes: Vec<Node>,
    /// The interned agent states, each with its agent's index, since footprints are per agent.
    states: IndexSet<(usize, P::Agent), FxBuildHasher>,
    roots: FxHashMap<u32, NodeId>,
    observations: IndexSet<P::Observation, FxBuildHasher>,
    /// The operations of new nodes, with their agents, until the search drains them.
    pub discovered: Vec<(usize, Op)>,
    /// The maximum number of requests that any step has made.
    pub max_step_length: usize,
    /// The steps suspended at the newest nodes. Resuming one avoids a replay and an unwind.
    suspended: VecDeque<(NodeId, SuspendedStep<P>)>,
}

/// A step that has made `request_count` requests, and is suspended at the last.
struct SuspendedStep<P: Program> {
    agent: usize,
    stepper: Stepper<P>,
    request_count: usize,
}

/// The maximum number of suspended steps. Each holds a stack.
pub(super) const SUSPENDED_MAX: usize = 16;

const DONE: NodeId = 0;
const BLOCKED: NodeId = 1;
const CRASH: NodeId = 2;

impl<P: Program> Trie<P> {
    pub fn new(program: &Rc<P>) -> Self {
        let leaf = |next| Node { next, origin: Origin::Root(u32::MAX), children: SmallVec::new() };
        Self {
            program: Rc::clone(program),
            nodes: [Instruction::Done, Instruction::Blocked, Instruction::Crash].map(leaf).into(),
            states: IndexSet::default(),
            roots: FxHashMap::default(),
            observations: IndexSet::default(),
            discovered: Vec::new(),
            max_step_length: 0,
            suspended: VecDeque::new(),
        }
    }

    pub fn get_instruction(&self, node: NodeId) -> Instruction {
        self.nodes[node as usize].next
    }

    pub fn is_step_start(&self, node: NodeId) -> bool {
        matches!(self.nodes[node as usize].origin, Origin::Root(_))
    }

    pub fn get_observation(&self, id: u32) -> &P::Observation {
        &self.observations[id as usize]
    }

    pub fn byte_count(&self) -> usize {
        size_of_val(&self.nodes[..])
    }

    /// Returns the node at which `agent`, in `state`, makes its next request.
    pub fn get_root(&mut self, agent: usize, mut state: P::Agent) -> NodeId {
        // Steps that make no request are skipped.
        for _ in 0..=self.program.budget().max_steps_per_run {
            let index = self.states.insert_full((agent, state.clone())).0 as u32;
            if let Some(&root) = self.roots.get(&index) {
                return root;
            }
            let mut stepper = Stepper::new(&self.program, state.clone());
            let root = match stepper.resume(0) {
                Ok(Request::StepEnd(StepStatus::Done)) => DONE,
                Ok(Request::StepEnd(_)) => {
                    if std::mem::replace(&mut state, stepper.finish_agent()) != state {
                        continue;
                    }
                    BLOCKED
                }
                Ok(request) => {
                    let step = SuspendedStep { agent, stepper, request_count: 1 };
                    self.add_node(step, request, Origin::Root(index))
                }
                Err(_) => CRASH,
            };
            self.roots.insert(index, root);
            return root;
        }
        CRASH
    }

    /// Returns the node that follows when the request at `node` receives `reply`.
    #[inline]
    pub fn get_child(&mut self, node: NodeId, reply: u64) -> NodeId {
        let children = &self.nodes[node as usize].children;
        match children.iter().find(|(value, _)| *value == reply) {
            Some(&(_, child)) => child,
            None => self.add_child(node, reply),
        }
    }

    /// Runs the agent with a new `reply` to the request at `parent`, and adds the resulting child.
    #[cold]
    fn add_child(&mut self, parent: NodeId, reply: u64) -> NodeId {
        let suspended_index = self.suspended.iter().position(|(node, _)| *node == parent);
        let mut step = match suspended_index.and_then(|index| self.suspended.remove(index)) {
            Some((_, step)) => step,
            None => self.replay_step(parent),
        };
        self.max_step_length = self.max_step_length.max(step.request_count);
        let child = match step.stepper.resume(reply) {
            Ok(Request::StepEnd(status)) => {
                let state = step.stepper.finish_agent();
                // Replay every step once, so that one with no branch is also checked.
                self.assert_same_end(parent, reply, status, &state);
                if status == StepStatus::Done { DONE } else { self.get_root(step.agent, state) }
            }
            Ok(_) if step.request_count >= self.program.budget().max_ops_per_step as usize => CRASH,
            Ok(request) => {
                step.request_count += 1;
                self.add_node(step, request, Origin::Child { parent, reply })
            }
            Err(_) => CRASH,
        };
        self.nodes[parent as usize].children.push((reply, child));
        child
    }

    /// Replays a step from its start to `node`, and panics if its requests differ.
    fn replay_step(&self, mut node: NodeId) -> SuspendedStep<P> {
        // Each node, with the reply that leads to it.
        let mut path = Vec::new();
        let (agent, state) = loop {
            match self.nodes[node as usize].origin {
                Origin::Root(state) => break self.states[state as usize].clone(),
                Origin::Child { parent, reply } => {
                    path.push((std::mem::replace(&mut node, parent), reply))
                }
            }
        };
        path.push((node, 0));
        let mut stepper = Stepper::new(&self.program, state);
        for (index, &(node, reply)) in path.iter().rev().enumerate() {
            let actual = stepper.resume(reply);
            if !actual.as_ref().is_ok_and(|request| self.matches_request(node, request)) {
                report_nondeterminism(agent, index, self.get_instruction(node), &actual);
            }
        }
        SuspendedStep { agent, stepper, request_count: path.len() }
    }

    /// Replays the step that ends after `reply` at `parent`, and panics if it ends differently.
    fn assert_same_end(&self, parent: NodeId, reply: u64, status: StepStatus, state: &P::Agent) {
        let SuspendedStep { agent, mut stepper, request_count } = self.replay_step(parent);
        let actual = stepper.resume(reply);
        if !matches!(actual, Ok(Request::StepEnd(other)) if other == status) {
            report_nondeterminism(agent, request_count, status, &actual);
        }
        assert!(
            stepper.finish_agent() == *state,
            "agent {agent} is nondeterministic: its state differs"
        );
    }

    fn matches_request(&self, node: NodeId, request: &Request<P::Observation>) -> bool {
        match (self.get_instruction(node), request) {
            (Instruction::Perform(expected), Request::Perform(_, op)) => expected == *op,
            (Instruction::Observation { id, .. }, Request::Observation { observation, .. }) => {
                *self.get_observation(id) == **observation
            }
            _ => false,
        }
    }

    fn add_node(
        &mut self,
        step: SuspendedStep<P>,
        request: Request<P::Observation>,
        origin: Origin,
    ) -> NodeId {
        let next = match request {
            Request::Perform(_, op) => {
                self.discovered.push((step.agent, op));
                Instruction::Perform(op)
            }
            Request::Observation { observation, is_atomic, .. } => {
                let id = self.observations.insert_full(*observation).0 as u32;
                Instruction::Observation { id, is_atomic }
            }
            Request::StepEnd(_) => unreachable!("`StepEnd` has no node"),
        };
        let node = self.nodes.len() as NodeId;
        self.nodes.push(Node { next, origin, children: SmallVec::new() });
        self.suspended.truncate(SUSPENDED_MAX - 1);
        self.suspended.push_front((node, step));
        node
    }
}

fn report_nondeterminism<O>(
    agent: usize,
    index: usize,
    expected: impl Debug,
    actual: &Result<Request<O>, String>,
) {
    let actual = match actual {
        Ok(Request::Perform(_, op)) => format!("Perform({op:?})"),
        Ok(Request::Observation { .. }) => "another observation".into(),
        Ok(Request::StepEnd(status)) => format!("{status:?}"),
        Err(message) => format!("the panic {message:?}"),
    };
    let mismatch = format!("expected {expected:?}, got {actual}");
    panic!("agent {agent} is nondeterministic: at operation {index} of a step, {mismatch}");
}
