//! Parses and checks arbitrary bytes as a trace, with no waivers and with all of them.

#![no_main]

use strum::IntoEnumIterator;
use twinslot_harness::{ReplayOptions, replay};
use twinslot_model::{Property, Waivers};
use twinslot_trace::{Header, Reader};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(reader) = Reader::new(bytes) else { return };
    let mut trace = bytes.to_vec();
    // Rerunning a scenario is too slow to fuzz, so only the events are checked.
    if let Some(recording) = &reader.header().recording {
        _ = recording.scenario.check_size();
        let header = Header { recording: None, ..reader.header().clone() };
        let events: Vec<_> = reader.map_while(|entry| Some(entry.ok()?.1)).collect();
        trace.clear();
        twinslot_trace::write_trace(&mut trace, &header, &events).unwrap();
    }
    let waivable: Vec<_> = Property::iter()
        .filter(|&property| Waivers::from_properties(&[property]).is_ok())
        .collect();
    for waived in [&[], &waivable[..]] {
        let options = ReplayOptions {
            waivers: Waivers::from_properties(waived).unwrap(),
            ..Default::default()
        };
        let Ok(result) = replay(&trace[..], options) else { return };
        let conformance = result.conformance;
        conformance.list_unchecked_properties();
        if conformance.violation.is_none() {
            conformance.monitor.list_pending_steps();
            conformance.monitor.snapshot_stall();
        }
    }
});
