//! The text report of a campaign.

use std::fmt::Write;
use std::path::PathBuf;

use indicatif::HumanCount;
use strum::IntoEnumIterator;
use twinslot_harness::{
    CheckReport, CheckVerdict, Engine, EngineExt, Failure, Fault, Report, Verdict,
};
use twinslot_model::conformance::describe_scenario;
use twinslot_model::{Coverage, Limit, Transitions};
use twinslot_trace::Event;

use crate::output::{format_columns, list_names};
use crate::{explanation, shell};

const HANDSHAKE_LEGEND: &str = "
Protocol: a scheduler dispatches each task with a new token, through the core's single DATA
register. The core responds in its single COND register: ack once it has copied the task, and fin
once the task has run. A second task may be pending, so each poll must infer which tasks finished.
";

/// The result of shrinking and saving a failure.
#[derive(Default)]
pub struct SavedFailure {
    /// The path of the trace, or `None` if it could not be written.
    pub path: Option<PathBuf>,
    /// The limit that ended shrinking early.
    pub shrink_limit: Option<Limit>,
}

pub fn format_report(report: &Report, fault: Option<&Fault>, saved: &SavedFailure) -> String {
    let conclusion = match (&report.failure, report.checks.last()) {
        (Some(failure), Some(check)) => format_violation(failure, check, fault, saved),
        _ => format!("{}\n{}", format_coverage(report), format_summary(report)),
    };
    format!("{}\n{conclusion}", format_table(report))
}

/// Returns the name of `verdict`, and the reason if the check neither passed nor failed.
pub fn describe_verdict(verdict: &CheckVerdict) -> (&'static str, Option<String>) {
    match verdict {
        CheckVerdict::Exhausted => ("exhausted", None),
        CheckVerdict::Sampled => ("sampled", None),
        CheckVerdict::Violated { .. } => ("violated", None),
        CheckVerdict::CutShort(limit) => ("cut-short", Some(limit.to_string())),
        CheckVerdict::Vacuous(reason) => ("cut-short", Some(format!("vacuous: {reason}"))),
    }
}

fn format_table(report: &Report) -> String {
    let heading =
        ["scenario", "engine", "verdict", "explored", "", "seconds", "bounds"].map(String::from);
    let rows = report.checks.iter().map(|check| {
        let mut bounds = check.bounds.clone();
        if let Some(count @ 1..) = check.count_failed_runs() {
            _ = write!(bounds, "; {} runs failed{}", HumanCount(count), format_error_codes(check));
        }
        if !check.ruled_out.is_empty() {
            _ = write!(
                bounds,
                "; the settings rule out {}",
                list_names(check.ruled_out).join(", ")
            );
        }
        vec![
            check.scenario.into(),
            check.engine.to_string(),
            describe_verdict(&check.verdict).0.into(),
            HumanCount(check.explored_count).to_string(),
            check.engine.capabilities().unit.into(),
            format!("{:.2}", check.time.as_secs_f64()),
            bounds,
        ]
    });
    format_columns([heading.to_vec()].into_iter().chain(rows), &[3, 5])
}

fn format_error_codes(check: &CheckReport) -> String {
    format!(" with error {}", list_names(check.evidence.error_counts.keys()).join(", "))
}

/// Returns the coverage of each engine that ran.
pub fn list_engine_coverage(report: &Report) -> impl Iterator<Item = (Engine, Coverage)> {
    let has_run = |engine: &Engine| report.checks.iter().any(|check| check.engine == *engine);
    Engine::iter().filter(has_run).map(|engine| (engine, report.merge_coverage(engine)))
}

fn format_coverage(report: &Report) -> String {
    let rows = list_engine_coverage(report).map(|(engine, coverage)| {
        let unreached = list_names(!coverage.reached_transitions());
        vec![
            engine.to_string(),
            format!("{} of {}", coverage.reached_transitions().len(), Transitions::all().len()),
            if unreached.is_empty() {
                String::new()
            } else {
                format!("not {}", unreached.join(", "))
            },
        ]
    });
    format!("Model transitions reached:\n{}", format_columns(rows, &[1]))
}

fn format_summary(report: &Report) -> String {
    let count_checks =
        |verdict| report.checks.iter().filter(|check| check.verdict == verdict).count();
    let mut totals = format!(
        "{} exhausted within their bounds, {} sampled",
        count_checks(CheckVerdict::Exhausted),
        count_checks(CheckVerdict::Sampled)
    );
    if !report.omitted.is_empty() {
        _ = write!(totals, ", {} omitted because the engine lacks a feature", report.omitted.len());
    }
    if report.verdict() == Verdict::Holds {
        return format!("holds: no violation. Checks: {totals}.\n");
    }
    let mut text =
        format!("inconclusive: no violation so far. Checks: {totals}. Inconclusive checks:\n");
    for CheckReport { scenario, engine, verdict, .. } in &report.checks {
        if let (_, Some(reason)) = describe_verdict(verdict) {
            _ = writeln!(text, "  {scenario} on {engine}: {reason}");
        }
    }
    for feature in report.unexercised_features {
        _ = writeln!(text, "  all checks: `{feature}` never took effect");
    }
    if let Some(budget) = report.suggested_budget {
        let seconds = budget.as_secs();
        _ = writeln!(text, "At this speed, `--budget {seconds}s` should be enough to finish.");
    } else if count_checks(CheckVerdict::CutShort(Limit::Time)) > 0 {
        text +=
            "Use a larger `--budget`. Without that option, each search is limited to 10 minutes.\n";
    }
    text
}

fn format_violation(
    failure: &Failure,
    check: &CheckReport,
    fault: Option<&Fault>,
    saved: &SavedFailure,
) -> String {
    let mut text = format!(
        "violated: `{}`, found by {} in `{}`",
        failure.violation.property, check.engine, check.scenario
    );
    if let CheckVerdict::Violated { seed: Some(seed) } = check.verdict {
        _ = write!(text, " with seed {seed}");
    }
    if let Some(Fault { name, summary, .. }) = fault {
        _ = write!(text, ".\nThe fault `{name}` is enabled: {summary}");
    }
    if let Some(limit) = saved.shrink_limit {
        _ = write!(text, ".\nShrinking stopped early: {limit}");
    }
    _ = write!(
        text,
        ".\nThe smallest run found has {}:\n\n{}",
        describe_scenario(&failure.scenario),
        explanation::format_failure(failure, true)
    );
    if failure.events.iter().any(|event| matches!(event, Event::Dispatch { .. })) {
        text += HANDSHAKE_LEGEND;
    }
    if let Some(path) = &saved.path {
        let command = shell::format_replay_command(path);
        _ = write!(
            text,
            "\nThe numbers are line numbers in the trace. To replay it:\n  {command}\n"
        );
    }
    text
}
