//! Test kernels that stand in for real closures. They access plain cells where a closure would be
//! stored and taken, and where it would read its inputs and write its output, so a missing ordering
//! is a data race that the checker detects.

use std::panic::resume_unwind;

use twinslot_model::{Property, Violation};
use twinslot_runtime::protocol::Task;
use twinslot_runtime::protocol::agent::{Layout, LayoutBuilder};
use twinslot_runtime::protocol::platform::{KernelAddress, KernelPanicked, Kernels, Seat};
use twinslot_trace::{KernelBehavior, Scenario, TaskId};

use super::sites::HarnessSite;
use super::{LocationLabel, MemoryBackend, Observation};
use crate::plan::{KernelPlan, KernelPlans};

/// The panic payload with which a kernel that never returns leaves its core's step permanently.
pub(super) struct KernelBlocked;

pub(super) struct TestKernels<B: MemoryBackend> {
    backend: B,
    plans: KernelPlans,
    /// By task index, the layout of its Definition if it is a submission.
    layouts: Vec<Option<Layout>>,
    /// By slot: the task's id in the high half and its index plus 1 in the low half, or 0 if empty.
    closures: Vec<B::Cell>,
    /// By output: 1 once written.
    outputs: Vec<B::Cell>,
}

impl<B: MemoryBackend> TestKernels<B> {
    pub fn new(backend: B, scenario: &Scenario, plans: KernelPlans, slot_count: usize) -> Self {
        let layout = |nodes: &[twinslot_trace::Task]| {
            let mut layout = LayoutBuilder::default();
            nodes
                .iter()
                .for_each(|node| _ = layout.add_node(node.work.into(), node.deps.iter().copied()));
            layout.build()
        };
        let parts = plans.items.iter().enumerate().flat_map(|(index, plan)| {
            (0..plan.outputs.len()).map(move |part| LocationLabel::Output(index, part))
        });
        Self {
            closures: (0..slot_count)
                .map(|slot| backend.create_cell(LocationLabel::Closure(slot)))
                .collect(),
            outputs: parts.map(|name| backend.create_cell(name)).collect(),
            layouts: scenario
                .tasks
                .iter()
                .map(|task| (!task.nodes.is_empty()).then(|| layout(&task.nodes)))
                .collect(),
            plans,
            backend,
        }
    }

    pub fn find_layout(&self, task_index: u32) -> Option<&Layout> {
        self.layouts[task_index as usize].as_ref()
    }

    pub fn find_slot_layout(&self, slot: usize) -> Option<&Layout> {
        self.find_layout(self.read_closure(slot).1?)
    }

    /// Checks that each sync-start task ran all its parts or none, and then writes every cell as
    /// freeing the run's memory would. A core that is still running races with those writes.
    pub fn free_memory(&self) {
        for (index, plan) in
            self.plans.items.iter().enumerate().filter(|(_, plan)| plan.is_sync_start)
        {
            let has_run =
                |cell: &&B::Cell| self.backend.read(cell, HarnessSite::KernelFree.into()) != 0;
            let (run_count, parts) = (
                self.outputs[plan.outputs.clone()].iter().filter(has_run).count(),
                plan.outputs.len(),
            );
            if run_count != 0 && run_count != parts {
                let detail = format!(
                    "{run_count} of the {parts} parts of kernel {index} have run, and may wait for the others forever"
                );
                self.emit_observation(Observation::KernelViolation(Violation::new(
                    Property::SyncStartTogether,
                    detail,
                )));
            }
        }
        for cell in self.closures.iter().chain(&self.outputs) {
            self.backend.write(cell, HarnessSite::KernelFree.into(), 0);
        }
    }

    /// Returns the task whose closure `slot` holds, and its index in the scenario.
    fn read_closure(&self, slot: usize) -> (Task, Option<u32>) {
        let closure = self.backend.read(&self.closures[slot], HarnessSite::KernelCheck.into());
        (Task((closure >> 32) as u32), (closure as u32).checked_sub(1))
    }

    /// Returns the plan of the task at `address`, after reading its inputs.
    fn begin_kernel(
        &self,
        KernelAddress { task, owner, slot, node_index }: KernelAddress,
    ) -> Option<&KernelPlan> {
        let (holder, Some(task_index)) = self.read_closure(slot) else {
            return self.report_missing_closure(task);
        };
        if holder != owner {
            return self.report_missing_closure(task);
        }
        let index = self.plans.find_index(task_index, node_index);
        let plan = &self.plans.items[index as usize];
        for &(producer, output) in &plan.inputs {
            if self.backend.read(&self.outputs[output], HarnessSite::KernelInput.into()) == 0 {
                self.emit_observation(Observation::from_missing_input(index, producer));
            }
        }
        Some(plan)
    }

    fn report_missing_closure<T>(&self, task: Task) -> Option<T> {
        let detail =
            format!("a core runs {}, but its slot does not hold its closure", TaskId::from(task));
        self.emit_observation(Observation::KernelViolation(Violation::new(
            Property::PayloadIntact,
            detail,
        )));
        None
    }

    fn emit_observation(&self, observation: Observation) {
        self.backend.emit_observation(HarnessSite::Observation.into(), observation, false);
    }
}

impl<B: MemoryBackend> Kernels for TestKernels<B> {
    /// The task's index in the scenario.
    type Kernel = u32;

    fn store(&self, slot: usize, task: Task, task_index: u32) {
        let closure = u64::from(task.0) << 32 | u64::from(task_index + 1);
        self.backend.write(&self.closures[slot], HarnessSite::KernelStore.into(), closure);
    }

    fn run(&self, address: KernelAddress, block: u32, seat: Seat) -> Result<(), KernelPanicked> {
        let backend = &self.backend;
        let Some(plan) = self.begin_kernel(address) else { return Ok(()) };
        // The closure of a task with one part is consumed.
        if address.node_index.is_none() && plan.outputs.len() == 1 {
            backend.write(&self.closures[address.slot], HarnessSite::KernelTake.into(), 0);
        }
        if plan.duration > 0 {
            backend.pause(HarnessSite::KernelTime.into(), plan.duration);
        }
        match (plan.kernel, plan.find_output(block, seat)) {
            (KernelBehavior::Returns, Some(output)) => {
                backend.write(&self.outputs[output], HarnessSite::KernelOutput.into(), 1)
            }
            (KernelBehavior::Returns, None) => _ = self.report_missing_closure::<()>(address.task),
            (KernelBehavior::Panics, _) => return Err(KernelPanicked),
            (KernelBehavior::NeverReturns, _) => {
                self.emit_observation(Observation::KernelBlocked);
                resume_unwind(Box::new(KernelBlocked));
            }
        }
        Ok(())
    }

    fn evaluate_predicate(&self, address: KernelAddress) -> Result<bool, KernelPanicked> {
        Ok(self.begin_kernel(address).is_some_and(|plan| plan.predicate == Some(true)))
    }

    fn peek_predicate(&self, &task_index: &u32, node_index: Option<u32>) -> Option<bool> {
        self.plans.items[self.plans.find_index(task_index, node_index) as usize].predicate
    }

    fn get_layout(&self, slot: usize, submission: Task) -> &Layout {
        let (holder, task_index) = self.read_closure(slot);
        let layout = task_index
            .filter(|_| holder == submission)
            .and_then(|task_index| self.find_layout(task_index));
        layout.expect("a submission's slot holds its Definition")
    }
}
