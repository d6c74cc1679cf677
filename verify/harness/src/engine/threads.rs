//! Runs the shipped runtime with real closures on real threads, and checks its recording.

use std::collections::HashMap;
use std::hint::spin_loop;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use fastrand::Rng;
use twinslot_instrument::plan::KernelPlans;
use twinslot_instrument::runtime::{Observation, RunOracle, build_panic_violation};
use twinslot_instrument::{Evidence, Failure, Feature};
use twinslot_memory::extract_panic_message;
use twinslot_model::Transition::*;
use twinslot_model::{Limit, Property, ScenarioOracle, Violation};
use twinslot_runtime::protocol::platform::{Seat, Sink};
use twinslot_runtime::{
    Definition, Handle, Job, Part, Recorder, RunError, Runtime, Submitter, Threads,
};
use twinslot_trace::{Event, KernelBehavior, Scenario, Status, Task, Work, code};

use super::{
    Capabilities, CheckResult, Engine, EngineBackend, Mode, RunContext, SeedCounts, Stop, Subject,
};

/// A run takes milliseconds, so one that takes this long has hung, even on a loaded computer.
const HANG_TIMEOUT: Duration = Duration::from_secs(30);
/// Above this many cores, each shares its scheduler's thread.
const CORES_WITH_OWN_THREADS_MAX: u32 = 8;

pub(super) struct ThreadsBackend;

impl EngineBackend for ThreadsBackend {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            mode: Mode::Sampling(SeedCounts {
                fixed: 500,
                generated_graph: 500,
                generated_machine: 500,
            }),
            unit: "executions",
            features: Feature::SharedThreads.into(),
            // The other transitions depend on timing that the operating system controls.
            reachable_transitions: Dispatch
                | MixDispatch
                | DummyCompletion
                | SkippedCompletion
                | Prepare
                | Launch
                | Reserve
                | Refusal
                | SlotReuse
                | ScopeEnd
                | ScopeDeadlock
                | Spill
                | Overflow
                | Close
                | Settle,
            runs_implementation: true,
            runs_quick_scenarios_first: false,
        }
    }

    fn run_check(&self, subject: &Subject, context: &RunContext) -> CheckResult {
        sample_scenario(subject.scenario(), context.seed)
    }

    fn reproduce_failure(
        &self,
        scenario: &Scenario,
        context: &RunContext,
        run_count: u64,
    ) -> Option<CheckResult> {
        let mut result = CheckResult::default();
        for seed in (0..run_count).take_while(|_| context.limits.check_time().is_ok()) {
            result.merge(sample_scenario(scenario, seed));
            if result.stop.is_some() {
                break;
            }
        }
        let limit = Limit::Capacity("real threads can only be sampled");
        result.stop.get_or_insert(Stop::CutShort(limit));
        Some(result)
    }
}

/// Runs `scenario` once. `seed` selects how agents share threads, and when the caller cancels.
/// `scenario` must use only the features that this engine supports.
pub fn sample_scenario(scenario: &Scenario, seed: u64) -> CheckResult {
    let recorder = Recorder::default();
    let kernels = HostKernels::new(scenario);
    let result = catch_unwind(AssertUnwindSafe(|| {
        run_scenario(&kernels, &recorder, &mut Rng::with_seed(seed))
    }));

    if let Ok(Err(RunError::ThreadSpawn(_))) = result {
        return CheckResult::from_limit(Limit::Allocation);
    }
    let mut events = recorder.events();
    let (mut oracle, scenario_oracle) = (RunOracle::new(scenario), ScenarioOracle::new(scenario));
    let mut evidence = Evidence::default();
    evidence.features.extend(scenario.thread_count.map(|_| Feature::SharedThreads));
    let is_timeout = |event: &&Event| matches!(event, Event::Error { code: code::STALLED, .. });
    let rejected = events.iter().take_while(|event| !is_timeout(event)).enumerate().find_map(
        |(index, event)| {
            Some((
                index,
                oracle
                    .check_observation(
                        &scenario_oracle,
                        &Observation::Event(event.clone()),
                        &mut evidence,
                    )
                    .err()?,
            ))
        },
    );
    let verdict = match (rejected, result) {
        (Some((index, violation)), _) => {
            events.truncate(index + 1);
            Err(violation)
        }
        (None, Err(payload)) => {
            Err(build_panic_violation("a thread", &extract_panic_message(&*payload)))
        }
        (None, Ok(Err(RunError::Stalled))) => Err(Violation::hang()),
        (None, Ok(result)) => kernels.check_result(&oracle, &events, result.is_ok()),
    };
    let stop = verdict.err().map(|violation| {
        Stop::from(Failure::from_events(Engine::Threads, scenario, events, violation))
    });
    CheckResult { count: 1, evidence, stop }
}

