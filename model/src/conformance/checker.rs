//! Streams the events of a trace through the monitor.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::Read;

use strum::Display;
use twinslot_trace::{Event, Graph, ReadError, Reader, Truncation};

use super::{ExplanationLine, describe_event};
use crate::monitor::{Monitor, Waivers};
use crate::property::{Property, Violation};
use crate::transition::{Coverage, Transitions};

/// The number of events up to a violation that are kept to explain it.
const EXPLAINED_EVENT_COUNT: usize = 40;
/// A graph of the largest size may be submitted whole before any of it runs.
const INCOMPLETE_TASK_COUNT_MAX: u64 = Graph::TASKS_MAX as u64;

/// Checks the events of a trace one at a time, in memory bounded by its incomplete tasks.
pub struct TraceChecker<R> {
    reader: Reader<R>,
    waivers: Waivers,
    incomplete_task_count_max: u64,
    /// The last events up to the violation, or up to the current one.
    recent_events: VecDeque<CheckedEvent>,
    /// The last event, if it follows the violation.
    unchecked_event: Option<CheckedEvent>,
    result: ConformanceResult,
}

/// An event of a trace, with the monitor's result for it.
#[derive(Clone, Debug)]
pub struct CheckedEvent {
    /// The line number, starting at 1.
    pub line: u64,
    /// The event.
    pub event: Event,
    /// The transitions that it took. Empty from the first violation on.
    pub transitions: Transitions,
}

/// The result of checking the events of a trace.
#[derive(Debug)]
pub struct ConformanceResult {
    /// The number of events, including those after a violation.
    pub event_count: u64,
    /// The first illegal line, and its violation.
    pub violation: Option<(u64, Violation)>,
    /// If there is a violation, the last events up to its line.
    pub explanation: Vec<ExplanationLine>,
    /// The model's transitions up to that line.
    pub coverage: Coverage,
    /// The monitor at that line, or at the end.
    pub monitor: Monitor,
    /// The reason that checking stopped before the end of the file, if it did.
    pub truncation: Option<Truncation>,
    /// Each waived property, whether or not it was violated.
    pub waived: BTreeMap<Property, WaivedCount>,
}

/// How often a waived property was violated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WaivedCount {
    /// The number of events that violate it.
    pub count: u64,
    /// The line of the first of them.
    pub first_line: Option<u64>,
}

/// The verdict on a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "lowercase")]
pub enum TraceVerdict {
    /// It is a legal run.
    Conforms,
    /// It violates a property.
    Violated,
    /// No violation was found, but that is inconclusive: see [`UnfinishedReason`].
    Unfinished,
}

/// Why a trace with no violation does not conform.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
pub enum UnfinishedReason {
    /// Events are missing from the file.
    #[strum(to_string = "events are missing from the file")]
    Truncated,
    /// There is no `end` event.
    #[strum(to_string = "the run has no end")]
    NoEnd,
    /// There is nothing to check.
    #[strum(to_string = "the trace has no task, so nothing was checked")]
    NoTask,
    /// Rerunning a recording found no failure, but the search was incomplete.
    #[strum(to_string = "the search of its scenario did not finish")]
    SearchCutShort,
    /// No rerun of a recording dispatched a task, so the check was vacuous.
    #[strum(to_string = "no run of its scenario dispatches a task")]
    NothingDispatched,
    /// No rerun of a recording exercised some feature of its scenario, so the check was vacuous.
    #[strum(to_string = "a feature of its scenario never takes effect")]
    FeatureUnexercised,
    /// The rerun of a recording ended early, at a stall or at a waived violation.
    #[strum(to_string = "the new run stopped before its end")]
    NewRunStopped,
}

impl<R: Read> TraceChecker<R> {
    /// Checks the events of `reader`, and only counts violations of the properties in `waivers`.
    pub fn new(reader: Reader<R>, waivers: Waivers) -> Self {
        let waived = waivers.list_properties().map(|property| (property, WaivedCount::default()));
        let result = ConformanceResult {
            event_count: 0,
            violation: None,
            explanation: Vec::new(),
            coverage: Coverage::default(),
            monitor: Monitor::new(reader.header()),
            truncation: None,
            waived: waived.collect(),
        };
        Self {
            reader,
            waivers,
            incomplete_task_count_max: INCOMPLETE_TASK_COUNT_MAX,
            recent_events: VecDeque::with_capacity(EXPLAINED_EVENT_COUNT),
            unchecked_event: None,
            result,
        }
    }

    /// Returns the reader, which has the header and the timestamp of the last event.
    pub fn reader(&self) -> &Reader<R> {
        &self.reader
    }

