//! Every trace under `traces/` is a separate test, so a regression test is one file.

use std::fs::File;
use std::path::Path;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Failed, Trial};
use twinslot_harness::{ReplayOptions, RerunOutcome, replay};
use walkdir::WalkDir;

/// Checks that `trace` matches its `expect`. A trace that needs a fault must also show no failure
/// without it, which confirms the cause even if the scenario is too large to exhaust.
fn check_expectation(trace: &Path) -> Result<(), Failed> {
    for without_fault in [false, true] {
        let replayed =
            replay(File::open(trace)?, ReplayOptions { without_fault, ..Default::default() })?;
        let needs_fault = without_fault
            && replayed.rerun.as_ref().is_some_and(|(recording, rerun)| {
                recording.fault.is_some()
                    && matches!(rerun.outcome, RerunOutcome::NoFailureFound(_))
            });
        if !replayed.is_as_expected() && !needs_fault {
            let flag = if without_fault { " --without-fault" } else { "" };
            let found = replayed
                .violation()
                .map_or(replayed.verdict().to_string(), |(_, found)| found.to_string());
            return Err(format!(
                "{found}\nsee: cargo run -- replay --expected{flag} {}",
                trace.display()
            )
            .into());
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    let directory =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../traces").canonicalize().unwrap();
    let files = WalkDir::new(&directory)
        .sort_by_file_name()
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let traces = files.filter(|file| {
        file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl"))
    });
    let trial = |trace: std::path::PathBuf| {
        let name = trace.strip_prefix(&directory).unwrap().display().to_string();
        Trial::test(name, move || check_expectation(&trace))
    };
    let trials: Vec<_> = traces.map(trial).collect();
    assert!(!trials.is_empty(), "{} holds no trace", directory.display());
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
