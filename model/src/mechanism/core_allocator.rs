//! Finds the cores on which a scheduler can place a block.

use smallvec::SmallVec;
use twinslot_trace::{CoreId, Machine, SchedulerId};

use super::Rules;
use super::core_state::CoreState;
use crate::routing::Parts;

/// The indices of the cores that run one block.
pub(super) type Placement = SmallVec<[usize; 3]>;

/// Returns the cores of `machine` by cluster, each cluster with its matrix core first.
pub(super) fn create_cores(machine: &Machine) -> Vec<CoreState> {
    let create_cluster = |cluster| {
        let matrix = (0..machine.matrix_cores).map(move |_| cluster);
        let vector = (0..machine.vector_cores).map(move |v| machine.clusters + 2 * cluster + v);
        let thread = SchedulerId(cluster % machine.schedulers);
        matrix.chain(vector).map(move |id| CoreState::new(thread, CoreId(id), machine))
    };
    (0..machine.clusters).flat_map(create_cluster).collect()
}

/// The view of all cores from which the scheduler `thread` chooses placements.
#[derive(Clone, Copy)]
pub(super) struct CoreAllocator<'a> {
    pub machine: &'a Machine,
    pub rules: &'a dyn Rules,
    pub cores: &'a [CoreState],
    pub thread: SchedulerId,
}

impl<'a> CoreAllocator<'a> {
    pub fn list_owned_cores(self) -> impl Iterator<Item = (usize, &'a CoreState)> {
        self.cores.iter().enumerate().filter(move |(_, core)| core.thread == self.thread)
    }

    /// Returns the placements for an ordinary block. `gang` describes a block of the
    /// sync-start task that is reserving cores, if there is one.
    pub fn list_ordinary_placements(self, parts: Parts, gang: Option<Parts>) -> Vec<Placement> {
        let is_busy = || !self.list_owned_cores().all(|(_, core)| core.is_idle());
        let is_deferred = gang.is_some_and(|gang| self.rules.gives_way(parts, gang));
        if is_deferred || self.machine.serial && is_busy() {
            return Vec::new();
        }
        self.list_placements(parts, |_| true)
    }

    /// Returns the placements that can be reserved for a block of a sync-start task.
    pub fn list_gang_placements(self, parts: Parts) -> Vec<Placement> {
        self.list_placements(parts, |core| core.may_be_reserved(self.rules))
    }

    fn list_placements(self, parts: Parts, filter: impl Fn(&CoreState) -> bool) -> Vec<Placement> {
        let width = self.machine.cores_per_cluster() as usize;
        let is_available = |&index: &usize| {
            let core = &self.cores[index];
            core.thread == self.thread
                && core.can_accept_dispatch(self.machine, self.rules)
                && filter(core)
        };
        // Each subset of a cluster is a mask, in which the matrix core has the low bit.
        let matrix_bit = self.machine.matrix_cores;
        let masks = (1..1_u32 << width).filter(|mask| {
            (mask & matrix_bit) == parts.matrix && (mask >> matrix_bit).count_ones() == parts.vector
        });
        let build_placement = |start, mask: u32| -> Placement {
            (0..width).filter(|bit| mask >> bit & 1 == 1).map(|bit| start + bit).collect()
        };
        (0..self.cores.len())
            .step_by(width)
            .flat_map(|start| masks.clone().map(move |mask| build_placement(start, mask)))
            .filter(|placement| placement.iter().all(is_available))
            .collect()
    }
}
