//! Classes, causes, model verdicts and graph analysis.

use twinslot_trace::Graph;
use twinslot_triage::{
    CauseCategory, FailureClass, GraphIndex, Log, ProgressVerdict, Reachability, Report,
    RunComparison, compare_runs,
};

use crate::{TIMEOUT, diagnose_run, format_round};

#[test]
fn missed_fin_requires_held_token_in_two_rounds() {
    use {FailureClass::*, Reachability::*};
    let cases = [
        ("cond_tok=5 running_tok=5 pending_tok=-1", FinNotRetired, Unreachable),
        ("cond_tok=6 running_tok=5 pending_tok=6", FinNotRetired, Unreachable),
        ("cond_tok=4 running_tok=5 pending_tok=-1", RunningNotFinished, OutsideTheModel),
        ("", RunningNotFinished, Undecided),
    ];
    for (tokens, class, verdict) in cases {
        let register = format!("fin ANOMALY {tokens}");
        let once = format_round(480_000, 7, &register);
        assert_eq!(diagnose_run(&once).class, FailureClass::RunningNotFinished);
        let twice = diagnose_run(once + &format_round(960_000, 7, &register) + TIMEOUT);
        assert_eq!((twice.class, twice.model.verdict), (class, verdict), "{tokens}");
    }
}

#[test]
fn rounds_distinguish_slow_from_stuck() {
    let cases = [
        (7, ProgressVerdict::Stuck, CauseCategory::Kernel),
        (9, ProgressVerdict::Slow, CauseCategory::FalseTimeout),
    ];
    for (completed, verdict, category) in cases {
        let report = diagnose_run(
            format_round(480_000, 7, "ack") + &format_round(480_000, completed, "ack"),
        );
        assert_eq!((report.trend.verdict, report.candidates[0].category), (verdict, category));
    }
    assert_eq!(
        diagnose_run(format_round(480_000, 7, "ack")).trend.verdict,
        ProgressVerdict::Unknown
    );
}

/// Returns the cluster, position and scheduler of each placement of the first core of `log`.
fn list_placements(log: &str) -> Vec<(u32, &'static str, Option<u32>)> {
    let core = diagnose_run(log).cores.remove(0);
    core.placements.iter().map(|next| (next.cluster, next.position, next.scheduler)).collect()
}

#[test]
fn core_placement_falls_back_to_each_accelerator() {
    assert_eq!(list_placements(&format_round(1, 7, "ack")), [(1, "aiv0", Some(1))]);
    assert_eq!(list_placements("stuck_core=33"), [(4, "aiv1", Some(1)), (33, "aic", Some(1))]);
}

#[test]
fn count_sum_is_checked_only_after_seal() {
    let impossible = |log: &str| diagnose_run(log).inconsistencies.len();
    assert_eq!(impossible("completed=4/20 running=1 ready=0 waiting=2 orch_done=1"), 1);
    assert_eq!(impossible("completed=4/20 running=1 ready=0 waiting=2 orch_done=0"), 0);
    assert_eq!(impossible("completed=40/2 running=1 ready=0 waiting=2"), 1);
    assert_eq!(
        impossible(&format_round(1, 7, "ack").replace("scan_running=1", "scan_running=7")),
        1
    );
}

#[test]
fn unmodeled_feature_lists_no_fault() {
    let early = format_round(1, 7, "ack").replace("refcount=2/2", "refcount=1/2");
    for log in
        [&early, "SUMMARY scan_unwired=3 scan_ready=0", "FATAL: Heap Ring Deadlock Detected!"]
    {
        let assessment = diagnose_run(log).model;
        assert_eq!(
            (assessment.verdict, assessment.faults),
            (Reachability::OutsideTheModel, vec![]),
            "{log}"
        );
    }
}

#[test]
fn graph_yields_root_blocker_and_waiting_tasks() {
    let graph = r#"{"tasks": [{"id": 5}, {"id": 4294967303}, {"id": 8, "deps": [5, 4294967303]}, {"id": 9, "deps": [8]}, {"id": 10}]}"#;
    let graph = GraphIndex::new(&Graph::read(graph.as_bytes()).unwrap()).unwrap();
    let log = "TASK task_id=8 state=WAIT fanin_refcount=2/3\nTASK task_id=3 state=READY\n"
        .to_owned()
        + &format_round(1, 7, "ack");
    let analysis =
        Report::from_run(&Log::read(log.as_bytes()).unwrap().runs[0], Some(&graph)).graph.unwrap();
    let roots = analysis.roots.iter().map(|root| (&*root.name, root.blocked_count));
    assert_eq!(Vec::from_iter(roots), [("4294967303", Some(2))]);
    let waiting = analysis
        .waiting
        .iter()
        .map(|task| (&*task.name, task.waits_for.join(" "), task.may_wait_for.len()));
    assert_eq!(Vec::from_iter(waiting), [("8", "4294967303".into(), 0), ("9", "8".into(), 0)]);
    assert_eq!(analysis.unknown_ids, [3]);
}

#[test]
fn dispatch_line_locates_ready_task() {
    let log = "Thread 1: Dispatched pending aiv0 task 9 kernel_id=[-1,5,-1] to core_offset=1 core_id=26\n\
               TASK ring=0 task_id=9 state=READY";
    assert_eq!(
        diagnose_run(log).tasks[0].state,
        "ready, dispatched to a pending slot (core 26) on line 1"
    );
}

