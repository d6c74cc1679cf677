//! Random legal runs conform as trace files, and each mutation of one is rejected at its line.

use std::collections::BTreeSet;

use twinslot_model::Property::{self, *};
use twinslot_model::mechanism::Mechanism;
use twinslot_model::{
    Coverage, Monitor, Transitions, generate_scenario, generate_trace, run_random_walk,
};
use twinslot_trace::{
    Event, EventKind, Header, Machine, Queue, Reader, SchedulerId, Status, TaskId, Token,
};

use crate::fixtures::build_run;

/// Writes the trace and reads it back. Returns its monitor, or the violation's line and property.
fn replay_trace(
    header: &Header,
    events: &[Event],
    coverage: &mut Coverage,
) -> Result<Monitor, (u64, Property)> {
    let mut file = Vec::new();
    twinslot_trace::write_trace(&mut file, header, events).unwrap();
    let reader = Reader::new(&file[..]).unwrap();
    let mut monitor = Monitor::new(reader.header());
    for (entry, written) in reader.zip(events) {
        let (line, event) = entry.unwrap();
        assert_eq!(&event, written);
        coverage.record(monitor.observe_event(&event).map_err(|error| (line, error.property))?);
    }
    Ok(monitor)
}

#[test]
fn random_traces_conform_with_any_layers() {
    let (mut coverage, mut layer_sets) = (Coverage::default(), BTreeSet::new());
    let (mut success_count, run_count) = (0, 1_000);
    for seed in 0..run_count {
        let (header, events) = generate_trace(seed);
        let monitor = replay_trace(&header, &events, &mut coverage)
            .unwrap_or_else(|violation| panic!("seed {seed}: {violation:?}"));
        let pending_steps = monitor.list_pending_steps();
        assert!(monitor.status().is_some(), "seed {seed} hangs: {pending_steps:?}");
        success_count += u64::from(monitor.status() == Some(Status::Ok));
        layer_sets.insert(header.layers);
    }
    assert_eq!(!coverage.reached_transitions(), Transitions::empty());
    assert!(layer_sets.len() > 100, "{} layer sets", layer_sets.len());
    assert!(success_count > run_count / 2, "{success_count} of {run_count} runs succeed");
}

#[test]
fn seed_determines_trace() {
    assert_eq!(generate_trace(7), generate_trace(7));
    assert_ne!(generate_trace(7), generate_trace(8));
}

/// Returns the property that a repetition of `event` violates, if any.
fn classify_repetition(event: &Event) -> Option<Property> {
    use EventKind::*;
    match event.into() {
        Submit | Push | Prepare | Launch => Some(RunOnce),
        Seal => Some(SealIsFinal),
        Dispatch => Some(DispatchAfterAck),
        Ack | Fin => Some(PayloadIntact),
        Complete => Some(CompleteOnce),
        Release => Some(ReleaseOnce),
        Reserve => Some(SyncStartTogether),
        Arrive => Some(LeaveClean),
        Close | Settle => Some(CloseLast),
        Error | End => Some(HonestStatus),
        Poll | Full | Elide | ScopeBegin | ScopeEnd => None,
    }
}

/// Returns illegal versions of `event`, which follows `before`, each with its violated property.
fn list_alterations(event: &Event, before: &[Event], machine: &Machine) -> Vec<(Event, Property)> {
    let mut illegal = Vec::new();
    let mut changed = event.clone();
    match &mut changed {
        Event::Dispatch { token, .. } => {
            *token = Token(0x7FFF_FFF0);
            illegal.push((changed, FreshToken));
        }
        Event::Ack { task, .. } => {
            task.0 += 1;
            illegal.push((changed, PayloadIntact));
        }
        &mut Event::Push { task, queue } => {
            let other = if queue == Queue::Aic { Queue::Mix } else { Queue::Aic };
            illegal.push((Event::Push { task, queue: other }, RightCore));
            // A small queue can look full, since a pop is logged late.
            if machine.queue_slots == Machine::QUEUE_SLOTS_MAX {
                illegal.push((Event::Full { task, queue }, NoFalseOverflow));
            }
        }
        &mut Event::Close { thread } => illegal.push((Event::Settle { thread }, CloseOnSuccess)),
        &mut Event::Settle { thread } => illegal.push((Event::Close { thread }, CloseOnSuccess)),
        Event::End { status } => {
            *status = if *status == Status::Ok { Status::Failed } else { Status::Ok };
            illegal.push((changed, HonestStatus));
        }
        _ => {}
    }
    illegal.extend(reassign_scheduler(event.clone(), before, machine));
    illegal
}

