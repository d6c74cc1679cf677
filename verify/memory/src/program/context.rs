//! An agent's only interface to shared memory and to the oracle.

use std::cell::{Cell, Ref, RefCell};
use std::ptr::NonNull;

use corosensei::Yielder;

use super::StepStatus;
use crate::semantics::{Declaration, Location, Op, Site};

/// Declares a program's locations, and forwards its agents' operations to the engine that runs
/// them. It holds no values, so one program can be used for any number of runs.
///
/// A step may declare a location. Steps are run repeatedly, so the program must cache that location
/// and not declare it again.
pub struct ExecutionContext<O> {
    declarations: RefCell<Vec<Declaration>>,
    /// Rule C1: `Some` only while the coroutine that owns this yielder is running.
    yielder: Cell<Option<NonNull<AgentYielder<O>>>>,
    /// The value of each location while a hung run is inspected. Otherwise empty.
    snapshot: RefCell<Vec<u64>>,
}

type AgentYielder<O> = Yielder<u64, Request<O>>;

/// The reason for which an agent yielded to the engine.
pub(crate) enum Request<O> {
    Perform(Site, Op),
    /// Boxed, because every request is copied between stacks, and most requests are operations.
    Observation {
        site: Site,
        observation: Box<O>,
        is_atomic: bool,
    },
    StepEnd(StepStatus),
}

impl<O> Default for ExecutionContext<O> {
    fn default() -> Self {
        let (declarations, yielder, snapshot) = Default::default();
        Self { declarations, yielder, snapshot }
    }
}

impl<O> ExecutionContext<O> {
    /// Declares an atomic with the value `initial`.
    pub fn declare_atomic(&self, initial: u64) -> Location {
        self.declare_location(Declaration { initial, is_cell: false })
    }

    /// Declares a non-atomic cell with the value `initial`.
    pub fn declare_cell(&self, initial: u64) -> Location {
        self.declare_location(Declaration { initial, is_cell: true })
    }

    /// Performs `op` for the running agent. Returns the value read, or 0 if `op` does not read.
    ///
    /// # Panics
    /// If called outside [`Program::run_step`](crate::Program::run_step), as do the `emit_*`
    /// methods. A read under [`Run::inspect_hang`](crate::sim::Run::inspect_hang) is allowed.
    pub fn perform_op(&self, site: Site, op: Op) -> u64 {
        self.send_request(Request::Perform(site, op))
    }

    /// Sends `observation` to the oracle. Other agents may run after the previous operation.
    pub fn emit_observation(&self, site: Site, observation: O) {
        let observation = Box::new(observation);
        self.send_request(Request::Observation { site, observation, is_atomic: false });
    }

    /// Sends `observation` to the oracle atomically with the previous operation of this step. At
    /// the start of a step, it is the same as [`emit_observation`](Self::emit_observation).
    pub fn emit_atomic_observation(&self, site: Site, observation: O) {
        let observation = Box::new(observation);
        self.send_request(Request::Observation { site, observation, is_atomic: true });
    }

    fn declare_location(&self, location: Declaration) -> Location {
        let mut declarations = self.declarations.borrow_mut();
        declarations.push(location);
        Location::from_index(declarations.len() - 1)
    }

    pub(crate) fn declarations(&self) -> Ref<'_, Vec<Declaration>> {
        self.declarations.borrow()
    }

    pub(crate) fn send_request(&self, request: Request<O>) -> u64 {
        let Some(yielder) = self.yielder.take() else { return self.read_snapshot(request) };
        // SAFETY: C1. The yielder lives on the stack of the coroutine that made this call.
        let reply = unsafe { yielder.as_ref() }.suspend(request);
        self.yielder.set(Some(yielder));
        reply
    }

    #[cold]
    fn read_snapshot(&self, request: Request<O>) -> u64 {
        let value = match request {
            Request::Perform(_, Op::Load(location, _) | Op::Read(location)) => {
                self.snapshot.borrow().get(location.index()).copied()
            }
            _ => None,
        };
        value.expect("`ExecutionContext` was used outside `Program::run_step`")
    }

    pub(crate) fn with_snapshot<R>(&self, values: &[u64], body: impl FnOnce() -> R) -> R {
        // Other runs may have declared more locations since `values` was captured.
        let initial =
            self.declarations().iter().skip(values.len()).map(|new| new.initial).collect();
        self.snapshot.replace([values.to_vec(), initial].concat());
        let result = body();
        self.snapshot.take();
        result
    }

    /// Runs `body`, in a coroutine, with its requests sent to `yielder`.
    pub(crate) fn with_yielder<R>(&self, yielder: &AgentYielder<O>, body: impl FnOnce() -> R) -> R {
        struct YielderGuard<'a, O>(&'a ExecutionContext<O>);
        impl<O> Drop for YielderGuard<'_, O> {
            fn drop(&mut self) {
                self.0.yielder.set(None);
            }
        }
        self.yielder.set(Some(yielder.into()));
        let _guard = YielderGuard(self);
        body()
    }
}
