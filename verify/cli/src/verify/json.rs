//! The JSON report of a campaign.

use std::collections::BTreeMap;

use serde::Serialize;
use twinslot_harness::suite::NamedScenario;
use twinslot_harness::{CheckReport, CheckVerdict, OmittedCheck, Report};
use twinslot_model::{Coverage, Transitions};

use super::report::{SavedFailure, describe_verdict, list_engine_coverage};
use crate::output::list_names;

#[derive(Serialize)]
pub struct ReportJson {
    verdict: String,
    checks: Vec<CheckJson>,
    omitted: Vec<OmittedJson>,
    /// By engine, and then by transition.
    coverage: BTreeMap<String, BTreeMap<String, u64>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unexercised_features: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    suggested_budget_seconds: Option<u64>,
    #[serde(flatten)]
    failure: Option<FailureJson>,
}

#[derive(Serialize)]
struct CheckJson {
    scenario: &'static str,
    engine: String,
    verdict: &'static str,
    reason: Option<String>,
    explored: u64,
    failed_runs: Option<u64>,
    features: Vec<String>,
    ruled_out: Vec<String>,
    seconds: f64,
    bounds: String,
}

#[derive(Serialize)]
struct OmittedJson {
    scenario: &'static str,
    engine: String,
    features: Vec<String>,
}

#[derive(Serialize)]
struct FailureJson {
    property: String,
    detail: String,
    trace: Option<String>,
    /// A string, since many JSON readers round a 64-bit number.
    #[serde(skip_serializing_if = "Option::is_none")]
    seed: Option<String>,
}

/// The report of `--list`.
#[derive(Serialize)]
pub struct CatalogueJson {
    scenarios: Vec<ScenarioJson>,
}

#[derive(Serialize)]
struct ScenarioJson {
    name: &'static str,
    about: &'static str,
    engines: Vec<String>,
    standard: bool,
}

impl CatalogueJson {
    pub fn from_scenarios(scenarios: &[NamedScenario]) -> Self {
        let scenarios = scenarios.iter().map(|scenario| ScenarioJson {
            name: scenario.name,
            about: scenario.description,
            engines: list_names(scenario.engines.iter()),
            standard: scenario.is_standard,
        });
        Self { scenarios: scenarios.collect() }
    }
}

impl ReportJson {
    pub fn from_report(report: &Report, saved: &SavedFailure) -> Self {
        let count_transitions = |coverage: Coverage| {
            Transitions::all().iter().map(|it| (it.to_string(), coverage.count(it))).collect()
        };
        let seed = report.checks.last().and_then(|check| match check.verdict {
            CheckVerdict::Violated { seed } => seed,
            _ => None,
        });
        let convert_omitted = |&OmittedCheck { scenario, engine, features }| OmittedJson {
            scenario,
            engine: engine.to_string(),
            features: list_names(features),
        };
        Self {
            verdict: report.verdict().to_string(),
            checks: report.checks.iter().map(CheckJson::from_check).collect(),
            omitted: report.omitted.iter().map(convert_omitted).collect(),
            coverage: list_engine_coverage(report)
                .map(|(engine, coverage)| (engine.to_string(), count_transitions(coverage)))
                .collect(),
            unexercised_features: list_names(report.unexercised_features),
            suggested_budget_seconds: report.suggested_budget.map(|budget| budget.as_secs()),
            failure: report.failure.as_ref().map(|failure| FailureJson {
                property: failure.violation.property.to_string(),
                detail: failure.violation.detail.clone(),
                trace: saved.path.as_ref().map(|path| path.to_string_lossy().into_owned()),
                seed: seed.map(|seed| seed.to_string()),
            }),
        }
    }
}

impl CheckJson {
    fn from_check(check: &CheckReport) -> Self {
        let (verdict, reason) = describe_verdict(&check.verdict);
        Self {
            scenario: check.scenario,
            engine: check.engine.to_string(),
            verdict,
            reason,
            explored: check.explored_count,
            failed_runs: check.count_failed_runs(),
            features: list_names(check.evidence.features),
            ruled_out: list_names(check.ruled_out),
            seconds: check.time.as_secs_f64(),
            bounds: check.bounds.clone(),
        }
    }
}
