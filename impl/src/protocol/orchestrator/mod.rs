//! The orchestrator agent: submits tasks during the run, seals it, and collects the outcome.

mod accounting;
mod dependencies;
mod log;
mod node_slots;

use std::collections::VecDeque;

use twinslot_types::{Event, Queue, Status, code};

pub use self::accounting::RingAccounting;
use super::ready::{Cursors, QueueSet};
use super::window::Window;
use super::{
    CoreRequirements, Environment, Kernels, Layout, Outcome, Rules, Shared, Sink, Site, Task,
    Unfit, Wait,
};

/// The maximum blocks in a run. Each may be a push, and a queue cell counts its turns in 32 bits.
const BLOCKS_MAX: u64 = (1 << 31) - 2;

/// The orchestrator's private state.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Orchestrator {
    /// One for each ring.
    windows: Vec<Window>,
    /// The number of open scopes.
    depth: usize,
    edge_count: u32,
    /// The submissions that may still be using node slots, oldest first, each with the index of its
    /// first node.
    node_holders: VecDeque<(Task, u32)>,
    node_count: u32,
    block_count: u64,
    queues: QueueSet,
    cursors: Cursors,
    has_failed: bool,
}

/// What to submit.
#[derive(Clone, Copy, Debug)]
pub enum SubmitRequest<'a> {
    /// One task.
    Task(CoreRequirements),
    /// A Definition, which has at least one node.
    Definition(&'a Layout),
}

/// A reserved slot, which [`Orchestrator::submit`] consumes.
#[derive(Debug)]
#[must_use]
pub struct SlotPermit<'a> {
    task: Task,
    request: SubmitRequest<'a>,
}

/// Why a task was not submitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SubmitError {
    /// The ring or the node slots are full, and nothing was changed. The caller may retry.
    Full,
    /// The ring or the node slots are full, and the run has failed with this code.
    Stopped(i32),
    /// The ring is full and an open scope holds its oldest task, so waiting could never end. The
    /// run has failed.
    ScopeDeadlock,
    /// The machine cannot run the task. The run has failed.
    Unfit(Unfit),
    /// The run has had [`Task::PER_RING_MAX`] tasks in this ring or as many nodes, or 2^31 blocks.
    TooManyTasks,
}

impl Orchestrator {
    /// Creates the orchestrator. A run must have exactly one.
    pub fn new<E: Environment>(shared: &Shared<E>) -> Self {
        Self {
            windows: vec![Window::default(); shared.machine().rings as usize],
            depth: 0,
            edge_count: 0,
            node_holders: VecDeque::new(),
            node_count: 0,
            block_count: 0,
            queues: QueueSet::INITIAL,
            cursors: Cursors::default(),
            has_failed: false,
        }
    }

    /// Returns the ring for the current scope depth. Deeper scopes share the last ring.
    #[inline]
    fn current_ring(&self) -> usize {
        self.depth.min(self.windows.len() - 1)
    }

    /// Opens a scope. The slots of its tasks are not reused until it ends.
    pub fn begin_scope<E: Environment>(&mut self, shared: &Shared<E>) {
        shared.env.sink().emit(|| Event::ScopeBegin);
        self.depth += 1;
    }

    /// Ends the innermost scope.
    ///
    /// # Panics
    /// If no scope is open.
    pub fn end_scope<E: Environment>(&mut self, shared: &Shared<E>) {
        shared.env.sink().emit(|| Event::ScopeEnd);
        let ring = self.current_ring();
        self.windows[ring].end_scope(self.depth);
        self.depth = self.depth.checked_sub(1).expect("`end_scope` without an open scope");
    }

