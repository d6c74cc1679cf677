//! The standard litmus tests, each with its complete set of outcomes under C++20.
//!
//! The sets are derived by hand from the standard, so they also test the axioms.

use crate::support::axioms::{Model, solve_axioms};
use crate::support::{Script, Verdict, search_verdict, to_verdict};

#[track_caller]
fn assert_verdict(script: &Script, expected: &Verdict) {
    assert_eq!(&search_verdict(script), expected, "the search on {script}");
    assert_eq!(&solve_axioms(script, Model::Cpp20), expected, "the axioms on {script}");
}

#[track_caller]
fn assert_outcomes(threads: &[&str], outcomes: &[&str]) {
    assert_verdict(&Script::new(threads), &to_verdict(outcomes));
}

#[track_caller]
fn assert_weak_outcome(threads: &[impl AsRef<str>], weak: &str, is_allowed: bool) {
    assert_verdict(&Script::new(threads), &list_outcomes(weak, is_allowed));
}

/// Returns every outcome of 0s and 1s with the layout of `weak`, but `weak` only if `is_allowed`.
fn list_outcomes(weak: &str, is_allowed: bool) -> Verdict {
    let mut outcomes = vec![String::new()];
    for character in weak.chars() {
        let options = if character == ' ' { " " } else { "01" };
        outcomes =
            outcomes.iter().flat_map(|s| options.chars().map(move |c| format!("{s}{c}"))).collect();
    }
    outcomes.retain(|outcome| is_allowed || outcome != weak);
    Verdict::Terminates(outcomes.into_iter().collect())
}

#[test]
fn message_passing_needs_release_and_acquire() {
    let senders = [
        ("store y 1 rlx", false),
        ("store y 1 rel", true),
        ("fence rel; store y 1 rlx", true),
        ("fence acqrel; store y 1 rlx", true),
        ("fence sc; store y 1 rlx", true),
        ("fence acq; store y 1 rlx", false),
        ("store y 1 rlx; fence rel", false),
        ("store z 1 rel; store y 1 rlx", false),
    ];
    let receivers = [
        ("load y rlx", false),
        ("load y acq", true),
        ("load y rlx; fence acq", true),
        ("load y rlx; fence acqrel", true),
        ("load y rlx; fence sc", true),
        ("load y rlx; fence rel", false),
        ("fence acq; load y rlx", false),
    ];
    for (send, releases) in senders {
        for (receive, acquires) in receivers {
            let threads = [format!("store x 1 rlx; {send}"), format!("{receive}; load x rlx")];
            assert_weak_outcome(&threads, "10", !(releases && acquires));
        }
    }
}

#[test]
fn update_synchronizes_according_to_ordering() {
    for send in ["rlx", "acq", "rel", "acqrel"] {
        for receive in ["rlx", "acq", "rel", "acqrel"] {
            let threads = [
                format!("store x 1 rlx; swap y 1 {send}"),
                format!("add y 0 {receive}; load x rlx"),
            ];
            let weak = !(send.ends_with("rel") && receive.starts_with("acq"));
            let outcomes = ["0 00", "0 01", "0 11", "0 10"];
            assert_verdict(&Script::new(&threads), &to_verdict(&outcomes[..3 + usize::from(weak)]));
        }
    }
}

#[test]
fn release_fence_covers_only_earlier_accesses() {
    let threads = ["fence rel; store x 1 rlx; store y 1 rlx", "load y acq; load x rlx"];
    assert_weak_outcome(&threads, "10", true);
}

#[test]
fn store_buffering_needs_two_seqcst_fences() {
    let fences = ["", "fence acq", "fence rel", "fence acqrel", "fence sc"];
    for left in fences {
        for right in fences {
            let threads = [
                format!("store x 1 rel; {left}; load y acq"),
                format!("store y 1 rel; {right}; load x acq"),
            ];
            assert_weak_outcome(&threads, "0 0", [left, right] != ["fence sc"; 2]);
        }
    }
}