    /// Returns the result so far. Only [`finish`](Self::finish) sets `explanation` and
    /// `truncation`.
    pub fn result(&self) -> &ConformanceResult {
        &self.result
    }

    /// Reads and checks the next event. Returns `None` at the end of the trace.
    ///
    /// # Errors
    /// The line is unreadable or invalid, or too many tasks are incomplete.
    #[inline]
    pub fn check_next_event(&mut self) -> Result<Option<&CheckedEvent>, ReadError> {
        let Some((line, event)) = self.reader.next().transpose()? else { return Ok(None) };
        let ConformanceResult { event_count, violation, coverage, monitor, waived, .. } =
            &mut self.result;
        *event_count += 1;
        if violation.is_some() {
            let unchecked = CheckedEvent { line, event, transitions: Transitions::empty() };
            return Ok(Some(self.unchecked_event.insert(unchecked)));
        }
        let transitions = (monitor.observe_with_waivers(&event, &mut self.waivers))
            .map_err(|error| *violation = Some((line, error)))
            .unwrap_or_default();
        coverage.record(transitions);
        let limit = self.incomplete_task_count_max;
        if monitor.incomplete_count() > limit {
            let cause = format!("more tasks are incomplete than the limit of {limit}");
            return Err(ReadError::InvalidLine { line, cause });
        }
        for property in self.waivers.take_violated().into_iter().flatten() {
            let WaivedCount { count, first_line } = waived.entry(property).or_default();
            *count += 1;
            first_line.get_or_insert(line);
        }
        if self.recent_events.len() == EXPLAINED_EVENT_COUNT {
            self.recent_events.pop_front();
        }
        self.recent_events.push_back(CheckedEvent { line, event, transitions });
        Ok(self.recent_events.back())
    }

    /// Checks the remaining events.
    ///
    /// # Errors
    /// As for [`check_next_event`](Self::check_next_event), even after a violation.
    pub fn finish(mut self) -> Result<ConformanceResult, ReadError> {
        while self.check_next_event()?.is_some() {}
        let explained = self.recent_events.iter().filter(|_| self.result.violation.is_some());
        Ok(ConformanceResult {
            event_count: self.result.event_count + self.reader.skipped_count(),
            explanation: explained
                .map(|checked| describe_event(checked.line, &checked.event, checked.transitions))
                .collect(),
            truncation: self.reader.truncation(),
            ..self.result
        })
    }
}

impl ConformanceResult {
    /// Returns the properties that the events cannot show, are waived, or depend on a violated one.
    pub fn list_unchecked_properties(&self) -> BTreeSet<Property> {
        let violated = self.waived.iter().filter(|(_, waived)| waived.count > 0);
        let weakened =
            violated.filter_map(|(&property, _)| self.monitor.find_weakened_property(property));
        let unchecked = self.monitor.list_unchecked_properties();
        weakened.chain(self.waived.keys().copied()).chain(unchecked).collect()
    }

    /// Returns why a trace with no violation does not conform, if it does not.
    pub fn find_unfinished_reason(&self) -> Option<UnfinishedReason> {
        match (&self.violation, self.truncation, self.monitor.status()) {
            (Some(_), ..) => None,
            (None, Some(_), _) => Some(UnfinishedReason::Truncated),
            (None, None, None) => Some(UnfinishedReason::NoEnd),
            (None, None, Some(_)) => {
                (self.monitor.completed_count() + self.monitor.incomplete_count() == 0)
                    .then_some(UnfinishedReason::NoTask)
            }
        }
    }

    /// Returns the verdict on the events alone, without any rerun.
    pub fn verdict(&self) -> TraceVerdict {
        TraceVerdict::from_findings(self.violation.is_some(), self.find_unfinished_reason())
    }
}

impl TraceVerdict {
    /// Combines the findings. A violation takes precedence over any unfinished `reason`.
    pub fn from_findings(is_violated: bool, reason: Option<UnfinishedReason>) -> Self {
        match (is_violated, reason) {
            (true, _) => Self::Violated,
            (false, Some(_)) => Self::Unfinished,
            (false, None) => Self::Conforms,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn task_limit_counts_only_incomplete_tasks() {
        let trace = r#"{"twinslot":1,"clusters":1,"schedulers":1}
            {"ev":"submit","task":0,"shape":"dummy"}
            {"ev":"complete","thread":0,"task":0}
            {"ev":"submit","task":1}
            {"ev":"submit","task":2}"#;
        let mut checker =
            TraceChecker::new(Reader::new(trace.as_bytes()).unwrap(), Waivers::default());
        checker.incomplete_task_count_max = 1;
        let expected = "line 5: more tasks are incomplete than the limit of 1";
        assert_eq!(checker.finish().unwrap_err().to_string(), expected);
    }
}
