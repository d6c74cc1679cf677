//! Splits the statements of a log into runs. Lines have no run id, so a new run starts at the first
//! statement that cannot belong to the current one.

use std::collections::VecDeque;
use std::mem::take;

use enumset::EnumSet;

use super::fields::{Fields, find_text_after, parse_number_after};
use super::markers::{Marker, Markers};
use super::rounds::{RoundBuilder, RoundEntry};
use super::statement::Statement;
use super::{dump, errors};
use crate::log::Log;
use crate::run::Indicator::*;
use crate::run::{Indicator, ResourceUsage, Round, Run, TaskCounts, TimeoutSummary, values_differ};

/// The number of buffered dispatch lines: at least twice the slot count of any accelerator.
const DISPATCHES_MAX: usize = 512;
const EXCERPTS_MAX: usize = 32;

/// The events of the current run that occur at most once in a run, or that order its phases.
#[derive(Default)]
struct RunEvents {
    markers: Markers,
    label: Option<u32>,
    /// The thread of each timeout line, if the line has one.
    timeouts: Vec<Option<u32>>,
    timeout_iterations: Option<u64>,
    has_host_codes: bool,
    /// The host's error codes follow the device's lines, so they end the run.
    host_ended: bool,
    /// The host's lines precede the device's progress lines, so they do not end the run.
    host_is_above: bool,
    /// The run returned an error that is raised immediately.
    is_aborted: bool,
    /// The runtime's code in the host's exception.
    raised_code: Option<i32>,
    has_fatal_banner: bool,
    /// The markers of each of the run's excerpts.
    excerpt_markers: Vec<Markers>,
}

impl RunEvents {
    fn has_device_failure(&self) -> bool {
        !self.timeouts.is_empty() || self.has_fatal_banner || self.markers.contains(Marker::Fatal)
    }

    fn has_returned(&self) -> bool {
        self.has_host_codes || self.markers.contains(Marker::Raised)
    }

    fn has_shut_down(&self) -> bool {
        !self.markers.is_disjoint(Marker::Shutdown | Marker::Snapshot)
            || self.has_returned() && !self.host_is_above
    }

    fn has_device_lines(&self) -> bool {
        self.has_device_failure()
            || !self.markers.is_disjoint(Marker::Progress | Marker::FatalExit | Marker::Finished)
    }
}

/// Builds a [`Log`] from a stream of statements.
#[derive(Default)]
pub(super) struct RunSplitter {
    log: Log,
    run: Run,
    events: RunEvents,
    round: Option<RoundBuilder>,
    /// A timeout line after the shutdown. It starts a new run only if its own shutdown follows.
    late_timeout: Option<Statement>,
    /// The most recent dispatch lines with their line numbers. They are parsed lazily, because a
    /// log can have millions and few are relevant.
    dispatches: VecDeque<(u64, String)>,
}

/// The values of a statement that do not belong to a round.
struct StatusMessage {
    indicators: EnumSet<Indicator>,
    codes: (Option<i32>, Option<i32>),
    timeout: Option<TimeoutSummary>,
    progress: TaskCounts,
    thread: Option<u32>,
}

impl StatusMessage {
    fn has_values(&self) -> bool {
        self.get_code().is_some() || self.timeout.is_some() || !self.progress.is_empty()
    }

    /// Returns the orchestrator's error code, or else the scheduler's.
    fn get_code(&self) -> Option<i32> {
        self.codes.0.or(self.codes.1)
    }
}

impl RunSplitter {
    /// Processes the next statement. A possibly late timeout is deferred until the one after it.
    pub fn push_statement(&mut self, statement: &Statement) {
        let Statement { text, markers, .. } = statement;
        if let Some(timeout) = self.late_timeout.take() {
            if markers.contains(Marker::Snapshot)
                || markers.contains(Marker::Shutdown) && text.contains("sending")
            {
                self.close_run();
            }
            self.route_statement(&timeout);
        }
        if markers.contains(Marker::TimeoutExit)
            && self.events.markers.is_superset(Marker::TimeoutExit | Marker::Shutdown)
            && self.round.is_none()
        {
            self.late_timeout = Some(statement.clone());
        } else {
            self.route_statement(statement);
        }
    }

