//! Reads a trace, one event at a time.

mod chunk_parser;
mod chunk_reader;
mod keys;
mod parse;
mod sorted;
mod window;

use std::collections::VecDeque;
use std::fmt;
use std::io::{self, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use twinslot_types::Event;

pub use self::chunk_parser::ChunkParser;
pub use self::chunk_reader::ChunkReader;
use self::parse::{Batch, Entry, LINE_BYTES_MAX, LineError, LineParser, ReadOptions};
use self::sorted::{SEQ_EVENTS_MAX, SortedEntries, UnsortedEntries};
use self::window::{ReorderWindow, WINDOW_LENGTH};
use crate::header::{Header, Layer, Order};

/// With `infer_graph`, the number of events that are searched for one of the `graph` layer.
const GRAPH_LOOKAHEAD_EVENTS: usize = 1 << 14;

/// The reason that a trace cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// Reading the source failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// There is no header.
    #[error("the trace is empty")]
    Empty,
    /// A line is not valid in the format, or exceeds a limit.
    #[error("line {line}: {cause}")]
    InvalidLine {
        /// The line number, counted from 1.
        line: u64,
        /// The description of the error.
        cause: String,
    },
}

/// The reason that a [`Reader`] yields only a prefix of the run's events. Displays as a clause,
/// with no capital and no full stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Truncation {
    /// The file ends inside this line.
    InsideLine(u64),
    /// No line has this `seq`, and it may be that of an event.
    AtMissingSeq(u64),
    /// This `seq` was still missing when the reader reached a line too far ahead of it to buffer.
    AtLateSeq(u64),
    /// This line is a `lost` marker: the program that wrote the trace lost events.
    AtLossMarker(u64),
}

impl fmt::Display for Truncation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::InsideLine(line) => write!(formatter, "the file is truncated inside line {line}"),
            Self::AtMissingSeq(seq) => write!(
                formatter,
                "`seq` {seq} is missing (its event was lost, or its thread reserved it and \
                 stopped), so no later event is checked"
            ),
            Self::AtLateSeq(seq) => write!(
                formatter,
                "`seq` {seq} is missing or at least {WINDOW_LENGTH} events late, so no later event \
                 is checked"
            ),
            Self::AtLossMarker(line) => write!(
                formatter,
                "line {line} reports that events were lost while the trace was being written"
            ),
        }
    }
}

/// The method that converts line order to the trace's order.
enum Reordering {
    None,
    /// `seq` order: the whole trace is in memory.
    Sorted(SortedEntries),
    /// `seq` order with `dense_seq`: only the entries that follow a gap are in memory.
    Window(ReorderWindow),
}

/// An iterator over a trace's events in order, each with its line number. A long trace is parsed
/// ahead on worker threads, in bounded memory.
pub struct Reader<R> {
    header: Header,
    /// `None` once the source is exhausted or has failed.
    chunk_parser: Option<ChunkParser<DecodeReaderBytes<R, Vec<u8>>, Batch>>,
    batch: Batch,
    lines_before_batch: u64,
    reordering: Reordering,
    /// The events that were read to infer the `graph` layer, and are not yet yielded.
    lookahead: VecDeque<Entry>,
    /// Whether `infer_graph` found no event of that layer, so that a later one is an error.
    is_graph_inferred_off: bool,
    timestamp_ns: Option<u64>,
    truncation: Option<Truncation>,
    skipped_count: u64,
}

impl<R: Read> Reader<R> {
    /// Reads the header. With `infer_graph` it also reads the first events, and in `seq` order
    /// without `dense_seq` it reads all of them.
    ///
    /// # Errors
    /// `source` fails or is empty, or a line that this call reads is invalid.
    pub fn new(source: R) -> Result<Self, ReadError> {
        let text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        let mut chunks = ChunkReader::new(text, LINE_BYTES_MAX);
        let (line, header, options, rest) = read_header(&mut chunks)?;
        let line_parser = LineParser::new(&header, options);
        let mut reader = Self {
            header,
            chunk_parser: Some(ChunkParser::new(chunks, move |chunk| {
                line_parser.parse_chunk(&chunk)
            })),
            batch: line_parser.parse_chunk(&rest),
            lines_before_batch: line,
            reordering: Reordering::None,
            lookahead: VecDeque::new(),
            is_graph_inferred_off: false,
            timestamp_ns: None,
            truncation: None,
            skipped_count: 0,
        };
        reader.reordering = match (reader.header.order, options.dense_seq) {
            (Order::Line, _) => Reordering::None,
            (Order::Seq, false) => Reordering::Sorted(reader.sort_entries()?),
            (Order::Seq, true) => Reordering::Window(ReorderWindow::new(WINDOW_LENGTH)),
        };
        if options.infer_graph && !reader.header.layers.contains(&Layer::Graph) {
            reader.infer_graph_layer()?;
        }
        Ok(reader)
    }

    /// Returns the header. Its `layers` includes `graph` if that layer was inferred.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// After the last event, returns the reason that the events are only a prefix of the run's.
    pub fn truncation(&self) -> Option<Truncation> {
        self.truncation
    }

    /// After the last event, returns the number of events that were skipped after a missing `seq`.
    pub fn skipped_count(&self) -> u64 {
        self.skipped_count
    }

    /// Returns the `ns` value of the last event that was yielded, if it has one.
    pub fn timestamp_ns(&self) -> Option<u64> {
        self.timestamp_ns
    }

