//! The agent that makes a task ready pushes it to its queue, or keeps it for direct dispatch.

use twinslot_trace::{Event, Queue, SchedulerId, code};

use super::scheduler::Scheduler;
use super::{Actions, Run, RunState};
use crate::mechanism::Overflow;
use crate::mechanism::tasks::TaskStage;

impl Run<'_> {
    /// Pushes the item `index` to `queue`. `pusher` is `None` for the orchestrator.
    pub(super) fn route_item(
        &self,
        state: &mut RunState,
        (index, queue): (usize, Queue),
        pusher: Option<SchedulerId>,
        events: &mut Vec<Event>,
    ) {
        let task = self.program[index].id;
        if self.has_capacity(state, queue) {
            events.push(Event::Push { task, queue });
            state.tasks[index].stage = TaskStage::Queued(queue);
            return;
        }
        events.push(Event::Full { task, queue });
        state.tasks[index].stage = match self.rules.overflow(self.scenario.machine.on_full) {
            Overflow::Spill => TaskStage::Spilled(queue),
            Overflow::Retry => TaskStage::Retried(queue, pusher),
            Overflow::Ignore => TaskStage::Taken,
            Overflow::Fail => {
                state.barrier.latch_error(code::QUEUE_OVERFLOW, pusher, events);
                TaskStage::Taken
            }
        };
    }

    fn has_capacity(&self, state: &RunState, queue: Queue) -> bool {
        state.tasks.count_entries(queue) < self.scenario.machine.queue_slots
    }

    /// Pushes every item that has just become ready.
    pub(super) fn route_ready_items(
        &self,
        state: &mut RunState,
        pusher: Option<SchedulerId>,
        events: &mut Vec<Event>,
    ) {
        for ready in state.tasks.list_unrouted(&self.program) {
            self.route_item(state, ready, pusher, events);
        }
    }

    /// Adds the retry of a failed push, if it can succeed. Returns whether `agent` has such a push.
    pub(super) fn add_retry_action(
        &self,
        agent: usize,
        pusher: Option<SchedulerId>,
        actions: &mut Actions,
    ) -> bool {
        let Some((index, queue)) = actions.state.tasks.find_retried_push(pusher) else {
            return false;
        };
        if self.has_capacity(actions.state, queue) {
            actions.add(agent, true, |state, events| {
                self.route_item(state, (index, queue), pusher, events)
            });
        }
        true
    }
}

impl Scheduler<'_> {
    /// Adds the actions that run `apply` and route the items that become ready: one that pushes
    /// them all, and one for each item that the scheduler could keep.
    pub fn add_routing_actions(
        &self,
        actions: &mut Actions,
        apply: impl Fn(&mut RunState, &mut Vec<Event>),
    ) {
        let mut keepable = Vec::new();
        actions.add(self.agent, true, |state, events| {
            apply(state, events);
            keepable = state.tasks.list_unrouted(self.program);
            keepable.retain(|&(index, queue)| {
                matches!(queue, Queue::Aic | Queue::Aiv | Queue::Mix)
                    && !self.list_placements(state, index).is_empty()
            });
            self.run.route_ready_items(state, Some(self.thread), events);
        });
        for (index, _) in keepable {
            actions.add(self.agent, true, |state, events| {
                apply(state, events);
                state.tasks[index].stage = TaskStage::Taken;
                state.scheduler_mut(self.thread).held_item = Some(index);
                self.run.route_ready_items(state, Some(self.thread), events);
            });
        }
    }
}
