//! Describes events and scenarios in English, for reports.

use twinslot_trace::{
    DrainPoint, Event, KernelBehavior, Machine, OnFull, Release, Scenario, Submission,
    UnboundedWorkload, Work, code,
};

use crate::routing::select_ready_queue;
use crate::transition::{Transition, Transitions};

/// One line of a failure's explanation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExplanationLine {
    /// The line number in the trace, if it describes an event.
    pub line: Option<u64>,
    /// The agent that acts, which is the subject of the sentence.
    pub agent: String,
    /// The rest of the sentence.
    pub action: String,
}

/// Describes `event`, which is on `line` and took `transitions`.
pub fn describe_event(line: u64, event: &Event, transitions: Transitions) -> ExplanationLine {
    let action = match event {
        Event::Submit(Submission { task, work, deps, node_of }) => {
            let node =
                node_of.map(|submission| format!(", a node of {submission}")).unwrap_or_default();
            let producers = if deps.is_empty() {
                String::new()
            } else {
                format!(", which depends on {}", format_list(deps))
            };
            format!("submits {task}{}{node}{producers}", describe_work(work))
        }
        Event::Seal => "seals the graph: no more tasks can be submitted".into(),
        Event::Dispatch { core, token, task, block: 0, .. } => {
            format!("dispatches {task} to {core} with {token}")
        }
        Event::Dispatch { core, token, task, block, .. } => {
            format!("dispatches block {block} of {task} to {core} with {token}")
        }
        Event::Ack { token, task, .. } => format!("writes the ack of {token} and starts {task}"),
        Event::Fin { token, .. } => format!("writes the fin of {token}: the kernel has returned"),
        Event::Poll { core, token, cond, .. } => {
            format!("polls {core} and reads the {cond} of {token}{}", describe_case(transitions))
        }
        Event::Complete { task, skipped: true, .. } => {
            format!("completes {task} without running it")
        }
        Event::Complete { task, .. } => format!("completes {task}"),
        Event::Release { task, drain_point, .. } => {
            format!("releases {task}{}", describe_drain_point(*drain_point))
        }
        Event::Elide { drain_point, .. } => {
            format!("elides its backlog without releasing it{}", describe_drain_point(*drain_point))
        }
        Event::Push { task, .. } => format!("enqueues {task}"),
        Event::Full { task, .. } => format!("is full and rejects the push of {task}"),
        Event::Prepare { task, .. } => format!("prepares the nodes of {task}"),
        Event::Launch { task, .. } => format!("launches the root nodes of {task}"),
        Event::Reserve { core, task, .. } => format!("reserves {core} for {task}"),
        Event::ScopeBegin => "begins a scope".into(),
        Event::ScopeEnd => "ends its innermost scope".into(),
        Event::Arrive { .. } => "arrives at the terminal barrier".into(),
        Event::Close { .. } => "closes the rings as the leader".into(),
        Event::Settle { .. } => "settles as the leader: releases the elided tasks".into(),
        Event::Error { code: code::CANCELLED, .. } => "cancels the run".into(),
        Event::Error { code: code::KERNEL_PANICKED, .. } => {
            "panics in its kernel, which fails the run".into()
        }
        Event::Error { code, .. } => format!("fails the run with error {code}"),
        Event::End { status } => format!("ends the run: {status}"),
    };
    let agent = match (event, event.thread()) {
        (Event::Error { code: code::KERNEL_PANICKED, .. }, _) => "a core".into(),
        (_, Some(thread)) => thread.to_string(),
        (Event::Push { queue, .. } | Event::Full { queue, .. }, _) => format!("queue {queue}"),
        (Event::Error { code: code::QUEUE_OVERFLOW, .. }, _) => "orchestrator".into(),
        (Event::Ack { core, .. } | Event::Fin { core, .. }, _) => core.to_string(),
        (Event::Error { code: code::STALLED, .. }, _) => "watchdog".into(),
        (Event::End { .. } | Event::Error { code: code::FIRST_SCHEDULER_CODE.., .. }, _) => {
            "caller".into()
        }
        _ => "orchestrator".into(),
    };
    ExplanationLine { line: Some(line), agent, action }
}

