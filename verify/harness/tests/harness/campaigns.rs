//! Seeds, shards and limits, and the resulting verdicts.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use twinslot_harness::suite::{Check, list_scenarios, select_checks};
use twinslot_harness::{
    Campaign, CheckVerdict, Engine, Fault, Shard, SimulatedRuntime, Variant, Verdict,
    generate_scenario,
};
use twinslot_memory::sim::run_random_schedule;
use twinslot_model::mechanism::{self, Slots};
use twinslot_model::{Limit, Transition};
use twinslot_runtime::protocol::RightRules;
use twinslot_trace::KernelBehavior;

use crate::{run_campaign, select_named_checks};

#[test]
fn shards_partition_campaign_seeds() {
    let whole: BTreeSet<_> = (0..3_000).map(|run| Shard::default().derive_seed(7, run)).collect();
    for indices in [[0, 1, 2], [1, 2, 3]] {
        let shards = indices.map(|index| format!("{index}/3").parse::<Shard>().unwrap());
        let seeds: Vec<_> = shards
            .iter()
            .flat_map(|shard| (0..1_000).map(|run| shard.derive_seed(7, run)))
            .collect();
        assert_eq!((seeds.len(), seeds.into_iter().collect()), (whole.len(), whole.clone()));
    }
    assert!((0..3_000).all(|run| !whole.contains(&Shard::default().derive_seed(8, run))));
    assert!(["4/3", "1/0", "1", "-1/3", "a/b"].iter().all(|text| text.parse::<Shard>().is_err()));
}

/// Only a change to the implementation or the generator may change these values.
#[test]
fn seeded_runs_match_pinned_digest() {
    let digest = (0..200).fold((0, 0), |(operations, digest): (usize, u32), seed| {
        let run = run_random_schedule(
            &SimulatedRuntime::new(&generate_scenario(seed), Variant::SHIPPED),
            seed,
        );
        let turns = run
            .build_schedule()
            .into_iter()
            .flat_map(|turn| [turn.agent as u32, turn.occurrence, turn.age]);
        (
            operations + run.operation_count(),
            turns.fold(digest, |digest, word| digest.wrapping_mul(31).wrapping_add(word)),
        )
    });
    assert_eq!(digest, (229_645, 1_170_806_702));
}

#[test]
fn seeds_cover_rare_settings_and_large_machines() {
    let scenarios: Vec<_> = (0..2_000).map(generate_scenario).collect();
    assert!(scenarios.iter().all(|scenario| scenario.validate().is_ok()));
    let has_kernel = |scenario: &twinslot_trace::Scenario, kernel| {
        scenario.tasks.iter().any(|task| task.kernel == kernel)
    };
    assert!(
        scenarios
            .iter()
            .any(|s| s.machine.window == 1 && s.machine.backlog == 1 && s.tasks.len() > 3)
    );
    assert!(scenarios.iter().any(|s| s.machine.clusters >= 24 && s.machine.schedulers >= 3));
    assert!(scenarios.iter().any(|s| s.external_faults.lost_write.is_some()));
    assert!(scenarios.iter().any(|s| s.external_faults.orchestrator_fails_after.is_some()));
    assert!(scenarios.iter().any(|s| has_kernel(s, KernelBehavior::Panics)));
    assert!(scenarios.iter().any(|s| has_kernel(s, KernelBehavior::NeverReturns)));
}

#[test]
fn failure_is_independent_of_job_count() {
    let variant = Fault::find_by_name("d-clears-state").unwrap().variant;
    let find = |job_count, seed| {
        let campaign = Campaign {
            variant,
            seed,
            job_count: NonZeroUsize::new(job_count).unwrap(),
            ..Campaign::default()
        };
        let mut report = campaign.run(&select_named_checks(&[], &[Engine::Sim]), |_| {});
        let check = report.checks.remove(0);
        let CheckVerdict::Violated { seed: Some(seed) } = check.verdict else {
            panic!("{check:?}")
        };
        (seed, report.failure.unwrap().to_trace(None), check.explored_count)
    };
    let (seed, trace, _) = find(1, 0);
    let (seed_on_four, trace_on_four, _) = find(4, 0);
    assert_eq!((seed_on_four, &trace_on_four), (seed, &trace));
    assert_eq!(find(1, seed), (seed, trace, 1));
}

