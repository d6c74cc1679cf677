//! The state diagram in `docs/protocol.md` is generated from all states of the handshake.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::{env, fs};

use twinslot_model::mechanism::{Handshake, Mechanism, RightRules};
use twinslot_model::{Coverage, Monitor, MonitoredState, Transition};
use twinslot_trace::{CoreId, Event, Machine};

const PAGE_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/protocol.md");
const CORE: CoreId = CoreId(1);

/// The state of the scheduler's slots for the core.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SlotState {
    task_count: usize,
    is_reserved: bool,
}

impl SlotState {
    fn from_monitor(monitor: &Monitor) -> Self {
        let task_count =
            monitor.find_busy_core(CORE).map_or(0, |core| 1 + core.pending.iter().len());
        Self { task_count, is_reserved: monitor.awaits_token(CORE) }
    }

    fn format_name(self) -> String {
        let slots = ["idle", "running", "running and pending"][self.task_count];
        format!("{slots}{}", if self.is_reserved { ", reserved" } else { "" })
    }

    fn format_id(self) -> String {
        self.format_name().replace(',', "").replace(' ', "_")
    }
}

/// Returns the edge label for a dispatch, or for a poll that takes a case.
fn format_label(events: &[Event], coverage: &Coverage) -> Option<String> {
    if events.iter().any(|event| matches!(event, Event::Dispatch { .. })) {
        return Some("dispatch".into());
    }
    let case = (coverage.reached_transitions() & Transition::CASES).iter().next()?;
    Some(match events.iter().filter(|event| matches!(event, Event::Complete { .. })).count() {
        0 => case.to_string(),
        task_count => format!("{case}, completes {task_count}"),
    })
}

fn generate_diagram() -> String {
    let handshake = Handshake::new(Machine::default(), &RightRules);
    let start = MonitoredState::new(&handshake);
    let start_id = SlotState::from_monitor(start.monitor()).format_id();
    let mut text = format!("stateDiagram-v2\n    [*] --> {start_id}\n");
    let mut edges = BTreeMap::<_, BTreeSet<_>>::new();
    let (mut visited, mut unvisited) = (HashSet::from([start.clone()]), vec![start]);
    while let Some(before) = unvisited.pop() {
        for action in handshake.list_actions(&before.state) {
            let (events, mut coverage) = (action.events.clone(), Coverage::default());
            let after = before.apply_action(&handshake, action, &mut coverage).unwrap();
            let [from, to] = [before.monitor(), after.monitor()].map(SlotState::from_monitor);
            match format_label(&events, &coverage) {
                Some(label) => _ = edges.entry(from).or_default().insert((to, label)),
                None => assert!(from == to, "no edge shows {events:?}"),
            }
            if visited.insert(after.clone()) {
                unvisited.push(after);
            }
        }
    }
    for (from, targets) in edges {
        text += &format!("    {} : {}\n", from.format_id(), from.format_name());
        text.extend(targets.iter().map(|(to, label)| {
            format!("    {} --> {} : {label}\n", from.format_id(), to.format_id())
        }));
    }
    text
}

#[test]
fn documented_diagram_matches_model() {
    let page = fs::read_to_string(PAGE_PATH).unwrap();
    let (before, rest) = page.split_once("```mermaid\n").expect("the page has a diagram");
    let (documented, after) = rest.split_once("```").unwrap();
    let diagram = generate_diagram();
    if env::var_os("TWINSLOT_REDRAW").is_some() {
        return fs::write(PAGE_PATH, format!("{before}```mermaid\n{diagram}```{after}")).unwrap();
    }
    assert!(
        documented == diagram,
        "docs/protocol.md differs from the model, which generates:\n{diagram}\n\
         Regenerate it with `TWINSLOT_REDRAW=1 cargo test -p twinslot-model diagram`."
    );
}
