//! Sorts the entries of a trace by `seq`. Only their keys are sorted, because moving an entry costs
//! more than parsing it.

use std::vec::IntoIter;

use twinslot_types::Event;

use super::ReadError;
use super::parse::Entry;

/// The maximum number of events in a trace that must be sorted. They take about 6 GB.
pub const SEQ_EVENTS_MAX: usize = 50_000_000;

/// An entry's `seq`, and its location in the [`EntryStore`].
#[derive(Clone, Copy)]
struct SortKey {
    seq: u64,
    batch: u32,
    index: u32,
}

/// Each batch, with the number of lines before it.
#[derive(Default)]
struct EntryStore(Vec<(u64, IntoIter<Entry>)>);

impl EntryStore {
    fn get_entry(&self, key: SortKey) -> &Entry {
        &self.0[key.batch as usize].1.as_slice()[key.index as usize]
    }

    fn get_line(&self, key: SortKey) -> u64 {
        self.0[key.batch as usize].0 + self.get_entry(key).line
    }
}

/// The entries of a trace, while they are being collected.
pub struct UnsortedEntries {
    store: EntryStore,
    keys: Vec<SortKey>,
    has_end: bool,
    events_max: usize,
}

impl UnsortedEntries {
    pub fn new(events_max: usize) -> Self {
        Self { store: EntryStore::default(), keys: Vec::new(), has_end: false, events_max }
    }

    pub fn add_batch(
        &mut self,
        lines_before: u64,
        entries: IntoIter<Entry>,
    ) -> Result<(), ReadError> {
        let (batch, max_count) = (self.store.0.len() as u32, self.events_max);
        if let Some(first_excess) = entries.as_slice().get(max_count - self.keys.len()) {
            return Err(ReadError::InvalidLine {
                line: lines_before + first_excess.line,
                cause: format!(
                    "a trace in `seq` order has a limit of {max_count} events; one in line order has none"
                ),
            });
        }
        for (index, entry) in (0..).zip(entries.as_slice()) {
            self.keys.push(SortKey { seq: entry.seq, batch, index });
            self.has_end |= matches!(entry.event, Some(Event::End { .. }));
        }
        if entries.len() > 0 {
            self.store.0.push((lines_before, entries));
        }
        Ok(())
    }

    pub fn has_end(&self) -> bool {
        self.has_end
    }

    pub fn sort(self) -> Result<SortedEntries, ReadError> {
        let Self { store, mut keys, .. } = self;
        // The stable sort merges already sorted runs, such as each thread's buffer.
        keys.sort_by_key(|key| key.seq);
        if let Some(&[first, second]) = keys.array_windows().find(|[a, b]| a.seq == b.seq) {
            return Err(ReadError::InvalidLine {
                line: store.get_line(second),
                cause: format!("`seq` {} is also on line {}", first.seq, store.get_line(first)),
            });
        }
        Ok(SortedEntries { store, keys, next_index: 0 })
    }
}

/// The entries of a trace, in `seq` order.
pub struct SortedEntries {
    store: EntryStore,
    keys: Vec<SortKey>,
    next_index: usize,
}

impl SortedEntries {
    /// If a `seq` is missing, drops the entries after it. Returns that `seq` and the number of
    /// dropped events.
    pub fn stop_at_gap(&mut self) -> Option<(u64, u64)> {
        let gap = (0..).zip(&self.keys).position(|(seq, key)| key.seq != seq)?;
        let dropped_events =
            self.keys.drain(gap..).filter(|&key| self.store.get_entry(key).event.is_some());
        Some((gap as u64, dropped_events.count() as u64))
    }

    #[inline]
    pub fn pop_entry(&mut self) -> Option<Entry> {
        let &SortKey { batch, index, .. } = self.keys.get(self.next_index)?;
        self.next_index += 1;
        let (lines_before, entries) = &mut self.store.0[batch as usize];
        let entry = &mut entries.as_mut_slice()[index as usize];
        let event = entry.event.take();
        Some(Entry { line: *lines_before + entry.line, event, ..*entry })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn first_event_over_limit_is_rejected() {
        let create_batch = || {
            let entry = |line| Entry { line, seq: line, ns: None, event: Some(Event::Seal) };
            vec![entry(1), entry(2)].into_iter()
        };
        let mut unsorted = UnsortedEntries::new(3);
        unsorted.add_batch(1, create_batch()).unwrap();
        let error = unsorted.add_batch(3, create_batch()).unwrap_err().to_string();
        assert!(error.starts_with("line 5: a trace in `seq` order has a limit of 3 "), "{error}");
    }
}
