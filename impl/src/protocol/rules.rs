//! The scheduler's pure decisions.

use twinslot_types::Token;

pub use super::barrier::Outcome;
pub use super::register::{Reading, next_token};
pub use super::slots::{Completion, Dispatch, Finish, Slots};
pub use super::task::Task;

/// The final action on the rings of the leader, which is the last scheduler to arrive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finale {
    /// Closes all live slots in one pass.
    Close,
    /// Releases every task that was elided.
    Settle,
}

/// What an agent is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// The orchestrator, for a slot.
    Slot,
    /// A scheduler, for tasks to dispatch or complete.
    Work,
    /// A scheduler, for the others to claim cores for the rest of a sync-start task.
    Muster,
}

/// The protocol's decisions. The defaults are correct; a checker overrides one to test a variant.
/// [`Runtime`](crate::Runtime) takes no rules, so an incorrect one never runs real closures.
///
/// # Fault-injection points
/// The last six methods are not design choices: [`token`](Self::token),
/// [`next_block`](Self::next_block), [`count`](Self::count), [`references`](Self::references),
/// [`heeds_error`](Self::heeds_error) and [`arrives`](Self::arrives). Each default returns a
/// constant or one of its arguments. They exist so that a checker can inject a known bug there.
pub trait Rules {
    /// Returns the tasks that `reading` shows to have finished, and the updated `slots`.
    #[inline]
    fn complete(&self, slots: Slots, reading: Reading) -> Completion {
        slots.complete(reading)
    }

    /// Returns whether a core with a free slot may be sent the given token.
    #[inline]
    fn may_dispatch(&self, slots: Slots, _token: Token) -> bool {
        !slots.reserved
    }

    /// Returns whether a core that may be sent a task may be reserved for a sync-start task.
    #[inline]
    fn may_reserve(&self, slots: Slots) -> bool {
        slots.running.is_none()
    }

    /// Returns whether a run is deadlocked when `parked_count` of its threads are parked.
    #[inline]
    fn is_hopeless(&self, parked_count: u32, thread_count: u32) -> bool {
        parked_count == thread_count
    }

    /// Returns the token after `token`.
    #[inline]
    fn next_token(&self, token: Token) -> Token {
        next_token(token)
    }

    /// Returns whether a kernel reads its payload buffer, and not the copy made before the ack.
    #[inline]
    fn runs_in_place(&self, payload_buffers: u32) -> bool {
        payload_buffers == 2
    }

    /// Returns the index of the core in `core_mask` to poll or fill first.
    #[inline]
    fn first_core(&self, core_mask: u128) -> usize {
        core_mask.trailing_zeros() as usize
    }

    /// Returns whether an idle scheduler exits a run that has not failed. `total` is set by the
    /// seal.
    #[inline]
    fn may_leave(&self, total: Option<u32>, completed: &dyn Fn() -> u32) -> bool {
        total.is_some_and(|total| completed() >= total)
    }

    /// Returns whether the scheduler whose arrival makes `arrival_count` is the leader.
    #[inline]
    fn leads(&self, arrival_count: u32, scheduler_count: u32) -> bool {
        arrival_count == scheduler_count
    }

    /// Returns whether a backlog may be dropped without releasing its tasks.
    #[inline]
    fn may_elide(&self, is_sealed: bool) -> bool {
        is_sealed
    }

    /// Returns the leader's final action for `outcome`.
    #[inline]
    fn finale(&self, outcome: Outcome) -> Option<Finale> {
        Some(match outcome {
            Outcome::Succeeded => Finale::Close,
            Outcome::Failed(_) => Finale::Settle,
        })
    }

    // Fault-injection points.

    /// Returns the token to send a task with, when its core's counter is at `counter`.
    #[inline]
    fn token(&self, counter: Token, _task: Task) -> Token {
        counter
    }

    /// Returns the block to resume a task from, after `sent_count` of its blocks have been sent.
    #[inline]
    fn next_block(&self, sent_count: u32, _block_count: u32) -> u32 {
        sent_count
    }

    /// Returns what the finish of a part adds to the count of completed tasks.
    #[inline]
    fn count(&self, _finish: Finish, is_last_part: bool) -> u32 {
        is_last_part.into()
    }

    /// Returns how many references a new consumer takes on a producer that still has its slot.
    #[inline]
    fn references(&self, _producer_is_complete: bool) -> u32 {
        1
    }

    /// Returns whether an agent in the given wait stops when the run has failed.
    #[inline]
    fn heeds_error(&self, _wait: Wait) -> bool {
        true
    }

    /// Returns whether a scheduler that stops dispatching arrives at the barrier.
    #[inline]
    fn arrives(&self, _has_dispatched: bool) -> bool {
        true
    }
}

/// The default rules, with none overridden.
#[derive(Clone, Copy, Debug)]
pub struct RightRules;

impl Rules for RightRules {}
