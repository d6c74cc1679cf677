//! The completion table as test vectors for another scheduler's unit tests.
//!
//! The fields of each struct are declared in alphabetical order, which is the key order of
//! `c/completion-vectors.json`.

use serde::Serialize;
use twinslot_trace::{Cond, TaskId, Token};

use crate::mechanism::{Completion, Dispatch, Slots};

const LAST_TOKEN: u32 = 0x7FFF_FFEF;
/// Each row has an older token, the running one, the pending one, and one not yet dispatched. The
/// last three rows wrap at each index, because a later token is not always a larger one.
const TOKEN_SEQUENCES: [[u32; 4]; 4] = [
    [4, 5, 6, 7],
    [LAST_TOKEN, 0, 1, 2],
    [LAST_TOKEN - 1, LAST_TOKEN, 0, 1],
    [LAST_TOKEN - 2, LAST_TOKEN - 1, LAST_TOKEN, 0],
];
/// The tokens in `COND` after the core has exited, and before its first task.
const RESERVED_TOKENS: [u32; 2] = [0x7FFF_FFFE, 0x7FFF_FFFF];

/// One input of [`Slots::complete`] with its expected output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CompletionVector {
    after: SlotsRecord,
    before: SlotsRecord,
    case: &'static str,
    cond: Cond,
    finished: Vec<TaskId>,
    /// The raw value of `COND`: `token`, with bit 31 set for a fin.
    register: u32,
    token: Token,
}

/// The serialized form of [`Slots`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
struct SlotsRecord {
    pending: Option<DispatchRecord>,
    reserved: bool,
    running: Option<DispatchRecord>,
}

/// The serialized form of [`Dispatch`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
struct DispatchRecord {
    task: TaskId,
    token: Token,
}

impl From<Slots> for SlotsRecord {
    fn from(Slots { running, pending, reserved }: Slots) -> Self {
        let to_record = |Dispatch { token, task }| DispatchRecord { task, token };
        Self { pending: pending.map(to_record), reserved, running: running.map(to_record) }
    }
}

/// Returns a vector for every value of `COND` in every reachable state of a core's slots.
pub fn build_completion_vectors() -> Vec<CompletionVector> {
    TOKEN_SEQUENCES.into_iter().flat_map(build_table).collect()
}

fn build_table(tokens: [u32; 4]) -> impl Iterator<Item = CompletionVector> {
    let build_slot = |token, task| Some(Dispatch { token: Token(token), task: TaskId(task) });
    let (running, pending) = (build_slot(tokens[1], 100), build_slot(tokens[2], 200));
    // A task leaves the pending slot when its token is observed, so `pending` implies `reserved`.
    let states = [
        Slots::default(),
        Slots { running, pending: None, reserved: true },
        Slots { running, pending: None, reserved: false },
        Slots { running, pending, reserved: true },
    ];
    states.into_iter().flat_map(move |slots| {
        let polled_tokens = tokens.into_iter().chain(RESERVED_TOKENS).map(Token);
        polled_tokens
            .flat_map(move |token| [Cond::Ack, Cond::Fin].map(|c| build_vector(slots, token, c)))
    })
}

fn build_vector(before: Slots, token: Token, cond: Cond) -> CompletionVector {
    let Completion { finished, slots: after } = before.complete(token, cond);
    CompletionVector {
        after: after.into(),
        before: before.into(),
        case: classify_case(before, token, cond),
        cond,
        finished: finished.into_iter().map(|(task, _)| task).collect(),
        register: u32::from(cond == Cond::Fin) << 31 | token.0,
        token,
    }
}

fn classify_case(slots: Slots, token: Token, cond: Cond) -> &'static str {
    let has_token = |slot: Option<Dispatch>| slot.is_some_and(|dispatch| dispatch.token == token);
    match (has_token(slots.pending), has_token(slots.running), cond) {
        (true, _, Cond::Fin) => "A",
        (true, _, Cond::Ack) => "B",
        (_, true, Cond::Ack) => "C",
        (_, true, Cond::Fin) if slots.pending.is_some() => "D-with-pending",
        (_, true, Cond::Fin) => "D",
        _ => "other",
    }
}
