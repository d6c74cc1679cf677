//! Which task is dispatched to which core, and when a scheduler is quiescent.

use std::hash::{BuildHasher, RandomState};

use twinslot_runtime::protocol::agent::{AdmissionMode, AgentGroup, StepOutcome, SubmitError};
use twinslot_runtime::protocol::inspect::Site;
use twinslot_runtime::{Machine, Threads, Unfit, Work, host};

use crate::fixture::{AIC, AIV, MIX, Run};

/// Returns a machine with one scheduler, matrix core 0, and vector cores 1 and 2.
fn create_cluster() -> Machine {
    Machine { clusters: 1, schedulers: 1, window: 128, ..Machine::a5() }
}

fn create_serial() -> Machine {
    Machine { window: 128, ..host(1.try_into().ok()) }
}

const SYNC_AIC: Work = Work { sync_start: true, ..AIC };
const SYNC_AIV: Work = Work { sync_start: true, ..AIV };

#[test]
fn schedulers_are_assigned_round_robin_with_own_cores() {
    let machine = Machine { clusters: 5, schedulers: 5, window: 8, ..Machine::default() };
    let run = Run::new(machine);
    let groups = AgentGroup::create_all(&run.shared, Threads::AtMost(2.try_into().unwrap()));
    let list_ids = |group: &AgentGroup| {
        group.schedulers().map(|scheduler| scheduler.id().0).collect::<Vec<_>>()
    };
    assert_eq!(groups.iter().map(list_ids).collect::<Vec<_>>(), [vec![0, 2, 4], vec![1, 3]]);
    for (mut group, cores) in groups.into_iter().zip([[5, 9], [7, 11]]) {
        run.submit(&[], Work { blocks: 2, ..AIV });
        run.run_until_idle(&mut group);
        assert!(run.take_dispatches().into_iter().map(|(_, core)| core).eq(cores));
        assert!(group.is_quiescent());
    }
    let per_agent = AgentGroup::create_all(&run.shared, Threads::PerAgent);
    assert!(per_agent.iter().map(AgentGroup::is_quiescent).eq([[true; 5], [false; 5]].concat()));
}

#[test]
fn idle_core_is_filled_before_pending_slot() {
    for work in [AIV, Work { blocks: 2, ..AIV }] {
        let run = Run::new(create_cluster());
        let mut group = run.create_group();
        run.platform().drop_writes(Site::CondFin);
        for work in [AIV, work] {
            run.submit(&[], work);
            run.run_until_idle(&mut group);
        }
        assert_eq!(run.take_dispatches()[..2], [(0, 1), (1, 2)]);
    }
}

#[test]
fn busy_core_accepts_at_most_slot_count() {
    for slots in [1, 2] {
        let run = Run::new(Machine { slots, ..create_cluster() });
        run.submit(&[], Work { blocks: 5, ..AIC });
        let mut group = run.create_group();
        run.platform().drop_writes(Site::CondFin);
        (0..2).for_each(|_| _ = group.step(&run.shared, AdmissionMode::Open));
        assert_eq!(run.take_dispatches().len(), slots as usize);
    }
}

#[test]
fn submission_blocks_only_when_node_slots_are_full() {
    let run = Run::new(Machine { node_slots: 4, ..create_cluster() });
    let errors = [(); 3].map(|()| run.submit_nodes(&[], &[(&[], AIV), (&[], AIV)]).err());
    assert_eq!(errors, [None, None, Some(SubmitError::Full)]);
}

#[test]
fn only_serial_scheduler_limits_blocks_in_flight() {
    for (machine, expected_count) in [(create_serial(), 1), (create_cluster(), 3)] {
        let run = Run::new(machine);
        [AIC, AIV, AIV].into_iter().for_each(|work| _ = run.submit(&[], work));
        _ = run.create_scheduler().step(&run.shared, AdmissionMode::Open);
        assert_eq!(run.take_dispatches().len(), expected_count);
    }
}

#[test]
fn sync_start_queues_are_served_round_robin() {
    let run = Run::new(create_cluster());
    for work in [AIV, AIC, MIX] {
        (0..3).for_each(|_| _ = run.submit(&[], Work { sync_start: true, ..work }));
    }
    run.run_until_idle(&mut run.create_group());
    let mut tasks: Vec<_> = run.take_dispatches().into_iter().map(|(task, _)| task).collect();
    tasks.dedup();
    assert_eq!(tasks, [6, 3, 0, 7, 4, 1, 8, 5, 2]);
}

