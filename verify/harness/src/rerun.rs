//! Runs a recorded scenario again, on the current code.

use std::fmt;
use std::time::{Duration, Instant};

use twinslot_instrument::runtime::list_site_names;
use twinslot_instrument::{
    Engine, Failure, Feature, RunOutcome, SimulatedRuntime, Variant, list_required_features,
    list_scenario_features,
};
use twinslot_memory::sim::{self, Run};
use twinslot_model::{Coverage, Limit, Limits, Monitor, Parts, Transition};
use twinslot_trace::{
    Escaped, Expectation, Recording, RunUntil, Scenario, ScheduleEntry, Stall, Task,
};

use crate::engine::{
    CheckResult, EngineExt, RunContext, SEARCH_TIME_MAX, Stop, search, select_backend,
};
use crate::panic_hook::suppress_panic_output;

/// Random runs come first, since a scenario may be too large to search.
const RANDOM_RUN_COUNT_MAX: u64 = 500;
/// The total [`Scenario::estimate_cost`] of the random runs, so that a large scenario gets fewer.
const EFFORT_MAX: u64 = 1_000_000;
/// For a small scenario that a sampler recorded.
const STATE_COUNT_MAX: u64 = 300_000;

/// The resources for searching a recorded scenario.
#[derive(Clone, Copy, Debug)]
pub struct RerunLimits {
    /// The time for the search. By default, a scenario that an exhaustive engine recorded gets that
    /// engine's 10 minutes, and any other a number of states that falls with its size.
    pub budget: Option<Duration>,
    /// The memory for the search, in bytes.
    pub memory_limit: u64,
}

impl Default for RerunLimits {
    fn default() -> Self {
        Self { budget: None, memory_limit: 1 << 30 }
    }
}

/// The result of running a recording again.
#[derive(Debug)]
pub struct Rerun {
    /// The outcome.
    pub outcome: RerunOutcome,
    /// What produced the outcome.
    pub method: RerunMethod,
    /// The first entry of the stored schedule that no longer fits the code, if any.
    pub mismatch: Option<ScheduleMismatch>,
    /// The model's transitions in the run on that schedule or, without one, in all the new runs.
    pub coverage: Coverage,
}

/// What produced a [`RerunOutcome`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RerunMethod {
    /// The stored schedule, on the simulator.
    Schedule,
    /// This engine, on the stored scenario.
    Engine(Engine),
}

/// The outcome of the new runs of a recording.
#[derive(Debug)]
pub enum RerunOutcome {
    /// A run violated a property.
    Violated(Box<Failure>),
    /// A run stalled through an external fault. The fields are the model's state at the stall, and
    /// the implementation's report.
    Stalled(Box<Monitor>, Stall),
    /// No run of the scenario fails: every state was visited.
    Exhausted {
        /// The number of states.
        state_count: u64,
    },
    /// No run failed, but the search reached this limit. That is no evidence of absence.
    NoFailureFound(Limit),
    /// No run failed, but the machine rejects the scenario's tasks before any is dispatched.
    NothingDispatched,
    /// No run failed, but this feature of the scenario never took effect.
    FeatureUnexercised(Feature),
}

/// An entry of a stored schedule that could not be taken as written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScheduleMismatch {
    /// Its index in the schedule.
    pub index: usize,
    /// The entry.
    pub entry: ScheduleEntry,
    /// Why it does not fit.
    pub cause: MismatchCause,
}

/// Why an entry of a schedule does not fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum MismatchCause {
    /// This release has no site of that name.
    UnknownSite,
    /// The scenario has no agent of that name.
    UnknownAgent,
    /// The agent does not reach that occurrence of the site, or cannot read that store there.
    Unreachable,
}

impl fmt::Display for ScheduleMismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { index, entry: ScheduleEntry { agent, until }, cause } = self;
        let (agent, site) = (Escaped(agent), Escaped(until.site_name().unwrap_or_default()));
        write!(f, "schedule entry {index} ")?;
        match cause {
            MismatchCause::UnknownSite => write!(f, "names the unknown site `{site}`"),
            MismatchCause::UnknownAgent => {
                write!(f, "names the unknown agent `{agent}`, at site `{site}`")
            }
            MismatchCause::Unreachable => {
                write!(f, "needs {agent} to reach site `{site}`, which it does not do as recorded")
            }
        }
    }
}

