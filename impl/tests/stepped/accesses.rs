//! Counts accesses on the hot path.

use std::collections::HashMap;

use twinslot_runtime::protocol::agent::{AdmissionMode, Core, StepOutcome};
use twinslot_runtime::protocol::inspect::Site;
use twinslot_runtime::{Machine, Shape, Work, host};

use crate::fixture::{AIV, Run};

/// Creates a sealed run of independent tasks or a chain, and clears its access counts.
fn create_sealed_run(machine: Machine, task_count: u32, is_chain: bool) -> Run {
    let (run, mut last) = (Run::new(machine), None);
    for _ in 0..task_count {
        last = Some(run.submit(last.as_slice(), AIV)).filter(|_| is_chain);
    }
    run.seal();
    run.platform().take_counts();
    run
}

/// Returns the access counts of a run in which the scheduler is idle only once, at the end.
fn count_accesses(task_count: u32, backlog: u32) -> HashMap<Site, u32> {
    let run = create_sealed_run(Machine { backlog, ..Machine::default() }, task_count, false);
    let shared = &run.shared;
    let (mut scheduler, mut core) =
        (run.create_scheduler(), Core::create_all(shared).next().unwrap());
    while scheduler.step(shared, AdmissionMode::Open) == StepOutcome::Progress {
        let _ = core.step(shared);
    }
    run.platform().take_counts()
}

#[test]
fn seal_is_read_only_at_drains_and_by_leader() {
    for (task_count, backlog) in [(1, 256), (1_000, 256), (1_000, 10), (1_000, 2_000)] {
        let (full_count, idle_count, leader_count) = (task_count / backlog, 1, 1);
        let expected = full_count + idle_count + leader_count;
        assert_eq!(count_accesses(task_count, backlog)[&Site::SealRead], expected);
    }
}

#[test]
fn sealed_run_elides_releases_and_publishes_count_once() {
    let accesses = count_accesses(1_000, 10);
    assert_eq!((accesses.get(&Site::ReturnedAdd), accesses[&Site::CompletedAdd]), (None, 1));
}

#[test]
fn host_chain_uses_every_handshake_and_bypasses_queue() {
    let run = create_sealed_run(host(1.try_into().ok()), 1_000, true);
    run.run_until_idle(&mut run.create_group());
    let accesses = run.platform().take_counts();
    let count = |site| accesses.get(&site).copied().unwrap_or(0);
    assert_eq!([Site::DataSignal, Site::CondAck, Site::CondFin].map(count), [1_000; 3]);
    let sites = [Site::PushFill, Site::PopTake, Site::UnmetWake, Site::StallSnapshot];
    assert_eq!(sites.map(count), [0, 1, 0, 0]);
    assert!(count(Site::CondPoll) >= 1_000 && count(Site::ParkNotifyFence) < 100, "{accesses:?}");
}

#[test]
fn single_parts_and_sole_producers_need_no_counters() {
    let run = Run::new(Machine { window: 4, node_slots: 4, ..Machine::default() });
    run.submit_nodes(&[], &[(&[], AIV), (&[0], Work::of(Shape::Dummy)), (&[0, 1], AIV)]).unwrap();
    run.platform().take_counts();
    run.run_until_idle(&mut run.create_group());
    let accesses = run.platform().take_counts();
    assert_eq!((accesses.get(&Site::UnfinishedInit), accesses[&Site::UnmetInit]), (None, 1));
}

#[test]
fn idle_scheduler_polls_only_reachable_queues() {
    let run = Run::new(Machine { window: 1, ..host(1.try_into().ok()) });
    assert_eq!(run.create_group().step(&run.shared, AdmissionMode::Open), StepOutcome::Idle);
    assert_eq!(run.platform().take_counts()[&Site::PopLoad], 1);
}

#[test]
fn kernel_reads_payload_buffer_only_when_double_buffered() {
    for (payload_buffers, expected) in [(1, None), (2, Some(&3))] {
        let run = create_sealed_run(Machine { payload_buffers, ..Machine::default() }, 3, false);
        run.run_until_idle(&mut run.create_group());
        assert_eq!(run.platform().take_counts().get(&Site::PayloadUse), expected);
    }
}
