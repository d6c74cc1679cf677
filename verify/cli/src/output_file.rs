//! Writes traces and pages atomically.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, TypedValueParser};
use same_file::Handle;
use tempfile::NamedTempFile;

use crate::input::is_standard_input;
use crate::temporary_file;

/// The number of symbolic links that Linux follows.
const LINKS_MAX: usize = 40;

type FileWriter<'a> = BufWriter<&'a fs::File>;

/// Returns a parser for the path of an output, where `-` is standard output.
pub fn create_path_parser() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().map(|path| if path == *"-" { "/dev/stdout".into() } else { path })
}

/// Returns whether `output` is the file that `input` names or, for `-`, that standard input comes from.
pub fn would_overwrite(output: &Path, input: &Path) -> bool {
    // Opening a pipe would block, and only a regular file can be overwritten.
    let open_handle = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok()).flatten();
    let open_stdin = || is_standard_input(input).then(|| Handle::stdin().ok()).flatten();
    open_handle(output)
        .is_some_and(|handle| [open_handle(input), open_stdin()].contains(&Some(handle)))
}

/// Follows symbolic links, even to a file that does not exist yet, but not past a descriptor.
fn resolve_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..LINKS_MAX {
        match fs::read_link(&path) {
            Ok(target) if !is_descriptor(&path) => path = path.with_file_name("").join(target),
            _ => return Ok(path),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

fn is_descriptor(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|it| path.starts_with(it))
}

/// Returns whether `path` resolves to the descriptor of standard output.
pub fn is_standard_output(path: &Path) -> bool {
    let names = ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"].map(Path::new);
    resolve_links(path).is_ok_and(|path| names.contains(&&*path))
}

/// Returns whether `path` is a device, a pipe or a descriptor, which is appended to and not replaced.
pub fn is_stream(path: &Path) -> bool {
    resolve_links(path).is_ok_and(|path| is_descriptor(&path) || path.exists() && !path.is_file())
}

/// Replaces the file at `path` with what `write` writes, and returns its result. `write` must flush.
pub fn replace_file<T>(
    path: &Path,
    write: impl FnOnce(FileWriter<'_>) -> io::Result<T>,
) -> io::Result<T> {
    if is_stream(path) {
        return write(BufWriter::new(&fs::File::options().append(true).open(path)?));
    }
    let mut result = None;
    let (path, file) = create_replacement(path, |file| write(file).map(|it| result = Some(it)))?;
    file.persist(&path)?;
    Ok(result.expect("`write` succeeded"))
}

/// Fails if [`replace_file`] would fail for a missing directory or permission. Changes no file.
pub fn check_writable(path: &Path) -> io::Result<()> {
    if is_stream(path) { Ok(()) } else { create_replacement(path, |_| Ok(())).map(drop) }
}

/// Returns the file that `path` resolves to, and a complete temporary file to rename over it.
fn create_replacement(
    path: &Path,
    write: impl FnOnce(FileWriter<'_>) -> io::Result<()>,
) -> io::Result<(PathBuf, NamedTempFile)> {
    let path = resolve_links(path)?;
    let permissions = fs::metadata(&path).ok().map(|old| old.permissions());
    if permissions.as_ref().is_some_and(fs::Permissions::readonly) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only"));
    }
    let file = temporary_file::create_complete_file(path.parent().unwrap_or(&path), write)?;
    permissions.map_or(Ok(()), |permissions| file.as_file().set_permissions(permissions))?;
    Ok((path, file))
}

/// Writes `trace` to `STEM.jsonl` in `directory`, or to `STEM-N.jsonl` if that has other contents.
pub fn save_trace(directory: &Path, stem: &str, trace: &[u8]) -> io::Result<PathBuf> {
    fs::create_dir_all(directory)?;
    let mut file = temporary_file::create_complete_file(directory, |mut file| {
        file.write_all(trace).and_then(|()| file.flush())
    })?;
    let mut path = directory.join(format!("{stem}.jsonl"));
    for number in 2_u64.. {
        match file.persist_noclobber(&path) {
            Ok(_) => break,
            Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => {
                return Err(failure.error);
            }
            Err(_) if path.is_file() && fs::read(&path).is_ok_and(|old| old == trace) => break,
            Err(failure) => file = failure.file,
        }
        path = directory.join(format!("{stem}-{number}.jsonl"));
    }
    Ok(path)
}
