//! Random schedules, biased toward interleavings that are rare on real threads.
//!
//! Every draw has a fixed width, never `usize`, so a seed produces the same run on any platform.

use std::rc::Rc;

use fastrand::Rng;

use super::Run;
use super::simulation::{AgentStatus, SimResult, Simulation};
use crate::program::Program;
use crate::semantics::{Op, Site};

/// The maximum number of stores retained for one atomic, which bounds staleness.
const DEPTH: u8 = 8;

/// Runs `program` on the schedule that `seed` selects.
pub fn run_random_schedule<P: Program>(program: &Rc<P>, seed: u64) -> Run<P> {
    Simulation::run_to_end(program, DEPTH, |simulation| {
        let mut scheduler = RandomScheduler::new(seed, simulation.agent_count());
        scheduler.freeze = program.freezable_agent().map(|agent| scheduler.draw_freeze(agent));
        scheduler.drive_simulation(simulation)
    })
}

/// Each run draws its own probabilities, since no single set finds every bug. Odds are out of 256.
struct RandomScheduler {
    rng: Rng,
    switch_odds: u16,
    stale_odds: u16,
    /// A sparse bit set of sites, modulo 64, before which an agent may be preempted.
    preemption_sites: u64,
    preemption_odds: u16,
    /// Optional agents start after this many more sites have been reached for the first time, and
    /// then `optional_delay` operations. Counting sites makes the last phase of a long run as
    /// likely a starting point as the first.
    optional_after_sites: u32,
    optional_delay: u32,
    reached_sites: [bool; 256],
    /// The current time, in operations.
    now: u64,
    stalled_until: Vec<u64>,
    freeze: Option<Freeze>,
}

/// When an agent stops permanently: after it has reached `remaining_site_count` more sites for the
/// first time, and then made `remaining_operation_count` more operations. Counting sites makes a
/// rare access as likely a stopping point as a polling loop.
struct Freeze {
    agent: usize,
    remaining_site_count: u32,
    remaining_operation_count: u32,
    reached_sites: [bool; 256],
}

impl Freeze {
    fn is_frozen(&self) -> bool {
        (self.remaining_site_count, self.remaining_operation_count) == (0, 0)
    }

    fn count_arrival(&mut self, site: Site) {
        if self.remaining_site_count == 0 {
            self.remaining_operation_count -= 1;
        } else if !std::mem::replace(&mut self.reached_sites[usize::from(site.0)], true) {
            self.remaining_site_count -= 1;
        }
    }
}

