//! A complete run of the orchestrator, the schedulers and the cores. No dispatch policy is fixed:
//! any ready task may go to any available core at any time.

mod completion;
mod dispatch;
mod orchestrator;
mod routing;
mod scheduler;

use twinslot_explore::AGENTS_MAX;
use twinslot_trace::{Event, Header, KernelBehavior, Scenario, SchedulerId, code};

use self::orchestrator::Orchestrator;
use self::scheduler::{Scheduler, SchedulerState};
use super::barrier::Barrier;
use super::core_state::CoreState;
use super::gang::GangReservation;
use super::ring::Rings;
use super::tasks::TaskTable;
use super::{Action, ActionList, Mechanism, Rules, core_allocator};
use crate::program::Program;

/// The mechanism that runs a scenario under given rules.
#[derive(Clone)]
pub struct Run<'a> {
    scenario: &'a Scenario,
    program: Program,
    rules: &'a dyn Rules,
}

/// The state of a [`Run`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RunState {
    orchestrator: Orchestrator,
    tasks: TaskTable,
    rings: Rings,
    /// The shared completion count, which the schedulers update when idle.
    completed_count: usize,
    schedulers: Vec<SchedulerState>,
    cores: Vec<CoreState>,
    gang: GangReservation,
    barrier: Barrier,
    has_ended: bool,
}

impl RunState {
    fn scheduler(&self, thread: SchedulerId) -> &SchedulerState {
        &self.schedulers[thread.0 as usize]
    }

    fn scheduler_mut(&mut self, thread: SchedulerId) -> &mut SchedulerState {
        &mut self.schedulers[thread.0 as usize]
    }
}

// The agent order is: the orchestrator, the caller, the schedulers, the cores.
const ORCHESTRATOR: usize = 0;
const CALLER: usize = 1;
const FIRST_SCHEDULER: usize = 2;

type Actions<'a> = ActionList<'a, RunState>;

impl<'a> Run<'a> {
    /// Models a valid `scenario`. Returns `None` if it has a lost write, which needs a memory
    /// model, or more than the 32 agents that the search supports.
    pub fn new(scenario: &'a Scenario, rules: &'a dyn Rules) -> Option<Self> {
        let machine = &scenario.machine;
        let agent_count = FIRST_SCHEDULER + (machine.schedulers + machine.cores()) as usize;
        (scenario.external_faults.lost_write.is_none() && agent_count <= AGENTS_MAX).then(|| Self {
            scenario,
            program: Program::from_scenario(scenario),
            rules,
        })
    }

    fn add_caller_actions(&self, actions: &mut Actions) {
        let RunState { orchestrator, cores, barrier, has_ended, .. } = actions.state;
        match barrier.outcome() {
            None if self.scenario.external_faults.may_cancel => {
                actions.add(CALLER, false, |state, events| {
                    state.barrier.latch_error(code::CANCELLED, None, events)
                });
            }
            Some(status)
                if !has_ended
                    && barrier.is_finalized
                    && matches!(orchestrator, Orchestrator::Sealed | Orchestrator::Stopped)
                    && cores.iter().all(CoreState::has_exited) =>
            {
                actions.add(CALLER, true, |state, events| {
                    state.has_ended = true;
                    events.push(Event::End { status });
                });
            }
            _ => {}
        }
    }

    fn add_core_actions(&self, index: usize, actions: &mut Actions) {
        let agent = FIRST_SCHEDULER + actions.state.schedulers.len() + index;
        let core = &actions.state.cores[index];
        match core.running_task().map(|task| self.program[self.program.find_index(task)].kernel) {
            Some(KernelBehavior::NeverReturns) => {}
            Some(KernelBehavior::Panics) => actions.add(agent, true, |state, events| {
                state.barrier.latch_error(code::KERNEL_PANICKED, Some(core.thread), events);
                state.cores[index].halt();
            }),
            Some(KernelBehavior::Returns) | None => {
                for age in core.list_core_ages() {
                    actions.add(agent, age == 0, |state, events| {
                        state.cores[index].step_core(age, self.rules, events)
                    });
                }
            }
        }
    }
}

impl Mechanism for Run<'_> {
    type State = RunState;

    fn build_header(&self) -> Header {
        Header::from_machine(&self.scenario.machine)
    }

    fn initial_state(&self) -> RunState {
        let machine = &self.scenario.machine;
        RunState {
            orchestrator: Orchestrator::BetweenTasks,
            tasks: TaskTable::default(),
            rings: Rings::default(),
            completed_count: 0,
            schedulers: vec![SchedulerState::default(); machine.schedulers as usize],
            cores: core_allocator::create_cores(machine),
            gang: GangReservation::new(machine.schedulers),
            barrier: Barrier::default(),
            has_ended: false,
        }
    }

    fn list_actions(&self, state: &RunState) -> Vec<Action<RunState>> {
        let mut actions = ActionList::new(state);
        self.add_orchestrator_actions(&mut actions);
        for thread in (0..self.scenario.machine.schedulers).map(SchedulerId) {
            Scheduler::new(self, thread).add_actions(&mut actions);
        }
        (0..state.cores.len()).for_each(|index| self.add_core_actions(index, &mut actions));
        self.add_caller_actions(&mut actions);
        actions.enabled
    }

    fn is_finished(&self, state: &RunState) -> bool {
        state.has_ended
    }
}
