//! The numbering of cores, and the assignment of clusters to schedulers.
//!
//! The model and the runtime each have their own copy of this arithmetic, so that conformance
//! checks compare independent implementations.

use strum::Display;

use crate::ids::{CoreId, SchedulerId};

/// The dimensions that determine each core's cluster and scheduler.
///
/// With N clusters, cluster c has the matrix core c and the vector cores N+2c and N+2c+1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Topology {
    /// The number of clusters, each with three cores.
    pub cluster_count: u32,
    /// The number of schedulers, at least 1. Cluster c belongs to scheduler `c % scheduler_count`.
    pub scheduler_count: u32,
}

impl Topology {
    /// Returns the location of `core`, or `None` if the machine has no such core.
    pub fn locate_core(self, core: CoreId) -> Option<CoreLocation> {
        CoreLocation::from_core(core, self.cluster_count)
    }

    /// Returns the cores of `cluster`, in the order of [`CorePosition::ALL`].
    pub fn list_cluster_cores(self, cluster: u32) -> [CoreId; 3] {
        let first_vector_core = self.cluster_count + 2 * cluster;
        [cluster, first_vector_core, first_vector_core + 1].map(CoreId)
    }

    /// Returns the scheduler that owns `cluster`.
    pub fn get_cluster_owner(self, cluster: u32) -> SchedulerId {
        SchedulerId(cluster % self.scheduler_count)
    }

    /// Returns the scheduler that owns `core`. Does not check that the machine has that core.
    pub fn get_core_owner(self, core: CoreId) -> SchedulerId {
        self.get_cluster_owner(CoreLocation::from_core_unbounded(core, self.cluster_count).cluster)
    }

    /// Returns the clusters that `scheduler` owns, in ascending order.
    pub fn list_owned_clusters(self, scheduler: SchedulerId) -> impl Iterator<Item = u32> {
        (scheduler.0..self.cluster_count).step_by(self.scheduler_count as usize)
    }
}

/// A core's cluster and its position in that cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CoreLocation {
    /// The index of the cluster.
    pub cluster: u32,
    /// The position in the cluster.
    pub position: CorePosition,
}

impl CoreLocation {
    /// Returns the location of `core`, or `None` if `cluster_count` clusters have no such core.
    pub fn from_core(core: CoreId, cluster_count: u32) -> Option<Self> {
        Some(Self::from_core_unbounded(core, cluster_count))
            .filter(|location| location.cluster < cluster_count)
    }

    /// Like [`Self::from_core`], but an out-of-range `core` yields an out-of-range `cluster`.
    pub(crate) fn from_core_unbounded(core: CoreId, cluster_count: u32) -> Self {
        match core.0.checked_sub(cluster_count) {
            None => Self { cluster: core.0, position: CorePosition::Aic },
            Some(index) => {
                Self { cluster: index / 2, position: CorePosition::ALL[1 + index as usize % 2] }
            }
        }
    }
}

/// One of the three cores of a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display)]
#[strum(serialize_all = "lowercase")]
pub enum CorePosition {
    /// The matrix core.
    Aic,
    /// The first vector core.
    Aiv0,
    /// The second vector core.
    Aiv1,
}

impl CorePosition {
    /// Every position, ordered by [`Self::index`].
    pub const ALL: [Self; 3] = [Self::Aic, Self::Aiv0, Self::Aiv1];

    /// Returns the index of this position in a task's kernel ids.
    pub const fn index(self) -> usize {
        self as usize
    }

    /// Returns the name of this position in stall reports.
    pub const fn as_str(self) -> &'static str {
        ["aic", "aiv0", "aiv1"][self.index()]
    }
}
