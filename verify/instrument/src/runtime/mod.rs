//! The implementation on a checker's memory, with agents that run a scenario.

mod backend;
mod kernels;
mod oracle;
mod platform;
mod policy;
mod queues;
mod simulated;
mod sites;
mod submitter;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

pub use backend::{AtomicAccess, LocationLabel, MemoryBackend};
pub use oracle::RunOutcome;
pub use oracle::{Observation, RunOracle, build_panic_violation, build_step_limit_violation};
pub use simulated::SimulatedRuntime;
pub use sites::list_site_names;
use twinslot_memory::{Budget, StepStatus};
use twinslot_runtime::protocol::agent::{
    AdmissionMode, AgentGroup, Core, Orchestrator, ParkState, Scheduler, Shared, Storage, Threads,
    UNKNOWN_POPULATIONS,
};
use twinslot_runtime::protocol::inspect::SlotObserver;
use twinslot_runtime::protocol::platform::{Environment, Sink};
use twinslot_runtime::protocol::{self, Rules};
use twinslot_trace::{ExternalFaults, KernelBehavior, Scenario, Stall};

use self::kernels::{KernelBlocked, TestKernels};
use self::platform::InstrumentedPlatform;
use self::policy::DispatchPolicy;
use self::sites::HarnessSite;
use self::submitter::ScenarioSubmitter;
use crate::feature::Feature;
use crate::plan::KernelPlans;
use crate::variant::Variant;

/// One agent's private state.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Agent {
    /// The state machine that the agent runs.
    pub role: Role,
    park_state: ParkState,
    /// The number of progressing steps after which it stops taking new work.
    quiesces_in: Option<u32>,
}

impl Agent {
    fn list_schedulers(&self) -> Vec<&Scheduler> {
        match &self.role {
            Role::Scheduler(scheduler) => vec![scheduler],
            Role::Group(group) => group.schedulers().collect(),
            _ => Vec::new(),
        }
    }

    fn slot_observers(&self) -> Vec<SlotObserver> {
        self.list_schedulers().into_iter().map(Scheduler::slot_observer).collect()
    }

    /// Returns whether it is the scheduler that `external_faults` may freeze.
    fn may_freeze(&self, external_faults: &ExternalFaults) -> bool {
        matches!(&self.role, Role::Scheduler(scheduler) if Some(scheduler.id()) == external_faults.may_freeze)
    }
}

/// What an agent is. Agents are numbered in this order.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Role {
    /// The orchestrator, while it submits tasks.
    Submitting(ScenarioSubmitter),
    /// The orchestrator, after the last task.
    Finishing(Orchestrator),
    /// A scheduler on its own thread.
    Scheduler(Scheduler),
    /// A core on its own thread.
    Core(Core),
    /// Schedulers and cores that share a thread.
    Group(AgentGroup),
    /// A thread in a kernel that never returns.
    Blocked,
    /// The caller, who may cancel the run.
    Caller,
}

struct TestEnvironment<B: MemoryBackend> {
    platform: InstrumentedPlatform<B>,
    policy: DispatchPolicy<B>,
    kernels: TestKernels<B>,
    can_park: bool,
}

impl<B: MemoryBackend> Environment for TestEnvironment<B> {
    type Platform = InstrumentedPlatform<B>;
    type Kernels = TestKernels<B>;

    fn platform(&self) -> &InstrumentedPlatform<B> {
        &self.platform
    }

    fn rules(&self) -> &(impl Rules + ?Sized) {
        &self.policy
    }

    fn sink(&self) -> &impl Sink {
        &self.platform
    }

    fn can_park(&self) -> bool {
        self.can_park
    }

    fn kernels(&self) -> &TestKernels<B> {
        &self.kernels
    }
}

/// The shipped runtime, set up to run one scenario on the memory of `B`.
pub struct InstrumentedRuntime<B: MemoryBackend> {
    scenario: Arc<Scenario>,
    shared: Shared<TestEnvironment<B>>,
    backend: B,
    has_blocking_kernel: bool,
    /// The number of agents that may park.
    parking_agent_count: u32,
    /// The operation limits beyond which a step or a run counts as hung.
    pub budget: Budget,
}

