//! The parts of a sync-start task run concurrently, whichever agents share a thread.

use std::panic::resume_unwind;
use std::sync::{Condvar, Mutex, mpsc};
use std::time::Duration;

use twinslot_runtime::{Definition, Job, Machine, RunError, Runtime, Shape, TaskId, Threads, host};

const DEADLOCK_TIMEOUT: Duration = Duration::from_secs(60);

/// A barrier that panics instead of blocking forever.
struct Barrier {
    part_count: u32,
    arrival_count: Mutex<u32>,
    all_arrived: Condvar,
}

impl Barrier {
    fn new(shape: Shape, block_count: u32) -> Self {
        let part_count = block_count * if shape == Shape::Mix { 3 } else { 1 };
        Self { part_count, arrival_count: Mutex::new(0), all_arrived: Condvar::new() }
    }

    fn wait(&self) {
        let mut count = self.arrival_count.lock().unwrap();
        *count += 1;
        let target_count = count.next_multiple_of(self.part_count);
        if *count == target_count {
            self.all_arrived.notify_all();
        }
        let is_waiting = |count: &mut u32| *count < target_count;
        let (count, wait) =
            self.all_arrived.wait_timeout_while(count, DEADLOCK_TIMEOUT, is_waiting).unwrap();
        assert!(!wait.timed_out(), "{count} of {target_count} parts arrived");
    }

    fn get_arrival_count(&self) -> u32 {
        *self.arrival_count.lock().unwrap()
    }
}

/// A sync-start task whose parts all wait for each other.
struct Collective {
    shape: Shape,
    block_count: u32,
    barrier: Barrier,
}

impl Collective {
    fn new(shape: Shape, block_count: u32) -> Self {
        Self { shape, block_count, barrier: Barrier::new(shape, block_count) }
    }

    fn create_job(&self) -> Job<'_> {
        Job::new(self.shape, |_| self.barrier.wait()).blocks(self.block_count).sync_start()
    }
}

/// Returns each shape with one block, with two, and with as many as `machine` allows.
fn list_collectives(machine: &Machine) -> Vec<Collective> {
    let limits = [(Shape::Aic, 1), (Shape::Aiv, 2), (Shape::Mix, 1)]
        .map(|(shape, blocks_per_cluster)| (shape, blocks_per_cluster * machine.clusters));
    let with_each_width = |(shape, limit): (_, u32)| {
        [1, limit.min(2), limit].map(|count| Collective::new(shape, count))
    };
    limits.into_iter().flat_map(with_each_width).collect()
}

fn list_runtimes() -> impl Iterator<Item = Runtime> {
    let at_most = |count: u32| Threads::AtMost(count.try_into().unwrap());
    let machines =
        [host(1.try_into().ok()), host(3.try_into().ok()), Machine::a2a3(), Machine::a5()];
    let shared_threads = machines.into_iter().flat_map(move |machine| {
        [Threads::PerScheduler, at_most(1), at_most(2)].map(|threads| (machine, threads))
    });
    shared_threads
        .chain(machines.map(|machine| (machine, Threads::PerAgent)))
        .map(|(machine, threads)| Runtime::new(machine).unwrap().threads(threads))
}

#[test]
fn parts_of_independent_tasks_run_concurrently() {
    for mut runtime in list_runtimes() {
        let collectives = list_collectives(runtime.machine());
        let result = runtime.run(|tasks| {
            collectives.iter().try_for_each(|collective| {
                tasks.submit_job(&[], Job::new(Shape::Mix, |_| ()).blocks(5))?;
                tasks.submit_job(&[], collective.create_job()).map(drop)
            })
        });
        assert_eq!(result, Ok(()), "{runtime:?}");
        for Collective { barrier, .. } in &collectives {
            assert_eq!(barrier.get_arrival_count(), barrier.part_count);
        }
    }
}

