//! The four completion cases: which tasks finished, from one reading of an overwritten register.

use twinslot_types::{Cond, Token};

use super::{Reading, Task};

/// A task in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dispatch {
    /// The token that it was sent with.
    pub token: Token,
    /// The task.
    pub task: Task,
}

/// A scheduler's record of the tasks in flight on one core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Slots {
    /// The older task in flight.
    pub running: Option<Dispatch>,
    /// The newer task in flight, which runs after `running`.
    pub pending: Option<Dispatch>,
    /// Whether the newest token has yet to appear in `COND`, so the core may still need the
    /// payload.
    pub reserved: bool,
}

/// How a scheduler learns that a task has finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finish {
    /// `COND` shows its fin.
    Shown,
    /// `COND` shows the next token.
    Implied,
}

/// The result of applying one reading of `COND`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Completion {
    /// The task that has finished because the reading shows the next token.
    pub implied: Option<Task>,
    /// The task whose fin was read.
    pub shown: Option<Task>,
    /// The updated slots.
    pub slots: Slots,
}

impl Slots {
    /// Applies a reading of `COND`.
    ///
    /// Seeing the pending token retires the running task and promotes the pending one. That turns
    /// case A into case D, and case B into case C.
    #[inline]
    pub fn complete(mut self, Reading { token, cond }: Reading) -> Completion {
        let holds_token = |slot: Option<Dispatch>| slot.is_some_and(|sent| sent.token == token);
        let (mut implied, mut shown) = (None, None);
        // Cases A and B.
        if holds_token(self.pending) {
            implied = self.promote_pending();
        }
        // Cases C and D. If a task is pending, the reservation is that task's, and remains.
        if holds_token(self.running) {
            self.reserved &= self.pending.is_some();
            if cond == Cond::Fin {
                shown = self.promote_pending();
            }
        }
        Completion { implied, shown, slots: self }
    }

    /// Makes the pending task the running one, and returns the one that was running.
    #[inline]
    fn promote_pending(&mut self) -> Option<Task> {
        std::mem::replace(&mut self.running, self.pending.take()).map(|sent| sent.task)
    }

    #[inline]
    pub(super) fn add_dispatch(&mut self, dispatch: Dispatch) {
        match self.running {
            None => self.running = Some(dispatch),
            Some(_) => self.pending = Some(dispatch),
        }
        self.reserved = true;
    }

    #[inline]
    pub(super) fn in_flight_count(self) -> u32 {
        u32::from(self.running.is_some()) + u32::from(self.pending.is_some())
    }
}
