//! Generates a machine, a graph, kernel durations and external faults from one seed, biased toward
//! what is rare in production: tiny windows and backlogs, a token wrap, slow kernels and late
//! errors.
//!
//! Every draw has a fixed width, never that of `usize`, so a seed gives the same scenario on any
//! computer.

use std::num::NonZeroU32;

use fastrand::Rng;
use twinslot_instrument::{Feature, Features};
use twinslot_trace::{
    CoreId, ExternalFaults, KernelBehavior, LostWrite, Machine, OnFull, RegisterWrite, Release,
    Scenario, Shape, Task, Token, Work,
};

/// The features that a generated scenario may have.
pub(crate) const GENERATED_FEATURES: Features = enumset::enum_set!(
    Feature::Quiescing
        | Feature::EagerParking
        | Feature::LostWrite
        | Feature::DispatchPolicy
        | Feature::SharedThreads
        | Feature::NonTerminatingKernel
);
pub(crate) const LAST_TOKEN: u32 = 0x7FFF_FFEF;
const NODES_MAX: u32 = 5;

/// Returns the scenario of `seed`: usually tiny, and occasionally as large as a real machine.
pub fn generate_scenario(seed: u64) -> Scenario {
    // The schedule is drawn from the same seed, and needs an independent stream.
    let rng = &mut Rng::with_seed(seed).fork();
    let (clusters_max, schedulers_max, tasks_max) = match rng.u32(..100) {
        0 => (36, 4, 300),
        1..25 => (6, 4, 40),
        _ => (2, 2, 7),
    };
    let task_count = if is_one_in(rng, 50) { 0 } else { rng.u32(1..=tasks_max) };
    let clusters = rng.u32(1..=clusters_max);
    let machine = Machine {
        clusters,
        // One more scheduler than clusters leaves a scheduler with no core.
        schedulers: rng.u32(1..=schedulers_max.min(clusters + 1)),
        matrix_cores: rng.u32(..=1),
        vector_cores: rng.u32(1..=2),
        serial: is_one_in(rng, 8),
        node_slots: if rng.bool() {
            NODES_MAX + rng.u32(..NODES_MAX)
        } else {
            Machine::default().node_slots
        },
        rings: if rng.bool() { 1 } else { rng.u32(2..=4) },
        window: draw_capacity(rng, task_count, Machine::default().window),
        queue_slots: draw_capacity(rng, task_count, Machine::default().queue_slots),
        on_full: if is_one_in(rng, 8) { OnFull::Fail } else { OnFull::Spill },
        backlog: draw_capacity(rng, task_count, Machine::default().backlog),
        slots: if is_one_in(rng, 8) { 1 } else { 2 },
        payload_buffers: if is_one_in(rng, 4) { 2 } else { 1 },
        release: if is_one_in(rng, 8) { Release::Eager } else { Release::Elide },
        first_token: if is_one_in(rng, 3) { LAST_TOKEN - rng.u32(..3) } else { 0 },
    };
    populate_machine(rng, machine, task_count)
}

/// Returns the scenario of `seed` on `machine`.
pub fn generate_scenario_on(machine: Machine, seed: u64) -> Scenario {
    let rng = &mut Rng::with_seed(seed).fork();
    let tasks_max = if is_one_in(rng, 4) { 4 * machine.cores().clamp(4, 128) } else { 30 };
    let task_count = rng.u32(1..=tasks_max);
    populate_machine(rng, machine, task_count)
}

fn populate_machine(rng: &mut Rng, machine: Machine, task_count: u32) -> Scenario {
    let mut tasks = draw_graph(rng, task_count);
    // Some runs have only plain tasks, since filling a core's two slots takes many of one shape.
    let feature_weight = [0, 1, 4, 8][rng.u32(..4) as usize];
    tasks.iter_mut().for_each(|task| vary_task(rng, &machine, feature_weight, task));
    let external_faults = draw_external_faults(rng, &machine, &mut tasks);
    Scenario {
        machine,
        tasks,
        external_faults,
        idle_only_tokens: if is_one_in(rng, 4) {
            vec![draw_token(rng, &machine)]
        } else {
            Vec::new()
        },
        parks_when_idle: machine.clusters <= 6 && is_one_in(rng, 4),
        thread_count: is_one_in(rng, 5)
            .then(|| rng.u32(1..=machine.schedulers))
            .and_then(NonZeroU32::new),
        quiesces_after: is_one_in(rng, 4).then(|| rng.u32(..=task_count.min(12))),
        unbounded_workload: None,
    }
}

/// With probability `feature_weight` / 8, gives `task` other work or nodes.
fn vary_task(rng: &mut Rng, machine: &Machine, feature_weight: u32, task: &mut Task) {
    if rng.u32(..8) >= feature_weight {
        return;
    }
    if !is_one_in(rng, 5) {
        task.work = draw_work(rng, machine);
        return;
    }
    let size = rng.u32(1..=NODES_MAX);
    let nodes = draw_graph(rng, size);
    let node = |node: Task| {
        let work = if rng.bool() { draw_work(rng, machine) } else { Work::default() };
        Task { work, scope_depth: 0, new_scope: false, ..node }
    };
    task.nodes = nodes.into_iter().map(node).collect();
}

