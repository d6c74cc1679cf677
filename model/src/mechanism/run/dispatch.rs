//! Scheduler actions that pop the nine ready queues and dispatch blocks.

use twinslot_trace::{Event, Queue};

use super::scheduler::Scheduler;
use super::{Actions, RunState};
use crate::mechanism::core_allocator::{CoreAllocator, Placement};
use crate::mechanism::gang::{GangOp, GangRequest};
use crate::mechanism::tasks::TaskStage;
use crate::routing::select_ready_queue;

impl Scheduler<'_> {
    pub fn create_allocator<'s>(&'s self, state: &'s RunState) -> CoreAllocator<'s> {
        let &Self { machine, rules, thread, .. } = self;
        CoreAllocator { machine, rules, cores: &state.cores, thread }
    }

    /// Returns the placements for a block of the ordinary item `index`.
    pub fn list_placements(&self, state: &RunState, index: usize) -> Vec<Placement> {
        state.gang.list_placements(self.create_allocator(state), self.program[index].parts())
    }

    pub fn add_pop_actions(&self, actions: &mut Actions) {
        for (index, queue) in actions.state.tasks.list_available() {
            let (thread, task) = (self.thread, self.program[index].id);
            match queue {
                Queue::Aic | Queue::Aiv | Queue::Mix => self.add_ordinary_actions(index, actions),
                // These are popped by the gang reservation protocol.
                Queue::SyncAic | Queue::SyncAiv | Queue::SyncMix => {}
                Queue::Dummy => self.add_routing_actions(actions, |state, events| {
                    self.complete_coreless(state, index, events);
                }),
                Queue::GraphPrepare => self.add_routing_actions(actions, |state, events| {
                    state.tasks[index].stage = TaskStage::Prepared;
                    events.push(Event::Prepare { thread, task });
                }),
                Queue::Graph => self.add_routing_actions(actions, |state, events| {
                    state.tasks[index].stage = TaskStage::Launched;
                    events.push(Event::Launch { thread, task });
                }),
            }
        }
    }

    fn add_ordinary_actions(&self, index: usize, actions: &mut Actions) {
        let placements = self.list_placements(actions.state, index);
        if !self.rules.may_pop(!placements.is_empty()) {
            return;
        }
        if placements.is_empty() {
            actions.add(self.agent, true, |state, _| state.tasks[index].stage = TaskStage::Taken);
        }
        for placement in placements {
            // Fairness does not force a scheduler to use a pending slot.
            let is_fair = placement.iter().all(|&core| actions.state.cores[core].is_idle());
            self.add_dispatch_action(index, placement, is_fair, actions);
        }
    }

    /// Adds the actions that dispatch a block of the held item, or requeue it if it has started.
    pub fn add_held_item_actions(&self, index: usize, actions: &mut Actions) {
        for placement in self.list_placements(actions.state, index) {
            self.add_dispatch_action(index, placement, true, actions);
        }
        if actions.state.tasks[index].dispatched_block_count > 0 {
            actions.add(self.agent, true, |state, events| {
                state.scheduler_mut(self.thread).held_item = None;
                let queue = select_ready_queue(&self.program[index].work);
                self.run.route_item(state, (index, queue), Some(self.thread), events);
            });
        }
    }

    /// Adds the action that dispatches the next block of the item `index` to `cores`.
    fn add_dispatch_action(
        &self,
        index: usize,
        cores: Placement,
        is_fair: bool,
        actions: &mut Actions,
    ) {
        actions.add(self.agent, is_fair, |state, events| {
            let (item, block) = (&self.program[index], state.tasks[index].dispatched_block_count);
            for core in cores {
                events.push(state.cores[core].dispatch_part(item.id, block, self.rules));
            }
            state.tasks[index].stage = TaskStage::Taken;
            state.tasks[index].dispatched_block_count += 1;
            let scheduler = state.scheduler_mut(self.thread);
            scheduler.held_item = (block + 1 < item.work.blocks).then_some(index);
            scheduler.has_dispatched = true;
        });
    }

    /// Returns the content of the sync queues.
    pub fn list_gang_requests(&self, state: &RunState) -> Vec<GangRequest> {
        let is_sync = |queue| matches!(queue, Queue::SyncAic | Queue::SyncAiv | Queue::SyncMix);
        let queued = state.tasks.list_available().filter(|&(_, queue)| is_sync(queue));
        let items = queued.map(|(index, _)| &self.program[index]);
        items.map(|item| GangRequest::new(item.id, &item.work)).collect()
    }

    pub fn add_gang_actions(&self, ops: Vec<GangOp>, actions: &mut Actions) {
        for op in ops {
            actions.add(self.agent, op.is_fair(), |state, events| {
                if let GangOp::Announce(Some(request)) = op {
                    state.tasks[self.program.find_index(request.task)].stage = TaskStage::Taken;
                }
                state.scheduler_mut(self.thread).has_dispatched |= matches!(op, GangOp::Dispatch);
                state.gang.apply_op(op, self.thread, &mut state.cores, self.rules, events);
            });
        }
    }
}
