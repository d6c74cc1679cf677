//! Parses failure and warning statements: error codes, resource banners and driver errors.

use enumset::EnumSet;
use twinslot_trace::code::FIRST_SCHEDULER_CODE;

use super::fields::{Fields, find_text_after, parse_number, parse_number_after, parse_ratio};
use super::markers::Marker;
use super::statement::Statement;
use crate::codes;
use crate::run::Indicator::*;
use crate::run::{Indicator, ResourceKind, ResourceUsage, Run};

const DEFERRED_CODES: &[&str] =
    &["ASYNC_COMPLETION_INVALID", "ASYNC_WAIT_OVERFLOW", "ASYNC_REGISTRATION_FAILED"];
const EXHAUSTED_CODES: &[&str] =
    &["HEAP_RING_DEADLOCK", "FLOW_CONTROL_DEADLOCK", "DEP_POOL_OVERFLOW", "TENSORMAP_OVERFLOW"];

/// Returns the orchestrator's and the scheduler's error codes, as positive numbers.
pub(super) fn parse_runtime_codes(
    statement: &Statement,
    fields: &Fields,
) -> (Option<i32>, Option<i32>) {
    let Statement { text, markers, .. } = statement;
    let is_code = |code: &i32| (1..1_000).contains(code);
    let get_code =
        |key| fields.get_number::<i32>(&[key]).and_then(i32::checked_abs).filter(is_code);
    let negate = |code: Option<i32>| code?.checked_neg().filter(is_code);
    let any_code = if !markers.is_disjoint(Marker::Fatal | Marker::FatalExit) {
        let is_from_runtime = text.contains("(code=");
        get_code("latched").or_else(|| get_code("code")).filter(|_| is_from_runtime)
    } else if markers.contains(Marker::Raised) {
        let is_from_runtime = ["run", "run_prepared"]
            .iter()
            .any(|function| text.contains(&format!("{function} failed")));
        negate(parse_number_after(text, "failed with code")).filter(|_| is_from_runtime)
    } else if markers.contains(Marker::RuntimeFailed)
        && (text.contains("runtime failed") || text.contains("AICPU"))
    {
        negate(fields.get_number(&["rc"]))
    } else {
        None
    };
    let any_code = any_code.or_else(|| get_code("runtime_status"));
    (
        get_code("orch_error_code").or(any_code.filter(|&code| code < FIRST_SCHEDULER_CODE)),
        get_code("sched_error_code").or(any_code.filter(|&code| code >= FIRST_SCHEDULER_CODE)),
    )
}

/// Returns the driver error codes that are whole words of `text`, not part of a time or an address.
pub(super) fn parse_driver_codes(text: &str) -> impl Iterator<Item = u32> {
    let words = text.split(|next: char| !next.is_ascii_alphanumeric() && next != '.');
    let codes = words.filter_map(|word| word.trim_end_matches('.').parse().ok());
    codes.filter(|&code| codes::describe_driver_code(code).is_some())
}

