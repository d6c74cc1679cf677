//! The entries of a recorded schedule.

use serde::{Deserialize, Serialize};

/// The stored site name of [`RunUntil::Idle`]. No site has this name.
const IDLE_SITE_NAME: &str = "never";

/// One entry of a recorded schedule: the agent to run next, and the point at which it stops.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredEntry", into = "StoredEntry")]
pub struct ScheduleEntry {
    /// The agent's name, such as `scheduler 0`.
    pub agent: String,
    /// The point at which the agent stops.
    pub until: RunUntil,
}

/// The point at which the agent of a [`ScheduleEntry`] stops.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RunUntil {
    /// Immediately after one operation.
    Site {
        /// The name of the operation's site.
        name: String,
        /// Which of the agent's operations at that site, counted from 1 since the start of the run.
        occurrence: u32,
        /// The store that the operation reads: 0 is the newest, 1 its predecessor, and so on.
        age: u32,
    },
    /// When the agent parks or finishes.
    Idle,
}

impl RunUntil {
    /// Returns the name of the site, or `None` for [`Self::Idle`].
    pub fn site_name(&self) -> Option<&str> {
        match self {
            Self::Site { name, .. } => Some(name),
            Self::Idle => None,
        }
    }
}

/// The file format of an entry: `[agent, site, occurrence, age]`.
#[derive(Serialize, Deserialize)]
#[serde(expecting = "a schedule entry, as [agent, site, occurrence, age]")]
struct StoredEntry(String, String, u32, u32);

impl From<StoredEntry> for ScheduleEntry {
    fn from(StoredEntry(agent, name, occurrence, age): StoredEntry) -> Self {
        let until = match (name.as_str(), occurrence, age) {
            (IDLE_SITE_NAME, 1, 0) => RunUntil::Idle,
            _ => RunUntil::Site { name, occurrence, age },
        };
        Self { agent, until }
    }
}

impl From<ScheduleEntry> for StoredEntry {
    fn from(ScheduleEntry { agent, until }: ScheduleEntry) -> Self {
        match until {
            RunUntil::Site { name, occurrence, age } => Self(agent, name, occurrence, age),
            RunUntil::Idle => Self(agent, IDLE_SITE_NAME.into(), 1, 0),
        }
    }
}