    /// Adds `statement` to the dispatch buffer, the current round or the current run.
    fn route_statement(&mut self, statement: &Statement) {
        let Statement { text, markers, line, .. } = statement;
        if markers.contains(Marker::Dispatch) {
            let is_full = self.dispatches.len() == DISPATCHES_MAX;
            let (_, mut buffer) = self.dispatches.pop_front_if(|_| is_full).unwrap_or_default();
            buffer.clear();
            buffer.push_str(text);
            return self.dispatches.push_back((*line, buffer));
        }
        if let Some(label) = markers.contains(Marker::Label).then(|| parse_label(text)).flatten() {
            if self.events.label != Some(label) {
                self.close_round();
                self.close_run();
            }
            self.events.label = Some(label);
        }
        let fields = Fields::parse(text);
        let entry = RoundEntry::parse(statement, &fields);
        let status = self.parse_status(statement, &fields, entry.is_some());
        if let Some(entry) = entry {
            if self.round.as_ref().is_some_and(|round| round.is_ended_by(&entry)) {
                self.close_round();
            }
            self.round.get_or_insert_default().add_entry(entry, statement);
            if status.timeout.is_none() && status.codes == (None, None) {
                return self.run.indicators |= status.indicators & (Unwired | TimedOut);
            }
        }
        let is_detail = !markers.is_disjoint(Marker::BannerDetail | Marker::ExecutorSummary)
            && self.run.has_any(Exhausted | Blocked | TimedOut)
            || markers.contains(Marker::BannerDetail) && fields.has_key("last_alive");
        let is_empty = status.indicators.is_empty() && !status.has_values();
        if is_detail || !is_empty {
            self.add_status(status, statement, &fields);
        }
    }

    fn parse_status(
        &self,
        statement: &Statement,
        fields: &Fields,
        is_in_round: bool,
    ) -> StatusMessage {
        let Statement { text, markers, .. } = statement;
        let mut indicators = errors::parse_indicators(statement, fields);
        let progress = if !markers.is_disjoint(Marker::Progress | Marker::FatalExit) {
            dump::parse_counts(fields)
        } else if markers.contains(Marker::Submitted) {
            let (completed, total) =
                (parse_number_after(text, "already executed"), parse_number_after(text, "tasks ="));
            TaskCounts { completed, total, ..TaskCounts::default() }
        } else if markers.contains(Marker::Finished) && text.contains("Thread") {
            let counts = dump::parse_counts_after(text, "completed tasks");
            let is_finished = counts.total > Some(0) && counts.completed == counts.total;
            indicators.extend(is_finished.then_some(Finished));
            counts
        } else if markers.contains(Marker::ResolutionStall) {
            dump::parse_counts_after(text, "stall (")
        } else if markers.contains(Marker::ExecutorProgress) && text.contains(" tasks (") {
            dump::parse_counts_after(text, "Progress:")
        } else {
            TaskCounts::default()
        };
        let may_be_timeout = progress.is_empty()
            && !markers.is_disjoint(Marker::Fragment | Marker::SubClass)
            && (!is_in_round || markers.contains(Marker::SubClass))
            && !markers.contains(Marker::Population);
        let timeout = may_be_timeout.then(|| dump::parse_timeout(text, fields));
        let codes = errors::parse_runtime_codes(statement, fields);
        let indicates_failure = indicators.contains(TimedOut) || codes != (None, None);
        let timeout = timeout.filter(|timeout| self.is_plausible(timeout, indicates_failure));
        let thread = fields.get_number(&["thread"]).or_else(|| parse_number_after(text, "Thread "));
        StatusMessage { indicators, codes, timeout, progress, thread }
    }

    /// Returns whether `timeout` is likely to be from the runtime. Many programs print `running=`
    /// or `completed=`, so counts alone need supporting context.
    fn is_plausible(&self, timeout: &TimeoutSummary, indicates_failure: bool) -> bool {
        let TaskCounts { total, running, ready, waiting, .. } = timeout.counts;
        let field_count = [total, running, ready, waiting].into_iter().flatten().count();
        let has_unique_field = TimeoutSummary { counts: TaskCounts::default(), ..*timeout }
            != TimeoutSummary::default();
        let is_expected = self.run.has_timed_out() && self.run.timeout.counts.is_empty();
        has_unique_field
            || field_count >= 3
            || field_count >= 2 && (is_expected || total.is_some())
            || total.is_some() && is_expected
            || !timeout.counts.is_empty() && indicates_failure
    }