/// Returns the conditions that `statement` indicates.
pub(super) fn parse_indicators(statement: &Statement, fields: &Fields) -> EnumSet<Indicator> {
    let text = &statement.text;
    let contains = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    // A setting such as `SCHEDULER_TIMEOUT_MS=` starts with the name of an error code.
    let has_code = |codes: &[&str]| {
        let mut matches = codes.iter().flat_map(|code| text.match_indices(code));
        matches.any(|(index, code)| !text[index + code.len()..].starts_with(['_', '=']))
    };
    let when = |applies: bool, set: EnumSet<Indicator>| if applies { set } else { EnumSet::new() };
    let only = EnumSet::only;
    let convert_marker = |marker| match marker {
        Marker::TimeoutExit if fields.get_number(&["after_idle_iterations"]) == Some(800_000) => {
            TimedOut | CountedTimeout
        }
        Marker::TimeoutExit
        | Marker::Snapshot
        | Marker::ResolutionStall
        | Marker::ExecutorVerdict => only(TimedOut),
        Marker::HostTimeout => when(contains(&["sub_class", "PTO2"]), only(TimedOut)),
        Marker::SubClass => {
            when(contains(&["=S", ":r", ":d", "S5:", "unknown:acc"]), only(TimedOut))
        }
        Marker::LegacyTimeout => when(contains(&["imeout after"]), TimedOut | CountedTimeout),
        Marker::StallPrefix | Marker::Fork => only(Stalled),
        Marker::PoolBlock => Exhausted | Unwired,
        Marker::Shutdown => only(Shutdown),
        Marker::ExitUnacknowledged => only(ExitUnacknowledged),
        Marker::EarlyDispatch => only(EarlyDispatch),
        Marker::Blocked => {
            when(contains(&["Ring]", "TaskAllocator", "spins=", "tasks="]), only(Blocked))
        }
        Marker::Unblocked => only(Unblocked),
        Marker::Provable => Exhausted | OpenScope,
        Marker::Banner if contains(&["Invalid "]) => {
            when(contains(&["Detected!", "submit_dummy_task"]), only(Invalid))
        }
        Marker::Banner if contains(&["Scope Deadlock", "Tasks in current scope"]) => {
            Exhausted | OpenScope
        }
        Marker::Banner
            if contains(&["Window Exh", "Graph Heap Exh", "Capacity Exh", "Entry Pool Exh"]) =>
        {
            Exhausted | FixedCapacity
        }
        Marker::Banner => {
            when(parse_resource_kind(text).is_some() || contains(&["reclaim"]), only(Exhausted))
        }
        Marker::BannerDetail if contains(&["Head task"]) => {
            when(fields.get_number(&["state"]) == Some(2), only(HeadConsumed))
        }
        Marker::Fatal => when(contains(&["producer"]), only(TensorWait)),
        Marker::Population => only(PopulationExceeded),
        Marker::CodeName if has_code(&["SCOPE_DEADLOCK"]) => Exhausted | OpenScope,
        Marker::CodeName if has_code(&["READY_QUEUE_OVERFLOW"]) => only(PopulationExceeded),
        Marker::CodeName if has_code(&["TENSOR_WAIT_TIMEOUT"]) => only(TensorWait),
        Marker::CodeName if has_code(&["SCHEDULER_TIMEOUT"]) => only(TimedOut),
        Marker::CodeName if has_code(DEFERRED_CODES) => only(Deferred),
        Marker::CodeName => when(has_code(EXHAUSTED_CODES), only(Exhausted)),
        Marker::CoreException => {
            let mentions_core = contains(&["aivector", "aivec ", "aicore", "aicube"]);
            when(mentions_core && contains(&["exception", "error code"]), only(CoreException))
        }
        Marker::ErrorText if contains(&["timeout or trap"]) => only(TrapMessage),
        Marker::ErrorText => {
            // The value may be elided, or wrapped before or inside the trap message.
            let value = find_text_after(text, "errorStr:").unwrap_or_default();
            let value = value.trim_matches(|next: char| !next.is_alphabetic());
            if "timeout or trap error".contains(value) {
                when(value.contains("timeout") || value.contains("trap"), only(TrapMessage))
            } else {
                only(FaultMessage)
            }
        }
        Marker::SyncFailed => when(contains(&["failed"]), only(Driver)),

        Marker::Driver => {
            let is_error = contains(&["sync timeout", "poisoned", "unrecoverable"])
                || contains(&["output_count_", "execute failed", "HandleTaskTimeout"])
                || contains(&["release_domain"]) && contains(&["failed"]);
            when(is_error || parse_driver_codes(text).next().is_some(), only(Driver))
        }
        _ => EnumSet::new(),
    };
    let is_unwired = fields.get_number::<u64>(&["scan_unwired"]) > Some(0)
        || fields.get_text("state").is_some_and(|state| state.starts_with("UNWIRED"))
        || fields.get_ratio("fanin_refcount") == (Some(0), Some(0));
    statement.markers.iter().flat_map(convert_marker).collect::<EnumSet<_>>()
        | when(is_unwired, only(Unwired))
}

fn parse_resource_kind(text: &str) -> Option<ResourceKind> {
    let resource_phrases: [(_, &[&str]); 6] = [
        (ResourceKind::TensorMap, &["TensorMap", "TENSORMAP"]),
        (ResourceKind::FaninPool, &["Fanin"]),
        (ResourceKind::DependencyPool, &["Dependency", "Dep Pool", "DepListPool", "DEP_POOL"]),
        (ResourceKind::Heap, &["Heap", "on=heap", "HEAP_RING"]),
        (ResourceKind::TaskRing, &["Task Ring", "TaskRing", "Task Window", "on=task"]),
        (ResourceKind::TaskRing, &["Flow Control", "FLOW_CONTROL", "Scope"]),
    ];
    let is_named = |(_, phrases): &(_, &[&str])| phrases.iter().any(|name| text.contains(name));
    resource_phrases.into_iter().find(is_named).map(|(resource, _)| resource)
}

