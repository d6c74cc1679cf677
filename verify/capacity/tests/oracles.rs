//! Compares the computed loads with brute-force results on the expanded graph.

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;
use petgraph::algo::maximum_matching;
use petgraph::graph::UnGraph;
use proptest::prelude::*;
use strum::IntoEnumIterator;
use twinslot_capacity::{Capacity, Load, populations};
use twinslot_model::select_ready_queue;
use twinslot_trace::{Definition, Graph, Node, Queue, Shape, Work};

fn generate_work(rng: &mut Rng) -> Work {
    let shape = [Shape::Aic, Shape::Aiv, Shape::Aiv, Shape::Mix, Shape::Dummy][rng.usize(..5)];
    Work {
        shape,
        kernels: (rng.u8(..5) == 0).then(|| [(); 3].map(|()| rng.i32(-1..1))),
        blocks: rng.u32(1..4),
        sync_start: rng.u8(..4) == 0,
        predicate: (rng.u8(..4) == 0).then(|| rng.bool()),
    }
}

/// Returns up to `max_count` nodes, from sparse to dense and from shallow to deep.
fn generate_nodes(rng: &mut Rng, max_count: u32, definition_count: u32) -> Vec<Node> {
    let (count, fan_in, reach) = (rng.u32(1..=max_count), rng.u32(1..5), rng.u32(1..=max_count));
    let node = |index: u32| {
        let producers = (0..rng.u32(..=fan_in)).map(|_| index.checked_sub(rng.u32(1..=reach)));
        let deps = producers.flatten().collect::<BTreeSet<_>>().into_iter().collect();
        let definition =
            (definition_count > 0 && rng.u8(..3) == 0).then(|| rng.u32(..definition_count));
        let work = if definition.is_some() { Work::of(Shape::Dummy) } else { generate_work(rng) };
        Node { name: format!("n{index}").into(), deps, cost_ns: 0, work, definition }
    };
    (0..count).map(node).collect()
}

fn generate_graph(seed: u64, max_task_count: u32, definition_count: u32) -> Graph {
    let rng = &mut Rng::with_seed(seed);
    let definition =
        |index| Definition { name: format!("d{index}"), nodes: generate_nodes(rng, 6, index) };
    Graph {
        definitions: (0..definition_count).map(definition).collect(),
        tasks: generate_nodes(rng, max_task_count, definition_count),
    }
}

/// Returns how often a task of the expanded graph can be pushed to `queue`.
fn count_pushes(graph: &Graph, task: &Node, queue: Queue) -> u64 {
    let is_submission =
        graph.tasks.iter().any(|top| top.definition.is_some() && top.name == task.name);
    let selected = select_ready_queue(&task.work);
    match queue {
        Queue::Graph | Queue::GraphPrepare => is_submission.into(),
        Queue::Dummy => {
            (!is_submission && (selected == queue || task.work.predicate.is_some())).into()
        }
        _ if selected == queue => task.work.blocks.into(),
        _ => 0,
    }
}

/// Returns, for each task, whether each other task has a path to it.
fn compute_ancestors(tasks: &[Node]) -> Vec<Vec<bool>> {
    let mut ancestors = vec![vec![false; tasks.len()]; tasks.len()];
    for (consumer, task) in tasks.iter().enumerate() {
        for producer in task.deps.iter().map(|&producer| producer as usize) {
            ancestors[consumer][producer] = true;
            (0..producer).for_each(|task| ancestors[consumer][task] |= ancestors[producer][task]);
        }
    }
    ancestors
}

