//! The model's integration tests, as one binary.

mod actions;
mod diagram;
mod error_causes;
mod exploration;
mod faults;
mod fixtures;
mod generators;
mod layers;
mod monitor_reports;
mod monitors;
mod random_walks;
mod scenario_oracle;
mod scenarios;
mod shorthand;
mod waivers;
