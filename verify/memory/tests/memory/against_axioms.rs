//! Compares the search with the axioms of C++20, on random programs.

use std::sync::atomic::Ordering::SeqCst;

use crate::support::axioms::{Model, solve_axioms};
use crate::support::generate::Features;
use crate::support::script::Command;
use crate::support::{Script, Verdict};

/// Returns the search's verdict. Asserts that it matches the documented model, and plain C++20
/// unless a third thread could relay between two `SeqCst` fences.
fn assert_agreement(script: &Script) -> Verdict {
    let actual = script.search_reduced();
    let fence_count =
        script.commands().filter(|&command| *command == Command::Fence(SeqCst)).count();
    if fence_count >= 2 {
        assert_eq!(actual, solve_axioms(script, Model::OrderedFences), "{script}");
    }
    if fence_count < 2 || script.threads.len() == 2 {
        assert_eq!(actual, solve_axioms(script, Model::Cpp20), "{script}");
    }
    actual
}

#[test]
fn search_outcomes_match_axioms() {
    let is_weak = |script: &Script| assert_agreement(script) != solve_axioms(script, Model::SeqCst);
    let weak_count = Features::ATOMICS.list_scripts(0..700).filter(is_weak).count();
    assert!(weak_count >= 175, "only {weak_count} programs had a weak outcome");
}

#[test]
fn search_races_match_axioms() {
    let (mut race_count, mut ordered_count) = (0, 0);
    for script in Features::CELLS.list_scripts(0..600) {
        let shares_cell = script.text()[1..].iter().any(|thread| thread.contains("write c"));
        match assert_agreement(&script) {
            Verdict::Races => race_count += 1,
            _ => ordered_count += usize::from(shares_cell),
        }
    }
    assert!(
        race_count >= 100 && ordered_count >= 30,
        "{race_count} raced, and {ordered_count} shared a cell safely"
    );
}
