//! The instrumented runtime on loom or shuttle. Both run all their threads on one OS thread, so the
//! oracle and the access log are thread-local and invisible to the checker. A log that the checker
//! could see would order the agents, and hide a weakened ordering.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering;

use twinslot_instrument::runtime::{
    Agent, AtomicAccess, InstrumentedRuntime, LocationLabel, MemoryBackend, Observation, RunOracle,
    build_panic_violation, build_step_limit_violation,
};
use twinslot_instrument::{Evidence, Failure, Feature, RunOutcome, SimulatedRuntime, Variant};
use twinslot_memory::sim::{ExternalOperation, replay_external_run};
use twinslot_memory::{Site, StepStatus, extract_panic_message};
use twinslot_model::{Limit, Property, ScenarioOracle, Violation};
use twinslot_runtime::protocol::inspect::LocationName;
use twinslot_trace::Scenario;

use super::Engine;

/// The atomics and cells of loom or shuttle.
pub(super) trait ExternalChecker: 'static {
    type Atomic;
    type Cell;

    fn create_atomic(location: LocationName, value: u64) -> Self::Atomic;
    fn access(atomic: &Self::Atomic, agent: usize, access: AtomicAccess) -> u64;
    fn fence(order: Ordering);
    fn create_cell() -> Self::Cell;
    fn read(cell: &Self::Cell) -> u64;
    fn write(cell: &Self::Cell, value: u64);
}

/// Performs an [`AtomicAccess`] on anything with the methods of a standard atomic.
macro_rules! perform {
    ($atomic:expr, $access:expr) => {{
        use twinslot_memory::Update;
        match $access {
            AtomicAccess::Load(order) => $atomic.load(order),
            AtomicAccess::Store(value, order) => {
                $atomic.store(value, order);
                0
            }
            AtomicAccess::Update(Update::Swap(value), order) => $atomic.swap(value, order),
            AtomicAccess::Update(Update::Add(amount), order) => $atomic.fetch_add(amount, order),
            AtomicAccess::Update(Update::CompareExchange { expected, new, failure }, order) => {
                $atomic
                    .compare_exchange(expected, new, order, failure)
                    .unwrap_or_else(|found| found)
            }
        }
    }};
}
pub(super) use perform;

/// Classifies a panic of loom or shuttle itself. Both panic when they cannot allocate a stack.
///
/// # Panics
/// With `message`, if it has any other cause.
pub(super) fn classify_checker_panic(message: &str) -> Limit {
    let is_allocation = ["OutOfMemory", "failed to alloc"].iter().any(|it| message.contains(it));
    assert!(is_allocation, "the checker panicked outside an agent's step: {message}");
    Limit::Allocation
}

/// The record of the current execution.
pub(super) struct ExecutionLog {
    oracle: RunOracle,
    scenario_oracle: ScenarioOracle,
    pub observations: Vec<Observation>,
    pub evidence: Evidence,
    operations: Vec<ExternalOperation>,
    /// The running agent, and the number of operations that its step may still make.
    running: (usize, u32),
    step_count: u64,
    /// The number of writes and of steps that were not idle.
    pub change_count: u64,
    /// Set once the outcome is known. Agents then stop.
    pub outcome: Option<RunOutcome>,
}

thread_local! {
    static EXECUTION_LOG: RefCell<Option<ExecutionLog>> = const { RefCell::new(None) };
}

/// The panic payload of a step that exceeds its operation limit.
struct StepLimitExceeded;

impl ExecutionLog {
    pub fn begin(scenario: &Scenario) {
        EXECUTION_LOG.set(Some(Self {
            oracle: RunOracle::new(scenario),
            scenario_oracle: ScenarioOracle::new(scenario),
            observations: Vec::new(),
            evidence: Evidence::default(),
            operations: Vec::new(),
            running: (0, 0),
            step_count: 0,
            change_count: 0,
            outcome: None,
        }));
    }

    pub fn with_current<R>(body: impl FnOnce(&mut Self) -> R) -> R {
        EXECUTION_LOG.with_borrow_mut(|log| body(log.as_mut().expect("an execution has begun")))
    }

    pub fn is_decided() -> bool {
        Self::with_current(|log| log.outcome.is_some())
    }

    pub fn is_violated() -> bool {
        Self::with_current(|log| matches!(log.outcome, Some(RunOutcome::Violated(_))))
    }

    fn record_violation(&mut self, violation: Violation) {
        self.outcome.get_or_insert(RunOutcome::Violated(violation));
    }

    /// Records that every unfinished agent is idle on the newest values.
    pub fn record_quiescence(&mut self) {
        self.outcome.get_or_insert_with(|| self.oracle.classify_quiescent());
    }

    /// Records that every agent has finished.
    pub fn check_final_state(&mut self) {
        self.outcome.get_or_insert_with(|| {
            self.oracle
                .check_final_state()
                .map_or_else(RunOutcome::Violated, |()| RunOutcome::Clean)
        });
    }

