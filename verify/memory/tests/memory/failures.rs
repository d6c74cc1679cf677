//! Tests invalid steps, and programs whose locations and footprints are discovered late.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use twinslot_memory::ProgramFailure::{self, StepLimitExceeded};
use twinslot_memory::search::Reductions;
use twinslot_memory::sim::run_random_schedule;
use twinslot_memory::{Op, Program, Site, StepStatus};

use crate::support::program::{LocalState, format_digits};
use crate::support::{
    REDUCTION_SETS, Script, TestProgram, Verdict, find_failing_run, find_failure,
    search_verdict_with, to_verdict,
};

const SITE: Site = Site(0);
const MAX_OP_COUNT: usize = TestProgram::BUDGET.max_ops_per_step as usize;

#[test]
fn spinning_step_exceeds_step_limit() {
    let script = Script::new(&["store x 1 rlx", "spin x"]);
    let expected = Some(StepLimitExceeded { agent: 1 });
    assert_eq!(find_failure(script.to_program()), expected);
    assert_eq!(find_failure(script.to_program().with_optional(1)), expected);
}

#[test]
fn step_limit_is_exact_in_both_engines() {
    for line in ["store x 1 rlx;", "emit A;", "attach A;"] {
        for (count, expected) in
            [(MAX_OP_COUNT, None), (MAX_OP_COUNT + 1, Some(StepLimitExceeded { agent: 0 }))]
        {
            let script = Script::new(&[format!("fence acq; step; {}", line.repeat(count))]);
            assert_eq!(find_failure(script.to_program()), expected, "{script}");
            let run = run_random_schedule(&Rc::new(script.to_program()), 0);
            assert_eq!(run.failure, expected, "{script}");
        }
    }
}

#[test]
fn steps_without_requests_count_toward_run_limit() {
    let max_step_count = TestProgram::BUDGET.max_steps_per_run as usize;
    for (step_count, expected) in
        [(2 * MAX_OP_COUNT, None), (2 * max_step_count, Some(ProgramFailure::Livelock))]
    {
        let script = Script::new(&["step;".repeat(step_count)]);
        assert_eq!(find_failure(script.to_program()), expected);
        assert_eq!(run_random_schedule(&Rc::new(script.to_program()), 0).failure, expected);
    }
}

#[test]
fn step_that_writes_is_never_idle() {
    let program = TestProgram::default();
    let count = program.context().declare_cell(0);
    let program = Rc::new(program.with_agent(move |context, _| {
        let old = context.perform_op(SITE, Op::Read(count));
        context.perform_op(SITE, Op::Write(count, old + 1));
        if old < 2 { StepStatus::Idle } else { StepStatus::Done }
    }));
    assert!(find_failing_run(&program, Reductions::ALL).is_none());
    assert_eq!(run_random_schedule(&program, 0).failure, None);
}

#[test]
fn panic_reports_agent_and_message() {
    for thread in ["panic", "load x rlx; if r0 1 panic", "load x rlx; step; if r0 1 panic"] {
        let actual = find_failure(Script::new(&["store x 1 rlx", thread]).to_program());
        assert_eq!(actual, Some(ProgramFailure::Panic { agent: 1, message: "as scripted".into() }));
    }
}

#[test]
#[should_panic(expected = "used outside `Program::run_step`")]
fn context_panics_outside_step() {
    let program = Rc::new(Script::new(&["load x rlx; panic", "load x rlx"]).to_program());
    let _ = run_random_schedule(&program, 0);
    program.context().perform_op(SITE, Op::Pause(1));
}

#[test]
#[should_panic(expected = "agent 0 is nondeterministic: at operation 0")]
fn search_rejects_nondeterministic_agent() {
    let (program, call_count) = (TestProgram::default(), Cell::new(0));
    let x = program.context().declare_atomic(0);
    find_failure(program.with_agent(move |context, _| {
        context.perform_op(SITE, Op::Store(x, call_count.replace(call_count.get() + 1), Relaxed));
        StepStatus::Done
    }));
}

