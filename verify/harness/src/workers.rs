//! Runs one closure on several threads.

use std::sync::{RwLock, mpsc};
use std::thread;

/// Calls `work` on the calling thread and on up to `job_count - 1` more, and returns each result. If
/// the operating system refuses a thread, the others do its share.
pub(crate) fn run_in_parallel<T: Send>(job_count: usize, work: impl Fn() -> T + Sync) -> Vec<T> {
    // A thread that starts after the others have used up the address space aborts the process, so
    // none begins `work` until all have started.
    let start_gate = RwLock::new(());
    let (started_sender, started_receiver) = mpsc::channel();
    thread::scope(|scope| {
        let closed_gate = start_gate.write();
        let spawn_worker = |_| {
            let worker = thread::Builder::new().spawn_scoped(scope, || {
                _ = started_sender.send(());
                drop(start_gate.read());
                work()
            });
            worker.ok().inspect(|_| _ = started_receiver.recv())
        };
        let workers: Vec<_> = (1..job_count).map_while(spawn_worker).collect();
        drop(closed_gate);
        let own_result = work();
        let join = |worker: thread::ScopedJoinHandle<T>| {
            worker.join().unwrap_or_else(|payload| std::panic::resume_unwind(payload))
        };
        workers.into_iter().map(join).chain([own_result]).collect()
    })
}
