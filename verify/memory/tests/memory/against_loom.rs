//! Compares the search with loom. Each known difference has its own test, with the axioms as the
//! reference. Random programs must not differ in any other way.

use std::sync::atomic::Ordering::{AcqRel, Acquire, SeqCst};

use twinslot_memory::Update;

use crate::support::axioms::{Model, solve_axioms};
use crate::support::generate::Features;
use crate::support::on_loom::{Companions, run_on_loom};
use crate::support::script::{ATOMIC_COUNT, Command};
use crate::support::{Script, Verdict, search_verdict};

#[track_caller]
fn assert_loom_diff(script: &Script, companions: Companions, missing: &[&str], extra: &[&str]) {
    let expected = solve_axioms(script, Model::Cpp20).into_outcomes();
    assert_eq!(search_verdict(script).into_outcomes(), expected);
    let loom = run_on_loom(script, companions).into_outcomes();
    assert_eq!(Vec::from_iter(expected.difference(&loom)), missing, "missed");
    assert_eq!(Vec::from_iter(loom.difference(&expected)), extra, "extra");
}

#[test]
fn loom_misses_interleaving_without_companions() {
    let script = Script::new(&["load x rlx; add x 1 rlx"; 2]);
    assert_loom_diff(&script, Companions::Without, &["11 00"], &[]);
    assert_loom_diff(&script, Companions::With, &[], &[]);
}

#[test]
fn loom_allows_store_inside_update() {
    let script = Script::new(&["swap x 1 rlx", "store x 2 rlx"]).with_finals(1);
    assert_loom_diff(&script, Companions::With, &[], &["0 1"]);
}

#[test]
fn loom_never_orders_update_before_executed_store() {
    let script = Script::new(&["store x 1 rlx; store y 1 rlx", "load y rlx; swap x 2 rlx"]);
    assert_loom_diff(&script, Companions::With, &["10"], &[]);
}

#[test]
fn loom_allows_inconsistent_modification_order() {
    // Reading 1 puts 3 before 1 and so before 2, and yet 1 is the final value.
    let threads = ["store x 1 rlx; store x 2 rlx", "store x 3 rlx; load x rlx"];
    assert_loom_diff(&Script::new(&threads).with_finals(1), Companions::With, &[], &["1 1"]);
}

#[test]
fn loom_never_fails_cas_on_stale_value() {
    let script = Script::new(&["swap x 1 rlx; store y 1 rlx", "load y rlx; cas x 1 2 rlx rlx"]);
    assert_loom_diff(&script, Companions::With, &["0 10"], &[]);
}

#[test]
fn loom_misses_one_seqcst_fence_order() {
    let threads = ["load x rlx; fence sc; load y rlx", "store y 1 rlx; store x 1 rlx; fence sc"];
    assert_loom_diff(&Script::new(&threads), Companions::With, &["10"], &[]);
}

#[test]
fn loom_acquire_fence_acquires_other_threads_loads() {
    let script = Script::new(&[
        "store x 1 rlx; store y 1 rel",
        "load y rlx; store z 1 rel",
        "load z acq; fence acq; load x rlx",
    ]);
    assert_loom_diff(&script, Companions::Without, &["1 10"], &[]);
}

/// The known loom differences, tested above, that a program can trigger.
struct KnownDiffs {
    may_miss: bool,
    may_add: bool,
    companions: Companions,
}

