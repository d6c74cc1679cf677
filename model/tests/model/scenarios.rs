//! The properties hold in every state of a small scenario for each feature, and coverage shows that
//! the scenario reaches that feature.

use twinslot_model::Transition::*;
use twinslot_model::mechanism::{Rules, Stream};
use twinslot_model::{Parts, Transitions, Violation, run_random_walk};
use twinslot_trace::code::{INVALID_TASK, SYNC_START_TOO_WIDE};
use twinslot_trace::{Event, Machine, OnFull, Scenario, Status, Task, TaskId, Work, code};

use crate::fixtures::*;

/// Explores `scenario` and returns the reached transitions, which must include `required`.
fn assert_holds(scenario: &Scenario, required: Transitions) -> Transitions {
    let reached = verify_model(&build_run(scenario)).1.reached_transitions();
    assert_eq!(required - reached, Transitions::empty());
    reached
}

fn generate_walks(scenario: &Scenario) -> impl Iterator<Item = Vec<Event>> {
    let run = build_run(scenario);
    (0..200).map(move |seed| run_random_walk(&run, seed, 10_000))
}

/// Returns whether `task` is submitted before task 0 completes.
fn overlaps_first_task(events: &[Event], task: TaskId) -> bool {
    let completion =
        events.iter().position(|e| matches!(e, Event::Complete { task: TaskId(0), .. }));
    let submission = events.iter().position(|e| matches!(e, Event::Submit(s) if s.task == task));
    submission.unwrap() < completion.unwrap()
}

#[test]
fn blocks_are_kept_and_requeued_across_schedulers() {
    let machine = Machine { queue_slots: 1, ..TWO_SCHEDULERS };
    let tasks =
        [build_task(DUMMY, &[]), build_task(with_blocks(2, AIV), &[0]), build_task(AIV, &[0])];
    let required = Kept | Requeue | Spill | DummyCompletion | CaseA | Close;
    assert_holds(&build_scenario(machine, &tasks), required);
}

#[test]
fn mix_tasks_share_cluster_under_cancellation() {
    let skipped = Work { predicate: Some(false), ..PAIR };
    let tasks = [build_task(AIC, &[]), build_task(PAIR, &[]), build_task(skipped, &[1])];
    let required = MixDispatch | SkippedCompletion | CaseB | Close | SettleElided;
    assert_holds(&build_scenario(MIXED_CORES, &tasks).with_cancellation(), required);
}

#[test]
fn each_queue_has_separate_capacity() {
    let machine = Machine { queue_slots: 1, on_full: OnFull::Fail, ..MIXED_CORES };
    assert!(
        !assert_holds(&build_flat(machine, &[AIC, AIV, DUMMY]), Close.into()).contains(Overflow)
    );
    assert_holds(&build_flat(machine, &[DUMMY, DUMMY]), Overflow | Close);
}

#[test]
fn serial_scheduler_has_one_block_in_flight() {
    let machine = Machine { serial: true, vector_cores: 2, ..ONE_CORE };
    let scenario = build_flat(machine, &[with_blocks(2, AIV), AIV]);
    assert!(assert_holds(&scenario, Requeue | Close).is_disjoint(CaseA | CaseB | CaseDWithPending));
    for events in generate_walks(&scenario) {
        let is_dispatch = events.iter().filter_map(|event| match event {
            Event::Dispatch { .. } => Some(true),
            Event::Fin { .. } => Some(false),
            _ => None,
        });
        assert!(is_dispatch.eq([true, false].repeat(3)));
    }
}

#[test]
fn definitions_wait_for_producers_and_slots() {
    let machine = Machine { window: 2, node_slots: 2, ..TWO_SCHEDULERS };
    let first = build_definition(&[build_task(AIV, &[]), build_task(DUMMY, &[0])], &[0]);
    let tasks = [build_task(DUMMY, &[]), first, build_definition(&[build_task(DUMMY, &[])], &[])];
    let required = Prepare | Launch | Kept | SlotReuse | Close | SettleElided;
    assert_holds(&build_scenario(machine, &tasks).with_cancellation(), required);
}

