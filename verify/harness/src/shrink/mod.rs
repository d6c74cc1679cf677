//! Reduces a failure to the fewest tasks, agents and switches that still break its property.
//!
//! Effort is counted in runs and states, so the result is the same on any computer unless a deadline
//! or an interrupt ends the work first.

mod changes;

use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use twinslot_instrument::{Engine, Failure, RunOutcome, SimulatedRuntime, Variant};
use twinslot_memory::search::{SearchOutcome, search_program};
use twinslot_memory::sim::{self, Run};
use twinslot_model::{Limits, Property};
use twinslot_trace::{Scenario, ScheduleEntry};

use self::changes::list_changes;
use crate::engine::{EngineExt, RunContext, select_backend};
use crate::panic_hook::suppress_panic_output;

// What one attempt to reproduce the failure in a smaller scenario may spend.
const RUNS_PER_ATTEMPT: u64 = 400;
const OPERATIONS_PER_ATTEMPT: usize = 400_000;
const STATES_PER_ATTEMPT: u64 = 20_000;
const ENGINE_RUNS_PER_ATTEMPT: u64 = 50;
const ENGINE_STATES_PER_ATTEMPT: u64 = 200_000;
/// A failure that more random runs than this reproduce needs no search, which costs far more.
const FREQUENT_FAILURE_COUNT: usize = 2;
/// A large scenario that does not shrink has thousands of candidates.
const ATTEMPT_COUNT_MAX: usize = 600;
const SEARCHED_TASK_COUNT_MAX: usize = 5;
/// Shrinking a schedule ends in a local minimum, so it starts from this many.
const START_SCHEDULE_COUNT: usize = 12;
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Returns the smallest failure of the same property that is found before `limits` expire. `show`
/// is called periodically with the smallest so far.
///
/// A run of the model stays one, and is the shortest for its scenario. Any other becomes a run on
/// the simulated memory, with a schedule, unless it cannot be reproduced there.
pub fn shrink(
    failure: Failure,
    variant: Variant,
    limits: &Limits,
    mut show: impl FnMut(&Failure),
) -> Failure {
    let (sender, receiver) = mpsc::channel();
    let shrinker = Shrinker {
        engine: failure.engine,
        property: failure.violation.property,
        variant,
        limits: Limits::default(),
        sender,
    };
    let (stop, original) = (shrinker.limits.stop_requested.clone(), failure.clone());
    // One run of a large scenario takes seconds and cannot be interrupted, so the worker is not
    // joined after a stop. If it cannot start, the channel closes and `failure` is the result.
    let worker =
        thread::Builder::new().spawn(move || suppress_panic_output(|| shrinker.shrink(original)));
    let mut smallest = failure;
    while limits.check_time().is_ok() {
        match receiver.recv_timeout(POLL_INTERVAL) {
            Ok(smaller) => smallest = smaller,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                if let Ok(Err(payload)) = worker.map(thread::JoinHandle::join) {
                    std::panic::resume_unwind(payload);
                }
                return smallest;
            }
        }
        show(&smallest);
    }
    stop.store(true, Relaxed);
    receiver.try_iter().last().unwrap_or(smallest)
}

struct Shrinker {
    engine: Engine,
    property: Property,
    variant: Variant,
    limits: Limits,
    /// Receives each improvement.
    sender: Sender<Failure>,
}

impl Shrinker {
    fn shrink(&self, mut failure: Failure) {
        if self.engine.capabilities().runs_implementation {
            let program = SimulatedRuntime::new(&failure.scenario, self.variant);
            if program.reserve_stacks().is_err() {
                return;
            }
            let may_search = self.sample_failures(&program).nth(FREQUENT_FAILURE_COUNT).is_none();
            failure = self.shrink_scenario(failure, |scenario, schedule| {
                let program = SimulatedRuntime::new(scenario, self.variant);
                let run = self.find_failures(&program, schedule, may_search).next()?;
                Failure::from_run(self.engine, &program, &run)
            });
            if let Some(simulated) = self.shrink_schedule(&failure, may_search) {
                _ = self.sender.send(simulated);
                return;
            }
            // Each repetition of a hang outside the simulator would wait for a timeout.
            if self.property == Property::Progress {
                return;
            }
        }
        let limits = self.limit_states(ENGINE_STATES_PER_ATTEMPT);
        let context = RunContext { variant: self.variant, limits: &limits, seed: 0 };
        self.shrink_scenario(failure, |scenario, _| {
            let backend = select_backend(self.engine);
            let result = backend.reproduce_failure(scenario, &context, ENGINE_RUNS_PER_ATTEMPT)?;
            result.into_failure().filter(|found| found.violation.property == self.property)
        });
    }

