//! The interface between a campaign and an engine.

use twinslot_instrument::{Features, Variant};
use twinslot_model::conformance::describe_scenario;
use twinslot_model::{Limits, Transitions};
use twinslot_trace::Scenario;

use super::{CheckResult, Subject};

/// One engine. The caller must give it only what its [`Capabilities`] declare.
pub trait EngineBackend: Sync {
    /// What it implements.
    fn capabilities(&self) -> Capabilities;

    /// Returns what it really explores when it is given `subject`. The bounds and the vacuity
    /// requirements are derived from that.
    fn adapt_subject(&self, subject: Subject) -> Subject {
        subject
    }

    /// Describes the size of an adapted `subject`.
    fn describe_bounds(&self, subject: &Subject) -> String {
        describe_scenario(subject.scenario())
    }

    /// Explores all of an adapted `subject` or, in [`Mode::Sampling`], one seed of it.
    fn run_check(&self, subject: &Subject, context: &RunContext) -> CheckResult;

    /// Looks for a failure of `scenario` in code that the simulator does not run, for shrinking and
    /// replay. A sampler makes `run_count` runs. Returns `None` if the simulator runs all that this
    /// engine does.
    fn reproduce_failure(
        &self,
        _scenario: &Scenario,
        _context: &RunContext,
        _run_count: u64,
    ) -> Option<CheckResult> {
        None
    }
}

/// The inputs of one call to an engine.
#[derive(Clone, Copy)]
pub struct RunContext<'a> {
    /// The scheduler under test.
    pub variant: Variant,
    /// When to stop.
    pub limits: &'a Limits,
    /// The seed, for a sampler.
    pub seed: u64,
}

/// What an engine implements.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// Whether it exhausts or samples.
    pub mode: Mode,
    /// What [`CheckResult::count`] counts.
    pub unit: &'static str,
    /// The features that it implements. A check that needs any other is omitted.
    pub features: Features,
    /// The transitions that it can be required to reach.
    pub reachable_transitions: Transitions,
    /// Whether it runs the implementation, and not the model's mechanisms.
    pub runs_implementation: bool,
    /// Whether its check of a quick scenario goes before the other checks.
    pub runs_quick_scenarios_first: bool,
}

/// How an engine covers a scenario.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// It visits everything within the bounds.
    Exhaustive,
    /// It makes some runs for each seed.
    Sampling(SeedCounts),
}

/// How many seeds a sampler draws when there is no budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SeedCounts {
    /// For a fixed scenario.
    pub fixed: u64,
    /// Where each seed generates a graph for a given machine.
    pub generated_graph: u64,
    /// Where each seed generates the machine too.
    pub generated_machine: u64,
}
