//! The monitor's outputs: transitions, counts, pending steps, unchecked properties and messages.

use strum::IntoEnumIterator;
use twinslot_model::Property::{self, *};
use twinslot_model::Transition::*;
use twinslot_model::{Transitions, Violation};
use twinslot_trace::{CoreId, SchedulerId};

use crate::shorthand::{check_trace, format_layers, parse_trace, run_monitor};

const ALL_LAYERS: &str = "cores graph release barrier queue scopes sync";

#[test]
fn events_take_expected_transitions() {
    let none = Transitions::empty();
    let (default, all) = ("cores graph release barrier", ALL_LAYERS);
    let pair = "submit 0 blocks=2 sync_start=true; reserve 0 2 0";
    let mix = "submit 0 kernels=[1,1,-1] blocks=2 sync_start=true; reserve 0 0 0; reserve 1 1 0";
    let failed = "error 100; arrive 0; arrive 1";
    for (layers, events, expected) in [
        (default, "submit 0", none),
        (default, "submit 0; submit 1 deps=[0]", EarlyConsumer.into()),
        (default, "RAN; submit 1 deps=[0]", LateConsumer.into()),
        (default, "RAN; submit 1; submit 2 deps=[0,1]", EarlyConsumer | LateConsumer),
        (default, "RAN; submit 1; dispatch 0 2 8 1", Dispatch.into()),
        (default, "RAN; submit 1; dispatch 0 2 0 1", Dispatch | TokenWrap),
        (default, r#"submit 0 shape="mix"; dispatch 0 2 7 0"#, Dispatch | MixDispatch),
        (default, "RAN", none),
        (default, "RAN; poll 0 2 7 fin", none),
        (default, "RAN; release 0 0", Release.into()),
        (default, r#"RAN; release 0 0 drain_point="full""#, Release | DrainFull),
        (default, r#"RAN; seal; elide 0 drain_point="exit""#, Elide | DrainExit),
        (default, r#"RAN; seal; elide 1 drain_point="idle""#, none),
        (default, "error 5", Refusal | ErrorBeforeSeal),
        (default, "seal; error 104", Overflow | ErrorAfterSeal),
        (default, "error 1", ScopeDeadlock | ErrorBeforeSeal),
        (default, &format!("{failed}; settle 0"), Settle.into()),
        (default, &format!("RAN; seal; elide 0; {failed}; settle 0"), Settle | SettleElided),
        (default, &format!("BOTH; {failed}; end failed"), DroppedDispatch.into()),
        (default, &format!("BOTH; fin 2 7; ack 2 8 1; {failed}; end failed"), none),
        (all, "scope-begin; scope-end", none),
        (all, "submit 0; push 0", none),
        (all, "submit 0; full 0; dispatch 0 2 7 0", Dispatch | Spill),
        (all, r#"submit 0 shape="dummy"; full 0 dummy; complete 0 0"#, DummyCompletion | Spill),
        (all, "submit 0 sync_start=true; full 0 sync_aiv; reserve 0 2 0", Reserve | Spill),
        (all, r#"submit 0 shape="aic" sync_start=true; reserve 0 0 0"#, Reserve.into()),
        (all, pair, Reserve.into()),
        (all, &format!("{pair}; reserve 1 4 0"), Reserve | SyncAcrossSchedulers),
        (all, &format!("{mix}; reserve 0 3 0"), Reserve.into()),
        (all, &format!("{mix}; reserve 0 3 0; reserve 1 5 0"), Reserve | SyncAcrossSchedulers),
    ] {
        let (mut monitor, parsed) = parse_trace(&format_layers(layers), events);
        let actual =
            Vec::from_iter(parsed.iter().map(|event| monitor.observe_event(event).unwrap()));
        assert_eq!(actual.last(), Some(&expected), "{events}");
    }
}

#[test]
fn merged_coverage_sums_counts() {
    let mut merged = check_trace("", "RAN").unwrap().1;
    merged.merge(&check_trace("", "BOTH").unwrap().1);
    assert_eq!([Dispatch, CaseC, CaseD].map(|transition| merged.count(transition)), [3, 1, 1]);
    assert_eq!(merged.reached_transitions(), Dispatch | CaseC | CaseD);
}

#[test]
fn counts_track_events() {
    let two = "RAN; submit 1 predicate=false; complete 0 1; submit 2; submit 3";
    // Completed, incomplete, each scheduler's backlog, the cores that await a token, the error.
    for (events, expected) in [
        ("seal", (0, 0, [0, 0], vec![], None)),
        ("BOTH; error 110", (0, 2, [0, 0], vec![2], Some(110))),
        ("BOTH; fin 2 7; ack 2 8 1; poll 0 2 8 ack; complete 1 0", (1, 1, [0, 1], vec![], None)),
        (&format!("{two}; dispatch 1 5 7 3"), (2, 2, [2, 0], vec![5], None)),
        (&format!("{two}; submit 7 predicate=false; complete 1 7"), (3, 2, [2, 1], vec![], None)),
    ] {
        let monitor = run_monitor("", events);
        let backlogs = [0, 1].map(|thread| monitor.backlog_len(SchedulerId(thread)));
        let awaiting = (0..7).filter(|&core| monitor.awaits_token(CoreId(core))).collect();
        let (completed, incomplete) = (monitor.completed_count(), monitor.incomplete_count());
        let actual = (completed, incomplete, backlogs, awaiting, monitor.error_code());
        assert_eq!(actual, expected, "{events}");
        let busy = Vec::from_iter((0..7).filter_map(|core| monitor.find_busy_core(CoreId(core))));
        assert_eq!(busy, monitor.snapshot_stall().cores, "{events}");
    }
}

#[test]
fn stall_without_graph_layer_has_no_kernels() {
    let stall = run_monitor(&format_layers(""), "dispatch 0 2 7 0").snapshot_stall();
    assert_eq!((stall.tasks[0].kernels, stall.tasks[0].producers), ([-1; 3], 0));
}

#[test]
fn pending_steps_depend_on_stage_and_layers() {
    let default = "cores graph release barrier";
    let dispatch = "a scheduler must dispatch task 0, which is ready";
    let completion = "a scheduler must complete task 0";
    let arrival = "scheduler 1 must arrive at the barrier";
    let end = "the caller must end the run once every core has exited";
    let finished = "dispatch 0 2 7 0; poll 0 2 7 fin";
    let single_node = r#"submit 0 node_of=1; submit 1 shape="dummy" deps=[0]; seal"#;
    for (layers, events, expected) in [
        (default, "BOTH; seal", &["core 2 must write the fin of token 7 (task 0)"][..]),
        (
            "",
            "dispatch 1 4 7 0",
            &["core 4 must write the fin of token 7 (task 0), or scheduler 1 must poll it"],
        ),
        (default, "submit 0 deps=[0]; seal", &["task 0 depends on itself"]),
        (
            default,
            "submit 0 deps=[5]; seal",
            &["the orchestrator must submit task 5, a producer of task 0"],
        ),
        (default, "submit 0; submit 1 deps=[0]; seal", &[dispatch]),
        ("graph", &format!("submit 0 blocks=2; seal; {finished}"), &[dispatch]),
        ("graph", &format!("submit 0; seal; {finished}"), &[completion]),
        ("", finished, &[completion]),
        ("queue", "push 0", &[dispatch]),
        ("graph queue", "submit 0; seal; push 0 dummy", &[completion]),
        ("graph", single_node, &[dispatch]),
        ("queue", "push 0; push 1 graph_prepare", &[dispatch, "a scheduler must prepare task 1"]),
        (
            default,
            "RAN; error 100; arrive 1",
            &[
                "scheduler 0 must drain its backlog, which holds task 0",
                "scheduler 0 must arrive at the barrier",
            ],
        ),
        (default, "BOTH; error 100; arrive 0", &[arrival]),
        (default, "error 100; arrive 0; arrive 1", &["the last scheduler to arrive must settle"]),
        (default, "error 100; arrive 0; arrive 1; settle 1", &[end]),
        (default, "seal; arrive 0; arrive 1; close 1", &[end]),
        ("graph", "seal", &[end]),
        ("graph", "error 100", &[end]),
        (default, "seal; arrive 0; arrive 1; close 1; end ok", &[]),
    ] {
        let monitor = run_monitor(&format_layers(layers), events);
        assert_eq!(monitor.list_pending_steps(), expected, "{events}");
    }
}

#[test]
fn each_omitted_layer_leaves_its_properties_unchecked() {
    let never_checked = [HonestWatchdog, TrueReport, NoRace, NoPanic, Progress, LockFree];
    for (omitted, expected) in [
        ("scopes", &[][..]),
        ("sync", &[]),
        ("cores", &[PayloadIntact, CondCoherent]),
        ("queue", &[NoFalseOverflow]),
        ("release", &[ReleaseOnce, NoEarlyReuse, ElideAfterSeal, LeaveClean, ExactOnError]),
        ("barrier", &[LeaveClean, CloseLast, CloseOnSuccess, HonestStatus, ExactOnError]),
        (
            "graph",
            &[
                RightCore,
                DepsFirst,
                RunOnce,
                CompleteAfterFinish,
                SyncStartTogether,
                NoEarlyReuse,
                SealIsFinal,
                ElideAfterSeal,
                LeaveClean,
                CloseOnSuccess,
                HonestStatus,
            ],
        ),
    ] {
        let header =
            format_layers(&ALL_LAYERS.replace(omitted, "")) + r#","ring_window":4,"queue_slots":1"#;
        let events = if omitted == "graph" { "error 100" } else { "submit 0" };
        let unchecked = run_monitor(&header, events).list_unchecked_properties();
        assert_eq!(unchecked, [expected, &never_checked].concat(), "without {omitted}");
    }
}

#[test]
fn property_names_and_statements_match_manual() {
    assert_eq!(Violation::new(RunOnce, "twice").to_string(), "run-once: twice");
    let manual = include_str!("../../../docs/protocol.md");
    for property in Property::iter() {
        let row = format!("| `{property}` | {} |", property.statement());
        assert!(manual.contains(&row), "{row}");
    }
}

#[test]
fn excess_part_is_rejected_with_reason() {
    for (events, reason) in [
        ("submit 0 predicate=false; dispatch 0 2 7 0", "is a dummy or has a false predicate"),
        ("submit 0 blocks=2; dispatch 0 2 7 0 2", "but its block count is 2"),
        ("submit 0; dispatch 0 2 7 0; dispatch 0 3 7 0", "is dispatched a second time"),
    ] {
        let (mut monitor, parsed) = parse_trace("", events);
        let violation = parsed.iter().find_map(|event| monitor.observe_event(event).err()).unwrap();
        assert!(violation.detail.ends_with(reason), "{violation}");
    }
}