/// Describes how `work` differs from the default of one block for a vector core.
fn describe_work(work: &Work) -> String {
    if *work == Work::default() {
        return String::new();
    }
    let facts = [
        Some(select_ready_queue(work).to_string()),
        (work.blocks > 1).then(|| format_count(work.blocks as usize, "block")),
        work.predicate.map(|value| format!("predicate {value}")),
    ];
    format!(" ({})", facts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

fn describe_case(transitions: Transitions) -> &'static str {
    match (transitions & Transition::CASES).iter().next() {
        Some(Transition::CaseA) => " (case A: both tasks have finished)",
        Some(Transition::CaseB) => " (case B: the previous task has finished)",
        Some(Transition::CaseC) => " (case C: the task is running)",
        Some(Transition::CaseD) => " (case D: the task has finished)",
        Some(Transition::CaseDWithPending) => " (case D, with the next task still pending)",
        _ => "",
    }
}

fn describe_drain_point(point: Option<DrainPoint>) -> &'static str {
    match point {
        Some(DrainPoint::Full) => ", because its backlog is full",
        Some(DrainPoint::Idle) => ", while idle",
        Some(DrainPoint::Exit) => ", on exit",
        None => "",
    }
}

fn format_list(items: &[impl ToString]) -> String {
    const ITEM_COUNT_MAX: usize = 6;
    let mut words: Vec<_> = items.iter().take(ITEM_COUNT_MAX).map(ToString::to_string).collect();
    let omitted_count = items.len() - words.len();
    words.extend((omitted_count > 0).then(|| format!("{omitted_count} more")));
    words.join(", ")
}

fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Describes the size of `scenario` and each setting that is not the default.
pub fn describe_scenario(scenario: &Scenario) -> String {
    let Scenario { machine, tasks, external_faults, .. } = scenario;
    let defaults = Machine::default();
    let list_items = || tasks.iter().chain(tasks.iter().flat_map(|task| &task.nodes));
    let has_kernel = |kernel| list_items().any(|task| task.kernel == kernel);
    let node_count = list_items().count() - tasks.len();
    let edge_count = tasks.iter().map(|task| task.deps.len()).sum();
    let has_work = |predicate: fn(&Work) -> bool| list_items().any(|task| predicate(&task.work));
    let (workload, node_slot_count) = (scenario.unbounded_workload, machine.node_slots as usize);
    let &Machine { queue_slots, first_token, .. } = machine;
    let facts = [
        (workload != Some(UnboundedWorkload::Handshake), format_count(tasks.len(), "task")),
        (workload.is_some(), "unbounded ordinary tasks".into()),
        (node_count > 0, format_count(node_count, "node")),
        (edge_count > 0, format_count(edge_count, "edge")),
        (true, format_count(machine.schedulers as usize, "scheduler")),
        (true, format_count(machine.cores() as usize, "core")),
        ((machine.window as usize) < tasks.len(), format!("window {}", machine.window)),
        (machine.backlog as usize <= tasks.len(), format!("backlog {}", machine.backlog)),
        (has_work(|work| work.kernel_ids() != Work::default().kernel_ids()), "shapes".into()),
        (has_work(|work| work.blocks > 1), "blocks".into()),
        (has_work(|work| work.sync_start), "sync-start".into()),
        (has_work(|work| work.predicate.is_some()), "predicates".into()),
        (node_slot_count < node_count, format_count(node_slot_count, "node slot")),
        (machine.serial, "serial dispatch".into()),
        (scenario.thread_count.is_some(), "shared threads".into()),
        (scenario.quiesces_after.is_some(), "quiescing".into()),
        (external_faults.may_freeze.is_some(), "a freeze at any access".into()),
        (machine.rings > 1, format_count(machine.rings as usize, "ring")),
        (tasks.iter().any(|task| task.scope_depth > 0), "scopes".into()),
        ((queue_slots as usize) < tasks.len(), format!("a queue of {queue_slots}")),
        (machine.on_full == OnFull::Fail, "failure on a full queue".into()),
        (machine.slots != defaults.slots, "single-slot".into()),
        (machine.payload_buffers != defaults.payload_buffers, "two payload buffers".into()),
        (machine.release == Release::Eager, "eager release".into()),
        (first_token != defaults.first_token, format!("tokens from {first_token:#X}")),
        (scenario.parks_when_idle, "agents that park".into()),
        (external_faults.may_cancel, "an error at any step".into()),
        (external_faults.orchestrator_fails_after.is_some(), "a failing orchestrator".into()),
        (external_faults.lost_write.is_some(), "a lost register write".into()),
        (has_kernel(KernelBehavior::Panics), "a kernel that panics".into()),
        (has_kernel(KernelBehavior::NeverReturns), "a kernel that never returns".into()),
    ];
    Vec::from_iter(facts.into_iter().filter_map(|(holds, fact)| holds.then_some(fact))).join(", ")
}
