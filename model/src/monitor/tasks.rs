//! Checks each task's lifecycle: `deps-first`, `run-once`, `complete-after-finish`,
//! `complete-once`, and for `right-core` the kind of core and the queue.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use rangemap::RangeInclusiveSet;
use smallvec::SmallVec;
use twinslot_trace::{Queue, StalledTask, Submission, TaskId};

use super::cores::CoreInfo;
use super::{Layers, Result, Waivers, transition_if};
use crate::routing::{Parts, select_ready_queue};
use crate::transition::{Transition, Transitions};

/// The attributes that a task's `submit` event declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct TaskSpec {
    /// Zero cores if the predicate is false.
    pub parts: Parts,
    pub block_count: u32,
    pub sync_start: bool,
    predicate: Option<bool>,
    queue: Queue,
    kernels: [i32; 3],
    producer_count: u32,
}

impl TaskSpec {
    fn from_submission(Submission { work, deps, .. }: &Submission) -> Self {
        let runs = work.predicate != Some(false);
        Self {
            parts: if runs { Parts::from_work(work) } else { Parts { matrix: 0, vector: 0 } },
            block_count: work.blocks,
            sync_start: work.sync_start,
            predicate: work.predicate,
            queue: if runs { select_ready_queue(work) } else { Queue::Dummy },
            kernels: work.kernel_ids(),
            producer_count: deps.len() as u32,
        }
    }

    pub fn part_count(self) -> u64 {
        u64::from(self.parts.count()) * u64::from(self.block_count)
    }
}

/// A block with some part dispatched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Block {
    cluster: u32,
    /// One bit for each core position in the cluster that has received a part.
    position_mask: u8,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct TaskRecord {
    /// Unknown without the graph layer.
    spec: Option<TaskSpec>,
    /// The producers, until the task starts.
    deps: SmallVec<[TaskId; 2]>,
    /// Block 0. It is separate so that a task of one block allocates nothing.
    first_block: Option<Block>,
    /// The other blocks, by index.
    later_blocks: BTreeMap<u32, Block>,
    dispatched_count: u64,
    finished_count: u64,
    /// It was pushed to `dummy`, so it must not be dispatched, whatever its submission declared.
    is_coreless: bool,
}

impl TaskRecord {
    fn part_count(&self) -> u64 {
        self.spec.map_or(self.dispatched_count, TaskSpec::part_count)
    }

    fn check_ready(
        &mut self,
        id: TaskId,
        completed: &RangeInclusiveSet<u64>,
        action: &str,
        waivers: &mut Waivers,
    ) -> Result<()> {
        match self.find_missing_producer(completed) {
            Some(producer) => violate!(
                waivers,
                DepsFirst,
                "{id} {action} before its producer, {producer}, has completed"
            ),
            None => self.deps.clear(),
        }
        Ok(())
    }

