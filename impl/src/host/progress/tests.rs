use std::thread;

use twinslot_types::Machine;

use super::*;
use crate::host::fixture::create_run;
use crate::protocol::agent::Threads;

impl ProgressCounters {
    /// Counts enough tasks for `agent` to be fast in any sample shorter than eight minutes.
    pub fn record_burst(&self, agent: usize) {
        self.counts[agent].fetch_add(1 << 30, Relaxed);
    }
}

#[test]
fn sample_separates_own_count_from_fastest_peer() {
    let progress = ProgressCounters::new(3);
    progress.record_progress(None);
    let mut sample = progress.take_sample();
    for (agent, task_count) in [(Some(0), 2), (Some(1), 4), (Some(2), 3), (None, 7)] {
        (0..task_count).for_each(|_| progress.record_progress(agent.map(SchedulerId)));
    }
    let mut read_counts = || {
        let (_, own_count, peer_count) = sample.restart(|agent| [0, 2].contains(&agent));
        (own_count, peer_count)
    };
    assert_eq!((read_counts(), read_counts(), progress.total_count()), ((2 + 3, 7), (0, 0), 17));
}

#[test]
fn backpressure_hides_orchestrator_throughput_for_one_window() {
    let progress = ProgressCounters::new(1);
    let mut sample = progress.take_sample();
    let mut sample_after = |submission_count| {
        (0..submission_count).for_each(|_| progress.record_progress(None));
        sample.restart(|_| false).2
    };
    assert_eq!(sample_after(8), 8);
    assert_eq!([progress.record_backpressure(8), progress.record_backpressure(8)], [true, false]);
    assert_eq!([sample_after(8), sample_after(3)], [0, 3]);
}

#[test]
fn group_yields_to_fast_peer_unless_slow() {
    let run = create_run(Machine { clusters: 2, schedulers: 2, ..Machine::default() });
    let group = AgentGroup::create_all(&run, Threads::PerScheduler).remove(0);
    let idle: fn(&ProgressCounters, usize) = |_, _| ();
    let slow: fn(&ProgressCounters, usize) = |progress, agent| {
        progress.record_progress(Some(SchedulerId(agent as u32)));
        thread::sleep(2 * CONTENDED_TASK_TIME);
    };
    let fast: fn(&ProgressCounters, usize) = ProgressCounters::record_burst;
    let decisions = [idle, slow, fast].map(|run_peer| {
        [idle, slow, fast].map(|run_own| {
            let progress = ProgressCounters::new(2);
            let mut sample = progress.take_sample();
            run_own(&progress, 0);
            run_peer(&progress, 1);
            sample.should_yield(&group)
        })
    });
    assert_eq!(decisions, [[false; 3], [false; 3], [true, false, true]]);
}

/// System load can only make the interval longer.
#[test]
fn has_fast_worker_samples_for_whole_interval() {
    let progress = ProgressCounters::new(1);
    progress.record_burst(0);
    for _ in 0..100 {
        let start = Instant::now();
        assert!(!progress.has_fast_worker() && start.elapsed() >= SAMPLE_INTERVAL);
    }
}
