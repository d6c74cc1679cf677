//! Scheduler actions that poll cores and complete tasks.

use twinslot_trace::Event;

use super::scheduler::Scheduler;
use super::{Actions, RunState};
use crate::mechanism::tasks::{TaskStage, TaskState};

impl Scheduler<'_> {
    pub fn add_poll_actions(&self, actions: &mut Actions) {
        for (index, core) in self.create_allocator(actions.state).list_owned_cores() {
            for age in core.list_poll_ages() {
                actions.add(self.agent, age == 0, |state, events| {
                    let finished = state.cores[index].poll_cond(age, self.rules, events);
                    state.scheduler_mut(self.thread).finished.extend(finished);
                });
            }
        }
    }

    /// Adds the actions that process the oldest finished part.
    pub fn add_finish_actions(&self, actions: &mut Actions) {
        self.add_routing_actions(actions, |state, events| {
            let (task, finish) = state.scheduler_mut(self.thread).finished.remove(0);
            let index = self.program.find_index(task);
            let (item, task_state) = (&self.program[index], &mut state.tasks[index]);
            task_state.finished_part_count += 1;
            let is_last = task_state.finished_part_count == item.parts().count() * item.work.blocks;
            let is_counted = self.rules.counts(finish) && self.rules.counts_part(is_last);
            state.scheduler_mut(self.thread).unpublished_count += usize::from(is_counted);
            if is_last {
                self.complete_item(state, index, events);
            }
        });
    }

    pub fn complete_coreless(&self, state: &mut RunState, index: usize, events: &mut Vec<Event>) {
        state.scheduler_mut(self.thread).unpublished_count += 1;
        self.complete_item(state, index, events);
    }

    fn complete_item(&self, state: &mut RunState, index: usize, events: &mut Vec<Event>) {
        let (thread, item) = (self.thread, &self.program[index]);
        state.tasks[index] = TaskState { stage: TaskStage::Completed, ..TaskState::default() };
        events.push(Event::Complete { thread, task: item.id, skipped: item.is_skipped() });
        let Some(parent) = item.node_of else {
            return state.scheduler_mut(thread).backlog.push(item.id);
        };
        // A node holds no references, so its release is not deferred.
        events.push(Event::Release { thread, task: item.id, drain_point: None });
        if self.program[parent].nodes.clone().all(|node| state.tasks.is_complete(node)) {
            self.complete_coreless(state, parent, events);
        }
    }
}
