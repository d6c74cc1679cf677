//! The verdict on a trace, and the notes that both output formats include.

use std::collections::BTreeMap;

use serde::Serialize;
use twinslot_model::Transition;
use twinslot_model::conformance::UnfinishedReason;
use twinslot_trace::{Escaped, Expectation, Layer, Truncation};

use crate::timeline::CheckedTrace;

/// The result of checking a whole trace, formatted for display.
#[derive(Serialize)]
pub struct TraceSummary {
    /// `conforms`, `violated` or `unfinished`.
    pub verdict: String,
    /// The verdict and its cause, on one line.
    pub headline: String,
    /// Why the verdict is `unfinished`, if it is.
    #[serde(skip)]
    pub unfinished_reason: Option<UnfinishedReason>,
    /// The number of events, as `replay` counts them.
    #[serde(rename = "events")]
    pub event_count: u64,
    /// The first violation of a property that is not waived.
    pub violation: Option<ViolationRecord>,
    /// The number of events that violate each waived property.
    pub waived: BTreeMap<String, u64>,
    /// Why the events end before the file does, if they do. It is also one of the `notes`.
    #[serde(skip)]
    pub truncation: Option<String>,
    /// The number of polls that took each completion case.
    cases: Vec<(String, u64)>,
    /// The waivers, the origin of the trace, and what the output omits.
    notes: Vec<String>,
}

/// A violation and its position in the trace.
#[derive(Serialize)]
pub struct ViolationRecord {
    /// The zero-based index of the violating event.
    index: u64,
    /// The line number of the violating event.
    pub line: u64,
    /// The name of the violated property.
    pub property: String,
    /// The statement of the property.
    expected: &'static str,
    /// How the event violates the property.
    #[serde(rename = "happened")]
    pub detail: String,
}

impl TraceSummary {
    pub(crate) fn from_trace(trace: &CheckedTrace) -> Self {
        let result = &trace.result;
        let violation = result.violation.as_ref().zip(trace.violation_time);
        let violation = violation.map(|((line, violation), time)| ViolationRecord {
            index: time.index,
            line: *line,
            property: violation.property.to_string(),
            expected: violation.property.statement(),
            detail: violation.detail.clone(),
        });
        let error = result.monitor.error_code().map(|code| format!(", with error {code}"));
        let error = error.unwrap_or_default();
        let cause = match (&violation, result.find_unfinished_reason(), result.monitor.status()) {
            (Some(record), ..) => format!("`{}` at line {}", record.property, record.line),
            (None, None, Some(status)) => format!("the run ended {status}{error}"),
            (None, Some(reason @ UnfinishedReason::NoTask), _) => reason.to_string(),
            (None, ..) => format!("no violation, but the trace is incomplete{error}"),
        };
        let count_case = |case: Transition| (case.to_string(), result.coverage.count(case));
        let waived = result.waived.iter().map(|(name, waived)| (name.to_string(), waived.count));
        let mut summary = Self {
            verdict: result.verdict().to_string(),
            headline: format!("{}: {cause}", result.verdict()),
            unfinished_reason: result.find_unfinished_reason(),
            event_count: result.event_count,
            violation,
            waived: waived.collect(),
            truncation: describe_truncation(trace),
            cases: Transition::CASES.iter().map(count_case).collect(),
            notes: Vec::new(),
        };
        let notes = summary.describe_waivers().chain(describe_recording(trace));
        summary.notes = notes.chain(describe_omissions(trace)).collect();
        summary
    }

    /// Returns one note for each waived property, with its number of violating events.
    pub fn describe_waivers(&self) -> impl Iterator<Item = String> {
        (self.waived.iter())
            .map(|(name, count)| format!("Waived: `{name}`. Violating events: {count}."))
    }
}

/// Returns the engine and the fault that produced the trace, if its header has a recording.
fn describe_recording(trace: &CheckedTrace) -> Option<String> {
    let recording = trace.header.recording.as_ref()?;
    let mut note = format!("Recorded by the engine `{}`", Escaped(&recording.engine));
    if let Some(fault) = &recording.fault {
        note += &format!(", with the fault `{}` enabled", Escaped(fault));
    }
    if let (Expectation::Violated(property), None) = (&recording.expect, &trace.result.violation) {
        note += &format!(
            ". The header expects a violation of `{}`, which the events do not show; `twinslot \
             replay` reruns the scenario",
            Escaped(property)
        );
    }
    Some(note + ".")
}

fn describe_truncation(trace: &CheckedTrace) -> Option<String> {
    trace.result.truncation.map(|truncation| match truncation {
        Truncation::InsideLine(line) => format!("The file is truncated inside line {line}."),
        Truncation::AtMissingSeq(seq) => {
            format!("`seq` {seq} is missing. Later events not shown: {}.", trace.skipped_count)
        }
        _ => format!("The trace is incomplete: {truncation}."),
    })
}

/// Returns notes on what the trace does not record, and what is not drawn or checked.
fn describe_omissions(trace: &CheckedTrace) -> Vec<String> {
    let mut notes = Vec::from_iter(describe_truncation(trace));
    let effects = [
        (Layer::Cores, "an arrow ends at the first poll that shows its token"),
        (Layer::Graph, "a task is known only from its first dispatch"),
        (Layer::Release, "there is no backlog and no release tail"),
        (Layer::Barrier, "there is no terminal close"),
    ];
    for (layer, effect) in effects {
        if !trace.header.layers.contains(&layer) {
            notes.push(format!("The layer `{layer}` is not logged, so {effect}."));
        }
    }
    if let count @ 1.. = trace.clock.out_of_order_count {
        notes.push(format!("Events drawn later than their `ns`, to keep their order: {count}."));
    }
    let unchecked: Vec<_> =
        trace.result.list_unchecked_properties().iter().map(ToString::to_string).collect();
    notes.push(format!("Not checked: {}.", unchecked.join(", ")));
    notes
}
