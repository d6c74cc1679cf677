//! With properties waived, the monitor must handle states that no legal run reaches.

use fastrand::Rng;
use strum::IntoEnumIterator;
use twinslot_model::{Monitor, Property, Transition, Transitions, Waivers, generate_trace};
use twinslot_trace::Event;

use crate::shorthand::{format_layers, parse_trace};

fn waive_all() -> Waivers {
    Waivers::from_properties(&Vec::from_iter(
        Property::iter().filter(|&property| property != Property::RunOnce),
    ))
    .unwrap()
}

/// Asserts that each event violates exactly the properties listed after it, each after a `!`.
fn assert_waived_violations(header: &str, traces: &[&str]) {
    for trace in traces {
        let (lines, expectations): (Vec<_>, Vec<_>) =
            trace.split(';').map(|line| line.split_once('!').unwrap_or((line, ""))).unzip();
        let (mut monitor, mut waivers) = (parse_trace(header, lines[0]).0, waive_all());
        for (line, expected) in lines.iter().zip(expectations) {
            let mut violated = Vec::new();
            for event in parse_trace(header, line).1 {
                monitor.observe_with_waivers(&event, &mut waivers).unwrap();
                violated
                    .extend(waivers.take_violated().into_iter().flatten().map(|p| p.to_string()));
            }
            assert_eq!(violated.join(" !"), expected, "{line} in {trace}");
        }
    }
}

#[test]
fn waivers_cover_named_properties_except_run_once() {
    use Property::*;
    let mut waivers = Waivers::from_properties(&[CloseLast, FreshToken, CloseLast]).unwrap();
    assert_eq!(Vec::from_iter(waivers.list_properties()), [FreshToken, CloseLast]);
    assert!(waivers.take_violated().is_none());
    let (mut monitor, events) = parse_trace("", "complete 0 0");
    let violation = monitor.observe_with_waivers(&events[0], &mut waivers).unwrap_err();
    assert_eq!(violation.property, DepsFirst);
    let error = Waivers::from_properties(&[CloseLast, RunOnce]).unwrap_err().to_string();
    assert!(error.starts_with("`run-once` cannot be waived"), "{error}");
}

#[test]
fn waived_violation_weakens_dependent_property() {
    use Property::*;
    let list_weakened = |layers| {
        let monitor = parse_trace(&format_layers(layers), "error 100").0;
        let find_pair = |property| Some((property, monitor.find_weakened_property(property)?));
        Vec::from_iter(Property::iter().filter_map(find_pair))
    };
    let reuse = (SealIsFinal, NoEarlyReuse);
    assert_eq!(list_weakened("cores graph"), [reuse]);
    assert_eq!(
        list_weakened("graph"),
        [(DispatchAfterAck, CompleteAfterFinish), (FreshToken, CompleteAfterFinish), reuse]
    );
}

#[test]
fn monitor_tracks_premature_dispatches_and_repeated_tokens() {
    let premature = "submit 0; submit 1; submit 2; dispatch 0 2 7 0;
        dispatch 0 2 8 1 !dispatch-after-ack; dispatch 0 2 9 2 !dispatch-after-ack;
        ack 2 7 0; fin 2 7; ack 2 8 1; fin 2 8; ack 2 9 2";
    let early = "!complete-after-finish";
    let repeated = "RAN; submit 1; dispatch 0 2 7 1 !fresh-token";
    assert_waived_violations(
        "",
        &[
            &format!(
                "{premature}; poll 0 2 9 ack; complete 0 0; complete 0 1; complete 0 2 {early}"
            ),
            &format!("{premature}; poll 0 2 8 ack; complete 0 0; complete 0 1 {early}"),
            &format!("{premature}; poll 0 2 7 fin; complete 0 0; poll 0 2 8 fin; complete 0 1"),
            &format!("{repeated}; poll 0 2 7 fin; complete 0 1 {early}"),
            &format!("{repeated}; ack 2 7 1; poll 0 2 7 fin; complete 0 1 {early}"),
            &format!(
                "{repeated}; ack 2 7 1; poll 0 2 7 ack; fin 2 7; poll 0 2 7 fin; complete 0 1"
            ),
            "BOTH; poll 0 2 8 fin !cond-coherent; complete 0 0; complete 0 1",
        ],
    );
}

