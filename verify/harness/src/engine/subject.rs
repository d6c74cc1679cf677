//! The input of an engine.

use twinslot_trace::{Machine, Scenario};

use super::loom::InterleavingPlan;

/// A scenario, and the part of it that is of interest.
#[derive(Clone, Debug)]
pub enum Subject {
    /// A whole run.
    Whole(Scenario),
    /// A run of which loom interleaves one part. Other engines explore all of it.
    Component(Scenario, InterleavingPlan),
    /// Independent tasks on one core. The model takes any number of them, and loom is compared
    /// with it.
    Handshake(Scenario),
}

impl Subject {
    /// Returns its scenario.
    pub fn scenario(&self) -> &Scenario {
        let (Self::Whole(scenario) | Self::Component(scenario, _) | Self::Handshake(scenario)) =
            self;
        scenario
    }

    /// Returns its scenario, mutably.
    pub fn scenario_mut(&mut self) -> &mut Scenario {
        let (Self::Whole(scenario) | Self::Component(scenario, _) | Self::Handshake(scenario)) =
            self;
        scenario
    }
}

/// Returns `machine` reduced to the one core and one scheduler of a handshake.
pub(super) fn reduce_to_one_core(machine: Machine) -> Machine {
    Machine { clusters: 1, schedulers: 1, matrix_cores: 0, vector_cores: 1, ..machine }
}

/// Describes the bounds of a handshake on `machine` with `tasks`.
pub(super) fn describe_handshake(machine: &Machine, tasks: &str) -> String {
    let buffers = if machine.payload_buffers == 2 { ", two payload buffers" } else { "" };
    format!("1 core, {tasks}{buffers}")
}