impl<B: MemoryBackend> InstrumentedRuntime<B> {
    /// Allocates the shared state of `scenario`, which must be valid, with the changes of `variant`.
    pub fn new(backend: B, scenario: &Arc<Scenario>, variant: Variant) -> Self {
        let plans = KernelPlans::from_scenario(scenario);
        // Slots and cells that no task reaches would only add locations to simulate.
        let (mut machine, task_count, item_count) =
            (scenario.machine, scenario.tasks.len() as u32, plans.items.len() as u32);
        machine.window = machine.window.min(task_count.max(1));
        machine.node_slots = machine.node_slots.min((item_count - task_count).max(1));
        let platform =
            InstrumentedPlatform::new(backend.clone(), &variant, scenario.external_faults);
        let storage = Storage::new(
            &platform,
            machine,
            UNKNOWN_POPULATIONS.map(|_| (plans.items.len() + plans.output_count()) as u64),
        );
        let storage = storage.expect("a scenario is validated before it is run");
        let has_blocking_kernel =
            plans.items.iter().any(|plan| plan.kernel == KernelBehavior::NeverReturns);
        let budget = compute_budget(scenario, &plans);
        let environment = TestEnvironment {
            platform,
            policy: DispatchPolicy::new(backend.clone(), variant.rules(), scenario),
            kernels: TestKernels::new(backend.clone(), scenario, plans, storage.slot_count()),
            can_park: scenario.parks_when_idle,
        };
        let workers =
            scenario.thread_count.map_or(machine.schedulers + machine.cores(), |max_count| {
                max_count.get().min(machine.schedulers)
            });
        Self {
            shared: Shared::new(storage, environment),
            has_blocking_kernel,
            parking_agent_count: 1 + workers,
            scenario: Arc::clone(scenario),
            budget,
            backend,
        }
    }

    /// Returns the initial state of every agent, in the order of [`Role`].
    pub fn create_agents(&self) -> Vec<Agent> {
        let mut roles = vec![Role::Submitting(ScenarioSubmitter::new(&self.shared))];
        if let Some(max_count) = self.scenario.thread_count {
            roles.extend(
                AgentGroup::create_all(&self.shared, Threads::AtMost(max_count))
                    .into_iter()
                    .map(Role::Group),
            );
        } else {
            roles.extend(Scheduler::create_all(&self.shared).map(Role::Scheduler));
            roles.extend(Core::create_all(&self.shared).map(Role::Core));
        }
        roles.extend(self.scenario.external_faults.may_cancel.then_some(Role::Caller));
        let agent = |role| {
            let schedules = matches!(role, Role::Scheduler(_) | Role::Group(_));
            Agent {
                role,
                park_state: ParkState::Running,
                quiesces_in: self.scenario.quiesces_after.filter(|_| schedules),
            }
        };
        roles.into_iter().map(agent).collect()
    }

    /// Returns the implementation's stall report.
    pub fn snapshot_stall(&self, slot_observers: &[SlotObserver]) -> Stall {
        let kernels = &self.shared.environment().kernels;
        self.shared.snapshot_stall(slot_observers, |slot| kernels.find_slot_layout(slot))
    }

    /// Returns the agents' names, as explanations and schedules show them.
    pub fn list_agent_names(&self) -> Vec<String> {
        let name = |agent: Agent| match agent.role {
            Role::Scheduler(scheduler) => scheduler.id().to_string(),
            Role::Core(core) => core.id(&self.shared).to_string(),
            Role::Group(group) => {
                format!(
                    "the thread of {}",
                    group.schedulers().next().expect("a group has a scheduler").id()
                )
            }
            Role::Caller => "caller".into(),
            _ => "orchestrator".into(),
        };
        self.create_agents().into_iter().map(name).collect()
    }

