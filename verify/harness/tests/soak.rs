//! Runs the shipped runtime on many more threads than there are processors, checks every event, and
//! checks after each round that no memory has leaked. It is a separate test program so that no
//! other test uses its allocator.
//!
//! `TWINSLOT_SOAK_TIME=10m` runs it for that long.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use peak_alloc::PeakAlloc;
use twinslot_harness::EngineExt;
use twinslot_harness::engine::{CheckResult, threads};
use twinslot_harness::{Engine, generate_scenario, generate_scenario_on, remove_features};
use twinslot_model::Transition;
use twinslot_runtime::host;
use twinslot_trace::{ExternalFaults, KernelBehavior, Machine, OnFull, Scenario, Task};

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const CONCURRENT_RUNTIME_COUNT: u64 = 4;
const RUNS_PER_ROUND: u64 = 24;
const ROUNDS_MIN: u64 = 3;

/// Alternates between any machine, and `host` with eight threads on a graph that reuses ring slots.
fn generate_soak_scenario(seed: u64) -> Scenario {
    let mut scenario = if seed.is_multiple_of(2) {
        generate_scenario(seed)
    } else {
        let machine = Machine { window: 128, ..host(NonZeroU32::new(8)) };
        let Scenario { tasks, .. } = generate_scenario_on(machine, seed);
        let copy = |index: u32| {
            let first = index * tasks.len() as u32;
            tasks.iter().map(move |task| Task {
                deps: task.deps.iter().map(|dep| first + dep).chain(first.checked_sub(1)).collect(),
                kernel: KernelBehavior::Returns,
                new_scope: task.scope_depth > 0,
                ..task.clone()
            })
        };
        Scenario { tasks: (0..30).flat_map(copy).collect(), ..Scenario::new(machine, &[]) }
    };
    if seed.is_multiple_of(3) && !scenario.tasks.is_empty() {
        let panicking_index = fastrand::Rng::with_seed(seed).usize(..scenario.tasks.len());
        scenario.tasks[panicking_index].kernel = KernelBehavior::Panics;
    }
    remove_features(&mut scenario, !Engine::Threads.capabilities().features);
    scenario
}

/// Whether a kernel's panic is all that can have failed this run.
fn has_panicked(scenario: &Scenario, run: &CheckResult) -> bool {
    let other_causes = Transition::Refusal | Transition::ScopeDeadlock;
    let reached = run.evidence.coverage.reached_transitions();
    scenario.external_faults == ExternalFaults::default()
        && scenario.machine.on_full == OnFull::Spill
        && reached.contains(Transition::Settle)
        && reached.is_disjoint(other_causes)
}

fn run_round(index: u64, total: &mut CheckResult, panics: &AtomicU64) {
    let share = |runtime: u64| {
        let first = (index * CONCURRENT_RUNTIME_COUNT + runtime) * RUNS_PER_ROUND;
        let mut total = CheckResult::default();
        for seed in first..first + RUNS_PER_ROUND {
            let scenario = generate_soak_scenario(seed);
            let run = threads::sample_scenario(&scenario, seed);
            panics.fetch_add(has_panicked(&scenario, &run).into(), Relaxed);
            total.merge(run);
            if let Some(stop) = &total.stop {
                panic!("seed {seed}: {stop:?}");
            }
        }
        total
    };
    thread::scope(|scope| {
        let shares: Vec<_> =
            (0..CONCURRENT_RUNTIME_COUNT).map(|index| scope.spawn(move || share(index))).collect();
        shares.into_iter().for_each(|share| total.merge(share.join().unwrap()));
    });
}

#[test]
fn soak_has_no_hang_leak_or_violation() {
    let duration =
        std::env::var("TWINSLOT_SOAK_TIME").map(|duration| humantime::parse_duration(&duration));
    let end = Instant::now() + duration.map_or(Duration::ZERO, Result::unwrap);
    let (mut total, panics) = (CheckResult::default(), AtomicU64::new(0));
    // The first round initializes the lazy tables.
    run_round(0, &mut total, &panics);
    let heap = HEAP.current_usage();
    for index in (1..).take_while(|&index| index < ROUNDS_MIN || Instant::now() < end) {
        run_round(index, &mut total, &panics);
        // A leaked thread holds heap memory too.
        assert_eq!(HEAP.current_usage(), heap, "round {index} leaked memory");
    }
    let (runs, panics, reuses) =
        (total.count, panics.into_inner(), total.evidence.coverage.count(Transition::SlotReuse));
    println!("{runs} runs, {panics} of them ended by a kernel's panic; {reuses} slots reused");
    assert!(panics > 0 && reuses > 0);
}
