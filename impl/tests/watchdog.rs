//! Stalls on real threads. Each kernel waits for its own report, so no test depends on timing.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use twinslot_runtime::{
    Definition, Job, Machine, RunError, Runtime, Shape, StallRound, TaskId, Threads, host,
};
use twinslot_types::{CoreId, TaskState};

const REPORT_PERIOD: Duration = Duration::from_millis(2);

fn create_runtime(
    machine: Machine,
    threads: Threads,
) -> (Runtime, Mutex<mpsc::Receiver<StallRound>>) {
    let (sender, rounds) = mpsc::channel();
    let runtime = Runtime::new(machine).unwrap().threads(threads);
    (runtime.on_stall(REPORT_PERIOD, move |round| _ = sender.send(round)), rounds.into())
}

fn wait_for_round(
    rounds: &Mutex<mpsc::Receiver<StallRound>>,
    predicate: impl Fn(&StallRound) -> bool,
) -> StallRound {
    rounds.lock().unwrap().iter().find(predicate).unwrap()
}

fn has_executing_task(round: &StallRound) -> bool {
    round.stall.cores.iter().any(|core| core.find_executing_task().is_some())
}

#[test]
fn slow_kernel_is_reported_without_failing_run() {
    let one_thread = Threads::AtMost(1.try_into().unwrap());
    let small = Machine { clusters: 1, schedulers: 1, ..Machine::a5() };
    for (machine, threads) in [
        (host(1.try_into().ok()), one_thread),
        (Machine::a5(), one_thread),
        (small, Threads::PerAgent),
    ] {
        let (mut runtime, rounds) = create_runtime(machine, threads);
        let observed = Mutex::new(Vec::new());
        let slow = |_| {
            let is_stuck = |round: &StallRound| {
                round.stall.sealed && round.stall.stuck().is_some_and(|(task, _)| task == TaskId(1))
            };
            let first =
                wait_for_round(&rounds, |round| is_stuck(round) && has_executing_task(round));
            *observed.lock().unwrap() = vec![first, wait_for_round(&rounds, is_stuck)];
        };
        let run = runtime.run(|tasks| {
            let first = tasks.submit(&[], || ())?;
            let slow = tasks.submit_job(&[first], Job::new(Shape::Aic, slow))?;
            tasks.submit(&[first, slow], || ())
        });
        assert!(run.is_ok());

        let [first, second] = <[_; 2]>::try_from(observed.into_inner().unwrap()).unwrap();
        assert_eq!(second.idle_iterations - first.idle_iterations, 400_000);
        assert!(!second.is_last);
        let stall = second.stall;
        let tasks: Vec<_> =
            stall.tasks.iter().map(|task| (task.id.0, stall.state(task), task.missing)).collect();
        assert_eq!(stall.completed, 1);
        assert_eq!(tasks, [(1, TaskState::Running, 0), (2, TaskState::Wait, 1)]);
        let is_matrix_core = |(_, core)| core < CoreId(machine.clusters);
        assert!(stall.stuck().is_some_and(is_matrix_core), "{stall:?}");
    }
}

#[test]
fn timeout_fails_run_and_runtime_is_reusable() {
    for (window, threads) in
        [(1, Threads::PerAgent), (1, Threads::PerScheduler), (64, Threads::PerScheduler)]
    {
        let (runtime, rounds) = create_runtime(Machine { window, ..Machine::default() }, threads);
        let mut runtime = runtime.timeout(10 * REPORT_PERIOD);
        let run = runtime.run(|tasks| {
            let slow =
                tasks.submit(&[], || drop(wait_for_round(&rounds, |round| round.is_last)))?;
            tasks.submit(&[slow], || ())
        });
        assert_eq!(run, Err(RunError::Stalled));
        assert!(runtime.timeout(Duration::MAX).run(|tasks| tasks.submit(&[], || ())).is_ok());
    }
}

#[test]
fn slow_orchestrator_is_not_reported() {
    let (mut runtime, rounds) = create_runtime(host(None), Threads::PerScheduler);
    let run = runtime.run(|_| Ok(rounds.lock().unwrap().recv_timeout(20 * REPORT_PERIOD).is_ok()));
    assert_eq!(run, Ok(false));
}

#[test]
fn kernel_is_reported_while_caller_blocks_outside_submit() {
    let (mut runtime, rounds) = create_runtime(host(1.try_into().ok()), Threads::PerScheduler);
    let (sender, result) = mpsc::channel();
    let run = runtime.run(|tasks| {
        tasks.submit(&[], || {
            sender.send(wait_for_round(&rounds, |round| round.stall.stuck().is_some())).unwrap()
        })?;
        Ok(result.recv().unwrap().stall.sealed)
    });
    assert_eq!(run, Ok(false));
}

#[test]
fn ended_failed_run_is_not_reported() {
    let (mut runtime, rounds) = create_runtime(host(None), Threads::PerScheduler);
    let run = runtime.run(|tasks| {
        tasks.submit(&[], || std::panic::resume_unwind(Box::new(())))?;
        // Rounds may be reported until every core has exited. This loop ends only if they stop.
        while rounds.lock().unwrap().recv_timeout(50 * REPORT_PERIOD).is_ok() {}
        Ok(())
    });
    assert_eq!(run, Err(RunError::KernelPanicked(TaskId(0))));
}

#[test]
fn supervise_returns_despite_stuck_kernel_and_poisons() {
    let (mut runtime, _rounds) = create_runtime(host(1.try_into().ok()), Threads::PerScheduler);
    assert_eq!(runtime.supervise(|runtime| runtime.run(|_| Ok(7))), Ok(7));

    // Under load the run may time out before the kernel starts, and then nothing is stuck.
    let (_unblock_guard, stuck) = mpsc::channel::<()>();
    let (stuck, mut runtime) = (Arc::new(Mutex::new(stuck)), runtime.timeout(REPORT_PERIOD));
    loop {
        let stuck = Arc::clone(&stuck);
        let run = runtime.supervise(move |runtime| {
            runtime.run(|tasks| tasks.submit(&[], || _ = stuck.lock().unwrap().recv()))
        });
        if run == Err(RunError::Poisoned) {
            break;
        }
        assert_eq!(run, Err(RunError::Stalled));
    }
}

#[test]
fn round_lists_incomplete_nodes() {
    let (mut runtime, rounds) = create_runtime(host(1.try_into().ok()), Threads::PerScheduler);
    let states = Mutex::new(Vec::new());
    let slow = |_| {
        // A round taken while agents are running may be inexact, so wait for a later one.
        wait_for_round(&rounds, has_executing_task);
        let stall = wait_for_round(&rounds, |_| true).stall;
        *states.lock().unwrap() = stall.tasks.iter().map(|task| stall.state(task)).collect();
    };
    let definition = Definition::record(|nodes| {
        let first = nodes.add(&[], Job::new(Shape::Aiv, slow))?;
        nodes.add(&[first], Job::new(Shape::Aiv, |_| ()))
    })
    .unwrap();
    runtime.run(|tasks| tasks.submit_definition(&[], &definition, 0)).unwrap();
    assert_eq!(*states.lock().unwrap(), [TaskState::Wait, TaskState::Running, TaskState::Wait]);
}
