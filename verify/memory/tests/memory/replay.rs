//! Tests recording, replaying and shrinking of runs.

use std::rc::Rc;

use twinslot_memory::ProgramFailure::{self, Violated};
use twinslot_memory::Site;
use twinslot_memory::search::Reductions;
use twinslot_memory::sim::{self, ExternalOperation, Run, SchedulePoint, run_random_schedule};
use xxhash_rust::xxh3::xxh3_64;

use crate::support::generate::Features;
use crate::support::program::format_outcome;
use crate::support::{Script, TestProgram, find_failing_run};

const MESSAGE_PASSING: [&str; 2] = ["store x 1 rlx; store y 1 rlx", "load y rlx; load x rlx"];

fn parse_program(threads: &[&str]) -> Rc<TestProgram> {
    Rc::new(Script::new(threads).to_program())
}

#[track_caller]
fn assert_reproducible(program: &Rc<TestProgram>, run: &Run<TestProgram>, script: &Script) {
    let replay = sim::follow_schedule(program, &run.build_schedule());
    assert_eq!(replay.first_mismatch, None, "{script}");
    assert_eq!(replay.failure, run.failure, "{script}");
    assert_eq!(replay.observations, run.observations, "{script}");
    assert_eq!(replay.build_schedule(), run.build_schedule(), "{script}");
    assert_eq!(replay.stale_reads, run.stale_reads, "{script}");
}

#[test]
fn schedule_reproduces_random_run() {
    let (mut failure_count, mut stale_count) = (0, 0);
    for script in Features::ALL.list_scripts(0..300) {
        let program = Rc::new(script.to_program());
        for run in (0..20).map(|seed| run_random_schedule(&program, seed)) {
            assert_reproducible(&program, &run, &script);
            failure_count += usize::from(run.failure.is_some());
            stale_count += usize::from(!run.stale_reads.is_empty());
        }
    }
    assert!(failure_count >= 1_000, "only {failure_count} runs failed");
    assert!(stale_count >= 1_000, "only {stale_count} runs had a stale read");
}

#[test]
fn schedule_reproduces_search_counterexample() {
    let mut failure_count = 0;
    for script in Features::ALL.list_scripts(0..300) {
        let program = Rc::new(script.to_program());
        if let Some(run) = find_failing_run(&program, Reductions::ALL) {
            assert_reproducible(&program, &run, &script);
            failure_count += 1;
        }
    }
    assert!(failure_count >= 100, "only {failure_count} failed");
}

#[test]
fn simulator_replays_search_path_to_any_outcome() {
    for script in Features::OBSERVATIONS.list_scripts(0..40) {
        let outcomes = script.search_reduced().into_outcomes();
        for expected in outcomes.iter().step_by(outcomes.len().div_ceil(6)) {
            let program = Rc::new(script.to_program().with_forbidden_outcome(expected));
            let run =
                find_failing_run(&program, Reductions::ALL).expect("the outcome is reachable");
            assert_eq!(run.failure, Some(Violated(expected.clone())), "{script}");
            assert_reproducible(&program, &run, &script);
        }
    }
}

#[test]
fn schedule_survives_accesses_added_at_other_site() {
    for script in Features::POLLS.list_scripts(0..100) {
        let padded = script.text().iter().map(|thread| thread.replace("; ", "; store z 1 rlx; "));
        let padded = Script::new(&padded.collect::<Vec<_>>()).with_finals(script.final_count);
        let (before, after) = (Rc::new(script.to_program()), Rc::new(padded.to_program()));
        for run in (0..10).map(|seed| run_random_schedule(&before, seed)) {
            let replay = sim::follow_schedule(&after, &run.build_schedule());
            assert_eq!(replay.first_mismatch, None, "{script}");
            assert_eq!(replay.failure, run.failure, "{script}");
            assert_eq!(replay.observations, run.observations, "{script}");
        }
    }
}

#[test]
fn schedule_omits_idle_polls() {
    let program = parse_program(&["await x 1 acq", "store x 1 rel"]);
    let runs: Vec<_> = (0..100).map(|seed| run_random_schedule(&program, seed)).collect();
    assert!(runs.iter().any(|run| run.operation_count() > 4), "no run had an idle poll");
    assert!(
        runs.iter()
            .all(|run| run.build_schedule() == runs[0].build_schedule()
                && run.stale_reads.is_empty())
    );
}

#[test]
fn idle_step_does_not_synchronize() {
    for poll in ["await x 2 acq", "await x 2 rlx; fence acq"] {
        let program =
            parse_program(&["write c 1; store x 1 rel; store x 2 rlx", &format!("{poll}; read c")]);
        let run = sim::follow_choices(&program, &[(0, 2, 0), (1, 1, 0)]);
        assert!(matches!(run.failure, Some(ProgramFailure::Race { .. })));
    }
}

#[test]
fn idle_step_preserves_earlier_fence() {
    let sender = "write c 1; fence rel; await y 1 rlx; store x 1 rlx";
    let program = parse_program(&[sender, "store y 1 rlx; await x 1 acq; read c"]);
    assert_eq!(sim::follow_choices(&program, &[(0, 3, 0)]).failure, None);
}

#[test]
fn random_read_age_is_at_most_seven() {
    let program = parse_program(&[&"add x 1 rlx;".repeat(12), "load x rlx"]);
    let reads = (0..2_000).flat_map(|seed| run_random_schedule(&program, seed).stale_reads);
    assert_eq!(reads.map(|read| read.point.age).max(), Some(7));
}

