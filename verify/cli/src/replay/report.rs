//! The text report of one trace.

use std::fmt::Write;

use indicatif::HumanCount;
use twinslot_harness::{EngineExt, ReplayResult, Rerun, RerunMethod, RerunOutcome};
use twinslot_model::conformance::{TraceVerdict, WaivedCount};
use twinslot_model::{Limit, Monitor, Property, Transition};
use twinslot_trace::{Escaped, Expectation, Recording};

use crate::explanation;
use crate::output::list_names;

/// `unreached` has the cases of `--require` that the trace does not reach.
pub fn format_trace(
    file: &str,
    replayed: &ReplayResult,
    checks_expectation: bool,
    unreached: &[String],
) -> String {
    let (file, mut headline) = (Escaped(file), format_headline(replayed));
    if !unreached.is_empty() {
        _ = write!(headline, ", but FAILS `--require`: it never reaches {}", unreached.join(", "));
    }
    let mismatch = replayed.rerun.as_ref().and_then(|(_, rerun)| rerun.mismatch.as_ref());
    let mismatch = mismatch
        .map(|mismatch| format!("  The recorded schedule no longer matches: {mismatch}.\n"))
        .unwrap_or_default();
    let mut text = match (checks_expectation, replayed.is_as_expected()) {
        (true, true) => {
            return format!(
                "{file}: as expected ({headline})\n{mismatch}{}",
                format_waivers(replayed)
            );
        }
        (true, false) => format!(
            "{file}: NOT as expected ({headline})\n  The header expects {}.\n",
            describe_expectation(replayed)
        ),
        (false, _) => format!("{file}: {headline}\n"),
    };
    let shows_events = !replayed.checks_new_runs_only()
        && (replayed.conformance.violation.is_some()
            || replayed.verdict() != TraceVerdict::Violated);
    if shows_events {
        text += &format_events(replayed);
    }
    text += &(format_waivers(replayed) + &mismatch);
    if let Some((recording, rerun)) = &replayed.rerun {
        text += &format_rerun(replayed, recording, rerun, shows_events);
    }
    text
}

fn format_headline(replayed: &ReplayResult) -> String {
    match (replayed.violation(), replayed.find_unfinished_reason()) {
        (Some((line, violation)), _) => {
            let source = match line {
                Some(line) => format!(" at line {line}"),
                None if replayed.find_new_violation().is_some() => " in the rerun".into(),
                None => format!(", as {}", violation.detail),
            };
            format!("violated: `{}`{source}", violation.property)
        }
        (None, Some(reason)) => format!("unfinished: {reason}"),
        (None, None) => "conforms".into(),
    }
}

fn describe_expectation(replayed: &ReplayResult) -> String {
    match replayed.rerun.as_ref().map(|(recording, _)| &recording.expect) {
        Some(_) if replayed.checks_new_runs_only() => "that no run of its scenario fails".into(),
        Some(_) if replayed.unrepeatable_violation.is_some() => {
            "nothing that a replay can confirm: it records a real bug, with no schedule".into()
        }
        Some(Expectation::Violated(property)) => format!("that the run violates `{property}`"),
        Some(Expectation::Stalls) => "that the run stalls".into(),
        Some(Expectation::Fixed) | None => "that its events conform".into(),
    }
}

fn format_events(ReplayResult { conformance, .. }: &ReplayResult) -> String {
    if let Some((_, violation)) = &conformance.violation {
        let mut text =
            format!("\n{}", explanation::format_violation(&conformance.explanation, violation));
        if conformance.waived.contains_key(&violation.property) {
            text += "  `--allow` does not cover this: the header must describe the machine.\n";
        }
        return text;
    }
    let monitor = &conformance.monitor;
    let mut text = format!(
        "  Events: {}; tasks completed: {}; {}.\n",
        HumanCount(conformance.event_count),
        HumanCount(monitor.completed_count()),
        describe_outcome(monitor)
    );
    if let Some(truncation) = conformance.truncation {
        _ = writeln!(text, "  The trace is incomplete: {truncation}.");
    }
    if let count @ 1.. = monitor.undeclared_skip_count() {
        _ = writeln!(
            text,
            "  Tasks skipped with no `predicate` in their `submit`: {}. No event shows that they \
             had a false one.",
            HumanCount(count)
        );
    }
    if monitor.status().is_none() {
        text += &explanation::format_pending_steps(&monitor.list_pending_steps());
        if monitor.list_unchecked_properties().contains(&Property::DepsFirst) {
            text += "  With no `graph` layer, a task that was never dispatched is not listed.\n";
        }
    }
    let format_case = |case| format!("{case} {}", HumanCount(conformance.coverage.count(case)));
    let cases: Vec<_> = Transition::CASES.iter().map(format_case).collect();
    let unchecked = list_names(conformance.list_unchecked_properties());
    text + &format!("  Cases: {}.\n  Not checked: {}.\n", cases.join(", "), unchecked.join(", "))
}

