//! A single-threaded platform that counts the accesses at each site.

use std::cell::{Cell as Word, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::atomic::Ordering;

use twinslot_runtime::Queue;
use twinslot_runtime::protocol::inspect::{LocationName, Site};
use twinslot_runtime::protocol::platform::{Atomic, Cell, Cells, Platform};

type Preemption = Box<dyn FnOnce()>;

#[derive(Clone, Default)]
pub struct CountingPlatform {
    counts: Rc<RefCell<HashMap<Site, u32>>>,
    dropped_site: Rc<Word<Option<Site>>>,
    preemptions: Rc<RefCell<HashMap<Site, Preemption>>>,
}

pub struct CountedWord(Word<u64>, CountingPlatform);

impl CountingPlatform {
    /// Returns the access counts since the previous call.
    pub fn take_counts(&self) -> HashMap<Site, u32> {
        self.counts.take()
    }

    /// From now on, writes at `site` have no effect.
    pub fn drop_writes(&self, site: Site) {
        self.dropped_site.set(Some(site));
    }

    /// Calls `action` just before the next access at `site`.
    pub fn preempt_at(&self, site: Site, action: impl FnOnce() + 'static) {
        self.preemptions.borrow_mut().insert(site, Box::new(action));
    }
}

impl CountedWord {
    fn apply_access(&self, site: Site, change: impl FnOnce(u64) -> u64) -> u64 {
        *self.1.counts.borrow_mut().entry(site).or_default() += 1;
        let preemption = self.1.preemptions.borrow_mut().remove(&site);
        preemption.into_iter().for_each(|action| action());
        let old = self.0.get();
        self.0.replace(if self.1.dropped_site.get() == Some(site) { old } else { change(old) })
    }
}

impl<W: Copy + Into<u64> + TryFrom<u64>> Atomic<W> for CountedWord {
    fn load(&self, site: Site, _: Ordering) -> W {
        narrow_word(self.apply_access(site, |old| old))
    }

    fn store(&self, site: Site, value: W, _: Ordering) {
        self.apply_access(site, |_| value.into());
    }

    fn swap(&self, site: Site, value: W, _: Ordering) -> W {
        narrow_word(self.apply_access(site, |_| value.into()))
    }

    fn fetch_add(&self, site: Site, amount: W, _: Ordering) -> W {
        narrow_word(self.apply_access(site, |old| old + amount.into()))
    }

    fn fetch_sub(&self, site: Site, amount: W, _: Ordering) -> W {
        narrow_word(self.apply_access(site, |old| old - amount.into()))
    }

    fn compare_exchange(
        &self,
        site: Site,
        current: W,
        new: W,
        _: Ordering,
        _: Ordering,
    ) -> Result<W, W> {
        let old =
            self.apply_access(site, |old| if old == current.into() { new.into() } else { old });
        if old == current.into() { Ok(current) } else { Err(narrow_word(old)) }
    }
}

fn narrow_word<W: TryFrom<u64>>(value: u64) -> W {
    value.try_into().ok().expect("no counter overflows")
}

impl Cell for CountedWord {
    fn read(&self, site: Site) -> u64 {
        self.apply_access(site, |old| old)
    }

    fn write(&self, site: Site, value: u64) {
        self.apply_access(site, |_| value);
    }
}

impl Platform for CountingPlatform {
    type Atomic32 = CountedWord;
    type Atomic64 = CountedWord;
    type Cell = CountedWord;
    type QueueCells = Cells<Self>;

    fn create_atomic32(&self, name: LocationName, value: u32) -> CountedWord {
        self.create_atomic64(name, value.into())
    }

    fn create_atomic64(&self, _: LocationName, value: u64) -> CountedWord {
        CountedWord(value.into(), self.clone())
    }

    fn create_cell(&self, name: LocationName) -> CountedWord {
        self.create_atomic64(name, 0)
    }

    fn create_queue_cells(&self, queue: Queue, capacity: u32) -> Cells<Self> {
        Cells::new(self, queue, capacity)
    }

    fn fence(&self, site: Site, _: Ordering) {
        *self.counts.borrow_mut().entry(site).or_default() += 1;
    }
}
