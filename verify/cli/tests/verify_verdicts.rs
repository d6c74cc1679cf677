//! `verify` and `faults` never pass without having checked, and never lose a failure.

mod support;

use std::path::PathBuf;

use serde_json::{Value, json};
use support::{RunResult, Workspace, run};

#[test]
fn unsupported_feature_is_rejected_by_name() {
    for (arguments, feature) in [
        ("frozen --engine model", "frozen-scheduler"),
        ("frozen --engine shuttle --fault false-full", "frozen-scheduler"),
        ("frozen --engine threads", "frozen-scheduler"),
        ("watchdog --engine threads", "lost-write"),
        ("stuck-fork --engine threads", "non-terminating-kernel"),
        ("stuck-fork --engine model", "non-terminating-kernel"),
        ("batch --engine model", "shared-threads"),
        ("wind-down --engine model", "quiescing"),
        ("parking --engine model", "eager-parking"),
        ("sync-stream --engine search --engine sim", "endless-tasks"),
        ("--engine shuttle --fault relaxed-arrival", "weakened-ordering"),
    ] {
        run(&format!("verify {arguments}"))
            .assert_result(2, &format!("does not support `{feature}`"));
    }
}

#[test]
fn omitted_check_is_reported() {
    let result = run("verify frozen refusal --engine model --json");
    result.assert_result(0, "warning: `model` does not support `frozen-scheduler`");
    let expected =
        json!([{"scenario": "frozen", "engine": "model", "features": ["frozen-scheduler"]}]);
    assert_eq!(result.parse_json()["omitted"], expected);
}

#[test]
fn vacuous_check_is_inconclusive() {
    for (arguments, reason) in [
        ("mix --engine search --set matrix_cores=0", "no task was dispatched"),
        ("mix --engine search --set matrix_cores=0 --fault part-counted-as-task", "no task was"),
        ("sync-error --engine threads --set backlog=256", "no run succeeded"),
        ("sync-stream --set schedulers=1 --set clusters=1", "refuses the sync-start task"),
    ] {
        run(&format!("verify {arguments}")).assert_result(3, reason);
    }
}

#[test]
fn graph_without_successful_dispatch_is_inconclusive() {
    // One scheduler readies four tasks at once, keeps at most one, and has a queue of one cell.
    let fan_out = r#"{"tasks":[{"id":"root","definition":"fan"}],"definitions":{"fan":{"tasks":[{"id":0},{"id":1},{"id":2},{"id":3}]}}}"#;
    let dummy = r#"{"tasks":[{"id":0,"shape":"dummy"}]}"#;
    let workspace = Workspace::with_files(&[("fan-out.json", fan_out), ("dummy.json", dummy)]);
    let overflowing = "verify --graph fan-out.json --engine sim --set on_full=fail --set queue_slots=1 \
                       --set clusters=1 --set schedulers=1";
    workspace.run(overflowing).assert_result(3, "500 runs failed with error 104");
    assert_eq!(
        workspace.run(&format!("{overflowing} --json")).parse_json()["checks"][0]["failed_runs"],
        500
    );
    workspace
        .run("verify --graph dummy.json --engine sim")
        .assert_result(3, "never reached dispatch");
}

#[test]
fn exhausted_budget_suggests_larger_budget() {
    // The first search needs milliseconds, and loom never finishes this scenario.
    let result = run("verify whole-2x1 --engine search --engine loom --budget 3s --json");
    assert_eq!(result.code, 3);
    assert!(result.parse_json()["suggested_budget_seconds"].as_u64().unwrap() > 3);
    run("verify whole-2x2 --engine loom --budget 10ms").assert_result(3, "larger `--budget`");
}

#[test]
fn fault_matrix_timeout_is_inconclusive() {
    let result = run("faults --run never-elide --timeout 1ms");
    result.assert_result(3, "Inconclusive: never-elide.");
    assert!(!result.stdout.contains("False alarms: none."));
}

