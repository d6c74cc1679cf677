//! The instrumented runtime on the simulated memory, for `search`, `sim` and replay.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use twinslot_memory::sim::{self, Run};
use twinslot_memory::{
    Budget, ExecutionContext, Location, Op, Program, ProgramFailure, Site, StepStatus,
};
use twinslot_model::{Coverage, Limit, Property, ScenarioOracle, Violation};
use twinslot_runtime::protocol::inspect::{LocationName, SlotObserver};
use twinslot_trace::{Expectation, Header, Recording, RunUntil, Scenario, ScheduleEntry, Stall};

use super::{
    Agent, AtomicAccess, InstrumentedRuntime, LocationLabel, MemoryBackend, Observation, Role,
    RunOracle, RunOutcome, build_panic_violation, build_step_limit_violation, sites,
};
use crate::engine::Engine;
use crate::evidence::Evidence;
use crate::feature::Feature;
use crate::variant::{Reporter, Variant};

#[derive(Default)]
struct Memory {
    context: ExecutionContext<Observation>,
    names: RefCell<Vec<LocationLabel>>,
    evidence: RefCell<Evidence>,
}

impl MemoryBackend for Rc<Memory> {
    type Atomic = Location;
    type Cell = Location;

    fn create_atomic(&self, location: LocationName, value: u64) -> Location {
        self.names.borrow_mut().push(LocationLabel::Shared(location));
        self.context.declare_atomic(value)
    }

    fn create_cell(&self, name: LocationLabel) -> Location {
        self.names.borrow_mut().push(name);
        self.context.declare_cell(0)
    }

    #[inline]
    fn access(&self, &location: &Location, site: Site, access: AtomicAccess) -> u64 {
        let op = match access {
            AtomicAccess::Load(order) => Op::Load(location, order),
            AtomicAccess::Store(value, order) => Op::Store(location, value, order),
            AtomicAccess::Update(update, order) => Op::Update(location, update, order),
        };
        self.context.perform_op(site, op)
    }

    fn read(&self, &cell: &Location, site: Site) -> u64 {
        self.context.perform_op(site, Op::Read(cell))
    }

    fn write(&self, &cell: &Location, site: Site, value: u64) {
        self.context.perform_op(site, Op::Write(cell, value));
    }

    fn fence(&self, site: Site, order: Ordering) {
        self.context.perform_op(site, Op::Fence(order));
    }

    fn pause(&self, site: Site, duration: u32) {
        self.context.perform_op(site, Op::Pause(duration));
    }

    fn emit_observation(&self, site: Site, observation: Observation, is_atomic_with_access: bool) {
        if is_atomic_with_access {
            self.context.emit_atomic_observation(site, observation)
        } else {
            self.context.emit_observation(site, observation)
        }
    }

    fn record_feature(&self, feature: Feature) {
        self.evidence.borrow_mut().features |= feature;
    }
}

/// A scenario as a [`Program`], which anything in [`twinslot_memory`] can run.
pub struct SimulatedRuntime {
    runtime: InstrumentedRuntime<Rc<Memory>>,
    reporter: Reporter,
    stops_at_violations: bool,
    /// By agent, whether it may never run again.
    optional: Vec<bool>,
    freezable_agent: Option<usize>,
    scenario_oracle: ScenarioOracle,
}

impl SimulatedRuntime {
    /// Builds `variant` for runs of `scenario`.
    ///
    /// # Panics
    /// If the scenario is not valid.
    pub fn new(scenario: &Scenario, variant: Variant) -> Rc<Self> {
        Self::build(scenario, variant, true)
    }

    /// As [`new`](Self::new), but a run continues past a violation, as it would on real hardware.
    /// Its [`snapshot_stall`](Self::snapshot_stall) is valid, and its outcome is not.
    pub fn new_unchecked(scenario: &Scenario, variant: Variant) -> Rc<Self> {
        Self::build(scenario, variant, false)
    }

    fn build(scenario: &Scenario, variant: Variant, stops_at_violations: bool) -> Rc<Self> {
        let runtime = InstrumentedRuntime::new(Rc::default(), &Arc::new(scenario.clone()), variant);
        let agents = runtime.create_agents();
        let may_freeze = |agent: &Agent| agent.may_freeze(&scenario.external_faults);
        Rc::new(Self {
            runtime,
            reporter: variant.reporter,
            stops_at_violations,
            optional: agents.iter().map(|it| it.role == Role::Caller || may_freeze(it)).collect(),
            freezable_agent: agents.iter().position(may_freeze),
            scenario_oracle: ScenarioOracle::new(scenario),
        })
    }

    /// Allocates the stacks for its runs on the calling thread.
    ///
    /// # Errors
    /// The operating system refuses one.
    pub fn reserve_stacks(&self) -> Result<(), Limit> {
        twinslot_memory::reserve_stacks(self.optional.len())
    }

    /// Returns its scenario.
    pub fn scenario(&self) -> &Scenario {
        &self.runtime.scenario
    }

    /// The model's transitions in all its runs so far.
    pub fn coverage(&self) -> Coverage {
        self.runtime.backend.evidence.borrow().coverage
    }

    /// What occurred in all its runs so far.
    pub fn evidence(&self) -> Evidence {
        self.runtime.backend.evidence.borrow().clone()
    }

    /// Called for each state in which every unfinished agent is idle or frozen.
    fn record_quiescence(&self, oracle: &RunOracle) {
        if oracle.checks_freeze() {
            self.runtime.backend.record_feature(Feature::FrozenScheduler);
        }
    }

