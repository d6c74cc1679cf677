//! The text report of `triage`.

use std::path::Path;

use twinslot_trace::Escaped;
use twinslot_triage::{
    CAPTURE_ADVICE, CorePlacement, DecodedCore, FailureClass, GraphAnalysis, Log, RECOGNIZED_LINES,
    Reachability, Report, ReproduceError, Reproduction, WaitingTask, compare_runs,
};

use crate::shell::format_replay_command;

const LINE_WIDTH: usize = 100;
const ROWS_MAX: usize = 16;

fn format_paragraph(first_indent: &str, next_indent: &str, text: &str) -> String {
    let options = textwrap::Options::new(LINE_WIDTH)
        .initial_indent(first_indent)
        .subsequent_indent(next_indent)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&Escaped(text).to_string(), options) + "\n"
}

/// Formats up to [`ROWS_MAX`] `rows` under `title`, or returns an empty string if there are none.
fn format_section(title: &str, rows: impl IntoIterator<Item: AsRef<str>>) -> String {
    let mut rows = rows.into_iter();
    let format_row = |row: &str| format_paragraph("  ", "    ", row);
    let shown: String = rows.by_ref().take(ROWS_MAX).map(|row| format_row(row.as_ref())).collect();
    match rows.count() {
        _ if shown.is_empty() => shown,
        0 => format!("\n{title}\n{shown}"),
        count => format!("\n{title}\n{shown}  and {count} more, which --json lists\n"),
    }
}

pub fn format_reports(reports: &[(&str, Report)], logs: &[(String, Log)]) -> String {
    let mut text = String::new();
    if let [(_, report)] = reports {
        text += &format_conclusion(report);
        text += &format_details(report);
    } else {
        text += &format!("{} runs:\n", reports.len());
        for (number, (_, report)) in (1..).zip(reports) {
            text += &format_paragraph(
                &format!("  {number}. "),
                "     ",
                &format!("{}: {}", report.class, report.conclusion[0]),
            );
        }
        let comparison = compare_runs(&Vec::from_iter(reports.iter().map(|(_, report)| report)));
        text += &format_section("Across the runs", comparison.map(|it| it.to_string()));
        for (number, (file, report)) in (1..).zip(reports) {
            text += &format!(
                "\n=== Run {number}, in {} ===\n{}{}",
                Escaped(file),
                format_conclusion(report),
                format_details(report)
            );
        }
    }
    let notes = logs.iter().flat_map(|(file, log)| {
        let completed = format!("{file}: runs that completed: {}.", log.completed_run_count);
        let omitted = format!(
            "{file}: {} more failed runs are omitted, over the limit of {}.",
            log.omitted_run_count,
            Log::RUNS_MAX
        );
        [
            (log.completed_run_count > 0).then_some(completed),
            (log.omitted_run_count > 0).then_some(omitted),
        ]
    });
    text += &format_section("Other runs", notes.flatten());
    if reports.iter().any(|(_, report)| report.class == FailureClass::NoRuntimeEvidence) {
        text += &format_section("Recognized lines", [RECOGNIZED_LINES]);
        text += &format_section("To capture more", [CAPTURE_ADVICE]);
    }
    text
}

fn format_conclusion(report: &Report) -> String {
    let mut summary = format!("Class: {}.", report.class);
    let cause = report.candidates.first();
    summary.extend(cause.map(|cause| format!(" Most likely cause: {}.", cause.category)));
    report.conclusion.iter().chain([&summary]).map(|line| format_paragraph("", "", line)).collect()
}

fn format_details(report: &Report) -> String {
    let mut text = String::new();
    if !report.evidence.is_empty() {
        text += "\nEvidence\n";
    }
    for excerpt in &report.evidence {
        let lines = if excerpt.last_line > excerpt.line {
            format!("lines {}-{}", excerpt.line, excerpt.last_line)
        } else {
            format!("line {}", excerpt.line)
        };
        text += &format!("  {lines}: {}\n", Escaped(&excerpt.text));
    }
    let tasks = report.tasks.iter().map(|task| {
        format!("task {} is ring {}, local {}: {}", task.id, task.ring, task.local_id, task.state)
    });
    text += &format_section("Tasks", tasks);
    text += &format_section("Cores", report.cores.iter().map(format_core));
    text.extend(report.graph.as_ref().map(format_graph_analysis));
    text += &format_section("Contradictory values", &report.inconsistencies);
    let is_stall = report.class.shows_live_tasks();
    text += &format_section(
        "Between rounds",
        (is_stall || report.trend.round_count > 0).then_some(&report.trend.reason),
    );
    if !report.candidates.is_empty() {
        text += "\nCauses, most likely first\n";
    }
    for (rank, candidate) in (1..).zip(&report.candidates) {
        text += &format_paragraph(
            &format!("  {rank}. "),
            "     ",
            &format!("{}: {}", candidate.category, candidate.reason),
        );
        text += &format_paragraph("     Next: ", "     ", candidate.next_step);
    }
    text += &format_section("Ruled out", &report.ruled_out);
    let verdict = match report.model.verdict {
        Reachability::Reachable => "The correct protocol can reach this state.",
        Reachability::Unreachable => "The correct protocol cannot stall in this state.",
        Reachability::OutsideTheModel => "This is outside the model.",
        Reachability::Undecided if report.model.faults.is_empty() => return text,
        Reachability::Undecided => "Undecided.",
    };
    let faults = &report.model.faults;
    let faults = (!faults.is_empty())
        .then(|| format!("Faults that produce such lines: {}.", faults.join(", ")));
    text + &format_section(
        "Model assessment",
        [format!("{verdict} {}", report.model.reason)].into_iter().chain(faults),
    )
}

