//! The lifecycle of a bug that is not in the catalogue: found, recorded, fixed and reintroduced.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use twinslot_harness::{
    Engine, Fault, MismatchCause, Rerun, RerunMethod, RerunOutcome, SiteChange, Variant,
};
use twinslot_model::Property;
use twinslot_model::conformance::{TraceVerdict, UnfinishedReason};
use twinslot_runtime::protocol::{Completion, Reading, Rules, Site, Slots};
use twinslot_trace::{
    CoreId, Expectation, KernelBehavior, LostWrite, Machine, Reader, Recording, RegisterWrite,
    RunUntil, Scenario, SchedulerId, Token,
};

use crate::{replay, run_campaign, select_named_checks};

/// Promoting the pending task in case D frees its reservation too.
struct FreesEarly;

impl Rules for FreesEarly {
    fn complete(&self, slots: Slots, reading: Reading) -> Completion {
        let mut completion = slots.complete(reading);
        completion.slots.reserved &= completion.shown.is_none();
        completion
    }
}

const BUGGY: Variant = Variant { rules: Some(&FreesEarly), ..Variant::SHIPPED };
const UNRELATED_ACCESSES: &[(Site, SiteChange)] = &[
    (Site::OutcomeRead, SiteChange::AddLoad),
    (Site::CondAck, SiteChange::AddLoad),
    (Site::PushFill, SiteChange::AddLoad),
];

fn rerun(recording: &Recording, variant: Variant) -> Rerun {
    let engine = recording.engine.parse().unwrap();
    twinslot_harness::rerun(recording, engine, variant, Default::default())
}

fn find_violated_property(outcome: &RerunOutcome) -> Option<Property> {
    if let RerunOutcome::Violated(failure) = outcome {
        Some(failure.violation.property)
    } else {
        None
    }
}

#[test]
fn recorded_bug_is_detected_again_after_refactoring() {
    let failure = run_campaign(BUGGY, &select_named_checks(&[], &[Engine::Sim])).failure.unwrap();
    let trace = failure.to_trace(None);
    let mut recording = Reader::new(&trace[..]).unwrap().header().recording.clone().unwrap();
    assert_eq!(recording.expect, Expectation::Fixed);

    // Until the bug is fixed, its trace fails.
    assert_eq!(
        find_violated_property(&rerun(&recording, BUGGY).outcome),
        Some(Property::DispatchAfterAck)
    );

    // With the fix the recorded events are still illegal, and the trace passes.
    let fixed = replay(&trace, false);
    assert!(fixed.conformance.violation.is_some() && fixed.is_as_expected());
    assert!(matches!(fixed.outcome(), Some(RerunOutcome::Exhausted { .. })));

    // The trace still passes when unrelated accesses are added.
    let refactored = Variant { sites: UNRELATED_ACCESSES, ..Variant::SHIPPED };
    assert!(matches!(rerun(&recording, refactored).outcome, RerunOutcome::Exhausted { .. }));

    // When the bug returns, the stored schedule alone reproduces it.
    let regressed = Variant { sites: UNRELATED_ACCESSES, ..BUGGY };
    let again = rerun(&recording, regressed);
    assert_eq!(
        (find_violated_property(&again.outcome), again.mismatch, again.method),
        (Some(Property::DispatchAfterAck), None, RerunMethod::Schedule)
    );

    // With every site renamed, a search of the scenario still does.
    recording.schedule.iter_mut().for_each(|entry| {
        entry.until = RunUntil::Site { name: "renamed".into(), occurrence: 1, age: 0 }
    });
    let again = rerun(&recording, regressed);
    assert_eq!(
        (find_violated_property(&again.outcome), again.mismatch.map(|it| it.cause)),
        (Some(Property::DispatchAfterAck), Some(MismatchCause::UnknownSite))
    );
}

fn build_trace(expect: Expectation, fault: Option<&str>, scenario: Scenario) -> Vec<u8> {
    let mut header = twinslot_trace::Header::from_machine(&scenario.machine);
    header.recording = Some(Recording {
        expect,
        fault: fault.map(Into::into),
        engine: "sim".into(),
        scenario,
        schedule: Vec::new(),
    });
    let mut bytes = Vec::new();
    twinslot_trace::write_trace(&mut bytes, &header, &[]).unwrap();
    bytes
}

#[test]
fn unreproduced_fault_fails_expectation() {
    let too_small = Scenario::new(Machine::default(), &[&[]]);
    let trace = build_trace(
        Expectation::Violated("dispatch-after-ack".into()),
        Some("no-ack-wait"),
        too_small,
    );
    assert!(!replay(&trace, false).is_as_expected());
}

