//! Runs the implementation once on the simulated memory, on a random schedule.

use twinslot_instrument::Feature::*;
use twinslot_instrument::{Failure, SimulatedRuntime, Variant};
use twinslot_memory::sim::run_random_schedule;
use twinslot_model::Transitions;
use twinslot_trace::Scenario;

use super::{
    Capabilities, CheckResult, Engine, EngineBackend, Mode, RunContext, SeedCounts, Stop, Subject,
};
use crate::panic_hook::suppress_panic_output;

pub(super) struct SimBackend;

impl EngineBackend for SimBackend {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            mode: Mode::Sampling(SeedCounts {
                fixed: 500,
                generated_graph: 500,
                generated_machine: 12_000,
            }),
            unit: "executions",
            features: FrozenScheduler
                | Quiescing
                | EagerParking
                | LostWrite
                | DispatchPolicy
                | SharedThreads
                | NonTerminatingKernel
                | WeakenedOrdering
                | ModifiedRuntime
                | UnmodeledVariant
                | ModifiedStallReport,
            reachable_transitions: Transitions::all(),
            runs_implementation: true,
            runs_quick_scenarios_first: false,
        }
    }

    fn run_check(&self, subject: &Subject, context: &RunContext) -> CheckResult {
        sample_scenario(subject.scenario(), context.variant, context.seed)
    }
}

/// Makes the run of `scenario` that `seed` selects.
pub fn sample_scenario(scenario: &Scenario, variant: Variant, seed: u64) -> CheckResult {
    let program = SimulatedRuntime::new(scenario, variant);
    if let Err(limit) = program.reserve_stacks() {
        return CheckResult::from_limit(limit);
    }
    let run = suppress_panic_output(|| run_random_schedule(&program, seed));
    let stop = Failure::from_run(Engine::Sim, &program, &run).map(Stop::from);
    CheckResult { count: 1, evidence: program.evidence(), stop }
}
