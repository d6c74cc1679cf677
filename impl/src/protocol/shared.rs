//! The shared memory of one run.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;
use twinslot_types::{Event, Machine, SchedulerId, code};

use super::barrier::Barrier;
use super::channel::CoreChannel;
use super::environment::emit_if;
use super::event_count::EventCount;
use super::gang::GangReservation;
use super::seal::Seal;
use super::{Atomic, Environment, LocationName, Outcome, Platform, Site, Storage};

type Counter<E> = CachePadded<<<E as Environment>::Platform as Platform>::Atomic32>;

/// The state that the agents of one run share.
pub struct Shared<E: Environment> {
    pub(super) env: E,
    pub(super) storage: Storage<E::Platform>,
    pub(super) channels: Box<[CoreChannel<E::Platform>]>,
    pub(super) seal: Seal<E::Platform>,
    pub(super) barrier: Barrier<E::Platform>,
    pub(super) gang: CachePadded<GangReservation<E::Platform>>,
    pub(super) event_count: CachePadded<EventCount<E::Platform>>,
    /// The completed tasks of the rings, as schedulers publish them when idle.
    completed_count: Counter<E>,
    /// The cores that have not exited, plus the leader until it has finished.
    active_count: Counter<E>,
}

impl<E: Environment> Shared<E> {
    /// Creates a run in `storage`.
    pub fn new(storage: Storage<E::Platform>, env: E) -> Self {
        let platform = env.platform();
        let channels = CoreChannel::create_all(platform, &storage.machine);
        Self {
            storage,
            seal: Seal::new(platform),
            barrier: Barrier::new(platform),
            gang: GangReservation::new(platform).into(),
            event_count: EventCount::new(platform).into(),
            completed_count: platform.create_atomic32(LocationName::Completed, 0).into(),
            active_count: platform
                .create_atomic32(LocationName::Active, channels.len() as u32 + 1)
                .into(),
            channels,
            env,
        }
    }

    /// Ends the run, whatever its state, and returns its storage, reset for another run.
    pub fn into_storage(mut self) -> Storage<E::Platform> {
        self.storage.reset(self.env.platform());
        self.storage
    }

    /// Returns the driver's environment.
    #[inline]
    pub fn environment(&self) -> &E {
        &self.env
    }

    /// Returns the machine.
    #[inline]
    pub fn machine(&self) -> &Machine {
        &self.storage.machine
    }

    /// Fails the run with `code`, unless its outcome is already decided. Any thread may call this
    /// at any time. It does not notify parked threads.
    ///
    /// # Panics
    /// If `code` is not positive.
    #[cold]
    pub fn fail(&self, code: i32, thread: Option<SchedulerId>) {
        let wins = || self.barrier.decide_outcome(Outcome::Failed(code)).is_ok();
        emit_if(self.env.sink(), wins, || Event::Error { code, thread });
    }

    /// Fails the run with [`code::CANCELLED`], and notifies parked threads.
    pub fn cancel(&self) {
        self.fail(code::CANCELLED, None);
        self.notify_if_parking();
    }

    /// Returns the error code, if the run has failed.
    #[inline]
    pub fn error(&self) -> Option<i32> {
        self.barrier.error()
    }

    /// Unparks any [parked](super::ParkState) threads. Call it after a step that they may wait for.
    #[inline]
    pub fn notify(&self) {
        if self.event_count.notify_all(self.env.platform()) {
            self.env.unpark_all();
        }
    }

    /// Calls [`notify`](Self::notify) if [`Environment::can_park`].
    #[inline(always)]
    pub(super) fn notify_if_parking(&self) {
        if self.env.can_park() {
            self.notify();
        }
    }

    pub(super) fn add_completed(&self, count: u32) {
        // ORDERING: the count only decides when to arrive at the barrier, which orders the rest.
        self.completed_count.fetch_add(Site::CompletedAdd, count, Relaxed);
    }

    pub(super) fn load_completed(&self) -> u32 {
        // ORDERING: as in `add_completed`.
        self.completed_count.load(Site::CompletedRead, Relaxed)
    }

    /// Records the exit of a core or the leader, as its last access.
    pub(super) fn record_exit(&self) {
        // ORDERING: pairs with `have_all_exited`, after which the caller may read and free
        // everything.
        self.active_count.fetch_sub(Site::ActiveLeave, 1, Release);
    }

    pub(crate) fn have_all_exited(&self) -> bool {
        // ORDERING: pairs with every `record_exit`, through the release sequence.
        self.active_count.load(Site::ActiveRead, Acquire) == 0
    }
}
