//! Decodes task ids and core ids.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;
use twinslot_trace::{CoreId, CoreLocation, Machine, Topology};

use crate::format::format_list;
use crate::run::{CoreLine, HandshakeState, Run};

/// Returns the name and default configuration of each supported accelerator.
pub(crate) fn list_accelerators() -> [(&'static str, Machine); 2] {
    [("a2a3", Machine::a2a3()), ("a5", Machine::a5())]
}

/// Splits a task id into its ring and its local id.
pub(crate) fn split_task_id(task: u64) -> (u8, u32) {
    ((task >> 32) as u8, task as u32)
}

pub(crate) fn describe_task(task: u64) -> String {
    let (ring, local_id) = split_task_id(task);
    format!("task {task} (ring {ring}, local {local_id})")
}

/// Returns the scheduler that owns `cluster`, which does not depend on the number of clusters.
fn get_owner(cluster: u32, scheduler_count: u32) -> u32 {
    Topology { cluster_count: u32::MAX, scheduler_count }.get_cluster_owner(cluster).0
}

/// The dimensions of the machine, as far as a log determines them.
pub(crate) struct MachineEstimate {
    pub cluster_count: Option<u32>,
    /// Each scheduler count that is compatible with `owners`.
    pub scheduler_counts: Vec<u32>,
    /// The logged pairs of a cluster and its scheduler.
    owners: Vec<(u32, u32)>,
}

impl MachineEstimate {
    pub fn from_run(run: &Run) -> Self {
        let counts = &run.cluster_counts;
        Self::new(run, counts.first().copied().filter(|_| counts.len() == 1))
    }

    /// Returns the estimate for `cluster_count` clusters, or `None` if the owners or core kinds of
    /// the TASK lines exclude that count.
    fn assume_cluster_count(run: &Run, cluster_count: u32) -> Option<Self> {
        let mut kinds = run.state.tasks.iter().flat_map(|task| &task.core_kinds);
        let has_kinds = kinds.all(|&(core, is_matrix)| is_matrix == (core < cluster_count));
        Some(Self::new(run, Some(cluster_count)))
            .filter(|estimate| has_kinds && !estimate.scheduler_counts.is_empty())
    }

    fn new(run: &Run, cluster_count: Option<u32>) -> Self {
        let task_owners = run.state.tasks.iter().filter_map(|task| {
            let location = CoreLocation::from_core(CoreId(*task.cores.first()?), cluster_count?)?;
            Some((location.cluster, task.owner?))
        });
        let owners: Vec<_> = run.owners.clone().into_iter().chain(task_owners).collect();
        let is_compatible = |count: &u32| {
            owners.iter().all(|&(cluster, thread)| get_owner(cluster, *count) == thread)
        };
        let min_count =
            owners.iter().map(|&(_, thread)| thread.min(Machine::CLUSTERS_MAX) + 1).max();
        let scheduler_counts = (1..=min_count.unwrap_or(0).max(4)).filter(is_compatible).collect();
        Self { cluster_count, scheduler_counts, owners }
    }

    /// Returns the scheduler of `cluster` if it is logged, or equal for all `scheduler_counts`.
    fn find_owner(&self, cluster: u32) -> Option<u32> {
        let logged =
            self.owners.iter().find(|(logged, _)| *logged == cluster).map(|&(_, thread)| thread);
        let mut possible = self.scheduler_counts.iter().map(|&count| get_owner(cluster, count));
        let first = possible.next();
        logged.or(first.filter(|&first| possible.all(|other| other == first)))
    }
}

/// A task whose id is in the log.
#[derive(Clone, Debug, Serialize)]
pub struct DecodedTask {
    /// The id in the log.
    pub id: u64,
    /// The ring that the id encodes.
    pub ring: u8,
    /// The id within that ring.
    #[serde(rename = "local")]
    pub local_id: u32,
    /// A description of the task's logged state.
    pub state: String,
}

/// A busy core.
#[derive(Clone, Debug, Serialize)]
pub struct DecodedCore {
    /// The id in the log.
    pub id: u32,
    /// One placement if the log determines the cluster count, or else one for each accelerator that
    /// is compatible with the log.
    #[serde(rename = "seats")]
    pub placements: Vec<CorePlacement>,
    /// A predicate that describes the core's `COND` register, such as "has exited".
    pub state: Option<String>,
}

/// The location of a core in a machine.
#[derive(Clone, Debug, Serialize)]
pub struct CorePlacement {
    /// The assumed accelerator, if the log does not determine the cluster count.
    #[serde(rename = "assuming")]
    pub assumed_machine: Option<&'static str>,
    /// The index of the cluster.
    pub cluster: u32,
    /// `aic`, `aiv0` or `aiv1`.
    pub position: &'static str,
    /// The scheduler that owns the cluster, if the log determines it.
    pub scheduler: Option<u32>,
}

pub(crate) fn decode_tasks(run: &Run) -> Vec<DecodedTask> {
    let cores_by_task = run.map_tasks_to_cores();
    let listed = run.list_task_ids();
    let mut ids: Vec<_> =
        cores_by_task.keys().copied().chain(listed).chain(run.awaited_task).collect();
    let mut seen = HashSet::new();
    ids.retain(|&id| seen.insert(id));
    let decode = |id| {
        let line = run.find_task(id);
        let mut parts = Vec::new();
        parts.extend(line.and_then(|line| line.name.as_ref()).map(|name| format!("`{name}`")));
        match cores_by_task.get(&id) {
            Some(cores) if cores.is_empty() => parts.push("running".into()),
            Some(cores) => parts.push(format!("running on {}", format_list("core", cores))),
            None => parts.extend(line.and_then(|line| line.describe_state()).map(Into::into)),
        }
        if let Some(cores) = line.map(|line| &line.pending_cores).filter(|list| !list.is_empty()) {
            parts.push(format!("in the pending slot of {}", format_list("core", cores)));
        }
        if let Some((met, total @ 1..)) = line.and_then(|line| line.producers) {
            parts.push(format!("{met} of {total} producers complete"));
        }
        let core_kernels = run
            .list_busy_cores()
            .filter(|(_, core)| core.task == Some(id))
            .filter_map(|(_, core)| core.kernel);
        let kernels = line.and_then(|line| line.kernels);
        let task_kernels =
            kernels.into_iter().flatten().filter_map(|kernel| u32::try_from(kernel).ok());
        let used: BTreeSet<_> = task_kernels.chain(core_kernels).collect();
        parts.extend((!used.is_empty()).then(|| format_list("kernel", &used)));
        parts.extend((kernels == Some([-1; 3])).then(|| "dummy task".into()));
        parts.extend(run.dispatches.iter().rfind(|dispatch| dispatch.task == id).map(|dispatch| {
            let slot = if dispatch.is_pending { " to a pending slot" } else { "" };
            let core = dispatch.core.map(|core| format!(" (core {core})")).unwrap_or_default();
            format!("dispatched{slot}{core} on line {}", dispatch.line)
        }));
        parts.extend((run.awaited_task == Some(id)).then(|| "awaited by the orchestrator".into()));
        let (ring, local_id) = split_task_id(id);
        DecodedTask { id, ring, local_id, state: parts.join(", ") }
    };
    ids.into_iter().map(decode).collect()
}

pub(crate) fn decode_cores(run: &Run) -> Vec<DecodedCore> {
    let assume = |(name, machine): (_, Machine)| {
        let mut estimate = MachineEstimate::assume_cluster_count(run, machine.clusters)?;
        if estimate.scheduler_counts.contains(&machine.schedulers) {
            estimate.scheduler_counts = vec![machine.schedulers];
        }
        Some((Some(name), estimate))
    };
    let estimates = match MachineEstimate::from_run(run) {
        logged if logged.cluster_count.is_some() => vec![(None, logged)],
        _ => list_accelerators().into_iter().filter_map(assume).collect(),
    };
    let decode = |id| {
        let locate = |&(assumed_machine, ref estimate): &(_, MachineEstimate)| {
            let location = CoreLocation::from_core(CoreId(id), estimate.cluster_count?)?;
            let (cluster, position) = (location.cluster, location.position.as_str());
            let scheduler = estimate.find_owner(cluster);
            Some(CorePlacement { assumed_machine, cluster, position, scheduler })
        };
        let state = run.state.cores.get(&id).and_then(describe_handshake).map(Into::into);
        DecodedCore { id, placements: estimates.iter().filter_map(locate).collect(), state }
    };
    run.list_stuck_cores().into_iter().map(decode).collect()
}

fn describe_handshake(core: &CoreLine) -> Option<&'static str> {
    use HandshakeState::*;
    Some(match core.classify_handshake() {
        InKernel => "has acknowledged a task, and shows no fin",
        Unacknowledged => "shows a stale fin, and has not acknowledged its task",
        AwaitsPendingAck => "has finished its running task, and not acknowledged its pending task",
        RunningFinUncollected => "has finished its task, which is still in the running slot",
        PendingFinUncollected => "has finished both its tasks, which are still in their slots",
        Exited => "has exited",
        Unknown if core.cond.is_some() => "shows a fin without tokens, which may be stale",
        Unknown => return None,
    })
}
