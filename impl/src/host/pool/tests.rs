use std::collections::BTreeSet;

use super::*;

#[test]
fn only_active_workers_run_and_drop_joins_all() {
    let pool = Pool::new("twinslot");
    for max_count in [3, 1, 2] {
        let names = Mutex::new(Vec::new());
        let worker_fn = || {
            names.lock().unwrap().push(thread::current().name().unwrap().to_owned());
            Duration::MAX
        };
        let list_active = || names.lock().unwrap().iter().cloned().collect::<BTreeSet<_>>();
        pool.reserve_threads(max_count).unwrap();
        pool.run_with_workers(&worker_fn, || {
            (0..5).for_each(|_| pool.activate_worker(max_count));
            assert_eq!(pool.state.active_count.load(Relaxed), max_count);
            while list_active().len() < max_count || names.lock().unwrap().len() < 20 {
                // A parked thread may wake spuriously.
                pool.threads.lock().unwrap().iter().for_each(|thread| thread.thread().unpark());
                thread::yield_now();
            }
        });
        assert!(pool.state.worker_fn.read().unwrap().is_none(), "worker_fn was not revoked");
        let expected = (0..max_count).map(|index| format!("twinslot-{index}"));
        assert_eq!(list_active(), expected.collect());
    }
    assert_eq!(pool.threads.lock().unwrap().len(), 3);
    let state = Arc::downgrade(&pool.state);
    drop(pool);
    assert_eq!(state.strong_count(), 0);
}
