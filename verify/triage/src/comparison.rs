//! Compares the reports on several runs.

use std::fmt;

use crate::report::Report;

/// The most informative relation among several reports. `Display` explains it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunComparison {
    /// Every run has the same stuck tasks.
    SameTasks {
        /// Whether every run shows stuck cores, and they are not the same in all.
        cores_differ: bool,
    },
    /// Every run has the same stuck cores.
    SameCores,
    /// The runs completed different numbers of tasks.
    FewestCompleted {
        /// The index of the first report with the minimum.
        run_index: usize,
    },
}

/// Returns the first [`RunComparison`] that applies, if there are at least two `reports`.
pub fn compare_runs(reports: &[&Report]) -> Option<RunComparison> {
    let (first, others) = reports.split_first().filter(|(_, others)| !others.is_empty())?;
    let has_same_tasks = others.iter().all(|other| other.stuck_tasks == first.stuck_tasks);
    let has_same_cores = others.iter().all(|other| other.stuck_cores == first.stuck_cores);
    let all_show_cores = reports.iter().all(|report| !report.stuck_cores.is_empty());
    if has_same_tasks && !first.stuck_tasks.is_empty() {
        return Some(RunComparison::SameTasks { cores_differ: all_show_cores && !has_same_cores });
    }
    if has_same_cores && all_show_cores {
        return Some(RunComparison::SameCores);
    }
    let counts: Vec<_> =
        reports.iter().map(|report| report.counts.completed).collect::<Option<_>>()?;
    let (min_count, run_index) = counts.iter().zip(0..).min()?;
    let differs = counts.iter().any(|count| count != min_count);
    differs.then_some(RunComparison::FewestCompleted { run_index })
}

impl fmt::Display for RunComparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SameTasks { cores_differ: false } => {
                f.write_str("The same tasks are stuck in each run.")
            }
            Self::SameTasks { cores_differ: true } => f.write_str(
                "The same tasks are stuck in each run. The cores differ, so the cause is more likely a task than a faulty core.",
            ),
            Self::SameCores => f.write_str("The same cores are stuck in each run."),
            Self::FewestCompleted { run_index } => write!(
                f,
                "Run {} completed the fewest tasks. If the runs are ranks of one job, inspect it first: the others may be blocked on it.",
                run_index + 1
            ),
        }
    }
}
