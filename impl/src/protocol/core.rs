//! The core agent: read a new token, copy the payload, ack, run the kernel, fin.

use twinslot_types::{CoreId, Event, SchedulerId, Token, code};

use super::channel::CoreChannel;
use super::register::NO_TASK;
use super::{Environment, Kernels, Rules, Shared, Sink, Site, StepOutcome};

/// One core's private state.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Core {
    index: usize,
    /// The last token that it ran. `None` after a kernel has panicked, when it accepts no more.
    last_token: Option<Token>,
}

impl Core {
    /// Creates the machine's cores, in cluster order.
    pub fn create_all<E: Environment>(shared: &Shared<E>) -> impl Iterator<Item = Self> + use<E> {
        (0..shared.channels.len()).map(|index| Self { index, last_token: Some(NO_TASK) })
    }

    /// Returns the core's id.
    pub fn id<E: Environment>(&self, shared: &Shared<E>) -> CoreId {
        shared.channels[self.index].core
    }

    /// Returns the scheduler that dispatches to this core.
    pub fn owner<E: Environment>(&self, shared: &Shared<E>) -> SchedulerId {
        shared.channels[self.index].owner
    }

    /// Returns whether its next step runs a part that the driver
    /// [defers](Environment::defers_sync_start).
    #[inline]
    pub(super) fn is_deferred<E: Environment>(&self, shared: &Shared<E>) -> bool {
        shared.env.defers_sync_start() && {
            let channel = &shared.channels[self.index];
            channel.poll_data().0.filter(|&token| self.is_new(token)).is_some_and(|token| {
                let (task, _) = channel.read_payload(Site::PayloadCopy, token);
                shared.requirements(task).count_concurrent_parts() > 0
            })
        }
    }

    #[inline(always)]
    fn is_new(&self, token: Token) -> bool {
        self.last_token.is_some_and(|last_token| last_token != token)
    }

    /// Runs one dispatch, if there is a new one.
    #[inline]
    pub fn step<E: Environment>(&mut self, shared: &Shared<E>) -> StepOutcome {
        self.step_on_channel(shared, &shared.channels[self.index])
    }

    /// Like [`step`](Self::step), for a caller that already has the core's `channel`.
    #[inline(always)]
    pub(super) fn step_on_channel<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        channel: &CoreChannel<E::Platform>,
    ) -> StepOutcome {
        let (core, (token, should_exit)) = (channel.core, channel.poll_data());
        let Some(token) = token.filter(|&token| self.is_new(token)) else {
            if !should_exit {
                return StepOutcome::Idle;
            }
            shared.record_exit();
            return StepOutcome::Done;
        };

        let copy @ (task, _) = channel.read_payload(Site::PayloadCopy, token);
        shared.env.sink().emit(|| Event::Ack { core, token, task: task.into() });
        channel.write_ack(token);

        // With two buffers, the kernel reads the buffer and not the copy.
        let in_place = shared.env.rules().runs_in_place(shared.machine().payload_buffers);
        let (task, block) =
            if in_place { channel.read_payload(Site::PayloadUse, token) } else { copy };
        if shared.env.kernels().run(shared.locate_kernel(task), block, channel.seat).is_ok() {
            self.last_token = Some(token);
            shared.env.sink().emit(|| Event::Fin { core, token });
            channel.write_fin(token);
        } else {
            // Neither a fin nor the next ack may follow: either would release the task's consumers.
            self.last_token = None;
            shared.fail(code::KERNEL_PANICKED, Some(channel.owner));
        }
        StepOutcome::Progress
    }
}
