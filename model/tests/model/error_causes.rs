//! An error or a skip whose cause the events cannot show is listed as unchecked.

use twinslot_model::Property::{self, *};

use crate::shorthand::{assert_violated, format_layers, run_monitor};

const ALL_LAYERS: &str = "cores graph release barrier queue scopes sync";

fn is_unchecked(layers: &str, events: &str, property: Property) -> bool {
    let header = format_layers(layers) + r#","ring_window":1,"queue_slots":1"#;
    run_monitor(&header, events).list_unchecked_properties().contains(&property)
}

#[test]
fn error_with_visible_cause_is_checked() {
    for events in [
        "scope-begin; submit 0; error 1",
        "submit 0 sync_start=true blocks=5; error 7",
        "submit 0 shape=\"mix\" sync_start=true blocks=3; error 7",
        "submit 0; dispatch 0 2 7 0; ack 2 7 0; error 110 0",
    ] {
        assert!(!is_unchecked(ALL_LAYERS, events, HonestStatus), "{events}");
    }
}

#[test]
fn error_with_no_visible_cause_is_unchecked() {
    for code in [5, 7, 9, 100, 111, 0, -7, 12345] {
        let events = format!("submit 0 sync_start=true blocks=4; error code={code}");
        assert!(is_unchecked(ALL_LAYERS, &events, HonestStatus), "{code}");
    }
    // The layer that shows the cause is missing, or a predicate may have panicked.
    for events in [
        "error 1",
        "error 104",
        "submit 0; error 110",
        "RAN; release 0 0; submit 1 deps=[0]; error 110 0",
    ] {
        assert!(is_unchecked("cores graph release barrier", events, HonestStatus), "{events}");
    }
}

#[test]
fn error_contradicted_by_events_is_rejected() {
    assert_violated(
        "",
        &[
            "submit 0; seal; error 5 !honest-status",
            "submit 0; seal; error 7 !honest-status",
            "error 110 !honest-status",
            "submit 0; error 110 0 !honest-status",
            "submit 0 predicate=true; error 110 !honest-status",
            "submit 0; dispatch 0 2 7 0; error 110 0 !honest-status",
            "RAN; error 110 0 !honest-status",
        ],
    );
}

#[test]
fn undeclared_skip_is_counted_and_unchecked() {
    for (predicate, expected_count) in [("", 1), ("predicate=false", 0)] {
        let events = format!("submit 0 {predicate}; complete 0 0 skipped=true");
        assert_eq!(run_monitor("", &events).undeclared_skip_count(), expected_count);
        assert_eq!(is_unchecked("graph", &events, CompleteAfterFinish), expected_count > 0);
    }
}
