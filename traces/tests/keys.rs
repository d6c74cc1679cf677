//! A misspelled key is an error, and a user's own key is not.

use twinslot_trace::Reader;

const MACHINE: &str = r#""twinslot":1,"clusters":1,"schedulers":1"#;
const RECORDING: &str = r#""engine":"sim","scenario":{"machine":{},"tasks":[{}]}"#;
const DISPATCH: &str = r#""ev":"dispatch","thread":0,"core":1,"token":1,"task":0"#;
const SUBMIT: &str = r#""ev":"submit","task":1"#;
const USER_KEYS: &str = r#""ts":1,"tid":2,"pid":3,"mode":"x","mask":7,"clock":9,"name":"n","time":4,"lock":0,"state":"s","depth":1,"node":2,"cpu":0"#;

fn count_events(trace: &str) -> Result<usize, String> {
    let events = Reader::new(trace.as_bytes()).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    events.map(|events| events.len()).map_err(|error| error.to_string())
}

/// Reads one event with the fast parser and, through a `null`, with the general one.
fn read_event(fields: &str) -> Result<usize, String> {
    let header = format!(r#"{{{MACHINE},"records":["graph","release","queue"]}}"#);
    let [fast, general] = ["", r#","seq":null"#]
        .map(|suffix| count_events(&format!("{header}\n{{{fields}{suffix}}}\n")));
    assert_eq!(fast, general, "{fields}");
    fast
}

fn assert_misspelling(result: Result<usize, String>, line: u32, key: &str, intended_key: &str) {
    let expected =
        format!("line {line}: the key `{key}` looks like a misspelling of `{intended_key}`");
    assert!(result.as_ref().is_err_and(|error| error.starts_with(&expected)), "{key}: {result:?}");
}

#[test]
fn misspelled_event_key_reports_intended_key() {
    for (fields, key, intended_key) in [
        (SUBMIT, "dep", "deps"),
        (SUBMIT, "Deps", "deps"),
        (SUBMIT, "shap", "shape"),
        (SUBMIT, "kernel", "kernels"),
        (SUBMIT, "block", "blocks"),
        (SUBMIT, "blokcs", "blocks"),
        (SUBMIT, "syncStart", "sync_start"),
        (SUBMIT, "predicated", "predicate"),
        (SUBMIT, "node-of", "node_of"),
        (DISPATCH, "blocks", "block"),
        (DISPATCH, "blok", "block"),
        (r#""ev":"complete","thread":0,"task":0"#, "skiped", "skipped"),
        (r#""ev":"release","thread":0,"task":0"#, "drainPoint", "drain_point"),
        (r#""ev":"elide","thread":0"#, "drainpoint", "drain_point"),
        (r#""ev":"push","task":0"#, "queu", "queue"),
        (r#""ev":"full","task":0"#, "Queue", "queue"),
        (r#""ev":"error","code":9"#, "thraed", "thread"),
        (r#""ev":"submit""#, "Task", "task"),
        (r#""task":0"#, "Ev", "ev"),
    ] {
        assert_misspelling(read_event(&format!(r#"{fields},"{key}":1"#)), 2, key, intended_key);
    }
    assert_misspelling(read_event(&format!(r#"{SUBMIT},"\u0064ep":[0]"#)), 2, "dep", "deps");
}

#[test]
fn block_num_is_rejected_only_if_ignoring_it_changes_the_task() {
    let read_submit = |fields: &str| read_event(&format!("{SUBMIT},{fields}"));
    assert_misspelling(read_submit(r#""block_num":4"#), 2, "block_num", "blocks");
    assert_eq!(read_submit(r#""block_num":1"#), Ok(1));
    assert_eq!(read_submit(r#""block_num":4,"blocks":4"#), Ok(1));
}

#[test]
fn previously_accepted_key_is_checked_again() {
    let trace = format!("{{{MACHINE}}}\n{{{DISPATCH},\"dep\":0}}\n{{{SUBMIT},\"dep\":[0]}}\n");
    assert_misspelling(count_events(&trace), 3, "dep", "deps");
}

#[test]
fn misspelled_header_key_reports_intended_key() {
    let recording = format!(r#"{MACHINE},{RECORDING}"#);
    let complete_recording = format!(r#"{recording},"expect":"fixed""#);
    for (fields, key, intended_key) in [
        (MACHINE, "ring_windw", "ring_window"),
        (MACHINE, "queueSlots", "queue_slots"),
        (MACHINE, "record", "records"),
        (MACHINE, "Order", "order"),
        (MACHINE, "dense-seq", "dense_seq"),
        (r#""twinslot":1,"schedulers":1"#, "cluster", "clusters"),
        (&recording, "expects", "expect"),
        (&complete_recording, "faults", "fault"),
        (&complete_recording, "schedul", "schedule"),
        (&complete_recording, "recording-version", "recording_version"),
    ] {
        let result = count_events(&format!(r#"{{{fields},"{key}":1}}"#));
        assert_misspelling(result, 1, key, intended_key);
    }
    assert_eq!(count_events(&format!("{{{complete_recording}}}")), Ok(0));
}

#[test]
fn recording_without_expect_is_rejected() {
    for fields in [RECORDING, r#""expected":"fixed","scenario": {}"#, r#""schedule":[]"#] {
        let error = count_events(&format!("{{{MACHINE},{fields}}}")).unwrap_err();
        assert!(error.starts_with("line 1: ") && error.contains("but no `expect`"), "{error}");
    }
}

#[test]
fn user_keys_are_accepted() {
    for fields in [SUBMIT, DISPATCH, r#""ev":"error","code":9"#, r#""ev":"push","task":0"#] {
        assert_eq!(read_event(&format!("{fields},{USER_KEYS}")), Ok(1));
    }
    let labels = r#""scenario":"smoke","scheduler":"mine","engine":"npu","faults":0"#;
    assert_eq!(count_events(&format!("{{{MACHINE},{USER_KEYS},{labels}}}")), Ok(0));
}

#[test]
fn similar_key_is_accepted_unless_default_applies() {
    for fields in [r#""cores":3,"tasks":9"#, r#""block":1,"blocks":4"#, r#""kernel":"matmul""#] {
        assert_eq!(read_event(&format!("{DISPATCH},{fields}")), Ok(1));
    }
}
