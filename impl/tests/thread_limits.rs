//! A thread that cannot be started is an error of the run. Each test runs again in a child process
//! whose address space fits only a few stacks.

#![cfg(target_os = "linux")]

use std::process::Command;
use std::sync::Barrier;
use std::{env, fs, thread};

use twinslot_runtime::{Definition, Job, Machine, RunError, Runtime, Shape, Threads, host};

const STACK_BYTES: u64 = 256 << 20;
const CHILD_VARIABLE: &str = "TWINSLOT_TEST_CHILD";

/// In the parent, runs the current test in a limited child. In the child, calls `test`, whose own
/// thread may take one of the stacks.
fn run_with_eight_stack_limit(test: impl FnOnce()) {
    if env::var_os(CHILD_VARIABLE).is_some() {
        return test();
    }
    let limit_kibibytes = (8 * STACK_BYTES + STACK_BYTES / 2) / 1_024;
    let output = Command::new("sh")
        .args(["-c", &format!("ulimit -v {limit_kibibytes} && exec \"$0\" --exact \"$1\"")])
        .arg(env::current_exe().unwrap())
        .arg(thread::current().name().unwrap())
        .env(CHILD_VARIABLE, "1")
        .env("RUST_MIN_STACK", STACK_BYTES.to_string())
        .env("MALLOC_ARENA_MAX", "1")
        .output()
        .unwrap();
    let has_run = String::from_utf8_lossy(&output.stdout).contains("1 passed");
    assert!(output.status.success() && has_run, "{output:?}");
}

fn assert_spawn_error<T: std::fmt::Debug>(result: Result<T, RunError>, expected_text: &str) {
    let error = result.unwrap_err();
    let has_text = error.to_string().contains(expected_text);
    assert!(matches!(error, RunError::ThreadSpawn(_)) && has_text, "{error}");
}

fn count_runtime_threads() -> usize {
    let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
    let names = threads.filter_map(|thread| fs::read_to_string(thread.path().join("comm")).ok());
    names.filter(|name| name.starts_with("twinslot-")).count()
}

#[test]
fn worker_spawn_failure_precedes_submission_and_is_recoverable() {
    run_with_eight_stack_limit(|| {
        let mut runtime = Runtime::new(host(64.try_into().ok())).unwrap();
        let result = runtime.run::<()>(|_| unreachable!("the run has no workers"));
        assert_spawn_error(result, "cannot start 65 more threads: the stacks would exceed");
        assert_eq!(count_runtime_threads(), 0);
        let mut runtime = runtime.threads(Threads::AtMost(2.try_into().unwrap()));
        assert!(runtime.run(|tasks| tasks.submit(&[], || ())).is_ok());
    });
}

#[test]
fn part_spawn_failure_fails_run_even_if_ignored() {
    run_with_eight_stack_limit(|| {
        let threads = Threads::AtMost(1.try_into().unwrap());
        let mut runtime = Runtime::new(Machine::a5()).unwrap().threads(threads);
        let create_job = || Job::new(Shape::Mix, |_| unreachable!()).blocks(36).sync_start();
        let definition = Definition::record(|nodes| nodes.add(&[], create_job())).unwrap();
        let results = [
            runtime.run(|tasks| Ok(tasks.submit_job(&[], create_job()).is_ok())),
            runtime.run(|tasks| Ok(tasks.submit_definition(&[], &definition, 0).is_ok())),
        ];
        results.into_iter().for_each(|result| assert_spawn_error(result, "107 more threads"));

        let barrier = Barrier::new(3);
        let job = Job::new(Shape::Mix, |_| _ = barrier.wait()).sync_start();
        assert!(runtime.run(|tasks| tasks.submit_job(&[], job)).is_ok());
    });
}

#[test]
fn supervise_spawn_failure_does_not_poison_runtime() {
    run_with_eight_stack_limit(|| {
        let create_started_runtime = |thread_count: u32| {
            let mut runtime = Runtime::new(host(thread_count.try_into().ok())).unwrap();
            runtime.run(|_| Ok(())).ok().map(|()| runtime)
        };
        // The largest runtime that starts leaves no address space for another stack.
        let mut runtime = (1..10).rev().find_map(create_started_runtime).unwrap();
        assert_spawn_error(runtime.supervise(|_| Ok(())), "cannot start 1 more thread:");
        assert!(runtime.run(|tasks| tasks.submit(&[], || ())).is_ok());
    });
}
