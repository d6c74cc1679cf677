//! Pins every key and enumerated value of a serialized report, since they are released.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use twinslot_triage::{
    CauseCategory, FailureClass, GraphIndex, Log, ProgressVerdict, Reachability, Report,
};

use crate::{diagnose_run, format_round};

#[track_caller]
fn assert_names(values: Value, expected: &str) {
    assert_eq!(values, Value::from_iter(expected.split_whitespace()));
}

/// Inserts the path of each scalar in `value` into `paths`.
fn collect_paths(value: &Value, path: &str, paths: &mut BTreeSet<String>) {
    match value {
        Value::Object(fields) => fields
            .iter()
            .for_each(|(key, field)| collect_paths(field, &format!("{path}.{key}"), paths)),
        Value::Array(items) => items.iter().for_each(|item| collect_paths(item, path, paths)),
        _ => _ = paths.insert(path[1..].into()),
    }
}

#[test]
fn enum_values_are_stable() {
    use FailureClass::*;
    let classes = [
        (NotAHang, "not-a-hang"),
        (CoreFault, "core-fault"),
        (FinNotRetired, "fin-not-retired"),
        (RunningNotFinished, "running-not-finished"),
        (ReadyNotRunning, "ready-not-running"),
        (ReadyOrRunning, "ready-or-running"),
        (WaitOnly, "wait-only"),
        (RequestCannotFit, "request-cannot-fit"),
        (ReclaimBlocked, "reclaim-blocked"),
        (QueueOverflow, "queue-overflow"),
        (TensorWaitTimeout, "tensor-wait-timeout"),
        (TimeoutNoState, "timeout-no-state"),
        (BackpressureOnly, "backpressure-only"),
        (NoRuntimeEvidence, "no-runtime-evidence"),
    ];
    for (class, expected) in classes {
        assert_eq!((json!(class), class.to_string()), (json!(expected), expected.into()));
    }
    use {CauseCategory::*, ProgressVerdict::*, Reachability::*};
    let categories = json!([Kernel, Graph, Resource, FalseTimeout, Scheduler]);
    assert_names(categories, "kernel graph resource false-timeout scheduler");
    assert_names(json!([Slow, Stuck, Unknown]), "slow stuck unknown");
    let verdicts = json!([Reachable, Unreachable, OutsideTheModel, Undecided]);
    assert_names(verdicts, "reachable unreachable outside-the-model undecided");
}

#[test]
fn machine_and_position_names_are_stable() {
    let list_placements =
        |core| diagnose_run(format!("stuck_core={core}")).cores.remove(0).placements;
    let all_placements = [0, 37, 38].into_iter().flat_map(list_placements);
    let names = all_placements
        .flat_map(|placement| [placement.assumed_machine.unwrap(), placement.position]);
    assert_names(Value::from_iter(names), "a2a3 aic a5 aic a2a3 aiv1 a5 aiv1 a2a3 aiv0 a5 aiv0");
}

#[test]
fn fault_names_are_stable() {
    let logs = [
        "stuck_core=1",
        "TIMEOUT_EXIT running=0 ready=1",
        "TIMEOUT_EXIT running=0 ready=0",
        "orch_error_code=3",
        "sched_error_code=104",
        "run failed with code 507018",
    ];
    let faults: BTreeSet<_> =
        logs.into_iter().flat_map(|log| diagnose_run(log).model.faults).collect();
    assert_names(
        json!(faults),
        "barrier-absentee batch-outruns-cores d-clears-state d-keeps-reservation edge-to-consumed
        elide-before-seal error-not-polled exit-without-seal false-full fanin-both-miss
        frozen-scheduler full-push-dropped full-push-spins implied-finish-uncounted
        kernel-never-ends lost-data-write lost-fin-write no-case-a report-reads-task-state
        sync-start-ignores-exit sync-start-stale-attempt token-hits-reserved trylock-drops-advance",
    );
}

#[test]
fn report_keys_and_root_states_are_stable() {
    let graph = r#"{"tasks": [{"id": 4294967303}, {"id": 1}, {"id": 2}, {"id": 3}, {"id": 4},
        {"id": 5, "deps": [4, 4294967303]}]}"#;
    let graph = GraphIndex::new(&twinslot_trace::Graph::read(graph.as_bytes()).unwrap()).unwrap();
    let log = "TASK task_id=1 state=READY\nSTUCK-READY slot=2\nTASK task_id=3 state=WAIT\n\
               TASK task_id=9 state=WAIT\n";
    let log = Log::read((log.to_owned() + &format_round(1, 7, "ack")).as_bytes()).unwrap();
    let report = Report::from_run(&log.runs[0], Some(&graph));
    let mut paths = BTreeSet::new();
    collect_paths(&json!(report), "", &mut paths);
    assert_names(
        json!(paths),
        "candidates.family candidates.next_step candidates.why class completed conclusion cores.id
        cores.seats.assuming cores.seats.cluster cores.seats.position cores.seats.scheduler
        cores.state error_code evidence.last_line evidence.line evidence.text graph.roots.blocks
        graph.roots.name graph.roots.state graph.tasks.by_position graph.tasks.id graph.tasks.name
        graph.unknown graph.waiting.may_wait_for graph.waiting.name graph.waiting.waits_for
        graph.waiting_count impossible model.faults model.verdict model.why ready ruled_out running
        stuck_cores stuck_tasks tasks.id tasks.local tasks.ring tasks.state total trend.pace
        trend.rounds trend.why waiting",
    );
    let states = Vec::from_iter(report.graph.unwrap().roots.iter().map(|root| root.state));
    assert_eq!(states, ["running", "ready", "ready or running", "waiting"]);
}
