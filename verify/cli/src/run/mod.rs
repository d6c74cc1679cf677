//! `twinslot run`.

mod recording;

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use indicatif::HumanCount;
use serde::Serialize;
use strum::IntoEnumIterator;
use twinslot_runner::{RunOptions, Runner};
use twinslot_runtime::{Populations, RunError};
use twinslot_trace::{Queue, Setting};

use self::recording::{RunFailure, print_stall_round, run_interruptibly};
use crate::options::{Preset, parse_setting};
use crate::output::{Exit, Output, print_warning, to_json};
use crate::{graph_file, output_file, shell};

#[derive(clap::Args)]
pub struct Arguments {
    /// A graph file: twinslot's native format, an edge list, or a deps.json
    graph: PathBuf,
    /// The machine
    #[arg(long, value_name = "NAME", default_value = "host")]
    machine: Preset,
    /// Maximum number of threads that run schedulers and their cores; sync-start parts use additional threads [default: one for each processor]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroU32>,
    /// Override a machine setting, such as on_full=fail; may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = parse_setting)]
    settings: Vec<Setting>,
    /// Time this many runs, and report the median
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroU32,
    /// Submit the tasks one by one during the timed run, instead of prebuilding the graph; a --set
    /// of the rings or their release implies it
    #[arg(long)]
    streamed: bool,
    /// Make one additional run, streamed and untimed, and write its trace to this file, even if it hangs or is interrupted
    #[arg(long, value_name = "TRACE", value_parser = output_file::create_path_parser())]
    record: Option<PathBuf>,
    /// Fail a run that makes no progress for this long, such as 30s
    #[arg(long, value_name = "TIME", value_parser = parse_positive_duration)]
    timeout: Option<Duration>,
    /// Interval between rounds of STALL lines while the run makes no progress
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = parse_positive_duration)]
    stall_every: Duration,
}

#[derive(Serialize)]
struct ReportJson {
    #[serde(flatten)]
    result: ResultJson,
    #[serde(skip_serializing_if = "Option::is_none")]
    trace: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum ResultJson {
    Completed {
        completed: usize,
        skipped: usize,
        threads: NonZeroU32,
        ns_per_task: f64,
        #[serde(skip_serializing_if = "Option::is_none")]
        peak: Option<BTreeMap<String, u64>>,
    },
    Failed {
        error: String,
    },
}

fn parse_positive_duration(text: &str) -> anyhow::Result<Duration> {
    let duration = humantime::parse_duration(text)?;
    (!duration.is_zero()).then_some(duration).context("the duration must be greater than 0")
}

pub fn run_command(arguments: &Arguments) -> anyhow::Result<Output> {
    let runner = create_runner(arguments)?;
    let timed_runner = Arc::clone(&runner);
    let measure_time = || timed_runner.measure_median_time(print_stall_round);
    let (mut peaks, mut recording_note) = (None, String::new());
    let median_time = match &arguments.record {
        None => measure_time().map_err(RunFailure::Runtime),
        Some(trace) => match recording::record_trace(&runner, trace)? {
            Ok(recorded_peaks) => {
                peaks = Some(recorded_peaks);
                recording_note += "This result is from a timed run. The trace is of an earlier run, which completed.\n";
                run_interruptibly(measure_time, || ())
            }
            Err(failure) => {
                let command = shell::format_replay_command(trace);
                recording_note = format!("The trace was saved:\n  {command}\n");
                Err(failure)
            }
        },
    };
    let report_failure =
        |headline: String, error| (headline + "\n" + &recording_note, ResultJson::Failed { error });
    let ((text, result), exit) = match median_time {
        Ok(time) => (report_completion(&runner, time, peaks), Exit::Success),
        // A failure to start a thread is independent of the graph, so it is not a verdict.
        Err(RunFailure::ThreadSpawn(error)) => bail!("cannot start 1 more thread: {error}"),
        Err(RunFailure::Runtime(error @ RunError::ThreadSpawn(_))) => bail!(error),
        Err(RunFailure::Runtime(error)) => {
            (report_failure(format!("failed: {error}"), error.to_string()), Exit::Violated)
        }
        Err(RunFailure::Interrupted) => {
            (report_failure("interrupted".into(), "interrupted".into()), Exit::Inconclusive)
        }
    };
    let trace = arguments.record.as_ref().map(|path| path.to_string_lossy().into());
    Ok(Output { text, json: to_json(ReportJson { result, trace }), exit })
}

/// Loads the graph, and warns of each queue that may overflow.
fn create_runner(arguments: &Arguments) -> anyhow::Result<Arc<Runner>> {
    let machine = arguments.machine.to_machine(arguments.threads);
    let graph = graph_file::read_runnable_graph(&arguments.graph, machine, &arguments.settings)?;
    let slot_count = graph.machine().queue_slots;
    let options = RunOptions {
        max_thread_count: arguments.threads,
        run_count: arguments.repeat,
        is_streamed: arguments.streamed,
        timeout: arguments.timeout,
        stall_interval: arguments.stall_every,
    };
    let runner = Runner::new(graph, options)?;
    for (queue, population) in runner.list_overflow_risks() {
        print_warning(format_args!(
            "{population} tasks can reach queue `{queue}`, over its limit of {slot_count} slots; \
             with on_full=fail the run may end in error 104"
        ));
    }
    Ok(runner)
}

fn report_completion(
    runner: &Runner,
    median_time: Duration,
    peaks: Option<Populations>,
) -> (String, ResultJson) {
    let (completed, skipped) = (runner.graph().task_count(), runner.graph().count_skipped_tasks());
    let threads = runner.get_thread_count();
    let ns_per_task = median_time.as_nanos() as f64 / completed as f64;
    let mut text = format!(
        "Tasks completed: {}. Time per task: {ns_per_task:.1} ns. Scheduler threads: {threads}.\n",
        HumanCount(completed as u64)
    );
    if skipped > 0 {
        text += &format!("Skipped by a false predicate: {}.\n", HumanCount(skipped as u64));
    }
    let peaks = peaks.map(|peaks| Queue::iter().map(|queue| queue.to_string()).zip(peaks));
    if let Some(peaks) = peaks.clone() {
        let used_queues: Vec<_> = peaks
            .filter(|&(_, peak)| peak > 0)
            .map(|(queue, peak)| format!("`{queue}` {}", HumanCount(peak)))
            .collect();
        text += &format!("Peak queue occupancy: {}.\n", used_queues.join(", "));
    }
    let peak = peaks.map(Iterator::collect);
    (text, ResultJson::Completed { completed, skipped, threads, ns_per_task, peak })
}
