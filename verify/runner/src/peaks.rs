//! The peak occupancy of each ready queue in a recorded run.

use std::collections::HashMap;

use twinslot_runtime::Populations;
use twinslot_trace::Event;

/// Returns the peak number of tasks in each queue. A task counts from its push or spill until the
/// first event of the scheduler that pops it.
pub fn compute_queue_peaks<'a>(events: impl Iterator<Item = &'a Event>) -> Populations {
    let mut queue_by_task = HashMap::new();
    let [mut occupancies, mut peaks] = [Populations::default(); 2];
    for event in events {
        match *event {
            Event::Push { task, queue } | Event::Full { task, queue } => {
                let queue = queue as usize;
                queue_by_task.insert(task, queue);
                occupancies[queue] += 1;
                peaks[queue] = peaks[queue].max(occupancies[queue]);
            }
            Event::Dispatch { task, .. }
            | Event::Reserve { task, .. }
            | Event::Prepare { task, .. }
            | Event::Launch { task, .. }
            | Event::Complete { task, .. } => {
                queue_by_task.remove(&task).into_iter().for_each(|queue| occupancies[queue] -= 1)
            }
            _ => {}
        }
    }
    peaks
}
