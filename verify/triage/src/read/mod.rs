//! Parses a log. [`lines`] selects the lines that have a marker, [`joiner`] joins wrapped lines
//! into statements, and [`splitter`] groups the statements into [`rounds`] and runs.

mod clean;
mod dump;
mod errors;
mod fields;
mod joiner;
mod lines;
mod markers;
mod names;
mod rounds;
mod splitter;
mod stall;
mod statement;

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use self::splitter::RunSplitter;
pub use self::stall::format_stall_report;
use crate::log::Log;

/// The kinds of line that [`Log::read`] recognizes, as a sentence.
pub const RECOGNIZED_LINES: &str = "STALL rounds (TASK, SUMMARY, CLUSTER), TIMEOUT_EXIT and sub_class, legacy STUCK-READY and STUCK-WAIT blocks, FATAL banners and BLOCKED warnings, runtime error codes, and core exceptions.";

/// The length of the prefix that is used to detect the file type.
const HEAD_BYTES: u64 = 1 << 16;

/// The reason that a file cannot be read as a log.
#[derive(Debug, thiserror::Error)]
pub enum LogError {
    /// Reading failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file is a trace.
    #[error("this file is a trace, not a log: pass it to `twinslot replay`")]
    Trace,
    /// The file is a graph.
    #[error("this file is a graph, not a log: pass it to `twinslot capacity` or to `--graph`")]
    Graph,
    /// The file is compressed.
    #[error(
        "this file is compressed: decompress it first, or pipe the output to `twinslot triage -`"
    )]
    Compressed,
}

impl Log {
    /// Parses a log of any length in bounded memory. The encoding is UTF-8, or UTF-16 with a
    /// byte-order mark.
    ///
    /// # Errors
    /// Fails if reading `source` fails, or if it is a trace, a graph or compressed.
    pub fn read(source: impl Read) -> Result<Self, LogError> {
        let mut text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        let mut head = Vec::new();
        text.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        let has_key = |key: &str| {
            head.trim_ascii_start().starts_with(b"{")
                && memchr::memmem::find(&head, key.as_bytes()).is_some()
        };
        let magic_numbers: [&[u8]; 4] =
            [b"\x1f\x8b\x08", b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"];
        if magic_numbers.iter().any(|magic| head.starts_with(magic)) {
            return Err(LogError::Compressed);
        }
        if has_key("\"twinslot\"") && has_key("\"clusters\"") {
            return Err(LogError::Trace);
        }
        let may_be_graph = ["\"tasks\"", "\"edges\"", "\"definitions\""].into_iter().any(has_key);
        let mut splitter = RunSplitter::default();
        let line_count = lines::scan_statements(head.as_slice().chain(text), |statement| {
            splitter.push_statement(statement)
        })?;
        let mut log = splitter.finish();
        log.line_count = line_count;
        if may_be_graph && log.runs[0].indicators.is_empty() && log.runs[0].excerpts.is_empty() {
            return Err(LogError::Graph);
        }
        Ok(log)
    }
}