    /// Returns the next entry in the trace's order.
    #[inline]
    fn read_ordered_entry(&mut self) -> Result<Option<Entry>, ReadError> {
        loop {
            match &mut self.reordering {
                Reordering::None => return self.read_entry(),
                Reordering::Sorted(sorted) => return Ok(sorted.pop_entry()),
                Reordering::Window(window) => {
                    if let Some(entry) = window.pop_entry() {
                        return Ok(Some(entry));
                    }
                }
            }
            let entry = self.read_entry()?;
            let Reordering::Window(window) = &mut self.reordering else { return Ok(entry) };
            let Some(entry) = entry else {
                if let Some((truncation, skipped_count)) = window.find_gap() {
                    self.record_gap(truncation, skipped_count);
                }
                return Ok(None);
            };
            if let Some(entry) = window.push_entry(entry)? {
                return Ok(Some(entry));
            }
        }
    }

    /// Returns the next entry in line order.
    #[inline]
    fn read_entry(&mut self) -> Result<Option<Entry>, ReadError> {
        loop {
            if let Some(entry) = self.batch.entries.next() {
                return Ok(Some(Entry { line: self.lines_before_batch + entry.line, ..entry }));
            }
            let Some(batch) = self.read_batch()? else { return Ok(None) };
            self.batch = batch;
        }
    }

    fn read_batch(&mut self) -> Result<Option<Batch>, ReadError> {
        // `chunk_parser` is restored only if there may be more batches.
        let Some(mut chunk_parser) = self.chunk_parser.take() else { return Ok(None) };
        self.lines_before_batch += self.batch.line_count;
        let line = self.lines_before_batch;
        self.truncation = Some(match self.batch.error.take() {
            None => {
                return Ok(chunk_parser
                    .read_batch()?
                    .inspect(|_| self.chunk_parser = Some(chunk_parser)));
            }
            Some(LineError::Invalid(cause)) => return Err(ReadError::InvalidLine { line, cause }),
            Some(LineError::Truncated) => Truncation::InsideLine(line),
            Some(LineError::LossMarker) => Truncation::AtLossMarker(line),
        });
        Ok(None)
    }

    /// Records a missing `seq`. A loss marker takes precedence, since it is the cause of the gap.
    fn record_gap(&mut self, truncation: Truncation, skipped_count: u64) {
        self.skipped_count = skipped_count;
        if !matches!(self.truncation, Some(Truncation::AtLossMarker(_))) {
            self.truncation = Some(truncation);
        }
    }

    fn sort_entries(&mut self) -> Result<SortedEntries, ReadError> {
        let mut unsorted = UnsortedEntries::new(SEQ_EVENTS_MAX);
        loop {
            unsorted.add_batch(self.lines_before_batch, std::mem::take(&mut self.batch.entries))?;
            let Some(batch) = self.read_batch()? else { break };
            self.batch = batch;
        }
        // In a complete file, a gap is an unused index. In any other, it may be a lost event.
        let is_complete = self.truncation.is_none() && unsorted.has_end();
        let mut sorted = unsorted.sort()?;
        if !is_complete && let Some((seq, skipped_count)) = sorted.stop_at_gap() {
            self.record_gap(Truncation::AtMissingSeq(seq), skipped_count);
        }
        Ok(sorted)
    }

    fn infer_graph_layer(&mut self) -> Result<(), ReadError> {
        while self.lookahead.len() < GRAPH_LOOKAHEAD_EVENTS {
            let Some(entry) = self.read_ordered_entry()? else { break };
            let Some(is_in_layer) = entry.event.as_ref().map(is_graph_event) else { continue };
            self.lookahead.push_back(entry);
            if is_in_layer {
                self.header.layers.insert(Layer::Graph);
                return Ok(());
            }
        }
        self.is_graph_inferred_off = true;
        Ok(())
    }
}

fn is_graph_event(event: &Event) -> bool {
    matches!(event, Event::Submit(_) | Event::Seal)
}

/// Returns the header's line number, the header, its options, and the rest of its chunk.
fn read_header(
    chunks: &mut ChunkReader<impl Read>,
) -> Result<(u64, Header, ReadOptions, Vec<u8>), ReadError> {
    let mut line = 0;
    while let Some(chunk) = chunks.read_chunk()? {
        let mut end = 0;
        for text in chunk_reader::split_lines(&chunk) {
            line += 1;
            end += text.len();
            if !parse::is_blank(text) {
                let (header, options) = parse::parse_header(text)
                    .map_err(|cause| ReadError::InvalidLine { line, cause })?;
                return Ok((line, header, options, chunk[end..].to_vec()));
            }
        }
    }
    Err(ReadError::Empty)
}

impl<R: Read> Iterator for Reader<R> {
    type Item = Result<(u64, Event), ReadError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let Entry { line, ns, event, .. } = match self.lookahead.pop_front() {
                Some(entry) => entry,
                None => match self.read_ordered_entry() {
                    Ok(entry) => entry?,
                    Err(error) => return Some(Err(error)),
                },
            };
            let Some(event) = event else { continue };
            if self.is_graph_inferred_off && is_graph_event(&event) {
                let cause = format!(
                    "the first `submit` or `seal` follows {GRAPH_LOOKAHEAD_EVENTS} or more other \
                     events, which is too late for `infer_graph`; list `graph` in the header's \
                     `records` (in C, assign `config.layers = TWINSLOT_GRAPH`)"
                );
                return Some(Err(ReadError::InvalidLine { line, cause }));
            }
            self.timestamp_ns = ns;
            return Some(Ok((line, event)));
        }
    }
}
