//! The search's [`MemoryState`]: flat arrays in a canonical form, so that equivalent memories have
//! equal bytes regardless of the path that produced them.
//!
//! Every location has a *base* entry, which is in every view. Each later entry has one bit in every
//! view, and the bits are in the order of the entries. An atomic's entries are its stores. A cell's
//! entries are its last write, if some agent may not have observed it, and then a marker for each
//! agent that has read the cell since.

use bytemuck::{Pod, Zeroable, cast_slice};
use smallvec::SmallVec;

use super::footprint::{Accessors, Footprints};
use crate::semantics::{Declaration, Location, MemoryState, Store, View, Views};

pub(super) type Bitset = u128;

impl View for Bitset {
    fn join(&mut self, other: &Self) {
        *self |= other;
    }
}

const PLAIN: u32 = 0;
const RMW: u32 = 1;
/// The kind of a read marker is this plus the reader's index.
const READ_MARKER: u32 = 2;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    release_view: Bitset,
    value: u64,
    location: u32,
    kind: u32,
}

/// In any one state most locations have only a base value, so the other data is stored sparsely.
#[derive(Default)]
pub(super) struct BitsetState {
    views: Vec<Views<Bitset>>,
    fence_view: Bitset,
    /// The value of each location's base entry.
    base_values: Vec<u64>,
    /// The bases with a nonempty release view, sorted by location. Their `value` and `kind` are 0.
    base_views: Vec<Entry>,
    /// The entries after the bases, in bit order.
    entries: Vec<Entry>,
    /// For each location, the index of its first entry; then the total number of entries.
    starts: Vec<u8>,
    /// The agents that were unfinished at the last compaction.
    live: Option<u32>,
}

impl Clone for BitsetState {
    fn clone(&self) -> Self {
        let mut copy = Self::default();
        copy.clone_from(self);
        copy
    }

    fn clone_from(&mut self, source: &Self) {
        self.views.clone_from(&source.views);
        self.fence_view = source.fence_view;
        self.base_values.clone_from(&source.base_values);
        self.base_views.clone_from(&source.base_views);
        self.entries.clone_from(&source.entries);
        self.starts.clone_from(&source.starts);
        self.live = source.live;
    }
}

/// Returns a mask of the lowest `count` bits.
fn low_mask(count: usize) -> Bitset {
    (1 << count) - 1
}

impl BitsetState {
    /// The maximum number of locations. Every state holds a word for each.
    pub const LOCATIONS_MAX: usize = 60_000;

    pub fn new(agent_count: usize, declarations: &[Declaration]) -> Self {
        Self {
            views: vec![Views::default(); agent_count],
            base_values: declarations.iter().map(|location| location.initial).collect(),
            starts: vec![0; declarations.len() + 1],
            ..Self::default()
        }
    }

