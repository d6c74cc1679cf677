//! Benign variants, which satisfy every property.

use twinslot_model::Transition;
use twinslot_runtime::protocol::{Completion, Reading, Slots};
use twinslot_trace::{Cond, Token};

use super::handshake::{is_case_d, is_model_case_d};
use super::*;

const fn benign_variant(name: &'static str, summary: &'static str, variant: Variant) -> Fault {
    Fault { name, summary, is_benign: true, variant }
}

const fn with_settings(settings: &'static [(&'static str, &'static str)]) -> Variant {
    Variant { settings, ..Variant::SHIPPED }
}

pub(super) static ALL: &[Fault] = &[
    benign_variant(
        "d-waits-for-pending",
        "a running task's fin is ignored while a task is pending",
        Variant {
            forgoes: &[Transition::CaseDWithPending],
            ..override_rules(
                overriding!(Rules {
                    fn complete(&self, slots: Slots, reading: Reading) -> Completion {
                        let waits = is_case_d(slots, reading) && slots.pending.is_some();
                        if waits { Completion { implied: None, shown: None, slots } } else { slots.complete(reading) }
                    }
                }),
                overriding!(model::Rules {
                    fn complete(&self, slots: model::Slots, token: Token, cond: Cond) -> model::Completion {
                        let waits = is_model_case_d(slots, token, cond) && slots.pending.is_some();
                        if waits { model::Completion { finished: Vec::new(), slots } } else { slots.complete(token, cond) }
                    }
                }),
            )
        },
    ),
    benign_variant(
        "never-elide",
        "release is always eager",
        with_settings(&[("release", "eager")]),
    ),
    benign_variant(
        "single-slot",
        "the pending slot is never used",
        with_settings(&[("slots", "1")]),
    ),
    benign_variant(
        "two-payload-buffers",
        "the token's low bit picks one of two buffers",
        with_settings(&[("payload_buffers", "2")]),
    ),
    benign_variant(
        "reversed-core-order",
        "cores are polled and filled in the opposite order",
        override_rules(
            overriding!(Rules { fn first_core(&self, cores: u128) -> usize { cores.ilog2() as usize } }),
            Some(&model::RightRules),
        ),
    ),
];
