//! The cores that a task requires, packed into 32 bits of its slot.

use twinslot_types::{Machine, Queue, Shape, Work, code};

const BLOCKS_MASK: u32 = (1 << PARTS_SHIFT) - 1;
const PARTS_SHIFT: u32 = 24;
const SYNC_START: u32 = 1 << 27;
const PREDICATED: u32 = 1 << 28;
const SUBMISSION: u32 = 1 << 29;

/// The cores of one cluster that a block needs: bit 0 is the matrix core count, and the bits above
/// it are the vector core count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Parts(pub u32);

impl Parts {
    pub const MATRIX: Self = Self::new(1, 0);
    pub const VECTOR: Self = Self::new(0, 1);

    #[inline]
    pub const fn new(matrix_count: u32, vector_count: u32) -> Self {
        Self(vector_count << 1 | matrix_count)
    }

    #[inline]
    pub fn matrix_count(self) -> u32 {
        self.0 & 1
    }

    #[inline]
    pub fn vector_count(self) -> u32 {
        self.0 >> 1
    }

    #[inline]
    pub fn count(self) -> u32 {
        self.matrix_count() + self.vector_count()
    }

    #[inline]
    pub fn queue(self, sync_start: bool) -> Queue {
        match (self, sync_start) {
            (Self::VECTOR, false) => Queue::Aiv,
            (Self::MATRIX, false) => Queue::Aic,
            (Self(0), _) => Queue::Dummy,
            (Self::VECTOR, true) => Queue::SyncAiv,
            (Self::MATRIX, true) => Queue::SyncAic,
            (_, false) => Queue::Mix,
            (_, true) => Queue::SyncMix,
        }
    }
}

/// A task's parts, block count and flags. Never 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CoreRequirements(pub(super) u32);

/// Why a machine cannot run a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unfit {
    /// A block needs more cores of some kind than a cluster has.
    #[error("needs a core that the machine lacks: raise `matrix_cores` or `vector_cores`")]
    MissingCore,
    /// The task has no blocks, or too many.
    #[error("has a number of blocks outside the limit of 1 to {}", Work::BLOCKS_MAX)]
    Blocks,
    /// The task is sync-start, and its blocks cannot all have cores at once.
    #[error("is sync-start with {blocks} blocks, over this machine's limit of {limit} at once")]
    TooWide {
        /// The task's block count.
        blocks: u32,
        /// The most blocks that the machine can run at once.
        limit: u32,
    },
    /// The task is a Definition with more nodes than the machine has node slots.
    #[error("has {nodes} nodes, over the limit of {limit}: raise `node_slots`")]
    TooManyNodes {
        /// The Definition's node count.
        nodes: u32,
        /// The machine's `node_slots`.
        limit: u32,
    },
}

impl Unfit {
    /// Returns the error code with which submitting such a task fails the run.
    pub fn code(self) -> i32 {
        match self {
            Self::TooWide { .. } => code::SYNC_START_TOO_WIDE,
            _ => code::INVALID_TASK,
        }
    }
}

impl From<Work> for CoreRequirements {
    /// Records only whether there is a predicate. It is evaluated when the task is ready.
    fn from(work: Work) -> Self {
        let [matrix, first, second] = work.kernel_ids().map(|id| u32::from(id >= 0));
        let parts = Parts::new(matrix, first + second);
        let flag = |is_set, flag| if is_set && parts.count() > 0 { flag } else { 0 };
        // An out-of-range count becomes the maximum, which `check` rejects on submission.
        let blocks =
            if (1..=BLOCKS_MASK).contains(&work.blocks) { work.blocks } else { BLOCKS_MASK };
        let flags = flag(work.sync_start, SYNC_START) | flag(work.predicate.is_some(), PREDICATED);
        Self(blocks | parts.0 << PARTS_SHIFT | flags)
    }
}

impl CoreRequirements {
    /// One block on one vector core.
    pub const SINGLE_VECTOR: Self = Self(1 | Parts::VECTOR.0 << PARTS_SHIFT);
    /// A submission of a Definition.
    pub(super) const SUBMISSION: Self = Self(1 | SUBMISSION);

    #[inline]
    pub(super) fn parts(self) -> Parts {
        Parts(self.0 >> PARTS_SHIFT & 7)
    }

    #[inline]
    pub(super) fn block_count(self) -> u32 {
        self.0 & BLOCKS_MASK
    }

    #[inline]
    pub(super) fn is_predicated(self) -> bool {
        self.0 & PREDICATED != 0
    }

    #[inline]
    pub(super) fn is_sync_start(self) -> bool {
        self.0 & SYNC_START != 0
    }

    /// Returns how many parts must run concurrently, or 0 if no part can wait for another.
    #[inline]
    pub(crate) fn count_concurrent_parts(self) -> u32 {
        let part_count = self.block_count() * self.parts().count();
        if self.is_sync_start() && part_count > 1 { part_count } else { 0 }
    }

    /// Returns whether the task is one dispatch, which needs no part count and may bypass the
    /// queue.
    #[inline]
    pub(super) fn is_single(self) -> bool {
        let single = |parts: Parts| self.0 & !PREDICATED == 1 | parts.0 << PARTS_SHIFT;
        single(Parts::VECTOR) || single(Parts::MATRIX)
    }

    /// Returns whether `other` differs at most in its block count.
    pub(super) fn is_same_kind(self, other: Self) -> bool {
        (self.0 ^ other.0) & !BLOCKS_MASK == 0
    }

    /// Returns the task's ready queue, assuming that its predicate is true.
    #[inline]
    pub(super) fn queue(self) -> Queue {
        match self {
            Self::SUBMISSION => Queue::Graph,
            _ => self.parts().queue(self.is_sync_start()),
        }
    }

    /// Checks that `machine` can run the task.
    ///
    /// # Errors
    /// See [`Unfit`].
    #[inline]
    pub fn check(self, machine: &Machine) -> Result<(), Unfit> {
        let (parts, blocks) = (self.parts(), self.block_count());
        let per_cluster = if parts == Parts::VECTOR { machine.vector_cores } else { 1 };
        let limit = machine.clusters * per_cluster;
        if parts.matrix_count() > machine.matrix_cores
            || parts.vector_count() > machine.vector_cores
        {
            Err(Unfit::MissingCore)
        } else if blocks > Work::BLOCKS_MAX {
            Err(Unfit::Blocks)
        } else if self.is_sync_start() && blocks > limit {
            Err(Unfit::TooWide { blocks, limit })
        } else {
            Ok(())
        }
    }

    /// Converts to the form that traces use. `predicate` is the predicate's value, if known.
    pub(super) fn to_work(self, predicate: Option<bool>) -> Work {
        let (shape, kernels) = match (self.parts().matrix_count(), self.parts().vector_count()) {
            (0, 0) => (Shape::Dummy, None),
            (1, 0) => (Shape::Aic, None),
            (0, 1) => (Shape::Aiv, None),
            (0, _) => (Shape::Mix, Some([-1, 0, 0])),
            (_, 1) => (Shape::Mix, Some([0, 0, -1])),
            _ => (Shape::Mix, None),
        };
        let predicate = predicate.filter(|_| self.is_predicated());
        Work {
            shape,
            kernels,
            blocks: self.block_count(),
            sync_start: self.is_sync_start(),
            predicate,
        }
    }
}