    /// Returns whether the views have no bit for another entry.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.entries.len() >= Bitset::BITS as usize - 1
    }

    pub fn byte_count(&self) -> usize {
        let entries = self.entries.len() + self.base_views.len();
        size_of_val(&self.views[..]) + 9 * self.starts.len() + entries * size_of::<Entry>()
    }

    /// Serializes the state. `starts` is derived from the entries, and `live` from the agents.
    pub fn write_bytes(&self, output: &mut Vec<u8>) {
        for views in &self.views {
            output.extend(cast_slice(&[views.current, views.acquirable, views.released]));
        }
        output.extend(self.fence_view.to_ne_bytes());
        output.extend(cast_slice(&self.base_values));
        output.push(self.entries.len() as u8);
        output.extend(cast_slice(&self.entries));
        output.extend(cast_slice(&self.base_views));
    }

    /// Returns the views of `agent`, which are all that a load changes.
    #[inline]
    pub fn views_mut(&mut self, agent: usize) -> &mut Views<Bitset> {
        &mut self.views[agent]
    }

    /// Returns the bit of an entry after the base, which is also its index in `entries`.
    #[inline]
    fn get_bit(&self, location: Location, index: usize) -> usize {
        usize::from(self.starts[location.index()]) + index - 1
    }

    #[inline]
    fn get_entry_range(&self, location: Location) -> std::ops::Range<usize> {
        self.starts[location.index()].into()..self.starts[location.index() + 1].into()
    }

    /// Returns the bits of `location` in `view`, shifted to start at bit 0.
    #[inline]
    fn extract_bits(&self, location: Location, view: Bitset) -> Bitset {
        let range = self.get_entry_range(location);
        view >> range.start & low_mask(range.len())
    }

    /// Applies `change` to the views that intersect `moving`. Most do not.
    #[inline]
    fn update_views(&mut self, moving: Bitset, change: impl Fn(Bitset) -> Bitset) {
        let apply = |view: &mut Bitset| {
            if *view & moving != 0 {
                *view = change(*view);
            }
        };
        for views in &mut self.views {
            apply(&mut views.current);
            apply(&mut views.acquirable);
            apply(&mut views.released);
        }
        apply(&mut self.fence_view);
        self.entries.iter_mut().for_each(|entry| apply(&mut entry.release_view));
        self.base_views.iter_mut().for_each(|base| apply(&mut base.release_view));
    }

    /// Inserts `entry` at `index`. If `is_implied`, each view that has the next entry gets it too.
    fn insert_entry(&mut self, index: usize, entry: Entry, is_implied: bool) {
        let location = Location(entry.location);
        let bit = self.get_bit(location, index);
        self.entries.insert(bit, entry);
        self.starts[location.index() + 1..].iter_mut().for_each(|start| *start += 1);
        let (kept, shifted) = (low_mask(bit + usize::from(is_implied)), !low_mask(bit));
        self.update_views(shifted, |view| view & kept | (view & shifted) << 1);
    }

    /// Removes the entries that have these bits.
    fn remove_entries(&mut self, bits: Bitset) {
        if bits != 0 {
            // Process runs of bits from the highest, so that closing a gap does not move the rest.
            let (mut gaps, mut rest) = (SmallVec::<[(Bitset, usize); 8]>::new(), bits);
            while rest != 0 {
                let end = (Bitset::BITS - rest.leading_zeros()) as usize;
                let run = (rest << rest.leading_zeros()).leading_ones() as usize;
                for removed in self.entries.drain(end - run..end) {
                    let later_starts = &mut self.starts[removed.location as usize + 1..];
                    later_starts.iter_mut().for_each(|start| *start -= 1);
                }
                gaps.push((low_mask(end - run), run));
                rest &= low_mask(end - run);
            }
            let close = |view, &(kept, run): &(Bitset, usize)| view & kept | view >> run & !kept;
            self.update_views(!low_mask(bits.trailing_zeros() as usize), |view| {
                gaps.iter().fold(view, close)
            });
        }
        self.base_views.retain(|base| base.release_view != 0);
    }

    #[inline]
    fn has_write_entry(&self, cell: Location) -> bool {
        self.entries[self.get_entry_range(cell)].first().is_some_and(|entry| entry.kind == PLAIN)
    }

    /// Adds an entry of `cell` that is only in the view of `agent`.
    fn add_cell_entry(&mut self, agent: usize, cell: Location, index: usize, kind: u32) {
        self.insert_entry(index, Entry { location: cell.0, kind, ..Entry::zeroed() }, false);
        self.views[agent].current |= 1 << self.get_bit(cell, index);
    }

    /// Returns the intersection of the current views of the bit set `agents`.
    #[inline]
    fn intersect_views(&self, mut agent_set: u32) -> Bitset {
        let mut observed = Bitset::MAX;
        while agent_set != 0 {
            observed &= self.views[agent_set.trailing_zeros() as usize].current;
            agent_set &= agent_set - 1;
        }
        observed
    }

    /// Discards what no agent in `live` can ever observe. With `is_newest_only`, that includes
    /// every store but the newest.
    pub fn compact_state(&mut self, footprints: &Footprints, live: u32, is_newest_only: bool) {
        for (agent, views) in self.views.iter_mut().enumerate() {
            if live >> agent & 1 == 0 {
                *views = Views::default();
            } else if footprints.fence_agents >> agent & 1 == 0 {
                (views.acquirable, views.released) = (0, 0);
            } else {
                views.acquirable &= !views.current;
            }
        }
        if footprints.fence_agents & live == 0 {
            self.fence_view = 0;
        }
        let get_accessors =
            |location: Location| footprints.get_accessors(location).restrict_to(live);
        // Until another agent finishes, a base changes only at a location that has entries.
        if self.live.replace(live) != Some(live) {
            let values = (0..).map(Location).zip(&mut self.base_values);
            let unread = values.filter(|(location, _)| get_accessors(*location).readers == 0);
            unread.for_each(|(_, value)| *value = 0);
        }
        for index in 0..self.base_views.len() {
            let readers = get_accessors(Location(self.base_views[index].location)).readers;
            self.base_views[index].release_view &= !self.intersect_views(readers);
        }
        let (mut unobservable, mut index) = (0, 0);
        while let Some(location) = self.entries.get(index).map(|entry| Location(entry.location)) {
            let (accessors, range) = (get_accessors(location), self.get_entry_range(location));
            index = range.end;
            if accessors.readers == 0 {
                self.base_values[location.index()] = 0;
                self.entries[range.clone()].iter_mut().for_each(|entry| entry.value = 0);
            }
            if accessors.is_cell {
                unobservable |= self.find_unobservable_cell_entries(location, accessors);
            } else {
                let unobserved = !self.intersect_views(accessors.readers);
                self.entries[range].iter_mut().for_each(|entry| entry.release_view &= unobserved);
                unobservable |= self.advance_base(location, accessors, is_newest_only);
            }
        }
        self.remove_entries(unobservable);
    }

    /// Copies the oldest store that any agent can use into the base. Returns the bits of the
    /// entries that become redundant.
    fn advance_base(
        &mut self,
        location: Location,
        accessors: Accessors,
        is_newest_only: bool,
    ) -> Bitset {
        let stale_reader_view = self.intersect_views(accessors.stale_readers);
        // No write can be inserted before an update, so only a stale reader needs its predecessor.
        let supersedes = |&bit: &usize| {
            let contains = |observed: Bitset| observed >> bit & 1 == 1;
            let is_rmw = self.entries[bit].kind == RMW;
            is_newest_only
                || contains(stale_reader_view)
                    && (is_rmw || contains(self.intersect_views(accessors.writers)))
        };
        let Some(oldest) = self.get_entry_range(location).take_while(supersedes).last() else {
            return 0;
        };
        let Entry { value, release_view, .. } = self.entries[oldest];
        self.base_values[location.index()] = value;
        match self.base_views.binary_search_by_key(&location.0, |base| base.location) {
            Ok(index) => self.base_views[index].release_view = release_view,
            Err(_) if release_view == 0 => {}
            Err(index) => {
                self.base_views
                    .insert(index, Entry { location: location.0, release_view, ..Entry::zeroed() });
            }
        }
        low_mask(oldest + 1) & !low_mask(self.get_bit(location, 1))
    }

    /// Returns the bits of the entries of `cell` that can no longer race: a write that all its
    /// accessors have observed, and reads that all its writers have observed.
    fn find_unobservable_cell_entries(&self, cell: Location, accessors: Accessors) -> Bitset {
        let mut observed = self.extract_bits(cell, self.intersect_views(accessors.writers));
        if observed & 1 == 1 && self.has_write_entry(cell) {
            observed &= !1 | self.extract_bits(cell, self.intersect_views(accessors.readers));
        }
        observed << self.get_bit(cell, 1)
    }
}

