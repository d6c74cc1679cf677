//! Compares the cells of a ready queue with a sequential bounded queue.

use std::collections::VecDeque;

use twinslot_runtime::Queue;
use twinslot_runtime::protocol::inspect::Site;
use twinslot_runtime::protocol::platform::{Cells, Cursor, NoopSink, QueueCells};
use twinslot_runtime::protocol::rules::Task;

use crate::counting_platform::CountingPlatform;

#[test]
fn separate_cursors_see_one_bounded_fifo() {
    const STEP_COUNT: u32 = 9;
    for capacity in 1..=3 {
        // Each step is two bits: which cursor, and whether it pushes or pops.
        for script in (0..1_u32 << (2 * STEP_COUNT)).step_by(61) {
            let cells = Cells::new(&CountingPlatform::default(), Queue::Aiv, capacity);
            let (mut cursors, mut expected) = ([Cursor::default(); 2], VecDeque::new());
            for step in 0..STEP_COUNT {
                let cursor = &mut cursors[(script >> (2 * step) & 1) as usize];
                if script >> (2 * step) & 2 == 0 {
                    let fits = expected.len() < capacity as usize;
                    assert_eq!(cells.push(cursor, Task(step), &NoopSink).is_ok(), fits);
                    expected.extend(fits.then_some(Task(step)));
                } else {
                    assert_eq!(cells.pop(cursor, &mut false), expected.pop_front());
                }
                let mut entries = cells.list_entries();
                entries.sort_by_key(|task| task.0);
                assert_eq!(expected, entries);
            }
        }
    }
}

#[test]
fn stale_cursor_catches_up_within_one_lap() {
    const CAPACITY: u32 = 4;
    let platform = CountingPlatform::default();
    let (cells, mut cursor) = (Cells::new(&platform, Queue::Aiv, CAPACITY), Cursor::default());
    for task in (0..100 * CAPACITY).map(Task) {
        cells.push(&mut cursor, task, &NoopSink).unwrap();
        assert_eq!(cells.pop(&mut cursor, &mut false), Some(task));
    }
    assert_eq!(
        platform.take_counts().get(&Site::PushConfirm),
        None,
        "the queue must never appear full"
    );
    cells.push(&mut Cursor::default(), Task(7), &NoopSink).unwrap();
    assert_eq!(cells.pop(&mut Cursor::default(), &mut false), Some(Task(7)));
    let accesses = platform.take_counts();
    assert_eq!([Site::PushLoad, Site::PopLoad].map(|site| accesses[&site]), [CAPACITY + 1; 2]);
}
