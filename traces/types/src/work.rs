//! A task's resource requirements, and the ready queues.

use strum::{Display, EnumCount, EnumIter, EnumString, VariantNames};

/// A task's resource requirements, as trace and graph files store them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(default, deny_unknown_fields))]
pub struct Work {
    /// The cores that one block needs. `kernels` overrides it, if set.
    pub shape: Shape,
    /// Kernel ids for aic, aiv0 and aiv1, negative where unused.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "crate::internal::is_default"))]
    pub kernels: Option<[i32; 3]>,
    /// The number of blocks, each of which runs the task's kernels once.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "is_one"))]
    pub blocks: u32,
    /// Whether all parts of all blocks must start together.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "crate::internal::is_default"))]
    pub sync_start: bool,
    /// The value of the task's predicate, if it has one.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "crate::internal::is_default"))]
    pub predicate: Option<bool>,
}

impl Work {
    /// The maximum value of [`Self::blocks`].
    pub const BLOCKS_MAX: u32 = 1 << 20;

    /// Creates the requirements of one block of `shape`.
    pub const fn of(shape: Shape) -> Self {
        Self { shape, kernels: None, blocks: 1, sync_start: false, predicate: None }
    }

    /// Returns the kernel ids for aic, aiv0 and aiv1, with -1 for an unused position. If `kernels`
    /// is `None`, each position that `shape` uses has id 0.
    #[inline]
    pub fn kernel_ids(&self) -> [i32; 3] {
        self.kernels.map(|ids| ids.map(|id| id.max(-1))).unwrap_or(match self.shape {
            Shape::Aic => [0, -1, -1],
            Shape::Aiv => [-1, 0, -1],
            Shape::Mix => [0, 0, 0],
            Shape::Dummy => [-1, -1, -1],
        })
    }
}

impl Default for Work {
    /// Returns one block on one vector core.
    fn default() -> Self {
        Self::of(Shape::Aiv)
    }
}

#[cfg(feature = "serde")]
fn is_one(value: &u32) -> bool {
    *value == 1
}

/// The cores that a block needs.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumString, VariantNames,
)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "lowercase"))]
#[strum(serialize_all = "lowercase")]
pub enum Shape {
    /// A matrix core.
    Aic,
    /// Either vector core.
    Aiv,
    /// All three cores of a cluster.
    Mix,
    /// No core.
    Dummy,
}

/// One of the nine ready queues.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumCount, EnumIter,
)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[strum(serialize_all = "snake_case")]
pub enum Queue {
    /// Tasks for a matrix core.
    Aic,
    /// Tasks for a vector core.
    #[default]
    Aiv,
    /// Tasks for two or three cores of one cluster.
    Mix,
    /// Sync-start tasks for matrix cores.
    SyncAic,
    /// Sync-start tasks for vector cores.
    SyncAiv,
    /// Sync-start tasks for two or three cores per cluster.
    SyncMix,
    /// Tasks that need no core, and those whose predicate is false.
    Dummy,
    /// Submissions of a Definition whose nodes are not yet initialized.
    GraphPrepare,
    /// Submissions whose nodes are initialized and whose producers have completed.
    Graph,
}
