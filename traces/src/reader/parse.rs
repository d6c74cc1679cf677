//! Parses lines into a header or into events.

use std::mem::MaybeUninit;

use serde::Deserialize;
use serde::de::IgnoredAny;
use twinslot_types::{Event, Machine, Submission, Work, check_range};

use super::chunk_reader::split_lines;
use super::keys::{KeyChecker, check_header_keys, check_keys, check_optional_keys};
use crate::graph::Graph;
use crate::header::{Header, Layer, Order, Recording};
use crate::line::{Line, LineKind, find_layer};
use crate::scenario::Scenario;
use crate::upgrade::upgrade_recording;

/// The maximum length of a line. It keeps a file that is not a trace from exhausting memory.
pub const LINE_BYTES_MAX: usize = 64 << 20;
const SHORTEST_EVENT: &str = r#"{"ev":"seal"}"#;
const DEPS_MAX: usize = Graph::TASKS_MAX;

const HEADER_HINT: &str =
    r#"a trace starts with a header such as {"twinslot":1,"clusters":1,"schedulers":1}"#;

/// The header's keys that only the reader needs.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct ReadOptions {
    /// Every `seq` from 0 is on a line, so a gap is a missing event even in a trace with an `end`.
    pub dense_seq: bool,
    /// The `graph` layer is logged if the trace has an event of it.
    pub infer_graph: bool,
}

/// Parses event lines as the header requires.
#[derive(Clone, Copy)]
pub struct LineParser {
    /// A bit for each layer whose events are accepted.
    layers: u32,
    order: Order,
}

/// A parsed line.
pub struct Entry {
    pub line: u64,
    /// 0 in a trace in line order.
    pub seq: u64,
    pub ns: Option<u64>,
    /// `None` for an `unused` marker.
    pub event: Option<Event>,
}

/// The reason that reading stops at a line.
pub enum LineError {
    /// The stream ends inside the line.
    Truncated,
    /// The line is a `lost` marker.
    LossMarker,
    /// The line is invalid, for this reason.
    Invalid(String),
}

impl From<String> for LineError {
    fn from(cause: String) -> Self {
        Self::Invalid(cause)
    }
}

/// The entries of one chunk, with line numbers counted from its start.
#[derive(Default)]
pub struct Batch {
    pub entries: std::vec::IntoIter<Entry>,
    /// The number of lines that were read. If there is an `error`, it is in the last of them.
    pub line_count: u64,
    pub error: Option<LineError>,
}

impl LineParser {
    pub fn new(header: &Header, options: ReadOptions) -> Self {
        let layers = header.layers.iter().copied();
        let layers = layers.chain(options.infer_graph.then_some(Layer::Graph));
        Self { layers: layers.fold(0, |bits, layer| bits | 1 << layer as u32), order: header.order }
    }

    fn accepts_layer(self, layer: Layer) -> bool {
        self.layers >> layer as u32 & 1 == 1
    }

    pub fn parse_chunk(self, chunk: &[u8]) -> Batch {
        // The second bound avoids an allocation for each blank line.
        let max_count =
            memchr::memchr_iter(b'\n', chunk).count().min(chunk.len() / SHORTEST_EVENT.len());
        let mut entries = Vec::with_capacity(max_count + 1);
        // This memory is in the consuming thread's cache. One sequential write transfers it faster
        // than a cache miss for each line.
        entries.spare_capacity_mut().fill_with(MaybeUninit::zeroed);
        let (mut line_count, mut key_checker) = (0, KeyChecker::default());
        let error = split_lines(chunk).find_map(|text| {
            line_count += 1;
            if is_blank(text) {
                return None;
            }
            let entry = self.parse_entry(line_count, text, &mut key_checker);
            entry.map(|entry| entries.push(entry)).err()
        });
        Batch { entries: entries.into_iter(), line_count, error }
    }

    fn parse_entry(
        self,
        line_number: u64,
        text: &[u8],
        key_checker: &mut KeyChecker,
    ) -> Result<Entry, LineError> {
        check_length(text)?;
        let (mut line, mut similar_keys) = (Line::default(), 0);
        if line.parse_fast(text, |key| similar_keys |= key_checker.find_similar_keys(key)).is_none()
        {
            line = parse_json(text).map_err(|cause| {
                if cause.is_eof() && !text.ends_with(b"\n") {
                    return LineError::Truncated;
                }
                explain_missing_key(text, "ev", format_json_error(cause))
            })?;
            similar_keys = key_checker.find_keys_similar_to_any(text);
        }
        let (seq, ns) = (line.seq, line.ns);
        let event = match line.ev.expect("a parsed line has `ev`") {
            LineKind::Lost => return Err(LineError::LossMarker),
            LineKind::Unused => None,
            LineKind::Event(kind) => {
                if let Some(layer) = find_layer(kind).filter(|&layer| !self.accepts_layer(layer)) {
                    return Err(LineError::Invalid(format!(
                        "`{kind}` is in the layer `{layer}`, which the header's `records` omits"
                    )));
                }
                check_optional_keys(&line, similar_keys, text)?;
                let event = line.into_event(kind).map_err(|key| {
                    explain_missing_key(text, key, format!("`{kind}` needs `{key}`"))
                })?;
                if let Event::Submit(submission) = &event {
                    check_submission_size(submission)?;
                }
                Some(event)
            }
        };
        let seq = match self.order {
            Order::Line => 0,
            Order::Seq => seq.ok_or_else(|| {
                let cause = "the header's `order` needs `seq` on every event";
                explain_missing_key(text, "seq", cause.into())
            })?,
        };
        Ok(Entry { line: line_number, seq, ns, event })
    }
}