impl MemoryState for BitsetState {
    type View = Bitset;

    #[inline]
    fn store_count(&self, location: Location) -> usize {
        self.get_entry_range(location).len() + 1
    }

    #[inline]
    fn get_value(&self, location: Location, index: usize) -> u64 {
        match index {
            0 => self.base_values[location.index()],
            _ => self.entries[self.get_bit(location, index)].value,
        }
    }

    #[inline]
    fn is_rmw(&self, location: Location, index: usize) -> bool {
        self.entries[self.get_bit(location, index)].kind == RMW
    }

    #[inline]
    fn find_newest_observed(&self, agent: usize, location: Location) -> usize {
        (Bitset::BITS - self.extract_bits(location, self.views[agent].current).leading_zeros())
            as usize
    }

    #[inline]
    fn observe_store(&mut self, agent: usize, location: Location, index: usize) {
        // A store supersedes all earlier ones. Setting their bits too keeps the form canonical.
        self.views[agent].current |= low_mask(index) << self.get_bit(location, 1);
    }

    fn insert_store(&mut self, agent: usize, atomic: Location, index: usize, store: Store<Bitset>) {
        let Store { value, is_rmw, release_view } = store;
        let kind = if is_rmw { RMW } else { PLAIN };
        let entry = Entry { release_view, value, location: atomic.0, kind };
        self.insert_entry(index, entry, index < self.store_count(atomic));
        self.observe_store(agent, atomic, index);
    }

