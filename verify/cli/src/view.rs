//! `twinslot view`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Context;
use indicatif::HumanCount;
use serde::Serialize;
use twinslot_model::conformance::UnfinishedReason;
use twinslot_trace::{ReadError, Reader};
use twinslot_view::{TraceSummary, build_page, write_perfetto};

use crate::options::WaiverOptions;
use crate::output::{Exit, Output, escape_path, to_json};
use crate::{input, output_file};

#[derive(clap::Args)]
pub struct Arguments {
    /// A trace file, or - for standard input
    trace: PathBuf,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE", value_parser = output_file::create_path_parser())]
    output: PathBuf,
    /// Write trace-event JSON for Perfetto instead of the page; accepts a trace of any length
    #[arg(long)]
    perfetto: bool,
    #[command(flatten)]
    waivers: WaiverOptions,
}

#[derive(Serialize)]
struct ReportJson {
    file: String,
    output: String,
    format: &'static str,
    events: u64,
    verdict: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    waived: BTreeMap<String, u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    truncation: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    property: Option<String>,
}

pub fn run_command(arguments: &Arguments) -> anyhow::Result<Output> {
    let summary = write_output(arguments)?;
    let text = format_report(arguments, &summary);
    let has_no_task =
        summary.event_count == 0 || summary.unfinished_reason == Some(UnfinishedReason::NoTask);
    let json = to_json(ReportJson {
        file: arguments.trace.to_string_lossy().into(),
        output: arguments.output.to_string_lossy().into(),
        format: if arguments.perfetto { "perfetto" } else { "html" },
        events: summary.event_count,
        verdict: summary.verdict,
        waived: summary.waived,
        truncation: summary.truncation,
        line: summary.violation.as_ref().map(|violation| violation.line),
        property: summary.violation.map(|violation| violation.property),
    });
    Ok(Output { text, json, exit: if has_no_task { Exit::Inconclusive } else { Exit::Success } })
}

/// Checks the trace, and writes the page or the Perfetto file.
fn write_output(arguments: &Arguments) -> anyhow::Result<TraceSummary> {
    let Arguments { trace, output, .. } = arguments;
    let waivers = arguments.waivers.to_waivers()?;
    let source = input::open_input(trace).context(escape_path(trace))?;
    let reader = Reader::new(source).context(escape_path(trace))?;
    // The page may be shared, so its title omits the directory of the trace.
    let title = escape_path(Path::new(trace.file_name().unwrap_or_default()));
    if !arguments.perfetto {
        let page = build_page(title, reader, waivers).context(escape_path(trace))?;
        output_file::replace_file(output, |file| page.write(file)).context(escape_path(output))?;
        return Ok(page.summary);
    }
    let result =
        output_file::replace_file(output, |file| write_perfetto(&title, reader, waivers, file));
    result.map_err(|error| match error.downcast::<ReadError>() {
        Ok(read_error) => anyhow::Error::new(read_error).context(escape_path(trace)),
        Err(write_error) => anyhow::Error::new(write_error).context(escape_path(output)),
    })
}

fn format_report(arguments: &Arguments, summary: &TraceSummary) -> String {
    let empty_note = (summary.event_count == 0).then(|| "The trace has no events to draw.".into());
    let notes = summary.describe_waivers().chain(summary.truncation.clone().or(empty_note));
    format!(
        "{}: {}\n{}  Events: {}. Wrote {}; open it in {}.\n",
        escape_path(&arguments.trace),
        summary.headline,
        String::from_iter(notes.map(|note| format!("  {note}\n"))),
        HumanCount(summary.event_count),
        escape_path(&arguments.output),
        if arguments.perfetto { "Perfetto" } else { "a browser" }
    )
}
