//! The `graph_definitions` of a `deps.json`, and the `graph_shells` that submit them.

use rustc_hash::{FxHashMap, FxHashSet};
use strum::{VariantArray, VariantNames};
use twinslot_types::{Shape, Work};

use super::tasks::{self, OmissionCounter, TaskKind};
use crate::graph::formats::id_index::IdIndex;
use crate::graph::formats::json::{Cursor, OnUnknown, Result};
use crate::graph::formats::keys::{KeyChecker, Spelling};
use crate::graph::size::SizeCounter;
use crate::graph::{Definition, Node, invalid, order};

#[derive(Clone, Copy, VariantArray, VariantNames)]
#[strum(serialize_all = "snake_case")]
enum DefinitionKey {
    Definition,
    Tasks,
    Edges,
}

#[derive(Clone, Copy, VariantArray, VariantNames)]
#[strum(serialize_all = "snake_case")]
enum SubmissionKey {
    TaskId,
    Definition,
}

const DEFINITION_SPELLINGS: &[Spelling] =
    &[("definition", "definition"), ("tasks", "tasks"), ("edges", "edges")];
const SUBMISSION_SPELLINGS: &[Spelling] = &[("task_id", "task_id"), ("definition", "definition")];

pub(super) fn read_definitions(
    json: &mut Cursor<'_>,
    omissions: &mut OmissionCounter,
    counter: &mut SizeCounter,
) -> Result<Vec<Definition>> {
    let (mut definitions, mut names) = (Vec::new(), FxHashSet::default());
    let mut checker = KeyChecker::new(DEFINITION_SPELLINGS);
    json.read_list("`graph_definitions`", |json| {
        let (mut name, mut nodes, mut edges) = (None, None, None);
        json.read_object("a Definition", OnUnknown::Check(&mut checker), |json, key| {
            match key {
                DefinitionKey::Definition => name = Some(json.read_id("`definition`")?),
                DefinitionKey::Tasks => nodes = Some(json.defer()?),
                DefinitionKey::Edges => edges = Some(json.defer()?),
            }
            Ok(())
        })?;
        let name = json.require_key("definition", name)?;
        let (mut nodes, mut edges) =
            (json.require_key("tasks", nodes)?, json.require_key("edges", edges)?);
        let nodes = read_nodes(&mut nodes, &mut edges, omissions, counter)
            .map_err(|error| error.in_definition(&name))?;
        if nodes.is_empty() {
            return Err(invalid!("Definition `{name}` is empty: it has no `tasks`"));
        }
        if !names.insert(name.clone()) {
            return Err(invalid!("two Definitions have the id `{name}`"));
        }
        definitions.push(Definition { name: name.into_owned(), nodes });
        Ok(())
    })?;
    Ok(definitions)
}

fn read_nodes(
    nodes_json: &mut Cursor<'_>,
    edges_json: &mut Cursor<'_>,
    omissions: &mut OmissionCounter,
    counter: &mut SizeCounter,
) -> Result<Vec<Node>> {
    let (mut nodes, id_index) =
        tasks::read_list(nodes_json, TaskKind::DefinitionNode, omissions, counter)?;
    edges_json.read_list("`edges`", |json| {
        let ids = json.read_integers::<u32, 2>("an edge")?.map(|index| index.to_string());
        let edge = [&*ids[0], &*ids[1]];
        let [producer, consumer] =
            edge.map(|endpoint| id_index.resolve_endpoint(&nodes, endpoint, edge));
        let producer = producer?;
        nodes[consumer? as usize].deps.push(producer);
        counter.add_edges(1)
    })?;
    order::sort_nodes(nodes)
}

/// Marks each of `tasks` that `graph_shells` lists as a submission of its Definition.
pub(super) fn read_submissions(
    json: &mut Cursor<'_>,
    definitions: &[Definition],
    tasks: &mut [Node],
    id_index: &IdIndex,
) -> Result<()> {
    let indices: FxHashMap<_, _> =
        definitions.iter().map(|definition| &*definition.name).zip(0_u32..).collect();
    let mut checker = KeyChecker::new(SUBMISSION_SPELLINGS);
    json.read_list("`graph_shells`", |json| {
        let (mut id, mut name) = (None, None);
        json.read_object("each of `graph_shells`", OnUnknown::Check(&mut checker), |json, key| {
            match key {
                SubmissionKey::TaskId => id = Some(json.read_id("`task_id`")?),
                SubmissionKey::Definition => name = Some(json.read_id("`definition`")?),
            }
            Ok(())
        })?;
        let (id, name) = (json.require_key("task_id", id)?, json.require_key("definition", name)?);
        let &definition_index = indices.get(&*name).ok_or_else(|| {
            invalid!("task `{id}` submits `{name}`, but `graph_definitions` has no such Definition")
        })?;
        let task_index = id_index.find_index(tasks, &id).ok_or_else(|| {
            invalid!("`graph_shells` lists task `{id}`, but no task has the id `{id}`")
        })?;
        let task = &mut tasks[task_index as usize];
        if task.work.kernels.is_some() && !tasks::has_no_kernel(&task.work) {
            return Err(invalid!(
                "task `{id}` submits Definition `{name}`, so its `kernel_ids` must all be -1"
            ));
        }
        if task.definition.replace(definition_index).is_some() {
            return Err(invalid!("`graph_shells` lists task `{id}` twice"));
        }
        task.work = Work::of(Shape::Dummy);
        Ok(())
    })
}
