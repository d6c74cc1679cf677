//! Newtypes for task, core and scheduler ids, and for dispatch tokens.

use std::fmt;

macro_rules! define_id {
    ($(#[$doc:meta])* $name:ident($integer:ty), $label:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        #[cfg_attr(feature = "serde", serde(transparent))]
        pub struct $name(pub $integer);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, concat!($label, " {}"), self.0)
            }
        }
    };
}

define_id! {
    /// A task id. twinslot assigns `ring << 32 | local`; other traces may use any number.
    TaskId(u64), "task"
}
define_id! {
    /// A core id. [`Topology`](crate::Topology) describes the numbering.
    CoreId(u32), "core"
}
define_id! {
    /// A scheduler id, which traces store under the key `thread`.
    SchedulerId(u32), "scheduler"
}
define_id! {
    /// The value of a core's dispatch counter, which is unrelated to the task id.
    Token(u32), "token"
}
