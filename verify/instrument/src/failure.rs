//! A run that violated a property, with what is needed to explain it and to repeat it.

use twinslot_memory::sim::Run;
use twinslot_model::conformance::{ExplanationLine, describe_event};
use twinslot_model::{Monitor, Property, Violation};
use twinslot_trace::{Event, Expectation, Header, Recording, Scenario, ScheduleEntry, Stall};

use crate::engine::Engine;
use crate::runtime::{Observation, RunOutcome, SimulatedRuntime};

/// A run that violated a property.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The engine that found it.
    pub engine: Engine,
    /// The violation.
    pub violation: Violation,
    /// The scenario of the run.
    pub scenario: Scenario,
    /// The events, up to the first that the monitor rejects.
    pub events: Vec<Event>,
    /// The schedule that repeats the run. It is empty for a run of the model or of real threads.
    pub schedule: Vec<ScheduleEntry>,
    /// The implementation's stall report, if the simulated run hung.
    pub stall: Option<Stall>,
    /// The stale reads, which no event shows, each with the number of events before it.
    stale_reads: Vec<(usize, ExplanationLine)>,
}

impl Failure {
    /// The failure of a run that has only its `events`, and no schedule.
    pub fn from_events(
        engine: Engine,
        scenario: &Scenario,
        mut events: Vec<Event>,
        violation: Violation,
    ) -> Self {
        let mut monitor = Monitor::new(&Header::from_machine(&scenario.machine));
        if let Some(rejected_index) =
            events.iter().position(|event| monitor.observe_event(event).is_err())
        {
            events.truncate(rejected_index + 1);
        }
        Self {
            engine,
            violation,
            scenario: scenario.clone(),
            events,
            schedule: Vec::new(),
            stall: None,
            stale_reads: Vec::new(),
        }
    }

    /// Returns the failure of a simulated `run`, if it violated a property.
    pub fn from_run(
        engine: Engine,
        program: &SimulatedRuntime,
        run: &Run<SimulatedRuntime>,
    ) -> Option<Self> {
        let RunOutcome::Violated(violation) = program.classify_run(run) else { return None };
        let names = program.list_agent_names();
        let is_event =
            |(_, observation): &(usize, &Observation)| matches!(observation, Observation::Event(_));
        let event_indices: Vec<_> =
            run.observations.iter().enumerate().filter(is_event).map(|(index, _)| index).collect();
        let stale_reads = run.stale_reads.iter().map(|read| {
            let action =
                format!("reads a stale value of {}", program.get_location_label(read.location));
            let stale_read =
                ExplanationLine { line: None, agent: names[read.point.agent].clone(), action };
            (
                event_indices.partition_point(|&index| index < read.prior_observation_count),
                stale_read,
            )
        });
        Some(Self {
            engine,
            violation,
            scenario: program.scenario().clone(),
            events: Observation::list_events(&run.observations),
            schedule: program.record_schedule(run),
            stall: program.snapshot_stall(run),
            stale_reads: stale_reads.collect(),
        })
    }

    /// Returns how to run it again. With no catalogued `fault` it is a real bug, so its trace expects
    /// it to be fixed, and fails as a test until it is. The exception is a run of the implementation
    /// that has no schedule: no replay could show that bug fixed, so its trace records the violation.
    pub fn to_recording(&self, fault: Option<&str>) -> Recording {
        let is_repeatable = is_repeatable(self.engine, &self.schedule);
        Recording {
            expect: match fault {
                None if is_repeatable => Expectation::Fixed,
                _ => Expectation::Violated(self.violation.property.to_string()),
            },
            fault: fault.map(str::to_owned),
            engine: self.engine.to_string(),
            scenario: self.scenario.clone(),
            schedule: self.schedule.clone(),
        }
    }

    /// Returns the contents of its trace file.
    pub fn to_trace(&self, fault: Option<&str>) -> Vec<u8> {
        let header = Header {
            recording: Some(self.to_recording(fault)),
            ..Header::from_machine(&self.scenario.machine)
        };
        let mut bytes = Vec::new();
        twinslot_trace::write_trace(&mut bytes, &header, &self.events)
            .expect("writing to a Vec cannot fail");
        bytes
    }

    /// Returns the monitor after the events, unless it rejects one.
    fn replay_events(&self) -> Option<Monitor> {
        let mut monitor = Monitor::new(&Header::from_machine(&self.scenario.machine));
        self.events.iter().all(|event| monitor.observe_event(event).is_ok()).then_some(monitor)
    }

    /// Returns whether the events alone violate a property. Those of a race or a hang do not.
    pub fn is_visible_in_events(&self) -> bool {
        self.replay_events().is_none()
    }

    /// Returns the model's state at the end of the run, if the run violated `progress`.
    pub fn find_hang_state(&self) -> Option<Monitor> {
        self.replay_events().filter(|_| self.violation.property == Property::Progress)
    }

    /// Describes each event and stale read, with the event's line in the trace.
    pub fn explain(&self) -> Vec<ExplanationLine> {
        let mut monitor = Monitor::new(&Header::from_machine(&self.scenario.machine));
        let mut stale_reads = self.stale_reads.iter().peekable();
        let mut lines = Vec::new();
        for (index, event) in self.events.iter().enumerate() {
            while let Some((_, stale_read)) = stale_reads.next_if(|(before, _)| *before <= index) {
                lines.push(stale_read.clone());
            }
            lines.push(describe_event(
                index as u64 + 2,
                event,
                monitor.observe_event(event).unwrap_or_default(),
            ));
        }
        lines.extend(stale_reads.map(|(_, stale_read)| stale_read.clone()));
        lines
    }
}

/// Whether replay is certain to repeat a failure that `engine` found, given its `schedule`. The model
/// needs none, since its search is deterministic.
pub fn is_repeatable(engine: Engine, schedule: &[ScheduleEntry]) -> bool {
    !schedule.is_empty() || engine == Engine::Model
}
