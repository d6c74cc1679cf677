//! Checks the events of a trace and, if it has a recording, runs that again.

use std::io::Read;

use strum::IntoEnumIterator;
use twinslot_instrument::{Engine, Fault, UnknownFaultError, Variant, is_repeatable};
use twinslot_model::conformance::{
    ConformanceResult, TraceChecker, TraceVerdict, UnfinishedReason,
};
use twinslot_model::{Coverage, Property, Violation, Waivers};
use twinslot_trace::{Expectation, InvalidScenario, ReadError, Reader, Recording};

use crate::rerun::{Rerun, RerunLimits, RerunOutcome, rerun};

/// Why a trace cannot be replayed.
#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    /// The trace is unreadable or invalid.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// The header names a fault that this release does not have.
    #[error("in the header: {0}")]
    Fault(#[from] UnknownFaultError),
    /// The header names an engine that this release does not have.
    #[error("in the header: no engine is named {0:?}")]
    Engine(String),
    /// The header expects the violation of a property that this release does not have.
    #[error("in the header: `expect` names the unknown property {0:?}")]
    Property(String),
    /// The scenario is too large to run again.
    #[error("in the header: {0}")]
    Scenario(InvalidScenario),
}

/// The result of replaying a trace.
#[derive(Debug)]
pub struct ReplayResult {
    /// The result of checking its events.
    pub conformance: ConformanceResult,
    /// Its recording, if it has one, and the result of running that again.
    pub rerun: Option<(Recording, Rerun)>,
    /// Whether the recorded fault was left off.
    pub without_fault: bool,
    /// The failure that the header records, if no replay is certain to repeat it.
    pub unrepeatable_violation: Option<Violation>,
}

/// How to replay a trace.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReplayOptions {
    /// Run a recording with its fault off.
    pub without_fault: bool,
    /// The properties whose violations are only counted.
    pub waivers: Waivers,
    /// The resources for running a recording again.
    pub limits: RerunLimits,
}

/// Replays one trace.
///
/// # Errors
/// The trace is unreadable or invalid, even after a violation.
pub fn replay(trace: impl Read, options: ReplayOptions) -> Result<ReplayResult, ReplayError> {
    let ReplayOptions { without_fault, waivers, limits } = options;
    let reader = Reader::new(trace)?;
    let recording = reader.header().recording.clone();
    let resolved = recording.map(ResolvedRecording::from_recording).transpose()?;
    let conformance = TraceChecker::new(reader, waivers).finish()?;
    let mut replayed =
        ReplayResult { conformance, rerun: None, without_fault, unrepeatable_violation: None };
    if let Some(ResolvedRecording { recording, engine, fault, property }) = resolved {
        let variant = fault.filter(|_| !without_fault).map_or(Variant::SHIPPED, |it| it.variant);
        let detail = format!("`{engine}` recorded this failure, with no schedule that repeats it");
        replayed.unrepeatable_violation = property
            .filter(|_| fault.is_none() && !is_repeatable(engine, &recording.schedule))
            .map(|property| Violation::new(property, detail));
        let result = rerun(&recording, engine, variant, limits);
        replayed.rerun = Some((recording, result));
    }
    Ok(replayed)
}

/// A recording whose names are all known.
struct ResolvedRecording {
    recording: Recording,
    engine: Engine,
    fault: Option<&'static Fault>,
    /// The property that it expects to be violated.
    property: Option<Property>,
}

impl ResolvedRecording {
    fn from_recording(recording: Recording) -> Result<Self, ReplayError> {
        let Recording { engine, fault, expect, scenario, .. } = &recording;
        let engine = engine.parse().map_err(|_| ReplayError::Engine(engine.clone()))?;
        scenario.check_size().map_err(ReplayError::Scenario)?;
        let fault = fault.as_deref().map(Fault::find_by_name).transpose()?;
        let property = match expect {
            Expectation::Violated(name) => {
                let property = Property::iter().find(|property| property.to_string() == *name);
                Some(property.ok_or_else(|| ReplayError::Property(name.clone()))?)
            }
            Expectation::Stalls | Expectation::Fixed => None,
        };
        Ok(Self { recording, engine, fault, property })
    }
}

impl ReplayResult {
    /// Returns whether the recorded events show a bug that was since fixed or a fault that is now
    /// off, so that only the new runs decide the verdict.
    pub fn checks_new_runs_only(&self) -> bool {
        self.rerun.as_ref().is_some_and(|(recording, _)| {
            recording.expect == Expectation::Fixed
                || self.without_fault && recording.fault.is_some()
        })
    }

