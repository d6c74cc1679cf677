//! Scenarios with full queues, and with rings that scopes fill.

use super::*;

pub(super) fn list_scenarios() -> Vec<NamedScenario> {
    let (s0, s1, c0) = (Scheduler(0), Scheduler(1), Core(0));
    let one_cell = |schedulers| Machine { queue_slots: 1, ..build_machine(schedulers) };
    let scoped = |machine, deps: &[&[u32]], scope_depths: &[u8]| {
        let mut scenario = Scenario::new(machine, deps);
        scenario
            .tasks
            .iter_mut()
            .zip(scope_depths)
            .for_each(|(task, &scope_depth)| task.scope_depth = scope_depth);
        scenario
    };
    vec![
        mark_slow(standard_scenario(
            "spill",
            "the orchestrator and a scheduler both overflow a queue of one cell",
            &[Search, Model],
            Subject::Whole(Scenario::new(one_cell(1), &[&[], &[0], &[0], &[]])),
            Spill | Close,
        )),
        standard_scenario(
            "spill-alone",
            "a scheduler overflows a queue that only it pops",
            &[Search, Model],
            Subject::Whole(Scenario::new(
                Machine { slots: 1, ..one_cell(1) },
                &[&[], &[0], &[0], &[0]],
            )),
            Spill | Close,
        ),
        standard_scenario(
            "release",
            "two schedulers release references to the slot that the orchestrator waits for",
            &[Search, Model],
            Subject::Whole(Scenario::new(
                Machine { window: 2, slots: 1, ..build_machine(2) },
                &[&[], &[0], &[1]],
            )),
            Release | SlotReuse | Close,
        ),
        standard_scenario(
            "spill-pop",
            "two schedulers take from the queue and the spill list as a task is added",
            &[Loom],
            build_component(
                independent_tasks(one_cell(2), 4),
                &[Orchestrator, Orchestrator, Orchestrator],
                vec![Steps(vec![Orchestrator, s0]), Steps(vec![s1])],
            ),
            Spill.into(),
        ),
        mark_slow(standard_scenario(
            "overflow",
            "a queue of one cell that fails the run, only when it is full",
            &[Search, Loom, Model],
            build_component(
                independent_tasks(Machine { on_full: OnFull::Fail, ..one_cell(2) }, 2),
                &[Orchestrator],
                vec![Steps(vec![s0]), Steps(vec![Orchestrator])],
            ),
            Overflow | Dispatch,
        )),
        standard_scenario(
            "scopes",
            "two rings of one slot, with edges between them and a scope that ends",
            &[Search, Loom, Model],
            build_component(
                scoped(
                    Machine { rings: 2, window: 1, ..build_machine(1) },
                    &[&[], &[0], &[1], &[2]],
                    &[1, 0, 1, 0],
                ),
                &[Orchestrator, Orchestrator, s0],
                vec![UntilIdle(Orchestrator), Steps(vec![c0, s0, c0, s0, s0, s0, c0])],
            ),
            ScopeEnd | SlotReuse | Release,
        ),
        mark_slow(standard_scenario(
            "edges",
            "an edge is reused while a newer one is live",
            &[Search],
            Subject::Whole(Scenario::new(
                Machine { window: 3, ..build_machine(1) },
                &[&[], &[0], &[1], &[2], &[2, 3]],
            )),
            SlotReuse | EarlyConsumer | LateConsumer | Close,
        )),
        standard_scenario(
            "scope-deadlock",
            "an outer scope pins the ring that an inner one shares",
            &[Search, Model],
            Subject::Whole(scoped(
                Machine { window: 2, ..build_machine(1) },
                &[&[], &[], &[0], &[]],
                &[0, 1, 2, 2],
            )),
            ScopeDeadlock | SlotReuse | Settle,
        ),
        deep_scenario(
            "spill-2x3",
            "three tasks through a queue of one cell, on two schedulers",
            &[Search, Model],
            Subject::Whole(independent_tasks(one_cell(2), 3)),
            Spill | Close,
        ),
    ]
}
