//! Minimizes a failing schedule.

use std::rc::Rc;

use super::follow::follow_schedule;
use super::run::{Run, SchedulePoint};
use crate::program::Program;

/// Bounds the work on a long run. It counts operations, not time, so the result is deterministic.
const OPERATIONS_MAX: usize = 20_000_000;

/// Removes and merges schedule points, and removes staleness, while `is_same_failure` holds. Unless
/// the work limit is reached, no single such change improves the result.
pub fn shrink_run<P: Program>(
    program: &Rc<P>,
    run: Run<P>,
    is_same_failure: impl Fn(&Run<P>) -> bool,
) -> Run<P> {
    let mut best = run;
    let mut operation_count = 0;
    'improved: loop {
        let schedule = best.build_schedule();
        for candidate in list_candidates(&schedule) {
            let run = follow_schedule(program, &candidate);
            operation_count += run.operation_count();
            if is_same_failure(&run) && run.measure_complexity() < best.measure_complexity() {
                best = run;
                continue 'improved;
            }
            if operation_count > OPERATIONS_MAX {
                break;
            }
        }
        return best;
    }
}

/// Returns variants of `schedule` with a range removed, a point moved earlier, or an age set to 0.
fn list_candidates(schedule: &[SchedulePoint]) -> impl Iterator<Item = Vec<SchedulePoint>> {
    let len = schedule.len();
    let sizes =
        std::iter::successors(Some(len), |size| Some(size / 2)).take_while(|&size| size > 0);
    let dropped = sizes.flat_map(move |size| {
        (0..len)
            .step_by(size)
            .map(move |index| [&schedule[..index], &schedule[len.min(index + size)..]].concat())
    });
    let hoisted = (0..len).filter_map(move |index| {
        let previous =
            schedule[..index].iter().rposition(|point| point.agent == schedule[index].agent)?;
        let mut candidate = schedule.to_vec();
        candidate[previous + 1..=index].rotate_right(1);
        Some(candidate)
    });
    let without_staleness = (0..len).filter(|&index| schedule[index].age > 0).map(|index| {
        let mut candidate = schedule.to_vec();
        candidate[index].age = 0;
        candidate
    });
    dropped.chain(hoisted).chain(without_staleness)
}
