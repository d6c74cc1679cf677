//! Parses arbitrary bytes as a log, diagnoses its runs, and formats the reports.

#![no_main]

#[expect(dead_code, reason = "a reproduction is too slow to fuzz")]
#[path = "../../verify/cli/src/triage/text.rs"]
mod text;

/// A stub for the only function of the CLI that `text` imports.
mod shell {
    pub fn format_replay_command(trace: &std::path::Path) -> String {
        trace.display().to_string()
    }
}

use std::sync::LazyLock;

use twinslot_trace::Graph;
use twinslot_triage::{GraphIndex, Log, Report};

static GRAPH: LazyLock<GraphIndex> = LazyLock::new(|| {
    let file = include_bytes!("../../traces/examples/diamond.json");
    GraphIndex::new(&Graph::read(&file[..]).unwrap()).unwrap()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(log) = Log::read(bytes) else { return };
    let reports: Vec<_> =
        log.runs.iter().map(|run| ("log", Report::from_run(run, Some(&GRAPH)))).collect();
    serde_json::to_string(&reports).unwrap();
    let output = text::format_reports(&reports, &[("log".into(), log)]);
    assert!(!output.contains(|c: char| c.is_control() && c != '\n'), "{output:?}");
});
