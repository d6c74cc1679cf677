//! Finds the traces in a directory.

use std::path::{Path, PathBuf};

use anyhow::anyhow;
use twinslot_trace::Escaped;
use walkdir::WalkDir;

use crate::file_type::{FileType, detect_file_type};
use crate::output::escape_path;

/// A file with one of these extensions is replayed whatever its contents, so that corruption is reported.
const TRACE_EXTENSIONS: [&str; 2] = ["jsonl", "ndjson"];

/// Returns `path` itself or, for a directory, each trace below it and each traversal error.
pub fn list_traces(path: &Path) -> Vec<anyhow::Result<PathBuf>> {
    if !path.is_dir() {
        return vec![Ok(path.to_owned())];
    }
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    let mut traces: Vec<_> = entries
        .map(|entry| entry.map(walkdir::DirEntry::into_path))
        .map(|entry| entry.map_err(|error| anyhow!("{}", Escaped(&error.to_string()))))
        .filter(|entry| entry.as_ref().map_or(true, |file| file.is_file() && is_trace(file)))
        .collect();
    if traces.is_empty() {
        let message = "the directory has no *.jsonl file, and no other with a trace header";
        traces.push(Err(anyhow!("{}: {message}", escape_path(path))));
    }
    traces
}

fn is_trace(file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default();
    TRACE_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
        || detect_file_type(file) == Some(FileType::Trace)
}
