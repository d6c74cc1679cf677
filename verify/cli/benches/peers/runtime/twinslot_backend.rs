//! Runs a graph on the twinslot runtime, through its public API.

use std::num::NonZeroU32;

use twinslot_runtime::{Definition, Job, Machine, Runtime, Shape, host};

use super::graphs::Dag;

pub fn create_runtime(thread_count: u32, dag: &Dag) -> Runtime {
    let node_slots = dag.producers.len() as u32;
    Runtime::new(Machine { node_slots, ..host(NonZeroU32::new(thread_count)) }).unwrap()
}

pub fn build_definition<'a>(
    dag: &Dag,
    kernel: impl Fn(u32) + Copy + Send + Sync + 'a,
) -> Definition<'a> {
    let recorded = Definition::record(|recording| {
        let (mut nodes, mut deps) = (Vec::with_capacity(dag.producers.len()), Vec::new());
        for (task, producers) in (0..).zip(&dag.producers) {
            deps.clear();
            deps.extend(producers.iter().map(|&producer| nodes[producer as usize]));
            nodes.push(recording.add(&deps, Job::new(Shape::Aiv, move |_| kernel(task)))?);
        }
        Ok(())
    });
    recorded.unwrap()
}

pub fn run_prebuilt(runtime: &mut Runtime, definition: &Definition) {
    runtime.run(|tasks| tasks.submit_definition(&[], definition, 0)).unwrap();
}

pub fn run_streamed(runtime: &mut Runtime, dag: &Dag, kernel: impl Fn(u32) + Copy + Send) {
    let run = runtime.run(|tasks| {
        let (mut handles, mut deps) = (Vec::with_capacity(dag.producers.len()), Vec::new());
        for (task, producers) in (0..).zip(&dag.producers) {
            deps.clear();
            deps.extend(producers.iter().map(|&producer| handles[producer as usize]));
            handles.push(tasks.submit(&deps, move || kernel(task))?);
        }
        Ok(())
    });
    run.unwrap();
}
