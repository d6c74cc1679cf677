//! Checks that the bounds of a `deps.json` cover the graph from which keys were removed.

use fastrand::Rng;
use serde_json::{Value, json};
use strum::IntoEnumIterator;
use twinslot_capacity::{Bounds, Load, QueueKind, Verdict, size_queues};
use twinslot_trace::{GraphFile, Queue};

const TASK_KEYS: [&str; 4] = ["kernel_ids", "block_num", "sync_start", "predicated"];

/// Returns 1 to 8 tasks that state every key, and edges between them as index pairs.
fn generate_tasks(rng: &mut Rng, id_key: &str) -> (Vec<Value>, Vec<[usize; 2]>) {
    let task_count = rng.usize(1..=8);
    let generate_task = |id| {
        json!({id_key: id, "kernel_ids": ([(); 3].map(|()| rng.i32(-2..1).max(-1))),
               "block_num": rng.u32(1..4), "sync_start": rng.bool(), "predicated": rng.bool()})
    };
    let tasks = (0..task_count).map(generate_task).collect();
    let pairs = (0..task_count).flat_map(|succ| (0..succ).map(move |pred| [pred, succ]));
    (tasks, pairs.filter(|_| rng.u8(..4) == 0).collect())
}

fn generate_complete_dump(rng: &mut Rng) -> Value {
    let (tasks, edges) = generate_tasks(rng, "task_id");
    let (nodes, node_edges) = generate_tasks(rng, "index");
    let submissions =
        tasks.iter().filter(|task| task["kernel_ids"] == json!([-1, -1, -1]) && rng.bool());
    let shells: Value =
        submissions.map(|task| json!({"task_id": task["task_id"], "definition": 0})).collect();
    let edges: Value =
        edges.iter().map(|[pred, succ]| json!({"pred": pred, "succ": succ})).collect();
    json!({"tasks": tasks, "edges": edges, "graph_shells": shells,
           "graph_definitions": [{"definition": 0, "tasks": nodes, "edges": node_edges}]})
}

/// Removes a random set of keys, each from all tasks or from a random subset.
fn remove_keys(rng: &mut Rng, dump: &mut Value) {
    let (keys, is_uniform) = (TASK_KEYS.map(|key| rng.bool().then_some(key)), rng.bool());
    for pointer in ["/tasks", "/graph_definitions/0/tasks"] {
        for task in dump.pointer_mut(pointer).unwrap().as_array_mut().unwrap() {
            for key in keys.into_iter().flatten().filter(|_| is_uniform || rng.bool()) {
                task[key] = Value::Null;
            }
        }
    }
    // The versions of the runtime that list submissions all write `kernel_ids`.
    if keys[0].is_none() && rng.u8(..4) == 0 {
        (dump["graph_shells"], dump["graph_definitions"]) = (Value::Null, Value::Null);
    }
}

fn compute_bounds(dump: &Value) -> [Bounds; 9] {
    let file = GraphFile::read(dump.to_string().as_bytes()).unwrap();
    size_queues(&file, None, QueueKind::Unknown).queues.map(|queue| queue.bounds)
}

fn compute_expected_verdict(load: Load, slot_count: u64, kind: QueueKind) -> Verdict {
    match kind {
        _ if slot_count < load.width => Verdict::Overflows,
        QueueKind::Unknown if slot_count < load.push_count => Verdict::Depends,
        _ => Verdict::Safe,
    }
}

#[test]
fn removing_keys_never_improves_verdict() {
    let mut safe_count = 0;
    for seed in 0..3_000 {
        let rng = &mut Rng::with_seed(seed);
        let mut dump = generate_complete_dump(rng);
        let complete_bounds = compute_bounds(&dump);
        remove_keys(rng, &mut dump);
        let partial_bounds = compute_bounds(&dump);
        for (queue, (complete, partial)) in
            Queue::iter().zip(complete_bounds.iter().zip(partial_bounds))
        {
            for (slot_count, kind) in
                (1..12).flat_map(|n| [(n, QueueKind::Exact), (n, QueueKind::Unknown)])
            {
                let expected = compute_expected_verdict(complete.stated, slot_count, kind);
                assert_eq!(complete.get_verdict(slot_count, kind), expected, "seed {seed}");
                let actual = partial.get_verdict(slot_count, kind);
                assert!(
                    actual >= expected.min(Verdict::Inconclusive),
                    "{queue}, {slot_count} slots: {dump}"
                );
                safe_count += u32::from(actual == Verdict::Safe && partial.stated.width > 0);
            }
        }
    }
    assert!(safe_count > 10_000, "only {safe_count} verdicts on a queue in use were safe");
}
