//! A scheduler's main loop: the priority of its actions, draining its backlog, and shutdown.

use twinslot_trace::{DrainPoint, Event, Machine, Release, SchedulerId, TaskId};

use super::orchestrator::Orchestrator;
use super::{Actions, FIRST_SCHEDULER, Run, RunState};
use crate::mechanism::core_state::CoreState;
use crate::mechanism::{Finale, Finish, Rules, Wait};
use crate::program::Program;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct SchedulerState {
    phase: SchedulerPhase,
    /// A kept or popped item that has blocks left to dispatch.
    pub held_item: Option<usize>,
    /// Parts that a poll has shown finished and that are not yet processed.
    pub finished: Vec<(TaskId, Finish)>,
    /// Completions not yet added to the shared count, which it updates only when idle.
    pub unpublished_count: usize,
    pub backlog: Vec<TaskId>,
    pub has_dispatched: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum SchedulerPhase {
    #[default]
    Dispatching,
    Leaving,
    Leading,
    Exited,
}

/// Generates the actions of the scheduler `thread`, whose agent index is `agent`.
pub(super) struct Scheduler<'a> {
    pub run: &'a Run<'a>,
    pub machine: &'a Machine,
    pub program: &'a Program,
    pub rules: &'a dyn Rules,
    pub thread: SchedulerId,
    pub agent: usize,
}

impl<'a> Scheduler<'a> {
    pub fn new(run: &'a Run, thread: SchedulerId) -> Self {
        let (machine, agent) = (&run.scenario.machine, FIRST_SCHEDULER + thread.0 as usize);
        Self { run, machine, program: &run.program, rules: run.rules, thread, agent }
    }

    pub fn add_actions(&self, actions: &mut Actions) {
        use SchedulerPhase::*;
        let SchedulerState { phase, backlog, .. } = actions.state.scheduler(self.thread);
        match phase {
            Dispatching => self.add_dispatching_actions(actions),
            Leaving if !backlog.is_empty() => self.add_drain_actions(DrainPoint::Exit, actions),
            Leaving => self.add_arrival_action(actions),
            Leading => self.add_leader_action(actions),
            Exited => {}
        }
    }

    /// A sequence in progress excludes all other actions. Otherwise every action is enabled.
    fn add_dispatching_actions(&self, actions: &mut Actions) {
        let (state, scheduler) = (actions.state, actions.state.scheduler(self.thread));
        if self.run.add_retry_action(self.agent, Some(self.thread), actions) {
            return;
        }
        if let Some(index) = scheduler.held_item {
            return self.add_held_item_actions(index, actions);
        }
        let (allocator, requests) = (self.create_allocator(state), self.list_gang_requests(state));
        let forced = state.gang.list_forced_ops(allocator, &requests);
        if !forced.is_empty() {
            return self.add_gang_actions(forced, actions);
        }
        if scheduler.backlog.len() >= self.machine.backlog as usize {
            return self.add_drain_actions(DrainPoint::Full, actions);
        }
        if scheduler.finished.is_empty() {
            self.add_idle_actions(actions);
        } else {
            self.add_finish_actions(actions);
            if self.rules.completes_at_once() {
                return;
            }
        }
        self.add_poll_actions(actions);
        self.add_gang_actions(state.gang.list_optional_ops(allocator, &requests), actions);
        self.add_pop_actions(actions);
    }

    /// These are enabled even if there is work, because stale reads can hide it.
    fn add_idle_actions(&self, actions: &mut Actions) {
        let (&Self { rules, thread, agent, .. }, state) = (self, actions.state);
        if state.scheduler(thread).unpublished_count > 0 {
            actions.add(agent, true, |state, _| state.publish_count(thread));
        }
        if !state.scheduler(thread).backlog.is_empty() {
            self.add_drain_actions(DrainPoint::Idle, actions);
        }
        let sealed = state.orchestrator == Orchestrator::Sealed;
        let all_counted = state.completed_count >= state.tasks.submitted_count();
        let mut owned_cores = self.create_allocator(state).list_owned_cores();
        let has_claim = owned_cores.any(|(_, core)| core.claimed_task().is_some());
        let fails = state.barrier.has_failed() && (!has_claim || rules.error_ends(Wait::Muster));
        if rules.may_leave(sealed, all_counted) || fails {
            actions.add(agent, true, |state, events| {
                state.publish_count(thread);
                state.gang.remove_scheduler(thread, &mut state.cores, rules, events);
                state.scheduler_mut(thread).phase = SchedulerPhase::Leaving;
            });
        }
    }

    /// A scheduler that may elide can also release, as it does after a stale read of the seal.
    fn add_drain_actions(&self, point: DrainPoint, actions: &mut Actions) {
        let (thread, drain_point) = (self.thread, Some(point));
        let sealed = actions.state.orchestrator == Orchestrator::Sealed;
        let elides = self.machine.release == Release::Elide && self.rules.may_elide(sealed);
        if elides {
            actions.add(self.agent, true, |state, events| {
                state.scheduler_mut(thread).backlog.clear();
                events.push(Event::Elide { thread, drain_point });
            });
        }
        actions.add(self.agent, !elides, |state, events| {
            let backlog = std::mem::take(&mut state.scheduler_mut(thread).backlog);
            state.rings.release_tasks(|task| backlog.contains(&task));
            events.extend(backlog.iter().map(|&task| Event::Release { thread, task, drain_point }));
        });
    }

    fn add_arrival_action(&self, actions: &mut Actions) {
        let thread = self.thread;
        actions.add(self.agent, true, |state, events| {
            let owned_cores = state.cores.iter_mut().filter(|core| core.thread == thread);
            owned_cores.for_each(CoreState::request_exit);
            let mut phase = SchedulerPhase::Exited;
            if self.rules.arrives(state.scheduler(thread).has_dispatched) {
                events.push(Event::Arrive { thread });
                if self.rules.leads(state.barrier.record_arrival(), self.machine.schedulers) {
                    phase = SchedulerPhase::Leading;
                }
            }
            *state.scheduler_mut(thread) = SchedulerState { phase, ..SchedulerState::default() };
        });
    }

    fn add_leader_action(&self, actions: &mut Actions) {
        actions.add(self.agent, true, |state, events| {
            state.barrier.decide_outcome();
            if let Some(finale) = self.rules.finale(state.barrier.has_failed()) {
                // A close and a settle have the same effect on the rings.
                let is_complete = |task| state.tasks.is_complete(self.program.find_index(task));
                state.rings.release_tasks(is_complete);
                events.push(match finale {
                    Finale::Close => Event::Close { thread: self.thread },
                    Finale::Settle => Event::Settle { thread: self.thread },
                });
            }
            state.barrier.is_finalized = true;
            state.scheduler_mut(self.thread).phase = SchedulerPhase::Exited;
        });
    }
}

impl RunState {
    fn publish_count(&mut self, thread: SchedulerId) {
        self.completed_count += std::mem::take(&mut self.scheduler_mut(thread).unpublished_count);
    }
}
