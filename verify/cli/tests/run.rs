//! `twinslot run`.

mod support;

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};
use support::Workspace;
use twinslot_trace::{Machine, Task};

fn create_workspace(graph: &Value) -> Workspace {
    Workspace::with_files(&[("graph.json", &graph.to_string())])
}

/// Returns the tasks of a generated scenario as a graph file, and their expanded count.
fn generate_graph(seed: u64) -> (Value, usize) {
    let machine = Machine { clusters: 6, ..Machine::a2a3() };
    let tasks = twinslot_harness::generate_scenario_on(machine, seed).tasks;
    let convert_task = |(id, task): (usize, &Task)| {
        let mut entry = match task.nodes.len() {
            0 => serde_json::to_value(task.work).unwrap(),
            _ => json!({"definition": format!("d{id}")}),
        };
        (entry["id"], entry["deps"]) = (id.into(), task.deps.clone().into());
        entry
    };
    let convert_tasks = |tasks: &[Task]| Vec::from_iter(tasks.iter().enumerate().map(convert_task));
    let submissions = tasks.iter().enumerate().filter(|(_, task)| !task.nodes.is_empty());
    let definitions: serde_json::Map<_, _> = submissions
        .map(|(id, task)| (format!("d{id}"), json!({"tasks": convert_tasks(&task.nodes)})))
        .collect();
    let task_count = tasks.iter().map(|task| 1 + task.nodes.len()).sum();
    (json!({"definitions": definitions, "tasks": convert_tasks(&tasks)}), task_count)
}

#[test]
fn random_graph_recordings_conform_on_both_accelerators() {
    let mut used_queues = BTreeSet::new();
    for (seed, machine) in (0..60).zip(["a2a3", "a5"].into_iter().cycle()) {
        let (graph, task_count) = generate_graph(seed);
        let workspace = create_workspace(&graph);
        let options = format!("--machine {machine} --threads 2 --record run.jsonl --json");
        let result = workspace.run(&format!("run graph.json {options}"));
        assert_eq!(result.code, 0, "seed {seed}: {result:?}");
        let report = result.parse_json();
        assert_eq!(report["completed"], task_count);
        assert_eq!(workspace.read("run.jsonl").matches("\"complete\"").count(), task_count);
        assert_eq!(workspace.run("replay run.jsonl").code, 0, "seed {seed}");
        let peaks = report["peak"].as_object().unwrap().iter();
        used_queues.extend(peaks.filter(|(_, peak)| **peak != 0).map(|(queue, _)| queue.clone()));
    }
    assert_eq!(used_queues.len(), 9, "{used_queues:?}");
}

#[test]
fn stall_round_names_hung_kernel_and_core() {
    let workspace = create_workspace(&json!({
        "definitions": {"layer": {"tasks": [{"id": "load"}, {"id": "qk", "kernels": [7, -1, -1], "deps": ["load"], "cost_ns": u64::MAX}]}},
        "tasks": [{"id": "l0", "definition": "layer"}, {"id": "out\n\u{1b}", "deps": ["l0"]}],
    }));
    for options in [
        "--threads 1",
        "--machine a5 --threads 1",
        "--machine a2a3 --threads 2 --streamed",
        "--record run.jsonl",
    ] {
        let result =
            workspace.run(&format!("run graph.json {options} --stall-every 300ms --timeout 700ms"));
        assert_eq!(result.code, 1, "{options}");
        let lines = result.stderr.lines();
        let is_stall_line = |it: &str| it.starts_with("[STALL thread=") && !it.contains('\u{1b}');
        assert!(lines.clone().all(is_stall_line), "{}", result.stderr);
        let last_round = lines.clone().last().unwrap().split([' ', ']']).nth(2).unwrap();
        let round: Vec<_> = lines.filter(|line| line.contains(&format!("{last_round}]"))).collect();
        let stuck = "task_id=17179869185";
        for parts in [
            &["TASK", stuck, "state=RUNNING", "kernels=[aic:7 ", "(aic)]]", "name=\"l0/qk\""][..],
            &["TASK", "task_id=1 ", "state=WAIT", "fanin_refcount=1/2", "missing_deps=1"],
            &["SUMMARY completed=1/4", "scan_ready=0 scan_waiting=2 scan_running=1"],
            &["CLUSTER", "busy kernel=7 task=17179869185 cond_reg_state=ack"],
            &["TIMEOUT_EXIT", "sub_class=S1:running-stalled", &format!("stuck_{stuck}")],
        ] {
            let has_line = round.iter().any(|line| parts.iter().all(|part| line.contains(part)));
            assert!(has_line, "no line has {parts:?}: {round:#?}");
        }
    }
    workspace.run("replay run.jsonl").assert_code(3);
}

#[test]
fn slow_kernel_does_not_fail_run() {
    let workspace = create_workspace(&json!({"tasks": [{"id": "slow", "cost_ns": 200_000_000}]}));
    workspace.run("run graph.json --stall-every 1ms").assert_code(0);
}

