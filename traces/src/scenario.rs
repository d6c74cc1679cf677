//! Scenarios: all inputs of a run except its schedule.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};
use twinslot_types::{CoreId, InvalidMachine, Machine, SchedulerId, Token, Work, is_default};

/// A machine, the tasks submitted to it, and the external faults that may occur.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    /// The machine's configuration.
    pub machine: Machine,
    /// The tasks, in submission order.
    pub tasks: Vec<Task>,
    /// The faults that may occur outside the scheduler.
    #[serde(rename = "world", default, skip_serializing_if = "is_default")]
    pub external_faults: ExternalFaults,
    /// The tokens that are dispatched only to an idle core. The protocol leaves use of the pending
    /// slot to the scheduler; this list fixes that choice.
    #[serde(rename = "unhurried_tokens", default, skip_serializing_if = "is_default")]
    pub idle_only_tokens: Vec<Token>,
    /// Whether each agent parks as soon as it is idle, so that a lost wakeup causes a hang.
    #[serde(rename = "sleeps", default, skip_serializing_if = "is_default")]
    pub parks_when_idle: bool,
    /// The number of threads over which the schedulers, each with its cores, are distributed. If
    /// `None`, every agent has its own thread.
    #[serde(rename = "threads", default, skip_serializing_if = "is_default")]
    pub thread_count: Option<NonZeroU32>,
    /// The number of steps that make progress, after which a scheduler accepts no new work until it
    /// has been idle. A driver quiesces a scheduler before it leaves the run to another thread.
    #[serde(rename = "winds_down_after", default, skip_serializing_if = "is_default")]
    pub quiesces_after: Option<u32>,
    /// An unbounded sequence of tasks, which only the model can explore.
    #[serde(rename = "endless", default, skip_serializing_if = "is_default")]
    pub unbounded_workload: Option<UnboundedWorkload>,
}

/// An unbounded sequence of single-core tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum UnboundedWorkload {
    /// All tasks run on one core, and replace the scenario's `tasks`.
    Handshake,
    /// The tasks run on any core, concurrently with the scenario's first task, which is sync-start.
    Stream,
}

/// A task, or a submission of a Definition.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Task {
    /// The indices of the task's producers, all lower than its own.
    #[serde(skip_serializing_if = "is_default")]
    pub deps: Vec<u32>,
    /// The task's resource requirements.
    #[serde(skip_serializing_if = "is_default")]
    pub work: Work,
    /// If not empty, the task submits a Definition with these nodes, and has no work or kernel of
    /// its own. A node's `deps` are indices into this list, and it has no nodes or scope.
    #[serde(skip_serializing_if = "is_default")]
    pub nodes: Vec<Task>,
    /// The behavior of the task's kernel.
    #[serde(skip_serializing_if = "is_default")]
    pub kernel: KernelBehavior,
    /// The kernel's duration in the simulator, in memory operations.
    #[serde(rename = "time", skip_serializing_if = "is_default")]
    pub duration: u32,
    /// The number of scopes that enclose the task.
    #[serde(rename = "depth", skip_serializing_if = "is_default")]
    pub scope_depth: u8,
    /// Whether the task's innermost scope is new, even if the previous task has the same depth.
    #[serde(skip_serializing_if = "is_default")]
    pub new_scope: bool,
}

impl Task {
    fn validate(&self, task: u32) -> Result<(), InvalidScenario> {
        match self.deps.iter().find(|&&producer| producer >= task) {
            Some(&producer) => Err(InvalidScenario::LateProducer { task, producer }),
            None if (1..=Work::BLOCKS_MAX).contains(&self.work.blocks) => Ok(()),
            None => Err(InvalidScenario::Malformed(task)),
        }
    }

    /// Returns the number of kernel executions of this task, excluding those of its nodes.
    fn count_parts(&self) -> u64 {
        let is_executed = self.nodes.is_empty() && self.work.predicate != Some(false);
        let used_kernels = self.work.kernel_ids().into_iter().filter(|&id| is_executed && id >= 0);
        used_kernels.count() as u64 * u64::from(self.work.blocks)
    }

