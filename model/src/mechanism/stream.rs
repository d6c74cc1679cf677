//! One sync-start task that competes with an unbounded stream of ordinary tasks.

use twinslot_trace::{Event, Header, Layer, Machine, SchedulerId, Shape, Submission, TaskId, Work};

use super::core_allocator::{CoreAllocator, create_cores};
use super::core_state::CoreState;
use super::gang::{GangOp, GangReservation};
use super::{Action, ActionList, GangRequest, Mechanism, Rules};
use crate::routing::Parts;

/// Schedulers that dispatch ordinary tasks whenever the rules allow, while a sync-start task is
/// submitted at any moment. Only that task's completion counts as progress, so exhausting the
/// states proves that no stream of tasks can starve it.
#[derive(Clone, Copy)]
pub struct Stream<'a> {
    /// Only the topology and the per-core settings are used.
    machine: Machine,
    work: Work,
    rules: &'a dyn Rules,
}

/// The state of a [`Stream`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StreamState {
    cores: Vec<CoreState>,
    gang: GangReservation,
    stage: SyncTaskStage,
    finished_part_count: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum SyncTaskStage {
    Unsubmitted,
    Queued,
    Taken,
    Completed,
}

const SYNC_TASK: TaskId = TaskId(0);
/// The shortest token cycle for which the handshake holds. The id of an ordinary task is derived
/// from its core and token.
const TOKEN_COUNT: u32 = 2;

// A real scheduler's loop visits each of its cores and the gang word, so each of those is a
// separate agent for fairness. The order is: the orchestrator, two per core, one per scheduler.
const ORCHESTRATOR: usize = 0;
const FIRST_CORE_AGENT: usize = 1;

impl<'a> Stream<'a> {
    /// Models `work` as a sync-start task on `machine`. Returns `None` if that needs more agents
    /// than the search supports. Work that does not fit the machine starves.
    pub fn new(machine: Machine, work: Work, rules: &'a dyn Rules) -> Option<Self> {
        let agent_count = FIRST_CORE_AGENT + (2 * machine.cores() + machine.schedulers) as usize;
        (agent_count <= twinslot_explore::AGENTS_MAX).then_some(Self {
            machine: Machine { first_token: 0, ..machine },
            work: Work { sync_start: true, predicate: None, ..work },
            rules,
        })
    }

    fn add_scheduler_actions(&self, thread: SchedulerId, actions: &mut ActionList<StreamState>) {
        let StreamState { cores, gang, stage, .. } = actions.state;
        let agent = FIRST_CORE_AGENT + 2 * cores.len() + thread.0 as usize;
        let allocator = CoreAllocator { machine: &self.machine, rules: self.rules, cores, thread };
        let request = GangRequest::new(SYNC_TASK, &self.work);
        let queued = Vec::from_iter((*stage == SyncTaskStage::Queued).then_some(request));
        let mut ops = gang.list_forced_ops(allocator, &queued);
        if ops.is_empty() {
            ops = gang.list_optional_ops(allocator, &queued);
        }
        // Sync-start has priority, so no ordinary task is dispatched while a claim is possible.
        if !ops.iter().any(|op| matches!(op, GangOp::Claim(..))) {
            self.add_ordinary_actions(agent, allocator, actions);
        }
        for op in ops {
            actions.add(agent, op.is_fair(), |state, events| {
                if let GangOp::Announce(Some(_)) = op {
                    state.stage = SyncTaskStage::Taken;
                }
                state.gang.apply_op(op, thread, &mut state.cores, self.rules, events);
            });
        }
    }

    fn add_ordinary_actions(
        &self,
        agent: usize,
        allocator: CoreAllocator,
        actions: &mut ActionList<StreamState>,
    ) {
        for work in [Shape::Aic, Shape::Aiv].map(Work::of) {
            let placements = actions.state.gang.list_placements(allocator, Parts::from_work(&work));
            for index in placements.into_iter().flatten() {
                actions.add(agent, false, |state, events| {
                    let core = &mut state.cores[index];
                    let task = TaskId((1 + index as u32 * TOKEN_COUNT + core.counter.0).into());
                    events.push(build_submit_event(task, work));
                    events.push(core.dispatch_part(task, 0, self.rules));
                });
            }
        }
    }

    fn add_core_actions(&self, index: usize, actions: &mut ActionList<StreamState>) {
        let poll_agent = FIRST_CORE_AGENT + 2 * index;
        let core = &actions.state.cores[index];
        let part_count = Parts::from_work(&self.work).count() * self.work.blocks;
        for age in core.list_poll_ages() {
            actions.add(poll_agent, age == 0, |state, events| {
                for (task, _) in state.cores[index].poll_cond(age, self.rules, events) {
                    if task == SYNC_TASK {
                        state.finished_part_count += 1;
                        if state.finished_part_count < part_count {
                            continue;
                        }
                        state.stage = SyncTaskStage::Completed;
                    }
                    events.push(Event::Complete { thread: core.thread, task, skipped: false });
                }
            });
        }
        for age in core.list_core_ages() {
            actions.add(poll_agent + 1, age == 0, |state, events| {
                state.cores[index].step_core(age, self.rules, events)
            });
        }
    }
}

fn build_submit_event(task: TaskId, work: Work) -> Event {
    Event::Submit(Submission { work, ..Submission::new(task, Vec::new()) })
}

impl Mechanism for Stream<'_> {
    type State = StreamState;

    fn build_header(&self) -> Header {
        let layers = [Layer::Cores, Layer::Graph, Layer::Sync].into();
        Header { layers, ring_window: None, ..Header::from_machine(&self.machine) }
    }

    fn initial_state(&self) -> StreamState {
        let cores = create_cores(&self.machine).into_iter();
        StreamState {
            cores: cores.map(|core| core.with_token_count(TOKEN_COUNT)).collect(),
            gang: GangReservation::new(self.machine.schedulers),
            stage: SyncTaskStage::Unsubmitted,
            finished_part_count: 0,
        }
    }

    fn list_actions(&self, state: &StreamState) -> Vec<Action<StreamState>> {
        let mut actions = ActionList::new(state);
        match state.stage {
            SyncTaskStage::Completed => return Vec::new(),
            SyncTaskStage::Unsubmitted => actions.add(ORCHESTRATOR, true, |state, events| {
                state.stage = SyncTaskStage::Queued;
                events.push(build_submit_event(SYNC_TASK, self.work));
            }),
            SyncTaskStage::Queued | SyncTaskStage::Taken => {}
        }
        (0..self.machine.schedulers)
            .for_each(|s| self.add_scheduler_actions(SchedulerId(s), &mut actions));
        (0..state.cores.len()).for_each(|index| self.add_core_actions(index, &mut actions));
        actions.enabled
    }

    fn is_finished(&self, state: &StreamState) -> bool {
        state.stage == SyncTaskStage::Completed
    }

    fn is_unbounded(&self) -> bool {
        true
    }

    fn is_productive(&self, event: &Event) -> bool {
        matches!(event, Event::Complete { task: SYNC_TASK, .. })
    }
}