impl RandomScheduler {
    fn new(seed: u64, agent_count: usize) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut draw_odds = |odds: &[u16]| odds[rng.u32(..odds.len() as u32) as usize];
        let switch_odds = draw_odds(&[256, 128, 32, 8, 1]);
        let stale_odds = draw_odds(&[0, 16, 128, 224]);
        let preemption_odds = draw_odds(&[0, 16, 64, 256]);
        let mut this = Self {
            switch_odds,
            stale_odds,
            preemption_odds,
            preemption_sites: rng.u64(..) & rng.u64(..) & rng.u64(..) & rng.u64(..),
            optional_after_sites: rng.u32(..64),
            optional_delay: 0,
            reached_sites: [false; 256],
            now: 0,
            stalled_until: vec![0; agent_count],
            freeze: None,
            rng,
        };
        this.optional_delay = if this.rng.bool() { 0 } else { this.draw_duration() as u32 };
        for _ in 0..this.rng.u32(..3).min(agent_count as u32) {
            let starved = this.draw_index(agent_count);
            this.stalled_until[starved] = this.draw_duration() * 16;
        }
        this
    }

    fn draw_freeze(&mut self, agent: usize) -> Freeze {
        Freeze {
            agent,
            remaining_site_count: self.rng.u32(..48),
            remaining_operation_count: if self.rng.bool() { 0 } else { self.rng.u32(..32) },
            reached_sites: [false; 256],
        }
    }

    fn drive_simulation<P: Program>(&mut self, simulation: &mut Simulation<P>) -> SimResult<P> {
        let mut agent = 0;
        let freezable = self.freeze.as_ref().map(|freeze| freeze.agent);
        let mut optional: Vec<_> = (0..simulation.agent_count()).collect();
        optional.retain(|&agent| simulation.is_optional(agent) && Some(agent) != freezable);
        loop {
            let unfrozen = self.find_unfrozen_agent(simulation);
            if simulation.runnable().is_empty() && unfrozen.is_none() {
                return Ok(());
            }
            if self.optional_after_sites == 0 && !optional.is_empty() {
                self.run_optional_agent(simulation, &mut optional)?;
            }
            let can_continue = simulation.get_status(agent) == AgentStatus::Runnable
                && (!simulation.is_optional(agent) || unfrozen == Some(agent))
                && self.stalled_until[agent] <= self.now;
            if !can_continue || self.draw_bool(self.switch_odds) {
                agent = match unfrozen {
                    None => self.pick_agent(simulation.runnable()),
                    Some(unfrozen) => {
                        self.pick_agent(&[simulation.runnable(), &[unfrozen]].concat())
                    }
                };
            }
            self.advance_agent(simulation, agent)?;
        }
    }

    /// Returns the freezable agent, if it is runnable and has not yet frozen.
    fn find_unfrozen_agent<P: Program>(&self, simulation: &Simulation<P>) -> Option<usize> {
        let Freeze { agent, .. } = *self.freeze.as_ref().filter(|freeze| !freeze.is_frozen())?;
        (simulation.get_status(agent) == AgentStatus::Runnable).then_some(agent)
    }

    fn run_optional_agent<P: Program>(
        &mut self,
        simulation: &mut Simulation<P>,
        optional: &mut Vec<usize>,
    ) -> SimResult<P> {
        if self.optional_delay > 0 {
            self.optional_delay -= 1;
            return Ok(());
        }
        optional.retain(|&agent| simulation.get_status(agent) == AgentStatus::Runnable);
        optional.first().map_or(Ok(()), |&agent| self.advance_agent(simulation, agent))
    }

    #[inline]
    fn advance_agent<P: Program>(
        &mut self,
        simulation: &mut Simulation<P>,
        agent: usize,
    ) -> SimResult<P> {
        self.now += 1;
        let op = simulation.peek_request(agent).and_then(|(_, op)| op);
        if let Some(Op::Pause(duration)) = op {
            self.stalled_until[agent] = self.now + u64::from(duration);
        }
        let mut age = 0;
        if op.and_then(Op::atomic_location).is_some() && self.draw_bool(self.stale_odds) {
            let oldest_allowed = self.draw_index(DEPTH.into());
            age = simulation.list_ages(agent).take(oldest_allowed + 2).last().unwrap_or(0);
        }
        simulation.advance_agent(agent, age)?;
        if let Some((site, _)) = simulation.peek_request(agent) {
            self.record_arrival(agent, site);
        }
        Ok(())
    }

    fn record_arrival(&mut self, agent: usize, site: Site) {
        if let Some(freeze) = self.freeze.as_mut().filter(|freeze| freeze.agent == agent) {
            freeze.count_arrival(site);
        }
        if !std::mem::replace(&mut self.reached_sites[usize::from(site.0)], true) {
            self.optional_after_sites = self.optional_after_sites.saturating_sub(1);
        }
        if self.preemption_sites >> (site.0 % 64) & 1 == 1 && self.draw_bool(self.preemption_odds) {
            self.stalled_until[agent] = self.now + self.draw_duration();
        }
    }

    /// Returns a random agent that is not stalled, or else the one whose stall ends first.
    fn pick_agent(&mut self, runnable: &[usize]) -> usize {
        let (before, after) = runnable.split_at(self.draw_index(runnable.len()));
        let mut earliest = after[0];
        for &agent in after.iter().chain(before) {
            if self.stalled_until[agent] <= self.now {
                return agent;
            }
            if self.stalled_until[agent] < self.stalled_until[earliest] {
                earliest = agent;
            }
        }
        self.now = self.stalled_until[earliest];
        earliest
    }

    /// Returns 1 to 4,096 operations, with a uniformly distributed scale.
    fn draw_duration(&mut self) -> u64 {
        let scale = self.rng.u32(..13);
        self.rng.u64(1..=1 << scale)
    }

    fn draw_index(&mut self, bound: usize) -> usize {
        self.rng.u32(..bound as u32) as usize
    }

    fn draw_bool(&mut self, odds: u16) -> bool {
        u16::from(self.rng.u8(..)) < odds
    }
}
