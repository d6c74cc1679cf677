//! Runs the implementation on loom, through every interleaving of one part of a run.
//!
//! loom cannot finish a whole run with two schedulers. An [`InterleavingPlan`] therefore runs the
//! agents sequentially up to one component, lets loom interleave the steps that use it, and then
//! finishes the run. The code, the monitors and the traces are those of a whole run.
//!
//! There is no preemption bound and no spinning: a thread ends when a step is idle, which leaves
//! a legal prefix of a run.

mod atomics;
mod handshake;
mod plan;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

pub use plan::{AgentId, InterleavingPlan, ThreadPlan};
use twinslot_memory::extract_panic_message;
use twinslot_model::{Limit, Limits, Transitions};
use twinslot_trace::{Machine, Scenario};

use self::atomics::Loom;
use super::execution_log::{ExecutionLog, classify_checker_panic};
use super::subject::{describe_handshake, reduce_to_one_core};
use super::{Capabilities, CheckResult, Engine, EngineBackend, Mode, RunContext, Stop, Subject};
use crate::panic_hook::suppress_panic_output;
use twinslot_instrument::Feature::*;
use twinslot_instrument::Variant;
use twinslot_instrument::runtime::Observation;
use twinslot_model::conformance::describe_scenario;

pub(super) struct LoomBackend;

impl EngineBackend for LoomBackend {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            mode: Mode::Exhaustive,
            unit: "executions",
            features: Quiescing
                | EagerParking
                | LostWrite
                | DispatchPolicy
                | NonTerminatingKernel
                | WeakenedOrdering
                | ModifiedRuntime
                | UnmodeledVariant,
            reachable_transitions: Transitions::all(),
            runs_implementation: true,
            runs_quick_scenarios_first: false,
        }
    }

    fn adapt_subject(&self, mut subject: Subject) -> Subject {
        if let Subject::Handshake(Scenario { machine, tasks, .. }) = &mut subject {
            // Every task is submitted before the interleaving starts.
            *machine = Machine { window: tasks.len() as u32, ..reduce_to_one_core(*machine) };
        }
        subject
    }

    fn describe_bounds(&self, subject: &Subject) -> String {
        match subject {
            Subject::Whole(scenario) => describe_scenario(scenario),
            Subject::Component(scenario, plan) => {
                format!(
                    "{} threads in one part of: {}",
                    plan.threads.len(),
                    describe_scenario(scenario)
                )
            }
            Subject::Handshake(Scenario { machine, tasks, .. }) => describe_handshake(
                machine,
                &format!("the model's histories for {} tasks", tasks.len()),
            ),
        }
    }

    fn run_check(&self, subject: &Subject, context: &RunContext) -> CheckResult {
        let RunContext { variant, limits, .. } = *context;
        let mut result = match subject {
            Subject::Whole(scenario) => {
                explore_plan(scenario, &InterleavingPlan::for_whole_run(scenario), variant, limits)
            }
            Subject::Component(scenario, plan) => explore_plan(scenario, plan, variant, limits),
            Subject::Handshake(scenario) => handshake::compare_histories(scenario, variant, limits),
        };
        if result.count == 1 {
            result.stop.get_or_insert(Stop::Vacuous("its threads never race".into()));
        }
        result
    }
}

/// The panic payload that ends loom's search early.
struct Halt;

/// Explores every interleaving of the threads of `plan`. Only the transitions between their start
/// and their end count as coverage.
pub fn explore_plan(
    scenario: &Scenario,
    plan: &InterleavingPlan,
    variant: Variant,
    limits: &Limits,
) -> CheckResult {
    explore_inspecting(scenario, plan, variant, limits, |_| {})
}

/// `inspect` receives the observations of each execution, up to the end of the threads.
fn explore_inspecting(
    scenario: &Scenario,
    plan: &InterleavingPlan,
    variant: Variant,
    limits: &Limits,
    inspect: impl Fn(&[Observation]) + Clone + Send + Sync + 'static,
) -> CheckResult {
    if plan.threads.len() > loom::MAX_THREADS {
        return CheckResult::from_limit(Limit::Capacity("over loom's limit of 5 threads"));
    }
    let total = Arc::new(Mutex::new(CheckResult::default()));
    let take_total = || std::mem::take(&mut *total.lock().expect("the lock is not poisoned"));
    let execution = {
        let (scenario, plan) = (Arc::new(scenario.clone()), plan.clone());
        let (total, limits) = (Arc::clone(&total), limits.clone());
        move || {
            let (evidence, observations) = plan::execute(&scenario, &plan, variant);
            ExecutionLog::with_current(|log| inspect(&log.observations[..observations]));
            let count = limits.explored_count.fetch_add(1, Relaxed) + 1;
            let over_count = limits.max_states.filter(|&max| count > max).map(|_| Limit::States);
            let stop = limits.check_time().err().or(over_count).map(Stop::CutShort);
            let halts =
                stop.is_some() || ExecutionLog::is_violated() || Loom::is_companion_missing();
            total.lock().expect("the lock is not poisoned").merge(CheckResult {
                count: 1,
                evidence,
                stop,
            });
            if halts {
                resume_unwind(Box::new(Halt));
            }
        }
    };
    suppress_panic_output(|| {
        let panic = Loom::retry_with_companions(|| {
            let _abandoned = take_total();
            let result = catch_unwind(AssertUnwindSafe(|| {
                create_unbounded_builder().check(execution.clone())
            }));
            result
                .err()
                .filter(|payload| !payload.is::<Halt>())
                .map(|payload| extract_panic_message(&*payload))
        });
        let mut result = take_total();
        match (panic, ExecutionLog::take_failure(Engine::Loom, scenario, variant)) {
            (Some(message), _) if message.contains("maximum number of branches") => {
                result.stop =
                    Some(Stop::CutShort(Limit::Capacity("over loom's limit of branches")));
            }
            (Some(message), _) if message.contains("invalid value for `LOOM_") => {
                let limit = Limit::Capacity("a LOOM_* environment variable has an invalid value");
                result.stop = Some(Stop::CutShort(limit));
            }
            (_, Some(failure)) => result.stop = Some(failure.into()),
            (Some(message), None) => {
                result.stop = Some(Stop::CutShort(classify_checker_panic(&message)))
            }
            (None, None) => {}
        }
        result
    })
}

/// Overrides the bounds that loom reads from the environment, since loom does not report reaching
/// one.
fn create_unbounded_builder() -> loom::model::Builder {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = None;
    builder.max_permutations = None;
    builder.max_duration = None;
    builder.checkpoint_file = None;
    builder.checkpoint_interval = usize::MAX;
    (builder.log, builder.location) = (false, false);
    builder.max_branches = 100_000;
    builder
}
