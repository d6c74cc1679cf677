//! Pins the actions of each mechanism: how many there are, their agents, and their fairness. A
//! mechanism that lost an action would still conform, but its proofs would be weaker.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use twinslot_model::mechanism::{
    Action, Completion, Dispatch, Handshake, Mechanism, RightRules, Run, Slots, Stream,
};
use twinslot_trace::{
    Cond, CoreId, Event, Header, KernelBehavior, Layer, LostWrite, Machine, RegisterWrite, Release,
    Scenario, Task, TaskId, Token, Work,
};

use crate::fixtures::*;
use crate::shorthand::parse_trace;

/// Calls `visit` on every action of every reachable state. Returns the number of states.
fn visit_actions<M: Mechanism>(mechanism: &M, mut visit: impl FnMut(&Action<M::State>)) -> usize {
    let mut unvisited = vec![mechanism.initial_state()];
    let mut visited = HashSet::from([mechanism.initial_state()]);
    while let Some(state) = unvisited.pop() {
        assert!(visited.len() < 20_000, "there are too many states");
        for action in mechanism.list_actions(&state) {
            visit(&action);
            if !visited.contains(&action.next_state) {
                visited.insert(action.next_state.clone());
                unvisited.push(action.next_state);
            }
        }
    }
    visited.len()
}

/// Returns the numbers of states, actions, fair actions and events.
fn count_graph(mechanism: &impl Mechanism) -> [usize; 4] {
    let (mut action_count, mut fair_count, mut event_count) = (0, 0, 0);
    let state_count = visit_actions(mechanism, |action| {
        action_count += 1;
        fair_count += usize::from(action.is_fair);
        event_count += action.events.len();
    });
    [state_count, action_count, fair_count, event_count]
}

#[test]
fn run_state_graph_sizes_are_pinned() {
    let two_vectors = Machine { vector_cores: 2, ..ONE_CORE };
    let nested = |scope_depth, deps| Task { scope_depth, ..build_task(DUMMY, deps) };
    let panics = Task { kernel: KernelBehavior::Panics, ..build_task(AIV, &[]) };
    let eager = Machine { release: Release::Eager, backlog: 1, ..ONE_CORE };
    let nodes = [build_task(DUMMY, &[]), build_task(AIV, &[0])];
    let contended = [build_task(AIV, &[]), build_task(DUMMY, &[]), build_task(AIV, &[1])];
    let chain = [build_task(DUMMY, &[]), build_task(with_blocks(2, AIV), &[0])];
    let nested_graph = [build_task(DUMMY, &[]), build_definition(&nodes, &[0])];
    let scoped = [nested(1, &[]), nested(2, &[0]), nested(0, &[0])];
    for (scenario, expected) in [
        (build_flat(ONE_CORE, &[AIV, AIV]).with_cancellation(), [1_729, 6_051, 4_841, 3_045]),
        (build_flat(Machine { slots: 1, ..eager }, &[AIV, AIV]), [168, 519, 445, 239]),
        (build_scenario(ONE_CORE, &chain), [595, 2_076, 1_688, 1_017]),
        (build_scenario(ONE_CORE, &[panics, build_task(AIV, &[])]), [334, 1_066, 893, 458]),
        (build_scenario(Machine { window: 2, ..ONE_CORE }, &scoped), [76, 216, 208, 129]),
        (build_scenario(ONE_CORE, &nested_graph), [335, 1_188, 1_027, 697]),
        (build_scenario(Machine { slots: 1, ..eager }, &contended), [556, 1_880, 1_646, 932]),
        (build_flat(MIXED_CORES, &[PAIR]), [186, 902, 723, 346]),
        (build_flat(two_vectors, &[WIDE_SYNC]), [200, 955, 776, 369]),
        (build_flat(two_vectors, &[SYNC_AIV]), [98, 344, 294, 110]),
        (build_flat(ONE_CORE, &[AIV, SYNC_AIV]).with_cancellation(), [1_977, 6_783, 5_510, 3_269]),
        (build_flat(TWO_SCHEDULERS, &[SYNC_AIV]), [738, 3_719, 3_095, 863]),
        (
            build_flat(TWO_SCHEDULERS, &[WIDE_SYNC]).with_cancellation(),
            [7_128, 33_071, 28_150, 13_640],
        ),
    ] {
        assert_eq!(count_graph(&build_run(&scenario)), expected, "{scenario:?}");
    }
}

