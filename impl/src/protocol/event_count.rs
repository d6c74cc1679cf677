//! An event count: lets an idle thread park without a lost wake-up, and detects deadlock exactly.
//!
//! A thread prepares to park and then checks for work once more. A notifier publishes its work and
//! then loads the event count. That is store buffering, which release and acquire do not order:
//! with a `SeqCst` fence on each side, at least one of the two sees the other.
//!
//! The word counts the threads that have parked since the last notification. If that is all of
//! them, none is left to notify, and the run can never progress. No timeout is involved.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use twinslot_types::code;

use super::{
    Atomic, Environment, LocationName, Platform, Rules, Shared, Site, StepOutcome, pack, unpack,
};

const PREPARED: u32 = 1;
const PARKED_UNIT: u32 = 2;

/// The high half is the epoch, which counts notifications. Each resets the low half to 0, which
/// then gains [`PREPARED`], and one [`PARKED_UNIT`] for each thread that parks.
pub(super) struct EventCount<P: Platform>(P::Atomic64);

impl<P: Platform> EventCount<P> {
    pub fn new(platform: &P) -> Self {
        Self(platform.create_atomic64(LocationName::EventCount, 0))
    }

    #[inline]
    fn load_word(&self, site: Site) -> (u32, u32) {
        // ORDERING: the two fences provide all the ordering.
        unpack(self.0.load(site, Relaxed))
    }

    /// Applies `change` in a compare-and-swap loop. Returns the old word, or `None` if `change`
    /// does.
    #[inline]
    fn update_word(
        &self,
        [load_site, write_site]: [Site; 2],
        change: impl Fn((u32, u32)) -> Option<(u32, u32)>,
    ) -> Option<(u32, u32)> {
        let mut old = self.load_word(load_site);
        loop {
            let new = change(old)?;
            let (current, new) = (pack(old.0, old.1), pack(new.0, new.1));
            // ORDERING: as in `load_word`.
            match self.0.compare_exchange(write_site, current, new, Relaxed, Relaxed) {
                Ok(_) => return Some(old),
                Err(newer) => old = unpack(newer),
            }
        }
    }

    /// Sets [`PREPARED`], and returns the current epoch as the ticket for `commit_park`.
    fn prepare_park(&self, platform: &P) -> u32 {
        let prepare = |(epoch, low)| Some((epoch, low | PREPARED));
        let old = self.update_word([Site::ParkLoad, Site::ParkPrepare], prepare);
        // ORDERING: pairs with `ParkNotifyFence`.
        platform.fence(Site::ParkPrepareFence, SeqCst);
        old.expect("`prepare` always returns `Some`").0
    }

    /// Counts this thread as parked and returns the new count, unless the epoch is past `ticket`.
    fn commit_park(&self, ticket: u32) -> Option<u32> {
        let increment = |(epoch, low)| (epoch == ticket).then_some((epoch, low + PARKED_UNIT));
        self.update_word([Site::ParkReload, Site::ParkSleep], increment)
            .map(|(_, low)| low / PARKED_UNIT + 1)
    }

    /// Advances the epoch if any thread is prepared or parked. Returns whether the caller must
    /// unpark the threads: of several racing notifiers, only the winner does.
    #[inline]
    pub fn notify_all(&self, platform: &P) -> bool {
        // ORDERING: pairs with `ParkPrepareFence`.
        platform.fence(Site::ParkNotifyFence, SeqCst);
        let advance = |(epoch, low): (u32, u32)| (low != 0).then_some((epoch.wrapping_add(1), 0));
        self.update_word([Site::ParkCheck, Site::ParkNotify], advance).is_some()
    }
}

/// A thread's progress towards parking. A driver whose threads park must call [`Shared::notify`]
/// after each non-idle step of a scheduler or core that is not in an agent group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ParkState {
    /// The thread is working or spinning.
    #[default]
    Running,
    /// The thread has prepared to park in this epoch, and must be idle for one more step.
    Prepared(u32),
    /// The thread parked in this epoch, and may block until it is unparked.
    Parked(u32),
}

impl ParkState {
    /// Calls `work` unless the thread is `Parked`. Each idle result advances the state, from
    /// `Running` to `Prepared` to `Parked`. The last of the run's `thread_count` threads to park
    /// calls `report` with the parked count, and fails the run.
    pub fn step<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        thread_count: u32,
        work: impl FnOnce() -> StepOutcome,
        report: impl FnOnce(u32),
    ) -> StepOutcome {
        let event_count = &shared.event_count;
        if let Self::Parked(ticket) = *self {
            // Needs no ordering: the thread prepares again before it next parks, and sees the work.
            if event_count.load_word(Site::ParkPoll).0 == ticket {
                return StepOutcome::Idle;
            }
            *self = Self::Running;
            return StepOutcome::Progress;
        }
        *self = match (work(), *self) {
            (StepOutcome::Idle, Self::Prepared(ticket)) => match event_count.commit_park(ticket) {
                Some(count) if shared.env.rules().is_hopeless(count, thread_count) => {
                    report(count);
                    shared.fail(code::STALLED, None);
                    shared.notify();
                    Self::Running
                }
                Some(_) => Self::Parked(ticket),
                None => Self::Running,
            },
            (StepOutcome::Idle, _) => {
                Self::Prepared(event_count.prepare_park(shared.env.platform()))
            }
            (step, _) => {
                *self = Self::Running;
                return step;
            }
        };
        StepOutcome::Progress
    }
}
