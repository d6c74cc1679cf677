//! Reading of traces that are long enough to be parsed ahead, or are still being written.

use std::io::{self, Read};

use twinslot_trace::{Event, Reader, SchedulerId, Truncation};

const HEADER: &str = "{\"twinslot\":1,\"clusters\":1,\"schedulers\":1}\n";
const EVENT_COUNT: u32 = 100_000;

/// Returns a trace in which event n is on line 2n + 2, since a blank line follows each.
fn build_long_trace() -> String {
    let lines =
        (0..EVENT_COUNT).map(|thread| format!("{{\"ev\":\"arrive\",\"thread\":{thread}}}\n\n"));
    HEADER.to_owned() + &lines.collect::<String>()
}

fn assert_yields_every_event(reader: &mut Reader<impl Read>) {
    for thread in 0..EVENT_COUNT {
        let event = Event::Arrive { thread: SchedulerId(thread) };
        assert_eq!(reader.next().unwrap().unwrap(), (2 * u64::from(thread) + 2, event));
    }
}

#[test]
fn events_and_errors_keep_order_and_line_numbers() {
    let last_line = 2 * u64::from(EVENT_COUNT) + 2;
    let invalid = build_long_trace() + "{\"ev\":\"arrive\"}\n" + &build_long_trace();
    let mut reader = Reader::new(invalid.as_bytes()).unwrap();
    assert_yields_every_event(&mut reader);
    let error = reader.next().unwrap().unwrap_err();
    assert_eq!(error.to_string(), format!("line {last_line}: `arrive` needs `thread`"));

    let truncated = build_long_trace() + "{\"ev\":\"arr";
    let mut reader = Reader::new(truncated.as_bytes()).unwrap();
    assert_yields_every_event(&mut reader);
    assert!(reader.next().is_none());
    assert_eq!(reader.truncation(), Some(Truncation::InsideLine(last_line)));
}

/// A source whose every read calls the function.
struct MockSource(fn() -> io::Result<usize>);

impl Read for MockSource {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0()
    }
}

#[test]
fn source_error_follows_earlier_events() {
    let (trace, failing) =
        (build_long_trace(), MockSource(|| Err(io::Error::other("read failed"))));
    let mut reader = Reader::new(trace.as_bytes().chain(failing)).unwrap();
    assert_yields_every_event(&mut reader);
    assert_eq!(reader.next().unwrap().unwrap_err().to_string(), "read failed");
}

#[test]
fn available_events_are_yielded_without_blocking() {
    let (trace, blocking) =
        (build_long_trace(), MockSource(|| panic!("the reader blocked on the source")));
    let source = trace.as_bytes().chain(&b"{\"ev\":\"seal\"}\n"[..]).chain(blocking);
    let mut reader = Reader::new(source).unwrap();
    assert_yields_every_event(&mut reader);
    assert_eq!(reader.next().unwrap().unwrap().1, Event::Seal);
}

#[test]
fn unterminated_line_is_rejected_at_limit() {
    let mut reader = Reader::new(HEADER.as_bytes().chain(io::repeat(b' '))).unwrap();
    let error = reader.next().unwrap().unwrap_err();
    assert_eq!(error.to_string(), "line 2: longer than the limit of 64 MiB");
}

#[test]
fn long_seq_trace_keeps_line_numbers() {
    let line = |seq| format!("{{\"ev\":\"arrive\",\"thread\":{seq},\"seq\":{seq}}}\n");
    let trace = HEADER.replace('}', r#","order":"seq"}"#)
        + &(0..EVENT_COUNT).rev().map(line).collect::<String>();
    let actual: Vec<_> = Reader::new(trace.as_bytes()).unwrap().map(Result::unwrap).collect();
    let event =
        |seq| (u64::from(EVENT_COUNT - seq) + 1, Event::Arrive { thread: SchedulerId(seq) });
    assert!(actual.into_iter().eq((0..EVENT_COUNT).map(event)));
}

#[test]
fn deps_over_limit_are_rejected() {
    let deps = "1,".repeat(10_000_000);
    let trace = format!(r#"{HEADER}{{"ev":"submit","task":0,"deps":[{deps}1]}}"#);
    let error = Reader::new(trace.as_bytes()).unwrap().next().unwrap().unwrap_err();
    assert_eq!(error.to_string(), "line 2: `deps` has 10000001 tasks, over its limit of 10000000");
}

#[test]
fn oversized_scenario_is_rejected_before_parsing() {
    let tasks = "{},".repeat(4_000_000);
    let keys = format!(r#","expect":"fixed","scenario":{{"tasks":[{tasks}0]}}}}"#);
    let error = Reader::new(HEADER.replace('}', &keys).as_bytes()).err().unwrap().to_string();
    assert!(error.contains("over the limit of 2000000 tasks"), "{error}");
}

#[test]
fn ignored_value_has_no_nesting_limit() {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let header = HEADER.replace('}', &format!(r#","note":{deep}}}"#));
    let trace = format!(r#"{header}{{"ev":"seal","ns":{deep},"note":{deep}}}"#);
    assert_eq!(Reader::new(trace.as_bytes()).unwrap().next().unwrap().unwrap(), (2, Event::Seal));
}
