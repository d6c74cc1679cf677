//! A scheduler's shutdown: drain the backlog, arrive, and finalize the rings if it is the leader.

use twinslot_types::{DrainPoint, Event, Release};

use super::Scheduler;
use crate::protocol::seal::Sealed;
use crate::protocol::{Environment, Finale, Outcome, Rules, Shared, Sink, StepOutcome};

impl Scheduler {
    #[inline(never)]
    pub(super) fn drain_backlog<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        point: DrainPoint,
        sealed: Option<Sealed>,
    ) {
        let (thread, drain_point) = (self.id, Some(point));
        if self.backlog.is_empty() {
            return;
        }
        if shared.machine().release == Release::Elide
            && shared.env.rules().may_elide(sealed.is_some())
        {
            shared.env.sink().emit(|| Event::Elide { thread, drain_point });
            self.backlog.clear();
        }
        for task in self.backlog.drain(..) {
            shared.env.sink().emit(|| Event::Release { thread, task: task.into(), drain_point });
            shared.storage.rings.release_task(task);
        }
    }

    #[cold]
    pub(super) fn shut_down<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        sealed: Option<Sealed>,
    ) -> StepOutcome {
        self.drain_backlog(shared, DrainPoint::Exit, sealed);
        self.resolve_claims(shared);
        for core in self.cores.states() {
            let slots = core.slots();
            let unseen = slots.running.filter(|_| slots.reserved && slots.pending.is_none());
            let must_run = unseen.filter(|sent| shared.requirements(sent.task).is_sync_start());
            shared.channels[core.channel_index].request_exit(must_run.map(|sent| sent.token));
        }
        if shared.env.rules().arrives(self.has_dispatched) {
            shared.env.sink().emit(|| Event::Arrive { thread: self.id });
            if shared.env.rules().leads(shared.barrier.arrive(), shared.machine().schedulers) {
                self.finalize_rings(shared);
            }
        }
        StepOutcome::Done
    }

    fn finalize_rings<E: Environment>(&self, shared: &Shared<E>) {
        let (thread, rings) = (self.id, &shared.storage.rings);
        let outcome =
            shared.barrier.decide_outcome(Outcome::Succeeded).err().unwrap_or(Outcome::Succeeded);
        // Reload the seal: a scheduler that elided had seen it, and its arrival published it. So
        // without a seal nothing was elided, and the orchestrator still owns the slots.
        let sealed = shared.seal.read();
        match shared.env.rules().finale(outcome) {
            Some(Finale::Close) => {
                shared.env.sink().emit(|| Event::Close { thread });
                sealed.into_iter().for_each(|sealed| rings.close_slots(sealed));
            }
            Some(Finale::Settle) => {
                shared.env.sink().emit(|| Event::Settle { thread });
                sealed.into_iter().for_each(|sealed| rings.settle_tasks(sealed));
            }
            None => {}
        }
        shared.record_exit();
    }
}
