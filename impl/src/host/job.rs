//! A task of any shape.

use twinslot_types::{Machine, Shape, Work};

use crate::protocol::agent::{CoreRequirements, Unfit};
use crate::protocol::platform::Seat;

/// Identifies the part of a task that one call of its kernel runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Part {
    /// The index of the block, from 0.
    pub block: u32,
    /// The core's position in its cluster. A single vector part may get either vector core.
    pub seat: Seat,
    /// For a node, the argument of its Definition's submission; otherwise 0.
    pub argument: usize,
}

pub(super) type Kernel<'env> = Box<dyn Fn(Part) + Send + Sync + 'env>;
pub(super) type Predicate<'env> = Box<dyn Fn(usize) -> bool + Send + Sync + 'env>;

/// A task whose kernel runs once for each part of each block.
///
/// ```
/// use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
/// use twinslot_runtime::{Job, Machine, Runtime, Shape};
///
/// let parts = AtomicU32::new(0);
/// let job = Job::new(Shape::Mix, |_| _ = parts.fetch_add(1, Relaxed)).blocks(100);
/// Runtime::new(Machine::a5())?.run(|tasks| tasks.submit_job(&[], job))?;
/// assert_eq!(parts.into_inner(), 300);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct Job<'env> {
    work: Work,
    pub(super) kernel: Kernel<'env>,
    pub(super) predicate: Option<Predicate<'env>>,
    /// Whether dropping its closures may run user code.
    pub(super) has_destructor: bool,
}

impl<'env> Job<'env> {
    /// Creates a job with one block of `shape`. The kernel of a dummy never runs.
    pub fn new(shape: Shape, kernel: impl Fn(Part) + Send + Sync + 'env) -> Self {
        Self::of(Work::of(shape), kernel)
    }

    /// Creates a job from `work`, as a graph file describes it. Its predicate is a constant.
    pub fn of(work: Work, kernel: impl Fn(Part) + Send + Sync + 'env) -> Self {
        let predicate = work.predicate.map(|value| Box::new(move |_| value) as _);
        Self { work, has_destructor: has_destructor(&kernel), kernel: Box::new(kernel), predicate }
    }

    /// Sets the number of blocks, which may start at different times.
    pub fn blocks(mut self, blocks: u32) -> Self {
        self.work.blocks = blocks;
        self
    }

    /// Starts no part until there is an idle core for each. The parts then run concurrently, each on
    /// a thread of its own, so they may wait for each other.
    ///
    /// ```
    /// use std::sync::Barrier;
    /// use twinslot_runtime::{Job, Machine, Runtime, Shape};
    ///
    /// let machine = Machine { clusters: 4, schedulers: 2, ..Machine::default() };
    /// let all = Barrier::new(4);
    /// let job = Job::new(Shape::Aiv, |_| _ = all.wait()).blocks(4).sync_start();
    /// Runtime::new(machine)?.run(|tasks| tasks.submit_job(&[], job))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn sync_start(mut self) -> Self {
        self.work.sync_start = true;
        self
    }

    /// Evaluates `predicate` once the producers have completed. If it returns `false`, the task
    /// completes without running. It takes the [`Part::argument`], and runs on a worker thread.
    ///
    /// ```
    /// use std::sync::OnceLock;
    /// use twinslot_runtime::{Job, Runtime, Shape, host};
    ///
    /// let converged = OnceLock::new();
    /// Runtime::new(host(None))?.run(|tasks| {
    ///     let check = tasks.submit(&[], || _ = converged.set(true))?;
    ///     let refine = Job::new(Shape::Aiv, |_| unreachable!()).only_if(|_| !converged.wait());
    ///     tasks.submit_job(&[check], refine)
    /// })?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn only_if(mut self, predicate: impl Fn(usize) -> bool + Send + Sync + 'env) -> Self {
        self.work.predicate = Some(true);
        self.has_destructor |= has_destructor(&predicate);
        self.predicate = Some(Box::new(predicate));
        self
    }

    /// Checks, before a run, that `machine` can run the job.
    ///
    /// # Errors
    /// See [`Unfit`].
    pub fn check(&self, machine: &Machine) -> Result<(), Unfit> {
        self.requirements().check(machine)
    }

    pub(super) fn requirements(&self) -> CoreRequirements {
        self.work.into()
    }
}

fn has_destructor<T>(_: &T) -> bool {
    std::mem::needs_drop::<T>()
}
