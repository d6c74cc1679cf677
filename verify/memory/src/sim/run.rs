//! The record of one run.

use crate::program::{Program, ProgramFailure};
use crate::semantics::{Location, Site};

/// An entry of a schedule: run `agent` through its `occurrence`-th operation at `site`, which uses
/// the store that is `age` behind the newest. The operations before it use the newest store.
///
/// Occurrences count from 1 and exclude idle steps, so they are unaffected by polling and by
/// accesses added at other sites.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SchedulePoint {
    /// The index of the agent that runs.
    pub agent: usize,
    /// The site of the last operation.
    pub site: Site,
    /// The ordinal of that operation among the agent's operations at `site`.
    pub occurrence: u32,
    /// 0 unless the operation is stale.
    pub age: u32,
}

/// An operation that used a store other than the newest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StaleRead {
    /// The operation.
    pub point: SchedulePoint,
    /// The atomic.
    pub location: Location,
    /// The number of observations before the operation.
    pub prior_observation_count: usize,
}

/// One operation or observation of a run.
#[derive(Clone, Copy)]
pub(super) struct OperationRecord {
    pub agent: u32,
    pub occurrence: u32,
    pub site: Site,
    pub age: u8,
    /// Whether it was part of an idle step, and so had no effect on the run.
    pub is_idle: bool,
}

/// The result and the history of a simulated run.
#[must_use]
pub struct Run<P: Program> {
    /// The failure, or `None` if the run succeeded.
    pub failure: Option<ProgramFailure<P::Violation>>,
    /// The observations in order, including one that the oracle rejected.
    pub observations: Vec<P::Observation>,
    /// The state of the oracle after the last accepted observation.
    pub oracle: P::Oracle,
    /// The stale reads of steps that were not idle.
    pub stale_reads: Vec<StaleRead>,
    /// The index of the first entry of the followed schedule that did not match the program.
    pub first_mismatch: Option<usize>,
    pub(super) records: Vec<OperationRecord>,
    /// After a hang, the newest value of each location, and the agents' inspectors.
    pub(super) hang_snapshot: Option<(Vec<u64>, Vec<P::Inspector>)>,
}

impl<P: Program> Run<P> {
    /// Calls `body` with the agents' inspectors, or returns `None` if the run did not hang.
    /// Reads through the context return the newest values.
    pub fn inspect_hang<R>(
        &self,
        program: &P,
        body: impl FnOnce(&[P::Inspector]) -> R,
    ) -> Option<R> {
        let (values, inspectors) = self.hang_snapshot.as_ref()?;
        Some(program.context().with_snapshot(values, || body(inspectors)))
    }

    /// Returns the number of simulated operations and observations.
    pub fn operation_count(&self) -> usize {
        self.records.len()
    }

    /// Returns the sort key for shrinking: the numbers of stale reads, of schedule points and of
    /// observations. Stale reads come first, since a run with none needs no weak memory.
    pub fn measure_complexity(&self) -> (usize, usize, usize) {
        (self.stale_reads.len(), self.build_schedule().len(), self.observations.len())
    }

    /// Returns a point for each context switch and stale read.
    /// [`follow_schedule`](super::follow_schedule) reproduces the run from them.
    pub fn build_schedule(&self) -> Vec<SchedulePoint> {
        let mut records = self.records.iter().filter(|record| !record.is_idle).peekable();
        let mut schedule = Vec::new();
        while let Some(&OperationRecord { agent, occurrence, site, age, .. }) = records.next() {
            if age > 0 || records.peek().is_none_or(|next| next.agent != agent) {
                let (agent, age) = (agent as usize, age.into());
                schedule.push(SchedulePoint { agent, site, occurrence, age });
            }
        }
        schedule
    }
}
