//! Joins events into spans on a lane, and arrows between lanes.

use std::collections::BTreeMap;

use serde::Serialize;
use twinslot_trace::{Event, Header, Layer, TaskId, Token};

use crate::lanes::{LaneId, LaneTable};
use crate::timeline::{EventTime, StateAfterEvent, TimelineEvent};

/// A row of a lane. The spans of one row never overlap.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Row {
    /// A core's pending slot is occupied.
    Pending,
    /// A core's running slot is occupied.
    Running,
    /// From a core's ack to its fin.
    Kernel,
    /// From a scheduler's last completion to its last release or elision.
    Tail,
    /// From the first arrival to the close or the settle.
    Barrier,
}

/// A labeled interval in one row of a lane.
pub struct Span {
    pub lane: LaneId,
    pub row: Row,
    pub start: EventTime,
    /// `None` if the span had not ended at the last legal event.
    pub end: Option<EventTime>,
    pub task: Option<TaskId>,
    pub label: String,
}

/// The lane and the event at one end of an arrow.
type Endpoint = (LaneId, EventTime);

/// What a timeline draws.
pub enum TimelineShape {
    Span(Span),
    /// From a dispatch to its ack or, without the `cores` layer, to the first poll of its token.
    Arrow {
        start: Endpoint,
        end: Endpoint,
    },
}

/// The releases and elisions of a scheduler since its latest completion.
struct ReleaseTail {
    start: EventTime,
    end: EventTime,
    backlog_length: usize,
    released_count: usize,
    elided_count: usize,
}

/// Builds shapes from a stream of events, and stores only those that have not ended.
#[derive(Default)]
pub struct ShapeBuilder {
    has_cores_layer: bool,
    /// The start time and the dispatch of each open span on a core's lane.
    core_spans: BTreeMap<(LaneId, Row), (EventTime, (TaskId, Token))>,
    /// The start of each open arrow, by the lane of its core.
    arrow_starts: BTreeMap<LaneId, Endpoint>,
    tails: BTreeMap<LaneId, ReleaseTail>,
    first_arrival_time: Option<EventTime>,
    ended_shapes: Vec<TimelineShape>,
}

impl ShapeBuilder {
    pub fn new(header: &Header) -> Self {
        Self { has_cores_layer: header.layers.contains(&Layer::Cores), ..Self::default() }
    }

    /// Returns the shapes that `entry` ends.
    pub fn add_event(&mut self, entry: &TimelineEvent) -> impl Iterator<Item = TimelineShape> {
        if let Some(state) = &entry.state {
            if let Some(core_lane) = entry.core_lane {
                self.update_core(core_lane, entry, state);
            }
            self.update_shutdown(entry, state.backlog_length.unwrap_or(0));
        }
        self.ended_shapes.drain(..)
    }

    /// Returns the spans that no event ended.
    pub fn finish(mut self) -> Vec<TimelineShape> {
        while let Some(&(lane, row)) = self.core_spans.keys().next() {
            self.end_core_span(lane, row, None);
        }
        self.end_barrier_span("terminal barrier", None);
        self.ended_shapes
    }

    fn update_core(&mut self, core_lane: LaneId, entry: &TimelineEvent, state: &StateAfterEvent) {
        let mut set_row = |row, dispatch| self.set_core_row(core_lane, row, dispatch, entry.time);
        set_row(Row::Running, state.slots.map(|slots| slots.running));
        set_row(Row::Pending, state.slots.and_then(|slots| slots.pending));
        let endpoint = (entry.lane, entry.time);
        match entry.event {
            Event::Dispatch { .. } => _ = self.arrow_starts.insert(core_lane, endpoint),
            Event::Ack { task, token, .. } => set_row(Row::Kernel, Some((task, token))),
            Event::Fin { .. } => set_row(Row::Kernel, None),
            _ => {}
        }
        let is_token_polled = !self.has_cores_layer && !state.is_reserved;
        if (is_token_polled || matches!(entry.event, Event::Ack { .. }))
            && let Some(start) = self.arrow_starts.remove(&core_lane)
        {
            self.ended_shapes.push(TimelineShape::Arrow { start, end: endpoint });
        }
    }

    /// Ends the open span of `row` and starts one for `dispatch`, unless they are the same.
    fn set_core_row(
        &mut self,
        lane: LaneId,
        row: Row,
        dispatch: Option<(TaskId, Token)>,
        time: EventTime,
    ) {
        if self.core_spans.get(&(lane, row)).map(|&(_, current)| current) != dispatch {
            self.end_core_span(lane, row, Some(time));
            self.core_spans.extend(dispatch.map(|dispatch| ((lane, row), (time, dispatch))));
        }
    }

    fn end_core_span(&mut self, lane: LaneId, row: Row, end: Option<EventTime>) {
        let Some((start, (task, token))) = self.core_spans.remove(&(lane, row)) else { return };
        let (task, label) = (Some(task), format!("{task}, {token}"));
        self.ended_shapes.push(TimelineShape::Span(Span { lane, row, start, end, task, label }));
    }

    /// Updates the release tails and the barrier span.
    fn update_shutdown(&mut self, entry: &TimelineEvent, backlog_length: usize) {
        let TimelineEvent { lane, time, ref event, .. } = *entry;
        match event {
            Event::Complete { .. } => {
                let (start, end, released_count, elided_count) = (time, time, 0, 0);
                let tail = ReleaseTail { start, end, backlog_length, released_count, elided_count };
                self.tails.insert(lane, tail);
            }
            Event::Release { .. } | Event::Elide { .. } => {
                if let Some(tail) = self.tails.get_mut(&lane).filter(|tail| tail.backlog_length > 0)
                {
                    let count = match event {
                        Event::Release { .. } => &mut tail.released_count,
                        _ => &mut tail.elided_count,
                    };
                    *count += tail.backlog_length - backlog_length;
                    (tail.end, tail.backlog_length) = (time, backlog_length);
                }
            }
            Event::Arrive { .. } => _ = self.first_arrival_time.get_or_insert(time),
            Event::Close { .. } => self.end_barrier_span("terminal close", Some(time)),
            Event::Settle { .. } => self.end_barrier_span("terminal settle", Some(time)),
            _ => {}
        }
        // A scheduler's latest completion is known to be its last only when the scheduler stops.
        let is_run_end = matches!(event, Event::End { .. });
        if is_run_end || matches!(event, Event::Arrive { .. }) {
            let tails = self.tails.extract_if(.., |&tail_lane, _| is_run_end || tail_lane == lane);
            self.ended_shapes.extend(tails.filter_map(|(lane, tail)| tail.into_shape(lane)));
        }
    }

    fn end_barrier_span(&mut self, label: &str, end: Option<EventTime>) {
        let Some(start) = self.first_arrival_time.take() else { return };
        let (lane, row, label) = (LaneTable::RUN, Row::Barrier, label.into());
        self.ended_shapes.push(TimelineShape::Span(Span {
            lane,
            row,
            start,
            end,
            task: None,
            label,
        }));
    }
}

impl ReleaseTail {
    /// Returns `None` if no task was released or elided.
    fn into_shape(self, lane: LaneId) -> Option<TimelineShape> {
        let Self { start, end, released_count, elided_count, .. } = self;
        let label = format!("release tail: {released_count} released, {elided_count} elided");
        let span = Span { lane, row: Row::Tail, start, end: Some(end), task: None, label };
        (released_count + elided_count > 0).then_some(TimelineShape::Span(span))
    }
}
