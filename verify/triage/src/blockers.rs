//! Relates a log's tasks to a graph: their names, their unmet dependencies, and the root blockers.

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use twinslot_trace::{Graph, GraphError, Node};

use crate::ids::split_task_id;
use crate::run::Run;

const WAITING_MAX: usize = 1_000;
/// The ring in the ids of the nodes of Definitions.
const NODE_RING: u8 = 4;

/// An expanded graph, indexed for looking up the tasks of a log.
pub struct GraphIndex {
    nodes: Vec<Node>,
    index_by_name: HashMap<String, usize>,
    /// The indices in `nodes` of the top-level tasks, in the order of the ids of `twinslot run`.
    top_level: Vec<usize>,
    /// The same for the nodes of Definitions.
    nested: Vec<usize>,
}

/// The result of looking up a log's tasks in a graph.
#[derive(Clone, Debug, Default, Serialize)]
pub struct GraphAnalysis {
    /// The log's tasks that are in the graph.
    pub tasks: Vec<NamedTask>,
    /// The log's task ids that are not in the graph.
    #[serde(rename = "unknown")]
    pub unknown_ids: Vec<u64>,
    /// The tasks logged as waiting, followed by the other tasks that have a live producer.
    pub waiting: Vec<WaitingTask>,
    /// The number of waiting tasks, including those that the limit omits from `waiting`.
    pub waiting_count: usize,
    /// The live tasks that wait for no task known to be live, by descending `blocked_count`.
    pub roots: Vec<RootBlocker>,
}

/// A task of the log with its name in the graph.
#[derive(Clone, Debug, Serialize)]
pub struct NamedTask {
    /// The id in the log.
    pub id: u64,
    /// The name in the graph.
    pub name: String,
    /// Whether the graph lacks `id`, so that it was matched as an index, as in `twinslot run`.
    #[serde(rename = "by_position")]
    pub is_matched_by_index: bool,
}

/// A task that cannot start.
#[derive(Clone, Debug, Serialize)]
pub struct WaitingTask {
    /// The name in the graph.
    pub name: String,
    /// The producers that are known to be incomplete.
    pub waits_for: Vec<String>,
    /// The other producers, unless the logged fan-in implies that they are complete.
    pub may_wait_for: Vec<String>,
}

/// A live task that waits for no other live task.
#[derive(Clone, Debug, Serialize)]
pub struct RootBlocker {
    /// The name in the graph.
    pub name: String,
    /// `running`, `ready`, `ready or running` or `waiting`.
    pub state: &'static str,
    /// The number of its transitive consumers. `None` after the first 64 roots.
    #[serde(rename = "blocks")]
    pub blocked_count: Option<u64>,
}

impl GraphIndex {
    /// Expands the Definitions of `graph` and indexes the result.
    ///
    /// # Errors
    /// Fails if the expansion exceeds a limit.
    pub fn new(graph: &Graph) -> Result<Self, GraphError> {
        let nodes = graph.expand(&graph.tasks)?;
        let index_by_name =
            nodes.iter().enumerate().map(|(index, node)| (node.name.to_string(), index)).collect();
        let top_level_names: HashSet<_> = graph.tasks.iter().map(|task| &task.name).collect();
        let (top_level, nested) =
            (0..nodes.len()).partition(|&index| top_level_names.contains(&nodes[index].name));
        Ok(Self { nodes, index_by_name, top_level, nested })
    }

    /// Returns the index of the task with `name` or `id`, and whether `id` was matched as an index.
    fn find_node(&self, id: u64, name: Option<&String>) -> Option<(usize, bool)> {
        if let Some(&index) = self.index_by_name.get(name.unwrap_or(&id.to_string())) {
            return Some((index, false));
        }
        // If the graph's ids are numbers, a missing `id` belongs to another graph.
        let has_numbers = self.nodes[self.top_level[0]].name.parse::<u64>().is_ok();
        let indices = match split_task_id(id).0 {
            _ if name.is_some() || has_numbers => return None,
            0 => &self.top_level,
            NODE_RING => &self.nested,
            _ => return None,
        };
        indices.get(id as u32 as usize).map(|&index| (index, true))
    }

