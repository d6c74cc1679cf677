//! `twinslot replay`.

mod discovery;
mod json;
mod report;

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::Context;
use bytesize::ByteSize;
use twinslot_harness::{ReplayOptions, ReplayResult, RerunLimits, RerunOutcome, replay};
use twinslot_model::conformance::TraceVerdict;
use twinslot_model::{Transition, Transitions};
use twinslot_trace::Escaped;

use self::json::{ReportJson, TraceJson};
use crate::options::{WaiverOptions, create_name_parser};
use crate::output::{Exit, Output, list_names, print_error, to_json};
use crate::{input, memory, signals};

#[derive(clap::Args)]
pub struct Arguments {
    /// Trace files, directories of traces, or - for standard input
    #[arg(value_name = "TRACE", required = true)]
    traces: Vec<PathBuf>,
    /// Rerun recorded traces with their fault disabled, and check only the reruns
    #[arg(long)]
    without_fault: bool,
    /// Succeed if each trace has the result in its header's `expect`, as in a regression test
    #[arg(long)]
    expected: bool,
    #[command(flatten)]
    waivers: WaiverOptions,
    /// Fail a trace that never reaches this case: A, B, C, D, D-with-pending, or another transition
    #[arg(long, value_name = "CASE", value_delimiter = ',', ignore_case = true)]
    #[arg(value_parser = create_name_parser(Transitions::all()), hide_possible_values = true)]
    require: Vec<Transition>,
    /// Fail unless at least one of the traces reaches this case
    #[arg(long, value_name = "CASE", value_delimiter = ',', ignore_case = true)]
    #[arg(value_parser = create_name_parser(Transitions::all()), hide_possible_values = true)]
    require_overall: Vec<Transition>,
    /// Time limit for searching the scenario of each recorded trace; replaces the limit on states
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    budget: Option<Duration>,
    /// Memory limit for that search, such as 8GB [default: half of the available memory]
    #[arg(long, value_name = "SIZE")]
    memory: Option<ByteSize>,
}

pub fn run_command(arguments: &Arguments) -> anyhow::Result<Output> {
    let memory_limit = memory::select_limit(arguments.memory);
    let options = ReplayOptions {
        without_fault: arguments.without_fault,
        waivers: arguments.waivers.to_waivers()?,
        limits: RerunLimits {
            budget: arguments.budget,
            memory_limit: memory_limit.unwrap_or(RerunLimits::default().memory_limit),
        },
    };
    let files: Vec<_> = arguments.traces.iter().flat_map(|it| discovery::list_traces(it)).collect();
    let mut summary = Summary::new(arguments, files.len());

    // A read or a search may block, so they run on a worker thread, and a signal ends only the wait.
    let (file_sender, file_receiver) = mpsc::channel();
    let (result_sender, result_receiver) = mpsc::sync_channel(1);
    let replay_next = move |file: anyhow::Result<PathBuf>| replay_file(&file?, options);
    let worker = thread::Builder::new().spawn(move || {
        file_receiver.into_iter().try_for_each(|file| result_sender.send(replay_next(file)).ok())
    });
    let Ok(worker) = worker else {
        files.into_iter().for_each(|file| summary.add_result(replay_next(file)));
        return Ok(summary.into_output());
    };
    let stop_requested = signals::install_stop_handler();
    files.into_iter().for_each(move |file| _ = file_sender.send(file));
    while !stop_requested.load(Relaxed) {
        match result_receiver.recv_timeout(signals::POLL_INTERVAL) {
            Ok(result) => summary.add_result(result),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                worker.join().unwrap_or_else(|payload| std::panic::resume_unwind(payload));
                break;
            }
        }
    }
    result_receiver.try_iter().for_each(|result| summary.add_result(result));
    Ok(summary.into_output())
}

/// Returns the name of `file`, and its result.
fn replay_file(file: &Path, options: ReplayOptions) -> anyhow::Result<(String, ReplayResult)> {
    let name = file.to_string_lossy().into_owned();
    let replay_source = || anyhow::Ok(replay(input::open_input(file)?, options)?);
    let replayed = replay_source().with_context(|| Escaped(&name).to_string())?;
    Ok((name, replayed))
}

/// The accumulated results of the traces.
struct Summary<'a> {
    arguments: &'a Arguments,
    texts: Vec<String>,
    json: ReportJson,
    reached: Transitions,
    exit: Exit,
}

impl<'a> Summary<'a> {
    fn new(arguments: &'a Arguments, file_count: usize) -> Self {
        Self {
            arguments,
            texts: Vec::new(),
            json: ReportJson { not_replayed: file_count, ..ReportJson::default() },
            reached: Transitions::empty(),
            exit: Exit::Success,
        }
    }

    /// One unreadable trace does not hide the verdicts of the others.
    fn add_result(&mut self, result: anyhow::Result<(String, ReplayResult)>) {
        self.json.not_replayed -= 1;
        let Arguments { expected, ref require, .. } = *self.arguments;
        let exit = match result {
            Ok((name, replayed)) => {
                let reached = replayed.coverage().reached_transitions();
                let unreached = list_unreached(require, reached);
                self.reached |= reached;
                self.texts.push(report::format_trace(&name, &replayed, expected, &unreached));
                let exit = if unreached.is_empty() {
                    select_exit(&replayed, expected)
                } else {
                    Exit::Violated
                };
                self.json.traces.push(TraceJson::from_result(name, &replayed, unreached));
                exit
            }
            Err(error) => {
                print_error(&error);
                self.json.errors.push(format!("{error:#}"));
                Exit::BadInput
            }
        };
        self.exit = self.exit.merge(exit);
    }

    fn into_output(self) -> Output {
        let Self { arguments, mut texts, mut json, reached, mut exit } = self;
        json.unreached = list_unreached(&arguments.require_overall, reached);
        if json.not_replayed > 0 {
            texts.push(format!("Interrupted. Traces not replayed: {}.\n", json.not_replayed));
            exit = exit.merge(Exit::Inconclusive);
        } else if !json.unreached.is_empty() {
            let cases = json.unreached.join(", ");
            texts.push(format!("FAILS `--require-overall`: no trace reaches {cases}.\n"));
            exit = Exit::Violated;
        }
        let text = texts.join(if arguments.expected { "" } else { "\n" });
        Output { text, json: to_json(json), exit }
    }
}

fn list_unreached(required: &[Transition], reached: Transitions) -> Vec<String> {
    list_names(required.iter().copied().collect::<Transitions>() - reached)
}

fn select_exit(replayed: &ReplayResult, checks_expectation: bool) -> Exit {
    match (replayed.verdict(), replayed.outcome()) {
        _ if checks_expectation && replayed.is_as_expected() => Exit::Success,
        (TraceVerdict::Violated, _) | (_, Some(RerunOutcome::Stalled(..))) => Exit::Violated,
        (
            TraceVerdict::Unfinished,
            Some(
                RerunOutcome::NoFailureFound(_)
                | RerunOutcome::NothingDispatched
                | RerunOutcome::FeatureUnexercised(_),
            ),
        ) => Exit::Inconclusive,
        _ if checks_expectation => Exit::Violated,
        (TraceVerdict::Unfinished, _) => Exit::Inconclusive,
        (TraceVerdict::Conforms, _) => Exit::Success,
    }
}
