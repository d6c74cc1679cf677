//! Tests data races on cells, each with a correctly synchronized variant.

use std::rc::Rc;

use twinslot_memory::sim::run_random_schedule;
use twinslot_memory::{ProgramFailure, Site};

use crate::support::axioms::{Model, solve_axioms};
use crate::support::{Script, Verdict, find_failure, search_verdict, to_verdict};

const CONFLICTS: [(&str, &str); 3] =
    [("write c 1", "write c 2"), ("write c 1", "read c"), ("read c", "write c 2")];

/// Returns whether `threads` race, and asserts that the search, the simulator and the axioms agree.
#[track_caller]
fn has_race(threads: &[&str]) -> bool {
    let script = Script::new(threads);
    let actual = search_verdict(&script);
    assert_eq!(actual, solve_axioms(&script, Model::Cpp20), "{script}");
    let program = Rc::new(script.to_program());
    let simulated = (0..500).any(|seed| run_random_schedule(&program, seed).failure.is_some());
    assert_eq!(simulated, actual == Verdict::Races, "the simulator on {script}");
    simulated
}

#[test]
fn conflicting_accesses_race_without_release_acquire() {
    for (first, second) in CONFLICTS {
        assert!(has_race(&[first, second]));
        for (send, receive, is_ordered) in [
            ("store x 1 rel", "load x acq", true),
            ("store x 1 rlx", "load x acq", false),
            ("store x 1 rel", "load x rlx", false),
            ("fence rel; store x 1 rlx", "load x rlx; fence acq", true),
            ("fence acq; store x 1 rlx", "load x rlx; fence acq", false),
            ("fence rel; store x 1 rlx", "load x rlx; fence rel", false),
            ("add x 1 rel", "add x 0 acq", true),
        ] {
            let threads =
                [&format!("{first}; {send}")[..], &format!("{receive}; if r0 1 {second}")];
            assert_eq!(has_race(&threads), !is_ordered, "{threads:?}");
        }
    }
}

#[test]
fn release_does_not_cover_later_access() {
    for (first, second) in CONFLICTS {
        let receiver = format!("load x acq; if r0 1 {second}");
        assert!(has_race(&[&format!("store x 1 rel; {first}"), &receiver]));
        assert!(has_race(&[&format!("{first}; store x 1 rel; {first}"), &receiver]));
    }
}

#[test]
fn nonconflicting_accesses_do_not_race() {
    assert!(!has_race(&["read c; read c", "read c; write d 1"]));
}

#[test]
fn write_must_be_ordered_after_every_read() {
    let [left, right] = ["read c; add x 1 rel", "read c; add x 2 rel"];
    assert!(!has_race(&[left, right, "load x acq; if r0 3 write c 1"]));
    assert!(has_race(&[left, right, "load x acq; if r0 1 write c 1"]));
    assert!(has_race(&[left, right, "load x acq; if r0 2 write c 1"]));
    // The write runs after both reads here, but is ordered after only one.
    for threads in [["rel", "rlx"], ["rlx", "rel"]] {
        let [left, right] = threads.map(|order| format!("read c; add x 1 {order}"));
        assert!(has_race(&[&left, &right, "load x acq; if r0 2 write c 1"]));
    }
}

#[test]
fn later_read_does_not_mask_earlier_read() {
    for (order, is_ordered) in [("rlx", false), ("acq", true)] {
        let first = "read c; store x 1 rel";
        let second = &format!("load x {order}; if r0 1 read c; if r0 1 store y 1 rel");
        let writer = "load y acq; if r0 1 write c 1";
        assert_eq!(has_race(&[first, second, writer]), !is_ordered);
        assert_eq!(has_race(&[second, first, writer]), !is_ordered);
    }
}

#[test]
fn earlier_read_does_not_mask_later_read() {
    for (order, is_ordered) in [("rlx", false), ("acq", true)] {
        let first = "read c; store x 1 rel";
        let second = "load x rlx; if r0 1 read c; if r0 1 store y 1 rel";
        let writer = &format!("load y {order}; if r0 1 load x acq; if r1 1 write c 1");
        assert_eq!(has_race(&[first, second, writer]), !is_ordered);
        assert_eq!(has_race(&[second, first, writer]), !is_ordered);
    }
}

#[test]
fn ordered_read_returns_last_write() {
    let threads = ["write c 1; write c 2; store x 1 rel", "load x acq; if r0 1 read c"];
    assert_eq!(search_verdict(&Script::new(&threads)), to_verdict(&["0-", "12"]));
}

#[test]
fn race_reports_later_access() {
    let script = Script::new(&["write d 1; store x 1 rlx", "await x 1 rlx; read d"]);
    let Some(ProgramFailure::Race { agent, site, cell }) = find_failure(script.to_program()) else {
        panic!()
    };
    assert_eq!((agent, site, cell.index()), (1, Site(4), 4));
}

#[test]
fn race_ordered_only_by_seqcst_fences_is_missed() {
    let script = Script::new(&[
        "write c 1; fence sc; store x 1 rlx",
        "load x rlx; store y 1 rlx; if r0 1 store y 2 rlx",
        "load y rlx; fence sc; if r0 2 read c",
    ]);
    assert_eq!(solve_axioms(&script, Model::Cpp20), Verdict::Races);
    assert!(search_verdict(&script).into_outcomes().contains("1 21"));
}
