//! Triage, compared with `grep -E` for the usual markers of a hang.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use twinslot_trace::{BusyCore, Cond, CoreId, Stall, StalledTask, TaskId, Token};
use twinslot_triage::{FailureClass, Log, Report, format_stall_report};

use crate::program::{build_command, get_scratch_path, measure_peak_megabytes, time_command};
use crate::timing::{print_table_header, time_call, time_interleaved};

const ROUND_COUNT: usize = 3;
const MARKERS: &str = "STALL|TIMEOUT_EXIT|SHUTDOWN_SNAPSHOT|STUCK-|FATAL|BLOCKED|PTO2 (stall|progress|timeout)\
                       |runtime failed|_error_code|Dispatch|5070[0-9][0-9]";

/// Returns the log lines for one step of a run.
type LineGenerator = fn(&mut Rng, u64) -> String;

const LOG_KINDS: [(&str, LineGenerator); 4] = [
    ("Driver messages, few markers", generate_driver_line),
    ("The same from CI, in colour", generate_coloured_line),
    ("DEBUG: half are dispatch lines", generate_debug_lines),
    ("Nothing but STALL rounds", |_, step| build_stall().round(step).to_string()),
];

fn generate_prefix(rng: &mut Rng, level: &str, step: u64) -> String {
    let (minute, second, micros) = (step / 60_000 % 60, step / 1_000 % 60, rng.u32(..1_000));
    let time = format!("2026-07-01-10:{minute:02}:{second:02}.{:03}.{micros:03}", step % 1_000);
    format!("[{level}] AICPU(4121,aicpu_scheduler):{time} [device_log.cpp:{}]", rng.u32(20..900))
}

fn generate_driver_line(rng: &mut Rng, step: u64) -> String {
    let (address, size, id) = (rng.u64(..1 << 44), rng.u32(..1 << 22), rng.u32(..64));
    let message = match rng.u32(..6) {
        _ if step.is_multiple_of(2_500) => {
            format!("PTO2 progress: completed={} total=0", step / 2_500)
        }
        0 => format!("MemCopy: copy {size} bytes to {address:#x}, kind=1, stream_id={id}"),
        1 => format!("LaunchKernel: kernel matmul_{id} is launched, block_dim=24, args={size}"),
        2 => format!("DevMalloc: Allocate device memory success, ptr={address:#x}, size={size}"),
        3 => format!("SubmitTask: Task submit ok, device_id=1, stream_id={id}, task_type=Notify"),
        4 => format!("step {step}: loss={:.4} lr=3e-4 tokens/s={size} running well", rng.f32()),
        _ => format!("Recycle: stream {id} has completed its tasks up to position {size}"),
    };
    format!("{} {message}\n", generate_prefix(rng, "INFO", step))
}

fn generate_coloured_line(rng: &mut Rng, step: u64) -> String {
    let stamp = format!("2026-07-01T10:00:00.{:07}Z", step % 10_000_000);
    format!("{stamp} \x1b[36m{}\x1b[0m\r\n", generate_driver_line(rng, step).trim_end())
}

fn generate_debug_lines(rng: &mut Rng, step: u64) -> String {
    let (thread, core, slot) = (rng.u32(..4), rng.u32(..72), ["idle", "pending"][rng.usize(..2)]);
    format!(
        "{} Thread {thread}: Dispatched {slot} aiv0 task {step} kernel_id=[-1,5,-1] \
         block_idx=0/total_blocks=1 to core_offset={} core_id={core} reg_task_id={}\n{}",
        generate_prefix(rng, "DEBUG", step),
        core / 4,
        step / 72,
        generate_driver_line(rng, step),
    )
}

/// Returns a stall of 24 clusters, with six running tasks and twelve waiting tasks.
fn build_stall() -> Stall {
    let get_id = |index: u32| TaskId((1 << 32) + 70_000 + u64::from(index));
    let build_task = |index| StalledTask {
        id: get_id(index),
        producers: 2,
        missing: u32::from(index >= 6),
        kernels: [-1, 5, -1],
        name: None,
    };
    let build_core = |index| BusyCore {
        id: CoreId(24 + 7 * index),
        running: (get_id(index), Token(900)),
        pending: None,
        cond: Some((Token(900), Cond::Ack)),
    };
    let (tasks, cores) = ((0..18).map(build_task).collect(), (0..6).map(build_core).collect());
    Stall { clusters: 24, schedulers: 3, completed: 70_000, sealed: true, tasks, cores }
}

fn write_log(log: &Path, generate_lines: LineGenerator, min_bytes: usize) {
    let (mut file, mut rng) = (BufWriter::new(File::create(log).unwrap()), Rng::with_seed(0));
    let (mut byte_count, mut step) = (0, 0);
    while byte_count < min_bytes {
        step += 1;
        let text = generate_lines(&mut rng, step);
        file.write_all(text.as_bytes()).unwrap();
        byte_count += text.len();
    }
    file.write_all(format_stall_report(&build_stall()).as_bytes()).unwrap();
    file.flush().unwrap();
}

fn diagnose_log(log: &Path) {
    let runs = Log::read(File::open(log).unwrap()).unwrap().runs;
    let classes: Vec<_> = runs.iter().map(|run| Report::from_run(run, None).class).collect();
    assert_eq!(classes, [FailureClass::RunningNotFinished]);
}

pub fn compare_with_grep() {
    print_table_header(
        &format!("`triage` compared with `grep -cE` in the C locale: medians of {ROUND_COUNT}"),
        &["Log", "Size", "Program", "Library", "grep", "grep / program", "Memory"],
    );
    let log = get_scratch_path("triaged.log");
    for (name, generate_lines) in LOG_KINDS {
        for min_bytes in [10_000, 30_000_000, 300_000_000] {
            write_log(&log, generate_lines, min_bytes);
            let (mut command, mut grep) = (build_command("triage"), Command::new("grep"));
            command.arg(&log);
            grep.env("LC_ALL", "C").args(["-cE", MARKERS]).arg(&log);
            let [program, library, peer] =
                time_interleaved(ROUND_COUNT, |contender| match contender {
                    0 => time_command(&mut command, 0),
                    1 => time_call(|| diagnose_log(&log)).0,
                    _ => time_command(&mut grep, 0),
                });
            println!(
                "| {name} | {} | {program:.1?} | {library:.1?} | {peer:.1?} | {:.2} | {:.0} MB |",
                bytesize::ByteSize(fs::metadata(&log).unwrap().len()).display().si(),
                peer.div_duration_f64(program),
                measure_peak_megabytes(&command),
            );
        }
    }
    fs::remove_file(log).unwrap();
}
