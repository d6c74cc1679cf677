//! A long run needs no more memory than a short one. This is a separate test binary, so that no
//! other test allocates.

use std::collections::VecDeque;

use peak_alloc::PeakAlloc;
use twinslot_runtime::{Machine, Runtime};

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

#[test]
fn ten_million_tasks_use_under_one_megabyte() {
    let mut runtime = Runtime::new(Machine { window: 1_024, ..Machine::default() }).unwrap();
    let before = HEAP.current_usage();
    let run = runtime.run(|tasks| {
        let mut recent = VecDeque::new();
        for _ in 0..10_000_000 {
            let task = tasks.submit(recent.make_contiguous(), || ())?;
            recent.push_front(task);
            recent.truncate(2);
        }
        Ok(recent[0].id().0)
    });
    assert_eq!(run, Ok(9_999_999));
    assert!(HEAP.peak_usage() - before < 1 << 20, "{} bytes", HEAP.peak_usage() - before);
}
