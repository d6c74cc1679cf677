//! Whole runs of plain tasks.

use super::*;

pub(super) fn list_scenarios() -> Vec<NamedScenario> {
    let whole = Subject::Whole;
    let chain: &[&[u32]] = &[&[], &[0]];
    let diamond: &[&[u32]] = &[&[], &[0], &[0], &[1, 2]];
    let drains = DrainIdle | DrainExit | Release | Elide | Close;
    let errors = ErrorBeforeSeal | ErrorAfterSeal | DroppedDispatch | SettleElided | Close;
    let mut panicking = Scenario::new(build_machine(1), &[&[], &[], &[], &[1]]);
    panicking.tasks[1].kernel = KernelBehavior::Panics;
    let mut abandoned = Scenario::new(Machine { window: 1, ..build_machine(2) }, chain);
    abandoned.external_faults.orchestrator_fails_after = Some(2);
    vec![
        standard_scenario(
            "whole-2x1",
            "a live orchestrator, two schedulers with a core each, and one task",
            &[Search],
            whole(independent_tasks(build_machine(2), 1)),
            CaseC | CaseD | drains,
        ),
        standard_scenario(
            "whole-2x2",
            "whole-2x1, with a chain of two tasks",
            &[Search, Model],
            whole(Scenario::new(build_machine(2), chain)),
            CaseC | CaseD | EarlyConsumer | LateConsumer | Kept | drains,
        ),
        standard_scenario(
            "error-2x1",
            "an error at any step of whole-2x1",
            &[Search],
            whole(independent_tasks(build_machine(2), 1).with_cancellation()),
            errors,
        ),
        standard_scenario(
            "error-reuse",
            "an error at any step while the orchestrator waits for a slot",
            &[Search, Model],
            whole(
                Scenario::new(
                    Machine { window: 2, first_token: 0x7FFF_FFEF, ..build_machine(1) },
                    &[&[], &[], &[0, 1]],
                )
                .with_cancellation(),
            ),
            errors | SlotReuse | TokenWrap,
        ),
        standard_scenario(
            "kernel-panics",
            "a kernel panics with one task pending behind it and another waiting for it",
            &[Search, Model],
            whole(panicking),
            SettleElided | ErrorBeforeSeal | ErrorAfterSeal | DroppedDispatch,
        ),
        standard_scenario(
            "orchestrator-fails",
            "the orchestrator fails instead of sealing",
            &[Search, Model],
            whole(abandoned),
            ErrorBeforeSeal | Release | Settle,
        ),
        mark_slow(standard_scenario(
            "reuse",
            "a diamond through a ring of two slots, on two schedulers",
            &[Search, Model],
            whole(Scenario::new(Machine { window: 2, backlog: 2, ..build_machine(2) }, diamond)),
            DrainFull | SlotReuse | EarlyConsumer | LateConsumer | drains,
        )),
        deep_scenario(
            "whole-1x1",
            "one scheduler, one core and one task: a whole run that loom can finish",
            &[Search, Loom],
            whole(independent_tasks(build_machine(1), 1)),
            CaseC | CaseD | drains,
        ),
        deep_scenario(
            "error-2x2",
            "an error at any step of whole-2x2",
            &[Search, Model],
            whole(Scenario::new(build_machine(2), chain).with_cancellation()),
            errors,
        ),
        deep_scenario(
            "whole-3x2",
            "three schedulers with a core each, and a chain of two tasks",
            &[Search, Model],
            whole(Scenario::new(build_machine(3), chain)),
            CaseC | CaseD | drains,
        ),
    ]
}
