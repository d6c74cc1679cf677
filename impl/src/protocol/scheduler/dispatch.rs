//! Dispatches tasks from the queues to the cores. A scheduler finds a core before it pops a task,
//! so it never holds a task that it cannot send.

use twinslot_types::{Event, Queue, SchedulerId};

use super::core_table::CoreState;
use super::{Scheduler, iter_set_bits};
use crate::protocol::channel::CoreChannel;
use crate::protocol::ready::QueueSet;
use crate::protocol::requirements::Parts;
use crate::protocol::{
    Cell, CoreRequirements, Dispatch, Environment, Rules, Shared, Sink, Site, Slots, Task,
};

impl Scheduler {
    /// Returns the mask of the cores that may be sent a task that is not sync-start.
    #[inline]
    fn available_cores<E: Environment>(&self, shared: &Shared<E>) -> u128 {
        let is_blocked = shared.machine().serial && self.cores.busy != 0;
        if is_blocked { 0 } else { self.cores.open & !self.claims.blocked_cores }
    }

    /// Returns the index of an available core for a single-part block.
    #[inline]
    pub(super) fn find_core<E: Environment>(
        &self,
        shared: &Shared<E>,
        part: Parts,
    ) -> Option<usize> {
        let candidates = self.available_cores(shared) & self.cores.select_kinds(part);
        let first = |mask| (mask != 0).then(|| shared.env.rules().first_core(mask));
        self.cores.find_preferring_idle(candidates, first)
    }

    fn find_block_cores<E: Environment>(&self, shared: &Shared<E>, parts: Parts) -> Option<u128> {
        let search = |mask| self.cores.find_block(parts, mask);
        self.cores.find_preferring_idle(self.available_cores(shared), search)
    }

    /// Fills the available cores, and returns whether it sent anything. Mix tasks need the most
    /// cores, so they go first.
    #[inline]
    pub(super) fn dispatch_ready<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        queues: QueueSet,
    ) -> bool {
        if self.available_cores(shared) == 0 {
            return false;
        }
        let mut dispatched = queues.contains(Queue::Mix) && self.dispatch_mix(shared);
        if queues.contains(Queue::Aic) {
            dispatched |= self.dispatch_from(shared, Queue::Aic, Parts::MATRIX);
        }
        dispatched | self.dispatch_from(shared, Queue::Aiv, Parts::VECTOR)
    }

    #[inline(always)]
    fn dispatch_from<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        queue: Queue,
        part: Parts,
    ) -> bool {
        let mut dispatched = false;
        while let Some(index) = self.find_core(shared, part)
            && let Some(task) = shared.pop_task(&mut self.cursors, queue)
        {
            match shared.requirements(task) {
                requirements if requirements.is_single() => self.send_part(shared, index, task, 0),
                requirements => self.send_blocks(shared, task, requirements),
            }
            dispatched = true;
        }
        dispatched
    }

    /// Pops mix tasks while a cluster has all its cores available, which any mix task fits.
    #[inline(never)]
    fn dispatch_mix<E: Environment>(&mut self, shared: &Shared<E>) -> bool {
        let cluster = Parts::new(shared.machine().matrix_cores, shared.machine().vector_cores);
        let mut dispatched = false;
        while self.cores.find_block(cluster, self.available_cores(shared)).is_some()
            && let Some(task) = shared.pop_task(&mut self.cursors, Queue::Mix)
        {
            self.send_blocks(shared, task, shared.requirements(task));
            dispatched = true;
        }
        dispatched
    }

    /// Sends as many blocks as there are cores for, and queues `task` again if it has more.
    #[inline(never)]
    pub(super) fn send_blocks<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        task: Task,
        requirements: CoreRequirements,
    ) {
        let next = &shared.storage.cold_fields(task).next;
        let mut block = next.read(Site::NextRead) as u32;
        while block < requirements.block_count()
            && let Some(mask) = self.find_block_cores(shared, requirements.parts())
        {
            iter_set_bits(mask).for_each(|index| self.send_part(shared, index, task, block));
            block += 1;
        }
        let block = shared.env.rules().next_block(block, requirements.block_count());
        if block < requirements.block_count() {
            next.write(Site::NextAdvance, block.into());
            shared.push_task(&mut self.cursors, requirements.queue(), task, Some(self.id));
        }
    }

    #[inline(always)]
    pub(super) fn send_part<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        index: usize,
        task: Task,
        block: u32,
    ) {
        let state = &self.cores.states()[index];
        let channel = &shared.channels[state.channel_index];
        let slots =
            Self::send_on_channel(shared, self.id, state, channel, state.slots(), task, block);
        self.cores.set_slots(shared, index, slots);
        self.has_dispatched = true;
    }

    /// Sends `block` of `task` on `channel`, and returns the updated `slots`.
    #[inline(always)]
    pub(super) fn send_on_channel<E: Environment>(
        shared: &Shared<E>,
        thread: SchedulerId,
        state: &CoreState,
        channel: &CoreChannel<E::Platform>,
        mut slots: Slots,
        task: Task,
        block: u32,
    ) -> Slots {
        let counter = state.counter();
        let token = shared.env.rules().token(counter, task);
        let event =
            || Event::Dispatch { thread, core: channel.core, token, task: task.into(), block };
        shared.env.sink().emit(event);
        channel.send_dispatch(token, task, block);
        slots.add_dispatch(Dispatch { token, task });
        state.set_counter(shared.env.rules().next_token(counter));
        slots
    }
}
