//! Search assertions and scenario builders.

use twinslot_model::mechanism::{Mechanism, RightRules, Run, Stream};
use twinslot_model::{
    Counterexample, Coverage, Limits, SearchOutcome, Violation, explore_mechanism, list_path_events,
};
use twinslot_trace::{Machine, OnFull, Release, Scenario, Shape, Task, Work};

pub const AIV: Work = Work::of(Shape::Aiv);
pub const AIC: Work = Work::of(Shape::Aic);
pub const DUMMY: Work = Work::of(Shape::Dummy);
/// The matrix core and one vector core.
pub const PAIR: Work = Work { kernels: Some([0, 0, -1]), ..AIV };
pub const SYNC_AIV: Work = with_sync_start(1, AIV);
/// A sync-start task that needs two vector cores.
pub const WIDE_SYNC: Work = with_sync_start(2, AIV);

/// One scheduler with one vector core.
pub const ONE_CORE: Machine = Machine {
    clusters: 1,
    schedulers: 1,
    matrix_cores: 0,
    vector_cores: 1,
    rings: 1,
    window: 16_384,
    node_slots: 65_536,
    queue_slots: Machine::QUEUE_SLOTS_MAX,
    on_full: OnFull::Spill,
    backlog: 256,
    slots: 2,
    serial: false,
    payload_buffers: 1,
    release: Release::Elide,
    first_token: 0,
};
/// One scheduler with a matrix core and a vector core.
pub const MIXED_CORES: Machine = Machine { matrix_cores: 1, ..ONE_CORE };
/// Two schedulers with a vector core each.
pub const TWO_SCHEDULERS: Machine = Machine { clusters: 2, schedulers: 2, ..ONE_CORE };

/// Asserts that every state satisfies the properties. Returns the state count and the coverage.
pub fn verify_model(mechanism: &impl Mechanism) -> (u64, Coverage) {
    let (result, coverage) = explore_mechanism(mechanism, &Limits::with_max_states(1_500_000));
    if let SearchOutcome::Failed(found) = &result.outcome {
        panic!("{}, after {:#?}", found.failure, list_path_events(mechanism, &found.path));
    }
    assert!(matches!(result.outcome, SearchOutcome::Exhausted), "{:?}", result.outcome);
    (result.state_count, coverage)
}

pub fn find_counterexample(mechanism: &impl Mechanism) -> Counterexample<Violation> {
    match explore_mechanism(mechanism, &Limits::default()).0.outcome {
        SearchOutcome::Failed(found) => found,
        other => panic!("{other:?}"),
    }
}

pub fn find_violation(mechanism: &impl Mechanism) -> Violation {
    find_counterexample(mechanism).failure
}

pub fn build_run(scenario: &Scenario) -> Run<'_> {
    Run::new(scenario, &RightRules).unwrap()
}

pub fn build_stream(machine: Machine, work: Work) -> Stream<'static> {
    Stream::new(machine, work, &RightRules).unwrap()
}

pub fn with_blocks(blocks: u32, work: Work) -> Work {
    Work { blocks, ..work }
}

pub const fn with_sync_start(blocks: u32, work: Work) -> Work {
    Work { blocks, sync_start: true, ..work }
}

pub fn build_task(work: Work, deps: &[u32]) -> Task {
    Task { work, deps: deps.to_vec(), ..Task::default() }
}

pub fn build_definition(nodes: &[Task], deps: &[u32]) -> Task {
    Task { nodes: nodes.to_vec(), deps: deps.to_vec(), ..Task::default() }
}

pub fn build_scenario(machine: Machine, tasks: &[Task]) -> Scenario {
    let scenario = Scenario { tasks: tasks.to_vec(), ..Scenario::new(machine, &[]) };
    scenario.validate().unwrap();
    scenario
}

/// Builds a scenario of tasks with no edges.
pub fn build_flat(machine: Machine, works: &[Work]) -> Scenario {
    build_scenario(machine, &Vec::from_iter(works.iter().map(|&work| build_task(work, &[]))))
}
