//! `replay` and `vectors` with the traces of a third-party scheduler.

mod support;

use serde_json::{Value, json};
use support::{RunResult, Workspace, run, run_with_input};

/// Scheduler 0 has cores 0, 2 and 3, and scheduler 1 has cores 1, 4 and 5.
const MACHINE: &str = r#""twinslot":1,"clusters":2,"schedulers":2"#;
const RUN_TASK: &str = "dispatch 0 2 7 0; poll 0 2 7 fin; complete 0 0";

/// Expands `name values... key=json...` into an event.
fn parse_event(shorthand: &str) -> Value {
    let mut words = shorthand.split_whitespace();
    let mut event = json!({"ev": words.next()});
    let keys = match event["ev"].as_str().unwrap() {
        "submit" | "push" | "full" => "task",
        "dispatch" => "thread core token task",
        "ack" | "fin" => "core token task",
        "poll" => "thread core token cond",
        "error" => "code",
        "end" => "status",
        _ => "thread task",
    };
    let mut keys = keys.split(' ');
    for word in words {
        let (key, value) = word.split_once('=').unwrap_or_else(|| (keys.next().unwrap(), word));
        event[key] = serde_json::from_str(value).unwrap_or_else(|_| value.into());
    }
    event
}

fn build_trace(layers: &str, events: &str) -> String {
    let records = json!(layers.split_whitespace().collect::<Vec<_>>());
    let events = events.replace("RUN_TASK", RUN_TASK);
    let lines: String =
        events.split(';').map(|shorthand| format!("{}\n", parse_event(shorthand))).collect();
    format!("{{{MACHINE},\"records\":{records},\"ring_window\":2,\"queue_slots\":4}}\n{lines}")
}

/// Returns the exit code and the JSON report of `trace`.
fn replay_to_json(flags: &str, trace: &str) -> (i32, Value) {
    let result = run_with_input(&format!("replay - --json {flags}"), trace);
    assert_eq!(result.stderr, "");
    (result.code, result.parse_json()["traces"][0].take())
}

fn is_unchecked(report: &Value, property: &str) -> bool {
    report["unchecked"].as_array().unwrap().contains(&property.into())
}

/// A property, its violation count, the logged layers, and a run that violates no other property.
#[rustfmt::skip]
const WAIVABLE_VIOLATIONS: &[(&str, u64, &str, &str)] = &[
    ("dispatch-after-ack", 2, "", "dispatch 0 2 1 0; dispatch 0 2 2 1; dispatch 0 2 3 2; poll 0 2 3 fin; complete 0 0; complete 0 1; complete 0 2; end ok"),
    ("dispatch-after-ack", 1, "cores", "dispatch 0 2 1 0; dispatch 0 2 2 1; ack 2 1 0; fin 2 1; ack 2 2 1; poll 0 2 1 fin; complete 0 0; fin 2 2; poll 0 2 2 fin; complete 0 1; end ok"),
    ("fresh-token", 1, "cores", "dispatch 0 2 7 0; ack 2 7 0; fin 2 7; poll 0 2 7 fin; complete 0 0; dispatch 0 2 7 1; poll 0 2 7 fin; ack 2 7 1; fin 2 7; poll 0 2 7 fin; complete 0 1; end ok"),
    ("right-core", 2, "", "dispatch 1 2 7 0; poll 1 2 7 fin; complete 1 0; end ok"),
    ("right-core", 1, "graph", "submit 0 kernels=[-1,1,1]; seal; dispatch 0 2 7 0; dispatch 1 4 7 0; poll 0 2 7 fin; poll 1 4 7 fin; complete 0 0; end ok"),
    ("payload-intact", 1, "cores", "dispatch 0 2 7 0; fin 2 7; poll 0 2 7 fin; complete 0 0; end ok"),
    ("cond-coherent", 2, "cores", "dispatch 0 2 7 0; ack 2 7 0; poll 0 2 7 fin; fin 2 7; poll 0 2 3 ack; complete 0 0; end ok"),
    ("deps-first", 1, "graph", "submit 0; submit 1 deps=[0]; seal; dispatch 0 3 1 1; RUN_TASK; poll 0 3 1 fin; complete 0 1; end ok"),
    ("deps-first", 2, "graph", "RUN_TASK; submit 0; seal; end ok"),
    ("complete-after-finish", 1, "", "dispatch 0 2 7 0; complete 0 0; poll 0 2 7 fin; end ok"),
    ("complete-once", 1, "release", "RUN_TASK; release 0 0; complete 0 0; error 9; end failed"),
    ("sync-start-together", 1, "graph sync", "submit 0 sync_start=true; seal; RUN_TASK; end ok"),
    ("no-false-overflow", 1, "queue", "full 0; RUN_TASK; end ok"),
    ("release-once", 2, "release", "RUN_TASK; release 1 0; release 0 0; error 9; end failed"),
    ("release-once", 1, "release", "release 0 0; RUN_TASK; error 9; end failed"),
    ("no-early-reuse", 1, "graph release", "submit 0; submit 1; submit 2; error 9; end failed"),
    ("seal-is-final", 1, "graph", "seal; submit 0; RUN_TASK; end ok"),
    ("elide-after-seal", 1, "graph release", "submit 0; RUN_TASK; elide 0; seal; end ok"),
    ("leave-clean", 1, "release barrier", "RUN_TASK; arrive 0; arrive 1; close 1; end ok"),
    ("close-last", 1, "barrier", "RUN_TASK; arrive 0; close 0; arrive 1; end ok"),
    ("close-on-success", 1, "barrier", "RUN_TASK; error 9; arrive 0; arrive 1; close 1; end failed"),
    ("honest-status", 1, "", "RUN_TASK; error 9; error 100; end failed"),
    ("exact-on-error", 1, "release barrier", "RUN_TASK; elide 0; error 9; arrive 0; arrive 1; end failed"),
];

