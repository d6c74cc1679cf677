//! loom's atomics, with a workaround for interleavings that loom misses.
//!
//! When a thread writes an atomic, loom checks for a race with only the last access to it. A load
//! by the writer itself, as in any compare-and-swap loop, therefore hides the earlier loads of
//! other threads, and loom never tries them after the write.
//!
//! An atomic may therefore have a *companion* atomic for each agent, which that agent loads first.
//! A writer updates the companion of each agent whose load is hidden, and loom detects that race.
//! These accesses are relaxed, and order nothing. Companions slow loom down, so an atomic gets one
//! only after a load of it was hidden, and the search then restarts.

use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering::{self, Relaxed};

use loom::sync::atomic::AtomicU64;
use twinslot_instrument::runtime::AtomicAccess;
use twinslot_runtime::protocol::inspect::LocationName;

use crate::engine::execution_log::{ExternalChecker, perform};

pub(super) struct Loom;

thread_local! {
    /// The (atomic, agent) pairs that have a companion.
    static NEEDED_COMPANIONS: RefCell<Vec<(LocationName, usize)>> = const { RefCell::new(Vec::new()) };
    /// A load was hidden, and had no companion.
    static IS_COMPANION_MISSING: Cell<bool> = const { Cell::new(false) };
    /// Before the threads start and after they are joined, nothing races.
    static INTERLEAVING: Cell<bool> = const { Cell::new(false) };
}

impl Loom {
    /// Repeats `search` until no companion is missing. `search` should end as soon as
    /// [`is_companion_missing`](Self::is_companion_missing) returns `true`.
    pub fn retry_with_companions<R>(mut search: impl FnMut() -> R) -> R {
        NEEDED_COMPANIONS.take();
        loop {
            INTERLEAVING.set(false);
            let result = search();
            if !IS_COMPANION_MISSING.take() {
                return result;
            }
        }
    }

    pub fn is_companion_missing() -> bool {
        IS_COMPANION_MISSING.get()
    }

    pub fn set_interleaving(interleaving: bool) {
        INTERLEAVING.set(interleaving);
    }
}

pub(super) struct Atomic {
    atomic: AtomicU64,
    location: LocationName,
    companions: Vec<(usize, AtomicU64)>,
    /// The agents that have loaded it since its last write, in order.
    loaders: RefCell<Vec<usize>>,
}

impl Atomic {
    fn find_companion(&self, agent: usize) -> Option<&AtomicU64> {
        self.companions.iter().find(|(owner, _)| *owner == agent).map(|(_, companion)| companion)
    }

    fn expose_hidden_loads(&self, writer: usize) {
        let mut hidden = self.loaders.borrow().clone();
        hidden.pop();
        for loader in hidden.into_iter().filter(|&loader| loader != writer) {
            if let Some(companion) = self.find_companion(loader) {
                companion.fetch_add(0, Relaxed);
            } else {
                NEEDED_COMPANIONS.with_borrow_mut(|needed| needed.push((self.location, loader)));
                IS_COMPANION_MISSING.set(true);
            }
        }
    }
}

impl ExternalChecker for Loom {
    type Atomic = Atomic;
    type Cell = loom::cell::Cell<u64>;

    fn create_atomic(location: LocationName, value: u64) -> Atomic {
        let companions = NEEDED_COMPANIONS.with_borrow(|needed| {
            let agents = needed.iter().filter(|(other, _)| *other == location);
            agents.map(|&(_, agent)| (agent, AtomicU64::new(0))).collect()
        });
        Atomic { atomic: AtomicU64::new(value), location, companions, loaders: RefCell::default() }
    }

    fn access(atomic: &Atomic, agent: usize, access: AtomicAccess) -> u64 {
        if !INTERLEAVING.get() {
            return perform!(atomic.atomic, access);
        }
        let AtomicAccess::Load(order) = access else {
            atomic.expose_hidden_loads(agent);
            let value = perform!(atomic.atomic, access);
            // This must follow the write: loom may run other threads before it performs one.
            atomic.loaders.take();
            return value;
        };
        atomic.find_companion(agent).map(|companion| companion.load(Relaxed));
        let value = atomic.atomic.load(order);
        let mut loaders = atomic.loaders.borrow_mut();
        loaders.retain(|&loader| loader != agent);
        loaders.push(agent);
        value
    }

    fn fence(order: Ordering) {
        loom::sync::atomic::fence(order);
    }

    fn create_cell() -> Self::Cell {
        Self::Cell::new(0)
    }

    fn read(cell: &Self::Cell) -> u64 {
        cell.get()
    }

    fn write(cell: &Self::Cell, value: u64) {
        cell.set(value);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::rc::Rc;
    use std::sync::{Arc, Mutex};

    use twinslot_memory::Update;

    use super::*;

    /// Returns the pairs of values that two threads can load, when each loads and then increments.
    fn list_outcomes(uses_companions: bool) -> BTreeSet<(u64, u64)> {
        let outcomes = Arc::new(Mutex::new(BTreeSet::new()));
        Loom::retry_with_companions(|| {
            let outcomes = Arc::clone(&outcomes);
            let search = move || {
                let atomic = Rc::new(Loom::create_atomic(LocationName::Completed, 0));
                Loom::set_interleaving(uses_companions);
                let load_then_add = move |agent| {
                    let loaded = Loom::access(&atomic, agent, AtomicAccess::Load(Relaxed));
                    Loom::access(&atomic, agent, AtomicAccess::Update(Update::Add(1), Relaxed));
                    loaded
                };
                let other = loom::thread::spawn({
                    let load_then_add = load_then_add.clone();
                    move || load_then_add(1)
                });
                let outcome = (load_then_add(0), other.join().unwrap());
                outcomes.lock().unwrap().insert(outcome);
                if Loom::is_companion_missing() {
                    std::panic::resume_unwind(Box::new(()));
                }
            };
            std::panic::catch_unwind(|| super::super::create_unbounded_builder().check(search))
                .is_ok()
        });
        outcomes.lock().unwrap().clone()
    }

    #[test]
    fn companions_restore_missed_outcome() {
        assert_eq!(list_outcomes(false), BTreeSet::from([(0, 0), (0, 1)]));
        assert_eq!(list_outcomes(true), BTreeSet::from([(0, 0), (0, 1), (1, 0)]));
    }
}
