//! Streams a trace as trace-event JSON, which Perfetto and `chrome://tracing` read.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};

use serde::Serialize;
use twinslot_model::Waivers;
use twinslot_model::conformance::ExplanationLine;
use twinslot_trace::{Event, EventKind, Reader};

use crate::lanes::{Lane, LaneId, LaneTable};
use crate::shapes::{Row, ShapeBuilder, Span, TimelineShape};
use crate::summary::TraceSummary;
use crate::timeline::{Timeline, TimelineEvent};

/// Slices on one thread must nest, so each row of a lane is a thread. Events go in the row `None`.
type Track = (LaneId, Option<Row>);
const TRACKS_PER_LANE: usize = 8;

const RECORDS_PREFIX: &str = r#"{"displayTimeUnit":"ns","traceEvents":["#;
const RECORDS_SUFFIX: &str = "\n],\"otherData\":";

/// One element of `traceEvents`.
#[derive(Serialize)]
struct Record<'a> {
    name: &'a str,
    #[serde(flatten)]
    phase: Phase<'a>,
    /// The time in microseconds. Metadata has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    ts: Option<f64>,
    pid: usize,
    tid: usize,
}

/// The type of a [`Record`]. The field names are those of the trace-event format: `cat` is the
/// category, `dur` the duration, `bp` the binding point and `s` the scope.
#[derive(Serialize)]
#[serde(tag = "ph")]
enum Phase<'a> {
    #[serde(rename = "X")]
    EventSlice { cat: &'a str, dur: f64, args: Arguments<'a> },
    #[serde(rename = "X")]
    SpanSlice { cat: Row, dur: f64, args: Arguments<'a> },
    #[serde(rename = "C")]
    Counter { args: Arguments<'a> },
    #[serde(rename = "s")]
    FlowStart { cat: &'a str, id: u64, bp: &'a str },
    #[serde(rename = "f")]
    FlowEnd { cat: &'a str, id: u64, bp: &'a str },
    #[serde(rename = "i")]
    Instant { cat: &'a str, s: &'a str, args: Arguments<'a> },
    #[serde(rename = "M")]
    Metadata { args: Arguments<'a> },
}

/// The `args` object of a [`Record`].
#[derive(Serialize)]
#[serde(untagged)]
enum Arguments<'a> {
    Event { line: u64, what: String },
    Span { open: bool },
    Backlog { tasks: usize },
    Violation { detail: &'a str },
    PendingSteps { owed: Vec<String> },
    Name { name: &'a str },
    SortIndex { sort_index: usize },
    Empty {},
}

/// The `otherData` object that follows the records.
#[derive(Serialize)]
struct OtherData<'a> {
    #[serde(rename = "conclusion")]
    summary: &'a TraceSummary,
    trace: &'a str,
}

/// Returns whether a file that starts and ends with `head_and_tail` was written by
/// [`write_perfetto`], and not by a profiler.
pub fn is_perfetto_file(head_and_tail: &[u8]) -> bool {
    let text = String::from_utf8_lossy(head_and_tail);
    let other_data = text.rsplit_once(RECORDS_SUFFIX).map(|(_, other_data)| other_data);
    text.starts_with(RECORDS_PREFIX)
        && other_data.is_some_and(|data| data.contains("\"conclusion\":"))
}

/// Checks the trace in `reader`, and streams it to `output` under the name `title`.
///
/// # Errors
/// Writing to `output` fails, or the trace is unreadable or invalid. In the second case the error
/// wraps a [`ReadError`](twinslot_trace::ReadError).
pub fn write_perfetto(
    title: &str,
    reader: Reader<impl Read>,
    waivers: Waivers,
    output: impl Write,
) -> io::Result<TraceSummary> {
    let mut shape_builder = ShapeBuilder::new(reader.header());
    let mut writer = RecordWriter::new(output, LaneTable::from_header(reader.header()).lanes)?;
    let mut timeline = Timeline::new(reader, waivers);
    let mut end_ns = 0;
    while let Some(entry) = timeline.read_event().map_err(io::Error::other)? {
        writer.write_event(&entry, timeline.clock.tick_ns())?;
        if entry.state.is_some() {
            end_ns = entry.time.ns.saturating_add(timeline.clock.tick_ns());
        }
        shape_builder.add_event(&entry).try_for_each(|shape| writer.write_shape(shape, end_ns))?;
    }
    shape_builder.finish().into_iter().try_for_each(|shape| writer.write_shape(shape, end_ns))?;

    let trace = timeline.finish().map_err(io::Error::other)?;
    let summary = TraceSummary::from_trace(&trace);
    let monitor = &trace.result.monitor;
    let args = match (&summary.violation, monitor.status()) {
        (Some(violation), _) => Arguments::Violation { detail: &violation.detail },
        (None, None) => Arguments::PendingSteps { owed: monitor.list_pending_steps() },
        (None, Some(_)) => Arguments::Empty {},
    };
    let ns = trace.violation_time.map_or(end_ns, |time| time.ns);
    let verdict = Phase::Instant { cat: "verdict", s: "g", args };
    writer.write_timed((LaneTable::RUN, None), ns, &summary.headline, verdict)?;
    writer.finish(&OtherData { summary: &summary, trace: title })?;
    Ok(summary)
}

/// Writes the `traceEvents` array. Each group of lanes is a process, and each [`Track`] a thread.
struct RecordWriter<W> {
    output: W,
    lanes: Vec<Lane>,
    /// The tracks whose thread metadata has been written.
    named_tracks: BTreeSet<Track>,
    separator: &'static str,
}

impl<W: Write> RecordWriter<W> {
    /// Writes the start of the file, and the metadata of each process.
    fn new(mut output: W, lanes: Vec<Lane>) -> io::Result<Self> {
        write!(output, "{RECORDS_PREFIX}")?;
        let mut writer = Self { output, lanes, named_tracks: BTreeSet::new(), separator: "\n" };
        for lane in 0..writer.lanes.len() {
            if writer.lanes[lane].group_lane_id == lane {
                writer.write_metadata((lane, None), "process", &writer.lanes[lane].name.clone())?;
            }
        }
        Ok(writer)
    }

    fn finish(mut self, other_data: &OtherData) -> io::Result<()> {
        writeln!(self.output, "{RECORDS_SUFFIX}{}}}", serde_json::to_string(other_data)?)?;
        self.output.flush()
    }

    /// Writes `entry` as a slice of `duration_ns`, since a flow cannot attach to an instant.
    fn write_event(&mut self, entry: &TimelineEvent, duration_ns: u64) -> io::Result<()> {
        let (track, kind) = ((entry.lane, None), EventKind::from(&entry.event));
        let name = entry.find_case().map_or(kind.to_string(), |case| format!("{kind} {case}"));
        let cat = if entry.state.is_some() { "event" } else { "unjudged" };
        let ExplanationLine { agent, action, .. } = entry.to_explanation();
        let args = Arguments::Event { line: entry.line, what: format!("{agent} {action}") };
        let slice = Phase::EventSlice { cat, dur: convert_to_micros(duration_ns), args };
        self.write_timed(track, entry.time.ns, &name, slice)?;

        if let Event::Complete { .. } | Event::Release { .. } | Event::Elide { .. } = entry.event
            && let Some(tasks) = entry.state.as_ref().and_then(|state| state.backlog_length)
        {
            let counter = Phase::Counter { args: Arguments::Backlog { tasks } };
            self.write_timed(track, entry.time.ns, "backlog", counter)?;
        }
        Ok(())
    }

    /// Writes a span as a slice, or an arrow as a flow. An open span ends at `end_ns`.
    fn write_shape(&mut self, shape: TimelineShape, end_ns: u64) -> io::Result<()> {
        match shape {
            TimelineShape::Span(Span { lane, row, start, end, label, .. }) => {
                let dur = convert_to_micros(end.map_or(end_ns, |end| end.ns) - start.ns);
                let args = Arguments::Span { open: end.is_none() };
                let slice = Phase::SpanSlice { cat: row, dur, args };
                self.write_timed((lane, Some(row)), start.ns, &label, slice)
            }
            TimelineShape::Arrow { start: (from, start), end: (to, end) } => {
                let (cat, id, bp, name) = ("flow", start.index, "e", "dispatch");
                self.write_timed((from, None), start.ns, name, Phase::FlowStart { cat, id, bp })?;
                self.write_timed((to, None), end.ns, name, Phase::FlowEnd { cat, id, bp })
            }
        }
    }

    /// Writes a record at time `ns`, preceded by the metadata of `track` if this is its first.
    fn write_timed(&mut self, track: Track, ns: u64, name: &str, phase: Phase) -> io::Result<()> {
        if self.named_tracks.insert(track) {
            let lane = &self.lanes[track.0];
            let suffix = match track.1 {
                None => &lane.location,
                Some(Row::Pending) => "pending slot",
                Some(Row::Running) => "running slot",
                Some(Row::Kernel) => "kernel",
                Some(Row::Tail) => "release tail",
                Some(Row::Barrier) => "barrier",
            };
            self.write_metadata(track, "thread", format!("{} {suffix}", lane.name).trim_end())?;
        }
        self.write_record(track, Some(convert_to_micros(ns)), name, phase)
    }

    /// Writes the name and the sort index of `track`. `kind` is `process` or `thread`.
    fn write_metadata(&mut self, track: Track, kind: &str, name: &str) -> io::Result<()> {
        let args = Arguments::Name { name };
        self.write_record(track, None, &format!("{kind}_name"), Phase::Metadata { args })?;
        let args = Arguments::SortIndex { sort_index: get_thread_id(track) };
        self.write_record(track, None, &format!("{kind}_sort_index"), Phase::Metadata { args })
    }

    fn write_record(
        &mut self,
        track: Track,
        ts: Option<f64>,
        name: &str,
        phase: Phase,
    ) -> io::Result<()> {
        let pid = get_thread_id((self.lanes[track.0].group_lane_id, None));
        let record = Record { name, phase, ts, pid, tid: get_thread_id(track) };
        self.output.write_all(std::mem::replace(&mut self.separator, ",\n").as_bytes())?;
        Ok(serde_json::to_writer(&mut self.output, &record)?)
    }
}

/// Never returns 0, which viewers interpret as the kernel's idle thread.
fn get_thread_id((lane, row): Track) -> usize {
    1 + lane * TRACKS_PER_LANE + row.map_or(0, |row| 1 + row as usize)
}

fn convert_to_micros(ns: u64) -> f64 {
    ns as f64 / 1e3
}
