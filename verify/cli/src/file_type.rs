//! Detects the type of an input file, to suggest the command that accepts it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use clap::ArgMatches;
use twinslot_triage::{Log, LogError};

use crate::output::escape_path;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileType {
    Graph,
    Trace,
    Log,
}

/// The id of each argument that may be a file name, and the file type that it accepts.
const INPUT_ARGUMENTS: [(&str, Option<FileType>); 5] = [
    ("graph", Some(FileType::Graph)),
    ("trace", Some(FileType::Trace)),
    ("traces", Some(FileType::Trace)),
    ("logs", Some(FileType::Log)),
    ("scenarios", None),
];

/// Returns every value among a command's `arguments` that may name an input file.
pub fn list_inputs(arguments: &ArgMatches) -> impl Iterator<Item = &Path> {
    INPUT_ARGUMENTS.into_iter().flat_map(|(id, _)| list_paths(arguments, id))
}

fn list_paths<'a>(arguments: &'a ArgMatches, id: &'a str) -> impl Iterator<Item = &'a Path> {
    arguments.try_get_raw(id).ok().flatten().into_iter().flatten().map(Path::new)
}

/// Returns a hint for each file in `arguments` whose type is not the expected one. This rereads the
/// files, so call it only after the command has failed.
pub fn list_hints(arguments: &ArgMatches) -> impl Iterator<Item = String> {
    INPUT_ARGUMENTS.into_iter().flat_map(|(id, expected)| {
        list_paths(arguments, id).filter_map(move |path| {
            let advice = match detect_file_type(path).filter(|&actual| Some(actual) != expected)? {
                FileType::Graph => {
                    "a graph: pass it to `twinslot capacity` or `twinslot run`, or to the `--graph` \
                     of `verify` or `triage`"
                }
                FileType::Trace => "a trace: pass it to `twinslot replay` or `twinslot view`",
                FileType::Log => "a log: pass it to `twinslot triage`",
            };
            Some(format!("{} is {advice}", escape_path(path)))
        })
    })
}

/// Returns `None` unless `path` is a regular file of a known type.
pub fn detect_file_type(path: &Path) -> Option<FileType> {
    // A pipe cannot be reread, and opening one may block forever.
    let bytes = path.is_file().then(|| read_head_and_tail(path).ok())??;
    // `Log::read` recognizes a trace or a graph by its first bytes, and accepts any other text.
    match Log::read(&bytes[..]) {
        Ok(log) => log.has_evidence().then_some(FileType::Log),
        Err(LogError::Trace) => Some(FileType::Trace),
        Err(LogError::Graph) => Some(FileType::Graph),
        Err(_) => None,
    }
}

/// Reads a bounded number of bytes from each end of a file. The evidence in a log is at its end.
pub fn read_head_and_tail(path: &Path) -> io::Result<Vec<u8>> {
    const BYTES_PER_END: u64 = 2 << 20;
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    let tail_offset = file.metadata()?.len().saturating_sub(BYTES_PER_END).max(BYTES_PER_END);
    for offset in [0, tail_offset] {
        file.seek(SeekFrom::Start(offset))?;
        file.by_ref().take(BYTES_PER_END).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}
