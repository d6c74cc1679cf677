//! Configures a runtime for a graph, and times or records its runs.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, Instant};

use strum::IntoEnumIterator;
use twinslot_runtime::protocol::platform::NoopSink;
use twinslot_runtime::{Populations, Recorder, RunError, Runtime, StallRound, Threads};
use twinslot_trace::{Machine, OnFull, Queue, Setting};

use crate::graph::{RunnableGraph, SetupError};
use crate::{names, submit};

/// The parameters of a [`Runner`].
#[derive(Clone, Copy, Debug)]
pub struct RunOptions {
    /// The maximum number of scheduler threads, or `None` for one for each processor.
    pub max_thread_count: Option<NonZeroU32>,
    /// The number of timed runs.
    pub run_count: NonZeroU32,
    /// Whether timed runs submit the tasks one by one, instead of as one prebuilt Definition. A
    /// setting of the rings or their release implies this.
    pub is_streamed: bool,
    /// The time without progress after which a run fails.
    pub timeout: Option<Duration>,
    /// The time without progress between stall reports.
    pub stall_interval: Duration,
}

/// Runs one graph, on a new runtime for each call.
pub struct Runner {
    graph: RunnableGraph,
    options: RunOptions,
    populations: Populations,
}

impl Runner {
    /// Creates a runner, and starts no thread.
    ///
    /// # Errors
    /// If the runtime would not use the `backlog` that a setting of `graph` requests.
    pub fn new(graph: RunnableGraph, options: RunOptions) -> Result<Arc<Self>, SetupError> {
        let Machine { backlog: limit, window, .. } = *Runtime::new(graph.machine)?.machine();
        let backlog = graph.machine.backlog;
        if backlog != limit && graph.settings.contains(&Setting::Backlog(backlog)) {
            return Err(SetupError::Backlog { backlog, limit, window });
        }
        let populations = twinslot_capacity::populations(&graph.graph);
        Ok(Arc::new(Self { graph, options, populations }))
    }

    /// Returns the graph and its machine.
    pub fn graph(&self) -> &RunnableGraph {
        &self.graph
    }

    /// Returns the number of scheduler threads, which is at most the number of schedulers.
    pub fn get_thread_count(&self) -> NonZeroU32 {
        let max_count = twinslot_runtime::host(self.options.max_thread_count).schedulers;
        NonZeroU32::new(max_count.min(self.graph.machine.schedulers)).expect("both are positive")
    }

    /// Returns each queue whose overflow could fail a run, with its population.
    pub fn list_overflow_risks(&self) -> impl Iterator<Item = (Queue, u64)> {
        let Machine { queue_slots, on_full, .. } = self.graph.machine;
        let queues = Queue::iter().zip(self.populations);
        queues.filter(move |&(_, count)| on_full == OnFull::Fail && count > queue_slots.into())
    }

    /// Returns the median time of `run_count` runs. `on_stall` receives each stall report.
    ///
    /// # Errors
    /// The error of the first run that fails.
    pub fn measure_median_time(
        self: Arc<Self>,
        on_stall: impl Fn(StallRound) + Send + Sync + 'static,
    ) -> Result<Duration, RunError> {
        let is_ring_setting = |setting: &Setting| {
            use Setting::{Backlog, NodeSlots, Release, Rings, Window};
            matches!(setting, Rings(_) | Window(_) | NodeSlots(_) | Backlog(_) | Release(_))
        };
        let is_streamed =
            self.options.is_streamed || self.graph.settings.iter().any(is_ring_setting);
        self.create_runtime(is_streamed, on_stall).supervise(move |runtime| {
            let RunnableGraph { graph, expanded_nodes, .. } = &self.graph;
            let definitions = if is_streamed {
                submit::build_definitions(graph)
            } else {
                vec![Some(submit::build_definition(expanded_nodes))]
            };
            submit::warm_up(runtime, expanded_nodes)?;
            let time_run = |_| {
                let start = Instant::now();
                match &definitions[..] {
                    [Some(wrapper)] if !is_streamed => {
                        runtime.run(|tasks| tasks.submit_definition(&[], wrapper, 0).map(drop))
                    }
                    definitions => submit::run_streamed(runtime, NoopSink, graph, definitions),
                }
                .map(|()| start.elapsed())
            };
            let times = (0..self.options.run_count.get()).map(time_run);
            times.collect::<Result<_, _>>().map(compute_median)
        })
    }

    /// Makes one streamed run, whose events go to `recorder`. `on_stall` receives each stall report.
    ///
    /// # Errors
    /// The error of the run. `recorder` keeps the events up to the failure.
    pub fn record_run(
        self: Arc<Self>,
        recorder: Arc<Recorder>,
        on_stall: impl Fn(StallRound) + Send + Sync + 'static,
    ) -> Result<(), RunError> {
        self.create_runtime(true, on_stall).supervise(move |runtime| {
            let graph = &self.graph.graph;
            submit::run_streamed(runtime, &*recorder, graph, &submit::build_definitions(graph))
        })
    }

    /// Returns a runtime whose stall reports include the names of the graph's tasks.
    fn create_runtime(
        self: &Arc<Self>,
        is_streamed: bool,
        on_stall: impl Fn(StallRound) + Send + Sync + 'static,
    ) -> Runtime {
        let (mut machine, mut populations) = (self.graph.machine, self.populations);
        if !is_streamed {
            // The whole graph is one Definition, in which nested submissions are dummy tasks.
            let node_slots = self.graph.task_count() as u32;
            machine = Machine { rings: 1, window: 1, node_slots, ..machine };
            populations[Queue::Dummy as usize] += populations[Queue::Graph as usize];
        }
        let runner = Arc::clone(self);
        let runtime = Runtime::new(machine)
            .expect("`RunnableGraph::new` validated the machine")
            .threads(Threads::AtMost(self.get_thread_count()))
            // The submitting code holds no lock.
            .caller_runs(true)
            .sized_for(populations)
            .on_stall(self.options.stall_interval, move |mut round| {
                names::add_task_names(&mut round.stall, &runner.graph, is_streamed);
                on_stall(round);
            });
        self.options.timeout.into_iter().fold(runtime, Runtime::timeout)
    }
}

fn compute_median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    (times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn median_of_even_count_averages_middle_values() {
        let medians = [&[5][..], &[9, 1], &[9, 1, 2]].map(|seconds| {
            compute_median(seconds.iter().copied().map(Duration::from_secs).collect()).as_secs()
        });
        assert_eq!(medians, [5, 5, 2]);
    }
}
