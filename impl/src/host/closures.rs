//! The table of closures, with one entry for each ring slot.

#![expect(unsafe_code, reason = "the protocol transfers slots between threads without a lock")]

use std::cell::{Cell, UnsafeCell};
use std::collections::BTreeMap;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use smallbox::{SmallBox, smallbox};
use twinslot_types::TaskId;

use super::handoff::{Handoff, HandoffQueue};
use super::sync::{Mutex, OnceLock, lock};
use super::{Definition, Job, Part};
use crate::protocol::agent::Layout;
use crate::protocol::platform::{KernelAddress, KernelPanicked, Kernels, Seat};
use crate::protocol::rules::Task;

pub(super) enum Closure<'env> {
    /// Rule C1: only a single-part task uses this variant. Up to three words are stored inline.
    Once(UnsafeCell<SmallBox<dyn FnMut() + Send + 'env, [usize; 3]>>),
    Job(Box<Job<'env>>),
    Definition(&'env Definition<'env>, usize),
}

impl<'env> Closure<'env> {
    #[inline(always)]
    pub fn from_once(kernel: impl FnOnce() + Send + 'env) -> Self {
        let mut kernel = Some(kernel);
        let call = move || kernel.take().expect("a task runs once")();
        Self::Once(UnsafeCell::new(smallbox!(call)))
    }
}

/// The closures of one run. Only [`Runtime`](super::Runtime) uses it, always with the default
/// rules, so rule K1 of [`Kernels`] holds for every call.
pub(super) struct Closures<'env> {
    /// The slots of all rings, concatenated. Uninitialized, so a short run touches only a few.
    slots: Box<[MaybeUninit<UnsafeCell<Closure<'env>>>]>,
    ring_shift: u32,
    /// Rule C2: each ring's slots below its count are initialized. Only the orchestrator uses this.
    filled_counts: crossbeam_utils::CachePadded<[Cell<usize>; 4]>,
    /// The latest Definition in each slot, for the stall report, which must not read `slots`.
    layouts: Mutex<BTreeMap<usize, &'env Layout>>,
    first_panic: OnceLock<TaskId>,
    pub handoffs: HandoffQueue<'env>,
    /// Whether `store` may run the destructors of the job that it replaces.
    caller_runs: bool,
}

// SAFETY: by K1 and C1, a closure that is not `Sync` is used by one thread at a time, and it is
// `Send`. By C2, one thread uses `filled`.
unsafe impl Sync for Closures<'_> {}

impl<'env> Closures<'env> {
    pub fn new(ring_count: u32, slot_count: usize, caller_runs: bool) -> Self {
        Self {
            slots: Box::new_uninit_slice(slot_count),
            ring_shift: (slot_count / ring_count as usize).ilog2(),
            filled_counts: Default::default(),
            layouts: Mutex::default(),
            first_panic: OnceLock::new(),
            handoffs: HandoffQueue::default(),
            caller_runs,
        }
    }

    pub fn first_panic(&self) -> Option<TaskId> {
        self.first_panic.get().copied()
    }

    pub fn find_layout(&self, slot: usize) -> Option<&'env Layout> {
        lock(&self.layouts).get(&slot).copied()
    }

    #[inline]
    fn get_pointer(&self, slot: usize) -> *mut Closure<'env> {
        UnsafeCell::raw_get(self.slots[slot].as_ptr())
    }

    #[inline]
    fn get_closure(&self, slot: usize) -> &Closure<'env> {
        // SAFETY: K1. The slot's `store` happened before this call, and the next happens after it.
        unsafe { &*self.get_pointer(slot) }
    }

    #[inline]
    fn catch_panic<T>(&self, task: Task, call: impl FnOnce() -> T) -> Result<T, KernelPanicked> {
        catch_unwind(AssertUnwindSafe(call)).map_err(|_| {
            _ = self.first_panic.set(task.into());
            KernelPanicked
        })
    }
}

impl<'env> Kernels for Closures<'env> {
    type Kernel = Closure<'env>;

    #[inline(always)]
    fn store(&self, slot: usize, _: Task, kernel: Closure<'env>) {
        if let Closure::Definition(definition, _) = kernel {
            lock(&self.layouts).insert(slot, &definition.layout);
        }
        let (ring, index) = (slot >> self.ring_shift, slot & ((1 << self.ring_shift) - 1));
        if index < self.filled_counts[ring].get() {
            // SAFETY: C2 for the old closure, and K1: every use of it happened before this.
            let replaced = unsafe { self.get_pointer(slot).replace(kernel) };
            // A `Once` has dropped its captures by running, and a Definition is borrowed.
            if let Closure::Job(job) = replaced
                && job.has_destructor
                && !self.caller_runs
            {
                self.handoffs.push(Handoff::Drop(job));
            }
        } else {
            let filled_count = self.filled_counts[ring].replace(index + 1);
            assert_eq!(index, filled_count, "the slots of a ring must be filled in order");
            // SAFETY: no task has used the slot, so no other thread can access it.
            unsafe { self.get_pointer(slot).write(kernel) };
        }
    }

    #[inline(always)]
    fn run(&self, address: KernelAddress, block: u32, seat: Seat) -> Result<(), KernelPanicked> {
        self.catch_panic(address.task, || {
            match (self.get_closure(address.slot), address.node_index) {
                // SAFETY: C1 and K1. This is the only call for the closure.
                (Closure::Once(call), _) => (unsafe { &mut *call.get() })(),
                (Closure::Job(job), _) => (job.kernel)(Part { block, seat, argument: 0 }),
                (&Closure::Definition(definition, argument), node) => {
                    let index = node.expect("a Definition runs only its nodes") as usize;
                    definition.kernels[index](Part { block, seat, argument })
                }
            }
        })
    }

    fn evaluate_predicate(&self, address: KernelAddress) -> Result<bool, KernelPanicked> {
        let (predicate, argument) = match (self.get_closure(address.slot), address.node_index) {
            (Closure::Job(job), _) => (job.predicate.as_ref(), 0),
            (&Closure::Definition(definition, argument), Some(node)) => {
                (definition.predicates.get(&node), argument)
            }
            _ => (None, 0),
        };
        self.catch_panic(address.task, || predicate.is_none_or(|predicate| predicate(argument)))
    }

    #[inline]
    fn get_layout(&self, slot: usize, _: Task) -> &Layout {
        match self.get_closure(slot) {
            Closure::Definition(definition, _) => &definition.layout,
            _ => unreachable!("a submission holds a Definition"),
        }
    }
}

impl Drop for Closures<'_> {
    fn drop(&mut self) {
        struct Initialized<'a, T>(&'a mut [MaybeUninit<T>]);
        impl<T> Drop for Initialized<'_, T> {
            fn drop(&mut self) {
                // SAFETY: C2.
                unsafe { self.0.assume_init_drop() };
            }
        }
        // Dropping a `Vec` drops every item, even if one of their destructors panics.
        let rings = self.slots.chunks_mut(1 << self.ring_shift).zip(self.filled_counts.iter());
        drop(rings.map(|(ring, count)| Initialized(&mut ring[..count.get()])).collect::<Vec<_>>());
    }
}
