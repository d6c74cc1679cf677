//! The summary at the start of a report.

use crate::class::FailureClass::{self, *};
use crate::codes;
use crate::format::{format_count, format_list};
use crate::ids::describe_task;
use crate::run::{Indicator, ResourceUsage, Run, TaskCounts};

/// Returns the headline, followed by the task counts, resource usage and error codes if logged.
pub(crate) fn summarize_run(run: &Run, class: FailureClass) -> Vec<String> {
    let details =
        [describe_counts(run), describe_usage(run), describe_codes(run)].into_iter().flatten();
    [describe_failure(run, class)].into_iter().chain(details).collect()
}

fn describe_failure(run: &Run, class: FailureClass) -> String {
    let is_complete = run.is_complete();
    let resource =
        run.usage.resource.map_or("a ring or a pool".into(), |resource| format!("the {resource}"));
    let headline = match class {
        NotAHang => "The run did not hang: it was aborted with an error.".into(),
        CoreFault => {
            let core = run.faulted_core.map(|core| format!(" (core {core} in the driver's numbering, which differs from the runtime's)"));
            format!("A core raised a hardware exception{}. A later timeout is a consequence of it.", core.unwrap_or_default())
        }
        FinNotRetired => format!(
            "In two rounds, a finished task was not collected from {}.",
            format_list("core", run.list_missed_fins().map(|(id, _)| id))
        ),
        RunningNotFinished => describe_running(run),
        ReadyNotRunning if run.get_counts().running.is_none() && run.timeout.sub_class.is_none() => {
            "A task has its fan-in met and is not running. The log does not show whether other tasks are running.".into()
        }
        ReadyNotRunning => "No task is running, although at least one has its fan-in met.".into(),
        ReadyOrRunning => "A task has its fan-in met and has not completed. The legacy format also prints running tasks as ready, so it may be running.".into(),
        WaitOnly => "Every live task in the log is waiting for a producer.".into(),
        RequestCannotFit if run.has_any(Indicator::OpenScope) || run.get_error_code() == Some(1) => {
            "The orchestrator is blocked on capacity that only the end of its own open scope can free.".into()
        }
        RequestCannotFit => format!("A request does not fit {resource}, however long the orchestrator waits."),
        ReclaimBlocked if run.has_any(Indicator::FixedCapacity) => format!("The graph does not fit {resource}, which this runtime does not reuse."),
        ReclaimBlocked => format!("Submission stopped because {resource} is full and is not being freed."),
        QueueOverflow => "The number of ready tasks can exceed the capacity of a ready queue.".into(),
        TensorWaitTimeout => format!(
            "The orchestrator timed out waiting for {}, which is not necessarily the cause of the stall.",
            run.awaited_task.map_or("a tensor".into(), describe_task)
        ),
        TimeoutNoState if run.has_timed_out() => "The schedulers timed out, and the log shows no live task.".into(),
        TimeoutNoState => "The schedulers stalled or were shut down, and the log shows no live task.".into(),
        BackpressureOnly if is_complete => "The orchestrator blocked on a full resource, and the run then completed.".into(),
        BackpressureOnly => "The orchestrator blocked on a full resource. This is back-pressure: the runtime logged no failure.".into(),
        NoRuntimeEvidence if is_complete => "The runtime logged that every task completed, and logged no failure.".into(),
        NoRuntimeEvidence if run.has_any(Indicator::Driver | Indicator::TrapMessage) => {
            "No diagnosis: the log has driver errors, but no failure from the runtime.".into()
        }
        NoRuntimeEvidence => "No diagnosis: the log has no stall or failure from the runtime.".into(),
    };
    if class.shows_live_tasks() && !run.has_failed() {
        headline + " The log has no timeout, so the run may have continued."
    } else {
        headline
    }
}

