//! Groups the statements of one state dump into a round. Idle iteration counts are per thread and
//! reset on progress, so they cannot delimit rounds: a round ends where a value is repeated.

use std::collections::BTreeMap;

use enumset::EnumSet;
use twinslot_trace::CorePosition::Aic;
use twinslot_trace::{Cond, TaskState};

use super::dump;
use super::fields::{Fields, parse_number_after};
use super::markers::Marker;
use super::statement::Statement;
use crate::run::Indicator::*;
use crate::run::{CoreLine, Indicator, Round, Run, TaskCounts, TaskLine, values_differ};

/// The core count of the largest machine.
const TASKS_MAX: usize = 3 * 4_096;
const EXCERPTS_MAX: usize = 16;

/// The values that one statement adds to a round.
#[derive(Default)]
pub(super) struct RoundEntry {
    pub counts: TaskCounts,
    pub task: Option<TaskLine>,
    pub cores: Vec<(u32, CoreLine)>,
    pub indicators: EnumSet<Indicator>,
    /// Whether the statement is the header that starts a legacy block.
    pub is_header: bool,
    /// Whether it is a legacy cluster line, which repeats cores that have their own lines.
    pub is_legacy_cluster: bool,
    pub thread: Option<u32>,
    pub idle_iterations: Option<u64>,
    pub cluster: Option<u32>,
    pub cluster_count: Option<u32>,
}

impl RoundEntry {
    /// Returns `None` if `statement` is not part of a round.
    pub fn parse(statement: &Statement, fields: &Fields) -> Option<Self> {
        let Statement { text, markers, .. } = statement;
        let mut entry = Self {
            task: dump::parse_task(statement, fields)
                .filter(|_| markers.is_disjoint(Marker::Fork | Marker::PoolBlock)),
            is_header: markers.contains(Marker::LegacyHeader),
            is_legacy_cluster: markers.contains(Marker::LegacyCluster),
            thread: fields.get_number(&["thread"]),
            idle_iterations: fields.get_number(&["idle_iterations"]),
            cluster: fields.get_number(&["cluster_id"]),
            ..Self::default()
        };
        let is_scan = fields.as_slice().iter().any(|(key, _)| {
            matches!(
                *key,
                "scan_ready" | "scan_waiting" | "scan_running" | "stuck_ready" | "stuck_waiting"
            )
        });
        if is_scan || !markers.is_disjoint(Marker::Summary | Marker::LegacyHeader) {
            entry.counts = dump::parse_counts(fields);
        }
        if entry.task.is_none() {
            entry.parse_cores(statement, fields);
        }
        let mut indicate =
            |indicator, condition| entry.indicators.extend(Some(indicator).filter(|_| condition));
        let is_positive = |key| fields.get_number::<u32>(&[key]) > Some(0);
        indicate(
            LegacyScan,
            markers.contains(Marker::LegacyReady) || fields.has_key("stuck_ready"),
        );
        indicate(BusyCores, is_positive("running_cores"));
        if markers.contains(Marker::ExecutorSummary) && text.contains("anomaly") {
            indicate(BusyCores, parse_number_after::<u32>(text, "Summary:") > Some(0));
        }
        if markers.contains(Marker::ExecutorQueues) {
            indicate(QueuedTasks, is_positive("AIC") || is_positive("AIV"));
        }
        // A core whose id is missing from the line still counts as busy.
        indicate(BusyCores, entry.cores.is_empty() && fields.has_key("cond_reg_state"));
        let is_empty = entry.counts.is_empty() && entry.task.is_none() && entry.cores.is_empty();
        (entry.is_header || !is_empty || !entry.indicators.is_empty()).then_some(entry)
    }

    fn parse_cores(&mut self, statement: &Statement, fields: &Fields) {
        let cores = dump::parse_cluster(fields);
        let matrix = cores.iter().find(|(position, ..)| *position == Aic).map(|&(_, id, _)| id);
        self.cluster = self.cluster.or(matrix);
        let vector = cores.iter().find(|(position, ..)| *position != Aic);
        self.cluster_count = vector.zip(self.cluster).and_then(|(&(position, id, _), cluster)| {
            id.checked_sub(position.index() as u32 - 1)?.checked_sub(cluster.checked_mul(2)?)
        });
        self.cores = cores.into_iter().map(|(_, id, core)| (id, core)).collect();
        self.cores.extend(dump::parse_legacy_core(statement, fields));
        let register_count =
            fields.as_slice().iter().filter(|(key, _)| *key == "cond_reg_state").count();
        if register_count > self.cores.iter().filter(|(_, core)| core.is_busy).count() {
            self.cores.extend(dump::parse_busy_cores(&statement.text));
        }
    }
}

/// A round that is still being parsed.
#[derive(Default)]
pub(super) struct RoundBuilder {
    pub round: Round,
    indicators: EnumSet<Indicator>,
    /// The idle iteration count of its TASK and SUMMARY lines, or else of its first line.
    pub idle_iterations: Option<u64>,
    has_scan: bool,
    /// The idle iteration count on each core's line.
    idle_counts: BTreeMap<u32, u64>,
    /// Each cluster, with the scheduler that printed it and the number of clusters that it implies.
    clusters: Vec<(u32, Option<u32>, Option<u32>)>,
}

