//! Checks events from any source against the properties. Each submodule checks one group.
//!
//! The monitors check the protocol and not a policy: any order of ready tasks, any choice of core,
//! repeated polls and late completion are legal.

/// Returns a violation of the property unless the condition holds.
macro_rules! require {
    ($condition:expr, $property:ident, $($detail:tt)+) => {
        if !$condition {
            reject!($property, $($detail)+);
        }
    };
}

/// Returns a violation of the property.
macro_rules! reject {
    ($property:ident, $($detail:tt)+) => {
        return Err($crate::property::Violation::new(
            $crate::property::Property::$property,
            format_args!($($detail)+),
        ))
    };
}

/// Like `require!`, but waivable: the monitor can continue after this violation.
macro_rules! check {
    ($waivers:ident, $condition:expr, $property:ident, $($detail:tt)+) => {
        if !$condition {
            violate!($waivers, $property, $($detail)+);
        }
    };
}

/// Like `reject!`, but if the property is waived, records the violation and continues.
macro_rules! violate {
    ($waivers:ident, $property:ident, $($detail:tt)+) => {
        if !$waivers.record_violation($crate::property::Property::$property) {
            reject!($property, $($detail)+);
        }
    };
}

mod accounting;
mod cores;
mod definitions;
mod error_cause;
mod queues;
mod reservations;
mod shutdown;
mod tasks;
mod waivers;

use strum::IntoEnumIterator;
use twinslot_trace::{
    BusyCore, CoreId, DrainPoint, Event, Header, Layer, Queue, SchedulerId, Stall, Status, TaskId,
};

use self::accounting::RingAccounting;
use self::cores::{CoreInfo, CoreMonitor};
use self::definitions::DefinitionMonitor;
use self::queues::QueueMonitor;
use self::reservations::ReservationMonitor;
use self::shutdown::ShutdownMonitor;
use self::tasks::TaskMonitor;
pub use self::waivers::{UnwaivableError, Waivers};
use crate::property::{Property, Violation};
use crate::transition::{Transition, Transitions};

/// The result of checking an event: by default, the transitions that it took.
type Result<T = Transitions> = std::result::Result<T, Violation>;

/// Which optional event layers the trace records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Layers {
    cores: bool,
    graph: bool,
    release: bool,
    barrier: bool,
    queue: bool,
    scopes: bool,
    sync: bool,
}

/// Checks the events of one run against every property that events can show.
///
/// Its state does not depend on the order of events wherever that order cannot matter, so a search
/// that includes it in the state still merges equivalent runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Monitor {
    layers: Layers,
    cores: CoreMonitor,
    tasks: TaskMonitor,
    queues: QueueMonitor,
    definitions: DefinitionMonitor,
    reservations: ReservationMonitor,
    accounting: RingAccounting,
    shutdown: ShutdownMonitor,
    /// Whether an error is latched whose cause the events do not show.
    has_unconfirmed_error: bool,
}

impl Monitor {
    /// Creates a monitor for the machine and the layers that `header` describes.
    pub fn new(header: &Header) -> Self {
        let has_layer = |layer| header.layers.contains(&layer);
        let layers = Layers {
            cores: has_layer(Layer::Cores),
            graph: has_layer(Layer::Graph),
            release: has_layer(Layer::Release),
            barrier: has_layer(Layer::Barrier),
            queue: has_layer(Layer::Queue),
            scopes: has_layer(Layer::Scopes),
            sync: has_layer(Layer::Sync),
        };
        Self {
            layers,
            cores: CoreMonitor::new(header.cluster_count, header.scheduler_count, layers),
            tasks: TaskMonitor::new(layers),
            queues: QueueMonitor::new(header.queue_slots, layers),
            definitions: DefinitionMonitor::new(layers),
            reservations: ReservationMonitor::new(header.scheduler_count, layers),
            accounting: RingAccounting::new(header.scheduler_count, header.ring_window, layers),
            shutdown: ShutdownMonitor::new(header.scheduler_count, layers),
            has_unconfirmed_error: false,
        }
    }

    /// Checks the next `event`, and returns the transitions that it took.
    ///
    /// # Errors
    /// No legal run has this event here. The monitor must not be used afterwards.
    pub fn observe_event(&mut self, event: &Event) -> Result<Transitions> {
        self.observe_with_waivers(event, &mut Waivers::default())
    }