#[test]
fn expected_stall_must_occur() {
    let mut scenario = Scenario::new(Machine::default(), &[&[], &[0]]);
    assert!(
        !replay(&build_trace(Expectation::Stalls, None, scenario.clone()), false).is_as_expected()
    );
    scenario.tasks[0].kernel = KernelBehavior::NeverReturns;
    let stalled = replay(&build_trace(Expectation::Stalls, None, scenario), false);
    assert!(stalled.is_as_expected());
    let Some(RerunOutcome::Stalled(monitor, _)) = stalled.outcome() else { panic!("{stalled:?}") };
    assert_eq!(monitor.list_pending_steps(), ["core 1 must write the fin of token 0 (task 0)"]);
}

#[test]
fn unsearchable_fixed_trace_is_unfinished() {
    let too_large = Scenario::new(Machine { clusters: 40, ..Machine::default() }, &[&[]]);
    let replayed = replay(&build_trace(Expectation::Fixed, None, too_large), false);
    assert_eq!((replayed.verdict(), replayed.is_as_expected()), (TraceVerdict::Unfinished, false));
}

#[test]
fn fixed_ordering_bug_passes_without_its_stale_read() {
    let relaxed = Variant {
        sites: &[(Site::SpillLoad, SiteChange::Weaken(Acquire, Relaxed))],
        ..Variant::SHIPPED
    };
    let trace = run_campaign(relaxed, &select_named_checks(&[], &[Engine::Sim]))
        .failure
        .unwrap()
        .to_trace(None);
    let fixed = replay(&trace, false);
    assert!(fixed.is_as_expected());
    assert!(find_violated_property(&rerun(&fixed.rerun.unwrap().0, relaxed).outcome).is_some());
}

#[test]
fn search_accepts_stall_caused_by_scenario() {
    let mut scenario = Scenario::new(Machine::default(), &[&[], &[]]);
    scenario.tasks[1].kernel = KernelBehavior::NeverReturns;
    let replayed = replay(&build_trace(Expectation::Fixed, None, scenario), false);
    assert!(matches!(replayed.outcome(), Some(RerunOutcome::Exhausted { .. })));
}

#[test]
fn events_without_violation_fail_expectation() {
    let two_tasks = Scenario::new(Machine::default(), &[&[], &[]]);
    let trace = build_trace(
        Expectation::Violated("dispatch-after-ack".into()),
        Some("no-ack-wait"),
        two_tasks,
    );
    let replayed = replay(&trace, false);
    assert_eq!((replayed.verdict(), replayed.is_as_expected()), (TraceVerdict::Violated, false));
}

#[test]
fn model_bug_reproduces_until_model_is_fixed() {
    let buggy = Variant { rules: None, ..Fault::find_by_name("no-ack-wait").unwrap().variant };
    let recording = run_campaign(buggy, &select_named_checks(&[], &[Engine::Model]))
        .failure
        .unwrap()
        .to_recording(None);
    assert!(find_violated_property(&rerun(&recording, buggy).outcome).is_some());
    assert!(find_violated_property(&rerun(&recording, Variant::SHIPPED).outcome).is_none());
}

#[test]
fn fitting_schedule_does_not_replace_an_exhaustive_search() {
    let trace = include_str!("../../../../traces/fixed/false-full-from-a-stale-cell.jsonl");
    let too_large_to_search =
        trace.replace(r#"{"clusters":1,"schedulers":1,"v"#, r#"{"clusters":40,"schedulers":1,"v"#);
    let [searchable, too_large] =
        [trace, &too_large_to_search].map(|it| replay(it.as_bytes(), false));
    assert_eq!(searchable.verdict(), TraceVerdict::Conforms);
    assert_eq!(too_large.find_unfinished_reason(), Some(UnfinishedReason::SearchCutShort));
    assert!(!too_large.is_as_expected());
}

#[test]
fn vacuous_fixed_trace_is_unfinished() {
    let one_task = Scenario::new(Machine::default(), &[&[]]);
    let mut unsent_token = one_task.clone();
    unsent_token.external_faults.lost_write =
        Some(LostWrite { core: CoreId(1), write: RegisterWrite::Fin, token: Token(99) });
    let mut absent_scheduler = one_task;
    absent_scheduler.external_faults.may_freeze = Some(SchedulerId(7));
    for (scenario, expected) in [
        (Scenario::new(Machine::default(), &[]), UnfinishedReason::NothingDispatched),
        (unsent_token, UnfinishedReason::FeatureUnexercised),
        (absent_scheduler, UnfinishedReason::FeatureUnexercised),
    ] {
        let replayed = replay(&build_trace(Expectation::Fixed, None, scenario), false);
        assert_eq!(replayed.find_unfinished_reason(), Some(expected));
        assert!(!replayed.is_as_expected());
    }
}
