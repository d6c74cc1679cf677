//! A compact notation for test traces: events separated by `;`, with positional values.

use twinslot_model::{Coverage, Monitor, Property};
use twinslot_trace::{Event, Reader};

/// Two clusters: scheduler 0 has cores 0, 2 and 3, and scheduler 1 has cores 1, 4 and 5.
const MACHINE: &str = r#""twinslot":1,"clusters":2,"schedulers":2"#;
/// Task 0 runs on core 2, up to its completion.
const RAN: &str = "submit 0; dispatch 0 2 7 0; ack 2 7 0; fin 2 7; poll 0 2 7 fin; complete 0 0";
/// Task 0 is running on core 2, and task 1 is pending.
const BOTH: &str =
    "submit 0; submit 1; dispatch 0 2 7 0; ack 2 7 0; poll 0 2 7 ack; dispatch 0 2 8 1";

/// Expands `name values... key=json...` into an event line.
fn expand_event(shorthand: &str) -> String {
    let mut words = shorthand.split_whitespace();
    let name = words.next().unwrap();
    let mut keys = match name {
        "submit" | "push" | "full" => "task queue",
        "reserve" => "thread core task",
        "dispatch" => "thread core token task block",
        "ack" | "fin" => "core token task",
        "poll" => "thread core token cond",
        "error" => "code thread",
        "end" => "status",
        _ => "thread task",
    }
    .split(' ');
    let pairs = words.map(|word| match word.split_once('=') {
        Some((key, json)) => format!(r#","{key}":{json}"#),
        None if word.parse::<u64>().is_ok() => format!(r#","{}":{word}"#, keys.next().unwrap()),
        None => format!(r#","{}":"{word}""#, keys.next().unwrap()),
    });
    format!("{{\"ev\":\"{name}\"{}}}\n", pairs.collect::<String>())
}

/// Returns the header key for a trace with exactly these `layers`.
pub fn format_layers(layers: &str) -> String {
    format!(r#","records":{:?}"#, Vec::from_iter(layers.split_whitespace()))
}

/// Returns a new monitor for the extra `header` keys, and the parsed `events`.
pub fn parse_trace(header: &str, events: &str) -> (Monitor, Vec<Event>) {
    let events = events.replace("RAN", RAN).replace("BOTH", BOTH);
    let lines: String = events.split(';').map(expand_event).collect();
    let trace = format!("{{{MACHINE}{header}}}\n{lines}");
    let reader = Reader::new(trace.as_bytes()).unwrap();
    (Monitor::new(reader.header()), reader.map(|entry| entry.unwrap().1).collect())
}

/// Returns the monitor and coverage after `events`, or the property that the last one violates.
pub fn check_trace(header: &str, events: &str) -> Result<(Monitor, Coverage), Property> {
    let ((mut monitor, parsed), mut coverage) = (parse_trace(header, events), Coverage::default());
    for (index, event) in parsed.iter().enumerate() {
        match monitor.observe_event(event) {
            Ok(taken) => coverage.record(taken),
            Err(violation) if index + 1 == parsed.len() => return Err(violation.property),
            Err(violation) => panic!("{events}: violation before the last event: {violation}"),
        }
    }
    Ok((monitor, coverage))
}

/// Returns the monitor after `events`, which must be legal.
pub fn run_monitor(header: &str, events: &str) -> Monitor {
    check_trace(header, events).unwrap().0
}

/// Asserts that the last event of each trace violates the property named after its `!`.
pub fn assert_violated(header: &str, traces: &[&str]) {
    for trace in traces {
        let (events, expected) = trace.split_once(" !").unwrap();
        let actual = check_trace(header, events).err().map(|property| property.to_string());
        assert_eq!(actual.as_deref(), Some(expected), "{events}");
    }
}
