//! Plans a scenario and a schedule that reach a target state.
//!
//! A scheduler dispatches a task to its first free core. To control placement, a *filler* task
//! first occupies every core, and the schedule then releases only the cores that each task must run
//! on.

use std::collections::BTreeSet;

use twinslot_trace::CorePosition::{Aic, Aiv0, Aiv1};
use twinslot_trace::{
    CoreId, CoreLocation, KernelBehavior, LostWrite, Machine, RegisterWrite, Scenario, SchedulerId,
    Shape, Task, TaskState, Token, Work,
};

use super::attempt::Attempt;
use super::schedule::ScheduleBuilder;
use super::target::{TargetState, TargetTask};

use crate::ids::split_task_id;
use crate::run::HandshakeState::*;
use crate::run::{HandshakeState, Run};

/// The maximum number of edges from one producer to a task.
const FAN_IN_MAX: u32 = 1_024;
const FIRST_TOKEN_MAX: u32 = 0x7FFF_FFEF;

/// The planning choices that a log does not determine.
#[derive(Clone, Copy)]
pub(super) struct PlanOptions {
    pub has_filler: bool,
    /// Whether ready tasks are held in pending slots, instead of waiting for a sync-start.
    pub uses_pending_slots: bool,
}

struct Planner<'a> {
    run: &'a Run,
    target: TargetState,
    options: PlanOptions,
    scenario: Scenario,
    filler: Option<usize>,
    /// The index and the cores of each running task.
    placed: Vec<(usize, BTreeSet<u32>)>,
}

pub(super) fn plan_attempt(run: &Run, machine: Machine, options: PlanOptions) -> Attempt {
    let idle_count = run.state.cores.values().filter(|core| !core.is_busy).count();
    let target = TargetState::from_run(run, (machine.cores() as usize).saturating_sub(idle_count));
    // The filler is the oldest task and completes last, so its ring must hold all later tasks.
    let machine = Machine { window: machine.window.max(target.window), ..machine };
    let mut scenario = Scenario::new(machine, &[]);
    scenario.tasks =
        target.tasks.iter().map(|task| create_dummy(split_task_id(task.id).0)).collect();
    let mut planner = Planner { run, target, options, scenario, filler: None, placed: Vec::new() };
    planner.place_running_tasks();
    planner.choose_filler();
    planner.block_ready_tasks();
    let lost_wakeup = planner.add_dependencies();
    if run.timeout.is_sealed == Some(false) {
        planner.block_orchestrator();
    }
    let mut schedule = ScheduleBuilder { topology: machine.topology(), entries: Vec::new() };
    let cause = match lost_wakeup {
        Some(index) => planner.schedule_lost_wakeup(&mut schedule, index),
        None => planner.schedule_stall(&mut schedule),
    };
    let fault = lost_wakeup.map(|_| "fanin-both-miss");
    Attempt { scenario: planner.scenario, schedule: schedule.entries, cause, fault }
}

/// Returns a dummy task in `ring`. It has its own scope, so that it is released promptly.
pub(super) fn create_dummy(ring: u8) -> Task {
    Task { work: Work::of(Shape::Dummy), scope_depth: ring, new_scope: ring > 0, ..Task::default() }
}

