//! The snapshot for the stall report. Nothing is stored for it as tasks run: it is computed from
//! the slots, the queues and the registers.
//!
//! It takes no lock, so it is exact only while no agent is running. Otherwise it reads cells
//! concurrently with writes, which the platform must tolerate.

use std::collections::HashSet;

use strum::IntoEnumIterator;
use twinslot_types::{BusyCore, Queue, Stall, StalledTask};

use super::register::NO_TASK;
use super::{
    Cell, CoreRequirements, Dispatch, Environment, Layout, QueueCells, Shared, Site, SlotObserver,
    Task,
};

impl<E: Environment> Shared<E> {
    /// Returns the state of the run. `get_slot_layout` returns the layout of the submission in a
    /// slot.
    pub fn snapshot_stall<'a>(
        &self,
        observers: &[SlotObserver],
        get_slot_layout: impl Fn(usize) -> Option<&'a Layout>,
    ) -> Stall {
        let (rings, machine) = (&self.storage.rings, self.machine());
        let (mut submitted, mut tasks) = ([0; 4], Vec::new());
        let active_tasks = self.list_active_tasks(observers);
        for (task, requirements) in rings.list_occupants() {
            submitted[task.ring()] = submitted[task.ring()].max(task.local() + 1);
            if rings.is_complete(task) || self.is_released(task) {
                continue;
            }
            let (producers, missing) = self.count_producers(task);
            let mut stalled = to_stalled_task(task, requirements, producers, missing);
            if let Some(layout) = get_slot_layout(rings.slot_index(task))
                .filter(|_| requirements == CoreRequirements::SUBMISSION)
            {
                let nodes = self.list_incomplete_nodes(task, &stalled, layout, &active_tasks);
                stalled.producers = stalled.producers.saturating_add(layout.node_count());
                stalled.missing += nodes.len() as u32;
                tasks.extend(nodes);
            }
            tasks.push(stalled);
        }
        tasks.sort_by_key(|task| task.id);
        let total: u64 =
            submitted.into_iter().chain([self.storage.submitted_node_count()]).map(u64::from).sum();
        Stall {
            clusters: machine.clusters,
            schedulers: machine.schedulers,
            completed: total.saturating_sub(tasks.len() as u64),
            sealed: self.seal.read().is_some(),
            tasks,
            cores: self.list_busy_cores(observers),
        }
    }

    /// Returns whether `task` has returned its references, which only a completed task does. A
    /// faulty write to its waiter list can erase the mark that `is_complete` reads, but not this.
    fn is_released(&self, task: Task) -> bool {
        let rings = &self.storage.rings;
        // Until a new task is linked, its slot has the previous task's `holds`, but `returned` is
        // 0.
        rings.list_held(task).is_none() && rings.load_returned(task) > 0
    }

    /// Returns the number of producers of an incomplete `task`, and how many of them are incomplete.
    fn count_producers(&self, task: Task) -> (u32, u32) {
        let rings = &self.storage.rings;
        let Some(held) = rings.list_held(task) else { return (0, 0) };
        let (producer_count, unmarked_count) = rings.count_fan_in(task);
        let has_lost_mark =
            |&producer: &Task| !rings.is_complete(producer) && self.is_released(producer);
        let lost_mark_count = held.take(producer_count as usize).filter(has_lost_mark).count();
        (producer_count, unmarked_count.saturating_sub(lost_mark_count as u32))
    }

    fn list_busy_cores(&self, observers: &[SlotObserver]) -> Vec<BusyCore> {
        let states = observers.iter().flat_map(|observer| observer.0.iter());
        let mut cores: Vec<_> = states
            .filter_map(|state| {
                let (channel, slots) = (&self.channels[state.channel_index], state.slots());
                let slot = |sent: Dispatch| (sent.task.into(), sent.token);
                let (running, reading) = (slot(slots.running?), channel.poll_cond());
                let cond = (reading.token != NO_TASK).then_some((reading.token, reading.cond));
                Some(BusyCore { id: channel.core, running, pending: slots.pending.map(slot), cond })
            })
            .collect();
        cores.sort_by_key(|core| core.id);
        cores
    }

    /// Returns the tasks that are queued, gathering cores, or on a core.
    fn list_active_tasks(&self, observers: &[SlotObserver]) -> HashSet<Task> {
        let mut tasks: HashSet<_> = self.gang.load_state().task().into_iter().collect();
        for state in observers.iter().flat_map(|observer| observer.0.iter()) {
            let slots = state.slots();
            tasks
                .extend([slots.running, slots.pending].into_iter().flatten().map(|sent| sent.task));
            tasks.extend(state.claim().map(|(task, _)| task));
        }
        let in_use = self.storage.queues.in_use();
        let max_live_count = self.storage.slot_count() + self.machine().node_slots as usize;
        for queue in Queue::iter().filter(|&queue| in_use.contains(queue)) {
            let ready = self.storage.queues.get(queue);
            tasks.extend(ready.cells.list_entries());
            if let Some(spill) = &ready.spill {
                let get_link = |task| &self.storage.cold_fields(task).spill_link;
                tasks.extend(spill.list_entries(get_link).take(max_live_count));
            }
        }
        tasks
    }

    /// A node has no completion flag. It is incomplete if it is active or depends on an active one.
    fn list_incomplete_nodes(
        &self,
        submission: Task,
        stalled_submission: &StalledTask,
        layout: &Layout,
        active_tasks: &HashSet<Task>,
    ) -> Vec<StalledTask> {
        let first =
            Task(self.storage.rings.cold_fields(submission).next.read(Site::StallSnapshot) as u32);
        let is_launched = stalled_submission.missing == 0 && !active_tasks.contains(&submission);
        let (mut is_incomplete, mut nodes) = (Vec::new(), Vec::new());
        for (index, (node, producers)) in (0..).zip(layout.iter_with_producers()) {
            let task = first.offset(index);
            let missing =
                producers.iter().filter(|&&producer| is_incomplete[producer as usize]).count();
            let (producers, missing) = match node.producer_count {
                0 => (stalled_submission.producers, stalled_submission.missing),
                count => (count, missing as u32),
            };
            is_incomplete.push(!is_launched || missing > 0 || active_tasks.contains(&task));
            if is_incomplete[index as usize] {
                nodes.push(to_stalled_task(task, node.requirements, producers, missing));
            }
        }
        nodes
    }
}

fn to_stalled_task(
    task: Task,
    requirements: CoreRequirements,
    producers: u32,
    missing: u32,
) -> StalledTask {
    let kernels = requirements.to_work(None).kernel_ids();
    StalledTask { id: task.into(), producers, missing, kernels, name: None }
}
