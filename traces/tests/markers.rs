//! The header keys and marker lines that `c/twinslot.h` writes.

use twinslot_trace::{Layer, Reader, Truncation};

const SEQ: &str = r#","order":"seq""#;
const DENSE_SEQ: &str = r#","order":"seq","dense_seq":true"#;
const INFER_GRAPH: &str = r#","records":[],"infer_graph":true"#;

/// Builds a trace from words of the form `ev` or `ev:seq`.
fn build_trace(header_fields: &str, words: &str) -> String {
    let lines = words.split_whitespace().map(|word| {
        let (name, seq) = word.split_once(':').unwrap_or((word, "null"));
        format!("{{\"ev\":\"{name}\",\"seq\":{seq},\"thread\":0,\"status\":\"ok\"}}\n")
    });
    format!("{{\"twinslot\":1,\"clusters\":1,\"schedulers\":1{header_fields}}}\n")
        + &lines.collect::<String>()
}

/// Returns the line of each event in order, the truncation, and the number of skipped events.
fn read_trace(
    header_fields: &str,
    words: &str,
) -> Result<(Vec<u64>, Option<Truncation>, u64), String> {
    let trace = build_trace(header_fields, words);
    let mut reader = Reader::new(trace.as_bytes()).map_err(|error| error.to_string())?;
    let lines: Result<_, _> = reader.by_ref().map(|item| item.map(|(line, _)| line)).collect();
    Ok((lines.map_err(|error| error.to_string())?, reader.truncation(), reader.skipped_count()))
}

#[test]
fn unused_marker_fills_gap_without_event() {
    for order in [SEQ, DENSE_SEQ] {
        assert_eq!(read_trace(order, "close:2 arrive:0 unused:1"), Ok((vec![3, 2], None, 0)));
        let expected = (vec![2], Some(Truncation::AtMissingSeq(1)), 1);
        assert_eq!(read_trace(order, "arrive:0 unused:2 close:3"), Ok(expected));
    }
    assert_eq!(read_trace("", "unused arrive"), Ok((vec![3], None, 0)));
}

#[test]
fn gap_before_end_truncates_only_dense_trace() {
    assert_eq!(read_trace(SEQ, "arrive:0 end:2"), Ok((vec![2, 3], None, 0)));
    assert_eq!(
        read_trace(DENSE_SEQ, "arrive:0 end:2"),
        Ok((vec![2], Some(Truncation::AtMissingSeq(1)), 1))
    );
}

#[test]
fn loss_marker_truncates_in_every_order() {
    assert_eq!(
        read_trace("", "arrive lost end"),
        Ok((vec![2], Some(Truncation::AtLossMarker(3)), 0))
    );
    for order in ["", SEQ, DENSE_SEQ] {
        assert_eq!(
            read_trace(order, "end:0 lost"),
            Ok((vec![2], Some(Truncation::AtLossMarker(3)), 0))
        );
    }
    for order in [SEQ, DENSE_SEQ] {
        let expected = (vec![2], Some(Truncation::AtLossMarker(4)), 1);
        assert_eq!(read_trace(order, "arrive:0 end:2 lost"), Ok(expected));
    }
}

#[test]
fn duplicate_dense_seq_is_rejected() {
    for (words, expected) in [
        ("arrive:0 unused:0", "line 3: `seq` 0 is also on an earlier line"),
        ("arrive:1 close:1", "line 3: `seq` 1 is also on line 2"),
    ] {
        assert_eq!(read_trace(DENSE_SEQ, words), Err(expected.into()));
    }
}

#[test]
fn dense_seq_requires_seq_order() {
    let error = read_trace(r#","dense_seq":true"#, "").unwrap_err();
    assert!(error.starts_with("line 1: `dense_seq` needs"), "{error}");
}

#[test]
fn graph_layer_is_inferred_from_events() {
    for (words, expected) in [("error:0", false), ("", false), ("seal:1 error:0", true)] {
        let trace = build_trace(&format!("{INFER_GRAPH}{DENSE_SEQ}"), words)
            .replace(r#""error""#, r#""error","code":9"#);
        let reader = Reader::new(trace.as_bytes()).unwrap();
        assert_eq!(reader.header().layers.contains(&Layer::Graph), expected, "{words}");
        assert_eq!(reader.map(Result::unwrap).count(), words.split_whitespace().count());
    }
}

#[test]
fn graph_event_after_lookahead_is_rejected() {
    let read_after = |event_count| read_trace(INFER_GRAPH, &("end ".repeat(event_count) + "seal"));
    assert_eq!(read_after(16_383).unwrap().0.len(), 16_384);
    let error = read_after(16_384).unwrap_err();
    assert!(error.starts_with("line 16386: ") && error.contains("TWINSLOT_GRAPH"), "{error}");
}

#[test]
fn truncation_displays_line_or_seq() {
    for (truncation, expected) in [
        (Truncation::InsideLine(7), "truncated inside line 7"),
        (Truncation::AtMissingSeq(7), "`seq` 7 is missing"),
        (Truncation::AtLateSeq(7), "`seq` 7 is missing or at least 4194304 events late"),
        (Truncation::AtLossMarker(7), "line 7 reports that events were lost"),
    ] {
        assert!(truncation.to_string().contains(expected), "{truncation}");
    }
}
