//! An orchestrator that submits one task of a scenario in each step.

use twinslot_runtime::protocol::Task;
use twinslot_runtime::protocol::agent::{
    Orchestrator, Shared, StepOutcome, SubmitError, SubmitRequest,
};
use twinslot_runtime::protocol::platform::Environment;
use twinslot_trace::{Scenario, code};

use super::{MemoryBackend, TestEnvironment};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ScenarioSubmitter {
    pub orchestrator: Orchestrator,
    /// By task index.
    submitted: Vec<Task>,
    scope_depth: u8,
    is_in_next_scope: bool,
}

impl ScenarioSubmitter {
    pub(super) fn new(shared: &Shared<impl Environment>) -> Self {
        Self {
            orchestrator: Orchestrator::new(shared),
            submitted: Vec::new(),
            scope_depth: 0,
            is_in_next_scope: false,
        }
    }

    /// Submits the next task, with its index as its kernel. After the last task it seals or fails,
    /// and is done.
    pub(super) fn step<B: MemoryBackend>(
        &mut self,
        shared: &Shared<TestEnvironment<B>>,
        scenario: &Scenario,
    ) -> StepOutcome {
        let task_index = self.submitted.len() as u32;
        if scenario.external_faults.orchestrator_fails_after == Some(task_index) {
            self.orchestrator.fail(shared, code::ORCHESTRATOR_FAILED);
            return StepOutcome::Done;
        }
        let Some(task) = scenario.tasks.get(task_index as usize) else {
            self.orchestrator.seal(shared);
            return StepOutcome::Done;
        };

        let (ends, begins) = task.count_scope_changes(self.scope_depth);
        if !self.is_in_next_scope && (ends, begins) != (0, 0) {
            (0..ends).for_each(|_| self.orchestrator.end_scope(shared));
            (0..begins).for_each(|_| self.orchestrator.begin_scope(shared));
            (self.scope_depth, self.is_in_next_scope) = (task.scope_depth, true);
            return StepOutcome::Progress;
        }

        let layout = shared.environment().kernels.find_layout(task_index);
        let request =
            layout.map_or(SubmitRequest::Task(task.work.into()), SubmitRequest::Definition);
        match self.orchestrator.reserve_slot(shared, request) {
            Ok(permit) => {
                let deps = task.deps.iter().map(|&producer| self.submitted[producer as usize]);
                let task = self.orchestrator.submit(shared, permit, deps, task_index);
                self.submitted.push(task);
                self.is_in_next_scope = false;
                StepOutcome::Progress
            }
            Err(SubmitError::Full) => StepOutcome::Idle,
            Err(SubmitError::Stopped(_) | SubmitError::ScopeDeadlock | SubmitError::Unfit(_)) => {
                StepOutcome::Done
            }
            Err(SubmitError::TooManyTasks) => panic!("the size limit of a scenario excludes this"),
        }
    }
}
