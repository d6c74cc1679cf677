//! Pins every name that users store or script against. Each file in `golden/` has one name per line.
//!
//! `TWINSLOT_UPDATE_GOLDEN=1` rewrites the files. A removed line needs a row in the changelog and, if
//! traces store the name, a migration.

mod support;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::Value;
use strum::IntoEnumIterator;
use support::Workspace;
use twinslot_harness::{Engine, Fault, Features, generate_scenario, list_site_names, suite};
use twinslot_model::{Property, Transitions, generate_trace};
use twinslot_trace::{EventKind, Layer, Queue, SchedulerId, UnboundedWorkload};

fn assert_golden(name: &str, lines: impl IntoIterator<Item = String>) {
    let actual = BTreeSet::from_iter(lines);
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/golden/{name}.txt"));
    if std::env::var_os("TWINSLOT_UPDATE_GOLDEN").is_some() {
        fs::write(&path, String::from_iter(actual.iter().map(|line| format!("{line}\n")))).unwrap();
    }
    let expected =
        BTreeSet::from_iter(fs::read_to_string(&path).unwrap().lines().map(String::from));
    let (removed, added) = (&expected - &actual, &actual - &expected);
    assert!(
        removed.is_empty() && added.is_empty(),
        "{name}: removed {removed:#?}, added {added:#?}"
    );
}

fn label_names(kind: &str, names: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    names.into_iter().map(|name| format!("{kind} {}", name.to_string())).collect()
}

/// Adds the path of each leaf of `value` to `paths`, with the leaf if it is an identifier.
fn collect_paths(path: &str, value: &Value, paths: &mut BTreeSet<String>) {
    let is_identifier = |text: &str| {
        text.starts_with(char::is_alphabetic)
            && text.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it))
    };
    match value {
        Value::Object(members) if !members.is_empty() => {
            members.iter().for_each(|(key, it)| collect_paths(&format!("{path}.{key}"), it, paths));
        }
        Value::Array(items) if !items.is_empty() => {
            items.iter().for_each(|item| collect_paths(&format!("{path}[]"), item, paths));
        }
        Value::String(text) if is_identifier(text) => _ = paths.insert(format!("{path} = {text}")),
        _ => _ = paths.insert(path.into()),
    }
}

#[test]
fn enumerated_names_are_unchanged() {
    let groups = [
        label_names("engine", Engine::iter()),
        label_names("event", EventKind::iter()),
        label_names("fault", Fault::list_all().map(|fault| fault.name)),
        label_names("feature", Features::all()),
        label_names("layer", Layer::iter()),
        label_names("property", Property::iter()),
        label_names("queue", Queue::iter()),
        label_names("scenario", suite::list_scenarios().iter().map(|scenario| scenario.name)),
        label_names("site", list_site_names()),
        label_names("transition", Transitions::all()),
    ];
    assert_golden("names", groups.concat());
}

#[test]
fn trace_keys_and_values_are_unchanged() {
    let mut paths = BTreeSet::new();
    for seed in 0..300 {
        let (header, events) = generate_trace(seed);
        collect_paths("header", &serde_json::to_value(header).unwrap(), &mut paths);
        for event in events.iter().map(|event| serde_json::to_value(event).unwrap()) {
            collect_paths(event["ev"].as_str().unwrap(), &event, &mut paths);
        }
    }
    for seed in 0..3_000 {
        let mut scenario = generate_scenario(seed);
        scenario.external_faults.may_freeze = Some(SchedulerId(0));
        scenario.unbounded_workload =
            [UnboundedWorkload::Handshake, UnboundedWorkload::Stream].get(seed as usize).copied();
        collect_paths("scenario", &serde_json::to_value(scenario).unwrap(), &mut paths);
    }
    assert_golden("trace", paths);
}

#[test]
fn command_line_flags_are_unchanged() {
    let commands = ["verify", "replay", "triage", "capacity", "run", "view", "faults", "vectors"];
    let list_flags = |command| {
        let help = support::run(&format!("{command} --help")).stdout;
        let options =
            help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --"));
        label_names(
            command,
            options.filter_map(|line| line.split_whitespace().find(|it| it.starts_with("--"))),
        )
    };
    assert_golden("flags", commands.into_iter().flat_map(list_flags));
}

#[test]
fn json_keys_and_values_are_unchanged() {
    let workspace = Workspace::with_files(&[]);
    for file in [
        "examples/layers.json",
        "examples/hung-kernel.log",
        "examples/missed-fin.log",
        "examples/one-task.jsonl",
        "faults/no-case-a.jsonl",
        "faults/no-ack-wait.jsonl",
        "hangs/lost-wakeup.jsonl",
    ] {
        let source = support::get_fixture_path(file);
        fs::copy(&source, workspace.path().join(source.file_name().unwrap())).unwrap();
    }
    let mut paths = BTreeSet::new();
    for command in [
        "verify refusal frozen --engine model",
        "verify whole-2x1 --engine sim --fault relaxed-arrival",
        "verify mix --engine model --set matrix_cores=0",
        "replay one-task.jsonl no-case-a.jsonl no-ack-wait.jsonl lost-wakeup.jsonl --require A",
        "replay no-ack-wait.jsonl --allow dispatch-after-ack",
        "triage hung-kernel.log --reproduce hang.jsonl",
        "triage missed-fin.log --graph layers.json",
        "capacity layers.json",
        "capacity layers.json --slots 2",
        "capacity layers.json --slots 2 --exact-queue",
        "run layers.json --machine a5 --record run.jsonl",
        "view no-ack-wait.jsonl -o run.html --allow deps-first",
        "view one-task.jsonl --perfetto -o run.json",
        "faults no-case-a",
        "vectors",
    ] {
        let name = command.split(' ').next().unwrap();
        collect_paths(name, &workspace.run(&format!("{command} --json")).parse_json(), &mut paths);
    }
    // `names.txt` has the transitions.
    paths.retain(|path| !path.starts_with("verify.coverage.") || path.ends_with(".close"));
    assert_golden("json", paths);
}
