//! The implementation's platform and sink, on a checker's memory. This is where an ordering is
//! weakened or a write is lost.

use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};

use twinslot_memory::Update;
use twinslot_runtime::protocol::inspect::LocationName;
use twinslot_runtime::protocol::platform::{Atomic, Cell, Platform, Sink};
use twinslot_runtime::protocol::{Reading, Site};
use twinslot_trace::{Event, ExternalFaults, LostWrite, Queue, RegisterWrite, Token};

use super::queues::QueueUnderTest;
use super::sites::{self, HarnessSite};
use super::{AtomicAccess, LocationLabel, MemoryBackend, Observation};
use crate::feature::Feature;
use crate::variant::{QueueDesign, SiteChange, Variant};

#[derive(Clone)]
pub(super) struct InstrumentedPlatform<B> {
    backend: B,
    changes: &'static [(Site, SiteChange)],
    queue: QueueDesign,
    external_faults: ExternalFaults,
}

impl<B: MemoryBackend> InstrumentedPlatform<B> {
    pub fn new(backend: B, variant: &Variant, external_faults: ExternalFaults) -> Self {
        Self { backend, changes: variant.sites, queue: variant.queue, external_faults }
    }

    fn create_atomic(&self, location: LocationName, value: u64) -> InstrumentedAtomic<B> {
        let lost = self.external_faults.lost_write.and_then(|LostWrite { core, write, token }| {
            let (register, site) = match write {
                RegisterWrite::Data => (LocationName::Data(core), Site::DataSignal),
                RegisterWrite::Ack => (LocationName::Cond(core), Site::CondAck),
                RegisterWrite::Fin => (LocationName::Cond(core), Site::CondFin),
            };
            (register == location).then_some((site, token))
        });
        let backend = self.backend.clone();
        let counts_entries = self.external_faults.may_freeze.is_some();
        InstrumentedAtomic {
            atomic: backend.create_atomic(location, value),
            backend,
            changes: self.changes,
            lost,
            counts_entries,
            vacant_gang_word: (counts_entries && location == LocationName::GangReservation)
                .then_some(value),
        }
    }

    fn log_event(&self, event: Event, is_atomic_with_access: bool) {
        self.backend.emit_observation(
            sites::from_event((&event).into()),
            Observation::Event(event),
            is_atomic_with_access,
        );
    }
}

/// Returns the ordering to use where the source has `written`.
#[inline]
fn select_ordering(
    backend: &impl MemoryBackend,
    changes: &[(Site, SiteChange)],
    site: Site,
    written: Ordering,
) -> Ordering {
    let weakened = changes.iter().find_map(|&change| match change {
        (changed_site, SiteChange::Weaken(from, to)) if (changed_site, from) == (site, written) => {
            Some(to)
        }
        _ => None,
    });
    weakened.inspect(|_| backend.record_feature(Feature::WeakenedOrdering)).unwrap_or(written)
}

impl<B: MemoryBackend> Platform for InstrumentedPlatform<B> {
    type Atomic32 = InstrumentedAtomic<B>;
    type Atomic64 = InstrumentedAtomic<B>;
    type Cell = InstrumentedCell<B>;
    type QueueCells = QueueUnderTest<Self>;

    fn create_atomic32(&self, location: LocationName, value: u32) -> InstrumentedAtomic<B> {
        self.create_atomic(location, value.into())
    }

    fn create_atomic64(&self, location: LocationName, value: u64) -> InstrumentedAtomic<B> {
        self.create_atomic(location, value)
    }

    fn create_queue_cells(&self, queue: Queue, capacity: u32) -> QueueUnderTest<Self> {
        QueueUnderTest::new(self, self.queue, queue, capacity)
    }

    fn fence(&self, site: Site, order: Ordering) {
        match select_ordering(&self.backend, self.changes, site, order) {
            Relaxed => {}
            order => self.backend.fence(sites::from_access(site), order),
        }
    }

    fn create_cell(&self, location: LocationName) -> InstrumentedCell<B> {
        InstrumentedCell {
            cell: self.backend.create_cell(LocationLabel::Shared(location)),
            backend: self.backend.clone(),
        }
    }
}

impl<B: MemoryBackend> Sink for InstrumentedPlatform<B> {
    type Position = ();

    fn reserve(&self) {}

    /// Only one access, and other events of the same attempt, have occurred since `reserve`, so
    /// logging the event atomically with that access keeps its position.
    fn fill(&self, (): (), event: impl FnOnce() -> Event) {
        self.log_event(event(), true);
    }

    fn emit(&self, event: impl FnOnce() -> Event) {
        self.log_event(event(), false);
    }
}