    /// Runs one step of `agent`. Once the outcome is known, every agent is done.
    pub fn run_step<T: ExternalChecker>(
        runtime: &InstrumentedRuntime<LoggedBackend<T>>,
        index: usize,
        agent: &mut Agent,
    ) -> StepStatus {
        if Self::is_decided() {
            return StepStatus::Done;
        }
        Self::with_current(|log| log.running = (index, runtime.budget.max_ops_per_step));
        let step = catch_unwind(AssertUnwindSafe(|| runtime.run_step(agent)));
        Self::with_current(|log| match step {
            Ok(StepStatus::Idle) => StepStatus::Idle,
            Ok(step) => {
                log.change_count += 1;
                log.step_count += 1;
                if log.step_count > runtime.budget.max_steps_per_run {
                    log.record_violation(Violation::livelock());
                }
                step
            }
            Err(payload) => {
                let (name, message) =
                    (&runtime.list_agent_names()[index], extract_panic_message(&*payload));
                log.record_violation(match message.strip_prefix("Causality violation: ") {
                    _ if payload.is::<StepLimitExceeded>() => build_step_limit_violation(name),
                    Some(race) => Violation::new(
                        Property::NoRace,
                        format!("{name} races on a cell: {}", race.trim()),
                    ),
                    None => build_panic_violation(name, &message),
                });
                StepStatus::Done
            }
        })
    }

    /// Takes the failure of the last execution, if any. The execution is repeated on the simulated
    /// memory, which gives it a schedule that can be stored.
    pub fn take_failure(engine: Engine, scenario: &Scenario, variant: Variant) -> Option<Failure> {
        let log = EXECUTION_LOG.take()?;
        let Some(RunOutcome::Violated(violation)) = log.outcome else { return None };
        let program = SimulatedRuntime::new(scenario, variant);
        let mirrored = program.reserve_stacks().ok().and_then(|()| {
            Failure::from_run(engine, &program, &replay_external_run(&program, &log.operations))
        });
        mirrored.or_else(|| {
            Some(Failure::from_events(
                engine,
                scenario,
                Observation::list_events(&log.observations),
                violation,
            ))
        })
    }

    /// Logs `operation`. The checker may run other agents before it performs it.
    fn log_operation(operation: impl FnOnce(usize) -> u64, reads_atomic: bool) -> u64 {
        let (agent, remaining_op_count) = Self::with_current(|log| log.running);
        let Some(remaining_op_count) = remaining_op_count.checked_sub(1) else {
            resume_unwind(Box::new(StepLimitExceeded))
        };
        let value = operation(agent);
        Self::with_current(|log| {
            log.running = (agent, remaining_op_count);
            if log.outcome.is_none() {
                log.operations
                    .push(ExternalOperation { agent, value: reads_atomic.then_some(value) });
            }
        });
        value
    }
}

/// The [`MemoryBackend`] of an external checker.
pub(super) struct LoggedBackend<T>(PhantomData<fn() -> T>);

impl<T> Default for LoggedBackend<T> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T> Clone for LoggedBackend<T> {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl<T: ExternalChecker> MemoryBackend for LoggedBackend<T> {
    type Atomic = T::Atomic;
    type Cell = T::Cell;

    fn create_atomic(&self, location: LocationName, value: u64) -> T::Atomic {
        T::create_atomic(location, value)
    }

    fn create_cell(&self, _: LocationLabel) -> T::Cell {
        T::create_cell()
    }

    fn access(&self, atomic: &T::Atomic, _: Site, access: AtomicAccess) -> u64 {
        let value = ExecutionLog::log_operation(
            |agent| T::access(atomic, agent, access),
            !matches!(access, AtomicAccess::Store(..)),
        );
        if !matches!(access, AtomicAccess::Load(_)) {
            ExecutionLog::with_current(|log| log.change_count += 1);
        }
        value
    }

    fn fence(&self, _: Site, order: Ordering) {
        let fence = |_| {
            T::fence(order);
            0
        };
        ExecutionLog::log_operation(fence, false);
    }

    // A cell access is logged first, since a race ends the step and neither checker switches
    // threads at one.

    fn read(&self, cell: &T::Cell, _: Site) -> u64 {
        ExecutionLog::log_operation(|_| 0, false);
        T::read(cell)
    }

    fn write(&self, cell: &T::Cell, _: Site, value: u64) {
        ExecutionLog::log_operation(|_| 0, false);
        T::write(cell, value);
    }

    fn pause(&self, _: Site, _: u32) {
        ExecutionLog::log_operation(|_| 0, false);
    }

    fn emit_observation(&self, _: Site, observation: Observation, is_atomic_with_access: bool) {
        if !is_atomic_with_access {
            ExecutionLog::log_operation(|_| 0, false);
        }
        ExecutionLog::with_current(|log| {
            if log.outcome.is_none() {
                if let Err(violation) = log.oracle.check_observation(
                    &log.scenario_oracle,
                    &observation,
                    &mut log.evidence,
                ) {
                    log.record_violation(violation);
                }
                log.observations.push(observation);
            }
        });
    }

    fn record_feature(&self, feature: Feature) {
        ExecutionLog::with_current(|log| log.evidence.features |= feature);
    }
}
