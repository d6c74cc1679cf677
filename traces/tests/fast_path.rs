//! The reader's fast parser for typical lines must agree with its general parser.

use twinslot_trace::{Event, Reader};

const HEADER: &str =
    r#"{"twinslot":1,"clusters":1,"schedulers":1,"records":["graph","release","queue"]}"#;
/// Together, these lines have every key. Each follows a first key that the test supplies.
const LINES: [&str; 9] = [
    r#""ev":"submit","task":10,"shape":"mix","deps":[0,20],"kernels":[0,-1,2],"node_of":3}"#,
    r#""ev":"submit","task":9223372036854775807,"blocks":10,"sync_start":true,"predicate":false}"#,
    r#""ev":"dispatch","thread":0,"core":1,"token":4294967295,"task":3,"block":4,"blocks":5}"#,
    r#""ev":"poll","thread":0,"core":1,"token":2,"cond":"fin","ns":1.5,"x":{"y":["z",null]}}"#,
    r#""ev":"complete","thread":0,"task":1,"skipped":true,"seq":7}"#,
    r#""ev":"elide","thread":0,"drain_point":"idle"}"#,
    r#""ev":"push","task":0,"queue":"sync_aic"}"#,
    r#""ev":"error","code":-100,"\u0074hread":1}"#,
    r#""ev":"end","status":"ok"}"#,
];

fn read_events(first_key: &str, rest: &[u8]) -> Result<Vec<(u64, Event)>, String> {
    let trace = [format!("{HEADER}\n{{\"{first_key}\":0,").as_bytes(), rest, b"\n"].concat();
    Reader::new(&trace[..]).unwrap().collect::<Result<_, _>>().map_err(|error| error.to_string())
}

#[test]
fn parsers_agree_on_single_byte_mutations() {
    for line in LINES.map(str::as_bytes) {
        assert_eq!(read_events("unused", line).unwrap().len(), 1);
        for (index, removed_count) in (0..line.len()).flat_map(|index| [(index, 0), (index, 1)]) {
            for inserted in b"09-.es\",:[]}\\ \t\0\xFF".chunks(1).chain([&b""[..]]) {
                let mutated = [&line[..index], inserted, &line[index + removed_count..]].concat();
                // Only the general parser reads a key with an escape.
                let (fast, general) =
                    (read_events("unused", &mutated), read_events(r"\u0061", &mutated));
                assert_eq!(fast, general, "{}", mutated.escape_ascii());
            }
        }
    }
}