/// Follows the stored schedule of `recording`, which `engine` made. Unless that gives what the
/// recording expects, then samples and searches its scenario, so that a bug which has moved is
/// still found.
pub fn rerun(
    recording: &Recording,
    engine: Engine,
    variant: Variant,
    limits: RerunLimits,
) -> Rerun {
    let mut rerunner = Rerunner {
        recording,
        engine,
        variant,
        limits: derive_search_limits(&recording.scenario, engine, limits),
        mismatch: None,
        coverage: Coverage::default(),
        unexpected: None,
    };
    let found = suppress_panic_output(|| rerunner.run());
    let (outcome, method) = match (found, rerunner.unexpected) {
        (found @ (RerunOutcome::Violated(_) | RerunOutcome::Stalled(..), _), _) | (found, None) => {
            found
        }
        (_, Some(unexpected)) => unexpected,
    };
    Rerun { outcome, method, mismatch: rerunner.mismatch, coverage: rerunner.coverage }
}

type Finding = (RerunOutcome, RerunMethod);

struct Rerunner<'a> {
    recording: &'a Recording,
    engine: Engine,
    variant: Variant,
    limits: Limits,
    mismatch: Option<ScheduleMismatch>,
    coverage: Coverage,
    /// The first failure of another property than the expected one.
    unexpected: Option<Finding>,
}

impl Rerunner<'_> {
    fn run(&mut self) -> Finding {
        let Recording { scenario, schedule, .. } = self.recording;
        let features = list_required_features(scenario, &self.variant);
        let is_supported_by = |engine: Engine| features.is_subset(engine.capabilities().features);

        // With no schedule, the failure may be in code that the simulator does not run. The engine
        // that recorded it then decides, unless the simulator finds a failure too.
        let mut own_finding = None;
        if schedule.is_empty() && is_supported_by(self.engine) {
            let context = RunContext { variant: self.variant, limits: &self.limits, seed: 0 };
            let run_count = count_random_runs(scenario);
            let result =
                select_backend(self.engine).reproduce_failure(scenario, &context, run_count);
            match result.map(|result| self.convert_result(result, self.engine)) {
                Some(finding @ (RerunOutcome::Violated(_), _)) => return finding,
                finding => own_finding = finding,
            }
        }
        if is_supported_by(Engine::Sim)
            && let Some(finding) = self.simulate()
        {
            return finding;
        }
        if own_finding.is_some() {
            self.limits = limit_by_size(scenario, &self.limits);
        }
        let result = if is_supported_by(Engine::Search) {
            search::search_scenario(scenario, self.variant, &self.limits)
        } else {
            CheckResult::from_limit(Limit::Capacity("`search` lacks a feature of this recording"))
        };
        match (self.convert_result(result, Engine::Search), own_finding) {
            (finding @ (RerunOutcome::Violated(_), _), _)
            | (finding, None)
            | (_, Some(finding)) => finding,
        }
    }

    /// Follows the schedule and then random ones, until a run gives what the recording expects.
    fn simulate(&mut self) -> Option<Finding> {
        let Recording { scenario, schedule, .. } = self.recording;
        let program = SimulatedRuntime::new(scenario, self.variant);
        if let Err(limit) = program.reserve_stacks() {
            return Some((RerunOutcome::NoFailureFound(limit), RerunMethod::Engine(Engine::Sim)));
        }
        let followed = program.follow_schedule(schedule);
        self.mismatch = find_mismatch(&program, schedule, followed.first_mismatch);
        self.coverage.merge(&program.coverage());

        let sampled = RerunMethod::Engine(Engine::Sim);
        let method = if schedule.is_empty() { sampled } else { RerunMethod::Schedule };
        self.check_run(&program, followed, method).or_else(|| {
            (0..count_random_runs(scenario)).find_map(|seed| {
                self.check_run(&program, sim::run_random_schedule(&program, seed), sampled)
            })
        })
    }

    fn check_run(
        &mut self,
        program: &SimulatedRuntime,
        run: Run<SimulatedRuntime>,
        method: RerunMethod,
    ) -> Option<Finding> {
        let expect = &self.recording.expect;
        if let Some(failure) = Failure::from_run(Engine::Sim, program, &run) {
            let property = failure.violation.property.to_string();
            let finding = (RerunOutcome::Violated(failure.into()), method);
            if matches!(expect, Expectation::Violated(expected) if *expected != property) {
                self.unexpected.get_or_insert(finding);
                return None;
            }
            return Some(finding);
        }
        (*expect == Expectation::Stalls && program.classify_run(&run) == RunOutcome::Stalled).then(
            || {
                let report = program.snapshot_stall(&run).expect("a stalled run is quiescent");
                (RerunOutcome::Stalled(run.oracle.monitor.into(), report), method)
            },
        )
    }

    fn convert_result(&mut self, result: CheckResult, engine: Engine) -> Finding {
        if self.recording.schedule.is_empty() {
            self.coverage.merge(&result.evidence.coverage);
        }
        let unexercised =
            list_scenario_features(&self.recording.scenario) - result.evidence.features;
        let outcome = match result.stop {
            Some(Stop::Violated(failure)) => RerunOutcome::Violated(failure),
            Some(Stop::CutShort(limit)) => RerunOutcome::NoFailureFound(limit),
            Some(Stop::Vacuous(_)) => RerunOutcome::NothingDispatched,
            None if has_core_work(&self.recording.scenario.tasks)
                && !result.evidence.whole_run_transitions.contains(Transition::Dispatch) =>
            {
                RerunOutcome::NothingDispatched
            }
            None => match unexercised.iter().next() {
                Some(feature) => RerunOutcome::FeatureUnexercised(feature),
                None => RerunOutcome::Exhausted { state_count: result.count },
            },
        };
        (outcome, RerunMethod::Engine(engine))
    }
}