#[test]
fn waived_violations_are_counted_and_trace_conforms() {
    for &(property, count, layers, events) in WAIVABLE_VIOLATIONS {
        let trace = build_trace(layers, events);
        let (code, report) = replay_to_json("", &trace);
        assert_eq!((code, &report["property"]), (1, &json!(property)), "{events}");
        let (code, report) = replay_to_json(&format!("--allow {property}"), &trace);
        assert_eq!((code, &report["waived"]), (0, &json!({property: count})), "{events}: {report}");
        assert!(is_unchecked(&report, property), "{events}");
    }
}

#[test]
fn waiver_hides_no_other_violation_in_same_event() {
    let events = "submit 0; submit 1 deps=[0] shape=aic; dispatch 0 3 1 1";
    let (code, report) = replay_to_json("--allow deps-first", &build_trace("graph", events));
    assert_eq!((code, &report["property"], &report["line"]), (1, &json!("right-core"), &json!(4)));

    let longer_trace = build_trace("graph", &format!("{events}; complete 0 0"));
    let result = run_with_input("replay - --allow deps-first,right-core", &longer_trace);
    result.assert_result(1, "`complete-after-finish` at line 5");
    result.assert_result(1, "Waived: `deps-first`, violated once, at line 4.");
}

#[test]
fn properties_depending_on_waived_property_are_unchecked() {
    let early_dispatch = "submit 0; submit 1; dispatch 0 2 1 0; dispatch 0 2 2 1";
    for (layers, is_weakened) in [("graph", true), ("graph cores", false)] {
        let (_, report) =
            replay_to_json("--allow dispatch-after-ack", &build_trace(layers, early_dispatch));
        assert_eq!(is_unchecked(&report, "complete-after-finish"), is_weakened, "{layers}");
    }
}

#[test]
fn invalid_waiver_or_case_is_rejected_with_reason() {
    for (flags, expected, reason) in [
        ("--allow run-once", 2, "`run-once` cannot be waived"),
        ("--allow dep-first", 2, "deps-first"),
        ("--require E", 2, "D-with-pending"),
        ("--allow right-core", 1, "`--allow` does not cover this"),
    ] {
        run_with_input(&format!("replay - {flags}"), &build_trace("", "dispatch 0 99 1 0"))
            .assert_result(expected, reason);
    }
}

#[test]
fn unreached_required_case_fails_conforming_trace() {
    let trace = build_trace("", "RUN_TASK; end ok");
    assert_eq!(replay_to_json("--require D", &trace).0, 0);
    let (code, report) = replay_to_json("--require d,D-with-pending --require A", &trace);
    assert_eq!((code, &report["unreached"]), (1, &json!(["A", "D-with-pending"])));
    run_with_input("replay - --require B", &trace).assert_result(1, "never reaches B");
}

#[test]
fn trace_without_optional_layers_lists_unchecked_properties() {
    let (code, report) = replay_to_json("", &build_trace("", "RUN_TASK; end ok"));
    assert_eq!((code, &report["verdict"]), (0, &json!("conforms")));
    assert!(is_unchecked(&report, "deps-first") && is_unchecked(&report, "payload-intact"));
    assert!(!is_unchecked(&report, "dispatch-after-ack"));
}

