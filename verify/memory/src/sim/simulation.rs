//! A run in progress. The caller chooses the next agent, and the age of the store that it uses.

use std::rc::Rc;

use smallvec::SmallVec;

use super::run::{OperationRecord, Run, SchedulePoint, StaleRead};
use crate::program::{Budget, Program, ProgramFailure, Request, StepStatus, Stepper};
use crate::semantics::{self, DataRace, Location, MemoryState, Op, Site, VectorClockState};

pub(super) type SimResult<P, T = ()> = Result<T, ProgramFailure<<P as Program>::Violation>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AgentStatus {
    Runnable,
    /// Idle on the newest values, and so idle until one of them is overwritten.
    Parked,
    Done,
}

struct AgentState<P: Program> {
    stepper: Stepper<P>,
    /// The operation or observation before which the agent is suspended.
    pending: Option<Request<P::Observation>>,
    status: AgentStatus,
    is_optional: bool,
    /// The number of operations so far at each site.
    occurrence_counts: Vec<u32>,
    /// The number of requests in the current step.
    request_count: u32,
    /// The indices of the current step's records.
    step_records: Vec<usize>,
    /// The atomics that the current step has read, each with its write count at that time.
    polled: Vec<(Location, u32)>,
    step_had_effect: bool,
    step_was_stale: bool,
}

/// The write count of an atomic, and the agents that its next write unparks.
#[derive(Clone, Default)]
struct WaitList {
    write_count: u32,
    waiters: SmallVec<[u32; 4]>,
}

pub(super) struct Simulation<P: Program> {
    program: Rc<P>,
    budget: Budget,
    memory: VectorClockState,
    wait_lists: Vec<WaitList>,
    agents: Vec<AgentState<P>>,
    /// The runnable agents that are not optional, unordered.
    runnable: Vec<usize>,
    step_count: u64,
    /// Each stale read, with the index of its record.
    stale_reads: Vec<(usize, StaleRead)>,
    run: Run<P>,
}

impl<P: Program> Simulation<P> {
    /// Runs `program` under `drive`, then fairly to its end. An atomic retains `depth` stores.
    pub fn run_to_end(
        program: &Rc<P>,
        depth: u8,
        drive: impl FnOnce(&mut Self) -> SimResult<P>,
    ) -> Run<P> {
        Self::run_prefix(program, depth, |simulation| {
            drive(simulation)?;
            simulation.finish_fairly()
        })
    }

    /// Runs `program` only until `drive` returns.
    pub fn run_prefix(
        program: &Rc<P>,
        depth: u8,
        drive: impl FnOnce(&mut Self) -> SimResult<P>,
    ) -> Run<P> {
        let states = program.create_agents();
        let inspectors = program.create_inspectors(&states);
        let mut this = Self::new(program, states, depth);
        let started = (0..this.agents.len()).try_for_each(|agent| this.resume_agent(agent, 0));
        this.run.failure = started.and_then(|()| drive(&mut this)).err();
        if matches!(this.run.failure, Some(ProgramFailure::Hang)) {
            this.run.hang_snapshot = Some((this.memory.list_newest_values(), inspectors));
        }
        let counted =
            this.stale_reads.iter().filter(|(index, _)| !this.run.records[*index].is_idle);
        this.run.stale_reads = counted.map(|(_, read)| *read).collect();
        this.run
    }

    fn new(program: &Rc<P>, agents: Vec<P::Agent>, depth: u8) -> Self {
        let state = |(index, agent)| AgentState {
            stepper: Stepper::new(program, agent),
            pending: None,
            status: AgentStatus::Runnable,
            is_optional: program.is_optional(index),
            occurrence_counts: vec![0; usize::from(u8::MAX) + 1],
            request_count: 0,
            step_records: Vec::new(),
            polled: Vec::new(),
            step_had_effect: false,
            step_was_stale: false,
        };
        let agents: Vec<_> = agents.into_iter().enumerate().map(state).collect();
        Self {
            program: Rc::clone(program),
            budget: program.budget(),
            memory: VectorClockState::new(agents.len(), depth.into()),
            wait_lists: Vec::new(),
            runnable: (0..agents.len()).filter(|&agent| !agents[agent].is_optional).collect(),
            agents,
            step_count: 0,
            stale_reads: Vec::new(),
            run: Run {
                failure: None,
                observations: Vec::new(),
                oracle: program.create_oracle(),
                stale_reads: Vec::new(),
                first_mismatch: None,
                records: Vec::new(),
                hang_snapshot: None,
            },
        }
    }

