//! Measures throughput, so that work is shared between threads only when that is faster.
//!
//! Moving a task to another processor costs a few cache misses, many times the rest of its
//! scheduling cost. So while one thread processes tasks faster than that, the others are on
//! standby. This decides only which thread steps when, and the protocol allows every such order.

use crossbeam_utils::CachePadded;
use twinslot_types::SchedulerId;

use super::sync::{AtomicU32, Duration, Instant, Ordering::Relaxed, spin_loop};
use crate::protocol::agent::{AgentGroup, Scheduler};

/// A thread that spends less than this on each task is faster without help.
const FAST_TASK_TIME: Duration = Duration::from_nanos(200);
/// The same threshold while two threads are running and slow each other down.
const CONTENDED_TASK_TIME: Duration = Duration::from_nanos(500);
/// Long enough for ten tasks of `FAST_TASK_TIME`.
const SAMPLE_INTERVAL: Duration = Duration::from_micros(2);

/// Counts the tasks that each agent has processed.
pub(super) struct ProgressCounters {
    /// One count for each scheduler, followed by the orchestrator's.
    counts: Box<[CachePadded<AtomicU32>]>,
    /// While the orchestrator's count is below this, no worker yields to it.
    backpressure_end: CachePadded<AtomicU32>,
}

impl ProgressCounters {
    pub fn new(scheduler_count: u32) -> Self {
        let counts = (0..=scheduler_count).map(|_| CachePadded::default()).collect();
        Self { counts, backpressure_end: CachePadded::default() }
    }

    /// Records that the orchestrator is waiting for the workers, so that they do not yield to its
    /// next `window` submissions. Returns whether they may be on standby now.
    pub fn record_backpressure(&self, window: u32) -> bool {
        // ORDERING: these values only decide which thread steps a group, and publish no data.
        let submitted_count = self.counts[self.counts.len() - 1].load(Relaxed);
        let end = submitted_count.saturating_add(window).saturating_add(1);
        submitted_count >= self.backpressure_end.swap(end, Relaxed)
    }

    /// Counts one task for `scheduler`, or for the orchestrator if it is `None`.
    #[inline]
    pub fn record_progress(&self, scheduler: Option<SchedulerId>) {
        let count = &self.counts[scheduler.map_or(self.counts.len() - 1, |id| id.0 as usize)];
        count.store(count.load(Relaxed).wrapping_add(1), Relaxed);
    }

    /// Returns the wrapping sum of all counts, which changes with any progress.
    pub fn total_count(&self) -> u32 {
        self.counts.iter().fold(0, |total, count| total.wrapping_add(count.load(Relaxed)))
    }

    pub fn take_sample(&self) -> ProgressSample<'_> {
        let start = Instant::now();
        let counts = self.counts.iter().map(|count| count.load(Relaxed)).collect();
        ProgressSample { progress: self, start, counts }
    }

    /// Spins for `SAMPLE_INTERVAL`, and returns whether any agent beat `FAST_TASK_TIME`.
    pub fn has_fast_worker(&self) -> bool {
        let mut sample = self.take_sample();
        while sample.start.elapsed() < SAMPLE_INTERVAL {
            spin_loop();
        }
        let (elapsed, _, peer_count) = sample.restart(|_| false);
        FAST_TASK_TIME * peer_count > elapsed
    }
}

/// The counts at one instant.
pub(super) struct ProgressSample<'a> {
    progress: &'a ProgressCounters,
    start: Instant,
    counts: Vec<u32>,
}

impl ProgressSample<'_> {
    /// Takes a new sample. Returns the time since the previous one, the tasks processed by the
    /// agents for which `is_own` holds, and the maximum processed by any other agent.
    fn restart(&mut self, is_own: impl Fn(usize) -> bool) -> (Duration, u32, u32) {
        let (mut own_count, mut peer_count) = (0, 0);
        // ORDERING: as in `record_backpressure`.
        let backpressure_end = self.progress.backpressure_end.load(Relaxed);
        let orchestrator = self.counts.len() - 1;
        for (agent, previous) in self.counts.iter_mut().enumerate() {
            let count = self.progress.counts[agent].load(Relaxed);
            match count.wrapping_sub(std::mem::replace(previous, count)) {
                task_count if is_own(agent) => own_count = task_count.saturating_add(own_count),
                _ if agent == orchestrator && count < backpressure_end => {}
                task_count => peer_count = task_count.max(peer_count),
            }
        }
        let now = Instant::now();
        (now - std::mem::replace(&mut self.start, now), own_count, peer_count)
    }

    /// Returns whether, since the previous call, another thread has been fast while `group` had
    /// either no tasks or only fast ones.
    pub fn should_yield(&mut self, group: &AgentGroup) -> bool {
        let is_own = |agent| group.schedulers().map(Scheduler::id).any(|id| id.0 as usize == agent);
        let (elapsed, own_count, peer_count) = self.restart(is_own);
        let is_fast = |task_count| CONTENDED_TASK_TIME * task_count > elapsed;
        is_fast(peer_count) && (own_count == 0 || is_fast(own_count))
    }
}

#[cfg(test)]
mod tests;
