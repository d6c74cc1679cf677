//! A scenario's tasks and nodes, flattened into one list with their ids and producers.

use std::ops::{Index, Range};

use twinslot_trace::{KernelBehavior, Scenario, Shape, Submission, Task, TaskId, Work};

use crate::routing::Parts;

/// Node ids are allocated from an extra ring after the last real one.
const NODE_RING: usize = 4;

/// A task or a node. It refers to other items by their indices in the [`Program`].
#[derive(Clone)]
pub(crate) struct Item {
    pub id: TaskId,
    pub work: Work,
    pub kernel: KernelBehavior,
    pub producers: Vec<usize>,
    pub nodes: Range<usize>,
    pub node_of: Option<usize>,
}

impl Item {
    pub fn parts(&self) -> Parts {
        Parts::from_work(&self.work)
    }

    pub fn is_skipped(&self) -> bool {
        self.work.predicate == Some(false)
    }
}

/// The items in submission order. A Definition's nodes directly precede its submission.
#[derive(Clone)]
pub(crate) struct Program {
    items: Vec<Item>,
    /// The item index of each of the scenario's tasks.
    task_indices: Vec<usize>,
}

impl Program {
    pub fn from_scenario(scenario: &Scenario) -> Self {
        let mut counters = [0; NODE_RING + 1];
        let mut next_id = |ring: usize| {
            counters[ring] += 1;
            TaskId((ring as u64) << 32 | (counters[ring] - 1))
        };
        let (mut items, mut task_indices) = (Vec::new(), Vec::new());
        for task in &scenario.tasks {
            let producers: Vec<_> =
                task.deps.iter().map(|&dep| task_indices[dep as usize]).collect();
            let nodes = items.len()..items.len() + task.nodes.len();
            for Task { deps, work, kernel, .. } in &task.nodes {
                let node_producers = deps.iter().map(|&dep| nodes.start + dep as usize).collect();
                items.push(Item {
                    id: next_id(NODE_RING),
                    work: *work,
                    kernel: *kernel,
                    producers: if deps.is_empty() { producers.clone() } else { node_producers },
                    nodes: 0..0,
                    node_of: Some(nodes.end),
                });
            }
            task_indices.push(items.len());
            items.push(Item {
                id: next_id(u32::from(task.scope_depth).min(scenario.machine.rings - 1) as usize),
                work: if nodes.is_empty() { task.work } else { Work::of(Shape::Dummy) },
                kernel: task.kernel,
                producers,
                nodes,
                node_of: None,
            });
        }
        Self { items, task_indices }
    }

    /// Returns the item index of `scenario.tasks[task_index]`.
    pub fn get_task_index(&self, task_index: usize) -> usize {
        self.task_indices[task_index]
    }

    pub fn items(&self) -> &[Item] {
        &self.items
    }

    pub fn find_index(&self, id: TaskId) -> usize {
        self.items.iter().position(|item| item.id == id).expect("`id` is in the program")
    }

    /// Returns the items submitted with the task at `index`: its nodes, and then itself.
    pub fn list_submitted_items(&self, index: usize) -> Range<usize> {
        self[index].nodes.start..index + 1
    }

    pub fn build_submission(&self, index: usize) -> Submission {
        let Item { id, work, ref producers, ref nodes, node_of, .. } = self[index];
        let deps = producers.iter().copied().chain(nodes.clone());
        Submission {
            task: id,
            work,
            deps: deps.map(|dep| self[dep].id).collect(),
            node_of: node_of.map(|parent| self[parent].id),
        }
    }
}

impl Index<usize> for Program {
    type Output = Item;

    fn index(&self, index: usize) -> &Item {
        &self.items[index]
    }
}
