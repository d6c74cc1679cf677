//! A graph as bare arrays of counters, run on rayon.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use rayon::prelude::*;
use rayon::{Scope, ThreadPool};

use super::graphs::Dag;

pub struct CounterGraph {
    producer_counts: Vec<u32>,
    unmet_counts: Vec<AtomicU32>,
    /// Task t's consumers are at `starts[t]..starts[t + 1]`.
    starts: Vec<u32>,
    consumers: Vec<u32>,
    roots: Vec<u32>,
}

impl CounterGraph {
    pub fn new(dag: &Dag) -> Self {
        let producer_counts: Vec<_> = dag.producers.iter().map(|list| list.len() as u32).collect();
        let mut starts = vec![0; producer_counts.len() + 1];
        dag.producers.iter().flatten().for_each(|&producer| starts[producer as usize] += 1);
        (1..starts.len()).for_each(|task| starts[task] += starts[task - 1]);
        let mut consumers = vec![0; starts[producer_counts.len()] as usize];
        for (consumer, list) in dag.producers.iter().enumerate().rev() {
            for &producer in list {
                starts[producer as usize] -= 1;
                consumers[starts[producer as usize] as usize] = consumer as u32;
            }
        }
        let is_root = |&task: &u32| producer_counts[task as usize] == 0;
        let roots = (0..producer_counts.len() as u32).filter(is_root).collect();
        let unmet_counts = producer_counts.iter().map(|_| 0.into()).collect();
        Self { producer_counts, unmet_counts, starts, consumers, roots }
    }

    fn reset_counts(&self) {
        let counts = self.unmet_counts.iter().zip(&self.producer_counts);
        counts.for_each(|(unmet_count, &count)| unmet_count.store(count, Relaxed));
    }

    /// Decrements the count of each consumer of `task`, and returns those that become ready.
    fn release_consumers(&self, task: u32) -> impl Iterator<Item = u32> {
        let range = self.starts[task as usize] as usize..self.starts[task as usize + 1] as usize;
        let consumers = self.consumers[range].iter().copied();
        consumers.filter(|&task| self.unmet_counts[task as usize].fetch_sub(1, AcqRel) == 1)
    }

    /// The peer: one spawn for each task.
    pub fn run_spawning(&self, pool: &ThreadPool, kernel: &(impl Fn(u32) + Sync)) {
        fn spawn_task<'a>(
            graph: &'a CounterGraph,
            scope: &Scope<'a>,
            task: u32,
            kernel: &'a (impl Fn(u32) + Sync),
        ) {
            scope.spawn(move |scope| {
                kernel(task);
                graph.release_consumers(task).for_each(|it| spawn_task(graph, scope, it, kernel));
            });
        }
        self.reset_counts();
        pool.scope(|scope| self.roots.iter().for_each(|&it| spawn_task(self, scope, it, kernel)));
    }

    /// The lower bound: tasks have no closure, and the first ready consumer runs inline.
    pub fn run_bare(&self, pool: &ThreadPool) {
        fn run_chain<'a>(graph: &'a CounterGraph, scope: &Scope<'a>, first: u32) {
            let mut next = Some(first);
            while let Some(task) = next {
                let mut ready = graph.release_consumers(task);
                next = ready.next();
                ready.for_each(|other| scope.spawn(move |scope| run_chain(graph, scope, other)));
            }
        }
        self.reset_counts();
        pool.scope(|scope| self.roots.par_iter().for_each(|&root| run_chain(self, scope, root)));
    }
}
