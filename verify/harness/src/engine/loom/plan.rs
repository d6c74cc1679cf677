//! The steps of a run that loom interleaves, and one execution of them.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use corosensei::stack::DefaultStack;
use twinslot_instrument::runtime::{Agent, InstrumentedRuntime};
use twinslot_instrument::{Evidence, Variant};
use twinslot_memory::StepStatus;
use twinslot_trace::{Machine, Scenario};

use super::atomics::Loom;
use crate::engine::execution_log::{ExecutionLog, LoggedBackend};

thread_local! {
static BUILDING_STACK: RefCell<DefaultStack> = RefCell::default();
}

/// An agent in an [`InterleavingPlan`].
#[derive(Clone, Copy, Debug)]
pub enum AgentId {
    /// The orchestrator.
    Orchestrator,
    /// A scheduler.
    Scheduler(u32),
    /// A core, by its index among the enabled cores.
    Core(u32),
    /// The caller, who cancels the run.
    Caller,
}

/// The work of one loom thread. An agent is on at most one thread.
#[derive(Clone, Debug)]
pub enum ThreadPlan {
    /// One step of each of these agents, in order.
    Steps(Vec<AgentId>),
    /// The steps of one agent, until it is idle or done.
    UntilIdle(AgentId),
}

/// The part of a run that loom interleaves.
#[derive(Clone, Debug)]
pub struct InterleavingPlan {
    /// Steps taken in this order before the threads start.
    pub prelude: Vec<AgentId>,
    /// The threads, of which loom allows five.
    pub threads: Vec<ThreadPlan>,
    /// Whether the run is then finished sequentially. Otherwise it is only checked for a hang.
    pub finishes_run: bool,
}

impl InterleavingPlan {
    /// Returns the plan with each agent of `scenario` on its own thread, from the start.
    pub fn for_whole_run(scenario: &Scenario) -> Self {
        let machine = &scenario.machine;
        let agents = [AgentId::Orchestrator].into_iter();
        let agents = agents.chain((0..machine.schedulers).map(AgentId::Scheduler));
        let agents = agents.chain((0..machine.cores()).map(AgentId::Core));
        let agents = agents.chain(scenario.external_faults.may_cancel.then_some(AgentId::Caller));
        Self {
            prelude: Vec::new(),
            threads: agents.map(ThreadPlan::UntilIdle).collect(),
            finishes_run: false,
        }
    }
}

/// The runtime of one execution, and its unfinished agents.
struct Execution {
    runtime: InstrumentedRuntime<LoggedBackend<Loom>>,
    machine: Machine,
    agents: Vec<RefCell<Option<Agent>>>,
}

impl Execution {
    fn find_agent_index(&self, agent: AgentId) -> Option<usize> {
        let (schedulers, cores) = (self.machine.schedulers, self.machine.cores());
        let index = match agent {
            AgentId::Orchestrator => Some(0),
            AgentId::Scheduler(index) => (index < schedulers).then_some(1 + index),
            AgentId::Core(index) => (index < cores).then_some(1 + schedulers + index),
            AgentId::Caller => Some(1 + schedulers + cores),
        };
        index.map(|index| index as usize).filter(|&index| index < self.agents.len())
    }

    /// Runs one step of the agent at `index`, and returns whether it was not idle.
    fn run_step(&self, index: usize) -> bool {
        let mut slot = self.agents[index].borrow_mut();
        let step = slot
            .as_mut()
            .map_or(StepStatus::Idle, |agent| ExecutionLog::run_step(&self.runtime, index, agent));
        slot.take_if(|_| step == StepStatus::Done);
        step != StepStatus::Idle
    }

    fn run_thread(&self, thread: &ThreadPlan) {
        match thread {
            ThreadPlan::Steps(steps) => {
                steps.iter().filter_map(|&agent| self.find_agent_index(agent)).for_each(|index| {
                    self.run_step(index);
                })
            }
            ThreadPlan::UntilIdle(agent) => {
                while self.find_agent_index(*agent).is_some_and(|index| self.run_step(index)) {}
            }
        }
    }

    /// Runs after the threads are joined, so every load reads the newest value.
    fn finish_run(&self, finishes_run: bool) {
        let required = 0..self.find_agent_index(AgentId::Caller).unwrap_or(self.agents.len());
        if finishes_run {
            while required.clone().filter(|&index| self.run_step(index)).count() > 0 {}
        } else if required.clone().any(|index| self.run_step(index)) {
            return;
        }
        let all_done = self.agents[required].iter().all(|agent| agent.borrow().is_none());
        ExecutionLog::with_current(if all_done {
            ExecutionLog::check_final_state
        } else {
            ExecutionLog::record_quiescence
        });
    }
}

/// Returns the evidence, whose coverage and features are those of the interleaved part, and the
/// number of observations at the end of that part.
pub(super) fn execute(
    scenario: &Arc<Scenario>,
    plan: &InterleavingPlan,
    variant: Variant,
) -> (Evidence, usize) {
    ExecutionLog::begin(scenario);
    // The runtime is large and is moved while it is built, which overflows the stack of loom's
    // first thread.
    let execution = BUILDING_STACK.with_borrow_mut(|stack| {
        corosensei::on_stack(stack, || {
            let runtime = InstrumentedRuntime::new(LoggedBackend::default(), scenario, variant);
            let agents = runtime.create_agents().into_iter().map(Some).map(RefCell::new).collect();
            Rc::new(Execution { runtime, machine: scenario.machine, agents })
        })
    });

    execution.run_thread(&ThreadPlan::Steps(plan.prelude.clone()));
    ExecutionLog::with_current(|ExecutionLog { evidence, .. }| {
        (evidence.coverage, evidence.features) = Default::default();
    });
    Loom::set_interleaving(true);
    let spawn = |thread: &ThreadPlan| {
        let (execution, thread) = (Rc::clone(&execution), thread.clone());
        loom::thread::spawn(move || execution.run_thread(&thread))
    };
    let threads: Vec<_> = plan.threads.iter().skip(1).map(spawn).collect();
    plan.threads.iter().take(1).for_each(|thread| execution.run_thread(thread));
    threads.into_iter().for_each(|thread| thread.join().expect("a step catches its own panics"));

    Loom::set_interleaving(false);
    let (Evidence { coverage, features, .. }, observation_count) =
        ExecutionLog::with_current(|log| (log.evidence.clone(), log.observations.len()));
    execution.finish_run(plan.finishes_run);
    let whole_run = ExecutionLog::with_current(|log| std::mem::take(&mut log.evidence));
    (Evidence { coverage, features, ..whole_run }, observation_count)
}
