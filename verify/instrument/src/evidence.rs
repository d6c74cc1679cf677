//! What a check was seen to exercise.

use std::collections::BTreeMap;

use twinslot_model::{Coverage, Transitions};
use twinslot_trace::Event;

use crate::feature::Features;

/// What occurred in the runs of a check. A check with too little of it is vacuous.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// The model's transitions. On loom, only the interleaved part of a run counts.
    pub coverage: Coverage,
    /// The transitions in any part of a run.
    pub whole_run_transitions: Transitions,
    /// The features that took effect.
    pub features: Features,
    /// By error code, the number of `error` events. A run has at most one.
    pub error_counts: BTreeMap<i32, u64>,
}

impl Evidence {
    /// Evidence that consists of `coverage` alone.
    pub fn from_coverage(coverage: Coverage) -> Self {
        Self { coverage, whole_run_transitions: coverage.reached_transitions(), ..Self::default() }
    }

    /// Records `event`, on which the monitor took the transitions `taken`.
    pub fn record_event(&mut self, event: &Event, taken: Transitions) {
        self.coverage.record(taken);
        self.whole_run_transitions |= taken;
        if let Event::Error { code, .. } = event {
            *self.error_counts.entry(*code).or_default() += 1;
        }
    }

    /// Adds `other` to this.
    pub fn merge(&mut self, other: &Self) {
        self.coverage.merge(&other.coverage);
        self.whole_run_transitions |= other.whole_run_transitions;
        self.features |= other.features;
        for (&code, count) in &other.error_counts {
            *self.error_counts.entry(code).or_default() += count;
        }
    }
}
