//! twinslot's native graph format, in which each task has an `id` and lists its `deps`.

use std::borrow::Cow;

use compact_str::CompactString;
use rustc_hash::FxHashMap;
use strum::{VariantArray, VariantNames};
use twinslot_types::{Shape, Work};

use super::id_index::IdIndex;
use super::json::{Cursor, OnUnknown, Result};
use super::keys::{KeyChecker, Spelling};
use super::work;
use crate::graph::size::SizeCounter;
use crate::graph::{Definition, Graph, Node, invalid, order};

#[derive(Clone, Copy, VariantArray, VariantNames)]
#[strum(serialize_all = "snake_case")]
enum TaskKey {
    Id,
    Deps,
    Shape,
    CostNs,
    Kernels,
    Blocks,
    SyncStart,
    Predicate,
    Definition,
}

#[derive(Clone, Copy, VariantArray, VariantNames)]
#[strum(serialize_all = "snake_case")]
enum DefinitionKey {
    Tasks,
    Edges,
}

const TASK_SPELLINGS: &[Spelling] = &[
    ("id", "id"),
    ("deps", "deps"),
    ("shape", "shape"),
    ("cost_ns", "cost_ns"),
    ("kernels", "kernels"),
    ("blocks", "blocks"),
    ("sync_start", "sync_start"),
    ("predicate", "predicate"),
    ("definition", "definition"),
    ("task_id", "id"),
    ("kernel_ids", "kernels"),
    ("block_num", "blocks"),
];
const DEFINITION_SPELLINGS: &[Spelling] = &[("tasks", "tasks"), ("edges", "deps")];

/// The tasks of the file or of one Definition.
#[derive(Default)]
pub(super) struct TaskList {
    nodes: Vec<Node>,
    /// The index of each task that submits a Definition, and that Definition's name.
    submissions: Vec<(usize, CompactString)>,
}

impl TaskList {
    pub(super) fn read(json: &mut Cursor<'_>, counter: &mut SizeCounter) -> Result<Self> {
        let Self { mut nodes, mut submissions } = Self::default();
        // `forward_edges` holds the edges whose producers have not been read yet.
        let (mut id_index, mut forward_edges) = (IdIndex::default(), Vec::new());
        json.read_list("`tasks`", |json| {
            counter.add_tasks(1)?;
            let mut node = Node::default();
            let definition = read_task(json, &mut node, |node, producer| {
                match id_index.find_index(&nodes, &producer) {
                    Some(index) => node.deps.push(index),
                    None => forward_edges.push((producer, nodes.len())),
                }
                counter.add_edges(1)
            })?;
            submissions.extend(definition.map(|name| (nodes.len(), name)));
            id_index.push_node(&mut nodes, node)
        })?;
        for (id, consumer) in forward_edges {
            let producer = id_index.resolve_endpoint(&nodes, &id, [&id, &nodes[consumer].name])?;
            nodes[consumer].deps.push(producer);
        }
        Ok(Self { nodes, submissions })
    }

    pub(super) fn has_submissions(&self) -> bool {
        !self.submissions.is_empty()
    }

    /// Fails because of an `edges` key, unless the list is empty, which has a more useful error.
    pub(super) fn reject_edges(&self) -> Result<()> {
        if self.nodes.is_empty() {
            return Ok(());
        }
        Err(invalid!("`edges` would be ignored: tasks with an `id` name their producers in `deps`"))
    }

    /// Resolves each submission's Definition name to its index, and sorts the nodes.
    fn link_nodes(mut self, definitions: &FxHashMap<CompactString, u32>) -> Result<Vec<Node>> {
        for (index, name) in self.submissions {
            let Node { name: id, definition, .. } = &mut self.nodes[index];
            *definition = Some(*definitions.get(&name).ok_or_else(|| {
                invalid!("task `{id}` submits `{name}`, but there is no such Definition")
            })?);
        }
        order::sort_nodes(self.nodes)
    }
}

