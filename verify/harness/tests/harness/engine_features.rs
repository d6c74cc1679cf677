//! No engine passes or fails a scenario whose feature it ignores.

use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use strum::IntoEnumIterator;
use twinslot_harness::EngineExt;
use twinslot_harness::suite::{Check, Source, list_scenarios};
use twinslot_harness::{
    Campaign, Engine, Fault, Feature, Features, SiteChange, Variant, Verdict,
    list_scenario_features,
};
use twinslot_model::Property;
use twinslot_model::mechanism::RightRules;
use twinslot_runtime::protocol::Site;

use crate::{run_campaign, select_named_checks};

/// A feature takes effect long before a search has visited this many states.
const EXPLORED_COUNT_MAX: u64 = 20_000;

#[test]
fn scenario_is_omitted_or_exercises_its_features() {
    let (mut omitted_count, mut exercised) = (0, Features::empty());
    for named in list_scenarios() {
        let Source::Fixed(subject) = &named.source else { continue };
        let features = list_scenario_features(subject.scenario());
        for engine in Engine::iter() {
            let context = format!("{} on {engine}", named.name);
            let check = Check::new(&named, engine, &Default::default()).unwrap();
            let unsupported = check.list_unsupported_features(&Variant::SHIPPED);
            assert!(unsupported.is_empty() || !named.engines.contains(&engine), "{context}");
            if features.is_empty() {
                assert_eq!(unsupported, Features::empty(), "{context}");
                continue;
            }
            let campaign = Campaign::default();
            let report = campaign.run_unshrunk(&[check], |progress| {
                campaign.interrupt.store(progress.explored_count > EXPLORED_COUNT_MAX, Relaxed);
            });
            assert!(report.failure.is_none(), "{context}: {:?}", report.failure);
            if let [omitted] = report.omitted[..] {
                assert_eq!((omitted.features, report.checks.len()), (unsupported, 0), "{context}");
                assert_eq!(report.verdict(), Verdict::Inconclusive, "{context}");
                omitted_count += 1;
            } else {
                assert_eq!(
                    features - report.checks[0].evidence.features,
                    Features::empty(),
                    "{context}"
                );
                exercised |= features;
            }
        }
    }
    assert!(omitted_count > 0 && exercised.len() == 7, "{omitted_count} omitted, {exercised:?}");
}

#[test]
fn generated_scenarios_use_supported_features() {
    use Feature::*;
    let generated = Quiescing
        | EagerParking
        | LostWrite
        | DispatchPolicy
        | SharedThreads
        | NonTerminatingKernel;
    for check in run_campaign(Variant::SHIPPED, &select_named_checks(&["random"], &[])).checks {
        let supported = generated & check.engine.capabilities().features;
        assert_eq!(check.evidence.features, supported, "{}", check.engine);
        for feature in generated {
            let is_named = check.bounds.contains(&feature.to_string());
            assert_eq!(is_named, !supported.contains(feature), "{}", check.bounds);
        }
    }
}

#[test]
fn variant_runs_only_on_engines_that_can_observe_it() {
    use Engine::*;
    let find_variant = |name| Fault::find_by_name(name).unwrap().variant;
    let model_only = Variant { model: Some(&RightRules), ..Variant::SHIPPED };
    for (variant, expected) in [
        (Variant::SHIPPED, &[Search, Loom, Model, Sim, Shuttle, Threads][..]),
        (find_variant("no-case-a"), &[Search, Loom, Model, Sim, Shuttle]),
        (find_variant("false-full"), &[Search, Loom, Sim, Shuttle]),
        (find_variant("relaxed-arrival"), &[Search, Loom, Sim]),
        (find_variant("report-reads-task-state"), &[Sim]),
        (model_only, &[Model]),
    ] {
        let all = select_named_checks(&["whole-1x1"], &Vec::from_iter(Engine::iter()));
        let supported = all.iter().filter(|it| it.list_unsupported_features(&variant).is_empty());
        assert_eq!(Vec::from_iter(supported.map(|check| check.engine)), expected);
    }
}

#[test]
fn simulator_freezes_a_scheduler_inside_a_push_from_any_seed() {
    let variant = Fault::find_by_name("false-full").unwrap().variant;
    for seed in 0..10 {
        let campaign = Campaign { variant, seed, ..Campaign::default() };
        let failure = campaign
            .run_unshrunk(&select_named_checks(&["frozen"], &[Engine::Sim]), |_| {})
            .failure;
        assert_eq!(
            failure.map(|it| it.violation.property),
            Some(Property::LockFree),
            "seed {seed}"
        );
    }
    run_campaign(
        Variant::SHIPPED,
        &select_named_checks(&["frozen", "frozen-spill"], &[Engine::Sim]),
    )
    .assert_holds();
}

#[test]
fn weakening_that_matches_no_access_is_inconclusive() {
    let sites = &[(Site::CondPoll, SiteChange::Weaken(SeqCst, Acquire))];
    let report = run_campaign(
        Variant { sites, ..Variant::SHIPPED },
        &select_named_checks(&["whole-2x1"], &[]),
    );
    assert!(report.checks.iter().all(|check| check.has_passed()));
    assert_eq!(report.unexercised_features, Feature::WeakenedOrdering);
    assert_eq!(report.verdict(), Verdict::Inconclusive);
}
