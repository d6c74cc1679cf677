//! Parses the chunks of a long stream on worker threads, and returns the results in order.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::num::NonZero;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

use super::chunk_reader::ChunkReader;

/// The number of long chunks before workers start. They do not speed up a short or slow stream.
const CHUNKS_BEFORE_WORKERS: usize = 4;
/// The consuming thread cannot keep up with more workers than this.
const WORKERS_MAX: usize = 3;
const CHUNKS_AHEAD_MAX: usize = 12;

type ParseFn<T> = Arc<dyn Fn(Vec<u8>) -> T + Send + Sync>;

/// The channels of a parsing thread, which exits when they are dropped.
struct Worker<T> {
    chunks: Sender<Vec<u8>>,
    batches: Receiver<T>,
}

impl<T: Send + 'static> Worker<T> {
    fn spawn(parse: ParseFn<T>) -> io::Result<Self> {
        let ((chunks, receiver), (sender, batches)) = (channel::<Vec<u8>>(), channel());
        thread::Builder::new()
            .name("parser".into())
            .spawn(move || receiver.iter().try_for_each(|chunk| sender.send(parse(chunk))))?;
        Ok(Self { chunks, batches })
    }

    /// Spawns up to [`WORKERS_MAX`] workers: none on a single CPU, and fewer if a spawn fails.
    fn spawn_pool(parse: &ParseFn<T>) -> Vec<Self> {
        let cpu_count = thread::available_parallelism().map_or(1, NonZero::get);
        let worker_count = if cpu_count > 1 { cpu_count.min(WORKERS_MAX) } else { 0 };
        (0..worker_count).map_while(|_| Self::spawn(Arc::clone(parse)).ok()).collect()
    }
}

/// Parses each chunk of a stream into a batch, and returns the batches in order. A long stream is
/// parsed ahead on worker threads, in bounded memory.
pub struct ChunkParser<R, T> {
    chunks: ChunkReader<R>,
    parse: ParseFn<T>,
    long_chunk_count: usize,
    workers: Vec<Worker<T>>,
    /// For each chunk that was read ahead, the index of its worker, or the read error.
    pending: VecDeque<io::Result<usize>>,
}

impl<R: Read, T: Send + 'static> ChunkParser<R, T> {
    /// Creates a parser that calls `parse` once for each of `chunks`.
    pub fn new(
        chunks: ChunkReader<R>,
        parse: impl Fn(Vec<u8>) -> T + Send + Sync + 'static,
    ) -> Self {
        let parse = Arc::new(parse);
        Self { chunks, parse, long_chunk_count: 0, workers: Vec::new(), pending: VecDeque::new() }
    }

    /// Returns the next batch, or `None` at the end of the stream.
    ///
    /// # Errors
    /// Reading the source fails.
    pub fn read_batch(&mut self) -> io::Result<Option<T>> {
        self.read_ahead();
        let Some(index) = self.pending.pop_front().transpose()? else {
            return self.parse_inline();
        };
        Ok(Some(self.workers[index].batches.recv().expect("a worker parses every chunk")))
    }

    fn parse_inline(&mut self) -> io::Result<Option<T>> {
        let Some(chunk) = self.chunks.read_chunk()? else { return Ok(None) };
        if self.chunks.can_read_ahead() {
            self.long_chunk_count += 1;
            if self.long_chunk_count == CHUNKS_BEFORE_WORKERS {
                self.workers = Worker::spawn_pool(&self.parse);
            }
        }
        Ok(Some((self.parse)(chunk)))
    }

    /// Sends chunks to the workers. Stops when a read might block, so that parsed batches are not
    /// delayed by input that has not arrived.
    fn read_ahead(&mut self) {
        while !self.workers.is_empty()
            && self.chunks.can_read_ahead()
            && self.pending.len() < CHUNKS_AHEAD_MAX
            && self.pending.back().is_none_or(Result::is_ok)
        {
            let Some(chunk) = self.chunks.read_chunk().transpose() else { return };
            self.long_chunk_count += 1;
            let index = self.long_chunk_count % self.workers.len();
            self.pending.push_back(chunk.map(|chunk| {
                self.workers[index].chunks.send(chunk).expect("a worker outlives its channel");
                index
            }));
        }
    }
}
