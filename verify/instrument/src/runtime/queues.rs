//! The ready queue under test: the shipped one, or an alternative design.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use twinslot_runtime::protocol::inspect::LocationName;
use twinslot_runtime::protocol::platform::{
    Atomic, Cell, Cells, Cursor, Platform, QueueCells, QueueFull, Sink,
};
use twinslot_runtime::protocol::{Site, Task};
use twinslot_trace::{Event, Queue};

use crate::variant::QueueDesign;

pub(super) enum QueueUnderTest<P: Platform> {
    Cells(Cells<P>, QueueDesign),
    SequenceRing(SequenceRing<P>),
}

impl<P: Platform> QueueUnderTest<P> {
    pub fn new(platform: &P, design: QueueDesign, queue: Queue, capacity: u32) -> Self {
        match design {
            QueueDesign::SequenceRing => {
                Self::SequenceRing(SequenceRing::new(platform, queue, capacity))
            }
            _ => Self::Cells(Cells::new(platform, queue, capacity), design),
        }
    }
}

impl<P: Platform> QueueCells for QueueUnderTest<P> {
    fn push(&self, cursor: &mut Cursor, task: Task, sink: &impl Sink) -> Result<(), QueueFull> {
        match self {
            Self::Cells(cells, QueueDesign::DropsWhenFull) => _ = cells.push(cursor, task, sink),
            Self::Cells(cells, QueueDesign::SpinsWhenFull) => {
                while cells.push(cursor, task, sink).is_err() {}
            }
            Self::Cells(cells, _) => cells.push(cursor, task, sink)?,
            Self::SequenceRing(ring) => ring.push(task, sink)?,
        }
        Ok(())
    }

    fn pop(&self, cursor: &mut Cursor, has_moved: &mut bool) -> Option<Task> {
        match self {
            Self::Cells(cells, _) => cells.pop(cursor, has_moved),
            Self::SequenceRing(ring) => ring.pop(),
        }
    }

    fn has_entry(&self, cursor: &mut Cursor, has_moved: &mut bool) -> bool {
        match self {
            Self::Cells(cells, _) => cells.has_entry(cursor, has_moved),
            Self::SequenceRing(ring) => ring.is_filled(ring.head.load(Site::PopLoad, Relaxed)),
        }
    }

    fn list_entries(&self) -> Vec<Task> {
        match self {
            Self::Cells(cells, _) => cells.list_entries(),
            Self::SequenceRing(ring) => {
                let [head, tail] =
                    [&ring.head, &ring.tail].map(|end| end.load(Site::StallSnapshot, Relaxed));
                (head..tail)
                    .map(
                        |position| Task(ring.get_cell(position).1.read(Site::StallSnapshot) as u32),
                    )
                    .collect()
            }
        }
    }

    fn reset(&mut self) {
        unreachable!("an instrumented runtime is used for one run");
    }
}

/// The conventional bounded ring. An agent first claims a position, and then fills or frees its
/// cell.
pub(super) struct SequenceRing<P: Platform> {
    queue: Queue,
    head: P::Atomic32,
    tail: P::Atomic32,
    /// The sequence number is 2p while the cell waits for position p, and 2p + 1 while it holds it.
    cells: Vec<(P::Atomic32, P::Cell)>,
}

impl<P: Platform> SequenceRing<P> {
    fn new(platform: &P, queue: Queue, capacity: u32) -> Self {
        let location = |index| LocationName::QueueCell(queue, index);
        let cell = |index| {
            (
                platform.create_atomic32(location(index), 2 * index),
                platform.create_cell(location(index)),
            )
        };
        Self {
            queue,
            cells: (0..capacity).map(cell).collect(),
            head: platform.create_atomic32(location(capacity), 0),
            tail: platform.create_atomic32(location(capacity + 1), 0),
        }
    }

    fn get_cell(&self, position: u32) -> &(P::Atomic32, P::Cell) {
        &self.cells[position as usize % self.cells.len()]
    }

    fn is_filled(&self, position: u32) -> bool {
        self.get_cell(position).0.load(Site::PopLoad, Acquire) > 2 * position
    }

    fn push(&self, task: Task, sink: &impl Sink) -> Result<(), QueueFull> {
        let (mut position, queue) = (self.tail.load(Site::PushLoad, Relaxed), self.queue);
        loop {
            let (sequence, entry) = self.get_cell(position);
            if sequence.load(Site::PushLoad, Acquire) < 2 * position {
                sink.emit(|| Event::Full { task: task.into(), queue });
                return Err(QueueFull);
            }
            match self.tail.compare_exchange(
                Site::PushConfirm,
                position,
                position + 1,
                Relaxed,
                Relaxed,
            ) {
                Ok(_) => {
                    entry.write(Site::PushFill, task.0.into());
                    let logged = sink.reserve();
                    sequence.store(Site::PushFill, 2 * position + 1, Release);
                    sink.fill(logged, || Event::Push { task: task.into(), queue });
                    return Ok(());
                }
                Err(newer) => position = newer,
            }
        }
    }

    fn pop(&self) -> Option<Task> {
        let mut position = self.head.load(Site::PopLoad, Relaxed);
        while self.is_filled(position) {
            match self.head.compare_exchange(
                Site::PopTake,
                position,
                position + 1,
                Relaxed,
                Relaxed,
            ) {
                Ok(_) => {
                    let (sequence, entry) = self.get_cell(position);
                    let task = Task(entry.read(Site::PopLoad) as u32);
                    sequence.store(
                        Site::PopTake,
                        2 * (position + self.cells.len() as u32),
                        Release,
                    );
                    return Some(task);
                }
                Err(newer) => position = newer,
            }
        }
        None
    }
}
