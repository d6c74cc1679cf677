//! `twinslot triage`.

mod support;

use serde_json::{Value, json};
use support::{Workspace, run, run_with_input};

const FRAGMENT: &str =
    "TIMEOUT_EXIT completed=2/6 running=1 ready=0 waiting=3 stuck_task_id=2 stuck_core=27";

#[test]
fn report_starts_with_conclusion_and_nulls_unknown_values() {
    let result = run_with_input("triage -", FRAGMENT);
    let first_line = result.stdout.lines().next().unwrap();
    assert!(result.code == 0 && first_line.contains("task 2 (ring 0, local 2)"), "{result:?}");
    let report = &run_with_input("triage - --json", FRAGMENT).parse_json()["reports"][0];
    assert_eq!(report["stuck_cores"], json!([27]));
    assert_eq!(report.get("error_code"), Some(&Value::Null));
}

#[test]
fn unrecognized_log_exits_3_with_capture_advice() {
    let result = run_with_input("triage -", "it just hangs\n");
    result.assert_result(3, "Recognized lines");
    result.assert_result(3, "To capture more");
}

#[test]
fn control_characters_in_log_are_escaped() {
    let log = format!("\x1b]0;title\x07\x1bc{FRAGMENT} \u{202e}\u{9b}2J");
    let text = run_with_input("triage -", &log).join_output();
    assert!(text.contains("stuck_core=27"), "{text}");
    assert!(!text.contains(['\x1b', '\x07', '\u{202e}', '\u{9b}']), "{text}");
}

#[test]
fn reproduction_needs_counters_preserves_inputs_and_replays() {
    let workspace = Workspace::with_files(&[("device.log", FRAGMENT)]);
    workspace.run("triage device.log --reproduce device.log").assert_code(2);
    assert_eq!(workspace.read("device.log"), FRAGMENT);
    workspace.run_with_input("triage - --reproduce hang.jsonl", "TIMEOUT_EXIT").assert_code(3);
    assert!(!workspace.path().join("hang.jsonl").exists());

    workspace.run("triage device.log --reproduce hang.jsonl").assert_result(0, "consistent");
    workspace.run("replay --expected hang.jsonl").assert_code(0);
    workspace.run("triage hang.jsonl").assert_result(2, "twinslot replay");
}

#[test]
fn mismatched_reproduction_is_inconclusive() {
    let workspace = Workspace::with_files(&[]);
    let log = FRAGMENT.replace("completed=2/6", "completed=2/60 orch_done=1");
    let result = workspace.run_with_input("triage - --reproduce hang.jsonl", &log);
    result.assert_result(3, "Not matched");
    assert!(!result.join_output().contains("consistent"), "{result:?}");
    assert!(workspace.path().join("hang.jsonl").exists());
}

#[test]
fn repeated_standard_input_is_rejected() {
    run_with_input("triage - -", FRAGMENT).assert_result(2, "only once");
}

#[test]
fn stall_report_counts_task_with_overwritten_completion_mark() {
    let result = run("verify --fault fanin-both-miss");
    result.assert_result(1, "completes task 0");
    result.assert_result(1, "task_id=1 state=READY   fanin_refcount=2/2");
    result.assert_result(1, "completed=1/2");
    assert!(!result.join_output().contains(" task_id=0 "), "{result:?}");
}
