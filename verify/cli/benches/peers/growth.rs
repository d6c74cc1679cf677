//! How `run` and `verify` scale to ten times the tasks.

use std::fs;

use crate::program::{build_command, get_scratch_path, measure_peak_megabytes, time_command};
use crate::runtime::Dag;
use crate::timing::{print_table_header, time_interleaved};

pub fn measure_growth() {
    print_table_header(
        "The whole process on layers of 1,000 tasks: the median of 3",
        &["Command", "Tasks", "Time", "Memory", "Ten times the tasks", "Memory"],
    );
    let commands: [(&str, &[&str], u32); 4] = [
        ("run", &[], 100),
        ("run", &["--streamed"], 100),
        ("run", &["--machine", "a5"], 100),
        ("verify", &["--engine", "sim", "--jobs", "1", "--graph"], 10),
    ];
    for (name, flags, layer_count) in commands {
        let files = ["small.json", "large.json"].map(get_scratch_path);
        let mut sizes =
            [(layer_count, &files[0]), (10 * layer_count, &files[1])].map(|(layer_count, file)| {
                fs::write(file, Dag::layered(layer_count, 1_000).to_edge_list()).unwrap();
                let mut command = build_command(name);
                command.args(flags).arg(file);
                command
            });
        let [small, large] = time_interleaved(3, |size| time_command(&mut sizes[size], 0));
        let [small_memory, large_memory] = sizes.each_ref().map(measure_peak_megabytes);
        println!(
            "| `{}` | {} | {small:.2?} | {small_memory:.0} MB | {large:.2?} | {large_memory:.0} MB |",
            [&[name], flags].concat().join(" "),
            1_000 * layer_count
        );
        files.into_iter().for_each(|file| fs::remove_file(file).unwrap());
    }
}
