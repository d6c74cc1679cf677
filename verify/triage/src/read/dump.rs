//! Parses the statements that dump tasks, cores and counts, in every log format.

use twinslot_trace::{Cond, CorePosition, TaskState};

use super::fields::{self, Fields, find_text_after, parse_number, parse_number_after, parse_ratio};
use super::markers::{DISPATCH, Marker};
use super::names::parse_name;
use super::statement::Statement;
use crate::run::{CoreLine, DispatchRecord, TaskCounts, TaskLine, TimeoutSummary, Tokens};

/// The maximum length of a core's description. Without it, parsing a line could be quadratic.
const CORE_BYTES_MAX: usize = 1_024;

pub(super) fn parse_counts(fields: &Fields) -> TaskCounts {
    let (completed, total) = fields.get_ratio("completed");
    TaskCounts {
        completed: completed.or_else(|| fields.get_number(&["completed_tasks"])),
        total: total.or_else(|| fields.get_number(&["total", "total_tasks"])),
        running: fields.get_number(&["running", "scan_running", "in_flight"]),
        ready: fields.get_number(&["ready", "scan_ready", "stuck_ready"]),
        waiting: fields.get_number(&["waiting", "scan_waiting", "stuck_waiting"]),
    }
}

/// Parses the `A/B` after `phrase` as the completed and total counts.
pub(super) fn parse_counts_after(text: &str, phrase: &str) -> TaskCounts {
    let (completed, total) = find_text_after(text, phrase).map_or((None, None), parse_ratio);
    TaskCounts { completed, total, ..TaskCounts::default() }
}

pub(super) fn parse_timeout(text: &str, fields: &Fields) -> TimeoutSummary {
    let explicit =
        fields.get_text("sub_class").and_then(|name| name.strip_prefix('S')).and_then(parse_number);
    let bare = [("S1:r", 1), ("S3:r", 3), ("S4:d", 4), ("S5:o", 5)];
    TimeoutSummary {
        counts: parse_counts(fields),
        sub_class: explicit.or_else(|| Some(bare.iter().find(|(name, _)| text.contains(name))?.1)),
        is_sealed: fields.get_number(&["orch_done"]).map(|done: u8| done > 0),
        task: fields.get_task_id(&["stuck_task_id"]),
        core: fields.get_number(&["stuck_core"]),
    }
}

pub(super) fn parse_task(statement: &Statement, fields: &Fields) -> Option<TaskLine> {
    let markers = statement.markers;
    let is_legacy = !markers.is_disjoint(Marker::LegacyReady | Marker::LegacyWait);
    let state = match fields.get_text("state") {
        _ if markers.contains(Marker::LegacyReady) => Some(TaskState::Ready),
        _ if markers.contains(Marker::LegacyWait) => Some(TaskState::Wait),
        Some(state) if state.starts_with("RUNNING") => Some(TaskState::Running),
        Some(state) if state.starts_with("READY") => Some(TaskState::Ready),
        Some(state) if state.starts_with("WAIT") => Some(TaskState::Wait),
        _ if fields.has_key("running_on") => Some(TaskState::Running),
        _ if fields.has_key("missing_deps") => Some(TaskState::Wait),
        _ => None,
    };
    // Other programs have tasks and states too.
    let is_from_runtime = is_legacy
        || fields.has_key("task_id") && fields.has_key("ring")
        || markers.contains(Marker::Task)
            && (markers.contains(Marker::StallPrefix)
                || fields.has_key("task_id")
                || fields.has_key("ring"))
        || ["fanin_refcount", "fanin_met", "kernels", "running_on"]
            .iter()
            .any(|key| fields.has_key(key));
    if !is_from_runtime || state.is_none() && !markers.contains(Marker::Task) {
        return None;
    }
    let impossible_fan_in = find_impossible_fan_in(fields);
    let mut task = TaskLine {
        id: fields.get_task_id(&["task_id", "slot"]),
        ring: fields.get_number(&["ring"]),
        state,
        is_legacy,
        producers: parse_producers(fields).filter(|_| impossible_fan_in.is_none()),
        impossible_fan_in,
        missing: fields.get_number(&["missing_deps"]),
        kernels: fields.get_text("kernels").and_then(parse_kernels),
        owner: fields.get_number(&["owner_thread"]),
        name: fields.get_text("name").and_then(parse_name),
        ..TaskLine::default()
    };
    let mut is_pending = false;
    for &(key, value) in fields.as_slice() {
        match key {
            "pending_on" => is_pending = true,
            "core" if is_pending => task.pending_cores.extend(parse_number::<u32>(value)),
            "core" => {
                let Some(core) = parse_number::<u32>(value) else { continue };
                let label = value.trim_start_matches(|next: char| next.is_ascii_digit()).get(..4);
                let has_label = |kind| label.is_some_and(|label| label.eq_ignore_ascii_case(kind));
                task.cores.push(core);
                task.core_kinds.extend(
                    (has_label("(aic") || has_label("(aiv")).then(|| (core, has_label("(aic"))),
                );
            }
            _ => {}
        }
    }
    Some(task)
}

