//! Which transitions the sizes and settings of a scenario leave possible.
//!
//! The analysis over-approximates: a transition that it excludes occurs in no run of the
//! implementation, which a property test checks. A transition that it wrongly includes can make a
//! check vacuous, and never makes one pass.

use std::collections::HashMap;

use twinslot_model::Transition::*;
use twinslot_model::{Parts, Transition, Transitions, list_refusal_codes, select_ready_queue};
use twinslot_trace::{KernelBehavior, Machine, OnFull, Queue, Scenario, Task, Work};

use crate::generate::LAST_TOKEN;

/// Returns a superset of the transitions that runs of a valid `scenario` can take.
pub fn list_reachable_transitions(scenario: &Scenario) -> Transitions {
    if scenario.unbounded_workload.is_some() {
        return list_endless_transitions(scenario);
    }
    let Scenario { machine, external_faults, .. } = scenario;
    let submitted = SubmittedTasks::from_scenario(scenario);
    let tasks = submitted.tasks;
    let has_definition = tasks.iter().any(|task| !task.nodes.is_empty());
    let items: Vec<_> = tasks.iter().flat_map(list_kernel_items).collect();
    let works: Vec<_> = items.iter().map(|item| item.work).filter(needs_core).collect();
    let has_kernel = |kernel| items.iter().any(|it| it.kernel == kernel && needs_core(&it.work));

    // With one slot in one ring, a task is submitted only after the previous one is consumed.
    let live_task_count: usize =
        submitted.ring_sizes.iter().map(|&size| size.min(machine.window as usize)).sum();
    let tasks_overlap = live_task_count > 1;
    let has_edge = tasks.iter().any(|task| !task.deps.is_empty());
    let has_live_edge = has_edge && tasks_overlap || has_definition;
    let has_block_overlap = works.iter().any(|work| work.blocks > 1);
    let oversubscribes = (tasks_overlap || has_definition || has_block_overlap)
        && can_fill_scheduler(&works, machine);
    let uses_pending_slot = oversubscribes && machine.slots == 2 && !machine.serial;
    let can_fill_queue = (tasks_overlap || has_definition)
        && count_largest_queue(tasks) > machine.queue_slots as usize;
    let can_overflow = can_fill_queue && machine.on_full == OnFull::Fail;
    let dispatch_count: u64 = works.iter().map(|work| u64::from(work.blocks)).sum();

    let has_abnormal_kernel =
        has_kernel(KernelBehavior::Panics) || has_kernel(KernelBehavior::NeverReturns);
    let can_seal = submitted.stop.is_none();
    let has_outside_error =
        external_faults.may_cancel || external_faults.lost_write.is_some() || can_overflow;
    let can_fail_late = has_outside_error || has_kernel(KernelBehavior::Panics);
    let orchestrator_fails = submitted.stop.is_some_and(|stop| stop != EarlyStop::Blocked);
    let can_fail = can_fail_late || orchestrator_fails;
    // A kernel that panics on the only core leaves no dispatch behind, unless one is pending.
    let can_drop_dispatch = has_outside_error
        || orchestrator_fails
        || can_fail && (uses_pending_slot || machine.cores() > 1);
    let can_elide = can_seal && machine.release == twinslot_trace::Release::Elide;
    let reuses_slot = submitted.ring_sizes.iter().any(|&size| size > machine.window as usize);
    let has_wide_sync_start = works.iter().any(|work| work.sync_start && work.blocks > 1);

    let conditions: [(Transitions, bool); _] = [
        (Dispatch | CaseC | CaseD, !works.is_empty()),
        (CaseA | CaseB | CaseDWithPending, uses_pending_slot),
        (DroppedDispatch.into(), can_drop_dispatch && !works.is_empty()),
        (
            Kept.into(),
            has_edge && tasks_overlap
                || tasks.iter().flat_map(|task| &task.nodes).any(|node| !node.deps.is_empty()),
        ),
        (EarlyConsumer.into(), has_live_edge),
        (LateConsumer.into(), has_edge),
        (MixDispatch.into(), works.iter().any(|work| Parts::from_work(work).count() > 1)),
        (Requeue.into(), has_block_overlap && oversubscribes),
        (DummyCompletion.into(), items.iter().any(|it| Parts::from_work(&it.work).count() == 0)),
        (SkippedCompletion.into(), items.iter().any(|it| it.work.predicate == Some(false))),
        (Prepare | Launch, has_definition),
        (Reserve.into(), works.iter().any(|work| work.sync_start)),
        (
            SyncAcrossSchedulers.into(),
            has_wide_sync_start && oversubscribes && machine.clusters.min(machine.schedulers) > 1,
        ),
        (Refusal.into(), submitted.stop == Some(EarlyStop::Refusal)),
        (ScopeDeadlock.into(), submitted.stop == Some(EarlyStop::ScopeDeadlock)),
        (
            TokenWrap.into(),
            u64::from(machine.first_token) + dispatch_count > u64::from(LAST_TOKEN) + 1,
        ),
        (SlotReuse.into(), reuses_slot),
        (ScopeEnd.into(), tasks.iter().any(|task| task.scope_depth > 0)),
        (Spill.into(), can_fill_queue && machine.on_full == OnFull::Spill),
        (Overflow.into(), can_overflow),
        (DrainFull.into(), live_task_count >= machine.backlog as usize),
        (DrainIdle | DrainExit, !tasks.is_empty() && machine.backlog > 1),
        (Release.into(), !tasks.is_empty()),
        (Elide.into(), can_elide),
        (SettleElided.into(), can_elide && can_fail_late),
        (Close.into(), can_seal && !has_abnormal_kernel),
        (Settle | ErrorBeforeSeal, can_fail),
        (ErrorAfterSeal.into(), can_seal && can_fail_late),
    ];
    conditions.into_iter().filter(|&(_, holds)| holds).flat_map(|(set, _)| set).collect()
}

