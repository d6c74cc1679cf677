//! The memory limit of a search.

use std::path::Path;

use bytesize::ByteSize;
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use crate::cgroup;

/// Returns `requested` in bytes. The default is half of the memory that this process can still
/// allocate, so that a search stops before the process is killed.
pub fn select_limit(requested: Option<ByteSize>) -> Option<u64> {
    requested.map(|size| size.as_u64()).or_else(compute_default_limit)
}

fn compute_default_limit() -> Option<u64> {
    let ram = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let system = System::new_with_specifics(ram).ok().map(|system| system.available_memory());
    // The system reports 0 for an unknown value, but a cgroup with 0 bytes available is full.
    let system = system.filter(|&bytes| bytes > 0);
    let limits =
        [system, cgroup::get_available_memory(Path::new("/proc/self")), get_address_space_limit()];
    limits.into_iter().flatten().min().map(|bytes| bytes / 2)
}

#[cfg(unix)]
fn get_address_space_limit() -> Option<u64> {
    rlimit::Resource::AS.get_soft().ok()
}

#[cfg(not(unix))]
fn get_address_space_limit() -> Option<u64> {
    None
}
