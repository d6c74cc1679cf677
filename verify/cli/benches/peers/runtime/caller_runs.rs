//! The default, in which `submit` runs no kernel on the calling thread, compared with `caller_runs`.

use std::num::NonZeroU32;

use twinslot_runtime::{Machine, Runtime, host};

use super::graphs::Dag;
use super::{
    ROUND_COUNT, busy_wait, measure_round_trip, run_streamed, time_interleaved, time_repeated,
};
use crate::timing::{compute_geometric_mean, print_table_header};

pub fn compare_caller_runs() {
    print_table_header(
        &format!("Nanoseconds for each streamed task: median of {ROUND_COUNT}"),
        &["Graph", "Kernels", "Threads", "Window", "Default", "caller_runs", "Ratio", "Round trip"],
    );
    let default_window = Machine::default().window;
    // A graph that fits the window never blocks in `submit`.
    let mut large_dags = Dag::list_standard();
    large_dags.retain(|dag| dag.producers.len() > default_window as usize);
    let ratios: Vec<_> =
        large_dags.iter().map(|dag| print_row(dag, "empty", |_| (), 2, default_window)).collect();
    let (dag, small_dag) = (Dag::layered(100, 1_000), Dag::layered(50, 200));
    print_row(&dag, "empty", |_| (), 1, default_window);
    print_row(&dag, "empty", |_| (), 2, 1_024);
    print_row(&small_dag, "empty", |_| (), 2, 16);
    print_row(&Dag::independent(50_000), "5 µs", |_| busy_wait(5), 2, default_window);
    print_row(&small_dag, "5 µs", |_| busy_wait(5), 2, 1_024);
    println!(
        "\nGeometric mean for empty tasks, two threads and the default window: {:.2}x the time",
        compute_geometric_mean(&ratios)
    );
}

/// Returns the default's time divided by that of `caller_runs`.
fn print_row(
    dag: &Dag,
    kernel_name: &str,
    kernel: impl Fn(u32) + Copy + Send,
    thread_count: u32,
    window: u32,
) -> f64 {
    let machine = Machine { window, ..host(NonZeroU32::new(thread_count)) };
    let mut runtimes =
        [false, true].map(|caller_runs| Runtime::new(machine).unwrap().caller_runs(caller_runs));
    let times = time_interleaved(|contender| {
        time_repeated(1, || run_streamed(&mut runtimes[contender], dag, kernel))
    });
    let [default_time, opt_in_time] = times.map(|time| time / dag.producers.len() as f64);
    let ratio = default_time / opt_in_time;
    println!(
        "| {} | {kernel_name} | {thread_count} | {window} | {default_time:.0} | {opt_in_time:.0} | {ratio:.2} | {} |",
        dag.name,
        measure_round_trip().as_nanos()
    );
    ratio
}
