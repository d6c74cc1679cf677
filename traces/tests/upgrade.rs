//! The conversion of version 1 recordings on read.

use twinslot_trace::{Header, Reader};

/// Pairs of a version 1 site name and its version 2 name. The last site was not renamed.
const SITES: &str = "push-look:push-load pop-look:pop-load spill-look:spill-load
    spill-guess:spill-load-top muster-look:gang-load muster-open:gang-open
    muster-announce:gang-announce muster-claim:gang-claim muster-abandon:gang-abandon
    bell-look:park-load bell-arm:park-prepare bell-arm-fence:park-prepare-fence
    bell-recall:park-reload bell-sleep:park-sleep bell-listen:park-poll
    bell-ring-fence:park-notify-fence bell-check:park-check bell-ring:park-notify
    survey:stall-snapshot wipe:reset remark:observation cond-poll:cond-poll";

/// Returns a header line whose agent, site and fault are all called `name`, followed by `fields`.
fn build_header(name: &str, fields: &str) -> String {
    format!(
        r#"{{"twinslot":1,"clusters":1,"schedulers":1,"schedule": [ ["{name}", "{name}", 2, 1] ],"expect":"fixed","fault":"{name}","engine":"sim","scenario":{{"machine":{{}},"tasks":[]}}{fields}}}"#
    )
}

fn read_header(text: &str) -> Result<Header, String> {
    let reader = Reader::new(text.as_bytes()).map_err(|error| error.to_string())?;
    Ok(reader.header().clone())
}

#[test]
fn sites_are_renamed_only_in_version_1() {
    for (old, new) in SITES.split_whitespace().map(|pair| pair.split_once(':').unwrap()) {
        for (fields, expected) in
            [("", new), (r#","recording_version":1"#, new), (r#","recording_version":2"#, old)]
        {
            let recording = read_header(&build_header(old, fields)).unwrap().recording.unwrap();
            let entry = &recording.schedule[0];
            assert_eq!(entry.until.site_name(), Some(expected), "{old}{fields}");
            assert_eq!((&*entry.agent, recording.fault.as_deref()), (old, Some(old)));
        }
    }
}

#[test]
fn only_recordings_are_written_with_version() {
    let header = read_header(&build_header("wipe", "")).unwrap();
    let text = serde_json::to_string(&header).unwrap();
    assert!(text.contains(r#""recording_version":2,"expect""#), "{text}");
    assert!(text.contains(r#""schedule":[["wipe","reset",2,1]]"#), "{text}");
    let text = serde_json::to_string(&Header { recording: None, ..header }).unwrap();
    assert!(!text.contains("recording"), "{text}");
}

#[test]
fn unsupported_recording_version_is_rejected() {
    for version in ["3", "0", r#""2""#] {
        let text = build_header("wipe", &format!(r#","recording_version":{version},"orders":1"#));
        let expected =
            format!("line 1: `recording_version` is {version}; this release reads versions 1 to 2");
        assert_eq!(read_header(&text), Err(expected));
    }
    let without_recording = r#"{"twinslot":1,"clusters":1,"schedulers":1,"recording_version":3}"#;
    assert!(read_header(without_recording).is_ok());
}

#[test]
fn error_column_refers_to_original_text() {
    let text = build_header("survey", "").replace(r#""sim""#, "7");
    let expected = format!("at column {}", text.find('7').unwrap() + 1);
    let error = read_header(&text).unwrap_err();
    assert!(error.ends_with(&expected), "{error}");
}
