//! The part of `honest-status` that checks whether an error has a cause.

use twinslot_trace::{SchedulerId, code};

use super::{Monitor, Result, Waivers};
use crate::transition::{Transition, Transitions};

impl Monitor {
    /// Checks the cause of the error `code`, and records whether the events could confirm it.
    pub(super) fn check_error_cause(
        &mut self,
        code: i32,
        thread: Option<SchedulerId>,
        waivers: &mut Waivers,
    ) -> Result {
        let (transitions, is_confirmed) = match code {
            code::QUEUE_OVERFLOW => (self.queues.check_overflow(waivers)?, self.layers.queue),
            code::SCOPE_DEADLOCK => (
                self.accounting
                    .check_scope_deadlock(|task| self.tasks.is_submitted(task), waivers)?,
                self.layers.scopes && self.accounting.checks_reuse(),
            ),
            code::INVALID_TASK | code::SYNC_START_TOO_WIDE => {
                (Transition::Refusal.into(), self.check_refusal(code, thread, waivers)?)
            }
            code::KERNEL_PANICKED => (Transitions::empty(), self.check_panic(thread, waivers)?),
            _ => (Transitions::empty(), false),
        };
        self.has_unconfirmed_error |= !is_confirmed;
        Ok(transitions)
    }

    /// Returns whether the events show the rejected task. An orchestrator need not log it.
    fn check_refusal(
        &self,
        code: i32,
        thread: Option<SchedulerId>,
        waivers: &mut Waivers,
    ) -> Result<bool> {
        check!(
            waivers,
            thread.is_some() || !self.shutdown.is_sealed,
            HonestStatus,
            "error {code} rejects a task, but the graph is already sealed"
        );
        Ok(code == code::SYNC_START_TOO_WIDE
            && self.tasks.has_oversized_sync_start(self.cores.cluster_count()))
    }

    /// Returns whether a kernel is running. A predicate can panic too, which no event shows.
    fn check_panic(&self, thread: Option<SchedulerId>, waivers: &mut Waivers) -> Result<bool> {
        if self.cores.list_running_tasks().next().is_some() {
            return Ok(true);
        }
        // The agent that makes a task ready evaluates its predicate. For a task with no producer
        // that is the orchestrator, unless the task is a node.
        let may_evaluate =
            |producer_count| thread.is_none() || producer_count > 0 || !self.definitions.is_empty();
        check!(
            waivers,
            !self.layers.graph || self.tasks.list_predicate_candidates().any(may_evaluate),
            HonestStatus,
            "error {} reports a panic, but no kernel or predicate can be running",
            code::KERNEL_PANICKED
        );
        Ok(false)
    }
}
