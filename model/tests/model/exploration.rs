//! The search verifies the correct rules, finds a shortest counterexample for faulty ones, and
//! counts the same states as stateright.

use stateright::{Checker, Model};
use twinslot_model::mechanism::{
    Action, Completion, Finale, Handshake, Mechanism, RightRules, Rules, Run, Slots,
};
use twinslot_model::{
    Coverage, Limit, Limits, MonitoredState, Property, SearchOutcome, Transition, Violation,
    explore_mechanism, list_path_events,
};
use twinslot_trace::{Cond, Event, Header, Machine, Scenario, Token};

use crate::fixtures::*;

fn build_handshake(rules: &dyn Rules) -> Handshake<'_> {
    Handshake::new(ONE_CORE, rules)
}

fn build_cycle(token_count: u32, payload_buffers: u32) -> Handshake<'static> {
    let machine = Machine { payload_buffers, ..ONE_CORE };
    Handshake { token_count, ..Handshake::new(machine, &RightRules) }
}

fn build_join_scenario() -> Scenario {
    let machine = Machine { window: 2, backlog: 2, ..TWO_SCHEDULERS };
    Scenario::new(machine, &[&[], &[], &[0, 1]]).with_cancellation()
}

/// Overrides the completion table.
struct CustomTable(fn(Slots, Token, Cond) -> Completion);

impl Rules for CustomTable {
    fn complete(&self, slots: Slots, token: Token, cond: Cond) -> Completion {
        self.0(slots, token, cond)
    }
}

fn is_case_d(slots: Slots, token: Token, cond: Cond) -> bool {
    cond == Cond::Fin && slots.running.is_some_and(|running| running.token == token)
}

static D_CLEARS_STATE: CustomTable = CustomTable(|slots, token, cond| {
    let row = slots.complete(token, cond);
    if is_case_d(slots, token, cond) { Completion { slots: Slots::default(), ..row } } else { row }
});

#[test]
fn handshake_holds_for_even_token_cycles() {
    for token_count in [2, 4, 6, 16] {
        for payload_buffers in [1, 2] {
            let (_, coverage) = verify_model(&build_cycle(token_count, payload_buffers));
            let reached = coverage.reached_transitions();
            assert!(reached.is_superset(Transition::CASES | Transition::TokenWrap));
        }
    }
}

#[test]
fn two_payload_buffers_require_even_token_cycle() {
    verify_model(&build_cycle(5, 1));
    assert_eq!(find_violation(&build_cycle(5, 2)).property, Property::PayloadIntact);
}

#[test]
fn ignoring_case_d_with_pending_is_safe() {
    verify_model(&build_handshake(&CustomTable(|slots, token, cond| {
        let is_ignored = is_case_d(slots, token, cond) && slots.pending.is_some();
        if is_ignored {
            Completion { finished: Vec::new(), slots }
        } else {
            slots.complete(token, cond)
        }
    })));
}

#[test]
fn clearing_slots_in_case_d_loses_pending_task() {
    let mechanism = build_handshake(&D_CLEARS_STATE);
    let found = find_counterexample(&mechanism);
    assert_eq!(found.failure.property, Property::DispatchAfterAck);
    let events = list_path_events(&mechanism, &found.path);
    let steps = events.iter().filter_map(|event| match event {
        Event::Dispatch { task, .. } => Some(format!("dispatch {}", task.0)),
        Event::Poll { cond, .. } => Some(format!("poll {cond}")),
        _ => None,
    });
    let actual = steps.collect::<Vec<_>>();
    assert_eq!(actual, ["dispatch 0", "poll ack", "dispatch 1", "poll fin", "dispatch 2"]);
}

#[test]
fn leaked_reservation_causes_hang() {
    let found = find_counterexample(&build_handshake(&CustomTable(|slots, token, cond| {
        let mut row = slots.complete(token, cond);
        row.slots.reserved |= slots.reserved && is_case_d(slots, token, cond);
        row
    })));
    // Dispatch, read token, copy, ack, fin, poll.
    assert_eq!((found.path.len(), found.failure), (6, Violation::hang()));
}

#[test]
fn toggling_reservation_causes_livelock() {
    let scenario = Scenario::new(ONE_CORE, &[&[]]);
    let toggles_reservation = CustomTable(|slots, _, _| Completion {
        finished: Vec::new(),
        slots: Slots { reserved: !slots.reserved, ..slots },
    });
    let actual = find_violation(&Run::new(&scenario, &toggles_reservation).unwrap());
    assert_eq!(actual, Violation::livelock());
}

#[test]
fn cancellable_run_covers_cases_drains_and_shutdowns() {
    let (_, coverage) = verify_model(&build_run(&build_join_scenario()));
    use Transition::*;
    let expected = Transition::CASES | DrainFull | DrainIdle | DrainExit | Close | SettleElided;
    assert!(coverage.reached_transitions().is_superset(expected | SlotReuse | DroppedDispatch));
}

