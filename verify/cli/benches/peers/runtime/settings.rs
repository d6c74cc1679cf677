//! The gain from the pending slot and from elision, each compared with the setting that disables it.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use twinslot_runtime::protocol::platform::Sink;
use twinslot_runtime::{Definition, Job, Machine, Release, Runtime, Shape, Threads};
use twinslot_trace::Event;

use super::graphs::Dag;
use super::{ROUND_COUNT, busy_wait, measure_round_trip, run_prebuilt, time_interleaved};
use crate::timing::{compute_median, print_table_header};

/// Returns the median time from the end of one kernel to the start of the next, on one core.
fn measure_gap(runtime: &mut Runtime, microseconds: u64) -> Duration {
    let spans: Vec<_> = (0..2_000).map(|_| OnceLock::new()).collect();
    let definition = Definition::record(|nodes| {
        spans.iter().try_for_each(|span| {
            let kernel = move |_| {
                let start = Instant::now();
                busy_wait(microseconds);
                _ = span.set((start, Instant::now()));
            };
            nodes.add(&[], Job::new(Shape::Aiv, kernel)).map(drop)
        })
    });
    run_prebuilt(runtime, &definition.unwrap());
    let mut spans: Vec<_> = spans.iter().map(|span| *span.wait()).collect();
    spans.sort();
    compute_median(spans.windows(2).map(|pair| pair[1].0 - pair[0].1))
}

pub fn measure_idle_gap() {
    print_table_header(
        &format!(
            "Nanoseconds between kernels, with a thread each for scheduler and core: median of {ROUND_COUNT}"
        ),
        &["Kernels", "Two slots", "One slot", "Ratio", "Round trip"],
    );
    let create_runtime = |slots| {
        Runtime::new(Machine { slots, ..Machine::default() }).unwrap().threads(Threads::PerAgent)
    };
    let mut runtimes = [2, 1].map(create_runtime);
    for microseconds in [1, 3, 10] {
        let [two, one] =
            time_interleaved(|contender| measure_gap(&mut runtimes[contender], microseconds));
        println!(
            "| {microseconds} µs | {two:.0} | {one:.0} | {:.1} | {} |",
            one / two,
            measure_round_trip().as_nanos()
        );
    }
}

/// Records the times of the last kernel and of the end. It builds no event before the last kernel.
#[derive(Default)]
struct TimingSink {
    last_kernel: OnceLock<Instant>,
    end: OnceLock<Instant>,
}

impl Sink for &TimingSink {
    type Position = ();

    fn reserve(&self) {}

    #[inline]
    fn fill(&self, (): (), event: impl FnOnce() -> Event) {
        if self.last_kernel.get().is_some() && matches!(event(), Event::End { .. }) {
            _ = self.end.set(Instant::now());
        }
    }
}

/// Returns the times of the release tail, the whole run and the submission. The first task blocks
/// the others until all are submitted, and the last task depends on all that have no consumer.
fn time_run_phases(runtime: &mut Runtime, dag: &Dag) -> [Duration; 3] {
    let (sink, submitted, start) = (TimingSink::default(), OnceLock::new(), Instant::now());
    let run = runtime.run_with(&sink, |tasks| {
        let gate = tasks.submit(&[], || _ = submitted.wait())?;
        let (mut handles, mut deps) = (Vec::with_capacity(dag.producers.len()), Vec::new());
        let mut has_consumer = vec![false; dag.producers.len()];
        for producers in &dag.producers {
            producers.iter().for_each(|&producer| has_consumer[producer as usize] = true);
            deps.clear();
            deps.extend(producers.iter().map(|&producer| handles[producer as usize]));
            deps.extend(producers.is_empty().then_some(gate));
            handles.push(tasks.submit(&deps, || ())?);
        }
        let leaves = handles.into_iter().zip(has_consumer).filter(|&(_, is_used)| !is_used);
        let leaves: Vec<_> = leaves.map(|(handle, _)| handle).collect();
        tasks.submit(&leaves, || _ = sink.last_kernel.set(Instant::now()))?;
        Ok(*submitted.get_or_init(|| start.elapsed()))
    });
    [*sink.end.wait() - *sink.last_kernel.wait(), start.elapsed(), run.unwrap()]
}

pub fn measure_release_tail() {
    print_table_header(
        &format!(
            "Microseconds with elision / with eager release, when the backlog holds the whole run: median of {ROUND_COUNT}"
        ),
        &["Graph", "Last completion to the end", "Whole run", "Submitting"],
    );
    for dag in [Dag::layered(10, 100), Dag::layered(100, 1_000), Dag::independent(100_000)] {
        let window = dag.producers.len() as u32 + 2;
        let machine = Machine { rings: 1, window, backlog: window + 1, ..Machine::default() };
        let mut runtimes = [Release::Elide, Release::Eager]
            .map(|release| Runtime::new(Machine { release, ..machine }).unwrap());
        let cells = [0, 1, 2].map(|phase| {
            let [elide, eager] = time_interleaved(|contender| {
                time_run_phases(&mut runtimes[contender], &dag)[phase]
            });
            format!("{:.0} / {:.0}", elide / 1e3, eager / 1e3)
        });
        println!("| {} | {} |", dag.name, cells.join(" | "));
    }
}
