//! The result of a campaign.

use std::time::Duration;

use strum::Display;
use twinslot_instrument::{Engine, Evidence, Failure, Features};
use twinslot_model::{Coverage, Limit, Transitions, Violation};

use crate::engine::EngineExt;

/// The result of a campaign.
#[derive(Debug)]
#[must_use]
pub struct Report {
    /// The checks in order, up to the first that was violated.
    pub checks: Vec<CheckReport>,
    /// That violation, shrunk.
    pub failure: Option<Failure>,
    /// The checks that did not run.
    pub omitted: Vec<OmittedCheck>,
    /// The features of the variant that took effect in no check.
    pub unexercised_features: Features,
    /// If the budget ran out, an estimate of one that would not.
    pub suggested_budget: Option<Duration>,
}

/// A check that needs features that its engine lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OmittedCheck {
    /// The scenario's name.
    pub scenario: &'static str,
    /// The engine.
    pub engine: Engine,
    /// The features that the engine lacks.
    pub features: Features,
}

/// The result of one scenario on one engine.
#[derive(Debug)]
pub struct CheckReport {
    /// The scenario's name.
    pub scenario: &'static str,
    /// The engine.
    pub engine: Engine,
    /// The size of what was explored.
    pub bounds: String,
    /// The transitions that the scenario declares and the settings make impossible.
    pub ruled_out: Transitions,
    /// The verdict.
    pub verdict: CheckVerdict,
    /// The number of states or executions.
    pub explored_count: u64,
    /// What occurred in those states or executions.
    pub evidence: Evidence,
    /// The elapsed time.
    pub time: Duration,
}

/// How a check ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CheckVerdict {
    /// The search ended, and everything within its bounds conforms.
    Exhausted,
    /// The runs that were drawn conform. This is evidence, not proof.
    Sampled,
    /// A property is violated.
    Violated {
        /// For a sampler, the seed whose first run fails.
        seed: Option<u64>,
    },
    /// The check reached a limit before it finished.
    CutShort(Limit),
    /// The check found no violation, but did not exercise its scenario. The text says what is
    /// missing.
    Vacuous(String),
}

/// The verdict of a campaign.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// Every check was exhausted or sampled.
    Holds,
    /// A property is violated.
    Violated,
    /// No violation was found, but some check was cut short or vacuous.
    Inconclusive,
}

impl CheckReport {
    /// Whether it was exhausted or sampled.
    pub fn has_passed(&self) -> bool {
        matches!(self.verdict, CheckVerdict::Exhausted | CheckVerdict::Sampled)
    }

    /// For a sampler, the number of its runs that ended with an error.
    pub fn count_failed_runs(&self) -> Option<u64> {
        self.engine.is_sampler().then(|| self.evidence.error_counts.values().sum())
    }
}

impl Report {
    /// Returns the verdict. A campaign with no check is inconclusive.
    pub fn verdict(&self) -> Verdict {
        if self.failure.is_some() {
            Verdict::Violated
        } else if !self.checks.is_empty()
            && self.checks.iter().all(CheckReport::has_passed)
            && self.unexercised_features.is_empty()
        {
            Verdict::Holds
        } else {
            Verdict::Inconclusive
        }
    }

    /// Asserts that the verdict is [`Verdict::Holds`], for use in a test.
    ///
    /// # Panics
    /// With the explanation of the violation, or with the checks that were inconclusive.
    #[track_caller]
    pub fn assert_holds(&self) {
        if let Some(failure) = &self.failure {
            let explanation: String = failure
                .explain()
                .iter()
                .map(|line| format!("  {} {}\n", line.agent, line.action))
                .collect();
            let Violation { property, detail } = &failure.violation;
            panic!("{} found a violation of `{property}`: {detail}\n{explanation}", failure.engine);
        }
        let inconclusive: Vec<_> = (self.checks.iter())
            .filter(|check| !check.has_passed())
            .map(|check| format!("{} on {}: {:?}", check.scenario, check.engine, check.verdict))
            .chain(self.unexercised_features.iter().map(|it| format!("`{it}` never took effect")))
            .collect();
        assert!(
            self.verdict() == Verdict::Holds,
            "inconclusive, with {} checks run and {} omitted: {inconclusive:#?}",
            self.checks.len(),
            self.omitted.len()
        );
    }

    /// Returns the total coverage of the checks of `engine`.
    pub fn merge_coverage(&self, engine: Engine) -> Coverage {
        let mut coverage = Coverage::default();
        self.checks
            .iter()
            .filter(|check| check.engine == engine)
            .for_each(|check| coverage.merge(&check.evidence.coverage));
        coverage
    }
}
