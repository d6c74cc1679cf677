//! Scenarios of one component each, small enough for loom.

use super::*;

pub(super) fn list_scenarios() -> Vec<NamedScenario> {
    let (s0, s1, c0, c1) = (Scheduler(0), Scheduler(1), Core(0), Core(1));
    vec![
        mark_slow(standard_scenario(
            "fan-in",
            "a consumer is linked while its two producers complete on two schedulers",
            &[Search, Loom],
            build_component(
                Scenario::new(build_machine(2), &[&[], &[], &[0, 1]]),
                &[Orchestrator, Orchestrator, s0, s1],
                vec![Steps(vec![c0, s0, c0]), Steps(vec![c1, s1, c1]), Steps(vec![Orchestrator])],
            ),
            EarlyConsumer | LateConsumer | CaseD,
        )),
        standard_scenario(
            "queue-push",
            "the orchestrator and a scheduler push at once",
            &[Loom],
            build_component(
                Scenario::new(build_machine(2), &[&[], &[0], &[0], &[]]),
                &[Orchestrator, Orchestrator, Orchestrator, s0],
                vec![Steps(vec![Orchestrator]), Steps(vec![c0, s0, c0])],
            ),
            CaseD.into(),
        ),
        standard_scenario(
            "queue-pop",
            "two schedulers pop while the orchestrator pushes",
            &[Loom],
            build_component(
                independent_tasks(build_machine(2), 2),
                &[],
                vec![
                    Steps(vec![Orchestrator, Orchestrator]),
                    Steps(vec![s0, c0]),
                    Steps(vec![s1, c1]),
                ],
            ),
            Dispatch.into(),
        ),
        deep_scenario(
            "queue",
            "a scheduler keeps one task, pushes another and pops, while a second pops",
            &[Search, Loom],
            build_component(
                Scenario::new(build_machine(2), &[&[], &[0], &[0]]),
                &[Orchestrator, Orchestrator, Orchestrator, s0],
                vec![Steps(vec![c0, s0, c0, s0, c0]), Steps(vec![s1, c1, s1, c1])],
            ),
            CaseD | Dispatch,
        ),
        standard_scenario(
            "tail",
            "the orchestrator reuses a slot while a scheduler releases it",
            &[Loom],
            build_component(
                Scenario::new(
                    Machine { window: 2, backlog: 2, ..build_machine(1) },
                    &[&[], &[0], &[0, 1]],
                ),
                &[Orchestrator, Orchestrator, s0],
                vec![UntilIdle(Orchestrator), Steps(vec![c0, s0, c0, s0, s0, c0, s0, s0])],
            ),
            DrainFull | DrainIdle | Release | SlotReuse,
        ),
        standard_scenario(
            "barrier",
            "two schedulers drain and arrive with an error at any step",
            &[Loom, Model],
            build_component(
                independent_tasks(build_machine(2), 1).with_cancellation(),
                &[Orchestrator, s0, c0, s0, Orchestrator],
                vec![UntilIdle(s0), UntilIdle(s1), Steps(vec![Caller])],
            ),
            DrainExit | Elide | Close | Settle | SettleElided,
        ),
        standard_scenario(
            "seal",
            "one scheduler releases or elides concurrently with the seal, and either scheduler closes",
            &[Loom],
            build_component(
                independent_tasks(build_machine(2), 1),
                &[Orchestrator, s0, c0, s0],
                vec![Steps(vec![Orchestrator]), UntilIdle(s0), UntilIdle(s1)],
            ),
            DrainIdle | DrainExit | Release | Elide | Close,
        ),
        deep_scenario(
            "seal-2",
            "seal, with a backlog on each scheduler",
            &[Search, Loom, Model],
            build_component(
                independent_tasks(build_machine(2), 2),
                &[Orchestrator, Orchestrator, s0, s1, c0, c1, s0, s1],
                vec![Steps(vec![Orchestrator]), UntilIdle(s0), UntilIdle(s1)],
            ),
            DrainIdle | DrainExit | Release | Elide | Close,
        ),
        deep_scenario(
            "barrier-2",
            "two schedulers, each with a backlog, drain and arrive with an error at any step",
            &[Search, Loom, Model],
            build_component(
                independent_tasks(build_machine(2), 2).with_cancellation(),
                &[Orchestrator, Orchestrator, s0, s1, c0, c1, s0, s1, Orchestrator],
                vec![UntilIdle(s0), UntilIdle(s1), Steps(vec![Caller])],
            ),
            DrainExit | Elide | Close | Settle | SettleElided,
        ),
        mark_slow(standard_scenario(
            "parking",
            "a scheduler parks concurrently with the seal",
            &[Search, Loom],
            build_component(
                Scenario { parks_when_idle: true, ..independent_tasks(build_machine(1), 0) },
                &[],
                vec![Steps(vec![Orchestrator]), UntilIdle(s0)],
            ),
            Close.into(),
        )),
        standard_scenario(
            "exit",
            "a failed run ends with a dispatch outstanding on its core",
            &[Loom],
            build_component(
                independent_tasks(build_machine(1), 1).with_cancellation(),
                &[Orchestrator, Orchestrator, s0, Caller],
                vec![UntilIdle(Orchestrator), UntilIdle(s0), UntilIdle(c0)],
            ),
            Settle | DroppedDispatch,
        ),
    ]
}