#[test]
fn mismatched_point_is_reported_and_run_finishes() {
    let program = parse_program(&[MESSAGE_PASSING[0], "await y 1 rlx; load x rlx"]);
    let valid = SchedulePoint { agent: 0, site: Site(0), occurrence: 1, age: 0 };
    assert_eq!(sim::follow_schedule(&program, &[valid]).first_mismatch, None);
    for schedule in [
        &[SchedulePoint { agent: 7, ..valid }][..],
        &[SchedulePoint { site: Site(9), ..valid }],
        &[SchedulePoint { occurrence: 2, ..valid }],
        &[SchedulePoint { age: 1, ..valid }],
        &[SchedulePoint { agent: 1, ..valid }],
        &[valid, valid],
    ] {
        let run = sim::follow_schedule(&program, schedule);
        assert_eq!((run.first_mismatch.is_some(), run.failure), (true, None), "{schedule:?}");
        assert_eq!(format_outcome(&run.oracle), "11");
    }
}

#[test]
fn external_run_replays_stale_reads() {
    let replay = |threads: &[&str], values: [u64; 2]| {
        let stores = [ExternalOperation { agent: 0, value: None }; 2];
        let loads = values.map(|value| ExternalOperation { agent: 1, value: Some(value) });
        sim::replay_external_run(&parse_program(threads), &[stores, loads].concat())
    };
    for (values, stale_count) in [([1, 1], 0), ([1, 0], 1), ([0, 0], 2)] {
        let run = replay(&MESSAGE_PASSING, values);
        assert_eq!((run.first_mismatch, run.stale_reads.len()), (None, stale_count));
        assert_eq!(format_outcome(&run.oracle), format!("{}{}", values[0], values[1]));
    }
    assert!(replay(&MESSAGE_PASSING, [1, 7]).first_mismatch.is_some());
    assert!(
        replay(&["store x 1 rlx; store y 1 rel", "load y acq; load x rlx"], [1, 0])
            .first_mismatch
            .is_some()
    );
    assert!(replay(&MESSAGE_PASSING[..1], [1, 1]).first_mismatch.is_some());
}

#[test]
fn choices_select_agent_length_and_staleness() {
    let program = parse_program(&MESSAGE_PASSING);
    for (choices, expected) in [
        (&[][..], "11"),
        (&[(1, 2, 0)], "00"),
        (&[(3, 1, 0)], "01"),
        (&[(0, 255, 0), (1, 1, 0), (1, 1, 255)], "10"),
    ] {
        let run = sim::follow_choices(&program, choices);
        assert_eq!(run.failure, None, "{choices:?}");
        assert_eq!(format_outcome(&run.oracle), expected, "{choices:?}");
    }
}

#[test]
fn shrinking_keeps_only_required_stale_read() {
    let noise = "add z 1 rlx; step; store z 1 rlx; load z rlx; step; store z 2 rlx";
    let sender = format!("{noise}; {}", MESSAGE_PASSING[0]);
    let receiver = format!("await y 1 rlx; load x rlx; {noise}; if r1 0 emit !");
    let program = parse_program(&[&sender, &receiver, noise]);
    let failing = (0..300)
        .map(|seed| run_random_schedule(&program, seed))
        .filter(|run| run.failure.is_some());
    let mut shortened_count = 0;
    for run in failing {
        let before = run.build_schedule().len();
        let shrunk = sim::shrink_run(&program, run, |run| matches!(run.failure, Some(Violated(_))));
        assert_eq!(
            sim::follow_schedule(&program, &shrunk.build_schedule()).failure,
            Some(Violated("!".into()))
        );
        let locations = shrunk.stale_reads.iter().map(|read| read.location.index());
        assert_eq!(Vec::from_iter(locations), [0]);
        assert!(shrunk.build_schedule().len() <= 5, "{:?}", shrunk.build_schedule());
        shortened_count += usize::from(shrunk.build_schedule().len() < before);
    }
    assert!(shortened_count >= 20, "only {shortened_count} runs were shortened");
}

#[test]
fn shrinking_preserves_failure_kind() {
    let program =
        parse_program(&[MESSAGE_PASSING[0], "await y 1 rlx; load x rlx; if r1 0 emit !; panic"]);
    let run = sim::follow_choices(&program, &[(0, 2, 0), (1, 1, 0), (1, 1, 1)]);
    let shrunk = sim::shrink_run(&program, run, |run| matches!(run.failure, Some(Violated(_))));
    assert_eq!(shrunk.failure, Some(Violated("!".into())));
}

#[test]
fn seeded_runs_match_pinned_hash() {
    let program = parse_program(&[
        "write c 1; store x 1 rel; add y 1 rlx; fence sc; load z rlx; emit A",
        "await x 1 acq; read c; cas y 1 5 acqrel rlx; attach B; store z 1 rlx",
        "store z 2 rlx; step; load y rlx; swap x 2 rlx; load z acq",
    ]);
    let mut text = String::new();
    for run in (0..200).map(|seed| run_random_schedule(&program, seed)) {
        for SchedulePoint { agent, site, occurrence, age } in run.build_schedule() {
            text += &format!("{agent} {} {occurrence} {age},", site.0);
        }
        text += &format_outcome(&run.oracle);
    }
    // Reports quote seeds, so a change to this hash invalidates every reported seed.
    assert_eq!(xxh3_64(text.as_bytes()), 11_550_936_182_967_874_042);
}
