//! Log formats, wrapped lines and run boundaries.

use twinslot_triage::{FailureClass, Log, LogError, TaskCounts};

use crate::{TIMEOUT, diagnose_run, diagnose_runs, format_round};

const FULL_TIMEOUT: &str = "[STALL thread=2 idle_iterations=555] TIMEOUT_EXIT after_idle_iterations=555 sub_class=S1:running-stalled completed=6/14 running=3 ready=1 waiting=4 orch_done=1 stuck_task_id=8589934594 stuck_core=31";

#[test]
fn each_format_yields_class_and_code() {
    use FailureClass::*;
    #[rustfmt::skip]
    let forms = [
        (NotAHang, Some(7), "FATAL(code=7): require_sync_start block_num=50 > limit=24"),
        (NotAHang, Some(9), "RuntimeError: run failed with code -9"),
        (NotAHang, None, "FATAL: Invalid Arg Detected!"),
        (CoreFault, None, "exception of fftsplus aicore error, core id is 5, error code = 0x10"),
        (NoRuntimeEvidence, None, "exception of fftsplus aicore error, core id is 5\nerrorStr: timeout or trap error"),
        (RunningNotFinished, None, "Core 2 [AIV, BUSY]: task_id=8, func_id=1, fanin=0, fanout=2"),
        (RunningNotFinished, None, "  core=7 cond=0x9(state=0,id=9) exec_id=9 kernel=2"),
        (ReadyNotRunning, None, "Ready Queues: AIC=0, AIV=2\nSummary: 0 busy, 3 idle, 0 anomaly"),
        (ReadyOrRunning, None, "  STUCK-READY  slot=9 kernel_id=1 refcount=2 fanin=2"),
        (WaitOnly, None, "scheduler timeout sub_class=S4:dependency-deadlock (detail=4)"),
        (RequestCannotFit, None, "FATAL: Scope Deadlock Detected! (ring 2)"),
        (RequestCannotFit, None, "FATAL: Task Allocator Deadlock - Task Ring Full! ring=1\nProvable head-of-line deadlock."),
        (RequestCannotFit, None, "FATAL: Heap Ring Deadlock Detected!\n  Task ring: current=0, last_alive=0, active=0/64"),
        (ReclaimBlocked, None, "FATAL: Dependency Pool Overflow!"),
        (ReclaimBlocked, Some(2), "FATAL(code=9, latched=2): giving up"),
        (QueueOverflow, Some(104), "Thread 1: Scheduler fatal error detected (code=104)"),
        (QueueOverflow, None, "host-orch: ready queue reachable population exceeds 32768 (ready=50000/2/0, dummy=0)"),
        (TensorWaitTimeout, Some(8), "wait \"FATAL(code=8): Timeout (9 cycles): consumers of producer (ring=2, local=4) not done\""),
        (TimeoutNoState, Some(100), "simpler runtime failed: orch_error_code=0 sched_error_code=100"),
        (TimeoutNoState, None, "Thread 3: P resolution stall (4/9 resolved)"),
        (RunningNotFinished, None, "completed=30/0 running=1"),
        (ReadyNotRunning, Some(100), "sched_error_code=100\n  ready=2"),
        (WaitOnly, None, "state=WAIT task_id=6 ring=0"),
        (TimeoutNoState, None, "Thread 1: PTO2 timeout after 800001 idle iterations"),
        (BackpressureOnly, None, "[HeapRing] BLOCKED: requesting 64 bytes, top=70, tail=20, spins=10000"),
        (NoRuntimeEvidence, None, "RuntimeError: run failed with code 507018"),
        (NoRuntimeEvidence, None, "server: running=3 waiting=9\nTASK [install] state=RUNNING\nfatal error: no such file"),
    ];
    for (class, code, log) in forms {
        let report = diagnose_run(log);
        assert_eq!((report.class, report.error_code), (class, code), "{log}");
    }
}

