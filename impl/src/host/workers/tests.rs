//! The test thread runs each worker's function itself, so no test depends on a schedule.

use std::sync::Arc;

use twinslot_types::{Machine, code};

use super::*;
use crate::host::fixture::{Run, create_config, create_run, list_empty_kernels, submit_tasks};
use crate::host::watchdog::WatchdogConfig;
use crate::protocol::platform::NoopSink;

type Workers<'run> = WorkerGroup<'run, 'static, NoopSink>;

const WINDOW: u32 = 64;

fn create_small_run() -> Run {
    create_run(Machine { window: WINDOW, ..Machine::default() })
}

fn create_workers<'a>(run: &'a Run, config: &'a WatchdogConfig) -> Workers<'a> {
    WorkerGroup::new(run, Threads::PerScheduler, Watchdog::new(config), &run.environment().pool)
}

fn count_completed(run: &Run) -> u32 {
    run.environment().progress.total_count()
}

#[test]
fn worker_only_polls_watchdog_when_stopped_or_without_group() {
    let (run, config) = (create_small_run(), WatchdogConfig::default());
    submit_tasks(&run, list_empty_kernels(3)).seal(&run);
    let (stopped, active) = (create_workers(&run, &config), create_workers(&run, &config));
    let poll_interval = active.watchdog.poll_interval();
    drop(stopped.start_workers());
    assert_eq!((stopped.run_worker(), count_completed(&run)), (poll_interval, 0));
    assert_eq!((active.run_worker(), count_completed(&run)), (Duration::ZERO, 3));
    assert_eq!((active.run_worker(), active.is_stopping()), (poll_interval, false));
}

/// Polls until it has observed the other thread's throughput `STANDBYS_PER_TRY` times.
#[test]
fn standby_worker_retries_periodically_beside_fast_peer() {
    let (run, config) = (create_small_run(), WatchdogConfig::default());
    let workers = create_workers(&run, &config);
    let timeouts = thread::scope(|scope| {
        let _shutdown_guard = ShutdownGuard(&workers);
        scope.spawn(|| {
            while !workers.is_stopping.load(Relaxed) {
                run.environment().progress.record_progress(None);
            }
        });
        let mut timeouts = Vec::new();
        while timeouts.len() < STANDBYS_PER_TRY as usize {
            *lock(&workers.free_groups) = vec![AgentGroup::default()];
            let timeout = workers.run_or_stand_by();
            timeouts.resize(workers.standby_count.load(Relaxed) as usize, timeout);
        }
        timeouts
    });
    let (last, others) = timeouts.split_last().unwrap();
    assert!(last.is_zero() && others.iter().all(|&it| it == STANDBY_INTERVAL), "{timeouts:?}");
}

#[test]
fn unpinned_worker_yields_group_to_fast_peer() {
    for (is_peer_fast, is_pinned, is_yielding) in
        [(false, false, false), (true, false, true), (true, true, false)]
    {
        let (run, config) = (Arc::new(create_small_run()), WatchdogConfig::default());
        let weak_run = Arc::downgrade(&run);
        let kernels = (0..WINDOW).map(|task| {
            let run = weak_run.clone();
            move || {
                let run = run.upgrade().unwrap();
                if task == 0 && is_peer_fast {
                    (0..2).for_each(|agent| run.environment().progress.record_burst(agent));
                }
            }
        });
        submit_tasks(&run, kernels).seal(&run);
        let workers = WorkerGroup { is_pinned, ..create_workers(&run, &config) };
        let timeout = workers.run_worker();
        let free_groups: Vec<_> =
            lock(&workers.free_groups).iter().map(AgentGroup::is_quiescent).collect();
        assert_eq!(timeout, if is_yielding { STANDBY_INTERVAL } else { Duration::ZERO });
        assert_eq!(free_groups, if is_yielding { vec![true] } else { vec![] });
        assert_eq!(run.have_all_exited(), !is_yielding);
    }
}

