//! Checks the handshake: `dispatch-after-ack`, `fresh-token`, `payload-intact`, `cond-coherent`,
//! and for `right-core` the ownership of cores.

use std::collections::{BTreeMap, VecDeque};

use twinslot_trace::{BusyCore, Cond, CoreId, SchedulerId, TaskId, Token};

use super::{Layers, Result, Waivers, transition_if};
use crate::transition::{Transition, Transitions};

const FIRST_RESERVED_TOKEN: u32 = 0x7FFF_FFF0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct DispatchRecord {
    token: Token,
    task: TaskId,
    /// The last value that the core wrote to `COND` for this token.
    written: Option<Cond>,
}

/// Reading a token implies that all earlier dispatches have finished, so two records suffice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct CoreRecord {
    /// The dispatch whose token the last poll read, and the value that it read.
    seen: Option<(DispatchRecord, Cond)>,
    /// A dispatch whose token no poll has read yet.
    unseen: Option<DispatchRecord>,
}

impl CoreRecord {
    /// Returns the dispatch whose ack was polled and whose fin was not.
    fn find_running(&self) -> Option<DispatchRecord> {
        self.seen.and_then(|(dispatch, polled)| (polled == Cond::Ack).then_some(dispatch))
    }

    /// Returns the running slot and then the pending one, as of the last poll.
    fn list_slots(&self) -> impl Iterator<Item = DispatchRecord> {
        self.find_running().into_iter().chain(self.unseen)
    }
}

/// A core's location, and whether it is idle.
#[derive(Clone, Copy)]
pub(super) struct CoreInfo {
    pub core: CoreId,
    pub cluster: u32,
    /// 0 for the matrix core, 1 and 2 for the vector cores.
    pub position: u32,
    /// Whether both its slots are empty.
    pub is_idle: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct CoreMonitor {
    cores: Vec<CoreRecord>,
    /// Under a waiver, the dispatches to each core after its unseen one, oldest first.
    excess: BTreeMap<CoreId, VecDeque<DispatchRecord>>,
    pub scheduler_count: u32,
    layers: Layers,
}

impl CoreMonitor {
    pub fn new(cluster_count: u32, scheduler_count: u32, layers: Layers) -> Self {
        let cores = vec![CoreRecord::default(); 3 * cluster_count as usize];
        Self { cores, excess: BTreeMap::new(), scheduler_count, layers }
    }

    fn get_core_mut(&mut self, core: CoreId) -> Result<&mut CoreRecord> {
        let core_count = self.cores.len();
        match self.cores.get_mut(core.0 as usize) {
            Some(core) => Ok(core),
            None => reject!(RightCore, "there is no {core} on a machine of {core_count} cores"),
        }
    }

    /// Returns the dispatches whose fin the core has not written, oldest first.
    fn list_unfinished(&mut self, id: CoreId) -> Result<impl Iterator<Item = &mut DispatchRecord>> {
        self.get_core_mut(id)?;
        let CoreRecord { seen, unseen } = &mut self.cores[id.0 as usize];
        let seen = seen.as_mut().map(|(record, _)| record);
        let excess = self.excess.get_mut(&id).into_iter().flatten();
        let dispatches = seen.into_iter().chain(unseen).chain(excess);
        Ok(dispatches.filter(|record| record.written != Some(Cond::Fin)))
    }

    fn locate_core(&self, core: CoreId) -> (u32, u32) {
        match core.0.checked_sub(self.cluster_count()) {
            None => (core.0, 0),
            Some(vector) => (vector / 2, 1 + vector % 2),
        }
    }

    fn get_owner(&self, core: CoreId) -> SchedulerId {
        SchedulerId(self.locate_core(core).0 % self.scheduler_count)
    }

    /// Checks that `core` exists and belongs to `thread`.
    pub fn check_access(
        &mut self,
        thread: SchedulerId,
        core: CoreId,
        waivers: &mut Waivers,
    ) -> Result<CoreInfo> {
        let state = *self.get_core_mut(core)?;
        let owner = self.get_owner(core);
        check!(
            waivers,
            thread == owner,
            RightCore,
            "{thread} accesses {core}, which belongs to {owner}"
        );
        let (cluster, position) = self.locate_core(core);
        Ok(CoreInfo { core, cluster, position, is_idle: state.list_slots().next().is_none() })
    }