#[test]
fn cut_short_campaign_is_inconclusive() {
    let interrupted = Campaign::default();
    interrupted.interrupt.store(true, Relaxed);
    for (campaign, limit) in [
        (Campaign { budget: Some(Duration::ZERO), ..Campaign::default() }, Limit::Time),
        (interrupted, Limit::Stopped),
    ] {
        let report = campaign.run(&select_named_checks(&[], &[]), |_| {});
        assert_eq!(report.verdict(), Verdict::Inconclusive);
        assert!(
            report.checks.iter().all(|check| check.verdict == CheckVerdict::CutShort(limit)),
            "{report:#?}"
        );
    }
    let report = Campaign { memory_limit: Some(100_000), ..Campaign::default() }
        .run(&select_named_checks(&["whole-2x2"], &[]), |_| {});
    assert!(
        report.checks.iter().all(|check| check.verdict == CheckVerdict::CutShort(Limit::Memory)),
        "{report:#?}"
    );
}

#[test]
fn interrupted_loom_is_cut_short_with_count() {
    let campaign = Campaign::default();
    let report = campaign.run(&select_named_checks(&["whole-2x2"], &[Engine::Loom]), |progress| {
        campaign.interrupt.store(progress.explored_count > 100, Relaxed);
    });
    assert_eq!(report.checks[0].verdict, CheckVerdict::CutShort(Limit::Stopped));
    assert!(report.checks[0].explored_count > 0);
}

#[test]
fn missed_required_transition_is_vacuous() {
    let mut named = list_scenarios().into_iter().find(|named| named.name == "whole-2x1").unwrap();
    named.required_transitions |= Transition::CaseA;
    for engine in [Engine::Model, Engine::Search, Engine::Shuttle] {
        let report = run_campaign(
            Variant::SHIPPED,
            &[Check::new(&named, engine, &Default::default()).unwrap()],
        );
        assert_eq!(report.checks[0].verdict, CheckVerdict::Vacuous("never reached A".into()));
        assert_eq!(report.verdict(), Verdict::Inconclusive);
    }
}

#[test]
fn loom_histories_must_equal_model_histories() {
    struct NeverPending;
    impl mechanism::Rules for NeverPending {
        fn may_dispatch(&self, slots: Slots) -> bool {
            slots.running.is_none()
        }
    }
    let report = run_campaign(
        Variant { rules: Some(&RightRules), model: Some(&NeverPending), ..Variant::SHIPPED },
        &select_named_checks(&["histories-2"], &[]),
    );
    let expected = "loom reached 4 of the model's 4 completion histories, and 4 others";
    assert_eq!(report.checks[0].verdict, CheckVerdict::Vacuous(expected.into()));
}

#[test]
fn benign_settings_pass() {
    let names =
        ["handshake", "histories-2", "whole-2x2", "error-reuse", "kernel-panics", "seal", "scopes"]
            .map(String::from);
    for (key, value) in [
        ("slots", "1"),
        ("release", "eager"),
        ("payload_buffers", "2"),
        ("backlog", "1"),
        ("window", "1"),
    ] {
        let report = run_campaign(
            Variant::SHIPPED,
            &select_checks(&names, &[], &[twinslot_trace::Setting::parse(key, value).unwrap()])
                .unwrap(),
        );
        let not_passed = report.checks.iter().filter(|check| !check.has_passed());
        let actual =
            Vec::from_iter(not_passed.map(|check| (check.scenario, check.verdict.clone())));
        // With a backlog of 1, the task of `seal` is released before loom's threads start.
        let vacuous = ("seal", CheckVerdict::Vacuous("never reached release, elide".into()));
        assert_eq!(actual, Vec::from_iter((key == "backlog").then_some(vacuous)), "{key}={value}");
    }
}