    fn is_running(&self) -> bool {
        self.limits.check_time().is_ok()
    }

    fn limit_states(&self, state_count: u64) -> Limits {
        Limits { max_states: Some(state_count), ..self.limits.clone() }
    }

    fn shrink_scenario(
        &self,
        mut smallest: Failure,
        reproduce: impl Fn(&Scenario, &[ScheduleEntry]) -> Option<Failure>,
    ) -> Failure {
        let mut attempts = (0..ATTEMPT_COUNT_MAX).take_while(|_| self.is_running());
        // Resuming at the last change that worked avoids retrying all those before it.
        let mut start_index = 0;
        loop {
            let changes = list_changes(&smallest.scenario);
            let reproduced = (0..changes.len())
                .map(|offset| (start_index + offset) % changes.len())
                .filter_map(|index| Some((index, changes[index].apply(&smallest.scenario)?)))
                .zip(attempts.by_ref())
                .find_map(|((index, scenario), _)| {
                    Some((index, reproduce(&scenario, &smallest.schedule)?))
                });
            let Some(smaller) = reproduced else { return smallest };
            (start_index, smallest) = smaller;
            _ = self.sender.send(smallest.clone());
        }
    }

    fn shrink_schedule(&self, failure: &Failure, may_search: bool) -> Option<Failure> {
        let program = SimulatedRuntime::new(&failure.scenario, self.variant);
        let starts = (self.find_failures(&program, &failure.schedule, may_search))
            .take(START_SCHEDULE_COUNT)
            .chain(self.search_failure(&program))
            .take_while(|_| self.is_running());
        let shrink =
            |run| sim::shrink_run(&program, run, |run| self.violates_property(&program, run));
        Failure::from_run(
            self.engine,
            &program,
            &starts.map(shrink).min_by_key(Run::measure_complexity)?,
        )
    }

    fn violates_property(&self, program: &SimulatedRuntime, run: &Run<SimulatedRuntime>) -> bool {
        matches!(program.classify_run(run), RunOutcome::Violated(found) if found.property == self.property)
    }

    /// Failing runs: on `schedule`, on random schedules, and if `may_search`, from a search.
    fn find_failures<'a>(
        &'a self,
        program: &'a Rc<SimulatedRuntime>,
        schedule: &'a [ScheduleEntry],
        may_search: bool,
    ) -> impl Iterator<Item = Run<SimulatedRuntime>> + 'a {
        let followed = std::iter::once_with(|| program.follow_schedule(schedule))
            .filter(|run| self.violates_property(program, run));
        let searched =
            may_search.then_some(program).into_iter().filter_map(|it| self.search_failure(it));
        followed.chain(self.sample_failures(program)).chain(searched)
    }

    fn sample_failures<'a>(
        &'a self,
        program: &'a Rc<SimulatedRuntime>,
    ) -> impl Iterator<Item = Run<SimulatedRuntime>> + 'a {
        let mut operation_count = 0;
        let runs = (0..RUNS_PER_ATTEMPT).map_while(move |seed| {
            let may_run = operation_count < OPERATIONS_PER_ATTEMPT && self.is_running();
            let run = may_run.then(|| sim::run_random_schedule(program, seed))?;
            operation_count += run.operation_count();
            Some(run)
        });
        runs.filter(|run| self.violates_property(program, run))
    }

    fn search_failure(&self, program: &Rc<SimulatedRuntime>) -> Option<Run<SimulatedRuntime>> {
        let is_small = program.scenario().tasks.len() <= SEARCHED_TASK_COUNT_MAX;
        match is_small
            .then(|| search_program(program, &self.limit_states(STATES_PER_ATTEMPT)))?
            .outcome
        {
            SearchOutcome::Failed(run) => self.violates_property(program, &run).then_some(run),
            SearchOutcome::Exhausted | SearchOutcome::CutShort(_) => None,
        }
    }
}