    pub fn observe_dispatch(
        &mut self,
        id: CoreId,
        token: Token,
        task: TaskId,
        waivers: &mut Waivers,
    ) -> Result {
        // Without the `cores` layer, the core may have written the ack or the fin at any time.
        let written = (!self.layers.cores).then_some(Cond::Fin);
        let core = *self.get_core_mut(id)?;
        let last_excess = self.excess.get(&id).and_then(VecDeque::back).copied();
        let last_unseen = last_excess.or(core.unseen);
        let previous =
            last_unseen.or(core.seen.map(|(record, _)| record)).map(|record| record.token);
        if let Some(DispatchRecord { token: unseen, task: overwritten, .. }) = last_unseen {
            violate!(
                waivers,
                DispatchAfterAck,
                "{task} is dispatched to {id} before any poll has read {unseen}, so the payload of \
                 {overwritten} may be overwritten before the core copies it"
            );
        }
        check!(
            waivers,
            token.0 < FIRST_RESERVED_TOKEN,
            FreshToken,
            "{token} ({:#X}) is a reserved value",
            token.0
        );
        check!(
            waivers,
            previous != Some(token),
            FreshToken,
            "{id} receives {token} twice in a row, so it cannot detect the second dispatch"
        );
        let dispatch = DispatchRecord { token, task, written };
        match core.unseen {
            None => self.get_core_mut(id)?.unseen = Some(dispatch),
            Some(_) => self.excess.entry(id).or_default().push_back(dispatch),
        }
        Ok(transition_if(previous > Some(token), Transition::TokenWrap) | Transition::Dispatch)
    }

    pub fn observe_ack(
        &mut self,
        id: CoreId,
        token: Token,
        task: TaskId,
        waivers: &mut Waivers,
    ) -> Result<()> {
        match self.list_unfinished(id)?.next().copied() {
            None => violate!(
                waivers,
                PayloadIntact,
                "{id} writes the ack of {token} with no dispatch outstanding"
            ),
            Some(DispatchRecord { token: expected_token, task: expected_task, written }) => {
                check!(
                    waivers,
                    written.is_none(),
                    PayloadIntact,
                    "{id} writes the ack of {token} before the fin of {expected_token}"
                );
                check!(
                    waivers,
                    token == expected_token,
                    PayloadIntact,
                    "{id} writes the ack of {token}, expected {expected_token}"
                );
                check!(
                    waivers,
                    task == expected_task,
                    PayloadIntact,
                    "{id} runs {task}, but {token} was dispatched with {expected_task}"
                );
            }
        }
        self.record_write(id, token, Cond::Ack)
    }

    pub fn observe_fin(&mut self, id: CoreId, token: Token, waivers: &mut Waivers) -> Result<()> {
        let oldest = self.list_unfinished(id)?.next().map(|record| (record.token, record.written));
        check!(
            waivers,
            oldest == Some((token, Some(Cond::Ack))),
            PayloadIntact,
            "{id} writes the fin of {token}, which is not its running dispatch"
        );
        self.record_write(id, token, Cond::Fin)
    }

    fn record_write(&mut self, id: CoreId, token: Token, cond: Cond) -> Result<()> {
        if let Some(dispatch) = self.list_unfinished(id)?.find(|record| record.token == token) {
            dispatch.written = Some(cond);
        }
        Ok(())
    }

