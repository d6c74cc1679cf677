//! `twinslot capacity`.

mod support;

use std::fmt::Display;
use std::fs::File;

use serde_json::{Map, Value, json};
use support::{RunResult, Workspace};

const LAYERS: &str = include_str!("../../../traces/examples/layers.json");

fn run_capacity(graph: impl Display, flags: &str) -> RunResult {
    let workspace = Workspace::with_files(&[("graph.json", &graph.to_string())]);
    workspace.run(&format!("capacity graph.json {flags}"))
}

#[test]
fn json_lists_nine_queues_without_verdict() {
    let build_queue = |population: u32, pushes: u32, witness: &[&str]| json!({"population": population, "pushes": pushes, "width": witness.len(), "witness": witness});
    let expected = json!({"queues": {
        "aic": build_queue(6, 10, &["l1/q", "l1/k"]),
        "aiv": build_queue(3, 3, &["l1/norm", "spill"]),
        "mix": build_queue(0, 0, &[]),
        "sync_aic": build_queue(0, 0, &[]),
        "sync_aiv": build_queue(0, 0, &[]),
        "sync_mix": build_queue(1, 4, &["embed"]),
        "dummy": build_queue(1, 1, &["spill"]),
        "graph_prepare": build_queue(2, 2, &["l0", "l1"]),
        "graph": build_queue(2, 2, &["l1"])}});
    let result = run_capacity(LAYERS, "--json");
    assert_eq!((result.code, result.parse_json()), (0, expected));
}

#[test]
fn verdict_changes_at_width_and_push_count() {
    for (flags, exit, verdict, advice) in [
        ("--slots 1", 1, "overflows", "10 is enough for any queue, and 2 for"),
        ("--slots 1 --exact-queue", 1, "overflows", "capacity of 2 is enough"),
        ("--slots 2", 3, "depends", "3 tasks can reach `aiv`, but at most 2"),
        ("--slots 2 --exact-queue", 0, "safe", "never reports a false \"full\""),
        ("--slots 9", 3, "depends", "`aic` receives 10 pushes"),
        ("--slots 5", 3, "depends", "raise the capacity to 10"),
        ("--slots 10", 0, "safe", "holds every push"),
    ] {
        assert_verdict(LAYERS, flags, (exit, verdict), advice);
    }
}

#[test]
fn huge_graph_is_counted_with_truncated_witness() {
    let build_level = |level: u32| {
        let node = |id| json!({"id": id, "definition": level.checked_sub(1)});
        (level.to_string(), json!({"tasks": [node("a"), node("b")]}))
    };
    let graph = json!({"definitions": (0..36).map(build_level).collect::<Map<_, _>>(),
                       "tasks": [{"id": "top", "definition": 35}]});
    let result = run_capacity(&graph, "--json");
    let aiv = &result.parse_json()["queues"]["aiv"];
    assert_eq!((&aiv["width"], &aiv["witness_cut"]), (&json!(1_u64 << 36), &json!(true)));
    assert_eq!(aiv["witness"][0], format!("top{}", "/a".repeat(36)));
    result.assert_stderr(0, "witness of `aiv` is over the limit");
    assert!(run_capacity(&graph, "").stdout.contains("are limited to 32,768 slots"));
}

#[test]
fn control_characters_in_names_are_escaped() {
    let result = run_capacity(json!({"tasks": [{"id": "\u{1b}[2J\nsafe: yes"}]}), "");
    result.assert_stdout(0, r"\u{1b}[2J\nsafe: yes");
}

#[test]
fn bad_input_exits_2_with_cause() {
    for (graph, flags, cause) in [
        (
            r#"{"tasks": [{"id": "a", "definition": "ghost"}]}"#,
            "",
            "graph.json: task `a` submits `ghost`",
        ),
        (LAYERS, "--slots 0", "--slots"),
    ] {
        let result = run_capacity(graph, flags);
        result.assert_stderr(2, cause);
        assert_eq!(result.stdout, "");
    }
}

/// The address space limit is too small for any of these graphs.
#[cfg(target_os = "linux")]
#[test]
fn oversized_graph_is_rejected_in_bounded_memory() {
    let build_nested = |depth: u32, copy_count: u32| {
        let build_level = |level: u32| {
            let nodes =
                (0..copy_count).map(|id| json!({"id": id, "definition": level.checked_sub(1)}));
            (level.to_string(), json!({"tasks": nodes.collect::<Value>()}))
        };
        json!({"definitions": (0..depth).map(build_level).collect::<Map<_, _>>(),
               "tasks": [{"id": "top", "definition": depth - 1}]})
    };
    let workspace = Workspace::with_files(&[]);
    let assert_rejected = |commands: &[&str], limit: &str| {
        for command in commands {
            let script = format!("ulimit -v 400000 && exec \"$0\" {command} graph.json");
            workspace.run_script(&script).assert_stderr(2, limit);
        }
    };
    let both_commands = ["capacity", "run"].as_slice();
    for (graph, commands, limit) in [
        (
            json!({"tasks": 10_000_001, "edges": []}),
            both_commands,
            "tasks, over the limit of 10000000",
        ),
        (
            json!({"tasks": [{"id": 0, "blocks": 1_048_577}]}),
            both_commands,
            "limit of 1 to 1048576",
        ),
        (build_nested(1_001, 1), both_commands, "Definitions, over the limit of 1000"),
        (build_nested(40, 2), both_commands, "tasks, over the limit of 1000000000000"),
        (build_nested(24, 2), &["run"], "expands to 33554431 tasks, over the limit of 10000000"),
    ] {
        workspace.write("graph.json", &graph.to_string());
        assert_rejected(commands, limit);
    }
    File::create(workspace.path().join("graph.json")).unwrap().set_len((2 << 30) + 1).unwrap();
    assert_rejected(both_commands, "bytes, over the limit of 2147483648");
}