    pub(crate) fn analyze_run(&self, run: &Run) -> GraphAnalysis {
        let mut analysis = GraphAnalysis::default();
        let running = run.map_tasks_to_cores().into_keys().map(|id| (id, Some("running")));
        let lines = run.state.tasks.iter();
        let listed = lines.filter_map(|task| Some((task.id?, Some(task.describe_state()?))));
        let (mut logged, mut seen) = (HashMap::new(), HashSet::new());
        let tasks = running.chain(listed).chain(run.awaited_task.map(|id| (id, None)));
        for (id, state) in tasks.filter(|(id, _)| seen.insert(*id)) {
            let line = run.find_task(id);
            let logged_name = line.and_then(|line| line.name.as_ref());
            let Some((index, is_matched_by_index)) = self.find_node(id, logged_name) else {
                analysis.unknown_ids.push(id);
                continue;
            };
            let name = self.nodes[index].name.to_string();
            analysis.tasks.push(NamedTask { id, name, is_matched_by_index });
            let missing = line.and_then(|line| {
                line.missing.or(line.producers.map(|(met, total)| total.saturating_sub(met)))
            });
            logged.extend(state.map(|state| (index, (state, missing))));
        }
        self.propagate_liveness(&logged, &mut analysis);
        analysis
    }

    /// Fills in the waiting tasks and roots of `analysis`. `logged` maps a node index to its state
    /// and incomplete producer count. One pass suffices, because producers precede consumers.
    fn propagate_liveness(
        &self,
        logged: &HashMap<usize, (&'static str, Option<u32>)>,
        analysis: &mut GraphAnalysis,
    ) {
        let (mut is_live, mut root_masks) =
            (vec![false; self.nodes.len()], vec![0_u64; self.nodes.len()]);
        let (mut blocked_counts, mut implied) = ([0; 64], Vec::new());
        for (index, node) in self.nodes.iter().enumerate() {
            let producers = || node.deps.iter().map(|&producer| producer as usize);
            let live_count = producers().filter(|&producer| is_live[producer]).count();
            let (state, missing) = logged.get(&index).copied().unzip();
            is_live[index] = live_count > 0 || state.is_some();
            root_masks[index] = producers().fold(0, |roots, producer| roots | root_masks[producer]);
            for (root, count) in blocked_counts.iter_mut().enumerate().take(analysis.roots.len()) {
                *count += root_masks[index] >> root & 1;
            }
            if let Some(state) = state.filter(|&state| live_count == 0 || state != "waiting") {
                root_masks[index] |= 1_u64.checked_shl(analysis.roots.len() as u32).unwrap_or(0);
                let name = node.name.to_string();
                analysis.roots.push(RootBlocker { name, state, blocked_count: None });
            }
            if state.map_or(live_count > 0, |state| state == "waiting") {
                analysis.waiting_count += 1;
                let list = if state.is_some() { &mut analysis.waiting } else { &mut implied };
                let list_names = |expected| {
                    let indices = producers().filter(|&index| is_live[index] == expected);
                    indices.map(|index| self.nodes[index].name.to_string()).collect()
                };
                let is_explained =
                    missing.flatten().is_some_and(|missing| missing as usize <= live_count);
                if list.len() < WAITING_MAX {
                    let may_wait_for = if is_explained { Vec::new() } else { list_names(false) };
                    let name = node.name.to_string();
                    list.push(WaitingTask { name, waits_for: list_names(true), may_wait_for });
                }
            }
        }
        analysis.waiting.extend(implied);
        for (root, count) in analysis.roots.iter_mut().zip(blocked_counts) {
            root.blocked_count = Some(count);
        }
        analysis.roots.sort_by_key(|root| std::cmp::Reverse(root.blocked_count));
    }
}
