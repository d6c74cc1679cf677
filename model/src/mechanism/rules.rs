//! The decisions of the protocol. Override one to explore a variant.

use twinslot_trace::{Cond, OnFull, TaskId, Token};

use super::{Completion, Finish, Slots, Word};
use crate::routing::Parts;

/// The length of the token cycle. Larger values are reserved.
const TOKEN_COUNT: u32 = 0x7FFF_FFF0;

/// The final action of the last scheduler to arrive at the barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finale {
    /// Closes all live slots.
    Close,
    /// Releases every elided task.
    Settle,
}

/// The response to a push that finds its queue full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    /// Puts the task on an unbounded list.
    Spill,
    /// Latches error 104.
    Fail,
    /// Drops the task.
    Ignore,
    /// Blocks the agent, which retries until the queue has space.
    Retry,
}

/// A condition that an agent can wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// The orchestrator waits for a ring slot or for node slots.
    Room,
    /// A scheduler that holds claims waits for the remaining cores of a sync-start task.
    Muster,
}

/// The model's protocol decisions. The default methods are the correct rules.
pub trait Rules: Sync {
    /// Returns the token for a dispatch of the task, given the core's token `counter`.
    fn token(&self, counter: Token, _task: TaskId) -> Token {
        counter
    }

    /// Returns the value of a core's token `counter` after a dispatch.
    fn next_token(&self, counter: Token) -> Token {
        Token((counter.0 + 1) % TOKEN_COUNT)
    }

    /// Returns whether a core copies the payload before it writes the ack.
    fn copies_before_ack(&self) -> bool {
        true
    }

    /// Returns the effect on `slots` of reading `token` and `cond` from `COND`.
    fn complete(&self, slots: Slots, token: Token, cond: Cond) -> Completion {
        slots.complete(token, cond)
    }

    /// Returns whether a poll emits an event. Either result is legal if `changes_state` is false.
    fn logs_poll(&self, changes_state: bool) -> bool {
        changes_state
    }

    /// Returns whether a scheduler completes finished tasks before any other action. Either result
    /// is legal.
    fn completes_at_once(&self) -> bool {
        true
    }

    /// Returns whether another task may be dispatched to a core with these `slots`.
    fn may_dispatch(&self, slots: Slots) -> bool {
        !slots.reserved
    }

    /// Returns whether a scheduler pops an ordinary task. Without a free core the task is lost.
    fn may_pop(&self, has_room: bool) -> bool {
        has_room
    }

    /// Returns the response to a full queue under the machine's `setting`.
    fn overflow(&self, setting: OnFull) -> Overflow {
        match setting {
            OnFull::Spill => Overflow::Spill,
            OnFull::Fail => Overflow::Fail,
        }
    }

    /// Returns whether a core that can accept a dispatch may be reserved for a sync-start task.
    fn may_reserve(&self, slots: Slots) -> bool {
        slots.running.is_none()
    }

    /// Returns whether the compare-and-swap of a claim succeeds, given the `expected` and `actual`
    /// values of the gang reservation word.
    fn claim_stands(&self, expected: Word, actual: Word) -> bool {
        expected == actual
    }

    /// Returns whether an `ordinary` block is deferred while a `sync_start` task reserves cores.
    fn gives_way(&self, ordinary: Parts, sync_start: Parts) -> bool {
        ordinary.matrix.min(sync_start.matrix) > 0 || ordinary.vector.min(sync_start.vector) > 0
    }

    /// Returns whether a finish adds to the completion count, given how it was detected.
    fn counts(&self, _finish: Finish) -> bool {
        true
    }

    /// Returns whether a finished part adds to the completion count, given if it is its task's
    /// last.
    fn counts_part(&self, is_last: bool) -> bool {
        is_last
    }

    /// Returns whether a backlog may be elided.
    fn may_elide(&self, sealed: bool) -> bool {
        sealed
    }

    /// Returns whether a scheduler leaves its dispatch loop when no error is latched.
    fn may_leave(&self, sealed: bool, all_counted: bool) -> bool {
        sealed && all_counted
    }

    /// Returns whether a latched error ends the wait.
    fn error_ends(&self, _wait: Wait) -> bool {
        true
    }

    /// Returns whether a scheduler that leaves its dispatch loop arrives at the barrier.
    fn arrives(&self, _has_dispatched: bool) -> bool {
        true
    }

    /// Returns whether a scheduler becomes the leader. `arrival_count` includes its own arrival.
    fn leads(&self, arrival_count: u32, scheduler_count: u32) -> bool {
        arrival_count == scheduler_count
    }

    /// Returns the leader's final action, if any.
    fn finale(&self, failed: bool) -> Option<Finale> {
        Some(if failed { Finale::Settle } else { Finale::Close })
    }
}

/// The correct rules: every method has its default.
#[derive(Clone, Copy, Debug)]
pub struct RightRules;

impl Rules for RightRules {}
