//! A scheduler's record of its cores, and the bitmaps that it uses to select one.
//!
//! The slots are private state, but are stored in relaxed atomics. That costs the owner nothing,
//! and lets another thread report them while the owner's thread is stuck in a kernel.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use twinslot_types::{SchedulerId, Token};

use crate::protocol::requirements::Parts;
use crate::protocol::{Dispatch, Environment, Rules, Shared, Slots, Task, pack, unpack};

const EMPTY: u64 = u64::MAX;

/// A scheduler's record of one core.
#[derive(Debug)]
#[repr(align(64))]
pub(in crate::protocol) struct CoreState {
    pub channel_index: usize,
    running: AtomicU64,
    pending: AtomicU64,
    /// The sync-start task and block that the core is reserved for.
    claim: AtomicU64,
    counter: AtomicU32,
    reserved: AtomicBool,
}

const _: () = assert!(size_of::<CoreState>() == 64, "a core's state is one cache line");

type StateValue = (usize, Slots, Option<(Task, u32)>, Token);

impl CoreState {
    fn new((channel_index, slots, claim, counter): StateValue) -> Self {
        let empty = || EMPTY.into();
        let state = Self {
            channel_index,
            running: empty(),
            pending: empty(),
            claim: empty(),
            counter: counter.0.into(),
            reserved: false.into(),
        };
        state.set_slots(slots);
        state.set_claim(claim);
        state
    }

    fn to_value(&self) -> StateValue {
        (self.channel_index, self.slots(), self.claim(), self.counter())
    }

    #[inline]
    pub fn slots(&self) -> Slots {
        let slot =
            |word| load_pair(word).map(|(task, token)| Dispatch { task, token: Token(token) });
        Slots {
            running: slot(&self.running),
            pending: slot(&self.pending),
            reserved: self.reserved.load(Relaxed),
        }
    }

    #[inline]
    pub(super) fn set_slots(&self, Slots { running, pending, reserved }: Slots) {
        store_pair(&self.running, running.map(|sent| (sent.task, sent.token.0)));
        store_pair(&self.pending, pending.map(|sent| (sent.task, sent.token.0)));
        self.reserved.store(reserved, Relaxed);
    }

    pub fn claim(&self) -> Option<(Task, u32)> {
        load_pair(&self.claim)
    }

    pub(super) fn set_claim(&self, claim: Option<(Task, u32)>) {
        store_pair(&self.claim, claim);
    }

    /// Returns the core's next token.
    #[inline]
    pub(super) fn counter(&self) -> Token {
        Token(self.counter.load(Relaxed))
    }

    #[inline]
    pub(super) fn set_counter(&self, token: Token) {
        self.counter.store(token.0, Relaxed);
    }
}

#[inline]
fn load_pair(word: &AtomicU64) -> Option<(Task, u32)> {
    let word = word.load(Relaxed);
    (word != EMPTY).then(|| unpack(word)).map(|(task, low)| (Task(task), low))
}

#[inline]
fn store_pair(word: &AtomicU64, value: Option<(Task, u32)>) {
    word.store(value.map_or(EMPTY, |(task, low)| pack(task.0, low)), Relaxed);
}

/// A live, read-only view of one scheduler's slots.
#[derive(Clone, Debug)]
pub struct SlotObserver(pub(in crate::protocol) Arc<[CoreState]>);

/// Core states that are cloned and compared by value, as private state must be.
#[derive(Debug)]
struct OwnedStates(Arc<[CoreState]>);

impl Clone for OwnedStates {
    fn clone(&self) -> Self {
        Self(self.0.iter().map(|state| CoreState::new(state.to_value())).collect())
    }
}

impl PartialEq for OwnedStates {
    fn eq(&self, other: &Self) -> bool {
        self.0.iter().map(CoreState::to_value).eq(other.0.iter().map(CoreState::to_value))
    }
}

impl Eq for OwnedStates {}

