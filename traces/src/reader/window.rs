//! Streams the entries of a `dense_seq` trace in `seq` order. An entry is buffered only while a
//! lower `seq` is missing.

use std::collections::VecDeque;

use super::parse::Entry;
use super::{ReadError, Truncation};

/// The maximum distance from the first missing `seq` to a buffered one. A full window takes about
/// 400 MB.
pub const WINDOW_LENGTH: u64 = 1 << 22;

/// A bounded buffer that releases entries in `seq` order.
pub struct ReorderWindow {
    length: u64,
    next_seq: u64,
    /// Element `i` is the entry whose `seq` is `next_seq + i`. The last element is never `None`.
    slots: VecDeque<Option<Entry>>,
    /// Once an entry has fallen outside the window, the number of events that were discarded.
    discarded_count: Option<u64>,
}

impl ReorderWindow {
    pub fn new(length: u64) -> Self {
        Self { length, next_seq: 0, slots: VecDeque::new(), discarded_count: None }
    }

    /// Removes the next entry in order, if it is buffered.
    #[inline]
    pub fn pop_entry(&mut self) -> Option<Entry> {
        let entry = self.slots.pop_front_if(|slot| slot.is_some())?;
        self.next_seq += 1;
        entry
    }

    /// Returns `entry` if it is the next in order, and otherwise buffers it. Call this only when
    /// [`Self::pop_entry`] returns `None`.
    #[inline]
    pub fn push_entry(&mut self, entry: Entry) -> Result<Option<Entry>, ReadError> {
        if entry.seq == self.next_seq && self.discarded_count.is_none() {
            self.slots.pop_front();
            self.next_seq += 1;
            return Ok(Some(entry));
        }
        self.buffer_entry(entry).map(|()| None)
    }

    fn buffer_entry(&mut self, entry: Entry) -> Result<(), ReadError> {
        let Entry { line, seq, .. } = entry;
        let Some(offset) = seq.checked_sub(self.next_seq) else {
            let cause = format!("`seq` {seq} is also on an earlier line");
            return Err(ReadError::InvalidLine { line, cause });
        };
        if offset >= self.length || self.discarded_count.is_some() {
            self.discarded_count = Some(self.count_skipped() + u64::from(entry.event.is_some()));
            self.slots = VecDeque::new();
            return Ok(());
        }
        let index = offset as usize;
        if index >= self.slots.len() {
            self.slots.resize_with(index + 1, || None);
        }
        match self.slots[index].replace(entry) {
            None => Ok(()),
            Some(first) => {
                let cause = format!("`seq` {seq} is also on line {}", first.line);
                Err(ReadError::InvalidLine { line, cause })
            }
        }
    }

    fn count_skipped(&self) -> u64 {
        let buffered_events = self.slots.iter().flatten().filter(|entry| entry.event.is_some());
        self.discarded_count.unwrap_or(0) + buffered_events.count() as u64
    }

    /// At the end of the file, returns the gap that remains and the number of events after it.
    pub fn find_gap(&self) -> Option<(Truncation, u64)> {
        let truncation = match self.discarded_count {
            Some(_) => Truncation::AtLateSeq(self.next_seq),
            None if self.slots.is_empty() => return None,
            None => Truncation::AtMissingSeq(self.next_seq),
        };
        Some((truncation, self.count_skipped()))
    }
}

#[cfg(test)]
mod tests {
    use twinslot_types::Event;

    use super::*;

    /// Returns the `seq` of each entry that a window of length 3 yields, and the remaining gap.
    fn reorder_entries(seqs: &[u64]) -> (Vec<u64>, Option<(Truncation, u64)>) {
        let (mut window, mut ordered) = (ReorderWindow::new(3), Vec::new());
        for &seq in seqs {
            let entry = Entry { line: 0, seq, ns: None, event: Some(Event::Seal) };
            ordered.extend(window.push_entry(entry).unwrap().map(|entry| entry.seq));
            ordered.extend(std::iter::from_fn(|| window.pop_entry()).map(|entry| entry.seq));
            assert!(window.slots.len() <= 3);
        }
        (ordered, window.find_gap())
    }

    #[test]
    fn entries_inside_window_are_reordered() {
        assert_eq!(reorder_entries(&[2, 1, 0, 5, 3, 4]), (vec![0, 1, 2, 3, 4, 5], None));
    }

    #[test]
    fn entry_outside_window_truncates_at_gap() {
        assert_eq!(
            reorder_entries(&[0, 2, 4, 1, 3]),
            (vec![0], Some((Truncation::AtLateSeq(1), 4)))
        );
        assert_eq!(reorder_entries(&[u64::MAX]), (vec![], Some((Truncation::AtLateSeq(0), 1))));
    }
}
