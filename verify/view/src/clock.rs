//! Assigns a time to every event, whether or not it has an `ns` field.

/// The interval between events before the first `ns`. Trace viewers count in microseconds.
const UNTIMED_TICK_NS: u64 = 1_000;

/// Produces strictly increasing times, in nanoseconds since the first event. The model checks the
/// order of the events, and the clocks of two agents may disagree with that order.
#[derive(Default)]
pub struct Clock {
    min_next_time: u64,
    /// The first `ns` value, and the time assigned to its event.
    origin: Option<(u64, u64)>,
    max_ns: u64,
    /// The number of events whose `ns` is below that of an earlier event.
    pub out_of_order_count: u64,
}

impl Clock {
    /// Returns the time of the next event, whose `ns` field is `ns`.
    pub fn assign_time(&mut self, ns: Option<u64>) -> u64 {
        let mut time = self.min_next_time;
        if let Some(ns) = ns {
            let (first_ns, first_time) = *self.origin.get_or_insert((ns, time));
            time = time.max(first_time.saturating_add(ns.saturating_sub(first_ns)));
            self.out_of_order_count += u64::from(ns < self.max_ns);
            self.max_ns = self.max_ns.max(ns);
        }
        self.min_next_time = time.saturating_add(self.tick_ns());
        time
    }

    /// Returns the minimum interval to the next event.
    pub fn tick_ns(&self) -> u64 {
        if self.has_timestamps() { 1 } else { UNTIMED_TICK_NS }
    }

    pub fn has_timestamps(&self) -> bool {
        self.origin.is_some()
    }
}
