//! The tests of the simulated memory, as one binary. `docs/memory.md` describes each module.

mod against_axioms;
mod against_loom;
mod against_simulator;
mod failures;
mod limits;
mod litmus;
mod liveness;
mod observations;
mod races;
mod reductions;
mod replay;
mod support;
