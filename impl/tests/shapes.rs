//! Jobs and Definitions, on real threads.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Barrier, Mutex};

use twinslot_runtime::{
    Definition, Job, Machine, RunError, Runtime, Seat, Shape, TaskId, Threads, Unfit, host,
};

fn list_runtimes() -> [Runtime; 3] {
    let create_runtime =
        |machine| Runtime::new(machine).unwrap().threads(Threads::AtMost(2.try_into().unwrap()));
    [Machine::a2a3(), Machine::a5(), host(2.try_into().ok())].map(create_runtime)
}

#[test]
fn each_part_runs_once_on_matching_core() {
    for mut runtime in list_runtimes() {
        let parts = Mutex::new(Vec::new());
        let job =
            Job::new(Shape::Mix, |part| parts.lock().unwrap().push((part.block, part.seat as u8)));
        runtime.run(|tasks| tasks.submit_job(&[], job.blocks(200))).unwrap();
        let mut parts = parts.into_inner().unwrap();
        parts.sort_unstable();
        let seats = [Seat::Aic, Seat::Aiv0, Seat::Aiv1];
        let expected = (0..200).flat_map(|block| seats.map(|seat| (block, seat as u8)));
        assert!(parts.into_iter().eq(expected));
    }
}

#[test]
fn unfit_task_fails_run_even_if_ignored() {
    let job = |shape| Job::new(shape, |_| unreachable!());
    let cases = [
        (job(Shape::Aic), Unfit::MissingCore),
        (job(Shape::Aiv).blocks(0), Unfit::Blocks),
        (job(Shape::Aiv).blocks(u32::MAX), Unfit::Blocks),
        (job(Shape::Aiv).blocks(2).sync_start(), Unfit::TooWide { blocks: 2, limit: 1 }),
    ];
    let mut runtime = Runtime::new(Machine::default()).unwrap();
    for (job, unfit) in cases {
        assert_eq!(job.check(&Machine::default()), Err(unfit));
        let result = runtime.run(|tasks| Ok(tasks.submit_job(&[], job).is_ok()));
        assert_eq!(result, Err(RunError::Unfit(unfit)));
    }
}

#[test]
fn sync_start_parts_do_not_hang_failed_run() {
    let machine = Machine { clusters: 3, schedulers: 3, ..Machine::default() };
    let (mut runtime, barrier) =
        (Runtime::new(machine).unwrap().threads(Threads::PerAgent), Barrier::new(3));
    for panic_index in (0..10).cycle().take(200) {
        let run = runtime.run(|tasks| {
            for index in 0..10 {
                if index == panic_index {
                    tasks.submit(&[], || resume_unwind(Box::new(())))?;
                }
                let job = Job::new(Shape::Aiv, |_| _ = barrier.wait());
                tasks.submit_job(&[], job.blocks(3).sync_start())?;
            }
            Ok(())
        });
        assert_eq!(run, Err(RunError::KernelPanicked(TaskId(panic_index))));
    }
}

#[test]
fn predicate_panic_fails_run_with_task_id() {
    let job = Job::new(Shape::Aiv, |_| unreachable!()).only_if(|_| resume_unwind(Box::new(())));
    let run = list_runtimes()[2].run(|tasks| {
        let first = tasks.submit(&[], || ())?;
        tasks.submit_job(&[first], job)
    });
    assert_eq!(run, Err(RunError::KernelPanicked(TaskId(1))));
}

#[test]
fn submissions_reuse_node_slots() {
    let sum = AtomicU32::new(0);
    let definition = Definition::record(|nodes| {
        let add = || Job::new(Shape::Aiv, |part| _ = sum.fetch_add(part.argument as u32, Relaxed));
        let first = nodes.add(&[], add())?;
        nodes.add(&[first], add().only_if(|argument| argument % 2 == 0))?;
        nodes.add(&[first], add().blocks(3))
    })
    .unwrap();
    let run_with_slots = |node_slots| {
        let mut runtime = Runtime::new(Machine { node_slots, ..host(2.try_into().ok()) }).unwrap();
        runtime.run(|tasks| {
            (0..1_000).try_for_each(|argument| {
                tasks.submit_definition(&[], &definition, argument).map(drop)
            })
        })
    };
    assert_eq!(run_with_slots(2), Err(RunError::Unfit(Unfit::TooManyNodes { nodes: 3, limit: 2 })));
    assert_eq!(run_with_slots(7), Ok(()));
    let expected: u32 = (0..1_000).map(|argument| argument * (5 - argument % 2)).sum();
    assert_eq!(sum.load(Relaxed), expected);
}

#[test]
fn definition_allows_no_nodes_and_rejects_foreign_nodes() {
    let empty = Definition::record(|_| Ok(())).unwrap();
    assert!(list_runtimes()[2].run(|tasks| tasks.submit_definition(&[], &empty, 0)).is_ok());

    let (job, mut foreign) = (|| Job::new(Shape::Aiv, |_| ()), Vec::new());
    Definition::record(|nodes| nodes.add(&[], job()).map(|node| foreign.push(node))).unwrap();
    let error = Definition::record(|nodes| nodes.add(&foreign, job())).err();
    assert_eq!(error, Some(RunError::ForeignNode));
}