    pub fn agent_count(&self) -> usize {
        self.agents.len()
    }

    pub fn runnable(&self) -> &[usize] {
        &self.runnable
    }

    pub fn get_status(&self, agent: usize) -> AgentStatus {
        self.agents[agent].status
    }

    pub fn is_optional(&self, agent: usize) -> bool {
        self.agents[agent].is_optional
    }

    /// Records that the schedule's entry at `index` did not match the program.
    pub fn record_mismatch(&mut self, index: usize) {
        self.run.first_mismatch.get_or_insert(index);
    }

    /// Returns the site of the agent's next request, and its operation unless it is an observation.
    /// Returns `None` if the agent can never run again.
    pub fn peek_request(&self, agent: usize) -> Option<(Site, Option<Op>)> {
        match self.agents.get(agent)?.pending.as_ref()? {
            Request::Perform(site, op) => Some((*site, Some(*op))),
            Request::Observation { site, .. } => Some((*site, None)),
            Request::StepEnd(_) => unreachable!("an agent is never suspended between steps"),
        }
    }

    pub fn get_occurrence_count(&self, agent: usize, site: Site) -> u32 {
        self.agents[agent].occurrence_counts[usize::from(site.0)]
    }

    /// Returns the ages that the agent's next request may use.
    pub fn list_ages(&self, agent: usize) -> impl Iterator<Item = usize> {
        let op = self.peek_request(agent).and_then(|(_, op)| op);
        semantics::list_ages(&self.memory, agent, op.unwrap_or(Op::Pause(0)))
    }

    /// Returns the value that the agent's next request finds in an atomic at this `age`.
    pub fn get_value(&self, agent: usize, age: usize) -> Option<u64> {
        let location = self.peek_request(agent)?.1?.atomic_location()?;
        Some(self.memory.get_value(location, self.memory.store_count(location) - 1 - age))
    }

    /// Executes the agent's next request. `age` must be one of [`list_ages`](Self::list_ages).
    #[inline]
    pub fn advance_agent(&mut self, agent: usize, age: usize) -> SimResult<P> {
        self.unpark_agent(agent);
        let reply =
            match self.agents[agent].pending.take().expect("the agent has a pending request") {
                Request::Perform(site, op) => self.perform_op(agent, site, op, age)?,
                Request::Observation { site, observation, .. } => {
                    self.record_request(agent, site, 0);
                    self.deliver_observation(agent, *observation)?;
                    0
                }
                Request::StepEnd(_) => unreachable!("an agent is never suspended between steps"),
            };
        self.resume_agent(agent, reply)
    }

    fn perform_op(&mut self, agent: usize, site: Site, op: Op, age: usize) -> SimResult<P, u64> {
        if self.agents[agent].step_records.is_empty() {
            self.memory.save_views(agent);
        }
        let point = self.record_request(agent, site, age);
        let result = semantics::perform_op(&mut self.memory, agent, op, age)
            .map_err(|DataRace(cell)| ProgramFailure::Race { agent, site, cell })?;
        let state = &mut self.agents[agent];
        state.step_had_effect |= result.is_published || matches!(op, Op::Read(_) | Op::Write(..));
        let Some(location) = op.atomic_location() else { return Ok(result.value) };

        let wait_list = &mut self.wait_lists[location.index()];
        state.polled.push((location, wait_list.write_count));
        if age > 0 {
            state.step_was_stale = true;
            let read =
                StaleRead { point, location, prior_observation_count: self.run.observations.len() };
            self.stale_reads.push((self.run.records.len() - 1, read));
        }
        if result.is_published {
            wait_list.write_count += 1;
            for waiter in std::mem::take(&mut wait_list.waiters) {
                self.unpark_agent(waiter as usize);
            }
        }
        Ok(result.value)
    }

    fn record_request(&mut self, agent: usize, site: Site, age: usize) -> SchedulePoint {
        let state = &mut self.agents[agent];
        let count = &mut state.occurrence_counts[usize::from(site.0)];
        *count += 1;
        let occurrence = *count;
        state.step_records.push(self.run.records.len());
        let point = SchedulePoint { agent, site, occurrence, age: age as u32 };
        let (agent, age) = (agent as u32, age as u8);
        self.run.records.push(OperationRecord { agent, occurrence, site, age, is_idle: false });
        point
    }

    fn deliver_observation(&mut self, agent: usize, observation: P::Observation) -> SimResult<P> {
        self.agents[agent].step_had_effect = true;
        let result = self.program.check_observation(&mut self.run.oracle, &observation);
        self.run.observations.push(observation);
        result.map_err(ProgramFailure::Violated)
    }

