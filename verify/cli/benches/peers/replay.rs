//! `replay` compared with only parsing the trace, and how `replay` and `view` scale.

use std::fs::{self, File};
use std::hint::black_box;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use serde_json::{Value, json};
use twinslot_harness::replay;
use twinslot_trace::Order;

use crate::capacity::find_earlier;
use crate::program::{build_command, get_scratch_path, measure_peak_megabytes, time_command};
use crate::timing::{print_table_header, time_call, time_interleaved};

const ROUND_COUNT: usize = 3;

/// A name, a machine, the generator of each task, the number of tasks that yields about three
/// million events, and the order of the trace.
type TraceKind = (&'static str, &'static str, fn(u32) -> Value, u32, Order);

const TRACE_KINDS: [TraceKind; 4] = [
    ("Stencil", "host", build_stencil_task, 400_000, Order::Line),
    ("Mixed", "a5", build_mixed_task, 180_000, Order::Line),
    ("Definitions", "a2a3", build_layer_task, 60_000, Order::Line),
    ("Stencil by `seq`", "a5", build_stencil_task, 400_000, Order::Seq),
];

fn build_stencil_task(id: u32) -> Value {
    json!({"id": id, "deps": find_earlier(id, [7, 100])})
}

fn build_mixed_task(id: u32) -> Value {
    let mut rng = fastrand::Rng::with_seed(id.into());
    let shape = rng.choice(["aic", "aiv", "aiv", "mix", "dummy"]);
    let blocks = if shape == Some("dummy") { 1 } else { rng.u32(1..=4) };
    let deps = find_earlier(id, (0..rng.u32(0..5)).map(|_| rng.u32(1..2_000)));
    json!({"id": id, "shape": shape, "blocks": blocks, "deps": deps})
}

fn build_layer_task(id: u32) -> Value {
    json!({"id": id, "definition": "layer", "deps": find_earlier(id, [16])})
}

fn record_trace((_, machine, build_task, _, order): TraceKind, task_count: u32, trace: &Path) {
    let nodes = json!([
        {"id": "q", "shape": "aic"}, {"id": "k", "shape": "aic"},
        {"id": "attend", "shape": "mix", "deps": ["q", "k"]}, {"id": "norm", "deps": ["attend"]},
    ]);
    let tasks: Vec<_> = (0..task_count).map(|id| build_task(id).to_string()).collect();
    let (graph, definitions) =
        (get_scratch_path("replayed.json"), json!({"layer": {"tasks": nodes}}));
    let text = format!(r#"{{"definitions":{definitions},"tasks":[{}]}}"#, tasks.join(","));
    fs::write(&graph, text).unwrap();
    // On a busy computer, a narrow graph takes minutes on several threads, because of handoffs.
    let mut run = build_command("run");
    run.arg(&graph).args(["--machine", machine, "--threads", "1", "--record"]);
    time_command(run.arg(trace), 0);
    fs::remove_file(graph).unwrap();
    if order == Order::Seq {
        convert_to_seq_order(trace);
    }
}

/// Adds `seq` and `ns` to the events, and writes them as the concatenated buffers of four threads.
fn convert_to_seq_order(trace: &Path) {
    let text = fs::read_to_string(trace).unwrap();
    let (header, events) = text.split_once('\n').unwrap();
    let mut buffers = [const { Vec::new() }; 4];
    let mut rng = fastrand::Rng::with_seed(0);
    for (seq, event) in events.lines().enumerate() {
        let buffer = &mut buffers[rng.usize(..4)];
        writeln!(buffer, r#"{{"seq":{seq},"ns":{},{}"#, seq * 37, &event[1..]).unwrap();
    }
    let mut file = BufWriter::new(File::create(trace).unwrap());
    writeln!(file, r#"{{"order":"seq",{}"#, &header[1..]).unwrap();
    buffers.iter().for_each(|buffer| file.write_all(buffer).unwrap());
    file.flush().unwrap();
}

/// The peer: parses each line, and returns the line count.
fn parse_lines(trace: &Path) -> u64 {
    let mut file = BufReader::with_capacity(1 << 17, File::open(trace).unwrap());
    let (mut line, mut line_count) = (Vec::new(), 0);
    while file.read_until(b'\n', &mut line).unwrap() > 0 {
        black_box(serde_json::from_slice::<Value>(&line).unwrap());
        line.clear();
        line_count += 1;
    }
    line_count
}

pub fn compare_with_parsing() {
    print_table_header(
        &format!("`replay` compared with parsing each line to a `Value`: medians of {ROUND_COUNT}"),
        &["Trace", "Events", "Program", "Library", "Parsing", "Parsing / program", "Memory"],
    );
    let trace = get_scratch_path("replayed.jsonl");
    for kind @ (name, machine, _, max_task_count, _) in TRACE_KINDS {
        for task_count in [20, max_task_count / 10, max_task_count] {
            record_trace(kind, task_count, &trace);
            let mut command = build_command("replay");
            command.arg(&trace);
            let check_trace = || replay(File::open(&trace).unwrap(), Default::default()).unwrap();
            let mut event_count = 0;
            let [program, library, peer] =
                time_interleaved(ROUND_COUNT, |contender| match contender {
                    0 => time_command(&mut command, 0),
                    1 => time_call(|| assert!(check_trace().is_as_expected())).0,
                    _ => time_call(|| event_count = parse_lines(&trace) - 1).0,
                });
            println!(
                "| {name} on `{machine}` | {event_count} | {program:.1?} | {library:.1?} | {peer:.1?} | {:.2} | {:.0} MB |",
                peer.div_duration_f64(program),
                measure_peak_megabytes(&command),
            );
        }
    }
    measure_view(&trace);
    fs::remove_file(trace).unwrap();
}

fn measure_view(trace: &Path) {
    print_table_header(
        &format!("`view` of the mixed trace: medians of {ROUND_COUNT}"),
        &["Events", "Page", "Memory", "Perfetto", "Memory"],
    );
    let kind = TRACE_KINDS[1];
    // `view` does not replace a file of the other format.
    let outputs = ["viewed.html", "viewed.json"].map(get_scratch_path);
    // The largest is just under the limit of a page.
    for task_count in [20, 2_500, 25_000] {
        record_trace(kind, task_count, trace);
        let mut commands =
            [(None, &outputs[0]), (Some("--perfetto"), &outputs[1])].map(|(flag, output)| {
                let mut command = build_command("view");
                command.arg(trace).args(flag).arg("-o").arg(output);
                command
            });
        let times: [_; 2] =
            time_interleaved(ROUND_COUNT, |contender| time_command(&mut commands[contender], 0));
        print!("| {} |", parse_lines(trace) - 1);
        for (time, command) in times.iter().zip(&commands) {
            print!(" {time:.1?} | {:.0} MB |", measure_peak_megabytes(command));
        }
        println!();
    }
    outputs.into_iter().for_each(|output| fs::remove_file(output).unwrap());
}
