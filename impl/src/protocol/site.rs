//! Names for shared memory locations, and for the accesses to them.

use strum::{Display, EnumCount, EnumIter};
use twinslot_types::{CoreId, Queue};

/// An access in the source. Stored schedules use these names, and seeds depend on their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumCount, EnumIter)]
#[strum(serialize_all = "kebab-case")]
#[expect(missing_docs, reason = "each is documented at its access")]
pub enum Site {
    PayloadWrite,
    DataSignal,
    DataExit,
    DataExitAfter,
    DataWatch,
    PayloadCopy,
    PayloadUse,
    CondAck,
    CondFin,
    CondPoll,

    QueuesOpen,
    QueuesRead,
    PushLoad,
    PushConfirm,
    PushFill,
    PopLoad,
    PopTake,
    SpillLoadTop,
    SpillLink,
    SpillPush,
    SpillLoad,
    SpillFollow,
    SpillPop,

    GangLoad,
    GangOpen,
    GangAnnounce,
    GangClaim,
    GangAbandon,

    LabelInit,
    LabelRead,
    NextInit,
    NextRead,
    NextAdvance,
    UnfinishedInit,
    UnfinishedPart,
    UnfinishedNode,
    NodesCount,

    UnmetInit,
    UnmetPrepared,
    UnmetWired,
    UnmetWake,
    WaitersInit,
    WaitersJoin,
    WaitersTake,
    WaitersCheck,
    WaitersWatch,
    WakeLinkWrite,
    WakeLinkRead,

    HoldsInit,
    HoldsRead,
    HoldsClear,
    HoldLinkWrite,
    HoldLinkRead,
    ReturnedInit,
    ReturnedAdd,
    ReturnedCheck,
    ExtentSeal,
    ExtentClose,
    ExtentRead,

    SealSet,
    SealRead,
    CompletedAdd,
    CompletedRead,
    Arrive,
    OutcomeDecide,
    OutcomeRead,
    ActiveLeave,
    ActiveRead,

    ParkLoad,
    ParkPrepare,
    ParkPrepareFence,
    ParkReload,
    ParkSleep,
    ParkPoll,
    ParkNotifyFence,
    ParkCheck,
    ParkNotify,

    StallSnapshot,
    Reset,
}

/// The name of a word of shared memory, as race reports print it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display)]
#[expect(missing_docs, reason = "the `Display` text describes each")]
pub enum LocationName {
    #[strum(to_string = "the DATA register of {0}")]
    Data(CoreId),
    #[strum(to_string = "the COND register of {0}")]
    Cond(CoreId),
    #[strum(to_string = "the payload buffer of {0}")]
    Payload(CoreId),
    #[strum(to_string = "the set of queues in use")]
    QueuesInUse,
    #[strum(to_string = "cell {1} of queue {0}")]
    QueueCell(Queue, u32),
    #[strum(to_string = "the gang reservation word")]
    GangReservation,
    #[strum(to_string = "the label of slot {0}")]
    Label(u32),
    #[strum(to_string = "the next block or first node of slot {0}")]
    Next(u32),
    #[strum(to_string = "the count of unfinished parts in slot {0}")]
    Unfinished(u32),
    #[strum(to_string = "the count of submitted nodes")]
    NodesSubmitted,
    #[strum(to_string = "the count of unmet producers in slot {0}")]
    Unmet(u32),
    #[strum(to_string = "the list of waiting consumers in slot {0}")]
    Waiters(u32),
    #[strum(to_string = "the list of references held by slot {0}")]
    Holds(u32),
    #[strum(to_string = "the count of references returned to slot {0}")]
    Returned(u32),
    #[strum(to_string = "edge {0}")]
    Edge(u32),
    #[strum(to_string = "the tail and head of ring {0}")]
    Extent(u32),
    #[strum(to_string = "the top of the spill list of queue {0}")]
    SpillTop(Queue),
    #[strum(to_string = "the spill link of slot {0}")]
    SpillLink(u32),
    #[strum(to_string = "the seal")]
    Seal,
    #[strum(to_string = "the count of completed tasks")]
    Completed,
    #[strum(to_string = "the barrier's count of arrivals")]
    Arrived,
    #[strum(to_string = "the run's outcome")]
    Outcome,
    #[strum(to_string = "the count of active agents")]
    Active,
    #[strum(to_string = "the parking event count")]
    EventCount,
}