impl RoundBuilder {
    pub fn is_ended_by(&self, entry: &RoundEntry) -> bool {
        let Round { counts, tasks, cores, .. } = &self.round;
        let mut count_pairs = counts.list_named().into_iter().zip(entry.counts.list_named());
        // A legacy scan lists a reused slot twice, so a task may repeat before the counts.
        let is_listed_again = |task: &TaskLine| {
            task.id.is_some()
                && !task.is_legacy
                && !counts.is_empty()
                && tasks.iter().any(|old| old.id == task.id)
        };
        let is_scan = entry.task.is_some() || !entry.counts.is_empty();
        entry.is_header
            || count_pairs.any(|((_, old), (_, new))| old.is_some() && new.is_some())
            || is_scan
                && self.has_scan
                && values_differ(self.idle_iterations, entry.idle_iterations)
            || entry.task.as_ref().is_some_and(is_listed_again)
            || !entry.is_legacy_cluster && entry.cores.iter().any(|(id, _)| cores.contains_key(id))
    }

    pub fn add_entry(&mut self, entry: RoundEntry, statement: &Statement) {
        let round = &mut self.round;
        let is_scan = entry.task.is_some() || !entry.counts.is_empty();
        if is_scan || self.idle_iterations.is_none() {
            self.idle_iterations = entry.idle_iterations.or(self.idle_iterations);
        }
        self.has_scan |= is_scan;
        self.indicators |= entry.indicators;
        let lacks_ack = |(_, core): &(u32, CoreLine)| core.is_busy && core.cond != Some(Cond::Ack);
        let is_first_in_state = |task: &TaskLine| {
            task.state != Some(TaskState::Running)
                && round.tasks.iter().take(64).all(|old| old.state != task.state)
        };
        let excerpt_limit = if !entry.counts.is_empty() || entry.cores.iter().any(lacks_ack) {
            2 * EXCERPTS_MAX
        } else if entry.task.as_ref().is_some_and(is_first_in_state) {
            EXCERPTS_MAX
        } else if entry.cores.is_empty() || entry.cores.iter().any(|(_, core)| core.is_busy) {
            EXCERPTS_MAX / 2
        } else {
            usize::from(round.excerpts.is_empty())
        };
        if round.excerpts.len() < excerpt_limit {
            round.excerpts.push(statement.to_excerpt());
        }
        round.counts = round.counts.or(entry.counts);
        let is_new = |task: &TaskLine| {
            task.id.is_none() || !round.tasks.iter().rev().take(64).any(|old| old == task)
        };
        let task = entry.task.filter(|task| round.tasks.len() < TASKS_MAX && is_new(task));
        round.tasks.extend(task);
        if round.cores.len() < TASKS_MAX {
            let cluster = entry.cluster.filter(|_| self.clusters.len() < TASKS_MAX);
            self.clusters.extend(cluster.map(|id| (id, entry.thread, entry.cluster_count)));
            for (id, core) in entry.cores {
                round.cores.entry(id).or_insert(core);
                self.idle_counts.extend(entry.idle_iterations.map(|idle_count| (id, idle_count)));
            }
        }
    }

    /// Merges the round into the state and history of `run`.
    pub fn merge_into(self, run: &mut Run) {
        let (new, state, history) = (self.round, &mut run.state, &mut run.history);
        for (&id, core) in &new.cores {
            let old = state.cores.get(&id).filter(|old| old.is_busy);
            let idle_count = self.idle_counts.get(&id);
            // An equal line with an equal idle count may be a duplicate of the same sample.
            if old == Some(core)
                && idle_count.is_some()
                && idle_count == history.idle_counts.get(&id)
            {
                continue;
            }
            history.idle_counts.remove(&id);
            history.unchanged_cores.remove(&id);
            history.changed_cores.remove(&id);
            match old {
                Some(old) if old == core => history.unchanged_cores.insert(id),
                Some(_) => history.changed_cores.insert(id),
                None => false,
            };
        }
        if values_differ(state.counts.completed, new.counts.completed) {
            (*state, history.stable_round_count) = (Round::default(), 0);
            run.indicators -= BusyCores | QueuedTasks;
        }
        history.round_count += u64::from(self.has_scan || history.round_count == 0);
        history.stable_round_count += u64::from(new.counts.completed.is_some());
        history.first_completed = history.first_completed.or(new.counts.completed);
        history.is_stale = false;
        state.counts = new.counts.or(state.counts);
        if !new.tasks.is_empty() {
            state.tasks = new.tasks;
        }
        if self.has_scan || state.excerpts.len() >= 2 * EXCERPTS_MAX {
            state.excerpts.clear();
        }
        state.excerpts.extend(new.excerpts);
        if state.cores.len() < 2 * TASKS_MAX {
            state.cores.extend(new.cores);
            history.idle_counts.extend(self.idle_counts);
        }
        run.indicators |= self.indicators | Stalled;
        for (cluster, thread, cluster_count) in
            self.clusters.into_iter().filter(|&(id, ..)| (id as usize) < TASKS_MAX)
        {
            run.owners.extend(thread.map(|thread| (cluster, thread)));
            run.cluster_counts
                .extend(cluster_count.filter(|&count| count > 0 && run.cluster_counts.len() < 4));
        }
    }
}