    fn add_status(&mut self, status: StatusMessage, statement: &Statement, fields: &Fields) {
        let markers = statement.markers;
        // Other threads can log in the middle of a round.
        let is_interleaved =
            status.indicators.is_subset(Stalled | Blocked | Unblocked | EarlyDispatch)
                && !status.has_values();
        if !is_interleaved {
            self.close_round();
        }
        self.attribute_host_lines(&status, markers);
        if self.starts_another_run(&status, statement, fields) {
            self.close_round();
            self.close_run();
        }
        let (run, events) = (&mut self.run, &mut self.events);
        if errors::invalidates_usage(run, statement, status.codes.0) {
            run.usage = ResourceUsage::default();
        }
        run.indicators |= status.indicators;
        run.orchestrator_code = run.orchestrator_code.or(status.codes.0);
        run.scheduler_code = run.scheduler_code.or(status.codes.1);
        run.timeout = run.timeout.or(status.timeout.unwrap_or_default());
        if status.progress.completed >= run.progress.completed || markers.contains(Marker::Progress)
        {
            run.progress = status.progress.or(run.progress);
        }
        let completed = status.progress.completed.max(run.timeout.counts.completed);
        if run.state.counts.completed.is_some_and(|previous| completed > Some(previous))
            && !events.has_shut_down()
        {
            (run.state, run.history.is_stale) = (Round::default(), true);
            run.indicators -= BusyCores | QueuedTasks;
        }
        errors::record_details(run, statement, fields);
        if is_timeout(&status, markers) {
            events.timeouts.push(status.thread);
            events.timeout_iterations =
                fields.get_number(&["after_idle_iterations", "idle_iterations"]);
        }
        events.markers |= markers;
        if is_host_codes(markers, fields) {
            events.has_host_codes = true;
            events.host_ended = run.history.round_count > 0 || events.has_device_failure();
        }
        if markers.contains(Marker::Raised) {
            events.raised_code = events.raised_code.or(status.get_code());
        }
        events.is_aborted |= !markers.is_disjoint(Marker::RuntimeFailed | Marker::Raised)
            && matches!(status.codes, (Some(5 | 7 | 9), None));
        events.has_fatal_banner |= is_fatal_banner(statement);

        // For a periodic line, only the last occurrence is kept as an excerpt.
        let periodic = Marker::Progress | Marker::Blocked | Marker::Unblocked | Marker::Finished;
        let is_periodic = !markers.is_disjoint(periodic | Marker::EarlyDispatch);
        let same_kind_count =
            events.excerpt_markers.iter().filter(|&&other| other == markers).count();
        let max_count = if markers.contains(Marker::BannerDetail) { 8 } else { 3 };
        match events.excerpt_markers.iter().position(|&other| other == markers) {
            Some(index) if is_periodic => run.excerpts[index] = statement.to_excerpt(),
            _ if same_kind_count < max_count && run.excerpts.len() < EXCERPTS_MAX => {
                events.excerpt_markers.push(markers);
                run.excerpts.push(statement.to_excerpt());
            }
            _ => {}
        }
    }

    /// Updates `host_is_above`. A failure also produces device lines, so host lines with none
    /// before them are attributed to the run whose progress lines follow, unless that run
    /// completes.
    fn attribute_host_lines(&mut self, status: &StatusMessage, markers: Markers) {
        let (run, events) = (&mut self.run, &mut self.events);
        if markers.contains(Marker::Progress) && events.has_returned() && !events.is_aborted {
            events.host_is_above |= run.history.round_count == 0 && !events.has_device_lines();
        }
        let stalled_at = run.timeout.counts.completed;
        let exceeds_timeout = status.indicators.contains(Finished)
            || stalled_at.is_some() && status.progress.completed > stalled_at;
        if events.host_is_above && exceeds_timeout && !events.has_device_failure() {
            (events.host_is_above, run.progress) = (false, TaskCounts::default());
            if let Some(index) =
                events.excerpt_markers.iter().position(|markers| markers.contains(Marker::Progress))
            {
                events.excerpt_markers.remove(index);
                run.excerpts.remove(index);
            }
        }
    }

    fn starts_another_run(
        &self,
        status: &StatusMessage,
        statement: &Statement,
        fields: &Fields,
    ) -> bool {
        let (run, events, markers) = (&self.run, &self.events, statement.markers);
        let is_repeated = |marker| markers.contains(marker) && events.markers.contains(marker);
        let is_active = !markers.is_disjoint(Marker::Progress | Marker::Blocked);
        let is_from_device = is_active
            || is_timeout(status, markers)
            || is_fatal_banner(statement)
            || markers.contains(Marker::Fatal);
        if run.is_complete() {
            // Every thread logs the completion, and the driver can still fail the run afterwards.
            return is_from_device
                || status.timeout.is_some()
                || status.codes != (None, None)
                || markers.contains(Marker::Submitted)
                    && values_differ(status.progress.total, run.progress.total);
        }
        let is_timeout_from_host = events.host_is_above && !events.has_device_failure();
        let stalled_at = run.timeout.counts.completed.filter(|_| !is_timeout_from_host);
        let has_regressed = markers.contains(Marker::Progress)
            && (status.progress.completed < run.state.counts.completed.max(stalled_at)
                || events.has_shut_down()
                || events.host_is_above && events.has_device_failure());
        let timed_out_again = is_timeout(status, markers)
            && (events.timeouts.contains(&status.thread) || events.timeouts.len() > 64);
        let is_other_fatal = is_repeated(Marker::Fatal)
            && !fields.has_key("latched")
            && values_differ(run.awaited_task, errors::parse_awaited_task(fields));
        let is_other_stall = status.timeout.is_some_and(|timeout| {
            timeout.contradicts(&run.timeout)
                || timeout.counts.completed.is_some()
                    && timeout.counts.completed < run.state.counts.completed
                    && !events.timeouts.is_empty()
                    && markers.contains(Marker::TimeoutExit)
        });
        has_regressed
            || timed_out_again
            || is_other_fatal
            || is_other_stall
            || status.indicators.contains(Finished)
                && run.has_failed()
                && (events.has_shut_down() || events.host_is_above)
            || is_from_device && events.host_ended && events.has_device_failure()
            || is_timeout(status, markers) && events.is_aborted
            || markers.contains(Marker::Raised)
                && values_differ(events.raised_code, status.get_code())
            || is_fatal_banner(statement) && events.has_fatal_banner
            || is_host_codes(markers, fields) && events.has_host_codes
            || is_repeated(Marker::SyncFailed)
                && (events.has_host_codes || events.markers.contains(Marker::Raised))
                && !markers.contains(Marker::Raised)
            || values_differ(run.orchestrator_code, status.codes.0)
    }

