//! The scheduler agent: polls its cores, completes finished tasks, dispatches ready ones, and
//! finally arrives at the barrier.

mod batch;
mod complete;
mod core_table;
mod dispatch;
mod shutdown;
mod sync_start;

use twinslot_types::{DrainPoint, SchedulerId};

use self::core_table::CoreTable;
pub use self::core_table::SlotObserver;
pub(super) use self::core_table::iter_set_bits;
use self::sync_start::Claims;
use super::ready::{Cursors, QueueSet};
use super::{Environment, Rules, Shared, StepOutcome, Task, Wait};

/// One scheduler's private state.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scheduler {
    id: SchedulerId,
    cores: CoreTable,
    claims: Claims,
    cursors: Cursors,
    /// The tasks that are completed and not yet released.
    backlog: Vec<Task>,
    /// Completions not yet added to the shared count. They are added when the scheduler is idle,
    /// since no run ends while one is busy.
    unpublished_count: u32,
    has_dispatched: bool,
}

/// Whether a scheduler accepts new work in a step. The driver may choose either in any step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AdmissionMode {
    /// The scheduler pops and dispatches ready tasks.
    Open,
    /// The scheduler only finishes its current tasks, and queues every task that becomes ready.
    Closed,
}

impl Scheduler {
    /// Creates the machine's schedulers, in id order.
    pub fn create_all<E: Environment>(shared: &Shared<E>) -> impl Iterator<Item = Self> {
        (0..shared.machine().schedulers).map(SchedulerId).map(|id| Self {
            id,
            cores: CoreTable::new(shared, id),
            claims: Claims::default(),
            cursors: Cursors::default(),
            backlog: Vec::new(),
            unpublished_count: 0,
            has_dispatched: false,
        })
    }

    /// Returns the scheduler's id.
    pub fn id(&self) -> SchedulerId {
        self.id
    }

    /// Returns a view of its cores' slots, for the stall report. A clone of the scheduler has
    /// separate slots.
    pub fn slot_observer(&self) -> SlotObserver {
        self.cores.slot_observer()
    }

    /// Returns the mask of its cores that have a task in flight.
    #[inline]
    pub(super) fn busy_cores(&self) -> u128 {
        self.cores.busy
    }

    /// Returns whether the other schedulers can finish every task without it.
    pub(super) fn is_quiescent(&self) -> bool {
        self.cores.busy == 0
            && self.claims.is_empty()
            && self.backlog.is_empty()
            && self.unpublished_count == 0
    }

    /// Returns whether it has reserved cores for a sync-start task that it has not yet dispatched.
    pub(super) fn has_reservation(&self) -> bool {
        !self.claims.is_empty()
    }

    /// Evaluates a [deferred predicate](Environment::defer_predicate), and queues its task.
    pub(super) fn route_deferred<E: Environment>(&mut self, shared: &Shared<E>, task: Task) {
        // A panic is logged as the orchestrator's, which made the task ready.
        if let Some(queue) = shared.choose_queue(task, shared.requirements(task), None) {
            shared.push_task(&mut self.cursors, queue, task, Some(self.id));
        }
    }

    /// Runs one round of polling and dispatch or, if there is neither to do, of housekeeping.
    #[inline]
    pub fn step<E: Environment>(&mut self, shared: &Shared<E>, mode: AdmissionMode) -> StepOutcome {
        let wait = || if self.claims.is_empty() { Wait::Work } else { Wait::Muster };
        if shared.error().is_some() && shared.env.rules().heeds_error(wait()) {
            return self.shut_down(shared, shared.seal.read());
        }
        let mut progressed = self.poll_cores(shared, mode);
        let queues = shared.storage.queues.in_use();
        if queues.intersects(QueueSet::SYNC) {
            progressed |= self.gather_gang(shared, queues, mode);
        }
        if mode == AdmissionMode::Open {
            progressed |= self.dispatch_ready(shared, queues);
            if queues.intersects(QueueSet::CORELESS) {
                progressed |= self.serve_coreless(shared, queues);
            }
        }
        if std::mem::take(&mut self.cursors.have_moved) || progressed {
            StepOutcome::Progress
        } else {
            self.run_housekeeping(shared)
        }
    }

    #[inline(never)]
    fn run_housekeeping<E: Environment>(&mut self, shared: &Shared<E>) -> StepOutcome {
        let had_work = self.unpublished_count > 0 || !self.backlog.is_empty();
        if self.unpublished_count > 0 {
            shared.add_completed(std::mem::take(&mut self.unpublished_count));
        }
        let sealed = shared.seal.read();
        let total = sealed.map(|sealed| sealed.total);
        if shared.env.rules().may_leave(total, &|| shared.load_completed()) {
            return self.shut_down(shared, sealed);
        }
        self.drain_backlog(shared, DrainPoint::Idle, sealed);
        if had_work { StepOutcome::Progress } else { StepOutcome::Idle }
    }
}
