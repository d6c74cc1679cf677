//! After an idle step a driver may park without notifying, so the step must change nothing.

use quickcheck::{Gen, QuickCheck};
use twinslot_runtime::protocol::agent::{AdmissionMode, Core, Scheduler, StepOutcome};
use twinslot_runtime::{Machine, Work};

use crate::fixture::{AIC, AIV, Run};

/// Each entry of `schedule` is a scheduler, whether it accepts work, and whether its cores then
/// step.
fn check_idle_steps(schedule: Vec<(u8, bool, bool)>, has_backlog: bool, sync_start: bool) {
    let run = Run::new(Machine {
        clusters: 3,
        schedulers: 3,
        matrix_cores: 1,
        window: 32,
        // A pop from the spill list moves no cursor, which would be progress in itself.
        queue_slots: 1,
        backlog: if has_backlog { 32 } else { 1 },
        ..Machine::default()
    });
    let gang = Work { blocks: 3, sync_start, ..AIV };
    [AIC, AIV, AIC, gang].repeat(8).into_iter().for_each(|work| _ = run.submit(&[], work));
    let mut schedulers: Vec<_> = Scheduler::create_all(&run.shared).collect();
    let mut cores: Vec<_> = Core::create_all(&run.shared).collect();
    for (index, is_open, should_step_cores) in schedule {
        let scheduler = &mut schedulers[usize::from(index) % 3];
        let before = scheduler.clone();
        run.take_events();
        let mode = if is_open { AdmissionMode::Open } else { AdmissionMode::Closed };
        if scheduler.step(&run.shared, mode) == StepOutcome::Idle {
            assert_eq!((&*scheduler, run.take_events()), (&before, vec![]));
        }
        let own_cores = cores.iter_mut().filter(|core| core.owner(&run.shared) == before.id());
        own_cores.filter(|_| should_step_cores).for_each(|core| _ = core.step(&run.shared));
    }
}

#[test]
fn idle_step_changes_and_logs_nothing() {
    QuickCheck::new()
        .rng(Gen::from_size_and_seed(100, 0))
        .tests(300)
        .quickcheck(check_idle_steps as fn(_, _, _));
}
