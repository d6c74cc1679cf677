//! Snapshots of the parts of the model's state that are too large to store for every event.

use serde::Serialize;
use twinslot_model::{Monitor, Waivers};
use twinslot_trace::{Event, Header, TaskState};

/// The number of snapshots that precede the last legal event, and that precede an error.
const SNAPSHOT_COUNT: usize = 64;
const PENDING_STEP_COUNT_MAX: usize = 250;
const TASKS_PER_STATE_MAX: usize = 12;

/// The pending steps and the incomplete tasks after the first `event_count` events.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    event_count: usize,
    pending_steps: TruncatedList,
    running: TruncatedList,
    ready: TruncatedList,
    waiting: TruncatedList,
}

/// The first items of a list of `total_count`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TruncatedList {
    items: Vec<String>,
    total_count: usize,
}

/// Takes snapshots in a second pass over `legal_events`. The first pass cannot, since a monitor
/// that has reported a violation no longer holds the state before it.
pub fn take_snapshots(
    header: &Header,
    legal_events: &[Event],
    mut waivers: Waivers,
) -> Vec<Snapshot> {
    let mut monitor = Monitor::new(header);
    let mut snapshots = Vec::new();
    let error_index = legal_events.iter().position(|event| matches!(event, Event::Error { .. }));
    for index in 0..=legal_events.len() {
        let is_near = |end: usize| (index..index + SNAPSHOT_COUNT).contains(&end);
        if is_near(legal_events.len()) || error_index.is_some_and(is_near) {
            snapshots.push(Snapshot::new(index, &monitor));
        }
        if let Some(event) = legal_events.get(index) {
            monitor.observe_with_waivers(event, &mut waivers).expect("the first pass accepted it");
        }
    }
    snapshots
}

impl Snapshot {
    fn new(event_count: usize, monitor: &Monitor) -> Self {
        let stall = monitor.snapshot_stall();
        let list_tasks = |state| {
            let tasks: Vec<_> =
                stall.tasks.iter().filter(|task| stall.state(task) == state).collect();
            let items = tasks.iter().take(TASKS_PER_STATE_MAX).map(|task| match task.missing {
                0 => task.id.to_string(),
                count => format!("{} ({count} of {} producers missing)", task.id, task.producers),
            });
            TruncatedList { items: items.collect(), total_count: tasks.len() }
        };
        let is_running = monitor.status().is_none();
        let mut steps = if is_running { monitor.list_pending_steps() } else { Vec::new() };
        let total_count = steps.len();
        steps.truncate(PENDING_STEP_COUNT_MAX);
        Self {
            event_count,
            pending_steps: TruncatedList { items: steps, total_count },
            running: list_tasks(TaskState::Running),
            ready: list_tasks(TaskState::Ready),
            waiting: list_tasks(TaskState::Wait),
        }
    }
}