#[test]
fn part_in_wrong_cluster_counts_toward_block() {
    let misplaced = r#"submit 0 shape="mix"; dispatch 0 0 7 0; dispatch 1 4 7 0"#;
    // The misplaced part is one of the two vector parts, and either core may get the other.
    for (second, third) in [(2, 3), (3, 2)] {
        let trace = format!("{misplaced}; dispatch 0 {second} 7 0; dispatch 0 {third} 7 0");
        let (mut monitor, events) = parse_trace("", &trace);
        let rejection = events
            .iter()
            .position(|event| monitor.observe_with_waivers(event, &mut waive_all()).is_err());
        assert_eq!(rejection, Some(4), "{trace}");
    }
    // Without the graph, nothing limits the parts of a block.
    let misplaced_parts =
        (0..9).map(|token| format!("; dispatch 1 4 {token} 0 !right-core; poll 1 4 {token} fin"));
    let trace = format!("dispatch 0 0 7 0{}", String::from_iter(misplaced_parts));
    assert_waived_violations(&format_layers(""), &[&trace]);
}

#[test]
fn repeated_token_is_not_counted_as_wrap() {
    let (mut monitor, events) = parse_trace("", "RAN; submit 1; dispatch 0 2 7 1");
    let taken = events
        .iter()
        .flat_map(|event| monitor.observe_with_waivers(event, &mut waive_all()).unwrap());
    assert_eq!(Transitions::from_iter(taken), Transition::Dispatch | Transition::CaseD);
}

#[test]
fn waived_violation_counts_once_and_preserves_accounting() {
    assert_waived_violations(
        r#","ring_window":1"#,
        &[
            "submit 0 predicate=false; release 0 0 !release-once; complete 0 0; submit 1",
            "RAN; release 1 0 !release-once; submit 1; error 100; arrive 0",
            "complete 0 0 !deps-first; submit 0; release 0 0; submit 1",
            "RAN; complete 0 0 !complete-once; release 0 0; submit 1",
        ],
    );
    let holding =
        "submit 0 sync_start=true; submit 1 sync_start=true; reserve 0 2 0; reserve 0 3 1;
        complete 0 0 skipped=true !sync-start-together";
    let trace = format!("{holding}; dispatch 0 3 7 1; submit 2; dispatch 0 2 7 2");
    assert_waived_violations(&format_layers("graph sync"), &[&trace]);
}

/// Drops, repeats and moves events.
fn mutate_events(events: &mut Vec<Event>, rng: &mut Rng) {
    for _ in 0..rng.usize(1..20).min(events.len() - 1) {
        let (from, to) = (rng.usize(..events.len()), rng.usize(..events.len()));
        match rng.u8(..3) {
            0 => drop(events.remove(from)),
            1 => events.insert(to, events[from].clone()),
            _ => events.swap(from, to),
        }
    }
}

#[test]
fn waivers_record_exactly_what_strict_monitor_rejects() {
    let mut ever_violated = std::collections::BTreeSet::new();
    for seed in 0..300 {
        let (header, legal) = generate_trace(seed);
        let rng = &mut Rng::with_seed(seed);
        for _ in 0..20 {
            let mut events = legal.clone();
            mutate_events(&mut events, rng);
            let (mut monitor, mut waivers) = (Monitor::new(&header), waive_all());
            let mut strict = Some(monitor.clone());
            for event in &events {
                let rejection = monitor.observe_with_waivers(event, &mut waivers).err();
                let mut violated: Vec<_> = waivers.take_violated().into_iter().flatten().collect();
                ever_violated.extend(violated.iter().copied());
                violated.extend(rejection.as_ref().map(|violation| violation.property));
                match strict.as_mut().map(|strict| strict.observe_event(event)) {
                    Some(Ok(_)) => assert_eq!(violated, [], "seed {seed}"),
                    Some(Err(violation)) => {
                        assert!(violated.contains(&violation.property), "seed {seed}");
                        strict = None;
                    }
                    None => {}
                }
                if let Some(violation) = rejection {
                    assert_eq!(violation.property, Property::RunOnce, "seed {seed}");
                    break;
                }
            }
            assert_eq!(monitor.snapshot_stall().completed, monitor.completed_count());
            assert!(monitor.list_pending_steps().iter().all(|step| !step.is_empty()));
        }
    }
    assert!(ever_violated.len() >= 18, "only {ever_violated:?} were ever violated");
}
