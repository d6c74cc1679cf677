//! The data types that twinslot's model and runtime share: ids, events, machine settings and stall
//! reports. It contains no protocol rule, because conformance checks need the model and the runtime
//! to implement each rule independently.
//!
//! It may depend on no other twinslot crate. The `serde` feature, off by default, implements
//! `Serialize` and `Deserialize` for the types that files store.

#![forbid(unsafe_code)]

pub mod code;
mod event;
mod ids;
mod internal;
mod machine;
mod setting;
mod stall;
mod topology;
mod work;

pub use event::{Cond, DrainPoint, Event, EventKind, Status, Submission};
pub use ids::{CoreId, SchedulerId, TaskId, Token};
pub use machine::{InvalidMachine, Machine, OnFull, Release};
pub use setting::Setting;
pub use stall::{BusyCore, Stall, StalledTask, TaskState};
pub use topology::{CoreLocation, CorePosition, Topology};
pub use work::{Queue, Shape, Work};
#[doc(hidden)]
pub use {internal::is_default, machine::check_range};
