//! The oracle rejects a run that does not match its scenario.

use twinslot_model::Property::{self, *};
use twinslot_model::mechanism::Mechanism;
use twinslot_model::{
    Monitor, ScenarioOracle, SubmissionState, generate_scenario, run_random_walk,
};
use twinslot_trace::{Event, KernelBehavior, Machine, OnFull, Scenario, Shape, Work};

use crate::fixtures::build_run;
use crate::shorthand::{format_layers, parse_trace};

/// Returns the index and the property of the first event that only the oracle rejects.
fn find_rejection(
    scenario: &Scenario,
    mut monitor: Monitor,
    events: &[Event],
) -> Option<(usize, Property)> {
    let (oracle, mut state) = (ScenarioOracle::new(scenario), SubmissionState::default());
    events.iter().enumerate().find_map(|(index, event)| {
        monitor.observe_event(event).unwrap();
        Some((index, oracle.check_event(&mut state, &monitor, event).err()?.property))
    })
}

/// `expected` is the property that the last of `events` violates, if any.
fn assert_result(scenario: &Scenario, events: &str, expected: Option<Property>) {
    let (monitor, parsed) = parse_trace(&format_layers("cores graph scopes"), events);
    let expected = expected.map(|property| (parsed.len() - 1, property));
    assert_eq!(find_rejection(scenario, monitor, &parsed), expected, "{events}");
}

fn build_chain() -> Scenario {
    Scenario::new(Machine { clusters: 2, schedulers: 2, ..Machine::default() }, &[&[], &[0]])
}

#[test]
fn model_runs_are_accepted() {
    for seed in 0..300 {
        let scenario = generate_scenario(seed);
        let run = build_run(&scenario);
        let events = run_random_walk(&run, seed, 1_000_000);
        let actual = find_rejection(&scenario, Monitor::new(&run.build_header()), &events);
        assert_eq!(actual, None, "{seed}");
    }
}

#[test]
fn submission_must_match_scenario() {
    for (events, expected) in [
        ("submit 0; submit 1 deps=[0]; seal", None),
        ("submit 0; submit 1", Some(DepsFirst)),
        ("submit 1", Some(RunOnce)),
        ("submit 0 blocks=2", Some(RunOnce)),
        ("submit 0 shape=\"dummy\"", Some(RunOnce)),
        ("submit 0 sync_start=true", Some(RunOnce)),
        ("submit 0 predicate=false", Some(RunOnce)),
        ("submit 0; submit 1 deps=[0]; submit 2", Some(RunOnce)),
        ("scope-begin; submit 0", Some(NoEarlyReuse)),
        ("submit 0; seal", Some(SealIsFinal)),
        ("submit 0; complete 0 0 skipped=true", Some(CompleteAfterFinish)),
    ] {
        assert_result(&build_chain(), events, expected);
    }
}

#[test]
fn error_requires_cause_in_scenario() {
    type AddCause = fn(&mut Scenario);
    let causes: [(i32, AddCause); 6] = [
        (5, |scenario| scenario.tasks[1].work = Work::of(Shape::Aic)),
        (7, |scenario| {
            scenario.tasks[1].work = Work { sync_start: true, blocks: 3, ..Work::default() }
        }),
        (9, |scenario| scenario.external_faults.orchestrator_fails_after = Some(1)),
        (104, |scenario| scenario.machine.on_full = OnFull::Fail),
        (110, |scenario| scenario.tasks[0].kernel = KernelBehavior::Panics),
        (111, |scenario| scenario.external_faults.may_cancel = true),
    ];
    for (caused_code, add_cause) in causes {
        let mut scenario = build_chain();
        add_cause(&mut scenario);
        for code in [5, 7, 9, 104, 110, 111, 12345] {
            let events = format!("submit 0; dispatch 0 2 7 0; ack 2 7 0; error {code}");
            assert_result(&scenario, &events, (code != caused_code).then_some(HonestStatus));
        }
    }
}

#[test]
fn ignored_scenario_cause_is_rejected() {
    let mut scenario = build_chain();
    scenario.tasks[0].kernel = KernelBehavior::Panics;
    assert_result(&scenario, "RAN", Some(CompleteAfterFinish));
    scenario.tasks[0].work.predicate = Some(false);
    assert_result(&scenario, "submit 0; complete 0 0 skipped=true", None);
    assert_result(&scenario, "submit 0; dispatch 0 2 7 0", Some(RunOnce));
    scenario.tasks[0].work = Work::of(Shape::Aic);
    assert_result(&scenario, "submit 0 shape=\"aic\"", Some(HonestStatus));
}
