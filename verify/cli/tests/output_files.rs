//! Which files an output may replace, and how file names are printed.

#![cfg(target_os = "linux")]

mod support;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use support::{DIAMOND_GRAPH as GRAPH, HUNG_KERNEL_LOG as LOG, ONE_TASK_TRACE as TRACE, Workspace};

/// Each command line, without its output file, and the format that it writes.
const WRITERS: [(&str, &str); 4] = [
    ("run graph --record", "trace"),
    ("triage log --reproduce", "trace"),
    ("view trace -o", "page"),
    ("view trace --perfetto -o", "perfetto"),
];

fn create_workspace() -> Workspace {
    Workspace::with_files(&[("graph", GRAPH), ("log", LOG), ("trace", TRACE)])
}

#[test]
fn output_replaces_only_empty_or_same_format_file() {
    let workspace = create_workspace();
    let path = workspace.path().join("existing");
    let other_files = [
        LOG,
        GRAPH,
        "notes\n",
        r#"{"twinslot": 1, "clusters": 1, "schedulers": 1, "tasks": 1, "edges": []}"#,
        "<!doctype html>\n<title>twinslot</title>\n<p>A page of my own",
        "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n],\"otherData\":{}}",
    ];
    let mut existing_files = Vec::from(other_files.map(|contents| (contents.into(), "other")));
    existing_files.push((Vec::new(), "empty"));
    for (writer, format) in WRITERS {
        workspace.run_with_path(writer, &path).assert_code(0);
        existing_files.push((fs::read(&path).unwrap(), format));
        fs::remove_file(&path).unwrap();
    }
    for (writer, format) in WRITERS {
        for (contents, existing_format) in &existing_files {
            fs::write(&path, contents).unwrap();
            let result = workspace.run_with_path(writer, &path);
            let context = format!("{writer} over {existing_format}: {result:?}");
            if [format, "empty"].contains(existing_format) {
                assert_eq!(result.code, 0, "{context}");
            } else {
                assert_eq!(result.code, 2, "{context}");
                assert!(result.stderr.contains("would replace a file that is not"), "{context}");
                assert_eq!(&fs::read(&path).unwrap(), contents, "{context}");
            }
        }
    }
}

#[test]
fn output_is_checked_before_input_is_read() {
    let workspace = create_workspace();
    for writer in ["run missing --record", "triage missing --reproduce", "view missing -o"] {
        for (path, cause) in [("log", "would replace"), (".", "directory"), ("a/b", "cannot write")]
        {
            workspace.run_with_path(writer, path).assert_stderr(2, cause);
        }
    }
}

#[test]
fn printed_replay_command_runs_for_any_output_path() {
    let workspace = create_workspace();
    for path in [&b"tab\there"[..], b"new\nline", b"latin\xe9", b"it's"].map(OsStr::from_bytes) {
        let result = workspace.run_with_path("verify --fault no-ack-wait --engine sim --out", path);
        let command = result.stdout.lines().rfind(|line| line.contains(" replay ")).unwrap();
        workspace.run_script(command).assert_code(1);
    }
}

#[test]
fn newline_in_file_name_is_escaped() {
    const NAME: &str = "a\nforged: line";
    let edges = r#"{"tasks": [{"task_id": "a\nforged: line"}], "edges": [{"pred": 1, "succ": 2, "flags": []}]}"#;
    for (arguments, contents) in [
        ("capacity", None),
        ("capacity", Some(LOG)),
        ("capacity", Some(edges)),
        ("capacity graph", None),
        ("capacity graph --slots", None),
        ("triage", None),
        ("triage", Some(TRACE)),
        ("triage log", Some(LOG)),
        ("triage log --graph", Some(edges)),
        ("triage log --reproduce", None),
        ("triage log --reproduce", Some(LOG)),
        ("view -o page", None),
        ("view -o page", Some(TRACE)),
        ("view trace -o", None),
    ] {
        let workspace = create_workspace();
        if let Some(contents) = contents {
            workspace.write(NAME, contents);
        }
        let printed = workspace.run_with_path(arguments, NAME).join_output();
        let is_escaped = printed.contains(r"a\nforged") && !printed.contains("\nforged");
        assert!(is_escaped, "{arguments}: {printed}");
    }
}