fn describe_running(run: &Run) -> String {
    let cores_by_task = run.map_tasks_to_cores();
    let first = run.timeout.task.or(cores_by_task.keys().next().copied());
    let cores = first.map_or_else(|| run.list_stuck_cores(), |task| cores_by_task[&task].clone());
    let location = if cores.is_empty() { "a core".into() } else { format_list("core", &cores) };
    let running = run.get_counts().running.unwrap_or(0).max(cores_by_task.len() as u64);
    let unfinished = format!("{running} tasks are on cores and have not finished");
    match first.map(describe_task) {
        Some(task) if running > 1 => format!("{unfinished}, including {task} on {location}."),
        Some(task) => format!("The schedulers are waiting for {task} to finish on {location}."),
        None if running > 1 && !cores.is_empty() => {
            format!("{unfinished}, including one on {location}.")
        }
        None if running > 1 => format!("{unfinished}. Their ids are not logged."),
        None => format!("A task is on {location} and has not finished. Its id is not logged."),
    }
}

fn describe_counts(run: &Run) -> Option<String> {
    let TaskCounts { completed, total, running, ready, waiting } = run.get_counts();
    let is_from_progress = run.timeout.counts.or(run.state.counts).completed.is_none();
    let completed = completed.map(|completed| {
        let prefix = if is_from_progress && Some(completed) != total { "at least " } else { "" };
        match total.filter(|&total| total >= completed) {
            Some(total) => format!("{prefix}{completed} of {total} completed"),
            None => format!("{prefix}{completed} completed"),
        }
    });
    let live = if run.counts_running_as_ready() {
        [(None, "running"), (ready, "ready or running"), (waiting, "waiting")]
    } else {
        [(running, "running"), (ready, "ready"), (waiting, "waiting")]
    };
    let live = live.into_iter().filter_map(|(count, state)| Some(format!("{} {state}", count?)));
    let parts: Vec<_> = completed.into_iter().chain(live).collect();
    let is_unsealed = run.timeout.is_sealed == Some(false);
    let unsealed = if is_unsealed { " The orchestrator had not finished." } else { "" };
    (!parts.is_empty()).then(|| format!("Tasks: {}.{unsealed}", parts.join(", ")))
}

fn describe_usage(run: &Run) -> Option<String> {
    let ResourceUsage { ring, oldest, live, window, requested, heap_bytes, pool, .. } = run.usage;
    let parts = [
        live.map(|live| {
            format!("{} live", format_count(live.into(), "task"))
                + &window.map(|window| format!(" in {window} slots")).unwrap_or_default()
        }),
        oldest.filter(|_| live != Some(0)).map(|local| match ring {
            Some(ring) => {
                format!("the oldest is {}", describe_task(u64::from(ring) << 32 | u64::from(local)))
            }
            None => format!("the oldest has the local id {local}"),
        }),
        pool.map(|(used, size)| format!("{used} of {size} pool entries used")),
        heap_bytes.map(|bytes| format!("a heap of {bytes} bytes")),
        requested.map(|bytes| format!("{bytes} bytes requested")),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    (!parts.is_empty() && run.has_any(Indicator::Exhausted | Indicator::Blocked))
        .then(|| format!("Resource usage: {}.", parts.join("; ")))
}

fn describe_codes(run: &Run) -> Option<String> {
    let runtime = [run.orchestrator_code, run.scheduler_code].into_iter().flatten();
    let runtime = runtime.map(|code| {
        format!("Code {code}: {}.", codes::describe_runtime_code(code).unwrap_or("unknown code"))
    });
    let has_no_runtime_code = run.get_error_code().is_none();
    let driver = run.driver_codes.iter().filter(|_| has_no_runtime_code);
    let driver = driver.filter_map(|&code| {
        Some(format!("Driver code {code}: {}.", codes::describe_driver_code(code)?))
    });
    let sentences: Vec<_> = runtime.chain(driver).collect();
    (!sentences.is_empty()).then(|| sentences.join(" "))
}
