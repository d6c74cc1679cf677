//! Tests of `Runtime` with closures on real threads.

use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

use twinslot_runtime::protocol::platform::Sink;
use twinslot_runtime::{
    Handle, Job, Machine, OnFull, RunError, Runtime, Shape, Submitter, TaskId, Threads, host,
};
use twinslot_types::Event;

fn list_runtimes(window: u32) -> [Runtime; 2] {
    let machine = Machine { clusters: 2, schedulers: 2, window, ..Machine::default() };
    [Threads::PerAgent, Threads::PerScheduler]
        .map(|threads| Runtime::new(machine).unwrap().threads(threads))
}

fn submit_empty_tasks(
    tasks: &mut Submitter<'_, '_, impl Sink>,
    deps: &[Handle],
    count: u32,
) -> Result<(), RunError> {
    (0..count).try_for_each(|_| tasks.submit(deps, || ()).map(drop))
}

/// Runs a producer that makes `consumer_count` consumers ready at once.
fn run_fork(runtime: &mut Runtime, consumer_count: u32) -> Result<(), RunError> {
    let (sender, receiver) = mpsc::channel::<()>();
    runtime.run(move |tasks| {
        let _unblock_guard = sender;
        let producer = tasks.submit(&[], move || assert!(receiver.recv().is_err()))?;
        submit_empty_tasks(tasks, &[producer], consumer_count)
    })
}

#[test]
fn tasks_see_producer_output_with_any_window() {
    for mut runtime in [1, 3, 1_024].into_iter().flat_map(list_runtimes) {
        let fibonacci: Vec<_> = (0..90).map(|_| AtomicU64::new(0)).collect();
        let run = runtime.run(|tasks| {
            let mut ids = Vec::new();
            for (n, output) in fibonacci.iter().enumerate() {
                let from = n.saturating_sub(2);
                let inputs = &fibonacci[from..n];
                let sum = || inputs.iter().map(|input| input.load(Relaxed)).sum::<u64>();
                let kernel = move || output.store(sum().max(1), Relaxed);
                ids.push(tasks.submit(&ids[from..], kernel)?);
            }
            Ok(ids.len())
        });
        assert_eq!((run, fibonacci[89].load(Relaxed)), (Ok(90), 2_880_067_194_370_816_120));
    }
}

#[test]
fn tasks_run_during_submission() {
    for mut runtime in list_runtimes(8) {
        let (sender, receiver) = mpsc::channel();
        let run = runtime.run(|tasks| {
            tasks.submit(&[], move || sender.send(42).unwrap())?;
            Ok(receiver.recv().unwrap())
        });
        assert_eq!(run, Ok(42));
    }
}

#[test]
fn kernel_panic_fails_run_and_drops_consumers() {
    for mut runtime in list_runtimes(2) {
        let ran = Arc::new(AtomicBool::new(false));
        let run = runtime.run(|tasks| {
            let mut last = tasks.submit(&[], || resume_unwind(Box::new(())))?;
            for _ in 0..10 {
                let ran = Arc::clone(&ran);
                last = tasks.submit(&[last], move || ran.store(true, Relaxed))?;
            }
            Ok(())
        });
        assert_eq!(run, Err(RunError::KernelPanicked(TaskId(0))));
        assert!(!Arc::into_inner(ran).expect("every closure is dropped").into_inner());
    }
}

#[test]
fn runtime_is_reusable_after_orchestrator_error_or_panic() {
    for mut runtime in list_runtimes(8) {
        let foreign = runtime.run(|tasks| tasks.submit(&[], || ())).unwrap();
        let result =
            runtime.run(|tasks| tasks.submit(&[], || ()).and(tasks.submit(&[foreign], || ())));
        assert_eq!(result, Err(RunError::ForeignHandle(TaskId(0))));
        let panic =
            catch_unwind(AssertUnwindSafe(|| runtime.run::<()>(|_| resume_unwind(Box::new(7)))))
                .unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&7));
        assert_eq!(runtime.run(|tasks| tasks.submit(&[], || ())).map(Handle::id), Ok(TaskId(0)));
    }
}

#[test]
fn oversized_machine_is_rejected() {
    let error = Runtime::new(Machine { clusters: 200, ..Machine::default() }).unwrap_err();
    assert_eq!(error.to_string(), "`cores per scheduler` is 200, outside its limit of 1 to 128");
}