    /// Returns the number of scopes that end, and the number that then begin, between a task at
    /// `previous_depth` and this task.
    pub fn count_scope_changes(&self, previous_depth: u8) -> (u8, u8) {
        let common_depth =
            previous_depth.min(self.scope_depth.saturating_sub(self.new_scope.into()));
        (previous_depth - common_depth, self.scope_depth - common_depth)
    }
}

/// The behavior of a test kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum KernelBehavior {
    /// Reads its producers' outputs, writes its own output, and returns.
    #[default]
    #[serde(rename = "ends")]
    Returns,
    /// Panics, which fails the run.
    Panics,
    /// Occupies its core indefinitely.
    #[serde(rename = "never-ends")]
    NeverReturns,
}

/// The faults that may occur outside the scheduler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExternalFaults {
    /// Whether the caller may cancel the run at any step.
    #[serde(skip_serializing_if = "is_default")]
    pub may_cancel: bool,
    /// The number of submitted tasks after which the orchestrator fails.
    #[serde(skip_serializing_if = "is_default")]
    pub orchestrator_fails_after: Option<u32>,
    /// A register write that never takes effect.
    #[serde(skip_serializing_if = "is_default")]
    pub lost_write: Option<LostWrite>,
    /// A scheduler that may halt permanently at any memory access, if the engine supports that.
    #[serde(skip_serializing_if = "is_default")]
    pub may_freeze: Option<SchedulerId>,
}

/// A register write that never takes effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LostWrite {
    /// The core that owns the register.
    pub core: CoreId,
    /// The write of the handshake that is lost.
    pub write: RegisterWrite,
    /// The token of the affected dispatch.
    pub token: Token,
}

/// The three register writes of one dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RegisterWrite {
    /// The token, to `DATA`.
    Data,
    /// The ack, to `COND`.
    Ack,
    /// The fin, to `COND`.
    Fin,
}

/// The reason that a scenario cannot be run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidScenario {
    /// A setting is out of range.
    #[error(transparent)]
    Machine(#[from] InvalidMachine),
    /// A task depends on itself or on a later one.
    #[error("task {task} depends on task {producer}, which is not submitted before it")]
    LateProducer {
        /// The index of the consumer.
        task: u32,
        /// The index in the consumer's `deps`.
        producer: u32,
    },
    /// The task at this index, or one of its nodes, exceeds a limit.
    #[error("task {0} has `blocks` outside its limit of 1 to {max}, or nested `nodes`", max = Work::BLOCKS_MAX)]
    Malformed(u32),
    /// [`UnboundedWorkload::Stream`] is set, but the first task is not a sync-start task.
    #[error("`endless` is `stream`, which needs a first task with a core and `sync_start`")]
    MissingSyncStart,
    /// The scenario exceeds a size limit.
    #[error("the scenario has {count} {unit}, over the limit of {limit}")]
    TooLarge {
        /// The actual count.
        count: u64,
        /// The quantity that is counted.
        unit: &'static str,
        /// The maximum count.
        limit: u64,
    },
}

/// The size of a simulated run of a scenario.
#[derive(Clone, Copy, Default)]
struct Size {
    task_count: u64,
    edge_count: u64,
    part_count: u64,
    /// An upper bound, which assumes that each part reads the output of every part of its
    /// producers.
    read_count: u64,
}

impl Size {
    /// Adds `tasks` to the counts. A task with no producer reads `inherited_input_count` outputs.
    /// Returns, for each task, the number of outputs that its consumers read.
    fn add_tasks(&mut self, tasks: &[Task], inherited_input_count: u64) -> Vec<u64> {
        let mut output_counts = Vec::with_capacity(tasks.len());
        for task in tasks {
            let producer_output_counts =
                task.deps.iter().map(|&producer| output_counts[producer as usize]);
            let mut input_count =
                producer_output_counts.reduce(u64::saturating_add).unwrap_or(inherited_input_count);
            input_count = self
                .add_tasks(&task.nodes, input_count)
                .into_iter()
                .fold(input_count, u64::saturating_add);
            // An output that is reachable by two paths is read once.
            input_count = input_count.min(self.part_count);
            let part_count = task.count_parts();
            self.task_count += 1;
            self.edge_count += task.deps.len() as u64;
            self.part_count += part_count;
            self.read_count =
                self.read_count.saturating_add(input_count.saturating_mul(part_count.max(1)));
            // A task that runs no kernel forwards its inputs.
            output_counts.push(if part_count == 0 { input_count } else { part_count });
        }
        output_counts
    }
}

