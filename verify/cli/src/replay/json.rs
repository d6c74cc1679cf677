//! The JSON report of `replay`.

use std::collections::BTreeMap;

use serde::Serialize;
use twinslot_harness::{ReplayResult, RerunOutcome, ScheduleMismatch};
use twinslot_model::Transition;
use twinslot_triage::{Report, Run};

use crate::output::list_names;

#[derive(Default, Serialize)]
pub struct ReportJson {
    pub traces: Vec<TraceJson>,
    pub errors: Vec<String>,
    /// The cases of `--require-overall` that no trace reaches.
    pub unreached: Vec<String>,
    /// The number of traces that an interrupt left unread.
    pub not_replayed: usize,
}

#[derive(Serialize)]
pub struct TraceJson {
    file: String,
    verdict: String,
    /// Why the verdict is `unfinished`.
    reason: Option<String>,
    /// Which events are missing from the file.
    cut: Option<String>,
    events: u64,
    reexecuted: bool,
    as_expected: bool,
    cases: BTreeMap<String, u64>,
    unchecked: Vec<String>,
    waived: BTreeMap<String, u64>,
    unreached: Vec<String>,
    error_code: Option<i32>,
    skipped_without_predicate: u64,
    schedule_mismatch: Option<MismatchJson>,
    #[serde(flatten)]
    violation: Option<ViolationJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    owed: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stall: Option<StallJson>,
}

#[derive(Serialize)]
struct ViolationJson {
    property: String,
    line: Option<u64>,
    detail: String,
}

#[derive(Serialize)]
struct MismatchJson {
    index: usize,
    agent: String,
    site: String,
    cause: String,
}

#[derive(Serialize)]
struct StallJson {
    #[serde(flatten)]
    report: Report,
    owed: Vec<String>,
}

impl TraceJson {
    pub fn from_result(file: String, replayed: &ReplayResult, unreached: Vec<String>) -> Self {
        let (conformance, coverage) = (&replayed.conformance, replayed.coverage());
        let monitor = &conformance.monitor;
        let violation = replayed.violation().map(|(line, violation)| ViolationJson {
            property: violation.property.to_string(),
            line,
            detail: violation.detail.clone(),
        });
        let has_pending_steps =
            violation.is_none() && monitor.status().is_none() && !replayed.checks_new_runs_only();
        let mismatch = replayed.rerun.as_ref().and_then(|(_, rerun)| rerun.mismatch.clone());
        Self {
            file,
            verdict: replayed.verdict().to_string(),
            reason: replayed.find_unfinished_reason().map(|reason| reason.to_string()),
            cut: conformance.truncation.map(|cut| cut.to_string()),
            events: conformance.event_count,
            reexecuted: replayed.rerun.is_some(),
            as_expected: replayed.is_as_expected(),
            cases: Transition::CASES
                .iter()
                .map(|it| (it.to_string(), coverage.count(it)))
                .collect(),
            unchecked: list_names(conformance.list_unchecked_properties()),
            waived: (conformance.waived.keys())
                .map(|&it| (it.to_string(), replayed.count_waived_violations(it)))
                .collect(),
            unreached,
            error_code: monitor.error_code(),
            skipped_without_predicate: monitor.undeclared_skip_count(),
            schedule_mismatch: mismatch.map(MismatchJson::from_mismatch),
            violation,
            owed: has_pending_steps.then(|| monitor.list_pending_steps()),
            stall: replayed.outcome().and_then(StallJson::from_outcome),
        }
    }
}

impl MismatchJson {
    fn from_mismatch(ScheduleMismatch { index, entry, cause }: ScheduleMismatch) -> Self {
        let site = entry.until.site_name().unwrap_or("never").into();
        Self { index, agent: entry.agent, site, cause: cause.to_string() }
    }
}

impl StallJson {
    fn from_outcome(outcome: &RerunOutcome) -> Option<Self> {
        let (stall, pending_steps) = match outcome {
            RerunOutcome::Stalled(monitor, stall) => (stall.clone(), monitor.list_pending_steps()),
            // A run that spins never becomes quiescent, so only the model has its state.
            RerunOutcome::Violated(failure) => {
                let monitor = failure.find_hang_state()?;
                (
                    failure.stall.clone().unwrap_or_else(|| monitor.snapshot_stall()),
                    monitor.list_pending_steps(),
                )
            }
            _ => return None,
        };
        Some(Self { report: Report::from_run(&Run::from(&stall), None), owed: pending_steps })
    }
}
