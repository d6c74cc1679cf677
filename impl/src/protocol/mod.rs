//! The lock-free scheduling protocol, generic over the memory that it runs on.
//!
//! There are three kinds of agent: one [`Orchestrator`], and the [`Scheduler`]s and [`Core`]s. They
//! communicate through [`Shared`]. No agent blocks: each call does a bounded amount of work and
//! returns whether it made progress, so a driver may map agents to threads in any way.
//!
//! | Module | Contents |
//! |---|---|
//! | [`agent`] | What a driver creates and steps |
//! | [`platform`] | The [`Environment`]: all that differs between a real and a checked run |
//! | [`rules`] | The pure decisions, which a checker can override. Also exported here |
//! | [`inspect`] | Access and location names, and views of a run's state |

pub mod agent;
pub mod inspect;
pub mod platform;
pub mod rules;

mod agent_group;
mod barrier;
mod cells;
mod channel;
mod core;
mod counters;
mod edges;
mod environment;
mod event_count;
mod gang;
mod layout;
mod nodes;
mod orchestrator;
mod ready;
mod register;
mod requirements;
mod ring;
mod routing;
mod scheduler;
mod seal;
mod shared;
mod site;
mod slots;
mod spill;
mod stall_snapshot;
mod storage;
mod task;
mod window;

use self::agent::*;
pub use self::inspect::Site;
use self::inspect::*;
use self::platform::*;
pub use self::rules::*;

/// Packs two halves into one word, since an atomic or a cell holds only one.
#[inline]
fn pack(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

#[inline]
fn unpack(word: u64) -> (u32, u32) {
    ((word >> 32) as u32, word as u32)
}