fn draw_work(rng: &mut Rng, machine: &Machine) -> Work {
    // Occasionally a task is one that the machine must reject.
    let is_rejected = is_one_in(rng, 200);
    let (matrix_max, vectors_max) =
        if is_rejected { (1, 2) } else { (machine.matrix_cores, machine.vector_cores) };
    let (matrix, vectors) = (rng.u32(..=matrix_max), rng.u32(..=vectors_max));
    let shaped = match (matrix, vectors) {
        (0, 0) if is_one_in(rng, 2) => Work::of(Shape::Dummy),
        (0, 0 | 1) => Work::of(Shape::Aiv),
        (_, 0) => Work::of(Shape::Aic),
        (0, _) => Work { kernels: Some([-1, 0, 0]), ..Work::of(Shape::Mix) },
        (_, 1) => Work { kernels: Some([0, 0, -1]), ..Work::of(Shape::Mix) },
        _ => Work::of(Shape::Mix),
    };
    let width =
        machine.clusters * if shaped.shape == Shape::Aiv { machine.vector_cores } else { 1 };
    let sync_start = is_one_in(rng, 4);
    let blocks = match rng.u32(..8) {
        0..4 => 1,
        4 => width,
        _ => rng.u32(1..=if sync_start { width.min(5) } else { 5 }),
    };
    let predicate = is_one_in(rng, 4).then(|| rng.bool());
    Work { blocks: blocks + u32::from(is_rejected), sync_start, predicate, ..shaped }
}

fn is_one_in(rng: &mut Rng, odds: u32) -> bool {
    rng.u32(..odds) == 0
}

fn draw_capacity(rng: &mut Rng, tasks: u32, default_capacity: u32) -> u32 {
    match rng.u32(..3) {
        0 => rng.u32(1..=3),
        1 => rng.u32(1..=tasks.max(1)),
        _ => default_capacity,
    }
}

/// Draws one of a core's first three tokens.
fn draw_token(rng: &mut Rng, machine: &Machine) -> Token {
    Token((machine.first_token + rng.u32(..3)) % (LAST_TOKEN + 1))
}

fn draw_graph(rng: &mut Rng, task_count: u32) -> Vec<Task> {
    let fan_in_max = rng.u32(..=4);
    // A short edge span gives chains, and a long one gives wide graphs with old producers.
    let edge_span = if rng.bool() { rng.u32(1..=3) } else { task_count };
    let duration_scale = rng.u32(..10);
    let depth_max = if is_one_in(rng, 3) { rng.u8(1..=5) } else { 0 };
    let task = |id: u32| {
        let fan_in = if id == 0 { 0 } else { rng.u32(..=fan_in_max) };
        let deps = (0..fan_in).map(|_| rng.u32(id.saturating_sub(edge_span)..id)).collect();
        let duration = match duration_scale {
            0..3 => 0,
            _ if is_one_in(rng, 20) => 10_000,
            scale => rng.u32(..1 << scale),
        };
        let scope_depth = rng.u8(..=depth_max);
        Task {
            deps,
            kernel: KernelBehavior::Returns,
            duration,
            scope_depth,
            new_scope: scope_depth > 0 && rng.bool(),
            ..Task::default()
        }
    };
    (0..task_count).map(task).collect()
}

fn draw_kernel_task<'a>(rng: &mut Rng, tasks: &'a mut [Task]) -> &'a mut Task {
    let task = &mut tasks[rng.u32(..tasks.len() as u32) as usize];
    if task.nodes.is_empty() { task } else { draw_kernel_task(rng, &mut task.nodes) }
}

fn draw_external_faults(rng: &mut Rng, machine: &Machine, tasks: &mut [Task]) -> ExternalFaults {
    let task_count = tasks.len() as u32;
    let mut external_faults =
        ExternalFaults { may_cancel: is_one_in(rng, 3), ..ExternalFaults::default() };
    match rng.u32(..24) {
        0 | 1 => external_faults.orchestrator_fails_after = Some(rng.u32(..=task_count)),
        2 | 3 if task_count > 0 => draw_kernel_task(rng, tasks).kernel = KernelBehavior::Panics,
        4 | 6 if task_count > 0 => {
            draw_kernel_task(rng, tasks).kernel = KernelBehavior::NeverReturns
        }
        5 => {
            let core = CoreId(machine.clusters + 2 * rng.u32(..machine.clusters));
            let write = [RegisterWrite::Data, RegisterWrite::Ack, RegisterWrite::Fin]
                [rng.u32(..3) as usize];
            external_faults.lost_write =
                Some(LostWrite { core, write, token: draw_token(rng, machine) });
        }
        _ => {}
    }
    external_faults
}
