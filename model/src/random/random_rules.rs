//! Traces of schedulers that differ legally from the default rules, in behavior or in logging.

use fastrand::Rng;
use twinslot_trace::{Cond, Event, Header, Layer, Token};

use super::{choose_item, generate_scenario, run_random_walk, sample_one_in};
use crate::mechanism::{Completion, Mechanism, Rules, Run, Slots};

/// Far more than any random scenario needs.
const ACTION_COUNT_MAX: usize = 1_000_000;

/// A random combination of benign variants.
struct RandomRules {
    ignores_fin_before_pending: bool,
    logs_every_poll: bool,
    completes_late: bool,
}

impl Rules for RandomRules {
    fn complete(&self, slots: Slots, token: Token, cond: Cond) -> Completion {
        let is_not_pending_token = slots.pending.is_some_and(|pending| pending.token != token);
        if self.ignores_fin_before_pending && is_not_pending_token && cond == Cond::Fin {
            return Completion { finished: Vec::new(), slots };
        }
        slots.complete(token, cond)
    }

    fn logs_poll(&self, changes_state: bool) -> bool {
        changes_state || self.logs_every_poll
    }

    fn completes_at_once(&self) -> bool {
        !self.completes_late
    }
}

/// Returns a complete legal run of a random scenario, with random benign variants and a random set
/// of layers. The result depends only on `seed`.
pub fn generate_trace(seed: u64) -> (Header, Vec<Event>) {
    let rng = &mut Rng::with_seed(seed);
    let scenario = generate_scenario(rng.u64(..));
    let rules = RandomRules {
        ignores_fin_before_pending: rng.bool(),
        logs_every_poll: rng.bool(),
        completes_late: rng.bool(),
    };
    let run = Run::new(&scenario, &rules).expect("a random scenario has a model");
    let (mut header, mut events) =
        (run.build_header(), run_random_walk(&run, rng.u64(..), ACTION_COUNT_MAX));
    if !sample_one_in(rng, 4) {
        header.layers.retain(|_| !sample_one_in(rng, 3));
    }
    events.retain(|event| get_layer(event).is_none_or(|layer| header.layers.contains(&layer)));
    omit_optional_keys(rng, &mut header, &mut events);
    (header, events)
}

/// Removes a random subset of the keys that the trace format does not require.
fn omit_optional_keys(rng: &mut Rng, header: &mut Header, events: &mut [Event]) {
    // A false predicate is logged at the submission, at the completion, or at both.
    let (logs_predicate, logs_skipped) =
        choose_item(rng, [(true, true), (true, false), (false, true)]);
    // Nodes without `node_of` look like tasks, but their ids belong to no ring.
    let marks_nodes = header.layers.contains(&Layer::Queue) || rng.bool();
    header.ring_window.take_if(|_| !marks_nodes || sample_one_in(rng, 4));
    header.queue_slots.take_if(|_| sample_one_in(rng, 4));
    for event in events {
        match event {
            Event::Submit(submission) => {
                submission.work.predicate.take_if(|_| !logs_predicate);
                submission.node_of.take_if(|_| !marks_nodes);
            }
            Event::Complete { skipped, .. } => *skipped &= logs_skipped,
            _ => {}
        }
    }
}

fn get_layer(event: &Event) -> Option<Layer> {
    use Event::*;
    match event {
        Ack { .. } | Fin { .. } => Some(Layer::Cores),
        Submit(_) | Seal => Some(Layer::Graph),
        Release { .. } | Elide { .. } => Some(Layer::Release),
        Arrive { .. } | Close { .. } | Settle { .. } => Some(Layer::Barrier),
        Push { .. } | Full { .. } | Prepare { .. } | Launch { .. } => Some(Layer::Queue),
        ScopeBegin | ScopeEnd => Some(Layer::Scopes),
        Reserve { .. } => Some(Layer::Sync),
        Dispatch { .. } | Poll { .. } | Complete { .. } | Error { .. } | End { .. } => None,
    }
}
