//! Counts the tasks that reach each queue. A Definition is traversed once, not once per submission.

use strum::EnumCount;
use twinslot_model::select_ready_queue;
use twinslot_trace::{Graph, Node, Queue, Work};

/// A count for each queue, indexed by `queue as usize`.
pub(crate) type Histogram = [u64; Queue::COUNT];

/// Which queues a task counts for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Routing {
    /// Those that its `Work` selects.
    Stated,
    /// Only `dummy`, as if every task had a false predicate.
    AllToDummy,
}

/// The count for each queue, for the whole graph and for one submission of each Definition.
pub(crate) struct Counts {
    pub(crate) graph: Histogram,
    pub(crate) definitions: Vec<Histogram>,
}

impl Counts {
    pub(crate) fn from_graph(graph: &Graph, routing: Routing) -> Self {
        count_entries(graph, routing, |_| 1)
    }
}

/// Returns the number of tasks that can reach each queue, indexed by `queue as usize`.
pub fn populations(graph: &Graph) -> [u64; Queue::COUNT] {
    Counts::from_graph(graph, Routing::Stated).graph
}

/// Counts one push per block, even for a sync-start task. A scheduler may need fewer, but a safe
/// capacity must not depend on that.
pub(crate) fn count_pushes(graph: &Graph) -> Histogram {
    count_entries(graph, Routing::Stated, |work| work.blocks.into()).graph
}

/// Returns the core queue of a task, if it needs a core, and whether it can enter `dummy`. The
/// value of a predicate is unknown until the task is ready, so both outcomes count.
#[inline]
pub(crate) fn list_routes(work: &Work, routing: Routing) -> (Option<Queue>, bool) {
    match select_ready_queue(work) {
        _ if routing == Routing::AllToDummy => (None, true),
        Queue::Dummy => (None, true),
        queue => (Some(queue), work.predicate.is_some()),
    }
}

/// Counts the queue entries of `graph`. A task adds `get_weight` of its work to its core queue.
fn count_entries(graph: &Graph, routing: Routing, get_weight: impl Fn(&Work) -> u64) -> Counts {
    let histogram = |nodes: &[Node], definitions: &[Histogram], submission_queues: &[Queue]| {
        let mut total = Histogram::default();
        for node in nodes {
            if let Some(definition) = node.definition {
                let inner = &definitions[definition as usize];
                total.iter_mut().zip(inner).for_each(|(total, inner)| *total += inner);
                submission_queues.iter().for_each(|&queue| total[queue as usize] += 1);
                continue;
            }
            let (core_queue, may_skip_cores) = list_routes(&node.work, routing);
            if let Some(queue) = core_queue {
                total[queue as usize] += get_weight(&node.work);
            }
            // A task that uses no core completes in one step, regardless of its block count.
            total[Queue::Dummy as usize] += u64::from(may_skip_cores);
        }
        total
    };
    let mut definitions = Vec::with_capacity(graph.definitions.len());
    for definition in &graph.definitions {
        // A nested submission is inlined, as its nodes and a dummy.
        definitions.push(histogram(&definition.nodes, &definitions, &[Queue::Dummy]));
    }
    let graph = histogram(&graph.tasks, &definitions, &[Queue::GraphPrepare, Queue::Graph]);
    Counts { graph, definitions }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use twinslot_trace::Definition;

    use super::*;

    #[test]
    fn definition_is_traversed_once_for_many_submissions() {
        let layer = Definition { name: "layer".into(), nodes: vec![Node::default(); 277] };
        let submission = Node { definition: Some(0), ..Node::default() };
        let graph = Graph { tasks: vec![submission; 40], definitions: vec![layer] };
        let visit_count = Cell::new(0);
        let counts = count_entries(&graph, Routing::Stated, |_| {
            visit_count.set(visit_count.get() + 1);
            1
        });
        assert_eq!((counts.graph[Queue::Aiv as usize], visit_count.get()), (40 * 277, 277));
    }
}
