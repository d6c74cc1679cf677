//! The fast path of a scheduler that shares a thread with its cores and has one block at a time.
//!
//! Each task still goes through dispatch, ack, fin and poll. But the next is sent to the core that
//! has just finished, so the bitmaps do not change, and other queues wait until the batch ends.

use super::complete::{FinishCause, FinishEffects};
use super::{AdmissionMode, Scheduler};
use crate::protocol::ready::QueueSet;
use crate::protocol::requirements::Parts;
use crate::protocol::{Core, Environment, Finish, Rules, Seat, Shared, Slots, StepOutcome};

/// The maximum tasks in a batch. Control does not return to the driver during one.
const BATCH_SIZE: usize = 32;

impl Scheduler {
    /// Returns the index of its only busy core, if a batch may run on that core.
    #[inline]
    pub(in crate::protocol) fn find_batch_core<E: Environment>(
        &self,
        shared: &Shared<E>,
    ) -> Option<usize> {
        let busy = self.cores.busy;
        (shared.machine().serial && busy.is_power_of_two()).then(|| busy.trailing_zeros() as usize)
    }

    /// Alternately steps `core`, which is at `index`, and dispatches to it, while single-dispatch
    /// tasks are ready.
    #[inline(never)]
    pub(in crate::protocol) fn run_batch<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        index: usize,
        core: &mut Core,
    ) -> StepOutcome {
        let observer = self.cores.slot_observer();
        let (state, thread) = (&observer.0[index], self.id);
        let channel = &shared.channels[state.channel_index];
        let part = if channel.seat == Seat::Aic { Parts::MATRIX } else { Parts::VECTOR };
        let queue = part.queue(false);

        let mut slots = state.slots();
        for task_count in 0..BATCH_SIZE {
            match core.step_on_channel(shared, channel) {
                StepOutcome::Idle if task_count == 0 => return StepOutcome::Idle,
                StepOutcome::Idle | StepOutcome::Done => break,
                StepOutcome::Progress => {}
            }
            let is_routine = shared.error().is_none()
                && !shared.storage.queues.in_use().intersects(QueueSet::SYNC);
            let Some(task) = slots.running.filter(|_| is_routine && slots.pending.is_none()) else {
                break;
            };
            // The core has just written its fin, so any other reading is left to the general step.
            let reading = channel.poll_cond();
            let completion = shared.env.rules().complete(slots, reading);
            if (completion.implied, completion.shown, completion.slots)
                != (None, Some(task.task), Slots::default())
            {
                break;
            }
            self.log_poll(shared, channel, reading);

            let mut effects = FinishEffects::default();
            self.finish_task(shared, task.task, FinishCause::Part(Finish::Shown), &mut effects);
            let next = match effects.direct_task {
                Some((_, requirements)) if requirements.parts() != part => None,
                Some(_) => effects.direct_task.take(),
                None => shared
                    .pop_task(&mut self.cursors, queue)
                    .map(|task| (task, shared.requirements(task))),
            };
            let Some((task, _)) = next.filter(|(_, requirements)| requirements.is_single()) else {
                self.cores.set_slots(shared, index, Slots::default());
                match next {
                    Some((task, requirements)) => self.send_blocks(shared, task, requirements),
                    None => self.dispatch_direct(shared, effects, AdmissionMode::Open),
                }
                shared.notify();
                break;
            };
            slots =
                Self::send_on_channel(shared, thread, state, channel, Slots::default(), task, 0);
            state.set_slots(slots);
            if effects.needs_notify {
                shared.notify();
            }
        }
        self.cursors.have_moved = false;
        StepOutcome::Progress
    }
}
