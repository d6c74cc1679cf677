//! Checks that a machine can run a graph.

use twinslot_runtime::Unfit;
use twinslot_runtime::protocol::agent::CoreRequirements;
use twinslot_trace::{Escaped, Graph, GraphError, InvalidMachine, Machine, Node, Setting, Work};

/// A graph, and a valid machine that can run each of its tasks.
pub struct RunnableGraph {
    pub(crate) graph: Graph,
    /// The tasks of `graph`, with every Definition expanded.
    pub(crate) expanded_nodes: Vec<Node>,
    pub(crate) machine: Machine,
    /// The overrides that were applied to `machine`.
    pub(crate) settings: Vec<Setting>,
}

/// The reason that a graph cannot run on a machine.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// The expanded graph exceeds a limit.
    #[error(transparent)]
    Graph(#[from] GraphError),
    /// A machine setting is out of range.
    #[error(transparent)]
    Machine(#[from] InvalidMachine),
    /// A task needs more than the machine has.
    #[error("task `{}` {cause}", Escaped(.name))]
    Task {
        /// The name of the task in the expanded graph.
        name: String,
        /// The requirement that the machine does not meet.
        cause: Unfit,
    },
    /// The runtime would lower an explicit `backlog`, and so measure a different machine.
    #[error(
        "`backlog` is {backlog}, over the limit of {limit} for a serial machine with a `window` of {window}"
    )]
    Backlog {
        /// The requested value.
        backlog: u32,
        /// The largest value that the runtime uses.
        limit: u32,
        /// The machine's `window`, which determines `limit`.
        window: u32,
    },
}

impl RunnableGraph {
    /// Raises `machine.node_slots` to fit the largest Definition, and then applies `settings`.
    ///
    /// # Errors
    /// If the graph is too large to expand, the machine is invalid, or it cannot run some task.
    pub fn new(
        graph: Graph,
        mut machine: Machine,
        settings: &[Setting],
    ) -> Result<Self, SetupError> {
        let expanded_nodes = graph.expand(&graph.tasks)?;
        let largest =
            graph.count_submitted_nodes().zip(&graph.tasks).max_by_key(|&(count, _)| count);
        let (node_count, largest_task) = largest.expect("a graph is not empty");
        let node_count = u32::try_from(node_count).expect("the expansion is within its limits");
        machine.node_slots = machine.node_slots.max(node_count);
        settings.iter().for_each(|&setting| machine.apply_setting(setting));
        machine.validate()?;

        let reject = |node: &Node, cause| SetupError::Task { name: node.name.to_string(), cause };
        if node_count > machine.node_slots {
            let cause = Unfit::TooManyNodes { nodes: node_count, limit: machine.node_slots };
            return Err(reject(largest_task, cause));
        }
        for node in &expanded_nodes {
            CoreRequirements::from(node.work)
                .check(&machine)
                .map_err(|cause| reject(node, cause))?;
        }
        Ok(Self { graph, expanded_nodes, machine, settings: settings.into() })
    }

    /// Returns the graph, with its Definitions unexpanded.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Returns the machine, with the settings applied.
    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// Returns the number of tasks, including the nodes of each submitted Definition.
    pub fn task_count(&self) -> usize {
        self.expanded_nodes.len()
    }

    /// Returns the number of tasks whose kernel does not run because their predicate is false.
    pub fn count_skipped_tasks(&self) -> usize {
        let is_skipped =
            |work: &Work| work.predicate == Some(false) && work.kernel_ids() != [-1; 3];
        self.expanded_nodes.iter().filter(|node| is_skipped(&node.work)).count()
    }
}
