//! Changes to single fields of a [`Machine`], parsed from text.

use std::fmt;

use crate::machine::{InvalidMachine, Machine, OnFull, Release};

const INTEGER: &str = "an integer from 0 to 4294967295";

/// Defines `Setting` from rows of `field: Variant(type), description of the valid values;`.
macro_rules! define_settings {
    ($($field:ident: $variant:ident($value:ty), $expected:expr;)+) => {
        /// A value for one field of a [`Machine`]. Displays as `key=value`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Setting {
            $(#[doc = concat!("Sets [`Machine::", stringify!($field), "`].")] $variant($value),)+
        }

        impl Setting {
            /// The key of every setting, which is the name of its field.
            pub const KEYS: &[&str] = &[$(stringify!($field)),+];

            /// Parses `value` as the setting named `key`. [`Machine::validate`] checks its range.
            ///
            /// # Errors
            /// `key` is not in [`Self::KEYS`], or `value` does not parse as the field's type.
            pub fn parse(key: &str, value: &str) -> Result<Self, InvalidMachine> {
                let result = match key {
                    $(stringify!($field) => value.parse().map(Self::$variant).map_err(|_| {
                        format!("invalid value {value:?}, expected {}", $expected)
                    }),)+
                    _ => Err(format!("unknown key, expected one of `{}`", Self::KEYS.join("`, `"))),
                };
                result.map_err(|cause| InvalidMachine(format!("cannot set `{key}`: {cause}")))
            }

            /// Returns the name of the field that this setting changes.
            pub fn key(self) -> &'static str {
                match self {
                    $(Self::$variant(_) => stringify!($field),)+
                }
            }
        }

        impl fmt::Display for Setting {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$variant(value) => write!(f, "{}={value}", self.key()),)+
                }
            }
        }

        impl Machine {
            /// Changes the field that `setting` names. Does not validate the result.
            pub fn apply_setting(&mut self, setting: Setting) {
                // The pattern has no `..`, so a field without a setting does not compile.
                let Self { $($field),+ } = self;
                match setting {
                    $(Setting::$variant(value) => *$field = value,)+
                }
            }
        }
    };
}

define_settings! {
    clusters: Clusters(u32), INTEGER;
    schedulers: Schedulers(u32), INTEGER;
    matrix_cores: MatrixCores(u32), INTEGER;
    vector_cores: VectorCores(u32), INTEGER;
    rings: Rings(u32), INTEGER;
    window: Window(u32), INTEGER;
    node_slots: NodeSlots(u32), INTEGER;
    queue_slots: QueueSlots(u32), INTEGER;
    on_full: OnFull(OnFull), "`spill` or `fail`";
    backlog: Backlog(u32), INTEGER;
    slots: Slots(u32), INTEGER;
    serial: Serial(bool), "`true` or `false`";
    payload_buffers: PayloadBuffers(u32), INTEGER;
    release: Release(Release), "`elide` or `eager`";
    first_token: FirstToken(u32), INTEGER;
}

impl Machine {
    /// Parses `value` and assigns it to the field named `key`. Does not validate the result.
    ///
    /// # Errors
    /// The same as [`Setting::parse`].
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), InvalidMachine> {
        Setting::parse(key, value).map(|setting| self.apply_setting(setting))
    }
}