/// Returns a fan-in count that is negative or at least 2^31. A run has fewer live edges than that.
fn find_impossible_fan_in(fields: &Fields) -> Option<i128> {
    let ratios = ["fanin_met", "fanin_refcount"].map(|key| fields.get_ratio::<i128>(key));
    let counts = ratios.into_iter().flat_map(|(met, total)| [met, total]);
    let counts = counts.chain(["refcount", "fanin"].map(|key| fields.get_number(&[key])));
    counts.flatten().find(|count| !(0..=i128::from(i32::MAX)).contains(count))
}

/// Parses the complete and total producer counts, excluding the task's self-reference.
fn parse_producers(fields: &Fields) -> Option<(u32, u32)> {
    if let (Some(met), Some(total)) = fields.get_ratio("fanin_met") {
        return Some((met, total));
    }
    let (met, total) = fields.get_ratio::<u32>("fanin_refcount");
    let (met, total) =
        (met.or(fields.get_number(&["refcount"]))?, total.or(fields.get_number(&["fanin"]))?);
    Some((met.saturating_sub(1), total.checked_sub(1)?))
}

fn parse_kernels(list: &str) -> Option<[i32; 3]> {
    let mut ids = list.split(':').skip(1).map(parse_number);
    Some([ids.next()??, ids.next()??, ids.next()??])
}

/// Parses each core of a CLUSTER or legacy `cluster[i]` line as its position, id and state.
pub(super) fn parse_cluster(fields: &Fields) -> Vec<(CorePosition, u32, CoreLine)> {
    let position = |key| CorePosition::ALL.into_iter().find(|position| position.as_str() == key);
    let starts = fields.as_slice().iter().filter_map(|&(key, value)| Some((position(key)?, value)));
    let core = |(position, value): (CorePosition, &str)| {
        let id = parse_number(value.strip_prefix("core").unwrap_or(value))?;
        let inside = value[..value.floor_char_boundary(CORE_BYTES_MAX)].split_once('(')?.1;
        let inside = inside.split_once(')').map_or(inside, |(inside, _)| inside);
        let core = match inside.get(..4)? {
            "idle" => CoreLine::default(),
            "busy" => parse_busy_core(inside),
            _ => return None,
        };
        Some((position, id, core))
    };
    starts.filter_map(core).collect()
}

/// Parses each `coreN(busy ...)` in `text`.
pub(super) fn parse_busy_cores(text: &str) -> impl Iterator<Item = (u32, CoreLine)> {
    let parts = text.split("(busy");
    parts.clone().zip(parts.skip(1)).filter_map(|(before, inside)| {
        let id = before.rsplit_once("core")?.1.trim_start_matches('=').trim().parse().ok()?;
        Some((id, parse_busy_core(inside.split_once(')').map_or(inside, |(inside, _)| inside))))
    })
}

fn parse_busy_core(text: &str) -> CoreLine {
    let fields = Fields::parse(text);
    let cond = fields.get_text("cond_reg_state").and_then(|state| match state.get(..3)? {
        "ack" => Some(Cond::Ack),
        "fin" => Some(Cond::Fin),
        _ => None,
    });
    let tokens = || {
        let pending: i64 = fields.get_number(&["pending_tok"])?;
        let (cond, running) =
            (fields.get_number(&["cond_tok"])?, fields.get_number(&["running_tok"])?);
        Some(Tokens { cond, running, pending: pending.try_into().ok() })
    };
    CoreLine {
        is_busy: true,
        task: fields.get_task_id(&["task"]),
        kernel: fields.get_number(&["kernel"]),
        cond,
        has_anomaly_flag: text.contains("ANOMALY"),
        tokens: tokens(),
    }
}

/// Parses a legacy `core=` or `Core N [AIV, BUSY]` line. Ignores `exec_id`, which is a token.
pub(super) fn parse_legacy_core(statement: &Statement, fields: &Fields) -> Option<(u32, CoreLine)> {
    let id = if statement.markers.contains(Marker::ExecutorCore) {
        parse_number_after(&statement.text, "Core ")?
    } else {
        fields
            .get_number(&["core"])
            .filter(|_| fields.has_key("cond") || fields.has_key("status"))?
    };
    let cond =
        fields.get_number(&["state"]).map(|bit: u8| if bit == 0 { Cond::Ack } else { Cond::Fin });
    let task = fields.get_task_id(&["task_id", "payload_task"]);
    let kernel = fields.get_number(&["kernel", "kernel_id", "func_id"]);
    Some((id, CoreLine { is_busy: true, task, kernel, cond, ..CoreLine::default() }))
}

pub(super) fn parse_dispatch(line: u64, text: &str) -> Option<DispatchRecord> {
    let text = find_text_after(text, DISPATCH)?;
    Some(DispatchRecord {
        line,
        task: fields::parse_task_id(find_text_after(text, "task ")?)?,
        core: parse_number_after(text, "core_id=").or_else(|| parse_number_after(text, "core ")),
        is_pending: text.starts_with("ed pending"),
    })
}
