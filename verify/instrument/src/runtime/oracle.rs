//! The model's monitors, and the checks that need more than events.

use std::num::NonZeroU32;

use twinslot_model::{Monitor, Property, ScenarioOracle, SubmissionState, Violation};
use twinslot_runtime::protocol::inspect::RingAccounting;
use twinslot_runtime::protocol::{Outcome, Task};
use twinslot_trace::{Event, Header, Scenario, SchedulerId, Stall, TaskState, code};

use crate::evidence::Evidence;
use crate::feature::Feature;

/// What an agent reports to the oracle.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Observation {
    /// The runtime emitted a trace event.
    Event(Event),
    /// The outcome that the finished run returned, and the state of its rings.
    Audit(Outcome, RingAccounting),
    /// A kernel found that memory does not hold what the protocol promises.
    KernelViolation(Violation),
    /// A kernel that never returns has started.
    KernelBlocked,
    /// An injected hardware fault dropped a register write.
    WriteLost,
    /// The watchdog found every agent parked.
    AllParked,
    /// An entry was pushed to a ready queue's spill list. Sent only if a scheduler may freeze.
    EntrySpilled,
    /// An entry was popped from a ready queue. Sent only if a scheduler may freeze.
    EntryTaken,
    /// Whether the gang reservation word is now occupied. Sent only if a scheduler may freeze.
    Gathering(bool),
}

impl Observation {
    /// The violation that kernel `consumer` did not see the output of kernel `producer`.
    pub fn from_missing_input(consumer: u32, producer: u32) -> Self {
        let detail = format!(
            "kernel {consumer} does not read the output of kernel {producer}; kernels are numbered in submission order"
        );
        Self::KernelViolation(Violation::new(Property::NoRace, detail))
    }

    /// Returns the trace events among `observations`, in order.
    pub fn list_events(observations: &[Self]) -> Vec<Event> {
        let event = |observation: &Self| {
            if let Self::Event(event) = observation { Some(event.clone()) } else { None }
        };
        observations.iter().filter_map(event).collect()
    }
}

/// The outcome of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RunOutcome {
    /// The run ended legally, in success or with an error.
    Clean,
    /// A kernel that never returns or a lost write stopped the run, and no property was violated.
    Stalled,
    /// The run violated a property.
    Violated(Violation),
}

/// Checks one run's observations against the model and the scenario.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RunOracle {
    /// The model, after the events so far.
    pub monitor: Monitor,
    submissions: SubmissionState,
    is_kernel_blocked: bool,
    has_lost_write: bool,
    /// Only agents that park can detect that all are idle.
    has_watchdog: bool,
    were_all_parked: bool,
    /// Nodes take no ring slot, so the ring accounting excludes them.
    completed_node_count: u64,
    /// The scheduler that may freeze, and the number of tasks in the ready queues.
    freeze: Option<(SchedulerId, i64)>,
    /// A sync-start task is gathering cores. It may need every scheduler, and holds other work back.
    is_gathering: bool,
    /// Schedulers whose ids are equal modulo this count share a thread, along with their cores.
    thread_count: Option<NonZeroU32>,
    rings_hold_all: bool,
}

impl RunOracle {
    /// The oracle before the first observation of a run of `scenario`.
    pub fn new(scenario: &Scenario) -> Self {
        Self {
            monitor: Monitor::new(&Header::from_machine(&scenario.machine)),
            submissions: SubmissionState::default(),
            is_kernel_blocked: false,
            has_lost_write: false,
            has_watchdog: scenario.parks_when_idle,
            were_all_parked: false,
            completed_node_count: 0,
            is_gathering: false,
            thread_count: scenario.thread_count,
            rings_hold_all: scenario.machine.window as usize >= scenario.tasks.len(),
            freeze: (scenario.external_faults.may_freeze)
                .filter(|id| id.0 < scenario.machine.schedulers && scenario.thread_count.is_none())
                .map(|id| (id, 0)),
        }
    }

