//! Signal handling: the first signal requests a stop, and the second terminates the process.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Once, OnceLock};
use std::time::Duration;
use std::{fs, io, process, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::output::{Exit, print_diagnostic};

/// The interval at which a flag that a signal sets is polled.
pub const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// Signals within this interval count as one, because `timeout` signals a process and then its group.
const DEBOUNCE_INTERVAL: Duration = Duration::from_millis(250);

static STOP_FLAG: OnceLock<Arc<AtomicBool>> = OnceLock::new();

/// Returns the flag that the first signal sets from now on. A second signal terminates the process.
pub fn install_stop_handler() -> Arc<AtomicBool> {
    let stop_flag = Arc::clone(STOP_FLAG.get_or_init(Arc::default));
    start_signal_thread(Arc::clone(&stop_flag));
    stop_flag
}

/// Makes a write past `ulimit -f` return an error, as on a full disk, instead of killing the process.
pub fn ignore_file_size_signal() {
    #[cfg(unix)]
    flag::register(signal_hook::consts::SIGXFSZ, Arc::default()).expect("the signal can be caught");
}

/// Returns SIGHUP, unless the parent process left it ignored, as `nohup` does.
#[cfg(unix)]
fn get_hangup_signal() -> Option<i32> {
    use std::io::IsTerminal;

    use signal_hook::consts::SIGHUP;

    let read_ignored_mask = || {
        let status = fs::read_to_string("/proc/self/status").ok()?;
        let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
        u128::from_str_radix(mask.trim(), 16).ok()
    };
    let is_ignored = match read_ignored_mask() {
        Some(mask) => mask >> (SIGHUP - 1) & 1 == 1,
        // Without procfs the disposition is unknown, but `nohup` always redirects a terminal stderr.
        None => !io::stderr().is_terminal(),
    };
    (!is_ignored).then_some(SIGHUP)
}

#[cfg(not(unix))]
fn get_hangup_signal() -> Option<i32> {
    None
}

/// Installs the handlers once. Exits with code 2 if the thread that handles signals cannot start.
fn start_signal_thread(stop_flag: Arc<AtomicBool>) {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let last_signal = Arc::new(AtomicUsize::new(0));
        for signal in [SIGTERM, SIGINT].into_iter().chain(get_hangup_signal()) {
            flag::register_usize(signal, Arc::clone(&last_signal), signal as usize)
                .expect("the signal can be caught");
        }
        let handler = move || handle_signals(&last_signal, &stop_flag);
        if let Err(error) = thread::Builder::new().spawn(handler) {
            print_diagnostic("error", format!("cannot start the signal-handling thread: {error}"));
            process::exit(Exit::BadInput as i32);
        }
    });
}

fn handle_signals(last_signal: &AtomicUsize, stop_flag: &AtomicBool) {
    wait_for_signal(last_signal);
    stop_flag.store(true, Relaxed);
    thread::sleep(DEBOUNCE_INTERVAL);
    last_signal.store(0, Relaxed);
    wait_for_signal(last_signal);
    process::exit(Exit::Inconclusive as i32);
}

fn wait_for_signal(last_signal: &AtomicUsize) {
    while last_signal.load(Relaxed) == 0 {
        thread::sleep(POLL_INTERVAL);
    }
}