#[test]
fn unpinned_caller_runs_groups_until_done_or_idle() {
    for (is_sealed, is_pinned, expected) in [
        (true, false, (5, 0, 0)),
        (false, false, (5, SPIN_ROUND_COUNT, 1)),
        (true, true, (0, 0, 1)),
    ] {
        let (run, config) = (create_small_run(), WatchdogConfig::default());
        let orchestrator = submit_tasks(&run, list_empty_kernels(5));
        if is_sealed {
            orchestrator.seal(&run);
        }
        let (workers, mut steps) =
            (WorkerGroup { is_pinned, ..create_workers(&run, &config) }, Vec::new());
        workers.run_on_caller(|step| {
            steps.push(step);
            assert!(steps.len() < 2 * SPIN_ROUND_COUNT as usize);
            false
        });
        let idle_count = steps.iter().filter(|&&step| step == StepOutcome::Idle).count() as u32;
        assert_eq!((count_completed(&run), idle_count, lock(&workers.free_groups).len()), expected);
    }
}

#[test]
fn blocked_caller_retries_after_quarter_window_or_idle() {
    for (task_count, expected_count) in [(WINDOW, WINDOW / 4 + 1), (3, 3)] {
        let (run, config) = (create_small_run(), WatchdogConfig::default());
        submit_tasks(&run, list_empty_kernels(task_count));
        let workers = create_workers(&run, &config);
        assert_eq!(workers.wait_for_slot(true, || Some(count_completed(&run))), Ok(expected_count));
        assert!(workers.take_group().is_some_and(|group| group.is_quiescent()));
    }
}

#[test]
fn idle_threads_spin_then_park_then_report_deadlock() {
    let (run, (config, rounds)) = (create_small_run(), create_config(Duration::MAX, None));
    let workers = create_workers(&run, &config);
    let [mut worker, mut caller] = [(); 2].map(|()| IdleState::default());
    let run_idle_rounds = |idle: &mut IdleState, round_count| {
        (0..round_count).for_each(|_| _ = workers.try_step(idle, || StepOutcome::Idle));
        idle.park_state
    };
    assert_eq!(run_idle_rounds(&mut worker, SPIN_ROUND_COUNT), ParkState::Running);
    assert_eq!((run_idle_rounds(&mut worker, 2), run.error()), (ParkState::Parked(0), None));
    run_idle_rounds(&mut caller, SPIN_ROUND_COUNT + 2);
    let is_last_flags: Vec<_> = rounds.lock().unwrap().iter().map(|round| round.is_last).collect();
    assert_eq!((run.error(), is_last_flags), (Some(code::STALLED), vec![true]));
}

/// Each timed park first polls the watchdog, which here always reports a round.
#[test]
fn caller_uses_timed_park_while_run_is_busy() {
    for (is_busy, expected) in [(true, [0, 1, 1]), (false, [0; 3])] {
        let (run, (config, rounds)) = (create_small_run(), create_config(Duration::ZERO, None));
        submit_tasks(&run, list_empty_kernels(1));
        let workers = WorkerGroup { is_pinned: true, ..create_workers(&run, &config) };
        let mut park_counts = Vec::new();
        let result = workers.wait_for_end(|| {
            if is_busy {
                run.environment().progress.record_progress(None);
            }
            park_counts.push(rounds.lock().unwrap().len());
            (park_counts.len() == SPIN_ROUND_COUNT as usize + 2).then_some(())
        });
        assert_eq!((result, park_counts.last_chunk()), (Ok(()), Some(&expected)));
    }
}

#[test]
fn blocked_submit_is_reported_without_incomplete_tasks() {
    let (run, (config, rounds)) = (create_small_run(), create_config(Duration::ZERO, None));
    let workers = create_workers(&run, &config);
    let count_rounds = || {
        workers.poll_watchdog();
        rounds.lock().unwrap().len()
    };
    assert_eq!(count_rounds(), 0);
    assert_eq!(workers.wait_for_slot(true, || Some(count_rounds())), Ok(1));
    assert_eq!(count_rounds(), 1);
}

/// Each `park` would hang without the unpark before it.
#[test]
fn returned_group_and_shutdown_unpark_caller() {
    let (run, config) = (create_small_run(), WatchdogConfig::default());
    let workers = create_workers(&run, &config);
    workers.return_group(workers.take_group().unwrap());
    thread::park();
    workers.stop_workers();
    thread::park();
    assert_eq!(workers.wait_until(|| Some(()), |_| ()), Err(RunError::Stalled));
}
