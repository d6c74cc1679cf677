//! A task's id, packed into the 32 bits that a queue cell has for it.

use twinslot_types::TaskId;

const LOCAL_BITS: u32 = 29;
/// The nodes of Definitions are numbered as though they were in one more ring.
const NODE_RING: usize = 4;

/// A ring index, and a sequence number within that ring. Unique within a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Task(pub u32);

impl Task {
    /// The maximum tasks in one ring during a run, and the maximum nodes.
    pub const PER_RING_MAX: u32 = (1 << LOCAL_BITS) - 1;

    #[inline]
    pub(super) fn new(ring: usize, local: u32) -> Self {
        Self((ring as u32) << LOCAL_BITS | local)
    }

    /// Returns the node that is submitted after `count` others.
    #[inline]
    pub fn node(count: u32) -> Self {
        Self::new(NODE_RING, count)
    }

    #[inline]
    pub(super) fn is_node(self) -> bool {
        self.ring() >= NODE_RING
    }

    #[inline]
    pub(super) fn ring(self) -> usize {
        (self.0 >> LOCAL_BITS) as usize
    }

    /// Returns the sequence number within the ring.
    #[inline]
    pub fn local(self) -> u32 {
        self.0 & Self::PER_RING_MAX
    }

    /// Returns the node that is `index` nodes after this one.
    #[inline]
    pub(super) fn offset(self, index: u32) -> Self {
        Self(self.0 + index)
    }
}

impl From<Task> for TaskId {
    #[inline]
    fn from(task: Task) -> Self {
        Self((task.ring() as u64) << 32 | u64::from(task.local()))
    }
}
