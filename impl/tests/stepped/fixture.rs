//! A run whose kernels do nothing, and whose events and accesses are recorded.

use std::cell::{OnceCell, RefCell};

use twinslot_runtime::protocol::agent::{
    AdmissionMode, AgentGroup, Layout, LayoutBuilder, Orchestrator, Scheduler, Shared, StepOutcome,
    Storage, SubmitError, SubmitRequest, UNKNOWN_POPULATIONS,
};
use twinslot_runtime::protocol::inspect::RingAccounting;
use twinslot_runtime::protocol::platform::{
    Environment, KernelAddress, KernelPanicked, Kernels, Seat, Sink,
};
use twinslot_runtime::protocol::rules::{RightRules, Rules, Task};
use twinslot_runtime::{Machine, Shape, Stall, Threads, Work};
use twinslot_types::Event;

use crate::counting_platform::CountingPlatform;

pub const AIC: Work = Work::of(Shape::Aic);
pub const AIV: Work = Work::of(Shape::Aiv);
pub const MIX: Work = Work::of(Shape::Mix);

/// Empty kernels, the shipped rules, and a sink that keeps every event.
pub struct TestEnvironment {
    platform: CountingPlatform,
    events: RefCell<Vec<Event>>,
    /// A run has one Definition at most.
    layout: OnceCell<Layout>,
}

impl Kernels for TestEnvironment {
    type Kernel = ();

    fn store(&self, _: usize, _: Task, (): ()) {}

    fn run(&self, _: KernelAddress, _: u32, _: Seat) -> Result<(), KernelPanicked> {
        Ok(())
    }

    fn evaluate_predicate(&self, _: KernelAddress) -> Result<bool, KernelPanicked> {
        Ok(true)
    }

    fn get_layout(&self, _: usize, _: Task) -> &Layout {
        self.layout.get().unwrap()
    }
}

impl Sink for TestEnvironment {
    type Position = ();

    fn reserve(&self) {}

    fn fill(&self, (): (), event: impl FnOnce() -> Event) {
        self.events.borrow_mut().push(event());
    }
}

impl Environment for TestEnvironment {
    type Platform = CountingPlatform;
    type Kernels = Self;

    fn platform(&self) -> &CountingPlatform {
        &self.platform
    }

    fn rules(&self) -> &(impl Rules + ?Sized) {
        &RightRules
    }

    fn can_park(&self) -> bool {
        false
    }

    fn sink(&self) -> &impl Sink {
        self
    }

    fn kernels(&self) -> &Self {
        self
    }
}

/// One run, whose agents the test steps on its own thread.
pub struct Run {
    pub shared: Shared<TestEnvironment>,
    pub orchestrator: RefCell<Orchestrator>,
}

impl Run {
    pub fn new(machine: Machine) -> Self {
        let platform = CountingPlatform::default();
        Self::from_storage(Storage::new(&platform, machine, UNKNOWN_POPULATIONS).unwrap(), platform)
    }

    /// Starts another run in the same storage.
    pub fn into_next_run(self) -> Self {
        let platform = self.platform().clone();
        Self::from_storage(self.shared.into_storage(), platform)
    }

    fn from_storage(storage: Storage<CountingPlatform>, platform: CountingPlatform) -> Self {
        let environment =
            TestEnvironment { platform, events: RefCell::default(), layout: OnceCell::new() };
        let shared = Shared::new(storage, environment);
        Self { orchestrator: Orchestrator::new(&shared).into(), shared }
    }

    pub fn submit(&self, deps: &[Task], work: Work) -> Task {
        let mut orchestrator = self.orchestrator.borrow_mut();
        let permit =
            orchestrator.reserve_slot(&self.shared, SubmitRequest::Task(work.into())).unwrap();
        orchestrator.submit(&self.shared, permit, deps.iter().copied(), ())
    }

    /// Submits a Definition whose `nodes` are (producers, work) pairs.
    pub fn submit_nodes(
        &self,
        deps: &[Task],
        nodes: &[(&[u32], Work)],
    ) -> Result<Task, SubmitError> {
        let layout = self.shared.environment().layout.get_or_init(|| {
            let mut builder = LayoutBuilder::default();
            for &(producers, work) in nodes {
                builder.add_node(work.into(), producers.iter().copied());
            }
            builder.build()
        });
        let mut orchestrator = self.orchestrator.borrow_mut();
        let permit = orchestrator.reserve_slot(&self.shared, SubmitRequest::Definition(layout))?;
        Ok(orchestrator.submit(&self.shared, permit, deps.iter().copied(), ()))
    }

    pub fn seal(&self) {
        self.orchestrator.borrow().seal(&self.shared);
    }

    pub fn audit_rings(&self) -> RingAccounting {
        self.orchestrator.borrow().audit_rings(&self.shared)
    }

    pub fn platform(&self) -> &CountingPlatform {
        &self.shared.environment().platform
    }

    /// Creates the first scheduler, with its cores.
    pub fn create_group(&self) -> AgentGroup {
        AgentGroup::create_all(&self.shared, Threads::PerScheduler).remove(0)
    }

    /// Creates the first scheduler, without its cores.
    pub fn create_scheduler(&self) -> Scheduler {
        Scheduler::create_all(&self.shared).next().unwrap()
    }

    /// Steps `group` until it is idle or done.
    pub fn run_until_idle(&self, group: &mut AgentGroup) {
        let has_stopped = (0..100_000)
            .any(|_| group.step(&self.shared, AdmissionMode::Open) != StepOutcome::Progress);
        assert!(has_stopped, "the group is not idle after 100,000 steps");
    }

    pub fn snapshot_stall(&self, group: &AgentGroup) -> Stall {
        let slot_observers: Vec<_> = group.slot_observers().collect();
        self.shared.snapshot_stall(&slot_observers, |_| self.shared.environment().layout.get())
    }

    /// Returns the events since the previous call.
    pub fn take_events(&self) -> Vec<Event> {
        self.shared.environment().events.take()
    }

    /// Returns the (task, core) of each dispatch among the events since the previous call.
    pub fn take_dispatches(&self) -> Vec<(u64, u32)> {
        let dispatch = |event| match event {
            Event::Dispatch { task, core, .. } => Some((task.0, core.0)),
            _ => None,
        };
        self.take_events().into_iter().filter_map(dispatch).collect()
    }
}
