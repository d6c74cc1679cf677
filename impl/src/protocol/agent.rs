//! The agents of a run, their shared state, and the types that describe a submission.

pub use super::agent_group::{AgentGroup, Threads};
pub use super::core::Core;
pub use super::event_count::ParkState;
pub use super::layout::{Layout, LayoutBuilder};
pub use super::orchestrator::{Orchestrator, SlotPermit, SubmitError, SubmitRequest};
pub use super::ready::{Populations, UNKNOWN_POPULATIONS};
pub use super::requirements::{CoreRequirements, Unfit};
pub use super::scheduler::{AdmissionMode, Scheduler};
pub use super::shared::Shared;
pub use super::storage::Storage;

/// The result of one step of an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum StepOutcome {
    /// The step changed shared or private state.
    Progress,
    /// The step only read, and changed nothing, including the agent's private state.
    Idle,
    /// The agent has finished, and must not be stepped again.
    Done,
}
