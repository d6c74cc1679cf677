//! The named correctness properties of the protocol.

use std::fmt;

use strum::{Display, EnumIter};

/// Defines [`Property`], with each statement as both documentation and a run-time string.
macro_rules! define_properties {
    ($($name:ident => $statement:literal,)+) => {
        /// A property that every run must satisfy.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter)]
        #[strum(serialize_all = "kebab-case")]
        pub enum Property {
            $(#[doc = concat!("Holds when ", $statement, ".")] $name,)+
        }

        impl Property {
            /// Returns the condition under which the property holds.
            pub fn statement(self) -> &'static str {
                [$($statement),+][self as usize]
            }
        }
    };
}

define_properties! {
    DispatchAfterAck => "a task is dispatched to a core only after a poll has read that core's \
        previous token from COND",
    FreshToken => "a token is not a reserved value, and differs from the core's previous token",
    RightCore => "a scheduler accesses only its own cores, and each part runs on a core of the \
        required kind in its block's cluster",
    PayloadIntact => "a core writes the ack and then the fin of each dispatch in order, and runs \
        the task dispatched with that token",
    CondCoherent => "a poll reads a value that the core has written, no older than the previous \
        value read",
    DepsFirst => "a task starts only after it is submitted and its producers have completed",
    RunOnce => "each part is dispatched once, and a dummy or a task with a false predicate is \
        never dispatched",
    CompleteAfterFinish => "a task completes only after polls have shown that all its parts \
        finished",
    CompleteOnce => "a task completes once",
    SyncStartTogether => "a sync-start task's parts go only to idle cores, all reserved before the \
        first is dispatched",
    NoFalseOverflow => "a push reports a full queue, and error 104 is latched, only if the queue \
        is at capacity",
    ReleaseOnce => "a task is released at most once, after it completed, by the scheduler that \
        completed it",
    NoEarlyReuse => "a slot is reused only after its task was consumed",
    SealIsFinal => "no task is submitted after the seal, and an orchestrator that failed does not \
        seal",
    ElideAfterSeal => "no backlog is elided before the seal",
    LeaveClean => "a scheduler arrives at the barrier once, after success or an error, with an \
        empty backlog, and then only closes or settles",
    CloseLast => "there is at most one close or settle, after every scheduler has arrived",
    CloseOnSuccess => "a close requires the seal, every task complete and no error; a settle \
        requires an error",
    HonestStatus => "a run has one outcome: ok only if sealed, complete, closed and free of \
        errors, and failed only after an error",
    ExactOnError => "when a failed run ends, every scheduler has arrived, and released = \
        completed",
    HonestWatchdog => "the watchdog never fails a run that can progress, and reports every run \
        that cannot",
    TrueReport => "on a quiescent machine, every field of the stall report is accurate",
    NoRace => "there is no data race, and the writes of a producer's kernel are visible to its \
        consumers' kernels",
    NoPanic => "the runtime never panics outside user code",
    Progress => "if kernels end and agents are scheduled fairly, the run ends",
    LockFree => "with one scheduler frozen at any access, the others still run every task that \
        needs no resource that it holds",
}

/// A violation of a property.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Violation {
    /// The violated property.
    pub property: Property,
    /// What was observed, and how it differs from what the model expected.
    pub detail: String,
}

impl Violation {
    /// Creates a violation of `property`.
    #[cold]
    pub fn new(property: Property, detail: impl fmt::Display) -> Self {
        Self { property, detail: detail.to_string() }
    }

    /// Creates the violation of `progress` in which the run is unfinished and every agent is idle.
    pub fn hang() -> Self {
        let detail = "the run hangs: it has not ended, and every agent is idle";
        Self::new(Property::Progress, detail)
    }

    /// Creates the violation of `progress` in which agents keep acting but the run never ends.
    pub fn livelock() -> Self {
        let detail = "the run is in a livelock: the agents keep taking steps, but it never ends";
        Self::new(Property::Progress, detail)
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.property, self.detail)
    }
}

impl std::error::Error for Violation {}