#[test]
fn read_read_coherence_holds() {
    let threads = ["store x 1 rlx; store x 2 rlx", "load x rlx; load x rlx"];
    assert_outcomes(&threads, &["00", "01", "02", "11", "12", "22"]);
}

#[test]
fn readers_agree_on_modification_order() {
    let reader = "load x rlx; load x rlx";
    let script = Script::new(&["store x 1 rlx", "store x 2 rlx", reader, reader]);
    let outcomes = search_verdict(&script).into_outcomes();
    assert!(outcomes.contains("12 12") && outcomes.contains("21 21"));
    assert!(!outcomes.contains("12 21") && !outcomes.contains("21 12"));
    assert_eq!(outcomes.len(), 7 * 7 - 2);
}

#[test]
fn write_read_coherence_holds() {
    let script = Script::new(&["store x 1 rlx; load x rlx", "store x 2 rlx"]).with_finals(1);
    assert_verdict(&script, &to_verdict(&["1 1", "1 2", "2 2"]));
}

#[test]
fn read_write_coherence_holds() {
    let script = Script::new(&["load x rlx; store x 1 rlx", "store x 2 rlx"]).with_finals(1);
    assert_verdict(&script, &to_verdict(&["0 1", "0 2", "2 1"]));
}

#[test]
fn write_write_coherence_holds() {
    let script = Script::new(&["store x 1 rlx; store x 2 rlx", "store x 3 rlx"]).with_finals(1);
    assert_verdict(&script, &to_verdict(&["2", "3"]));
}

#[test]
fn two_plus_two_writes_need_seqcst_fences() {
    for fence in ["", "fence acqrel", "fence sc"] {
        let threads = [
            format!("store x 1 rel; {fence}; store y 2 rel"),
            format!("store y 1 rel; {fence}; store x 2 rel"),
        ];
        let outcomes = ["12", "21", "22", "11"];
        let count = 3 + usize::from(fence != "fence sc");
        assert_verdict(&Script::new(&threads).with_finals(2), &to_verdict(&outcomes[..count]));
    }
}

#[test]
fn release_publishes_earlier_reads() {
    for (relay, receive, weak) in [
        ("store y 1 rlx", "load y acq", true),
        ("store y 1 rel", "load y rlx", true),
        ("store y 1 rel", "load y acq", false),
        ("fence rel; store y 1 rlx", "load y rlx; fence acq", false),
    ] {
        let relay = format!("load x rlx; {relay}");
        let threads = ["store x 1 rlx", &relay, &format!("{receive}; load x rlx")];
        assert_weak_outcome(&threads, "1 10", weak);
    }
}

#[test]
fn relay_needs_acquire_before_release() {
    for (relay, weak) in [
        ("load y acq; store z 1 rel", false),
        ("load y rlx; fence acqrel; store z 1 rlx", false),
        ("load y rlx; store z 1 rel", true),
        ("load y acq; store z 1 rlx", true),
        ("load y rlx; fence rel; fence acq; store z 1 rlx", true),
    ] {
        let threads = ["store x 1 rlx; store y 1 rel", relay, "load z acq; load x rlx"];
        assert_weak_outcome(&threads, "1 10", weak);
    }
}

#[test]
fn iriw_needs_seqcst_fences() {
    for fence in ["", "fence acqrel", "fence sc"] {
        let left = format!("load x acq; {fence}; load y acq");
        let right = format!("load y acq; {fence}; load x acq");
        let script = Script::new(&["store x 1 rel", "store y 1 rel", &left, &right]);
        assert_verdict(&script, &list_outcomes("10 10", fence != "fence sc"));
    }
}

#[test]
fn update_continues_release_sequence() {
    assert_outcomes(
        &["store x 1 rlx; store y 1 rel", "add y 2 rlx", "load y acq; if r0 3 load x rlx"],
        &["0 0-", "0 1-", "0 2-", "1 0-", "1 1-", "1 31"],
    );
}

