//! The parts of a scenario or a variant that only some engines implement.

use enumset::{EnumSet, EnumSetType};
use strum::Display;
use twinslot_trace::{ExternalFaults, KernelBehavior, Machine, Scenario, Task};

use crate::variant::{QueueDesign, Reporter, Variant};

/// Something that an engine must implement for its verdict to be valid.
#[derive(Debug, EnumSetType, Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Feature {
    /// A scheduler may stop permanently at any access.
    FrozenScheduler,
    /// A scheduler stops taking new work in mid-run.
    Quiescing,
    /// An agent parks as soon as it is idle.
    EagerParking,
    /// A register write is dropped.
    LostWrite,
    /// The scenario decides which tokens wait for an idle core.
    DispatchPolicy,
    /// Several agents share one thread.
    SharedThreads,
    /// A kernel never returns.
    NonTerminatingKernel,
    /// The supply of tasks is unbounded.
    EndlessTasks,
    /// The variant weakens a memory ordering.
    WeakenedOrdering,
    /// The variant changes the implementation.
    ModifiedRuntime,
    /// The variant changes the implementation, and has no counterpart in the model.
    UnmodeledVariant,
    /// The variant changes the model only.
    ModelOnlyVariant,
    /// The variant changes the stall report.
    ModifiedStallReport,
}

/// A set of features.
pub type Features = EnumSet<Feature>;

impl Feature {
    /// A noun phrase for messages.
    pub fn description(self) -> &'static str {
        match self {
            Self::FrozenScheduler => "a scheduler that freezes",
            Self::Quiescing => "a scheduler that stops taking work",
            Self::EagerParking => "agents that park whenever they are idle",
            Self::LostWrite => "a lost register write",
            Self::DispatchPolicy => "tokens that wait for an idle core",
            Self::SharedThreads => "agents that share a thread",
            Self::NonTerminatingKernel => "a kernel that never returns",
            Self::EndlessTasks => "an unbounded workload",
            Self::WeakenedOrdering => "a weakened memory ordering",
            Self::ModifiedRuntime => "a changed implementation, which never runs on real threads",
            Self::UnmodeledVariant => "a change that has no counterpart in the model",
            Self::ModelOnlyVariant => "a change to the model alone",
            Self::ModifiedStallReport => "a changed stall report",
        }
    }
}

fn collect_features<const N: usize>(candidates: [(Feature, bool); N]) -> Features {
    candidates.into_iter().filter_map(|(feature, is_used)| is_used.then_some(feature)).collect()
}

// The patterns below have no `..`, so a new field does not compile until it is classified. A field
// that is bound to `_` is implemented by every engine.

/// Returns the features that `scenario` uses.
pub fn list_scenario_features(scenario: &Scenario) -> Features {
    let Scenario {
        machine,
        tasks,
        external_faults,
        idle_only_tokens,
        parks_when_idle,
        thread_count,
        quiesces_after,
        unbounded_workload,
    } = scenario;
    let Machine {
        clusters: _,
        schedulers: _,
        matrix_cores: _,
        vector_cores: _,
        rings: _,
        window: _,
        node_slots: _,
        queue_slots: _,
        on_full: _,
        backlog: _,
        slots: _,
        serial: _,
        payload_buffers: _,
        release: _,
        first_token: _,
    } = machine;
    let ExternalFaults { may_cancel: _, orchestrator_fails_after: _, lost_write, may_freeze } =
        external_faults;
    collect_features([
        (Feature::FrozenScheduler, may_freeze.is_some()),
        (Feature::Quiescing, quiesces_after.is_some()),
        (Feature::EagerParking, *parks_when_idle),
        (Feature::LostWrite, lost_write.is_some()),
        (Feature::DispatchPolicy, !idle_only_tokens.is_empty()),
        (Feature::SharedThreads, thread_count.is_some()),
        (Feature::NonTerminatingKernel, tasks.iter().any(has_non_terminating_kernel)),
        (Feature::EndlessTasks, unbounded_workload.is_some()),
    ])
}

fn has_non_terminating_kernel(task: &Task) -> bool {
    let Task { deps: _, work: _, nodes, kernel, duration: _, scope_depth: _, new_scope: _ } = task;
    match kernel {
        KernelBehavior::NeverReturns => true,
        KernelBehavior::Returns | KernelBehavior::Panics => {
            nodes.iter().any(has_non_terminating_kernel)
        }
    }
}

/// Returns the features that `variant` uses.
pub fn list_variant_features(variant: &Variant) -> Features {
    let Variant { rules, model, sites, queue, reporter, settings: _, forgoes: _ } = variant;
    let changes_report = *reporter != Reporter::Shipped;
    let changes_runtime =
        rules.is_some() || !sites.is_empty() || *queue != QueueDesign::Shipped || changes_report;
    collect_features([
        (Feature::WeakenedOrdering, variant.weakens_ordering()),
        (Feature::ModifiedRuntime, changes_runtime),
        (Feature::UnmodeledVariant, changes_runtime && model.is_none()),
        (Feature::ModelOnlyVariant, !changes_runtime && model.is_some()),
        (Feature::ModifiedStallReport, changes_report),
    ])
}

/// Returns the features that an engine needs to check `variant` on `scenario`.
pub fn list_required_features(scenario: &Scenario, variant: &Variant) -> Features {
    list_scenario_features(scenario) | list_variant_features(variant)
}

/// Removes `features` from a generated `scenario`.
pub fn remove_features(scenario: &mut Scenario, features: Features) {
    for feature in features & list_scenario_features(scenario) {
        match feature {
            Feature::FrozenScheduler => scenario.external_faults.may_freeze = None,
            Feature::Quiescing => scenario.quiesces_after = None,
            Feature::EagerParking => scenario.parks_when_idle = false,
            Feature::LostWrite => scenario.external_faults.lost_write = None,
            Feature::DispatchPolicy => scenario.idle_only_tokens.clear(),
            Feature::SharedThreads => scenario.thread_count = None,
            Feature::NonTerminatingKernel => scenario.tasks.iter_mut().for_each(terminate_kernels),
            Feature::EndlessTasks => scenario.unbounded_workload = None,
            Feature::WeakenedOrdering
            | Feature::ModifiedRuntime
            | Feature::UnmodeledVariant
            | Feature::ModelOnlyVariant
            | Feature::ModifiedStallReport => unreachable!("{feature} belongs to a variant"),
        }
    }
}

fn terminate_kernels(task: &mut Task) {
    if task.kernel == KernelBehavior::NeverReturns {
        task.kernel = KernelBehavior::Returns;
    }
    task.nodes.iter_mut().for_each(terminate_kernels);
}
