//! Faults in shutdown and in hang detection.

use twinslot_runtime::protocol::{Finale, Outcome, Wait};

use super::*;
use crate::variant::Reporter;

pub(super) static ALL: &[Fault] = &[
    Fault::new(
        "elide-before-seal",
        "a backlog is elided while the orchestrator still needs slots",
        override_rules(
            overriding!(Rules { fn may_elide(&self, _: bool) -> bool { true } }),
            overriding!(model::Rules { fn may_elide(&self, _: bool) -> bool { true } }),
        ),
    ),
    Fault::new(
        "exit-without-seal",
        "a scheduler exits when all submitted tasks are complete, before the seal",
        override_rules(
            overriding!(Rules {
                fn may_leave(&self, total: Option<u32>, completed: &dyn Fn() -> u32) -> bool {
                    completed() >= total.unwrap_or(1)
                }
            }),
            overriding!(model::Rules { fn may_leave(&self, _: bool, all_counted: bool) -> bool { all_counted } }),
        ),
    ),
    Fault::new(
        "first-arriver-leads",
        "the close runs while a scheduler is still in dispatch",
        override_rules(
            overriding!(Rules { fn leads(&self, arrived: u32, _: u32) -> bool { arrived == 1 } }),
            overriding!(model::Rules { fn leads(&self, arrived: u32, _: u32) -> bool { arrived == 1 } }),
        ),
    ),
    Fault::new(
        "barrier-absentee",
        "a scheduler that dispatched nothing skips the barrier",
        override_rules(
            overriding!(Rules { fn arrives(&self, has_dispatched: bool) -> bool { has_dispatched } }),
            overriding!(model::Rules { fn arrives(&self, has_dispatched: bool) -> bool { has_dispatched } }),
        ),
    ),
    Fault::new(
        "elide-without-settle",
        "an error after an elision leaves tasks unreleased",
        override_rules(
            overriding!(Rules {
                fn finale(&self, outcome: Outcome) -> Option<Finale> {
                    (outcome == Outcome::Succeeded).then_some(Finale::Close)
                }
            }),
            overriding!(model::Rules {
                fn finale(&self, failed: bool) -> Option<model::Finale> {
                    (!failed).then_some(model::Finale::Close)
                }
            }),
        ),
    ),
    Fault::new(
        "close-on-error",
        "the leader closes a failed run",
        override_rules(
            overriding!(Rules { fn finale(&self, _: Outcome) -> Option<Finale> { Some(Finale::Close) } }),
            overriding!(model::Rules { fn finale(&self, _: bool) -> Option<model::Finale> { Some(model::Finale::Close) } }),
        ),
    ),
    Fault::new(
        "relaxed-arrival",
        "arrival does not order the leader after the others",
        change_sites(&[(Site::Arrive, SiteChange::Weaken(Ordering::AcqRel, Ordering::Relaxed))]),
    ),
    Fault::new(
        "error-not-polled",
        "the orchestrator's wait for a slot ignores the error latch",
        override_rules(
            overriding!(Rules { fn heeds_error(&self, wait: Wait) -> bool { wait != Wait::Slot } }),
            overriding!(model::Rules { fn error_ends(&self, wait: model::Wait) -> bool { wait != model::Wait::Room } }),
        ),
    ),
    Fault::new(
        "idle-thread-times-out",
        "a single parked thread fails the run",
        override_rules(
            overriding!(Rules { fn is_hopeless(&self, _: u32, _: u32) -> bool { true } }),
            None,
        ),
    ),
    Fault::new(
        "report-reads-task-state",
        "the stall report reads state that the hot path never writes",
        Variant { reporter: Reporter::OwnCopy, ..Variant::SHIPPED },
    ),
];
