//! Writes one HTML file that embeds a trace and the code that draws it.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};
use twinslot_model::Waivers;
use twinslot_model::conformance::ExplanationLine;
use twinslot_trace::{EventKind, Layer, ReadError, Reader};

use crate::lanes::{Lane, LaneId};
use crate::shapes::{Row, ShapeBuilder, Span, TimelineShape};
use crate::snapshot::{Snapshot, take_snapshots};
use crate::summary::TraceSummary;
use crate::timeline::{StateAfterEvent, Timeline, TimelineEvent};

/// A page of this many events is about 80 MB, which a browser still opens in seconds.
const EVENT_COUNT_MAX: u64 = 500_000;

const MARKUP: &str = include_str!("page/page.html");
const DATA_TAG: &str = r#"<script id="data" type="application/json">"#;
const STYLE: &str = include_str!("page/page.css");
/// The scripts share one scope, and each depends only on those before it.
const SCRIPTS: [&str; 9] = [
    include_str!("page/trace.js"),
    include_str!("page/viewport.js"),
    include_str!("page/canvas.js"),
    include_str!("page/ruler.js"),
    include_str!("page/lanes.js"),
    include_str!("page/overview.js"),
    include_str!("page/panel.js"),
    include_str!("page/search.js"),
    include_str!("page/controls.js"),
];

/// The error of [`build_page`].
#[derive(Debug, thiserror::Error)]
pub enum PageError {
    /// The trace is unreadable or invalid.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// The trace has more than 500,000 events.
    #[error("a page has a limit of 500,000 events; `--perfetto` takes a trace of any length")]
    TooManyEvents,
}

/// The data of an HTML page, in the form that `page/trace.js` reads.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    title: String,
    /// The result of checking the trace.
    pub summary: TraceSummary,
    has_timestamps: bool,
    layers: BTreeSet<Layer>,
    lanes: Vec<Lane>,
    events: Vec<PackedEvent>,
    spans: Vec<PackedSpan>,
    /// The indices of the events at which each arrow starts and ends.
    arrows: Vec<(u64, u64)>,
    snapshots: Vec<Snapshot>,
}

// Per-event data is serialized as tuples, which halves the size of the page. Task ids are strings,
// since a JavaScript number has only 53 bits of precision.

/// Line, time, lane, core's lane, kind, completion case, task, agent (empty if it is the lane's
/// name), action, and the state after the event.
type PackedEvent =
    (u64, u64, LaneId, Option<LaneId>, String, String, String, String, String, Option<PackedState>);
/// Incomplete task count, backlog length, and the core's slots.
type PackedState = (u64, Option<usize>, Option<PackedSlots>);
/// Running slot, pending slot, `COND`, and whether the reservation is held.
type PackedSlots = (PackedDispatch, Option<PackedDispatch>, String, bool);
/// Task and token.
type PackedDispatch = (String, u32);
/// Lane, row, first event, last event unless the span is open, task, and label.
type PackedSpan = (LaneId, Row, u64, Option<u64>, String, String);

/// Checks the trace in `reader`, and builds a page named `title`.
///
/// # Errors
/// The trace is unreadable, invalid, or too long for a page.
pub fn build_page(
    title: String,
    reader: Reader<impl Read>,
    waivers: Waivers,
) -> Result<Page, PageError> {
    let mut shape_builder = ShapeBuilder::new(reader.header());
    let mut timeline = Timeline::new(reader, waivers);
    let (mut events, mut shapes, mut legal_events) = (Vec::new(), Vec::new(), Vec::new());
    while let Some(entry) = timeline.read_event()? {
        if entry.time.index >= EVENT_COUNT_MAX {
            return Err(PageError::TooManyEvents);
        }
        events.push(pack_event(&entry, &timeline.lane_table.lanes[entry.lane]));
        shapes.extend(shape_builder.add_event(&entry));
        legal_events.extend(entry.state.map(|_| entry.event));
    }
    let (mut spans, mut arrows) = (Vec::new(), Vec::new());
    for shape in shapes.into_iter().chain(shape_builder.finish()) {
        match shape {
            TimelineShape::Arrow { start: (_, start), end: (_, end) } => {
                arrows.push((start.index, end.index))
            }
            TimelineShape::Span(Span { lane, row, start, end, task, label }) => {
                let task = format_optional(task.map(|task| task.0));
                spans.push((lane, row, start.index, end.map(|end| end.index), task, label));
            }
        }
    }
    let trace = timeline.finish()?;
    Ok(Page {
        title,
        summary: TraceSummary::from_trace(&trace),
        has_timestamps: trace.clock.has_timestamps(),
        snapshots: take_snapshots(&trace.header, &legal_events, waivers),
        layers: trace.header.layers,
        lanes: trace.lane_table.lanes,
        events,
        spans,
        arrows,
    })
}

impl Page {
    /// Writes the HTML to `output`.
    pub fn write(&self, mut output: impl Write) -> io::Result<()> {
        write!(output, "{MARKUP}<style>\n{STYLE}</style>\n{DATA_TAG}")?;
        self.serialize(&mut Serializer::with_formatter(&mut output, ScriptSafeFormatter))?;
        write!(output, "</script>\n<script>\n{}</script>\n", SCRIPTS.join("\n"))?;
        output.flush()
    }
}

/// Returns whether a file that starts with `head` was written by [`Page::write`].
pub fn is_page(head: &[u8]) -> bool {
    let head = String::from_utf8_lossy(head);
    head.starts_with("<!doctype html>")
        && head.contains("<title>twinslot</title>")
        && head.contains(DATA_TAG)
}

fn pack_event(entry: &TimelineEvent, lane: &Lane) -> PackedEvent {
    let ExplanationLine { agent, action, .. } = entry.to_explanation();
    (
        entry.line,
        entry.time.ns,
        entry.lane,
        entry.core_lane,
        EventKind::from(&entry.event).to_string(),
        format_optional(entry.find_case()),
        format_optional(entry.find_task().map(|task| task.0)),
        if agent == lane.name { String::new() } else { agent },
        action,
        entry.state.as_ref().map(pack_state),
    )
}

fn pack_state(state: &StateAfterEvent) -> PackedState {
    let slots = state.slots.map(|core| {
        let (task, token) = core.running;
        let pending = core.pending.map(|(task, token)| (task.0.to_string(), token.0));
        let cond = format_optional(core.cond.map(|(token, cond)| format!("{cond} {}", token.0)));
        ((task.0.to_string(), token.0), pending, cond, state.is_reserved)
    });
    (state.incomplete_task_count, state.backlog_length, slots)
}

/// Formats `None` as the empty string.
fn format_optional(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Escapes `<` in JSON strings, so that none can close the script element or open a comment in it.
struct ScriptSafeFormatter;

impl Formatter for ScriptSafeFormatter {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        writer: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        writer.write_all(fragment.replace('<', "\\u003c").as_bytes())
    }
}
