//! The terminal barrier, and the run's outcome, which is set once.

use twinslot_trace::{Event, SchedulerId, Status};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Barrier {
    arrival_count: u32,
    outcome: Option<Status>,
    /// Whether the leader has closed or settled.
    pub is_finalized: bool,
}

impl Barrier {
    pub fn outcome(&self) -> Option<Status> {
        self.outcome
    }

    pub fn has_failed(&self) -> bool {
        self.outcome == Some(Status::Failed)
    }

    /// Latches the error `code`, unless the outcome is already set.
    pub fn latch_error(&mut self, code: i32, thread: Option<SchedulerId>, events: &mut Vec<Event>) {
        if self.outcome.is_none() {
            self.outcome = Some(Status::Failed);
            events.push(Event::Error { code, thread });
        }
    }

    /// Returns the number of arrivals, including this one. It never blocks.
    pub fn record_arrival(&mut self) -> u32 {
        self.arrival_count += 1;
        self.arrival_count
    }

    /// Sets the outcome to success, unless an error is latched.
    pub fn decide_outcome(&mut self) {
        self.outcome.get_or_insert(Status::Ok);
    }
}
