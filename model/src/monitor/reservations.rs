//! Checks the cores reserved for sync-start tasks: `sync-start-together`.

use std::collections::BTreeMap;

use twinslot_trace::{CoreId, TaskId};

use super::cores::CoreInfo;
use super::tasks::TaskSpec;
use super::{Layers, Result, Waivers, transition_if};
use crate::transition::Transition;

/// The totals reserved for one task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct ReservationCounts {
    core_count: u64,
    /// The number of blocks that those cores belong to.
    block_count: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct ReservationMonitor {
    /// The task that holds each (cluster, position), from the reservation until the dispatch.
    reserved: BTreeMap<(u32, u32), TaskId>,
    /// Kept from a task's first reservation until it completes.
    counts_by_task: BTreeMap<TaskId, ReservationCounts>,
    scheduler_count: u32,
    layers: Layers,
}

impl ReservationMonitor {
    pub fn new(scheduler_count: u32, layers: Layers) -> Self {
        Self { reserved: BTreeMap::new(), counts_by_task: BTreeMap::new(), scheduler_count, layers }
    }

    pub fn contains(&self, task: TaskId) -> bool {
        self.counts_by_task.contains_key(&task)
    }

    /// Checks a reservation. `spec` is `None` if the task's submission is not in the trace.
    pub fn observe_reserve(
        &mut self,
        task: TaskId,
        target: CoreInfo,
        spec: Option<TaskSpec>,
        waivers: &mut Waivers,
    ) -> Result {
        let CoreInfo { core, cluster, position, is_idle } = target;
        check!(
            waivers,
            is_idle,
            SyncStartTogether,
            "{core} is reserved for {task} while it is not idle"
        );
        if let Some(holder) = self.reserved.insert((cluster, position), task) {
            violate!(
                waivers,
                SyncStartTogether,
                "{core} is reserved for {task} while reserved for {holder}"
            );
        }
        let counts = self.counts_by_task.entry(task).or_default();
        counts.core_count += 1;
        let Some(spec) = spec else { return Ok(Transition::Reserve.into()) };
        check!(
            waivers,
            spec.sync_start,
            SyncStartTogether,
            "{core} is reserved for {task}, which is not sync-start"
        );

        let count_held =
            |position| u32::from(self.reserved.get(&(cluster, position)) == Some(&task));
        // A cluster has room for only one block of several parts.
        let (matrix, vector) = match spec.parts.count() {
            1 => (u32::from(position == 0), u32::from(position > 0)),
            _ => (count_held(0), count_held(1) + count_held(2)),
        };
        counts.block_count += u32::from(matrix + vector == 1);
        check!(
            waivers,
            matrix <= spec.parts.matrix && vector <= spec.parts.vector,
            SyncStartTogether,
            "{core} is reserved for {task}, which has no part for it"
        );
        check!(
            waivers,
            counts.block_count <= spec.block_count,
            SyncStartTogether,
            "{core} is reserved for {task}, whose {} blocks already have other cores",
            spec.block_count
        );
        let spans_schedulers =
            counts.core_count == spec.part_count() && self.spans_schedulers(task);
        Ok(transition_if(spans_schedulers, Transition::SyncAcrossSchedulers) | Transition::Reserve)
    }

    fn spans_schedulers(&self, task: TaskId) -> bool {
        let held_cores = self.reserved.iter().filter(|&(_, &holder)| holder == task);
        let mut owners = held_cores.map(|(&(cluster, _), _)| cluster % self.scheduler_count);
        let first = owners.next();
        owners.any(|owner| Some(owner) != first)
    }

    pub fn observe_dispatch(
        &mut self,
        task: TaskId,
        target: CoreInfo,
        spec: Option<TaskSpec>,
        waivers: &mut Waivers,
    ) -> Result<()> {
        let CoreInfo { core, cluster, position, is_idle } = target;
        let sync_start = spec.is_some_and(|spec| spec.sync_start);
        check!(
            waivers,
            !sync_start || is_idle,
            SyncStartTogether,
            "sync-start {task} is dispatched to {core}, which is not idle"
        );
        match self.reserved.remove(&(cluster, position)) {
            Some(holder) if holder == task => self.check_all_reserved(task, core, spec, waivers)?,
            Some(holder) => violate!(
                waivers,
                SyncStartTogether,
                "{task} is dispatched to {core}, which is reserved for {holder}"
            ),
            None => check!(
                waivers,
                !(self.layers.sync && (sync_start || self.contains(task))),
                SyncStartTogether,
                "sync-start {task} is dispatched to {core}, which is not reserved for it"
            ),
        }
        Ok(())
    }

    fn check_all_reserved(
        &self,
        task: TaskId,
        core: CoreId,
        spec: Option<TaskSpec>,
        waivers: &mut Waivers,
    ) -> Result<()> {
        let counts = self.counts_by_task[&task];
        let part_count = spec.map_or(counts.core_count, TaskSpec::part_count);
        check!(
            waivers,
            counts.core_count == part_count,
            SyncStartTogether,
            "{task} is dispatched to {core} when {} of its {part_count} cores are reserved",
            counts.core_count
        );
        Ok(())
    }

    pub fn observe_complete(&mut self, task: TaskId, waivers: &mut Waivers) -> Result<()> {
        let is_holding = self.counts_by_task.remove(&task).is_some()
            && self.reserved.values().any(|&t| t == task);
        if is_holding {
            violate!(waivers, SyncStartTogether, "{task} completes with a core reserved for it");
            self.reserved.retain(|_, holder| *holder != task);
        }
        Ok(())
    }
}
