//! Runs one planned scenario on the simulator.

use twinslot_instrument::{Engine, Failure, Fault, RunOutcome, SimulatedRuntime, Variant};
use twinslot_trace::{Scenario, ScheduleEntry, Stall};

use super::ReproduceError;

/// A simulated run that stalls in, or close to, a log's state.
#[derive(Clone, Debug)]
pub struct Reproduction {
    /// The contents of the run's trace file.
    pub trace: Vec<u8>,
    /// The runtime's state at the end of the run.
    pub stall: Stall,
    /// A clause that describes why the run stalls.
    pub cause: &'static str,
    /// The injected fault, if external faults alone cannot produce the state.
    pub fault: Option<&'static str>,
    /// A description of each logged value that the run does not match.
    pub mismatches: Vec<String>,
}

/// A scenario and a schedule that are expected to stall.
pub(super) struct Attempt {
    pub scenario: Scenario,
    pub schedule: Vec<ScheduleEntry>,
    pub cause: &'static str,
    pub fault: Option<&'static str>,
}

impl Attempt {
    /// Runs the attempt, and lists the mismatches of its stall with `compare`. Returns `None` if the
    /// scenario is invalid or does not stall, and an error if it is too large to simulate.
    pub fn simulate(
        self,
        compare: impl Fn(&Stall) -> Vec<String>,
    ) -> Result<Option<Reproduction>, ReproduceError> {
        let Self { scenario, schedule, cause, fault } = self;
        if scenario.validate().is_err() {
            return Ok(None);
        }
        scenario.check_size()?;
        let get_variant =
            |name| Fault::find_by_name(name).expect("the planner's fault exists").variant;
        let program = SimulatedRuntime::new(&scenario, fault.map_or(Variant::SHIPPED, get_variant));
        program.reserve_stacks().map_err(|_| ReproduceError::OutOfMemory)?;
        let run = program.follow_schedule(&schedule);
        let Some(stall) = program.snapshot_stall(&run) else { return Ok(None) };
        let trace = match program.classify_run(&run) {
            RunOutcome::Stalled if fault.is_none() => Some(program.write_stalled_trace(&run)),
            RunOutcome::Violated(_) if fault.is_some() => {
                Failure::from_run(Engine::Sim, &program, &run)
                    .map(|failure| failure.to_trace(fault))
            }
            _ => None,
        };
        Ok(trace.map(|trace| Reproduction {
            trace,
            mismatches: compare(&stall),
            stall,
            cause,
            fault,
        }))
    }
}
