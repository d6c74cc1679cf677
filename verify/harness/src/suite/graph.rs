//! A user's graph as a scenario.

use twinslot_instrument::Engine;
use twinslot_model::Transition;
use twinslot_trace::{Graph, GraphError, Machine, Node, Scenario, Task};

use super::NamedScenario;
use crate::engine::Subject;

/// The approximate duration of one simulated operation.
const NANOSECONDS_PER_OPERATION: u64 = 10;

/// Returns the scenario that runs `graph` on `machine`. By default it is sampled.
///
/// # Errors
/// The graph is over the size limit.
pub fn convert_graph(graph: &Graph, machine: Machine) -> Result<NamedScenario, GraphError> {
    // Each check tests the other limits. This one avoids building a huge scenario.
    let (tasks, limit) =
        (graph.count_submitted_nodes().map(|nodes| nodes + 1).sum(), Scenario::SIZE_MAX);
    if limit < tasks {
        return Err(GraphError::Invalid(format!(
            "its {tasks} tasks are over the limit of {limit} for `verify`"
        )));
    }
    let plain = |node: &Node| {
        let duration = (node.cost_ns / NANOSECONDS_PER_OPERATION).min(100_000) as u32;
        Task { deps: node.deps.to_vec(), work: node.work, duration, ..Task::default() }
    };
    let task = |node: &Node| {
        let Some(index) = node.definition else { return Ok(plain(node)) };
        let nodes = graph.expand(&graph.definitions[index as usize].nodes)?;
        Ok(Task {
            deps: node.deps.to_vec(),
            nodes: nodes.iter().map(plain).collect(),
            ..Task::default()
        })
    };
    let tasks = graph.tasks.iter().map(task).collect::<Result<_, GraphError>>()?;
    Ok(NamedScenario {
        name: "graph",
        description: "the graph in a file",
        source: Subject::Whole(Scenario { tasks, ..Scenario::new(machine, &[]) }).into(),
        engines: &[Engine::Sim, Engine::Threads],
        is_standard: false,
        is_quick: false,
        required_transitions: Transition::Dispatch | Transition::Close,
    })
}