    /// Like [`observe_event`](Self::observe_event), but a violation of a waived property is only
    /// recorded in `waivers`.
    ///
    /// # Errors
    /// The event violates a property that is not waived, or names a core or a scheduler that the
    /// machine does not have. The monitor must not be used afterwards.
    pub fn observe_with_waivers(
        &mut self,
        event: &Event,
        waivers: &mut Waivers,
    ) -> Result<Transitions> {
        self.shutdown.check_agent(event, waivers)?;
        let mut taken = Transitions::empty();
        match *event {
            Event::Submit(ref submission) => {
                taken = self.tasks.observe_submit(submission)?;
                // Under a waiver it may have completed already, and then takes no slot.
                if !self.tasks.is_complete(submission.task) {
                    taken |= self.accounting.observe_submit(submission, waivers)?;
                }
                self.definitions.observe_submit(submission, &self.tasks, waivers)?;
            }
            Event::Seal => {
                self.shutdown.observe_seal(waivers)?;
                self.accounting.observe_seal();
            }
            Event::Dispatch { thread, core, token, task, block } => {
                let target = self.cores.check_access(thread, core, waivers)?;
                taken = self.cores.observe_dispatch(core, token, task, waivers)?
                    | self.observe_dispatch(task, block, target, waivers)?;
            }
            Event::Reserve { thread, core, task } => {
                let target = self.cores.check_access(thread, core, waivers)?;
                taken = self.observe_reserve(task, target, waivers)?;
            }
            Event::Prepare { task, .. } => {
                self.definitions.observe_prepare(task, &self.tasks, waivers)?;
                taken = self.observe_pop(task) | Transition::Prepare;
            }
            Event::Launch { task, .. } => {
                self.definitions.observe_launch(task, &self.tasks, waivers)?;
                taken = self.observe_pop(task) | Transition::Launch;
            }
            Event::Push { task, queue } => {
                taken = self.observe_route(task, queue, waivers)?;
                self.queues.observe_push(task, queue)?;
            }
            Event::Full { task, queue } => {
                taken = self.observe_route(task, queue, waivers)?;
                self.queues.observe_full(task, queue, waivers)?;
            }
            Event::ScopeBegin => self.accounting.begin_scope(),
            Event::ScopeEnd => taken = self.accounting.end_scope(waivers)?,
            Event::Ack { core, token, task } => {
                self.cores.observe_ack(core, token, task, waivers)?
            }
            Event::Fin { core, token } => self.cores.observe_fin(core, token, waivers)?,
            Event::Poll { thread, core, token, cond } => {
                self.cores.check_access(thread, core, waivers)?;
                let finish = |task| self.tasks.finish_part(task);
                taken = self.cores.observe_poll(core, token, cond, finish, waivers)?;
            }
            Event::Complete { thread, task, skipped } => {
                taken = self.observe_complete(thread, task, skipped, waivers)?;
            }
            Event::Release { thread, task, drain_point } => {
                let is_complete = || self.tasks.is_complete(task);
                self.accounting.observe_release(thread, task, is_complete, waivers)?;
                taken = to_drain_transition(drain_point) | Transition::Release;
            }
            Event::Elide { thread, drain_point } => {
                check!(
                    waivers,
                    self.shutdown.may_be_sealed(),
                    ElideAfterSeal,
                    "{thread} elides its backlog before the seal, while its slots may still be \
                     needed"
                );
                if self.accounting.observe_elide(thread) {
                    taken = to_drain_transition(drain_point) | Transition::Elide;
                }
            }
            Event::Arrive { thread } => {
                let backlog = self.accounting.find_backlog_task(thread);
                let incomplete = self.tasks.find_incomplete();
                self.shutdown.observe_arrive(thread, incomplete, backlog, waivers)?;
            }
            Event::Close { thread } => {
                taken =
                    self.shutdown.observe_close(thread, self.tasks.find_incomplete(), waivers)?
            }
            Event::Settle { thread } => {
                taken = self.shutdown.observe_settle(thread, waivers)?
                    | self.accounting.observe_settle()
            }
            Event::Error { code, thread } => {
                taken = self.shutdown.observe_error(code, thread, waivers)?
                    | self.check_error_cause(code, thread, waivers)?;
            }
            Event::End { status } => {
                self.shutdown.observe_end(status, self.tasks.find_incomplete(), waivers)?;
                if status == Status::Failed {
                    self.accounting.check_all_released(waivers)?;
                    taken = self.cores.detect_dropped_dispatch();
                }
            }
        }
        Ok(taken)
    }

