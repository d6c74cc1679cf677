//! Submits the nodes of a graph to the runtime.

use std::time::{Duration, Instant};

use twinslot_runtime::protocol::platform::Sink;
use twinslot_runtime::{Definition, Job, RunError, Runtime, Shape, Work};
use twinslot_trace::{Graph, Node};

fn busy_wait(duration_ns: u64) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_nanos(duration_ns) {
        std::hint::spin_loop();
    }
}

fn create_job(&Node { work, cost_ns, .. }: &Node) -> Job<'static> {
    if cost_ns == 0 { Job::of(work, |_| ()) } else { Job::of(work, move |_| busy_wait(cost_ns)) }
}

/// Calls `add_node` on each node, with the handles that it returned for the node's producers.
fn add_nodes<'a, H: Copy>(
    nodes: &'a [Node],
    mut add_node: impl FnMut(&'a Node, &[H]) -> Result<H, RunError>,
) -> Result<(), RunError> {
    let (mut handles, mut deps) = (Vec::with_capacity(nodes.len()), Vec::new());
    for node in nodes {
        deps.clear();
        deps.extend(node.deps.iter().map(|&producer| handles[producer as usize]));
        handles.push(add_node(node, &deps)?);
    }
    Ok(())
}

/// Builds a Definition from `nodes`, which must already be expanded.
pub fn build_definition(nodes: &[Node]) -> Definition<'static> {
    let definition = Definition::record(|recording| {
        add_nodes(nodes, |node, deps| recording.add(deps, create_job(node)))
    });
    definition.expect("each dependency is a node of this Definition")
}

/// Builds the Definitions that top-level tasks submit, indexed like `graph.definitions`.
pub fn build_definitions(graph: &Graph) -> Vec<Option<Definition<'static>>> {
    let mut definitions: Vec<_> = graph.definitions.iter().map(|_| None).collect();
    for index in graph.tasks.iter().filter_map(|task| task.definition).map(|index| index as usize) {
        definitions[index].get_or_insert_with(|| {
            let nodes = graph.expand(&graph.definitions[index].nodes);
            build_definition(&nodes.expect("the whole graph expands"))
        });
    }
    definitions
}

/// Runs `graph`, submitting its tasks one by one. `definitions` is from [`build_definitions`].
pub fn run_streamed(
    runtime: &mut Runtime,
    sink: impl Sink + Sync,
    graph: &Graph,
    definitions: &[Option<Definition>],
) -> Result<(), RunError> {
    runtime.run_with(sink, |tasks| {
        add_nodes(&graph.tasks, |node, deps| {
            match node.definition.and_then(|index| definitions[index as usize].as_ref()) {
                Some(definition) => tasks.submit_definition(deps, definition, 0),
                None if node.work != Work::default() => tasks.submit_job(deps, create_job(node)),
                None if node.cost_ns == 0 => tasks.submit(deps, || ()),
                None => tasks.submit(deps, || busy_wait(node.cost_ns)),
            }
        })
    })
}

/// Allocates the runtime's memory and starts the threads that `nodes` need, so that neither is timed.
pub fn warm_up(runtime: &mut Runtime, nodes: &[Node]) -> Result<(), RunError> {
    let dummy = Definition::record(|recording| recording.add(&[], Job::new(Shape::Dummy, |_| ())))?;
    let core_count = runtime.machine().cores() as usize;
    let sync_start_nodes = nodes.iter().filter(|node| node.work.sync_start).take(core_count);
    runtime.run(|tasks| {
        // Submission starts the threads of a sync-start task, even if it is skipped. The tasks form
        // a chain, so they need only one queue slot.
        let mut previous = tasks.submit_definition(&[], &dummy, 0)?;
        for node in sync_start_nodes {
            let skipped_work = Work { predicate: Some(false), ..node.work };
            previous = tasks.submit_job(&[previous], Job::of(skipped_work, |_| ()))?;
        }
        Ok(())
    })
}