/// Reads `definitions`, and combines them with `tasks`.
pub(super) fn build_graph(
    tasks: TaskList,
    definitions: Option<Cursor<'_>>,
    counter: &mut SizeCounter,
) -> Result<Graph> {
    let (mut lists, mut indices) = (Vec::new(), FxHashMap::default());
    if let Some(mut json) = definitions {
        json.read_entries("`definitions`", str::to_owned, |json, name| {
            if indices.insert(name.as_str().into(), lists.len() as u32).is_some() {
                return Err(invalid!("two Definitions have the id `{name}`"));
            }
            let list =
                read_definition(json, counter).map_err(|error| error.in_definition(&name))?;
            if list.nodes.is_empty() {
                return Err(invalid!("Definition `{name}` is empty: it has no `tasks`"));
            }
            lists.push((name, list));
            Ok(())
        })?;
    }
    let link_nodes = |(name, list): (String, TaskList)| {
        let nodes = list.link_nodes(&indices).map_err(|error| error.in_definition(&name))?;
        Ok(Definition { name, nodes })
    };
    let mut definitions = lists.into_iter().map(link_nodes).collect::<Result<Vec<_>>>()?;
    let mut tasks = tasks.link_nodes(&indices)?;
    order::sort_definitions(&mut definitions, &mut tasks)?;
    Ok(Graph { tasks, definitions })
}

fn read_definition(json: &mut Cursor<'_>, counter: &mut SizeCounter) -> Result<TaskList> {
    let (mut list, mut has_edges) = (TaskList::default(), false);
    let mut checker = KeyChecker::new(DEFINITION_SPELLINGS);
    json.read_object("a Definition", OnUnknown::Check(&mut checker), |json, key| match key {
        DefinitionKey::Tasks => TaskList::read(json, counter).map(|tasks| list = tasks),
        DefinitionKey::Edges => json.skip().map(|()| has_edges = true),
    })?;
    if has_edges {
        list.reject_edges()?;
    }
    Ok(list)
}

/// Reads a task into `node`. Returns the name of the Definition that it submits, if any.
#[inline]
fn read_task<'a>(
    json: &mut Cursor<'a>,
    node: &mut Node,
    mut add_producer: impl FnMut(&mut Node, Cow<'a, str>) -> Result<()>,
) -> Result<Option<CompactString>> {
    let (mut id, mut shape, mut blocks, mut definition) = (None, None, None, None);
    let mut work_key = None;
    // A misspelled `deps` would silently change the result, so no unknown key is allowed.
    json.read_object("a task", OnUnknown::Reject(TASK_SPELLINGS), |json, key| {
        if !matches!(key, TaskKey::Id | TaskKey::Deps | TaskKey::Definition) {
            work_key = Some(key);
        }
        match key {
            TaskKey::Id => id = Some(json.read_id("`id`")?),
            TaskKey::Deps => {
                json.read_list("`deps`", |json| {
                    add_producer(node, json.read_id("each of `deps`")?)
                })?;
            }
            TaskKey::Shape => shape = Some(work::read_shape(json)?),
            TaskKey::CostNs => node.cost_ns = json.read_integer("`cost_ns`")?,
            TaskKey::Kernels => node.work.kernels = Some(json.read_integers("`kernels`")?),
            TaskKey::Blocks => blocks = Some(json.read_integer("`blocks`")?),
            TaskKey::SyncStart => node.work.sync_start = json.read_bool("`sync_start`")?,
            TaskKey::Predicate => node.work.predicate = Some(json.read_bool("`predicate`")?),
            TaskKey::Definition => definition = Some(json.read_id("`definition`")?),
        }
        Ok(())
    })?;
    node.name = json.require_key("id", id)?.into();
    let id = &node.name;
    match (&definition, work_key) {
        (Some(name), Some(key)) => {
            let key = <TaskKey as VariantNames>::VARIANTS[key as usize];
            return Err(invalid!(
                "task `{id}` submits Definition `{name}`, so `{key}` belongs on its nodes"
            ));
        }
        (Some(_), None) => node.work = Work::of(Shape::Dummy),
        (None, _) => {
            node.work.shape = work::resolve_shape(id, shape, node.work.kernels)?;
            node.work.blocks = work::check_block_count(id, "blocks", blocks)?;
        }
    }
    Ok(definition.map(Into::into))
}
