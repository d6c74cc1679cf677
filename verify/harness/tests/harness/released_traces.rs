//! The traces that release 0.1.0 recorded still open, and their schedules still fit.
//!
//! These files must never be recorded again: they are the fixtures of recording version 1.

use std::fs;
use std::path::Path;

use twinslot_harness::{Fault, SimulatedRuntime, Variant};
use twinslot_trace::Reader;
use walkdir::WalkDir;

/// Each directory, relative to this crate, with the number of version 1 recordings in it.
const DIRECTORIES: [(&str, usize); 4] = [
    ("../../traces/faults", 32),
    ("../../traces/hangs", 7),
    ("../../traces/fixed", 1),
    // Between them, these schedules name the sites that the others do not and that were renamed.
    ("tests/released", 4),
];

#[test]
fn version_1_schedules_still_fit() {
    for (directory, expected_count) in DIRECTORIES {
        let files =
            WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(directory)).min_depth(1);
        let mut fixture_count = 0;
        for path in files.into_iter().map(|entry| entry.unwrap().into_path()) {
            let text = fs::read_to_string(&path).unwrap();
            if text.contains("recording_version") {
                continue;
            }
            let recording =
                Reader::new(text.as_bytes()).unwrap().header().recording.clone().unwrap();
            let fault = recording.fault.as_deref().map(|name| Fault::find_by_name(name).unwrap());
            let program = SimulatedRuntime::new(
                &recording.scenario,
                fault.map_or(Variant::SHIPPED, |it| it.variant),
            );
            let mismatch = program.follow_schedule(&recording.schedule).first_mismatch;
            assert_eq!(mismatch.map(|index| &recording.schedule[index]), None, "{path:?}");
            fixture_count += 1;
        }
        assert_eq!(fixture_count, expected_count, "{directory}");
    }
}
