//! The state to reproduce: the log's tasks, plus synthetic tasks that make up its counts.

use std::collections::{BTreeMap, BTreeSet};

use twinslot_trace::TaskState;

use crate::ids::split_task_id;
use crate::run::{Run, TaskLine};

/// The maximum number of tasks in a reproduction. Larger counts are clamped, and then mismatch.
pub(super) const TASKS_MAX: usize = 200_000;
pub(super) const RING_COUNT: usize = 4;

/// A submitted task of the target state.
#[derive(Clone, Default)]
pub(super) struct TargetTask {
    pub id: u64,
    /// `None` if the task is complete.
    pub state: Option<TaskState>,
    pub line: TaskLine,
    /// The logged cores of the task.
    pub cores: BTreeSet<u32>,
}

pub(super) struct TargetState {
    /// The tasks in submission order.
    pub tasks: Vec<TargetTask>,
    /// The ring with the most tasks.
    pub fullest_ring: u8,
    pub window: u32,
}

impl TargetState {
    /// Builds the target for `run`. `running_max` is the number of cores that can run tasks.
    pub fn from_run(run: &Run, running_max: usize) -> Self {
        let mut logged = collect_logged_tasks(run);
        logged.retain(|&id, _| {
            id >> 32 < RING_COUNT as u64 && (id as u32 as usize) < TASKS_MAX / RING_COUNT
        });
        let counts = run.get_counts();
        let clamp = |count: u64, max_count: usize| count.min(max_count as u64) as usize;
        let count_synthetic = |state, count: Option<u64>, max_count: usize| {
            let logged_count = logged.values().filter(|task| task.state == Some(state)).count();
            clamp(count.unwrap_or(run.has_task_in(state).into()), max_count)
                .saturating_sub(logged_count)
        };
        let mut state_counts = [
            (TaskState::Running, count_synthetic(TaskState::Running, counts.running, running_max)),
            (TaskState::Ready, count_synthetic(TaskState::Ready, counts.ready, TASKS_MAX / 4)),
            (TaskState::Wait, count_synthetic(TaskState::Wait, counts.waiting, TASKS_MAX / 4)),
        ];
        let count_live = |state_counts: &[(_, usize); 3]| {
            logged.len() + state_counts.iter().map(|(_, count)| count).sum::<usize>()
        };
        let rest = counts.total.and_then(|total| total.checked_sub(counts.completed?));
        if let (None, Some(rest)) = (counts.waiting, rest)
            && count_live(&state_counts) > 0
        {
            state_counts[2].1 +=
                clamp(rest, TASKS_MAX / 4).saturating_sub(count_live(&state_counts));
        }
        // The planner needs two completed tasks: the filler, and a producer.
        let completed = counts.completed.map_or(2, |completed| clamp(completed, TASKS_MAX / 2));

        let mut sizes = [0; RING_COUNT];
        for (ring, local) in logged.keys().map(|&id| split_task_id(id)) {
            sizes[usize::from(ring)] = local as usize + 1;
        }
        let last_ring = sizes.iter().rposition(|&size| size > 0).unwrap_or(0);
        let mut extra_count =
            (completed + count_live(&state_counts)).saturating_sub(sizes.iter().sum());
        // If a logged task is the first of its ring, its predecessors are in another ring.
        if logged.contains_key(&((last_ring as u64) << 32))
            && let Some(empty) = sizes.iter().position(|&size| size == 0)
        {
            sizes[empty] = completed.min(2).min(extra_count);
            extra_count -= sizes[empty];
        }
        sizes[last_ring] += extra_count;

        let ids = (0_u64..)
            .zip(sizes)
            .flat_map(|(ring, size)| (0..size as u64).map(move |local| ring << 32 | local));
        let mut tasks: Vec<_> = ids
            .map(|id| logged.remove(&id).unwrap_or(TargetTask { id, ..TargetTask::default() }))
            .collect();
        assign_live_states(&mut tasks, state_counts, run.timeout.task);

        // Submit the rings with no live task first, then that of the first running or ready task.
        let has_live =
            |ring| tasks.iter().any(|task| task.id >> 32 == ring && task.state.is_some());
        let first = [TaskState::Running, TaskState::Ready]
            .into_iter()
            .find_map(|state| tasks.iter().find(|task| task.state == Some(state)));
        let ranks: Vec<_> = (0..RING_COUNT as u64)
            .map(|ring| (has_live(ring), first.is_none_or(|task| task.id >> 32 != ring)))
            .collect();
        tasks.sort_by_key(|task| ranks[(task.id >> 32) as usize]);
        let (fullest_ring, window) =
            (0..).zip(sizes).max_by_key(|&(_, size)| size).expect("RING_COUNT is positive");
        Self { tasks, fullest_ring, window: window.max(1) as u32 }
    }

    pub fn list_indices(&self, state: TaskState) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.tasks.len()).filter(move |&index| self.tasks[index].state == Some(state))
    }
}

/// Converts a legacy scan to the current format, by running one STUCK-READY task on each busy core.
pub(super) fn convert_legacy_scan(run: &Run) -> Run {
    let (mut converted, cores_by_task) = (run.clone(), run.map_tasks_to_cores());
    let unnamed = run.list_busy_cores().filter(|(_, core)| core.task.is_none()).count();
    let busy_count = (cores_by_task.len() + unnamed).max(1);
    let tasks = converted.state.tasks.iter_mut();
    let mut ready: Vec<_> = tasks.filter(|task| task.state == Some(TaskState::Ready)).collect();
    ready.sort_by_key(|task| task.id.is_none_or(|id| !cores_by_task.contains_key(&id)));
    ready.into_iter().take(busy_count).for_each(|task| task.state = Some(TaskState::Running));
    let counts = &mut converted.state.counts;
    counts.running = counts.ready.map(|ready| ready.clamp(1, busy_count as u64));
    counts.ready = counts.ready.map(|ready| ready.saturating_sub(busy_count as u64));
    converted
}

fn collect_logged_tasks(run: &Run) -> BTreeMap<u64, TargetTask> {
    let mut logged = BTreeMap::new();
    for line in run.state.tasks.iter().filter(|line| line.state.is_some()) {
        let create_task =
            |id| TargetTask { id, state: line.state, line: line.clone(), cores: BTreeSet::new() };
        logged.extend(line.id.map(|id| (id, create_task(id))));
    }
    for (id, cores) in run.map_tasks_to_cores() {
        let task = logged.entry(id).or_default();
        (task.id, task.state, task.cores) = (id, Some(TaskState::Running), cores);
    }
    logged
}

/// Assigns the live `state_counts` to the newest synthetic tasks. `stuck` must remain the first
/// running task.
fn assign_live_states(
    tasks: &mut [TargetTask],
    state_counts: [(TaskState, usize); 3],
    stuck: Option<u64>,
) {
    let states = state_counts.map(|(state, count)| vec![state; count]).concat();
    let mut free: Vec<_> =
        tasks.iter_mut().rev().filter(|task| task.state.is_none()).take(states.len()).collect();
    free.sort_by_key(|task| (Some(task.id) < stuck, task.id));
    free.into_iter().zip(states).for_each(|(task, state)| task.state = Some(state));
}
