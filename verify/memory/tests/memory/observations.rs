//! Tests the order in which the oracle receives observations.

use std::rc::Rc;

use twinslot_memory::ProgramFailure::Violated;
use twinslot_memory::sim::{self, run_random_schedule};

use crate::support::{Script, TestProgram, Verdict, find_failure, search_verdict, to_verdict};

/// Asserts that both engines produce exactly `outcomes`.
#[track_caller]
fn assert_outcomes(threads: &[&str], outcomes: &[&str]) {
    let script = Script::new(threads);
    assert_eq!(search_verdict(&script), to_verdict(outcomes), "the search");
    let program = Rc::new(script.to_program());
    (0..2_000).for_each(|seed| assert_eq!(run_random_schedule(&program, seed).failure, None));
    assert_eq!(Verdict::Terminates(program.outcomes()), to_verdict(outcomes), "the simulator");
}

#[test]
fn agents_interleave_before_plain_observation() {
    assert_outcomes(&["store x 1 rlx; emit A", "await x 1 rlx; emit B"], &["1 AB", "1 BA"]);
}

#[test]
fn atomic_observation_immediately_follows_operation() {
    assert_outcomes(&["store x 1 rlx; attach A", "await x 1 rlx; emit B"], &["1 AB"]);
    assert_outcomes(&["add x 1 rlx; attach A", "add x 1 rlx; attach B"], &["0 1 AB", "1 0 BA"]);
}

#[test]
fn agents_interleave_between_observations() {
    assert_outcomes(&["emit A; emit B", "emit C"], &["ABC", "ACB", "CAB"]);
}

#[test]
fn agents_interleave_between_observation_and_update() {
    let threads = ["emit A; add x 1 rlx", "emit B; add x 1 rlx"];
    assert_outcomes(&threads, &["0 1 AB", "0 1 BA", "1 0 AB", "1 0 BA"]);
}

#[test]
fn agents_interleave_before_operation_with_atomic_observation() {
    for operation in ["store y 1 rlx", "write c 1", "fence rel"] {
        let first = format!("store x 1 rlx; {operation}; attach A");
        assert_outcomes(&[&first, "await x 1 rlx; emit B"], &["1 AB", "1 BA"]);
    }
    let reader = "write c 2; store x 1 rlx; read c; if r0 2 attach A";
    assert_outcomes(&[reader, "await x 1 rlx; emit B"], &["2 1 AB", "2 1 BA"]);
}

#[test]
fn atomic_observation_at_step_start_is_plain() {
    assert_outcomes(&["attach A", "attach B"], &["AB", "BA"]);
    assert_outcomes(&["store x 1 rlx; step; attach A", "await x 1 rlx; emit B"], &["1 AB", "1 BA"]);
}

#[test]
fn rejected_observation_ends_run_with_oracle_unchanged() {
    for keyword in ["emit", "attach"] {
        let script = Script::new(&[format!("emit A; load x rlx; {keyword} !; emit B")]);
        assert_eq!(find_failure(script.to_program()), Some(Violated("!".into())));
        let run = run_random_schedule(&Rc::new(script.to_program()), 0);
        assert_eq!(run.observations.iter().map(|(_, text)| &text[..]).collect::<String>(), "A!");
        assert_eq!(Vec::from_iter(run.oracle.into_values()), ["A"]);
    }
}

#[test]
fn empty_run_checks_final_state() {
    for program in [|| Script::new(&["", "step"]).to_program(), TestProgram::default] {
        let expected = Some(Violated(String::new()));
        assert_eq!(find_failure(program().with_forbidden_outcome("")), expected);
        let program = Rc::new(program().with_forbidden_outcome(""));
        assert!((0..20).all(|seed| run_random_schedule(&program, seed).failure == expected));
        assert_eq!(sim::follow_choices(&program, &[(1, 1, 1)]).failure, expected);
    }
}
