//! Links a new task to its producers, any of which may complete concurrently.

use super::Orchestrator;
use crate::protocol::edges::{NO_EDGE, SOLE_PRODUCER};
use crate::protocol::ring::COMPLETED;
use crate::protocol::window::LiveTask;
use crate::protocol::{Environment, Rules, Shared, Site, Task};

impl Orchestrator {
    /// Links `task` to its live producers. It also waits for `extra_count` other decrements.
    /// Returns whether it is ready, so that the caller must route it.
    #[inline(always)]
    pub(super) fn link_producers<E: Environment>(
        &mut self,
        shared: &Shared<E>,
        task: Task,
        deps: impl Iterator<Item = Task> + Clone,
        extra_count: u32,
    ) -> bool {
        let (rings, producer_count) = (&shared.storage.rings, deps.clone().count() as u32);
        // A producer behind its tail has completed, and `reclaim_slots` has acquired its output.
        let edge_count =
            deps.clone().filter(|&dep| self.windows[dep.ring()].get(dep).is_some()).count() as u32;
        rings.counters(task).init_unmet(edge_count + extra_count);
        if edge_count == 0 {
            rings.set_holds(task, producer_count, NO_EDGE);
        }

        let sole_flag = if edge_count + extra_count == 1 { SOLE_PRODUCER } else { 0 };
        let (mut previous, mut linked_count, mut met_count) = (NO_EDGE, 0, 0);
        for producer in deps {
            if self.windows[producer.ring()].get(producer).is_none() {
                continue;
            }
            let edge = self.take_edge(shared, task.ring());
            let links = rings.edges.get(edge);
            links.hold.write(Site::HoldLinkWrite, producer, previous);
            (previous, linked_count) = (edge, linked_count + 1);
            // The task may run once its last edge is linked, so its slot must be initialized first.
            if linked_count == edge_count {
                rings.set_holds(task, producer_count, edge);
            }
            let live = self.windows[producer.ring()].get(producer).expect("checked above");

            if live.newest_waiter != COMPLETED {
                links.wake.write(Site::WakeLinkWrite, task, live.newest_waiter | sole_flag);
                let joined = rings.join_waiters(producer, live.newest_waiter, edge);
                live.newest_waiter = if joined { edge } else { COMPLETED };
            }
            let is_met = live.newest_waiter == COMPLETED;
            live.reference_count += shared.env.rules().references(is_met);
            met_count += u32::from(is_met);
        }
        self.windows[task.ring()].live.push_back(LiveTask {
            reference_count: 1,
            newest_waiter: NO_EDGE,
            edge_count,
        });
        met_count == edge_count + extra_count
            || met_count > 0 && rings.counters(task).decrement_unmet(Site::UnmetWired, met_count)
    }

    #[inline(always)]
    fn take_edge<E: Environment>(&mut self, shared: &Shared<E>, ring: usize) -> u32 {
        self.windows[ring].edges.take_edge(|| {
            shared.storage.rings.edges.ensure_edge(shared.env.platform(), self.edge_count);
            self.edge_count += 1;
            self.edge_count - 1
        })
    }
}
