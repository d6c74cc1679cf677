//! Streams a log, and passes only the relevant lines to the joiner.

use std::io::{self, Read};
use std::ops::Range;

use memchr::memchr2_iter;
use twinslot_trace::{ChunkParser, ChunkReader};

use super::clean::clean_text;
use super::joiner::Joiner;
use super::markers::{self, Markers};
use super::statement::Statement;

/// A line longer than this is split across chunks.
const LINE_BYTES_MAX: usize = 1 << 18;

/// A non-empty line, or a CR-terminated part of one.
struct LineSpan {
    /// The number of line feeds before it in the chunk.
    offset: u64,
    bytes: Range<usize>,
    markers: Markers,
}

/// A cleaned chunk of the log with the markers of each line. Built on a worker thread.
struct ScannedChunk {
    text: String,
    lines: Vec<LineSpan>,
    newline_count: u64,
    ends_inside_line: bool,
}

impl ScannedChunk {
    fn from_bytes(chunk: Vec<u8>) -> Self {
        let ends_inside_line = !chunk.ends_with(b"\n");
        let text = clean_text(chunk);
        let matches = markers::find_phrases(&text);
        let (mut matches, mut lines, mut start, mut offset) = (&matches[..], Vec::new(), 0, 0);
        for end in memchr2_iter(b'\n', b'\r', text.as_bytes()).chain([text.len()]) {
            if start < end {
                let count = matches.iter().take_while(|phrase| phrase.start < end).count();
                let markers = markers::collect_markers(&matches[..count]);
                matches = &matches[count..];
                lines.push(LineSpan { offset, bytes: start..end, markers });
            }
            offset += u64::from(text.as_bytes().get(end) == Some(&b'\n'));
            start = end + 1;
        }
        Self { text, lines, newline_count: offset, ends_inside_line }
    }
}

/// Calls `emit` with each statement of `source`, and returns the number of lines.
pub(super) fn scan_statements(source: impl Read, emit: impl FnMut(&Statement)) -> io::Result<u64> {
    let mut joiner = Joiner::new(emit);
    let mut chunks =
        ChunkParser::new(ChunkReader::new(source, LINE_BYTES_MAX), ScannedChunk::from_bytes);
    let (mut newline_count, mut ends_inside_line) = (0, false);
    while let Some(chunk) = chunks.read_batch()? {
        for LineSpan { offset, bytes, markers } in chunk.lines {
            // A continuation line may have no marker.
            if !markers.is_empty() || joiner.is_open() {
                joiner.push_line(newline_count + offset + 1, &chunk.text[bytes], markers);
            }
        }
        newline_count += chunk.newline_count;
        ends_inside_line = chunk.ends_inside_line;
    }
    joiner.flush();
    Ok(newline_count + u64::from(ends_inside_line))
}