#[test]
fn small_queue_spills_without_losing_tasks() {
    let machine = Machine { clusters: 2, schedulers: 2, queue_slots: 8, ..Machine::default() };
    let run_counts: Vec<_> = (0..100_000).map(|_| AtomicU64::new(0)).collect();
    let run = Runtime::new(machine).unwrap().run(|tasks| {
        run_counts
            .iter()
            .try_for_each(|count| tasks.submit(&[], || _ = count.fetch_add(1, Relaxed)).map(drop))
    });
    assert!(run.is_ok() && run_counts.iter().all(|count| count.load(Relaxed) == 1));
}

#[test]
fn non_spilling_queue_overflows_past_capacity() {
    let machine = Machine { queue_slots: 3, on_full: OnFull::Fail, ..Machine::default() };
    for (consumer_count, expected) in [(3, Ok(())), (5, Err(RunError::QueueOverflow))] {
        assert_eq!(run_fork(&mut Runtime::new(machine).unwrap(), consumer_count), expected);
    }
}

#[test]
fn scope_depth_selects_ring() {
    let mut runtime = Runtime::new(Machine { rings: 2, ..Machine::default() }).unwrap();
    let ids = runtime.run(|tasks| {
        let outside = tasks.submit(&[], || ())?;
        let (inner, deep) = tasks.scope(|tasks| {
            (tasks.submit(&[outside], || ()), tasks.scope(|tasks| tasks.submit(&[], || ())))
        });
        Ok([outside, inner?, deep?].map(|handle| handle.id().0))
    });
    assert_eq!(ids, Ok([0, 1 << 32, 1 << 32 | 1]));
}

#[test]
fn scope_deadlock_fails_run_even_if_ignored() {
    for mut runtime in list_runtimes(1) {
        let run = runtime.run(|tasks| {
            Ok(tasks.scope(|tasks| [(); 2].map(|()| tasks.submit(&[], || ()).is_ok())))
        });
        assert_eq!(run, Err(RunError::ScopeDeadlock));
    }
}

#[test]
fn closures_are_dropped_before_run_returns() {
    for (mut runtime, cancel_index) in
        [0, 40, 100].into_iter().flat_map(|index| list_runtimes(16).map(|runtime| (runtime, index)))
    {
        let token = Arc::new(());
        let run = runtime.run(|tasks| {
            (0..100).try_for_each(|index| {
                if index == cancel_index {
                    tasks.cancel();
                }
                let token = Arc::clone(&token);
                match index % 3 {
                    0 => tasks.submit(&[], move || drop(token)),
                    1 => {
                        let large_capture = [index; 32];
                        tasks.submit(&[], move || drop((token, large_capture)))
                    }
                    _ => {
                        let job = Job::new(Shape::Aiv, move |_| _ = black_box(&token));
                        tasks.submit_job(&[], job.blocks(2))
                    }
                }
                .map(drop)
            })
        });
        assert_eq!((run.is_ok(), Arc::strong_count(&token)), (cancel_index == 100, 1));
    }
}

/// procfs shows whether a thread is blocked, so the test needs no timing.
#[cfg(target_os = "linux")]
#[test]
fn idle_thread_parks_and_new_task_unparks_it() {
    for mut runtime in list_runtimes(8) {
        let (sender, receiver) = mpsc::channel();
        let run = runtime.run(|tasks| {
            for _ in 0..20 {
                let sender = sender.clone();
                tasks.submit(&[], move || {
                    sender.send(std::fs::canonicalize("/proc/thread-self/stat").unwrap()).unwrap()
                })?;
                let stat = receiver.recv().unwrap();
                while !std::fs::read_to_string(&stat).unwrap().contains(") S ") {
                    std::thread::yield_now();
                }
            }
            Ok(())
        });
        assert_eq!(run, Ok(()));
    }
}

#[test]
fn host_tasks_do_not_wait_behind_slow_kernel() {
    let (sender, receiver) = mpsc::channel();
    let run = Runtime::new(host(2.try_into().ok())).unwrap().run(|tasks| {
        // It ends only after all the others have, so any task queued behind it would deadlock.
        tasks.submit(&[], move || assert_eq!(receiver.iter().take(100).count(), 100))?;
        std::iter::repeat_n(sender, 100)
            .try_for_each(|sender| tasks.submit(&[], move || sender.send(()).unwrap()).map(drop))
    });
    assert_eq!(run, Ok(()));
}

#[test]
fn scope_ends_when_body_panics() {
    let run = list_runtimes(2)[1].run(|tasks| {
        let panicking = AssertUnwindSafe(|| tasks.scope(|_| resume_unwind(Box::new(()))));
        assert!(catch_unwind::<_, ()>(panicking).is_err());
        submit_empty_tasks(tasks, &[], 10)
    });
    assert_eq!(run, Ok(()));
}

