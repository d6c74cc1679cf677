//! Routes a ready task into its queue, and pops it again.

use twinslot_types::{Queue, SchedulerId, code};

use super::ready::Cursors;
use super::{
    CoreRequirements, Environment, KernelAddress, Kernels, Layout, QueueCells, Shared, Task,
};

impl<E: Environment> Shared<E> {
    /// Returns the location of a live task's kernel.
    #[inline(always)]
    pub(super) fn locate_kernel(&self, task: Task) -> KernelAddress {
        let (owner, node_index) = if task.is_node() {
            let (submission, index) = self.storage.nodes().get_origin(task);
            (submission, Some(index))
        } else {
            (task, None)
        };
        KernelAddress { task, owner, slot: self.storage.rings.slot_index(owner), node_index }
    }

    #[inline]
    pub(super) fn get_layout(&self, submission: Task) -> &Layout {
        self.env.kernels().get_layout(self.storage.rings.slot_index(submission), submission)
    }

    #[inline(always)]
    pub(super) fn requirements(&self, task: Task) -> CoreRequirements {
        if !task.is_node() {
            return self.storage.rings.requirements(task);
        }
        let (submission, index) = self.storage.nodes().get_origin(task);
        self.get_layout(submission).nodes[index as usize].requirements
    }

    /// Returns the queue for a task that has just become ready, or `None` if its predicate panics.
    #[inline]
    pub(super) fn choose_queue(
        &self,
        task: Task,
        requirements: CoreRequirements,
        thread: Option<SchedulerId>,
    ) -> Option<Queue> {
        if requirements.is_predicated() {
            self.route_by_predicate(task, requirements, thread)
        } else {
            Some(requirements.queue())
        }
    }

    #[cold]
    fn route_by_predicate(
        &self,
        task: Task,
        requirements: CoreRequirements,
        thread: Option<SchedulerId>,
    ) -> Option<Queue> {
        let result = self.env.kernels().evaluate_predicate(self.locate_kernel(task));
        let should_run = result.inspect_err(|_| self.fail(code::KERNEL_PANICKED, thread)).ok()?;
        Some(if should_run { requirements.queue() } else { Queue::Dummy })
    }

    /// Pushes `task` without blocking. If `queue` is full, spills the task or fails the run.
    #[inline(always)]
    pub(super) fn push_task(
        &self,
        cursors: &mut Cursors,
        queue: Queue,
        task: Task,
        thread: Option<SchedulerId>,
    ) {
        let ready = self.storage.queues.get(queue);
        let pushed = ready.cells.push(&mut cursors.by_queue[queue as usize], task, self.env.sink());
        match (pushed, &ready.spill) {
            (Ok(()), _) => {}
            (Err(_), Some(spill)) => spill.push(task, &self.storage.cold_fields(task).spill_link),
            (Err(_), None) => self.fail(code::QUEUE_OVERFLOW, thread),
        }
    }

    #[inline(always)]
    pub(super) fn pop_task(&self, cursors: &mut Cursors, queue: Queue) -> Option<Task> {
        let ready = self.storage.queues.get(queue);
        let get_link = |task| &self.storage.cold_fields(task).spill_link;
        let task = ready.cells.pop(&mut cursors.by_queue[queue as usize], &mut cursors.have_moved);
        task.or_else(|| ready.spill.as_ref()?.pop(get_link))
    }

    /// Returns whether a pop might find a task.
    pub(super) fn has_entry(&self, cursors: &mut Cursors, queue: Queue) -> bool {
        let ready = self.storage.queues.get(queue);
        ready.cells.has_entry(&mut cursors.by_queue[queue as usize], &mut cursors.have_moved)
            || ready.spill.as_ref().is_some_and(|spill| spill.has_entry())
    }
}
