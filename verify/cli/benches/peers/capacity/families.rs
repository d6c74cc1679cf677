//! Generated graphs, deep and wide, and their files.

use std::fmt::Write;

use fastrand::Rng;

/// Returns the producers of a task, from its index and the task count of the graph.
pub type ProducerFn = fn(u32, u32, &mut Rng) -> Vec<u32>;

pub const FAMILIES: &[(&str, ProducerFn)] = &[
    ("independent", |_, _, _| Vec::new()),
    ("chain", |task, _, _| find_earlier(task, [1])),
    ("fork tree", |task, _, _| task.checked_sub(1).map(|task| task / 2).into_iter().collect()),
    ("join tree", |task, task_count, _| {
        find_earlier(task, [task_count - task, task_count - task + 1])
    }),
    ("wavefront", |task, task_count, _| {
        let side = task_count.isqrt();
        find_earlier(task, [side, if task % side == 0 { side } else { 1 }])
    }),
    ("stencil", |task, _, _| find_earlier(task, [255, 256, 257])),
    ("butterfly", |task, _, _| match task.checked_sub(4_096) {
        Some(above) => vec![above, above ^ (1 << (task / 4_096 % 12))],
        None => Vec::new(),
    }),
    ("layers of 1,000", |task, _, rng| pick_layer_producers(task, 1_000, rng)),
    ("layers of 30", |task, _, rng| pick_layer_producers(task, 30, rng)),
    ("random", |task, _, rng| find_earlier(task, [(); 3].map(|()| rng.u32(1..=task.max(1))))),
    ("random, local", |task, _, rng| find_earlier(task, [(); 3].map(|()| rng.u32(1..=1_000)))),
    ("random, dense", |task, _, rng| find_earlier(task, [(); 8].map(|()| rng.u32(1..=3_000)))),
    // Every chain from the wide top to the wide bottom runs down one long path.
    ("hourglass", |task, task_count, _| match task_count / 3 {
        third if task < third => Vec::new(),
        third if task == third => (0..third).collect(),
        third => vec![(task - 1).min(2 * third)],
    }),
    // Sources join a path one by one, and then sinks leave it one by one.
    ("two combs", |task, task_count, _| match (task < task_count / 2, task % 2 == 0) {
        (true, true) => Vec::new(),
        (true, false) => find_earlier(task, [1, 2]),
        (false, true) => find_earlier(task, [1]),
        (false, false) => find_earlier(task, [2]),
    }),
];

/// Returns the index of the task at each of `distances` before `task`, if there is one.
pub fn find_earlier(task: u32, distances: impl IntoIterator<Item = u32>) -> Vec<u32> {
    distances.into_iter().filter_map(|distance| task.checked_sub(distance)).collect()
}

fn pick_layer_producers(task: u32, width: u32, rng: &mut Rng) -> Vec<u32> {
    find_earlier(task, [(); 3].map(|()| task % width + rng.u32(1..=width)))
}

/// The file format of a graph, which determines how many queues it can use.
#[derive(Clone, Copy, strum::Display)]
pub enum GraphFormat {
    #[strum(to_string = "edge list")]
    EdgeList,
    /// With string ids, and each task in one of three queues at random.
    #[strum(to_string = "own, 3 queues")]
    Native,
}

/// Returns the text of a graph file. Both formats get the same edges.
pub fn generate_graph(task_count: u32, producers: ProducerFn, format: GraphFormat) -> String {
    let (mut rng, mut shape_rng, mut items) = (Rng::with_seed(1), Rng::with_seed(2), String::new());
    for task in 0..task_count {
        let mut deps = producers(task, task_count, &mut rng);
        deps.sort_unstable();
        deps.dedup();
        match format {
            GraphFormat::EdgeList => {
                deps.iter().try_for_each(|dep| write!(items, "[{dep},{task}],"))
            }
            GraphFormat::Native => {
                let shape = ["aic", "aiv", "mix"][shape_rng.usize(..3)];
                let deps: Vec<_> = deps.iter().map(|dep| format!(r#""t{dep}""#)).collect();
                write!(
                    items,
                    r#"{{"id":"t{task}","shape":"{shape}","deps":[{}]}},"#,
                    deps.join(",")
                )
            }
        }
        .expect("writing to a `String` cannot fail");
    }
    items.pop();
    match format {
        GraphFormat::EdgeList => format!(r#"{{"tasks":{task_count},"edges":[{items}]}}"#),
        GraphFormat::Native => format!(r#"{{"tasks":[{items}]}}"#),
    }
}
