//! State machines that generate the actions of the protocol's agents. A mechanism checks nothing:
//! it takes its decisions from [`Rules`], correct or faulty, and emits events for the monitor.

mod barrier;
mod core_allocator;
mod core_state;
mod gang;
mod handshake;
mod register;
mod ring;
mod rules;
mod run;
mod slots;
mod stream;
mod tasks;

use std::hash::Hash;

pub use gang::{GangRequest, Word};
pub use handshake::Handshake;
pub use rules::{Finale, Overflow, RightRules, Rules, Wait};
pub use run::Run;
pub use slots::{Completion, Dispatch, Finish, Slots};
pub use stream::Stream;
use twinslot_trace::{Event, Header};

/// A transition system whose agents act one at a time.
pub trait Mechanism {
    /// The combined state of all agents.
    type State: Clone + Eq + Hash;

    /// Returns the trace header that describes the machine and the emitted layers.
    fn build_header(&self) -> Header;

    /// Returns the state before any action.
    fn initial_state(&self) -> Self::State;

    /// Returns every action that is enabled in `state`.
    fn list_actions(&self, state: &Self::State) -> Vec<Action<Self::State>>;

    /// Returns whether a run may stop in `state` without being a hang.
    fn is_finished(&self, state: &Self::State) -> bool;

    /// Returns whether the workload is unbounded, so that ids of completed tasks are reused.
    fn is_unbounded(&self) -> bool {
        false
    }

    /// Returns whether `event` counts as progress. A fair cycle without progress is a livelock.
    fn is_productive(&self, event: &Event) -> bool {
        matches!(event, Event::Complete { .. })
    }
}

/// One atomic transition of one agent.
#[derive(Clone, Debug)]
pub struct Action<S> {
    /// The index of the agent.
    pub agent: u8,
    /// Whether fairness forces it. A stale read, an injected error or an early dispatch is
    /// optional.
    pub is_fair: bool,
    /// The events that it emits.
    pub events: Vec<Event>,
    /// The resulting state.
    pub next_state: S,
}

/// Collects the actions that are enabled in `state`.
struct ActionList<'a, S> {
    state: &'a S,
    enabled: Vec<Action<S>>,
}

impl<'a, S: Clone> ActionList<'a, S> {
    fn new(state: &'a S) -> Self {
        Self { state, enabled: Vec::new() }
    }

    /// Adds the action in which `agent` runs `apply` on a copy of the state.
    fn add(&mut self, agent: usize, is_fair: bool, apply: impl FnOnce(&mut S, &mut Vec<Event>)) {
        let (mut next_state, mut events) = (self.state.clone(), Vec::new());
        apply(&mut next_state, &mut events);
        self.enabled.push(Action { agent: agent as u8, is_fair, events, next_state });
    }
}
