//! What a check must exercise in order to pass.

use twinslot_instrument::{Evidence, Features, list_scenario_features};
use twinslot_model::{Transition, Transitions};
use twinslot_trace::Scenario;

use super::list_reachable_transitions;

/// A task is dispatched, and a run succeeds. No override excuses these.
const BASELINE: Transitions = enumset::enum_set!(Transition::Dispatch | Transition::Close);
/// A scenario that declares one of these and not `Close` is about failure, and need not succeed.
const FAILURES: Transitions =
    enumset::enum_set!(Transition::Settle | Transition::SettleElided | Transition::Overflow);

/// The evidence without which a check is vacuous.
pub(super) struct Requirements {
    /// Required of [`Evidence::coverage`].
    transitions: Transitions,
    /// Required of [`Evidence::whole_run_transitions`].
    baseline: Transitions,
    features: Features,
    /// The declared transitions that are not required, since the overrides make them impossible.
    pub ruled_out: Transitions,
}

impl Requirements {
    /// For the `effective` scenario that the overrides made of `original`.
    pub fn for_scenario(declared: Transitions, original: &Scenario, effective: &Scenario) -> Self {
        let reachable = list_reachable_transitions(original);
        let ruled_out = reachable - list_reachable_transitions(effective);
        let mut baseline = BASELINE & reachable;
        if !declared.is_disjoint(FAILURES) && !declared.contains(Transition::Close) {
            baseline.remove(Transition::Close);
        }
        Self {
            baseline,
            features: list_scenario_features(effective),
            ..Self::for_generator(declared, ruled_out)
        }
    }

    /// For generated scenarios, none of which can take the transitions in `ruled_out`.
    pub fn for_generator(declared: Transitions, ruled_out: Transitions) -> Self {
        let ruled_out = (declared & ruled_out) - BASELINE;
        Self {
            transitions: declared - ruled_out,
            baseline: BASELINE,
            features: Features::empty(),
            ruled_out,
        }
    }

    /// Requires no declared transition outside `reachable`.
    pub fn restrict_transitions(&mut self, reachable: Transitions) {
        self.transitions &= reachable;
    }

    /// Describes what `evidence` lacks, or returns `None` if it is sufficient.
    pub fn describe_missing(&self, evidence: &Evidence) -> Option<String> {
        let baseline = self.baseline - evidence.whole_run_transitions;
        let transitions = self.transitions - evidence.coverage.reached_transitions() - baseline;
        let names: Vec<_> = transitions.iter().map(|transition| transition.to_string()).collect();
        let features = (self.features - evidence.features).iter();
        let reasons: Vec<String> = [
            baseline.contains(Transition::Dispatch).then(|| "no task was dispatched".into()),
            baseline.contains(Transition::Close).then(|| "no run succeeded".into()),
            (!names.is_empty()).then(|| format!("never reached {}", names.join(", "))),
        ]
        .into_iter()
        .flatten()
        .chain(features.map(|feature| format!("`{feature}` never took effect")))
        .collect();
        (!reasons.is_empty()).then(|| reasons.join("; "))
    }
}