#[test]
fn unbounded_state_graph_sizes_are_pinned() {
    let count_stream = |machine, work| count_graph(&build_stream(machine, work));
    let single_slot = |machine| Machine { slots: 1, ..machine };
    assert_eq!(count_graph(&Handshake::new(ONE_CORE, &RightRules)), [174, 544, 335, 428]);
    assert_eq!(count_stream(ONE_CORE, AIV), [222, 756, 532, 488]);
    assert_eq!(count_stream(single_slot(MIXED_CORES), PAIR), [3_542, 20_196, 15_020, 9_430]);
    assert_eq!(count_stream(single_slot(MIXED_CORES), AIC), [2_948, 17_239, 12_892, 8_254]);
}

/// Describes the events that each agent emits, in the order of the agents' indices.
fn describe_agents(mechanism: &impl Mechanism) -> Vec<String> {
    let mut agents = BTreeMap::<u8, BTreeSet<String>>::new();
    visit_actions(mechanism, |action| {
        let roles = action.events.iter().filter_map(|event| match event {
            Event::Submit(submission) if submission.work.sync_start => Some("submits".into()),
            Event::Poll { core, .. } => Some(format!("polls {}", core.0)),
            Event::Dispatch { core, .. } => Some(format!("dispatches {}", core.0)),
            Event::Ack { core, .. } | Event::Fin { core, .. } => Some(format!("is {}", core.0)),
            Event::End { .. } => Some("ends".into()),
            _ => None,
        });
        agents.entry(action.agent).or_default().extend(roles);
    });
    assert!(
        agents.keys().copied().eq(0..agents.len() as u8),
        "an agent index is unused: {agents:?}"
    );
    agents.into_values().map(|roles| Vec::from_iter(roles).join(", ")).collect()
}

#[test]
fn each_role_has_its_own_fairness_agent() {
    assert_eq!(
        describe_agents(&build_run(&build_flat(TWO_SCHEDULERS, &[WIDE_SYNC]))),
        ["submits", "ends", "dispatches 2, polls 2", "dispatches 4, polls 4", "is 2", "is 4"]
    );
    let actual = describe_agents(&build_run(&build_flat(ONE_CORE, &[AIV])));
    assert_eq!(actual, ["", "ends", "dispatches 1, polls 1", "is 1"]);
    let actual = describe_agents(&build_stream(ONE_CORE, AIV));
    assert_eq!(actual, ["submits", "polls 1", "is 1", "dispatches 1"]);
    let machine = Machine { slots: 1, ..TWO_SCHEDULERS };
    assert_eq!(
        describe_agents(&build_stream(machine, AIV)),
        ["submits", "polls 2", "is 2", "polls 4", "is 4", "dispatches 2", "dispatches 4"]
    );
}

#[test]
fn lost_write_and_excess_agents_are_unsupported() {
    let machine = |clusters, schedulers| Machine { clusters, schedulers, ..ONE_CORE };
    let has_run = |scenario: &Scenario| Run::new(scenario, &RightRules).is_some();
    let runs = [(27, 3), (28, 3), (27, 4)].map(|(c, s)| has_run(&build_flat(machine(c, s), &[])));
    assert_eq!(runs, [true, false, false]);
    let streams = [(14, 3), (15, 2), (14, 4)]
        .map(|(c, s)| Stream::new(machine(c, s), AIV, &RightRules).is_some());
    assert_eq!(streams, [true, false, false]);

    let mut lossy = build_flat(ONE_CORE, &[AIV]);
    lossy.external_faults.lost_write =
        Some(LostWrite { core: CoreId(1), write: RegisterWrite::Fin, token: Token(0) });
    assert!(!has_run(&lossy));
}

