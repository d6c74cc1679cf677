//! The [`Platform`] of real runs: the standard library's atomics.

use twinslot_types::Queue;

use super::sync::{AtomicU32, AtomicU64, Ordering, fence};
use crate::protocol::inspect::{LocationName, Site};
use crate::protocol::platform::{Atomic, Cell, Cells, Platform};

pub(super) struct NativePlatform;

impl Platform for NativePlatform {
    type Atomic32 = AtomicU32;
    type Atomic64 = AtomicU64;
    type Cell = PlainWord;
    type QueueCells = Cells<Self>;

    fn create_atomic32(&self, _: LocationName, value: u32) -> AtomicU32 {
        value.into()
    }

    fn create_atomic64(&self, _: LocationName, value: u64) -> AtomicU64 {
        value.into()
    }

    fn create_cell(&self, _: LocationName) -> PlainWord {
        PlainWord(0.into())
    }

    fn create_queue_cells(&self, queue: Queue, capacity: u32) -> Cells<Self> {
        Cells::new(self, queue, capacity)
    }

    #[inline]
    fn fence(&self, _: Site, order: Ordering) {
        fence(order);
    }
}

/// A relaxed access compiles to the same instruction as a plain one, needs no `unsafe`, and lets
/// the stall report read the word at any time.
pub(super) struct PlainWord(AtomicU64);

impl Cell for PlainWord {
    #[inline]
    fn read(&self, _: Site) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    #[inline]
    fn write(&self, _: Site, value: u64) {
        self.0.store(value, Ordering::Relaxed);
    }
}

macro_rules! forward {
    ($atomic:ty, $word:ty: $($method:ident($($argument:ident: $kind:ty),*) -> $result:ty;)*) => {
        impl Atomic<$word> for $atomic {
            $(#[inline]
            fn $method(&self, _: Site, $($argument: $kind),*) -> $result {
                <$atomic>::$method(self, $($argument),*)
            })*
        }
    };
    ($atomic:ty, $word:ty) => {
        forward! { $atomic, $word:
            load(order: Ordering) -> $word;
            store(value: $word, order: Ordering) -> ();
            swap(value: $word, order: Ordering) -> $word;
            fetch_add(amount: $word, order: Ordering) -> $word;
            fetch_sub(amount: $word, order: Ordering) -> $word;
            compare_exchange(current: $word, new: $word, success: Ordering, failure: Ordering) -> Result<$word, $word>;
        }
    };
}

forward!(AtomicU32, u32);
forward!(AtomicU64, u64);
