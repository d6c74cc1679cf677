//! The files that remain after a signal, a full disk or a closed pipe.

#![cfg(target_os = "linux")]

mod support;

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{FileTypeExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;
use signal_hook::consts::{SIGHUP, SIGKILL, SIGTERM};
use support::{DIAMOND_GRAPH, HUNG_KERNEL_LOG, ONE_TASK_TRACE, RunResult, Workspace, send_signal};

/// Command lines that take an output file as their last argument.
const WRITERS: [&str; 4] =
    ["run graph --record", "view trace -o", "view trace --perfetto -o", "triage log --reproduce"];
const INPUT_FILES: [(&str, &str); 4] = [
    ("graph", DIAMOND_GRAPH),
    ("hangs", r#"{"tasks": [{"id": 0}, {"id": 1, "deps": [0], "cost_ns": 18446744073709551615}]}"#),
    ("log", HUNG_KERNEL_LOG),
    ("trace", ONE_TASK_TRACE),
];

fn create_workspace() -> Workspace {
    Workspace::with_files(&INPUT_FILES)
}

/// Starts `command`, in which `$0` is the program, with pipes for its three standard streams.
fn spawn_command(workspace: &Workspace, command: &str) -> Child {
    let mut shell = workspace.build_shell_command(&format!("exec {command}"));
    shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Runs one of [`WRITERS`] on the file `out`, and returns its contents.
fn write_output(workspace: &Workspace, writer: &str) -> String {
    workspace.run_with_path(writer, "out").assert_code(0);
    workspace.read("out")
}

/// Starts `view`, and returns while it is writing the file `out`.
fn start_writing(workspace: &Workspace) -> Child {
    let mut child = spawn_command(workspace, "\"$0\" view - --perfetto -o out");
    let input = child.stdin.as_mut().unwrap();
    input.write_all(ONE_TASK_TRACE.as_bytes()).unwrap();
    // The child reads past the header's chunk only after it has opened its output.
    input.write_all(&vec![b'\n'; 32 << 20]).unwrap();
    child
}

fn assert_output_records_hang(workspace: &Workspace) {
    workspace.run("replay out").assert_stdout(3, "must write the fin");
}

fn wait_for_stuck_kernel(child: &mut Child) {
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("task=1 cond_reg_state=ack")));
}

#[track_caller]
fn assert_error(result: &RunResult, expected_texts: [&str; 2]) {
    for text in expected_texts {
        result.assert_stderr(2, text);
    }
}

#[test]
fn interrupted_recording_is_written_once_and_unfinished() {
    for signal in ["INT", "TERM", "HUP"] {
        let workspace = create_workspace();
        // A stream is not saved at a stall, so only the signal can cause the write.
        let mut child = spawn_command(
            &workspace,
            "env --default-signal=HUP \"$0\" run hangs --stall-every 20ms --record /dev/fd/3 \
             --json 3>out </dev/null",
        );
        wait_for_stuck_kernel(&mut child);
        send_signal(&child, signal);
        let result = RunResult::from(child.wait_with_output().unwrap());
        assert_eq!((result.code, &result.parse_json()["error"]), (3, &json!("interrupted")));
        assert_output_records_hang(&workspace);
    }
}

#[test]
fn sighup_stays_ignored_under_nohup() {
    let workspace = create_workspace();
    let command = "nohup \"$0\" run hangs --stall-every 20ms --record out";
    let mut child = spawn_command(&workspace, command);
    wait_for_stuck_kernel(&mut child);
    let is_ignored = support::is_signal_in_mask(&child, "SigIgn:", SIGHUP);
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(is_ignored);
}

#[test]
fn sigkill_before_first_stall_leaves_only_header() {
    let workspace = create_workspace();
    let mut child = spawn_command(&workspace, "\"$0\" run hangs --stall-every 1h --record trace");
    // A worker thread exists only once the run has begun.
    let has_worker = || {
        let mut threads = fs::read_dir(format!("/proc/{}/task", child.id())).unwrap().flatten();
        threads.any(|thread| {
            fs::read_to_string(thread.path().join("comm")).is_ok_and(|name| name == "twinslot-0\n")
        })
    };
    let deadline = Instant::now() + Duration::from_secs(120);
    while !has_worker() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
    child.kill().unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(SIGKILL));
    assert_eq!(workspace.read("trace").lines().count(), 1, "only the header is expected");
    workspace.run("replay trace").assert_code(3);
}

#[test]
fn invalid_arguments_preserve_existing_trace() {
    let workspace = create_workspace();
    for arguments in ["missing", "log", "graph --set window=0", "graph --repeat 0"] {
        let result = workspace.run(&format!("run {arguments} --record trace"));
        assert_eq!((result.code, &*workspace.read("trace")), (2, ONE_TASK_TRACE));
    }
}

