//! A snapshot of a stalled machine, and its formatting as a stall report.

use std::fmt::{self, Write};

use strum::Display;

use crate::event::Cond;
use crate::ids::{CoreId, SchedulerId, TaskId, Token};
use crate::topology::{CoreLocation, CorePosition, Topology};

/// A snapshot of a machine that is making no progress.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stall {
    /// The number of clusters.
    pub clusters: u32,
    /// The number of schedulers. Cluster c belongs to scheduler `c % schedulers`.
    pub schedulers: u32,
    /// The number of completed tasks, including the nodes of Definitions.
    pub completed: u64,
    /// Whether the graph is sealed.
    pub sealed: bool,
    /// Every submitted, incomplete task, sorted by id.
    pub tasks: Vec<StalledTask>,
    /// Every core with a task in its running slot, sorted by id.
    pub cores: Vec<BusyCore>,
}

/// An incomplete task in a [`Stall`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StalledTask {
    /// The task's id.
    pub id: TaskId,
    /// The number of producers that it was submitted with, including duplicates.
    pub producers: u32,
    /// The number of those producers that are incomplete.
    pub missing: u32,
    /// The kernel ids for aic, aiv0 and aiv1, or -1 where unused. If only the shape is known, each
    /// part has id 0, and a single vector part is aiv0.
    pub kernels: [i32; 3],
    /// The task's name in a graph file, if it has one.
    pub name: Option<String>,
}

/// A busy core's dispatch slots and `COND` register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BusyCore {
    /// The core's id.
    pub id: CoreId,
    /// The contents of the running slot.
    pub running: (TaskId, Token),
    /// The contents of the pending slot.
    pub pending: Option<(TaskId, Token)>,
    /// The last value that the core wrote to `COND`, or `None` before its first ack.
    pub cond: Option<(Token, Cond)>,
}

/// The state of an incomplete task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum TaskState {
    /// The task is in a core's running slot.
    Running,
    /// The task is in no running slot, and its producers have completed.
    Ready,
    /// A producer is incomplete.
    Wait,
}

/// The value of `COND` before a core's first ack.
const INITIAL_COND: (Token, Cond) = (Token(0x7FFF_FFFF), Cond::Fin);

impl BusyCore {
    /// Returns whether `COND` holds the fin of a token that is still in a slot, so a poll is
    /// overdue. A stale fin on a core that has not yet acked is normal.
    fn is_anomalous(&self) -> bool {
        let is_finished = |(_, token)| self.cond == Some((token, Cond::Fin));
        is_finished(self.running) || self.pending.is_some_and(is_finished)
    }

    /// Returns the task that the core has acked and not finished.
    pub fn find_executing_task(&self) -> Option<TaskId> {
        let mut slots = [self.running].into_iter().chain(self.pending);
        slots.find(|&(_, token)| self.cond == Some((token, Cond::Ack))).map(|(task, _)| task)
    }
}

impl Stall {
    /// The number of idle iterations between two rounds of a stall report.
    pub const ITERATIONS_PER_ROUND: u64 = 400_000;
    /// The number of idle iterations at which a deadlocked run is reported as failed.
    pub const ITERATIONS_TO_TIMEOUT: u64 = 800_000;
    /// The maximum number of `TASK` lines for each state. Tasks on cores are always printed; the
    /// others are unbounded in number, so only the oldest are.
    const TASK_LINE_LIMITS: [(TaskState, usize); 3] =
        [(TaskState::Running, usize::MAX), (TaskState::Ready, 8), (TaskState::Wait, 4)];

    /// Returns the number of submitted tasks.
    pub fn total(&self) -> u64 {
        self.completed + self.tasks.len() as u64
    }

    /// Returns the state of `task`.
    pub fn state(&self, task: &StalledTask) -> TaskState {
        match task.missing {
            _ if self.list_running_cores(task.id).next().is_some() => TaskState::Running,
            0 => TaskState::Ready,
            _ => TaskState::Wait,
        }
    }

    /// Returns the tasks that are in `state`.
    pub fn tasks_in(&self, state: TaskState) -> impl Iterator<Item = &StalledTask> {
        self.tasks.iter().filter(move |task| self.state(task) == state)
    }

    /// Returns the task and core most likely to cause the stall: a core that is executing a kernel,
    /// or else any busy core.
    pub fn stuck(&self) -> Option<(TaskId, CoreId)> {
        let executing =
            self.cores.iter().filter_map(|core| Some((core.find_executing_task()?, core.id)));
        executing.min().or_else(|| self.cores.iter().map(|core| (core.running.0, core.id)).min())
    }