fn format_placement(placement: &CorePlacement) -> String {
    let CorePlacement { assumed_machine, cluster, position, scheduler } = placement;
    let mut text = format!("{position} of cluster {cluster}");
    text.extend(scheduler.map(|scheduler| format!(", scheduler {scheduler}")));
    text.extend(assumed_machine.map(|machine| format!(" if this is a full {machine}")));
    text
}

fn format_core(core: &DecodedCore) -> String {
    let placements: Vec<_> = core.placements.iter().map(format_placement).collect();
    let location = if placements.is_empty() {
        "on no machine that is shown or assumed".into()
    } else {
        placements.join("; ")
    };
    let state = core.state.as_ref().map(|state| format!(": it {state}")).unwrap_or_default();
    format!("core {} is {location}{state}", core.id)
}

fn format_graph_analysis(analysis: &GraphAnalysis) -> String {
    let matched = analysis.tasks.iter().map(|task| {
        format!(
            "task {} is `{}`{}",
            task.id,
            task.name,
            if task.is_matched_by_index { ", matched by its index" } else { "" }
        )
    });
    let unknown = analysis
        .unknown_ids
        .iter()
        .map(|id| format!("task {id} is not in the graph; check that the graph is from this run"));
    let is_empty = analysis.tasks.is_empty() && analysis.unknown_ids.is_empty();
    let placeholder = is_empty.then(|| "The log names no task to look up.".to_owned());
    let roots = analysis.roots.iter().map(|root| {
        let blocked =
            root.blocked_count.map(|count| format!("; blocked tasks: {count}")).unwrap_or_default();
        format!("`{}` is {}{blocked}", root.name, root.state)
    });
    format_section("In the graph", unknown.chain(matched).chain(placeholder))
        + &format_section("Root blockers", roots)
        + &format_section(
            &format!("Waiting tasks ({} known)", analysis.waiting_count),
            analysis.waiting.iter().map(format_waiting_task),
        )
}

fn format_waiting_task(WaitingTask { name, waits_for, may_wait_for }: &WaitingTask) -> String {
    let format_names = |names: &[String]| {
        let shown: Vec<_> = names.iter().take(8).map(|name| format!("`{name}`")).collect();
        let omitted_count = names.len() - shown.len();
        shown.join(", ")
            + &if omitted_count > 0 { format!(" and {omitted_count} more") } else { String::new() }
    };
    match (waits_for.is_empty(), may_wait_for.is_empty()) {
        (true, true) => format!("`{name}` waits, but has no producer in the graph"),
        (true, false) => format!(
            "`{name}` waits for some of {}, none of which the log shows as live",
            format_names(may_wait_for)
        ),
        (false, true) => format!("`{name}` waits for {}", format_names(waits_for)),
        (false, false) => format!(
            "`{name}` waits for {}, and possibly for {}",
            format_names(waits_for),
            format_names(may_wait_for)
        ),
    }
}

pub fn format_reproduction(
    reproduction: &Reproduction,
    number: Option<usize>,
    trace: &Path,
) -> String {
    let fault = reproduction
        .fault
        .map(|fault| format!(" The fault `{fault}` is enabled."))
        .unwrap_or_default();
    let claim = if reproduction.mismatches.is_empty() {
        "This run is consistent with the log, but does not prove the cause"
    } else {
        "This is the closest run found, but it does not match the log"
    };
    let rows = [
        format!("Wrote {}. {claim}.", trace.display()),
        format!("In this run, {}.{fault} The implementation reports:", reproduction.cause),
    ];
    let title =
        number.map_or("Reproduction".into(), |number| format!("Reproduction of run {number}"));
    let timeout = reproduction.stall.timeout_exit(twinslot_trace::Stall::ITERATIONS_TO_TIMEOUT);
    let counters = timeout.find("sub_class").map_or(&*timeout, |index| &timeout[index..]);
    let matched = if reproduction.mismatches.is_empty() {
        "  Every count, task and core of the log is matched.\n"
    } else {
        ""
    };
    format!(
        "{}    {counters}{matched}{}\nTo replay it: {}\n",
        format_section(&title, rows),
        format_section("Not matched", &reproduction.mismatches),
        format_replay_command(trace),
    )
}

pub fn format_reproduction_error(reason: &ReproduceError, capture: Option<&str>) -> String {
    let message = format!("No trace is written, because {reason}.");
    format_section("Reproduction", [&*message].into_iter().chain(capture))
}