#[test]
fn unbounded_mechanisms_ignore_irrelevant_settings() {
    use Layer::*;
    let summarize = |Header { cluster_count, scheduler_count, layers, ring_window, .. }| {
        (cluster_count, scheduler_count, Vec::from_iter(layers), ring_window)
    };
    let unusual = Machine { first_token: 0x7FFF_FFEE, window: 1, ..ONE_CORE };
    let handshake = Handshake::new(Machine { clusters: 4, schedulers: 2, ..unusual }, &RightRules);
    assert_eq!(summarize(handshake.build_header()), (1, 1, vec![Cores, Graph], None));
    assert_eq!(verify_model(&handshake), verify_model(&Handshake::new(ONE_CORE, &RightRules)));

    let stream = build_stream(unusual, Work { predicate: Some(false), ..AIV });
    assert_eq!(summarize(stream.build_header()), (1, 1, vec![Cores, Graph, Sync], None));
    assert_eq!(verify_model(&stream), verify_model(&build_stream(ONE_CORE, AIV)));
}

#[test]
fn only_relevant_completions_count_as_progress() {
    let (_, events) = parse_trace("", "complete 0 0; complete 0 1; dispatch 0 2 7 0");
    let scenario = build_flat(ONE_CORE, &[]);
    let stream = build_stream(ONE_CORE, AIV);
    let classify_event =
        |event| [build_run(&scenario).is_productive(event), stream.is_productive(event)];
    let actual = Vec::from_iter(events.iter().map(classify_event));
    assert_eq!(actual, [[true; 2], [true, false], [false; 2]]);
}

#[test]
fn two_task_histories_match_completion_table() {
    let format_history = |history: Vec<Event>| {
        let words = history.into_iter().map(|event| match event {
            Event::Dispatch { task: TaskId(task), .. } => format!("dispatch{task}"),
            Event::Poll { token, cond, .. } => format!("{cond}{}", token.0),
            Event::Complete { task: TaskId(task), .. } => format!("complete{task}"),
            other => panic!("{other:?} does not belong in a history"),
        });
        Vec::from_iter(words).join(" ")
    };
    let machine = Machine { first_token: 7, ..ONE_CORE };
    let histories = Handshake::list_completion_histories(machine, &RightRules, 2);
    let expected = [
        "dispatch0 fin7 complete0 dispatch1 fin8 complete1",
        "dispatch0 fin7 complete0 dispatch1 ack8 fin8 complete1",
        "dispatch0 ack7 fin7 complete0 dispatch1 fin8 complete1",
        "dispatch0 ack7 fin7 complete0 dispatch1 ack8 fin8 complete1",
        "dispatch0 ack7 dispatch1 fin7 complete0 fin8 complete1",
        "dispatch0 ack7 dispatch1 fin7 complete0 ack8 fin8 complete1",
        "dispatch0 ack7 dispatch1 ack8 complete0 fin8 complete1",
        "dispatch0 ack7 dispatch1 fin8 complete0 complete1",
    ];
    let actual = BTreeSet::from_iter(histories.into_iter().map(format_history));
    assert_eq!(actual, expected.map(String::from).into());
}

#[test]
fn unknown_token_leaves_slots_unchanged() {
    let build_slot = |n| Some(Dispatch { token: Token(n), task: TaskId(n.into()) });
    for (running, pending) in [(None, None), (build_slot(7), None), (build_slot(7), build_slot(8))]
    {
        for slots in [false, true].map(|reserved| Slots { running, pending, reserved }) {
            for cond in [Cond::Ack, Cond::Fin] {
                assert_eq!(slots.complete(Token(6), cond), Completion { finished: vec![], slots });
            }
        }
    }
}
