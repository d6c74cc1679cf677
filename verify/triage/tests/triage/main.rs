//! Tests of `twinslot-triage`. The logs have the formats of real logs, with synthetic values.

mod diagnosis;
mod golden;
mod reading;
mod reproduction;
mod round_trip;

use twinslot_triage::{Log, Report};

fn diagnose_runs(log: impl AsRef<[u8]>) -> Vec<Report> {
    Log::read(log.as_ref()).unwrap().runs.iter().map(|run| Report::from_run(run, None)).collect()
}

/// Returns the report on `log`, which must have exactly one run.
#[track_caller]
fn diagnose_run(log: impl AsRef<[u8]>) -> Report {
    let mut reports = diagnose_runs(log);
    assert_eq!(reports.len(), 1, "{reports:#?}");
    reports.remove(0)
}

/// Returns a round in which task 7 of ring 1 is on core 4, whose `COND` state is `register`.
fn format_round(idle_iterations: u32, completed: u32, register: &str) -> String {
    let prefix = format!("[STALL thread=0 idle_iterations={idle_iterations}]");
    format!(
        "{prefix} TASK ring=1 task_id=4294967303 state=RUNNING fanin_refcount=2/2 kernels=[aic:-1 aiv0:6 aiv1:-1] running_on=[owner_thread=1 cores=[core=4(aiv0)]]\n\
         {prefix} SUMMARY completed={completed}/12 last_progress_iteration=1 scan_ready=0 scan_waiting={} scan_running=1\n\
         [STALL thread=1 idle_iterations={idle_iterations}] CLUSTER cluster_id=1 aic=core1(idle) aiv0=core4(busy kernel=6 task=4294967303 cond_reg_state={register}) aiv1=core5(idle)\n",
        11 - completed
    )
}

const TIMEOUT: &str =
    "[STALL thread=0 idle_iterations=960000] TIMEOUT_EXIT after_idle_iterations=960000\n";