    /// Checks `observation`, and adds what it exercises to `evidence`.
    pub fn check_observation(
        &mut self,
        scenario_oracle: &ScenarioOracle,
        observation: &Observation,
        evidence: &mut Evidence,
    ) -> Result<(), Violation> {
        match observation {
            Observation::Event(event) => {
                evidence.record_event(event, self.monitor.observe_event(event)?);
                scenario_oracle.check_event(&mut self.submissions, &self.monitor, event)?;
                match event {
                    Event::Complete { task, .. } => {
                        self.completed_node_count += u64::from(*task >= Task::node(0).into())
                    }
                    Event::Push { .. } => self.count_entries(1),
                    Event::Error { code: code::STALLED, .. } => self.check_watchdog()?,
                    _ => {}
                }
            }
            Observation::AllParked => {
                // A caller that cancels may stop before it notifies the parked agents. The watchdog
                // then notifies them.
                let has_cause =
                    self.has_lost_write || self.monitor.error_code() == Some(code::CANCELLED);
                if std::mem::replace(&mut self.were_all_parked, true) || !has_cause {
                    return Err(Violation::hang());
                }
            }
            Observation::EntrySpilled => self.count_entries(1),
            Observation::EntryTaken => self.count_entries(-1),
            Observation::Audit(outcome, accounting) => {
                self.check_accounting(*outcome, *accounting)?
            }
            Observation::KernelViolation(violation) => return Err(violation.clone()),
            Observation::Gathering(is_gathering) => self.is_gathering = *is_gathering,
            Observation::KernelBlocked => {
                self.is_kernel_blocked = true;
                evidence.features |= Feature::NonTerminatingKernel;
            }
            Observation::WriteLost => {
                self.has_lost_write = true;
                evidence.features |= Feature::LostWrite;
            }
        }
        Ok(())
    }

    fn count_entries(&mut self, change: i64) {
        self.freeze.iter_mut().for_each(|(_, entry_count)| *entry_count += change);
    }

    /// Under the correct rules, only a lost write can leave a run unable to progress.
    fn check_watchdog(&self) -> Result<(), Violation> {
        let detail = "the watchdog fails a run that could still progress";
        if self.has_lost_write {
            Ok(())
        } else {
            Err(Violation::new(Property::HonestWatchdog, detail))
        }
    }

    fn check_accounting(
        &self,
        outcome: Outcome,
        accounting: RingAccounting,
    ) -> Result<(), Violation> {
        let logged = self.monitor.error_code().map_or(Outcome::Succeeded, Outcome::Failed);
        if outcome != logged {
            let detail = format!("the run returns {outcome:?}, but its events give {logged:?}");
            return Err(Violation::new(Property::HonestStatus, detail));
        }
        let RingAccounting {
            completed_count: completed,
            released_count: released,
            live_count: live,
            leaked_reference_count,
            leaked_edge_count,
        } = accounting;
        let expected = self.monitor.completed_count() - self.completed_node_count;
        let exact = u64::from(completed) == expected
            && released == completed
            && (leaked_reference_count, leaked_edge_count) == (0, 0);
        let property = match outcome {
            Outcome::Succeeded if !exact || live > 0 => Property::HonestStatus,
            Outcome::Failed(_) if !exact => Property::ExactOnError,
            _ => return Ok(()),
        };
        let detail = format!(
            "the run has ended with {expected} tasks completed, but the rings have {completed} completed, \
             {released} released, {live} live, and {leaked_reference_count} references and {leaked_edge_count} edges leaked"
        );
        Err(Violation::new(property, detail))
    }

    /// Checks a run whose agents have all finished.
    pub fn check_final_state(&self) -> Result<(), Violation> {
        let missing_end = || {
            Violation::new(
                Property::HonestStatus,
                "every agent has finished, but the run logged no end",
            )
        };
        self.monitor.status().map(drop).ok_or_else(missing_end)
    }

    /// Classifies a run whose unfinished agents are all idle. An error ends every wait, even one
    /// for a lost write, but it cannot end a kernel.
    pub fn classify_quiescent(&self) -> RunOutcome {
        let has_failed = self.monitor.error_code().is_some();
        match self.freeze {
            None if self.is_kernel_blocked && !has_failed && !self.has_lost_write => self
                .check_other_threads_progress()
                .map_or_else(RunOutcome::Violated, |()| RunOutcome::Stalled),
            _ if self.is_kernel_blocked => RunOutcome::Stalled,
            Some(_) if has_failed || self.has_lost_write => RunOutcome::Stalled,
            Some((frozen, entry_count)) => self
                .check_lock_free(frozen, entry_count)
                .map_or_else(RunOutcome::Violated, |()| RunOutcome::Stalled),
            None if self.has_lost_write && !has_failed && self.has_watchdog => {
                RunOutcome::Violated(Violation::new(
                    Property::HonestWatchdog,
                    "the run can never progress, and the watchdog does not report it",
                ))
            }
            None if self.has_lost_write && !has_failed => RunOutcome::Stalled,
            None => RunOutcome::Violated(Violation::hang()),
        }
    }

    /// As [`classify_quiescent`](Self::classify_quiescent), and also checks that the
    /// implementation's `report` equals the model's.
    pub fn classify_with_report(&self, report: Option<Stall>) -> RunOutcome {
        // A frozen scheduler is part-way through a step, and an error drops tasks.
        let is_exact = self.freeze.is_none() && self.monitor.error_code().is_none();
        let ending = self.classify_quiescent();
        let Some(mut report) = report.filter(|_| is_exact && ending == RunOutcome::Stalled) else {
            return ending;
        };
        let expected = self.monitor.snapshot_stall();
        // A core logs a write that is then lost.
        let lost = report
            .cores
            .iter_mut()
            .zip(&expected.cores)
            .find(|(actual, expected_core)| actual.cond != expected_core.cond);
        if let Some((actual, expected_core)) = lost.filter(|_| self.has_lost_write) {
            actual.cond = expected_core.cond;
        }
        if report == expected {
            ending
        } else {
            RunOutcome::Violated(describe_report_mismatch(&report, &expected))
        }
    }

