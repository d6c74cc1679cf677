//! Without `caller_runs`, `submit` runs no user code on its caller's thread, which may hold a lock.

use std::cell::Cell;
use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use twinslot_runtime::{Definition, Job, Machine, RunError, Runtime, Shape, Threads, host};

const DEADLOCK_TIMEOUT: Duration = Duration::from_secs(120);

thread_local! {
    static IS_SUBMITTING: Cell<bool> = const { Cell::new(false) };
}

/// Counts calls, and those made inside the submitting closure.
#[derive(Default)]
struct CallCounter {
    total_count: AtomicU32,
    inline_count: AtomicU32,
}

impl CallCounter {
    fn record_call(&self) {
        // ORDERING: the end of the run publishes the counts.
        self.total_count.fetch_add(1, Relaxed);
        self.inline_count.fetch_add(IS_SUBMITTING.get().into(), Relaxed);
    }

    /// Returns the total and the inline count.
    fn get_counts(&self) -> (u32, u32) {
        // ORDERING: as in `record_call`.
        (self.total_count.load(Relaxed), self.inline_count.load(Relaxed))
    }
}

struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

fn create_runtime(thread_count: u32, window: u32) -> Runtime {
    Runtime::new(Machine { window, ..host(thread_count.try_into().ok()) }).unwrap()
}

fn run_with_timeout<T: Send + 'static>(test: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(test()));
    receiver.recv_timeout(DEADLOCK_TIMEOUT).expect("the test neither deadlocks nor panics")
}

/// Returns the counts for kernels, predicates and destructors, after `round_count` rounds of a
/// closure, a scoped job and a Definition.
fn count_calls(runtime: &mut Runtime, round_count: u32) -> [(u32, u32); 3] {
    let counters: [CallCounter; 3] = Default::default();
    let [kernels, predicates, destructors] = &counters;
    let create_job = || {
        let capture = OnDrop(|| destructors.record_call());
        Job::new(Shape::Aiv, |_| kernels.record_call()).only_if(move |_| {
            black_box(&capture);
            predicates.record_call();
            true
        })
    };
    let definition = Definition::record(|nodes| nodes.add(&[], create_job())).unwrap();
    let result = runtime.run(|tasks| {
        IS_SUBMITTING.set(true);
        let result = (0..round_count).try_for_each(|_| {
            tasks.submit(&[], || kernels.record_call())?;
            tasks.scope(|tasks| tasks.submit_job(&[], create_job()))?;
            tasks.submit_definition(&[], &definition, 0).map(drop)
        });
        IS_SUBMITTING.set(false);
        result
    });
    assert_eq!(result, Ok(()));
    counters.each_ref().map(CallCounter::get_counts)
}

#[test]
fn submit_runs_no_user_code_by_default() {
    let runtimes = [
        (create_runtime(1, 1), 300),
        (create_runtime(2, 4), 300),
        (create_runtime(1, 4).threads(Threads::PerAgent), 300),
        (Runtime::new(Machine { window: 4, ..Machine::a5() }).unwrap(), 300),
        (create_runtime(1, 16_384), 50_000),
        (create_runtime(2, 16_384), 50_000),
    ];
    for (mut runtime, round_count) in runtimes {
        let expected = [3, 2, 1].map(|calls_per_round| (calls_per_round * round_count, 0));
        assert_eq!(count_calls(&mut runtime, round_count), expected, "{runtime:?}");
    }
}

#[test]
fn caller_runs_allows_user_code_in_submit() {
    let mut runtime = create_runtime(2, 4_096).caller_runs(true);
    // The caller runs kernels only if it finds a scheduler that no worker has taken.
    let deadline = Instant::now() + DEADLOCK_TIMEOUT;
    while count_calls(&mut runtime, 10_000).iter().any(|&(_, inline_count)| inline_count == 0) {
        assert!(Instant::now() < deadline, "the caller never ran all three");
    }
}

