//! The faults that the harness must detect, and the benign variants that it must pass. A faulty
//! rule is written twice, like the correct one: for the implementation and for the model.

/// A `&'static` set of rules with the given decisions overridden.
macro_rules! overriding {
    ($rules:path { $($decision:item)* }) => {{
        struct Changed;
        impl $rules for Changed {
            $($decision)*
        }
        Some(&Changed)
    }};
}

mod benign;
mod handshake;
mod queues;
mod shutdown;
mod tasks;

use std::sync::atomic::Ordering;

use twinslot_model::mechanism as model;
use twinslot_runtime::protocol::{Rules, Site};

use crate::variant::{SiteChange, Variant};

/// A catalogued change to the scheduler.
pub struct Fault {
    /// Its name on the command line and in traces.
    pub name: &'static str,
    /// What is changed.
    pub summary: &'static str,
    /// Whether it is a benign variant, which must pass.
    pub is_benign: bool,
    /// The scheduler with the change.
    pub variant: Variant,
}

/// A name that is not in the catalogue.
#[derive(Debug, thiserror::Error)]
#[error("no fault is named {0:?}; the faults are {names}", names = Fault::list_all().map(|f| f.name).collect::<Vec<_>>().join(", "))]
pub struct UnknownFaultError(String);

impl Fault {
    /// Returns the whole catalogue, with the benign variants last.
    pub fn list_all() -> impl Iterator<Item = &'static Self> {
        [handshake::ALL, tasks::ALL, queues::ALL, shutdown::ALL, benign::ALL].into_iter().flatten()
    }

    /// Returns the fault named `name`.
    ///
    /// # Errors
    /// No fault has that name.
    pub fn find_by_name(name: &str) -> Result<&'static Self, UnknownFaultError> {
        Self::list_all()
            .find(|fault| fault.name == name)
            .ok_or_else(|| UnknownFaultError(name.into()))
    }

    const fn new(name: &'static str, summary: &'static str, variant: Variant) -> Self {
        Self { name, summary, is_benign: false, variant }
    }
}

/// Builds a variant that changes the implementation's rules and, if given, the model's.
const fn override_rules(
    rules: Option<&'static (dyn Rules + Sync)>,
    model: Option<&'static dyn model::Rules>,
) -> Variant {
    Variant { rules, model, ..Variant::SHIPPED }
}

const fn change_sites(sites: &'static [(Site, SiteChange)]) -> Variant {
    Variant { sites, ..Variant::SHIPPED }
}
