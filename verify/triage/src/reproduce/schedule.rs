//! Builds a schedule for the simulator.

use twinslot_trace::{CoreId, RunUntil, ScheduleEntry, SchedulerId, Topology};

/// Accumulates the entries of a schedule, each of which runs one agent.
pub(super) struct ScheduleBuilder {
    pub topology: Topology,
    pub entries: Vec<ScheduleEntry>,
}

impl ScheduleBuilder {
    /// Runs `agent` through its `occurrence`-th access at `site`, counting from 1.
    pub fn run_to_site(&mut self, agent: impl ToString, site: &str, occurrence: usize) {
        let until = RunUntil::Site { name: site.into(), occurrence: occurrence as u32, age: 0 };
        self.entries.push(ScheduleEntry { agent: agent.to_string(), until });
    }

    fn run_until_idle(&mut self, agent: impl ToString) {
        self.entries.push(ScheduleEntry { agent: agent.to_string(), until: RunUntil::Idle });
    }

    /// Submits every task before `index`. The orchestrator logs a submission before it performs it.
    pub fn submit_before(&mut self, index: usize, task_count: usize) {
        if index < task_count {
            self.run_to_site("orchestrator", "log-submit", index + 1)
        } else {
            self.run_until_idle("orchestrator")
        }
    }

    pub fn run_core(&mut self, core: u32) {
        self.run_until_idle(CoreId(core));
    }

    pub fn run_core_owner(&mut self, core: u32) {
        self.run_until_idle(self.topology.get_core_owner(CoreId(core)));
    }

    /// Runs every scheduler twice: in a sync-start, all must claim their cores before any dispatches.
    pub fn run_schedulers(&mut self) {
        let ids = (0..self.topology.scheduler_count).map(SchedulerId);
        ids.clone().chain(ids).for_each(|scheduler| self.run_until_idle(scheduler));
    }
}