#[test]
fn parts_of_definition_nodes_run_concurrently() {
    for mut runtime in list_runtimes() {
        let collectives = list_collectives(runtime.machine());
        let definition = Definition::record(|nodes| {
            collectives.iter().try_for_each(|node| nodes.add(&[], node.create_job()).map(drop))
        })
        .unwrap();
        let result = runtime.run(|tasks| {
            let first = tasks.submit_definition(&[], &definition, 0)?;
            tasks.submit_definition(&[first], &definition, 1).map(drop)
        });
        assert_eq!(result, Ok(()), "{runtime:?}");
        for Collective { barrier, .. } in &collectives {
            assert_eq!(barrier.get_arrival_count(), 2 * barrier.part_count);
        }
    }
}

#[test]
fn parts_run_concurrently_when_ring_is_full() {
    for caller_runs in [false, true] {
        let machine = Machine { window: 2, ..host(2.try_into().ok()) };
        let mut runtime = Runtime::new(machine).unwrap().caller_runs(caller_runs);
        let collectives: Vec<_> = (0..20).flat_map(|_| list_collectives(&machine)).collect();
        let result = runtime.run(|tasks| {
            collectives
                .iter()
                .try_for_each(|task| tasks.submit_job(&[], task.create_job()).map(drop))
        });
        assert_eq!(result, Ok(()));
    }
}

#[test]
fn failed_run_starts_all_parts_or_none() {
    let machine = Machine { clusters: 4, schedulers: 4, ..Machine::a5() };
    let at_most = |count: u32| Threads::AtMost(count.try_into().unwrap());
    for threads in [Threads::PerScheduler, at_most(1), at_most(2)] {
        let mut runtime = Runtime::new(machine).unwrap().threads(threads);
        for panic_index in (0..9).cycle().take(90) {
            let collectives = list_collectives(&machine);
            let result = runtime.run(|tasks| {
                (0..).zip(&collectives).try_for_each(|(index, collective)| {
                    if index == panic_index {
                        tasks.submit(&[], || resume_unwind(Box::new(())))?;
                    }
                    tasks.submit_job(&[], collective.create_job()).map(drop)
                })
            });
            assert_eq!(result, Err(RunError::KernelPanicked(TaskId(panic_index))));
            for Collective { barrier, .. } in &collectives {
                assert!([0, barrier.part_count].contains(&barrier.get_arrival_count()));
            }
        }
    }
}

#[test]
fn part_panic_fails_run_and_runtime_is_reusable() {
    let mut runtime = Runtime::new(host(1.try_into().ok())).unwrap();
    let job = Job::new(Shape::Mix, |_| resume_unwind(Box::new(()))).sync_start();
    let result = runtime.run(|tasks| tasks.submit_job(&[], job));
    assert_eq!(result, Err(RunError::KernelPanicked(TaskId(0))));
    let collective = Collective::new(Shape::Mix, 1);
    assert!(runtime.run(|tasks| tasks.submit_job(&[], collective.create_job())).is_ok());
}

#[test]
fn stall_report_shows_all_running_parts() {
    let (sender, rounds) = mpsc::channel();
    let mut runtime = Runtime::new(host(1.try_into().ok()))
        .unwrap()
        .on_stall(Duration::from_millis(2), move |round| _ = sender.send(round.stall));
    let (rounds, barrier) = (Mutex::new(rounds), Barrier::new(Shape::Mix, 1));
    let running_counts = Mutex::new(Vec::new());
    let kernel = |_| {
        barrier.wait();
        let rounds = rounds.lock().unwrap();
        // The next round may have been sampled before the last part started.
        rounds.try_iter().for_each(drop);
        let stall = rounds.iter().nth(1).unwrap();
        let running_count =
            stall.cores.iter().filter(|core| core.find_executing_task().is_some()).count();
        running_counts.lock().unwrap().push(running_count);
        drop(rounds);
        barrier.wait();
    };
    runtime.run(|tasks| tasks.submit_job(&[], Job::new(Shape::Mix, kernel).sync_start())).unwrap();
    assert_eq!(running_counts.into_inner().unwrap(), [3; 3]);
}
