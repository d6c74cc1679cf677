//! Assigns each agent a lane: a horizontal track of the timeline.

use serde::Serialize;
use twinslot_trace::{CoreId, CorePosition, Event, Header, Layer, SchedulerId, Topology, code};

/// An index into [`LaneTable::lanes`].
pub type LaneId = usize;

/// The kind of agent that a lane shows.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LaneRole {
    /// The caller, the watchdog, and any agent that the machine does not have.
    Run,
    Orchestrator,
    Queues,
    Scheduler,
    Core,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Lane {
    pub role: LaneRole,
    pub name: String,
    /// A core's cluster and position, such as `c5 aiv0`. It is empty for other agents.
    pub location: String,
    /// The first lane of this lane's group: its scheduler's, or [`LaneTable::RUN`].
    pub group_lane_id: LaneId,
}

/// The lanes of a trace in display order, in which each scheduler precedes its cores.
pub struct LaneTable {
    pub lanes: Vec<Lane>,
    scheduler_lanes: Vec<LaneId>,
    core_lanes: Vec<LaneId>,
}

impl LaneTable {
    pub const RUN: LaneId = 0;
    const ORCHESTRATOR: LaneId = 1;
    const QUEUES: LaneId = 2;

    pub fn from_header(header: &Header) -> Self {
        let Header { cluster_count, scheduler_count, .. } = *header;
        let topology = Topology { cluster_count, scheduler_count };
        let core_lanes = vec![Self::RUN; CorePosition::ALL.len() * cluster_count as usize];
        let mut table = Self { lanes: Vec::new(), scheduler_lanes: Vec::new(), core_lanes };
        table.add_lane(LaneRole::Run, "run", "", Self::RUN);
        table.add_lane(LaneRole::Orchestrator, "orchestrator", "", Self::RUN);
        if header.layers.contains(&Layer::Queue) {
            table.add_lane(LaneRole::Queues, "ready queues", "", Self::RUN);
        }
        for scheduler in (0..scheduler_count).map(SchedulerId) {
            let group = table.add_lane(LaneRole::Scheduler, scheduler, "", table.lanes.len());
            table.scheduler_lanes.push(group);
            for cluster in topology.list_owned_clusters(scheduler) {
                let cores = topology.list_cluster_cores(cluster);
                for (position, core) in CorePosition::ALL.into_iter().zip(cores) {
                    let location = format!("c{cluster} {position}");
                    let lane = table.add_lane(LaneRole::Core, core, &location, group);
                    table.core_lanes[core.0 as usize] = lane;
                }
            }
        }
        table
    }

    fn add_lane(
        &mut self,
        role: LaneRole,
        name: impl ToString,
        location: &str,
        group: LaneId,
    ) -> LaneId {
        let (name, location) = (name.to_string(), location.into());
        self.lanes.push(Lane { role, name, location, group_lane_id: group });
        self.lanes.len() - 1
    }

    /// Returns `None` if the machine does not have `core`.
    pub fn find_core_lane(&self, core: CoreId) -> Option<LaneId> {
        self.core_lanes.get(core.0 as usize).copied()
    }

    /// Returns the lane of the agent that logs `event`.
    pub fn find_event_lane(&self, event: &Event) -> LaneId {
        match (event, event.thread()) {
            (_, Some(scheduler)) => self.scheduler_lanes.get(scheduler.0 as usize).copied(),
            (Event::Ack { core, .. } | Event::Fin { core, .. }, _) => self.find_core_lane(*core),
            (Event::Push { .. } | Event::Full { .. }, _) => Some(Self::QUEUES),
            (Event::End { .. } | Event::Error { code: code::FIRST_SCHEDULER_CODE.., .. }, _) => {
                None
            }
            _ => Some(Self::ORCHESTRATOR),
        }
        .unwrap_or(Self::RUN)
    }
}
