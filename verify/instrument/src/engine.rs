//! The names of the engines, which recordings store.

use strum::{Display, EnumIter, EnumString, IntoStaticStr};

/// An exploration engine. The suite runs them in this order.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, EnumString, IntoStaticStr,
)]
#[strum(serialize_all = "lowercase")]
pub enum Engine {
    /// Every state of a whole small run of the implementation, under weak memory.
    Search,
    /// Every interleaving of one component at a time, on loom.
    Loom,
    /// Every state of the model's mechanisms.
    Model,
    /// Seeded runs at any size, under weak memory and external faults.
    Sim,
    /// Random and PCT schedules, on shuttle.
    Shuttle,
    /// Real closures on real threads.
    Threads,
}
