//! The named scenarios, and the selection of checks from them.

mod catalogue;
mod check;
mod graph;
mod reachability;
mod requirements;

pub use catalogue::list_scenarios;
pub(crate) use check::PreparedCheck;
pub use check::{Check, Overrides};
pub use graph::convert_graph;
pub use reachability::list_reachable_transitions;
use twinslot_model::Transitions;
use twinslot_trace::{InvalidMachine, InvalidScenario, Machine, Setting};

use crate::engine::Subject;
use twinslot_instrument::Engine;

/// A scenario of the catalogue.
#[derive(Clone, Debug)]
pub struct NamedScenario {
    /// Its name on the command line.
    pub name: &'static str,
    /// What it checks.
    pub description: &'static str,
    /// Its scenario, or the generator of its scenarios.
    pub source: Source,
    /// Its default engines.
    pub engines: &'static [Engine],
    /// Whether it is in the standard suite. The others take longer, and run by name.
    pub is_standard: bool,
    /// Whether its search, or its first seeds, take under about a second. Such checks run first, so
    /// that most bugs are found at once.
    pub is_quick: bool,
    /// A check that misses one of these transitions is vacuous.
    pub required_transitions: Transitions,
}

/// Where the scenario of a run comes from.
#[derive(Clone, Debug)]
pub enum Source {
    /// It is the same for every run.
    Fixed(Box<Subject>),
    /// Each seed generates one, on this machine if one is given.
    Generated(Option<Machine>),
}

impl From<Subject> for Source {
    fn from(subject: Subject) -> Self {
        Self::Fixed(subject.into())
    }
}

/// An invalid selection of checks.
#[derive(Debug, thiserror::Error)]
pub enum SelectError {
    /// The name is not in the catalogue.
    #[error("no scenario is named {0:?}; the scenarios are {names}", names = list_scenarios().iter().map(|named| named.name).collect::<Vec<_>>().join(", "))]
    UnknownScenario(String),
    /// A generated scenario can only be sampled.
    #[error(
        "`{0}` draws a scenario from each seed, so it runs on sim, shuttle and threads, and not on {1}"
    )]
    NotSampler(&'static str, Engine),
    /// A setting is unknown or out of range.
    #[error(transparent)]
    Setting(#[from] InvalidMachine),
    /// The scenario is too large to simulate.
    #[error(transparent)]
    Size(#[from] InvalidScenario),
}

/// Returns the checks for the scenarios with these `names`, or for the standard suite if `names` is
/// empty.
///
/// `engines` narrows the standard suite; a scenario given by name runs on exactly those. Each
/// of `settings` overrides the machine of every scenario.
///
/// # Errors
/// See [`SelectError`].
pub fn select_checks(
    names: &[String],
    engines: &[Engine],
    settings: &[Setting],
) -> Result<Vec<Check>, SelectError> {
    let overrides = Overrides { machine: None, settings: settings.to_vec() };
    build_checks(&find_scenarios(names)?, engines, names.is_empty(), &overrides)
}

/// Returns the scenarios with these `names`, or the standard suite if `names` is empty.
///
/// # Errors
/// A name is not in the catalogue.
pub fn find_scenarios(names: &[String]) -> Result<Vec<NamedScenario>, SelectError> {
    let mut catalogue = list_scenarios();
    if let Some(unknown) =
        names.iter().find(|name| catalogue.iter().all(|named| named.name != *name))
    {
        return Err(SelectError::UnknownScenario(unknown.clone()));
    }
    catalogue.retain(|named| {
        if names.is_empty() {
            named.is_standard
        } else {
            names.iter().any(|name| name == named.name)
        }
    });
    Ok(catalogue)
}

/// Returns the checks of `scenarios` on `engines`, or on their default engines if `engines` is
/// empty. With `only_default_engines`, a scenario runs only on those of `engines` that are its
/// defaults.
///
/// # Errors
/// See [`SelectError`].
pub fn build_checks(
    scenarios: &[NamedScenario],
    engines: &[Engine],
    only_default_engines: bool,
    overrides: &Overrides,
) -> Result<Vec<Check>, SelectError> {
    let mut checks = Vec::new();
    for named in scenarios {
        let is_selected = |engine: &Engine| match engines {
            [] => named.engines.contains(engine),
            _ => {
                engines.contains(engine)
                    && (!only_default_engines || named.engines.contains(engine))
            }
        };
        for engine in <Engine as strum::IntoEnumIterator>::iter().filter(is_selected) {
            checks.push(Check::new(named, engine, overrides)?);
        }
    }
    checks.sort_by_key(|check| (!check.has_priority, check.engine));
    Ok(checks)
}