#[test]
fn unrunnable_task_is_rejected_by_name() {
    let wide = json!({"id": "all-reduce", "shape": "mix", "blocks": 25, "sync_start": true});
    let nested = json!({"definitions": {"layer": {"tasks": [wide]}}, "tasks": [{"id": "l0", "definition": "layer"}]});
    let recursive = json!({"definitions": {"loop": {"tasks": [{"id": "x", "definition": "loop"}]}}, "tasks": [{"id": "y", "definition": "loop"}]});
    for (graph, name) in [
        (&json!({"tasks": [wide]}), "`all-reduce`"),
        (&nested, "`l0/all-reduce`"),
        (&recursive, "`loop`"),
    ] {
        for command in ["run graph.json --machine a2a3", "verify --graph graph.json"] {
            create_workspace(graph).run(command).assert_stderr(2, name);
        }
    }
    let workspace = create_workspace(&nested);
    workspace.run("run graph.json --machine a5").assert_code(0);
    workspace.run("verify --graph graph.json --machine a5 --engine threads").assert_code(0);
}

/// No kernel returns, so each part can acknowledge its dispatch only if it has its own thread.
#[test]
fn sync_start_parts_run_concurrently_with_one_scheduler_thread() {
    let task = json!({"id": "pair", "shape": "mix", "sync_start": true, "cost_ns": u64::MAX});
    let workspace = create_workspace(&json!({"tasks": [task]}));
    for options in ["--machine host", "--machine a2a3 --streamed", "--machine a5 --record out"] {
        let arguments =
            format!("run graph.json --threads=1 --stall-every=20ms --timeout=60s {options}");
        let mut child = workspace.build_command(&arguments).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let has_three_acks = lines.any(|line| line.matches("cond_reg_state=ack").count() == 3);
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(has_three_acks, "{options}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn thread_spawn_failure_exits_2_with_cause() {
    const STACK_KIBIBYTES: u64 = 4 << 20;
    let task = json!({"id": "wide", "shape": "mix", "blocks": 36, "sync_start": true});
    let workspace = create_workspace(&json!({"tasks": [task]}));
    // Each additional stack moves the failure to the next thread: the signal thread, the recording
    // thread, the supervised caller, the workers, and the parts.
    for (stack_count, options) in (0..7).flat_map(|count| [(count, ""), (count, "--record out")]) {
        let limit = stack_count * STACK_KIBIBYTES + STACK_KIBIBYTES * 3 / 4;
        let script = format!(
            "ulimit -v {limit} && RUST_MIN_STACK={} exec \"$0\" run graph.json --machine a5 \
             --threads 1 {options}",
            STACK_KIBIBYTES * 1_024
        );
        let result = workspace.run_script(&script);
        let has_cause = result.stderr.starts_with("error: cannot start ");
        assert!(result.code == 2 && has_cause, "{script}: {result:?}");
    }
}

#[test]
fn report_counts_threads_and_skipped_tasks() {
    let workspace = create_workspace(&json!({"tasks": [{"id": 0}, {"id": 1, "predicate": false}]}));
    for (options, thread_count) in [("--threads 3", 3), ("--threads 16 --machine a5", 4)] {
        let report = workspace.run(&format!("run graph.json --json {options}")).parse_json();
        let counts = ["completed", "skipped", "threads"].map(|key| report[key].as_u64());
        assert_eq!(counts, [2, 1, thread_count].map(Some));
    }
}

#[test]
fn backlog_above_effective_limit_is_rejected() {
    let workspace = create_workspace(&json!({"tasks": [{"id": 0}]}));
    let run = |options| workspace.run(&format!("run graph.json --set window=128 {options}"));
    run("--set backlog=3").assert_stderr(2, "`backlog` is 3, over the limit of 2");
    run("--set backlog=2").assert_code(0);
    run("").assert_code(0);
}

#[test]
fn empty_run_is_rejected() {
    for (graph, options) in [
        (json!({"tasks": []}), "--repeat 1"),
        (json!({"tasks": [{"id": 0, "blocks": 0}]}), "--repeat 1"),
        (json!({"tasks": [{"id": 0}]}), "--repeat 0"),
        (json!({"tasks": [{"id": 0}]}), "--threads 0"),
    ] {
        let result = create_workspace(&graph).run(&format!("run graph.json {options}"));
        assert_eq!(result.code, 2, "{graph} {options}");
    }
}

#[test]
fn sync_start_tasks_complete_without_spare_queue_slots() {
    let tasks: Vec<_> =
        (0..5).map(|id| json!({"id": id, "shape": "mix", "sync_start": true})).collect();
    let workspace = create_workspace(&json!({"tasks": tasks}));
    for options in ["--repeat 2", "--streamed"] {
        workspace.run(&format!("run graph.json --set on_full=fail {options}")).assert_code(0);
    }
}
