//! The changes that make a scenario simpler.

use twinslot_trace::{KernelBehavior, Machine, Scenario, Task, Work};

/// One way to make a scenario strictly simpler, so that shrinking terminates.
#[derive(Clone)]
pub(super) enum Change {
    Setting(fn(&mut Scenario)),
    DropTasks(std::ops::Range<usize>),
    DropEdge {
        task: usize,
        edge: usize,
    },
    /// A change to one task, or to one of its nodes.
    Task {
        task: usize,
        node: Option<usize>,
        change: fn(&mut Task),
    },
}

const SETTINGS: &[fn(&mut Scenario)] = &[
    |s| (s.machine.clusters, s.machine.schedulers, s.machine.vector_cores) = (1, 1, 1),
    |s| s.machine.clusters = s.machine.clusters.div_ceil(2),
    |s| s.machine.clusters -= 1,
    |s| s.machine.schedulers -= 1,
    |s| s.machine.vector_cores = 1,
    |s| s.machine.matrix_cores = 0,
    |s| s.machine.serial = false,
    |s| s.machine.node_slots = Machine::default().node_slots,
    |s| s.tasks.iter_mut().for_each(|task| (task.work, task.nodes) = Default::default()),
    |s| s.thread_count = None,
    |s| s.quiesces_after = None,
    |s| s.external_faults.may_cancel = false,
    |s| s.external_faults.orchestrator_fails_after = None,
    |s| {
        s.external_faults.orchestrator_fails_after =
            s.external_faults.orchestrator_fails_after.map(|after| after / 2)
    },
    |s| s.external_faults.lost_write = None,
    |s| s.external_faults.may_freeze = None,
    |s| s.idle_only_tokens.clear(),
    |s| s.parks_when_idle = false,
    |s| s.tasks.iter_mut().for_each(|task| task.kernel = KernelBehavior::Returns),
    // An error from the caller needs no task of its own.
    |s| {
        for task in s.tasks.iter_mut().filter(|task| task.kernel == KernelBehavior::Panics) {
            (task.kernel, s.external_faults.may_cancel) = (KernelBehavior::Returns, true);
        }
    },
    |s| s.tasks.iter_mut().for_each(|task| task.duration = 0),
    |s| s.tasks.iter_mut().for_each(|task| task.deps.clear()),
    |s| s.machine.first_token = Machine::default().first_token,
    |s| s.tasks.iter_mut().for_each(|task| (task.scope_depth, task.new_scope) = (0, false)),
    |s| s.tasks.iter_mut().for_each(|task| task.scope_depth -= u8::from(task.scope_depth > 1)),
    |s| s.machine.rings -= 1,
    |s| s.machine.on_full = Machine::default().on_full,
    |s| s.machine.slots = Machine::default().slots,
    |s| s.machine.payload_buffers = Machine::default().payload_buffers,
    |s| s.machine.release = Machine::default().release,
    // A capacity that the failure needs is reduced, so that fewer tasks fill it. Any other is
    // reset.
    |s| s.machine.window = Machine::default().window,
    |s| s.machine.backlog = Machine::default().backlog,
    |s| s.machine.queue_slots = Machine::default().queue_slots,
    |s| s.machine.queue_slots -= u32::from(s.machine.queue_slots as usize <= s.tasks.len()),
    |s| s.machine.window -= u32::from(s.machine.window as usize <= s.tasks.len()),
    |s| s.machine.backlog -= u32::from(s.machine.backlog as usize <= s.tasks.len()),
];

const TASK_CHANGES: &[fn(&mut Task)] = &[
    |task| task.nodes.clear(),
    |task| drop(task.nodes.pop()),
    |task| task.work = Work::default(),
    |task| {
        task.work =
            Work { blocks: task.work.blocks, sync_start: task.work.sync_start, ..Work::default() }
    },
    |task| task.work.blocks = task.work.blocks.div_ceil(2),
    |task| task.work.blocks -= 1,
    |task| task.work.sync_start = false,
    |task| task.work.predicate = None,
    |task| (task.duration, task.kernel) = Default::default(),
];

/// Lists the changes to try on `scenario`, the most effective first.
pub(super) fn list_changes(scenario: &Scenario) -> Vec<Change> {
    let count = scenario.tasks.len();
    let sizes =
        std::iter::successors(Some(count), |size| Some(size / 2)).take_while(|&size| size > 0);
    let tasks = sizes.flat_map(|size| {
        (0..count)
            .step_by(size)
            .rev()
            .map(move |start| Change::DropTasks(start..count.min(start + size)))
    });
    let edges = scenario.tasks.iter().enumerate().flat_map(|(task, spec)| {
        (0..spec.deps.len()).map(move |edge| Change::DropEdge { task, edge })
    });
    let simpler_tasks = scenario.tasks.iter().enumerate().flat_map(|(task, spec)| {
        let nodes = [None].into_iter().chain((0..spec.nodes.len()).map(Some));
        nodes.flat_map(move |node| {
            TASK_CHANGES.iter().map(move |&change| Change::Task { task, node, change })
        })
    });
    SETTINGS
        .iter()
        .copied()
        .map(Change::Setting)
        .chain(tasks)
        .chain(edges)
        .chain(simpler_tasks)
        .collect()
}

impl Change {
    /// Returns the simpler scenario, if the change has an effect and the result is valid.
    pub fn apply(&self, scenario: &Scenario) -> Option<Scenario> {
        let mut simpler = scenario.clone();
        match self {
            Self::Setting(change) => change(&mut simpler),
            Self::DropEdge { task, edge } => drop(simpler.tasks[*task].deps.remove(*edge)),
            &Self::Task { task, node, change } => {
                let task = &mut simpler.tasks[task];
                change(match node {
                    Some(node) => &mut task.nodes[node],
                    None => task,
                });
            }
            Self::DropTasks(range) => {
                simpler.tasks.drain(range.clone());
                let renumbered =
                    |id: u32| id - (range.start..range.end.min(id as usize)).len() as u32;
                for task in &mut simpler.tasks {
                    task.deps.retain(|&producer| !range.contains(&(producer as usize)));
                    task.deps.iter_mut().for_each(|producer| *producer = renumbered(*producer));
                }
                let external_faults = &mut simpler.external_faults;
                external_faults.orchestrator_fails_after =
                    external_faults.orchestrator_fails_after.map(renumbered);
            }
        }
        (simpler != *scenario && simpler.validate().is_ok()).then_some(simpler)
    }
}
