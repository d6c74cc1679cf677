//! The trace of every failure replays to the same verdict.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;

use twinslot_harness::EngineExt;
use twinslot_harness::engine::{RunContext, Stop, Subject, select_backend};
use twinslot_harness::suite::{NamedScenario, Source, list_scenarios};
use twinslot_harness::{
    Campaign, Engine, Failure, Fault, QueueDesign, RerunOutcome, Variant, generate_scenario,
    list_required_features, rerun, shrink,
};
use twinslot_model::conformance::TraceVerdict;
use twinslot_model::mechanism::Rules;
use twinslot_model::{Limits, Parts, Property, Violation};
use twinslot_trace::{Expectation, Machine, Scenario, SchedulerId, Task, UnboundedWorkload, Work};

use crate::{replay, run_campaign, select_named_checks};

const STATE_COUNT_MAX: u64 = 1_000;
const LOOM_EXECUTION_COUNT_MAX: u64 = 30;
const SEED_COUNT: u64 = 4;

/// Returns the first failure that a short check of `named` finds, as it was found.
fn find_failure(named: &NamedScenario, engine: Engine, variant: Variant) -> Option<Failure> {
    let backend = select_backend(engine);
    (0..if engine.is_sampler() { SEED_COUNT } else { 1 }).find_map(|seed| {
        let subject = match &named.source {
            Source::Fixed(subject) => backend.adapt_subject(Subject::clone(subject)),
            Source::Generated(None) if engine.is_sampler() => {
                Subject::Whole(generate_scenario(seed))
            }
            Source::Generated(_) => return None,
        };
        let features = list_required_features(subject.scenario(), &variant);
        let count_max =
            if engine == Engine::Loom { LOOM_EXECUTION_COUNT_MAX } else { STATE_COUNT_MAX };
        let context = RunContext { variant, limits: &Limits::with_max_states(count_max), seed };
        let is_supported = features.is_subset(backend.capabilities().features);
        match is_supported.then(|| backend.run_check(&subject, &context))?.stop? {
            Stop::Violated(failure) => Some(*failure),
            Stop::CutShort(_) | Stop::Vacuous(_) => None,
        }
    })
}

/// Checks the trace as that of a real bug in `variant`, which is not yet fixed.
fn assert_reproduces_as_bug(failure: &Failure, variant: Variant, context: &str) {
    let recording = failure.to_recording(None);
    assert_eq!(recording.expect, Expectation::Fixed, "{context}");
    match rerun(&recording, failure.engine, variant, Default::default()).outcome {
        RerunOutcome::Violated(again) => {
            assert_eq!(again.violation.property, failure.violation.property, "{context}");
        }
        other => panic!("{context}: {other:?}"),
    }
}

fn assert_every_failure_reproduces(engine: Engine) {
    let mut properties = BTreeSet::new();
    for fault in Fault::list_all().filter(|fault| !fault.is_benign) {
        for named in list_scenarios() {
            let Some(failure) = find_failure(&named, engine, fault.variant) else { continue };
            let context = format!("{} in {}: {}", fault.name, named.name, failure.violation);
            let replayed = replay(&failure.to_trace(Some(fault.name)), false);
            let property = replayed.violation().map(|(_, violation)| violation.property);
            assert_eq!(property, Some(failure.violation.property), "{context}");
            assert!(replayed.is_as_expected(), "{context}");
            assert_reproduces_as_bug(&failure, fault.variant, &context);
            properties.insert(failure.violation.property);
        }
    }
    assert!(properties.len() >= 8 && properties.contains(&Property::Progress), "{properties:?}");
}

#[test]
fn search_failures_reproduce() {
    assert_every_failure_reproduces(Engine::Search);
}

#[test]
fn loom_failures_reproduce() {
    assert_every_failure_reproduces(Engine::Loom);
}

#[test]
fn model_failures_reproduce() {
    assert_every_failure_reproduces(Engine::Model);
}

#[test]
fn sim_failures_reproduce() {
    assert_every_failure_reproduces(Engine::Sim);
}