fn describe_outcome(monitor: &Monitor) -> String {
    match (monitor.status(), monitor.error_code()) {
        (None, None) => "the run has no end".into(),
        (None, Some(code)) => format!("the run has error {code} and no end"),
        (Some(status), None) => format!("the run ended {status}"),
        (Some(status), Some(code)) if monitor.has_unconfirmed_error() => {
            format!("the run ended {status} with error {code}, whose cause the events do not show")
        }
        (Some(status), Some(code)) => {
            format!("the run ended {status} with error {code}, as the protocol requires")
        }
    }
}

fn format_waivers(replayed: &ReplayResult) -> String {
    let format_line = |(&property, &WaivedCount { first_line, .. })| {
        let frequency = match (replayed.count_waived_violations(property), first_line) {
            (0, _) => "never violated".into(),
            (_, None) => "violated once, in the rerun, which stops there".into(),
            (1, Some(line)) => format!("violated once, at line {line}"),
            (count, Some(line)) => {
                format!("violated {} times, first at line {line}", HumanCount(count))
            }
        };
        format!("  Waived: `{property}`, {frequency}.\n")
    };
    replayed.conformance.waived.iter().map(format_line).collect()
}

fn format_rerun(
    replayed: &ReplayResult,
    recording: &Recording,
    rerun: &Rerun,
    shows_events: bool,
) -> String {
    let fault = match &recording.fault {
        Some(fault) if replayed.without_fault => format!(" with `{fault}` disabled"),
        Some(fault) => format!(" with `{fault}` enabled"),
        None => String::new(),
    };
    let (subject, method) = match rerun.method {
        RerunMethod::Schedule if rerun.mismatch.is_some() => {
            ("implementation", "on the part of the recorded schedule that still matches".into())
        }
        RerunMethod::Schedule => ("implementation", "on the recorded schedule".into()),
        RerunMethod::Engine(engine) => (
            if engine.capabilities().runs_implementation { "implementation" } else { "model" },
            format!("in a run of its scenario that `{engine}` found"),
        ),
    };
    let prefix = format!("Rerun of the {subject}{fault}");
    match &rerun.outcome {
        RerunOutcome::Violated(failure) => {
            let property = failure.violation.property;
            let recorded = replayed.conformance.violation.as_ref().filter(|_| shows_events);
            let explanation = if recorded.is_some_and(|(_, it)| it.property == property) {
                String::new()
            } else {
                format!("\n{}", explanation::format_failure(failure, false))
            };
            format!("\n{prefix}: violates `{property}` {method}.\n{explanation}")
        }
        RerunOutcome::Stalled(monitor, stall) => format!(
            "\n{prefix}: stalls {method}.\n{}{}",
            explanation::format_pending_steps(&monitor.list_pending_steps()),
            explanation::format_stall(stall)
        ),
        RerunOutcome::Exhausted { state_count } => format!(
            "  {prefix}: no run of its scenario fails: exhausted, {} states.\n",
            HumanCount(*state_count)
        ),
        RerunOutcome::NothingDispatched => {
            format!("  {prefix}: no task is dispatched, so the search proves nothing.\n")
        }
        RerunOutcome::FeatureUnexercised(feature) => {
            format!("  {prefix}: `{feature}` never takes effect, so the search proves nothing.\n")
        }
        RerunOutcome::NoFailureFound(limit) => {
            let advice = match limit {
                Limit::States | Limit::Time => " `--budget TIME` raises the limit.",
                Limit::Memory => " `--memory SIZE` raises the limit.",
                _ => "",
            };
            format!(
                "  {prefix}: no run has failed, but the search stopped early: {limit}. That proves \
                 nothing.{advice}\n"
            )
        }
    }
}