    /// Checks a poll and returns its case. Calls `on_finish` with the task of each finished part.
    pub fn observe_poll(
        &mut self,
        id: CoreId,
        token: Token,
        cond: Cond,
        mut on_finish: impl FnMut(TaskId),
        waivers: &mut Waivers,
    ) -> Result {
        for _ in 0..self.count_skipped(id, token) {
            let core = self.get_core_mut(id)?;
            core.find_running().inspect(|running| on_finish(running.task));
            core.seen = core.unseen.map(|dispatch| (dispatch, Cond::Ack));
            self.advance_unseen(id);
        }
        let core = self.get_core_mut(id)?;
        let running = core.find_running();
        // Under a waiver two dispatches may share a token. The core's writes distinguish them.
        let matches_seen = |unseen: DispatchRecord| {
            Some(cond) > unseen.written
                && core.seen.is_some_and(|(record, _)| record.token == token)
        };
        let (dispatch, is_new) = match (core.seen, core.unseen) {
            (_, Some(dispatch)) if dispatch.token == token && !matches_seen(dispatch) => {
                (dispatch, true)
            }
            (Some((dispatch, polled)), _) if dispatch.token == token => {
                check!(
                    waivers,
                    cond >= polled,
                    CondCoherent,
                    "a poll of {id} reads the ack of {token} after its fin"
                );
                (dispatch, false)
            }
            // The register may still hold anything from before the run.
            (None, _) => return Ok(Transitions::empty()),
            (Some((last, _)), _) => {
                violate!(
                    waivers,
                    CondCoherent,
                    "a poll of {id} reads {token}, expected {} or a later dispatch",
                    last.token
                );
                return Ok(Transitions::empty());
            }
        };
        check!(
            waivers,
            Some(cond) <= dispatch.written,
            CondCoherent,
            "a poll of {id} reads the {cond} of {token}, which the core has not written"
        );

        let (case, finished) = match (is_new, running, cond) {
            (true, Some(running), Cond::Fin) => {
                (Transition::CaseA, [Some(running.task), Some(dispatch.task)])
            }
            (true, Some(running), Cond::Ack) => (Transition::CaseB, [Some(running.task), None]),
            (false, None, _) => return Ok(Transitions::empty()),
            (_, _, Cond::Ack) => (Transition::CaseC, [None, None]),
            (false, _, Cond::Fin) if core.unseen.is_some() => {
                (Transition::CaseDWithPending, [Some(dispatch.task), None])
            }
            (_, _, Cond::Fin) => (Transition::CaseD, [Some(dispatch.task), None]),
        };
        core.seen = Some((dispatch, cond));
        if is_new {
            self.advance_unseen(id);
        }
        finished.into_iter().flatten().for_each(on_finish);
        Ok(case.into())
    }

    /// Returns the number of unseen dispatches before the one with `token`: 0 without a waiver.
    fn count_skipped(&self, id: CoreId, token: Token) -> usize {
        let Some(excess) = self.excess.get(&id) else { return 0 };
        let unseen = self.cores[id.0 as usize].unseen;
        unseen.iter().chain(excess).position(|record| record.token == token).unwrap_or(0)
    }

    /// Replaces the unseen dispatch, whose token has been read, with the next one, if any.
    fn advance_unseen(&mut self, id: CoreId) {
        self.cores[id.0 as usize].unseen = self.excess.get_mut(&id).and_then(VecDeque::pop_front);
    }

    pub fn detect_dropped_dispatch(&self) -> Transitions {
        let is_unacknowledged =
            |core: &CoreRecord| core.unseen.is_some_and(|record| record.written.is_none());
        transition_if(self.cores.iter().any(is_unacknowledged), Transition::DroppedDispatch)
    }

    /// Returns the tasks whose kernels may be running. Without the `cores` layer, that is every
    /// dispatch that no poll has shown finished.
    pub fn list_running_tasks(&self) -> impl Iterator<Item = TaskId> {
        let in_slots = self.cores.iter().flat_map(CoreRecord::list_slots);
        in_slots
            .chain(self.excess.values().flatten().copied())
            .filter(|dispatch| !self.layers.cores || dispatch.written == Some(Cond::Ack))
            .map(|record| record.task)
    }

    pub fn awaits_token(&self, id: CoreId) -> bool {
        self.cores.get(id.0 as usize).is_some_and(|core| core.unseen.is_some())
    }

    /// Without the `cores` layer, `COND` is the value that the last poll read.
    pub fn find_busy_core(&self, id: CoreId) -> Option<BusyCore> {
        let core = self.cores.get(id.0 as usize)?;
        let mut slots = core.list_slots().map(|record| (record.task, record.token));
        let written = |dispatch: DispatchRecord| Some((dispatch.token, dispatch.written?));
        let cond = if self.layers.cores {
            core.unseen.and_then(written).or_else(|| written(core.seen?.0))
        } else {
            core.seen.map(|(dispatch, polled)| (dispatch.token, polled))
        };
        Some(BusyCore { id, running: slots.next()?, pending: slots.next(), cond })
    }

    pub fn cluster_count(&self) -> u32 {
        self.cores.len() as u32 / 3
    }

    pub fn list_pending_steps(&self) -> impl Iterator<Item = String> {
        (0..).map(CoreId).zip(&self.cores).filter_map(|(id, core)| {
            let DispatchRecord { token, task, written } = core.list_slots().next()?;
            let owner = self.get_owner(id);
            Some(match written {
                _ if !self.layers.cores => {
                    format!("{id} must write the fin of {token} ({task}), or {owner} must poll it")
                }
                None => format!("{id} must write the ack of {token} ({task})"),
                Some(Cond::Ack) => format!("{id} must write the fin of {token} ({task})"),
                Some(Cond::Fin) => {
                    format!("{owner} must poll {id}, which has finished {task}")
                }
            })
        })
    }
}
