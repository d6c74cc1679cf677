//! One numbering for all the sites at which agents can be switched: the implementation's accesses,
//! the harness's own, and the logging of each kind of event.

use std::sync::LazyLock;

use strum::{Display, EnumCount, EnumIter, IntoEnumIterator};
use twinslot_memory::Site;
use twinslot_runtime::protocol;
use twinslot_trace::EventKind;

#[derive(Clone, Copy, Display, EnumCount, EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum HarnessSite {
    KernelStore,
    KernelCheck,
    KernelTake,
    KernelInput,
    KernelTime,
    KernelOutput,
    KernelFree,
    AddedLoad,
    SplitStore,
    Observation,
    Audit,
}

static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let accesses = protocol::Site::iter().map(|site| site.to_string());
    let logs = EventKind::iter().map(|kind| format!("log-{kind}"));
    accesses.chain(HarnessSite::iter().map(|site| site.to_string())).chain(logs).collect()
});

pub(super) fn from_access(site: protocol::Site) -> Site {
    Site(site as u8)
}

impl From<HarnessSite> for Site {
    fn from(site: HarnessSite) -> Self {
        Self(protocol::Site::COUNT as u8 + site as u8)
    }
}

pub(super) fn from_event(kind: EventKind) -> Site {
    Site((protocol::Site::COUNT + HarnessSite::COUNT) as u8 + kind as u8)
}

pub(super) fn get_name(site: Site) -> &'static str {
    &NAMES[usize::from(site.0)]
}

/// No access has this site.
pub(super) const UNUSED_SITE: Site = Site(u8::MAX);

pub(super) fn find_site(name: &str) -> Site {
    NAMES.iter().position(|known| known == name).map_or(UNUSED_SITE, |index| Site(index as u8))
}

/// The name of every site that a schedule can hold.
pub fn list_site_names() -> &'static [String] {
    &NAMES
}