#[test]
fn lock_held_across_blocked_submit_does_not_deadlock() {
    const WINDOW: u32 = 4_096;
    for thread_count in [1, 2].repeat(20) {
        let result = run_with_timeout(move || {
            let counter = Mutex::new(0);
            // With a backlog, the blocked worker could also hold the slots of finished tasks.
            let machine =
                Machine { window: WINDOW, backlog: 1, ..host(thread_count.try_into().ok()) };
            let result = Runtime::new(machine).unwrap().run(|tasks| {
                let _guard = counter.lock().unwrap();
                // The slots before the kernel that takes the lock are enough for the last tasks.
                (0..WINDOW + 8).try_for_each(|index| {
                    if index == WINDOW / 8 {
                        tasks.submit(&[], || *counter.lock().unwrap() += 1).map(drop)
                    } else {
                        tasks.submit(&[], || ()).map(drop)
                    }
                })
            });
            result.map(|()| counter.into_inner().unwrap())
        });
        assert_eq!(result, Ok(1));
    }
}

#[test]
fn predicate_can_take_lock_held_across_submit() {
    for is_enabled in [false, true] {
        let result = run_with_timeout(move || {
            let (flag, kernels) = (Mutex::new(!is_enabled), CallCounter::default());
            let job = Job::new(Shape::Aiv, |_| kernels.record_call());
            let result = create_runtime(1, 4).run(|tasks| {
                let mut guard = flag.lock().unwrap();
                tasks.submit_job(&[], job.only_if(|_| *flag.lock().unwrap()))?;
                *guard = is_enabled;
                Ok(())
            });
            result.map(|()| kernels.get_counts().0)
        });
        assert_eq!(result, Ok(is_enabled.into()));
    }
}

#[test]
fn destructor_can_take_lock_held_across_submit() {
    let result = run_with_timeout(|| {
        let counter = Mutex::new(0);
        let capture = OnDrop(|| *counter.lock().unwrap() += 1);
        let result = create_runtime(1, 1).run(|tasks| {
            let _guard = counter.lock().unwrap();
            tasks.submit_job(&[], Job::new(Shape::Aiv, move |_| _ = black_box(&capture)))?;
            tasks.submit(&[], || ())
        });
        result.map(|_| counter.into_inner().unwrap())
    });
    assert_eq!(result, Ok(1));
}

#[test]
fn worker_destructor_panic_reaches_caller() {
    let mut runtime = create_runtime(1, 1);
    let capture = OnDrop(|| resume_unwind(Box::new(7)));
    let run = AssertUnwindSafe(|| {
        runtime.run(|tasks| {
            tasks.submit_job(&[], Job::new(Shape::Aiv, move |_| _ = black_box(&capture)))?;
            (0..10).try_for_each(|_| tasks.submit(&[], || ()).map(drop))
        })
    });
    assert_eq!(catch_unwind(run).unwrap_err().downcast_ref(), Some(&7));
    assert!(runtime.run(|tasks| tasks.submit(&[], || ())).is_ok());
}

#[test]
fn on_stall_never_runs_inside_blocked_submit() {
    let (reports, (sender, rounds)) = (Arc::new(CallCounter::default()), mpsc::channel());
    let counter = Arc::clone(&reports);
    let mut runtime = create_runtime(1, 1).on_stall(Duration::from_micros(100), move |_| {
        counter.record_call();
        _ = sender.send(());
    });
    let result = runtime.run(|tasks| {
        IS_SUBMITTING.set(true);
        let (start_sender, start_receiver) = mpsc::channel();
        tasks.submit(&[], move || {
            start_sender.send(()).unwrap();
            rounds.iter().take(200).for_each(drop);
        })?;
        start_receiver.recv().unwrap();
        tasks.submit(&[], || ()).map(|_| IS_SUBMITTING.set(false))
    });
    let (total_count, inline_count) = reports.get_counts();
    assert_eq!((result, total_count >= 200, inline_count), (Ok(()), true, 0));
}

#[test]
fn timeout_ends_submit_deadlock_without_supervise() {
    let result = run_with_timeout(|| {
        let mutex = Mutex::new(());
        let runtime = create_runtime(1, 2).on_stall(Duration::MAX, drop);
        runtime.timeout(Duration::from_millis(50)).run(|tasks| {
            let _guard = mutex.lock().unwrap();
            (0..3).try_for_each(|_| tasks.submit(&[], || drop(mutex.lock())).map(drop))
        })
    });
    assert_eq!(result, Err(RunError::Stalled));
}
