//! Reports a run that makes no progress, and fails it if the user has set a timeout.

use std::fmt;
use std::io::{self, Write};

use twinslot_types::{Stall, code};

use super::Host;
use super::sync::{Arc, AtomicBool, Duration, Instant, Mutex, Ordering::Relaxed};
use crate::protocol::agent::Shared;
use crate::protocol::inspect::SlotObserver;
use crate::protocol::platform::Sink;

/// One round of the stall report. It displays as lines that each begin `[STALL`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StallRound {
    /// The state of the machine.
    pub stall: Stall,
    /// Printed on every line of the round. It increases by 400,000 with each round of a run.
    pub idle_iterations: u64,
    /// Whether the run fails with this round.
    pub is_last: bool,
}

impl fmt::Display for StallRound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.stall.round(self.idle_iterations).fmt(f)?;
        if self.is_last {
            f.write_str(&self.stall.timeout_exit(self.idle_iterations))?;
        }
        Ok(())
    }
}

/// The settings of `Runtime::on_stall` and `Runtime::timeout`.
pub(super) struct WatchdogConfig {
    pub period: Duration,
    pub timeout: Option<Duration>,
    pub report: Box<dyn Fn(StallRound) + Send + Sync>,
    /// Whether the current run has timed out.
    pub has_timed_out: Arc<AtomicBool>,
}

impl Default for WatchdogConfig {
    fn default() -> Self {
        Self {
            period: Duration::from_secs(10),
            timeout: None,
            // `eprint!` would panic if standard error were closed.
            report: Box::new(|round| _ = write!(io::stderr(), "{round}")),
            has_timed_out: Default::default(),
        }
    }
}

#[derive(PartialEq, Eq)]
pub(super) enum WatchdogAction {
    Wait,
    /// The run has failed, and has not ended within a further timeout.
    Abandon,
}

struct StallTimer {
    /// The total progress count, which has not changed since `last_progress`.
    progress_count: u32,
    last_progress: Instant,
    last_round: Instant,
    round_count: u64,
}

/// Detects periods without progress. It has no thread: idle threads poll it.
pub(super) struct Watchdog<'run> {
    config: &'run WatchdogConfig,
    pub slot_observers: Vec<SlotObserver>,
    /// Whether the caller is waiting in `submit` for a slot.
    pub is_submit_blocked: AtomicBool,
    timer: Mutex<StallTimer>,
}

impl<'run> Watchdog<'run> {
    pub fn new(config: &'run WatchdogConfig) -> Self {
        let now = Instant::now();
        let timer =
            StallTimer { progress_count: 0, last_progress: now, last_round: now, round_count: 0 };
        let timer = Mutex::new(timer);
        Self { config, slot_observers: Vec::new(), is_submit_blocked: false.into(), timer }
    }

    /// Returns the interval between checks that keeps a report at most 5% late.
    pub fn poll_interval(&self) -> Duration {
        let WatchdogConfig { period, timeout, .. } = *self.config;
        (period.min(timeout.unwrap_or(period)) / 20).max(Duration::from_micros(100))
    }

    /// Reports a round if the period has passed, and fails the run if the timeout has.
    pub fn check_progress<S: Sink>(&self, shared: &Shared<Host<'_, S>>) -> WatchdogAction {
        let Ok(mut timer) = self.timer.try_lock() else { return WatchdogAction::Wait };
        let (now, progress_count) = (Instant::now(), shared.environment().progress.total_count());
        if progress_count != timer.progress_count {
            *timer = StallTimer { progress_count, last_progress: now, last_round: now, ..*timer };
        }
        let is_overdue =
            self.config.timeout.is_some_and(|timeout| now - timer.last_progress > timeout);
        if !is_overdue && now - timer.last_round < self.config.period {
            return WatchdogAction::Wait;
        }
        timer.last_round = now;
        if is_overdue {
            timer.last_progress = now;
        }

        if self.config.has_timed_out.load(Relaxed) {
            return if is_overdue { WatchdogAction::Abandon } else { WatchdogAction::Wait };
        }
        let stall = self.snapshot_stall(shared);
        // With no task left, the time is spent in the caller's own code, which may also have made
        // progress during the snapshot.
        // ORDERING: a stale value delays or adds one round, and publishes no data.
        let is_in_caller_code = !stall.sealed && !self.is_submit_blocked.load(Relaxed);
        let awaits_caller = stall.tasks.is_empty() && is_in_caller_code || shared.have_all_exited();
        if awaits_caller || shared.environment().progress.total_count() != progress_count {
            return WatchdogAction::Wait;
        }
        if is_overdue {
            shared.fail(code::STALLED, None);
            shared.notify();
        }
        // The run may have succeeded at the last moment.
        let has_timed_out = is_overdue && shared.error().is_some();
        self.emit_round(&mut timer, stall, has_timed_out);
        self.config.has_timed_out.store(has_timed_out, Relaxed);
        WatchdogAction::Wait
    }

    /// Reports a run that can never progress.
    pub fn report_deadlock<S: Sink>(&self, shared: &Shared<Host<'_, S>>) {
        if let Ok(mut timer) = self.timer.lock() {
            self.emit_round(&mut timer, self.snapshot_stall(shared), true);
        }
    }

    fn snapshot_stall<S: Sink>(&self, shared: &Shared<Host<'_, S>>) -> Stall {
        let closures = &shared.environment().closures;
        shared.snapshot_stall(&self.slot_observers, |slot| closures.find_layout(slot))
    }

    fn emit_round(&self, timer: &mut StallTimer, stall: Stall, is_last: bool) {
        timer.round_count += 1;
        let idle_iterations = timer.round_count * Stall::ITERATIONS_PER_ROUND;
        (self.config.report)(StallRound { stall, idle_iterations, is_last });
    }
}

#[cfg(test)]
mod tests;
