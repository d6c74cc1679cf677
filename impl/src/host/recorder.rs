//! Collects the events of a real run.

use append_only_vec::AppendOnlyVec;
use twinslot_types::Event;

use super::sync::{Mutex, OnceLock};
use crate::protocol::platform::Sink;

/// Unset while it is reserved, and `None` if the reservation was dropped.
type Entry = OnceLock<Option<Event>>;

/// A sink that keeps every event in memory, in causal order. Threads reserve entries under a lock,
/// so a recorded run is not lock-free.
///
/// Any thread may read it at any time, so the trace of a hung or interrupted run can be saved.
#[derive(Debug, Default)]
pub struct Recorder {
    entries: AppendOnlyVec<Entry>,
    /// Orders reservations, even for two events that only a relaxed access links. Without it, a
    /// push would also spin behind any thread that was descheduled during its own push.
    order_lock: Mutex<()>,
}

impl Recorder {
    /// Returns the events so far, in order. During a run it stops before the first entry that is
    /// still being logged, since any later event may be its effect.
    pub fn iter(&self) -> impl Iterator<Item = &Event> {
        self.entries.iter().map_while(OnceLock::get).flatten()
    }

    /// Returns a copy of [the events so far](Self::iter).
    pub fn events(&self) -> Vec<Event> {
        self.iter().cloned().collect()
    }

    /// Writes [the events so far](Self::iter) as the trace of a run on `machine`.
    ///
    /// # Errors
    /// Returns any write error of `out`.
    ///
    /// # Examples
    /// ```
    /// # use twinslot_runtime::{Recorder, Runtime, host};
    /// let (machine, recorder) = (host(None), Recorder::default());
    /// let mut trace = Vec::new();
    /// let save_mid_run = || recorder.write_trace(&machine, &mut trace).unwrap();
    /// Runtime::new(machine)?.run_with(&recorder, |tasks| tasks.submit(&[], save_mid_run))?;
    /// let trace = String::from_utf8(trace)?;
    /// assert!(trace.contains(r#""ev":"ack""#) && !trace.contains(r#""ev":"fin""#));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[cfg(feature = "trace")]
    pub fn write_trace(
        &self,
        machine: &twinslot_types::Machine,
        out: impl std::io::Write,
    ) -> std::io::Result<()> {
        let header = twinslot_trace::Header::from_machine(machine);
        twinslot_trace::write_trace(out, &header, self.iter())
    }
}

/// A reserved entry in a [`Recorder`]'s log. Dropping it unfilled cancels the reservation.
#[derive(Debug)]
pub struct ReservedEntry<'a>(&'a Entry);

impl Drop for ReservedEntry<'_> {
    fn drop(&mut self) {
        self.0.get_or_init(|| None);
    }
}

impl<'a> Sink for &'a Recorder {
    type Position = ReservedEntry<'a>;

    fn reserve(&self) -> ReservedEntry<'a> {
        let _guard = self.order_lock.lock();
        ReservedEntry(&self.entries[self.entries.push(OnceLock::new())])
    }

    fn fill(&self, entry: ReservedEntry<'a>, event: impl FnOnce() -> Event) {
        entry.0.get_or_init(|| Some(event()));
    }
}

#[cfg(test)]
mod tests {
    use twinslot_types::SchedulerId;

    use super::*;

    const LATER_EVENT: Event = Event::Arrive { thread: SchedulerId(0) };

    #[test]
    fn unfilled_entry_hides_later_events() {
        let recorder = &Recorder::default();
        let entry = recorder.reserve();
        recorder.emit(|| LATER_EVENT);
        assert_eq!(recorder.events(), []);
        recorder.fill(entry, || Event::Seal);
        assert_eq!(recorder.events(), [Event::Seal, LATER_EVENT]);
    }

    #[test]
    fn dropped_entry_does_not_hide_later_events() {
        let recorder = &Recorder::default();
        drop(recorder.reserve());
        recorder.emit(|| LATER_EVENT);
        assert_eq!(recorder.events(), [LATER_EVENT]);
    }
}
