//! The main use of each command, and usage errors.

mod support;

use serde_json::json;
use support::{DIAMOND_GRAPH, ONE_TASK_TRACE, Workspace, run, run_with_input};

#[test]
fn passing_report_distinguishes_exhausted_from_sampled() {
    let result = run("verify whole-2x1 --engine search --engine sim --json");
    let report = result.parse_json();
    assert_eq!((result.code, &report["verdict"]), (0, &json!("holds")));
    for (index, verdict) in [(0, "exhausted"), (1, "sampled")] {
        let check = &report["checks"][index];
        assert_eq!((&check["scenario"], &check["verdict"]), (&json!("whole-2x1"), &json!(verdict)));
        assert!(check["explored"].as_u64().unwrap() > 100 && check["seconds"].is_f64());
    }
    assert!(report["coverage"]["search"]["close"].as_u64().unwrap() > 0);
}

#[test]
fn failure_report_ends_with_replay_command() {
    let workspace = Workspace::with_files(&[]);
    let result = workspace.run_with_path("verify --fault d-clears-state --out", "it's $HOME");
    result.assert_stdout(1, "case D, with the next task still pending");
    result.assert_stdout(1, "This violates `dispatch-after-ack`");
    result.assert_stdout(1, "Expected: ");

    let command = shlex::split(result.stdout.lines().last().unwrap()).unwrap();
    assert_eq!(command[1..], ["replay", "it's $HOME/d-clears-state.jsonl"]);
    let replay = |flag| workspace.run_with_path(&format!("replay --json {flag}"), &command[2]);
    let (result, line_count) = (replay(""), workspace.read(&command[2]).lines().count());
    let trace = &result.parse_json()["traces"][0];
    assert_eq!(
        (result.code, &trace["property"], &trace["reexecuted"]),
        (1, &json!("dispatch-after-ack"), &json!(true))
    );
    assert_eq!((&trace["line"], &trace["events"]), (&json!(line_count), &json!(line_count - 1)));
    assert_eq!((replay("--expected").code, replay("--without-fault").code), (0, 0));
}

#[test]
fn hang_replays_as_stall() {
    let workspace = Workspace::with_files(&[]);
    let report = workspace.run("verify --fault implied-finish-uncounted --json").parse_json();
    assert_eq!((&report["verdict"], &report["property"]), (&json!("violated"), &json!("progress")));
    let result = workspace.run_with_path("replay --json", report["trace"].as_str().unwrap());
    let stall = &result.parse_json()["traces"][0]["stall"];
    assert_eq!((result.code, &stall["completed"]), (1, &json!(2)));
    assert_eq!(stall["class"], "timeout-no-state");
}

#[test]
fn failure_trace_never_overwrites_existing_file() {
    let workspace = Workspace::with_files(&[("no-ack-wait.jsonl", "original")]);
    for _ in 0..2 {
        let report = workspace.run("verify --fault no-ack-wait --out . --json").parse_json();
        assert!(report["trace"].as_str().unwrap().ends_with("no-ack-wait-2.jsonl"));
    }
    assert_eq!((&*workspace.read("no-ack-wait.jsonl"), workspace.count_files()), ("original", 2));
}

#[test]
fn violation_is_reported_when_trace_is_unwritable() {
    let workspace = Workspace::with_files(&[("a-file", "")]);
    let result = workspace.run("verify --fault no-ack-wait --out a-file");
    result.assert_stdout(1, "This violates");
    result.assert_stderr(1, "a-file");
}

#[test]
fn time_or_memory_limit_is_inconclusive() {
    for limit in ["--engine loom --budget 50ms", "--engine search --memory 100kB"] {
        let result = run(&format!("verify whole-2x2 {limit} --json"));
        let report = result.parse_json();
        assert_eq!(
            (result.code, &report["verdict"], &report["checks"][0]["verdict"]),
            (3, &json!("inconclusive"), &json!("cut-short"))
        );
    }
}

#[test]
fn usage_error_exits_2_with_cause() {
    for (arguments, expected) in [
        ("verify whole-9x9", "whole-2x1"),
        ("verify --fault typo", "d-clears-state"),
        ("verify --engine spin", "shuttle"),
        ("verify --set windw=2", "windw"),
        ("verify --set window=0", "limit"),
        ("verify --shard 9/8", "I/N"),
        ("verify --jobs 0", "--jobs"),
        ("verify random --engine search", "sim"),
        ("verify --engine threads --fault no-ack-wait", "real threads"),
        ("replay missing.jsonl", "missing.jsonl"),
        ("replay .", "no *.jsonl"),
        ("run missing.json", "missing.json"),
    ] {
        run(arguments).assert_stderr(2, expected);
    }
}

