//! Writes a trace.

use std::io::{self, Write};

use twinslot_types::Event;

use crate::header::Header;

/// Writes `header` and then `events` to `output`, one per line. The first event is on line 2.
///
/// # Errors
/// Writing to `output` fails.
pub fn write_trace<'a>(
    mut output: impl Write,
    header: &Header,
    events: impl IntoIterator<Item = &'a Event>,
) -> io::Result<()> {
    serde_json::to_writer(&mut output, header)?;
    for event in events {
        output.write_all(b"\n")?;
        serde_json::to_writer(&mut output, event)?;
    }
    output.write_all(b"\n")?;
    output.flush()
}
