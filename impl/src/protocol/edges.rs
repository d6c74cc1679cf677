//! Storage for the edges between live tasks.
//!
//! An edge is on two lists: its producer's waiters, and its consumer's holds. Rule E1: the
//! orchestrator writes an edge before linking it, and reuses it only after the consumer's slot is
//! reclaimed.

use std::collections::VecDeque;

use append_only_vec::AppendOnlyVec;

use super::{Cell, LocationName, Platform, Site, Task, pack, unpack};

/// The end of a list.
pub(super) const NO_EDGE: u32 = SOLE_PRODUCER - 1;
/// A flag on the next edge in a wake link: the consumer has no other dependency, so needs no count.
pub(super) const SOLE_PRODUCER: u32 = 1 << 31;

/// A task, and the next edge on the same list.
pub(super) struct Link<P: Platform>(P::Cell);

impl<P: Platform> Link<P> {
    #[inline]
    pub fn write(&self, site: Site, task: Task, next: u32) {
        self.0.write(site, pack(task.0, next));
    }

    #[inline]
    pub fn read(&self, site: Site) -> (Task, u32) {
        let (task, next) = unpack(self.0.read(site));
        (Task(task), next)
    }
}

pub(super) struct Edge<P: Platform> {
    /// The consumer, on the producer's waiter list.
    pub wake: Link<P>,
    /// The producer, on the consumer's hold list.
    pub hold: Link<P>,
}

/// All edges of a run. It grows without moving, so it cannot be exhausted.
pub(super) struct Edges<P: Platform> {
    /// Enough for most graphs, and faster to index than `rest`.
    first: Box<[Edge<P>]>,
    rest: AppendOnlyVec<Edge<P>>,
}

impl<P: Platform> Edge<P> {
    fn new(platform: &P, edge: u32) -> Self {
        let link = || Link(platform.create_cell(LocationName::Edge(edge)));
        Self { wake: link(), hold: link() }
    }
}

impl<P: Platform> Edges<P> {
    pub fn new(platform: &P, ring_slot_count: u32) -> Self {
        let first = (0..3 * (ring_slot_count - 1)).map(|edge| Edge::new(platform, edge)).collect();
        Self { first, rest: AppendOnlyVec::new() }
    }

    /// Allocates `edge`, the next unused one. Idempotent, because a checker repeats steps.
    #[inline]
    pub fn ensure_edge(&self, platform: &P, edge: u32) {
        if self.first.len() + self.rest.len() == edge as usize {
            assert!(edge < SOLE_PRODUCER - 2, "edge {edge} exceeds the limit of 2^31 live edges");
            self.rest.push(Edge::new(platform, edge));
        }
    }

    #[inline]
    pub fn get(&self, edge: u32) -> &Edge<P> {
        self.first
            .get(edge as usize)
            .unwrap_or_else(|| &self.rest[edge as usize - self.first.len()])
    }
}

/// The orchestrator's record of one ring's edges. They are freed in the order taken.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct EdgePool {
    /// The edges in use, oldest first, followed by the free ones.
    edges: VecDeque<u32>,
    used_count: usize,
}

impl EdgePool {
    /// Returns a free edge, or else the result of `create_edge`.
    #[inline]
    pub fn take_edge(&mut self, create_edge: impl FnOnce() -> u32) -> u32 {
        if self.used_count == self.edges.len() {
            self.edges.push_back(create_edge());
        }
        self.used_count += 1;
        self.edges[self.used_count - 1]
    }

    pub fn used_count(&self) -> usize {
        self.used_count
    }

    #[inline]
    pub fn free_oldest(&mut self, count: usize) {
        self.edges.rotate_left(count);
        self.used_count -= count;
    }
}
