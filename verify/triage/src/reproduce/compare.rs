//! Compares the state of a simulated stall with a log.

use std::collections::BTreeSet;
use std::fmt::Display;

use twinslot_trace::{Stall, TaskId, TaskState};

use crate::ids::MachineEstimate;
use crate::run::{Run, Tokens};

/// Descriptions of the logged values that a simulated run does not match.
#[derive(Default)]
pub(super) struct Mismatches(pub Vec<String>);

impl Mismatches {
    /// Records a mismatch of `subject` if the log has a value, `expected`, and `actual` differs.
    pub fn check<T: PartialEq + Display>(
        &mut self,
        subject: &str,
        expected: Option<T>,
        actual: Option<T>,
    ) {
        if let Some(expected) = expected.filter(|expected| Some(expected) != actual.as_ref()) {
            let actual = actual.map_or("none".into(), |actual| actual.to_string());
            self.0.push(format!("{subject}: the log has {expected}, the run has {actual}"));
        }
    }

    fn check_tasks(&mut self, run: &Run, stall: &Stall) {
        let format_parts = |kernels: [i32; 3]| {
            let [aic, aiv0, aiv1] = kernels.map(|id| u8::from(id >= 0));
            format!("{aic} matrix and {} vector", aiv0 + aiv1)
        };
        let format_fan_in = |(met, total): (u32, u32)| format!("{met} of {total}");
        for (id, line) in run.state.tasks.iter().filter_map(|line| Some((line.id?, line))) {
            let task = stall.tasks.iter().find(|task| task.id == TaskId(id));
            self.check(&format!("task {id}"), line.state, task.map(|task| stall.state(task)));
            let Some(task) = task else { continue };
            let actual =
                format_fan_in((task.producers.saturating_sub(task.missing), task.producers));
            let expected = line.producers.map(format_fan_in);
            self.check(&format!("complete producers of task {id}"), expected, Some(actual));
            let (expected, actual) = (line.kernels.map(format_parts), format_parts(task.kernels));
            self.check(&format!("parts of task {id}"), expected, Some(actual));
            for &core in &line.pending_cores {
                let busy = stall.cores.iter().find(|busy| busy.id.0 == core);
                let actual = busy.and_then(|busy| busy.pending).map(|(task, _)| task.0);
                self.check(&format!("pending task of core {core}"), Some(id), actual);
            }
        }
    }

    fn check_cores(&mut self, run: &Run, stall: &Stall) {
        let find_busy = |id| stall.cores.iter().find(|core| core.id.0 == id);
        let mut compared = BTreeSet::new();
        for (task, cores) in run.map_tasks_to_cores() {
            for core in cores {
                let actual = find_busy(core).map(|core| core.running.0.0);
                self.check(&format!("task on core {core}"), Some(task), actual);
                compared.insert(core);
            }
        }
        let format_state = |is_busy| Some(if is_busy { "busy" } else { "idle" });
        let format_tokens = |Tokens { cond, running, pending }| {
            format!("{cond}/{running}/{}", pending.map_or(-1, i64::from))
        };
        for (&id, line) in &run.state.cores {
            if !compared.contains(&id) {
                let actual = format_state(find_busy(id).is_some());
                self.check(&format!("core {id}"), format_state(line.is_busy), actual);
            }
            let Some((cond, tokens)) = find_busy(id).map(Tokens::from_core) else { continue };
            self.check(&format!("register of core {id}"), line.cond, Some(cond));
            let subject = format!("cond, running and pending tokens of core {id}");
            self.check(&subject, line.tokens.map(format_tokens), Some(format_tokens(tokens)));
        }
        let get_owner = |cluster| stall.topology().get_cluster_owner(cluster).0;
        let mut owners = run.owners.iter().map(|(&id, &thread)| (id, thread, get_owner(id)));
        if let Some((id, expected, actual)) =
            owners.find(|(_, expected, actual)| expected != actual)
        {
            self.check(&format!("scheduler of cluster {id}"), Some(expected), Some(actual));
        }
    }
}

/// Describes each value of `run` that `stall` does not match.
pub(super) fn list_mismatches(run: &Run, stall: &Stall) -> Vec<String> {
    let mut list = Mismatches::default();
    let [running, ready, waiting] = stall.counts().map(|count| count as u64);
    let counts = [stall.completed, stall.total(), running, ready, waiting];
    for ((name, expected), actual) in run.get_counts().list_named().into_iter().zip(counts) {
        list.check(name, expected, Some(actual));
    }
    list.check("orch_done", run.timeout.is_sealed.map(u8::from), Some(stall.sealed.into()));
    list.check("stuck_task_id", run.timeout.task, stall.stuck().map(|(task, _)| task.0));
    list.check("stuck_core", run.timeout.core, stall.stuck().map(|(_, core)| core.0));
    list.check("clusters", MachineEstimate::from_run(run).cluster_count, Some(stall.clusters));
    let states = [TaskState::Running, TaskState::Ready, TaskState::Wait];
    for (state, count) in states.into_iter().zip([running, ready, waiting]) {
        if run.has_task_in(state) && count == 0 {
            list.0.push(format!("the log has a task in state {state}, the run has none"));
        }
    }
    list.check_tasks(run, stall);
    list.check_cores(run, stall);
    list.0
}
