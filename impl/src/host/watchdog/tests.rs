//! Each period and timeout here has either passed by the next check or never will.

use std::thread;

use twinslot_types::Machine;

use super::*;
use crate::host::fixture::{Run, create_config, create_run, list_empty_kernels, submit_tasks};
use crate::protocol::agent::{AdmissionMode, AgentGroup, StepOutcome, Threads};

const SHORT: Duration = Duration::from_nanos(1);
const INFINITE: Duration = Duration::MAX;

#[derive(Clone, Copy, Debug, PartialEq)]
enum PollResult {
    Nothing,
    Round,
    LastRound,
    Abandonment,
}
use PollResult::*;

/// Runs one check for each of `progress_flags`, after recording progress if the flag is set.
fn run_checks(
    run: &Run,
    period: Duration,
    timeout: Option<Duration>,
    progress_flags: &[bool],
) -> Vec<PollResult> {
    let (config, rounds) = create_config(period, timeout);
    let watchdog = Watchdog::new(&config);
    let run_check = |&has_progressed| {
        if has_progressed {
            run.environment().progress.record_progress(None);
        }
        thread::sleep(Duration::from_micros(10));
        match (watchdog.check_progress(run), rounds.lock().unwrap().pop()) {
            (WatchdogAction::Abandon, _) => Abandonment,
            (WatchdogAction::Wait, None) => Nothing,
            (WatchdogAction::Wait, Some(round)) if round.is_last => LastRound,
            (WatchdogAction::Wait, Some(_)) => Round,
        }
    };
    progress_flags.iter().map(run_check).collect()
}

#[test]
fn progress_defers_round_and_timeout() {
    let zero = Duration::ZERO;
    for (period, timeout, expected, error) in [
        (INFINITE, None, [Nothing; 4], None),
        (SHORT, None, [Nothing, Round, Nothing, Round], None),
        (zero, Some(INFINITE), [Round; 4], None),
        (INFINITE, Some(zero), [Nothing, LastRound, Nothing, Abandonment], Some(code::STALLED)),
    ] {
        let run = create_run(Machine::default());
        submit_tasks(&run, list_empty_kernels(1));
        assert_eq!(run_checks(&run, period, timeout, &[true, false, true, false]), expected);
        assert_eq!(run.error(), error);
    }
}

#[test]
fn run_is_reported_unless_waiting_for_caller() {
    let seal = |run: &Run, task_count| submit_tasks(run, list_empty_kernels(task_count)).seal(run);
    type Setup<'a> = &'a dyn Fn(&Run);
    let states: [(Setup, _); 5] = [
        (&|_| (), Nothing),
        (&|run| seal(run, 0), Round),
        (&|run| drop(submit_tasks(run, list_empty_kernels(1))), Round),
        (&|run| submit_tasks(run, list_empty_kernels(1)).fail(run, code::CANCELLED), Round),
        (
            &|run| {
                seal(run, 1);
                let mut group = AgentGroup::create_all(run, Threads::PerScheduler).remove(0);
                while group.step(run, AdmissionMode::Open) == StepOutcome::Progress {}
            },
            Nothing,
        ),
    ];
    for (setup, expected) in states {
        let run = create_run(Machine::default());
        setup(&run);
        assert_eq!(run_checks(&run, Duration::ZERO, None, &[false]), [expected]);
    }
}

#[test]
fn rounds_count_up_and_last_reports_exit() {
    let (run, (config, rounds)) =
        (create_run(Machine::default()), create_config(Duration::ZERO, None));
    submit_tasks(&run, list_empty_kernels(1));
    let watchdog = Watchdog::new(&config);
    watchdog.check_progress(&run);
    watchdog.report_deadlock(&run);
    let summarize = |round: &StallRound| {
        let text = round.to_string();
        (round.idle_iterations, text.contains("state=READY"), text.contains("TIMEOUT_EXIT"))
    };
    let rounds: Vec<_> = rounds.lock().unwrap().iter().map(summarize).collect();
    assert_eq!(rounds, [(400_000, true, false), (800_000, true, true)]);
}

#[test]
fn poll_interval_is_twentieth_of_shorter_limit() {
    let micros = Duration::from_micros;
    for (period, timeout, poll_interval) in
        [(8_000, None, 400), (8_000, Some(4_000), 200), (4_000, Some(8_000), 200), (0, None, 100)]
    {
        let (config, _) = create_config(micros(period), timeout.map(micros));
        assert_eq!(Watchdog::new(&config).poll_interval(), micros(poll_interval));
    }
}
