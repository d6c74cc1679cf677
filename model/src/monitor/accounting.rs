//! Checks references and backlogs: `release-once`, `no-early-reuse` and `exact-on-error`.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;
use twinslot_trace::{SchedulerId, Submission, TaskId};

use super::{Layers, Result, Waivers, transition_if};
use crate::transition::{Transition, Transitions};

/// A task that is not yet consumed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct LiveTask {
    reference_count: usize,
    /// The producers that were live when it was submitted, until it is released.
    held_producers: SmallVec<[TaskId; 2]>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct RingAccounting {
    backlogs: Vec<BTreeSet<TaskId>>,
    /// Under a waiver, the tasks that were released before they completed.
    released_early: BTreeSet<TaskId>,
    /// The number of tasks elided and not settled.
    elided_count: usize,
    /// The ring size, if the recorded layers allow slot reuse to be checked.
    window: Option<u32>,
    live: BTreeMap<TaskId, LiveTask>,
    /// The tasks that each open scope holds, outermost first.
    scopes: Vec<Vec<TaskId>>,
    layers: Layers,
}

impl RingAccounting {
    pub fn new(scheduler_count: u32, window: Option<u32>, layers: Layers) -> Self {
        let backlogs = vec![BTreeSet::new(); scheduler_count as usize];
        let window = window.filter(|_| layers.graph && layers.release);
        Self { backlogs, window, layers, ..Self::default() }
    }

    pub fn checks_reuse(&self) -> bool {
        self.window.is_some()
    }

    pub fn observe_submit(&mut self, submission: &Submission, waivers: &mut Waivers) -> Result {
        let &Submission { task, ref deps, node_of, .. } = submission;
        // A node takes no slot and holds no reference.
        let (Some(window), None) = (self.window, node_of) else { return Ok(Transitions::empty()) };
        let reuses_slot = task.0 as u32 >= window;
        if reuses_slot {
            // The tail must have passed every task that is a window or more behind.
            let oldest = self.live.range(TaskId(task.0 >> 32 << 32)..).next();
            if let Some((live, _)) = oldest.filter(|(live, _)| live.0 <= task.0 - u64::from(window))
            {
                violate!(
                    waivers,
                    NoEarlyReuse,
                    "{task} needs the ring's tail past {live}, which is still referenced"
                );
            }
        }
        let mut held_producers = SmallVec::new();
        for producer in deps {
            if let Some(live) = self.live.get_mut(producer) {
                live.reference_count += 1;
                held_producers.push(*producer);
            }
        }
        let scope = self.scopes.last_mut().map(|held| held.push(task));
        let reference_count = 1 + usize::from(scope.is_some());
        self.live.insert(task, LiveTask { reference_count, held_producers });
        Ok(transition_if(reuses_slot, Transition::SlotReuse))
    }

    /// No slot is allocated after the seal, so references are no longer tracked.
    pub fn observe_seal(&mut self) {
        self.live.clear();
        self.scopes.iter_mut().for_each(Vec::clear);
    }

    pub fn begin_scope(&mut self) {
        self.scopes.push(Vec::new());
    }

    pub fn end_scope(&mut self, waivers: &mut Waivers) -> Result {
        let Some(held) = self.scopes.pop() else {
            violate!(waivers, NoEarlyReuse, "a scope ends, but none is open");
            return Ok(Transitions::empty());
        };
        held.iter().for_each(|&task| self.drop_reference(task));
        Ok(transition_if(!held.is_empty(), Transition::ScopeEnd))
    }

    /// Error 1 is valid only if a scope holds the slot that its ring's next task would take.
    pub fn check_scope_deadlock(
        &self,
        is_submitted: impl Fn(TaskId) -> bool,
        waivers: &mut Waivers,
    ) -> Result {
        check!(
            waivers,
            !self.layers.scopes || !self.scopes.is_empty(),
            HonestStatus,
            "error 1 is latched, but no scope is open"
        );
        if let Some(window) = self.window.filter(|_| self.layers.scopes) {
            let blocks_ring =
                |held: &TaskId| is_submitted(TaskId(held.0.wrapping_add(u64::from(window) - 1)));
            check!(
                waivers,
                self.scopes.iter().flatten().any(blocks_ring),
                HonestStatus,
                "error 1 is latched, but no open scope holds the oldest slot of a full ring"
            );
        }
        Ok(Transition::ScopeDeadlock.into())
    }

