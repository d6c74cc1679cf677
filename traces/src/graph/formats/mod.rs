//! Parses the three graph file formats, which the start of `tasks` distinguishes.

mod dump;
mod edge_list;
mod id_index;
mod json;
mod keys;
mod native;
mod work;

use jiter::Peek;
use strum::{VariantArray, VariantNames};

use self::dump::{DeferredKeys, Dump};
use self::json::{Cursor, OnUnknown, Result};
use self::keys::{KeyChecker, Misspelling, Spelling};
use super::size::SizeCounter;
use super::{Graph, GraphFile, Node, invalid, order};

/// The top-level keys of a graph file, in any format.
#[derive(Clone, Copy, VariantArray, VariantNames)]
#[strum(serialize_all = "snake_case")]
enum FileKey {
    Tasks,
    Edges,
    Definitions,
    Runtime,
    GraphDefinitions,
    GraphShells,
}

const SPELLINGS: &[Spelling] = &[
    ("tasks", "tasks"),
    ("edges", "edges"),
    ("definitions", "definitions"),
    ("graph_definitions", "graph_definitions"),
    ("graph_shells", "graph_shells"),
];

/// The parsed value of `tasks`, in each format.
enum Tasks {
    Native(native::TaskList),
    EdgeList(Vec<Node>),
    Dump(Box<Dump>),
}

/// Parses `text` in any format. Fails as soon as `counter` exceeds a size limit.
pub(super) fn parse_graph(text: &str, counter: &mut SizeCounter) -> Result<GraphFile> {
    let (mut json, mut tasks, mut has_edges) = (Cursor::new(text), None, false);
    // The meaning of these keys depends on `tasks`, which may come later.
    let (mut early_edges, mut definitions, mut deferred) = (None, None, DeferredKeys::default());
    let (mut checker, mut misspellings) = (KeyChecker::new(SPELLINGS), Vec::new());
    json.read_object(
        "a graph",
        OnUnknown::Collect(&mut checker, &mut misspellings),
        |json, key| {
            has_edges |= matches!(key, FileKey::Edges);
            match (key, &mut tasks) {
                (FileKey::Tasks, _) => tasks = Some(Tasks::read(json, counter)?),
                (FileKey::Edges, Some(tasks)) => tasks.read_edges(json, counter)?,
                (FileKey::Edges, None) => early_edges = Some(json.defer()?),
                (FileKey::Definitions, _) => definitions = Some(json.defer()?),
                (FileKey::GraphDefinitions, _) => deferred.graph_definitions = Some(json.defer()?),
                (FileKey::GraphShells, _) => deferred.graph_shells = Some(json.defer()?),
                (FileKey::Runtime, _) if json.peek()? == Peek::String => {
                    deferred.runtime = Some(json.read_string("`runtime`")?.to_owned());
                }
                (FileKey::Runtime, _) => json.skip()?,
            }
            Ok(())
        },
    )?;
    if tasks.is_none() {
        let misspelling = misspellings.iter().find(|candidate| candidate.replacement == "tasks");
        json.reject_misspelling("the graph", misspelling)?;
    }
    let mut tasks = json.require_key("tasks", tasks)?;
    let misspelling =
        misspellings.into_iter().find_map(|candidate| tasks.filter_misspelling(candidate));
    json.reject_misspelling("the graph", misspelling.as_ref())?;
    json.finish()?;
    if let Some(mut edges) = early_edges {
        tasks.read_edges(&mut edges, counter)?;
    }
    if !matches!(tasks, Tasks::Native(_)) {
        json.require_key("edges", has_edges.then_some(()))?;
        // No task can submit one of `definitions`, so it is an ignored key.
        definitions.take().map_or(Ok(()), |mut ignored| ignored.skip())?;
    }
    let graph = match tasks {
        Tasks::Dump(dump) => return dump.finish(deferred, counter),
        _ if deferred.graph_shells.is_some() => {
            return Err(invalid!(
                "`graph_shells` would be ignored, because the tasks have no `task_id`: use \
                 `definitions`, and `definition` in each submission"
            ));
        }
        Tasks::Native(tasks) => native::build_graph(tasks, definitions, counter)?,
        Tasks::EdgeList(tasks) => {
            Graph { tasks: order::sort_nodes(tasks)?, definitions: Vec::new() }
        }
    };
    Ok(GraphFile::from_graph(graph))
}

impl Tasks {
    fn read(json: &mut Cursor<'_>, counter: &mut SizeCounter) -> Result<Self> {
        if json.peek()? != Peek::Array {
            edge_list::read_tasks(json, counter).map(Self::EdgeList)
        } else if dump::is_dump(json.clone()) {
            Dump::read_tasks(json, counter).map(Box::new).map(Self::Dump)
        } else {
            native::TaskList::read(json, counter).map(Self::Native)
        }
    }

    fn read_edges(&mut self, json: &mut Cursor<'_>, counter: &mut SizeCounter) -> Result<()> {
        match self {
            Self::Native(tasks) => tasks.reject_edges().and_then(|()| json.skip()),
            Self::EdgeList(tasks) => edge_list::read_edges(json, tasks, counter),
            Self::Dump(dump) => dump.read_edges(json, counter),
        }
    }

    /// Keeps a top-level `misspelling` only if the intended key would matter in this format.
    fn filter_misspelling(&self, misspelling: Misspelling) -> Option<Misspelling> {
        match (self, misspelling.replacement) {
            (Self::Native(_), "edges") => Some(Misspelling { replacement: "deps", ..misspelling }),
            (Self::Native(tasks), "definitions") if tasks.has_submissions() => Some(misspelling),
            (Self::Dump(_), "graph_definitions") | (_, "edges" | "graph_shells") => {
                Some(misspelling)
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Graph, SizeCounter, parse_graph};

    /// Each file has three tasks and two edges, and is parsed with the counters near their limits.
    #[test]
    fn size_limits_are_exact_in_every_format() {
        for text in [
            r#"{"tasks": 3, "edges": [[0, 1], [0, 1]]}"#,
            r#"{"tasks": [{"id": 0, "deps": [1]}, {"id": 1}, {"id": 2, "deps": [1]}]}"#,
            r#"{"tasks": [{"id": 0}], "definitions": {"d": {"tasks": [{"id": 0}, {"id": 1, "deps": [0, 0]}]}}}"#,
            r#"{"tasks": [{"task_id": 0}, {"task_id": 1}, {"task_id": 2}],
                "edges": [{"pred": 0, "succ": 1}, {"pred": 0, "succ": 2}]}"#,
        ] {
            let find_error = |remaining_task_count: usize, remaining_edge_count: usize| {
                let mut counter = SizeCounter::default();
                counter.add_tasks((Graph::TASKS_MAX - remaining_task_count) as u64).unwrap();
                counter.add_edges((Graph::EDGES_MAX - remaining_edge_count) as u64).unwrap();
                parse_graph(text, &mut counter).err().map(|error| error.to_string())
            };
            assert_eq!(find_error(3, 2), None);
            assert!(find_error(2, 2).unwrap().ends_with("tasks, over the limit of 10000000"));
            assert!(find_error(3, 1).unwrap().ends_with("edges, over the limit of 100000000"));
        }
    }
}
