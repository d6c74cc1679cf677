//! Times each job and its peer in interleaved rounds: `cargo bench -- [ROW...] [GRAPH.json...]`.

mod bugs;
mod capacity;
mod exhaust;
mod growth;
mod program;
mod replay;
mod runtime;
mod timing;
mod triage;

use std::path::PathBuf;

/// Prints the tables of one benchmark. Its argument is the graph files from the command line.
type Row = fn(&[PathBuf]);

const ROWS: &[(&str, Row)] = &[
    ("exhaust", |_| exhaust::compare_with_loom()),
    ("bugs", |_| bugs::compare_with_shuttle()),
    ("shrink", |_| bugs::measure_shrinking()),
    ("growth", |_| growth::measure_growth()),
    ("largest", |_| exhaust::measure_largest_scenarios()),
    ("replay", |_| replay::compare_with_parsing()),
    ("triage", |_| triage::compare_with_grep()),
    ("empty", runtime::compare_empty_tasks),
    ("kernels", |_| runtime::compare_real_kernels()),
    ("caller", |_| runtime::compare_caller_runs()),
    ("gap", |_| runtime::measure_idle_gap()),
    ("tail", |_| runtime::measure_release_tail()),
    ("capacity", capacity::compare_with_scipy),
];

fn main() {
    let arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with('-'));
    let (graphs, selected_rows): (Vec<_>, Vec<_>) =
        arguments.partition(|argument| argument.ends_with(".json"));
    let graphs: Vec<_> = graphs.into_iter().map(PathBuf::from).collect();
    let names: Vec<_> = ROWS.iter().map(|&(name, _)| name).collect();
    for name in &selected_rows {
        assert!(names.contains(&name.as_str()), "`{name}` is not a row; expected one of {names:?}");
    }
    for (name, row) in ROWS {
        if selected_rows.is_empty() || selected_rows.iter().any(|it| it == name) {
            row(&graphs);
        }
    }
}
