//! The width of each queue, and a witness: a set of that many tasks that can be ready at once.
//!
//! A task outside a submission has a path to all of its nodes, from all of them, or neither. A
//! submission is therefore one vertex, whose weight is the width of its Definition.

use std::{panic, thread};

use strum::{EnumCount, IntoEnumIterator};
use twinslot_trace::{Graph, Node, Queue};

use crate::antichain::{Antichain, Network};
use crate::population::{Counts, Histogram, Routing, list_routes};

/// Below this number of tasks, spawning a thread costs more than it saves.
const THREAD_TASKS_MIN: usize = 20_000;

type QueueAntichains = [Antichain; Queue::COUNT];

pub(crate) struct Widths<'a> {
    graph: &'a Graph,
    tasks: QueueAntichains,
    definitions: Vec<QueueAntichains>,
}

impl<'a> Widths<'a> {
    pub(crate) fn compute(graph: &'a Graph, populations: &Counts, routing: Routing) -> Self {
        let mut definitions = Vec::with_capacity(graph.definitions.len());
        for (definition, population) in graph.definitions.iter().zip(&populations.definitions) {
            let nodes = &definition.nodes;
            let antichains =
                find_antichains(nodes, population, &definitions, Queue::Dummy, routing);
            definitions.push(antichains);
        }
        let mut tasks =
            find_antichains(&graph.tasks, &populations.graph, &definitions, Queue::Graph, routing);
        // This queue does not wait for producers, so every submission can be in it at once.
        let submissions = (0..).zip(&graph.tasks).filter(|(_, task)| task.definition.is_some());
        let members: Vec<_> = submissions.map(|(index, _)| index).collect();
        tasks[Queue::GraphPrepare as usize] = Antichain { weight: members.len() as u64, members };
        Self { graph, tasks, definitions }
    }

    pub(crate) fn get_width(&self, queue: Queue) -> u64 {
        self.tasks[queue as usize].weight
    }

    pub(crate) fn iter_witness(&self, queue: Queue) -> impl Iterator<Item = String> {
        let mut levels = vec![(&self.graph.tasks, self.tasks[queue as usize].members.iter(), 0)];
        let mut name = String::new();
        std::iter::from_fn(move || {
            loop {
                let (nodes, members, prefix_length) = levels.last_mut()?;
                let Some(node) = members.next().map(|&member| &nodes[member as usize]) else {
                    levels.pop();
                    continue;
                };
                name.truncate(*prefix_length);
                name += &node.name;
                let inside = node.definition.map(|definition| {
                    let nodes = &self.graph.definitions[definition as usize].nodes;
                    (nodes, &self.definitions[definition as usize][queue as usize].members)
                });
                // If no node uses this queue, the member is the submission itself.
                let Some((nodes, members)) = inside.filter(|(_, members)| !members.is_empty())
                else {
                    return Some(name.clone());
                };
                name.push('/');
                levels.push((nodes, members.iter(), name.len()));
            }
        })
    }
}

/// Returns a maximum antichain of `nodes` for each queue. A submission among `nodes` itself enters
/// `submission_queue`.
fn find_antichains(
    nodes: &[Node],
    population: &Histogram,
    definitions: &[QueueAntichains],
    submission_queue: Queue,
    routing: Routing,
) -> QueueAntichains {
    let weight = |node: &Node, queue: Queue| match node.definition {
        // A submission is ordered with its own nodes, so their weights do not add.
        Some(definition) => {
            let inner = &definitions[definition as usize][queue as usize];
            inner.weight.max(u64::from(queue == submission_queue))
        }
        None => {
            let (core_queue, may_skip_cores) = list_routes(&node.work, routing);
            u64::from(core_queue == Some(queue) || queue == Queue::Dummy && may_skip_cores)
        }
    };
    let network = Network::from_nodes(nodes);
    let find_antichain = |queue| {
        let get_weight = |index| weight(&nodes[index as usize], queue);
        Antichain::find_max(&network, population[queue as usize], get_weight)
    };
    // `GraphPrepare` does not wait for producers, so it needs no flow.
    let is_used = |&queue: &Queue| queue != Queue::GraphPrepare && population[queue as usize] > 0;
    map_queues(Queue::iter().filter(is_used), nodes.len() >= THREAD_TASKS_MIN, find_antichain)
}

/// Calls `find_antichain` for each queue. With `uses_threads`, each but the first gets a thread.
fn map_queues(
    queues: impl Iterator<Item = Queue>,
    uses_threads: bool,
    find_antichain: impl Fn(Queue) -> Antichain + Copy + Send,
) -> QueueAntichains {
    let mut antichains = QueueAntichains::default();
    thread::scope(|scope| {
        let start = |(index, queue)| {
            let spawn =
                || thread::Builder::new().spawn_scoped(scope, move || find_antichain(queue)).ok();
            (queue, (uses_threads && index > 0).then(spawn).flatten())
        };
        for (queue, thread) in queues.enumerate().map(start).collect::<Vec<_>>() {
            antichains[queue as usize] = match thread {
                Some(thread) => thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause)),
                None => find_antichain(queue),
            };
        }
    });
    antichains
}
