//! The stage of each task and node. A queue is represented as the set of tasks in one stage. It is
//! unordered, since ready tasks may run in any order.

use std::ops::{Index, IndexMut};

use twinslot_trace::{Queue, SchedulerId};

use crate::program::Program;
use crate::routing::select_ready_queue;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum TaskStage {
    #[default]
    Waiting,
    Queued(Queue),
    Spilled(Queue),
    /// The queue was full, and this scheduler (the orchestrator if `None`) is retrying the push.
    Retried(Queue, Option<SchedulerId>),
    /// In no queue: held by a scheduler, dispatched, or lost through a faulty rule.
    Taken,
    /// A Definition submission whose nodes are initialized.
    Prepared,
    /// A Definition submission whose nodes may run.
    Launched,
    Completed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct TaskState {
    pub stage: TaskStage,
    pub dispatched_block_count: u32,
    pub finished_part_count: u32,
}

/// The state of each submitted item, by its index in the [`Program`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct TaskTable(Vec<TaskState>);

impl TaskTable {
    pub fn submitted_count(&self) -> usize {
        self.0.len()
    }

    pub fn add_item(&mut self) {
        self.0.push(TaskState::default());
    }

    pub fn is_complete(&self, index: usize) -> bool {
        self[index].stage == TaskStage::Completed
    }

    fn list_stages(&self) -> impl Iterator<Item = (usize, TaskStage)> {
        self.0.iter().map(|task_state| task_state.stage).enumerate()
    }

    /// Returns each item that must now be pushed, with its queue.
    pub fn list_unrouted(&self, program: &Program) -> Vec<(usize, Queue)> {
        let find_queue = |index: usize, stage| {
            let item = &program[index];
            let is_ready = item.producers.iter().all(|&producer| self.is_complete(producer))
                && item.node_of.is_none_or(|parent| self[parent].stage == TaskStage::Launched);
            match stage {
                TaskStage::Waiting if !item.nodes.is_empty() => Some(Queue::GraphPrepare),
                TaskStage::Waiting if is_ready && item.is_skipped() => Some(Queue::Dummy),
                TaskStage::Waiting if is_ready => Some(select_ready_queue(&item.work)),
                TaskStage::Prepared if is_ready => Some(Queue::Graph),
                _ => None,
            }
        };
        let stages = self.list_stages();
        stages.filter_map(|(index, stage)| Some((index, find_queue(index, stage)?))).collect()
    }

    /// Returns the number of entries in `queue`, excluding spilled ones.
    pub fn count_entries(&self, queue: Queue) -> u32 {
        self.list_stages().filter(|&(_, stage)| stage == TaskStage::Queued(queue)).count() as u32
    }

    /// Returns each item that a scheduler may pop, with its queue.
    pub fn list_available(&self) -> impl Iterator<Item = (usize, Queue)> {
        self.list_stages().filter_map(|(index, stage)| match stage {
            TaskStage::Queued(queue) | TaskStage::Spilled(queue) => Some((index, queue)),
            _ => None,
        })
    }

    /// Returns the item and queue of the push that `pusher` is retrying, if any.
    pub fn find_retried_push(&self, pusher: Option<SchedulerId>) -> Option<(usize, Queue)> {
        self.list_stages().find_map(|(index, stage)| match stage {
            TaskStage::Retried(queue, agent) if agent == pusher => Some((index, queue)),
            _ => None,
        })
    }

    /// Node slots are freed in order, so all from the oldest incomplete submission on are in use.
    pub fn count_used_node_slots(&self, program: &Program) -> usize {
        let submissions =
            (0..self.submitted_count()).filter(|&index| !program[index].nodes.is_empty());
        submissions.skip_while(|&s| self.is_complete(s)).map(|s| program[s].nodes.len()).sum()
    }
}

impl Index<usize> for TaskTable {
    type Output = TaskState;

    fn index(&self, index: usize) -> &TaskState {
        &self.0[index]
    }
}

impl IndexMut<usize> for TaskTable {
    fn index_mut(&mut self, index: usize) -> &mut TaskState {
        &mut self.0[index]
    }
}
