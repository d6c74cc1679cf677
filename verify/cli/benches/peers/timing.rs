//! Timing, averages and table output.

use std::hint::black_box;
use std::time::{Duration, Instant};

pub const ROUND_COUNT: usize = 9;

pub fn time_call<T>(work: impl FnOnce() -> T) -> (Duration, T) {
    let start = Instant::now();
    let result = black_box(work());
    (start.elapsed(), result)
}

pub fn compute_median(times: impl IntoIterator<Item = Duration>) -> Duration {
    let mut times: Vec<_> = times.into_iter().collect();
    times.sort();
    times[times.len() / 2]
}

/// Returns each contender's median time. A pause lets the previous contender's threads park.
pub fn time_interleaved<const N: usize>(
    round_count: usize,
    mut measure: impl FnMut(usize) -> Duration,
) -> [Duration; N] {
    let mut times = [const { Vec::new() }; N];
    for contender in (0..N).cycle().take(N * round_count) {
        std::thread::sleep(Duration::from_millis(3));
        times[contender].push(measure(contender));
    }
    times.map(compute_median)
}

pub fn compute_geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

/// Prints the title and the header of a Markdown table.
pub fn print_table_header(title: &str, columns: &[&str]) {
    println!("\n{title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}
