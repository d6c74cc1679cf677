//! Runs that follow given choices. Each continues on a fair schedule after its last choice.

use std::rc::Rc;

use super::run::{Run, SchedulePoint};
use super::simulation::{AgentStatus, SimResult, Simulation};
use crate::program::{Program, ProgramFailure};

/// The history depth. It retains every store that a search or another tool can have read.
const DEPTH: u8 = u8::MAX;

/// Runs `program` on a recorded `schedule`. A point that does not match the program runs its agent
/// until it is idle, and sets [`Run::first_mismatch`].
pub fn follow_schedule<P: Program>(program: &Rc<P>, schedule: &[SchedulePoint]) -> Run<P> {
    Simulation::run_to_end(program, DEPTH, |simulation| {
        let mut points = schedule.iter().enumerate();
        points.try_for_each(|(index, point)| run_to_point(simulation, index, point))
    })
}

fn run_to_point<P: Program>(
    simulation: &mut Simulation<P>,
    index: usize,
    point: &SchedulePoint,
) -> SimResult<P> {
    let &SchedulePoint { agent, site, occurrence, age } = point;
    while let Some((next, _)) = simulation.peek_request(agent) {
        let count = simulation.get_occurrence_count(agent, site);
        if count >= occurrence {
            break;
        }
        if next == site && count + 1 == occurrence {
            let nearest =
                simulation.list_ages(agent).take_while(|&allowed| allowed <= age as usize).last();
            if nearest != Some(age as usize) {
                simulation.record_mismatch(index);
            }
            return simulation.advance_agent(agent, nearest.unwrap_or(0));
        }
        simulation.advance_agent(agent, 0)?;
        if simulation.get_status(agent) == AgentStatus::Parked {
            break;
        }
    }
    simulation.record_mismatch(index);
    Ok(())
}

/// An operation, or a separately scheduled observation, in a run of another tool.
#[derive(Clone, Copy, Debug)]
pub struct ExternalOperation {
    /// The index of the agent.
    pub agent: usize,
    /// The value read, if the operation read an atomic.
    pub value: Option<u64>,
}

/// Replays the operations `ops` of another tool, so that the run can be recorded and shrunk.
pub fn replay_external_run<P: Program>(program: &Rc<P>, ops: &[ExternalOperation]) -> Run<P> {
    Simulation::run_to_end(program, DEPTH, |simulation| {
        for (index, &ExternalOperation { agent, value }) in ops.iter().enumerate() {
            let fits = |&age: &usize| value.is_none() || simulation.get_value(agent, age) == value;
            let age =
                simulation.peek_request(agent).and_then(|_| simulation.list_ages(agent).find(fits));
            let Some(age) = age else {
                simulation.record_mismatch(index);
                break;
            };
            simulation.advance_agent(agent, age)?;
        }
        Ok(())
    })
}

/// Runs `program` on arbitrary `choices` of (agent, operation count, staleness). Smaller numbers
/// produce simpler runs, which suits a property tester that shrinks its inputs.
pub fn follow_choices<P: Program>(program: &Rc<P>, choices: &[(u8, u8, u8)]) -> Run<P> {
    Simulation::run_to_end(program, DEPTH, |simulation| {
        for &(agent, operation_count, staleness) in choices {
            let Some(agent) = usize::from(agent).checked_rem(simulation.agent_count()) else {
                break;
            };
            for _ in 0..operation_count {
                if simulation.get_status(agent) != AgentStatus::Runnable {
                    break;
                }
                let age = simulation.list_ages(agent).take(usize::from(staleness) + 1).last();
                simulation.advance_agent(agent, age.unwrap_or(0))?;
            }
        }
        Ok(())
    })
}

/// Replays the search's `path` of (agent, age). If it `ends_in_cycle`, the run ends in a livelock.
pub(crate) fn replay_search_path<P: Program>(
    program: &Rc<P>,
    path: &[(usize, usize)],
    ends_in_cycle: bool,
) -> Run<P> {
    let drive = |simulation: &mut Simulation<P>| {
        path.iter().try_for_each(|&(agent, age)| simulation.advance_agent(agent, age))
    };
    if ends_in_cycle {
        Simulation::run_prefix(program, DEPTH, |s| drive(s).and(Err(ProgramFailure::Livelock)))
    } else {
        Simulation::run_to_end(program, DEPTH, drive)
    }
}