#[test]
fn plain_store_ends_release_sequence() {
    let receiver = "load y acq; if r0 2 load x rlx";
    assert_outcomes(
        &["store x 1 rlx; store y 1 rel; store y 2 rlx", receiver],
        &["0-", "1-", "20", "21"],
    );
    assert_outcomes(
        &["store x 1 rlx; store y 1 rel", "load y rlx; if r0 1 store y 2 rlx", receiver],
        &["0 0-", "0 1-", "1 0-", "1 1-", "1 20", "1 21"],
    );
}

#[test]
fn concurrent_updates_are_not_lost() {
    let adders = Script::new(&["add x 1 rlx"; 3]).with_finals(1);
    assert_verdict(
        &adders,
        &to_verdict(&["0 1 2 3", "0 2 1 3", "1 0 2 3", "1 2 0 3", "2 0 1 3", "2 1 0 3"]),
    );
    assert_outcomes(&["cas x 0 1 rlx rlx", "cas x 0 2 rlx rlx"], &["0 1", "2 0"]);
}

#[test]
fn update_is_atomic_with_respect_to_stores() {
    let script = Script::new(&["swap x 1 rlx; load x rlx", "store x 2 rlx"]).with_finals(1);
    assert_verdict(&script, &to_verdict(&["01 2", "02 2", "21 1"]));
}

#[test]
fn update_can_precede_executed_store() {
    let threads = ["store x 1 rlx; store y 1 rlx", "load y rlx; swap x 2 rlx"];
    assert_verdict(
        &Script::new(&threads).with_finals(1),
        &to_verdict(&["00 1", "01 2", "10 1", "11 2"]),
    );
}

#[test]
fn cas_can_fail_on_stale_value() {
    let threads = ["swap x 1 rlx; store y 1 rlx", "load y rlx; cas x 1 2 acqrel acq"];
    assert_outcomes(&threads, &["0 00", "0 01", "0 10", "0 11"]);
    let ordered = ["swap x 1 rlx; store y 1 rel", "load y acq; cas x 1 2 rlx rlx"];
    assert_outcomes(&ordered, &["0 00", "0 01", "0 11"]);
}

#[test]
fn failed_cas_uses_failure_ordering() {
    let sender = "store x 1 rlx; store y 1 rel";
    assert_weak_outcome(&[sender, "cas y 7 8 acq rlx; load x rlx"], "10", true);
    assert_weak_outcome(&[sender, "cas y 7 8 rlx acq; load x rlx"], "10", false);
}

// The remaining tests cover the documented differences from C++20.

#[test]
fn load_buffering_is_not_modelled() {
    let script = Script::new(&["load x rlx; store y 1 rlx", "load y rlx; store x 1 rlx"]);
    assert_eq!(search_verdict(&script), list_outcomes("1 1", false));
}

#[test]
fn seqcst_accesses_act_as_acquire_release() {
    let passing = Script::new(&["store x 1 rlx; store y 1 sc", "load y sc; load x rlx"]);
    assert_eq!(search_verdict(&passing), list_outcomes("10", false));
    let buffering = Script::new(&["store x 1 sc; load y sc", "store y 1 sc; load x sc"]);
    assert_eq!(search_verdict(&buffering), list_outcomes("0 0", true));
}

#[test]
fn seqcst_fences_are_ordered_through_relaxed_relay() {
    let script = Script::new(&[
        "store x 1 rlx; fence sc; store y 1 rlx",
        "load y rlx; store z 1 rlx",
        "load z rlx; fence sc; load x rlx",
    ]);
    assert_eq!(search_verdict(&script), list_outcomes("1 10", false));
    assert_eq!(solve_axioms(&script, Model::OrderedFences), list_outcomes("1 10", false));
    assert_eq!(solve_axioms(&script, Model::Cpp20), list_outcomes("1 10", true));
}
