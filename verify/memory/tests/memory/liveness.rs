//! Tests hangs and livelocks, and similar programs that terminate.

use std::rc::Rc;

use twinslot_memory::ProgramFailure::{self, Hang, Livelock};
use twinslot_memory::search::{Reductions, SearchOutcome, search_program};
use twinslot_memory::sim::{self, run_random_schedule};
use twinslot_memory::{Limits, StepStatus};

use crate::support::{
    REDUCTION_SETS, Script, TestProgram, Verdict, find_failing_run, find_failure, search_verdict,
    search_verdict_with, to_verdict,
};

const TOGGLE: &str = "store x 1 rlx; step; store x 0 rlx; restart";

fn parse_program(threads: &[&str]) -> TestProgram {
    Script::new(threads).to_program()
}

/// Returns the failure that the search finds, and asserts that 50 random runs find the same.
#[track_caller]
fn compare_engines(program: TestProgram) -> Option<ProgramFailure<String>> {
    let program = Rc::new(program);
    let actual = find_failing_run(&program, Reductions::ALL).and_then(|run| run.failure);
    (0..50).for_each(|seed| {
        assert_eq!(run_random_schedule(&program, seed).failure, actual, "seed {seed}")
    });
    actual
}

#[test]
fn waiting_for_missing_store_hangs() {
    assert_eq!(compare_engines(parse_program(&["await x 2 acq", "store x 1 rel"])), Some(Hang));
    assert_eq!(
        compare_engines(parse_program(&["await x 1 acq y 1 acq", "store x 1 rel"])),
        Some(Hang)
    );
    assert_eq!(
        compare_engines(TestProgram::default().with_agent(|_, _| StepStatus::Idle)),
        Some(Hang)
    );
}

#[test]
fn poll_eventually_reads_newest_value() {
    let writer = "store x 1 rlx; store y 1 rlx";
    assert_eq!(compare_engines(parse_program(&["await x 1 rlx y 1 rlx", writer])), None);
    assert_eq!(
        search_verdict(&Script::new(&["await x 1 rlx y 1 rlx", writer])),
        to_verdict(&["11"])
    );
}

#[test]
fn multi_step_poll_eventually_reads_newest_value() {
    let threads = ["load y rlx; step; load x rlx; if r1 0 restart", "store x 1 rlx"];
    assert_eq!(search_verdict(&Script::new(&threads)), to_verdict(&["01"]));
}

#[test]
fn readable_stale_value_does_not_mask_hang() {
    let threads = ["await x 1 rlx", "store x 1 rlx; store x 0 rlx"];
    assert_eq!(search_verdict(&Script::new(&threads)), Verdict::Stalls);
    assert_eq!(find_failure(parse_program(&threads)), Some(Hang));
}

#[test]
fn wakeup_is_lost_without_seqcst_fences() {
    let parking = |fence| {
        let waiter = format!("store x 1 rel; {fence}; load y acq; if r0 0 await z 1 acq");
        parse_program(&[
            &waiter,
            &format!("store y 1 rel; {fence}; load x acq; if r0 1 store z 1 rel"),
        ])
    };
    assert_eq!(find_failure(parking("fence acqrel")), Some(Hang));
    assert_eq!(compare_engines(parking("fence sc")), None);
}

#[test]
fn write_cycle_livelocks_with_blocked_reader() {
    assert_eq!(compare_engines(parse_program(&[TOGGLE])), Some(Livelock));
    // The reader could load `x`, so the full search must retain every store to it.
    let reader = "load x rlx; await y 1 rlx; load x rlx";
    assert_eq!(compare_engines(parse_program(&[TOGGLE, reader])), Some(Livelock));
    assert_eq!(compare_engines(parse_program(&["add x 0 rlx; restart", reader])), Some(Livelock));
}

#[test]
fn livelock_after_stale_read_is_found() {
    // The third agent spins permanently only after the weak outcome.
    let build = |order| {
        let receiver = format!("await y 1 {order}; load x rlx; if r1 1 store z 1 rlx");
        parse_program(&[
            "store x 1 rlx; store y 1 rel",
            &receiver,
            "load z rlx; step; fence acq; if r0 0 restart",
        ])
    };
    assert_eq!(find_failure(build("rlx")), Some(Livelock));
    assert_eq!(find_failure(build("acq")), None);
}

#[test]
fn mutual_backoff_livelocks() {
    let backoff = |own, other| {
        format!("store {own} 1 rlx; load {other} rlx; step; store {own} 0 rlx; if r0 1 restart")
    };
    assert_eq!(
        find_failure(parse_program(&[&backoff("x", "y"), &backoff("y", "x")])),
        Some(Livelock)
    );
}

#[test]
fn cycle_ended_by_fair_agent_is_not_livelock() {
    let busy = "store x 1 rlx; step; store x 0 rlx; load y rlx; if r0 0 restart";
    assert_eq!(find_failure(parse_program(&[busy, "store y 1 rlx"])), None);
    assert_eq!(
        sim::follow_schedule(&Rc::new(parse_program(&[busy, "store y 1 rlx"])), &[]).failure,
        None
    );
}

#[test]
fn livelock_on_transient_value_needs_unfused_search() {
    let toggler = "store x 1 rlx; store x 0 rlx; load y rlx; if r0 0 restart";
    let script = Script::new(&[toggler, "load x rlx; if r0 1 restart; store y 1 rlx"]);
    assert_eq!(search_verdict_with(script.to_program(), Reductions::NONE), Verdict::Stalls);
    // Fused, the 1 can only be read stale, and the history grows without end.
    let fused = search_program(&Rc::new(script.to_program()), &Limits::with_max_states(20_000));
    assert!(matches!(fused.outcome, SearchOutcome::CutShort(_)));
}

#[test]
fn optional_agent_does_not_mask_hang() {
    let threads = ["await x 1 acq", "store x 1 rel"];
    assert_eq!(compare_engines(parse_program(&threads)), None);
    assert_eq!(find_failure(parse_program(&threads).with_optional(1)), Some(Hang));
    assert_eq!(
        find_failure(parse_program(&["await y 1 acq", TOGGLE]).with_optional(1)),
        Some(Hang)
    );
}

#[test]
fn optional_agent_may_stop_at_any_operation() {
    let script = Script::new(&["load x rlx", "store x 1 rlx"]);
    assert_eq!(
        search_verdict_with(script.to_program().with_optional(1), Reductions::ALL),
        to_verdict(&["0", "1"])
    );
    let simulated = Rc::new(script.to_program().with_optional(1));
    (0..2_000).for_each(|seed| assert_eq!(run_random_schedule(&simulated, seed).failure, None));
    assert_eq!(Verdict::Terminates(simulated.outcomes()), to_verdict(&["0", "1"]));

    let partial = ["store x 1 rlx; await x 1 rlx", "store x 0 rlx; store x 1 rlx"];
    for reductions in REDUCTION_SETS {
        assert_eq!(
            search_verdict_with(parse_program(&partial).with_optional(1), reductions),
            Verdict::Stalls
        );
    }
}

#[test]
fn optional_agent_need_not_finish() {
    assert_eq!(
        compare_engines(parse_program(&["load y rlx", "await y 1 acq"]).with_optional(1)),
        None
    );
    assert_eq!(compare_engines(parse_program(&["load y rlx", TOGGLE]).with_optional(1)), None);
}