impl KnownDiffs {
    fn from_script(script: &Script) -> Self {
        let threads = script.threads.iter().enumerate();
        let commands = threads.flat_map(|(t, lines)| lines.iter().map(move |l| (t, &l.command)));
        let commands: Vec<_> = commands.collect();
        let mut this = Self { may_miss: false, may_add: false, companions: Companions::Without };
        for (i, &(thread, a)) in commands.iter().enumerate() {
            let acquires = matches!(a, Command::Fence(Acquire | AcqRel | SeqCst));
            this.may_miss |= acquires && script.threads.len() > 2;
            for (j, &(other, b)) in commands.iter().enumerate() {
                match (a, b) {
                    _ if a.location() != b.location() => {}
                    (Command::Load(..), _) if thread == other && i < j && b.may_write() => {
                        this.companions = Companions::With;
                    }
                    _ if thread == other => {}
                    (Command::Store(..), Command::Store(..)) => this.may_add = true,
                    (Command::Store(..), Command::Update(..)) => {
                        (this.may_miss, this.may_add) = (true, true);
                    }
                    (Command::Update(_, Update::CompareExchange { .. }, _), _) => {
                        this.may_miss |= b.may_write();
                    }
                    (Command::Fence(SeqCst), Command::Fence(SeqCst)) => this.may_miss = true,
                    _ => {}
                }
            }
        }
        this
    }
}

/// Returns whether loom can check `script` quickly, and within its history of 7 stores.
fn is_small(script: &Script) -> bool {
    let atomic =
        |command: &&Command| command.location().is_some_and(|location| location < ATOMIC_COUNT);
    let with_companions = KnownDiffs::from_script(script).companions == Companions::With;
    script.commands().filter(atomic).count() <= 6 && (script.threads.len() == 2 || !with_companions)
}

fn has_no_known_diff(script: &Script) -> bool {
    matches!(KnownDiffs::from_script(script), KnownDiffs { may_miss: false, may_add: false, .. })
}

fn compute_verdicts(script: &Script) -> (Verdict, Verdict) {
    let searched = script.search_reduced();
    (searched, run_on_loom(script, KnownDiffs::from_script(script).companions))
}

#[track_caller]
fn assert_agreement(script: &Script) -> Verdict {
    let (searched, loom) = compute_verdicts(script);
    assert_eq!(searched, loom, "{script}");
    searched
}

#[test]
fn loom_outcomes_match_without_known_differences() {
    let is_weak =
        |script: &&Script| assert_agreement(script) != solve_axioms(script, Model::SeqCst);
    for (threads, seeds, min_weak_count) in [(2, 0..6_000, 50), (3, 0..16_000, 3)] {
        let scripts =
            Features::ATOMICS.list_scripts(seeds).filter(|script| script.threads.len() == threads);
        let scripts: Vec<_> = scripts.filter(is_small).filter(has_no_known_diff).collect();
        let weak_count = scripts.iter().filter(is_weak).count();
        println!("{weak_count} of {} programs of {threads} threads are weak", scripts.len());
        assert!(weak_count >= min_weak_count);
    }
}

#[test]
fn loom_races_match_without_known_differences() {
    let scripts = Features::CELLS.list_scripts(0..1_000).filter(is_small).filter(has_no_known_diff);
    let verdicts: Vec<_> = scripts.map(|script| assert_agreement(&script)).collect();
    let race_count = verdicts.iter().filter(|&verdict| *verdict == Verdict::Races).count();
    println!("{race_count} of {} programs race", verdicts.len());
    assert!(race_count >= 10 && verdicts.len() - race_count >= 10);
}

#[test]
fn loom_differs_only_in_known_direction() {
    let mut compared_count = 0;
    for script in
        Features::ATOMICS.list_scripts(0..1_000).filter(|s| s.threads.len() == 2 && is_small(s))
    {
        let KnownDiffs { may_miss, may_add, .. } = KnownDiffs::from_script(&script);
        if may_miss != may_add {
            let (searched, loom) = compute_verdicts(&script);
            let (searched, loom) = (searched.into_outcomes(), loom.into_outcomes());
            assert!(may_miss || searched.is_subset(&loom), "loom misses outcomes on {script}");
            assert!(may_add || loom.is_subset(&searched), "loom has extra outcomes on {script}");
            compared_count += 1;
        }
    }
    println!("{compared_count} programs compared");
    assert!(compared_count >= 50);
}
