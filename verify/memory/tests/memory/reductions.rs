//! Tests that the reductions visit fewer states and change no verdict.

use std::rc::Rc;

use twinslot_memory::Limits;
use twinslot_memory::search::{Reductions, SearchOutcome, search_with_reductions};

use crate::support::generate::Features;
use crate::support::{
    REDUCTION_SETS, Script, Verdict, search_verdict, search_verdict_with, to_verdict,
};

fn count_states(script: &Script, reductions: Reductions) -> u64 {
    let program = Rc::new(script.to_program());
    search_with_reductions(&program, &Limits::default(), reductions).state_count
}

/// Returns the numbers of programs that succeed and that fail.
fn count_verdicts(scripts: impl Iterator<Item = Script>) -> (usize, usize) {
    let (succeeded, failed): (Vec<_>, Vec<_>) =
        scripts.partition(|script| matches!(search_verdict(script), Verdict::Terminates(_)));
    (succeeded.len(), failed.len())
}

#[test]
fn reductions_preserve_outcomes() {
    assert_eq!(count_verdicts(Features::ATOMICS.list_scripts(0..150)).1, 0);
}

#[test]
fn reductions_preserve_races() {
    let (success_count, race_count) = count_verdicts(Features::CELLS.list_scripts(0..150));
    assert!(success_count.min(race_count) >= 30, "{success_count} ended and {race_count} raced");
}

#[test]
fn reductions_preserve_hangs() {
    let polls = |script: &Script| script.text().concat().contains("await");
    let (success_count, hang_count) =
        count_verdicts(Features::POLLS.list_scripts(0..150).filter(polls));
    assert!(success_count >= 20 && hang_count >= 20, "{success_count} ended and {hang_count} hung");
}

#[test]
fn reductions_preserve_observation_orders() {
    assert_eq!(count_verdicts(Features::OBSERVATIONS.list_scripts(0..30)).1, 0);
}

#[test]
fn reductions_preserve_optional_agent_effects() {
    for script in Features::POLLS.list_scripts(0..40).map(|script| script.with_finals(0)) {
        for optional in 0..2 {
            let actual = REDUCTION_SETS.map(|reductions| {
                search_verdict_with(script.to_program().with_optional(optional), reductions)
            });
            assert!(actual.iter().all(|other| *other == actual[0]), "{script}: {actual:?}");
        }
    }
}

#[test]
fn reductions_preserve_failures_with_all_features() {
    // A program that can both race and hang reports the failure with the shorter path.
    let outcomes =
        |script: &Script, reductions| match search_verdict_with(script.to_program(), reductions) {
            Verdict::Terminates(outcomes) => Some(outcomes),
            Verdict::Races | Verdict::Stalls => None,
        };
    let mut success_count = 0;
    for script in Features::ALL.list_scripts(0..60) {
        let actual = REDUCTION_SETS.map(|reductions| outcomes(&script, reductions));
        assert!(actual.iter().all(|other| *other == actual[0]), "{script}: {actual:?}");
        success_count += usize::from(actual[0].is_some());
    }
    assert!(success_count >= 10, "only {success_count} ended");
}

#[test]
fn each_reduction_lowers_state_count() {
    let script = Script::new(&[
        "write c 1; store x 1 rlx; store x 2 rlx; fence rel; store y 1 rlx; add x 1 rlx",
        "await x 2 rlx; load y rlx; fence acq; if r1 1 read c",
        "add x 1 acq; fence sc; load y acq; if r1 1 read c",
    ]);
    let count_with = |reductions| count_states(&script, reductions);
    // All, none, fusing, dropping idle steps, forgetting.
    assert_eq!(REDUCTION_SETS.map(count_with), [253, 1_954, 327, 1_798, 1_925]);
}

#[test]
fn equivalent_memories_share_one_state() {
    let total = |reductions| -> u64 {
        (0..60).map(|seed| count_states(&Features::CELLS.generate_script(seed), reductions)).sum()
    };
    // More states mean that the form is no longer canonical. Fewer need a soundness argument.
    assert_eq!([Reductions::ALL, REDUCTION_SETS[2]].map(total), [14_022, 18_785]);
}

#[test]
fn self_loop_with_effect_is_kept() {
    let looping = |body| format!("load z rlx; if r0 0 {body}; if r0 0 restart");
    for (body, other) in [("write c 1", "read c"), ("read c", "write c 1")] {
        let script = Script::new(&[looping(body), format!("{other}; store z 1 rlx")]);
        assert_eq!(search_verdict(&script), Verdict::Races);
    }
    let script = Script::new(&[&looping("swap x 1 rlx"), "add x 0 rlx; store z 1 rlx"]);
    assert_eq!(script.search_reduced(), to_verdict(&["1- 0", "1- 1"]));

    let script = Script::new(&[&format!("{}; read c", looping("write c 1")), "store z 1 rlx"]);
    assert_eq!(script.search_reduced(), to_verdict(&["10", "11"]));
}

#[test]
fn self_loop_with_observation_is_kept() {
    let script = Script::new(&["emit A; restart"]);
    // The oracle grows in each iteration, so this is not a hang, and the state space is infinite.
    let (program, limits) = (Rc::new(script.to_program()), Limits::with_max_states(50));
    let outcome = search_with_reductions(&program, &limits, Reductions::ALL).outcome;
    assert!(matches!(outcome, SearchOutcome::CutShort(_)));
}
