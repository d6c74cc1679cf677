//! Runs the implementation on shuttle, with a thread for each agent. shuttle makes every atomic
//! sequentially consistent and has no cells, so it detects no weakened ordering and no data race.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{self, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use shuttle::rand::{Rng, thread_rng};
use shuttle::scheduler::{PctScheduler, RandomScheduler, Scheduler};
use shuttle::{Config, FailurePersistence, MaxSteps, Runner, thread};
use twinslot_instrument::Feature::*;
use twinslot_instrument::runtime::{Agent, AtomicAccess, InstrumentedRuntime, Role};
use twinslot_instrument::{RunOutcome, Variant};
use twinslot_memory::{StepStatus, extract_panic_message};
use twinslot_model::{Limit, Limits, Transitions};
use twinslot_runtime::protocol::inspect::LocationName;
use twinslot_trace::Scenario;

use super::execution_log::{
    ExecutionLog, ExternalChecker, LoggedBackend, classify_checker_panic, perform,
};
use super::{
    Capabilities, CheckResult, Engine, EngineBackend, Mode, RunContext, SeedCounts, Stop, Subject,
};
use crate::panic_hook::suppress_panic_output;

/// PCT takes the length of a run from the first one, so it needs several runs of a scenario.
const EXECUTIONS_PER_STRATEGY: usize = 4;
/// How many ordering constraints PCT tries to meet at once.
const PCT_DEPTH: usize = 3;
const STEPS_PER_CLOCK_READ: u64 = 64;

pub(super) struct ShuttleBackend;

impl EngineBackend for ShuttleBackend {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            mode: Mode::Sampling(SeedCounts {
                fixed: 100,
                generated_graph: 10,
                generated_machine: 500,
            }),
            unit: "executions",
            features: Quiescing
                | EagerParking
                | LostWrite
                | DispatchPolicy
                | SharedThreads
                | NonTerminatingKernel
                | ModifiedRuntime
                | UnmodeledVariant,
            reachable_transitions: Transitions::all(),
            runs_implementation: true,
            runs_quick_scenarios_first: false,
        }
    }

    /// Runs a few random schedules, and then a few of PCT's.
    fn run_check(&self, subject: &Subject, context: &RunContext) -> CheckResult {
        let RunContext { variant, limits, seed } = *context;
        let sample =
            |strategy| sample_scenario(strategy, subject.scenario(), variant, seed, limits);
        let mut result = sample(Strategy::Random);
        if result.stop.is_none() {
            result.merge(sample(Strategy::Pct));
        }
        result
    }
}

struct Shuttle;

impl ExternalChecker for Shuttle {
    type Atomic = shuttle::sync::atomic::AtomicU64;
    type Cell = AtomicU64;

    fn create_atomic(_: LocationName, value: u64) -> Self::Atomic {
        value.into()
    }

    fn access(atomic: &Self::Atomic, _: usize, access: AtomicAccess) -> u64 {
        perform!(atomic, access)
    }

    fn fence(order: Ordering) {
        shuttle::sync::atomic::fence(order);
    }

    fn create_cell() -> AtomicU64 {
        0.into()
    }

    fn read(cell: &AtomicU64) -> u64 {
        cell.load(Relaxed)
    }

    fn write(cell: &AtomicU64, value: u64) {
        cell.store(value, Relaxed);
    }
}

/// A scheduling strategy of shuttle.
#[derive(Clone, Copy, Debug)]
pub enum Strategy {
    /// A random thread at each step.
    Random,
    /// Probabilistic concurrency testing.
    Pct,
}

/// Runs `scenario` on a few schedules. One run of a large machine can take seconds, so it is
/// abandoned, and not counted, when `limits` expire.
pub fn sample_scenario(
    strategy: Strategy,
    scenario: &Scenario,
    variant: Variant,
    seed: u64,
    limits: &Limits,
) -> CheckResult {
    // shuttle would use this variable in place of every `seed`. The program removes it at start-up,
    // which a library cannot safely do.
    if std::env::var_os("SHUTTLE_RANDOM_SEED").is_some() {
        let limit = Limit::Capacity("SHUTTLE_RANDOM_SEED would replace every seed: unset it");
        return CheckResult::from_limit(limit);
    }
    let (scenario, run_count) = (Arc::new(scenario.clone()), EXECUTIONS_PER_STRATEGY);
    match strategy {
        Strategy::Random => run_executions(
            RandomScheduler::new_from_seed(seed, run_count),
            &scenario,
            variant,
            limits,
        ),
        Strategy::Pct => run_executions(
            PctScheduler::new_from_seed(seed, PCT_DEPTH, run_count),
            &scenario,
            variant,
            limits,
        ),
    }
}