/// Returns a `deps.json` of independent one-block tasks, one for each of `kernel_ids`, each with the
/// entries of `extra`.
fn build_dump(kernel_ids: &[[i32; 3]], extra: &Value) -> Value {
    let build_task = |(id, kernel_ids)| {
        let mut task = json!({"task_id": id, "kernel_ids": kernel_ids, "block_num": 1});
        task.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        task
    };
    json!({"tasks": kernel_ids.iter().enumerate().map(build_task).collect::<Value>(), "edges": []})
}

const AIC: [i32; 3] = [1, -1, -1];
const AIV: [i32; 3] = [-1, 1, -1];
const NO_KERNEL: [i32; 3] = [-1; 3];

/// Checks the exit code and verdict in both output formats, and that the text contains `reason`.
/// Returns the JSON report.
#[track_caller]
fn assert_verdict(graph: impl Display, flags: &str, expected: (i32, &str), reason: &str) -> Value {
    let result = run_capacity(&graph, flags);
    result.assert_stdout(expected.0, &format!("\n{}: ", expected.1));
    result.assert_stdout(expected.0, reason);
    let result = run_capacity(&graph, &format!("{flags} --json"));
    let report = result.parse_json();
    assert_eq!((result.code, report["verdict"].as_str().unwrap()), expected);
    report
}

#[test]
fn possible_definition_submission_is_inconclusive_at_any_size() {
    let mut dump = build_dump(&[AIV, NO_KERNEL], &json!({}));
    let reason = "no kernel in task `1`";
    let report =
        assert_verdict(&dump, "--slots 1000000 --exact-queue", (3, "inconclusive"), reason);
    assert_eq!(report["omissions"][0]["key"], "graph_shells");
    assert_eq!(report["queues"]["mix"].get("max_width"), Some(&Value::Null));
    assert!(run_capacity(&dump, "").stdout.contains("No capacity is known to be enough"));

    dump["runtime"] = json!("tensormap_and_ringbuffer");
    assert_verdict(&dump, "--slots 2", (0, "safe"), "holds every push");
}

#[test]
fn listed_definition_nodes_are_counted() {
    let mut dump = build_dump(&[NO_KERNEL], &json!({}));
    let nodes: Value = (0..3).map(|index| json!({"index": index, "kernel_ids": AIV})).collect();
    dump["graph_definitions"] = json!([{"definition": 0, "tasks": nodes, "edges": []}]);
    dump["graph_shells"] = json!([{"task_id": 0, "definition": 0}]);
    assert_verdict(&dump, "--slots 2", (1, "overflows"), "3 tasks can be ready at once in `aiv`");
}

#[test]
fn omitted_predicates_count_against_dummy_queue() {
    let build = |extra| build_dump(&[AIC, AIC, AIV], &extra);
    let reason = "Up to 3 tasks may be ready at once in `dummy`";
    let report = assert_verdict(build(json!({})), "--slots 2", (3, "inconclusive"), reason);
    assert_eq!(report["omissions"][0]["key"], "predicated");
    assert_verdict(build(json!({})), "--slots 3", (0, "safe"), "no `predicated`");
    assert!(run_capacity(build(json!({})), "").stdout.contains("A capacity of 3 is enough"));
    assert_verdict(build(json!({"predicated": true})), "--slots 2", (1, "overflows"), "`dummy`");
    assert_verdict(build(json!({"predicated": false})), "--slots 2", (0, "safe"), "every push");
}

#[test]
fn omitted_block_counts_are_safe_only_for_exact_queue() {
    let dump = build_dump(&[AIC], &json!({"block_num": null}));
    let report = assert_verdict(&dump, "--slots 1000", (3, "depends"), "add `block_num`");
    assert_eq!(report["queues"]["aic"].get("max_pushes"), Some(&Value::Null));
    assert!(!run_capacity(&dump, "").stdout.contains("enough for any queue"));
    assert_verdict(&dump, "--slots 1 --exact-queue", (0, "safe"), "never reports a false");
}

#[test]
fn exact_queue_is_discouraged_for_runtime_dump() {
    let dump = build_dump(&[AIV], &json!({"block_num": 3}));
    let result = run_capacity(&dump, "--slots 2 --exact-queue --json");
    assert!(result.stderr.starts_with("warning: --exact-queue does not apply"), "{result:?}");
    assert!(result.code == 0 && result.parse_json()["warning"].is_string());
    assert_eq!(run_capacity(LAYERS, "--slots 2 --exact-queue").stderr, "");

    let RunResult { code, stdout, stderr } = run_capacity(&dump, "--slots 2");
    assert!(code == 3 && stderr.is_empty() && !stdout.contains("--exact-queue"), "{stdout}");
    let help = run_capacity(&dump, "--help").stdout;
    let example = help.lines().find(|line| line.contains("capacity deps.json")).unwrap();
    assert!(!example.contains("--exact-queue"), "{example}");
}

#[test]
fn skipped_edges_are_counted_by_capacity_and_run() {
    let mut dump = build_dump(&[AIV, AIV], &json!({"block_num": null}));
    dump["edges"] = json!([{"pred": 0, "succ": 1, "flags": ["retain"]}]);
    let expected = "Edges skipped because their `flags` lack `wait`: 1";
    assert!(run_capacity(&dump, "").stdout.contains(expected));
    assert_eq!(run_capacity(&dump, "--json").parse_json()["skipped_edges"], 1);

    let warnings = support::run_with_input("run -", &dump.to_string()).stderr;
    assert!(warnings.contains(expected) && warnings.contains("no `block_num`"), "{warnings}");
}
