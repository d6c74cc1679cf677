//! Polls cores, completes finished tasks, and routes the consumers that become ready.

use twinslot_types::{DrainPoint, Event, Queue};

use self::FinishCause::{Coreless, Part};
use super::{AdmissionMode, Scheduler};
use crate::protocol::channel::CoreChannel;
use crate::protocol::ready::QueueSet;
use crate::protocol::{
    Cell, CoreRequirements, Environment, Finish, Layout, Reading, Rules, Shared, Sink, Site, Task,
};

/// The follow-up work after a finish.
#[derive(Clone, Copy, Default)]
pub(super) struct FinishEffects {
    /// A single-dispatch task that has just become ready. Its scheduler sends it directly to a free
    /// core if there is one, bypassing the queue.
    pub direct_task: Option<(Task, CoreRequirements)>,
    /// Whether a task was queued or a slot freed, which parked threads may be waiting for.
    pub needs_notify: bool,
}

/// Why `finish_task` is called.
#[derive(Clone, Copy)]
pub(super) enum FinishCause {
    /// One of the task's parts has finished.
    Part(Finish),
    /// The task needs no core.
    Coreless,
}

impl Scheduler {
    #[inline]
    pub(super) fn poll_cores<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        mode: AdmissionMode,
    ) -> bool {
        let (mut progressed, mut unpolled) = (false, self.cores.busy);
        while unpolled != 0 {
            let index = shared.env.rules().first_core(unpolled);
            unpolled &= !(1 << index);
            let core = &self.cores.states()[index];
            let (channel, slots) = (&shared.channels[core.channel_index], core.slots());
            let reading = channel.poll_cond();
            let completion = shared.env.rules().complete(slots, reading);
            if (completion.shown, completion.implied) == (None, None) && completion.slots == slots {
                continue;
            }
            self.log_poll(shared, channel, reading);
            self.cores.set_slots(shared, index, completion.slots);
            if let Some(task) = completion.implied {
                self.finish_and_dispatch(shared, task, Part(Finish::Implied), mode);
            }
            if let Some(task) = completion.shown {
                self.finish_and_dispatch(shared, task, Part(Finish::Shown), mode);
            }
            progressed = true;
        }
        progressed
    }

    #[inline]
    pub(super) fn log_poll<E: Environment>(
        &self,
        shared: &Shared<E>,
        channel: &CoreChannel<E::Platform>,
        Reading { token, cond }: Reading,
    ) {
        shared.env.sink().emit(|| Event::Poll { thread: self.id, core: channel.core, token, cond });
    }

    /// Processes one task from each queue that needs no core. Returns whether there was any.
    #[inline]
    pub(super) fn serve_coreless<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        queues: QueueSet,
    ) -> bool {
        let mut served = false;
        for queue in [Queue::GraphPrepare, Queue::Graph, Queue::Dummy] {
            if queues.contains(queue)
                && let Some(task) = shared.pop_task(&mut self.cursors, queue)
            {
                match queue {
                    Queue::GraphPrepare => self.prepare_nodes(shared, task),
                    Queue::Graph => self.launch_nodes(shared, task),
                    _ => self.finish_and_dispatch(shared, task, Coreless, AdmissionMode::Open),
                }
                served = true;
            }
        }
        served
    }

    fn get_nodes<E: Environment>(shared: &Shared<E>, submission: Task) -> (Task, &Layout) {
        let first = shared.storage.rings.cold_fields(submission).next.read(Site::NextRead);
        (Task(first as u32), shared.get_layout(submission))
    }

    /// Initializes the nodes of `submission`, which counts as one of its dependencies.
    #[inline(never)]
    fn prepare_nodes<E: Environment>(&mut self, shared: &Shared<E>, submission: Task) {
        shared.env.sink().emit(|| Event::Prepare { thread: self.id, task: submission.into() });
        let (first, layout) = Self::get_nodes(shared, submission);
        let on_node = || shared.env.record_progress(self.id);
        shared.storage.nodes().prepare_nodes(submission, first, layout, on_node);
        if shared.storage.rings.counters(submission).decrement_unmet(Site::UnmetPrepared, 1) {
            shared.push_task(&mut self.cursors, Queue::Graph, submission, Some(self.id));
        }
    }

    #[inline(never)]
    fn launch_nodes<E: Environment>(&mut self, shared: &Shared<E>, submission: Task) {
        shared.env.sink().emit(|| Event::Launch { thread: self.id, task: submission.into() });
        let (first, layout) = Self::get_nodes(shared, submission);
        for &root in &layout.roots {
            let (task, requirements) =
                (first.offset(root), layout.nodes[root as usize].requirements);
            if let Some(queue) = shared.choose_queue(task, requirements, Some(self.id)) {
                shared.push_task(&mut self.cursors, queue, task, Some(self.id));
            }
            shared.env.record_progress(self.id);
        }
    }

    #[inline(never)]
    fn finish_and_dispatch<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        task: Task,
        cause: FinishCause,
        mode: AdmissionMode,
    ) {
        let mut effects = FinishEffects::default();
        self.finish_task(shared, task, cause, &mut effects);
        self.dispatch_direct(shared, effects, mode);
    }

    #[inline]
    pub(super) fn dispatch_direct<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        effects: FinishEffects,
        mode: AdmissionMode,
    ) {
        let Some((task, requirements)) = effects.direct_task else { return };
        match self.find_core(shared, requirements.parts()) {
            Some(index) if mode == AdmissionMode::Open => self.send_part(shared, index, task, 0),
            _ => shared.push_task(&mut self.cursors, requirements.queue(), task, Some(self.id)),
        }
    }

    #[inline(always)]
    pub(super) fn finish_task<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        task: Task,
        cause: FinishCause,
        effects: &mut FinishEffects,
    ) {
        shared.env.record_progress(self.id);

        let completed = if task.is_node() {
            let submission = self.finish_node(shared, task, cause, effects);
            self.unpublished_count += u32::from(submission.is_some());
            effects.needs_notify |= submission.is_some();
            submission
        } else {
            let is_last =
                self.record_finish(shared, task, shared.storage.rings.requirements(task), cause);
            self.unpublished_count += match cause {
                Part(finish) => shared.env.rules().count(finish, is_last),
                Coreless => 1,
            };
            is_last.then_some(task)
        };
        if let Some(task) = completed {
            self.complete_in_ring(shared, task, effects);
        }
    }

    /// Counts one finished part. Returns whether it was the last, and if so logs the completion.
    #[inline(always)]
    fn record_finish<E: Environment>(
        &self,
        shared: &Shared<E>,
        task: Task,
        requirements: CoreRequirements,
        cause: FinishCause,
    ) -> bool {
        let (is_last, skipped) = match cause {
            Part(_) if requirements.is_single() => (true, false),
            Part(_) => {
                (shared.storage.counters(task).decrement_unfinished(Site::UnfinishedPart), false)
            }
            Coreless => (true, requirements.is_predicated()),
        };
        if is_last {
            let thread = self.id;
            shared.env.sink().emit(|| Event::Complete { thread, task: task.into(), skipped });
        }
        is_last
    }

    /// Finishes a part of the node `task`. Returns its submission, if that is now complete.
    #[inline(always)]
    fn finish_node<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        task: Task,
        cause: FinishCause,
        effects: &mut FinishEffects,
    ) -> Option<Task> {
        let (thread, nodes) = (self.id, shared.storage.nodes());
        let (submission, index) = nodes.get_origin(task);
        let (first, layout) = (Task(task.0 - index), shared.get_layout(submission));
        let node = &layout.nodes[index as usize];
        if !self.record_finish(shared, task, node.requirements, cause) {
            return None;
        }
        // A node holds no reference, so its release is only logged.
        shared.env.sink().emit(|| Event::Release { thread, task: task.into(), drain_point: None });
        let consumers = layout.consumers(node);
        for &index in consumers {
            let (consumer, node) = (first.offset(index), &layout.nodes[index as usize]);
            if node.producer_count == 1
                || nodes.counters(consumer).decrement_unmet(Site::UnmetWake, 1)
            {
                self.route_task(shared, consumer, node.requirements, effects);
            }
        }
        let is_last = consumers.is_empty()
            && shared.storage.rings.counters(submission).decrement_unfinished(Site::UnfinishedNode);
        is_last.then(|| {
            let event = || Event::Complete { thread, task: submission.into(), skipped: false };
            shared.env.sink().emit(event);
            submission
        })
    }

    #[inline(always)]
    fn complete_in_ring<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        task: Task,
        effects: &mut FinishEffects,
    ) {
        let rings = &shared.storage.rings;
        rings.complete_task(task, |ready| {
            self.route_task(shared, ready, rings.requirements(ready), effects)
        });

        self.backlog.push(task);
        if self.backlog.len() >= shared.machine().backlog as usize {
            self.drain_backlog(shared, DrainPoint::Full, shared.seal.read());
            effects.needs_notify = true;
        }
    }

    /// Queues a ready `task`, or makes it the direct task. Consumers arrive newest first, so the
    /// final direct task is the oldest: its slot is nearest in memory, and it blocks the tail.
    #[inline(always)]
    fn route_task<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        task: Task,
        requirements: CoreRequirements,
        effects: &mut FinishEffects,
    ) {
        let thread = Some(self.id);
        let may_bypass_queue = requirements.is_single();
        // Most tasks have no predicate, and the direct task needs no queue.
        let queue = if may_bypass_queue && !requirements.is_predicated() {
            None
        } else {
            let Some(queue) = shared.choose_queue(task, requirements, thread) else { return };
            Some(queue).filter(|&queue| !may_bypass_queue || queue == Queue::Dummy)
        };
        let queued = queue.map(|queue| (task, queue)).or_else(|| {
            let replaced = effects.direct_task.replace((task, requirements));
            replaced.map(|(task, requirements)| (task, requirements.queue()))
        });
        if let Some((task, queue)) = queued {
            shared.push_task(&mut self.cursors, queue, task, thread);
            effects.needs_notify = true;
        }
    }
}
