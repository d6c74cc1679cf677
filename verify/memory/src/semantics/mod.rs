//! The release/acquire memory model. It is independent of programs and of how agents are run.
//!
//! The stores to an atomic form a history, oldest first. A *view* is a set of accesses known to
//! have happened. An agent may use any store that is no older than the newest one in its view: a
//! load reads that store, and a write is inserted directly after it. Each implementation of
//! [`MemoryState`] has its own representation of views.

mod access;
mod vector_clock;

use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Release, SeqCst};

pub use self::access::{Declaration, Location, Op, Site, Update};
pub use self::vector_clock::{VectorClock, VectorClockState};

/// A set of accesses that are known to have happened.
pub trait View: Clone {
    /// Adds the accesses of `other` to this view.
    fn join(&mut self, other: &Self);
}

/// The views of one agent.
#[derive(Clone, Copy, Default)]
pub struct Views<V> {
    /// The accesses that happen before the agent's next operation.
    pub current: V,
    /// The release views read by relaxed loads. The next acquire fence adds them to `current`.
    pub acquirable: V,
    /// The value of `current` at the last release fence, which relaxed stores publish.
    pub released: V,
}

/// One entry in the history of an atomic.
pub struct Store<V> {
    /// The stored value.
    pub value: u64,
    /// Whether a read-modify-write made this store. No store may be inserted directly before it.
    pub is_rmw: bool,
    /// The view that an acquire load of this store joins.
    pub release_view: V,
}

/// Storage for histories and views. Stores are indexed from the oldest retained one.
pub trait MemoryState {
    /// The representation of a view.
    type View: View;

    /// Returns the number of retained stores of an atomic, which is at least 1.
    fn store_count(&self, atomic: Location) -> usize;
    /// Returns the value of the store at `index`.
    fn get_value(&self, atomic: Location, index: usize) -> u64;
    /// Returns whether a read-modify-write made the store at `index`, which must be above 0.
    fn is_rmw(&self, atomic: Location, index: usize) -> bool;
    /// Returns the index of the newest store in the current view of `agent`.
    fn find_newest_observed(&self, agent: usize, atomic: Location) -> usize;
    /// Adds the store at `index` to the current view of `agent`.
    fn observe_store(&mut self, agent: usize, atomic: Location, index: usize);
    /// Inserts `store` at `index`, and adds it to the current view of `agent`.
    fn insert_store(
        &mut self,
        agent: usize,
        atomic: Location,
        index: usize,
        store: Store<Self::View>,
    );
    /// Returns the views of `agent`, and the release view of the store at `index`.
    fn get_store_views(
        &mut self,
        agent: usize,
        atomic: Location,
        index: usize,
    ) -> (&mut Views<Self::View>, &Self::View);
    /// Returns the views of `agent`, and the global view that `SeqCst` fences synchronize through.
    fn get_fence_views(&mut self, agent: usize) -> (&mut Views<Self::View>, &mut Self::View);

    /// Returns whether the last write to `cell` happens before the next operation of `agent`.
    fn has_observed_last_write(&self, agent: usize, cell: Location) -> bool;
    /// Returns whether every read of `cell` since its last write is in the view of `agent`.
    fn has_observed_reads(&self, agent: usize, cell: Location) -> bool;
    /// Records a read of `cell` by `agent`, and returns its value.
    fn read_cell(&mut self, agent: usize, cell: Location) -> u64;
    /// Records a write of `value` to `cell` by `agent`.
    fn write_cell(&mut self, agent: usize, cell: Location, value: u64);
}

/// The result of an operation.
#[derive(Clone, Copy, Default)]
pub struct OpResult {
    /// The value read, or 0 if the operation does not read.
    pub value: u64,
    /// Whether other agents can observe the operation: it added a store, or was a `SeqCst` fence.
    pub is_published: bool,
}

/// The cell on which an operation raced.
pub struct DataRace(pub Location);

