//! The runtime, compared with Taskflow, oneTBB and rayon.

mod caller_runs;
mod cpp;
mod graphs;
mod rayon_backend;
mod settings;
mod twinslot_backend;

use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};
use strum::Display;

use self::Mode::{Prebuilt, Streamed};
pub use self::caller_runs::compare_caller_runs;
pub use self::graphs::{Dag, get_graph_name};
use self::rayon_backend::CounterGraph;
pub use self::settings::{measure_idle_gap, measure_release_tail};
use self::twinslot_backend::{build_definition, create_runtime, run_prebuilt, run_streamed};
use crate::timing::{self, ROUND_COUNT, compute_geometric_mean, print_table_header};

#[derive(Clone, Copy, PartialEq, Display)]
#[strum(serialize_all = "lowercase")]
enum Mode {
    Prebuilt,
    /// Building is timed too.
    Streamed,
}

/// Returns the total time of `run_count` runs, after one warm-up run.
fn time_repeated(run_count: u32, mut run: impl FnMut()) -> Duration {
    run();
    let start = Instant::now();
    (0..run_count).for_each(|_| run());
    start.elapsed()
}

/// Returns each contender's median in nanoseconds.
fn time_interleaved<const N: usize>(time: impl FnMut(usize) -> Duration) -> [f64; N] {
    timing::time_interleaved(ROUND_COUNT, time).map(|time| time.as_nanos() as f64)
}

/// Returns the current round-trip latency of a cache line, which varies on a virtual machine.
fn measure_round_trip() -> Duration {
    const TRIP_COUNT: u32 = 20_000;
    let counter = AtomicU32::new(0);
    let exchange = |parity| {
        for trip in 0..TRIP_COUNT {
            while counter.load(Relaxed) != 2 * trip + parity {}
            counter.store(2 * trip + parity + 1, Relaxed);
        }
    };
    let start = Instant::now();
    std::thread::scope(|scope| {
        scope.spawn(|| exchange(1));
        exchange(0);
    });
    start.elapsed() / TRIP_COUNT
}

fn create_two_thread_pool() -> ThreadPool {
    ThreadPoolBuilder::new().num_threads(2).build().unwrap()
}

pub fn compare_empty_tasks(files: &[PathBuf]) {
    cpp::build_peers();
    let mut dags = Dag::list_standard();
    dags.extend(files.iter().map(|file| Dag::read(file)));
    for mode in [Prebuilt, Streamed] {
        compare_empty_tasks_in_mode(mode, &dags, &create_two_thread_pool());
    }
}

fn compare_empty_tasks_in_mode(mode: Mode, dags: &[Dag], pool: &ThreadPool) {
    print_table_header(
        &format!("Nanoseconds for each empty task on two threads, {mode}: median of {ROUND_COUNT}"),
        &[
            "Graph",
            "twinslot",
            "Taskflow",
            "oneTBB",
            "rayon",
            "Best peer / twinslot",
            "Bare arrays",
            "Round trip",
        ],
    );
    let (mut taskflow_ratios, mut best_ratios) = (Vec::new(), Vec::new());
    for dag in dags {
        let task_count = dag.producers.len() as u32;
        let run_count = 100_000_u32.div_ceil(task_count).min(300);
        let (mut peers, mut runtime) = (cpp::Peers::start(dag), create_runtime(2, dag));
        let (counters, definition) = (CounterGraph::new(dag), build_definition(dag, |_| ()));
        let times = time_interleaved(|contender| match (contender, mode) {
            (0, Prebuilt) => time_repeated(run_count, || run_prebuilt(&mut runtime, &definition)),
            (0, Streamed) => time_repeated(run_count, || run_streamed(&mut runtime, dag, |_| ())),
            (1, _) => peers.time_runs("Taskflow", mode, run_count),
            (2, _) => peers.time_runs("oneTBB", mode, run_count),
            (3, Prebuilt) => time_repeated(run_count, || counters.run_spawning(pool, &|_| ())),
            (3, Streamed) => {
                time_repeated(run_count, || CounterGraph::new(dag).run_spawning(pool, &|_| ()))
            }
            (_, Prebuilt) => time_repeated(run_count, || counters.run_bare(pool)),
            (_, Streamed) => time_repeated(run_count, || CounterGraph::new(dag).run_bare(pool)),
        });
        let [twinslot_time, taskflow, tbb, rayon, bare] =
            times.map(|time| time / f64::from(run_count * task_count));
        let best = taskflow.min(tbb).min(rayon) / twinslot_time;
        println!(
            "| {} | {twinslot_time:.0} | {taskflow:.0} | {tbb:.0} | {rayon:.0} | {best:.1} | {bare:.0} | {} |",
            dag.name,
            measure_round_trip().as_nanos()
        );
        taskflow_ratios.push(taskflow / twinslot_time);
        best_ratios.push(best);
    }
    let [taskflow, best] =
        [taskflow_ratios, best_ratios].map(|ratios| compute_geometric_mean(&ratios));
    println!("\nGeometric mean: {taskflow:.2}x Taskflow, {best:.2}x the best peer");
}

fn busy_wait(microseconds: u64) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_micros(microseconds) {}
}

pub fn compare_real_kernels() {
    let pool = &create_two_thread_pool();
    print_table_header(
        &format!("Milliseconds for graphs of real kernels: median of {ROUND_COUNT}"),
        &["Graph", "Kernels", "Mode", "One thread", "Two", "Gain", "rayon on two"],
    );
    let even: fn(u32) = |_| busy_wait(5);
    let uneven: fn(u32) = |task| busy_wait(if task % 101 == 0 { 500 } else { 0 });
    for dag in [Dag::independent(20_000), Dag::layered(50, 200)] {
        for (kernels, kernel) in [("5 µs", even), ("1 in 101 of 500 µs", uneven)] {
            let mut runtimes = [1, 2].map(|thread_count| create_runtime(thread_count, &dag));
            let (counters, definition) = (CounterGraph::new(&dag), build_definition(&dag, kernel));
            for mode in [Prebuilt, Streamed] {
                let times = time_interleaved(|contender| {
                    time_repeated(1, || match (runtimes.get_mut(contender), mode) {
                        (Some(runtime), Prebuilt) => run_prebuilt(runtime, &definition),
                        (Some(runtime), Streamed) => run_streamed(runtime, &dag, kernel),
                        (None, _) => counters.run_spawning(pool, &kernel),
                    })
                });
                let [one, two, rayon] = times.map(|time| time / 1e6);
                println!(
                    "| {} | {kernels} | {mode} | {one:.1} | {two:.1} | {:.2} | {rayon:.1} |",
                    dag.name,
                    one / two
                );
            }
        }
    }
}
