//! The load of every queue for one graph.

use strum::EnumCount;
use twinslot_trace::{Graph, Queue};

use crate::population::{Counts, Routing, count_pushes};
use crate::verdict::Load;
use crate::width::Widths;

/// The loads of all nine queues. For a file that omits data, see [`Bounds`](crate::Bounds).
pub struct Capacity<'a> {
    populations: [u64; Queue::COUNT],
    push_counts: [u64; Queue::COUNT],
    widths: Widths<'a>,
}

impl<'a> Capacity<'a> {
    /// Computes a maximum flow for each queue in use, unlike [`populations`](crate::populations).
    pub fn from_graph(graph: &'a Graph) -> Self {
        let populations = Counts::from_graph(graph, Routing::Stated);
        let widths = Widths::compute(graph, &populations, Routing::Stated);
        Self { populations: populations.graph, push_counts: count_pushes(graph), widths }
    }

    /// Returns the load of `queue`.
    pub fn get_load(&self, queue: Queue) -> Load {
        Load {
            population: self.populations[queue as usize],
            push_count: self.push_counts[queue as usize],
            width: self.widths.get_width(queue),
        }
    }

    /// Returns the names of [`Load::width`] tasks that can be in `queue` at once. Names are built
    /// lazily, because a small file can represent more names than fit in memory.
    pub fn iter_witness(&self, queue: Queue) -> impl Iterator<Item = String> {
        self.widths.iter_witness(queue)
    }
}