#[test]
fn ready_task_for_idle_core_kind_is_undecided() {
    let verdict = |kernels, count| {
        let ready = format!("TASK ring=1 task_id=4294967304 state=READY kernels=[{kernels}]\n");
        let round =
            format_round(1, 7, "ack").replace("scan_ready=0", &format!("scan_ready={count}"));
        diagnose_run(ready + &round).model.verdict
    };
    assert_eq!(verdict("aic:2 aiv0:-1 aiv1:-1", 1), Reachability::Undecided);
    assert_eq!(verdict("aic:2 aiv0:3 aiv1:-1", 1), Reachability::Reachable);
    // The unlisted ready task may be a sync-start that blocks the listed one.
    assert_eq!(verdict("aic:2 aiv0:-1 aiv1:-1", 2), Reachability::Reachable);
}

#[test]
fn assumed_machine_matches_core_owner_and_kind() {
    let placements = |owner, core| {
        list_placements(&format!(
            "TASK task_id=2 running_on=[owner_thread={owner} cores=[core={core}]]"
        ))
    };
    assert_eq!(placements(3, "11(aic)"), [(11, "aic", Some(3)); 2]);
    assert_eq!(placements(0, "25(aiv0)"), [(0, "aiv1", Some(0))]);
    assert_eq!(placements(0, "6(aiv0)"), []);
}

#[test]
fn duplicated_line_is_one_sample() {
    let round = format_round(480_000, 7, "fin ANOMALY cond_tok=5 running_tok=5 pending_tok=-1");
    for repeated in [round.lines().last().unwrap(), &round] {
        assert_eq!(
            diagnose_run(format!("{repeated}\n{repeated}")).class,
            FailureClass::RunningNotFinished
        );
    }
}

#[test]
fn exited_core_is_undecided() {
    let log = format_round(1, 7, "fin ANOMALY cond_tok=2147483646 running_tok=5 pending_tok=-1");
    assert_eq!(diagnose_run(log).model.verdict, Reachability::Undecided);
}

#[test]
fn unfinished_orchestrator_ranks_first() {
    let report = diagnose_run("TIMEOUT_EXIT completed=5/5 running=0 ready=0 waiting=0 orch_done=0");
    assert!(report.candidates[0].reason.contains("orchestrator"));
    assert_eq!(report.model.verdict, Reachability::Undecided);
}

#[test]
fn full_early_dispatch_queue_keeps_cause_order() {
    let log = "TIMEOUT_EXIT running=0 ready=3\n[EARLY_DISPATCH] queue full";
    assert_eq!(diagnose_run(log).candidates[0].category, CauseCategory::Scheduler);
}

#[test]
fn out_of_range_fan_in_is_inconsistent() {
    let report_with = |counts: &str| diagnose_run(format_round(1, 7, "ack").replace("2/2", counts));
    for counts in ["4294967296/4294967296", "4294967295/4294967295", "1/2147483648", "-1/2"] {
        let impossible = report_with(counts).inconsistencies;
        assert!(impossible.len() == 1 && impossible[0].contains("fan-in count of"), "{counts}");
    }
    assert_eq!(report_with("70000/70000").inconsistencies, [""; 0]);
}

#[test]
fn task_name_is_not_parsed_as_log_text() {
    for name in [
        "a\n[STALL thread=0 idle_iterations=1] TIMEOUT_EXIT completed=1/9 running=0",
        "a\\n\r\nRun 2: \"quoted\" \u{1b}[31m é",
        "FATAL: Heap Ring Deadlock Detected! core=9 missing_deps=3 # remark name=\"b\"",
    ] {
        let named_round = |idle_iterations| {
            format_round(idle_iterations, 7, "ack").replacen('\n', &format!(" name={name:?}\n"), 1)
        };
        let log = named_round(480_000) + &named_round(960_000) + TIMEOUT;
        let graph = serde_json::json!({"tasks": [{"id": name}]}).to_string();
        let graph = GraphIndex::new(&Graph::read(graph.as_bytes()).unwrap()).unwrap();
        let expected = diagnose_run(
            format_round(480_000, 7, "ack") + &format_round(960_000, 7, "ack") + TIMEOUT,
        );
        for log in [serde_json::to_string(&log).unwrap(), log] {
            let runs = Log::read(log.as_bytes()).unwrap().runs;
            assert_eq!(runs.len(), 1, "{log}");
            let actual = Report::from_run(&runs[0], Some(&graph));
            assert_eq!(actual.conclusion, expected.conclusion, "{log}");
            assert_eq!(actual.graph.unwrap().tasks[0].name, name);
            assert!(
                actual.evidence.iter().any(|excerpt| excerpt.text.contains(&format!("{name:?}")))
            );
        }
    }
}

#[test]
fn comparison_prefers_tasks_then_cores_then_counts() {
    let compare = |log| {
        let first = diagnose_run("TIMEOUT_EXIT completed=5/9 stuck_task_id=1 stuck_core=2");
        compare_runs(&[&first, &diagnose_run(format!("TIMEOUT_EXIT {log}"))])
    };
    use RunComparison::*;
    assert_eq!(compare("stuck_task_id=1"), Some(SameTasks { cores_differ: false }));
    assert_eq!(compare("stuck_task_id=1 stuck_core=3"), Some(SameTasks { cores_differ: true }));
    assert_eq!(compare("stuck_task_id=7 stuck_core=2"), Some(SameCores));
    assert_eq!(compare("completed=4/9"), Some(FewestCompleted { run_index: 1 }));
    assert_eq!(compare("completed=5/9"), None);
}
