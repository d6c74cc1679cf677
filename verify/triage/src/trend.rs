//! Compares the rounds of a run, to distinguish a slow run from a stuck one.

use serde::Serialize;

use crate::format::{format_count, format_list};
use crate::run::Run;

/// Whether a run was still making progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ProgressVerdict {
    /// The state changed between rounds.
    Slow,
    /// The last two rounds have the same state.
    Stuck,
    /// The log has no two rounds to compare.
    Unknown,
}

/// The result of comparing the rounds of a run.
#[derive(Clone, Debug, Serialize)]
pub struct Trend {
    /// The number of rounds.
    #[serde(rename = "rounds")]
    pub round_count: u64,
    /// Whether the run was making progress.
    #[serde(rename = "pace")]
    pub verdict: ProgressVerdict,
    /// The evidence for `verdict`.
    #[serde(rename = "why")]
    pub reason: String,
}

impl Trend {
    pub(crate) fn from_run(run: &Run) -> Self {
        use ProgressVerdict::*;
        let history = &run.history;
        let (first, last) = (history.first_completed, run.get_counts().completed);
        let growth = first.zip(last).filter(|(first, last)| first < last);
        let growth = growth.map(|(first, last)| format!("`completed` rose from {first} to {last}"));
        let (changed, unchanged) = (&history.changed_cores, &history.unchanged_cores);
        let (verdict, reason) = if run.is_complete() && history.round_count > 0 {
            (Slow, "Slow: the run completed later.".into())
        } else if history.stable_round_count >= 2 && !history.is_stale && changed.is_empty() {
            let earlier = growth.map(|growth| format!(" Earlier, {growth}.")).unwrap_or_default();
            let rounds = format_count(history.stable_round_count, "round");
            (Stuck, format!("Stuck: no task completed in the last {rounds} of the log.{earlier}"))
        } else if let Some(growth) = growth {
            (Slow, format!("Slow: {growth} after the first round. Later progress is not logged."))
        } else if !changed.is_empty() {
            let cores = format_list("core", changed);
            (Slow, format!("Slow: the state of {cores} changed between the last two rounds."))
        } else if !unchanged.is_empty() {
            let cores = format_list("core", unchanged);
            (
                Stuck,
                format!("Stuck: the last two rounds of the log have the same state on {cores}."),
            )
        } else {
            (Unknown, "Distinguishing slow from stuck requires two comparable rounds.".into())
        };
        Self { round_count: history.round_count, verdict, reason }
    }
}