    /// Runs one step of an agent.
    pub fn run_step(&self, Agent { role, park_state, quiesces_in }: &mut Agent) -> StepStatus {
        let parks_when_idle = self.scenario.parks_when_idle && *role != Role::Blocked;
        let mut work = || {
            let admission =
                if *quiesces_in == Some(0) { AdmissionMode::Closed } else { AdmissionMode::Open };
            if admission == AdmissionMode::Closed {
                self.backend.record_feature(Feature::Quiescing);
            }
            let step = self.run_role_until_blocked(role, admission);
            // The orchestrator and a group send their own notifications. The one after the end of
            // the run has no effect, but stored schedules contain its accesses.
            let needs_notify = match role {
                Role::Scheduler(_) | Role::Core(_) => step != protocol::agent::StepOutcome::Idle,
                Role::Finishing(_) => step == protocol::agent::StepOutcome::Done,
                _ => false,
            };
            if parks_when_idle && needs_notify {
                self.shared.notify();
            }
            match (step, admission) {
                (protocol::agent::StepOutcome::Idle, AdmissionMode::Closed) => {
                    *quiesces_in = None;
                    return protocol::agent::StepOutcome::Progress;
                }
                (protocol::agent::StepOutcome::Progress, _) => {
                    *quiesces_in = quiesces_in.map(|steps| steps.saturating_sub(1))
                }
                _ => {}
            }
            step
        };
        let report = |parked_count| {
            if parked_count == self.parking_agent_count {
                self.backend.emit_observation(
                    HarnessSite::Observation.into(),
                    Observation::AllParked,
                    false,
                )
            }
        };
        let step = if parks_when_idle {
            park_state.step(&self.shared, self.parking_agent_count, work, report)
        } else {
            work()
        };
        if matches!(park_state, ParkState::Parked(_)) {
            self.backend.record_feature(Feature::EagerParking);
        }
        match step {
            protocol::agent::StepOutcome::Progress => StepStatus::Progress,
            protocol::agent::StepOutcome::Idle => StepStatus::Idle,
            protocol::agent::StepOutcome::Done => StepStatus::Done,
        }
    }

    fn run_role_until_blocked(
        &self,
        role: &mut Role,
        admission: AdmissionMode,
    ) -> protocol::agent::StepOutcome {
        if !self.has_blocking_kernel {
            return self.run_role(role, admission);
        }
        catch_unwind(AssertUnwindSafe(|| self.run_role(role, admission))).unwrap_or_else(
            |payload| {
                if !payload.is::<KernelBlocked>() {
                    resume_unwind(payload);
                }
                *role = Role::Blocked;
                protocol::agent::StepOutcome::Progress
            },
        )
    }

    fn run_role(&self, agent: &mut Role, admission: AdmissionMode) -> protocol::agent::StepOutcome {
        match agent {
            Role::Submitting(submitter) => match submitter.step(&self.shared, &self.scenario) {
                protocol::agent::StepOutcome::Done => {
                    *agent = Role::Finishing(submitter.orchestrator.clone());
                    protocol::agent::StepOutcome::Progress
                }
                step => step,
            },
            Role::Finishing(orchestrator) => match orchestrator.finish(&self.shared) {
                Some(outcome) => {
                    let audit = Observation::Audit(outcome, orchestrator.audit_rings(&self.shared));
                    self.backend.emit_observation(HarnessSite::Audit.into(), audit, false);
                    self.shared.environment().kernels.free_memory();
                    protocol::agent::StepOutcome::Done
                }
                None => protocol::agent::StepOutcome::Idle,
            },
            Role::Scheduler(scheduler) => scheduler.step(&self.shared, admission),
            Role::Core(core) => core.step(&self.shared),
            Role::Group(group) => {
                self.backend.record_feature(Feature::SharedThreads);
                group.step(&self.shared, admission)
            }
            Role::Blocked => protocol::agent::StepOutcome::Idle,
            Role::Caller => {
                self.shared.cancel();
                protocol::agent::StepOutcome::Done
            }
        }
    }
}

/// Returns step limits of several times what the correct rules need. One step may process every
/// task, edge and core.
fn compute_budget(scenario: &Scenario, plans: &KernelPlans) -> Budget {
    let machine = &scenario.machine;
    let scopes: usize =
        scenario.tasks.iter().map(|task| usize::from(task.scope_depth) + task.deps.len()).sum();
    let work: usize =
        plans.items.iter().map(|plan| 1 + plan.outputs.len() + plan.inputs.len()).sum();
    let size = (scopes + work) as u64 + u64::from(machine.cores());
    // Any step may unpark every agent, and each takes a few steps to park again.
    let unpark_factor = if scenario.parks_when_idle { 4 * size } else { 1 };
    Budget {
        max_ops_per_step: (100 + 50 * size).try_into().unwrap_or(u32::MAX),
        max_steps_per_run: (1_000 + 40 * size * u64::from(machine.schedulers)) * unpark_factor,
    }
}