fn run_scenario(kernels: &HostKernels, recorder: &Recorder, rng: &mut Rng) -> Result<(), RunError> {
    let Scenario { machine, tasks, external_faults, .. } = kernels.scenario;
    let few_cores = machine.cores() <= CORES_WITH_OWN_THREADS_MAX;
    let threads = match kernels.scenario.thread_count {
        Some(max_count) => Threads::AtMost(max_count),
        None if few_cores && rng.u8(..4) > 0 => Threads::PerAgent,
        None => Threads::PerScheduler,
    };
    let cancels_after = external_faults.may_cancel.then(|| rng.u32(..=tasks.len() as u32));
    let definitions: Vec<_> = (0..)
        .zip(tasks)
        .map(|(task_index, task)| kernels.build_definition(task_index, task))
        .collect();

    let runtime = Runtime::new(*machine).expect("a scenario is validated before it is run");
    let mut runtime = runtime.threads(threads).timeout(HANG_TIMEOUT).on_stall(Duration::MAX, drop);
    let create_submitter = |cancels_after| ScenarioSubmitter {
        kernels,
        definitions: &definitions,
        cancels_after,
        handles: Vec::new(),
        scopes_kept: None,
    };
    // Half of the checked runs reuse the memory and threads of an earlier run, which may have
    // failed.
    if rng.bool() {
        let cancels_after = Some(rng.u32(..=2 * tasks.len() as u32));
        _ = runtime.run(|submitter| create_submitter(cancels_after).submit_tasks(submitter, 0));
        kernels.reset();
    }
    runtime
        .run_with(recorder, |submitter| create_submitter(cancels_after).submit_tasks(submitter, 0))
}

/// Submits a scenario's tasks through the public API, where a scope is a closure.
struct ScenarioSubmitter<'a> {
    kernels: &'a HostKernels<'a>,
    /// By task index. A Definition is empty unless its task is a submission.
    definitions: &'a [Definition<'a>],
    cancels_after: Option<u32>,
    handles: Vec<Handle>,
    /// While scopes are ending, the number that stay open for the next task.
    scopes_kept: Option<u8>,
}

impl<'a> ScenarioSubmitter<'a> {
    /// Submits tasks until one lies outside the scope that is open at `depth`.
    fn submit_tasks(
        &mut self,
        submitter: &mut Submitter<'_, 'a, impl Sink>,
        scope_depth: u8,
    ) -> Result<(), RunError> {
        let (kernels, Scenario { tasks, external_faults, .. }) =
            (self.kernels, self.kernels.scenario);
        loop {
            let task_index = self.handles.len() as u32;
            if self.cancels_after == Some(task_index) {
                submitter.cancel();
                kernels.cancelled.store(true, Relaxed);
            }
            if external_faults.orchestrator_fails_after == Some(task_index) {
                return Err(RunError::Failed(code::ORCHESTRATOR_FAILED));
            }
            let Some(task) = tasks.get(task_index as usize) else { return Ok(()) };
            if self.scopes_kept.is_some_and(|kept| kept < scope_depth) {
                return Ok(());
            }
            self.scopes_kept = None;
            if scope_depth < task.scope_depth {
                submitter.scope(|submitter| self.submit_tasks(submitter, scope_depth + 1))?;
                continue;
            }
            let deps: Vec<_> = task.deps.iter().map(|&dep| self.handles[dep as usize]).collect();
            let index = kernels.plans.find_index(task_index, None);
            self.handles.push(match &self.definitions[task_index as usize] {
                definition if definition.size() > 0 => {
                    submitter.submit_definition(&deps, definition, 0)
                }
                _ if task.work == Work::default() => {
                    submitter.submit(&deps, move || kernels.run(index, 0, Seat::Aiv0))
                }
                _ => submitter.submit_job(&deps, kernels.build_job(index, task.work)),
            }?);
            self.scopes_kept = tasks
                .get(task_index as usize + 1)
                .map(|next| scope_depth - next.count_scope_changes(scope_depth).0);
        }
    }
}

