//! The edge list format: a count of default tasks, and edges between their indices.

use compact_str::ToCompactString;

use super::json::{Cursor, Result};
use crate::graph::size::SizeCounter;
use crate::graph::{Node, invalid};

pub(super) fn read_tasks(json: &mut Cursor<'_>, counter: &mut SizeCounter) -> Result<Vec<Node>> {
    let task_count = json.read_integer("`tasks`, unless it is a list,")?;
    counter.add_tasks(task_count)?;
    let create_node = |id: u32| Node { name: id.to_compact_string(), ..Node::default() };
    Ok((0..task_count as u32).map(create_node).collect())
}

pub(super) fn read_edges(
    json: &mut Cursor<'_>,
    tasks: &mut [Node],
    counter: &mut SizeCounter,
) -> Result<()> {
    let task_count = tasks.len();
    json.read_list("`edges`", |json| {
        let edge @ [producer, consumer] = json.read_integers::<u32, 2>("an edge")?;
        if let Some(unknown) = edge.into_iter().find(|&task| task as usize >= task_count) {
            return Err(invalid!(
                "the edge {edge:?} names task {unknown}, but there are {task_count} tasks"
            ));
        }
        tasks[consumer as usize].deps.push(producer);
        counter.add_edges(1)
    })
}