    /// Returns the outcome of `run`.
    pub fn classify_run(&self, run: &Run<Self>) -> RunOutcome {
        let name = |agent: &usize| self.runtime.list_agent_names().swap_remove(*agent);
        RunOutcome::Violated(match &run.failure {
            None => return RunOutcome::Clean,
            Some(ProgramFailure::Hang) => {
                self.record_quiescence(&run.oracle);
                return run.oracle.classify_with_report(self.snapshot_stall(run));
            }
            Some(ProgramFailure::Violated(violation)) => violation.clone(),
            Some(ProgramFailure::Livelock) => run.oracle.attribute_to_freeze(Violation::livelock()),
            Some(ProgramFailure::StepLimitExceeded { agent }) => {
                run.oracle.attribute_to_freeze(build_step_limit_violation(&name(agent)))
            }
            Some(ProgramFailure::Panic { agent, message }) => {
                build_panic_violation(&name(agent), message)
            }
            Some(ProgramFailure::Race { agent, site, cell }) => {
                let (agent, cell, site) =
                    (name(agent), self.get_location_label(*cell), sites::get_name(*site));
                let detail = format!(
                    "{agent} accesses {cell} at `{site}` concurrently with another agent: no release and \
                     acquire pair orders the two accesses"
                );
                Violation::new(Property::NoRace, detail)
            }
        })
    }

    /// Returns the implementation's stall report, if `run` became quiescent before its end.
    pub fn snapshot_stall(&self, run: &Run<Self>) -> Option<Stall> {
        run.inspect_hang(self, |slot_observers| self.runtime.snapshot_stall(slot_observers))
    }

    /// Returns the trace file of a `run` that an external fault stalled.
    pub fn write_stalled_trace(&self, run: &Run<Self>) -> Vec<u8> {
        let recording = Recording {
            expect: Expectation::Stalls,
            fault: None,
            engine: Engine::Sim.to_string(),
            scenario: self.scenario().clone(),
            schedule: self.record_schedule(run),
        };
        let header =
            Header { recording: Some(recording), ..Header::from_machine(&self.scenario().machine) };
        let mut bytes = Vec::new();
        twinslot_trace::write_trace(
            &mut bytes,
            &header,
            &Observation::list_events(&run.observations),
        )
        .expect("writing to a Vec cannot fail");
        bytes
    }

    /// Returns the name of `location`, for reports.
    pub fn get_location_label(&self, location: Location) -> LocationLabel {
        self.runtime.backend.names.borrow()[location.index()]
    }

    /// Returns the agents' names, by agent index.
    pub fn list_agent_names(&self) -> Vec<String> {
        self.runtime.list_agent_names()
    }

    /// Returns the schedule of `run` as a trace stores it.
    pub fn record_schedule(&self, run: &Run<Self>) -> Vec<ScheduleEntry> {
        let names = self.runtime.list_agent_names();
        let store_point = |sim::SchedulePoint { agent, site, occurrence, age }| ScheduleEntry {
            agent: names[agent].clone(),
            until: RunUntil::Site { name: sites::get_name(site).into(), occurrence, age },
        };
        run.build_schedule().into_iter().map(store_point).collect()
    }

    /// Follows a stored `schedule`. An entry with an unknown agent or site is a mismatch.
    pub fn follow_schedule(self: &Rc<Self>, schedule: &[ScheduleEntry]) -> Run<Self> {
        let names = self.runtime.list_agent_names();
        let convert_entry = |ScheduleEntry { agent, until }: &ScheduleEntry| {
            let agent = names.iter().position(|name| name == agent).unwrap_or(names.len());
            // An agent that never reaches its site runs until it is idle.
            let (site, occurrence, age) = match *until {
                RunUntil::Site { ref name, occurrence, age } => {
                    (sites::find_site(name), occurrence, age)
                }
                RunUntil::Idle => (sites::UNUSED_SITE, 1, 0),
            };
            sim::SchedulePoint { agent, site, occurrence, age }
        };
        sim::follow_schedule(self, &schedule.iter().map(convert_entry).collect::<Vec<_>>())
    }
}

impl Program for SimulatedRuntime {
    type Agent = Agent;
    type Observation = Observation;
    type Oracle = RunOracle;
    type Violation = Violation;
    type Inspector = SlotObserver;

    fn context(&self) -> &ExecutionContext<Observation> {
        &self.runtime.backend.context
    }

    fn create_agents(&self) -> Vec<Agent> {
        self.runtime.create_agents()
    }

    fn create_inspectors(&self, agents: &[Agent]) -> Vec<SlotObserver> {
        match self.reporter {
            Reporter::Shipped => agents.iter().flat_map(Agent::slot_observers).collect(),
            Reporter::OwnCopy => agents.to_vec().iter().flat_map(Agent::slot_observers).collect(),
        }
    }

    fn is_optional(&self, agent: usize) -> bool {
        self.optional[agent]
    }

    fn freezable_agent(&self) -> Option<usize> {
        self.freezable_agent
    }

    fn run_step(&self, agent: &mut Agent) -> StepStatus {
        self.runtime.run_step(agent)
    }

    fn create_oracle(&self) -> RunOracle {
        RunOracle::new(self.scenario())
    }

    fn check_observation(
        &self,
        oracle: &mut RunOracle,
        observation: &Observation,
    ) -> Result<(), Violation> {
        if !self.stops_at_violations {
            return Ok(());
        }
        oracle.check_observation(
            &self.scenario_oracle,
            observation,
            &mut self.runtime.backend.evidence.borrow_mut(),
        )
    }

    fn check_final_state(&self, oracle: &RunOracle) -> Result<(), Violation> {
        oracle.check_final_state()
    }

    fn may_stall(&self, oracle: &RunOracle) -> bool {
        self.record_quiescence(oracle);
        oracle.classify_quiescent() == RunOutcome::Stalled
    }

    fn budget(&self) -> Budget {
        self.runtime.budget
    }
}
