//! Task graphs, and the reading of graph files.

mod error;
mod expand;
mod file;
mod formats;
mod order;
mod size;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use compact_str::CompactString;
use smallvec::SmallVec;
use twinslot_types::Work;

use self::error::invalid;
pub use self::error::{Escaped, GraphError};
pub use self::file::{GraphFile, Omission, OmittedKey};

/// Tasks, and the Definitions that they may submit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Graph {
    /// The tasks in topological order. A file that is already in such an order keeps it.
    pub tasks: Vec<Node>,
    /// The Definitions, each after those that it submits.
    pub definitions: Vec<Definition>,
}

/// A subgraph that is recorded once and submitted many times.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    /// The Definition's key in the file.
    pub name: String,
    /// The nodes in topological order. Never empty.
    pub nodes: Vec<Node>,
}

type Deps = SmallVec<[u32; 4]>;

/// A task of a [`Graph`], or a node of a [`Definition`]. A typical node needs no heap allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    /// The node's id in the file.
    pub name: CompactString,
    /// The indices of its producers in the same list, ascending and without duplicates.
    pub deps: Deps,
    /// The duration of its kernel, in nanoseconds.
    pub cost_ns: u64,
    /// The node's resource requirements. A submission has those of a dummy.
    pub work: Work,
    /// For a submission, the index of its Definition in [`Graph::definitions`].
    pub definition: Option<u32>,
}

impl Graph {
    /// The maximum number of tasks and nodes in a file, and in an expansion.
    pub const TASKS_MAX: usize = 10_000_000;
    /// The maximum number of edges in a file, and in an expansion.
    pub const EDGES_MAX: usize = 100_000_000;
    /// The maximum nesting depth of Definitions.
    pub const NESTING_MAX: usize = 1_000;
    /// The maximum number of tasks that a graph represents. Their block count fits in 64 bits.
    pub const REPRESENTED_TASKS_MAX: u64 = 1_000_000_000_000;
    /// The maximum size in bytes of a file, and of all names in an expansion.
    pub const BYTES_MAX: u64 = 2 << 30;

    /// Like [`GraphFile::read`], but discards the record of what the file omits.
    ///
    /// # Errors
    /// The same as [`GraphFile::read`].
    pub fn read(source: impl Read) -> Result<Self, GraphError> {
        GraphFile::read(source).map(|file| file.graph)
    }

    /// Like [`GraphFile::open`], but discards the record of what the file omits.
    ///
    /// # Errors
    /// The same as [`GraphFile::read`].
    pub fn open(path: &Path) -> Result<Self, GraphError> {
        GraphFile::open(path).map(|file| file.graph)
    }

    /// Returns, for each of [`Self::tasks`], the number of nodes that [`Self::expand`] inserts
    /// before it. That is 0 unless the task is a submission.
    pub fn count_submitted_nodes(&self) -> impl Iterator<Item = u64> {
        size::count_submitted_nodes(self)
    }

    /// Flattens `nodes`, which are [`Self::tasks`] or those of one of the graph's Definitions.
    ///
    /// A submission `l0` becomes its nodes, with names like `l0/qk`, and then a dummy `l0` that
    /// depends on them all. Nodes with no producer inside take the submission's producers, and
    /// its consumers depend on the dummy. The result is in topological order.
    ///
    /// # Errors
    /// The result would exceed [`Self::TASKS_MAX`], [`Self::EDGES_MAX`] or [`Self::BYTES_MAX`]. The
    /// limits are checked before the result is allocated.
    pub fn expand(&self, nodes: &[Node]) -> Result<Vec<Node>, GraphError> {
        let task_count = size::check_expansion(self, nodes)?;
        Ok(expand::expand_nodes(&self.definitions, nodes, task_count))
    }
}

impl GraphFile {
    /// Reads the native format, an edge list, or the `deps.json` of the `simpler` runtime.
    ///
    /// # Errors
    /// `source` fails, or is not a valid graph. The message names the invalid key, value or tasks.
    pub fn read(source: impl Read) -> Result<Self, GraphError> {
        Self::read_sized(source, 0)
    }

    /// Like [`Self::read`], but a file over [`Graph::BYTES_MAX`] is rejected before it is read.
    ///
    /// # Errors
    /// The same as [`Self::read`].
    pub fn open(path: &Path) -> Result<Self, GraphError> {
        let file = File::open(path)?;
        Self::read_sized(&file, file.metadata()?.len())
    }

    fn read_sized(source: impl Read, expected_bytes: u64) -> Result<Self, GraphError> {
        size::check_file_size(expected_bytes)?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(expected_bytes as usize).map_err(io::Error::from)?;
        size::check_file_size(source.take(Graph::BYTES_MAX + 1).read_to_end(&mut bytes)? as u64)?;
        let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            let line = 1 + text.lines().take_while(|line| !line.contains('\u{FFFD}')).count();
            return Err(invalid!("line {line} is not {}: save the file as UTF-8", encoding.name()));
        }
        if text.trim_ascii().is_empty() {
            return Err(invalid!("the file is empty"));
        }
        let file = formats::parse_graph(&text, &mut size::SizeCounter::default())?;
        if file.graph.tasks.is_empty() {
            return Err(invalid!("the graph is empty"));
        }
        size::check_definitions(&file.graph)?;
        Ok(file)
    }
}
