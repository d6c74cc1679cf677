//! Runs each fault until it stalls, and checks that the diagnosis of the stall lists that fault.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use serde_json::json;
use twinslot_harness::{Fault, SimulatedRuntime, Variant, generate_scenario};
use twinslot_memory::sim;
use twinslot_trace::{
    BusyCore, Cond, CoreId, ExternalFaults, KernelBehavior, LostWrite, Reader, RegisterWrite,
    Scenario, SchedulerId, Stall, StalledTask, TaskId, Token,
};
use twinslot_triage::{CauseCategory, Reachability, Report, Run, format_stall_report};

use crate::diagnose_run;

const SCENARIO_COUNT: usize = 1_000;

/// Returns small scenarios without external faults.
fn generate_scenarios() -> impl Iterator<Item = Scenario> {
    let is_small = |scenario: &Scenario| {
        let mut tasks = scenario.tasks.iter().flat_map(|task| task.nodes.iter().chain([task]));
        (1..12).contains(&scenario.tasks.len())
            && scenario.machine.clusters < 4
            && tasks.all(|task| task.kernel == KernelBehavior::Returns)
    };
    let remove_faults = |scenario| Scenario {
        external_faults: ExternalFaults::default(),
        parks_when_idle: false,
        thread_count: None,
        ..scenario
    };
    (0..).map(generate_scenario).filter(is_small).map(remove_faults).take(SCENARIO_COUNT)
}

fn sample_stalls(variant: Variant) -> Vec<Stall> {
    let run_to_stall = |(seed, scenario)| {
        let program = SimulatedRuntime::new_unchecked(&scenario, variant);
        let run = sim::run_random_schedule(&program, seed);
        program.snapshot_stall(&run)
    };
    (0..).zip(generate_scenarios()).filter_map(run_to_stall).collect()
}

/// Replays the stored schedule of `fault`, since random schedules miss rare faults.
fn replay_stall(fault: &Fault) -> Option<Stall> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join(format!("../../traces/faults/{}.jsonl", fault.name));
    let recording = Reader::new(File::open(path).unwrap()).unwrap().header().recording.clone()?;
    let program = SimulatedRuntime::new_unchecked(&recording.scenario, fault.variant);
    program.snapshot_stall(&program.follow_schedule(&recording.schedule))
}

/// Returns the report on `stall`, after asserting that conversion and parsing agree on it.
fn diagnose_stall(stall: &Stall) -> Report {
    let (expected, actual) =
        (diagnose_run(format_stall_report(stall)), Report::from_run(&Run::from(stall), None));
    assert_eq!(json!(actual), json!(expected), "{}", format_stall_report(stall));
    actual
}

/// Describes each of `stalls` whose diagnosis omits the true `cause` or its `category`.
fn list_misdiagnoses(cause: &str, category: CauseCategory, stalls: &[Stall]) -> BTreeSet<String> {
    let check_stall = |stall| {
        let report = diagnose_stall(stall);
        let is_found = report.model.faults.contains(&cause)
            && report.candidates.iter().any(|candidate| candidate.category == category);
        let cores: BTreeSet<_> =
            report.cores.iter().filter_map(|core| core.state.clone()).collect();
        (!is_found).then(|| {
            format!("{cause} is missed in {} ({:?}) {cores:?}", report.class, report.model.verdict)
        })
    };
    stalls.iter().filter_map(check_stall).collect()
}

#[test]
fn diagnosis_lists_each_injected_fault() {
    let (mut missed, mut hanging) = (BTreeSet::new(), Vec::new());
    for fault in Fault::list_all().filter(|fault| !fault.is_benign) {
        let mut stalls = sample_stalls(fault.variant);
        stalls.extend(replay_stall(fault));
        hanging.extend((!stalls.is_empty()).then_some(fault.name));
        missed.extend(list_misdiagnoses(fault.name, CauseCategory::Scheduler, &stalls));
    }
    assert!(missed.is_empty(), "{missed:#?}");
    for name in [
        "no-case-a",
        "d-clears-state",
        "fanin-both-miss",
        "barrier-absentee",
        "trylock-drops-advance",
    ] {
        assert!(hanging.contains(&name), "{name} never hung: only {hanging:?}");
    }
}

#[test]
fn diagnosis_lists_each_external_fault() {
    fn lose_write(scenario: &mut Scenario, write: RegisterWrite) {
        let (core, token) =
            (CoreId(scenario.machine.clusters), Token(scenario.machine.first_token));
        scenario.external_faults.lost_write = Some(LostWrite { core, write, token });
    }
    type InjectFault = fn(&mut Scenario);
    let faults: [(_, _, InjectFault); 4] = [
        ("kernel-never-ends", CauseCategory::Kernel, |scenario| {
            scenario.tasks[0].kernel = KernelBehavior::NeverReturns
        }),
        ("lost-data-write", CauseCategory::Kernel, |scenario| {
            lose_write(scenario, RegisterWrite::Data)
        }),
        ("lost-fin-write", CauseCategory::Kernel, |scenario| {
            lose_write(scenario, RegisterWrite::Fin)
        }),
        ("frozen-scheduler", CauseCategory::Scheduler, |scenario| {
            scenario.external_faults.may_freeze = Some(SchedulerId(0))
        }),
    ];
    let mut missed = BTreeSet::new();
    for (name, category, inject_fault) in faults {
        let faulty = generate_scenarios().map(|mut scenario| {
            inject_fault(&mut scenario);
            scenario
        });
        // A run with an error code stopped because of the error.
        let run_to_stall = |(seed, scenario)| {
            let program = SimulatedRuntime::new(&scenario, Variant::SHIPPED);
            let run = sim::run_random_schedule(&program, seed);
            program.snapshot_stall(&run).filter(|_| run.oracle.monitor.error_code().is_none())
        };
        let stalls: Vec<_> = (0..).zip(faulty).filter_map(run_to_stall).collect();
        assert!(stalls.len() > 5, "{name} hung only {} times", stalls.len());
        missed.extend(list_misdiagnoses(name, category, &stalls));
        if name == "kernel-never-ends" {
            let is_unreachable = |stall: &&Stall| {
                diagnose_run(format_stall_report(stall)).model.verdict == Reachability::Unreachable
            };
            missed.extend(stalls.iter().find(is_unreachable).map(format_stall_report));
        }
    }
    assert!(missed.is_empty(), "{missed:#?}");
}

#[test]
fn large_stall_converts_as_parsed() {
    let create_task = |id| StalledTask {
        id: TaskId(id),
        producers: 2,
        missing: u32::from(id >= 30),
        kernels: [-1, 5, -1],
        name: Some("a \"name\"\n".repeat(id as usize * 20)),
    };
    let create_core = |id: u32| BusyCore {
        id: CoreId(24 + id),
        running: (TaskId(id.min(9).into()), Token(5)),
        pending: id.is_multiple_of(2).then_some((TaskId(29), Token(6))),
        cond: (id > 0).then_some((Token(4 + id % 3), [Cond::Ack, Cond::Fin][id as usize / 6 % 2])),
    };
    let (tasks, cores) = ((0..40).map(create_task).collect(), (0..48).map(create_core).collect());
    let stall = Stall { clusters: 24, schedulers: 3, completed: 9, sealed: false, tasks, cores };
    diagnose_stall(&stall);
}
