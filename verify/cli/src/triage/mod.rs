//! `twinslot triage`.

mod text;

use std::io::Write;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use serde::Serialize;
use twinslot_triage::{
    CAPTURE_ADVICE, FailureClass, GraphIndex, Log, LogError, RECOGNIZED_LINES, Report,
    ReproduceError, Reproduction, Run, reproduce_first,
};

use crate::input::{self, is_standard_input};
use crate::output::{Exit, Output, to_json};
use crate::{graph_file, output_file};

#[derive(clap::Args)]
pub struct Arguments {
    /// Log files or log fragments, or - for standard input
    #[arg(value_name = "LOG", required = true)]
    logs: Vec<PathBuf>,
    /// The run's graph, to name the stuck tasks and find the root blockers
    #[arg(long, value_name = "FILE")]
    graph: Option<PathBuf>,
    /// Write the trace of a run of the implementation that stalls with the log's values
    #[arg(long, value_name = "TRACE", value_parser = output_file::create_path_parser())]
    reproduce: Option<PathBuf>,
    /// Which report to reproduce, counting from 1 [default: the first that is reproducible]
    #[arg(long, value_name = "N", requires = "reproduce")]
    report: Option<NonZeroUsize>,
}

#[derive(Serialize)]
struct ReportJson<'a> {
    reports: Vec<RunJson<'a>>,
    logs: Vec<LogJson<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    looked_for: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    capture: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reproduction: Option<ReproductionJson>,
}

#[derive(Serialize)]
struct RunJson<'a> {
    file: &'a str,
    #[serde(flatten)]
    report: Report,
}

#[derive(Serialize)]
struct LogJson<'a> {
    file: &'a str,
    lines: u64,
    completed_runs: u64,
    omitted_runs: u64,
}

#[derive(Serialize)]
#[serde(untagged)]
enum ReproductionJson {
    Written {
        trace: String,
        report: usize,
        cause: &'static str,
        fault: Option<&'static str>,
        unmatched: Vec<String>,
    },
    /// `trace` is serialized as `null`.
    Unavailable { trace: (), why: String, capture: Option<&'static str> },
}

pub fn run_command(arguments: &Arguments) -> anyhow::Result<Output> {
    let inputs = arguments.logs.iter().chain(&arguments.graph);
    ensure!(
        inputs.filter(|path| is_standard_input(path)).count() <= 1,
        "standard input can be read only once, but `-` is given more than once"
    );
    let graph = arguments.graph.as_deref().map(read_graph).transpose()?;
    let logs = arguments.logs.iter().map(|path| Ok((describe_input(path), read_log(path)?)));
    let logs = logs.collect::<anyhow::Result<Vec<_>>>()?;
    let runs = logs.iter().flat_map(|(file, log)| log.runs.iter().map(move |run| (&**file, run)));
    let reports: Vec<_> =
        runs.clone().map(|(file, run)| (file, Report::from_run(run, graph.as_ref()))).collect();

    let is_diagnosed =
        reports.iter().any(|(_, report)| report.class != FailureClass::NoRuntimeEvidence);
    let mut text = text::format_reports(&reports, &logs);
    let runs: Vec<_> = runs.map(|(_, run)| run).collect();
    let reproduction = (arguments.reproduce.as_ref())
        .map(|path| write_reproduction(&runs, arguments.report, path, &mut text))
        .transpose()?;
    let is_conclusive = is_diagnosed
        && reproduction.as_ref().is_none_or(
            |it| matches!(it, ReproductionJson::Written { unmatched, .. } if unmatched.is_empty()),
        );
    let logs = logs.iter().map(|(file, log)| LogJson {
        file,
        lines: log.line_count,
        completed_runs: log.completed_run_count,
        omitted_runs: log.omitted_run_count,
    });
    let json = to_json(ReportJson {
        reports: reports.into_iter().map(|(file, report)| RunJson { file, report }).collect(),
        logs: logs.collect(),
        looked_for: (!is_diagnosed).then_some(RECOGNIZED_LINES),
        capture: (!is_diagnosed).then_some(CAPTURE_ADVICE),
        reproduction,
    });
    Ok(Output { text, json, exit: if is_conclusive { Exit::Success } else { Exit::Inconclusive } })
}

fn describe_input(path: &Path) -> String {
    if is_standard_input(path) { "standard input".into() } else { path.display().to_string() }
}

fn read_log(path: &Path) -> anyhow::Result<Log> {
    let log = input::open_input(path).map_err(Into::into).and_then(Log::read);
    // For a regular file, a hint with its type follows. A pipe cannot be reread for that hint.
    if path.is_file() && matches!(log, Err(LogError::Trace | LogError::Graph)) {
        bail!("{}: this is not a log", describe_input(path));
    }
    log.with_context(|| describe_input(path))
}

fn read_graph(path: &Path) -> anyhow::Result<GraphIndex> {
    GraphIndex::new(&graph_file::read_graph(path, &[])?).with_context(|| describe_input(path))
}

/// Reproduces the run with `report_number`, or else the first reproducible one. Writes its trace to
/// `path`, and appends the result to `text`.
fn write_reproduction(
    runs: &[&Run],
    report_number: Option<NonZeroUsize>,
    path: &Path,
    text: &mut String,
) -> anyhow::Result<ReproductionJson> {
    let run_count = runs.len();
    let Range { start, end } = report_number.map_or(0..run_count, |it| it.get() - 1..it.get());
    ensure!(end <= run_count, "--report {end}: the last report is number {run_count}");
    let (report, reproduction) = match reproduce_first(&runs[start..end]) {
        Ok((index, reproduction)) => (start + index + 1, reproduction),
        Err(reason) => {
            let capture = (reason == ReproduceError::NoTargetState).then_some(CAPTURE_ADVICE);
            *text += &text::format_reproduction_error(&reason, capture);
            let why = reason.to_string();
            return Ok(ReproductionJson::Unavailable { trace: (), why, capture });
        }
    };
    output_file::replace_file(path, |mut file| {
        file.write_all(&reproduction.trace).and_then(|()| file.flush())
    })
    .with_context(|| path.display().to_string())?;
    *text += &text::format_reproduction(&reproduction, (run_count > 1).then_some(report), path);
    let Reproduction { cause, fault, mismatches: unmatched, .. } = reproduction;
    let trace = path.to_string_lossy().into();
    Ok(ReproductionJson::Written { trace, report, cause, fault, unmatched })
}
