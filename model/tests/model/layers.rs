//! The rules of the `queue` and `sync` layers, and the model's view of a stalled machine.

use twinslot_model::Property::*;
use twinslot_model::Transition::{self, *};
use twinslot_model::{Monitor, Transitions};
use twinslot_trace::{BusyCore, Cond, CoreId, Reader, Stall, StalledTask, Status, TaskId, Token};

use crate::shorthand::{assert_violated, check_trace, run_monitor};

/// The header keys for every layer that these tests use.
const FULL: &str =
    r#","records":["cores","graph","release","queue","sync"],"queue_slots":1,"ring_window":4"#;
const NO_GRAPH: &str = r#","records":["queue","sync"],"queue_slots":1"#;

/// Task 1 waits for task 0, and has the nodes 8 and 9.
const GRAPH: &str = r#"submit 0 shape="dummy"; submit 8 node_of=1 deps=[0];
    submit 9 node_of=1 deps=[8]; submit 1 shape="dummy" deps=[0,8,9]"#;
/// Task 1 has the node 8, and no producer.
const SINGLE_NODE: &str = r#"submit 8 node_of=1; submit 1 shape="dummy" deps=[8]"#;
const PAIR: &str = "submit 0 blocks=2 sync_start=true";

fn assert_takes(header: &str, events: &str, transition: Transition, count: u64) {
    let actual = check_trace(header, events).unwrap().1.count(transition);
    assert_eq!(actual, count, "{transition}: {events}");
}

