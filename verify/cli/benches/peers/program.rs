//! Measures whole processes: twinslot, and the peers that are programs.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::timing::time_call;

/// Returns the path for a generated file.
pub fn get_scratch_path(name: &str) -> PathBuf {
    [env!("CARGO_TARGET_TMPDIR"), name].iter().collect()
}

pub fn build_command(command: &str) -> Command {
    let mut program = Command::new(env!("CARGO_BIN_EXE_twinslot"));
    program.arg(command);
    program
}

/// Returns the wall time. The output is captured, because `grep` stops early if it is `/dev/null`.
pub fn time_command(command: &mut Command, expected_code: i32) -> Duration {
    let (time, output) = time_call(|| command.stdin(Stdio::null()).output().unwrap());
    let stderr_text = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(expected_code), "{command:?}: {stderr_text}");
    time
}

/// Returns the peak resident size. It uses GNU time, as a direct child inherits this process's peak.
pub fn measure_peak_megabytes(command: &Command) -> f64 {
    let report = get_scratch_path("peak-memory");
    let mut measured = Command::new("time");
    measured.args(["-q", "-f", "%M", "-o"]).arg(&report);
    measured.arg(command.get_program()).args(command.get_args());
    measured.output().expect("GNU time is installed: see docs/performance.md");
    fs::read_to_string(report).unwrap().trim().parse::<f64>().unwrap() / 1e3
}