#[test]
fn node_slots_are_freed_in_submission_order() {
    let machine = Machine { node_slots: 2, ..ONE_CORE };
    let tasks = [AIV, DUMMY, DUMMY].map(|work| build_definition(&[build_task(work, &[])], &[]));
    for events in generate_walks(&build_scenario(machine, &tasks)) {
        assert!(!overlaps_first_task(&events, TaskId(2)));
    }
}

#[test]
fn unrunnable_task_is_rejected_before_submission() {
    let machine = Machine { vector_cores: 2, node_slots: 1, ..TWO_SCHEDULERS };
    let both_vectors = Work { kernels: Some([-1, 0, 0]), ..AIV };
    let skip_work = |work| build_task(Work { predicate: Some(false), ..work }, &[]);
    for (task, expected) in [
        (skip_work(AIC), Some(INVALID_TASK)),
        (build_definition(&[skip_work(PAIR)], &[]), Some(INVALID_TASK)),
        (build_definition(&[skip_work(AIV), skip_work(AIV)], &[]), Some(INVALID_TASK)),
        (skip_work(with_sync_start(5, AIV)), Some(SYNC_START_TOO_WIDE)),
        (
            build_definition(&[skip_work(with_sync_start(3, both_vectors))], &[]),
            Some(SYNC_START_TOO_WIDE),
        ),
        (build_task(with_sync_start(4, AIV), &[]), None),
        (build_task(with_sync_start(2, both_vectors), &[]), None),
        (build_task(with_sync_start(9, DUMMY), &[]), None),
    ] {
        let scenario = build_scenario(machine, &[task]);
        let events = generate_walks(&scenario).next().unwrap();
        match expected {
            Some(code) => assert_eq!(events[0], Event::Error { code, thread: None }),
            None => assert_eq!(events.last(), Some(&Event::End { status: Status::Ok })),
        }
    }
}

#[test]
fn full_width_sync_start_tasks_do_not_deadlock() {
    let scenario = build_flat(TWO_SCHEDULERS, &[WIDE_SYNC, WIDE_SYNC]);
    assert_holds(&scenario.with_cancellation(), SyncAcrossSchedulers | Close | SettleElided);
}

#[test]
fn sync_start_reserves_cores_beside_ordinary_work() {
    let scenario = build_flat(TWO_SCHEDULERS, &[with_blocks(2, AIV), WIDE_SYNC]);
    let required = SyncAcrossSchedulers | Requeue | CaseA | Close | Settle;
    assert_holds(&scenario.with_cancellation(), required);
}

#[test]
fn sync_start_shapes_share_cluster_with_mix_task() {
    let scenario =
        build_flat(MIXED_CORES, &[with_sync_start(1, PAIR), with_sync_start(1, AIC), PAIR]);
    assert_holds(&scenario.with_cancellation(), Reserve | MixDispatch | Close | Settle);
}

#[test]
fn failed_pop_vacates_gang_word() {
    // The second scheduler has no cores, so it only contends for the gang word.
    let machine = Machine { schedulers: 2, ..ONE_CORE };
    let tasks = [build_task(SYNC_AIV, &[]), build_task(SYNC_AIV, &[0])];
    assert_holds(&build_scenario(machine, &tasks).with_cancellation(), Reserve | Close | Settle);
}

#[test]
fn sync_start_is_atomic_in_failed_run() {
    let scenario = build_flat(TWO_SCHEDULERS, &[WIDE_SYNC]).with_cancellation();
    let run = build_run(&scenario);
    let count_parts_after_error = |seed| {
        let events = run_random_walk(&run, seed, 10_000);
        let first_event =
            events.iter().find(|e| matches!(e, Event::Error { .. } | Event::Ack { .. }));
        matches!(first_event, Some(Event::Error { .. }))
            .then(|| events.iter().filter(|e| matches!(e, Event::Fin { .. })).count())
    };
    let counts: std::collections::BTreeSet<_> =
        (0..20_000).filter_map(count_parts_after_error).collect();
    assert_eq!(counts, [0, 2].into());
}

