//! Every named scenario.

mod capacities;
mod components;
mod drivers;
mod handshakes;
mod shapes;
mod whole_runs;

use twinslot_model::Transition::*;
use twinslot_model::{Transition, Transitions};
use twinslot_trace::{KernelBehavior, Machine, OnFull, Scenario, Shape, Task, Work};

use super::{NamedScenario, Source};
use crate::engine::Subject;
use crate::engine::loom::AgentId::{Caller, Core, Orchestrator, Scheduler};
use crate::engine::loom::ThreadPlan::{Steps, UntilIdle};
use crate::engine::loom::{AgentId, InterleavingPlan, ThreadPlan};
use twinslot_instrument::Engine::{self, Loom, Model, Search, Shuttle, Sim, Threads};

/// What generated graphs must reach on a given machine, whose capacities they rarely fill.
pub(super) const GENERATED_GRAPH_TRANSITIONS: Transitions =
    enumset::enum_set_union!(Transition::CASES, Transition::Close, Transition::Settle);

/// Builds a machine of `scheduler_count` schedulers with one core each.
fn build_machine(scheduler_count: u32) -> Machine {
    Machine { clusters: scheduler_count, schedulers: scheduler_count, ..Machine::default() }
}

fn independent_tasks(machine: Machine, task_count: usize) -> Scenario {
    Scenario::new(machine, &vec![&[][..]; task_count])
}

/// Builds a scenario with a task for each (producers, work).
fn build_scenario(machine: Machine, tasks: &[(&[u32], Work)]) -> Scenario {
    let task =
        |&(deps, work): &(&[u32], Work)| Task { deps: deps.to_vec(), work, ..Task::default() };
    Scenario { tasks: tasks.iter().map(task).collect(), ..Scenario::new(machine, &[]) }
}

const AIV: Work = Work::of(Shape::Aiv);

fn build_component(scenario: Scenario, prelude: &[AgentId], threads: Vec<ThreadPlan>) -> Subject {
    Subject::Component(
        scenario,
        InterleavingPlan { prelude: prelude.to_vec(), threads, finishes_run: true },
    )
}

fn standard_scenario(
    name: &'static str,
    description: &'static str,
    engines: &'static [Engine],
    source: impl Into<Source>,
    required_transitions: Transitions,
) -> NamedScenario {
    NamedScenario {
        name,
        description,
        source: source.into(),
        engines,
        is_standard: true,
        is_quick: true,
        required_transitions,
    }
}

fn deep_scenario(
    name: &'static str,
    description: &'static str,
    engines: &'static [Engine],
    source: impl Into<Source>,
    required_transitions: Transitions,
) -> NamedScenario {
    NamedScenario {
        is_standard: false,
        is_quick: false,
        ..standard_scenario(name, description, engines, source, required_transitions)
    }
}

fn mark_slow(named: NamedScenario) -> NamedScenario {
    NamedScenario { is_quick: false, ..named }
}

/// Returns every named scenario.
pub fn list_scenarios() -> Vec<NamedScenario> {
    let generated = standard_scenario(
        "random",
        "a machine, a graph, kernel durations and external faults from each seed",
        &[Sim, Shuttle, Threads],
        Source::Generated(None),
        Transitions::all(),
    );
    let smoke = standard_scenario(
        "smoke",
        "the first seeds of `random`, ahead of the longer searches",
        &[Sim],
        Source::Generated(None),
        Transition::CASES | Close | Settle,
    );
    let groups = [
        handshakes::list_scenarios(),
        whole_runs::list_scenarios(),
        shapes::list_scenarios(),
        drivers::list_scenarios(),
        components::list_scenarios(),
        capacities::list_scenarios(),
    ];
    let accelerator = |name, machine| {
        let description = "the named machine, with a graph and external faults from each seed";
        deep_scenario(
            name,
            description,
            &[Sim, Shuttle, Threads],
            Source::Generated(Some(machine)),
            GENERATED_GRAPH_TRANSITIONS,
        )
    };
    let sampled = vec![
        mark_slow(generated),
        accelerator("a2a3", Machine::a2a3()),
        accelerator("a5", Machine::a5()),
    ];
    [vec![smoke], groups.concat(), sampled].concat()
}
