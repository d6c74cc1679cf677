//! A variant's rules, with the scenario choosing when each token is dispatched.

use twinslot_runtime::protocol::{
    Completion, Finale, Finish, Outcome, Reading, Rules, Slots, Task, Wait,
};
use twinslot_trace::{Scenario, Token};

use super::MemoryBackend;
use crate::feature::Feature;

pub(super) struct DispatchPolicy<B> {
    backend: B,
    rules: &'static (dyn Rules + Sync),
    idle_only_tokens: Vec<Token>,
}

impl<B> DispatchPolicy<B> {
    pub fn new(backend: B, rules: &'static (dyn Rules + Sync), scenario: &Scenario) -> Self {
        Self { backend, rules, idle_only_tokens: scenario.idle_only_tokens.clone() }
    }
}

macro_rules! forward {
    ($($decision:ident($($argument:ident: $kind:ty),*) -> $result:ty;)*) => {
        $(fn $decision(&self, $($argument: $kind),*) -> $result {
            self.rules.$decision($($argument),*)
        })*
    };
}

// A method that is not forwarded here would silently ignore the variant's override.
#[deny(clippy::missing_trait_methods)]
impl<B: MemoryBackend> Rules for DispatchPolicy<B> {
    fn may_dispatch(&self, slots: Slots, token: Token) -> bool {
        let waits = slots.running.is_some() && self.idle_only_tokens.contains(&token);
        if waits {
            self.backend.record_feature(Feature::DispatchPolicy);
        }
        !waits && self.rules.may_dispatch(slots, token)
    }

    forward! {
        complete(slots: Slots, reading: Reading) -> Completion;
        may_reserve(slots: Slots) -> bool;
        is_hopeless(parked_count: u32, parking_agent_count: u32) -> bool;
        next_token(token: Token) -> Token;
        token(counter: Token, task: Task) -> Token;
        runs_in_place(payload_buffers: u32) -> bool;
        first_core(cores: u128) -> usize;
        next_block(unplaced: u32, blocks: u32) -> u32;
        count(finish: Finish, is_last_part: bool) -> u32;
        references(producer_is_complete: bool) -> u32;
        heeds_error(wait: Wait) -> bool;
        may_leave(total: Option<u32>, completed: &dyn Fn() -> u32) -> bool;
        leads(arrived: u32, schedulers: u32) -> bool;
        may_elide(sealed: bool) -> bool;
        arrives(has_dispatched: bool) -> bool;
        finale(outcome: Outcome) -> Option<Finale>;
    }
}
