//! Runs the program in a temporary directory.

#![allow(dead_code, reason = "each test program uses a part of this module")]

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub const DIAMOND_GRAPH: &str = include_str!("../../../../traces/examples/diamond.json");
pub const HUNG_KERNEL_LOG: &str = include_str!("../../../../traces/examples/hung-kernel.log");
pub const ONE_TASK_TRACE: &str = include_str!("../../../../traces/examples/one-task.jsonl");

/// A temporary working directory. Its methods split `arguments` at whitespace.
pub struct Workspace(TempDir);

#[derive(Debug)]
pub struct RunResult {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Workspace {
    /// Creates a directory with a file for each (name, contents).
    pub fn with_files(files: &[(&str, &str)]) -> Self {
        let workspace = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, contents)| workspace.write(name, contents));
        workspace
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: &str) {
        fs::write(self.path().join(name), contents).unwrap();
    }

    pub fn count_files(&self) -> usize {
        fs::read_dir(self.path()).unwrap().count()
    }

    pub fn build_command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_twinslot"));
        command.current_dir(self.path()).args(arguments.split_whitespace());
        command
    }

    /// In `script`, `$0` is the program.
    pub fn build_shell_command(&self, script: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.current_dir(self.path()).args(["-c", script, env!("CARGO_BIN_EXE_twinslot")]);
        shell
    }

    pub fn run(&self, arguments: &str) -> RunResult {
        self.build_command(arguments).output().unwrap().into()
    }

    /// Appends `path` to `arguments` without splitting it.
    pub fn run_with_path(&self, arguments: &str, path: impl AsRef<OsStr>) -> RunResult {
        self.build_command(arguments).arg(path).output().unwrap().into()
    }

    pub fn run_with_input(&self, arguments: &str, input: &str) -> RunResult {
        let mut command = assert_cmd::Command::from_std(self.build_command(arguments));
        command.write_stdin(input).output().unwrap().into()
    }

    pub fn run_script(&self, script: &str) -> RunResult {
        self.build_shell_command(script).output().unwrap().into()
    }
}

/// Runs the program in an empty directory.
pub fn run(arguments: &str) -> RunResult {
    run_with_input(arguments, "")
}

/// Runs the program in an empty directory, with `input` on its standard input.
pub fn run_with_input(arguments: &str, input: &str) -> RunResult {
    Workspace::with_files(&[]).run_with_input(arguments, input)
}

/// Returns the path of `name` in the repository's `traces` directory.
pub fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../traces").join(name)
}

impl RunResult {
    pub fn parse_json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:?}"))
    }

    /// Returns standard output followed by standard error.
    pub fn join_output(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn assert_code(&self, expected_code: i32) {
        self.assert_result(expected_code, "");
    }

    #[track_caller]
    pub fn assert_result(&self, expected_code: i32, expected_text: &str) {
        self.assert_contains(&self.join_output(), expected_code, expected_text);
    }

    #[track_caller]
    pub fn assert_stdout(&self, expected_code: i32, expected_text: &str) {
        self.assert_contains(&self.stdout, expected_code, expected_text);
    }

    #[track_caller]
    pub fn assert_stderr(&self, expected_code: i32, expected_text: &str) {
        self.assert_contains(&self.stderr, expected_code, expected_text);
    }

    #[track_caller]
    fn assert_contains(&self, text: &str, expected_code: i32, expected_text: &str) {
        assert!(
            self.code == expected_code && text.contains(expected_text),
            "expected exit {expected_code} and {expected_text:?}, got exit {}:\n{}",
            self.code,
            self.join_output()
        );
    }
}

impl From<Output> for RunResult {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        let code = output.status.code().unwrap_or_else(|| panic!("{}: {stderr}", output.status));
        Self { code, stdout, stderr }
    }
}

/// Sends the signal `name`, such as `TERM`, to `child`.
#[cfg(unix)]
pub fn send_signal(child: &std::process::Child, name: &str) {
    let command = format!("kill -{name} {}", child.id());
    assert!(Command::new("sh").args(["-c", &command]).status().unwrap().success());
}

/// Returns whether `signal` is in the mask `key`, such as `SigIgn:`, of the status file of `child`.
#[cfg(target_os = "linux")]
pub fn is_signal_in_mask(child: &std::process::Child, key: &str, signal: i32) -> bool {
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    let mask = status.lines().find_map(|line| line.strip_prefix(key)).unwrap();
    u128::from_str_radix(mask.trim(), 16).unwrap() >> (signal - 1) & 1 == 1
}
