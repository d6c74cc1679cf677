//! Generates small scenarios that together use every feature.

use fastrand::Rng;
use twinslot_trace::{KernelBehavior, Machine, OnFull, Release, Scenario, Shape, Task, Work};

use super::{choose_item, sample_one_in};

/// Returns a valid scenario of 1 to 7 tasks, whose kernels return or panic. Most runs succeed.
pub fn generate_scenario(seed: u64) -> Scenario {
    let rng = &mut Rng::with_seed(seed);
    let mut scenario = Scenario::new(generate_machine(rng), &[]);
    let has_scopes = sample_one_in(rng, 3);
    for index in 0..rng.u32(1..=7) {
        let mut task = generate_task(rng, &scenario.machine, index);
        if sample_one_in(rng, 5) {
            let nodes = (0..rng.u32(1..=3)).map(|node| generate_task(rng, &scenario.machine, node));
            task = Task { deps: task.deps, nodes: nodes.collect(), ..Task::default() };
        }
        if has_scopes {
            (task.scope_depth, task.new_scope) = (rng.u8(..3), rng.bool());
        }
        scenario.tasks.push(task);
    }
    scenario.external_faults.may_cancel = sample_one_in(rng, 4);
    scenario.external_faults.orchestrator_fails_after =
        sample_one_in(rng, 20).then(|| rng.u32(..4));
    scenario
}

fn generate_machine(rng: &mut Rng) -> Machine {
    let defaults = Machine::default();
    Machine {
        clusters: rng.u32(1..=3),
        schedulers: rng.u32(1..=3),
        matrix_cores: rng.u32(0..=1),
        vector_cores: rng.u32(1..=2),
        rings: rng.u32(1..=3),
        window: choose_item(rng, [2, 3, defaults.window]),
        node_slots: choose_item(rng, [2, 3, 4, defaults.node_slots]),
        queue_slots: choose_item(rng, [1, 2, defaults.queue_slots]),
        on_full: if sample_one_in(rng, 4) { OnFull::Fail } else { OnFull::Spill },
        backlog: choose_item(rng, [1, 2, defaults.backlog]),
        slots: choose_item(rng, [1, 2, 2, 2]),
        serial: sample_one_in(rng, 6),
        payload_buffers: rng.u32(1..=2),
        release: choose_item(rng, [Release::Elide, Release::Elide, Release::Eager]),
        first_token: choose_item(rng, [0, 0x7FFF_FFEE]),
    }
}

fn generate_task(rng: &mut Rng, machine: &Machine, index: u32) -> Task {
    // A producer may be listed twice.
    let deps = (0..rng.u32(..=index.min(2))).map(|_| rng.u32(..index)).collect();
    let kernel =
        if sample_one_in(rng, 60) { KernelBehavior::Panics } else { KernelBehavior::Returns };
    Task { deps, work: generate_work(rng, machine), kernel, ..Task::default() }
}

fn generate_work(rng: &mut Rng, machine: &Machine) -> Work {
    // Occasionally size the work for a larger machine, so that the task may be rejected.
    let machine = if sample_one_in(rng, 40) { &Machine::a5() } else { machine };
    let matrix = rng.u32(0..=machine.matrix_cores);
    let vector = if sample_one_in(rng, 4) { 0 } else { rng.u32(1..=machine.vector_cores) };
    let work = match (matrix, vector) {
        (0, 0) => Work::of(Shape::Dummy),
        (0, 1) if rng.bool() => Work::of(Shape::Aiv),
        (1, 0) => Work::of(Shape::Aic),
        (1, 2) => Work::of(Shape::Mix),
        _ => {
            let id = |is_used: bool, id| if is_used { id } else { -1 };
            let kernels = [id(matrix == 1, 3), id(vector == 2, 4), 5];
            Work { kernels: Some(kernels), ..Work::default() }
        }
    };
    let sync_start = sample_one_in(rng, 4);
    let max_block_count = match (matrix, vector) {
        _ if !sync_start => 3,
        (0, 1) => machine.clusters * machine.vector_cores,
        _ => machine.clusters,
    };
    let predicate = sample_one_in(rng, 5).then(|| rng.bool());
    Work { blocks: rng.u32(1..=max_block_count.min(4)), sync_start, predicate, ..work }
}
