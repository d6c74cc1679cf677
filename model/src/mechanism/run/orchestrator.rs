//! Orchestrator actions: submit or reject a task, wait for a slot, and seal the graph.

use twinslot_trace::{Event, Scenario, code};

use super::{Actions, ORCHESTRATOR, Run, RunState};
use crate::mechanism::Wait;
use crate::mechanism::ring::SlotAvailability::{self, Later, Never, Now};
use crate::routing::list_refusal_codes;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Orchestrator {
    BetweenTasks,
    /// It has entered the scope of its next task.
    Submitting,
    Sealed,
    Stopped,
}

impl Run<'_> {
    pub(super) fn add_orchestrator_actions(&self, actions: &mut Actions) {
        let state = actions.state;
        let Scenario { machine, tasks, external_faults, .. } = self.scenario;
        let task_index = state.rings.submitted_count();
        if self.add_retry_action(ORCHESTRATOR, None, actions) {
            return;
        }
        match (state.orchestrator, tasks.get(task_index)) {
            (Orchestrator::Sealed | Orchestrator::Stopped, _) => return,
            _ if external_faults.orchestrator_fails_after == Some(task_index as u32) => {
                add_failure_action(code::ORCHESTRATOR_FAILED, actions);
            }
            (_, None) => actions.add(ORCHESTRATOR, true, |state, events| {
                state.orchestrator = Orchestrator::Sealed;
                events.push(Event::Seal);
            }),
            (Orchestrator::BetweenTasks, Some(task)) => {
                actions.add(ORCHESTRATOR, true, |state, events| {
                    state.rings.enter_task_scope(task, events);
                    state.orchestrator = Orchestrator::Submitting;
                })
            }
            (Orchestrator::Submitting, Some(task)) => {
                let index = self.program.get_task_index(task_index);
                let refusal_code = list_refusal_codes(task, machine).next();
                match (refusal_code, self.check_availability(state, index)) {
                    (Some(code), _) => add_failure_action(code, actions),
                    (None, Never) => add_failure_action(code::SCOPE_DEADLOCK, actions),
                    (None, Later) if self.rules.error_ends(Wait::Room) => {}
                    (None, Later) => return,
                    (None, Now) => self.add_submit_action(index, actions),
                }
            }
        }
        if state.barrier.has_failed() {
            actions.add(ORCHESTRATOR, true, |state, _| state.orchestrator = Orchestrator::Stopped);
        }
    }

    fn check_availability(&self, state: &RunState, index: usize) -> SlotAvailability {
        let (machine, item) = (&self.scenario.machine, &self.program[index]);
        let node_slot_count = state.tasks.count_used_node_slots(&self.program) + item.nodes.len();
        match state.rings.check_availability(item.id, machine.window) {
            Now if node_slot_count > machine.node_slots as usize => Later,
            availability => availability,
        }
    }

    fn add_submit_action(&self, index: usize, actions: &mut Actions) {
        let program = &self.program;
        actions.add(ORCHESTRATOR, true, |state, events| {
            for item_index in program.list_submitted_items(index) {
                state.tasks.add_item();
                events.push(Event::Submit(program.build_submission(item_index)));
            }
            let producers = program[index].producers.iter().map(|&producer| program[producer].id);
            state.rings.allocate_slot(program[index].id, producers);
            self.route_ready_items(state, None, events);
            state.orchestrator = Orchestrator::BetweenTasks;
        });
    }
}

fn add_failure_action(code: i32, actions: &mut Actions) {
    actions.add(ORCHESTRATOR, true, |state, events| {
        state.barrier.latch_error(code, None, events);
        state.orchestrator = Orchestrator::Stopped;
    });
}