/// The closures of a scenario's tasks, and what they observed.
struct HostKernels<'a> {
    scenario: &'a Scenario,
    plans: KernelPlans,
    /// By output, the number of times that its part has returned.
    run_counts: Vec<AtomicU32>,
    kernel_violation: Mutex<Option<Observation>>,
    /// The caller cancelled before the seal, so the run cannot succeed.
    cancelled: AtomicBool,
}

impl<'a> HostKernels<'a> {
    fn new(scenario: &'a Scenario) -> Self {
        let plans = KernelPlans::from_scenario(scenario);
        let run_counts = (0..plans.output_count()).map(|_| 0.into()).collect();
        Self {
            scenario,
            plans,
            run_counts,
            kernel_violation: Mutex::default(),
            cancelled: false.into(),
        }
    }

    fn reset(&self) {
        self.run_counts.iter().for_each(|run_counts| run_counts.store(0, Relaxed));
        self.cancelled.store(false, Relaxed);
    }

    fn build_job(&self, index: u32, work: Work) -> Job<'_> {
        Job::of(work, move |Part { block, seat, .. }| self.run(index, block, seat))
    }

    fn build_definition(&self, task_index: u32, task: &Task) -> Definition<'_> {
        let recorded = Definition::record(|recording| {
            let mut nodes = Vec::new();
            for (node, Task { deps, work, .. }) in (0..).zip(&task.nodes) {
                let deps: Vec<_> = deps.iter().map(|&dep| nodes[dep as usize]).collect();
                nodes.push(recording.add(
                    &deps,
                    self.build_job(self.plans.find_index(task_index, Some(node)), *work),
                )?);
            }
            Ok(())
        });
        recorded.expect("every node belongs to this Definition")
    }

    fn run(&self, index: u32, block: u32, seat: Seat) {
        let plan = &self.plans.items[index as usize];
        if let Some(&(producer, _)) =
            plan.inputs.iter().find(|&&(_, output)| self.run_counts[output].load(Relaxed) == 0)
        {
            *self.kernel_violation.lock().expect("the lock is not poisoned") =
                Some(Observation::from_missing_input(index, producer));
        }
        (0..plan.duration).for_each(|_| spin_loop());
        if plan.kernel == KernelBehavior::Panics {
            resume_unwind(Box::new("the scenario's kernel panics"));
        }
        // A part that the task does not have is counted as a second run of its first part.
        let output = plan.find_output(block, seat).unwrap_or(plan.outputs.start);
        self.run_counts[output].fetch_add(1, Relaxed);
    }

    /// Checks that the kernels that ran and the run's result agree with `events`.
    fn check_result(
        self,
        oracle: &RunOracle,
        events: &[Event],
        returned_ok: bool,
    ) -> Result<(), Violation> {
        if let Some(Observation::KernelViolation(violation)) =
            self.kernel_violation.into_inner().expect("the lock is not poisoned")
        {
            return Err(violation);
        }
        let mut plan_indices = HashMap::new();
        for event in events {
            if let Event::Submit(submission) = event {
                plan_indices.insert(submission.task, plan_indices.len());
            }
            if let Event::Complete { task, .. } = event {
                let outputs =
                    &self.run_counts[self.plans.items[plan_indices[task]].outputs.clone()];
                if let Some(run_counts) = outputs
                    .iter()
                    .map(|run_counts| run_counts.load(Relaxed))
                    .find(|&run_counts| run_counts != 1)
                {
                    let detail =
                        format!("{task} completed, but one of its parts ran {run_counts} times");
                    return Err(Violation::new(Property::RunOnce, detail));
                }
            }
        }
        oracle.check_final_state()?;
        if returned_ok && self.cancelled.into_inner() {
            return Err(Violation::new(
                Property::HonestStatus,
                "the run succeeds although it was cancelled",
            ));
        }
        if returned_ok != (oracle.monitor.status() == Some(Status::Ok)) {
            return Err(Violation::new(
                Property::HonestStatus,
                "the run's result contradicts the end that it logged",
            ));
        }
        Ok(())
    }
}
