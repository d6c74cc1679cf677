//! Converts a [`Stall`] to the [`Run`] that its printed report describes, without parsing.

use twinslot_trace::{BusyCore, Cond, CoreId, SchedulerId, Stall, StalledTask, TaskId, TaskState};

use super::rounds::{RoundBuilder, RoundEntry};
use super::statement::Statement;
use crate::run::{CoreLine, Indicator, Run, TaskCounts, TaskLine, TimeoutSummary, Tokens};

/// The idle iteration counts of the two rounds of a report. The timeout follows the second.
const ROUNDS: [u64; 2] = [Stall::ITERATIONS_PER_ROUND, Stall::ITERATIONS_TO_TIMEOUT];

/// Returns the lines that a stalled machine prints until it times out: two rounds, and the timeout.
pub fn format_stall_report(stall: &Stall) -> String {
    let [first, last] = ROUNDS;
    format!("{}{}{}", stall.round(first), stall.round(last), stall.timeout_exit(last))
}

/// The report on the result equals the report on the parsed output of [`format_stall_report`]. That
/// text is used only for the excerpts.
impl From<&Stall> for Run {
    fn from(stall: &Stall) -> Self {
        let text = format_stall_report(stall);
        let mut statements = (1..).zip(text.lines()).map(|(line, text)| Statement {
            text: text.into(),
            line,
            last_line: line,
            ..Statement::default()
        });
        let [running, ready, waiting] = stall.counts().map(|count| Some(count as u64));
        let (completed, total) = (Some(stall.completed), Some(stall.total()));
        let counts = TaskCounts { completed, total, running, ready, waiting };
        let mut run = Self::default();
        for idle_iterations in ROUNDS.map(Some) {
            let mut round = RoundBuilder::default();
            for (entry, statement) in list_entries(stall, counts).zip(&mut statements) {
                round.add_entry(RoundEntry { idle_iterations, ..entry }, &statement);
            }
            round.merge_into(&mut run);
        }
        let (task, core) = stall.stuck().map(|(task, core)| (task.0, core.0)).unzip();
        let sub_classes = [(running, 1), (ready, 3), (waiting, 4)];
        let sub_class = sub_classes.into_iter().find(|&(count, _)| count > Some(0));
        let sub_class = sub_class.map(|(_, digit)| digit).or((!stall.sealed).then_some(5));
        run.timeout =
            TimeoutSummary { counts, sub_class, is_sealed: Some(stall.sealed), task, core };
        run.indicators |= Indicator::TimedOut | Indicator::CountedTimeout;
        run.excerpts.extend(statements.map(|timeout| timeout.to_excerpt()));
        run
    }
}

/// Returns one entry for each line of [`Stall::round`], in the same order and with its task limits.
fn list_entries(stall: &Stall, counts: TaskCounts) -> impl Iterator<Item = RoundEntry> {
    let limits = [(TaskState::Running, usize::MAX), (TaskState::Ready, 8), (TaskState::Wait, 4)];
    let tasks = limits.into_iter().flat_map(move |(state, max_count)| {
        let lines = stall.tasks_in(state).map(|task| convert_task(stall, task)).enumerate();
        lines.filter(move |(index, line)| *index < max_count || !line.pending_cores.is_empty())
    });
    let tasks = tasks.map(|(_, line)| RoundEntry { task: Some(line), ..RoundEntry::default() });
    let topology = stall.topology();
    let convert_cluster = move |cluster| {
        let cores = topology.list_cluster_cores(cluster).map(|id| {
            let core = stall.cores.iter().find(|core| core.id == id);
            (id.0, core.map(convert_core).unwrap_or_default())
        });
        RoundEntry {
            cores: cores.into(),
            thread: Some(topology.get_cluster_owner(cluster).0),
            cluster: Some(cluster),
            cluster_count: Some(stall.clusters),
            ..RoundEntry::default()
        }
    };
    let clusters =
        (0..stall.schedulers).flat_map(move |id| topology.list_owned_clusters(SchedulerId(id)));
    tasks
        .chain([RoundEntry { counts, ..RoundEntry::default() }])
        .chain(clusters.map(convert_cluster))
}

fn convert_task(stall: &Stall, task: &StalledTask) -> TaskLine {
    let list_cores = |get_slot: fn(&BusyCore) -> Option<TaskId>| -> Vec<_> {
        let cores = stall.cores.iter().filter(|core| get_slot(core) == Some(task.id));
        cores.map(|core| core.id.0).collect()
    };
    let cores = list_cores(|core| Some(core.running.0));
    let pending_cores = list_cores(|core| Some(core.pending?.0));
    TaskLine {
        id: Some(task.id.0),
        state: Some(stall.state(task)),
        producers: Some((task.producers.saturating_sub(task.missing), task.producers)),
        missing: Some(task.missing).filter(|&count| count > 0),
        kernels: Some(task.kernels),
        owner: cores.first().or(pending_cores.first()).map(|&core| stall.owner(CoreId(core)).0),
        name: task.name.clone(),
        cores,
        pending_cores,
        ..TaskLine::default()
    }
}

/// Omits the kernel id, which the line of the core's task has.
fn convert_core(core: &BusyCore) -> CoreLine {
    let (cond, tokens) = Tokens::from_core(core);
    let line = CoreLine {
        is_busy: true,
        task: Some(core.running.0.0),
        cond: Some(cond),
        tokens: (cond == Cond::Fin).then_some(tokens),
        ..CoreLine::default()
    };
    CoreLine { has_anomaly_flag: line.shows_uncollected_fin(), ..line }
}