#[test]
fn unfinished_trace_lists_pending_steps() {
    for (layers, events, pending_step) in [
        (
            "",
            "dispatch 0 2 7 0",
            "core 2 must write the fin of token 7 (task 0), or scheduler 0 must poll it",
        ),
        ("cores", "dispatch 0 2 7 0", "core 2 must write the ack of token 7"),
        ("", "dispatch 0 2 7 0; poll 0 2 7 fin", "a scheduler must complete task 0"),
        ("", "RUN_TASK", "no `graph` layer"),
        ("graph", "submit 0; seal", "a scheduler must dispatch task 0"),
        ("graph barrier", "seal; arrive 0", "scheduler 1 must arrive"),
    ] {
        run_with_input("replay -", &build_trace(layers, events)).assert_result(3, pending_step);
    }
}

#[test]
fn seq_order_merge_preserves_line_numbers() {
    let events = "dispatch 0 2 7 0 seq=0; poll 0 2 7 fin seq=3; complete 0 0 seq=4; end ok seq=5; \
                  ack 2 7 0 seq=1; fin 2 7 seq=2";
    let build_seq_trace =
        |events: &str| build_trace("cores", events).replacen('{', r#"{"order":"seq","#, 1);
    assert_eq!(replay_to_json("", &build_seq_trace(events)).0, 0);
    let (_, report) =
        replay_to_json("", &build_seq_trace(&events.replace("ack 2 7 0", "ack 2 7 1")));
    assert_eq!((&report["property"], &report["line"]), (&json!("payload-intact"), &json!(6)));
}

#[test]
fn misspelled_key_cannot_hide_violation() {
    let events = "submit 0; submit 1 deps=[0]; seal; dispatch 0 3 1 1";
    assert_eq!(replay_to_json("", &build_trace("graph", events)).1["property"], "deps-first");
    run_with_input("replay -", &build_trace("graph", &events.replace("deps", "dep")))
        .assert_result(2, "line 3: the key `dep`");
}

#[test]
fn loss_marker_makes_complete_trace_unfinished() {
    let (code, report) = replay_to_json("", &build_trace("", "RUN_TASK; end ok; lost"));
    assert_eq!((code, &report["verdict"]), (3, &json!("unfinished")));
}

#[test]
fn long_trace_is_checked_without_parser_threads() {
    let polls = "poll 0 2 7 fin; ".repeat(40_000);
    let workspace =
        Workspace::with_files(&[("trace", &build_trace("", &format!("RUN_TASK; {polls} end ok")))]);
    let mut command = workspace.build_command("replay --json trace");
    // No stack of this size can be mapped.
    command.env("RUST_MIN_STACK", (isize::MAX / 2).to_string());
    let result = RunResult::from(command.output().unwrap());
    result.assert_code(0);
    let report = result.parse_json();
    assert_eq!(report["traces"][0]["events"], 40_004);
}

#[test]
fn committed_vectors_match_model_and_cover_all_cases() {
    let committed = include_str!("../../../c/completion-vectors.json");
    let result = run("vectors");
    assert!(
        result.code == 0 && result.join_output() == committed,
        "out of date: twinslot vectors > c/completion-vectors.json"
    );
    for case in ["A", "B", "C", "D", "D-with-pending", "other"] {
        assert!(committed.contains(&format!(r#""case":"{case}""#)), "{case}");
    }
}

#[test]
fn oversized_scenario_is_rejected_with_limit() {
    let build_task = |blocks: u32, deps: &[u32]| json!({"work": {"blocks": blocks}, "deps": deps});
    let relay = json!({"work": {"shape": "dummy"}, "deps": [0]});
    for (clusters, tasks, limit) in [
        (1, vec![build_task(1 << 20, &[]); 2], "edges, over the limit of 2000000"),
        (
            1,
            vec![build_task(9_000, &[]), relay, build_task(9_000, &[1])],
            "over the limit of 50000000",
        ),
        (4_096, vec![json!({})], "cores, over the limit of 1024"),
        (500, vec![json!({}); 32_001], "cores, over the limit of 32000000"),
    ] {
        let machine = json!({"clusters": clusters, "schedulers": clusters});
        let scenario = json!({"machine": machine, "tasks": tasks});
        let header =
            format!(r#"{{{MACHINE},"expect":"fixed","engine":"sim","scenario":{scenario}}}"#);
        run_with_input("replay -", &header).assert_result(2, limit);
    }
}
