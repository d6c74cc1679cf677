//! Faults in the handshake between a core and its scheduler.

use twinslot_runtime::protocol::{Completion, Finish, Reading, Slots, Task};
use twinslot_trace::{Cond, TaskId, Token};

use super::*;

/// Returns whether `reading` is the fin of the running task.
pub(super) fn is_case_d(slots: Slots, reading: Reading) -> bool {
    reading.cond == Cond::Fin && slots.running.is_some_and(|sent| sent.token == reading.token)
}

pub(super) fn is_model_case_d(slots: model::Slots, token: Token, cond: Cond) -> bool {
    cond == Cond::Fin && slots.running.is_some_and(|sent| sent.token == token)
}

/// Overrides case D with the slots `$after`, computed from the previous and the correct slots.
macro_rules! case_d {
    ($slots:ident, |$before:pat_param, $correct:pat_param| $after:expr) => {
        override_rules(
            overriding!(Rules {
                fn complete(&self, slots: Slots, reading: Reading) -> Completion {
                    type $slots = twinslot_runtime::protocol::Slots;
                    let mut completion = slots.complete(reading);
                    if is_case_d(slots, reading) {
                        let ($before, $correct) = (slots, completion.slots);
                        completion.slots = $after;
                    }
                    completion
                }
            }),
            overriding!(model::Rules {
                fn complete(&self, slots: model::Slots, token: Token, cond: Cond) -> model::Completion {
                    type $slots = model::Slots;
                    let mut completion = slots.complete(token, cond);
                    if is_model_case_d(slots, token, cond) {
                        let ($before, $correct) = (slots, completion.slots);
                        completion.slots = $after;
                    }
                    completion
                }
            }),
        )
    };
}

pub(super) static ALL: &[Fault] = &[
    Fault::new(
        "no-ack-wait",
        "a second dispatch does not wait for the first one's ack",
        override_rules(
            overriding!(Rules { fn may_dispatch(&self, _: Slots, _: Token) -> bool { true } }),
            overriding!(model::Rules { fn may_dispatch(&self, _: model::Slots) -> bool { true } }),
        ),
    ),
    Fault::new(
        "d-clears-state",
        "case D clears both slots, even with a task pending",
        case_d!(S, |_, _| S::default()),
    ),
    Fault::new(
        "d-frees-early",
        "case D promotes the pending task and frees its reservation",
        case_d!(S, |_, correct| S { reserved: false, ..correct }),
    ),
    Fault::new(
        "d-keeps-reservation",
        "a fin whose ack was missed leaves the reservation held",
        case_d!(S, |before, correct| S { reserved: before.reserved, ..correct }),
    ),
    Fault::new(
        "no-case-a",
        "a fin for the pending token is ignored",
        override_rules(
            overriding!(Rules {
                fn complete(&self, slots: Slots, reading: Reading) -> Completion {
                    match slots.complete(reading) {
                        Completion { implied: Some(_), shown: Some(_), .. } => Completion { implied: None, shown: None, slots },
                        correct => correct,
                    }
                }
            }),
            overriding!(model::Rules {
                fn complete(&self, slots: model::Slots, token: Token, cond: Cond) -> model::Completion {
                    let correct = slots.complete(token, cond);
                    if correct.finished.len() == 2 { model::Completion { finished: Vec::new(), slots } } else { correct }
                }
            }),
        ),
    ),
    Fault::new(
        "implied-finish-uncounted",
        "a finish implied by the next token wakes consumers but is not counted",
        override_rules(
            overriding!(Rules {
                fn count(&self, finish: Finish, is_last_part: bool) -> u32 {
                    (is_last_part && finish == Finish::Shown).into()
                }
            }),
            overriding!(model::Rules {
                fn counts(&self, finish: model::Finish) -> bool {
                    finish == model::Finish::Shown
                }
            }),
        ),
    ),
    Fault::new(
        "ack-before-copy",
        "the kernel runs from a payload that the core reads after its ack",
        override_rules(
            overriding!(Rules { fn runs_in_place(&self, _: u32) -> bool { true } }),
            overriding!(model::Rules { fn copies_before_ack(&self) -> bool { false } }),
        ),
    ),
    Fault::new(
        "token-is-task-id",
        "the token is the task's number within its ring, so two rings collide",
        override_rules(
            overriding!(Rules { fn token(&self, _: Token, task: Task) -> Token { Token(task.local()) } }),
            overriding!(model::Rules { fn token(&self, _: Token, task: TaskId) -> Token { Token(task.0 as u32) } }),
        ),
    ),
    Fault::new(
        "token-hits-reserved",
        "the counter wraps through the reserved values",
        override_rules(
            overriding!(Rules { fn next_token(&self, token: Token) -> Token { Token((token.0 + 1) % (1 << 31)) } }),
            overriding!(model::Rules { fn next_token(&self, token: Token) -> Token { Token((token.0 + 1) % (1 << 31)) } }),
        ),
    ),
    Fault::new(
        "signal-before-payload",
        "DATA is written without release ordering",
        change_sites(&[(
            Site::DataSignal,
            SiteChange::Weaken(Ordering::Release, Ordering::Relaxed),
        )]),
    ),
    Fault::new(
        "fin-without-acquire",
        "COND is read without acquire ordering",
        change_sites(&[(Site::CondPoll, SiteChange::Weaken(Ordering::Acquire, Ordering::Relaxed))]),
    ),
];