/// An unknown name is reported even if the run ends before its entry.
fn find_mismatch(
    program: &SimulatedRuntime,
    schedule: &[ScheduleEntry],
    first_unreachable: Option<usize>,
) -> Option<ScheduleMismatch> {
    let agents = program.list_agent_names();
    let unknown =
        schedule.iter().enumerate().find_map(|(index, ScheduleEntry { agent, until })| {
            let is_known = |site| list_site_names().iter().any(|known| known == site);
            if !until.site_name().is_none_or(is_known) {
                Some((index, MismatchCause::UnknownSite))
            } else {
                (!agents.contains(agent)).then_some((index, MismatchCause::UnknownAgent))
            }
        });
    let unreachable = first_unreachable.filter(|&index| schedule[index].until != RunUntil::Idle);
    let (index, cause) = unknown.or(unreachable.map(|index| (index, MismatchCause::Unreachable)))?;
    Some(ScheduleMismatch { index, entry: schedule[index].clone(), cause })
}

fn has_core_work(tasks: &[Task]) -> bool {
    tasks.iter().any(|task| match &task.nodes[..] {
        [] => task.work.predicate != Some(false) && Parts::from_work(&task.work).count() > 0,
        nodes => has_core_work(nodes),
    })
}

fn count_random_runs(scenario: &Scenario) -> u64 {
    (EFFORT_MAX / scenario.estimate_cost().max(1)).clamp(1, RANDOM_RUN_COUNT_MAX)
}

fn derive_search_limits(scenario: &Scenario, engine: Engine, limits: RerunLimits) -> Limits {
    let search_limits = Limits {
        deadline: Instant::now().checked_add(limits.budget.unwrap_or(SEARCH_TIME_MAX)),
        max_bytes: Some(limits.memory_limit),
        ..Limits::default()
    };
    let is_unbounded = limits.budget.is_some() || !engine.is_sampler();
    if is_unbounded { search_limits } else { limit_by_size(scenario, &search_limits) }
}

/// A large scenario has large states and cannot be exhausted, so it gets few.
fn limit_by_size(scenario: &Scenario, limits: &Limits) -> Limits {
    let task_count: usize = scenario.tasks.iter().map(|task| 1 + task.nodes.len()).sum();
    let size = (task_count as u64 / 10).max(scenario.estimate_cost() / 100);
    Limits { max_states: Some(STATE_COUNT_MAX / (1 + size).pow(3) + 1), ..limits.clone() }
}
