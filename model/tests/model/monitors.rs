//! Each monitor rejects an illegal trace at the expected event with the expected property, and
//! accepts the benign variants of other schedulers.

use twinslot_model::Property::*;
use twinslot_model::Transition;

use crate::shorthand::{assert_violated, check_trace, format_layers, run_monitor};

#[test]
fn handshake_violations_are_rejected() {
    assert_violated(
        "",
        &[
            "submit 0; submit 1; dispatch 0 2 7 0; ack 2 7 0; dispatch 0 2 8 1 !dispatch-after-ack",
            "BOTH; submit 2; fin 2 7; poll 0 2 7 fin; complete 0 0;
             dispatch 0 2 9 2 !dispatch-after-ack",
            "submit 0; dispatch 0 2 2147483632 0 !fresh-token",
            "RAN; submit 1; dispatch 0 2 7 1 !fresh-token",
            "ack 2 7 0 !payload-intact",
            "submit 0; dispatch 0 2 7 0; ack 2 8 0 !payload-intact",
            "submit 0; dispatch 0 2 7 0; ack 2 7 1 !payload-intact",
            "submit 0; dispatch 0 2 7 0; fin 2 7 !payload-intact",
            "submit 0; dispatch 0 2 7 0; ack 2 7 0; ack 2 7 0 !payload-intact",
            "BOTH; ack 2 8 1 !payload-intact",
            "BOTH; fin 2 8 !payload-intact",
            "RAN; fin 2 7 !payload-intact",
            "submit 0; dispatch 0 2 7 0; poll 0 2 7 ack !cond-coherent",
            "BOTH; poll 0 2 7 fin !cond-coherent",
            "BOTH; poll 0 2 3 fin !cond-coherent",
            "BOTH; poll 0 2 3 ack !cond-coherent",
            "RAN; poll 0 2 7 ack !cond-coherent",
            "BOTH; fin 2 7; ack 2 8 1; poll 0 2 8 ack; poll 0 2 7 fin !cond-coherent",
        ],
    );
}

#[test]
fn misplaced_parts_are_rejected() {
    assert_violated(
        "",
        &[
            "submit 0; dispatch 1 2 7 0 !right-core",
            "poll 0 4 7 ack !right-core",
            "submit 0; dispatch 0 6 7 0 !right-core",
            "arrive 2 !right-core",
            "submit 0; dispatch 0 0 7 0 !right-core",
            r#"submit 0 shape="aic"; dispatch 0 2 7 0 !right-core"#,
            r#"submit 0 shape="mix"; dispatch 0 0 7 0; dispatch 1 4 7 0 !right-core"#,
            "submit 0 kernels=[1,1,-1]; dispatch 0 2 7 0; dispatch 0 3 7 0 !right-core",
            "submit 0; submit 1 sync_start=true; dispatch 0 2 7 0; ack 2 7 0; poll 0 2 7 ack;
             dispatch 0 2 8 1 !sync-start-together",
        ],
    );
}

#[test]
fn lifecycle_violations_are_rejected() {
    assert_violated(
        "",
        &[
            "dispatch 0 2 7 0 !deps-first",
            "complete 0 0 !deps-first",
            "submit 0; submit 1 deps=[0]; dispatch 0 2 7 1 !deps-first",
            r#"submit 0; submit 1 deps=[0] shape="dummy"; complete 0 1 !deps-first"#,
            "submit 0; submit 0 !run-once",
            "RAN; submit 0 !run-once",
            "RAN; dispatch 0 3 7 0 !run-once",
            "submit 0; dispatch 0 2 7 0; dispatch 1 4 7 0 !run-once",
            "submit 0; dispatch 0 2 7 0 1 !run-once",
            r#"submit 0 shape="mix"; dispatch 0 2 7 0; ack 2 7 0; poll 0 2 7 ack;
             dispatch 0 2 8 0 !run-once"#,
            r#"submit 0 shape="dummy"; dispatch 0 2 7 0 !run-once"#,
            "submit 0 predicate=false; dispatch 0 2 7 0 !run-once",
            "submit 0; dispatch 0 2 7 0; complete 0 0 skipped=true !run-once",
            "submit 0; complete 0 0 !complete-after-finish",
            "submit 0 predicate=true; complete 0 0 skipped=true !complete-after-finish",
            "BOTH; fin 2 7; complete 0 0 !complete-after-finish",
            "BOTH; fin 2 7; ack 2 8 1; poll 0 2 8 ack; complete 0 1 !complete-after-finish",
            "submit 0 blocks=2; dispatch 0 2 7 0; ack 2 7 0; fin 2 7; poll 0 2 7 fin;
             complete 0 0 !complete-after-finish",
            "RAN; complete 1 0 !complete-once",
        ],
    );
}

