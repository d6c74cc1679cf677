//! The configuration of a machine, and its limits.

use std::ops::RangeInclusive;

use strum::{Display, EnumString};

use crate::topology::Topology;

/// The dimensions and scheduling policies of a machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(default, deny_unknown_fields))]
pub struct Machine {
    /// The number of clusters.
    pub clusters: u32,
    /// The number of schedulers. Cluster c belongs to scheduler `c % schedulers`.
    pub schedulers: u32,
    /// The number of enabled matrix cores in each cluster: 0 or 1.
    pub matrix_cores: u32,
    /// The number of enabled vector cores in each cluster: 1 or 2.
    pub vector_cores: u32,
    /// The number of task rings. Scope depth selects the ring; deeper scopes share the last ring.
    pub rings: u32,
    /// The number of slots in each ring.
    pub window: u32,
    /// The number of slots for the nodes of submitted, incomplete Definitions.
    pub node_slots: u32,
    /// The maximum capacity of a ready queue. A queue never has more cells than tasks can reach it.
    pub queue_slots: u32,
    /// The policy for a push to a full ready queue.
    pub on_full: OnFull,
    /// The number of completed, unreleased tasks at which a scheduler must drain its backlog.
    pub backlog: u32,
    /// The maximum number of tasks in flight on one core: 2, or 1 to disable the pending slot.
    pub slots: u32,
    /// Whether a scheduler takes a block only when all its cores are idle, so that no task waits
    /// behind a kernel on a thread that those cores share.
    pub serial: bool,
    /// The number of payload buffers per core: 1, or 2 to select one by the token's low bit.
    pub payload_buffers: u32,
    /// The policy for draining a backlog after the seal.
    pub release: Release,
    /// Each core's first token. A high value lets a short run reach the token wraparound.
    pub first_token: u32,
}

/// The policy for draining a backlog after the seal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "lowercase"))]
#[strum(serialize_all = "lowercase")]
pub enum Release {
    /// Discard the backlog. The terminal barrier reclaims its slots.
    Elide,
    /// Release each task, as before the seal.
    Eager,
}

/// The policy for a push to a full ready queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "lowercase"))]
#[strum(serialize_all = "lowercase")]
pub enum OnFull {
    /// Add the task to an unbounded spill list, and continue the run.
    Spill,
    /// Fail the run with error 104.
    Fail,
}

impl Default for Machine {
    fn default() -> Self {
        Self {
            clusters: 1,
            schedulers: 1,
            matrix_cores: 0,
            vector_cores: 1,
            rings: 1,
            window: 16_384,
            node_slots: 65_536,
            queue_slots: Self::QUEUE_SLOTS_MAX,
            on_full: OnFull::Spill,
            backlog: 256,
            slots: 2,
            serial: false,
            payload_buffers: 1,
            release: Release::Elide,
            first_token: 0,
        }
    }
}

/// The error for a setting with an unknown key, or an invalid or out-of-range value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidMachine(pub(crate) String);

/// Checks that `value` is in `range`. The error names `key`, `value` and `range`.
#[doc(hidden)]
pub fn check_range(
    key: &str,
    value: u32,
    range: RangeInclusive<u32>,
) -> Result<(), InvalidMachine> {
    if range.contains(&value) {
        return Ok(());
    }
    let (min, max) = range.into_inner();
    Err(InvalidMachine(format!("`{key}` is {value}, outside its limit of {min} to {max}")))
}

impl Machine {
    /// The maximum number of clusters, and of schedulers.
    pub const CLUSTERS_MAX: u32 = 4_096;
    /// The maximum number of cores per scheduler, which is the width of a scheduler's bitmaps.
    pub const CORES_PER_SCHEDULER_MAX: u32 = 128;
    /// The maximum value of [`Self::queue_slots`].
    pub const QUEUE_SLOTS_MAX: u32 = 32_768;
    /// The maximum value of [`Self::node_slots`].
    pub const NODE_SLOTS_MAX: u32 = 1 << 26;

    /// Returns the a2a3 accelerator: 24 clusters, 3 schedulers and, as deployed, eager release.
    pub fn a2a3() -> Self {
        Self { clusters: 24, schedulers: 3, release: Release::Eager, ..Self::a5() }
    }

    /// Returns the a5 accelerator: 36 clusters and 4 schedulers.
    pub fn a5() -> Self {
        Self {
            clusters: 36,
            schedulers: 4,
            matrix_cores: 1,
            vector_cores: 2,
            rings: 4,
            ..Self::default()
        }
    }

    /// Returns the number of enabled cores in each cluster.
    pub fn cores_per_cluster(&self) -> u32 {
        self.matrix_cores + self.vector_cores
    }

    /// Returns the total number of enabled cores.
    pub fn cores(&self) -> u32 {
        self.clusters * self.cores_per_cluster()
    }

    /// Returns the numbering of the machine's cores and their assignment to schedulers.
    pub fn topology(&self) -> Topology {
        Topology { cluster_count: self.clusters, scheduler_count: self.schedulers }
    }

    /// Checks every setting against its limit.
    ///
    /// # Errors
    /// A setting is out of range. The message names its key, value and limit.
    pub fn validate(&self) -> Result<(), InvalidMachine> {
        check_range("clusters", self.clusters, 1..=Self::CLUSTERS_MAX)?;
        check_range("schedulers", self.schedulers, 1..=Self::CLUSTERS_MAX)?;
        check_range("matrix_cores", self.matrix_cores, 0..=1)?;
        check_range("vector_cores", self.vector_cores, 1..=2)?;
        check_range("rings", self.rings, 1..=4)?;
        check_range("queue_slots", self.queue_slots, 1..=Self::QUEUE_SLOTS_MAX)?;
        check_range("window", self.window, 1..=1 << 22)?;
        check_range("node_slots", self.node_slots, 1..=Self::NODE_SLOTS_MAX)?;
        check_range("backlog", self.backlog, 1..=1 << 22)?;
        check_range("slots", self.slots, 1..=2)?;
        check_range("payload_buffers", self.payload_buffers, 1..=2)?;
        check_range("first_token", self.first_token, 0..=0x7FFF_FFEF)?;
        let max_owned_core_count =
            self.clusters.div_ceil(self.schedulers) * self.cores_per_cluster();
        check_range("cores per scheduler", max_owned_core_count, 1..=Self::CORES_PER_SCHEDULER_MAX)
    }
}
