//! Reads graph files.

use std::path::Path;

use anyhow::{Context, anyhow};
use indicatif::HumanCount;
use twinslot_runner::{RunnableGraph, SetupError};
use twinslot_runtime::Unfit;
use twinslot_trace::{Graph, GraphFile, Machine, OmittedKey, Setting};

use crate::input::is_standard_input;
use crate::output::{escape_path, print_warning};

/// Reads a graph with its omissions and its count of skipped edges.
pub fn read_file(path: &Path) -> anyhow::Result<GraphFile> {
    let file = if is_standard_input(path) {
        GraphFile::read(std::io::stdin())
    } else {
        GraphFile::open(path)
    };
    file.with_context(|| path.display().to_string())
}

/// Reads a graph for a command whose report does not describe the file. Warns of skipped edges, and
/// of each omission of one of `relevant_keys`.
pub fn read_graph(path: &Path, relevant_keys: &[OmittedKey]) -> anyhow::Result<Graph> {
    let file = read_file(path)?;
    let omissions = file.omissions.iter().filter(|omission| relevant_keys.contains(&omission.key));
    for note in describe_skipped_edges(&file).into_iter().chain(omissions.map(ToString::to_string))
    {
        print_warning(format_args!("{}: {note}", escape_path(path)));
    }
    Ok(file.graph)
}

pub fn describe_skipped_edges(file: &GraphFile) -> Option<String> {
    let count = HumanCount(file.skipped_edge_count);
    (count.0 > 0).then(|| format!("Edges skipped because their `flags` lack `wait`: {count}"))
}

/// Reads a graph, and checks that `machine` can run it once `settings` are applied.
pub fn read_runnable_graph(
    path: &Path,
    machine: Machine,
    settings: &[Setting],
) -> anyhow::Result<RunnableGraph> {
    // These omissions make the graph that runs smaller than the graph that was dumped.
    let relevant_keys = [OmittedKey::GraphShells, OmittedKey::KernelIds, OmittedKey::BlockNum];
    let graph = read_graph(path, &relevant_keys)?;
    RunnableGraph::new(graph, machine, settings).map_err(|error| match error {
        SetupError::Graph(_) | SetupError::Task { cause: Unfit::TooManyNodes { .. }, .. } => {
            anyhow!("{}: {error}", path.display())
        }
        SetupError::Task { .. } => {
            anyhow!("{}: {error}; select another machine with `--machine`", path.display())
        }
        _ => error.into(),
    })
}
