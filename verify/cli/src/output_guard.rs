//! Rejects, before a command starts, an output file that cannot be written or must not be replaced.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::ArgMatches;
use serde::de::IgnoredAny;

use crate::file_type::{self, read_head_and_tail};
use crate::output_file;

/// The file format that an output option writes.
#[derive(Clone, Copy)]
enum Format {
    Trace,
    Page,
    Perfetto,
}

/// An output file on the command line.
pub struct OutputArgument<'a> {
    pub path: &'a Path,
    option: &'static str,
    format: Format,
}

/// Returns the output files among the `arguments` of a command.
pub fn list_outputs(arguments: &ArgMatches) -> impl Iterator<Item = OutputArgument<'_>> {
    let is_perfetto = matches!(arguments.try_get_one("perfetto"), Ok(Some(true)));
    let options = [
        ("output", if is_perfetto { Format::Perfetto } else { Format::Page }),
        ("record", Format::Trace),
        ("reproduce", Format::Trace),
    ];
    options.into_iter().filter_map(|(option, format)| {
        let path = arguments.try_get_one::<PathBuf>(option).ok()??;
        Some(OutputArgument { path, option, format })
    })
}

/// Fails if an output is one of the inputs, is a non-empty file of another format, or is unwritable.
pub fn check_outputs(arguments: &ArgMatches) -> anyhow::Result<()> {
    for OutputArgument { path, option, format } in list_outputs(arguments) {
        let name = path.display();
        ensure!(
            !file_type::list_inputs(arguments)
                .any(|input| output_file::would_overwrite(path, input)),
            "{name}: --{option} would overwrite an input; choose another file"
        );
        ensure!(!path.is_dir(), "{name}: --{option} takes a file, but this is a directory");
        if path.is_file() && !output_file::is_stream(path) {
            let is_replaceable = format.can_replace(path).with_context(|| {
                format!("{name}: cannot read the file that --{option} would replace")
            })?;
            ensure!(
                is_replaceable,
                "{name}: --{option} would replace a file that is not {}; choose another file, or \
                 delete this one",
                format.get_description()
            );
        }
        output_file::check_writable(path).with_context(|| format!("cannot write {name}"))?;
    }
    Ok(())
}

impl Format {
    fn get_description(self) -> &'static str {
        match self {
            Self::Trace => "a trace",
            Self::Page => "a page written by `twinslot view`",
            Self::Perfetto => "a Perfetto file written by `twinslot view`",
        }
    }

    /// Returns whether the regular file at `path` is empty or has this format.
    fn can_replace(self, path: &Path) -> io::Result<bool> {
        Ok(path.metadata()?.len() == 0
            || match self {
                Self::Trace => starts_with_trace_header(path)?,
                Self::Page => twinslot_view::is_page(&read_head_and_tail(path)?),
                Self::Perfetto => twinslot_view::is_perfetto_file(&read_head_and_tail(path)?),
            })
    }
}

/// Checks only the keys that every header has, so that a malformed trace can be replaced too.
fn starts_with_trace_header(path: &Path) -> io::Result<bool> {
    type HeaderKeys = HashMap<String, IgnoredAny>;
    /// A recording's header holds its scenario and schedule, so it can be long.
    const HEADER_BYTES_MAX: u64 = 64 << 20;
    let reader = io::BufReader::new(File::open(path)?.take(HEADER_BYTES_MAX));
    let header = serde_json::Deserializer::from_reader(reader).into_iter::<HeaderKeys>().next();
    // A graph may record the machine that it is meant for, with the same keys.
    Ok(header.and_then(Result::ok).is_some_and(|keys| {
        ["twinslot", "clusters", "schedulers"].iter().all(|&key| keys.contains_key(key))
            && !keys.contains_key("tasks")
    }))
}