/// An endless scenario has no ending, and always has enough tasks to fill every core.
fn list_endless_transitions(Scenario { machine, tasks, .. }: &Scenario) -> Transitions {
    let mut reachable = Dispatch | CaseC | CaseD | TokenWrap | Reserve | MixDispatch;
    if machine.slots == 2 && !machine.serial {
        reachable |= Transition::CASES;
    }
    if machine.clusters.min(machine.schedulers) > 1 && tasks.iter().any(|it| it.work.blocks > 1) {
        reachable |= SyncAcrossSchedulers;
    }
    reachable
}

/// The tasks that the orchestrator submits before it seals or fails.
struct SubmittedTasks<'a> {
    tasks: &'a [Task],
    /// The number of those tasks in each ring.
    ring_sizes: Vec<usize>,
    /// Why the orchestrator cannot seal, if it cannot.
    stop: Option<EarlyStop>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum EarlyStop {
    OwnError,
    Refusal,
    ScopeDeadlock,
    /// It needs the slot of a task that never completes.
    Blocked,
}

/// What may keep the slot of a task from being reused.
#[derive(Clone, Copy)]
struct SlotHolder {
    /// The id of the task's innermost scope.
    scope: Option<usize>,
    never_completes: bool,
}

impl<'a> SubmittedTasks<'a> {
    fn from_scenario(Scenario { machine, tasks, external_faults, .. }: &'a Scenario) -> Self {
        let (mut open_scopes, mut scope_ids) = (Vec::new(), 0_usize..);
        let mut rings = vec![Vec::<SlotHolder>::new(); machine.rings as usize];
        let mut find_stop = |index: usize| {
            if external_faults.orchestrator_fails_after == Some(index as u32) {
                return Some(EarlyStop::OwnError);
            }
            let task = tasks.get(index)?;
            if list_refusal_codes(task, machine).next().is_some() {
                return Some(EarlyStop::Refusal);
            }
            let (end_count, begin_count) = task.count_scope_changes(open_scopes.len() as u8);
            open_scopes.truncate(open_scopes.len() - usize::from(end_count));
            open_scopes.extend(scope_ids.by_ref().take(begin_count.into()));
            let ring = &mut rings[usize::from(task.scope_depth).min(machine.rings as usize - 1)];
            match ring.len().checked_sub(machine.window as usize).map(|tail| ring[tail]) {
                Some(SlotHolder { scope: Some(scope), .. }) if open_scopes.contains(&scope) => {
                    return Some(EarlyStop::ScopeDeadlock);
                }
                Some(SlotHolder { never_completes: true, .. }) => return Some(EarlyStop::Blocked),
                _ => {}
            }
            let is_abnormal =
                |item: &Task| item.kernel != KernelBehavior::Returns && needs_core(&item.work);
            let never_completes = list_kernel_items(task).iter().any(is_abnormal);
            ring.push(SlotHolder { scope: open_scopes.last().copied(), never_completes });
            None
        };
        let stop = (0..=tasks.len()).find_map(&mut find_stop);
        let ring_sizes: Vec<_> = rings.iter().map(Vec::len).collect();
        Self { tasks: &tasks[..ring_sizes.iter().sum()], ring_sizes, stop }
    }
}

/// The nodes of `task` if it submits a Definition, and otherwise `task` itself.
fn list_kernel_items(task: &Task) -> &[Task] {
    if task.nodes.is_empty() { std::slice::from_ref(task) } else { &task.nodes }
}

fn needs_core(work: &Work) -> bool {
    work.predicate != Some(false) && Parts::from_work(work).count() > 0
}

/// Whether a scheduler can have a block of `works` to send and no idle core for it.
fn can_fill_scheduler(works: &[Work], machine: &Machine) -> bool {
    let cluster_count = u64::from((machine.clusters / machine.schedulers).max(1));
    let count_blocks = |is_selected: fn(Parts) -> bool| -> u64 {
        let selected = works.iter().filter(|work| is_selected(Parts::from_work(work)));
        selected.map(|work| u64::from(work.blocks)).sum()
    };
    if machine.serial {
        count_blocks(|_| true) > 1
    } else if count_blocks(|parts| parts.count() > 1) > 0 {
        count_blocks(|_| true) > cluster_count
    } else {
        count_blocks(|parts| parts.matrix > 0) > cluster_count
            || count_blocks(|parts| parts.vector > 0)
                > cluster_count * u64::from(machine.vector_cores)
    }
}

/// The largest number of `tasks` and their nodes that use one ready queue.
fn count_largest_queue(tasks: &[Task]) -> usize {
    let select_queue = |item: &Task| {
        if needs_core(&item.work) { select_ready_queue(&item.work) } else { Queue::Dummy }
    };
    let submissions = tasks.iter().filter(|task| !task.nodes.is_empty()).map(|_| Queue::Graph);
    let mut counts = HashMap::new();
    for queue in tasks.iter().flat_map(list_kernel_items).map(select_queue).chain(submissions) {
        *counts.entry(queue).or_insert(0) += 1;
    }
    counts.into_values().max().unwrap_or(0)
}
