//! The runs of one log.

use crate::class::FailureClass;
use crate::run::{Indicator, Run};

/// The runs that a log contains.
#[derive(Debug, Default)]
pub struct Log {
    /// Each run that failed or did not finish. Never empty: without such a run, it has a completed
    /// run or one with the remaining statements.
    pub runs: Vec<Run>,
    /// The number of runs that completed.
    pub completed_run_count: u64,
    /// The number of failed runs after the first [`Log::RUNS_MAX`].
    pub omitted_run_count: u64,
    /// The number of lines.
    pub line_count: u64,
    /// The last completed run that blocked or stalled, or else the first completed run.
    completed: Option<Run>,
}

impl Log {
    /// The maximum length of [`Log::runs`].
    pub const RUNS_MAX: usize = 1_000;

    /// Returns whether the log has a completed or diagnosable run. Any text parses as a log.
    pub fn has_evidence(&self) -> bool {
        self.completed_run_count > 0
            || self
                .runs
                .iter()
                .any(|run| FailureClass::from_run(run) != FailureClass::NoRuntimeEvidence)
    }

    /// Counts `run` if it completed, and otherwise stores it.
    pub(crate) fn add_run(&mut self, run: Run) {
        if run.is_complete() && !run.has_any(Indicator::Driver | Indicator::CoreException) {
            self.completed_run_count += 1;
            if self.completed.is_none() || run.has_any(Indicator::Blocked | Indicator::Stalled) {
                self.completed = Some(run);
            }
        } else if self.runs.len() < Self::RUNS_MAX {
            self.runs.push(run);
        } else {
            self.omitted_run_count += 1;
        }
    }

    /// Ensures that `runs` is not empty. `rest` has the statements after the last run.
    pub(crate) fn finish(mut self, rest: Run) -> Self {
        if self.runs.is_empty() {
            let completed = self.completed.take().filter(|_| rest.excerpts.is_empty());
            self.runs.push(completed.unwrap_or(rest));
        }
        self
    }
}