#[test]
fn accounting_violations_are_rejected() {
    assert_violated(
        "",
        &[
            "submit 0; release 0 0 !release-once",
            "RAN; release 1 0 !release-once",
            "RAN; release 0 0; release 0 0 !release-once",
            "RAN; seal; elide 0; release 0 0 !release-once",
            "RAN; elide 0 !elide-after-seal",
            "RAN; seal; elide 0; error 100 1; arrive 0; arrive 1; end failed !exact-on-error",
            "error 100; arrive 0; end failed !exact-on-error",
        ],
    );
    assert_violated(
        r#","records":["cores","graph","release"]"#,
        &["RAN; error 100; end failed !exact-on-error"],
    );
    assert_violated(
        r#","ring_window":2"#,
        &[
            "RAN; submit 1; submit 2 !no-early-reuse",
            "RAN; submit 4 !no-early-reuse",
            "RAN; submit 1 deps=[0]; release 0 0; submit 2 !no-early-reuse",
        ],
    );
}

#[test]
fn shutdown_violations_are_rejected() {
    assert_violated(
        "",
        &[
            "seal; submit 0 !seal-is-final",
            "seal; seal !seal-is-final",
            "error 5; seal !seal-is-final",
            "arrive 0 !leave-clean",
            "submit 0; seal; arrive 0 !leave-clean",
            "RAN; seal; arrive 0 !leave-clean",
            "seal; arrive 0; arrive 0 !leave-clean",
            "seal; arrive 0; poll 0 2 7 ack !leave-clean",
            "seal; arrive 0; close 0 !close-last",
            "error 100; arrive 0; settle 0 !close-last",
            "seal; arrive 0; arrive 1; close 0; close 1 !close-last",
            "seal; arrive 0; arrive 1; error 100; close 0 !close-on-success",
            "seal; arrive 0; arrive 1; settle 0 !close-on-success",
            "end ok !honest-status",
            "end failed !honest-status",
            "seal; arrive 0; arrive 1; end ok !honest-status",
            "error 100; error 104 0 !honest-status",
            "seal; arrive 0; arrive 1; close 0; error 100 !honest-status",
            "seal; error 100; arrive 0; arrive 1; settle 0; end ok !honest-status",
            "seal; arrive 0; arrive 1; close 0; end ok; end ok !honest-status",
        ],
    );
    // Without the `barrier` layer, only the `end` event shows these.
    assert_violated(
        &format_layers("graph"),
        &[
            "end ok !honest-status",
            "submit 0; seal; end ok !honest-status",
            "seal; error 100; end ok !honest-status",
        ],
    );
}

#[test]
fn completion_cases_are_distinguished() {
    for (events, case) in [
        (
            "BOTH; fin 2 7; ack 2 8 1; fin 2 8; poll 0 2 8 fin; complete 0 1; complete 0 0",
            Transition::CaseA,
        ),
        ("BOTH; fin 2 7; ack 2 8 1; poll 0 2 8 ack; complete 0 0", Transition::CaseB),
        ("BOTH; fin 2 7; poll 0 2 7 fin; complete 0 0", Transition::CaseDWithPending),
    ] {
        let actual = check_trace("", events).unwrap().1.reached_transitions() & Transition::CASES;
        assert_eq!(actual, case | Transition::CaseC, "{events}");
    }
    assert_eq!(check_trace("", "RAN; poll 0 2 7 fin").unwrap().1.count(Transition::CaseD), 1);
}

#[test]
fn benign_variants_are_accepted() {
    for events in [
        // A running fin is ignored while a task is pending.
        "BOTH; fin 2 7; poll 0 2 7 fin; poll 0 2 7 fin; ack 2 8 1; poll 0 2 8 ack; complete 1 0",
        // The register holds anything before the first ack is seen.
        "submit 0; poll 0 2 7 fin; dispatch 0 2 7 0; poll 0 2 2147483647 fin",
        // The scheduler's error comes while the orchestrator is sealing.
        "error 100; seal; arrive 1; arrive 0; end failed",
        // A core outlives a run that timed out.
        "BOTH; error 100 0; arrive 0; arrive 1; settle 0; end failed; fin 2 7; ack 2 8 1",
        // The leader is not the last arrival in the log.
        "RAN; seal; elide 0; arrive 0; arrive 1; close 0; end ok",
        "submit 0; complete 1 0 skipped=true; submit 1 deps=[0] predicate=false; complete 0 1",
    ] {
        assert!(check_trace("", events).is_ok(), "{events}");
    }
}

