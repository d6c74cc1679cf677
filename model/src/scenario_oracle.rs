//! Compares a run with the scenario that it was given.
//!
//! The [`Monitor`] accepts any legal run of any graph, so it cannot detect a runtime that drops an
//! edge before logging it, fails with no cause, or skips a task. That requires the scenario.

use std::collections::BTreeSet;

use twinslot_trace::{Event, KernelBehavior, OnFull, Scenario, Submission, TaskId, Work, code};

use crate::monitor::Monitor;
use crate::program::Program;
use crate::property::{Property, Violation};
use crate::routing::{Parts, list_refusal_codes};

/// Checks events against one scenario. It is immutable, so all runs of the scenario share it.
pub struct ScenarioOracle {
    scenario: Scenario,
    program: Program,
    /// The tasks whose predicate is false.
    skipped_tasks: BTreeSet<TaskId>,
    /// The tasks that run a kernel that never returns normally, each with that kernel.
    abnormal_kernels: Vec<(TaskId, KernelBehavior)>,
}

/// The progress of the orchestrator in one run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct SubmissionState {
    /// The number of the scenario's tasks that are submitted.
    task_count: usize,
    /// The number of `submit` events, including those of nodes.
    event_count: usize,
    scope_depth: usize,
}

impl ScenarioOracle {
    /// Builds the oracle for a valid `scenario`.
    pub fn new(scenario: &Scenario) -> Self {
        let program = Program::from_scenario(scenario);
        let abnormal_kernels = (program.items().iter())
            .filter(|item| item.kernel != KernelBehavior::Returns)
            .filter(|item| item.parts().count() > 0 && !item.is_skipped())
            .map(|item| (item.id, item.kernel))
            .collect();
        let skipped_items = program.items().iter().filter(|item| item.is_skipped());
        let skipped_tasks = skipped_items.map(|item| item.id).collect();
        Self { scenario: scenario.clone(), program, skipped_tasks, abnormal_kernels }
    }

    /// Checks `event`, which `monitor` has just accepted, and advances `state`.
    ///
    /// # Errors
    /// No run of the scenario has this event here.
    pub fn check_event(
        &self,
        state: &mut SubmissionState,
        monitor: &Monitor,
        event: &Event,
    ) -> Result<(), Violation> {
        match *event {
            Event::Submit(ref submission) => self.check_submission(state, submission),
            Event::ScopeBegin => {
                state.scope_depth += 1;
                Ok(())
            }
            Event::ScopeEnd => {
                state.scope_depth -= 1;
                Ok(())
            }
            Event::Seal => self.check_seal(state),
            Event::Dispatch { task, .. } if self.skipped_tasks.contains(&task) => {
                Err(Violation::new(
                    Property::RunOnce,
                    format_args!("{task} is dispatched, but its predicate is false"),
                ))
            }
            Event::Complete { task, skipped, .. } => self.check_completion(task, skipped),
            Event::Error { code, .. } => self.check_error(state, monitor, code),
            _ => Ok(()),
        }
    }

