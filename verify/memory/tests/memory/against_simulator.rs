//! Compares the simulator with the search. They differ in their representation of views.

use std::rc::Rc;

use twinslot_memory::sim::run_random_schedule;

use crate::support::generate::Features;
use crate::support::program::format_outcome;
use crate::support::{Script, Verdict};

/// The minimum number of runs, to detect extra outcomes after all expected ones are found.
const SEEDS_MIN: u64 = 100;
const SEEDS_MAX: u64 = 20_000_000;
/// With more outcomes than this, reaching the rarest takes too many runs.
const OUTCOMES_MAX: usize = 24;

/// Asserts that the simulator matches the search. Returns whether the program fails.
fn compare_engines(script: &Script) -> bool {
    let program = Rc::new(script.to_program());
    let searched = script.search_reduced();
    let Verdict::Terminates(expected) = searched else {
        let failure = (0..SEEDS_MAX).find_map(|seed| run_random_schedule(&program, seed).failure);
        assert_eq!(failure.as_ref().map(Verdict::from_failure), Some(searched), "{script}");
        return true;
    };
    let mut missing = expected.clone();
    for seed in 0..SEEDS_MAX {
        let run = run_random_schedule(&program, seed);
        assert_eq!(run.failure, None, "seed {seed} of {script}");
        let outcome = format_outcome(&run.oracle);
        assert!(expected.contains(&outcome), "seed {seed} of {script} gave {outcome}");
        missing.remove(&outcome);
        let enough = missing.is_empty() || expected.len() > OUTCOMES_MAX && seed >= 20 * SEEDS_MIN;
        if enough && seed >= SEEDS_MIN {
            return false;
        }
    }
    panic!("no seed of {script} gave {missing:?}");
}

#[test]
fn simulator_outcomes_match_search() {
    assert!(!Features::ATOMICS.list_scripts(0..100).any(|script| compare_engines(&script)));
}

#[test]
fn simulator_races_match_search() {
    let race_count = Features::CELLS.list_scripts(0..100).filter(compare_engines).count();
    assert!(race_count >= 20, "only {race_count} raced");
}

#[test]
fn simulator_hangs_match_search() {
    let hang_count = Features::POLLS.list_scripts(0..100).filter(compare_engines).count();
    assert!(hang_count >= 20, "only {hang_count} hung");
}
