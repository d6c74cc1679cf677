//! Suppose that your hardware wants tokens to count in larger strides. Is that safe?
//!
//! Write the decision once for the implementation and once for the model, and `cargo test` gives
//! a verdict on each.

use twinslot_harness::Variant;
use twinslot_trace::Token;

const FIRST_RESERVED: u32 = 0x7FFF_FFF0;

/// Each token is this much more than the last.
pub struct Stride(pub u32);

impl twinslot_runtime::protocol::Rules for Stride {
    fn next_token(&self, token: Token) -> Token {
        Token((token.0 + self.0) % FIRST_RESERVED)
    }
}

impl twinslot_model::mechanism::Rules for Stride {
    fn next_token(&self, token: Token) -> Token {
        Token((token.0 + self.0) % FIRST_RESERVED)
    }
}

impl Stride {
    /// The shipped scheduler, with this one change.
    pub fn variant(&'static self) -> Variant {
        Variant { rules: Some(self), model: Some(self), ..Variant::SHIPPED }
    }
}

#[cfg(test)]
mod tests {
    use twinslot_harness::{Engine, verify};

    use super::*;

    #[test]
    fn a_stride_of_three_is_safe_in_the_model() {
        verify(Stride(3).variant(), &[Engine::Model]).assert_holds();
    }

    #[test]
    fn a_stride_of_three_is_safe_in_the_implementation() {
        verify(Stride(3).variant(), &[Engine::Search, Engine::Sim]).assert_holds();
    }

    /// With two payload buffers the low bit picks one, so an even stride overwrites the buffer that
    /// the running kernel is reading.
    #[test]
    #[should_panic(expected = "payload-intact")]
    fn a_stride_of_two_is_unsafe_in_the_model() {
        verify(Stride(2).variant(), &[Engine::Model]).assert_holds();
    }

    #[test]
    #[should_panic(expected = "no-race")]
    fn a_stride_of_two_is_unsafe_in_the_implementation() {
        verify(Stride(2).variant(), &[Engine::Search]).assert_holds();
    }
}
