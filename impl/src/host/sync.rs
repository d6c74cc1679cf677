//! The locks, atomics, channels, parking, threads and time that `host` uses.
//!
//! The rest of `host` imports them only from here, so that a checker such as shuttle or loom can
//! replace them in one file.

pub(super) use std::hint::spin_loop;
pub(super) use std::sync::atomic::{
    AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering, fence,
};
pub(super) use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError, RwLock, mpsc};
pub(super) use std::thread;
pub(super) use std::time::{Duration, Instant};

pub(super) use crossbeam_utils::Backoff;

/// Locks `mutex`, ignoring poisoning. Its data must stay valid if a holder panics.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
