//! Exhausting a whole run, compared with loom.

use std::time::{Duration, Instant};

use twinslot_harness::Variant;
use twinslot_harness::engine::loom::{self, InterleavingPlan};
use twinslot_harness::engine::{CheckResult, search};
use twinslot_model::Limits;
use twinslot_trace::{Machine, Scenario, Shape, Work};

use crate::program::{build_command, time_command};
use crate::timing::{ROUND_COUNT, compute_median, print_table_header, time_call, time_interleaved};

/// loom's timeout, as a multiple of the time of the search.
const TARGET_RATIO: u32 = 1_000;

/// Returns a chain of tasks on schedulers that have one core each.
fn build_chain(scheduler_count: u32, task_count: u32) -> Scenario {
    let deps: Vec<Vec<u32>> =
        (0..task_count).map(|task| task.checked_sub(1).into_iter().collect()).collect();
    let machine =
        Machine { clusters: scheduler_count, schedulers: scheduler_count, ..Machine::default() };
    Scenario::new(machine, &deps.iter().map(Vec::as_slice).collect::<Vec<_>>())
}

/// Each scenario has at most five agents, which is the limit of loom.
fn list_scenarios() -> [(&'static str, Scenario); 6] {
    let mut mixed_cores = build_chain(1, 2);
    mixed_cores.machine.matrix_cores = 1;
    mixed_cores.tasks[0].work = Work::of(Shape::Aic);
    let mut coreless_scheduler = build_chain(2, 2);
    coreless_scheduler.machine.clusters = 1;
    [
        ("1 x 1", build_chain(1, 1)),
        ("1 x 2", build_chain(1, 2)),
        ("2 x 1", build_chain(2, 1)),
        ("2 x 2", build_chain(2, 2)),
        ("1 x 2, a matrix and a vector core", mixed_cores),
        ("2 x 2, one scheduler with no core", coreless_scheduler),
    ]
}

pub fn compare_with_loom() {
    print_table_header(
        &format!("Exhausting a whole run: median of {ROUND_COUNT} searches, before and after loom"),
        &["Schedulers x tasks", "`search`", "States", "loom", "Executions", "Ratio"],
    );
    for (name, scenario) in list_scenarios() {
        let search = || search::search_scenario(&scenario, Variant::SHIPPED, &Limits::default());
        let CheckResult { count: state_count, stop: None, .. } = search() else {
            panic!("{name} fails")
        };
        let mut times: Vec<_> = (0..ROUND_COUNT / 2).map(|_| time_call(search).0).collect();
        // A margin, so that a slower second half still leaves the ratio over the target.
        let timeout =
            (TARGET_RATIO * compute_median(times.clone()) * 5 / 4).max(Duration::from_secs(5));
        let limits = Limits { deadline: Some(Instant::now() + timeout), ..Limits::default() };
        let plan = InterleavingPlan::for_whole_run(&scenario);
        let (peer_time, explored) =
            time_call(|| loom::explore_plan(&scenario, &plan, Variant::SHIPPED, &limits));
        times.extend((ROUND_COUNT / 2..ROUND_COUNT).map(|_| time_call(search).0));
        let twinslot_time = compute_median(times);
        let (status, bound) =
            if explored.stop.is_some() { ("unfinished at ", "over ") } else { ("", "") };
        let (execution_count, ratio) = (explored.count, peer_time.div_duration_f64(twinslot_time));
        println!(
            "| {name} | {twinslot_time:.1?} | {state_count} | {status}{peer_time:.1?} | {execution_count} | {bound}{ratio:.0}x |"
        );
    }

    let verify =
        |name, engine| time_command(build_command("verify").args([name, "--engine", engine]), 0);
    let [small, loom_time, large] = time_interleaved(5, |contender| match contender {
        0 => verify("whole-1x1", "search"),
        1 => verify("whole-1x1", "loom"),
        _ => verify("whole-2x2", "search"),
    });
    println!(
        "\nThe whole process: `whole-1x1` {small:.1?}, on loom {loom_time:.1?}; `whole-2x2` {large:.1?}"
    );
}

/// Searches increasingly large scenarios, until one exceeds ten minutes or 20 GiB.
pub fn measure_largest_scenarios() {
    print_table_header(
        "The largest whole runs, on one thread",
        &["Schedulers x tasks", "States", "Time", "Result"],
    );
    for (scheduler_count, task_count) in [(3, 2), (2, 4), (3, 3), (2, 5), (4, 2), (2, 6)] {
        let deadline = Some(Instant::now() + Duration::from_secs(600));
        let limits = Limits { deadline, max_bytes: Some(20 << 30), ..Limits::default() };
        let scenario = build_chain(scheduler_count, task_count);
        let (time, CheckResult { count, stop, .. }) =
            time_call(|| search::search_scenario(&scenario, Variant::SHIPPED, &limits));
        let result = stop.as_ref().map_or("exhausted".into(), |stop| format!("{stop:?}"));
        println!("| {scheduler_count} x {task_count} | {count} | {time:.1?} | {result} |");
        if stop.is_some() {
            break;
        }
    }
}
