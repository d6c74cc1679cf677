//! The random generators cover every feature. A generator that lost one would still produce
//! conforming traces, but would test less of the monitor.

use std::collections::{BTreeMap, BTreeSet};

use twinslot_model::{Parts, generate_scenario, generate_trace, run_random_walk};
use twinslot_trace::{Event, KernelBehavior, Machine, Scenario, Shape, Task, code};

use crate::fixtures::*;

fn generate_scenarios() -> Vec<Scenario> {
    (0..1_000).map(generate_scenario).collect()
}

fn list_tasks_and_nodes(scenario: &Scenario) -> impl Iterator<Item = &Task> {
    scenario.tasks.iter().flat_map(|task| task.nodes.iter().chain([task]))
}

#[test]
fn every_machine_setting_varies() {
    let scenarios = generate_scenarios();
    assert!(scenarios.iter().all(|scenario| scenario.validate().is_ok()));
    macro_rules! assert_varies {
        ($($setting:ident)+) => {
            // With no `..`, a new setting must be listed.
            let Machine { $($setting),+ } = scenarios[0].machine;
            $(assert!(scenarios.iter().any(|s| s.machine.$setting != $setting), stringify!($setting));)+
        };
    }
    assert_varies!(
        clusters schedulers matrix_cores vector_cores rings window node_slots queue_slots on_full
        backlog slots serial payload_buffers release first_token
    );
}

#[test]
fn each_task_feature_occurs_in_minority() {
    let scenarios = generate_scenarios();
    let tasks = Vec::from_iter(scenarios.iter().flat_map(list_tasks_and_nodes));
    type Feature = fn(&Task) -> bool;
    let features: [(&str, Feature); 9] = [
        ("producers", |task| !task.deps.is_empty() && task.nodes.is_empty()),
        ("nodes and producers", |task| !task.deps.is_empty() && !task.nodes.is_empty()),
        ("a panic", |task| task.kernel == KernelBehavior::Panics),
        ("a new scope", |task| task.scope_depth > 0 && task.new_scope),
        ("a true predicate", |task| task.work.predicate == Some(true)),
        ("a false predicate", |task| task.work.predicate == Some(false)),
        ("blocks", |task| task.work.blocks > 1 && !task.work.sync_start),
        ("sync-start blocks", |task| task.work.blocks > 1 && task.work.sync_start),
        ("kernel ids", |task| task.work.kernels.is_some()),
    ];
    for (name, has_feature) in features {
        let count = tasks.iter().filter(|task| has_feature(task)).count();
        assert!((1..tasks.len() / 2).contains(&count), "{count} of {} have {name}", tasks.len());
    }
    // Only a sync-start task must fit all at once.
    let has_more_blocks_than_cores =
        |s: &&Scenario| s.tasks.iter().any(|t| t.work.blocks > s.machine.cores());
    assert!(scenarios.iter().filter(has_more_blocks_than_cores).count() > scenarios.len() / 10);
    let ordinary = tasks.iter().filter(|task| task.nodes.is_empty());
    let shapes = ordinary.map(|Task { work, .. }| {
        work.kernels.map_or(format!("{:?}", work.shape), |ids| format!("{ids:?}"))
    });
    let expected = ["Aic", "Aiv", "Mix", "Dummy", "[-1, -1, 5]", "[-1, 4, 5]", "[3, -1, 5]"];
    assert_eq!(BTreeSet::from_iter(shapes), expected.map(String::from).into());
}

#[test]
fn sync_start_tasks_fill_but_rarely_exceed_machine() {
    let (mut exact_fits, mut oversized_count, mut total_count) = (BTreeSet::new(), 0, 0);
    for scenario in generate_scenarios() {
        let Machine { clusters, vector_cores, .. } = scenario.machine;
        for Task { work, .. } in list_tasks_and_nodes(&scenario) {
            if !work.sync_start || work.shape == Shape::Dummy {
                continue;
            }
            let is_one_vector = Parts::from_work(work) == Parts { matrix: 0, vector: 1 };
            let capacity = clusters * if is_one_vector { vector_cores } else { 1 };
            exact_fits.extend((work.blocks == capacity).then_some((is_one_vector, capacity)));
            oversized_count += usize::from(work.blocks > capacity);
            total_count += 1;
        }
    }
    assert!(exact_fits.contains(&(true, 4)) && exact_fits.contains(&(false, 3)), "{exact_fits:?}");
    assert!((1..total_count / 20).contains(&oversized_count), "{oversized_count} of {total_count}");
}

/// Returns whether a scheduler polls another core between a task's finish and its completion.
fn has_late_completion(events: &[Event]) -> bool {
    let (mut last_polled, mut cores) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    events.iter().any(|event| {
        match *event {
            Event::Dispatch { core, task, .. } => cores.entry(task).or_default().push(core),
            Event::Poll { thread, core, .. } => _ = last_polled.insert(thread, core),
            Event::Complete { thread, task, .. } => {
                return cores
                    .get(&task)
                    .is_some_and(|owned| !owned.contains(&last_polled[&thread]));
            }
            _ => {}
        }
        false
    })
}

#[test]
fn traces_cover_benign_variants_and_omitted_keys() {
    use Event::*;
    let mut observed = BTreeSet::new();
    for (header, events) in (0..150).map(generate_trace) {
        observed.insert(if header.ring_window.is_some() { "a window" } else { "no window" });
        observed.insert(if header.queue_slots.is_some() { "a capacity" } else { "no capacity" });
        observed.extend(has_late_completion(&events).then_some("a late completion"));
        let polls = Vec::from_iter(events.iter().filter(|event| matches!(event, Poll { .. })));
        observed
            .extend(polls.windows(2).any(|pair| pair[0] == pair[1]).then_some("a repeated poll"));
        for event in &events {
            let Submit(submission) = event else { continue };
            if submission.task.0 >> 32 == 4 {
                let is_marked = submission.node_of.is_some();
                observed.insert(if is_marked { "a marked node" } else { "an unmarked node" });
            }
            let skipped = events.iter().find_map(|event| match *event {
                Complete { task, skipped, .. } if task == submission.task => Some(skipped),
                _ => None,
            });
            observed.extend(match (submission.work.predicate, skipped) {
                (Some(false), Some(true)) => Some("a skip logged twice"),
                (Some(false), Some(false)) => Some("a skip logged at submission"),
                (None, Some(true)) => Some("a skip logged at completion"),
                _ => None,
            });
        }
    }
    assert_eq!(observed.len(), 11, "{observed:?}");
}

#[test]
fn walk_stops_at_limit_or_without_fair_action() {
    let non_terminating = Task { kernel: KernelBehavior::NeverReturns, ..build_task(AIV, &[]) };
    let scenario = build_scenario(ONE_CORE, &[non_terminating]).with_cancellation();
    let run = build_run(&scenario);
    assert_eq!(run_random_walk(&run, 0, 0), []);
    // Fairness never forces a cancellation, so a walk does not wait for one.
    let cancellations = (0..100).map(|seed| {
        let events = run_random_walk(&run, seed, 10_000);
        events.contains(&Event::Error { code: code::CANCELLED, thread: None })
    });
    let cancelled_count = cancellations.filter(|&is_cancelled| is_cancelled).count();
    assert!((1..20).contains(&cancelled_count), "{cancelled_count}");
}