/// Returns the ages of the stores that `op` may use, ascending. The newest store has age 0, and is
/// always allowed.
#[inline]
pub fn list_ages(memory: &impl MemoryState, agent: usize, op: Op) -> impl Iterator<Item = usize> {
    let max_age = op.atomic_location().map_or(0, |atomic| {
        memory.store_count(atomic) - 1 - memory.find_newest_observed(agent, atomic)
    });
    (0..=max_age).filter(move |&age| {
        let Some(atomic) = op.atomic_location().filter(|_| age > 0) else { return true };
        let index = memory.store_count(atomic) - 1 - age;
        let writes = match op {
            Op::Update(_, update, _) => update.apply(memory.get_value(atomic, index)).is_some(),
            _ => matches!(op, Op::Store(..)),
        };
        !(writes && memory.is_rmw(atomic, index + 1))
    })
}

/// Performs `op` on the store of this `age`, which must be one of [`list_ages`].
///
/// # Errors
/// `op` accesses a cell, and is not ordered after an earlier conflicting access.
#[inline]
pub fn perform_op(
    memory: &mut impl MemoryState,
    agent: usize,
    op: Op,
    age: usize,
) -> Result<OpResult, DataRace> {
    let index = op.atomic_location().map_or(0, |atomic| memory.store_count(atomic) - 1 - age);
    let mut result = OpResult::default();
    match op {
        Op::Load(atomic, order) => result.value = perform_load(memory, agent, atomic, index, order),
        Op::Store(atomic, value, order) => {
            let release_view = select_release_view(memory.get_fence_views(agent).0, order).clone();
            let store = Store { value, is_rmw: false, release_view };
            memory.insert_store(agent, atomic, index + 1, store);
            result.is_published = true;
        }
        Op::Update(atomic, update, order) => {
            match (update.apply(memory.get_value(atomic, index)), update) {
                (None, Update::CompareExchange { failure, .. }) => {
                    result.value = perform_load(memory, agent, atomic, index, failure);
                }
                (None, _) => unreachable!("only a compare-and-swap can fail"),
                (Some(value), _) => {
                    result.value = perform_load(memory, agent, atomic, index, order);
                    result.is_published = true;
                    let (views, inherited) = memory.get_store_views(agent, atomic, index);
                    // An update continues the release sequence of the store that it read.
                    let mut release_view = inherited.clone();
                    release_view.join(select_release_view(views, order));
                    let store = Store { value, is_rmw: true, release_view };
                    memory.insert_store(agent, atomic, index + 1, store);
                }
            }
        }
        Op::Fence(order) => {
            perform_fence(memory, agent, order);
            result.is_published = order == SeqCst;
        }
        Op::Read(cell) if memory.has_observed_last_write(agent, cell) => {
            result.value = memory.read_cell(agent, cell);
        }
        Op::Write(cell, value)
            if memory.has_observed_last_write(agent, cell)
                && memory.has_observed_reads(agent, cell) =>
        {
            memory.write_cell(agent, cell, value);
        }
        Op::Read(cell) | Op::Write(cell, _) => return Err(DataRace(cell)),
        Op::Pause(_) => {}
    }
    Ok(result)
}

#[inline]
fn perform_load(
    memory: &mut impl MemoryState,
    agent: usize,
    atomic: Location,
    index: usize,
    order: Ordering,
) -> u64 {
    memory.observe_store(agent, atomic, index);
    let (views, release_view) = memory.get_store_views(agent, atomic, index);
    if is_acquire(order) { &mut views.current } else { &mut views.acquirable }.join(release_view);
    memory.get_value(atomic, index)
}

fn perform_fence(memory: &mut impl MemoryState, agent: usize, order: Ordering) {
    let (views, fence_view) = memory.get_fence_views(agent);
    if is_acquire(order) {
        views.current.join(&views.acquirable);
    }
    if order == SeqCst {
        views.current.join(fence_view);
        fence_view.join(&views.current);
    }
    if is_release(order) {
        views.released.join(&views.current);
    }
}

/// Returns the view that a write with `order` publishes.
fn select_release_view<V>(views: &Views<V>, order: Ordering) -> &V {
    if is_release(order) { &views.current } else { &views.released }
}

fn is_acquire(order: Ordering) -> bool {
    matches!(order, Acquire | AcqRel | SeqCst)
}

fn is_release(order: Ordering) -> bool {
    matches!(order, Release | AcqRel | SeqCst)
}
