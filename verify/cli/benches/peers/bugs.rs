//! Finding a bug, compared with shuttle.

use std::time::{Duration, Instant};

use twinslot_harness::engine::shuttle::Strategy;
use twinslot_harness::engine::{Stop, shuttle, sim};
use twinslot_harness::{Fault, Reporter, Shard, SiteChange, Variant, generate_scenario_on};
use twinslot_model::Limits;
use twinslot_trace::Machine;

use crate::program::{build_command, get_scratch_path, time_command};
use crate::timing::{compute_geometric_mean, compute_median, print_table_header};

const CAMPAIGN_COUNT: u64 = 20;
/// A campaign that times out counts as taking this long, which can only underestimate its time.
const TIMEOUT: Duration = Duration::from_millis(400);

/// Returns a machine for the faults that need a full queue, a full ring or a token wrap.
fn create_tight_a5() -> Machine {
    Machine { window: 4, queue_slots: 2, first_token: 0x7FFF_FFEF, ..Machine::a5() }
}

/// Returns the time to the first failure, with a new graph from each seed. Uses shuttle if there is
/// a `strategy`, and otherwise `sim`.
fn time_campaign(
    machine: Machine,
    variant: Variant,
    strategy: Option<Strategy>,
    first_seed: u64,
) -> Duration {
    let start = Instant::now();
    let limits = Limits { deadline: Some(start + TIMEOUT), ..Limits::default() };
    let fails = |seed| {
        let scenario = generate_scenario_on(machine, seed);
        let explored = match strategy {
            None => sim::sample_scenario(&scenario, variant, seed),
            Some(strategy) => shuttle::sample_scenario(strategy, &scenario, variant, seed, &limits),
        };
        matches!(explored.stop, Some(Stop::Violated(_)))
    };
    let seeds = (0..).map(|run| Shard::default().derive_seed(first_seed, run));
    let is_found = seeds.take_while(|_| limits.check_time().is_ok()).any(fails);
    if is_found { start.elapsed().min(TIMEOUT) } else { TIMEOUT }
}

/// Returns each contender's median. A contender is skipped once half of its campaigns have timed out.
fn measure_medians<const N: usize>(
    machine: Machine,
    variant: Variant,
    contenders: [Option<Strategy>; N],
) -> [Duration; N] {
    let mut times = [const { Vec::new() }; N];
    for first_seed in 0..CAMPAIGN_COUNT {
        for (times, strategy) in times.iter_mut().zip(contenders) {
            let timeout_count = times.iter().filter(|&&time| time == TIMEOUT).count() as u64;
            times.push(if 2 * timeout_count < CAMPAIGN_COUNT {
                time_campaign(machine, variant, strategy, first_seed)
            } else {
                TIMEOUT
            });
        }
    }
    times.map(compute_median)
}

fn format_time(time: Duration) -> String {
    format!("{}{time:.1?}", if time == TIMEOUT { "over " } else { "" })
}

pub fn compare_with_shuttle() {
    print_table_header(
        &format!(
            "Time to the first failure, set-up included: median of {CAMPAIGN_COUNT} campaigns"
        ),
        &["Fault", "Machine", "`sim`", "shuttle", "Ratio"],
    );
    let (mut between_steps, mut inside_steps) = (Vec::new(), Vec::new());
    for &Fault { name, variant, .. } in Fault::list_all().filter(|fault| !fault.is_benign) {
        let is_invisible_to_shuttle = variant.weakens_ordering()
            || variant.reporter != Reporter::Shipped
            || name == "ack-before-copy";
        if is_invisible_to_shuttle {
            let [twinslot_time] = measure_medians(Machine::a5(), variant, [None]);
            println!("| {name} | a5 | {} | cannot detect it | |", format_time(twinslot_time));
            continue;
        }
        for (machine_name, machine) in [("a5", Machine::a5()), ("tight a5", create_tight_a5())] {
            let contenders = [None, Some(Strategy::Random), Some(Strategy::Pct)];
            let [twinslot_time, random, pct] = measure_medians(machine, variant, contenders);
            let peer_time = random.min(pct);
            let ratio = peer_time.div_duration_f64(twinslot_time);
            let times = [twinslot_time, peer_time].map(format_time).join(" | ");
            println!("| {name} | {machine_name} | {times} | {ratio:.1} |");
            if twinslot_time.min(peer_time) < TIMEOUT {
                let splits = variant.sites.iter().any(|(_, change)| *change == SiteChange::Split);
                if splits { &mut inside_steps } else { &mut between_steps }.push(ratio);
                break;
            }
        }
    }
    println!();
    for (kind, ratios) in
        [("incorrect rules", between_steps), ("races inside a step", inside_steps)]
    {
        let mean = compute_geometric_mean(&ratios);
        println!("Geometric mean over {} {kind}: at least {mean:.1}x", ratios.len());
    }
}

/// Omits shuttle, which can need more than a minute.
pub fn measure_shrinking() {
    print_table_header(
        "The whole process on a5 and `sim`, with shrinking: the median of 5 seeds",
        &["Fault", "Time"],
    );
    for fault in
        ["no-ack-wait", "d-clears-state", "no-case-a", "first-arriver-leads", "relaxed-arrival"]
    {
        let time_detection = |seed: u32| {
            let mut verify = build_command("verify");
            verify.args(["a5", "--jobs", "1", "--engine", "sim", "--fault", fault]);
            verify.arg(format!("--seed={}", 1_000 * seed));
            time_command(verify.arg("--out").arg(get_scratch_path("failures")), 1)
        };
        println!("| {fault} | {:.1?} |", compute_median((0..5).map(time_detection)));
    }
}
