//! Options and value parsers that several commands share.

use std::num::NonZeroU32;

use anyhow::{Context, anyhow};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::IntoEnumIterator;
use twinslot_model::{Property, UnwaivableError, Waivers};
use twinslot_trace::{Escaped, Machine, Setting};

/// A value of `--machine`.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Preset {
    /// One scheduler and one cluster for each thread, with serial dispatch
    Host,
    /// 24 clusters, 3 schedulers, eager release
    A2a3,
    /// 36 clusters, 4 schedulers
    A5,
}

impl Preset {
    /// Only `Host` uses `thread_count`.
    pub fn to_machine(self, thread_count: Option<NonZeroU32>) -> Machine {
        match self {
            Self::Host => twinslot_runtime::host(thread_count),
            Self::A2a3 => Machine::a2a3(),
            Self::A5 => Machine::a5(),
        }
    }
}

#[derive(clap::Args)]
pub struct WaiverOptions {
    /// Waive a property that the scheduler violates by design, such as deps-first, and count its violations
    #[arg(long, value_name = "PROPERTY", value_delimiter = ',', ignore_case = true)]
    #[arg(value_parser = create_name_parser(Property::iter()), hide_possible_values = true)]
    allow: Vec<Property>,
}

impl WaiverOptions {
    pub fn to_waivers(&self) -> Result<Waivers, UnwaivableError> {
        Waivers::from_properties(&self.allow)
    }
}

/// Parses the value of one `--set`.
pub fn parse_setting(text: &str) -> anyhow::Result<Setting> {
    let (key, value) = text.split_once('=').context("expected KEY=VALUE, such as window=2")?;
    Setting::parse(key.trim(), value.trim())
        .map_err(|error| anyhow!("{}", Escaped(&error.to_string())))
}

/// Returns a parser for the names of `values`. Its error message lists the valid names.
pub fn create_name_parser<T: ToString + Copy + Send + Sync + 'static>(
    values: impl IntoIterator<Item = T>,
) -> impl TypedValueParser<Value = T> {
    // clap borrows the names for the lifetime of the process.
    let entries: Vec<(&str, T)> =
        values.into_iter().map(|value| (&*value.to_string().leak(), value)).collect();
    PossibleValuesParser::new(entries.iter().map(|&(name, _)| name)).map(move |argument| {
        let entry = entries.iter().find(|(name, _)| name.eq_ignore_ascii_case(&argument));
        entry.expect("clap accepts only these names").1
    })
}