#[test]
fn recording_of_hang_survives_sigkill() {
    let workspace = create_workspace();
    let mut child = spawn_command(&workspace, "\"$0\" run hangs --stall-every 20ms --record out");
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    let count_acks = || {
        let trace = fs::read_to_string(workspace.path().join("out")).unwrap_or_default();
        trace.matches(r#""ev":"ack""#).count()
    };
    let is_saved = lines.by_ref().take(10_000).any(|_| count_acks() == 2);
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(is_saved);
    assert_output_records_hang(&workspace);
}

#[test]
fn sigterm_during_write_preserves_old_file() {
    let workspace = create_workspace();
    let old_contents = write_output(&workspace, "view trace --perfetto -o");
    let mut child = start_writing(&workspace);
    // `wait` would close the pipe, and the child could then finish before the signal arrives.
    let _input = child.stdin.take();
    send_signal(&child, "TERM");
    assert_eq!(child.wait().unwrap().signal(), Some(SIGTERM));
    assert_eq!(workspace.count_files(), INPUT_FILES.len() + 1);
    assert_eq!(workspace.read("out"), old_contents);
}

#[test]
fn sigkill_during_write_leaves_no_file() {
    let workspace = create_workspace();
    let mut child = start_writing(&workspace);
    let descriptors = fs::read_dir(format!("/proc/{}/fd", child.id())).unwrap();
    let mut open_files = descriptors.filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
    let directory = workspace.path().canonicalize().unwrap();
    let is_writing = open_files.any(|path| path.starts_with(&directory));
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(is_writing);
    assert_eq!(workspace.count_files(), INPUT_FILES.len());
}

#[test]
fn full_disk_is_reported_and_preserves_old_file() {
    for writer in WRITERS {
        let workspace = create_workspace();
        assert_error(&workspace.run_with_path(writer, "/dev/full"), ["/dev/full", "No space left"]);

        let old_contents = write_output(&workspace, writer);
        let result = workspace.run_script(&format!("ulimit -f 1; \"$0\" {writer} out"));
        assert_error(&result, ["out:", "File too large"]);
        assert_eq!(workspace.count_files(), INPUT_FILES.len() + 1);
        let contents = workspace.read("out");
        if writer.ends_with("--record") {
            // The header fits the limit, and has replaced the old file.
            assert!(contents.starts_with(r#"{"twinslot":1"#) && contents.lines().count() == 1);
        } else {
            assert_eq!(contents, old_contents);
        }
    }
    let result = create_workspace().run_script("\"$0\" replay trace >/dev/full");
    assert_error(&result, ["standard output", "No space left"]);
}

#[test]
fn symlink_and_fifo_are_written_through() {
    for writer in WRITERS {
        let workspace = create_workspace();
        let get_type = |name| workspace.path().join(name).symlink_metadata().unwrap().file_type();
        symlink("target", workspace.path().join("link")).unwrap();
        for target_state in ["is missing", "exists"] {
            workspace.run_with_path(writer, "link").assert_code(0);
            assert!(get_type("link").is_symlink(), "{writer}: the target {target_state}");
            assert!(workspace.read("target").len() > 500);
        }
        let script = format!("mkfifo fifo; cat fifo >copy & \"$0\" {writer} fifo && wait");
        workspace.run_script(&script).assert_code(0);
        assert!(get_type("fifo").is_fifo() && workspace.read("copy").len() > 500, "{writer}");
    }
}

#[test]
fn unwritable_recording_is_rejected_before_run() {
    let result =
        create_workspace().run("run hangs --timeout 1s --stall-every 10ms --record no/trace");
    assert_error(&result, ["cannot write", "no/trace"]);
    assert!(!result.stderr.contains("STALL"));
}

#[test]
fn file_on_standard_output_excludes_report() {
    for (writer, name) in WRITERS.into_iter().flat_map(|it| [(it, "/dev/stdout"), (it, "-")]) {
        let workspace = create_workspace();
        let result = workspace.run_script(&format!("\"$0\" {writer} {name} >out"));
        assert!(result.code == 0 && !result.stderr.is_empty(), "{result:?}");
        let contents = workspace.read("out");
        assert!(contents.starts_with(['{', '<']) && contents.trim_end().ends_with(['}', '>']));
    }
}

#[test]
fn closed_pipes_do_not_change_exit_code() {
    for (arguments, expected_code) in [
        ("--help", 0),
        ("no-such-command", 2),
        ("verify --list", 0),
        ("verify --fault no-ack-wait --engine threads,sim", 1),
        ("replay trace", 0),
        ("replay graph", 2),
        ("triage log", 0),
        ("capacity graph --slots 1", 1),
        ("run hangs --set on_full=fail --set queue_slots=1 --stall-every 1ms --timeout 50ms", 1),
        ("view trace -o out", 0),
        ("faults", 0),
        ("vectors", 0),
    ] {
        let (workspace, (reader, writer)) = (create_workspace(), io::pipe().unwrap());
        drop(reader);
        let mut command = workspace.build_command(arguments);
        let status = command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert_eq!(status.code(), Some(expected_code), "{arguments}");
    }
}