/// Returns `old` updated with the values of a banner line or warning. Later values take precedence,
/// because they are closer to the failure.
fn update_usage(old: ResourceUsage, statement: &Statement, fields: &Fields) -> ResourceUsage {
    let text = &statement.text;
    let slots =
        ["active", "tasks"].into_iter().chain(text.contains("Task window").then_some("used"));
    let (live, window) =
        slots.map(|key| fields.get_ratio(key)).find(|(live, _)| live.is_some()).unzip();
    let (pool_used, pool_size) = find_text_after(text, "Pool used:").map_or_else(
        || (fields.get_number(&["used"]), fields.get_number(&["capacity"])),
        parse_ratio,
    );
    let ring = ["(ring ", "Task ring ", "Heap ring "]
        .iter()
        .find_map(|phrase| parse_number_after(text, phrase));
    let oldest = ["last_task_alive:", "Head task"]
        .iter()
        .find_map(|phrase| parse_number_after(text, phrase));
    let requested =
        ["Requested:", "requesting"].iter().find_map(|phrase| parse_number_after(text, phrase));
    let heap_bytes = fields
        .get_number(&["size"])
        .or(fields.get_ratio("heap").1)
        .or(fields.get_ratio("heap_used").1);
    ResourceUsage {
        resource: parse_resource_kind(text)
            .filter(|_| !statement.markers.contains(Marker::BannerDetail))
            .or(old.resource),
        ring: fields.get_number(&["ring"]).or(ring).or(old.ring),
        next: fields
            .get_number(&["current", "current_task_index"])
            .or(parse_number_after(text, "current_task:"))
            .or(old.next),
        oldest: fields.get_number(&["last_alive", "last_task_alive"]).or(oldest).or(old.oldest),
        live: live.flatten().or(parse_number_after(text, "In-flight tasks:")).or(old.live),
        window: window.flatten().or(old.window),
        requested: requested.or(old.requested),
        heap_bytes: heap_bytes.or(old.heap_bytes),
        pool: pool_used.zip(pool_size).or(old.pool),
    }
}

/// Returns whether the wait that `run.usage` describes has ended, or is not the one that failed.
pub(super) fn invalidates_usage(run: &Run, statement: &Statement, code: Option<i32>) -> bool {
    let Statement { text, markers, .. } = statement;
    let Some(old) = run.usage.resource else { return markers.contains(Marker::Unblocked) };
    if markers.contains(Marker::Banner) && text.contains('!') {
        return parse_resource_kind(text).is_some_and(|new| new != old);
    }
    let is_other_resource = match code {
        Some(2) => old != ResourceKind::Heap,
        Some(3) => old != ResourceKind::TaskRing,
        Some(4 | 11) => matches!(old, ResourceKind::Heap | ResourceKind::TaskRing),
        _ => false,
    };
    !run.has_any(Exhausted) && (is_other_resource || markers.contains(Marker::Unblocked))
}

/// Stores the resource usage, awaited task, faulted core and driver codes of `statement` in `run`.
pub(super) fn record_details(run: &mut Run, statement: &Statement, fields: &Fields) {
    let Statement { text, markers, .. } = statement;
    let usage_markers = Marker::Banner
        | Marker::BannerDetail
        | Marker::Blocked
        | Marker::PoolBlock
        | Marker::CodeName;
    if !markers.is_disjoint(usage_markers) {
        run.usage = update_usage(run.usage, statement, fields);
    }
    if markers.contains(Marker::Fatal) {
        run.awaited_task = run.awaited_task.or(parse_awaited_task(fields));
    }
    if markers.contains(Marker::CoreException) {
        run.faulted_core =
            run.faulted_core.or_else(|| find_text_after(text, "core id is").and_then(parse_number));
    }
    if markers.contains(Marker::Driver) {
        run.driver_codes.extend(parse_driver_codes(text));
        run.sync_timeout_ms = fields.get_number(&["timeout_ms"]).or(run.sync_timeout_ms);
    }
}

pub(super) fn parse_awaited_task(fields: &Fields) -> Option<u64> {
    let (ring, local): (u8, u32) = (fields.get_number(&["ring"])?, fields.get_number(&["local"])?);
    Some(u64::from(ring) << 32 | u64::from(local))
}