    /// Checks that a kernel that never returns blocks only its own thread and the work that depends
    /// on it. This exposes a lost notification that a returning kernel would only have delayed.
    fn check_other_threads_progress(&self) -> Result<(), Violation> {
        let stall = self.monitor.snapshot_stall();
        let thread = |scheduler: SchedulerId| {
            self.thread_count.map_or(scheduler.0, |thread_count| scheduler.0 % thread_count)
        };
        let is_free = |&scheduler: &SchedulerId| {
            stall.cores.iter().all(|core| thread(stall.owner(core.id)) != thread(scheduler))
        };
        let free = (0..stall.schedulers.min(stall.clusters))
            .map(SchedulerId)
            .find(is_free)
            .filter(|_| !self.monitor.has_ready_sync_start());
        let is_pending =
            |id| stall.cores.iter().any(|core| core.pending.is_some_and(|(task, _)| task == id));
        let ready = stall.tasks_in(TaskState::Ready).find(|task| !is_pending(task.id));
        let has_room =
            self.rings_hold_all && stall.tasks.iter().all(|task| task.id < Task::node(0).into());
        let detail = match free.zip(ready) {
            Some((scheduler, task)) => format!("{scheduler} stays idle while {} is ready", task.id),
            None if has_room && !stall.sealed => {
                "the orchestrator still waits although a slot is free".into()
            }
            None => return Ok(()),
        };
        Err(Violation::new(Property::LockFree, format!("with one kernel blocked, {detail}")))
    }

    /// Checks that all unfinished work needs a resource that the `frozen` scheduler holds.
    fn check_lock_free(&self, frozen: SchedulerId, entry_count: i64) -> Result<(), Violation> {
        let stall = self.monitor.snapshot_stall();
        let blocked_core = stall.cores.iter().find(|core| stall.owner(core.id) != frozen);
        let detail = match blocked_core {
            Some(core) => format!("{} is left on {}", core.running.0, core.id),
            None if entry_count > 0 && has_other_worker(&stall, frozen) && !self.is_gathering => {
                format!("the other schedulers leave {entry_count} ready tasks in the queues")
            }
            None => return Ok(()),
        };
        Err(Violation::new(Property::LockFree, format!("with {frozen} frozen, {detail}")))
    }

    /// Returns whether [`classify_quiescent`](Self::classify_quiescent) checks `lock-free` against
    /// a frozen scheduler.
    pub fn checks_freeze(&self) -> bool {
        let is_healthy =
            self.monitor.error_code().is_none() && !self.is_kernel_blocked && !self.has_lost_write;
        self.freeze.is_some_and(|(frozen, _)| {
            is_healthy && has_other_worker(&self.monitor.snapshot_stall(), frozen)
        })
    }

    /// Reports an agent that spins while another is frozen as a violation of `lock-free`, not of
    /// `progress`.
    pub fn attribute_to_freeze(&self, spinning: Violation) -> Violation {
        match self.freeze {
            Some((frozen, _)) => Violation::new(
                Property::LockFree,
                format!("with {frozen} frozen, {}", spinning.detail),
            ),
            None => spinning,
        }
    }
}

/// Whether a scheduler other than `frozen` owns a core.
fn has_other_worker(stall: &Stall, frozen: SchedulerId) -> bool {
    stall.clusters.min(stall.schedulers) > 1 || frozen.0 > 0
}

fn describe_report_mismatch(report: &Stall, expected: &Stall) -> Violation {
    let [actual, expected] =
        [report, expected].map(|stall| stall.round(0).to_string() + &stall.timeout_exit(0));
    let detail =
        match actual.lines().zip(expected.lines()).find(|(actual, expected)| actual != expected) {
            Some((actual, expected)) => {
                format!("the stall report has `{actual}`, expected `{expected}`")
            }
            None => format!("the stall report is {report:?}, expected {expected:?}"),
        };
    Violation::new(Property::TrueReport, detail)
}

/// Returns the violation for a step of `agent` that does not end.
pub fn build_step_limit_violation(agent: &str) -> Violation {
    Violation::new(
        Property::Progress,
        format!("{agent} exceeds the operation limit of one step, which must never wait"),
    )
}

/// Returns the violation for a panic of `agent`.
pub fn build_panic_violation(agent: &str, message: &str) -> Violation {
    Violation::new(Property::NoPanic, format!("{agent} panics: {message}"))
}
