//! Tests of the harness, on the shipped scheduler and on faulty ones.

mod campaigns;
mod engine_features;
mod faults;
mod properties;
mod reductions;
mod regression_lifecycle;
mod released_traces;
mod reproduction;
mod suite;
mod vacuity;

use twinslot_harness::suite::{Check, select_checks};
use twinslot_harness::{Campaign, Engine, ReplayOptions, ReplayResult, Report, Variant};

fn select_named_checks(names: &[&str], engines: &[Engine]) -> Vec<Check> {
    select_checks(&names.iter().map(|name| name.to_string()).collect::<Vec<_>>(), engines, &[])
        .unwrap()
}

fn run_campaign(variant: Variant, checks: &[Check]) -> Report {
    Campaign { variant, ..Campaign::default() }.run(checks, |_| {})
}

fn replay(trace: &[u8], without_fault: bool) -> ReplayResult {
    twinslot_harness::replay(trace, ReplayOptions { without_fault, ..Default::default() }).unwrap()
}
