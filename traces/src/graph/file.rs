//! A graph file: its graph, and what the file does not state about that graph.

use std::fmt::{self, Display};

use strum::{EnumCount, EnumIter, IntoStaticStr};

use super::{Escaped, Graph};

/// The contents of a graph file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GraphFile {
    /// The graph, with defaults in place of the [`Self::omissions`].
    pub graph: Graph,
    /// Whether the file is a `deps.json` of the `simpler` runtime.
    pub is_runtime_dump: bool,
    /// The number of edges that order nothing, because their `flags` lack `wait`.
    pub skipped_edge_count: u64,
    /// The keys that the file omits. Only a `deps.json` has omissions: in the other formats, an
    /// absent key means its default.
    pub omissions: Vec<Omission>,
}

/// A key that some tasks of a `deps.json` lack, although their real value may not be the default.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Omission {
    /// The absent key.
    pub key: OmittedKey,
    /// The number of tasks and Definition nodes that it affects.
    pub task_count: u64,
    /// The id of the first of them.
    pub first_task: String,
}

/// The keys that some versions of the runtime do not write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum OmittedKey {
    /// A task with no kernel is read as a dummy, but may submit a Definition of any size.
    GraphShells,
    /// The task is read as `aiv`, but may have any shape.
    KernelIds,
    /// The task is read as one block, but may have any number.
    BlockNum,
    /// The task is read as unconditional, but may be predicated.
    Predicated,
    /// The task is read as not sync-start, but may be sync-start.
    SyncStart,
}

impl Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first_task = Escaped(&self.first_task);
        let tasks = match self.task_count - 1 {
            0 => format!("task `{first_task}`"),
            other_count => format!("task `{first_task}` and {other_count} more"),
        };
        let consequence = match self.key {
            OmittedKey::GraphShells => {
                return write!(
                    f,
                    "no kernel in {tasks}, and no `graph_shells`: read as a dummy, but may be a \
                     Definition submission of any size"
                );
            }
            OmittedKey::KernelIds => "read as `aiv`, but may have any shape",
            OmittedKey::BlockNum => "read as 1 block, but may have any number",
            OmittedKey::Predicated => "may be predicated, and so enter `dummy`",
            OmittedKey::SyncStart => "may be sync-start, and so enter a `sync_` queue",
        };
        write!(f, "no `{}` in {tasks}: {consequence}", <&str>::from(self.key))
    }
}

impl GraphFile {
    /// Returns whether some task lacks `key`.
    pub fn omits(&self, key: OmittedKey) -> bool {
        self.omissions.iter().any(|omission| omission.key == key)
    }

    /// Wraps a graph whose file has no omissions.
    pub(super) fn from_graph(graph: Graph) -> Self {
        Self { graph, is_runtime_dump: false, skipped_edge_count: 0, omissions: Vec::new() }
    }
}
