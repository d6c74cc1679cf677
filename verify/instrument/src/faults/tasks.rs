//! Faults in the handling of a task's parts, producers and slot.

use twinslot_runtime::protocol::{Finish, Slots, Wait};

use super::*;

pub(super) static ALL: &[Fault] = &[
    Fault::new(
        "part-counted-as-task",
        "each part of a task counts as a completed task",
        override_rules(
            overriding!(Rules { fn count(&self, _: Finish, _: bool) -> u32 { 1 } }),
            overriding!(model::Rules { fn counts_part(&self, _: bool) -> bool { true } }),
        ),
    ),
    Fault::new(
        "batch-outruns-cores",
        "every block of a popped task is assumed to get a core",
        override_rules(
            overriding!(Rules { fn next_block(&self, _: u32, blocks: u32) -> u32 { blocks } }),
            overriding!(model::Rules { fn may_pop(&self, _: bool) -> bool { true } }),
        ),
    ),
    Fault::new(
        "sync-start-in-pending",
        "a sync-start block is put in a pending slot",
        override_rules(
            overriding!(Rules { fn may_reserve(&self, _: Slots) -> bool { true } }),
            overriding!(model::Rules { fn may_reserve(&self, _: model::Slots) -> bool { true } }),
        ),
    ),
    Fault::new(
        "sync-start-stale-attempt",
        "a scheduler claims cores using a stale value of the gang reservation word",
        Variant {
            model: overriding!(model::Rules { fn claim_stands(&self, _: model::Word, _: model::Word) -> bool { true } }),
            ..change_sites(&[(Site::GangClaim, SiteChange::Split)])
        },
    ),
    Fault::new(
        "sync-start-ignores-exit",
        "a scheduler that has claimed cores waits for the rest even after an error",
        override_rules(
            overriding!(Rules { fn heeds_error(&self, wait: Wait) -> bool { wait != Wait::Muster } }),
            overriding!(model::Rules { fn error_ends(&self, wait: model::Wait) -> bool { wait != model::Wait::Muster } }),
        ),
    ),
    Fault::new(
        "fanin-both-miss",
        "the submitter and the completing scheduler each miss the other's write",
        change_sites(&[
            (Site::WaitersJoin, SiteChange::Split),
            (Site::WaitersTake, SiteChange::Split),
        ]),
    ),
    Fault::new(
        "edge-to-consumed",
        "a consumer releases a reference that it never took on a completed producer",
        override_rules(
            overriding!(Rules { fn references(&self, is_complete: bool) -> u32 { (!is_complete).into() } }),
            None,
        ),
    ),
    Fault::new(
        "trylock-drops-advance",
        "two schedulers race to release references to one slot, and one update is lost",
        change_sites(&[(Site::ReturnedAdd, SiteChange::Split)]),
    ),
];
