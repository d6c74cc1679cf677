//! Measures which engines detect a fault, and how fast.

use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use twinslot_instrument::{Engine, Fault, Variant};
use twinslot_model::{Limit, Property};

use crate::campaign::Campaign;
use crate::report::{CheckVerdict, Verdict};
use crate::suite;

/// The result of one engine's checks in the standard suite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DetectionResult {
    /// The engine found a violation of the property after this time, which excludes shrinking.
    Caught(Property, Duration),
    /// The engine finished, and found no violation.
    Missed,
    /// The engine had found no violation at the timeout.
    TimedOut,
    /// The engine found no violation, but a check was vacuous or reached another limit.
    Inconclusive,
    /// The engine does not support the variant.
    NotApplicable,
}

/// Runs the standard suite on `variant` with one `engine`, for at most `timeout`.
pub fn detect_fault(
    variant: Variant,
    engine: Engine,
    job_count: NonZeroUsize,
    timeout: Duration,
) -> DetectionResult {
    let checks = suite::select_checks(&[], &[engine], &[]).expect("the standard suite is valid");
    let (campaign, start) =
        (Campaign { variant, job_count, ..Campaign::default() }, Instant::now());
    let report = campaign
        .run_unshrunk(&checks, |_| campaign.interrupt.store(start.elapsed() > timeout, Relaxed));
    let timed_out = |verdict: &CheckVerdict| {
        matches!(verdict, CheckVerdict::CutShort(Limit::Stopped | Limit::Time))
    };
    match &report.failure {
        Some(failure) => DetectionResult::Caught(failure.violation.property, start.elapsed()),
        None if report.checks.is_empty() => DetectionResult::NotApplicable,
        None if report.verdict() == Verdict::Holds => DetectionResult::Missed,
        None if report.checks.iter().any(|check| timed_out(&check.verdict)) => {
            DetectionResult::TimedOut
        }
        None => DetectionResult::Inconclusive,
    }
}

/// The results of all the engines for one catalogued fault.
#[derive(Clone, Debug)]
pub struct FaultEvaluation {
    /// The result of each engine that can run a changed scheduler.
    pub detections: Vec<(Engine, DetectionResult)>,
    /// The conclusion.
    pub verdict: FaultVerdict,
}

/// Whether a fault was treated as it should be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultVerdict {
    /// An engine detected the fault.
    Caught,
    /// Every engine passed the benign variant.
    Passed,
    /// Every engine finished, and none detected the fault.
    Missed,
    /// An engine reported a violation in the benign variant.
    FalseAlarm,
    /// No engine reported a violation, and some engine did not finish.
    Inconclusive,
}

impl FaultEvaluation {
    /// The engine that reported a violation soonest, with the property and the time.
    pub fn first_detection(&self) -> Option<(Engine, Property, Duration)> {
        let detections = self.detections.iter().filter_map(|&(engine, result)| match result {
            DetectionResult::Caught(property, time) => Some((engine, property, time)),
            _ => None,
        });
        detections.min_by_key(|&(.., time)| time)
    }
}

/// Runs the standard suite on `fault`, on each engine for at most `timeout`. The default is 3 s for a
/// fault, which one detection settles, and no limit for a benign variant, which needs every check.
pub fn evaluate_fault(
    fault: &Fault,
    job_count: NonZeroUsize,
    timeout: Option<Duration>,
) -> FaultEvaluation {
    use Engine::*;
    let default = if fault.is_benign { Duration::MAX } else { Duration::from_secs(3) };
    let detections = [Model, Search, Loom, Sim, Shuttle].map(|engine| {
        (engine, detect_fault(fault.variant, engine, job_count, timeout.unwrap_or(default)))
    });
    let has_result = |is_selected: fn(&DetectionResult) -> bool| {
        detections.iter().any(|(_, it)| is_selected(it))
    };
    let verdict =
        match (has_result(|it| matches!(it, DetectionResult::Caught(..))), fault.is_benign) {
            (true, false) => FaultVerdict::Caught,
            (true, true) => FaultVerdict::FalseAlarm,
            _ if has_result(|it| {
                matches!(it, DetectionResult::TimedOut | DetectionResult::Inconclusive)
            }) =>
            {
                FaultVerdict::Inconclusive
            }
            (false, false) => FaultVerdict::Missed,
            (false, true) => FaultVerdict::Passed,
        };
    FaultEvaluation { detections: detections.into(), verdict }
}
