//! Starts threads, and returns an error when a resource limit does not allow them.
//!
//! `thread::Builder::spawn` reports a failure to allocate the stack. The new thread then maps its
//! signal stack, and a failure of that aborts the process. So the two limits on mappings are
//! checked first, where procfs shows them.

use std::{env, fs, io};

use super::sync::thread::{self, JoinHandle};
use super::sync::{AtomicUsize, Ordering::Relaxed, mpsc};

/// The standard library's default, when `RUST_MIN_STACK` is not set.
const DEFAULT_STACK_BYTES: usize = 2 << 20;
/// Address space that must stay free, for signal stacks and small allocations. More would refuse
/// runs that fit, since allocators reserve most of what a limit allows.
const RESERVED_BYTES: usize = 2 << 20;
/// A stack and a signal stack, each with a guard page.
const MAPPINGS_PER_THREAD: usize = 4;
/// Mappings that must stay free, for the allocator's arenas.
const RESERVED_MAPPINGS: usize = 1_024;

/// The number of [`PendingThread`]s in the process.
static PENDING_THREAD_COUNT: AtomicUsize = AtomicUsize::new(0);

/// Why the runtime could not start the threads that a run needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot start {thread_count} more thread{}: {cause}", if *thread_count == 1 { "" } else { "s" })]
pub struct SpawnError {
    thread_count: u32,
    cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
enum Cause {
    #[error("the stacks would exceed the address space limit (`ulimit -v`)")]
    AddressSpace,
    #[error("the stacks would exceed the limit on memory mappings (`vm.max_map_count`)")]
    MappingCount,
    #[error(
        "{}; check free memory and the limit on threads (`ulimit -u`, or the cgroup's `pids.max`)",
        .0.map_or_else(|| io::ErrorKind::Other.into(), io::Error::from_raw_os_error)
    )]
    OperatingSystem(Option<i32>),
}

/// A thread whose mappings procfs may not show yet.
struct PendingThread(());

impl PendingThread {
    fn new() -> Self {
        // ORDERING: the count is an estimate, and publishes no data.
        PENDING_THREAD_COUNT.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for PendingThread {
    fn drop(&mut self) {
        // ORDERING: as in `new`.
        PENDING_THREAD_COUNT.fetch_sub(1, Relaxed);
    }
}

/// Starts a thread for each name and function in `threads`, and appends it to `handles`. After an
/// error, `handles` has the threads that did start.
pub(super) fn spawn_threads(
    threads: impl ExactSizeIterator<Item = (String, impl FnOnce() + Send + 'static)>,
    handles: &mut Vec<JoinHandle<()>>,
) -> Result<(), SpawnError> {
    let thread_count = threads.len() as u32;
    let to_error = |cause| SpawnError { thread_count, cause };
    let pending_threads: Vec<_> = (0..thread_count).map(|_| PendingThread::new()).collect();
    if let Some(limit) = read_field("/proc/sys/vm/max_map_count", "") {
        // ORDERING: as in `PendingThread::new`.
        check_mapping_count(PENDING_THREAD_COUNT.load(Relaxed), limit).map_err(to_error)?;
    }
    let stack_bytes = env::var("RUST_MIN_STACK").ok().and_then(|bytes| bytes.parse().ok());
    let stack_bytes = stack_bytes.unwrap_or(DEFAULT_STACK_BYTES);
    let address_space_limit = read_field("/proc/self/limits", "Max address space");
    if let Some(limit) = address_space_limit {
        check_address_space(stack_bytes.saturating_mul(threads.len()), limit).map_err(to_error)?;
    }

    let mut remaining_count = threads.len();
    for ((name, function), pending_thread) in threads.zip(pending_threads) {
        let (start_sender, start_receiver) = mpsc::channel::<()>();
        let spawned = thread::Builder::new().name(name).stack_size(stack_bytes).spawn(move || {
            drop((pending_thread, start_sender));
            function();
        });
        let cause = |error: io::Error| Cause::OperatingSystem(error.raw_os_error());
        handles.push(spawned.map_err(cause).map_err(to_error)?);
        remaining_count -= 1;
        // The allocator may reserve an arena for the thread as it starts, so measure again.
        if let Some(limit) = address_space_limit {
            _ = start_receiver.recv();
            check_address_space(stack_bytes * remaining_count, limit).map_err(to_error)?;
        }
    }
    Ok(())
}

fn check_mapping_count(thread_count: usize, limit: usize) -> Result<(), Cause> {
    let Ok(mappings) = fs::read("/proc/self/maps") else { return Ok(()) };
    let used_count = mappings.iter().filter(|&&byte| byte == b'\n').count();
    let required_count = used_count + thread_count * MAPPINGS_PER_THREAD + RESERVED_MAPPINGS;
    if required_count <= limit { Ok(()) } else { Err(Cause::MappingCount) }
}

fn check_address_space(stack_bytes: usize, limit: usize) -> Result<(), Cause> {
    let Some(used_kibibytes) = read_field("/proc/self/status", "VmSize:") else { return Ok(()) };
    let required_bytes = (used_kibibytes * 1_024 + RESERVED_BYTES).saturating_add(stack_bytes);
    if required_bytes <= limit { Ok(()) } else { Err(Cause::AddressSpace) }
}

/// Returns the number after `label` in a procfs file, or `None` if it is missing or `unlimited`.
fn read_field(path: &str, label: &str) -> Option<usize> {
    let text = fs::read_to_string(path).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn mapping_check_includes_existing_mappings() {
        let limit = read_field("/proc/sys/vm/max_map_count", "").unwrap();
        assert_eq!(check_mapping_count(1, limit), Ok(()));
        let thread_count = (limit - RESERVED_MAPPINGS) / MAPPINGS_PER_THREAD;
        assert_eq!(check_mapping_count(thread_count, limit), Err(Cause::MappingCount));
    }
}