#[test]
fn conforming_trace_lists_unchecked_properties() {
    let result = run_with_input("replay - --json", ONE_TASK_TRACE);
    let trace = &result.parse_json()["traces"][0];
    assert_eq!(
        (result.code, &trace["verdict"], &trace["events"], &trace["reexecuted"]),
        (0, &json!("conforms"), &json!(11), &json!(false))
    );
    assert_eq!(trace["cases"], json!({"A": 0, "B": 0, "C": 0, "D": 1, "D-with-pending": 0}));
    assert!(trace["unchecked"].as_array().unwrap().contains(&json!("no-race")));
}

#[test]
fn truncated_trace_is_unfinished() {
    let (prefix, _) = ONE_TASK_TRACE.split_once(r#""core":1,"token":1}"#).unwrap();
    let result = run_with_input("replay -", prefix);
    result.assert_stdout(3, "truncated inside line 6");
    result.assert_stdout(3, "core 1 must write the fin");
}

#[test]
fn malformed_trace_error_has_file_line_and_cause() {
    let malformed = ONE_TASK_TRACE.replace(r#""ev":"fin""#, r#""ev":"\u001b[2Jfin""#);
    let files = [("bad.jsonl", &*malformed), ("good.jsonl", ONE_TASK_TRACE)];
    let result = Workspace::with_files(&files).run("replay .");
    result.assert_stderr(2, r"bad.jsonl: line 6: unknown variant `\u{1b}[2Jfin`");
    result.assert_stdout(2, "good.jsonl: conforms");
}

#[test]
fn recorded_run_conforms() {
    let workspace = Workspace::with_files(&[("graph.json", DIAMOND_GRAPH)]);
    let arguments = "run graph.json --threads 1 --repeat 3 --json --record";
    let report = workspace.run_with_path(arguments, "run.jsonl").parse_json();
    assert_eq!(report["completed"], json!(4));
    assert!(report["ns_per_task"].is_f64());
    assert!((1..=2).contains(&report["peak"]["aiv"].as_u64().unwrap()));
    workspace.run("replay run.jsonl").assert_code(0);
    workspace.run_with_path(arguments, "./graph.json").assert_stderr(2, "would overwrite");
}

#[test]
fn overflow_warning_requires_on_full_fail() {
    let workspace = Workspace::with_files(&[("chain", r#"{"tasks":3,"edges":[[0,1],[1,2]]}"#)]);
    for (on_full, expects_warning) in [("fail", true), ("spill", false)] {
        let result =
            workspace.run(&format!("run chain --set queue_slots=2 --set on_full={on_full}"));
        let has_warning = result.stderr.contains("3 tasks can reach queue `aiv`");
        assert_eq!((result.code, has_warning), (0, expects_warning));
    }
}

#[test]
fn fault_matrix_reports_each_engine() {
    let result = run("faults --run no-case-a --timeout 10m --json");
    let fault = &result.parse_json()["faults"][0];
    assert_eq!(
        (result.code, &fault["caught"], &fault["property"]),
        (0, &json!(true), &json!("progress"))
    );
    let engines = fault["engines"].as_object().unwrap();
    assert!(engines.values().all(|cell| cell["result"] == "caught"), "{fault}");
    assert!(fault["seconds"].is_f64() && engines[fault["engine"].as_str().unwrap()].is_object());
}

#[test]
fn faults_and_scenarios_are_listed() {
    assert_eq!(run("faults --json").parse_json()["faults"][0]["harmless"], json!(false));
    run("verify --list").assert_stdout(0, "whole-2x2");
}

/// On Linux, procfs shows when the signal handler is installed.
#[cfg(target_os = "linux")]
#[test]
fn sigint_reports_partial_results() {
    let workspace = Workspace::with_files(&[]);
    let mut command = workspace.build_command("verify random --budget 1h --json");
    let child = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
    while !support::is_signal_in_mask(&child, "SigCgt:", signal_hook::consts::SIGINT) {
        std::thread::yield_now();
    }
    support::send_signal(&child, "INT");
    let result = support::RunResult::from(child.wait_with_output().unwrap());
    let reason = &result.parse_json()["checks"][0]["reason"];
    assert_eq!((result.code, reason), (3, &json!("interrupted")));
}
