//! The six engines. Each implements [`EngineBackend`].

mod backend;
mod execution_log;
pub mod loom;
pub mod model;
mod result;
pub mod search;
pub mod shuttle;
pub mod sim;
mod subject;
pub mod threads;

pub use backend::{Capabilities, EngineBackend, Mode, RunContext, SeedCounts};
pub use result::{CheckResult, Stop};
pub use subject::Subject;
use twinslot_instrument::Engine;

/// How long an exhaustive check may take when there is no budget.
pub(crate) const SEARCH_TIME_MAX: std::time::Duration = std::time::Duration::from_secs(600);

/// Returns the implementation of `engine`.
pub fn select_backend(engine: Engine) -> &'static dyn EngineBackend {
    match engine {
        Engine::Search => &search::SearchBackend,
        Engine::Loom => &loom::LoomBackend,
        Engine::Model => &model::ModelBackend,
        Engine::Sim => &sim::SimBackend,
        Engine::Shuttle => &shuttle::ShuttleBackend,
        Engine::Threads => &threads::ThreadsBackend,
    }
}

/// What the backend of an [`Engine`] declares.
pub trait EngineExt: Copy {
    /// Returns its capabilities.
    fn capabilities(self) -> Capabilities;

    /// Returns whether it draws runs from seeds, and so never exhausts a scenario.
    fn is_sampler(self) -> bool {
        matches!(self.capabilities().mode, Mode::Sampling(_))
    }
}

impl EngineExt for Engine {
    fn capabilities(self) -> Capabilities {
        select_backend(self).capabilities()
    }
}