#[test]
fn push_to_wrong_queue_is_rejected() {
    let queues = [
        (r#"shape="aic""#, "aic"),
        ("kernels=[-1,-1,3]", "aiv"),
        ("kernels=[-1,2,3]", "mix"),
        (r#"shape="aic" sync_start=true"#, "sync_aic"),
        ("sync_start=true", "sync_aiv"),
        (r#"shape="mix" sync_start=true"#, "sync_mix"),
        (r#"shape="dummy""#, "dummy"),
    ];
    for (work, expected_queue) in queues {
        for queue in queues.map(|(_, queue)| queue).into_iter().chain(["graph_prepare", "graph"]) {
            for (predicate, is_legal) in [
                ("", queue == expected_queue || queue == "dummy"),
                ("predicate=true", queue == expected_queue),
                ("predicate=false", queue == "dummy"),
            ] {
                let events = format!("submit 0 {work} {predicate}; push 0 {queue}");
                let actual = check_trace(FULL, &events).err();
                assert_eq!(actual, (!is_legal).then_some(RightCore), "{events}");
            }
        }
    }
}

#[test]
fn task_in_dummy_queue_is_skipped() {
    assert_takes(FULL, "submit 0; push 0 dummy; complete 0 0 skipped=true", SkippedCompletion, 1);
    assert_takes(FULL, "submit 0 predicate=false; complete 0 0", SkippedCompletion, 1);
    assert_takes(FULL, r#"submit 0 shape="dummy"; push 0 dummy; complete 0 0"#, DummyCompletion, 1);
    assert_violated(
        FULL,
        &[
            "submit 0; push 0 dummy; dispatch 0 2 7 0 !run-once",
            "submit 0 blocks=2; dispatch 0 2 7 0; push 0 dummy !run-once",
            "submit 0; push 0 dummy; complete 0 0 !complete-after-finish",
        ],
    );
}

#[test]
fn task_may_be_kept_or_requeued() {
    let kept = "submit 0 blocks=3; dispatch 0 2 7 0 0; dispatch 0 3 7 0 1; push 0";
    assert_takes(FULL, kept, Kept, 1);
    assert_takes(FULL, kept, Requeue, 1);
    assert_takes(FULL, "submit 0; push 0; dispatch 0 2 7 0", Kept, 0);
    assert_takes("", "submit 0; dispatch 0 2 7 0", Kept, 0);
    assert_violated(FULL, &[&format!("{kept}; push 0 !run-once")]);
    assert_violated(
        NO_GRAPH,
        &[
            "push 0 mix; push 0 mix !run-once",
            "push 0 sync_aiv; reserve 0 2 0; full 1 sync_aiv !no-false-overflow",
        ],
    );
}

#[test]
fn submission_is_prepared_then_launched_once() {
    let complete_run = format!(
        "{SINGLE_NODE}; push 1 graph_prepare; prepare 0 1; push 1 graph; launch 1 1; push 8 dummy;
         complete 0 8 skipped=true; release 0 8; complete 0 1"
    );
    for (transition, count) in [(Prepare, 1), (Launch, 1), (DummyCompletion, 0), (SlotReuse, 0)] {
        assert_takes(FULL, &complete_run, transition, count);
    }
    assert_takes("", &format!("{SINGLE_NODE}; dispatch 0 2 7 8"), Dispatch, 1);
    let prepared = &format!("{SINGLE_NODE}; prepare 0 1")[..];
    for (prefix, suffix) in [
        ("submit 8 node_of=1", "prepare 0 1 !deps-first"),
        ("submit 8 node_of=1", r#"submit 1 shape="dummy" !deps-first"#),
        ("submit 8 node_of=1", "submit 1 deps=[8] !run-once"),
        (GRAPH, "prepare 0 1; push 1 graph !deps-first"),
        (GRAPH, "prepare 0 1; launch 0 1 !deps-first"),
        (GRAPH, "push 1 dummy !right-core"),
        (GRAPH, "prepare 0 0 !right-core"),
        (SINGLE_NODE, "push 1 graph !deps-first"),
        (SINGLE_NODE, "launch 0 1 !deps-first"),
        (SINGLE_NODE, "submit 9 node_of=1 !deps-first"),
        (prepared, "push 8 !deps-first"),
        (prepared, "dispatch 0 2 7 8 !deps-first"),
        (prepared, "reserve 0 2 8 !deps-first"),
        (prepared, "complete 0 8 skipped=true !deps-first"),
        (prepared, "prepare 1 1 !run-once"),
        (prepared, "push 1 graph_prepare !run-once"),
        (prepared, "launch 0 1; launch 1 1 !run-once"),
        (prepared, "launch 0 1; push 1 graph !run-once"),
    ] {
        assert_violated(FULL, &[&format!("{prefix}; {suffix}")]);
    }
    assert_violated(NO_GRAPH, &["launch 0 1 !deps-first", "prepare 0 1; complete 0 1 !deps-first"]);
}

#[test]
fn submission_holds_references_but_nodes_do_not() {
    let ran = format!("{GRAPH}; complete 0 0; release 0 0");
    let header = r#","ring_window":2"#;
    assert_violated(header, &[&format!("{ran}; submit 2 !no-early-reuse")]);
    let done = "complete 0 8 skipped=true; complete 0 9 skipped=true; complete 0 1; release 0 1";
    assert_takes(header, &format!("{ran}; {done}; submit 2"), SlotReuse, 1);
}

#[test]
fn pending_steps_omit_unlaunched_nodes() {
    for (events, expected) in [
        (
            "submit 8 node_of=1; seal".into(),
            "the orchestrator must submit task 1, whose nodes it has submitted",
        ),
        (format!("{SINGLE_NODE}; seal"), "a scheduler must prepare task 1"),
        (format!("{SINGLE_NODE}; seal; prepare 0 1"), "a scheduler must launch task 1"),
        (format!("{GRAPH}; seal; prepare 0 1"), "a scheduler must complete task 0"),
    ] {
        assert_eq!(run_monitor(FULL, &events).list_pending_steps(), [expected], "{events}");
    }
}

#[test]
fn sync_start_reserves_all_cores_before_dispatch() {
    let across = format!("{PAIR}; reserve 0 2 0; reserve 1 5 0; dispatch 1 5 7 0 1");
    assert_takes(FULL, &across, SyncAcrossSchedulers, 1);
    assert_takes(FULL, &across, Kept, 0);
    assert_takes(FULL, &format!("{PAIR}; reserve 0 2 0; reserve 0 3 0"), SyncAcrossSchedulers, 0);
    for suffix in [
        "dispatch 0 2 7 0",
        "reserve 0 0 0",
        "reserve 0 2 0; reserve 0 2 0",
        "reserve 0 2 0; dispatch 0 2 7 0",
        "reserve 0 2 0; reserve 0 3 0; reserve 1 4 0",
        "reserve 0 2 0; reserve 0 3 0; dispatch 1 4 7 0",
        "reserve 0 2 0; submit 1; dispatch 0 2 7 1",
        "reserve 0 2 0; submit 1 sync_start=true; reserve 0 2 1",
        "reserve 0 2 0; complete 0 0 skipped=true",
        "push 0 dummy; reserve 0 2 0",
        "submit 1; reserve 0 2 1",
        "submit 1; dispatch 0 2 7 1; reserve 0 2 0",
        "submit 1; dispatch 0 2 7 1; ack 2 7 1; poll 0 2 7 ack; reserve 0 2 0",
        "submit 1 kernels=[1,1,-1] sync_start=true; reserve 0 0 1; reserve 1 4 1",
        "submit 1 kernels=[1,1,-1] sync_start=true blocks=2; reserve 0 2 1; reserve 0 3 1",
    ] {
        assert_violated(FULL, &[&format!("{PAIR}; {suffix} !sync-start-together")]);
    }
    assert_violated(
        NO_GRAPH,
        &[
            "reserve 0 2 0; dispatch 0 2 7 0; reserve 0 3 0 !sync-start-together",
            "reserve 0 2 0; dispatch 0 3 7 0 !sync-start-together",
        ],
    );
    assert_violated(
        FULL,
        &[
            &format!("{PAIR}; reserve 1 2 0 !right-core"),
            &format!("{PAIR}; reserve 0 2 0; push 0 sync_aiv !run-once"),
            "submit 0; submit 1 sync_start=true deps=[0]; reserve 0 2 1 !deps-first",
        ],
    );
}

#[test]
fn reservation_and_overflow_checks_require_their_layers() {
    for (header, unchecked) in [
        (FULL, [false, false]),
        (NO_GRAPH, [true, false]),
        (r#","records":["graph","queue"]"#, [true, true]),
        (r#","records":["graph","sync"],"queue_slots":1"#, [false, true]),
    ] {
        let events = if header == NO_GRAPH { "push 0" } else { PAIR };
        let actual = run_monitor(header, events).list_unchecked_properties();
        assert_eq!([SyncStartTogether, NoFalseOverflow].map(|p| actual.contains(&p)), unchecked);
    }
}

#[test]
fn stall_shows_polled_slots_and_written_cond() {
    let events = r#"RAN; submit 1; submit 2 kernels=[-1,-5,9] deps=[0]; dispatch 0 2 8 1;
        ack 2 8 1; poll 0 2 8 ack; dispatch 0 2 9 2; fin 2 8; submit 3 shape="aic";
        dispatch 1 1 0 3; submit 4 shape="mix" predicate=false deps=[0,1,1]; seal"#;
    let build_task = |id, producers, missing, kernels| StalledTask {
        id: TaskId(id),
        producers,
        missing,
        kernels,
        name: None,
    };
    let build_slot = |task, token| (TaskId(task), Token(token));
    let mut expected = Stall {
        clusters: 2,
        schedulers: 2,
        completed: 1,
        sealed: true,
        tasks: vec![
            build_task(1, 0, 0, [-1, 0, -1]),
            build_task(2, 1, 0, [-1, -1, 9]),
            build_task(3, 0, 0, [0, -1, -1]),
            build_task(4, 3, 2, [0, 0, 0]),
        ],
        cores: vec![
            BusyCore { id: CoreId(1), running: build_slot(3, 0), pending: None, cond: None },
            BusyCore {
                id: CoreId(2),
                running: build_slot(1, 8),
                pending: Some(build_slot(2, 9)),
                cond: Some((Token(8), Cond::Fin)),
            },
        ],
    };
    assert_eq!(run_monitor("", events).snapshot_stall(), expected);
    expected.cores[1].cond = Some((Token(9), Cond::Ack));
    assert_eq!(run_monitor("", &format!("{events}; ack 2 9 2")).snapshot_stall(), expected);
}

#[test]
fn stall_without_cores_layer_shows_polled_cond() {
    let events = "dispatch 0 2 7 0; poll 0 2 7 ack; dispatch 0 2 8 1";
    let stall = run_monitor(NO_GRAPH, events).snapshot_stall();
    assert_eq!((stall.cores[0].cond, stall.sealed), (Some((Token(7), Cond::Ack)), false));
}

#[test]
fn example_traces_conform_and_cover_their_features() {
    for (file, expected) in [
        (
            include_str!("../../../traces/examples/definition.jsonl"),
            Prepare | Launch | Kept | Requeue | SkippedCompletion,
        ),
        (
            include_str!("../../../traces/examples/sync-start.jsonl"),
            SyncAcrossSchedulers | MixDispatch,
        ),
    ] {
        let reader = Reader::new(file.as_bytes()).unwrap();
        let mut monitor = Monitor::new(reader.header());
        let observed = reader.flat_map(|entry| monitor.observe_event(&entry.unwrap().1).unwrap());
        assert!(observed.collect::<Transitions>().is_superset(expected));
        assert_eq!(monitor.status(), Some(Status::Ok));
    }
}
