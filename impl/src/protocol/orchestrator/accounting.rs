//! The audit of a finished run.

use super::Orchestrator;
use crate::protocol::{Environment, Shared, Task};

/// The final state of a run's rings, counted from the slots themselves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RingAccounting {
    /// Tasks that completed.
    pub completed_count: u32,
    /// Tasks that were released, settled or closed.
    pub released_count: u32,
    /// Slots that are not reclaimed.
    pub live_count: u32,
    /// References taken, minus those returned and those that unreleased tasks still hold.
    pub leaked_reference_count: i64,
    /// Edges in use, minus those of the tasks that are not reclaimed.
    pub leaked_edge_count: i64,
}

impl Orchestrator {
    /// Audits the rings of a finished run. A close and a settle each log only one event, so only
    /// this shows that they updated every slot.
    pub fn audit_rings<E: Environment>(&self, shared: &Shared<E>) -> RingAccounting {
        let (rings, mut totals) = (&shared.storage.rings, RingAccounting::default());
        for (ring, window) in self.windows.iter().enumerate() {
            let unreclaimed = window.extent();
            let tail = unreclaimed.start.max(rings.extent(ring).start);
            totals.completed_count += unreclaimed.start;
            totals.released_count += unreclaimed.start;
            totals.live_count += unreclaimed.end - tail;
            totals.leaked_edge_count += window.edges.used_count() as i64;
            for (task, live) in unreclaimed.map(|local| Task::new(ring, local)).zip(&window.live) {
                totals.leaked_edge_count -= i64::from(live.edge_count);
                totals.completed_count += u32::from(rings.is_complete(task));
                let held = rings.list_held(task).map(|producers| 1 + producers.count() as i64);
                totals.released_count += u32::from(held.is_none());
                if task.local() >= tail {
                    let outstanding_count =
                        i64::from(live.reference_count) - i64::from(rings.load_returned(task));
                    totals.leaked_reference_count += outstanding_count - held.unwrap_or(0);
                }
            }
        }
        totals
    }
}