fn reassign_scheduler(
    mut event: Event,
    before: &[Event],
    machine: &Machine,
) -> Option<(Event, Property)> {
    let (thread, property) = match &mut event {
        Event::Dispatch { thread, .. }
        | Event::Poll { thread, .. }
        | Event::Reserve { thread, .. } => (thread, RightCore),
        Event::Release { thread, .. } => (thread, ReleaseOnce),
        _ => return None,
    };
    *thread = SchedulerId((thread.0 + 1) % machine.schedulers);
    let has_left = before.contains(&Event::Arrive { thread: *thread });
    (machine.schedulers > 1 && !has_left).then_some((event, property))
}

/// Returns the task that `event` routes or starts.
fn get_started_task(event: &Event) -> Option<TaskId> {
    match *event {
        Event::Push { task, .. } | Event::Full { task, .. } | Event::Dispatch { task, .. } => {
            Some(task)
        }
        _ => None,
    }
}

/// Returns the property that `later` violates if it is the first to depend on the `missing` event.
fn classify_omission(missing: &Event, later: &Event, events: &[Event]) -> Option<Property> {
    use Event::*;
    let is_node_of = |parent, node| {
        events.iter().any(|e| matches!(e, Submit(s) if s.task == node && s.node_of == Some(parent)))
    };
    let started = get_started_task(later);
    match (missing, later) {
        (Reserve { task, .. }, _) => (started? == *task).then_some(SyncStartTogether),
        (Prepare { task, .. }, _) => (started? == *task).then_some(DepsFirst),
        (Launch { task, .. }, _) => is_node_of(*task, started?).then_some(DepsFirst),
        (Ack { core, .. }, Fin { core: same, .. }) if core == same => Some(PayloadIntact),
        (Ack { core, .. }, Poll { core: same, token, .. }) if core == same => {
            matches!(missing, Ack { token: acked, .. } if acked == token).then_some(CondCoherent)
        }
        (Arrive { .. }, Close { .. } | Settle { .. }) => Some(CloseLast),
        (Close { .. }, End { .. }) => Some(HonestStatus),
        _ => None,
    }
}

#[test]
fn mutated_trace_is_rejected_at_first_illegal_line() {
    let mut covered = BTreeSet::new();
    for seed in 0..120 {
        let scenario = generate_scenario(seed);
        let run = build_run(&scenario);
        let (header, events) = (run.build_header(), run_random_walk(&run, seed, 100_000));
        for (index, event) in events.iter().enumerate() {
            let (before, after) = (&events[..index], &events[index + 1..]);
            // The last of `tail` is the first illegal event.
            let mut assert_rejected = |mutation, tail: &[Event], property| {
                let trace = [before, tail].concat();
                let actual = replay_trace(&header, &trace, &mut Coverage::default()).err();
                let line = trace.len() as u64 + 1;
                assert_eq!(actual, Some((line, property)), "seed {seed}: {event:?} {mutation}");
                covered.insert((mutation, EventKind::from(event).to_string(), property));
            };
            if let Some(property) = classify_repetition(event) {
                assert_rejected("repeated", &[event.clone(), event.clone()], property);
            }
            for (altered, property) in list_alterations(event, before, &scenario.machine) {
                assert_rejected("altered", &[altered], property);
            }
            let find_dependent = |(i, later)| Some((i, classify_omission(event, later, &events)?));
            if let Some((index, property)) = after.iter().enumerate().find_map(find_dependent) {
                assert_rejected("missing", &after[..=index], property);
            }
        }
    }
    assert_eq!(covered.len(), 34, "a mutation kind was never covered: {covered:?}");
}