    fn close_round(&mut self) {
        let Some(builder) = self.round.take() else { return };
        let (run, events) = (&self.run, &self.events);
        let (current, previous) =
            (builder.round.counts.completed, run.timeout.counts.or(run.state.counts).completed);
        let has_had_round = run.history.round_count > 0;
        // A timeout's snapshot has the timeout's idle count, and a later run starts at a lower one.
        let is_earlier = builder
            .idle_iterations
            .zip(events.timeout_iterations)
            .is_some_and(|(round, timeout)| round < timeout);
        // A total is unreliable until orchestration ends.
        let get_total = |TaskCounts { completed, total, .. }| {
            total.filter(|&total| total > 0 && Some(total) >= completed && !run.is_unsealed())
        };
        let is_another_run = run.has_any(Finished)
            || events.is_aborted
            || current.is_some() && current < previous && (has_had_round || !is_earlier)
            || run.has_timed_out()
                && values_differ(current, previous)
                && is_earlier
                && has_had_round
            || run.has_failed()
                && has_had_round
                && current.is_some()
                && (is_earlier || events.host_ended)
            || run.has_timed_out()
                && current.is_some()
                && values_differ(get_total(builder.round.counts), get_total(run.get_counts()));
        if is_another_run {
            self.close_run();
        }
        builder.merge_into(&mut self.run);
    }

    fn close_run(&mut self) {
        let (mut run, events) = (take(&mut self.run), take(&mut self.events));
        if run.indicators.is_empty()
            && run.get_error_code().is_none()
            && run.timeout == TimeoutSummary::default()
        {
            // A hang can leave only progress lines, so they are kept for the following statements.
            return (self.run, self.events) = (run, events);
        }
        let last_line =
            run.excerpts.iter().chain(&run.state.excerpts).map(|excerpt| excerpt.last_line).max();
        let live: Vec<_> = run.list_task_ids().chain(run.list_stuck_tasks()).collect();
        while let Some((line, text)) =
            self.dispatches.pop_front_if(|(line, _)| Some(*line) < last_line)
        {
            let dispatch = dump::parse_dispatch(line, &text);
            run.dispatches.extend(dispatch.filter(|dispatch| live.contains(&dispatch.task)));
        }
        self.log.add_run(run);
    }

    pub fn finish(mut self) -> Log {
        if let Some(timeout) = self.late_timeout.take() {
            self.route_statement(&timeout);
        }
        self.close_round();
        self.close_run();
        self.log.finish(self.run)
    }
}

fn is_timeout(status: &StatusMessage, markers: Markers) -> bool {
    status.indicators.contains(TimedOut)
        && !markers.is_disjoint(Marker::TimeoutExit | Marker::LegacyTimeout)
}

fn is_host_codes(markers: Markers, fields: &Fields) -> bool {
    markers.contains(Marker::RuntimeFailed)
        && (fields.has_key("orch_error_code") || fields.has_key("sched_error_code"))
}

fn is_fatal_banner(statement: &Statement) -> bool {
    statement.markers.contains(Marker::Banner) && statement.text.contains("FATAL:")
}

/// Parses the number of a `Run 2:` or `Rank 2:` label that a person added.
fn parse_label(text: &str) -> Option<u32> {
    let text = text.trim_start_matches(|next: char| !next.is_alphabetic());
    let (number, _) =
        find_text_after(text.get(..text.find(':')? + 1)?, " ")?.split_once([':', ' ', '*'])?;
    number.parse().ok().filter(|_| text.starts_with("Run ") || text.starts_with("Rank "))
}