    fn observe_route(&mut self, task: TaskId, queue: Queue, waivers: &mut Waivers) -> Result {
        if matches!(queue, Queue::GraphPrepare | Queue::Graph) || self.definitions.contains(task) {
            self.definitions.observe_route(task, queue, &self.tasks, waivers)?;
            return Ok(Transitions::empty());
        }
        self.definitions.check_launched(task, "is queued", waivers)?;
        require!(
            !self.reservations.contains(task),
            RunOnce,
            "{task} is queued after a core was reserved for it"
        );
        self.tasks.observe_route(task, queue, waivers)
    }

    fn observe_reserve(&mut self, task: TaskId, target: CoreInfo, waivers: &mut Waivers) -> Result {
        self.definitions.check_launched(task, "has a core reserved", waivers)?;
        let spec = self.tasks.observe_reserve(task, waivers)?;
        Ok(self.reservations.observe_reserve(task, target, spec, waivers)? | self.observe_pop(task))
    }

    fn observe_dispatch(
        &mut self,
        task: TaskId,
        block: u32,
        target: CoreInfo,
        waivers: &mut Waivers,
    ) -> Result {
        self.definitions.check_launched(task, "is dispatched", waivers)?;
        let (spec, is_first) = self.tasks.observe_dispatch(task, block, target, waivers)?;
        self.reservations.observe_dispatch(task, target, spec, waivers)?;
        let popped = self.queues.remove_entry(task).unwrap_or_else(|| {
            let is_kept = self.layers.queue && is_first && !self.reservations.contains(task);
            transition_if(is_kept, Transition::Kept)
        });
        let is_mix = spec.is_some_and(|spec| spec.parts.count() > 1);
        Ok(popped | transition_if(is_mix, Transition::MixDispatch))
    }

    fn observe_complete(
        &mut self,
        thread: SchedulerId,
        task: TaskId,
        skipped: bool,
        waivers: &mut Waivers,
    ) -> Result {
        let Some(mut taken) = self.tasks.observe_complete(task, skipped, waivers)? else {
            return Ok(Transitions::empty());
        };
        if self.definitions.observe_complete(task, waivers)? {
            taken.remove(Transition::DummyCompletion);
        }
        self.reservations.observe_complete(task, waivers)?;
        self.accounting.observe_complete(thread, task);
        Ok(taken | self.observe_pop(task))
    }

    fn observe_pop(&mut self, task: TaskId) -> Transitions {
        self.queues.remove_entry(task).unwrap_or_default()
    }

    /// Returns the final status, once the run has ended.
    pub fn status(&self) -> Option<Status> {
        self.shutdown.status
    }

    /// Returns the code of the latched error, if any.
    pub fn error_code(&self) -> Option<i32> {
        self.shutdown.error
    }

    /// Returns whether an error is latched whose cause the events do not show.
    pub fn has_unconfirmed_error(&self) -> bool {
        self.has_unconfirmed_error
    }

    /// Returns the number of tasks that completed as `skipped` although their `submit` declared no
    /// predicate. No event shows whether such a task had a false one.
    pub fn undeclared_skip_count(&self) -> u64 {
        self.tasks.undeclared_skip_count
    }

    /// Returns whether a sync-start task is ready and has a part left to dispatch. Other work is
    /// then deferred by design.
    pub fn has_ready_sync_start(&self) -> bool {
        self.tasks.list_ready_sync_starts().any(|task| !self.definitions.is_unlaunched(task))
    }

    /// Returns the tasks whose kernels may be running.
    pub fn list_running_tasks(&self) -> impl Iterator<Item = TaskId> {
        self.cores.list_running_tasks()
    }

    /// Returns the number of completed tasks.
    pub fn completed_count(&self) -> u64 {
        self.tasks.completed_count()
    }

    /// Returns the number of tasks that an event has named and that have not completed.
    pub fn incomplete_count(&self) -> u64 {
        self.tasks.incomplete_count()
    }