    #[inline]
    fn get_store_views(
        &mut self,
        agent: usize,
        location: Location,
        index: usize,
    ) -> (&mut Views<Bitset>, &Bitset) {
        let entry = match index {
            0 => self.base_views.iter().find(|base| base.location == location.0),
            _ => Some(&self.entries[self.get_bit(location, index)]),
        };
        (&mut self.views[agent], entry.map_or(&0, |entry| &entry.release_view))
    }

    #[inline]
    fn get_fence_views(&mut self, agent: usize) -> (&mut Views<Bitset>, &mut Bitset) {
        (&mut self.views[agent], &mut self.fence_view)
    }

    #[inline]
    fn has_observed_last_write(&self, agent: usize, cell: Location) -> bool {
        !self.has_write_entry(cell) || self.extract_bits(cell, self.views[agent].current) & 1 == 1
    }

    #[inline]
    fn has_observed_reads(&self, agent: usize, cell: Location) -> bool {
        let unobserved = self.extract_bits(cell, !self.views[agent].current);
        unobserved >> usize::from(self.has_write_entry(cell)) == 0
    }

    fn read_cell(&mut self, agent: usize, cell: Location) -> u64 {
        let marker = READ_MARKER + agent as u32;
        let entries = &self.entries[self.get_entry_range(cell)];
        let before = entries.partition_point(|entry| entry.kind < marker);
        if entries.get(before).is_some_and(|entry| entry.kind == marker) {
            self.remove_entries(1 << self.get_bit(cell, before + 1));
        }
        self.add_cell_entry(agent, cell, before + 1, marker);
        self.base_values[cell.index()]
    }

    fn write_cell(&mut self, agent: usize, cell: Location, value: u64) {
        self.remove_entries(low_mask(self.store_count(cell) - 1) << self.get_bit(cell, 1));
        self.base_values[cell.index()] = value;
        self.add_cell_entry(agent, cell, 1, PLAIN);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// States that differ in only one field are too rare for random programs to test this.
    #[test]
    fn serialization_covers_every_field() {
        let serialize = |change: fn(&mut BitsetState)| {
            let mut memory = BitsetState::new(2, &[Declaration { initial: 0, is_cell: false }; 2]);
            memory.entries.push(Entry::zeroed());
            memory.base_views.push(Entry::zeroed());
            change(&mut memory);
            let mut output = Vec::new();
            memory.clone().write_bytes(&mut output);
            output
        };
        let changes: [fn(&mut BitsetState); 8] = [
            |memory| memory.views[1].current = 1,
            |memory| memory.views[1].acquirable = 1,
            |memory| memory.views[1].released = 1,
            |memory| memory.fence_view = 1,
            |memory| memory.base_values[1] = 1,
            |memory| memory.entries[0].value = 1,
            |memory| memory.base_views[0].release_view = 1,
            |memory| memory.entries.append(&mut memory.base_views),
        ];
        for (index, change) in changes.into_iter().enumerate() {
            assert_ne!(serialize(change), serialize(|_| {}), "change {index}");
        }
    }
}
