//! Renders a trace as one self-contained HTML page, or as trace-event JSON for Perfetto.
//!
//! The model's `TraceChecker` annotates each event, and the events are then joined into spans and
//! arrows. The two output formats only lay those out; they contain no rule of the protocol.
//!
//! This crate may depend on `twinslot-model` and `twinslot-trace`.

#![forbid(unsafe_code)]

mod clock;
mod lanes;
mod page;
mod perfetto;
mod shapes;
mod snapshot;
mod summary;
mod timeline;

pub use page::{Page, PageError, build_page, is_page};
pub use perfetto::{is_perfetto_file, write_perfetto};
pub use summary::{TraceSummary, ViolationRecord};
