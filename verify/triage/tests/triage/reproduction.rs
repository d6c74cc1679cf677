//! Checks each reproduction by replaying its trace and parsing the resulting stall report.

use twinslot_harness::{RerunOutcome, replay};
use twinslot_triage::{Log, ReproduceError, Reproduction, format_stall_report, reproduce_stall};

use crate::{TIMEOUT, diagnose_run, format_round};

fn reproduce_log(log: &str) -> Result<Reproduction, ReproduceError> {
    reproduce_stall(&Log::read(log.as_bytes()).unwrap().runs[0])
}

#[test]
fn replay_stalls_in_logged_state() {
    let twice = |register| {
        format_round(480_000, 7, register) + &format_round(960_000, 7, register) + TIMEOUT
    };
    let logs = [
        "completed=40/60 running=3 ready=9 waiting=8 orch_done=1 stuck_task_id=8589934597 stuck_core=61".into(),
        "completed=5/9 running=1 ready=0 waiting=3 orch_done=0 stuck_task_id=2 stuck_core=100".into(),
        "completed=0/2 running=1 ready=0 waiting=1 orch_done=1 stuck_task_id=0 stuck_core=7".into(),
        "completed=3/8 running=0 ready=2 waiting=3 orch_done=1".into(),
        "TIMEOUT_EXIT completed=4/4 running=0 ready=0 waiting=0 orch_done=1".into(),
        twice("ack"),
        twice("fin ANOMALY cond_tok=5 running_tok=5 pending_tok=-1"),
        twice("fin cond_tok=4 running_tok=5 pending_tok=-1"),
    ];
    for log in logs {
        let result = reproduce_log(&log).expect(&log);
        assert_eq!(result.mismatches, [""; 0], "{log}");
        let replayed = replay(&*result.trace, Default::default()).unwrap();
        assert!(replayed.is_as_expected(), "{log}");
        let stall = match replayed.outcome().unwrap() {
            RerunOutcome::Stalled(_, stall) => stall,
            RerunOutcome::Violated(failure) => failure.stall.as_ref().unwrap(),
            other => panic!("{other:?}"),
        };
        let (expected, actual) = (diagnose_run(&log), diagnose_run(format_stall_report(stall)));
        assert_eq!((actual.class, actual.counts), (expected.class, expected.counts), "{log}");
        assert!(expected.stuck_tasks.iter().all(|task| actual.stuck_tasks.contains(task)), "{log}");
        assert!(expected.stuck_cores.iter().all(|core| actual.stuck_cores.contains(core)), "{log}");
    }
}

#[test]
fn full_ring_stalls_at_oldest_task() {
    let result = reproduce_log(
        "FATAL: Flow Control Deadlock Detected!\n Task ring 2: current=9, last_alive=2, active=7/8",
    )
    .unwrap();
    assert_eq!(
        (result.stall.tasks[0].id.0, result.stall.total(), result.stall.sealed),
        (2 << 32 | 2, 9, false)
    );
}

#[test]
fn impossible_value_is_reported_as_mismatch() {
    let result = reproduce_log("completed=12/4 running=1 ready=0 waiting=0").unwrap();
    assert_eq!(result.mismatches, ["total: the log has 4, the run has 13"]);
}

#[test]
fn wait_only_log_injects_lost_wakeup() {
    let result = reproduce_log("completed=3/5 running=0 ready=0 waiting=2 orch_done=1").unwrap();
    assert_eq!(
        (result.fault, result.stall.completed, result.stall.counts()),
        (Some("fanin-both-miss"), 3, [0, 1, 1])
    );
    assert_eq!(result.mismatches.len(), 2);
}

#[test]
fn log_without_state_is_rejected() {
    assert_eq!(reproduce_log(TIMEOUT).unwrap_err(), ReproduceError::NoTargetState);
}

#[test]
fn legacy_ready_task_runs_on_busy_core() {
    let log = "PTO2 stall: no progress for 50000 iterations, completed=10 total=12\n\
               STUCK-READY  ring=0 task_id=10 kernel_id=-1 refcount=2 fanin=2 state=0\n\
               STUCK-WAIT   ring=0 task_id=11 kernel_id=1 refcount=1 fanin=2 state=0\n\
               scan result: stuck_ready=1 stuck_waiting=1 in_flight=0\n\
               thread=0 running_cores=1 (AIC=0 AIV=1) core_num=3\n\
               core=2 cond=0x7(state=0,id=7) exec_id=7 kernel=3\n\
               cluster[0] aic=0(idle) aiv0=2(busy) aiv1=3(idle)";
    let result = reproduce_log(log).unwrap();
    assert_eq!((result.cause, result.mismatches), ("the running kernels never return", vec![]));
    assert_eq!(
        diagnose_run(log).conclusion[1],
        "Tasks: 10 of 12 completed, 1 ready or running, 1 waiting."
    );
}

#[test]
fn fixed_capacity_failure_is_not_stall() {
    let result = reproduce_log("FATAL: Task Window Exhausted!\n  Task window: used=16/16");
    assert!(matches!(result, Err(ReproduceError::NoStall(_))));
}

#[test]
fn oversized_state_exceeds_simulator_limit() {
    let huge = "TIMEOUT_EXIT completed=9999999/99999999 running=999 ready=999999 waiting=999999";
    for clusters in [100, 4_000] {
        let vector_cores = format!("aiv0=core{clusters}(idle) aiv1=core{}(idle)", clusters + 1);
        let log = format!("{huge}\nCLUSTER cluster_id=0 aic=core0(idle) {vector_cores}");
        let message = reproduce_log(&log).map(drop).unwrap_err().to_string();
        assert!(message.contains("over the limit of 2000000"), "{message}");
    }
}
