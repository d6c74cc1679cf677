//! The memory use of `replay` is independent of the trace's length, in line order or with
//! `dense_seq`. This test program has only one test, because it measures the global allocator.

use std::io::{self, Read};

use peak_alloc::PeakAlloc;
use strum::IntoEnumIterator;
use twinslot_harness::replay;
use twinslot_model::conformance::TraceVerdict;
use twinslot_trace::Layer::{self, Barrier, Cores, Graph, Queue, Release, Scopes, Sync};
use twinslot_trace::Order;

#[global_allocator]
static ALLOCATOR: PeakAlloc = PeakAlloc;

const RING_COUNT: u64 = 4;
const FIRST_NODE: u64 = 1 << 40;

/// Writes the events of the layers that are logged.
struct TraceBuilder<'a> {
    layers: &'a [Layer],
    text: String,
}

impl TraceBuilder<'_> {
    fn write_event(&mut self, layer: impl Into<Option<Layer>>, name: &str, keys: &str) {
        if layer.into().is_none_or(|layer| self.layers.contains(&layer)) {
            self.text.extend([r#"{"thread":0,"ev":""#, name, "\"", keys, "}\n"]);
        }
    }

    /// Writes a sync-start task in a scope, and a Definition whose one node depends on it. Rounds
    /// are assigned to rings round-robin.
    fn write_round(&mut self, round: u64) {
        let first = (round % RING_COUNT) << 32 | (round / RING_COUNT * 2);
        let (second, node) = (first + 1, FIRST_NODE + round);
        let [first_key, second_key, node_key] =
            [first, second, node].map(|id| format!(r#","task":{id}"#));
        self.write_event(Scopes, "scope-begin", "");
        self.write_event(Graph, "submit", &format!(r#"{first_key},"sync_start":true"#));
        self.write_event(
            Graph,
            "submit",
            &format!(r#"{node_key},"deps":[{first}],"node_of":{second}"#),
        );
        self.write_event(
            Graph,
            "submit",
            &format!(r#"{second_key},"shape":"dummy","deps":[{first},{node}]"#),
        );
        self.write_event(Scopes, "scope-end", "");
        self.write_event(Queue, "push", &format!(r#"{first_key},"queue":"sync_aiv""#));
        self.write_event(Sync, "reserve", &format!(r#"{first_key},"core":1"#));
        self.write_execution(&first_key, 1);
        self.write_event(Queue, "push", &format!(r#"{second_key},"queue":"graph_prepare""#));
        self.write_event(Queue, "prepare", &second_key);
        self.write_event(Queue, "launch", &second_key);
        self.write_event(Queue, "push", &node_key);
        self.write_execution(&node_key, 2);
        self.write_event(None, "complete", &second_key);
        for task in [first_key, node_key, second_key] {
            self.write_event(Release, "release", &task);
        }
    }

    fn write_execution(&mut self, task: &str, token: u32) {
        let keys = format!(r#"{task},"core":1,"token":{token},"cond":"fin""#);
        self.write_event(None, "dispatch", &keys);
        self.write_event(Cores, "ack", &keys);
        self.write_event(Cores, "fin", &keys);
        self.write_event(None, "poll", &keys);
        self.write_event(None, "complete", task);
    }

    fn write_end(&mut self) {
        self.write_event(Graph, "seal", "");
        self.write_event(Barrier, "arrive", "");
        self.write_event(Barrier, "close", "");
        self.write_event(None, "end", r#","status":"ok""#);
    }
}

/// A reader that generates its chunks on demand.
struct ChunkStream<I>(I, io::Cursor<String>);

impl<I: Iterator<Item = String>> Read for ChunkStream<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.position() == self.1.get_ref().len() as u64 {
            self.1 = io::Cursor::new(self.0.next().unwrap_or_default());
        }
        self.1.read(buffer)
    }
}

/// Adds a `seq` to each line, counting from `next_seq`. The lines come in reverse order, followed by
/// an `unused` marker whose `seq` precedes theirs, as from a thread that held its index meanwhile.
fn add_seq_keys(text: &str, next_seq: &mut u64) -> String {
    let lines = [r#"{"ev":"unused"}"#].into_iter().chain(text.lines());
    let numbered_lines: Vec<_> = (lines.zip(*next_seq..))
        .map(|(line, seq)| format!("{{\"seq\":{seq},{}\n", &line[1..]))
        .collect();
    *next_seq += numbered_lines.len() as u64;
    numbered_lines.into_iter().rev().collect()
}

fn measure_peak_bytes(
    layers: &[Layer],
    order: Order,
    chunk_count: u64,
    rounds_per_chunk: u64,
) -> usize {
    let header = serde_json::json!({
        "twinslot": 1, "clusters": 1, "schedulers": 1, "ring_window": 4, "records": layers,
        "order": order, "dense_seq": order == Order::Seq,
    });
    let (header, mut next_seq) = (format!("{header}\n"), 0);
    let text = (0..chunk_count).map(|chunk| {
        let mut builder = TraceBuilder { layers, text: String::new() };
        (0..rounds_per_chunk)
            .for_each(|round| builder.write_round(chunk * rounds_per_chunk + round));
        if chunk + 1 == chunk_count {
            builder.write_end();
        }
        if order == Order::Seq { add_seq_keys(&builder.text, &mut next_seq) } else { builder.text }
    });
    ALLOCATOR.reset_peak_usage();
    let initial_bytes = ALLOCATOR.current_usage();
    let replayed = replay(ChunkStream(text, io::Cursor::new(header)), Default::default()).unwrap();
    assert_eq!(
        replayed.verdict(),
        TraceVerdict::Conforms,
        "{layers:?}: {:?}",
        replayed.violation()
    );
    assert_eq!(replayed.conformance.monitor.completed_count(), 3 * chunk_count * rounds_per_chunk);
    ALLOCATOR.peak_usage() - initial_bytes
}

#[test]
fn memory_is_bounded_for_every_layer_set() {
    let all_layers: Vec<_> = Layer::iter().collect();
    // Small chunks are parsed as they arrive, so a leak of 8 bytes per round would be detected. The
    // margin is for concurrent allocations of the test runner.
    for layer_mask in 0..1 << all_layers.len() {
        let layers: Vec<_> =
            Layer::iter().filter(|&layer| layer_mask >> layer as u32 & 1 == 1).collect();
        let [short, long] =
            [50, 1_600].map(|chunk_count| measure_peak_bytes(&layers, Order::Line, chunk_count, 1));
        assert!(long < short + 12_000, "{layers:?}: {short} bytes, and then {long}");
    }
    let [short, long] =
        [50, 16_000].map(|chunk_count| measure_peak_bytes(&all_layers, Order::Seq, chunk_count, 1));
    assert!(long < short + 12_000, "`seq` order: {short} bytes, and then {long}");
    // Large chunks are parsed ahead on other threads. Each of these traces has 80 MB.
    for order in [Order::Line, Order::Seq] {
        let peak = measure_peak_bytes(&all_layers, order, 500, 100);
        assert!(peak < 8 << 20, "{order:?}: {peak} bytes");
    }
}