impl Scenario {
    /// The maximum total of tasks, parts and edges. A simulated run records every access.
    pub const SIZE_MAX: u64 = 2_000_000;
    /// The maximum number of reads of producers' outputs by kernels.
    const READS_MAX: u64 = 50_000_000;
    /// The maximum number of schedulers and cores, each of which needs a stack.
    const AGENTS_MAX: u64 = 1_024;
    /// The maximum of tasks times agents, since each store carries a vector clock. About 5 GB.
    const CLOCK_ENTRIES_MAX: u64 = 32_000_000;

    /// Creates a scenario with one default task per element of `deps`, and no external faults.
    pub fn new(machine: Machine, deps: &[&[u32]]) -> Self {
        let tasks =
            deps.iter().map(|deps| Task { deps: deps.to_vec(), ..Task::default() }).collect();
        Self {
            machine,
            tasks,
            external_faults: ExternalFaults::default(),
            idle_only_tokens: Vec::new(),
            parks_when_idle: false,
            thread_count: None,
            quiesces_after: None,
            unbounded_workload: None,
        }
    }

    /// Sets [`ExternalFaults::may_cancel`].
    #[must_use]
    pub fn with_cancellation(mut self) -> Self {
        self.external_faults.may_cancel = true;
        self
    }

    /// Checks the machine and the graph.
    ///
    /// # Errors
    /// A setting or a task is invalid. The error identifies it.
    pub fn validate(&self) -> Result<(), InvalidScenario> {
        self.machine.validate()?;
        let is_sync_start = |task: &Task| task.work.sync_start && task.count_parts() > 0;
        if self.unbounded_workload == Some(UnboundedWorkload::Stream)
            && !self.tasks.first().is_some_and(is_sync_start)
        {
            return Err(InvalidScenario::MissingSyncStart);
        }
        for (task_index, task) in (0..).zip(&self.tasks) {
            task.validate(task_index)?;
            for (node_index, node) in (0..).zip(&task.nodes) {
                node.validate(node_index)?;
                if !node.nodes.is_empty() {
                    return Err(InvalidScenario::Malformed(task_index));
                }
            }
        }
        Ok(())
    }

    /// Checks that a simulated run of a valid scenario would take bounded time and memory.
    ///
    /// # Errors
    /// The scenario exceeds a limit, which the error names.
    pub fn check_size(&self) -> Result<(), InvalidScenario> {
        let Size { task_count, edge_count, part_count, read_count } = self.compute_size();
        let agent_count = u64::from(self.machine.schedulers + self.machine.cores());
        for (count, unit, limit) in [
            (agent_count, "schedulers and cores", Self::AGENTS_MAX),
            (task_count + edge_count + part_count, "tasks, parts and edges", Self::SIZE_MAX),
            (read_count, "reads of one part's output by another", Self::READS_MAX),
            (task_count * agent_count, "tasks times schedulers and cores", Self::CLOCK_ENTRIES_MAX),
        ] {
            if count > limit {
                return Err(InvalidScenario::TooLarge { count, unit, limit });
            }
        }
        Ok(())
    }

    /// Returns a value proportional to the duration of one simulated run of a valid scenario.
    pub fn estimate_cost(&self) -> u64 {
        let Size { task_count, edge_count, part_count, read_count } = self.compute_size();
        // A read is one memory access, whereas a task takes tens.
        task_count + edge_count + part_count + read_count / 32
    }

    fn compute_size(&self) -> Size {
        let mut size = Size::default();
        size.add_tasks(&self.tasks, 0);
        size
    }
}
