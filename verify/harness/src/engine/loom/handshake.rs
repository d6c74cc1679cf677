//! Compares the implementation's handshake with the model's, history by history.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use twinslot_instrument::runtime::Observation;
use twinslot_instrument::{Feature, Variant, list_variant_features};
use twinslot_model::Limits;
use twinslot_model::mechanism::Handshake;
use twinslot_trace::{Event, Scenario, Token};

use super::{AgentId, InterleavingPlan, ThreadPlan, explore_inspecting};
use crate::engine::{CheckResult, Stop};

/// Explores one core's handshake for every choice of dispatch times, and requires that the
/// implementation has exactly the model's completion histories.
pub(super) fn compare_histories(
    scenario: &Scenario,
    variant: Variant,
    limits: &Limits,
) -> CheckResult {
    let (machine, task_count) = (scenario.machine, scenario.tasks.len() as u32);
    let mut scenario = scenario.clone();
    let plan = InterleavingPlan {
        prelude: vec![AgentId::Orchestrator; task_count as usize],
        threads: vec![
            ThreadPlan::UntilIdle(AgentId::Scheduler(0)),
            ThreadPlan::UntilIdle(AgentId::Core(0)),
        ],
        finishes_run: true,
    };

    let mut result = CheckResult::default();
    let histories = Arc::new(Mutex::new(BTreeSet::new()));
    // Each task but the first is dispatched either as early as possible, or once the core is idle.
    for policy_bits in 0..1_u32 << (task_count - 1) {
        let later_tokens = std::iter::successors(Some(Token(machine.first_token)), |&token| {
            Some(variant.rules().next_token(token))
        })
        .skip(1);
        let planned =
            (0..task_count - 1).zip(later_tokens).filter(|(bit, _)| policy_bits >> bit & 1 == 1);
        scenario.idle_only_tokens = planned.map(|(_, token)| token).collect();
        let histories = Arc::clone(&histories);
        result.merge(explore_inspecting(&scenario, &plan, variant, limits, move |observations| {
            let mut history = Observation::list_events(observations);
            history.retain(Handshake::is_in_history);
            let completed = history.iter().filter(|event| matches!(event, Event::Complete { .. }));
            if completed.count() == task_count as usize {
                histories.lock().expect("the lock is not poisoned").insert(history);
            }
        }));
        if result.stop.is_some() {
            return result;
        }
    }

    let histories = histories.lock().expect("the lock is not poisoned");
    let expected =
        Handshake::list_completion_histories(machine, variant.model_rules(), task_count.into());
    if !list_variant_features(&variant).contains(Feature::UnmodeledVariant)
        && *histories != expected
    {
        let (shared_count, expected_count) =
            (histories.intersection(&expected).count(), expected.len());
        let other_count = histories.len() - shared_count;
        let reason = format!(
            "loom reached {shared_count} of the model's {expected_count} completion histories, and {other_count} others"
        );
        result.stop = Some(Stop::Vacuous(reason));
    }
    result
}