#[test]
fn encoding_and_wrapping_do_not_affect_values() {
    let words: Vec<_> = FULL_TIMEOUT.split(' ').collect();
    let wrapped = |width, separator| {
        words.chunks(width).map(|part| part.join(" ")).collect::<Vec<_>>().join(separator)
    };
    let forms: [Vec<u8>; 9] = [
        FULL_TIMEOUT.into(),
        wrapped(2, " \\\r\n    ").into(),
        wrapped(3, "\n2031-02-03T04:05:06.7654321Z E   ").into(),
        format!("| `{}` |", words[3..].join("`, `")).into(),
        format!("[ERROR] AICPU(9,aicpu_scheduler): 77 handle_timeout_exit\n\"{FULL_TIMEOUT}\"")
            .into(),
        format!("\x1b[1;31m{}\x1b[0m  <-- not running=0", FULL_TIMEOUT.replace('=', "\x1b[m="))
            .into(),
        [b"\xef\xbb\xbf\xff\x00", FULL_TIMEOUT.as_bytes(), b"\x80"].concat(),
        format!("\u{feff}{FULL_TIMEOUT}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("{}\n{}", "x".repeat((1 << 19) - 60), wrapped(4, "\n")).into(),
    ];
    let [completed, total, running, ready, waiting] = [6, 14, 3, 1, 4].map(Some);
    let expected =
        (TaskCounts { completed, total, running, ready, waiting }, vec![8_589_934_594], vec![31]);
    for (index, form) in forms.iter().enumerate() {
        let report = diagnose_run(form);
        assert_eq!(
            (report.counts, report.stuck_tasks, report.stuck_cores),
            expected,
            "form {index}"
        );
    }
}

#[test]
fn elided_value_is_absent() {
    let report = diagnose_run(
        "TIMEOUT_EXIT ... completed=.../30 running=1 stuck_task_id=42949... stuck_core=N",
    );
    assert_eq!(
        report.counts,
        TaskCounts { total: Some(30), running: Some(1), ..TaskCounts::default() }
    );
    assert!(report.stuck_tasks.is_empty() && report.stuck_cores.is_empty());
    let counts = diagnose_run("TIMEOUT_EXIT completed=31.../500 running=1").counts;
    assert_eq!((counts.completed, counts.total), (None, Some(500)));
}

#[test]
fn excerpt_has_line_range() {
    let report = diagnose_run(format!(
        "{}TIMEOUT_EXIT\n  running=2 ready=0\nnoise\n",
        "noise\n".repeat(100_000)
    ));
    let ranges = report.evidence.iter().map(|excerpt| (excerpt.line, excerpt.last_line));
    assert_eq!(Vec::from_iter(ranges), [(100_001, 100_002)]);
}

#[test]
fn each_failed_run_has_one_report() {
    let snapshot = "[SHUTDOWN_SNAPSHOT trigger_thread=0 reason=scheduler_timeout idle_iterations=960000] dumping\n";
    let host = "aclrtSynchronizeStreamWithTimeout (AICPU) failed: 507018\nPTO2 runtime failed: orch_error_code=0 sched_error_code=100\nRuntimeError: run failed with code 507018\n";
    let failed = |completed, end: &str| {
        let other_thread = TIMEOUT.replace("thread=0", "thread=1");
        let [first, last] = [480_000, 960_000].map(|count| format_round(count, completed, "ack"));
        [&first, TIMEOUT, snapshot, &last, &other_thread, end].concat()
    };
    let healthy = format_round(480_000, 2, "ack")
        + "Thread 0: PTO2 completed tasks 12/12\nThread 1: PTO2 completed tasks 12/12\n";
    for end in [host, ""] {
        let log =
            [healthy.clone(), failed(7, end), failed(7, end), healthy.clone(), failed(9, end)]
                .concat();
        let completed: Vec<_> =
            diagnose_runs(&log).iter().map(|report| report.counts.completed).collect();
        assert_eq!(completed, [Some(7), Some(7), Some(9)]);
        assert_eq!(Log::read(log.as_bytes()).unwrap().completed_run_count, 2);
    }
    assert_eq!(diagnose_runs("Run 1: sched_error_code=100\nRun 2: sched_error_code=100").len(), 2);
}

#[test]
fn other_file_types_are_rejected() {
    assert!(matches!(Log::read(&br#"{"twinslot":1,"clusters":1}"#[..]), Err(LogError::Trace)));
    assert!(matches!(Log::read(&br#"{"tasks": 2, "edges": []}"#[..]), Err(LogError::Graph)));
    assert!(matches!(Log::read(&b"\x1f\x8b\x08\x00"[..]), Err(LogError::Compressed)));
}

fn list_classes(log: &str) -> Vec<FailureClass> {
    diagnose_runs(log).iter().map(|report| report.class).collect()
}

#[test]
fn annotation_after_arrow_is_ignored() {
    for arrow in ["->", "→"] {
        let log = format!("TIMEOUT_EXIT running=0 ready=2\n detail=3 {arrow} peer: stuck_core=8");
        assert_eq!(diagnose_run(log).class, FailureClass::ReadyNotRunning);
        let log = format!("[TaskRing] BLOCKED spins=20 {arrow} no Heap Ring Deadlock Detected!");
        assert_eq!(diagnose_run(log).class, FailureClass::BackpressureOnly);
        assert_eq!(diagnose_run(format!("Run 3: {arrow} {FULL_TIMEOUT}")).stuck_cores, [31]);
    }
}

#[test]
fn different_error_code_starts_new_run() {
    let codes =
        |log| Vec::from_iter(diagnose_runs(log).iter().map(|report| report.error_code.unwrap()));
    assert_eq!(codes("run failed with code -100\nrun failed with code -7"), [100, 7]);
    assert_eq!(codes("run failed with code -100\nrun failed with code -100"), [100]);
    assert_eq!(codes("orch_error_code=3\norch_error_code=8"), [3, 8]);
    assert_eq!(codes("orch_error_code=3\nFATAL(code=9, latched=3): stop"), [3]);
}

#[test]
fn stall_after_abort_starts_new_run() {
    for stall in [&format_round(480_000, 7, "ack"), FULL_TIMEOUT] {
        let log = format!("PTO2 runtime failed with rc=-7\n{stall}");
        assert_eq!(list_classes(&log), [FailureClass::NotAHang, FailureClass::RunningNotFinished]);
    }
}

#[test]
fn late_timeout_starts_run_only_with_shutdown() {
    let shutdown = "Emergency shutdown: sending exit signal to all initialized cores\n";
    let late = [TIMEOUT, shutdown, &TIMEOUT.replace("thread=0", "thread=3")].concat();
    assert_eq!(diagnose_run(&late).evidence.len(), 3);
    assert_eq!(diagnose_runs(late + shutdown).len(), 2);
}

#[test]
fn unreliable_total_does_not_split_run() {
    for counts in ["completed=7/3", "completed=7/9 orch_done=0"] {
        diagnose_run(format!(
            "TIMEOUT_EXIT {counts} running=1\n{}",
            format_round(960_000, 7, "ack")
        ));
    }
}

#[test]
fn host_lines_may_precede_device_lines() {
    let host = "PTO2 runtime failed: orch_error_code=0 sched_error_code=100\n";
    let log = [host, &format_round(480_000, 7, "ack"), TIMEOUT, &format_round(960_000, 7, "ack")]
        .concat();
    assert_eq!(diagnose_run(&log).error_code, Some(100));
    assert_eq!(diagnose_runs(log.repeat(2)).len(), 2);
}

#[test]
fn different_total_after_completion_starts_new_run() {
    let completed_run_count = |total| {
        let log = format!(
            "Thread 1: PTO2 completed tasks 8/8\n\
             PTO2 total submitted tasks = {total}, already executed 2 tasks\n\
             aclrtSynchronizeStreamWithTimeout (AICPU) failed: 507018"
        );
        Log::read(log.as_bytes()).unwrap().completed_run_count
    };
    assert_eq!((completed_run_count(50), completed_run_count(8)), (1, 0));
}

#[test]
fn elided_or_wrapped_trap_is_not_fault() {
    for text in ["...", "[…]", "\n  timeout or trap error.", "timeout or\n  trap error."] {
        assert_eq!(
            list_classes(&format!("{FULL_TIMEOUT}\nerrorStr: {text}")),
            [FailureClass::RunningNotFinished]
        );
    }
    assert_eq!(list_classes("errorStr: The address is out of range."), [FailureClass::CoreFault]);
}

#[test]
fn tasks_with_elided_ids_stay_distinct() {
    let task = |core| format!("TASK ring=0 task_id=... running_on=[cores=[core={core}(aic)]]\n");
    let log = format!("SUMMARY completed=2/6 scan_running=2\n{}{}", task(8), task(9));
    assert_eq!(diagnose_run(log).stuck_cores, [8, 9]);
}

#[test]
fn wrapped_kernel_list_is_joined() {
    let log = format_round(1, 7, "ack").lines().next().unwrap().replace("aic:", "\n aic:");
    assert_eq!(diagnose_run(log.replace(" aiv", "\n aiv")).stuck_cores, [4]);
}

#[test]
fn fragment_yields_every_busy_core() {
    let log = "core40(busy task=6 cond_reg_state=ack)\ncore43(busy task=9 cond_reg_state=ack)";
    let report = diagnose_run(log);
    assert_eq!((report.stuck_cores, report.stuck_tasks), (vec![40, 43], vec![6, 9]));
}

#[test]
fn setting_is_not_parsed_as_error_name() {
    for log in ["PTO2_SCHEDULER_TIMEOUT_MS=9", "TENSOR_WAIT_TIMEOUT=4", "ASYNC_WAIT_SLOTS=2"] {
        assert_eq!(list_classes(log), [FailureClass::NoRuntimeEvidence], "{log}");
    }
    assert_eq!(
        list_classes("failed: PTO2_ERROR_SCHEDULER_TIMEOUT."),
        [FailureClass::TimeoutNoState]
    );
}

#[test]
fn stale_warning_does_not_affect_later_failure() {
    let warning = "[TaskAllocator] BLOCKED: tasks=0/32, heap=900/1024, on=heap, spins=10000";
    for failure in [
        "[HeapRing] Unblocked after 10500 spins\norch_error_code=2",
        "FATAL: Fanin Spill Pool Deadlock Detected!",
        "orch_error_code=3",
    ] {
        let report = diagnose_run(format!("{warning}\n{failure}"));
        assert_eq!(report.class, FailureClass::ReclaimBlocked, "{failure}");
        assert!(!report.conclusion.concat().contains("heap"), "{failure}");
    }
}

#[test]
fn phrase_matches_despite_control_characters() {
    let clean = "exception of fftsplus aicore error, core id is 5, error code = 0x10";
    let spaces = [
        "\u{a0}",
        "\t",
        "\x1b[01;31m\x1b[K ",
        "\x1b(B ",
        "\\u001b[0m ",
        "\0 ",
        " \u{200b}",
        "\x1b]8;;file:a\x07 ",
    ];
    for space in spaces {
        let report = diagnose_run(clean.replace(' ', space));
        assert_eq!((report.class, &*report.evidence[0].text), (FailureClass::CoreFault, clean));
    }
}

#[test]
fn blank_lines_do_not_split_statement() {
    for separator in ["\n\n", "\r\r\n \r\n", "\\r\\n"] {
        let log = ["TASK ring=0 task_id=6", "running_on=[cores=[core=8(aic)]]"].join(separator);
        let report = diagnose_run(log);
        assert_eq!((report.stuck_tasks, report.stuck_cores), (vec![6], vec![8]), "{separator:?}");
    }
}

#[test]
fn phrase_is_found_at_every_offset() {
    let suffix = "noise\n".repeat(1_000);
    for blank_count in 0..4_400 {
        let log = format!("{}reachable population exceeds\n{suffix}", "\n".repeat(blank_count));
        let lines = Vec::from_iter(diagnose_run(log).evidence.iter().map(|excerpt| excerpt.line));
        assert_eq!(lines, [blank_count as u64 + 1]);
    }
}

#[test]
fn host_lines_join_following_run_unless_it_completes() {
    let host = "PTO2 runtime failed: orch_error_code=0 sched_error_code=100\n\
                PTO2 scheduler timeout sub_class=S1:running-stalled completed=7/12 running=1\n";
    let progress = "PTO2 progress: completed=1 total=12\nPTO2 progress: completed=7 total=12\n";
    let log = [host, progress, &format_round(480_000, 7, "ack"), TIMEOUT].concat();
    let combined = diagnose_run(&log);
    assert_eq!((combined.error_code, combined.stuck_cores), (Some(100), vec![4]));
    assert_eq!(diagnose_runs(log.repeat(2)).len(), 2);

    let codes = host.lines().next().unwrap();
    let host_only =
        diagnose_run(format!("{codes}\n{progress}Thread 0: PTO2 completed tasks 12/12"));
    assert_eq!((host_only.counts.completed, host_only.evidence.len()), (None, 1));
    assert_eq!(diagnose_runs([progress, codes, "\n", progress, TIMEOUT].concat()).len(), 2);
}
