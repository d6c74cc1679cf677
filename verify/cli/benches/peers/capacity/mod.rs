//! `twinslot capacity` compared with scipy's maximum flow, and how it scales.

mod families;
mod scipy;

use std::fs;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use strum::IntoEnumIterator;
use twinslot_capacity::{Capacity, populations};
use twinslot_trace::{Graph, Queue};

pub use self::families::find_earlier;
use self::families::{FAMILIES, GraphFormat, ProducerFn, generate_graph};
use self::scipy::Scipy;
use crate::program::{build_command, get_scratch_path, measure_peak_megabytes, time_command};
use crate::runtime::get_graph_name;
use crate::timing::{
    ROUND_COUNT, compute_geometric_mean, compute_median, print_table_header, time_call,
    time_interleaved,
};

const TASK_COUNT: u32 = 100_000;
const SCIPY_ROUND_COUNT: usize = 5;
/// On some families, one call to scipy takes minutes.
const TIMEOUT: Duration = Duration::from_secs(2);

pub fn compare_with_scipy(files: &[PathBuf]) {
    compare_widths(files);
    measure_population_pass(files);
    measure_small_input();
    measure_growth();
}

fn list_generated_graphs() -> impl Iterator<Item = (String, ProducerFn, GraphFormat)> {
    FAMILIES.iter().flat_map(|&(family, producers)| {
        [GraphFormat::EdgeList, GraphFormat::Native]
            .map(|format| (format!("{family} ({format})"), producers, format))
    })
}

/// Writes a generated graph over the previous one, and returns its path.
fn write_graph(task_count: u32, producers: ProducerFn, format: GraphFormat) -> PathBuf {
    let path = get_scratch_path("capacity.json");
    fs::write(&path, generate_graph(task_count, producers, format)).unwrap();
    path
}

fn open_graph(path: &Path) -> Graph {
    Graph::open(path).expect("the file is a graph")
}

fn build_capacity_command(path: &Path) -> Command {
    let mut program = build_command("capacity");
    program.arg(path);
    program
}

fn compare_widths(files: &[PathBuf]) {
    print_table_header(
        &format!(
            "Widths, median of {SCIPY_ROUND_COUNT}. The program reads the file; the library and scipy \
             are given the graph. `>` marks where scipy was stopped, with widths left unchecked."
        ),
        &["Graph", "Tasks", "Widest", "Program", "Library", "scipy", "Program, x", "Library, x"],
    );
    let generated = list_generated_graphs()
        .map(|(name, producers, format)| (name, write_graph(TASK_COUNT, producers, format)));
    let given = files.iter().map(|path| (get_graph_name(path), path.clone()));
    let ratios: Vec<_> =
        generated.chain(given).map(|(name, path)| compare_graph(&name, &path)).collect();
    println!("\nGeometric mean for the program: {:.1}x", compute_geometric_mean(&ratios));
}

/// Prints a row, and returns scipy's time divided by the program's.
fn compare_graph(name: &str, path: &Path) -> f64 {
    let graph = open_graph(path);
    let (capacity, mut scipy, mut timeout_time) =
        (Capacity::from_graph(&graph), Scipy::start(&graph), None);
    let report = build_capacity_command(path).arg("--json").output().unwrap().stdout;
    let report: serde_json::Value = serde_json::from_slice(&report).unwrap();
    let [program_time, library, peer] =
        time_interleaved(SCIPY_ROUND_COUNT, |contender| match contender {
            0 => time_command(&mut build_capacity_command(path), 0),
            1 => time_call(|| Capacity::from_graph(&graph)).0,
            _ => timeout_time.unwrap_or_else(|| {
                let result = scipy.compute_widths(TIMEOUT);
                for (queue, width) in result.widths {
                    let reported_width = &report["queues"][queue.to_string()]["width"];
                    assert_eq!(capacity.get_load(queue).width, width, "{name}: {queue}");
                    assert_eq!(reported_width, width, "{name}: the program, {queue}");
                }
                timeout_time = (!result.is_complete).then_some(result.time);
                result.time
            }),
        });
    let max_width = Queue::iter().map(|queue| capacity.get_load(queue).width).max().unwrap_or(0);
    let [ratio, library_ratio] =
        [program_time, library].map(|twinslot_time| peer.div_duration_f64(twinslot_time));
    let bound = if timeout_time.is_some() { "> " } else { "" };
    println!(
        "| {name} | {} | {max_width} | {program_time:.1?} | {library:.1?} | {bound}{peer:.1?} \
         | {bound}{ratio:.1} | {bound}{library_ratio:.1} |",
        count_tasks(&graph)
    );
    ratio
}

/// Includes the nodes of each submitted Definition.
fn count_tasks(graph: &Graph) -> u64 {
    graph.count_submitted_nodes().map(|count| count + 1).sum()
}

fn measure_population_pass(files: &[PathBuf]) {
    print_table_header(
        &format!("The population pass, median of {ROUND_COUNT}"),
        &["Graph", "Tasks", "ns a task"],
    );
    let print_row = |name: &str, graph: Graph| {
        let pass = compute_median(
            (0..ROUND_COUNT).map(|_| time_call(|| populations(black_box(&graph))).0),
        );
        let task_count = count_tasks(&graph);
        println!("| {name} | {task_count} | {:.2} |", pass.as_nanos() as f64 / task_count as f64);
    };
    for (name, producers, format) in list_generated_graphs().take(2) {
        for task_count in [TASK_COUNT / 10, TASK_COUNT, TASK_COUNT * 10] {
            print_row(&name, open_graph(&write_graph(task_count, producers, format)));
        }
    }
    files.iter().for_each(|path| print_row(&get_graph_name(path), open_graph(path)));
}

fn measure_small_input() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../traces/examples/layers.json");
    print_table_header(&format!("A small input, median of {ROUND_COUNT}"), &["Graph", "Program"]);
    let program_time = compute_median(
        (0..ROUND_COUNT).map(|_| time_command(&mut build_capacity_command(&path), 0)),
    );
    println!("| {} | {program_time:.1?} |", get_graph_name(&path));
}

fn measure_growth() {
    print_table_header(
        &format!("The program at {TASK_COUNT} tasks and at ten times that, one run of each"),
        &["Graph", "Time", "Then", "x", "Peak MB", "Then", "x", "The file grows, x"],
    );
    for (name, producers, format) in list_generated_graphs() {
        let measurements = [TASK_COUNT, TASK_COUNT * 10].map(|task_count| {
            let path = write_graph(task_count, producers, format);
            let (time, peak) = time_call(|| measure_peak_megabytes(&build_capacity_command(&path)));
            (time, peak, fs::metadata(path).unwrap().len() as f64)
        });
        let [(time, peak, size), (large_time, large_peak, large_size)] = measurements;
        println!(
            "| {name} | {time:.1?} | {large_time:.1?} | {:.1} | {peak:.0} | {large_peak:.0} | {:.1} | {:.1} |",
            large_time.div_duration_f64(time),
            large_peak / peak,
            large_size / size
        );
    }
}