/// Returns a message-passing program whose data atomic is declared on first use.
fn build_lazy_program() -> TestProgram {
    let program = TestProgram::default();
    let flag = program.context().declare_atomic(0);
    let [data, same_data] = [(); 2].map({
        let shared = Rc::new(OnceCell::new());
        move |()| Rc::clone(&shared)
    });
    let unused = OnceCell::new();
    program
        .with_agent(move |context, _| {
            context.perform_op(SITE, Op::Pause(1));
            let data = *data.get_or_init(|| context.declare_atomic(5));
            context.perform_op(SITE, Op::Store(data, 6, Relaxed));
            context.perform_op(SITE, Op::Store(flag, 1, Relaxed));
            unused.get_or_init(|| context.declare_cell(0));
            context.perform_op(SITE, Op::Pause(1));
            StepStatus::Done
        })
        .with_agent(move |context, _| {
            if context.perform_op(SITE, Op::Load(flag, Relaxed)) == 0 {
                return StepStatus::Idle;
            }
            let data = *same_data.get().expect("declared before the flag is set");
            let value = context.perform_op(SITE, Op::Load(data, Relaxed));
            context.emit_observation(SITE, (0, format_digits([Some(value)])));
            StepStatus::Done
        })
}

#[test]
fn location_can_be_declared_during_run() {
    for reductions in REDUCTION_SETS {
        assert_eq!(search_verdict_with(build_lazy_program(), reductions), to_verdict(&["5", "6"]));
    }
    let program = Rc::new(build_lazy_program());
    (0..200).for_each(|seed| assert_eq!(run_random_schedule(&program, seed).failure, None));
    assert_eq!(Verdict::Terminates(program.outcomes()), to_verdict(&["5", "6"]));
}

/// The writer increments `y`, and the reader runs `late` only if it reads each value in order. A
/// random walk almost never does, and the search's first pass cannot.
fn build_rare_path_script(prefix: &str, late: &str) -> Script {
    const COUNT: usize = 12;
    let counts: String = (1..=COUNT).map(|n| format!("store y {n} rlx;")).collect();
    let follows: String = (1..COUNT).map(|n| format!("if r{n} {n} load y rlx; step;")).collect();
    let late: String = late.split(';').map(|line| format!("if r{COUNT} {COUNT} {line};")).collect();
    Script::new(&[
        format!("{prefix}; {counts} store z 1 rel"),
        format!("await z 1 rlx; load y rlx; {follows} {late}"),
    ])
}

#[test]
fn late_footprint_growth_preserves_stale_reads() {
    let script = build_rare_path_script("store x 1 rlx; store x 2 rlx", "load x rlx");
    let outcomes = script.search_reduced().into_outcomes();
    let late: Vec<_> = outcomes.iter().filter_map(|o| o.strip_prefix("1123456789abc")).collect();
    assert_eq!(late, ["0", "1", "2"]);
}

#[test]
fn late_footprint_growth_preserves_races_and_fences() {
    let racy = build_rare_path_script("write c 1", "write c 2");
    assert_eq!(racy.search_reduced(), Verdict::Races);
    let fenced = build_rare_path_script("write c 1; fence rel", "fence acq; read c");
    assert!(fenced.search_reduced().into_outcomes().contains("1123456789abc1"));
}

#[test]
fn late_fence_acquires_earlier_loads() {
    let script = build_rare_path_script("store x 1 rlx", "fence acq");
    // Every path loads `x`, so the fence is all that is new on the rare one.
    let script = Script::new(&[&script.text()[0], &format!("{} load x rlx", script.text()[1])]);
    let outcomes = script.search_reduced().into_outcomes();
    assert!(outcomes.contains("1123456789abc1") && !outcomes.contains("1123456789abc0"));
}

#[test]
fn search_returns_shortest_failure() {
    let far = "add x 1 rlx; add x 1 rlx; add x 1 rlx; add x 1 rlx; emit !";
    // The near failure needs a stale read, so only the second pass of the search can find it.
    let near = "await z 1 rlx; load y rlx; if r1 0 panic";
    let program = Rc::new(Script::new(&[far, near, "store y 1 rlx; store z 1 rlx"]).to_program());
    let run = find_failing_run(&program, Reductions::ALL).unwrap();
    assert!(matches!(run.failure, Some(ProgramFailure::Panic { agent: 1, .. })));
    assert_eq!((run.operation_count(), run.stale_reads.len()), (4, 1));
}

#[test]
fn steps_are_memoized_across_states() {
    let call_count = Rc::new(Cell::new(0));
    let counter = Rc::clone(&call_count);
    let program = Script::new(&["add x 1 rlx; add x 1 rlx"; 3]).to_program().with_agent(
        move |context, _: &mut LocalState| {
            counter.set(counter.get() + 1);
            context.perform_op(SITE, Op::Pause(1));
            StepStatus::Done
        },
    );
    assert_eq!((find_failure(program), call_count.get()), (None, 2));
}
