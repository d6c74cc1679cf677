//! What a check must exercise is derived from its effective scenario.

use twinslot_harness::EngineExt;
use twinslot_harness::engine::sim;
use twinslot_harness::suite::{Source, list_reachable_transitions, list_scenarios, select_checks};
use twinslot_harness::{CheckReport, CheckVerdict, Engine, Variant, generate_scenario};
use twinslot_model::Transition::*;
use twinslot_model::Transitions;

use crate::run_campaign;

fn run_with_settings(name: &str, engine: Engine, settings: &[(&str, &str)]) -> CheckReport {
    let settings = Vec::from_iter(
        settings.iter().map(|&(key, value)| twinslot_trace::Setting::parse(key, value).unwrap()),
    );
    let checks = select_checks(&[name.into()], &[engine], &settings).unwrap();
    run_campaign(Variant::SHIPPED, &checks).checks.remove(0)
}

#[test]
fn reachable_transitions_include_all_that_a_run_takes() {
    let mut excluded = Transitions::empty();
    for seed in 0..6_000 {
        let scenario = generate_scenario(seed);
        let reachable = list_reachable_transitions(&scenario);
        let taken = sim::sample_scenario(&scenario, Variant::SHIPPED, seed)
            .evidence
            .coverage
            .reached_transitions();
        assert_eq!(taken - reachable, Transitions::empty(), "seed {seed}: {scenario:?}");
        excluded |= !reachable;
    }
    assert_eq!(excluded, Transitions::all(), "some transition is never excluded");
}

#[test]
fn declared_transitions_are_reachable() {
    for named in list_scenarios() {
        let Source::Fixed(subject) = &named.source else { continue };
        let unreachable =
            named.required_transitions - list_reachable_transitions(subject.scenario());
        assert_eq!(unreachable, Transitions::empty(), "{}", named.name);
    }
}

#[test]
fn setting_that_refuses_every_task_is_vacuous() {
    for engine in [Engine::Search, Engine::Model, Engine::Sim, Engine::Shuttle, Engine::Threads] {
        let check = run_with_settings("mix", engine, &[("matrix_cores", "0")]);
        let expected = "no task was dispatched; no run succeeded";
        assert_eq!(check.verdict, CheckVerdict::Vacuous(expected.into()), "{engine}");
        assert_eq!(check.count_failed_runs(), engine.is_sampler().then_some(check.explored_count));
    }
}

#[test]
fn setting_that_fails_every_run_is_vacuous() {
    let check = run_with_settings("definition", Engine::Search, &[("node_slots", "1")]);
    assert!(check.evidence.coverage.count(Dispatch) > 0);
    assert_eq!(check.verdict, CheckVerdict::Vacuous("no run succeeded".into()));
}

#[test]
fn setting_at_its_current_value_excuses_nothing() {
    // The caller always cancels before the seal on real threads.
    for settings in [&[][..], &[("backlog", "256")]] {
        let check = run_with_settings("sync-error", Engine::Threads, settings);
        assert!(
            matches!(&check.verdict, CheckVerdict::Vacuous(it) if it.contains("no run succeeded"))
        );
        assert_eq!(check.ruled_out, Transitions::empty());
    }
}

#[test]
fn setting_excuses_only_the_transitions_that_it_rules_out() {
    for (name, setting, ruled_out) in [
        ("handshake", ("slots", "1"), CaseA | CaseB | CaseDWithPending),
        ("handshake", ("first_token", "0"), TokenWrap.into()),
        ("whole-2x1", ("release", "eager"), Elide.into()),
        ("spill-alone", ("queue_slots", "8"), Spill.into()),
        ("reuse", ("window", "1"), DrainFull | EarlyConsumer),
        ("whole-2x2", ("window", "1"), Kept | EarlyConsumer),
    ] {
        let check = run_with_settings(name, Engine::Search, &[setting]);
        assert_eq!(
            (check.verdict, check.ruled_out),
            (CheckVerdict::Exhausted, ruled_out),
            "{name}"
        );
    }
}

#[test]
fn serial_machine_rules_out_the_pending_slot_of_a_stream() {
    let check = run_with_settings("sync-stream-pending", Engine::Model, &[("serial", "true")]);
    assert_eq!((check.verdict, check.ruled_out), (CheckVerdict::Exhausted, CaseB.into()));
}

#[test]
fn freeze_with_no_other_scheduler_is_vacuous() {
    let check =
        run_with_settings("frozen", Engine::Search, &[("schedulers", "1"), ("clusters", "1")]);
    assert_eq!(check.verdict, CheckVerdict::Vacuous("`frozen-scheduler` never took effect".into()));
}

#[test]
fn stream_beside_an_oversized_task_is_vacuous_and_not_violated() {
    let settings = [("schedulers", "1"), ("clusters", "1")];
    let expected = "the machine refuses the sync-start task with error 7";
    let check = run_with_settings("sync-stream", Engine::Model, &settings);
    assert_eq!(check.verdict, CheckVerdict::Vacuous(expected.into()));
}
