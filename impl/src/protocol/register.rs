//! The bits of the `DATA` and `COND` registers.

use twinslot_types::{Cond, Token};

/// Tokens from here up are reserved. It is even, so the wrap keeps parity.
const RESERVED: u32 = 0x7FFF_FFF0;
const FIN: u32 = 1 << 31;

/// In `DATA`: the core must exit.
pub(super) const EXIT: Token = Token(RESERVED);
/// In `DATA`, with a token: the core must exit after running that dispatch.
pub(super) const THEN_EXIT: u32 = 1 << 31;
/// In either register: no task yet.
pub(super) const NO_TASK: Token = Token(0x7FFF_FFFF);

/// Returns the token after `token`, wrapping past the reserved values.
#[inline]
pub fn next_token(token: Token) -> Token {
    Token(if token.0 + 1 >= RESERVED { 0 } else { token.0 + 1 })
}

/// A value of `COND`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reading {
    /// Bits 0 to 30.
    pub token: Token,
    /// Bit 31.
    pub cond: Cond,
}

impl From<Reading> for u32 {
    #[inline]
    fn from(Reading { token, cond }: Reading) -> Self {
        token.0 | if cond == Cond::Fin { FIN } else { 0 }
    }
}

impl From<u32> for Reading {
    #[inline]
    fn from(bits: u32) -> Self {
        Self {
            token: Token(bits & !FIN),
            cond: if bits & FIN == 0 { Cond::Ack } else { Cond::Fin },
        }
    }
}