    fn check_submission(
        &self,
        state: &mut SubmissionState,
        actual: &Submission,
    ) -> Result<(), Violation> {
        let Scenario { machine, tasks, .. } = &self.scenario;
        let reject = |property, detail: &str| {
            Err(Violation::new(property, format_args!("{} is submitted {detail}", actual.task)))
        };
        let Some(task) = tasks.get(state.task_count) else {
            return reject(Property::RunOnce, "after the last task of the scenario");
        };
        if let Some(code) = list_refusal_codes(task, machine).next() {
            return reject(
                Property::HonestStatus,
                &format!("instead of rejected with error {code}"),
            );
        }
        let mut expected = self.program.build_submission(state.event_count);
        // A predicate that is a closure has no value until its task is ready.
        expected.work.predicate.take_if(|_| actual.work.predicate.is_none());
        let summarize = |submission: &Submission| {
            (submission.task, submission.node_of, EffectiveWork::from_work(submission.work))
        };
        if summarize(actual) != summarize(&expected) {
            let [actual, expected] = [actual, &expected].map(summarize);
            let detail = format!("as {actual:?}, but the scenario has {expected:?}");
            return reject(Property::RunOnce, &detail);
        }
        if actual.deps != expected.deps {
            let [actual, expected] = [actual, &expected]
                .map(|submission| BTreeSet::from_iter(submission.deps.iter().map(|id| id.0)));
            if actual != expected {
                let detail =
                    format!("with producers {actual:?}, but the scenario has {expected:?}");
                return reject(Property::DepsFirst, &detail);
            }
        }
        if state.scope_depth != usize::from(task.scope_depth) {
            let detail = format!(
                "in {} scopes, but the scenario has {}",
                state.scope_depth, task.scope_depth
            );
            return reject(Property::NoEarlyReuse, &detail);
        }
        state.event_count += 1;
        state.task_count += usize::from(expected.node_of.is_none());
        Ok(())
    }

    fn check_seal(&self, state: &SubmissionState) -> Result<(), Violation> {
        let (actual, expected) = (state.task_count, self.scenario.tasks.len());
        if actual == expected {
            return Ok(());
        }
        let detail = format!("the graph is sealed with {actual} of {expected} tasks submitted");
        Err(Violation::new(Property::SealIsFinal, detail))
    }

    fn check_completion(&self, task: TaskId, skipped: bool) -> Result<(), Violation> {
        if skipped && !self.skipped_tasks.contains(&task) {
            let detail = format!("{task} completes as skipped, but has no false predicate");
            return Err(Violation::new(Property::CompleteAfterFinish, detail));
        }
        if self.abnormal_kernels.iter().any(|&(id, _)| id == task) {
            let detail = format!("{task} completes, but its kernel never returned");
            return Err(Violation::new(Property::CompleteAfterFinish, detail));
        }
        Ok(())
    }

    fn check_error(
        &self,
        state: &SubmissionState,
        monitor: &Monitor,
        code: i32,
    ) -> Result<(), Violation> {
        let Scenario { machine, tasks, external_faults, .. } = &self.scenario;
        let has_cause = match code {
            // The monitor checks the cause of a scope deadlock, and the engine that of a stall.
            code::SCOPE_DEADLOCK | code::STALLED => true,
            code::INVALID_TASK | code::SYNC_START_TOO_WIDE => tasks
                .get(state.task_count)
                .is_some_and(|task| list_refusal_codes(task, machine).any(|other| other == code)),
            code::ORCHESTRATOR_FAILED => {
                external_faults.orchestrator_fails_after == Some(state.task_count as u32)
            }
            code::QUEUE_OVERFLOW => machine.on_full == OnFull::Fail,
            code::KERNEL_PANICKED => (monitor.list_running_tasks())
                .any(|task| self.abnormal_kernels.contains(&(task, KernelBehavior::Panics))),
            code::CANCELLED => external_faults.may_cancel,
            _ => false,
        };
        if has_cause {
            return Ok(());
        }
        let detail =
            format!("the run fails with error {code}, which the scenario cannot cause here");
        Err(Violation::new(Property::HonestStatus, detail))
    }
}

/// The fields of a [`Work`] that affect a run.
#[derive(Debug, PartialEq, Eq)]
struct EffectiveWork {
    parts: Parts,
    blocks: u32,
    sync_start: bool,
    predicate: Option<bool>,
}

impl EffectiveWork {
    fn from_work(work: Work) -> Self {
        let parts = Parts::from_work(&work);
        // A dummy completes the same way whatever its other fields are.
        let Work { blocks, sync_start, predicate, .. } =
            if parts.count() == 0 { Work::default() } else { work };
        Self { parts, blocks, sync_start, predicate }
    }
}
