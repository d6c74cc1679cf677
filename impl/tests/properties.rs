//! Properties of registers, tokens and core requirements, and each row of the completion table.

use quickcheck::{Gen, QuickCheck, Testable};
use twinslot_runtime::protocol::agent::CoreRequirements;
use twinslot_runtime::protocol::rules::{Completion, Dispatch, Reading, Slots, Task, next_token};
use twinslot_types::{Cond, Machine, Shape, Token, Work, code};

const RESERVED: u32 = 0x7FFF_FFF0;

fn check_property(property: impl Testable) {
    QuickCheck::new().rng(Gen::from_size_and_seed(100, 0)).tests(2_000).quickcheck(property);
}

#[test]
fn cond_encoding_round_trips() {
    fn property(bits: u32) -> bool {
        let reading = Reading::from(bits);
        u32::from(reading) == bits
            && reading.token.0 == bits % (1 << 31)
            && (reading.cond == Cond::Fin) == (bits >= 1 << 31)
    }
    check_property(property as fn(_) -> _);
}

#[test]
fn next_token_skips_reserved_values_and_flips_parity() {
    fn property(any_token: u32, offset: u8) -> bool {
        [any_token % RESERVED, RESERVED - 1 - u32::from(offset % 4)].into_iter().all(|token| {
            let next = next_token(Token(token)).0;
            next < RESERVED
                && next % 2 != token % 2
                && (next == token + 1 || next == 0 && token == RESERVED - 1)
        })
    }
    check_property(property as fn(_, _) -> _);
}

#[test]
fn readings_match_completion_table() {
    let [old, new] = [0, 1].map(|n| Some(Dispatch { token: Token(7 + n), task: Task(n) }));
    let [first, second] = [0, 1].map(|n| Some(Task(n)));
    let slots = |running, pending, reserved| Slots { running, pending, reserved };
    let (one, both) = (slots(old, None, true), slots(old, new, true));
    for (case, before, token, cond, implied, shown, after) in [
        ("A", both, 8, Cond::Fin, first, second, slots(None, None, false)),
        ("B", both, 8, Cond::Ack, first, None, slots(new, None, false)),
        ("C", one, 7, Cond::Ack, None, None, slots(old, None, false)),
        ("C, pending", both, 7, Cond::Ack, None, None, both),
        ("D", one, 7, Cond::Fin, None, first, slots(None, None, false)),
        ("D, pending", both, 7, Cond::Fin, None, first, slots(new, None, true)),
        ("other", both, 6, Cond::Fin, None, None, both),
    ] {
        let actual = before.complete(Reading { token: Token(token), cond });
        assert_eq!(actual, Completion { implied, shown, slots: after }, "{case}");
    }
}

#[test]
fn requirements_are_rejected_just_past_each_limit() {
    let machine = Machine::a5();
    for (shape, sync_start, limit, code) in [
        (Shape::Aiv, false, Work::BLOCKS_MAX, code::INVALID_TASK),
        (Shape::Aiv, true, 72, code::SYNC_START_TOO_WIDE),
        (Shape::Mix, true, 36, code::SYNC_START_TOO_WIDE),
        // A dummy has no parts to start together.
        (Shape::Dummy, true, Work::BLOCKS_MAX, code::INVALID_TASK),
    ] {
        let errors = [limit, limit + 1].map(|blocks| {
            let requirements =
                CoreRequirements::from(Work { blocks, sync_start, ..Work::of(shape) });
            requirements.check(&machine).map_err(|unfit| unfit.code())
        });
        assert_eq!(errors, [Ok(()), Err(code)], "{shape:?}");
    }
}

#[test]
fn single_vector_equals_default_work() {
    assert_eq!(CoreRequirements::SINGLE_VECTOR, Work::default().into());
}
