//! Races that are too deep for the searches and too rare for the seeds, each with a fixed schedule.

use std::rc::Rc;

use twinslot_runtime::protocol::agent::{AdmissionMode, AgentGroup};
use twinslot_runtime::protocol::inspect::Site;
use twinslot_runtime::{Machine, Threads, Work};
use twinslot_types::{Event, code};

use crate::fixture::{AIV, Run};

#[test]
fn spill_pop_is_safe_against_aba() {
    let machine =
        Machine { clusters: 3, schedulers: 3, window: 8, queue_slots: 1, ..Machine::default() };
    let run = Rc::new(Run::new(machine));
    let [mut slow, mut fast, mut other] =
        AgentGroup::create_all(&run.shared, Threads::PerScheduler).try_into().unwrap();
    for blocks in [1, 1, 2] {
        run.submit(&[], Work { blocks, ..AIV });
    }
    // With the queue's only cell emptied, the next pops find task 2, which is above task 1.
    _ = other.step(&run.shared, AdmissionMode::Open);

    // Between its blocks, one new task fills the cell and another is spilled below it.
    let [submitter, other_thread] = [(); 2].map(|()| Rc::clone(&run));
    run.platform().preempt_at(Site::NextAdvance, move || {
        (0..2).for_each(|_| _ = submitter.submit(&[], AIV));
    });
    run.platform().preempt_at(Site::SpillPop, move || {
        _ = fast.step(&other_thread.shared, AdmissionMode::Open);
    });
    run.run_until_idle(&mut slow);

    let mut tasks: Vec<_> = run.take_dispatches().into_iter().map(|(task, _)| task).collect();
    tasks.sort_unstable();
    assert_eq!(tasks, [0, 1, 2, 2, 3, 4]);
}

#[test]
fn exit_does_not_resend_sync_start_part() {
    let run = Run::new(Machine { window: 2, ..Machine::default() });
    let mut group = run.create_group();
    run.platform().drop_writes(Site::CondFin);
    for sync_start in [true, false] {
        run.submit(&[], Work { sync_start, ..AIV });
        _ = group.step(&run.shared, AdmissionMode::Open);
    }
    // The core has taken the pending task, and its scheduler has not observed that yet.
    run.shared.fail(code::CANCELLED, None);
    run.run_until_idle(&mut group);
    let acks = run.take_events().into_iter().filter(|event| matches!(event, Event::Ack { .. }));
    assert_eq!(acks.count(), 2);
}
