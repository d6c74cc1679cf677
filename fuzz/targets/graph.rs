//! Parses arbitrary bytes as a graph, expands it, and sizes its queues.

#![no_main]

use strum::IntoEnumIterator;
use twinslot_capacity::{Capacity, populations};
use twinslot_trace::{Graph, Queue};

/// A short file can represent millions of tasks, which the fuzzer would report as a timeout.
const TASK_COUNT_MAX: u64 = 10_000;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(graph) = Graph::read(bytes) else { return };
    let (capacity, populations) = (Capacity::from_graph(&graph), populations(&graph));
    if populations.iter().sum::<u64>() > TASK_COUNT_MAX {
        return;
    }
    _ = graph.expand(&graph.tasks);
    for queue in Queue::iter() {
        assert_eq!(capacity.iter_witness(queue).count() as u64, capacity.get_load(queue).width);
    }
});
