//! Suppresses the output of the panics that a check catches and reports.

use std::cell::Cell;
use std::panic;
use std::sync::Once;

thread_local! {
    static IS_SUPPRESSED: Cell<bool> = const { Cell::new(false) };
}

/// Installs the panic hook, once. It needs a stack, so a campaign calls it before its workers can
/// exhaust the address space.
pub(crate) fn install_panic_hook() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let default_hook = panic::take_hook();
        // shuttle's first run installs a hook that prints. Run it now, and then replace that hook.
        let scheduler = shuttle::scheduler::RoundRobinScheduler::new(1);
        _ = panic::catch_unwind(|| {
            shuttle::Runner::new(scheduler, shuttle::Config::new()).run(|| {})
        });
        panic::set_hook(Box::new(move |info| {
            if !IS_SUPPRESSED.get() {
                default_hook(info);
            }
        }));
    });
}

/// Runs `body` without printing the panics of this thread. A panic that escapes `body` is a bug in
/// the harness, and is printed.
pub(crate) fn suppress_panic_output<R>(body: impl FnOnce() -> R) -> R {
    install_panic_hook();
    let was_suppressed = IS_SUPPRESSED.replace(true);
    let result = panic::catch_unwind(panic::AssertUnwindSafe(body));
    IS_SUPPRESSED.set(was_suppressed);
    result.unwrap_or_else(|payload| panic!("{}", twinslot_memory::extract_panic_message(&*payload)))
}
