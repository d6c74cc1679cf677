//! What each kernel of a scenario reads and writes, on any engine.

use std::ops::Range;

use twinslot_model::Parts;
use twinslot_runtime::protocol::platform::Seat;
use twinslot_trace::{KernelBehavior, Scenario, Task};

/// The kernel of one task or node.
pub struct KernelPlan {
    /// What the kernel does: return, fail, panic or block.
    pub kernel: KernelBehavior,
    /// The time that the kernel runs for, on a timed engine.
    pub duration: u32,
    /// The value of the task's predicate, if it has one.
    pub predicate: Option<bool>,
    /// Whether all blocks must start together.
    pub is_sync_start: bool,
    parts: Parts,
    /// One output for each part of each block, if it runs.
    pub outputs: Range<usize>,
    /// The outputs that it reads, each with the index of the plan that writes it. A producer that
    /// runs no kernel contributes its own inputs.
    pub inputs: Vec<(u32, usize)>,
}

impl KernelPlan {
    /// Returns the output index of one part. Under a faulty rule there may be no such part.
    pub fn find_output(&self, block: u32, seat: Seat) -> Option<usize> {
        let part = match seat {
            Seat::Aic => 0,
            Seat::Aiv1 if self.parts.vector == 2 => self.parts.matrix + 1,
            Seat::Aiv0 | Seat::Aiv1 => self.parts.matrix,
        };
        self.outputs.clone().nth((block * self.parts.count() + part) as usize)
    }
}

/// The kernels of one scenario.
pub struct KernelPlans {
    /// In the order of the `submit` events: a Definition's nodes, and then its submission.
    pub items: Vec<KernelPlan>,
    /// By task index, the index in `items` of its first node or of itself.
    starts: Vec<usize>,
}

impl KernelPlans {
    /// Plans every task and node of `scenario`, which must be valid.
    pub fn from_scenario(scenario: &Scenario) -> Self {
        let mut plans = Self { items: Vec::new(), starts: Vec::new() };
        let mut plan_indices = Vec::new();
        for task in &scenario.tasks {
            let start = plans.items.len();
            let mut producers: Vec<_> =
                task.deps.iter().map(|&dep| plan_indices[dep as usize]).collect();
            for node in &task.nodes {
                let inner: Vec<_> = node.deps.iter().map(|&dep| start + dep as usize).collect();
                plans.add_plan(node, if inner.is_empty() { &producers } else { &inner });
            }
            producers.extend(start..plans.items.len());
            plan_indices.push(plans.items.len());
            plans.add_plan(task, &producers);
            plans.starts.push(start);
        }
        plans
    }

    fn add_plan(&mut self, task: &Task, producers: &[usize]) {
        let mut inputs = Vec::new();
        for &index in producers {
            let producer = &self.items[index];
            match producer.outputs.clone() {
                none if none.is_empty() => inputs.extend(&producer.inputs),
                outputs => inputs.extend(outputs.map(|output| (index as u32, output))),
            }
        }
        inputs.sort_unstable();
        inputs.dedup();
        let (parts, first) = (Parts::from_work(&task.work), self.output_count());
        let runs = task.nodes.is_empty() && task.work.predicate != Some(false);
        let outputs =
            first..first + if runs { (parts.count() * task.work.blocks) as usize } else { 0 };
        let Task { kernel, duration, work, .. } = *task;
        self.items.push(KernelPlan {
            kernel,
            duration,
            predicate: work.predicate,
            is_sync_start: work.sync_start,
            parts,
            outputs,
            inputs,
        });
    }

    /// Returns the total number of outputs.
    pub fn output_count(&self) -> usize {
        self.items.last().map_or(0, |plan| plan.outputs.end)
    }

    /// Returns the index in `items` of the scenario's task at `task_index`, or of one of its nodes.
    pub fn find_index(&self, task_index: u32, node: Option<u32>) -> u32 {
        let next = self.starts.get(task_index as usize + 1).copied().unwrap_or(self.items.len());
        node.map_or(next as u32 - 1, |node| self.starts[task_index as usize] as u32 + node)
    }
}
