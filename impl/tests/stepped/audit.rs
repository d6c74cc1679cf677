//! The audit and the events of a run in progress, and the reuse of its storage.

use twinslot_runtime::protocol::agent::AdmissionMode;
use twinslot_runtime::protocol::inspect::{RingAccounting, Site};
use twinslot_runtime::{Machine, Work};
use twinslot_types::Event;

use crate::fixture::{AIV, Run};

#[test]
fn audit_counts_completed_released_and_live_tasks() {
    let run = Run::new(Machine { rings: 2, window: 2, ..Machine::default() });
    let (mut group, mut deps) = (run.create_group(), Vec::new());
    for is_scoped in [[false; 5], [true; 5]].concat() {
        if is_scoped {
            run.orchestrator.borrow_mut().begin_scope(&run.shared);
        }
        deps = vec![run.submit(&deps, AIV)];
        if is_scoped {
            run.orchestrator.borrow_mut().end_scope(&run.shared);
        }
        run.run_until_idle(&mut group);
    }
    run.orchestrator.borrow_mut().begin_scope(&run.shared);
    run.submit(&deps, AIV);
    let (completed_count, released_count, live_count) = (10, 10, 3);
    let expected = RingAccounting { completed_count, released_count, live_count, ..<_>::default() };
    assert_eq!(run.audit_rings(), expected);
}

#[test]
fn audit_counts_leaked_references() {
    let run = Run::new(Machine { window: 2, ..Machine::default() });
    run.submit(&[run.submit(&[], AIV)], AIV);
    run.platform().drop_writes(Site::ReturnedAdd);
    run.run_until_idle(&mut run.create_group());
    // Each task's own reference, and one on the producer.
    assert_eq!(run.audit_rings().leaked_reference_count, 3);
}

#[test]
fn submit_event_omits_unevaluated_predicate() {
    let run = Run::new(Machine { window: 1, ..Machine::default() });
    run.submit(&[], Work { predicate: Some(true), ..AIV });
    assert!(matches!(&run.take_events()[0], Event::Submit(logged) if logged.work == AIV));
}

#[test]
fn storage_is_reset_after_abandoning_at_any_step() {
    let machine = Machine { window: 8, node_slots: 4, queue_slots: 1, ..Machine::default() };
    let submit = |run: &Run| {
        let first = run.submit(&[], Work { blocks: 2, ..AIV });
        (0..3).for_each(|_| _ = run.submit(&[], AIV));
        run.submit_nodes(&[first], &[(&[], AIV), (&[], AIV), (&[0, 1], AIV)]).unwrap();
        run.seal();
    };
    let run_to_end = |run: Run| {
        let mut group = run.create_group();
        let before = (run.snapshot_stall(&group), run.audit_rings());
        submit(&run);
        run.run_until_idle(&mut group);
        (before, run.take_events())
    };
    let expected = run_to_end(Run::new(machine));
    for step_count in 0..12 {
        let run = Run::new(machine);
        submit(&run);
        let mut group = run.create_group();
        (0..step_count).for_each(|_| _ = group.step(&run.shared, AdmissionMode::Open));
        assert_eq!(run_to_end(run.into_next_run()), expected, "after {step_count} steps");
    }
}
