//! Runs a program on one schedule: a random one, a recorded one, or one from another tool's run. A
//! context switch can occur at any operation.

mod follow;
mod random;
mod run;
mod shrink;
mod simulation;

pub(crate) use follow::replay_search_path;
pub use follow::{ExternalOperation, follow_choices, follow_schedule, replay_external_run};
pub use random::run_random_schedule;
pub use run::{Run, SchedulePoint, StaleRead};
pub use shrink::shrink_run;