    /// Formats one round of the report: `TASK` lines, `SUMMARY`, and each owner's `CLUSTER` lines.
    pub fn round(&self, idle_iterations: u64) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            let prefix = |thread| format_prefix(thread, idle_iterations);
            for (state, max_count) in Self::TASK_LINE_LIMITS {
                for (index, task) in self.tasks_in(state).enumerate() {
                    if index < max_count || self.list_pending_cores(task.id).next().is_some() {
                        writeln!(f, "{} {}", prefix(0), self.format_task_line(task))?;
                    }
                }
            }
            let [running, ready, waiting] = self.counts();
            writeln!(
                f,
                "{} SUMMARY completed={completed}/{} last_progress_iteration={completed} \
                 scan_ready={ready} scan_waiting={waiting} scan_running={running}",
                prefix(0),
                self.total(),
                completed = self.completed,
            )?;
            for thread in 0..self.schedulers {
                for cluster in self.topology().list_owned_clusters(SchedulerId(thread)) {
                    writeln!(f, "{} {}", prefix(thread), self.format_cluster_line(cluster))?;
                }
            }
            Ok(())
        })
    }

    /// Formats the `TIMEOUT_EXIT` line, which follows a run's last round.
    pub fn timeout_exit(&self, idle_iterations: u64) -> String {
        let [running, ready, waiting] = self.counts();
        let sub_class = match (running, ready, waiting) {
            (1.., _, _) => "S1:running-stalled",
            (_, 1.., _) => "S3:ready-but-all-idle",
            (_, _, 1..) => "S4:dependency-deadlock",
            _ if !self.sealed => "S5:orchestrator-starvation",
            _ => "unknown:accounting/corruption",
        };
        let (task, core) =
            self.stuck().map_or((-1, -1), |(task, core)| (task.0 as i64, i64::from(core.0)));
        format!(
            "{} TIMEOUT_EXIT after_idle_iterations={idle_iterations} sub_class={sub_class} \
             completed={}/{} running={running} ready={ready} waiting={waiting} orch_done={} \
             stuck_task_id={task} stuck_core={core}\n",
            format_prefix(0, idle_iterations),
            self.completed,
            self.total(),
            u8::from(self.sealed),
        )
    }

    /// Returns the numbering of the machine's cores and their assignment to schedulers.
    pub fn topology(&self) -> Topology {
        Topology { cluster_count: self.clusters, scheduler_count: self.schedulers }
    }

    /// Returns the scheduler that owns `core`.
    pub fn owner(&self, core: CoreId) -> SchedulerId {
        self.topology().get_core_owner(core)
    }

    /// Returns the numbers of running, ready and waiting tasks.
    pub fn counts(&self) -> [usize; 3] {
        Self::TASK_LINE_LIMITS.map(|(state, _)| self.tasks_in(state).count())
    }

    fn list_running_cores(&self, task: TaskId) -> impl Iterator<Item = CoreId> {
        self.cores.iter().filter(move |core| core.running.0 == task).map(|core| core.id)
    }

    fn list_pending_cores(&self, task: TaskId) -> impl Iterator<Item = CoreId> {
        let is_pending = move |core: &&BusyCore| {
            core.pending.is_some_and(|(pending_task, _)| pending_task == task)
        };
        self.cores.iter().filter(is_pending).map(|core| core.id)
    }

    /// Returns the position of the kernel of `task` that `core` runs. A task's only vector kernel
    /// may run on either vector core.
    fn find_kernel_position(&self, core: CoreId, task: &StalledTask) -> CorePosition {
        let position = CoreLocation::from_core_unbounded(core, self.clusters).position;
        match (position, task.kernels[position.index()]) {
            (CorePosition::Aiv0, ..0) => CorePosition::Aiv1,
            (CorePosition::Aiv1, ..0) => CorePosition::Aiv0,
            _ => position,
        }
    }

    fn format_task_line(&self, task: &StalledTask) -> String {
        let &StalledTask { id, producers, missing, kernels: [aic, aiv0, aiv1], .. } = task;
        // `fanin_refcount` counts the task itself as well as its producers.
        let total = u64::from(producers) + 1;
        let mut line = format!(
            "TASK ring={} task_id={} state={:<7} fanin_refcount={}/{total} \
             kernels=[aic:{aic} aiv0:{aiv0} aiv1:{aiv1}]",
            id.0 >> 32 & 0xFF,
            id.0 as i64,
            self.state(task),
            total.saturating_sub(missing.into()),
        );
        let slots: [(_, Vec<_>); 2] = [
            ("running_on", self.list_running_cores(id).collect()),
            ("pending_on", self.list_pending_cores(id).collect()),
        ];
        for (key, cores) in slots {
            let Some(&first) = cores.first() else { continue };
            let owner = self.owner(first).0;
            let format_core = |&core: &CoreId| {
                format!("core={}({})", core.0, self.find_kernel_position(core, task))
            };
            let cores = cores.iter().map(format_core).collect::<Vec<_>>().join(" ");
            _ = write!(line, " {key}=[owner_thread={owner} cores=[{cores}]]");
        }
        if missing > 0 {
            _ = write!(line, " missing_deps={missing}");
        }
        if let Some(name) = &task.name {
            _ = write!(line, " name={name:?}");
        }
        line
    }

    fn format_cluster_line(&self, cluster: u32) -> String {
        let ids = self.topology().list_cluster_cores(cluster);
        let mut line = format!("CLUSTER cluster_id={cluster}");
        for (position, CoreId(id)) in CorePosition::ALL.into_iter().zip(ids) {
            let core = self.cores.iter().find(|core| core.id.0 == id);
            let state = core.map_or_else(|| "idle".into(), |core| self.format_busy_core(core));
            _ = write!(line, " {position}=core{id}({state})");
        }
        line
    }

    fn format_busy_core(&self, core: &BusyCore) -> String {
        let (id, running) = core.running;
        let task = self.tasks.iter().find(|task| task.id == id);
        let kernel =
            task.map_or(-1, |task| task.kernels[self.find_kernel_position(core.id, task).index()]);
        let (token, cond) = core.cond.unwrap_or(INITIAL_COND);
        let mut text = format!("busy kernel={kernel} task={} cond_reg_state={cond}", id.0 as i64);
        if cond == Cond::Fin {
            let anomaly = if core.is_anomalous() { " ANOMALY" } else { "" };
            let pending = core.pending.map_or(-1, |(_, token)| i64::from(token.0));
            _ = write!(
                text,
                "{anomaly} cond_tok={} running_tok={} pending_tok={pending}",
                token.0, running.0
            );
        }
        text
    }
}

fn format_prefix(thread: u32, idle_iterations: u64) -> String {
    format!("[STALL thread={thread} idle_iterations={idle_iterations}]")
}
