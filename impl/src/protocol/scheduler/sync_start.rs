//! A scheduler's side of gang scheduling, which starts all parts of a sync-start task together.
//!
//! While a task gathers cores, no other task is sent to the kinds of core that it needs. They all
//! become idle eventually, so it cannot starve, however much other work there is.

use twinslot_types::{Event, Queue};

use super::{AdmissionMode, Scheduler, iter_set_bits};
use crate::protocol::gang::GangState::{Abandoned, Gathering, Opening, Vacant};
use crate::protocol::gang::{GangRequest, GangState};
use crate::protocol::ready::QueueSet;
use crate::protocol::{Environment, Rules, Shared, Sink, Site, Task};

const QUEUES: [Queue; 3] = [Queue::SyncMix, Queue::SyncAic, Queue::SyncAiv];

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Claims {
    /// The task for which this scheduler has reserved cores, and their mask.
    held: Option<(Task, u128)>,
    /// The mask of the cores that accept no other task.
    pub blocked_cores: u128,
    /// The index in `QUEUES` to try first. It rotates, so that no queue starves another.
    first_queue: usize,
}

impl Claims {
    pub fn is_empty(&self) -> bool {
        self.held.is_none()
    }
}

impl Scheduler {
    #[inline(never)]
    pub(super) fn gather_gang<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        queues: QueueSet,
        mode: AdmissionMode,
    ) -> bool {
        let mut state = shared.gang.load_state();
        let mut progressed = false;
        loop {
            progressed |= self.start_if_gathered(shared, state);
            let attempt = match state {
                _ if mode == AdmissionMode::Closed => None,
                Vacant if !progressed => self.open_gang(shared, queues),
                Vacant | Opening | Abandoned(_) => None,
                Gathering(request) => self.claim_cores(shared, request),
            };
            let Some(result) = attempt else { break };
            progressed |= result.is_ok();
            state = result.unwrap_or_else(|newer| newer);
        }
        let blocked_cores = match state {
            Vacant | Opening => 0,
            Gathering(request) => self.cores.select_kinds(request.parts),
            Abandoned(_) => u128::MAX,
        };
        std::mem::replace(&mut self.claims.blocked_cores, blocked_cores) != blocked_cores
            || progressed
    }

    /// Before exiting a failed run, abandons the task that it has claimed for, or starts its parts.
    pub(super) fn resolve_claims<E: Environment>(&mut self, shared: &Shared<E>) {
        let Some((task, _)) = self.claims.held else { return };
        let mut state = shared.gang.load_state();
        while matches!(state, Gathering(request) if request.task == task) {
            let abandoned = Abandoned(task);
            let result = shared.gang.try_change(Site::GangAbandon, state, abandoned);
            state = result.err().unwrap_or(abandoned);
        }
        self.start_if_gathered(shared, state);
    }

    fn start_if_gathered<E: Environment>(&mut self, shared: &Shared<E>, state: GangState) -> bool {
        let Some((_, mask)) = self.claims.held.take_if(|(task, _)| Some(*task) != state.task())
        else {
            return false;
        };
        for index in iter_set_bits(mask) {
            let (task, block) = self.cores.states()[index].claim().expect("the core is reserved");
            self.send_part(shared, index, task, block);
            self.cores.states()[index].set_claim(None);
        }
        true
    }

    /// Starts gathering for the next task, if any. The word is acquired before the pop, so no
    /// scheduler holds a task that cannot gather. Returns the new state, or the conflicting one as
    /// the error.
    fn open_gang<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        queues: QueueSet,
    ) -> Option<Result<GangState, GangState>> {
        let mut indices =
            (0..QUEUES.len()).map(|offset| (self.claims.first_queue + offset) % QUEUES.len());
        let index = indices.find(|&index| {
            queues.contains(QUEUES[index]) && shared.has_entry(&mut self.cursors, QUEUES[index])
        })?;
        Some(shared.gang.try_change(Site::GangOpen, Vacant, Opening).map(|()| {
            self.claims.first_queue = (index + 1) % QUEUES.len();
            let state = shared.pop_task(&mut self.cursors, QUEUES[index]).map_or(Vacant, |task| {
                let requirements = shared.requirements(task);
                let (parts, missing_count) = (requirements.parts(), requirements.block_count());
                Gathering(GangRequest { task, parts, missing_count })
            });
            shared.gang.announce_state(state);
            state
        }))
    }

    /// Claims as many whole blocks as it has idle cores for, if any. Returns as `open_gang` does.
    fn claim_cores<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        request: GangRequest,
    ) -> Option<Result<GangState, GangState>> {
        let held = self.claims.held.map_or(0, |(_, mask)| mask);
        let mut free = iter_set_bits(self.cores.open & !held)
            .filter(|&index| shared.env.rules().may_reserve(self.cores.states()[index].slots()))
            .fold(0, |free, index| free | 1 << index);
        let mut assignments = Vec::new();
        let mut missing_count = request.missing_count;
        while missing_count > 0
            && let Some(mask) = self.cores.find_block(request.parts, free)
        {
            (missing_count, free) = (missing_count - 1, free & !mask);
            assignments.extend(iter_set_bits(mask).map(|index| (index, missing_count)));
        }
        if assignments.is_empty() {
            return None;
        }

        // Other schedulers may start their parts once the claim succeeds, so reserve the log first.
        let positions: Vec<_> = assignments.iter().map(|_| shared.env.sink().reserve()).collect();
        let next = if missing_count == 0 {
            Vacant
        } else {
            Gathering(GangRequest { missing_count, ..request })
        };
        Some(shared.gang.try_change(Site::GangClaim, Gathering(request), next).map(|()| {
            for (position, (index, block)) in positions.into_iter().zip(assignments) {
                let (core_state, task) = (&self.cores.states()[index], request.task);
                let core = shared.channels[core_state.channel_index].core;
                let event = || Event::Reserve { thread: self.id, core, task: task.into() };
                shared.env.sink().fill(position, event);
                core_state.set_claim(Some((task, block)));
                self.claims.held.get_or_insert((task, 0)).1 |= 1 << index;
            }
            next
        }))
    }
}
