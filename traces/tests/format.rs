//! Reading and writing of trace files, and the types stored in them.

use quickcheck::{Arbitrary, Gen, QuickCheck};
use twinslot_trace::{
    Cond, CoreId, CoreLocation, CorePosition, DrainPoint, Event, Expectation, Header, Machine,
    Queue, Reader, Recording, RunUntil, Scenario, ScheduleEntry, SchedulerId, Setting, Shape,
    Status, Submission, TaskId, Token, Truncation, Work,
};

const HEADER: &str = r#"{"twinslot":1,"clusters":1,"schedulers":1}"#;
const SEQ_HEADER: &str = r#"{"twinslot":1,"clusters":1,"schedulers":1,"order":"seq"}"#;
const END: Event = Event::End { status: Status::Ok };

#[derive(Clone, Debug)]
struct ArbitraryEvent(Event);

impl Arbitrary for ArbitraryEvent {
    fn arbitrary(g: &mut Gen) -> Self {
        fn generate<T: Arbitrary>(g: &mut Gen) -> T {
            T::arbitrary(g)
        }
        let (thread, core, token, task) = (
            SchedulerId(generate(g)),
            CoreId(generate(g)),
            Token(generate(g)),
            TaskId(generate(g)),
        );
        let drain_point = *g
            .choose(&[None, Some(DrainPoint::Full), Some(DrainPoint::Idle), Some(DrainPoint::Exit)])
            .unwrap();
        let events = [
            Event::Submit(Submission {
                task,
                work: Work {
                    shape: *g.choose(&[Shape::Aic, Shape::Aiv, Shape::Mix, Shape::Dummy]).unwrap(),
                    kernels: generate::<bool>(g).then(|| [generate(g), generate(g), generate(g)]),
                    blocks: generate::<u32>(g) % Work::BLOCKS_MAX + 1,
                    sync_start: generate(g),
                    predicate: generate(g),
                },
                deps: generate::<Vec<u64>>(g).into_iter().map(TaskId).collect(),
                node_of: generate::<Option<u64>>(g).map(TaskId),
            }),
            Event::Seal,
            Event::Push { task, queue: Queue::SyncMix },
            Event::Full { task, queue: Queue::GraphPrepare },
            Event::Prepare { thread, task },
            Event::Launch { thread, task },
            Event::Reserve { thread, core, task },
            Event::ScopeBegin,
            Event::ScopeEnd,
            Event::Dispatch { thread, core, token, task, block: generate(g) },
            Event::Ack { core, token, task },
            Event::Fin { core, token },
            Event::Poll {
                thread,
                core,
                token,
                cond: if generate(g) { Cond::Ack } else { Cond::Fin },
            },
            Event::Complete { thread, task, skipped: generate(g) },
            Event::Release { thread, task, drain_point },
            Event::Elide { thread, drain_point },
            Event::Arrive { thread },
            Event::Close { thread },
            Event::Settle { thread },
            Event::Error { code: generate(g), thread: generate::<bool>(g).then_some(thread) },
            Event::End { status: if generate(g) { Status::Ok } else { Status::Failed } },
        ];
        Self(g.choose(&events).unwrap().clone())
    }
}

type TraceContents = (Vec<(u64, Event)>, Option<Truncation>);

fn read_trace(bytes: impl AsRef<[u8]>) -> Result<TraceContents, String> {
    let mut reader = Reader::new(bytes.as_ref()).map_err(|error| error.to_string())?;
    let events = reader.by_ref().collect::<Result<_, _>>().map_err(|error| error.to_string())?;
    Ok((events, reader.truncation()))
}