pub(super) struct InstrumentedAtomic<B: MemoryBackend> {
    backend: B,
    atomic: B::Atomic,
    changes: &'static [(Site, SiteChange)],
    lost: Option<(Site, Token)>,
    /// Whether the oracle needs the exact number of queue entries, which no event gives.
    counts_entries: bool,
    /// The initial value, if this is the gang reservation word and the oracle must know when it is
    /// vacant.
    vacant_gang_word: Option<u64>,
}

impl<B: MemoryBackend> InstrumentedAtomic<B> {
    /// `access` receives a function that maps the ordering in the source to the one to use.
    #[inline]
    fn perform(
        &self,
        site: Site,
        access: impl FnOnce(&dyn Fn(Ordering) -> Ordering) -> AtomicAccess,
    ) -> u64 {
        if self.changes.contains(&(site, SiteChange::AddLoad)) {
            self.backend.access(
                &self.atomic,
                HarnessSite::AddedLoad.into(),
                AtomicAccess::Load(Relaxed),
            );
        }
        let access = access(&|written| select_ordering(&self.backend, self.changes, site, written));
        self.backend.access(&self.atomic, sites::from_access(site), access)
    }

    /// Must be called after each write of `value`.
    fn report_gathering(&self, value: u64) {
        if let Some(vacant) = self.vacant_gang_word {
            self.backend.emit_observation(
                HarnessSite::Observation.into(),
                Observation::Gathering(value != vacant),
                true,
            );
        }
    }

    fn update(&self, site: Site, update: Update, order: Ordering) -> u64 {
        if self.changes.contains(&(site, SiteChange::Split)) {
            let old = self.perform(site, |_| AtomicAccess::Load(Acquire));
            if let Some(new) = update.apply(old) {
                self.backend.access(
                    &self.atomic,
                    HarnessSite::SplitStore.into(),
                    AtomicAccess::Store(new, Release),
                );
                self.report_gathering(new);
            }
            return old;
        }
        let old = self.perform(site, |changed| {
            let update = match update {
                Update::CompareExchange { expected, new, failure } => {
                    Update::CompareExchange { expected, new, failure: changed(failure) }
                }
                update => update,
            };
            AtomicAccess::Update(update, changed(order))
        });
        let Some(new) = update.apply(old).filter(|_| self.counts_entries) else { return old };
        self.report_gathering(new);
        let observation = match site {
            Site::PopTake | Site::SpillPop => Observation::EntryTaken,
            Site::SpillPush => Observation::EntrySpilled,
            _ => return old,
        };
        self.backend.emit_observation(HarnessSite::Observation.into(), observation, true);
        old
    }
}

/// A word that an atomic holds in 64 bits.
trait Word: Copy + Eq + Into<u64> {
    fn truncate(bits: u64) -> Self;
}

impl Word for u32 {
    fn truncate(bits: u64) -> Self {
        bits as Self
    }
}

impl Word for u64 {
    fn truncate(bits: u64) -> Self {
        bits
    }
}

impl<B: MemoryBackend, W: Word> Atomic<W> for InstrumentedAtomic<B> {
    fn load(&self, site: Site, order: Ordering) -> W {
        W::truncate(self.perform(site, |changed| AtomicAccess::Load(changed(order))))
    }

    fn store(&self, site: Site, value: W, order: Ordering) {
        if self.lost == Some((site, Reading::from(value.into() as u32).token)) {
            self.backend.emit_observation(
                HarnessSite::Observation.into(),
                Observation::WriteLost,
                false,
            );
        } else {
            self.perform(site, |changed| AtomicAccess::Store(value.into(), changed(order)));
            self.report_gathering(value.into());
        }
    }

    fn swap(&self, site: Site, value: W, order: Ordering) -> W {
        W::truncate(self.update(site, Update::Swap(value.into()), order))
    }

    fn fetch_add(&self, site: Site, amount: W, order: Ordering) -> W {
        W::truncate(self.update(site, Update::Add(amount.into()), order))
    }

    fn fetch_sub(&self, site: Site, amount: W, order: Ordering) -> W {
        W::truncate(self.update(site, Update::Add(amount.into().wrapping_neg()), order))
    }

    fn compare_exchange(
        &self,
        site: Site,
        current: W,
        new: W,
        success: Ordering,
        failure: Ordering,
    ) -> Result<W, W> {
        let (expected, new) = (current.into(), new.into());
        let found = self.update(site, Update::CompareExchange { expected, new, failure }, success);
        if found == expected { Ok(current) } else { Err(W::truncate(found)) }
    }
}

pub(super) struct InstrumentedCell<B: MemoryBackend> {
    backend: B,
    cell: B::Cell,
}

impl<B: MemoryBackend> Cell for InstrumentedCell<B> {
    fn read(&self, site: Site) -> u64 {
        self.backend.read(&self.cell, sites::from_access(site))
    }

    fn write(&self, site: Site, value: u64) {
        self.backend.write(&self.cell, sites::from_access(site), value);
    }
}
