//! Checks a graph's size limits without expanding it. Each Definition is traversed once.

use super::{Graph, GraphError, Node, invalid};

/// The size of the expansion of a list of nodes. The counts saturate.
#[derive(Clone, Copy, Default)]
struct Size {
    task_count: u64,
    edge_count: u64,
    /// The number of tasks with no producer, each of which inherits the producers of a submission.
    source_count: u64,
    name_bytes: u64,
    nesting_depth: usize,
}

impl Size {
    /// Computes the size of `nodes`, given the sizes of the `definitions` that they submit.
    fn from_nodes(nodes: &[Node], definitions: &[Self]) -> Self {
        let mut size = Self::default();
        let add_product = |total: &mut u64, amount: u64, multiplier: u64| {
            *total = total.saturating_add(amount.saturating_mul(multiplier));
        };
        for node in nodes {
            let (name_length, dep_count) = (node.name.len() as u64, node.deps.len() as u64);
            let mut source_count = 1;
            if let Some(definition) = node.definition {
                let inner = definitions[definition as usize];
                add_product(&mut size.task_count, inner.task_count, 1);
                add_product(&mut size.edge_count, inner.edge_count, 1);
                add_product(&mut size.edge_count, inner.task_count, 1);
                add_product(&mut size.name_bytes, inner.name_bytes, 1);
                add_product(&mut size.name_bytes, name_length + 1, inner.task_count);
                size.nesting_depth = size.nesting_depth.max(inner.nesting_depth + 1);
                source_count = inner.source_count;
            }
            add_product(&mut size.task_count, 1, 1);
            add_product(&mut size.edge_count, dep_count, source_count);
            add_product(&mut size.source_count, u64::from(dep_count == 0), source_count);
            add_product(&mut size.name_bytes, name_length, 1);
        }
        size
    }

    /// Computes the size of each Definition of `graph`.
    fn measure_definitions(graph: &Graph) -> Vec<Self> {
        let mut sizes = Vec::with_capacity(graph.definitions.len());
        for definition in &graph.definitions {
            sizes.push(Self::from_nodes(&definition.nodes, &sizes));
        }
        sizes
    }
}

/// Counts tasks and edges during parsing, so that parsing stops at a limit.
#[derive(Default)]
pub(super) struct SizeCounter {
    task_count: u64,
    edge_count: u64,
}

impl SizeCounter {
    #[inline]
    pub(super) fn add_tasks(&mut self, count: u64) -> Result<(), GraphError> {
        self.task_count += count;
        check_limit("the file has at least", self.task_count, TASKS)
    }

    #[inline]
    pub(super) fn add_edges(&mut self, count: u64) -> Result<(), GraphError> {
        self.edge_count += count;
        check_limit("the file has at least", self.edge_count, EDGES)
    }
}

pub(super) fn check_file_size(bytes: u64) -> Result<(), GraphError> {
    check_limit("the file has at least", bytes, BYTES)
}

/// Checks the nesting depth and the number of tasks that the graph's Definitions represent.
pub(super) fn check_definitions(graph: &Graph) -> Result<(), GraphError> {
    if graph.definitions.is_empty() {
        return Ok(());
    }
    let sizes = Size::measure_definitions(graph);
    for (definition, size) in graph.definitions.iter().zip(&sizes) {
        check_limit("the Definition nests", size.nesting_depth as u64 + 1, NESTING)
            .and_then(|()| check_limit("the Definition represents", size.task_count, REPRESENTED))
            .map_err(|error| error.in_definition(&definition.name))?;
    }
    let task_count = Size::from_nodes(&graph.tasks, &sizes).task_count;
    check_limit("the graph represents", task_count, REPRESENTED)
}

/// Checks the limits on the expansion of `nodes`, and returns its task count.
pub(super) fn check_expansion(graph: &Graph, nodes: &[Node]) -> Result<usize, GraphError> {
    let definitions = if nodes.iter().any(|node| node.definition.is_some()) {
        Size::measure_definitions(graph)
    } else {
        Vec::new()
    };
    let size = Size::from_nodes(nodes, &definitions);
    check_limit("the graph expands to", size.task_count, TASKS)?;
    check_limit("the graph expands to", size.edge_count, EDGES)?;
    check_limit("the graph expands to", size.name_bytes, NAME_BYTES)?;
    Ok(size.task_count as usize)
}

/// Returns the number of nodes that each top-level task submits.
pub(super) fn count_submitted_nodes(graph: &Graph) -> impl Iterator<Item = u64> {
    let sizes = Size::measure_definitions(graph);
    let submitted = graph.tasks.iter().map(|task| task.definition);
    submitted.map(move |definition| definition.map_or(0, |index| sizes[index as usize].task_count))
}

/// A maximum count, and the name of its unit.
type Limit = (u64, &'static str);

const TASKS: Limit = (Graph::TASKS_MAX as u64, "tasks");
const EDGES: Limit = (Graph::EDGES_MAX as u64, "edges");
const NESTING: Limit = (Graph::NESTING_MAX as u64, "Definitions");
const REPRESENTED: Limit = (Graph::REPRESENTED_TASKS_MAX, "tasks");
const BYTES: Limit = (Graph::BYTES_MAX, "bytes");
const NAME_BYTES: Limit = (Graph::BYTES_MAX, "bytes of names");

#[inline]
fn check_limit(subject: &str, count: u64, (limit, unit): Limit) -> Result<(), GraphError> {
    if count > limit {
        return Err(invalid!("{subject} {count} {unit}, over the limit of {limit}"));
    }
    Ok(())
}
