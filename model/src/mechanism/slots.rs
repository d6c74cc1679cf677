//! The completion table: how one value read from `COND` changes a core's slots.

use twinslot_trace::{Cond, TaskId, Token};

/// A task dispatched to a core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dispatch {
    /// The token that the core writes back to `COND`.
    pub token: Token,
    /// The task that the core runs.
    pub task: TaskId,
}

/// A scheduler's record of the dispatches in flight on one core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Slots {
    /// The older dispatch.
    pub running: Option<Dispatch>,
    /// The dispatch queued behind `running`.
    pub pending: Option<Dispatch>,
    /// Set from each dispatch until a poll reads its token. No dispatch is allowed meanwhile.
    pub reserved: bool,
}

/// How a scheduler detects that a task has finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Finish {
    /// `COND` holds the task's fin.
    Shown,
    /// `COND` holds the token of the next dispatch.
    Implied,
}

/// The result of applying one row of the completion table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Completion {
    /// The tasks that have finished, oldest first.
    pub finished: Vec<(TaskId, Finish)>,
    /// The updated slots.
    pub slots: Slots,
}

impl Slots {
    /// Applies the row of the completion table that matches `token` and `cond`, as read from
    /// `COND`.
    pub fn complete(self, token: Token, cond: Cond) -> Completion {
        use Finish::{Implied, Shown};
        let Self { running, pending, reserved } = self;
        let row = |finished, running, pending, reserved| Completion {
            finished,
            slots: Self { running, pending, reserved },
        };
        // The reservation belongs to the newest dispatch.
        let still_reserved = reserved && pending.is_some();

        match (running, pending, cond) {
            // A: pending, fin.
            (Some(r), Some(p), Cond::Fin) if p.token == token => {
                row(vec![(r.task, Implied), (p.task, Shown)], None, None, false)
            }
            // B: pending, ack.
            (Some(r), Some(p), Cond::Ack) if p.token == token => {
                row(vec![(r.task, Implied)], pending, None, false)
            }
            // C: running, ack.
            (Some(r), _, Cond::Ack) if r.token == token => {
                row(vec![], running, pending, still_reserved)
            }
            // D: running, fin.
            (Some(r), _, Cond::Fin) if r.token == token => {
                row(vec![(r.task, Shown)], pending, None, still_reserved)
            }
            // Any other token.
            _ => row(vec![], running, pending, reserved),
        }
    }

    /// Puts `dispatch` in the running slot, or else in the pending slot, and sets `reserved`.
    pub(super) fn insert_dispatch(&mut self, dispatch: Dispatch) {
        let slot = if self.running.is_none() { &mut self.running } else { &mut self.pending };
        *slot = Some(dispatch);
        self.reserved = true;
    }
}