#[test]
fn arbitrary_trace_round_trips() {
    fn round_trips(
        events: Vec<ArbitraryEvent>,
        fault: Option<String>,
        entries: Vec<(String, String, u32, u32)>,
    ) -> bool {
        let events: Vec<_> = events.into_iter().map(|event| event.0).collect();
        let scenario = Scenario::new(Machine::default(), &[&[], &[0]]).with_cancellation();
        let recording = Recording {
            expect: fault.clone().map_or(Expectation::Fixed, Expectation::Violated),
            fault,
            engine: "sim".into(),
            scenario: scenario.clone(),
            schedule: entries
                .into_iter()
                .map(|(agent, name, occurrence, age)| ScheduleEntry {
                    agent,
                    until: RunUntil::Site { name, occurrence, age },
                })
                .collect(),
        };
        let header =
            Header { recording: Some(recording), ..Header::from_machine(&scenario.machine) };
        let mut bytes = Vec::new();
        twinslot_trace::write_trace(&mut bytes, &header, &events).unwrap();
        *Reader::new(&bytes[..]).unwrap().header() == header
            && read_trace(&bytes) == Ok(((2..).zip(events).collect(), None))
    }
    QuickCheck::new()
        .rng(Gen::from_size_and_seed(20, 0))
        .tests(300)
        .quickcheck(round_trips as fn(_, _, _) -> _);
}

