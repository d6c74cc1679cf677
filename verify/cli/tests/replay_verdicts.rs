//! `replay` never passes without having checked, and never hides a violation.

mod support;

use serde_json::json;
use support::{ONE_TASK_TRACE, RunResult, Workspace};

const VIOLATING: &str = include_str!("../../../traces/faults/no-ack-wait.jsonl");
const FIXED: &str = include_str!("../../../traces/fixed/false-full-from-a-stale-cell.jsonl");
const AUDIT_FAILURE: &str = include_str!("../../../traces/faults/edge-to-consumed.jsonl");
const GRAPH_HEADER: &str = r#"{"twinslot":1,"clusters":1,"schedulers":1,"records":["graph"]}"#;

fn run_replay(trace: &str, flags: &str) -> RunResult {
    Workspace::with_files(&[("t.jsonl", trace)]).run(&format!("replay t.jsonl {flags}"))
}

#[test]
fn trace_without_tasks_is_inconclusive() {
    let trace =
        format!("{GRAPH_HEADER}\n{{\"ev\":\"seal\"}}\n{{\"ev\":\"end\",\"status\":\"ok\"}}\n");
    run_replay(&trace, "").assert_result(3, "unfinished: the trace has no task");
}

#[test]
fn unconfirmed_error_and_undeclared_skip_are_reported() {
    let trace = format!(
        r#"{}
        {{"ev":"submit","task":0}}
        {{"ev":"complete","thread":0,"task":0,"skipped":true}}
        {{"ev":"error","code":12345}}
        {{"ev":"arrive","thread":0}}
        {{"ev":"settle","thread":0}}
        {{"ev":"end","status":"failed"}}"#,
        GRAPH_HEADER.replace(r#""graph""#, r#""graph","barrier""#)
    );
    let result = run_replay(&trace, "");
    result.assert_result(0, "error 12345, whose cause the events do not show");
    result.assert_result(0, "Tasks skipped with no `predicate` in their `submit`: 1");
    let report = &run_replay(&trace, "--json").parse_json()["traces"][0];
    assert_eq!(report["skipped_without_predicate"], 1);
    for property in ["honest-status", "complete-after-finish"] {
        assert!(report["unchecked"].as_array().unwrap().contains(&json!(property)));
    }
}

#[test]
fn waived_violation_in_rerun_is_counted() {
    let result = run_replay(AUDIT_FAILURE, "--allow exact-on-error");
    result.assert_result(0, "Waived: `exact-on-error`, violated once, in the rerun");
    let report = run_replay(AUDIT_FAILURE, "--allow exact-on-error --json").parse_json();
    assert_eq!(report["traces"][0]["waived"], json!({"exact-on-error": 1}));
}

#[test]
fn schedule_mismatch_is_reported_with_site() {
    // `FIXED` is a version 1 recording, in which the site `push-load` has its earlier name.
    for (old, new, site, cause) in [
        (r#""push-look",2,1]"#, r#""no-such-site",2,1]"#, "no-such-site", "unknown-site"),
        (
            r#"["orchestrator","push-look",2,1]"#,
            r#"["nobody","push-look",2,1]"#,
            "push-load",
            "unknown-agent",
        ),
    ] {
        let trace = FIXED.replace(old, new);
        for flags in ["", "--expected"] {
            run_replay(&trace, flags).assert_result(0, &format!("site `{site}`"));
        }
        let mismatch = &run_replay(&trace, "--json").parse_json()["traces"][0]["schedule_mismatch"];
        assert_eq!((&mismatch["site"], &mismatch["cause"]), (&json!(site), &json!(cause)));
    }
    let report = run_replay(VIOLATING, "--json").parse_json();
    assert_eq!(report["traces"][0]["schedule_mismatch"], json!(null));
}

#[test]
fn fixed_trace_with_incomplete_search_is_inconclusive() {
    for flags in ["--memory 1kB", "--memory 1kB --expected", "--budget 0s"] {
        run_replay(FIXED, flags).assert_result(3, "the search of its scenario did not finish");
    }
    run_replay(VIOLATING, "--without-fault --memory 1kB").assert_result(3, "proves nothing");
    run_replay(FIXED, "").assert_result(0, "exhausted");
}

#[test]
fn fixed_trace_without_dispatch_is_inconclusive() {
    let rejected = FIXED.replace(r#""tasks":[{},{}]"#, r#""tasks":[{"work":{"shape":"aic"}}]"#);
    for flags in ["", "--expected"] {
        run_replay(&rejected, flags).assert_result(3, "no run of its scenario dispatches a task");
    }
}

#[test]
fn violation_determines_exit_code_of_multiple_files() {
    let workspace = Workspace::with_files(&[("empty.jsonl", ""), ("bad.jsonl", VIOLATING)]);
    std::fs::create_dir(workspace.path().join("nothing")).unwrap();
    for arguments in ["empty.jsonl bad.jsonl", "bad.jsonl empty.jsonl", "nothing bad.jsonl"] {
        let result = workspace.run(&format!("replay {arguments}"));
        result.assert_result(1, "bad.jsonl: violated");
        assert!(result.stderr.starts_with("error: "), "{}", result.stderr);
    }
}

#[test]
fn directory_scan_finds_traces_by_header() {
    for name in ["run.json", "run.ndjson", "run.trace", "run"] {
        let files = [
            ("good.jsonl", ONE_TASK_TRACE),
            ("graph.json", r#"{"tasks":1,"edges":[]}"#),
            (name, VIOLATING),
        ];
        let result = Workspace::with_files(&files).run("replay . --json");
        let report = result.parse_json();
        assert_eq!((result.code, &report["errors"]), (1, &json!([])), "{name}");
        assert_eq!(report["traces"].as_array().unwrap().len(), 2, "{name}");
    }
}

#[test]
fn require_overall_applies_across_traces() {
    let sync_start = include_str!("../../../traces/examples/sync-start.jsonl");
    let workspace = Workspace::with_files(&[("a.jsonl", ONE_TASK_TRACE), ("b.jsonl", sync_start)]);
    workspace.run("replay . --require D,reserve").assert_result(1, "never reaches reserve");
    workspace.run("replay . --require-overall D,reserve").assert_result(0, "conforms");
    workspace.run("replay . --require-overall A,D").assert_result(1, "no trace reaches A.");
}

#[cfg(unix)]
#[test]
fn newline_in_file_name_or_header_is_escaped() {
    let forged_expect = VIOLATING.replace("dispatch-after-ack", r"x\nforged.jsonl: conforms");
    let workspace =
        Workspace::with_files(&[("a\nforged.jsonl", VIOLATING), ("b.jsonl", &forged_expect)]);
    let result = workspace.run("replay . --expected");
    result.assert_result(2, "`expect` names the unknown property");
    let text = result.stdout + &result.stderr;
    assert!(text.lines().all(|line| !line.starts_with("forged")), "{text}");
}

#[cfg(unix)]
#[test]
fn interrupt_reports_replayed_traces() {
    use std::io::Write;
    use std::process::Stdio;

    let workspace = Workspace::with_files(&[("bad.jsonl", VIOLATING)]);
    let mut command = workspace.build_command("replay bad.jsonl -");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    // More than a pipe holds, so the write returns only once the second trace is being read.
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(&vec![b'\n'; 4 << 20]).unwrap();
    support::send_signal(&child, "INT");
    let result = RunResult::from(child.wait_with_output().unwrap());
    result.assert_result(1, "bad.jsonl: violated");
    result.assert_result(1, "Traces not replayed: 1");
}
