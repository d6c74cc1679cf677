//! Every engine detects every fault that it can observe, and the failure replays.

use std::num::NonZeroUsize;
use std::time::Duration;

use twinslot_harness::{
    DetectionResult, Engine, Failure, Fault, QueueDesign, Reporter, RerunMethod, Variant, Verdict,
    detect_fault,
};
use twinslot_model::Property::*;
use twinslot_model::Violation;
use twinslot_model::conformance::UnfinishedReason;
use twinslot_runtime::protocol::{Completion, Finish, Reading, Rules, Slots};

use crate::{replay, run_campaign, select_named_checks};

fn list_faults() -> impl Iterator<Item = &'static Fault> {
    Fault::list_all().filter(|fault| !fault.is_benign)
}

/// The failure is small, and its trace fails with the fault and passes without it.
fn assert_is_regression_test(failure: &Failure, name: &str) {
    let context = format!("{name}: {failure:?}");
    assert!(
        failure.scenario.tasks.len() <= 5 && failure.scenario.machine.schedulers <= 2,
        "{context}"
    );
    let trace = failure.to_trace(Some(name));
    let replayed = replay(&trace, false);
    assert!(replayed.is_as_expected(), "{context}");
    let (_, rerun) = replayed.rerun.unwrap();
    assert_eq!((rerun.mismatch, rerun.method), (None, RerunMethod::Schedule), "{context}");
    // A shrunk scenario may still be too large to exhaust by default.
    let without_fault = replay(&trace, true);
    let reason = without_fault.find_unfinished_reason();
    assert!(without_fault.violation().is_none(), "{context}");
    assert!(matches!(reason, None | Some(UnfinishedReason::SearchCutShort)), "{context}");
}

#[test]
fn standard_suite_records_regression_for_every_fault() {
    for fault in list_faults() {
        let failure = run_campaign(fault.variant, &select_named_checks(&[], &[])).failure;
        assert_is_regression_test(
            &failure.unwrap_or_else(|| panic!("{} is missed", fault.name)),
            fault.name,
        );
    }
}

#[test]
fn every_fault_has_recorded_trace() {
    let directory = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../traces/faults");
    let unrecorded = list_faults()
        .map(|fault| fault.name)
        .filter(|name| !directory.join(format!("{name}.jsonl")).exists());
    assert_eq!(unrecorded.collect::<Vec<_>>(), [""; 0]);
}

fn assert_detects(engine: Engine, is_observable: impl Fn(&Fault) -> bool) {
    let is_missed = |fault: &&Fault| {
        !matches!(
            detect_fault(fault.variant, engine, NonZeroUsize::MIN, Duration::MAX),
            DetectionResult::Caught(..)
        )
    };
    let missed = list_faults().filter(|fault| is_observable(fault)).filter(is_missed);
    assert_eq!(missed.map(|fault| fault.name).collect::<Vec<_>>(), [""; 0], "on {engine}");
}

/// Only the simulator takes a stall report from a quiescent machine.
fn needs_no_report(fault: &Fault) -> bool {
    fault.variant.reporter == Reporter::Shipped
}

#[test]
fn simulator_detects_every_fault() {
    assert_detects(Engine::Sim, |_| true);
}

#[test]
fn search_detects_every_scheduler_fault() {
    assert_detects(Engine::Search, needs_no_report);
}

/// shuttle switches only at atomics, and `ack-before-copy` is a race on a plain cell.
#[test]
fn shuttle_detects_non_memory_faults() {
    assert_detects(Engine::Shuttle, |fault| {
        needs_no_report(fault)
            && !fault.variant.weakens_ordering()
            && fault.name != "ack-before-copy"
    });
}

#[test]
fn loom_detects_ordering_handshake_and_barrier_faults() {
    assert_detects(Engine::Loom, |fault| {
        fault.variant.weakens_ordering()
            || [
                "no-ack-wait",
                "d-clears-state",
                "no-case-a",
                "elide-before-seal",
                "elide-without-settle",
                "barrier-absentee",
            ]
            .contains(&fault.name)
    });
}

#[test]
fn model_detects_every_faulty_rule() {
    assert_detects(Engine::Model, |fault| fault.variant.model.is_some());
}

#[test]
fn faults_never_run_on_real_threads() {
    for fault in list_faults() {
        assert!(
            run_campaign(fault.variant, &select_named_checks(&[], &[Engine::Threads]))
                .checks
                .is_empty()
        );
    }
}

/// Runs only the quick checks and the model, since the whole suite for each would take minutes.
#[test]
fn benign_variants_pass() {
    let mut checks = select_named_checks(&[], &[]);
    checks.retain(|check| {
        check.has_priority || check.engine == Engine::Model || check.name == "histories-2"
    });
    for fault in Fault::list_all().filter(|fault| fault.is_benign) {
        let report = run_campaign(fault.variant, &checks);
        assert_eq!(report.verdict(), Verdict::Holds, "{}: {report:#?}", fault.name);
    }
}

#[test]
fn sequence_ring_is_not_lock_free() {
    let variant = Variant { queue: QueueDesign::SequenceRing, ..Variant::SHIPPED };
    let failure = run_campaign(variant, &select_named_checks(&["frozen"], &[])).failure.unwrap();
    assert_eq!(failure.violation.property, LockFree, "{failure:?}");
    assert!(
        run_campaign(variant, &select_named_checks(&["blocks", "whole-2x2"], &[Engine::Search]))
            .failure
            .is_none()
    );
}

/// Returns the violation that each engine that runs the implementation reports for `rules`.
fn find_violations(rules: &'static (dyn Rules + Sync)) -> [Violation; 4] {
    [Engine::Search, Engine::Loom, Engine::Sim, Engine::Shuttle].map(|engine| {
        let variant = Variant { rules: Some(rules), ..Variant::SHIPPED };
        let report = run_campaign(variant, &select_named_checks(&["whole-1x1"], &[engine]));
        report.failure.unwrap_or_else(|| panic!("{engine} misses it")).violation
    })
}

#[test]
fn busy_scheduler_without_progress_is_livelock() {
    struct NeverCompletes;
    impl Rules for NeverCompletes {
        fn complete(&self, slots: Slots, _: Reading) -> Completion {
            Completion {
                implied: None,
                shown: None,
                slots: Slots { reserved: !slots.reserved, ..slots },
            }
        }
    }
    assert_eq!(find_violations(&NeverCompletes), [(); 4].map(|()| Violation::livelock()));
}

#[test]
fn scheduler_panic_is_reported_as_violation() {
    struct Panics;
    impl Rules for Panics {
        fn count(&self, _: Finish, _: bool) -> u32 {
            panic!("miscounted")
        }
    }
    let expected = Violation::new(NoPanic, "scheduler 0 panics: miscounted");
    assert_eq!(find_violations(&Panics), [(); 4].map(|()| expected.clone()));
}
