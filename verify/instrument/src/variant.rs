//! The scheduler under test: the shipped code, with any changes made to it from outside.

use std::sync::atomic::Ordering;

use twinslot_model::{Transition, mechanism as model};
use twinslot_runtime::protocol::{RightRules, Rules, Site};

/// A scheduler to check. Changes are injected through the implementation's traits, so the runtime
/// crate holds no faulty code, and they never run on real threads.
#[derive(Clone, Copy)]
pub struct Variant {
    /// The implementation's decisions, if they are changed.
    pub rules: Option<&'static (dyn Rules + Sync)>,
    /// The same change in the model's terms, if it is a rule of the protocol and not of memory.
    pub model: Option<&'static dyn model::Rules>,
    /// Changes to single accesses.
    pub sites: &'static [(Site, SiteChange)],
    /// The design of the ready queues.
    pub queue: QueueDesign,
    /// The source of the cores' slots in the stall report.
    pub reporter: Reporter,
    /// Machine settings that it has in every scenario, as (key, value).
    pub settings: &'static [(&'static str, &'static str)],
    /// The transitions that it never takes, which checks therefore do not require.
    pub forgoes: &'static [Transition],
}

/// A change to the atomic access at one site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteChange {
    /// Replaces the first ordering with the second. A relaxed fence is omitted.
    Weaken(Ordering, Ordering),
    /// A relaxed load of the same atomic is added before it, as a refactoring might do.
    AddLoad,
    /// Replaces an update with a load and a store, between which another agent can run.
    Split,
}

/// The bounded part of a ready queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueDesign {
    /// The shipped queue.
    Shipped,
    /// The shipped queue, but a failed push reports success.
    DropsWhenFull,
    /// The shipped queue, but a failed push is retried.
    SpinsWhenFull,
    /// The conventional ring, with a shared head and tail and a sequence number for each cell.
    SequenceRing,
}

/// The source of the cores' slots in the stall report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reporter {
    /// The slots that the schedulers use.
    Shipped,
    /// A copy of them, which the hot path never writes.
    OwnCopy,
}

impl Variant {
    /// The code as it ships.
    pub const SHIPPED: Self = Self {
        rules: None,
        model: None,
        sites: &[],
        queue: QueueDesign::Shipped,
        reporter: Reporter::Shipped,
        settings: &[],
        forgoes: &[],
    };

    /// Whether it weakens a memory ordering.
    pub fn weakens_ordering(&self) -> bool {
        self.sites.iter().any(|(_, change)| matches!(change, SiteChange::Weaken(..)))
    }

    /// The implementation's rules: the changed ones, or the shipped ones.
    pub fn rules(&self) -> &'static (dyn Rules + Sync) {
        self.rules.unwrap_or(&RightRules)
    }

    /// The model's rules: the changed ones, or the correct ones.
    pub fn model_rules(&self) -> &'static dyn model::Rules {
        self.model.unwrap_or(&model::RightRules)
    }
}