/// Returns an error that names the misspelling of `key` in `text` if there is one, or else `cause`.
#[cold]
fn explain_missing_key(text: &[u8], key: &str, cause: String) -> LineError {
    LineError::Invalid(check_keys(text, &[key]).err().unwrap_or(cause))
}

pub fn is_blank(text: &[u8]) -> bool {
    text.len() < LINE_BYTES_MAX && text.iter().all(u8::is_ascii_whitespace)
}

fn check_length(text: &[u8]) -> Result<(), String> {
    if text.len() < LINE_BYTES_MAX { Ok(()) } else { Err("longer than the limit of 64 MiB".into()) }
}

fn check_submission_size(Submission { work, deps, .. }: &Submission) -> Result<(), String> {
    check_range("blocks", work.blocks, 1..=Work::BLOCKS_MAX).map_err(|cause| cause.to_string())?;
    if deps.len() > DEPS_MAX {
        return Err(format!("`deps` has {} tasks, over its limit of {DEPS_MAX}", deps.len()));
    }
    Ok(())
}

/// Bounds the number of tasks before they are parsed, because a parsed task takes 30 times the
/// memory of its text. Each task is one JSON object, with at most one more for its `work`.
fn check_object_count(header: &[u8]) -> Result<(), String> {
    let (object_count, max_count) =
        (memchr::memchr_iter(b'{', header).count() as u64, Scenario::SIZE_MAX);
    if object_count > 2 * max_count {
        return Err(format!(
            "the scenario is over the limit of {max_count} tasks, parts and edges"
        ));
    }
    Ok(())
}

/// Returns the error message for a first line that does not parse as a header.
fn explain_invalid_header(text: &[u8], cause: serde_json::Error) -> String {
    if cause.is_data() {
        format_json_error(cause)
    } else if text.trim_ascii().contains(&b'\r') {
        "the lines end with CR alone; save the file with LF or CRLF".into()
    } else {
        format!("{}; {HEADER_HINT}, on one line", format_json_error(cause))
    }
}

fn parse_json<'a, T: Deserialize<'a>>(text: &'a [u8]) -> serde_json::Result<T> {
    serde_json::from_slice(text.trim_ascii_end())
}

/// Formats `cause` without serde's line number, which is always 1 because it parses a single line.
fn format_json_error(cause: serde_json::Error) -> String {
    cause.to_string().replace(" at line 1 column ", " at column ")
}

/// Parses and validates the header line `text`, including its recording if it has one.
pub fn parse_header(text: &[u8]) -> Result<(Header, ReadOptions), String> {
    #[derive(Deserialize)]
    #[serde(expecting = "a trace header, as a JSON object")]
    struct HeaderOutline {
        twinslot: Option<u32>,
        expect: Option<IgnoredAny>,
    }
    check_length(text)?;
    let outline: HeaderOutline =
        parse_json(text).map_err(|cause| explain_invalid_header(text, cause))?;
    let version = outline.twinslot.ok_or(HEADER_HINT)?;
    if version != Header::VERSION {
        let supported = Header::VERSION;
        return Err(format!("format version {version}; this release reads version {supported}"));
    }
    // The version is checked first, since a newer recording may have any keys.
    let upgraded = outline.expect.map(|_| upgrade_recording(text)).transpose();
    let upgraded = upgraded.map_err(format_json_error)?;
    check_header_keys(text)?;
    let options: ReadOptions = parse_json(text).map_err(format_json_error)?;
    let mut header: Header = parse_json(text).map_err(format_json_error)?;
    check_range("clusters", header.cluster_count, 1..=Machine::CLUSTERS_MAX)
        .and(check_range("schedulers", header.scheduler_count, 1..=Machine::CLUSTERS_MAX))
        .and(check_range("queue_slots", header.queue_slots.unwrap_or(1), 1..=u32::MAX))
        .and(check_range("ring_window", header.ring_window.unwrap_or(1), 1..=u32::MAX))
        .map_err(|cause| cause.to_string())?;
    if options.dense_seq && header.order != Order::Seq {
        return Err(r#"`dense_seq` needs `"order":"seq"`"#.into());
    }
    if let Some(upgraded) = upgraded {
        check_object_count(text)?;
        // An upgrade shifts columns, so an error is located in the original text.
        let recording: Recording = parse_json(&upgraded).map_err(|cause| {
            format_json_error(parse_json::<Recording>(text).err().unwrap_or(cause))
        })?;
        recording.scenario.validate().map_err(|cause| cause.to_string())?;
        header.recording = Some(recording);
    }
    Ok((header, options))
}
