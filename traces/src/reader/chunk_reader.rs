//! Splits a stream into chunks of whole lines.

use std::io::{self, Read};

/// The size of one read, which amortizes the cost of sending a chunk to another thread.
const READ_BYTES: usize = 128 << 10;

/// Splits a stream into chunks of whole lines, for a [`ChunkParser`](crate::ChunkParser).
pub struct ChunkReader<R> {
    source: R,
    line_bytes_max: usize,
    buffer: Box<[u8]>,
    /// The bytes that have been read but not yet returned.
    remainder: Vec<u8>,
    can_read_ahead: bool,
    has_ended: bool,
}

impl<R: Read> ChunkReader<R> {
    /// Wraps `source`. A line of `line_bytes_max` or more is split into chunks of at least that
    /// size.
    pub fn new(source: R, line_bytes_max: usize) -> Self {
        Self {
            source,
            line_bytes_max,
            buffer: vec![0; READ_BYTES].into(),
            remainder: Vec::new(),
            can_read_ahead: false,
            has_ended: false,
        }
    }

    /// Returns whether to read ahead: the last read was long, so the next is unlikely to block on a
    /// writer, and its lines were short, so more chunks take little memory.
    pub(super) fn can_read_ahead(&self) -> bool {
        self.can_read_ahead
    }

    /// Returns the next chunk, or `None` at the end of the stream.
    pub(super) fn read_chunk(&mut self) -> io::Result<Option<Vec<u8>>> {
        while !self.has_ended {
            let read = match self.source.read(&mut self.buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => &self.buffer[..read?],
            };
            self.can_read_ahead = read.len() >= READ_BYTES / 4 && self.remainder.len() < READ_BYTES;
            if let Some(last_newline) = memchr::memrchr(b'\n', read) {
                let (lines, remainder) = read.split_at(last_newline + 1);
                let chunk = [&self.remainder, lines].concat();
                self.remainder = remainder.to_vec();
                return Ok(Some(chunk));
            }
            self.remainder.extend_from_slice(read);
            self.has_ended = read.is_empty();
            if self.remainder.len() >= self.line_bytes_max {
                break;
            }
        }
        Ok(Some(std::mem::take(&mut self.remainder)).filter(|remainder| !remainder.is_empty()))
    }
}

/// Returns the lines of `chunk`, each with its line ending.
pub fn split_lines(mut chunk: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let end = memchr::memchr(b'\n', chunk).map_or(chunk.len(), |index| index + 1);
        chunk.split_off(..end).filter(|line| !line.is_empty())
    })
}