    /// Reserves a slot for the next task, without blocking.
    ///
    /// # Errors
    /// See [`SubmitError`].
    #[inline(always)]
    pub fn reserve_slot<'a, E: Environment>(
        &mut self,
        shared: &Shared<E>,
        request: SubmitRequest<'a>,
    ) -> Result<SlotPermit<'a>, SubmitError> {
        let machine = shared.machine();
        let (fit, node_count, block_count) = match request {
            SubmitRequest::Task(task) => (task.check(machine), 0, task.block_count().into()),
            SubmitRequest::Definition(layout) => {
                (layout.check(machine), layout.node_count(), layout.block_count)
            }
        };
        fit.inspect_err(|unfit| self.fail(shared, unfit.code())).map_err(SubmitError::Unfit)?;
        let ring = self.current_ring();
        let head = self.windows[ring].extent().end;
        if head == Task::PER_RING_MAX
            || self.node_count + node_count > Task::PER_RING_MAX
            || self.block_count + block_count > BLOCKS_MAX
        {
            return Err(SubmitError::TooManyTasks);
        }
        if node_count == 0 || self.has_node_slots(shared, node_count) {
            let window = &mut self.windows[ring];
            if window.live.len() < machine.window as usize
                || window.reclaim_slots(&shared.storage.rings, ring)
            {
                self.block_count += block_count;
                return Ok(SlotPermit { task: Task::new(ring, head), request });
            } else if window.is_tail_pinned() {
                self.fail(shared, code::SCOPE_DEADLOCK);
                return Err(SubmitError::ScopeDeadlock);
            }
        }
        let error = shared.error().filter(|_| shared.env.rules().heeds_error(Wait::Slot));
        if error.is_some() {
            shared.notify_if_parking();
        }
        Err(error.map_or(SubmitError::Full, SubmitError::Stopped))
    }

    /// Submits a task into the slot that was just reserved, and notifies parked threads if it is
    /// ready. It runs after `deps`, which are tasks of this run. Must not follow
    /// [`seal`](Self::seal).
    #[inline(always)]
    pub fn submit<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        SlotPermit { task, request }: SlotPermit<'_>,
        deps: impl Iterator<Item = Task> + Clone,
        kernel: <E::Kernels as Kernels>::Kernel,
    ) -> Task {
        let (requirements, queues) = match request {
            SubmitRequest::Task(task) => (task, QueueSet::reachable_by(task)),
            SubmitRequest::Definition(layout) => {
                (CoreRequirements::SUBMISSION, layout.queues.union(QueueSet::GRAPH))
            }
        };
        if self.queues.union(queues) != self.queues {
            self.queues = self.queues.union(queues);
            shared.storage.queues.open_queues(shared.env.platform(), self.queues);
        }

        let rings = &shared.storage.rings;
        self.log_submission(shared, task, request, deps.clone(), &kernel);
        shared.env.kernels().store(rings.slot_index(task), task, kernel);
        rings.occupy_slot(task, requirements);
        if self.depth > 0 {
            self.windows[task.ring()].pin_task(task, self.depth);
        }
        let should_route = if let SubmitRequest::Definition(layout) = request {
            self.allocate_nodes(shared, task, layout);
            // It also waits for its preparation, so it cannot be ready yet.
            _ = self.link_producers(shared, task, deps, 1);
            true
        } else {
            self.link_producers(shared, task, deps, 0)
        };
        if should_route {
            let queue = match request {
                SubmitRequest::Definition(_) => Some(Queue::GraphPrepare),
                _ if requirements.is_predicated() && shared.env.defer_predicate(task) => None,
                _ => shared.choose_queue(task, requirements, None),
            };
            if let Some(queue) = queue {
                shared.push_task(&mut self.cursors, queue, task, None);
            }
            // A task that waits for a producer needs no notification.
            shared.notify_if_parking();
        }
        task
    }

    /// Fails the run with `code`, and notifies parked threads.
    pub fn fail<E: Environment>(&mut self, shared: &Shared<E>, code: i32) {
        self.has_failed = true;
        shared.fail(code, None);
        shared.notify_if_parking();
    }

    /// Publishes that nothing more will be submitted, and notifies parked threads. Does nothing if
    /// the orchestrator has failed.
    pub fn seal<E: Environment>(&self, shared: &Shared<E>) {
        if self.has_failed {
            return;
        }
        for (ring, window) in self.windows.iter().enumerate() {
            shared.storage.rings.set_extent(Site::ExtentSeal, ring, window.extent());
        }
        shared.env.sink().emit(|| Event::Seal);
        shared.seal.set(self.windows.iter().map(|window| window.extent().end).sum());
        shared.notify_if_parking();
    }

    /// Returns the outcome, once the leader has finished and every core has exited. Call it after
    /// the seal or a failure, until it returns `Some`.
    pub fn finish<E: Environment>(&self, shared: &Shared<E>) -> Option<Outcome> {
        if !shared.have_all_exited() {
            return None;
        }
        let outcome = shared.barrier.outcome().expect("the leader sets it before exiting");
        let status = if outcome == Outcome::Succeeded { Status::Ok } else { Status::Failed };
        shared.env.sink().emit(|| Event::End { status });
        Some(outcome)
    }

    /// Sets the counts of submitted nodes and blocks, so that a test can reach their limits.
    #[cfg(test)]
    pub(crate) fn with_counts(self, node_count: u32, block_count: u64) -> Self {
        Self { node_count, block_count, ..self }
    }
}
