//! Adds a graph's task names and kernel ids to a stall report.

use std::collections::HashMap;

use twinslot_runtime::protocol::Task;
use twinslot_trace::{Graph, Stall, TaskId};

use crate::graph::RunnableGraph;

/// Sets the name and kernel ids of each task in `stall`.
///
/// Unless `is_streamed`, the run submitted the graph as the nodes of one wrapper task. That task is
/// removed, and the others get the ids that they have in a streamed run, and so in a recording.
pub fn add_task_names(stall: &mut Stall, graph: &RunnableGraph, is_streamed: bool) {
    let streamed_ids = list_streamed_ids(&graph.graph);
    if !is_streamed {
        stall.tasks.retain(|task| task.id != TaskId(0));
        let cores = stall.cores.iter_mut();
        let slots = cores.flat_map(|core| [&mut core.running].into_iter().chain(&mut core.pending));
        for id in slots.map(|(id, _)| id).chain(stall.tasks.iter_mut().map(|task| &mut task.id)) {
            *id = streamed_ids.get(id.0 as u32 as usize).copied().unwrap_or(*id);
        }
        stall.tasks.sort_by_key(|task| task.id);
    }
    let nodes: HashMap<_, _> = streamed_ids.iter().zip(&graph.expanded_nodes).collect();
    for task in &mut stall.tasks {
        if let Some(node) = nodes.get(&task.id) {
            (task.name, task.kernels) = (Some(node.name.to_string()), node.work.kernel_ids());
        }
    }
}

/// Returns the id that each expanded node of `graph` has in a streamed run.
fn list_streamed_ids(graph: &Graph) -> Vec<TaskId> {
    let (mut ids, mut node_ids) = (Vec::new(), (0..).map(|index| TaskId::from(Task::node(index))));
    for (index, node_count) in (0..).zip(graph.count_submitted_nodes()) {
        ids.extend(node_ids.by_ref().take(node_count as usize).chain([TaskId(index)]));
    }
    ids
}
