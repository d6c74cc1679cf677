//! Each faulty rule violates a known property, in a scenario where the correct rules hold.

use twinslot_model::Property::*;
use twinslot_model::mechanism::{Finale, Overflow, RightRules, Rules, Run, Slots, Wait, Word};
use twinslot_trace::{Machine, OnFull, Scenario, Task, TaskId, Token};

use crate::fixtures::*;

/// Defines each test `$name`: overriding `$method` violates `$property` in `$scenario`.
macro_rules! fault_tests {
    ($($name:ident: $property:ident in $scenario:expr, $method:item)+) => {$(
        #[test]
        fn $name() {
            struct FaultyRules;
            impl Rules for FaultyRules {
                $method
            }
            verify_model(&build_run(&$scenario));
            let violation = find_violation(&Run::new(&$scenario, &FaultyRules).unwrap());
            assert_eq!(violation.property, $property);
        }
    )+};
}

/// Builds a scenario in which two tasks become ready at once, with a queue capacity of 1.
fn build_fan_out() -> Scenario {
    let machine = Machine { queue_slots: 1, ..ONE_CORE };
    build_scenario(machine, &[build_task(AIV, &[]), build_task(AIV, &[0]), build_task(AIV, &[0])])
}

/// Builds a scenario of two tasks that have the same index in different rings.
fn build_two_rings() -> Scenario {
    let tasks = [build_task(AIV, &[]), Task { scope_depth: 1, ..build_task(AIV, &[]) }];
    build_scenario(Machine { rings: 2, ..ONE_CORE }, &tasks)
}

fault_tests! {
    token_is_task_id: FreshToken in build_two_rings(),
    fn token(&self, _: Token, task: TaskId) -> Token {
        Token(task.0 as u32)
    }

    token_hits_reserved: FreshToken
        in build_flat(Machine { first_token: 0x7FFF_FFEF, ..ONE_CORE }, &[AIV, AIV]),
    fn next_token(&self, counter: Token) -> Token {
        Token((counter.0 + 1) & 0x7FFF_FFFF)
    }

    ack_before_copy: PayloadIntact in build_flat(ONE_CORE, &[AIV, AIV]),
    fn copies_before_ack(&self) -> bool {
        false
    }

    part_counted_as_task: LeaveClean in build_flat(MIXED_CORES, &[PAIR]),
    fn counts_part(&self, _: bool) -> bool {
        true
    }

    batch_outruns_cores: Progress in build_flat(ONE_CORE, &[AIV, AIV]),
    fn may_pop(&self, _: bool) -> bool {
        true
    }

    sync_start_in_pending: SyncStartTogether in build_flat(ONE_CORE, &[AIV, SYNC_AIV]),
    fn may_reserve(&self, _: Slots) -> bool {
        true
    }

    sync_start_stale_attempt: SyncStartTogether in build_flat(TWO_SCHEDULERS, &[SYNC_AIV]),
    fn claim_stands(&self, _: Word, _: Word) -> bool {
        true
    }

    claim_ignores_task_id: SyncStartTogether in build_flat(TWO_SCHEDULERS, &[SYNC_AIV, SYNC_AIV]),
    fn claim_stands(&self, expected: Word, actual: Word) -> bool {
        matches!((expected, actual), (Word::Shows(a), Word::Shows(b)) if a.missing == b.missing)
    }

    sync_start_ignores_exit: Progress
        in build_flat(TWO_SCHEDULERS, &[WIDE_SYNC]).with_cancellation(),
    fn error_ends(&self, wait: Wait) -> bool {
        wait != Wait::Muster
    }

    full_push_dropped: Progress in build_fan_out(),
    fn overflow(&self, _: OnFull) -> Overflow {
        Overflow::Ignore
    }

    full_push_spins: Progress in build_fan_out(),
    fn overflow(&self, _: OnFull) -> Overflow {
        Overflow::Retry
    }

    exit_without_seal: LeaveClean in build_flat(ONE_CORE, &[AIV]),
    fn may_leave(&self, _: bool, all_counted: bool) -> bool {
        all_counted
    }

    first_arriver_leads: CloseLast in build_flat(TWO_SCHEDULERS, &[AIV]),
    fn leads(&self, arrival_count: u32, _: u32) -> bool {
        arrival_count == 1
    }

    close_on_error: CloseOnSuccess in build_flat(ONE_CORE, &[AIV]).with_cancellation(),
    fn finale(&self, _: bool) -> Option<Finale> {
        Some(Finale::Close)
    }

    error_not_polled: Progress
        in build_flat(Machine { window: 1, ..ONE_CORE }, &[AIV, AIV]).with_cancellation(),
    fn error_ends(&self, wait: Wait) -> bool {
        wait != Wait::Room
    }
}

#[test]
fn retried_push_succeeds_after_another_agent_pops() {
    struct Spins;
    impl Rules for Spins {
        fn overflow(&self, _: OnFull) -> Overflow {
            Overflow::Retry
        }
    }
    // Only the orchestrator pushes.
    let scenario = build_flat(Machine { queue_slots: 1, ..ONE_CORE }, &[AIV, AIV]);
    let (_, coverage) = verify_model(&Run::new(&scenario, &Spins).unwrap());
    assert!(coverage.count(twinslot_model::Transition::Spill) > 0, "no push was rejected");
}

#[test]
fn error_ends_rule_has_no_effect_without_waits() {
    struct IgnoresErrors;
    impl Rules for IgnoresErrors {
        fn error_ends(&self, _: Wait) -> bool {
            false
        }
    }
    let scenario = build_flat(ONE_CORE, &[AIV]).with_cancellation();
    let explore_with = |rules| verify_model(&Run::new(&scenario, rules).unwrap());
    assert_eq!(explore_with(&IgnoresErrors), explore_with(&RightRules));
}
