//! A directory like the root of the repository, with the program on the `PATH`.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;
use twinslot_manual::get_repository_root;

/// A conforming trace that reaches every case, and so satisfies any `--require` of them.
const TRACE: &str = include_str!("every-case.jsonl");

pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let sources = ["c", "traces"].map(|name| get_repository_root().join(name));
        let status = Command::new("cp").arg("-R").args(sources).arg(directory.path()).status();
        assert!(status.unwrap().success());
        Self(directory)
    }

    /// Writes the files that the manual assumes its reader has.
    pub fn restore_example_files(&self) {
        let read_example =
            |name| fs::read_to_string(get_repository_root().join("traces/examples").join(name));
        self.write_file("graph.json", &read_example("diamond.json").unwrap());
        self.write_file("deps.json", &read_example("diamond.json").unwrap());
        self.write_file("device.log", &read_example("hung-kernel.log").unwrap());
        self.write_file("run.jsonl", TRACE);
        self.write_file("long.jsonl", TRACE);
    }

    pub fn write_file(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    pub fn run_script(&self, script: &str, expected_exits: &[i32]) -> Result<(), String> {
        let bin_directory = Path::new(env!("CARGO_BIN_EXE_twinslot")).parent().unwrap();
        let path = format!("{}:{}", bin_directory.display(), env::var("PATH").unwrap());
        let mut bash = Command::new("bash");
        bash.current_dir(&self.0).env("PATH", path).args(["-o", "pipefail", "-c", script]);
        let output = bash.output().unwrap();
        if output.status.code().is_some_and(|code| expected_exits.contains(&code)) {
            return Ok(());
        }
        let printed = [output.stdout, output.stderr].concat();
        Err(format!(
            "ended with {}, expected one of {expected_exits:?}:\n{}",
            output.status,
            String::from_utf8_lossy(&printed)
        ))
    }
}
