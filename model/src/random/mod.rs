//! Random scenarios and random legal runs, for state spaces too large to exhaust.

mod random_rules;
mod scenario;

use fastrand::Rng;
pub use random_rules::generate_trace;
pub use scenario::generate_scenario;
use twinslot_explore::AGENTS_MAX;
use twinslot_trace::Event;

use crate::mechanism::{Action, Mechanism};

/// Returns the events of one random path through `mechanism`. The path ends in a finished state,
/// when no fair action changes the state, or after `action_limit` actions.
pub fn run_random_walk(mechanism: &impl Mechanism, seed: u64, action_limit: usize) -> Vec<Event> {
    let mut rng = Rng::with_seed(seed);
    // Unequal agent weights reach cases that uniform scheduling almost never does.
    let weights = [(); AGENTS_MAX].map(|()| 1 << rng.u32(..5));
    // An error that is enabled in every state would otherwise end nearly every walk at its start.
    let first_error_index = rng.usize(..400);
    let (mut state, mut events) = (mechanism.initial_state(), Vec::new());
    for index in 0..action_limit {
        let mut actions = mechanism.list_actions(&state);
        let can_advance = |action: &Action<_>| action.is_fair && action.next_state != state;
        if mechanism.is_finished(&state) || !actions.iter().any(can_advance) {
            break;
        }
        let is_error = |action: &Action<_>| matches!(action.events[..], [Event::Error { .. }]);
        actions.retain(|action| action.is_fair || index >= first_error_index || !is_error(action));
        let get_weight = |action: &Action<_>| weights[usize::from(action.agent)];
        let mut ticket = rng.i32(0..actions.iter().map(get_weight).sum());
        let chosen = actions.into_iter().find(|action| {
            ticket -= get_weight(action);
            ticket < 0
        });
        let chosen = chosen.expect("`ticket` is below the total weight");
        events.extend(chosen.events);
        state = chosen.next_state;
    }
    events
}

fn sample_one_in(rng: &mut Rng, denominator: u32) -> bool {
    rng.u32(..denominator) == 0
}

fn choose_item<T, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    rng.choice(choices).expect("`choices` is not empty")
}
