//! Reproduces the full ring of a resource banner with an oldest task whose kernel never returns.

use twinslot_trace::{KernelBehavior, Machine, Scenario, Stall, Work};

use super::attempt::Attempt;
use super::compare::Mismatches;
use super::plan::create_dummy;
use super::target::{RING_COUNT, TASKS_MAX};
use crate::ids::split_task_id;
use crate::run::{ResourceKind, Run};

/// A logged full ring: its index, the local id of its oldest task, and its live task count.
#[derive(Clone, Copy)]
pub(super) struct FullRing {
    ring: u8,
    oldest: u32,
    live: u32,
}

impl FullRing {
    pub fn from_run(run: &Run) -> Option<Self> {
        let usage = run.usage;
        let live = usage.live.or_else(|| usage.next?.checked_sub(usage.oldest?));
        let live = live.filter(|&live| live > 0)?;
        let oldest = usage.oldest.or_else(|| usage.next?.checked_sub(live)).unwrap_or(0);
        Some(Self { ring: usage.ring.unwrap_or(0), oldest, live })
    }

    pub fn plan_attempt(self) -> Attempt {
        let live = self.live.min(TASKS_MAX as u32 - 1);
        let oldest = self.oldest.min(TASKS_MAX as u32 - 1 - live);
        let machine = Machine { rings: RING_COUNT as u32, window: live, ..Machine::default() };
        let mut scenario = Scenario::new(machine, &[]);
        scenario.tasks =
            vec![create_dummy(self.ring.min(RING_COUNT as u8 - 1)); (oldest + live + 1) as usize];
        let stuck = &mut scenario.tasks[oldest as usize];
        (stuck.work, stuck.kernel) = (Work::default(), KernelBehavior::NeverReturns);
        let cause = "the kernel of the ring's oldest task never returns, and the orchestrator waits for its slot";
        Attempt { scenario, schedule: Vec::new(), cause, fault: None }
    }

    pub fn list_mismatches(self, run: &Run, stall: &Stall) -> Vec<String> {
        let mut list = Mismatches::default();
        let (ring, oldest) = stall.tasks.first().map_or((0, 0), |task| split_task_id(task.id.0));
        let live = stall.total() - u64::from(oldest);
        list.check("ring", Some(self.ring), Some(ring));
        list.check("oldest live task", Some(self.oldest), Some(oldest));
        list.check("live slots", Some(self.live.into()), Some(live));
        let window = run.usage.window.map(u64::from);
        list.check("window (this runtime fills every slot of a ring)", window, Some(live));
        if let Some(resource) =
            run.usage.resource.filter(|&resource| resource != ResourceKind::TaskRing)
        {
            list.0.push(format!("the {resource} is not modeled, so the task ring fills instead"));
        }
        list.0
    }
}
