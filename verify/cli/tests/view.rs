//! `twinslot view`. `verify/view/browser` tests the page in a browser.

mod support;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::{Value, json};
use support::{RunResult, Workspace, get_fixture_path};

const HEADER: &str = r#"{"twinslot":1,"clusters":1,"schedulers":1}"#;
const FORMATS: [&str; 2] = ["", "--perfetto"];

fn read_fixture(name: &str) -> String {
    fs::read_to_string(get_fixture_path(name)).unwrap()
}

fn read_fault_traces() -> impl Iterator<Item = String> {
    let entries = fs::read_dir(get_fixture_path("faults")).unwrap();
    entries.map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap())
}

fn create_workspace(trace: &str) -> Workspace {
    Workspace::with_files(&[("trace", trace)])
}

fn run_view(workspace: &Workspace, flags: &str) -> RunResult {
    workspace.run(&format!("view trace -o out {flags}"))
}

/// Returns the contents of the file that `view` writes for `trace`.
fn render_trace(trace: &str, flags: &str) -> String {
    let workspace = create_workspace(trace);
    run_view(&workspace, flags).assert_code(0);
    workspace.read("out")
}

/// Parses the embedded data of `page`, up to the first `<`, at which a browser could end it.
fn parse_page_data(page: &str) -> Value {
    let (_, rest) = page.split_once(r#"type="application/json">"#).unwrap();
    serde_json::from_str(rest.split_once('<').unwrap().0).unwrap()
}

fn render_page_data(trace: &str) -> Value {
    parse_page_data(&render_trace(trace, ""))
}

fn render_perfetto_records(trace: &str) -> Vec<Value> {
    let file: Value = serde_json::from_str(&render_trace(trace, "--perfetto")).unwrap();
    as_array(&file["traceEvents"]).to_vec()
}

fn as_array(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn get_column(rows: &Value, index: usize) -> Value {
    as_array(rows).iter().map(|row| row[index].clone()).collect()
}

/// Returns the first event, last event and label of each span of one row.
fn list_spans(page: &Value, row: &str) -> Value {
    let in_row = as_array(&page["spans"]).iter().filter(|span| span[1] == row);
    in_row.map(|span| json!([span[2], span[3], span[5]])).collect()
}

fn edit_trace(trace: &str, edit: impl FnOnce(&mut Vec<Value>)) -> String {
    let mut lines = trace.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    edit(&mut lines);
    lines.iter().map(|line| format!("{line}\n")).collect()
}

#[test]
fn page_shows_slots_cases_and_arrows_before_violation() {
    let page = render_page_data(&read_fixture("faults/d-clears-state.jsonl"));
    assert_eq!(page["summary"]["violation"]["property"], "dispatch-after-ack");
    assert_eq!(
        list_spans(&page, "running"),
        json!([[6, 11, "task 0, token 0"], [11, null, "task 1, token 1"]])
    );
    assert_eq!(list_spans(&page, "pending"), json!([[9, 11, "task 1, token 1"]]));
    assert_eq!(list_spans(&page, "kernel"), json!([[7, 10, "task 0, token 0"]]));
    assert_eq!(page["arrows"], json!([[6, 7]]));
    let cases = get_column(&page["events"], 5);
    assert_eq!((&cases[8], &cases[11]), (&json!("C"), &json!("D-with-pending")));
    let last = as_array(&page["snapshots"]).last().unwrap();
    assert_eq!(last["eventCount"], 13);
    assert_eq!(last["pendingSteps"]["items"][0], "core 1 must write the ack of token 1 (task 1)");
}

#[test]
fn fault_trace_verdicts_match_replay() {
    let mut verdicts = BTreeSet::new();
    for trace in read_fault_traces() {
        // Without the recording, replay checks the events and does not rerun the scenario.
        let trace = edit_trace(&trace, |lines| {
            for key in ["expect", "scenario", "schedule"] {
                lines[0].as_object_mut().unwrap().remove(key);
            }
        });
        let replayed = create_workspace(&trace).run("replay trace --json").parse_json();
        for format in FORMATS {
            let viewed =
                run_view(&create_workspace(&trace), &format!("{format} --json")).parse_json();
            for key in ["verdict", "events", "property", "line"] {
                assert_eq!(viewed[key], replayed["traces"][0][key], "{key} of {trace}");
            }
            verdicts.insert(viewed["verdict"].to_string());
        }
    }
    assert_eq!(verdicts.len(), 3, "some verdict was never compared: {verdicts:?}");
}

#[test]
fn complete_run_shows_release_tail_and_terminal_close() {
    let page = render_page_data(&read_fixture("examples/one-task.jsonl"));
    assert_eq!(list_spans(&page, "tail"), json!([[6, 7, "release tail: 0 released, 1 elided"]]));
    assert_eq!(list_spans(&page, "barrier"), json!([[8, 9, "terminal close"]]));
}

#[test]
fn arrow_ends_at_poll_without_cores_layer() {
    let page = render_page_data(&edit_trace(&read_fixture("examples/one-task.jsonl"), |lines| {
        lines[0]["records"] = json!([]);
        let kept_kinds = ["dispatch", "poll", "complete", "end"];
        lines.retain(|line| line["ev"].as_str().is_none_or(|kind| kept_kinds.contains(&kind)));
    }));
    assert_eq!(page["summary"]["verdict"], "conforms");
    assert_eq!((&page["arrows"], list_spans(&page, "kernel")), (&json!([[0, 1]]), json!([])));
    assert!(page["summary"]["notes"][0].as_str().unwrap().contains("`cores` is not logged"));
}

#[test]
fn timestamps_are_monotonic_in_seq_order() {
    let page = render_page_data(&edit_trace(&read_fixture("examples/one-task.jsonl"), |lines| {
        let epoch = 1_800_000_000_000_000_000_u64;
        let times = [json!(epoch), json!(epoch + 50), json!(epoch + 20), json!("soon")];
        lines.truncate(6);
        lines[0]["order"] = "seq".into();
        for (seq, ns) in times.into_iter().chain([json!(epoch + 901)]).enumerate() {
            (lines[1 + seq]["seq"], lines[1 + seq]["ns"]) = (seq.into(), ns);
        }
        lines[1..].reverse();
    }));
    assert_eq!(get_column(&page["events"], 0), json!([6, 5, 4, 3, 2]));
    assert_eq!(get_column(&page["events"], 1), json!([0, 50, 51, 52, 901]));
    assert!(page["summary"]["notes"].to_string().contains("to keep their order: 1."));
}

#[test]
fn unknown_agent_is_drawn_in_run_lane() {
    let events = r#"{"ev":"dispatch","thread":9,"core":77,"token":1,"task":18446744073709551615}
                    {"ev":"fin","core":77,"token":1}"#;
    let page = render_page_data(&format!("{HEADER}\n{events}\n"));
    assert_eq!(page["summary"]["violation"]["property"], "right-core");
    assert_eq!(get_column(&page["events"], 2), json!([0, 0]));
    assert_eq!(page["events"][0][6], "18446744073709551615");
}

#[test]
fn perfetto_file_follows_trace_event_format() {
    let workspace = create_workspace("");
    let arguments = "run --machine a5 --threads 2 --record trace";
    workspace.run_with_path(arguments, get_fixture_path("examples/layers.json")).assert_code(0);
    let trace = workspace.read("trace");
    let records = render_perfetto_records(&trace);
    let filter_phase =
        |phase: &'static str| records.iter().filter(move |record| record["ph"] == phase);
    let get_track =
        |record: &Value| (record["pid"].as_u64().unwrap(), record["tid"].as_u64().unwrap());
    let to_ns = |micros: &Value| (micros.as_f64().unwrap() * 1e3).round() as u64;

    let phases: BTreeSet<_> = records.iter().map(|record| record["ph"].as_str().unwrap()).collect();
    assert_eq!(phases, ["C", "M", "X", "f", "i", "s"].into());
    assert!(records.iter().all(|record| record["name"].is_string()));

    let mut slices = BTreeMap::<_, BTreeMap<_, _>>::new();
    for slice in filter_phase("X") {
        let (from, length) = (to_ns(&slice["ts"]), to_ns(&slice["dur"]));
        assert!(slices.entry(get_track(slice)).or_default().insert(from, from + length).is_none());
    }
    let named_tracks: BTreeSet<_> =
        filter_phase("M").filter(|m| m["name"] == "thread_name").map(get_track).collect();
    for (track, slices) in &slices {
        assert!(named_tracks.contains(track), "{track:?} has no name");
        let overlap = slices.values().zip(slices.keys().skip(1)).find(|(end, next)| end > next);
        assert_eq!(overlap, None, "slices overlap on {track:?}");
    }
    let event_count = filter_phase("X").filter(|slice| slice["cat"] == "event").count();
    assert_eq!(event_count, trace.lines().count() - 1);

    assert_eq!(filter_phase("s").count(), trace.matches(r#""ev":"ack""#).count());
    assert_eq!(filter_phase("s").count(), filter_phase("f").count());
    for (start, finish) in filter_phase("s").zip(filter_phase("f")) {
        assert_eq!((&start["id"], &finish["bp"]), (&finish["id"], &json!("e")));
        assert!(to_ns(&start["ts"]) < to_ns(&finish["ts"]));
        for end in [start, finish] {
            assert!(
                slices[&get_track(end)].contains_key(&to_ns(&end["ts"])),
                "{end} is in no slice"
            );
        }
    }
}

#[test]
fn perfetto_marks_violation_and_ends_open_slots() {
    let records = render_perfetto_records(&read_fixture("faults/d-clears-state.jsonl"));
    let verdict = records.iter().find(|record| record["cat"] == "verdict").unwrap();
    assert_eq!(verdict["name"], "violated: `dispatch-after-ack` at line 15");
    let open = records.iter().find(|record| record["args"]["open"] == true).unwrap();
    assert_eq!([&open["ts"], &open["dur"], &verdict["ts"]], [11.0, 2.0, 13.0]);
}

#[test]
fn trace_text_is_escaped_in_page_and_report() {
    let markup = "<!--<script><img src=x>\u{1b}[2J\u{202e}\nforged";
    let trace = edit_trace(&read_fixture("faults/d-clears-state.jsonl"), |lines| {
        lines[0]["fault"] = format!("</script>{markup}").into();
    });
    let workspace = Workspace::with_files(&[(markup, &trace)]);
    let result = workspace.run_with_path("view -o out", markup);
    let escaped = r"<!--<script><img src=x>\u{1b}[2J\u{202e}\nforged";
    assert!(result.stdout.starts_with(escaped), "{result:?}");
    let page = workspace.read("out");
    assert_eq!((page.matches("</script").count(), page.matches("<img").count()), (2, 0));
    let data = parse_page_data(&page);
    assert_eq!(data["title"], escaped);
    assert!(data["summary"]["notes"][0].as_str().unwrap().contains("</script><!--"));
}

#[test]
fn malformed_trace_reports_line_and_preserves_old_file() {
    let workspace =
        create_workspace(&format!("{HEADER}\n{{\"ev\":\"seal\"}}\n{{\"ev\":\"fin\"}}\n"));
    for format in FORMATS {
        let old = render_trace(&read_fixture("examples/one-task.jsonl"), format);
        workspace.write("out", &old);
        let result = run_view(&workspace, format);
        assert_eq!(
            (result.code, &*result.stderr),
            (2, "error: trace: line 3: `fin` needs `core`\n")
        );
        assert_eq!(workspace.read("out"), old);
        assert_eq!(workspace.count_files(), 2, "a temporary file remains");
    }
}

#[test]
fn input_trace_is_never_overwritten() {
    let workspace = create_workspace(HEADER);
    fs::hard_link(workspace.path().join("trace"), workspace.path().join("linked")).unwrap();
    for (name, format) in ["./trace", "linked"].into_iter().zip(FORMATS) {
        let result = workspace.run(&format!("view trace -o {name} {format}"));
        result.assert_stderr(2, "would overwrite an input");
        assert_eq!(workspace.read(name), HEADER);
    }
}

#[test]
fn truncated_standard_input_is_unfinished() {
    let workspace = create_workspace("");
    let trace = format!("{HEADER}\n{{\"ev\":\"seal\"}}\n{{\"ev\":\"arr");
    assert_eq!(
        workspace.run_with_input("view - -o out --json", &trace).parse_json(),
        json!({"file": "-", "output": "out", "format": "html", "events": 1, "verdict": "unfinished",
               "truncation": "The file is truncated inside line 3."})
    );
    let page = parse_page_data(&workspace.read("out"));
    assert_eq!(page["summary"]["notes"][0], "The file is truncated inside line 3.");
}

#[test]
fn trace_over_page_limit_requires_perfetto() {
    let poll = concat!(r#"{"ev":"poll","thread":0,"core":0,"token":0,"cond":"fin"}"#, "\n");
    let workspace = create_workspace(&format!("{HEADER}\n{}", poll.repeat(500_001)));
    run_view(&workspace, "").assert_stderr(2, "limit of 500,000 events; `--perfetto`");
    assert!(!workspace.path().join("out").exists());
    run_view(&workspace, "--perfetto").assert_code(0);
}

#[test]
fn waived_violation_counts_match_replay() {
    let mut violating_trace_count = 0;
    for trace in read_fault_traces() {
        let workspace = create_workspace(&trace);
        let strict = run_view(&workspace, "--json").parse_json();
        let Some(property) = strict["property"].as_str() else { continue };
        let flags = format!("--allow {property} --json");
        if property == "run-once" {
            run_view(&workspace, &flags).assert_stderr(2, "cannot be waived");
            continue;
        }
        let replayed = &workspace.run(&format!("replay trace {flags}")).parse_json()["traces"][0];
        workspace.run(&format!("view trace --perfetto -o out.json {flags}")).assert_code(0);
        let viewed = run_view(&workspace, &flags).parse_json();
        assert_eq!(viewed["waived"], replayed["waived"], "{property}");
        let page = parse_page_data(&workspace.read("out"));
        assert!(page["summary"]["notes"][0].as_str().unwrap().starts_with("Waived"));
        if viewed["waived"][property] != 0 {
            violating_trace_count += 1;
            assert_ne!(viewed["property"], property);
        }
    }
    assert!(violating_trace_count > 5, "{violating_trace_count}");
}

#[test]
fn report_notes_empty_or_truncated_trace() {
    let truncated = read_fixture("examples/one-task.jsonl") + r#"{"ev":"di"#;
    let no_task =
        HEADER.replace('}', r#","records":[]}"#) + "\n{\"ev\":\"end\",\"status\":\"ok\"}\n";
    for (trace, exit, note) in [
        (HEADER, 3, "no events"),
        (&no_task, 3, "no task"),
        (&truncated, 0, "truncated inside line"),
    ] {
        for flags in FORMATS {
            run_view(&create_workspace(trace), flags).assert_stdout(exit, note);
        }
    }
}