    fn find_missing_producer(&self, completed: &RangeInclusiveSet<u64>) -> Option<TaskId> {
        self.deps.iter().copied().find(|producer| !completed.contains(&producer.0))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct TaskMonitor {
    incomplete: BTreeMap<TaskId, TaskRecord>,
    /// Stored as intervals, so that memory grows with the live tasks and not with the run's length.
    completed: RangeInclusiveSet<u64>,
    /// Under a waiver, the tasks that completed before their submission.
    completed_unsubmitted: BTreeSet<TaskId>,
    pub has_sync_start: bool,
    /// The number of tasks that completed as skipped without a declared predicate.
    pub undeclared_skip_count: u64,
    layers: Layers,
}

impl TaskMonitor {
    pub fn new(layers: Layers) -> Self {
        Self { layers, ..Self::default() }
    }

    pub fn observe_submit(&mut self, submission: &Submission) -> Result {
        let &Submission { task: id, work, ref deps, .. } = submission;
        let is_new = if self.is_complete(id) {
            self.completed_unsubmitted.remove(&id)
        } else {
            // Under a waiver it may have started already, without a `spec`.
            let task = self.incomplete.entry(id).or_default();
            task.deps = SmallVec::from_slice(deps);
            task.spec.replace(TaskSpec::from_submission(submission)).is_none()
        };
        require!(is_new, RunOnce, "{id} is submitted a second time");
        self.has_sync_start |= work.sync_start;
        let met_count = deps.iter().filter(|&&producer| self.is_complete(producer)).count();
        Ok(transition_if(met_count < deps.len(), Transition::EarlyConsumer)
            | transition_if(met_count > 0, Transition::LateConsumer))
    }

    pub fn check_incomplete(&self, id: TaskId, action: &str, waivers: &mut Waivers) -> Result<()> {
        if self.incomplete.contains_key(&id) {
            return Ok(());
        }
        check_untracked(id, self.is_complete(id), self.layers, action, waivers)
    }

    fn get_ready_task(
        &mut self,
        id: TaskId,
        action: &str,
        waivers: &mut Waivers,
    ) -> Result<&mut TaskRecord> {
        let task = match self.incomplete.entry(id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                check_untracked(id, self.completed.contains(&id.0), self.layers, action, waivers)?;
                unknown.insert(TaskRecord::default())
            }
        };
        task.check_ready(id, &self.completed, action, waivers)?;
        Ok(task)
    }

    /// Checks a push. Only a ready task with a part left to dispatch may be queued.
    pub fn observe_route(&mut self, id: TaskId, queue: Queue, waivers: &mut Waivers) -> Result {
        let task = self.get_ready_task(id, "is queued", waivers)?;
        let has_started = task.dispatched_count > 0;
        let is_fully_dispatched =
            task.spec.is_some_and(|spec| task.dispatched_count == spec.part_count());
        task.is_coreless |= queue == Queue::Dummy;
        require!(
            !(has_started && (is_fully_dispatched || task.is_coreless)),
            RunOnce,
            "{id} is queued after it has been dispatched"
        );
        if let Some(TaskSpec { queue: ready_queue, predicate, .. }) = task.spec {
            // A predicate that the submission did not declare may evaluate to false.
            let may_be_skipped = task.is_coreless && predicate.is_none();
            let expected_queue = if may_be_skipped { Queue::Dummy } else { ready_queue };
            check!(
                waivers,
                queue == expected_queue,
                RightCore,
                "{id} is pushed to queue `{queue}`, expected `{expected_queue}`"
            );
        }
        Ok(transition_if(has_started, Transition::Requeue))
    }

    pub fn is_submitted(&self, id: TaskId) -> bool {
        self.incomplete.contains_key(&id) || self.is_complete(id)
    }

    pub fn observe_reserve(
        &mut self,
        id: TaskId,
        waivers: &mut Waivers,
    ) -> Result<Option<TaskSpec>> {
        let task = self.get_ready_task(id, "has a core reserved", waivers)?;
        check!(
            waivers,
            !task.is_coreless,
            SyncStartTogether,
            "{id} has a core reserved after a push to queue `dummy`"
        );
        check!(
            waivers,
            task.dispatched_count == 0,
            SyncStartTogether,
            "{id} has a core reserved after its first part was dispatched"
        );
        Ok(task.spec)
    }

    /// Checks a dispatch of block `index`. Returns the spec, and whether the part is its first.
    pub fn observe_dispatch(
        &mut self,
        id: TaskId,
        index: u32,
        target: CoreInfo,
        waivers: &mut Waivers,
    ) -> Result<(Option<TaskSpec>, bool)> {
        let CoreInfo { core, cluster, position, .. } = target;
        let task = self.get_ready_task(id, "is dispatched", waivers)?;
        require!(!task.is_coreless, RunOnce, "{id} is dispatched after a push to queue `dummy`");

        let new_block = Block { cluster, position_mask: 0 };
        let block = match index {
            0 => task.first_block.get_or_insert(new_block),
            _ => task.later_blocks.entry(index).or_insert(new_block),
        };
        let is_repeat = block.cluster == cluster && block.position_mask >> position & 1 == 1;
        require!(
            !is_repeat,
            RunOnce,
            "block {index} of {id} is dispatched to {core} a second time"
        );
        if let Some(TaskSpec { parts, block_count, .. }) = task.spec {
            require!(
                parts.count() > 0,
                RunOnce,
                "{id} is dispatched, but is a dummy or has a false predicate"
            );
            require!(
                index < block_count,
                RunOnce,
                "block {index} of {id} is dispatched, but its block count is {block_count}"
            );
            require!(
                block.position_mask.count_ones() < parts.count(),
                RunOnce,
                "block {index} of {id} is dispatched a second time"
            );
            let (kind, used_mask, needed_count) = match position {
                0 => ("matrix", block.position_mask & 1, parts.matrix),
                _ => ("vector", block.position_mask >> 1, parts.vector),
            };
            check!(
                waivers,
                used_mask.count_ones() < needed_count,
                RightCore,
                "{id} has no part left for {core}, a {kind} core"
            );
        }
        check!(
            waivers,
            block.cluster == cluster,
            RightCore,
            "block {index} of {id} began in cluster {}, but {core} is in cluster {cluster}",
            block.cluster
        );
        // Under a waiver, a part in another cluster takes the first free bit above the positions.
        let spare_bit = (block.position_mask | 0b111).trailing_ones().min(u8::BITS - 1);
        block.position_mask |= 1 << if block.cluster == cluster { position } else { spare_bit };
        if task.spec.is_some_and(|spec| block.position_mask.count_ones() == spec.parts.count()) {
            // Erase the placement of a fully dispatched block, so that more states merge.
            *block = Block { cluster: u32::MAX, position_mask: u8::MAX };
        }
        task.dispatched_count += 1;
        Ok((task.spec, task.dispatched_count == 1))
    }

    pub fn finish_part(&mut self, id: TaskId) {
        // Under a waiver, it may have completed with this part in flight.
        if let Some(task) = self.incomplete.get_mut(&id) {
            task.finished_count += 1;
        }
    }

    /// Checks a completion. Returns `None` if the task had already completed.
    pub fn observe_complete(
        &mut self,
        id: TaskId,
        skipped: bool,
        waivers: &mut Waivers,
    ) -> Result<Option<Transitions>> {
        let mut task = match self.incomplete.remove(&id) {
            Some(task) => task,
            None if self.is_complete(id) => {
                violate!(waivers, CompleteOnce, "{id} completes a second time");
                return Ok(None);
            }
            None => TaskRecord::default(),
        };
        if self.layers.graph && task.spec.is_none() {
            violate!(waivers, DepsFirst, "{id} completes before it is submitted");
            self.completed_unsubmitted.insert(id);
        }
        task.check_ready(id, &self.completed, "completes", waivers)?;
        let predicate = task.spec.and_then(|spec| spec.predicate);
        let is_skipped = predicate.map_or(skipped, |runs| !runs);
        if is_skipped {
            require!(
                task.dispatched_count == 0,
                RunOnce,
                "{id} was dispatched, but completes as skipped"
            );
            self.undeclared_skip_count += u64::from(predicate.is_none());
        } else {
            let (finished_count, part_count) = (task.finished_count, task.part_count());
            check!(
                waivers,
                finished_count == part_count,
                CompleteAfterFinish,
                "{id} completes when polls have shown {finished_count} of its {part_count} \
                 parts finished"
            );
        }
        self.completed.insert(id.0..=id.0);
        let is_dummy = !is_skipped && task.dispatched_count == 0;
        let skip = transition_if(is_skipped, Transition::SkippedCompletion);
        Ok(Some(skip | transition_if(is_dummy, Transition::DummyCompletion)))
    }

    pub fn is_complete(&self, id: TaskId) -> bool {
        self.completed.contains(&id.0)
    }

    pub fn find_incomplete(&self) -> Option<TaskId> {
        self.incomplete.keys().next().copied()
    }

    pub fn completed_count(&self) -> u64 {
        self.completed.iter().map(|range| range.end() - range.start() + 1).sum()
    }

    pub fn incomplete_count(&self) -> u64 {
        self.incomplete.len() as u64
    }

    /// Returns the submitted tasks that are ready and have a part left to dispatch.
    fn list_dispatchable(&self) -> impl Iterator<Item = (TaskId, &TaskRecord, TaskSpec)> {
        self.incomplete.iter().filter_map(|(&id, task)| {
            let spec = task.spec?;
            let is_ready = task.find_missing_producer(&self.completed).is_none();
            (is_ready && task.dispatched_count < spec.part_count()).then_some((id, task, spec))
        })
    }

    pub fn list_ready_sync_starts(&self) -> impl Iterator<Item = TaskId> {
        self.list_dispatchable().filter(|(.., spec)| spec.sync_start).map(|(id, ..)| id)
    }

    /// Returns the producer count of each ready task whose undeclared predicate may be running.
    pub fn list_predicate_candidates(&self) -> impl Iterator<Item = u32> {
        self.list_dispatchable()
            .filter(|(_, task, spec)| task.dispatched_count == 0 && spec.predicate.is_none())
            .map(|(.., spec)| spec.producer_count)
    }

    /// Returns whether an incomplete sync-start task needs over `cluster_count` whole clusters.
    pub fn has_oversized_sync_start(&self, cluster_count: u32) -> bool {
        self.incomplete.values().filter_map(|task| task.spec).any(|spec| {
            let blocks_per_cluster = spec.parts.count_blocks_per_cluster(Parts::WHOLE_CLUSTER);
            spec.sync_start
                && blocks_per_cluster.is_some_and(|n| spec.block_count > n * cluster_count)
        })
    }

    pub fn forget_task(&mut self, id: TaskId) {
        self.completed.remove(id.0..=id.0);
    }

    /// Without the `graph` layer, a task shows no producers and no kernels.
    pub fn list_stalled_tasks(&self) -> Vec<StalledTask> {
        let to_stalled = |(&id, task): (&TaskId, &TaskRecord)| StalledTask {
            id,
            producers: task.spec.map_or(0, |spec| spec.producer_count),
            missing: task.deps.iter().filter(|&&dep| !self.is_complete(dep)).count() as u32,
            kernels: task.spec.map_or([-1; 3], |spec| spec.kernels),
            name: None,
        };
        self.incomplete.iter().map(to_stalled).collect()
    }

    /// No step is pending for a node for which `is_unlaunched` returns `true`.
    pub fn list_pending_steps(
        &self,
        is_unlaunched: impl Fn(TaskId) -> bool,
    ) -> impl Iterator<Item = String> {
        self.incomplete.iter().filter_map(move |(id, task)| {
            match task.find_missing_producer(&self.completed) {
                Some(producer) if producer == *id => Some(format!("{id} depends on itself")),
                Some(producer) if self.incomplete.contains_key(&producer) => None,
                Some(producer) => {
                    Some(format!("the orchestrator must submit {producer}, a producer of {id}"))
                }
                None if is_unlaunched(*id) => None,
                None if task.is_coreless => Some(format!("a scheduler must complete {id}")),
                None if task.dispatched_count == 0 && task.spec.is_none()
                    || task.dispatched_count < task.part_count() =>
                {
                    Some(format!("a scheduler must dispatch {id}, which is ready"))
                }
                None if task.finished_count == task.dispatched_count => {
                    Some(format!("a scheduler must complete {id}"))
                }
                None => None,
            }
        })
    }
}

/// Checks `action` on a task that is not in the incomplete set: complete, or never submitted.
fn check_untracked(
    id: TaskId,
    is_complete: bool,
    layers: Layers,
    action: &str,
    waivers: &mut Waivers,
) -> Result<()> {
    require!(!is_complete, RunOnce, "{id} {action} after it has completed");
    check!(waivers, !layers.graph, DepsFirst, "{id} {action} before it is submitted");
    Ok(())
}