    fn drop_reference(&mut self, task: TaskId) {
        let Entry::Occupied(mut live) = self.live.entry(task) else {
            unreachable!("a task with a reference is live")
        };
        live.get_mut().reference_count -= 1;
        if live.get().reference_count == 0 {
            live.remove();
        }
    }

    pub fn observe_complete(&mut self, thread: SchedulerId, task: TaskId) {
        if self.released_early.remove(&task) {
            self.drop_held_references(task);
        } else if self.layers.release {
            self.backlogs[thread.0 as usize].insert(task);
        }
    }

    pub fn observe_release(
        &mut self,
        thread: SchedulerId,
        task: TaskId,
        is_complete: impl FnOnce() -> bool,
        waivers: &mut Waivers,
    ) -> Result<()> {
        if !self.backlogs[thread.0 as usize].remove(&task) {
            if !is_complete() {
                violate!(waivers, ReleaseOnce, "{thread} releases {task} before it has completed");
                self.released_early.insert(task);
                return Ok(());
            }
            let Some(other) = self.backlogs.iter().position(|backlog| backlog.contains(&task))
            else {
                violate!(
                    waivers,
                    ReleaseOnce,
                    "{thread} releases {task}, which was already released or elided"
                );
                return Ok(());
            };
            violate!(
                waivers,
                ReleaseOnce,
                "{thread} releases {task}, which scheduler {other} completed"
            );
            self.backlogs[other].remove(&task);
        }
        self.drop_held_references(task);
        Ok(())
    }

    /// Drops the references that a task holds, on its producers and on itself.
    fn drop_held_references(&mut self, task: TaskId) {
        let Some(live) = self.live.get_mut(&task) else { return };
        let producers = std::mem::take(&mut live.held_producers);
        producers.into_iter().chain([task]).for_each(|held| self.drop_reference(held));
    }

    /// Empties the backlog of `thread`, and returns whether it held any task.
    pub fn observe_elide(&mut self, thread: SchedulerId) -> bool {
        let task_count = std::mem::take(&mut self.backlogs[thread.0 as usize]).len();
        self.elided_count += task_count;
        task_count > 0
    }

    pub fn observe_settle(&mut self) -> Transitions {
        transition_if(std::mem::take(&mut self.elided_count) > 0, Transition::SettleElided)
    }

    /// Returns the lowest task id in the backlog of `thread`.
    pub fn find_backlog_task(&self, thread: SchedulerId) -> Option<TaskId> {
        self.backlogs[thread.0 as usize].first().copied()
    }

    pub fn backlog_len(&self, thread: SchedulerId) -> usize {
        self.backlogs.get(thread.0 as usize).map_or(0, BTreeSet::len)
    }

    pub fn check_all_released(&self, waivers: &mut Waivers) -> Result<()> {
        if let Some(task) = self.backlogs.iter().find_map(BTreeSet::first) {
            violate!(
                waivers,
                ExactOnError,
                "the run fails with {task} completed and still in a backlog"
            );
        }
        check!(
            waivers,
            self.elided_count == 0 || !self.layers.barrier,
            ExactOnError,
            "the run fails with {} of its completed tasks elided and never released: after an \
             error the leader must settle",
            self.elided_count
        );
        Ok(())
    }

    pub fn list_pending_steps(&self) -> impl Iterator<Item = String> {
        (0..).map(SchedulerId).zip(&self.backlogs).filter_map(|(thread, backlog)| {
            let task = backlog.first()?;
            Some(format!("{thread} must drain its backlog, which holds {task}"))
        })
    }
}
