//! Visits every state of a whole run of the implementation, under weak memory.

use twinslot_instrument::{Failure, Feature, SimulatedRuntime, Variant};
use twinslot_memory::search::{SearchOutcome, search_program};
use twinslot_model::{Limits, Transitions};
use twinslot_trace::Scenario;

use super::sim::SimBackend;
use super::{Capabilities, CheckResult, Engine, EngineBackend, Mode, RunContext, Stop, Subject};
use crate::panic_hook::suppress_panic_output;

pub(super) struct SearchBackend;

impl EngineBackend for SearchBackend {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            mode: Mode::Exhaustive,
            unit: "states",
            // A searched state has no agents to take a stall report from.
            features: SimBackend.capabilities().features - Feature::ModifiedStallReport,
            reachable_transitions: Transitions::all(),
            runs_implementation: true,
            runs_quick_scenarios_first: true,
        }
    }

    fn run_check(&self, subject: &Subject, context: &RunContext) -> CheckResult {
        search_scenario(subject.scenario(), context.variant, context.limits)
    }
}

/// Searches a whole run of `scenario`.
pub fn search_scenario(scenario: &Scenario, variant: Variant, limits: &Limits) -> CheckResult {
    let program = SimulatedRuntime::new(scenario, variant);
    let searched = suppress_panic_output(|| search_program(&program, limits));
    let stop = match searched.outcome {
        SearchOutcome::Exhausted => None,
        SearchOutcome::CutShort(limit) => Some(Stop::CutShort(limit)),
        SearchOutcome::Failed(run) => {
            let failure = Failure::from_run(Engine::Search, &program, &run);
            Some(failure.expect("the search does not report a legal stall").into())
        }
    };
    CheckResult { count: searched.state_count, evidence: program.evidence(), stop }
}
