//! The shipped scheduler passes the standard suite, and each engine reaches the essential
//! transitions.

use twinslot_harness::EngineExt;
use twinslot_harness::{CheckVerdict, Engine, Report, Variant};
use twinslot_model::Transition::{self, *};

use crate::{run_campaign, select_named_checks};

fn assert_holds(report: &Report) {
    report.assert_holds();
    for check in &report.checks {
        let expected =
            if check.engine.is_sampler() { CheckVerdict::Sampled } else { CheckVerdict::Exhausted };
        assert_eq!(check.verdict, expected, "{}", check.scenario);
    }
}

fn assert_holds_with_coverage(engine: Engine) {
    let report = run_campaign(Variant::SHIPPED, &select_named_checks(&[], &[engine]));
    assert_holds(&report);
    let essential = Transition::CASES | DrainFull | DrainIdle | DrainExit | Close | Settle;
    assert!(report.merge_coverage(engine).reached_transitions().is_superset(essential));
}

#[test]
fn model_holds() {
    assert_holds_with_coverage(Engine::Model);
}

#[test]
fn search_holds() {
    assert_holds_with_coverage(Engine::Search);
}

#[test]
fn loom_holds() {
    assert_holds_with_coverage(Engine::Loom);
}

#[test]
fn simulator_holds() {
    assert_holds_with_coverage(Engine::Sim);
}

#[test]
fn shuttle_holds() {
    assert_holds_with_coverage(Engine::Shuttle);
}

#[test]
fn real_threads_hold() {
    assert_holds(&run_campaign(Variant::SHIPPED, &select_named_checks(&[], &[Engine::Threads])));
}

#[test]
#[cfg_attr(not(loom), ignore = "takes a minute: run it with --ignored, or with --cfg loom")]
fn deep_loom_scenarios_hold() {
    let mut deeper = twinslot_harness::suite::list_scenarios();
    deeper.retain(|named| !named.is_standard && named.engines.contains(&Engine::Loom));
    let names: Vec<_> = deeper.iter().map(|named| named.name).collect();
    assert!(!names.is_empty());
    assert_holds(&run_campaign(Variant::SHIPPED, &select_named_checks(&names, &[Engine::Loom])));
}

/// `docs/orderings.md` relies on this: a scenario that always failed would show nothing about an
/// ordering.
#[test]
#[ignore = "takes a minute"]
fn deep_searches_are_exhausted() {
    let mut deeper = twinslot_harness::suite::list_scenarios();
    deeper.retain(|named| !named.is_standard && named.engines.contains(&Engine::Search));
    let names: Vec<_> = deeper.iter().map(|named| named.name).collect();
    assert!(names.contains(&"whole-3x2"));
    assert_holds(&run_campaign(Variant::SHIPPED, &select_named_checks(&names, &[Engine::Search])));
}