fn run_executions(
    scheduler: impl Scheduler + 'static,
    scenario: &Arc<Scenario>,
    variant: Variant,
    limits: &Limits,
) -> CheckResult {
    let mut config = Config::new();
    config.max_steps = MaxSteps::None;
    config.failure_persistence = FailurePersistence::None;
    config.silence_warnings = true;

    let result = Arc::new(Mutex::new(CheckResult::default()));
    let execution = {
        let (scenario, result, limits) =
            (Arc::clone(scenario), Arc::clone(&result), limits.clone());
        move || {
            let total = || result.lock().expect("the lock is not poisoned");
            if total().count > 0 && ExecutionLog::is_violated() {
                // Keep the log of the failed execution. PCT requires each execution to have two
                // threads.
                thread::spawn(thread::yield_now);
                return thread::yield_now();
            }
            match execute(&scenario, variant, &limits) {
                Ok(true) => {}
                Ok(false) => return,
                Err(limit) => return total().merge(CheckResult::from_limit(limit)),
            }
            total().merge(CheckResult {
                count: 1,
                evidence: ExecutionLog::with_current(|log| std::mem::take(&mut log.evidence)),
                stop: None,
            });
        }
    };
    let stop = suppress_panic_output(|| {
        match catch_unwind(AssertUnwindSafe(|| Runner::new(scheduler, config).run(execution))) {
            Ok(_) => ExecutionLog::take_failure(Engine::Shuttle, scenario, variant).map(Stop::from),
            Err(payload) => {
                Some(Stop::CutShort(classify_checker_panic(&extract_panic_message(&*payload))))
            }
        }
    });
    let result = std::mem::take(&mut *result.lock().expect("the lock is not poisoned"));
    CheckResult { stop: stop.or(result.stop), ..result }
}

/// Detects a hang: every unfinished agent has made an idle step since the last change.
struct DeadlockDetector {
    unfinished_count: usize,
    idle_count: usize,
    change_count: u64,
}

struct Execution {
    runtime: InstrumentedRuntime<LoggedBackend<Shuttle>>,
    detector: Mutex<DeadlockDetector>,
    limits: Limits,
    is_abandoned: AtomicBool,
}

/// Returns whether the run ended in time.
fn execute(scenario: &Arc<Scenario>, variant: Variant, limits: &Limits) -> Result<bool, Limit> {
    ExecutionLog::begin(scenario);
    let runtime = InstrumentedRuntime::new(LoggedBackend::default(), scenario, variant);
    let agents = runtime.create_agents();
    let unfinished_count = agents.iter().filter(|&agent| agent.role != Role::Caller).count();
    let execution = Arc::new(Execution {
        runtime,
        detector: Mutex::new(DeadlockDetector { unfinished_count, idle_count: 0, change_count: 0 }),
        limits: limits.clone(),
        is_abandoned: false.into(),
    });
    let spawn = |(index, agent)| {
        let execution = Arc::clone(&execution);
        let start = AssertUnwindSafe(|| thread::spawn(move || execution.run_agent(index, agent)));
        catch_unwind(start)
            .map_err(|payload| classify_checker_panic(&extract_panic_message(&*payload)))
    };
    let mut threads = Vec::new();
    let spawned = (agents.into_iter().enumerate())
        .try_for_each(|agent| spawn(agent).map(|thread| threads.push(thread)));
    if spawned.is_err() {
        // The agents that have started stop once the outcome is set.
        ExecutionLog::with_current(|log| _ = log.outcome.get_or_insert(RunOutcome::Stalled));
    }
    threads.into_iter().for_each(|thread| thread.join().expect("a step catches its own panics"));
    spawned.map(|()| !execution.is_abandoned.load(Relaxed))
}

impl Execution {
    fn run_agent(&self, index: usize, mut agent: Agent) {
        if agent.role == Role::Caller {
            yield_randomly();
            ExecutionLog::run_step(&self.runtime, index, &mut agent);
            return;
        }
        let mut counted_change_count = None;
        for steps in 1_u64.. {
            if steps.is_multiple_of(STEPS_PER_CLOCK_READ)
                && self.limits.check_time().is_err()
                && !ExecutionLog::is_decided()
            {
                self.is_abandoned.store(true, Relaxed);
                ExecutionLog::with_current(|log| log.outcome = Some(RunOutcome::Stalled));
            }
            let before = ExecutionLog::with_current(|log| log.change_count);
            let step = ExecutionLog::run_step(&self.runtime, index, &mut agent);
            let now = ExecutionLog::with_current(|log| log.change_count);
            let mut detector = self.detector.lock().expect("the lock is not poisoned");
            match step {
                StepStatus::Progress if matches!(agent.role, Role::Submitting(_)) => {
                    drop(detector);
                    if thread_rng().gen_ratio(1, 8) {
                        yield_randomly();
                    }
                    continue;
                }
                StepStatus::Progress => continue,
                StepStatus::Done => {
                    detector.unfinished_count -= 1;
                    if detector.unfinished_count == 0 {
                        ExecutionLog::with_current(ExecutionLog::check_final_state);
                    }
                    return;
                }
                StepStatus::Idle
                    if before == now && counted_change_count.replace(now) != Some(now) =>
                {
                    detector.idle_count =
                        if detector.change_count == now { detector.idle_count + 1 } else { 1 };
                    detector.change_count = now;
                    if detector.idle_count == detector.unfinished_count {
                        ExecutionLog::with_current(ExecutionLog::record_quiescence);
                    }
                }
                StepStatus::Idle => {}
            }
            drop(detector);
            thread::yield_now();
        }
    }
}

/// Yields a random number of times. Without that, the seal and the caller's error would nearly
/// always precede the first task.
fn yield_randomly() {
    let scale = thread_rng().gen_range(0..9);
    let delay = thread_rng().gen_range(0..1_u32 << scale);
    (0..delay).take_while(|_| !ExecutionLog::is_decided()).for_each(|_| thread::yield_now());
}
