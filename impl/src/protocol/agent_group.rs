//! Agents that share a thread.

use std::num::NonZeroU32;

use super::StepOutcome::{Done, Idle, Progress};
use super::scheduler::iter_set_bits;
use super::{AdmissionMode, Core, Environment, Scheduler, Shared, SlotObserver, StepOutcome, Task};

/// Which agents share a thread. The orchestrator is never among them. With any of these, a
/// [`Runtime`](crate::Runtime) runs each part of a sync-start task on its own thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threads {
    /// Every scheduler and every core has its own thread, as on the accelerator.
    PerAgent,
    /// A scheduler shares a thread with its cores, so a large machine runs on a small computer.
    /// Kernels that share a thread run sequentially.
    PerScheduler,
    /// Like `PerScheduler`, with the schedulers assigned round-robin to at most this many threads.
    AtMost(NonZeroU32),
}

/// Agents that one thread steps in turn.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct AgentGroup {
    /// Each scheduler with its cores, if they are in this group.
    schedulers: Vec<(Scheduler, Vec<Core>)>,
    /// Detached cores, whose scheduler is in another group or has exited.
    cores: Vec<Core>,
}

impl AgentGroup {
    /// Creates all schedulers and cores of a run, grouped as `threads` specifies.
    pub fn create_all<E: Environment>(shared: &Shared<E>, threads: Threads) -> Vec<Self> {
        let count = match threads {
            Threads::AtMost(max_count) => max_count.get().min(shared.machine().schedulers),
            Threads::PerAgent | Threads::PerScheduler => shared.machine().schedulers,
        } as usize;
        let mut groups = vec![Self::default(); count];
        for (index, scheduler) in Scheduler::create_all(shared).enumerate() {
            groups[index % count].schedulers.push((scheduler, Vec::new()));
        }
        for core in Core::create_all(shared) {
            let owner = core.owner(shared).0 as usize;
            match threads {
                Threads::PerAgent => groups.push(Self { schedulers: vec![], cores: vec![core] }),
                _ => groups[owner % count].schedulers[owner / count].1.push(core),
            }
        }
        groups
    }

    /// Returns the schedulers that have not exited.
    pub fn schedulers(&self) -> impl Iterator<Item = &Scheduler> {
        self.schedulers.iter().map(|(scheduler, _)| scheduler)
    }

    /// Returns a view of each scheduler's slots.
    pub fn slot_observers(&self) -> impl Iterator<Item = SlotObserver> {
        self.schedulers().map(Scheduler::slot_observer)
    }

    /// Returns whether the other groups can finish every task without this one.
    pub fn is_quiescent(&self) -> bool {
        self.cores.is_empty() && self.schedulers().all(Scheduler::is_quiescent)
    }

    /// Steps each scheduler, and each core that may have work. Parked threads are notified
    /// immediately after each step, since the next may be a long kernel.
    #[inline]
    pub fn step<E: Environment>(&mut self, shared: &Shared<E>, mode: AdmissionMode) -> StepOutcome {
        let (mut outcome, mut exited_index) = (Idle, None);
        for (index, (scheduler, cores)) in self.schedulers.iter_mut().enumerate() {
            let step = scheduler.step(shared, mode);
            if step != Idle {
                outcome = Progress;
                shared.notify();
            }
            if step == Done {
                exited_index = Some(index);
                break;
            }
            if mode == AdmissionMode::Open
                && let Some(core_index) = scheduler.find_batch_core(shared)
                && let Some(core) =
                    cores.get_mut(core_index).filter(|core| !core.is_deferred(shared))
            {
                if scheduler.run_batch(shared, core_index, core) != Idle {
                    outcome = Progress;
                }
                continue;
            }
            // Only the core's own scheduler waits for it, so no notification is needed.
            for core_index in iter_set_bits(scheduler.busy_cores()) {
                let core = cores.get_mut(core_index).filter(|core| !core.is_deferred(shared));
                if core.is_some_and(|core| core.step(shared) != Idle) {
                    outcome = Progress;
                }
            }
        }
        if exited_index.is_some() || !self.cores.is_empty() || self.schedulers.is_empty() {
            self.step_detached_cores(shared, exited_index, outcome)
        } else {
            outcome
        }
    }

    #[inline(never)]
    fn step_detached_cores<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        exited_index: Option<usize>,
        mut outcome: StepOutcome,
    ) -> StepOutcome {
        if let Some(index) = exited_index {
            self.cores.extend(self.schedulers.remove(index).1);
        }
        self.cores.retain_mut(|core| {
            let step = if core.is_deferred(shared) { Idle } else { core.step(shared) };
            if step != Idle {
                outcome = Progress;
                shared.notify();
            }
            step != Done
        });
        if self.schedulers.is_empty() && self.cores.is_empty() { Done } else { outcome }
    }

    /// Passes the cores that [`step`](Self::step) has deferred to `step_concurrently`, which may
    /// block until all the parts of their tasks have started.
    ///
    /// The schedulers cannot dispatch meanwhile. So they are stepped first, until a whole pass
    /// dispatches no further part. Each has then dispatched its parts of these tasks and of every
    /// task that gathered earlier, so the oldest unfinished task never waits for a blocked group.
    pub(crate) fn step_deferred_cores<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        step_concurrently: impl FnOnce(Vec<&mut Core>),
    ) -> StepOutcome {
        let mut core_count = self.list_deferred_cores(shared).len();
        if core_count == 0 && !self.schedulers().any(Scheduler::has_reservation) {
            return Idle;
        }
        let mut outcome = Idle;
        loop {
            self.schedulers.retain_mut(|(scheduler, cores)| {
                let step = scheduler.step(shared, AdmissionMode::Closed);
                if step != Idle {
                    outcome = Progress;
                    shared.notify();
                }
                if step == Done {
                    self.cores.append(cores);
                }
                step != Done
            });
            let cores = self.list_deferred_cores(shared);
            if cores.is_empty() {
                return outcome;
            } else if cores.len() == core_count {
                step_concurrently(cores);
                return Progress;
            }
            core_count = cores.len();
        }
    }

    fn list_deferred_cores<E: Environment>(&mut self, shared: &Shared<E>) -> Vec<&mut Core> {
        let busy = self.schedulers.iter_mut().filter(|(scheduler, _)| scheduler.busy_cores() != 0);
        let cores = busy.flat_map(|(_, cores)| cores).chain(&mut self.cores);
        cores.filter(|core| core.is_deferred(shared)).collect()
    }

    /// Evaluates a [deferred predicate](Environment::defer_predicate), and queues its task.
    ///
    /// # Panics
    /// If the group has no scheduler.
    pub(crate) fn route_deferred<E: Environment>(&mut self, shared: &Shared<E>, task: Task) {
        self.schedulers[0].0.route_deferred(shared, task);
        shared.notify();
    }
}
