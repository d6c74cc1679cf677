//! Tests that a search reports the limit that it reaches, and never reports `Exhausted` then.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use twinslot_memory::search::{SearchOutcome, search_program};
use twinslot_memory::{Limit, Limits, Op, Program, Site, StepStatus};

use crate::support::{Script, TestProgram, search_verdict, to_verdict};

fn find_limit(program: TestProgram, limits: &Limits) -> Option<Limit> {
    match search_program(&Rc::new(program), limits).outcome {
        SearchOutcome::CutShort(limit) => Some(limit),
        SearchOutcome::Exhausted => None,
        SearchOutcome::Failed(run) => panic!("{:?}", run.failure),
    }
}

#[track_caller]
fn assert_over_capacity(program: TestProgram, expected: &str) {
    let limit = find_limit(program, &Limits::default());
    assert!(matches!(limit, Some(Limit::Capacity(text)) if text.contains(expected)), "{limit:?}");
}

fn build_store_buffering() -> TestProgram {
    Script::new(&["store x 1 rlx; load y rlx", "store y 1 rlx; load x rlx"]).to_program()
}

#[test]
fn each_limit_cuts_search_short() {
    let stopped = Limits::default();
    stopped.stop_requested.store(true, Relaxed);
    for (limits, expected) in [
        (Limits::default(), None),
        (Limits::with_max_states(2), Some(Limit::States)),
        (Limits { max_bytes: Some(100), ..Limits::default() }, Some(Limit::Memory)),
        (Limits { deadline: Some(Instant::now()), ..Limits::default() }, Some(Limit::Time)),
        (stopped, Some(Limit::Stopped)),
    ] {
        assert_eq!(find_limit(build_store_buffering(), &limits), expected);
    }
}

#[test]
fn state_limit_is_exact() {
    let state_count =
        search_program(&Rc::new(build_store_buffering()), &Limits::default()).state_count;
    for max_states in 0..=state_count {
        let expected = (max_states < state_count).then_some(Limit::States);
        let limits = Limits::with_max_states(max_states);
        assert_eq!(find_limit(build_store_buffering(), &limits), expected);
    }
}

#[test]
fn first_pass_failure_survives_state_limit() {
    let writer = "store x 1 rlx; store x 2 rlx; store x 3 rlx; store x 4 rlx; store x 5 rlx";
    let reader = "load x rlx; load x rlx; load x rlx; step; add y 1 rlx; add y 1 rlx; emit !";
    let program = Rc::new(Script::new(&[writer, reader]).to_program());
    let full = search_program(&program, &Limits::default()).state_count;
    let outcome = search_program(&program, &Limits::with_max_states(full / 2)).outcome;
    assert!(matches!(outcome, SearchOutcome::Failed(_)));
}

#[test]
fn agent_limit_is_32() {
    let build_script = |count: usize| {
        let mut threads = vec![""; count - 2];
        threads.extend(["write c 1; store x 1 rel", "await x 1 acq; read c"]);
        Script::new(&threads)
    };
    assert_eq!(search_verdict(&build_script(32)), to_verdict(&["11"]));
    assert_over_capacity(build_script(33).to_program(), "32 agents");
}

#[test]
fn location_limit_applies_to_early_and_late_declarations() {
    let early = build_store_buffering();
    (0..60_000).for_each(|_| _ = early.context().declare_cell(0));
    assert_over_capacity(early, "60,000 locations");

    let last = OnceCell::new();
    let late = TestProgram::default().with_agent(move |context, _| {
        context.perform_op(Site(0), Op::Pause(1));
        let cell = *last.get_or_init(|| {
            (0..70_000).fold(context.declare_cell(0), |_, _| context.declare_cell(0))
        });
        context.perform_op(Site(0), Op::Read(cell));
        StepStatus::Done
    });
    assert_over_capacity(late, "60,000 locations");
}

#[test]
fn repeated_cell_accesses_reuse_one_entry() {
    for access in ["read c; step;", "write c 1; step;"] {
        let busy = access.repeat(200) + "store x 1 rel";
        search_verdict(&Script::new(&[&busy, "await x 1 acq; write c 2"])).into_outcomes();
    }
}

#[test]
fn history_limit_is_view_width() {
    let build_script = |store_count: usize| {
        let writer = "store x 1 rlx; step;".repeat(store_count - 1) + "store y 1 rlx";
        Script::new(&[&writer, "await y 1 rlx; load x rlx"])
    };
    assert_eq!(search_verdict(&build_script(126)), to_verdict(&["10", "11"]));
    assert_over_capacity(build_script(128).to_program(), "127 accesses");
}
