//! The quickest checks of the implementation, each a small test of its own. They are what
//! cargo-mutants runs for each mutant, so a failure is not shrunk: `twinslot verify` does that.

use std::process::ExitCode;

use libtest_mimic::{Arguments, Failed, Trial};
use twinslot_harness::EngineExt;
use twinslot_harness::engine::{CheckResult, Stop, sim, threads};
use twinslot_harness::suite::{Check, list_scenarios};
use twinslot_harness::{
    Campaign, Engine, Variant, generate_scenario, generate_scenario_on, remove_features,
};
use twinslot_runtime::host;
use twinslot_trace::Scenario;

const SEEDS_PER_TEST: u64 = 100;

/// Returns a test for each quick scenario, on `search` if that supports it and otherwise on `sim`.
fn list_scenario_trials() -> impl Iterator<Item = Trial> {
    let quick =
        list_scenarios().into_iter().filter(|named| named.is_quick && named.name != "smoke");
    quick.filter_map(|named| {
        let engine = [Engine::Search, Engine::Sim]
            .into_iter()
            .find(|engine| named.engines.contains(engine))?;
        Some(Trial::test(format!("{engine}::{}", named.name), move || {
            let check = Check::new(&named, engine, &Default::default())?;
            Campaign::default().run_unshrunk(&[check], |_| {}).assert_holds();
            Ok(())
        }))
    })
}

fn list_seed_trials(
    name: &str,
    count: u64,
    sample: fn(u64) -> CheckResult,
) -> impl Iterator<Item = Trial> {
    let check_seed = move |seed| match sample(seed).stop {
        None => Ok(()),
        Some(Stop::Violated(failure)) => Err(format!("seed {seed}: {}", failure.violation)),
        Some(other) => Err(format!("seed {seed}: {other:?}")),
    };
    (0..count).step_by(SEEDS_PER_TEST as usize).map(move |first| {
        Trial::test(format!("{name}::seeds-from-{first}"), move || {
            (first..first + SEEDS_PER_TEST).try_for_each(check_seed).map_err(Failed::from)
        })
    })
}

/// Generates a scenario on `host`, whose batch path few seeds of `random` reach.
fn generate_host_scenario(seed: u64) -> Scenario {
    let thread_count = 2.try_into().ok();
    Scenario {
        thread_count,
        parks_when_idle: true,
        ..generate_scenario_on(host(thread_count), seed)
    }
}

fn sample_threads(seed: u64) -> CheckResult {
    let mut scenario = generate_scenario(seed);
    remove_features(&mut scenario, !Engine::Threads.capabilities().features);
    threads::sample_scenario(&scenario, seed)
}

fn main() -> ExitCode {
    let trials = list_scenario_trials()
        .chain(list_seed_trials("sim", 2_000, |seed| {
            sim::sample_scenario(&generate_scenario(seed), Variant::SHIPPED, seed)
        }))
        .chain(list_seed_trials("sim-host", 300, |seed| {
            sim::sample_scenario(&generate_host_scenario(seed), Variant::SHIPPED, seed)
        }))
        .chain(list_seed_trials("threads", 100, sample_threads));
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}
