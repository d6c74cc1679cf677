//! The header, which is the first line of a trace.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize, Serializer};
use strum::{Display, EnumIter, IntoEnumIterator};
use twinslot_types::{Machine, is_default};

use crate::scenario::Scenario;
use crate::schedule::ScheduleEntry;

/// The first line of a trace: the format version, the machine's size and the logged layers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(expecting = "a trace header, as a JSON object")]
pub struct Header {
    /// The version of the trace format.
    #[serde(rename = "twinslot")]
    pub version: u32,
    /// The number of clusters, each with three cores.
    #[serde(rename = "clusters")]
    pub cluster_count: u32,
    /// The number of schedulers. Cluster c belongs to scheduler `c % scheduler_count`.
    #[serde(rename = "schedulers")]
    pub scheduler_count: u32,
    /// The optional layers that are logged.
    #[serde(rename = "records", default = "Layer::list_defaults")]
    pub layers: BTreeSet<Layer>,
    /// The order of the events.
    #[serde(default, skip_serializing_if = "is_default")]
    pub order: Order,
    /// The number of slots in each ring. If set, task ids are `ring << 32 | local`, with `local`
    /// counted from 0, and slot reuse is checked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ring_window: Option<u32>,
    /// The capacity of a ready queue. If set, `full` events are checked against it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub queue_slots: Option<u32>,
    /// The data needed to replay a run that twinslot recorded. Its keys are stored at the top level
    /// of the header, and the key `expect` marks their presence.
    #[serde(flatten, skip_deserializing, serialize_with = "serialize_recording")]
    pub recording: Option<Recording>,
}

impl Header {
    /// The trace format version that this release reads and writes.
    pub const VERSION: u32 = 1;

    /// Creates the header of a run on `machine` that logs every layer.
    pub fn from_machine(machine: &Machine) -> Self {
        Self {
            version: Self::VERSION,
            cluster_count: machine.clusters,
            scheduler_count: machine.schedulers,
            layers: Layer::iter().collect(),
            order: Order::Line,
            ring_window: Some(machine.window),
            queue_slots: Some(machine.queue_slots),
            recording: None,
        }
    }
}

/// A group of events that a trace may omit.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumIter,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Layer {
    /// `ack` and `fin`.
    Cores,
    /// `submit` and `seal`.
    Graph,
    /// `release` and `elide`.
    Release,
    /// `arrive`, `close` and `settle`.
    Barrier,
    /// `push`, `full`, `prepare` and `launch`.
    Queue,
    /// `scope-begin` and `scope-end`.
    Scopes,
    /// `reserve`.
    Sync,
}

impl Layer {
    /// Returns the layers of a trace whose header has no `records`.
    fn list_defaults() -> BTreeSet<Self> {
        [Self::Cores, Self::Graph, Self::Release, Self::Barrier].into()
    }
}

/// The order in which a trace's events occurred.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    /// The order of their lines.
    #[default]
    Line,
    /// The order of their `seq` values.
    Seq,
}

/// The data needed to replay a recorded failure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recording {
    /// The expected result of a replay.
    pub expect: Expectation,
    /// The name of the injected fault, if any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fault: Option<String>,
    /// The name of the engine that found the failure.
    pub engine: String,
    /// The scenario that ran.
    pub scenario: Scenario,
    /// An entry for each context switch and stale read. If empty, a replay searches the scenario.
    #[serde(default, skip_serializing_if = "is_default")]
    pub schedule: Vec<ScheduleEntry>,
}

impl Recording {
    /// The `recording_version` that this release writes, and the newest that it reads.
    pub const VERSION: u32 = 2;
}

/// Serializes `recording_version` followed by the keys of `recording`, if there is one.
fn serialize_recording<S: Serializer>(
    recording: &Option<Recording>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Versioned<'a> {
        recording_version: u32,
        #[serde(flatten)]
        recording: &'a Recording,
    }
    let recording_version = Recording::VERSION;
    recording
        .as_ref()
        .map(|recording| Versioned { recording_version, recording })
        .serialize(serializer)
}

/// The expected result of replaying a [`Recording`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Expectation {
    /// With its fault injected, the run violates the named property.
    Violated(String),
    /// The run stalls.
    Stalls,
    /// The recorded events show a bug that has been fixed, so the run passes.
    Fixed,
}