#[test]
fn ordinary_tasks_cannot_starve_sync_start() {
    for (machine, work) in [
        (TWO_SCHEDULERS, AIV),
        (TWO_SCHEDULERS, with_blocks(2, AIV)),
        (MIXED_CORES, PAIR),
        (MIXED_CORES, AIC),
    ] {
        let reached = verify_model(&build_stream(machine, work)).1.reached_transitions();
        assert!(reached.is_superset(Reserve | TokenWrap | CaseB));
    }
}

#[test]
fn sync_start_starves_without_deferral() {
    struct NeverDefers;
    impl Rules for NeverDefers {
        fn gives_way(&self, _: Parts, _: Parts) -> bool {
            false
        }
    }
    let stream = |machine, work| Stream::new(machine, work, &NeverDefers).unwrap();
    let single_slot = |machine| Machine { slots: 1, ..machine };
    // The pending slot keeps a core from ever being idle.
    assert_eq!(find_violation(&stream(ONE_CORE, AIV)), Violation::livelock());
    verify_model(&stream(single_slot(ONE_CORE), AIV));
    // Without it, two cores can still be busy alternately.
    assert_eq!(find_violation(&stream(single_slot(MIXED_CORES), PAIR)), Violation::livelock());
}

#[test]
fn stream_ends_after_all_sync_start_blocks() {
    let machine = Machine { vector_cores: 2, ..ONE_CORE };
    let stream = build_stream(machine, with_blocks(2, AIV));
    for seed in 0..20 {
        let events = run_random_walk(&stream, seed, 10_000);
        let acks = events.iter().filter(|e| matches!(e, Event::Ack { task: TaskId(0), .. }));
        assert_eq!(acks.count(), 2, "seed {seed}");
        let completions =
            events.iter().filter(|e| matches!(e, Event::Complete { task: TaskId(0), .. }));
        assert_eq!(completions.count(), 1, "seed {seed}");
    }
}

#[test]
fn single_scheduler_gang_is_not_across_schedulers() {
    let scenario = build_flat(Machine { clusters: 2, ..ONE_CORE }, &[WIDE_SYNC]);
    assert!(!assert_holds(&scenario, Reserve | Close).contains(SyncAcrossSchedulers));
}

#[test]
fn orchestrator_fails_after_expected_submission_count() {
    let mut failing = build_flat(ONE_CORE, &[DUMMY; 3]);
    failing.external_faults.orchestrator_fails_after = Some(1);
    let scoped = vec![Task { scope_depth: 1, ..build_task(DUMMY, &[]) }; 3];
    let deadlocked = build_scenario(Machine { window: 2, ..ONE_CORE }, &scoped);
    for (scenario, submitted_count, code) in
        [(failing, 1, code::ORCHESTRATOR_FAILED), (deadlocked, 2, code::SCOPE_DEADLOCK)]
    {
        assert!(!assert_holds(&scenario, ErrorBeforeSeal | Settle).contains(Close));
        let events = generate_walks(&scenario).next().unwrap();
        let submissions = events.iter().filter(|e| matches!(e, Event::Submit(_)));
        assert_eq!(submissions.count(), submitted_count);
        assert!(events.contains(&Event::Error { code, thread: None }));
    }
}

#[test]
fn definition_waits_only_for_insufficient_node_slots() {
    let nodes = [build_task(DUMMY, &[]), build_task(DUMMY, &[0])];
    let tasks = [build_definition(&nodes, &[]), build_definition(&nodes, &[])];
    for (node_slots, overlaps) in [(2, false), (3, false), (4, true)] {
        let scenario = build_scenario(Machine { node_slots, ..ONE_CORE }, &tasks);
        let mut walks = generate_walks(&scenario).take(40);
        let actual = walks.any(|events| overlaps_first_task(&events, TaskId(1)));
        assert_eq!(actual, overlaps, "{node_slots} slots");
    }
}