#[test]
fn invalid_line_reports_number_and_cause() {
    for (line, cause) in [
        (r#"{"ev":"dispatch","thread":0,"token":1,"task":0}"#, "`dispatch` needs `core`"),
        (r#"{"ev":"dispach"}"#, "unknown variant `dispach`"),
        (r#"{"ev":"fin","core":-1,"token":1}"#, "invalid value: integer `-1`"),
        (r#"{"ev":"poll","thread":0,"core":1,"token":1,"cond":"done"}"#, "unknown variant `done`"),
        (r#"{"ev":"submit","task":0,"blocks":0}"#, "invalid value: integer `0`"),
        (r#"{"ev":"seal"}{"ev":"seal"}"#, "trailing characters at column 14"),
        (r#"{"ev":"submit","task":0,"blocks":1048577}"#, "limit of 1 to 1048576"),
        (r#"{"ev":"se"#, "EOF while parsing"),
        (r#"{"task":0}"#, "missing field `ev`"),
        ("hello", "expected value at column 1"),
    ] {
        let error = read_trace(format!("{HEADER}\n\n{line}\n")).unwrap_err();
        assert!(error.starts_with("line 3: ") && error.contains(cause), "{line}: {error}");
    }
}

#[test]
fn invalid_header_reports_cause() {
    for (header, cause) in [
        ("", "empty"),
        ("```json", "starts with a header"),
        ("{\"twinslot\":1}\r{\"ev\":\"seal\"}\r", "CR alone"),
        (r#"{"ev":"seal"}"#, "starts with a header"),
        (r#"{"twinslot":2,"anything":1}"#, "format version 2"),
        (r#"{"twinslot":1,"clusters":1}"#, "missing field `schedulers`"),
        (r#"{"twinslot":1,"clusters":4000000000,"schedulers":1}"#, "limit of 1 to 4096"),
        (r#"{"twinslot":1,"clusters":1,"schedulers":0}"#, "`schedulers` is 0"),
        (
            r#"{"twinslot":1,"clusters":1,"schedulers":1,"records":["core"]}"#,
            "unknown variant `core`",
        ),
        (
            r#"{"twinslot":1,"clusters":1,"schedulers":1,"expect":"fixed","engine":"sim"}"#,
            "missing field `scenario`",
        ),
        (
            r#"{"twinslot":1,"clusters":1,"schedulers":1,"expect":"fixed","engine":"sim","scenario":{"machine":{},"tasks":[{"deps":[0]}]}}"#,
            "task 0 depends on task 0",
        ),
    ] {
        let error = read_trace(header).unwrap_err();
        assert!(error.contains(cause), "{header}: {error}");
    }
}

#[test]
fn event_of_unlisted_layer_is_rejected() {
    let error = read_trace(
        "{\"twinslot\":1,\"clusters\":1,\"schedulers\":1,\"records\":[]}\n{\"ev\":\"seal\"}\n",
    )
    .unwrap_err();
    assert!(error.starts_with("line 2: `seal` is in the layer `graph`"), "{error}");
}

#[test]
fn truncated_last_line_keeps_earlier_events() {
    let last_line = r#"{"ev":"submit","task":12,"deps":[3],"predicate":false}"#;
    for length in 1..last_line.len() {
        let trace = format!("{HEADER}\n{{\"ev\":\"seal\"}}\n{}", &last_line[..length]);
        assert_eq!(
            read_trace(trace),
            Ok((vec![(2, Event::Seal)], Some(Truncation::InsideLine(3)))),
            "{length}"
        );
    }
}

#[test]
fn line_endings_bom_and_unknown_keys_are_ignored() {
    let clean = format!("{HEADER}\n{{\"ev\":\"seal\"}}\n");
    let windows = format!("\u{FEFF}{}\r\n", clean.replace('\n', "\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let extended = clean.replace('}', r#","ns":12,"window":"any"}"#);
    for variant in [windows.as_bytes(), &utf16, extended.as_bytes(), clean.trim_end().as_bytes()] {
        assert_eq!(read_trace(variant), Ok((vec![(2, Event::Seal)], None)));
    }
}

#[test]
fn seq_gap_truncates_only_without_end() {
    let format_seal = |seq| format!("{{\"ev\":\"seal\",\"seq\":{seq}}}\n");
    let end = "{\"ev\":\"end\",\"status\":\"ok\",\"seq\":5}\n";
    assert_eq!(
        read_trace(format!("{SEQ_HEADER}\n{end}{}", format_seal(0))),
        Ok((vec![(3, Event::Seal), (2, END)], None))
    );
    assert_eq!(
        read_trace(format!("{SEQ_HEADER}\n{}{}", format_seal(2), format_seal(0))),
        Ok((vec![(3, Event::Seal)], Some(Truncation::AtMissingSeq(1))))
    );
    assert_eq!(
        read_trace(format!("{SEQ_HEADER}\n{}{}", format_seal(0), format_seal(0))),
        Err("line 3: `seq` 0 is also on line 2".into())
    );
    assert!(
        read_trace(format!("{SEQ_HEADER}\n{{\"ev\":\"seal\"}}\n"))
            .unwrap_err()
            .contains("needs `seq`")
    );
}

#[test]
fn machine_set_applies_value_or_reports_cause() {
    let mut machine = Machine::default();
    machine.set("payload_buffers", "2").unwrap();
    assert_eq!(machine, Machine { payload_buffers: 2, ..Machine::default() });
    for (key, value, cause) in [
        ("windw", "2", "`windw`: unknown key, expected one of `clusters`, `schedulers`"),
        ("window", "many", "\"many\""),
        ("release", "lazy", "`eager`"),
    ] {
        let error = machine.set(key, value).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn seq_gap_truncates_incomplete_file_with_end() {
    let trace =
        format!("{SEQ_HEADER}\n{{\"ev\":\"end\",\"status\":\"ok\",\"seq\":5}}\n{{\"ev\":\"se");
    assert_eq!(read_trace(trace), Ok((Vec::new(), Some(Truncation::AtMissingSeq(0)))));
}

#[test]
fn schedule_entry_round_trips_as_four_element_array() {
    let site = RunUntil::Site { name: "seal".into(), occurrence: 2, age: 1 };
    for (until, stored) in [(site, r#"["a","seal",2,1]"#), (RunUntil::Idle, r#"["a","never",1,0]"#)]
    {
        let entry = ScheduleEntry { agent: "a".into(), until };
        assert_eq!(serde_json::to_string(&entry).unwrap(), stored);
        assert_eq!(serde_json::from_str::<ScheduleEntry>(stored).unwrap(), entry);
    }
}

#[test]
fn settings_match_serialized_machine_fields() {
    let mut machine = Machine::default();
    for (key, value) in serde_json::to_value(Machine::a2a3()).unwrap().as_object().unwrap() {
        let value = value.to_string().replace('"', "");
        let setting = Setting::parse(key, &value).unwrap();
        assert_eq!(setting.to_string(), format!("{key}={value}"));
        machine.apply_setting(setting);
    }
    assert_eq!(machine, Machine::a2a3());
}

#[test]
fn topology_maps_cores_to_clusters_and_owners() {
    let topology = Machine::a2a3().topology();
    let cores = topology.list_cluster_cores(23);
    assert_eq!(cores, [23, 70, 71].map(CoreId));
    for (core, position) in cores.into_iter().zip(CorePosition::ALL) {
        assert_eq!(topology.locate_core(core), Some(CoreLocation { cluster: 23, position }));
        assert_eq!(topology.get_core_owner(core), SchedulerId(2));
    }
    assert_eq!(topology.locate_core(CoreId(72)), None);
}
