//! Searches for a simulated run of the runtime that stalls in a log's state.
//!
//! The planner is a heuristic. Each plan runs on the simulator, and is scored by comparing the
//! runtime's own stall report with the log.

mod attempt;
mod compare;
mod full_ring;
mod plan;
mod schedule;
mod target;

use twinslot_trace::{InvalidScenario, Machine, Stall, TaskState};

pub use self::attempt::Reproduction;
use self::full_ring::FullRing;
use self::plan::PlanOptions;
use crate::class::FailureClass::{self, *};
use crate::ids::{MachineEstimate, list_accelerators};
use crate::run::{Indicator, Run};

const CLUSTERS_MAX: u32 = 128;

/// The reason that a run cannot be reproduced.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReproduceError {
    /// The log shows no stall.
    #[error("a log of class `{0}` shows no stall: the runtime would continue or return an error")]
    NoStall(FailureClass),
    /// The log has no state to reproduce.
    #[error("the log has no state to match: no live task count, task, core or full ring")]
    NoTargetState,
    /// None of this number of attempts stalled.
    #[error("none of the {0} simulated runs stalled")]
    NotFound(usize),
    /// The log's state exceeds a limit of the simulator.
    #[error(transparent)]
    TooLarge(#[from] InvalidScenario),
    /// The stacks of the simulated agents could not be allocated.
    #[error("the operating system could not allocate the simulator's stacks")]
    OutOfMemory,
}

/// Simulates a few candidate runs, and returns the one with the fewest mismatches against `run`.
///
/// # Errors
/// Fails if `run` has no stall or no state, if it is too large, or if no candidate stalls.
pub fn reproduce_stall(run: &Run) -> Result<Reproduction, ReproduceError> {
    let class = FailureClass::from_run(run);
    if matches!(class, NotAHang | RequestCannotFit | QueueOverflow | BackpressureOnly)
        || class == ReclaimBlocked && run.has_any(Indicator::FixedCapacity)
    {
        return Err(ReproduceError::NoStall(class));
    }
    let converted = run.counts_running_as_ready().then(|| target::convert_legacy_scan(run));
    let run = converted.as_ref().unwrap_or(run);
    let has_live = [TaskState::Running, TaskState::Ready, TaskState::Wait]
        .into_iter()
        .any(|state| run.has_task_in(state));
    if let Some(ring) = FullRing::from_run(run)
        .filter(|_| class == ReclaimBlocked && run.get_counts().running.is_none())
    {
        let compare = |stall: &Stall| {
            [ring.list_mismatches(run, stall), compare::list_mismatches(run, stall)].concat()
        };
        return ring.plan_attempt().simulate(compare)?.ok_or(ReproduceError::NotFound(1));
    }
    if class == NoRuntimeEvidence || !has_live && run.get_counts().running.is_none() {
        return Err(ReproduceError::NoTargetState);
    }
    let options = [(true, true), (true, false), (false, true), (false, false)]
        .map(|(has_filler, uses_pending_slots)| PlanOptions { has_filler, uses_pending_slots });
    let is_distinct = |options: &PlanOptions| {
        (options.uses_pending_slots || run.has_task_in(TaskState::Ready))
            && (options.has_filler || run.has_task_in(TaskState::Running))
    };
    let (mut best, mut attempt_count, mut last_error) = (None::<Reproduction>, 0, None);
    for machine in list_machines(run) {
        for options in options.into_iter().filter(is_distinct) {
            attempt_count += 1;
            let attempt = plan::plan_attempt(run, machine, options);
            let result = attempt.simulate(|stall| compare::list_mismatches(run, stall));
            match result.map_err(|cause| last_error = Some(cause)).unwrap_or_default() {
                Some(result) if result.mismatches.is_empty() => return Ok(result),
                result => {
                    best = best.into_iter().chain(result).min_by_key(|next| next.mismatches.len())
                }
            }
        }
    }
    best.ok_or(last_error.unwrap_or(ReproduceError::NotFound(attempt_count)))
}

/// Reproduces the first reproducible run of `runs`, and returns its index with the result.
///
/// # Errors
/// Returns the error of the first run if no run is reproducible.
pub fn reproduce_first(runs: &[&Run]) -> Result<(usize, Reproduction), ReproduceError> {
    let mut first_error = None;
    for (index, run) in runs.iter().enumerate() {
        match reproduce_stall(run) {
            Ok(reproduction) => return Ok((index, reproduction)),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    Err(first_error.unwrap_or(ReproduceError::NoTargetState))
}

/// Returns the machines that are compatible with `run`, in descending order of likelihood.
fn list_machines(run: &Run) -> Vec<Machine> {
    let estimate = MachineEstimate::from_run(run);
    let build_machine = |clusters: u32, schedulers: u32| {
        let clusters = clusters.clamp(1, CLUSTERS_MAX);
        let min_count = clusters.div_ceil(Machine::CORES_PER_SCHEDULER_MAX / 3);
        Machine { clusters, schedulers: schedulers.max(min_count), ..Machine::a2a3() }
    };
    let cores = run.list_stuck_cores();
    let mut machines = if let Some(clusters) = estimate.cluster_count {
        let preset =
            list_accelerators().into_iter().find(|(_, machine)| machine.clusters == clusters);
        let mut schedulers =
            if estimate.scheduler_counts.is_empty() { vec![4] } else { estimate.scheduler_counts };
        schedulers
            .sort_by_key(|&count| preset.is_none_or(|(_, preset)| preset.schedulers != count));
        schedulers.into_iter().take(2).map(|count| build_machine(clusters, count)).collect()
    } else if let (Some(&lowest), Some(&highest)) = (cores.first(), cores.last()) {
        // If the cluster count equals a core's id, that core receives the first vector task.
        let presets = list_accelerators()
            .map(|(_, machine)| machine)
            .into_iter()
            .chain([build_machine(lowest, 4)]);
        presets.filter(|machine| highest < machine.cores() || machine.clusters == 36).collect()
    } else {
        let clusters = run.get_counts().running.unwrap_or(1).div_ceil(2).clamp(1, 36) as u32;
        vec![build_machine(clusters, 1)]
    };
    machines.retain(|machine| machine.validate().is_ok());
    machines
}