type Precedes<'a> = &'a dyn Fn(usize, usize) -> bool;
type Oracle = fn(&[usize], Precedes<'_>) -> usize;

/// Computes the width by its definition: exclude either the first member or all its successors.
fn enumerate_width(members: &[usize], precedes: Precedes<'_>) -> usize {
    let [first, rest @ ..] = members else { return 0 };
    let unordered: Vec<_> =
        rest.iter().copied().filter(|&other| !precedes(*first, other)).collect();
    enumerate_width(rest, precedes).max(1 + enumerate_width(&unordered, precedes))
}

/// Computes the width by Dilworth's theorem, on the transitive closure.
fn compute_width_by_matching(members: &[usize], precedes: Precedes<'_>) -> usize {
    let count = members.len();
    let pairs = (0..count).flat_map(|later| (0..later).map(move |earlier| (earlier, later)));
    let edges = pairs
        .filter(|&(earlier, later)| precedes(members[earlier], members[later]))
        .map(|(earlier, later)| (earlier as u32, (count + later) as u32));
    count - maximum_matching(&UnGraph::<(), ()>::from_edges(edges)).len()
}

fn assert_matches_oracle(graph: &Graph, oracle: Oracle) {
    let (capacity, flat) = (Capacity::from_graph(graph), graph.expand(&graph.tasks).unwrap());
    let ancestors = compute_ancestors(&flat);
    let indices: HashMap<_, _> = flat.iter().map(|task| &*task.name).zip(0..).collect();
    for queue in Queue::iter() {
        let precedes = |a: usize, b: usize| queue != Queue::GraphPrepare && ancestors[b][a];
        let push_counts: Vec<_> =
            flat.iter().map(|task| count_pushes(graph, task, queue)).collect();
        let members: Vec<_> = (0..flat.len()).filter(|&task| push_counts[task] > 0).collect();
        let (population, width) = (members.len() as u64, oracle(&members, &precedes));
        let expected =
            Load { population, push_count: push_counts.iter().sum(), width: width as u64 };
        assert_eq!(capacity.get_load(queue), expected, "{queue}");
        assert_eq!(populations(graph)[queue as usize], population, "{queue}");

        let witness: Vec<usize> =
            capacity.iter_witness(queue).map(|name| indices[&*name]).collect();
        assert_eq!(witness.len(), width, "{queue}");
        for (index, &task) in witness.iter().enumerate() {
            assert!(push_counts[task] > 0, "{} cannot reach {queue}", flat[task].name);
            let is_unordered = |&other: &usize| other < task && !precedes(other, task);
            assert!(witness[..index].iter().all(is_unordered), "{queue}: {witness:?}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1_000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn small_graphs_match_brute_force(seed: u64) {
        assert_matches_oracle(&generate_graph(seed, 5, 1), enumerate_width);
    }

    #[test]
    fn nested_definitions_match_dilworth_oracle(seed: u64) {
        assert_matches_oracle(&generate_graph(seed, 30, 4), compute_width_by_matching);
    }

    #[test]
    fn wide_definitions_match_dilworth_oracle(seed: u64, width in 20..40) {
        let mut graph = generate_graph(seed, 30, 2);
        let node = |index| Node { name: format!("n{index}").into(), ..Node::default() };
        graph.definitions[0].nodes = (0..width).map(node).collect();
        assert_matches_oracle(&graph, compute_width_by_matching);
    }

    #[test]
    fn flat_graphs_match_dilworth_oracle(seed: u64) {
        assert_matches_oracle(&generate_graph(seed, 300, 0), compute_width_by_matching);
    }
}

/// The graph is a path that `source_count` sources join one by one, and as many sinks then leave.
/// Most chains must share a long path before they diverge.
#[test]
fn deep_graph_does_not_overflow_stack() {
    let source_count = 100_000;
    let node = |task: u32| {
        let distances: &[u32] = match (task < 2 * source_count, task.is_multiple_of(2)) {
            (true, true) => &[],
            (true, false) => &[2, 1],
            (false, true) => &[1],
            (false, false) => &[2],
        };
        let deps = distances.iter().filter_map(|&distance| task.checked_sub(distance)).collect();
        Node { deps, ..Node::default() }
    };
    let graph = Graph { tasks: (0..4 * source_count).map(node).collect(), definitions: Vec::new() };
    // The sinks, and the end of the path.
    let width = Capacity::from_graph(&graph).get_load(Queue::Aiv).width;
    assert_eq!(width, u64::from(source_count) + 1);
}

#[test]
fn parallel_flows_return_width_of_each_queue() {
    let node = |task: u32| {
        let shape = if task.is_multiple_of(4) { Shape::Aic } else { Shape::Mix };
        Node { work: Work::of(shape), ..Node::default() }
    };
    let graph = Graph { tasks: (0..40_000).map(node).collect(), definitions: Vec::new() };
    let capacity = Capacity::from_graph(&graph);
    let widths = [Queue::Aic, Queue::Aiv, Queue::Mix].map(|queue| capacity.get_load(queue).width);
    assert_eq!(widths, [10_000, 0, 30_000]);
}
