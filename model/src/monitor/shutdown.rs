//! Checks the end of a run: `seal-is-final`, `leave-clean`, `close-last`, `close-on-success`,
//! `honest-status`, and the arrivals for `exact-on-error`.

use twinslot_trace::{Event, SchedulerId, Status, Submission, TaskId, code};

use super::{Layers, Result, Waivers};
use crate::transition::{Transition, Transitions};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum FinalAction {
    Close,
    Settle,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct ShutdownMonitor {
    pub is_sealed: bool,
    pub error: Option<i32>,
    orchestrator_failed: bool,
    arrived: Vec<bool>,
    final_action: Option<FinalAction>,
    pub status: Option<Status>,
    layers: Layers,
}

impl ShutdownMonitor {
    pub fn new(scheduler_count: u32, layers: Layers) -> Self {
        Self { arrived: vec![false; scheduler_count as usize], layers, ..Self::default() }
    }

    /// Checks that the agent of `event` exists and may still act.
    pub fn check_agent(&self, event: &Event, waivers: &mut Waivers) -> Result<()> {
        let is_core_event = matches!(event, Event::Ack { .. } | Event::Fin { .. });
        check!(
            waivers,
            self.status.is_none() || is_core_event,
            HonestStatus,
            "the run has ended, and only an ack or a fin may follow"
        );
        if let Event::Submit(Submission { task, .. }) = event {
            check!(waivers, !self.is_sealed, SealIsFinal, "{task} is submitted after the seal");
        }
        let Some(thread) = event.thread() else { return Ok(()) };
        let Some(&arrived) = self.arrived.get(thread.0 as usize) else {
            let count = self.arrived.len();
            reject!(RightCore, "there is no {thread} on a machine of {count} schedulers");
        };
        let is_leader_event = matches!(event, Event::Close { .. } | Event::Settle { .. });
        check!(
            waivers,
            !arrived || is_leader_event,
            LeaveClean,
            "{thread} has already arrived, and may only close or settle"
        );
        Ok(())
    }

    pub fn observe_seal(&mut self, waivers: &mut Waivers) -> Result<()> {
        check!(waivers, !self.is_sealed, SealIsFinal, "the graph is sealed a second time");
        check!(
            waivers,
            !self.orchestrator_failed,
            SealIsFinal,
            "the orchestrator seals after it has failed"
        );
        self.is_sealed = true;
        Ok(())
    }

    pub fn may_be_sealed(&self) -> bool {
        self.is_sealed || !self.layers.graph
    }

    /// Describes the work that remains, if any. `incomplete` is any incomplete task.
    fn describe_remaining_work(&self, incomplete: Option<TaskId>) -> Option<String> {
        if !self.may_be_sealed() {
            return Some("the graph is not sealed".into());
        }
        incomplete.map(|task| format!("{task} is incomplete"))
    }

    /// Returns the schedulers that have not arrived, or none without the `barrier` layer.
    fn list_absent(&self) -> impl Iterator<Item = SchedulerId> {
        let threads = (0..self.arrived.len() as u32).map(SchedulerId);
        threads.filter(|thread| self.layers.barrier && !self.arrived[thread.0 as usize])
    }

    pub fn observe_arrive(
        &mut self,
        thread: SchedulerId,
        incomplete: Option<TaskId>,
        backlog: Option<TaskId>,
        waivers: &mut Waivers,
    ) -> Result<()> {
        if let (None, Some(reason)) = (self.error, self.describe_remaining_work(incomplete)) {
            violate!(waivers, LeaveClean, "{thread} arrives with no error latched, while {reason}");
        }
        if let Some(task) = backlog {
            violate!(waivers, LeaveClean, "{thread} arrives with {task} still in its backlog");
        }
        self.arrived[thread.0 as usize] = true;
        Ok(())
    }

    fn check_leader(
        &mut self,
        thread: SchedulerId,
        final_action: FinalAction,
        action: &str,
        waivers: &mut Waivers,
    ) -> Result<()> {
        check!(
            waivers,
            self.final_action.is_none(),
            CloseLast,
            "{thread} {action} a run that is already closed or settled"
        );
        if let Some(absent) = self.list_absent().next() {
            violate!(waivers, CloseLast, "{thread} {action} before {absent} has arrived");
        }
        self.final_action = Some(final_action);
        Ok(())
    }

    pub fn observe_close(
        &mut self,
        thread: SchedulerId,
        incomplete: Option<TaskId>,
        waivers: &mut Waivers,
    ) -> Result {
        self.check_leader(thread, FinalAction::Close, "closes", waivers)?;
        if let Some(reason) = self.find_failure_reason(incomplete) {
            violate!(waivers, CloseOnSuccess, "{thread} closes, but {reason}");
        }
        Ok(Transition::Close.into())
    }

    fn find_failure_reason(&self, incomplete: Option<TaskId>) -> Option<String> {
        let error = self.error.map(|code| format!("error {code} is latched"));
        error.or_else(|| self.describe_remaining_work(incomplete))
    }

    pub fn observe_settle(&mut self, thread: SchedulerId, waivers: &mut Waivers) -> Result {
        self.check_leader(thread, FinalAction::Settle, "settles", waivers)?;
        check!(
            waivers,
            self.error.is_some(),
            CloseOnSuccess,
            "{thread} settles a run that has no error"
        );
        Ok(Transition::Settle.into())
    }

    pub fn observe_error(
        &mut self,
        code: i32,
        thread: Option<SchedulerId>,
        waivers: &mut Waivers,
    ) -> Result {
        if let Some(first) = self.error {
            violate!(waivers, HonestStatus, "error {code} is latched after error {first}");
            return Ok(Transitions::empty());
        }
        check!(
            waivers,
            self.final_action.is_none(),
            HonestStatus,
            "error {code} is latched after the leader has chosen success"
        );
        self.error = Some(code);
        self.orchestrator_failed =
            thread.is_none() && code.unsigned_abs() < code::FIRST_SCHEDULER_CODE as u32;
        Ok(if self.is_sealed { Transition::ErrorAfterSeal } else { Transition::ErrorBeforeSeal }
            .into())
    }

    pub fn observe_end(
        &mut self,
        status: Status,
        incomplete: Option<TaskId>,
        waivers: &mut Waivers,
    ) -> Result<()> {
        match status {
            Status::Ok => {
                if let Some(reason) = self.find_failure_reason(incomplete) {
                    violate!(waivers, HonestStatus, "the run ends ok, but {reason}");
                }
                let closed = self.final_action == Some(FinalAction::Close) || !self.layers.barrier;
                check!(waivers, closed, HonestStatus, "the run ends ok without a close");
            }
            Status::Failed => {
                check!(
                    waivers,
                    self.error.is_some(),
                    HonestStatus,
                    "the run ends failed, but no error was latched"
                );
                if let Some(absent) = self.list_absent().next() {
                    violate!(waivers, ExactOnError, "the run fails before {absent} has arrived");
                }
            }
        }
        self.status = Some(status);
        Ok(())
    }

    pub fn list_pending_steps(&self, incomplete: Option<TaskId>) -> Vec<String> {
        if self.error.is_none() && !self.may_be_sealed() {
            return vec!["the orchestrator must submit its next task or seal the graph".into()];
        }
        if self.status.is_some() || self.error.is_none() && incomplete.is_some() {
            return Vec::new();
        }
        if self.list_absent().next().is_some() {
            let describe = |thread| format!("{thread} must arrive at the barrier");
            return self.list_absent().map(describe).collect();
        }
        let step = match (self.final_action, self.error) {
            (None, None) if self.layers.barrier => "the last scheduler to arrive must close",
            (None, Some(_)) if self.layers.barrier => "the last scheduler to arrive must settle",
            _ => "the caller must end the run once every core has exited",
        };
        vec![step.into()]
    }
}
