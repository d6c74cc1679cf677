//! The `deps.json` that the `simpler` runtime dumps.

mod definitions;
mod edges;
mod tasks;

use self::edges::EdgeSummary;
use self::tasks::{OmissionCounter, TaskKind};
use super::id_index::IdIndex;
use super::json::{Cursor, Result};
use crate::graph::size::SizeCounter;
use crate::graph::{Graph, GraphFile, Node, OmittedKey, invalid, order};
use crate::misspelling::find_intended_key;

/// The only value of `runtime` that is known to have no Definitions. Only this runtime writes `flags`.
const STREAMING_RUNTIME: &str = "tensormap_and_ringbuffer";

/// Returns whether the first of a list of tasks has a `task_id`, or a misspelling of it. Syntax
/// errors are left for [`Dump::read_tasks`] to report.
pub(super) fn is_dump(mut json: Cursor<'_>) -> bool {
    let is_task_id = |key: &str| key == "task_id" || find_intended_key(key, &["task_id"]).is_some();
    let mut has_task_id = false;
    _ = json.read_list("`tasks`", |json| {
        json.read_entries("a task", is_task_id, |json, is_task_id| {
            has_task_id |= is_task_id;
            json.skip()
        })?;
        Err(invalid!("only the first task is inspected"))
    });
    has_task_id
}

/// The top-level keys that are read after `tasks` and `edges`.
#[derive(Default)]
pub(super) struct DeferredKeys<'a> {
    pub(super) runtime: Option<String>,
    pub(super) graph_definitions: Option<Cursor<'a>>,
    pub(super) graph_shells: Option<Cursor<'a>>,
}

/// A partly read `deps.json`.
pub(super) struct Dump {
    tasks: Vec<Node>,
    id_index: IdIndex,
    omissions: OmissionCounter,
    edges: EdgeSummary,
}

impl Dump {
    pub(super) fn read_tasks(json: &mut Cursor<'_>, counter: &mut SizeCounter) -> Result<Self> {
        let mut omissions = OmissionCounter::default();
        let (tasks, id_index) =
            tasks::read_list(json, TaskKind::TopLevel, &mut omissions, counter)?;
        Ok(Self { tasks, id_index, omissions, edges: EdgeSummary::default() })
    }

    pub(super) fn read_edges(
        &mut self,
        json: &mut Cursor<'_>,
        counter: &mut SizeCounter,
    ) -> Result<()> {
        self.edges = edges::read_list(json, &mut self.tasks, &self.id_index, counter)?;
        Ok(())
    }

    pub(super) fn finish(
        self,
        deferred: DeferredKeys<'_>,
        counter: &mut SizeCounter,
    ) -> Result<GraphFile> {
        let Self { mut tasks, id_index, mut omissions, edges } = self;
        let definitions = match deferred.graph_definitions {
            Some(mut json) => definitions::read_definitions(&mut json, &mut omissions, counter)?,
            None => Vec::new(),
        };
        let declares_definitions = !definitions.is_empty()
            || deferred.runtime.as_deref().is_some_and(|runtime| runtime != STREAMING_RUNTIME);
        let can_submit_definitions =
            declares_definitions || deferred.runtime.is_none() && !edges.has_flags;
        if let Some(mut json) = deferred.graph_shells {
            definitions::read_submissions(&mut json, &definitions, &mut tasks, &id_index)?;
        } else if can_submit_definitions {
            let may_be_submission = |task: &&Node| {
                tasks::has_no_kernel(&task.work)
                    || declares_definitions && task.work.kernels.is_none()
            };
            for task in tasks.iter().filter(may_be_submission) {
                omissions.add(OmittedKey::GraphShells, &task.name);
            }
        }
        Ok(GraphFile {
            graph: Graph { tasks: order::sort_nodes(tasks)?, definitions },
            is_runtime_dump: true,
            skipped_edge_count: edges.skipped_count,
            omissions: omissions.into_list(),
        })
    }
}