impl Hash for OwnedStates {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.iter().for_each(|core| core.to_value().hash(state));
    }
}

/// A scheduler's cores in cluster order, matrix core first. Each bitmap has one bit for each core.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct CoreTable {
    states: OwnedStates,
    per_cluster: usize,
    matrix: u128,
    vector: u128,
    /// The cores that have a task in flight.
    pub busy: u128,
    /// The cores that may be sent a task.
    pub open: u128,
}

impl CoreTable {
    pub fn new<E: Environment>(shared: &Shared<E>, owner: SchedulerId) -> Self {
        let machine = shared.machine();
        let owned = (0..shared.channels.len()).filter(|&i| shared.channels[i].owner == owner);
        let first_token = Token(machine.first_token);
        let create_state = |index| CoreState::new((index, Slots::default(), None, first_token));
        let per_cluster = machine.cores_per_cluster() as usize;
        let mut table = Self {
            states: OwnedStates(owned.map(create_state).collect()),
            per_cluster,
            matrix: 0,
            vector: 0,
            busy: 0,
            open: 0,
        };
        for index in 0..table.states().len() {
            let is_matrix = index % per_cluster < machine.matrix_cores as usize;
            *if is_matrix { &mut table.matrix } else { &mut table.vector } |= 1 << index;
            table.set_slots(shared, index, Slots::default());
        }
        table
    }

    pub fn slot_observer(&self) -> SlotObserver {
        SlotObserver(Arc::clone(&self.states.0))
    }

    #[inline]
    pub fn states(&self) -> &[CoreState] {
        &self.states.0
    }

    #[inline]
    pub fn set_slots<E: Environment>(&mut self, shared: &Shared<E>, index: usize, slots: Slots) {
        let state = &self.states.0[index];
        state.set_slots(slots);
        let open = slots.in_flight_count() < shared.machine().slots
            && shared.env.rules().may_dispatch(slots, state.counter());
        let bit = 1 << index;
        self.busy = if slots.running.is_some() { self.busy | bit } else { self.busy & !bit };
        self.open = if open { self.open | bit } else { self.open & !bit };
    }

    /// Returns the mask of all cores of the kinds that `parts` needs.
    #[inline]
    pub fn select_kinds(&self, parts: Parts) -> u128 {
        let select = |count, mask| if count > 0 { mask } else { 0 };
        select(parts.matrix_count(), self.matrix) | select(parts.vector_count(), self.vector)
    }

    /// Returns a mask of `candidates` in one cluster that can run one block of `parts`.
    pub fn find_block(&self, parts: Parts, candidates: u128) -> Option<u128> {
        let take_lowest = |mask: u128, count: u32| {
            let found =
                iter_set_bits(mask).take(count as usize).fold(0, |found, index| found | 1 << index);
            Some(found).filter(|found: &u128| found.count_ones() == count)
        };
        let find_in_cluster = |first: usize| {
            let cluster = candidates & ((1_u128 << self.per_cluster) - 1) << first;
            let matrix = take_lowest(cluster & self.matrix, parts.matrix_count())?;
            Some(matrix | take_lowest(cluster & self.vector, parts.vector_count())?)
        };
        let firsts = iter_set_bits(candidates & self.select_kinds(parts))
            .map(|index| index - index % self.per_cluster);
        firsts.filter_map(find_in_cluster).next()
    }

    /// Calls `search` with the idle `candidates` and, if it finds nothing, with all of them.
    #[inline]
    pub fn find_preferring_idle<T>(
        &self,
        candidates: u128,
        search: impl Fn(u128) -> Option<T>,
    ) -> Option<T> {
        search(candidates & !self.busy).or_else(|| search(candidates))
    }
}

/// Returns the indices of the set bits, lowest first.
#[inline]
pub(in crate::protocol) fn iter_set_bits(mut bitmap: u128) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (bitmap != 0).then(|| bitmap.trailing_zeros() as usize)?;
        bitmap &= bitmap - 1;
        Some(index)
    })
}
