//! Exhaustive search of a mechanism under the monitor.

use twinslot_explore::{
    Counterexample, FailureKind, Limits, Move, SearchResult, System, compute_fingerprint,
};
use twinslot_trace::Event;

use crate::mechanism::{Action, Mechanism};
use crate::monitor::Monitor;
use crate::property::Violation;
use crate::transition::Coverage;

/// A mechanism's state, with the monitor's state after the events that led to it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MonitoredState<S> {
    /// The mechanism's state.
    pub state: S,
    monitor: Monitor,
}

impl<S> MonitoredState<S> {
    /// Returns the state before any action.
    pub fn new(mechanism: &impl Mechanism<State = S>) -> Self {
        Self { state: mechanism.initial_state(), monitor: Monitor::new(&mechanism.build_header()) }
    }

    /// Returns the monitor.
    pub fn monitor(&self) -> &Monitor {
        &self.monitor
    }

    /// Returns the state after `action`, and records its transitions in `coverage`.
    ///
    /// # Errors
    /// The monitor rejects one of the events of `action`.
    pub fn apply_action(
        &self,
        mechanism: &impl Mechanism<State = S>,
        action: Action<S>,
        coverage: &mut Coverage,
    ) -> Result<Self, Violation> {
        let mut monitor = self.monitor.clone();
        for event in &action.events {
            coverage.record(monitor.observe_event(event)?);
            if let (true, Event::Complete { task, .. }) = (mechanism.is_unbounded(), event) {
                monitor.forget_task(*task);
            }
        }
        Ok(Self { state: action.next_state, monitor })
    }
}

/// Returns the events along the `path` of a counterexample. `mechanism` must be the one that was
/// explored, or differ from it only in its task ids.
pub fn list_path_events(mechanism: &impl Mechanism, path: &[usize]) -> Vec<Event> {
    let mut state = mechanism.initial_state();
    let mut events = Vec::new();
    for &index in path {
        let action = mechanism.list_actions(&state).swap_remove(index);
        events.extend(action.events);
        state = action.next_state;
    }
    events
}

/// Adapts a mechanism to the search, and accumulates coverage.
struct Explorer<'a, M> {
    mechanism: &'a M,
    coverage: Coverage,
}

impl<M: Mechanism> System for Explorer<'_, M> {
    type State = MonitoredState<M::State>;
    type Error = Violation;

    fn create_initial_state(&mut self) -> Self::State {
        MonitoredState::new(self.mechanism)
    }

    fn visit_moves(
        &mut self,
        from: &Self::State,
        visit: &mut impl FnMut(Move, u128, &Self::State),
    ) -> Result<(), Violation> {
        for action in self.mechanism.list_actions(&from.state) {
            let is_productive =
                action.events.iter().any(|event| self.mechanism.is_productive(event));
            let label = Move { agent: action.agent, is_fair: action.is_fair, is_productive };
            let next = from.apply_action(self.mechanism, action, &mut self.coverage)?;
            visit(label, compute_fingerprint(&next), &next);
        }
        Ok(())
    }

    fn compute_fingerprint(&self, state: &Self::State) -> u128 {
        compute_fingerprint(state)
    }

    fn is_finished(&self, monitored: &Self::State) -> bool {
        self.mechanism.is_finished(&monitored.state)
    }

    fn estimate_state_bytes(&self, _: &Self::State) -> usize {
        // Most of a state is on the heap, in about twenty small allocations.
        8 * 1024
    }
}

/// Searches every state of `mechanism` breadth-first. Returns the result, with a shortest
/// counterexample if there is one, and the number of edges that took each transition.
pub fn explore_mechanism(
    mechanism: &impl Mechanism,
    limits: &Limits,
) -> (SearchResult<Counterexample<Violation>>, Coverage) {
    let mut explorer = Explorer { mechanism, coverage: Coverage::default() };
    let to_violation = |kind| match kind {
        FailureKind::InvalidMove(violation) => violation,
        FailureKind::Hang => Violation::hang(),
        FailureKind::Livelock { .. } => Violation::livelock(),
    };
    let result = twinslot_explore::explore_states(&mut explorer, limits);
    (result.map_counterexample(|found| found.map_failure(to_violation)), explorer.coverage)
}