#[test]
fn sink_panic_reaches_caller_and_runtime_is_reusable() {
    struct PanickingSink;
    impl Sink for PanickingSink {
        type Position = ();
        fn reserve(&self) {}
        fn fill(&self, (): (), event: impl FnOnce() -> Event) {
            if matches!(event(), Event::Fin { .. }) {
                resume_unwind(Box::new(7));
            }
        }
    }
    for mut runtime in list_runtimes(2) {
        let run = || runtime.run_with(PanickingSink, |tasks| submit_empty_tasks(tasks, &[], 9));
        assert_eq!(catch_unwind(AssertUnwindSafe(run)).unwrap_err().downcast_ref(), Some(&7));
        assert!(runtime.run(|tasks| tasks.submit(&[], || ())).is_ok());
    }
}

#[test]
fn kernel_can_run_nested_runtime() {
    let count = AtomicU64::new(0);
    let increment = || _ = count.fetch_add(1, Relaxed);
    let inner = || Runtime::new(host(None)).unwrap().run(|tasks| tasks.submit(&[], increment));
    let run = list_runtimes(8)[1]
        .run(|tasks| (0..4).try_for_each(|_| tasks.submit(&[], || _ = inner().unwrap()).map(drop)));
    assert_eq!((run, count.into_inner()), (Ok(()), 4));
}

#[test]
fn host_slots_are_released_during_slow_kernel() {
    let (sender, receiver) = mpsc::channel();
    let (start_sender, start_receiver) = mpsc::channel();
    let run =
        Runtime::new(Machine { window: 8, ..host(2.try_into().ok()) }).unwrap().run(|tasks| {
            let first = tasks.submit(&[], || ())?;
            let last = (0..6).try_fold(first, |last, _| tasks.submit(&[last], || ()))?;
            tasks.submit(&[last], move || {
                start_sender.send(()).map(|()| receiver.recv().unwrap()).unwrap()
            })?;
            start_receiver.recv().unwrap();
            tasks.submit(&[], move || sender.send(()).unwrap())
        });
    assert!(run.is_ok());
}

#[test]
fn destructor_panic_does_not_leak_other_closures() {
    struct PanicOnDrop;
    impl Drop for PanicOnDrop {
        fn drop(&mut self) {
            resume_unwind(Box::new(()));
        }
    }
    let (token, mut runtime) = (Arc::new(()), Runtime::new(host(None)).unwrap());
    let (panic_on_drop, held) = (PanicOnDrop, Arc::clone(&token));
    let run = AssertUnwindSafe(|| {
        runtime.run(|tasks| {
            tasks.submit_job(&[], Job::new(Shape::Aiv, move |_| _ = black_box(&panic_on_drop)))?;
            tasks.scope(|tasks| {
                tasks.submit_job(&[], Job::new(Shape::Aiv, move |_| _ = black_box(&held)))
            })
        })
    });
    assert_eq!((catch_unwind(run).is_err(), Arc::strong_count(&token)), (true, 1));
}

#[test]
fn host_machine_is_serial_with_cluster_per_thread() {
    let Machine { clusters, schedulers, slots, serial, .. } = host(3.try_into().ok());
    assert_eq!((clusters, schedulers, slots, serial), (3, 3, 1, true));
}

#[test]
fn debug_output_shows_threads_and_backlog() {
    let runtime = Runtime::new(Machine { window: 128, ..host(None) }).unwrap();
    let text = format!("{:?}", runtime.threads(Threads::PerAgent));
    assert!(text.contains("backlog: 2,") && text.contains("threads: PerAgent"), "{text}");
}

#[test]
fn sized_for_resizes_queues_after_run() {
    let machine = Machine { on_full: OnFull::Fail, ..Machine::default() };
    let mut runtime = Runtime::new(machine).unwrap();
    assert_eq!(run_fork(&mut runtime, 5), Ok(()));
    assert_eq!(run_fork(&mut runtime.sized_for([1; 9]), 5), Err(RunError::QueueOverflow));
}

#[test]
#[cfg(feature = "trace")]
fn cancelled_run_returns_error_and_writes_trace() {
    let (machine, recorder, mut trace) =
        (Machine::default(), twinslot_runtime::Recorder::default(), Vec::new());
    let run = Runtime::new(machine).unwrap().run_with(&recorder, |tasks| {
        tasks.cancel();
        Ok(())
    });
    assert_eq!(run, Err(RunError::Cancelled));
    recorder.write_trace(&machine, &mut trace).unwrap();
    let trace = String::from_utf8(trace).unwrap();
    assert_eq!(trace.lines().count(), 1 + recorder.events().len());
    assert!(trace.contains(r#""code":111"#), "{trace}");
}
