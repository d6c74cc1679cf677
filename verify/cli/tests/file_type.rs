//! The hint for a file that is passed to the wrong command.

mod support;

use support::{HUNG_KERNEL_LOG, ONE_TASK_TRACE, RunResult, Workspace};

/// The contents of each file, and the first command that its hint names.
const FILES: [(&str, &str); 5] = [
    (r#"{"tasks": [{"id": "a"}, {"id": "b", "deps": ["a"]}]}"#, "capacity"),
    (r#"{"tasks": 3, "edges": [[0, 1], [0, 2]]}"#, "capacity"),
    (
        r#"{"tasks": [{"task_id": "1"}, {"task_id": "2"}], "edges": [{"pred": "1", "succ": "2"}]}"#,
        "capacity",
    ),
    (ONE_TASK_TRACE, "replay"),
    (HUNG_KERNEL_LOG, "triage"),
];
/// A command line for each file argument, and a command that takes the same file type.
const COMMAND_LINES: [(&str, &str); 7] = [
    ("replay file", "replay"),
    ("view file -o page", "replay"),
    ("capacity file", "capacity"),
    ("run file", "capacity"),
    ("verify --engine threads --graph file", "capacity"),
    ("triage file", "triage"),
    ("triage log --graph file", "capacity"),
];

fn run_on_file(arguments: &str, contents: &str) -> RunResult {
    Workspace::with_files(&[("file", contents), ("log", HUNG_KERNEL_LOG)]).run(arguments)
}

#[test]
fn file_is_accepted_or_gets_one_hint() {
    for (contents, file_command) in FILES {
        for (arguments, argument_command) in COMMAND_LINES.into_iter().chain([("verify file", "")])
        {
            let RunResult { code, stderr, .. } = run_on_file(arguments, contents);
            let hint_count =
                stderr.matches(&format!("pass it to `twinslot {file_command}`")).count();
            let expected = if argument_command == file_command { (0, 0) } else { (2, 1) };
            assert_eq!((code, hint_count), expected, "{arguments}: {stderr}\n{contents}");
        }
    }
}

#[test]
fn malformed_or_unknown_file_gets_no_hint() {
    for (arguments, contents) in [
        ("replay file", &*ONE_TASK_TRACE.replace("fin", "fan")),
        ("run file", r#"{"tasks": [{"id": "a", "dep": []}]}"#),
        ("run file --set window=0", FILES[0].0),
        ("replay file", "a shopping list"),
        ("capacity file", ""),
    ] {
        let result = run_on_file(arguments, contents);
        assert!(result.code == 2 && !result.stderr.contains("hint"), "{arguments}: {result:?}");
    }
}
