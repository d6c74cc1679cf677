//! Sends graphs to `scipy_flow.py`, with a timeout on each call.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use strum::IntoEnumIterator;
use twinslot_model::select_ready_queue;
use twinslot_trace::{Graph, Queue};

use crate::program::get_scratch_path;

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/capacity/scipy_flow.py");

/// The result of one call for each queue.
pub struct FlowResult {
    /// A lower bound, unless `is_complete`.
    pub time: Duration,
    pub widths: Vec<(Queue, u64)>,
    pub is_complete: bool,
}

/// A Python process that holds one graph.
pub struct Scipy {
    python: Child,
    lines: Receiver<String>,
    queues: Vec<Queue>,
}

impl Scipy {
    /// Sends the expanded graph. A submission is indistinguishable from a dummy there, so only the
    /// queues for cores are measured.
    pub fn start(graph: &Graph) -> Self {
        let tasks = graph.expand(&graph.tasks).expect("the graph is within the limits");
        let task_queues: Vec<_> = tasks.iter().map(|task| select_ready_queue(&task.work)).collect();
        let queues =
            Queue::iter().filter(|queue| *queue != Queue::Dummy && task_queues.contains(queue));
        let edges = (0..).zip(&tasks).flat_map(|(consumer, task)| {
            task.deps.iter().flat_map(move |&producer| [producer, consumer])
        });
        let numbers = task_queues.iter().map(|&queue| queue as u32).chain(edges);
        let numbers = [tasks.len() as u32].into_iter().chain(numbers);
        let input_path = get_scratch_path("scipy-input");
        fs::write(&input_path, numbers.flat_map(u32::to_ne_bytes).collect::<Vec<_>>()).unwrap();

        let mut python = Command::new("python3");
        python.arg(SCRIPT).arg(input_path).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut python = python.spawn().expect("python3 is installed: see docs/performance.md");
        let (output, (sender, lines)) = (python.stdout.take().unwrap(), mpsc::channel());
        let mut responses = BufReader::new(output).lines().map_while(Result::ok);
        std::thread::spawn(move || responses.try_for_each(|line| sender.send(line)));
        Self { python, lines, queues: queues.collect() }
    }

    /// Kills the process if a call exceeds `timeout`, after which `self` must not be used.
    pub fn compute_widths(&mut self, timeout: Duration) -> FlowResult {
        let mut result =
            FlowResult { time: Duration::ZERO, widths: Vec::new(), is_complete: false };
        for &queue in &self.queues {
            _ = writeln!(self.python.stdin.as_mut().unwrap(), "{}", queue as u32);
            self.lines.recv().expect("python3 has scipy: see docs/performance.md");
            let response = self.lines.recv_timeout(timeout);
            if response == Err(RecvTimeoutError::Timeout) {
                self.python.kill().unwrap();
                result.time += timeout;
                return result;
            }
            let (width, seconds) = response.as_ref().unwrap().split_once(' ').unwrap();
            result.widths.push((queue, width.parse().unwrap()));
            result.time += Duration::from_secs_f64(seconds.parse().unwrap());
        }
        FlowResult { is_complete: true, ..result }
    }
}

impl Drop for Scipy {
    /// `wait` closes the process's input, so it exits.
    fn drop(&mut self) {
        _ = self.python.wait();
    }
}
