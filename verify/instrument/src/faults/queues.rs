//! Faults in the handling of a full queue.

use twinslot_trace::OnFull;

use super::*;
use crate::variant::QueueDesign;

pub(super) static ALL: &[Fault] = &[
    Fault::new(
        "full-push-dropped",
        "a failed push is ignored",
        Variant {
            queue: QueueDesign::DropsWhenFull,
            model: overriding!(model::Rules { fn overflow(&self, _: OnFull) -> model::Overflow { model::Overflow::Ignore } }),
            ..Variant::SHIPPED
        },
    ),
    Fault::new(
        "full-push-spins",
        "a failed push is retried forever",
        Variant {
            queue: QueueDesign::SpinsWhenFull,
            model: overriding!(model::Rules { fn overflow(&self, _: OnFull) -> model::Overflow { model::Overflow::Retry } }),
            ..Variant::SHIPPED
        },
    ),
    Fault::new(
        "false-full",
        "the queue is a ring with a sequence number for each cell, which can report full when it is not",
        Variant { queue: QueueDesign::SequenceRing, ..Variant::SHIPPED },
    ),
];
