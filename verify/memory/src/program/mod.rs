//! The interface of a program that runs on the simulated memory, and its failures.

mod context;
mod stepper;

use std::hash::Hash;

pub use self::context::ExecutionContext;
pub(crate) use self::context::Request;
pub(crate) use self::stepper::Stepper;
pub use self::stepper::{extract_panic_message, reserve_stacks};
use crate::semantics::{Location, Site};

/// Agents that share memory through an [`ExecutionContext`], and an oracle that checks the
/// observations that they emit.
///
/// An agent must be deterministic: a step may depend only on the agent's state and on the values
/// that the context returns. The search relies on that to memoize steps.
pub trait Program: 'static {
    /// One agent's private state between steps.
    type Agent: Clone + Eq + Hash;
    /// An event that an agent reports to the oracle.
    type Observation: Clone + Eq + Hash;
    /// The state of the oracle. It is part of the searched state.
    type Oracle: Clone + Eq + Hash;
    /// The error with which the oracle rejects a run.
    type Violation;
    /// A handle to an agent's live state, for [`Run::inspect_hang`](crate::sim::Run::inspect_hang).
    type Inspector;

    /// Returns the context in which the program's locations are declared.
    fn context(&self) -> &ExecutionContext<Self::Observation>;

    /// Returns the initial state of each agent.
    fn create_agents(&self) -> Vec<Self::Agent>;

    /// Returns the inspectors for the agents of one run, before their first step.
    fn create_inspectors(&self, _agents: &[Self::Agent]) -> Vec<Self::Inspector> {
        Vec::new()
    }

    /// Returns whether an agent may never run, as an error injector may. It cannot resolve a hang.
    fn is_optional(&self, _agent: usize) -> bool {
        false
    }

    /// Returns the optional agent, if any, that normally runs like the others but may stop
    /// permanently at any operation. A random run draws that operation.
    fn freezable_agent(&self) -> Option<usize> {
        None
    }

    /// Runs a bounded amount of work for `agent`. It must not block.
    fn run_step(&self, agent: &mut Self::Agent) -> StepStatus;

    /// Returns the initial state of the oracle.
    fn create_oracle(&self) -> Self::Oracle;

    /// Checks `observation` and updates `oracle`. The search calls it once for each distinct pair.
    ///
    /// # Errors
    /// `observation` violates a property.
    fn check_observation(
        &self,
        oracle: &mut Self::Oracle,
        observation: &Self::Observation,
    ) -> Result<(), Self::Violation>;

    /// Checks a run in which every non-optional agent has finished.
    ///
    /// # Errors
    /// `oracle` is not a valid final state.
    fn check_final_state(&self, oracle: &Self::Oracle) -> Result<(), Self::Violation>;

    /// Returns whether a run may stay unfinished, for example after an unrecoverable injected
    /// fault. The search then reports no hang; a simulated run still ends in
    /// [`ProgramFailure::Hang`].
    fn may_stall(&self, _oracle: &Self::Oracle) -> bool {
        false
    }

    /// Returns the bounds above which the program is considered to spin.
    fn budget(&self) -> Budget;
}

/// The result of [`Program::run_step`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepStatus {
    /// The step changed the agent or the memory, or emitted an observation.
    Progress,
    /// The step only loaded atomics, and did not change the agent.
    Idle,
    /// The agent has finished.
    Done,
}

/// Bounds that a program stays far below unless it spins.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// The maximum number of operations and observations in one step.
    pub max_ops_per_step: u32,
    /// The maximum number of non-idle steps in a simulated run. The search detects cycles instead.
    pub max_steps_per_run: u64,
}

/// The cause of a failed run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProgramFailure<V> {
    /// The oracle rejected an observation or the final state.
    Violated(V),
    /// An access to a cell is not ordered after an earlier one that it conflicts with.
    Race {
        /// The agent that made the later access.
        agent: usize,
        /// The site of the later access.
        site: Site,
        /// The cell.
        cell: Location,
    },
    /// Some agent is unfinished, and all are idle even on the newest values.
    Hang,
    /// The agents never finish or become idle, under a fair schedule.
    Livelock,
    /// One step exceeded [`Budget::max_ops_per_step`].
    StepLimitExceeded {
        /// The agent that ran the step.
        agent: usize,
    },
    /// A step panicked.
    Panic {
        /// The agent that ran the step.
        agent: usize,
        /// The panic message.
        message: String,
    },
}