    /// Sends `reply` to the agent, and runs it to its next scheduling point.
    #[inline]
    fn resume_agent(&mut self, agent: usize, mut reply: u64) -> SimResult<P> {
        loop {
            let state = &mut self.agents[agent];
            let request = state.stepper.resume(std::mem::take(&mut reply));
            let request = request.map_err(|message| ProgramFailure::Panic { agent, message })?;
            state.request_count =
                if matches!(request, Request::StepEnd(_)) { 0 } else { state.request_count + 1 };
            if state.request_count > self.budget.max_ops_per_step {
                return Err(ProgramFailure::StepLimitExceeded { agent });
            }
            match request {
                Request::Observation { observation, is_atomic: true, .. } => {
                    self.deliver_observation(agent, *observation)?
                }
                Request::StepEnd(step) => {
                    if !self.end_step(agent, step)? {
                        self.agents[agent].stepper.finish_agent();
                        return Ok(());
                    }
                }
                request => {
                    self.agents[agent].pending = Some(request);
                    self.add_new_locations();
                    return Ok(());
                }
            }
        }
    }

    #[inline]
    fn add_new_locations(&mut self) {
        let declarations = self.program.context().declarations();
        if declarations.len() > self.memory.location_count() {
            self.memory.add_locations(&declarations);
            self.wait_lists.resize(declarations.len(), WaitList::default());
        }
    }

    /// Ends the agent's current step. Returns whether the agent can ever run again.
    fn end_step(&mut self, agent: usize, status: StepStatus) -> SimResult<P, bool> {
        let state = &mut self.agents[agent];
        let is_idle = status == StepStatus::Idle && !state.step_had_effect;
        let can_continue = status != StepStatus::Done && !(is_idle && state.polled.is_empty());
        if is_idle {
            // A schedule omits idle steps, so an idle step must not synchronize.
            if !state.step_records.is_empty() {
                self.memory.restore_views(agent);
            }
            for &index in &state.step_records {
                let record = &mut self.run.records[index];
                record.is_idle = true;
                state.occurrence_counts[usize::from(record.site.0)] -= 1;
            }
            let is_unchanged = |&(location, write_count): &(Location, u32)| {
                self.wait_lists[location.index()].write_count == write_count
            };
            if !state.step_was_stale && state.polled.iter().all(is_unchanged) {
                self.park_agent(agent);
            }
        } else {
            self.step_count += 1;
            if self.step_count > self.budget.max_steps_per_run {
                return Err(ProgramFailure::Livelock);
            }
        }
        if status == StepStatus::Done {
            self.remove_runnable(agent, AgentStatus::Done);
        }
        let state = &mut self.agents[agent];
        state.step_records.clear();
        state.polled.clear();
        (state.step_had_effect, state.step_was_stale) = (false, false);
        Ok(can_continue)
    }

    fn park_agent(&mut self, agent: usize) {
        for (location, _) in &self.agents[agent].polled {
            let waiters = &mut self.wait_lists[location.index()].waiters;
            if !waiters.contains(&(agent as u32)) {
                waiters.push(agent as u32);
            }
        }
        self.remove_runnable(agent, AgentStatus::Parked);
    }

    fn remove_runnable(&mut self, agent: usize, status: AgentStatus) {
        self.agents[agent].status = status;
        if let Some(index) = self.runnable.iter().position(|&other| other == agent) {
            self.runnable.swap_remove(index);
        }
    }

    fn unpark_agent(&mut self, agent: usize) {
        let state = &mut self.agents[agent];
        if state.status == AgentStatus::Parked && state.pending.is_some() {
            state.status = AgentStatus::Runnable;
            if !state.is_optional {
                self.runnable.push(agent);
            }
        }
    }

    /// Runs the agents round-robin on the newest values, until none is runnable.
    fn finish_fairly(&mut self) -> SimResult<P> {
        /// The time slice. An agent that is never idle must not starve the one that would stop it.
        const STEPS_PER_SLICE: u64 = 64;
        while !self.runnable.is_empty() {
            for agent in 0..self.agents.len() {
                let slice_end = self.step_count + STEPS_PER_SLICE;
                while self.runnable.contains(&agent) && self.step_count < slice_end {
                    self.advance_agent(agent, 0)?;
                }
            }
        }
        if self.agents.iter().any(|state| !state.is_optional && state.status != AgentStatus::Done) {
            return Err(ProgramFailure::Hang);
        }
        self.program.check_final_state(&self.run.oracle).map_err(ProgramFailure::Violated)
    }
}