impl Planner<'_> {
    fn locate_core(&self, core: u32) -> Option<CoreLocation> {
        self.scenario.machine.topology().locate_core(CoreId(core))
    }

    /// Assigns cores, a shape and a kernel behavior to each running task.
    fn place_running_tasks(&mut self) {
        let cluster_count = self.scenario.machine.clusters;
        let running: Vec<_> = self.target.list_indices(TaskState::Running).collect();
        let mut occupied: BTreeSet<_> =
            running.iter().flat_map(|&index| self.target.tasks[index].cores.clone()).collect();
        let mut unassigned: Vec<_> =
            self.run.list_stuck_cores().difference(&occupied).copied().collect();
        unassigned.sort_by_key(|&core| Some(core) == self.run.timeout.core);
        occupied.extend(self.run.state.cores.keys().chain(&unassigned));
        for index in running {
            let TargetTask { mut cores, line, .. } = self.target.tasks[index].clone();
            cores.retain(|&core| core < 3 * cluster_count);
            let is_matrix_only = line.kernels.is_some_and(|[_, aiv0, aiv1]| aiv0.max(aiv1) < 0);
            let (matrix, vectors) = (0..cluster_count, cluster_count..3 * cluster_count);
            let mut by_preference =
                if is_matrix_only { matrix.chain(vectors) } else { vectors.chain(matrix) };
            if cores.is_empty() {
                let logged = unassigned.pop().filter(|&core| core < 3 * cluster_count);
                cores.extend(logged.or_else(|| by_preference.find(|id| !occupied.contains(id))));
            }
            let locations: Vec<_> =
                cores.iter().filter_map(|&core| self.locate_core(core)).collect();
            let used: BTreeSet<_> = locations.iter().map(|location| location.cluster).collect();
            let has_core =
                |position| locations.iter().any(|location| location.position == position);
            let work = if has_core(Aic) && (has_core(Aiv0) || has_core(Aiv1)) {
                // A mix block occupies a whole cluster, whether or not its other parts finish.
                let kernels = Some([0, 0, if has_core(Aiv1) { 0 } else { -1 }]);
                Work { kernels, blocks: used.len() as u32, ..Work::of(Shape::Mix) }
            } else {
                let shape = if has_core(Aic) { Shape::Aic } else { Shape::Aiv };
                Work { blocks: cores.len().max(1) as u32, ..Work::of(shape) }
            };
            let hung = [InKernel, Unknown, Exited];
            let returns = cores.iter().any(|&core| !hung.contains(&self.classify_handshake(core)));
            let task = &mut self.scenario.tasks[index];
            task.work = work;
            task.kernel =
                if returns { KernelBehavior::Returns } else { KernelBehavior::NeverReturns };
            occupied.extend(&cores);
            self.placed.push((index, cores));
        }
    }

    fn classify_handshake(&self, core: u32) -> HandshakeState {
        self.run.state.cores.get(&core).map_or(Unknown, |core| core.classify_handshake())
    }

    fn choose_filler(&mut self) {
        let tasks = &self.target.tasks;
        let complete = || (0..tasks.len()).filter(|&index| tasks[index].state.is_none());
        // To fill the fullest ring, its oldest task must stay live until a consumer references it.
        let oldest = u64::from(self.target.fullest_ring) << 32;
        let first_running = self.placed.first().map(|&(index, _)| index);
        let held =
            complete().find(|&index| tasks[index].id == oldest && Some(index) < first_running);
        self.filler = held
            .or(complete().next())
            .filter(|_| self.options.has_filler && first_running.is_some());
        if let Some(index) = self.filler {
            let blocks = self.scenario.machine.clusters;
            self.scenario.tasks[index].work =
                Work { blocks, sync_start: true, ..Work::of(Shape::Mix) };
        }
    }

    /// Shapes each ready task so that it cannot start.
    fn block_ready_tasks(&mut self) {
        let machine = self.scenario.machine;
        let running_work: Vec<_> =
            self.placed.iter().map(|&(index, _)| self.scenario.tasks[index].work).collect();
        let mut running_work = running_work.into_iter().cycle();
        for index in self.target.list_indices(TaskState::Ready) {
            let kernels = self.target.tasks[index].line.kernels;
            let logged = kernels.filter(|kernels| *kernels != [-1; 3]).map(convert_kernels);
            self.scenario.tasks[index].work = match running_work.next() {
                Some(work) if self.options.uses_pending_slots => {
                    logged.unwrap_or(Work { blocks: 1, ..work })
                }
                None if machine.schedulers == 1 => logged.unwrap_or_default(),
                _ => {
                    let work = logged.unwrap_or(Work::of(Shape::Mix));
                    let blocks = machine.clusters * if work.shape == Shape::Aiv { 2 } else { 1 };
                    Work { blocks, sync_start: true, ..work }
                }
            };
        }
    }

    /// Adds the dependencies of each live task. If every live task is waiting, returns the index of
    /// the first, which needs a lost wake-up.
    fn add_dependencies(&mut self) -> Option<usize> {
        let tasks = &self.target.tasks;
        let first_live = tasks.iter().position(|task| task.state.is_some())?;
        let complete = (0..first_live).rev().find(|&index| Some(index) != self.filler);
        let is_wait_only =
            tasks.iter().all(|task| matches!(task.state, None | Some(TaskState::Wait)));
        let last_running = self.placed.last().map(|&(index, _)| index);
        let mut blocker = None;
        for (index, target) in tasks.iter().enumerate().filter(|(_, task)| task.state.is_some()) {
            let (met, total) = target.line.producers.unwrap_or_default();
            let task = &mut self.scenario.tasks[index];
            // A sync-start that reserved its cores too early would exclude the running tasks.
            let is_gated = task.work.sync_start && Some(index) < last_running;
            let gate = self.filler.filter(|&filler| {
                filler < index && (is_gated || target.state == Some(TaskState::Wait))
            });
            let mut add_edges = |producer: Option<usize>, count: u32| {
                let edges = (0..count.min(FAN_IN_MAX)).filter_map(|_| Some(producer? as u32));
                task.deps.extend(edges);
            };
            if target.state == Some(TaskState::Wait) {
                let missing = target.line.missing.unwrap_or(total.saturating_sub(met)).max(1);
                add_edges(blocker.or(complete), if blocker.is_some() { missing } else { 1 });
                // The lost wake-up loses every edge from that producer, so use an older one.
                let older = complete.and_then(|last| last.checked_sub(blocker.is_none().into()));
                add_edges(older.or(gate), met);
                task.work = target.line.kernels.map(convert_kernels).unwrap_or_default();
            } else {
                add_edges(gate.or(complete), met.max(is_gated.into()));
            }
            if target.state != Some(TaskState::Wait) || is_wait_only {
                blocker = blocker.or(Some(index));
            }
        }
        is_wait_only.then_some(first_live)
    }

    /// Overfills the fullest ring by one task, so that the orchestrator blocks before the seal.
    fn block_orchestrator(&mut self) {
        let (tasks, ring) = (&self.target.tasks, self.target.fullest_ring);
        let oldest = tasks.iter().position(|task| task.id == u64::from(ring) << 32);
        let is_unnamed = |index: &usize| tasks[*index].line.producers.is_none();
        let holder = self.target.list_indices(TaskState::Wait).find(is_unnamed);
        if let Some((oldest, holder)) =
            oldest.zip(holder).filter(|(oldest, holder)| oldest < holder)
        {
            self.scenario.tasks[holder].deps.push(oldest as u32);
        }
        self.scenario.machine.window = self.target.window;
        self.scenario.tasks.push(create_dummy(ring));
    }

    /// Schedules the task at `index` to miss its producer's completion, and describes that cause.
    fn schedule_lost_wakeup(&self, schedule: &mut ScheduleBuilder, index: usize) -> &'static str {
        schedule.submit_before(index, self.scenario.tasks.len());
        // Stop between reading and closing the waiter list of the last dummy, which precedes it.
        schedule.run_to_site(SchedulerId(0), "waiters-take", index);
        schedule.submit_before(index + 1, self.scenario.tasks.len());
        schedule.run_schedulers();
        "a producer completes concurrently with the submission of its consumer, and the wake-up is lost (the stall report shows the consumer as ready)"
    }

    /// Schedules the run up to the target state, and describes why it stalls there.
    fn schedule_stall(&mut self, schedule: &mut ScheduleBuilder) -> &'static str {
        let count = self.scenario.tasks.len();
        let first_live = self.target.tasks.iter().position(|task| task.state.is_some());
        if self.placed.is_empty() {
            self.scenario.external_faults.may_freeze = Some(SchedulerId(0));
            if let Some(index) = first_live {
                schedule.submit_before(index, count);
                schedule.run_schedulers();
            } else if count > 0 {
                schedule.run_to_site("orchestrator", "log-seal", 1);
                schedule.run_schedulers();
            }
            schedule.submit_before(count, count);
            if self.scenario.machine.schedulers == 1 && first_live.is_some() {
                return "the only scheduler stops permanently";
            }
            return "scheduler 0 stops permanently, and the other schedulers depend on it";
        }
        if self.filler < first_live {
            // For the orchestrator to block, a complete task must be referenced before it is freed.
            schedule.submit_before(first_live.unwrap_or(0), count);
            schedule.run_schedulers();
        }
        let last_running =
            self.placed.last().map_or(0, |&(index, _)| index).max(self.filler.unwrap_or(0));
        if self.filler > first_live {
            schedule.submit_before(last_running + 1, count);
            schedule.run_schedulers();
        }
        for (index, cores) in &self.placed {
            schedule.submit_before(index + 1, count);
            let is_mix = self.scenario.tasks[*index].work.shape == Shape::Mix;
            let topology = self.scenario.machine.topology();
            let list_cluster =
                |&core: &u32| Some(topology.list_cluster_cores(self.locate_core(core)?.cluster));
            let freed: BTreeSet<_> = if is_mix {
                cores.iter().filter_map(list_cluster).flatten().map(|id| id.0).collect()
            } else {
                cores.clone()
            };
            if self.filler.is_some() {
                freed.iter().for_each(|&core| schedule.run_core(core));
            }
            freed.iter().for_each(|&core| schedule.run_core_owner(core));
        }
        schedule.submit_before(count, count);
        self.schedule_busy_cores(schedule)
    }

    /// Runs each busy core to its logged register state, and describes why the run stalls.
    fn schedule_busy_cores(&mut self, schedule: &mut ScheduleBuilder) -> &'static str {
        let busy: BTreeSet<_> =
            self.placed.iter().flat_map(|(_, cores)| cores.iter().copied()).collect();
        let prior_dispatch_count = u32::from(self.filler.is_some());
        let core_with_tokens = busy.iter().find_map(|&id| {
            let core = self.run.state.cores.get(&id);
            let core = core.filter(|core| core.classify_handshake() != Exited)?;
            Some((id, core.classify_handshake(), core.tokens?.running))
        });
        for &core in &busy {
            match self.classify_handshake(core) {
                InKernel | Unknown | Exited => schedule.run_core(core),
                AwaitsPendingAck | PendingFinUncollected => {
                    let occurrence = 1 + prior_dispatch_count as usize;
                    schedule.run_to_site(CoreId(core), "cond-ack", occurrence);
                }
                Unacknowledged | RunningFinUncollected => {}
            }
        }
        schedule.run_schedulers();
        let Some((core, handshake, token)) = core_with_tokens else {
            return "the running kernels never return";
        };
        let first_token = token.saturating_sub(prior_dispatch_count).min(FIRST_TOKEN_MAX - 2);
        self.scenario.machine.first_token = first_token;
        if handshake == Unacknowledged {
            let token = Token(first_token + prior_dispatch_count);
            self.scenario.external_faults.lost_write =
                Some(LostWrite { core: CoreId(core), write: RegisterWrite::Data, token });
            return "a write to a core's dispatch register is lost";
        }
        let cores = 0..self.scenario.machine.cores();
        cores.filter(|core| !busy.contains(core)).for_each(|core| schedule.run_core(core));
        schedule.run_schedulers();
        self.scenario.external_faults.may_freeze =
            Some(schedule.topology.get_core_owner(CoreId(core)));
        "a scheduler stops permanently before it polls a core that has finished"
    }
}

/// Returns the work that has a part for each non-negative kernel id.
fn convert_kernels([aic, aiv0, aiv1]: [i32; 3]) -> Work {
    match (aic >= 0, aiv0 >= 0, aiv1 >= 0) {
        (false, false, false) => Work::of(Shape::Dummy),
        (true, false, false) => Work::of(Shape::Aic),
        (false, true, false) | (false, false, true) => Work::of(Shape::Aiv),
        _ => Work {
            kernels: Some([aic, aiv0, aiv1].map(|id| id.clamp(-1, 0))),
            ..Work::of(Shape::Mix)
        },
    }
}