#[test]
fn loom_and_shuttle_variables_are_ignored() {
    let workspace = Workspace::with_files(&[]);
    let summarize = |variables: &[(&str, &str)]| {
        let mut command = workspace.build_command(
            "verify overflow --engine loom --engine shuttle --jobs 1 --seed 1 --json",
        );
        let result = RunResult::from(command.envs(variables.iter().copied()).output().unwrap());
        (result.code, result.parse_json()["coverage"].take(), result.stderr)
    };
    let expected = summarize(&[]);
    assert!(expected.1["shuttle"]["dispatch"].as_u64().unwrap() > 0);
    for variables in [
        &[
            ("SHUTTLE_RANDOM_SEED", "7"),
            ("LOOM_MAX_PREEMPTIONS", "0"),
            ("LOOM_CHECKPOINT_INTERVAL", "0"),
        ][..],
        &[("SHUTTLE_RANDOM_SEED", "abc"), ("LOOM_MAX_BRANCHES", "abc")],
        &[("SHUTTLE_ALWAYS_PERSIST_SEED", "seed.txt"), ("LOOM_LOG", "1")],
    ] {
        assert_eq!(summarize(variables), expected, "{variables:?}");
    }
    assert_eq!(workspace.count_files(), 0);
}

/// Creates a graph whose failure is found in the first run, and takes minutes to shrink.
fn create_large_graph() -> Workspace {
    let edges: Vec<Value> = (1..20_000).map(|task| json!([task / 3, task])).collect();
    let graph = json!({"tasks": 20_000, "edges": edges}).to_string();
    Workspace::with_files(&[("graph.json", &graph)])
}

const VERIFY_LARGE_GRAPH: &str =
    "verify --graph graph.json --engine sim --jobs 1 --fault implied-finish-uncounted --out .";

fn assert_replays_as_hang(workspace: &Workspace, trace: &str) {
    workspace.run(&format!("replay {trace}")).assert_result(1, "violated: `progress`");
}

/// Starts `verify`, and returns once it has saved the unshrunk trace.
#[cfg(unix)]
fn start_shrinking(workspace: &Workspace) -> (std::process::Child, PathBuf) {
    let mut command = workspace.build_command(VERIFY_LARGE_GRAPH);
    let mut child = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
    let path = workspace.path().join("implied-finish-uncounted-unshrunk.jsonl");
    while !path.exists() {
        assert_eq!(child.try_wait().unwrap(), None, "`verify` exited without saving {path:?}");
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    (child, path)
}

#[cfg(unix)]
#[test]
fn sigkill_during_shrinking_leaves_replayable_trace() {
    let workspace = create_large_graph();
    let (mut child, _) = start_shrinking(&workspace);
    child.kill().unwrap();
    child.wait().unwrap();
    assert_replays_as_hang(&workspace, "implied-finish-uncounted-unshrunk.jsonl");
}

#[cfg(unix)]
#[test]
fn signal_during_shrinking_reports_violation() {
    let workspace = create_large_graph();
    let (child, unshrunk_path) = start_shrinking(&workspace);
    support::send_signal(&child, "TERM");
    let result = RunResult::from(child.wait_with_output().unwrap());
    result.assert_result(1, "Shrinking stopped early: interrupted");
    assert!(!unshrunk_path.exists());
    assert_replays_as_hang(&workspace, "implied-finish-uncounted.jsonl");
}

#[test]
fn budget_ends_shrinking() {
    // A run that has started is finished, so the failure is found after the deadline.
    let workspace = create_large_graph();
    let result = workspace.run(&format!("{VERIFY_LARGE_GRAPH} --budget 500ms"));
    result.assert_result(1, "Shrinking stopped early: out of time");
}

#[cfg(target_os = "linux")]
#[test]
fn stack_allocation_failure_is_reported() {
    // 8 jobs of 973 agents need gigabytes of address space for their stacks.
    for engine in ["sim", "shuttle", "threads"] {
        let command = format!(
            "ulimit -v 400000 && exec \"$0\" verify whole-2x1 --engine {engine} --jobs 8 \
             --set clusters=480 --set schedulers=12 --set vector_cores=2"
        );
        let result = Workspace::with_files(&[]).run_script(&command);
        result.assert_result(3, "error: cannot allocate a thread or a stack");
        assert!(!result.stderr.contains("panicked"), "{}", result.stderr);
    }
}
