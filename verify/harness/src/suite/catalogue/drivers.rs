//! Scenarios in which agents share a thread, quiesce, park or freeze.

use std::num::NonZeroU32;

use twinslot_trace::{CoreId, LostWrite, RegisterWrite, SchedulerId, Token};

use super::*;

/// Builds a scenario as on `host`: each scheduler shares a thread with its core, and dispatches
/// serially.
fn build_host_scenario(machine: Machine, deps: &[&[u32]]) -> Scenario {
    let machine = Machine { serial: true, slots: 1, ..machine };
    Scenario { thread_count: NonZeroU32::new(machine.schedulers), ..Scenario::new(machine, deps) }
}

pub(super) fn list_scenarios() -> Vec<NamedScenario> {
    let fork: &[&[u32]] = &[&[], &[0], &[0]];
    let mut lost_fin =
        Scenario { parks_when_idle: true, ..build_host_scenario(build_machine(1), &[&[]]) };
    lost_fin.external_faults.lost_write =
        Some(LostWrite { core: CoreId(1), write: RegisterWrite::Fin, token: Token(0) });
    let freezing = |mut scenario: Scenario| {
        scenario.external_faults.may_freeze = Some(SchedulerId(0));
        Subject::Whole(scenario)
    };
    let block_kernel = |mut scenario: Scenario, task: usize| {
        (scenario.tasks[task].kernel, scenario.parks_when_idle) =
            (KernelBehavior::NeverReturns, true);
        Subject::Whole(scenario)
    };
    let mut two_core_kinds =
        build_host_scenario(Machine { matrix_cores: 1, ..build_machine(2) }, fork);
    (two_core_kinds.tasks[1].work, two_core_kinds.tasks[1].kernel) =
        (Work::of(Shape::Aic), KernelBehavior::NeverReturns);
    two_core_kinds.tasks = vec![Task { nodes: two_core_kinds.tasks, ..Task::default() }];
    let mut two_submissions =
        build_host_scenario(Machine { node_slots: 1, ..build_machine(1) }, &[&[], &[0], &[]]);
    for task in [0, 2] {
        two_submissions.tasks[task].nodes = vec![Task::default()];
    }
    let single_slot = Machine { slots: 1, ..build_machine(2) };
    vec![
        mark_slow(standard_scenario(
            "batch",
            "two threads as on `host` take tasks from the queue in batches",
            &[Search, Sim, Shuttle],
            Subject::Whole(build_host_scenario(build_machine(2), &[&[], &[]])),
            Close.into(),
        )),
        standard_scenario(
            "wind-down",
            "a thread stops taking work in mid-run, with a small ring and an error at any step",
            &[Search, Sim, Shuttle],
            Subject::Whole(Scenario {
                quiesces_after: Some(1),
                ..build_host_scenario(Machine { window: 2, ..build_machine(1) }, fork)
                    .with_cancellation()
            }),
            Kept | SlotReuse | Close | Settle,
        ),
        standard_scenario(
            "watchdog",
            "a fin is lost, and the last agent to park fails the run",
            &[Search, Sim, Shuttle],
            Subject::Whole(lost_fin),
            ErrorAfterSeal | Settle,
        ),
        mark_slow(standard_scenario(
            "frozen",
            "one of two schedulers may freeze at any access while it pops and pushes",
            &[Search],
            freezing(build_scenario(single_slot, &[(&[], Work { blocks: 2, ..AIV }), (&[], AIV)])),
            Requeue | Close,
        )),
        standard_scenario(
            "stuck-fork",
            "a parked thread is notified of a task queued just before a kernel that never returns",
            &[Sim],
            block_kernel(build_host_scenario(build_machine(2), fork), 1),
            Kept.into(),
        ),
        standard_scenario(
            "stuck-other-core",
            "stuck-fork among nodes, with the blocked kernel on another core",
            &[Sim],
            Subject::Whole(Scenario { parks_when_idle: true, ..two_core_kinds }),
            Kept.into(),
        ),
        standard_scenario(
            "stuck-room",
            "a parked orchestrator is notified of node slots freed just before a kernel that never returns",
            &[Sim],
            block_kernel(two_submissions, 1),
            Kept | Launch,
        ),
        deep_scenario(
            "frozen-spill",
            "frozen, with a queue of one cell",
            &[Search],
            freezing(build_scenario(
                Machine { queue_slots: 1, ..single_slot },
                &[(&[], Work { blocks: 2, ..AIV }), (&[], AIV)],
            )),
            Requeue | Spill | Close,
        ),
        deep_scenario(
            "batch-fork",
            "two threads as on `host` keep and batch the tasks of a fork",
            &[Search, Sim, Shuttle],
            Subject::Whole(build_host_scenario(build_machine(2), fork)),
            Kept | Close,
        ),
        deep_scenario(
            "batch-sleep",
            "a thread as on `host` and the orchestrator park whenever they are idle",
            &[Search, Sim, Shuttle],
            Subject::Whole(Scenario {
                parks_when_idle: true,
                ..build_host_scenario(
                    Machine { window: 1, backlog: 1, ..build_machine(1) },
                    &[&[], &[0]],
                )
            }),
            SlotReuse | Close,
        ),
    ]
}
