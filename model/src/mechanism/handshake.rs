//! The dispatch handshake between one core and its scheduler, in isolation.

use std::collections::{BTreeSet, HashSet};

use twinslot_trace::{CoreId, Event, Header, Layer, Machine, SchedulerId, Submission, TaskId};

use super::core_state::CoreState;
use super::{Action, ActionList, Mechanism, Rules};

/// A scheduler that dispatches an unbounded sequence of tasks to one core, at any legal moment.
///
/// Tokens wrap and task ids are reused, so the state space is finite, and exhausting it proves the
/// handshake for any number of tasks. The rules only compare tokens for equality and take their low
/// bit, and they distinguish at most three at once, so a short token cycle of even length
/// represents the real one.
#[derive(Clone, Copy)]
pub struct Handshake<'a> {
    /// The machine. Only its per-core settings are used.
    pub machine: Machine,
    /// The protocol decisions.
    pub rules: &'a dyn Rules,
    /// The length of the token cycle.
    pub token_count: u32,
    /// The length of the task id cycle.
    pub task_id_count: u64,
}

/// The state of a [`Handshake`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HandshakeState {
    core: CoreState,
    next_task: u64,
    /// The number of tasks dispatched and not yet counted as complete.
    outstanding_count: u32,
}

const THREAD: SchedulerId = SchedulerId(0);
const SCHEDULER: usize = 0;
const CORE: usize = 1;

impl<'a> Handshake<'a> {
    /// Creates a handshake with six tokens and four task ids, both more than can be in use at once.
    pub fn new(machine: Machine, rules: &'a dyn Rules) -> Self {
        let machine = Machine { first_token: 0, ..machine };
        Self { machine, rules, token_count: 6, task_id_count: 4 }
    }

    /// Returns every sequence of dispatches, state-changing polls and completions that runs
    /// `task_count` tasks on one core of `machine`, with the machine's real tokens.
    pub fn list_completion_histories(
        machine: Machine,
        rules: &'a dyn Rules,
        task_count: u64,
    ) -> BTreeSet<Vec<Event>> {
        let non_wrapping = Self { machine, rules, token_count: u32::MAX, task_id_count: u64::MAX };
        let mut unvisited = vec![(non_wrapping.initial_state(), Vec::new())];
        let mut visited = HashSet::new();
        let mut histories = BTreeSet::new();
        while let Some((state, history)) = unvisited.pop() {
            if state.next_task > task_count || !visited.insert((state.clone(), history.clone())) {
                continue;
            }
            if state.next_task == task_count && state.outstanding_count == 0 {
                histories.insert(history.clone());
            }
            for Action { events, next_state, .. } in non_wrapping.list_actions(&state) {
                let history = history.iter().cloned().chain(events).filter(Self::is_in_history);
                unvisited.push((next_state, history.collect()));
            }
        }
        histories
    }

    /// Returns whether `event` is of a kind that a completion history includes.
    pub fn is_in_history(event: &Event) -> bool {
        matches!(event, Event::Dispatch { .. } | Event::Poll { .. } | Event::Complete { .. })
    }
}

impl Mechanism for Handshake<'_> {
    type State = HandshakeState;

    fn build_header(&self) -> Header {
        let machine = Machine { clusters: 1, schedulers: 1, ..self.machine };
        let layers = [Layer::Cores, Layer::Graph].into();
        Header { layers, ring_window: None, ..Header::from_machine(&machine) }
    }

    fn initial_state(&self) -> HandshakeState {
        let core =
            CoreState::new(THREAD, CoreId(1), &self.machine).with_token_count(self.token_count);
        HandshakeState { core, next_task: 0, outstanding_count: 0 }
    }

    fn list_actions(&self, state: &HandshakeState) -> Vec<Action<HandshakeState>> {
        let mut actions = ActionList::new(state);
        if state.core.can_accept_dispatch(&self.machine, self.rules) {
            actions.add(SCHEDULER, false, |state, events| {
                let task = TaskId(state.next_task);
                state.next_task = (state.next_task + 1) % self.task_id_count;
                state.outstanding_count += 1;
                events.push(Event::Submit(Submission::new(task, Vec::new())));
                events.push(state.core.dispatch_part(task, 0, self.rules));
            });
        }
        for age in state.core.list_poll_ages() {
            actions.add(SCHEDULER, age == 0, |state, events| {
                for (task, finish) in state.core.poll_cond(age, self.rules, events) {
                    events.push(Event::Complete { thread: THREAD, task, skipped: false });
                    state.outstanding_count =
                        state.outstanding_count.saturating_sub(self.rules.counts(finish).into());
                }
            });
        }
        for age in state.core.list_core_ages() {
            actions
                .add(CORE, age == 0, |state, events| state.core.step_core(age, self.rules, events));
        }
        actions.enabled
    }

    fn is_finished(&self, state: &HandshakeState) -> bool {
        state.outstanding_count == 0 && state.core.can_accept_dispatch(&self.machine, self.rules)
    }

    fn is_unbounded(&self) -> bool {
        true
    }
}
