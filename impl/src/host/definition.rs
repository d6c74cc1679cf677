//! A subgraph that is recorded once and submitted many times.

use std::collections::HashMap;

use super::RunError;
use super::job::{Job, Kernel, Predicate};
use crate::protocol::agent::{Layout, LayoutBuilder};

/// A node of a Definition that is being recorded, for later nodes to depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    definition_id: u64,
    index: u32,
}

/// Records the nodes of a [`Definition`].
pub struct Recording<'env> {
    id: u64,
    layout: LayoutBuilder,
    kernels: Vec<Kernel<'env>>,
    predicates: HashMap<u32, Predicate<'env>>,
    concurrent_part_count: u32,
}

/// A subgraph that is recorded once and submitted many times. A submission takes one ring slot
/// however many nodes it has, so this is also the fastest way to run a graph that is known.
///
/// ```
/// use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
/// use twinslot_runtime::{Definition, Job, Runtime, Shape, host};
///
/// let value = AtomicUsize::new(0);
/// let layer = Definition::record(|nodes| {
///     let add = Job::new(Shape::Aic, |part| _ = value.fetch_add(part.argument, Relaxed));
///     let double = Job::new(Shape::Aiv, |_| value.store(2 * value.load(Relaxed), Relaxed));
///     let added = nodes.add(&[], add)?;
///     nodes.add(&[added], double)
/// })?;
/// Runtime::new(host(None))?.run(|tasks| {
///     let first = tasks.submit_definition(&[], &layer, 1)?;
///     tasks.submit_definition(&[first], &layer, 10)
/// })?;
/// assert_eq!(value.load(Relaxed), (2 + 10) * 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Definition<'env> {
    pub(super) layout: Layout,
    pub(super) kernels: Vec<Kernel<'env>>,
    pub(super) predicates: HashMap<u32, Predicate<'env>>,
    /// The total part count of its sync-start nodes.
    pub(super) concurrent_part_count: u32,
}

impl<'env> Recording<'env> {
    /// Adds a node that runs after `deps`.
    ///
    /// # Errors
    /// A dependency is a node of another Definition.
    #[inline]
    pub fn add(&mut self, deps: &[Node], job: Job<'env>) -> Result<Node, RunError> {
        if deps.iter().any(|dep| dep.definition_id != self.id) {
            return Err(RunError::ForeignNode);
        }
        let requirements = job.requirements();
        let index = self.layout.add_node(requirements, deps.iter().map(|dep| dep.index));
        self.concurrent_part_count =
            self.concurrent_part_count.saturating_add(requirements.count_concurrent_parts());
        self.kernels.push(job.kernel);
        if let Some(predicate) = job.predicate {
            self.predicates.insert(index, predicate);
        }
        Ok(Node { definition_id: self.id, index })
    }
}

impl<'env> Definition<'env> {
    /// Creates a Definition from the nodes that `record_nodes` adds.
    ///
    /// # Errors
    /// Returns the error of `record_nodes`.
    pub fn record<T>(
        record_nodes: impl FnOnce(&mut Recording<'env>) -> Result<T, RunError>,
    ) -> Result<Self, RunError> {
        let mut recording = Recording {
            id: super::next_unique_id(),
            layout: LayoutBuilder::default(),
            kernels: Vec::new(),
            predicates: HashMap::new(),
            concurrent_part_count: 0,
        };
        record_nodes(&mut recording)?;
        let Recording { layout, kernels, predicates, concurrent_part_count, .. } = recording;
        Ok(Self { layout: layout.build(), kernels, predicates, concurrent_part_count })
    }

    /// Returns the node count. A machine needs at least that many `node_slots` to run it.
    pub fn size(&self) -> u32 {
        self.layout.node_count()
    }
}
