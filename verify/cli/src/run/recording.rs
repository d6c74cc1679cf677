//! Saves the trace of a run, whether it completes, fails, hangs or is interrupted.

use std::io::{self, Write};
use std::panic::resume_unwind;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::thread;

use anyhow::Context;
use twinslot_runner::{Runner, compute_queue_peaks};
use twinslot_runtime::{Populations, Recorder, RunError, StallRound};

use crate::output::print_warning;
use crate::{output_file, signals};

/// The reason that a run did not complete.
pub enum RunFailure {
    Runtime(RunError),
    Interrupted,
    ThreadSpawn(io::Error),
}

pub fn print_stall_round(round: StallRound) {
    _ = io::stderr().write_all(round.to_string().as_bytes());
}

/// Records one run to `path`, and returns the peak of each queue. The outer error is a failed write.
pub fn record_trace(
    runner: &Arc<Runner>,
    path: &Path,
) -> anyhow::Result<Result<Populations, RunFailure>> {
    let recorder = Arc::new(Recorder::default());
    let save_trace = || {
        output_file::replace_file(path, |file| recorder.write_trace(runner.graph().machine(), file))
            .with_context(|| format!("cannot write {}", path.display()))
    };
    // From here on, a signal saves the trace. SIGKILL leaves the header, and not an older trace.
    signals::install_stop_handler();
    if !output_file::is_stream(path) {
        save_trace()?;
    }
    let (stall_sender, stall_receiver) = mpsc::channel();
    let on_stall = move |round| {
        print_stall_round(round);
        _ = stall_sender.send(());
    };

    // A hung run may get SIGKILL, so each stall saves the trace. A stream is written only once.
    let mut saved_event_count = 0;
    let save_if_stalled = || {
        if stall_receiver.try_iter().count() > 0 && !output_file::is_stream(path) {
            let event_count = recorder.iter().count();
            if event_count > saved_event_count {
                match save_trace() {
                    Ok(()) => saved_event_count = event_count,
                    Err(error) => print_warning(format_args!("{error:#}")),
                }
            }
        }
    };
    let (runner, sink) = (Arc::clone(runner), Arc::clone(&recorder));
    let result = run_interruptibly(|| runner.record_run(sink, on_stall), save_if_stalled);
    save_trace()?;
    Ok(result.map(|()| compute_queue_peaks(recorder.iter())))
}

/// Runs `work` on a new thread, and calls `on_poll` periodically until it ends or a signal arrives.
/// A kernel cannot be stopped, so interrupted work continues until the process exits.
pub fn run_interruptibly<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, RunError> + Send + 'static,
    mut on_poll: impl FnMut(),
) -> Result<T, RunFailure> {
    let stop_flag = signals::install_stop_handler();
    let worker = thread::Builder::new().spawn(work).map_err(RunFailure::ThreadSpawn)?;
    while !worker.is_finished() {
        if stop_flag.load(Relaxed) {
            return Err(RunFailure::Interrupted);
        }
        on_poll();
        thread::sleep(signals::POLL_INTERVAL);
    }
    worker.join().unwrap_or_else(|payload| resume_unwind(payload)).map_err(RunFailure::Runtime)
}