#[test]
fn ordinary_task_runs_between_sync_start_tasks() {
    let run = Run::new(create_cluster());
    [SYNC_AIV, SYNC_AIV, SYNC_AIV, AIV].into_iter().for_each(|work| _ = run.submit(&[], work));
    run.run_until_idle(&mut run.create_group());
    assert_eq!(run.take_dispatches()[..2], [(0, 1), (3, 2)]);
}

#[test]
fn idle_group_with_reserved_core_is_not_quiescent() {
    let run = Run::new(Machine { clusters: 2, schedulers: 2, ..create_cluster() });
    run.submit(&[], Work { blocks: 2, ..SYNC_AIC });
    let mut group = run.create_group();
    run.run_until_idle(&mut group);
    assert_eq!((run.take_dispatches(), group.is_quiescent()), (vec![], false));
}

#[test]
fn closed_group_dispatches_nothing_and_quiesces() {
    let no_backlog = Machine { backlog: 1, ..create_cluster() };
    for (machine, next) in [(no_backlog, AIV), (create_serial(), AIV), (create_cluster(), SYNC_AIV)]
    {
        let run = Run::new(machine);
        let (mut group, first) = (run.create_group(), run.submit(&[], Work { blocks: 2, ..MIX }));
        run.submit(&[first], next);
        (0..2).for_each(|_| _ = group.step(&run.shared, AdmissionMode::Open));
        run.take_events();
        while !group.is_quiescent() {
            assert_eq!(group.step(&run.shared, AdmissionMode::Closed), StepOutcome::Progress);
        }
        assert_eq!(group.step(&run.shared, AdmissionMode::Closed), StepOutcome::Idle);
        assert_eq!(run.take_dispatches(), []);
        run.run_until_idle(&mut run.create_group());
        assert_eq!(run.take_dispatches(), [(1, 1)], "another group must dispatch the queued task");
    }
}

#[test]
fn batch_requires_serial_scheduler_and_uniform_single_tasks() {
    let predicated = Work { predicate: Some(true), ..AIV };
    let (two_blocks, repeat_twice) = (Work { blocks: 2, ..AIV }, |work| [work; 2]);
    // A batch has 32 tasks, and sends one more as it ends.
    for (machine, works, is_chain, expected_count) in [
        (create_serial(), repeat_twice(AIV), true, 33),
        (create_serial(), repeat_twice(AIC), true, 33),
        (create_serial(), repeat_twice(AIC), false, 33),
        (create_serial(), repeat_twice(predicated), true, 33),
        (create_serial(), [AIV, AIC], true, 2),
        (create_serial(), [AIV, two_blocks], true, 2),
        (create_serial(), [AIV, SYNC_AIV], true, 1),
        (create_cluster(), repeat_twice(AIV), true, 1),
    ] {
        let (run, mut last) = (Run::new(machine), None);
        for work in works.repeat(20) {
            last = Some(run.submit(last.as_slice(), work)).filter(|_| is_chain);
        }
        _ = run.create_group().step(&run.shared, AdmissionMode::Open);
        assert_eq!(run.take_dispatches().len(), expected_count, "{works:?}");
    }
}

#[test]
fn definition_is_rejected_for_widest_node() {
    let with_blocks = |(blocks, work)| Work { blocks, ..work };
    let works = [(4, SYNC_AIV), (1, SYNC_AIV), (9, AIV), (3, SYNC_AIV)].map(with_blocks);
    for start in 0..works.len() {
        let mut nodes = works.map(|work| (&[][..], work));
        nodes.rotate_left(start);
        let too_wide = Unfit::TooWide { blocks: 4, limit: 2 };
        assert_eq!(
            Run::new(create_cluster()).submit_nodes(&[], &nodes),
            Err(SubmitError::Unfit(too_wide))
        );
    }
}

/// The search uses both to distinguish states.
#[test]
fn scheduler_equality_and_hash_include_slots() {
    let create_scheduler =
        |first_token| Run::new(Machine { first_token, ..create_cluster() }).create_scheduler();
    let (one, other, hasher) = (create_scheduler(0), create_scheduler(2), RandomState::new());
    assert_eq!((&one.clone(), hasher.hash_one(one.clone())), (&one, hasher.hash_one(&one)));
    assert!(one != other && hasher.hash_one(one) != hasher.hash_one(other));
}
