//! proptest draws graphs, machines and schedules, and shrinks them down to capacities of 1.

use std::cell::RefCell;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};
use twinslot_harness::{Fault, RunOutcome, SimulatedRuntime, Variant};
use twinslot_memory::sim::follow_choices;
use twinslot_model::{Coverage, Transitions};
use twinslot_trace::{Machine, OnFull, Release, Scenario, Shape, Task, Work};

/// A scenario, and a schedule as (agent, operation count, staleness).
type Case = (Scenario, Vec<(u8, u8, u8)>);

prop_compose! {
    fn arbitrary_machine()(
        (clusters, schedulers, vector_cores) in (1..=3_u32, 1..=3_u32, 1..=2_u32),
        (window, backlog, payload_buffers) in (1..=6_u32, 1..=4_u32, 1..=2_u32),
        (rings, queue_slots) in (1..=3_u32, 1..=4_u32),
        fails_when_full in prop::bool::weighted(0.1),
        single_slot in prop::bool::weighted(0.1),
        eager in prop::bool::weighted(0.1),
        wraps in any::<bool>(),
    ) -> Machine {
        Machine {
            clusters, schedulers, vector_cores, window, backlog, payload_buffers, rings, queue_slots,
            on_full: if fails_when_full { OnFull::Fail } else { OnFull::Spill },
            slots: if single_slot { 1 } else { 2 },
            release: if eager { Release::Eager } else { Release::Elide },
            first_token: if wraps { 0x7FFF_FFEF } else { 0 },
            matrix_cores: 1,
..Machine::default()
        }
    }
}

prop_compose! {
    fn arbitrary_work()(
        shape in prop::sample::select(&[Shape::Aiv, Shape::Aiv, Shape::Dummy, Shape::Aic, Shape::Mix]),
        blocks in 1..=3_u32,
        sync_start in prop::bool::weighted(0.3),
        predicate in prop::option::weighted(0.2, any::<bool>()),
    ) -> Work {
        Work { blocks, sync_start, predicate, ..Work::of(shape) }
    }
}

prop_compose! {
    fn arbitrary_case()(
        // proptest shrinks these in order, and a schedule means less on a smaller machine.
        schedule in vec((0..12_u8, 1..20_u8, 0..3_u8), 0..150),
        may_cancel in prop::bool::weighted(0.3),
        graph in vec((vec(any::<Index>(), 0..3), 0..8_u8), 0..8),
        kinds in vec((arbitrary_work(), vec(arbitrary_work(), 0..3), prop::bool::weighted(0.2)), 0..4),
        machine in arbitrary_machine(),
    ) -> Case {
        let mut scenario = Scenario::new(machine, &[]);
        scenario.external_faults.may_cancel = may_cancel;
        for (id, (picks, scope_depth)) in graph.iter().enumerate() {
            let deps = picks.iter().filter(|_| id > 0).map(|pick| pick.index(id) as u32).collect();
            scenario.tasks.push(Task { deps, scope_depth: scope_depth.saturating_sub(5), ..Task::default() });
        }
        // The last tasks get the non-default work, so that a case shrinks to plain tasks first.
        for (task, (work, nodes, is_submission)) in scenario.tasks.iter_mut().rev().zip(kinds) {
            let node = |(id, work): (u32, Work)| Task { deps: id.checked_sub(2).into_iter().collect(), work, ..Task::default() };
            task.nodes = (0..).zip(nodes).map(node).filter(|_| is_submission).collect();
            task.work = if task.nodes.is_empty() { work } else { Work::default() };
        }
        (scenario, schedule)
    }
}

/// The coverage of all the cases, or the smallest that fails.
fn check(variant: Variant) -> Result<Coverage, Box<Case>> {
    let config = Config {
        cases: 3_000,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        max_shrink_iters: 20_000,
        ..Config::default()
    };
    let coverage = RefCell::new(Coverage::default());
    let result = TestRunner::new(config).run(&arbitrary_case(), |(scenario, schedule)| {
        let program = SimulatedRuntime::new(&scenario, variant);
        prop_assert_eq!(
            program.classify_run(&follow_choices(&program, &schedule)),
            RunOutcome::Clean
        );
        coverage.borrow_mut().merge(&program.coverage());
        Ok(())
    });
    match result {
        Ok(()) => Ok(coverage.into_inner()),
        Err(TestError::Fail(_, smallest)) => Err(smallest.into()),
        Err(TestError::Abort(why)) => panic!("{why}"),
    }
}

#[test]
fn arbitrary_cases_conform() {
    assert_eq!(check(Variant::SHIPPED).unwrap().reached_transitions(), Transitions::all());
}

#[test]
fn failing_case_shrinks_to_unit_capacities() {
    let (scenario, schedule) =
        *check(Fault::find_by_name("signal-before-payload").unwrap().variant).unwrap_err();
    let smallest = Scenario::new(
        Machine { matrix_cores: 1, window: 1, backlog: 1, queue_slots: 1, ..Machine::default() },
        &[&[]],
    );
    assert_eq!((scenario, schedule), (smallest, Vec::new()));
}