    /// Returns the violation that decides the verdict, with its line if the events show it.
    pub fn violation(&self) -> Option<(Option<u64>, &Violation)> {
        let recorded =
            self.conformance.violation.as_ref().map(|(line, violation)| (Some(*line), violation));
        let new = self.find_new_violation().or(self.unrepeatable_violation.as_ref());
        let new = new.filter(|new| !self.conformance.waived.contains_key(&new.property));
        let new = new.map(|violation| (None, violation));
        if self.checks_new_runs_only() {
            new.map(|new| recorded.filter(|(_, old)| old.property == new.1.property).unwrap_or(new))
        } else {
            recorded.or(new)
        }
    }

    /// The violation in the new runs, even if its property is waived.
    pub fn find_new_violation(&self) -> Option<&Violation> {
        match self.outcome()? {
            RerunOutcome::Violated(failure) => Some(&failure.violation),
            _ => None,
        }
    }

    /// Returns how often the waived `property` is violated. A new run stops at its first violation,
    /// which counts as one unless the recorded events already show it.
    pub fn count_waived_violations(&self, property: Property) -> u64 {
        let in_events = self.conformance.waived.get(&property).map_or(0, |waived| waived.count);
        let in_new_run = [self.find_new_violation(), self.unrepeatable_violation.as_ref()]
            .into_iter()
            .flatten()
            .any(|violation| violation.property == property);
        in_events.max(in_new_run.into())
    }

    /// Returns the transitions of the run that decides the verdict.
    pub fn coverage(&self) -> &Coverage {
        let new_run = self.rerun.as_ref().filter(|_| self.checks_new_runs_only());
        new_run.map_or(&self.conformance.coverage, |(_, rerun)| &rerun.coverage)
    }

    /// Returns the outcome of running the recording again.
    pub fn outcome(&self) -> Option<&RerunOutcome> {
        self.rerun.as_ref().map(|(_, rerun)| &rerun.outcome)
    }

    /// Why the trace does not conform, if it has no violation either.
    pub fn find_unfinished_reason(&self) -> Option<UnfinishedReason> {
        let Some((recording, Rerun { outcome, .. })) = &self.rerun else {
            return self.conformance.find_unfinished_reason();
        };
        let checks_events = !self.checks_new_runs_only();
        // The scenario of a recording may have no task.
        let events_reason = (self.conformance.find_unfinished_reason())
            .filter(|&reason| checks_events && reason != UnfinishedReason::NoTask);
        let rerun_reason = match outcome {
            RerunOutcome::NoFailureFound(_) => Some(UnfinishedReason::SearchCutShort),
            RerunOutcome::NothingDispatched => Some(UnfinishedReason::NothingDispatched),
            RerunOutcome::Violated(_) | RerunOutcome::Stalled(..) => {
                (!checks_events).then_some(UnfinishedReason::NewRunStopped)
            }
            RerunOutcome::FeatureUnexercised(_) => Some(UnfinishedReason::FeatureUnexercised),
            // A failure that needs no task is recorded with events, none of which has a task.
            RerunOutcome::Exhausted { .. } => {
                let ConformanceResult { event_count, monitor, .. } = &self.conformance;
                let needs_task =
                    *event_count == 0 || monitor.completed_count() + monitor.incomplete_count() > 0;
                (needs_task && recording.scenario.tasks.is_empty())
                    .then_some(UnfinishedReason::NothingDispatched)
            }
        };
        events_reason.or(rerun_reason).filter(|_| self.violation().is_none())
    }

    /// The verdict.
    pub fn verdict(&self) -> TraceVerdict {
        TraceVerdict::from_findings(self.violation().is_some(), self.find_unfinished_reason())
    }

    /// Returns whether the result matches the header's `expect`. A trace without one must conform.
    pub fn is_as_expected(&self) -> bool {
        let recorded = self.conformance.violation.as_ref().map(|(_, violation)| violation);
        match self.rerun.as_ref().filter(|_| !self.checks_new_runs_only()) {
            None => self.verdict() == TraceVerdict::Conforms,
            // The trace records a real bug, and no run can show that bug fixed.
            Some(_) if self.unrepeatable_violation.is_some() => false,
            Some((recording, rerun)) => match (&recording.expect, &rerun.outcome) {
                (Expectation::Violated(name), RerunOutcome::Violated(failure)) => {
                    let is_named = |found: &Violation| found.property.to_string() == *name;
                    is_named(&failure.violation)
                        && recorded.map_or(!failure.is_visible_in_events(), is_named)
                }
                (Expectation::Stalls, RerunOutcome::Stalled(..)) => recorded.is_none(),
                _ => false,
            },
        }
    }
}
