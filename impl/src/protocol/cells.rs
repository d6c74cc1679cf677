//! The cells of one ready queue: a bounded, lock-free, multi-producer multi-consumer FIFO.
//!
//! A cell is one word, so one compare-and-swap both claims and fills it, or claims and empties it.
//! No cell is ever half-written, so no agent can block another.
//!
//! There is no shared head or tail. Entries take positions 0, 1, 2..., and position p is cell p mod
//! n in lap p / n. A cell's *turn* counts its changes: it is 2 x lap while the cell is empty in
//! that lap, and one more while it is full. Each agent keeps its own [`Cursor`], and skips the
//! positions that other agents have used.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use twinslot_types::{Event, Queue};

use super::environment::emit_if;
use super::{Atomic, LocationName, Platform, Sink, Site, Task, pack, unpack};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Position {
    lap: u32,
    cell: u32,
}

/// One agent's next positions in a queue. Every position before `push` has been filled, and every
/// one before `pop` emptied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cursor {
    push: Position,
    pop: Position,
}

/// At some instant during the push, every cell held an entry.
#[derive(Debug)]
pub struct QueueFull;

/// The bounded part of a ready queue. Production uses [`Cells`]; a checker may substitute another.
pub trait QueueCells {
    /// Appends `task` and logs `push` to `sink`, or logs `full`.
    ///
    /// # Errors
    /// The queue is full.
    fn push(&self, cursor: &mut Cursor, task: Task, sink: &impl Sink) -> Result<(), QueueFull>;

    /// Removes and returns the oldest entry. Sets `has_moved` if it changes `cursor`.
    fn pop(&self, cursor: &mut Cursor, has_moved: &mut bool) -> Option<Task>;

    /// Returns whether a pop might find an entry. Sets `has_moved` as a pop does.
    fn has_entry(&self, cursor: &mut Cursor, has_moved: &mut bool) -> bool;

    /// Returns the entries, for the stall report.
    fn list_entries(&self) -> Vec<Task>;

    /// Restores the initial, empty state.
    fn reset(&mut self);
}

/// Cells of one word each, with no shared head or tail.
pub struct Cells<P: Platform> {
    queue: Queue,
    cells: Box<[P::Atomic64]>,
}

impl<P: Platform> Cells<P> {
    /// Creates `capacity` empty cells for `queue`.
    pub fn new(platform: &P, queue: Queue, capacity: u32) -> Self {
        let cells = (0..capacity)
            .map(|index| platform.create_atomic64(LocationName::QueueCell(queue, index), 0));
        Self { queue, cells: cells.collect() }
    }

    /// Returns the cell of `position`, and the turn at which it is empty for that position.
    #[inline]
    fn locate_cell(&self, position: Position) -> (&P::Atomic64, u32) {
        (&self.cells[position.cell as usize], 2 * position.lap)
    }

    /// Returns the position after the one that the cell of `position` held at `turn`.
    #[inline]
    fn next_position(&self, position: Position, turn: u32) -> Position {
        match (turn / 2, position.cell + 1) {
            (lap, cell) if cell as usize == self.cells.len() => Position { lap: lap + 1, cell: 0 },
            (lap, cell) => Position { lap, cell },
        }
    }

    /// Skips the positions that other agents have emptied, and returns the first full cell's word.
    #[inline(always)]
    fn peek_entry(&self, cursor: &mut Cursor, has_moved: &mut bool) -> Option<u64> {
        loop {
            let (cell, empty) = self.locate_cell(cursor.pop);
            // ORDERING: pairs with `PushFill` and `PopTake`.
            let word = cell.load(Site::PopLoad, Acquire);
            match unpack(word).0 {
                turn if turn <= empty => return None,
                turn if turn == empty + 1 => return Some(word),
                // This position is emptied, and so is any that the cell has held since.
                turn => (cursor.pop, *has_moved) = (self.next_position(cursor.pop, turn - 2), true),
            }
        }
    }
}

impl<P: Platform> QueueCells for Cells<P> {
    #[inline(always)]
    fn push(&self, cursor: &mut Cursor, task: Task, sink: &impl Sink) -> Result<(), QueueFull> {
        cursor.push = cursor.push.max(cursor.pop);
        loop {
            let (cell, empty) = self.locate_cell(cursor.push);
            // ORDERING: pairs with `PushFill` and `PopTake`, so that `PushConfirm` cannot be
            // reordered before this load, and read the cell as it was before the steps that this
            // load observed.
            let mut word = cell.load(Site::PushLoad, Acquire);

            // The cell holds the previous lap's entry, so the queue is full, unless the load was
            // stale.
            // ORDERING: none is needed, but only a read-modify-write is sure to read the newest
            // value.
            let appears_full = unpack(word).0 < empty;
            let is_still_full = || {
                word = cell.fetch_add(Site::PushConfirm, 0, Relaxed);
                unpack(word).0 < empty
            };
            let event = || Event::Full { task: task.into(), queue: self.queue };
            if appears_full && emit_if(sink, is_still_full, event) {
                return Err(QueueFull);
            }

            if unpack(word).0 == empty {
                let filled = pack(empty + 1, task.0);
                // ORDERING: pairs with `PopLoad`, and publishes all that the task may read. A
                // failure acts as a `PushLoad`.
                let fill = || {
                    cell.compare_exchange(Site::PushFill, word, filled, Release, Acquire).is_ok()
                };
                let is_pushed =
                    emit_if(sink, fill, || Event::Push { task: task.into(), queue: self.queue });
                // The position is filled, whichever agent won.
                cursor.push = self.next_position(cursor.push, empty);
                if is_pushed {
                    return Ok(());
                }
            } else {
                cursor.push = self.next_position(cursor.push, unpack(word).0 - 1);
            }
        }
    }

    #[inline(always)]
    fn pop(&self, cursor: &mut Cursor, has_moved: &mut bool) -> Option<Task> {
        loop {
            let word = self.peek_entry(cursor, has_moved)?;
            let (cell, empty) = self.locate_cell(cursor.pop);
            // ORDERING: pairs with `PushLoad` and `PopLoad`. An agent that skips laps because it
            // sees this cell emptied must not then see an earlier one full.
            let taken =
                cell.compare_exchange(Site::PopTake, word, pack(empty + 2, 0), Release, Relaxed);
            // The position is emptied, whichever agent won.
            (cursor.pop, *has_moved) = (self.next_position(cursor.pop, empty), true);
            if taken.is_ok() {
                return Some(Task(unpack(word).1));
            }
        }
    }

    fn has_entry(&self, cursor: &mut Cursor, has_moved: &mut bool) -> bool {
        self.peek_entry(cursor, has_moved).is_some()
    }

    fn list_entries(&self) -> Vec<Task> {
        // ORDERING: a snapshot is exact only while no agent is running.
        let words = self.cells.iter().map(|cell| unpack(cell.load(Site::StallSnapshot, Relaxed)));
        words.filter(|(turn, _)| turn % 2 == 1).map(|(_, task)| Task(task)).collect()
    }

    /// Cells are first filled in order, so the used ones come first.
    fn reset(&mut self) {
        // ORDERING: the run is over.
        let used = self.cells.iter().take_while(|cell| cell.load(Site::Reset, Relaxed) != 0);
        used.for_each(|cell| cell.store(Site::Reset, 0, Relaxed));
    }
}
