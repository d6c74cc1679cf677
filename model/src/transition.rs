//! Coverage of the model's transitions, which shows that a check was not vacuous.

use enumset::{EnumSet, EnumSetType};
use strum::{Display, EnumCount};

/// A coverage point: a behavior that the monitor can observe in a run.
#[derive(Debug, Hash, EnumSetType, Display, EnumCount)]
#[strum(serialize_all = "kebab-case")]
pub enum Transition {
    /// A poll shows the pending task's fin.
    #[strum(serialize = "A")]
    CaseA,
    /// A poll shows the pending task's ack.
    #[strum(serialize = "B")]
    CaseB,
    /// A poll shows the running task's ack.
    #[strum(serialize = "C")]
    CaseC,
    /// A poll shows the running task's fin, with no task pending.
    #[strum(serialize = "D")]
    CaseD,
    /// A poll shows the running task's fin, with a task pending.
    #[strum(serialize = "D-with-pending")]
    CaseDWithPending,
    /// A task is dispatched to a core.
    Dispatch,
    /// A task is dispatched without having been in a queue.
    Kept,
    /// A part of a multi-core block is dispatched.
    MixDispatch,
    /// A task is pushed again between its blocks.
    Requeue,
    /// A task that has no parts and no nodes completes.
    DummyCompletion,
    /// A task completes without running, because its predicate is false.
    SkippedCompletion,
    /// The nodes of a Definition are initialized.
    Prepare,
    /// The root nodes of a Definition become runnable.
    Launch,
    /// A core is reserved for a sync-start task.
    Reserve,
    /// A sync-start task has all its cores, and they belong to more than one scheduler.
    SyncAcrossSchedulers,
    /// A run fails because the machine cannot run a task.
    Refusal,
    /// A token is lower than the core's previous one.
    TokenWrap,
    /// A task is submitted while one of its producers is incomplete.
    EarlyConsumer,
    /// A task is submitted after one of its producers has completed.
    LateConsumer,
    /// A task takes the slot of a consumed one.
    SlotReuse,
    /// A scope ends and drops its reference on at least one task.
    ScopeEnd,
    /// A run fails because an open scope fills its ring.
    ScopeDeadlock,
    /// A task whose push found its queue full is later popped or dispatched.
    Spill,
    /// A run fails because a ready queue is full.
    Overflow,
    /// A backlog is drained because it is full.
    DrainFull,
    /// A backlog is drained by an idle scheduler.
    DrainIdle,
    /// A backlog is drained on leaving dispatch.
    DrainExit,
    /// A task is released.
    Release,
    /// A backlog is elided.
    Elide,
    /// The leader closes.
    Close,
    /// The leader settles.
    Settle,
    /// The leader settles, and some task had been elided.
    SettleElided,
    /// An error is latched before the seal.
    ErrorBeforeSeal,
    /// An error is latched after the seal.
    ErrorAfterSeal,
    /// A failed run ends with a dispatch that its core never acknowledged.
    DroppedDispatch,
}

/// A set of transitions.
pub type Transitions = EnumSet<Transition>;

impl Transition {
    /// The rows of the completion table.
    pub const CASES: Transitions = enumset::enum_set!(
        Self::CaseA | Self::CaseB | Self::CaseC | Self::CaseD | Self::CaseDWithPending
    );
}

/// The number of times that each transition was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Coverage([u64; Transition::COUNT]);

impl Default for Coverage {
    fn default() -> Self {
        Self([0; Transition::COUNT])
    }
}

impl Coverage {
    /// Increments the count of each of `transitions`.
    pub fn record(&mut self, transitions: Transitions) {
        transitions.iter().for_each(|transition| self.0[transition as usize] += 1);
    }

    /// Adds the counts of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(count, other_count)| *count += other_count);
    }

    /// Returns the number of times that `transition` was taken.
    pub fn count(&self, transition: Transition) -> u64 {
        self.0[transition as usize]
    }

    /// Returns the transitions taken at least once.
    pub fn reached_transitions(&self) -> Transitions {
        Transitions::all().iter().filter(|&transition| self.count(transition) > 0).collect()
    }
}