#[test]
fn shuttle_failures_reproduce() {
    assert_every_failure_reproduces(Engine::Shuttle);
}

#[test]
fn starvation_by_an_endless_stream_reproduces() {
    struct NeverYields;
    impl Rules for NeverYields {
        fn gives_way(&self, _: Parts, _: Parts) -> bool {
            false
        }
    }
    let variant = Variant { model: Some(&NeverYields), ..Variant::SHIPPED };
    let failure =
        run_campaign(variant, &select_named_checks(&["sync-stream-pending"], &[])).failure.unwrap();
    assert_eq!(failure.violation.property, Property::Progress);
    assert_eq!(failure.scenario.unbounded_workload, Some(UnboundedWorkload::Stream));
    assert_reproduces_as_bug(&failure, variant, "sync-stream");

    let fixed = replay(&failure.to_trace(None), false);
    assert!(fixed.conformance.violation.is_none(), "{:?}", fixed.conformance.violation);
    assert_eq!(fixed.verdict(), TraceVerdict::Conforms);
}

#[test]
fn unscheduled_threads_failure_never_conforms() {
    let variant = Fault::find_by_name("no-case-a").unwrap().variant;
    let mut failure =
        run_campaign(variant, &select_named_checks(&["handshake"], &[Engine::Search]))
            .failure
            .unwrap();
    (failure.engine, failure.schedule, failure.violation) =
        (Engine::Threads, Vec::new(), Violation::hang());
    let trace = String::from_utf8(failure.to_trace(None)).unwrap();
    let replayed = replay(trace.as_bytes(), false);
    assert_eq!(replayed.violation().map(|(_, it)| it.property), Some(Property::Progress));
    assert!(!replayed.is_as_expected());

    let declared_fixed = trace.replace(r#"{"violated":"progress"}"#, r#""fixed""#);
    assert_eq!(replay(declared_fixed.as_bytes(), false).verdict(), TraceVerdict::Unfinished);
}

#[test]
fn sync_start_task_excuses_lock_freedom_only_while_it_gathers() {
    let machine = Machine { clusters: 2, schedulers: 2, slots: 1, ..Machine::default() };
    let search = |variant, last_task: &Task| {
        let mut scenario = Scenario::new(machine, &[&[], &[]]);
        scenario.tasks[0].work.blocks = 2;
        scenario.tasks.push(last_task.clone());
        scenario.external_faults.may_freeze = Some(SchedulerId(0));
        let context = RunContext { variant, limits: &Limits::with_max_states(60_000), seed: 0 };
        match select_backend(Engine::Search).run_check(&Subject::Whole(scenario), &context).stop {
            Some(Stop::Violated(failure)) => Some(failure.violation.property),
            _ => None,
        }
    };
    let sync_start = Work { sync_start: true, blocks: 2, ..Work::default() };
    let late = Task { deps: vec![0, 1], work: sync_start, ..Task::default() };
    let blocking_queue = Variant { queue: QueueDesign::SequenceRing, ..Variant::SHIPPED };
    assert_eq!(search(blocking_queue, &late), Some(Property::LockFree));
    assert_eq!(search(Variant::SHIPPED, &Task { deps: Vec::new(), ..late }), None);
}

#[test]
fn interrupted_shrinking_returns_a_failure_that_reproduces() {
    let variant = Fault::find_by_name("implied-finish-uncounted").unwrap().variant;
    let campaign = Campaign { variant, ..Campaign::default() };
    let found = campaign
        .run_unshrunk(&select_named_checks(&["a5"], &[Engine::Sim]), |_| {})
        .failure
        .unwrap();
    let limits = Limits::default();
    let smallest = shrink(found.clone(), variant, &limits, |_| {});
    let interrupted =
        shrink(found, variant, &limits, |_| limits.stop_requested.store(true, Relaxed));
    assert!(interrupted.scenario.estimate_cost() > smallest.scenario.estimate_cost());
    assert_reproduces_as_bug(&interrupted, variant, "a5");
}
