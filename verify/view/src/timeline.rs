//! Annotates each event of a trace with a time, a lane and the model's state.

use std::io::Read;

use twinslot_model::conformance::{
    CheckedEvent, ConformanceResult, ExplanationLine, TraceChecker, describe_event,
};
use twinslot_model::{Transition, Transitions, Waivers};
use twinslot_trace::{BusyCore, CoreId, Event, Header, ReadError, Reader, TaskId};

use crate::clock::Clock;
use crate::lanes::{LaneId, LaneTable};

/// The zero-based index of an event, and its time on the [`Clock`].
#[derive(Clone, Copy, Default)]
pub struct EventTime {
    pub index: u64,
    pub ns: u64,
}

/// An event, and all that is needed to draw it.
pub struct TimelineEvent {
    pub time: EventTime,
    pub line: u64,
    pub event: Event,
    /// The lane of the agent that logged the event.
    pub lane: LaneId,
    /// The lane of the core that the event names.
    pub core_lane: Option<LaneId>,
    pub transitions: Transitions,
    /// `None` for the violation and all later events.
    pub state: Option<StateAfterEvent>,
}

/// The parts of the model's state that one event can change.
pub struct StateAfterEvent {
    /// The slots of the core that the event names, unless they are empty.
    pub slots: Option<BusyCore>,
    /// Whether that core's reservation is held.
    pub is_reserved: bool,
    /// The backlog length of the scheduler that logged the event.
    pub backlog_length: Option<usize>,
    pub incomplete_task_count: u64,
}

impl TimelineEvent {
    pub fn to_explanation(&self) -> ExplanationLine {
        describe_event(self.line, &self.event, self.transitions)
    }

    /// Returns the completion case that the event took, if it is a poll.
    pub fn find_case(&self) -> Option<Transition> {
        (self.transitions & Transition::CASES).iter().next()
    }

    /// Returns the task that the event names.
    pub fn find_task(&self) -> Option<TaskId> {
        match self.event {
            Event::Submit(ref submission) => Some(submission.task),
            Event::Dispatch { task, .. }
            | Event::Ack { task, .. }
            | Event::Complete { task, .. }
            | Event::Release { task, .. }
            | Event::Push { task, .. }
            | Event::Full { task, .. }
            | Event::Prepare { task, .. }
            | Event::Launch { task, .. }
            | Event::Reserve { task, .. } => Some(task),
            _ => None,
        }
    }
}

/// Streams the events of a trace through a [`TraceChecker`], and yields [`TimelineEvent`]s.
pub struct Timeline<R> {
    checker: TraceChecker<R>,
    pub lane_table: LaneTable,
    pub clock: Clock,
    violation_time: Option<EventTime>,
}

/// The state that remains once every event of a trace is checked.
pub struct CheckedTrace {
    pub header: Header,
    pub lane_table: LaneTable,
    pub clock: Clock,
    pub result: ConformanceResult,
    /// The index and time of the event of `result.violation`.
    pub violation_time: Option<EventTime>,
    /// The number of events that follow a missing `seq`, and so are not drawn.
    pub skipped_count: u64,
}

impl<R: Read> Timeline<R> {
    pub fn new(reader: Reader<R>, waivers: Waivers) -> Self {
        Self {
            lane_table: LaneTable::from_header(reader.header()),
            checker: TraceChecker::new(reader, waivers),
            clock: Clock::default(),
            violation_time: None,
        }
    }

    /// Reads and checks the next event. Returns `None` at the end of the trace.
    pub fn read_event(&mut self) -> Result<Option<TimelineEvent>, ReadError> {
        let index = self.checker.result().event_count;
        let Some(checked) = self.checker.check_next_event()? else { return Ok(None) };
        let CheckedEvent { line, event, transitions } = checked.clone();
        let ns = self.clock.assign_time(self.checker.reader().timestamp_ns());
        let time = EventTime { index, ns };
        let ConformanceResult { violation, monitor, .. } = self.checker.result();
        if violation.is_some() {
            self.violation_time.get_or_insert(time);
        }
        let core = find_named_core(&event);
        let state = violation.is_none().then(|| StateAfterEvent {
            slots: core.and_then(|core| monitor.find_busy_core(core)),
            is_reserved: core.is_some_and(|core| monitor.awaits_token(core)),
            backlog_length: event.thread().map(|scheduler| monitor.backlog_len(scheduler)),
            incomplete_task_count: monitor.incomplete_count(),
        });
        let lane = self.lane_table.find_event_lane(&event);
        let core_lane = core.and_then(|core| self.lane_table.find_core_lane(core));
        Ok(Some(TimelineEvent { time, line, event, lane, core_lane, transitions, state }))
    }

    /// Returns the final state. Call it after [`read_event`](Self::read_event) returns `None`.
    pub fn finish(self) -> Result<CheckedTrace, ReadError> {
        Ok(CheckedTrace {
            header: self.checker.reader().header().clone(),
            skipped_count: self.checker.reader().skipped_count(),
            result: self.checker.finish()?,
            lane_table: self.lane_table,
            clock: self.clock,
            violation_time: self.violation_time,
        })
    }
}

fn find_named_core(event: &Event) -> Option<CoreId> {
    match *event {
        Event::Dispatch { core, .. }
        | Event::Ack { core, .. }
        | Event::Fin { core, .. }
        | Event::Poll { core, .. }
        | Event::Reserve { core, .. } => Some(core),
        _ => None,
    }
}
