//! Finds logged values that are impossible or contradict each other.

use twinslot_trace::TaskState;

use crate::ids::{MachineEstimate, split_task_id};
use crate::run::{Run, TaskCounts, values_differ};

/// Returns one sentence for each inconsistency in `run`.
pub(crate) fn find_inconsistencies(run: &Run) -> Vec<String> {
    let mut messages = Vec::from_iter(check_total(run));
    messages.extend(check_running_count(run));
    let counts = run.get_counts();
    let states = [TaskState::Running, TaskState::Ready, TaskState::Wait];
    for (state, count) in states.into_iter().zip([counts.running, counts.ready, counts.waiting]) {
        let listed_count = run.list_tasks_in(state).count() as u64;
        let count = count.filter(|&count| count < listed_count);
        messages.extend(count.map(|count| {
            format!("The count of {state} tasks is {count}, but the lines list {listed_count}.")
        }));
    }
    let expected = [(counts.running, 1), (counts.ready, 3), (counts.waiting, 4)]
        .into_iter()
        .find(|(count, _)| *count != Some(0));
    if let (Some((Some(_), expected)), Some(actual)) = (expected, run.timeout.sub_class)
        && expected != actual
    {
        messages.push(format!("`sub_class` is S{actual}, but its counts imply S{expected}."));
    }
    if run.cluster_counts.len() > 1 {
        messages.push("The CLUSTER lines imply different cluster counts, so they mix runs.".into());
    }
    if let Some(cluster_count) = MachineEstimate::from_run(run).cluster_count {
        let core_count = 3 * u64::from(cluster_count);
        if let Some(core) = run.list_stuck_cores().iter().find(|&&id| u64::from(id) >= core_count) {
            messages.push(format!("Core {core} does not exist among {core_count} cores."));
        }
    }
    let task_messages = run.state.tasks.iter().filter_map(|task| {
        let id = task.id?;
        let ring = split_task_id(id).0;
        let (met, total) = task.producers.unzip();
        if values_differ(task.ring, Some(ring.into())) {
            Some(format!("Task {id} has ring={}, but its id encodes ring {ring}.", task.ring?))
        } else if let Some(count) = task.impossible_fan_in {
            let cause = "the counter wrapped, or the slot was already released";
            Some(format!("Task {id} has an impossible fan-in count of {count}: {cause}."))
        } else if met > total {
            Some(format!("Task {id} has {} complete producers out of {}.", met?, total?))
        } else {
            let (actual, expected) = (task.missing?, total?.checked_sub(met?)?);
            (actual != expected).then(|| {
                format!("Task {id} has missing_deps={actual}, but its fan-in implies {expected}.")
            })
        }
    });
    messages.extend(task_messages.take(4));
    messages
}

/// Describes a mismatch between the total and the other counts, if there is one.
fn check_total(run: &Run) -> Option<String> {
    let TaskCounts { completed, total, running, ready, waiting } = run.get_counts();
    let (completed, total) = (completed?, total?);
    if completed > total {
        return Some(format!(
            "{completed} tasks cannot be complete out of {total}. The total is unreliable until orchestration ends, so ignore it."
        ));
    }
    let sum: u128 = [completed, running?, ready?, waiting?].map(u128::from).iter().sum();
    (run.timeout.is_sealed == Some(true) && sum != total.into()).then(|| {
        format!("Orchestration has ended, but completed, running, ready and waiting sum to {sum} instead of the total of {total}.")
    })
}

/// Describes a running count that exceeds the core count, if there is one.
pub(crate) fn check_running_count(run: &Run) -> Option<String> {
    let (running, cluster_count) =
        (run.get_counts().running?, u64::from(MachineEstimate::from_run(run).cluster_count?));
    let hint = if running == 4 * cluster_count {
        format!(
            " That count equals both slots of all {} vector cores, so this build may count pending tasks as running.",
            2 * cluster_count
        )
    } else {
        String::new()
    };
    (running > 3 * cluster_count)
        .then(|| format!("{running} tasks cannot be running on {} cores.{hint}", 3 * cluster_count))
}