    /// Returns the state of the machine that an accurate stall report would show.
    pub fn snapshot_stall(&self) -> Stall {
        let core_ids = (0..3 * self.cores.cluster_count()).map(CoreId);
        Stall {
            clusters: self.cores.cluster_count(),
            schedulers: self.cores.scheduler_count,
            completed: self.tasks.completed_count(),
            sealed: self.shutdown.is_sealed,
            tasks: self.tasks.list_stalled_tasks(),
            cores: core_ids.filter_map(|core| self.find_busy_core(core)).collect(),
        }
    }

    /// Returns the entry of [`Self::snapshot_stall`] for `core`, or `None` if it is idle.
    pub fn find_busy_core(&self, core: CoreId) -> Option<BusyCore> {
        self.cores.find_busy_core(core)
    }

    /// Returns whether the reservation of `core` is held: no poll has read its last token yet.
    pub fn awaits_token(&self, core: CoreId) -> bool {
        self.cores.awaits_token(core)
    }

    /// Returns the number of tasks in the backlog of `thread`.
    pub fn backlog_len(&self, thread: SchedulerId) -> usize {
        self.accounting.backlog_len(thread)
    }

    /// Describes each step that an agent must take for an unfinished run to progress.
    pub fn list_pending_steps(&self) -> Vec<String> {
        let mut steps = Vec::new();
        if self.shutdown.error.is_none() {
            steps.extend(self.cores.list_pending_steps());
            steps
                .extend(self.tasks.list_pending_steps(|node| self.definitions.is_unlaunched(node)));
            steps.extend(self.definitions.list_pending_steps(&self.tasks));
        }
        steps.extend(self.accounting.list_pending_steps());
        steps.extend(self.shutdown.list_pending_steps(self.tasks.find_incomplete()));
        steps
    }

    /// Returns the properties that these events cannot show, or can show only in part.
    pub fn list_unchecked_properties(&self) -> Vec<Property> {
        use Property::*;
        let Layers { cores, graph, release, barrier, sync, .. } = self.layers;
        let is_checked = |property: &Property| match property {
            DispatchAfterAck | FreshToken | CompleteOnce => true,
            PayloadIntact | CondCoherent => cores,
            RightCore | DepsFirst | RunOnce | SealIsFinal => graph,
            CompleteAfterFinish => graph && self.undeclared_skip_count() == 0,
            ReleaseOnce => release,
            NoEarlyReuse => self.accounting.checks_reuse(),
            ElideAfterSeal => graph && release,
            CloseLast => barrier,
            CloseOnSuccess => graph && barrier,
            HonestStatus => graph && barrier && !self.has_unconfirmed_error,
            ExactOnError => release && barrier,
            LeaveClean => graph && release && barrier,
            SyncStartTogether => graph && (sync || !self.tasks.has_sync_start),
            NoFalseOverflow => self.queues.checks_overflow(),
            HonestWatchdog | TrueReport | NoRace | NoPanic | Progress | LockFree => false,
        };
        Property::iter().filter(|property| !is_checked(property)).collect()
    }

    /// Returns the property that is only partly checked after a waived violation of `violated`.
    pub fn find_weakened_property(&self, violated: Property) -> Option<Property> {
        match violated {
            // Only the `cores` layer shows that the core received such a dispatch.
            Property::DispatchAfterAck | Property::FreshToken if !self.layers.cores => {
                Some(Property::CompleteAfterFinish)
            }
            // References are not tracked after the seal.
            Property::SealIsFinal => Some(Property::NoEarlyReuse),
            _ => None,
        }
    }

    /// Discards the record that `task` completed, so that an unbounded run can reuse its id.
    pub(crate) fn forget_task(&mut self, task: TaskId) {
        self.tasks.forget_task(task);
    }
}

fn to_drain_transition(point: Option<DrainPoint>) -> Transitions {
    let transition = point.map(|point| match point {
        DrainPoint::Full => Transition::DrainFull,
        DrainPoint::Idle => Transition::DrainIdle,
        DrainPoint::Exit => Transition::DrainExit,
    });
    transition.into_iter().collect()
}

/// Returns the set of `transition` if `condition` holds, and otherwise the empty set.
fn transition_if(condition: bool, transition: Transition) -> Transitions {
    if condition { transition.into() } else { Transitions::empty() }
}
