//! The graphs that are timed.

use std::path::Path;

use twinslot_trace::Graph;

/// A graph as the list of producers of each task. Each producer precedes its consumer.
pub struct Dag {
    pub name: String,
    pub producers: Vec<Vec<u32>>,
}

pub fn get_graph_name(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

impl Dag {
    fn generate(name: &str, task_count: u32, producers: impl FnMut(u32) -> Vec<u32>) -> Self {
        Self { name: name.into(), producers: (0..task_count).map(producers).collect() }
    }

    /// Reads only the edges of a graph file.
    pub fn read(path: &Path) -> Self {
        let graph = Graph::open(path).expect("the file is a graph");
        let nodes = graph.expand(&graph.tasks).expect("the graph is within the limits");
        let name = get_graph_name(path);
        Self { name, producers: nodes.into_iter().map(|node| node.deps.into_vec()).collect() }
    }

    /// Returns the text of a graph file.
    pub fn to_edge_list(&self) -> String {
        let list_edges = |(task, producers): (u32, &Vec<u32>)| {
            producers.clone().into_iter().map(move |producer| [producer, task])
        };
        let edges: Vec<_> = (0..).zip(&self.producers).flat_map(list_edges).collect();
        serde_json::json!({"tasks": self.producers.len(), "edges": edges}).to_string()
    }

    pub fn independent(task_count: u32) -> Self {
        Self::generate(&format!("independent {task_count}"), task_count, |_| Vec::new())
    }

    /// Each layer has `width` tasks, and each task depends on three random tasks of the previous layer.
    pub fn layered(layer_count: u32, width: u32) -> Self {
        let mut rng = fastrand::Rng::with_seed(1);
        Self::generate(&format!("layers {layer_count}x{width}"), layer_count * width, |task| {
            let Some(previous) = (task / width).checked_sub(1) else { return Vec::new() };
            (0..3).map(|_| rng.u32(previous * width..(previous + 1) * width)).collect()
        })
    }

    pub fn list_standard() -> Vec<Self> {
        let find_left =
            |task: u32, width| task.checked_sub(1).filter(|_| !task.is_multiple_of(width));
        let list_stencil_producers = |task: u32| {
            let above = task.checked_sub(100).into_iter();
            let list_neighbours = |above: u32| {
                [find_left(above, 100), Some(above), (above % 100 < 99).then_some(above + 1)]
            };
            above.flat_map(list_neighbours).flatten().collect()
        };
        vec![
            Self::generate("chain 100000", 100_000, |task| {
                task.checked_sub(1).into_iter().collect()
            }),
            Self::independent(100_000),
            Self::generate("wavefront 256x256", 256 * 256, |task| {
                [find_left(task, 256), task.checked_sub(256)].into_iter().flatten().collect()
            }),
            Self::layered(100, 1_000),
            Self::generate("tree 65535", 65_535, |task| {
                task.checked_sub(1).map(|task| task / 2).into_iter().collect()
            }),
            Self::generate("stencil 100x500", 100 * 500, list_stencil_producers),
            Self::layered(10, 10),
        ]
    }
}