#[test]
fn missing_layer_leaves_properties_unchecked() {
    let (bare, _) =
        check_trace(r#","records":[]"#, "dispatch 0 2 7 0; poll 0 2 7 fin; complete 0 0; end ok")
            .unwrap();
    let (full, _) = check_trace("", "RAN").unwrap();
    let [bare, full] = [bare, full].map(|monitor| monitor.list_unchecked_properties());
    for property in [PayloadIntact, DepsFirst, ReleaseOnce, CloseLast] {
        assert!(bare.contains(&property) && !full.contains(&property), "{property}");
    }
    assert!(full.contains(&NoRace));
    assert_violated(
        r#","records":[]"#,
        &["dispatch 0 2 7 0; poll 0 2 7 ack; complete 0 0 !complete-after-finish"],
    );
}

#[test]
fn unfinished_run_lists_pending_steps() {
    for (events, expected) in [
        ("submit 0; seal", "a scheduler must dispatch task 0, which is ready"),
        ("submit 0; seal; dispatch 0 2 7 0", "core 2 must write the ack of token 7 (task 0)"),
        ("BOTH; seal; fin 2 7", "scheduler 0 must poll core 2, which has finished task 0"),
        ("RAN; release 0 0", "the orchestrator must submit its next task or seal the graph"),
        ("seal; arrive 0", "scheduler 1 must arrive at the barrier"),
        ("seal; arrive 0; arrive 1", "the last scheduler to arrive must close"),
    ] {
        assert_eq!(run_monitor("", events).list_pending_steps(), [expected], "{events}");
    }
}

#[test]
fn full_event_requires_queue_at_capacity() {
    let header = r#","records":["cores","graph","queue"],"queue_slots":1"#;
    assert!(check_trace(header, "submit 0; push 0; submit 1; full 1; error 104").is_ok());
    assert!(
        check_trace(header, "submit 0; push 0; submit 1; full 1; dispatch 0 2 7 0; push 1").is_ok()
    );
    assert_violated(
        header,
        &[
            "submit 0; full 0 !no-false-overflow",
            r#"submit 0; push 0; submit 1 shape="aic"; full 1 aic !no-false-overflow"#,
            "submit 0; push 0; dispatch 0 2 7 0; submit 1; full 1 !no-false-overflow",
            "submit 0; push 0; error 104 !no-false-overflow",
            "submit 0; push 0; push 0 !run-once",
            "submit 0; dispatch 0 2 7 0; push 0 !run-once",
            "RAN; push 0 !run-once",
            "push 0 !deps-first",
            "submit 0; submit 1 deps=[0]; push 1 !deps-first",
        ],
    );
}

#[test]
fn open_scope_holds_task_references() {
    let header = r#","records":["cores","graph","release","scopes"],"ring_window":1"#;
    assert!(check_trace(header, "scope-begin; RAN; release 0 0; scope-end; submit 1").is_ok());
    assert!(check_trace(header, "scope-begin; submit 0; error 1").is_ok());
    assert_violated(
        header,
        &[
            "scope-end !no-early-reuse",
            "scope-begin; RAN; release 0 0; scope-begin; scope-end; submit 1 !no-early-reuse",
            "submit 0; scope-begin; error 1 !honest-status",
        ],
    );
    assert_violated(r#","records":["scopes"]"#, &["error 1 !honest-status"]);
}

#[test]
fn slot_reuse_depends_only_on_own_ring() {
    let header = r#","ring_window":2"#;
    let [first, second, third] = [0, 1, 2].map(|local| (1_u64 << 32) + local);
    let full = format!("submit 0; submit {first} predicate=false; submit {second}");
    assert_violated(header, &[&format!("{full}; submit {third} !no-early-reuse")]);
    for events in [
        &format!("{full}; complete 0 {first}; release 0 {first}; submit {third}"),
        "RAN; release 0 0; submit 1; submit 2",
    ] {
        let actual = check_trace(header, events).unwrap().1.count(Transition::SlotReuse);
        assert_eq!(actual, 1, "{events}");
    }
}

#[test]
fn seal_merges_states_differing_in_references() {
    let run = |events: String| run_monitor(r#","ring_window":2"#, &events);
    let (early, late) =
        ("RAN; submit 1 deps=[0]; release 0 0", "RAN; release 0 0; submit 1 deps=[0]");
    assert_ne!(run(early.into()), run(late.into()));
    assert_eq!(run(format!("{early}; seal")), run(format!("{late}; seal")));
}