#[test]
fn error_after_elision_requires_settle() {
    struct NeverSettles;
    impl Rules for NeverSettles {
        fn finale(&self, failed: bool) -> Option<Finale> {
            (!failed).then_some(Finale::Close)
        }
    }
    let found = find_counterexample(&Run::new(&build_join_scenario(), &NeverSettles).unwrap());
    assert_eq!(found.failure.property, Property::ExactOnError);
}

#[test]
fn search_reports_state_limit() {
    let outcome =
        explore_mechanism(&build_handshake(&RightRules), &Limits::with_max_states(50)).0.outcome;
    assert!(matches!(outcome, SearchOutcome::CutShort(Limit::States)), "{outcome:?}");
}

/// State 0 has an action to each of 1,000 other states, and each of those has one back.
struct StarGraph;

impl Mechanism for StarGraph {
    type State = u32;

    fn build_header(&self) -> Header {
        Header::from_machine(&ONE_CORE)
    }

    fn initial_state(&self) -> u32 {
        0
    }

    fn list_actions(&self, &state: &u32) -> Vec<Action<u32>> {
        let targets = if state == 0 { 1..=1_000 } else { 0..=0 };
        let events = || vec![Event::ScopeBegin, Event::ScopeEnd];
        targets
            .map(|next_state| Action { agent: 0, is_fair: true, events: events(), next_state })
            .collect()
    }

    fn is_finished(&self, _: &u32) -> bool {
        true
    }

    fn is_productive(&self, _: &Event) -> bool {
        true
    }
}

#[test]
fn frontier_counts_toward_memory_limit() {
    let explore_within = |bytes| {
        explore_mechanism(&StarGraph, &Limits { max_bytes: Some(bytes), ..Limits::default() }).0
    };
    let (ample, small) = (explore_within(32 << 20), explore_within(2 << 20));
    assert_eq!(ample.state_count, 1_001);
    assert!(matches!(ample.outcome, SearchOutcome::Exhausted), "{ample:?}");
    assert!(matches!(small.outcome, SearchOutcome::CutShort(Limit::Memory)), "{small:?}");
}

/// A mechanism under the monitor, for stateright. `None` is the state after a violation.
struct StaterightModel<M>(M);

impl<M: Mechanism> Model for StaterightModel<M> {
    type State = Option<MonitoredState<M::State>>;
    type Action = usize;

    fn init_states(&self) -> Vec<Self::State> {
        vec![Some(MonitoredState::new(&self.0))]
    }

    fn actions(&self, state: &Self::State, actions: &mut Vec<usize>) {
        let states = state.iter().map(|monitored| &monitored.state);
        actions.extend(states.flat_map(|state| 0..self.0.list_actions(state).len()));
    }

    fn next_state(&self, state: &Self::State, action: usize) -> Option<Self::State> {
        let monitored = state.as_ref()?;
        let chosen = self.0.list_actions(&monitored.state).swap_remove(action);
        Some(monitored.apply_action(&self.0, chosen, &mut Coverage::default()).ok())
    }

    fn properties(&self) -> Vec<stateright::Property<Self>> {
        vec![stateright::Property::always("conforms", |_, state: &Self::State| state.is_some())]
    }
}

#[test]
fn state_counts_match_stateright() {
    fn count_states<M: Mechanism<State: Send + Sync> + Send + Sync + 'static>(mechanism: M) -> u64 {
        let (state_count, _) = verify_model(&mechanism);
        let peer = StaterightModel(mechanism).checker().spawn_bfs().join();
        assert!(peer.discoveries().is_empty());
        assert_eq!(peer.unique_state_count() as u64, state_count);
        state_count
    }
    let two_buffers = Handshake::new(Machine { payload_buffers: 2, ..ONE_CORE }, &RightRules);
    let run = build_run(Box::leak(build_join_scenario().into()));
    assert_eq!(count_states(build_handshake(&RightRules)), 174);
    assert_eq!([count_states(two_buffers), count_states(run)], [177, 45_883]);
    let gang = build_flat(TWO_SCHEDULERS, &[WIDE_SYNC]).with_cancellation();
    let gang = build_run(Box::leak(gang.into()));
    let stream = build_stream(MIXED_CORES, PAIR);
    assert_eq!([count_states(gang), count_states(stream)], [7_171, 10_346]);
}

#[test]
fn counterexample_length_matches_stateright() {
    let peer = StaterightModel(build_handshake(&D_CLEARS_STATE)).checker().spawn_bfs().join();
    let actual = peer.discovery("conforms").unwrap().into_actions().len();
    assert_eq!(actual, find_counterexample(&build_handshake(&D_CLEARS_STATE)).path.len());
}
