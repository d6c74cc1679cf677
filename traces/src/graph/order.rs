//! Topological sorts: producers before their consumers, as an orchestrator must submit them, and
//! Definitions before those that submit them.

use super::{Definition, GraphError, Node, invalid};

/// Sorts `nodes` topologically, and deduplicates their `deps`. A list that is already sorted keeps
/// its order, so its indices match the task ids of a recording.
pub(super) fn sort_nodes(mut nodes: Vec<Node>) -> Result<Vec<Node>, GraphError> {
    let normalize_deps = |node: &mut Node| {
        if !node.deps.is_sorted_by(|earlier, later| earlier < later) {
            node.deps.sort_unstable();
            node.deps.dedup();
        }
    };
    let is_ordered = (0..).zip(&mut nodes).all(|(consumer, node)| {
        normalize_deps(node);
        node.deps.last().is_none_or(|&last| last < consumer)
    });
    if !is_ordered {
        let mut new_indices =
            compute_order(nodes.len(), |node| &nodes[node].deps).map_err(|cycle| {
                let description = format_cycle(&cycle, "waits for", |node| &nodes[node].name);
                invalid!("the graph has a cycle: {description}")
            })?;
        for producer in nodes.iter_mut().flat_map(|node| &mut node.deps) {
            *producer = new_indices[*producer as usize];
        }
        apply_permutation(&mut nodes, &mut new_indices);
        nodes.iter_mut().for_each(normalize_deps);
    }
    Ok(nodes)
}

/// Sorts `definitions` topologically, and updates the Definition index of every submission.
pub(super) fn sort_definitions(
    definitions: &mut [Definition],
    tasks: &mut [Node],
) -> Result<(), GraphError> {
    if definitions.is_empty() {
        return Ok(());
    }
    let list_submitted =
        |parent: &Definition| parent.nodes.iter().filter_map(|node| node.definition).collect();
    let submitted: Vec<Vec<u32>> = definitions.iter().map(list_submitted).collect();
    let mut new_indices =
        compute_order(submitted.len(), |parent| &submitted[parent]).map_err(|cycle| {
            let description = format_cycle(&cycle, "contains", |parent| &definitions[parent].name);
            invalid!("a Definition contains itself, which is a cycle: {description}")
        })?;
    let nodes = definitions.iter_mut().flat_map(|parent| &mut parent.nodes).chain(tasks);
    for definition in nodes.filter_map(|node| node.definition.as_mut()) {
        *definition = new_indices[*definition as usize];
    }
    apply_permutation(definitions, &mut new_indices);
    Ok(())
}

/// Returns each item's index in a depth-first postorder, which puts its dependencies before it. On
/// a cycle, returns the cycle's items, each of which depends on the next.
fn compute_order<'a>(
    item_count: usize,
    get_deps: impl Fn(usize) -> &'a [u32],
) -> Result<Vec<u32>, Vec<usize>> {
    const UNVISITED: u32 = u32::MAX;
    const ON_PATH: u32 = u32::MAX - 1;
    let (mut new_indices, mut sorted_count, mut path) =
        (vec![UNVISITED; item_count], 0, Vec::new());
    for root in 0..item_count {
        if new_indices[root] == UNVISITED {
            new_indices[root] = ON_PATH;
            path.push((root, get_deps(root).iter()));
        }
        while let Some((item, rest)) = path.last_mut() {
            match rest.map(|&next| next as usize).find(|&next| new_indices[next] >= ON_PATH) {
                Some(next) if new_indices[next] == ON_PATH => {
                    let items = path.iter().map(|(item, _)| *item);
                    return Err(items.skip_while(|&item| item != next).collect());
                }
                Some(next) => {
                    new_indices[next] = ON_PATH;
                    path.push((next, get_deps(next).iter()));
                }
                None => {
                    new_indices[*item] = sorted_count;
                    sorted_count += 1;
                    path.pop();
                }
            }
        }
    }
    Ok(new_indices)
}

/// Moves `items[i]` to `new_indices[i]` in place.
fn apply_permutation<T>(items: &mut [T], new_indices: &mut [u32]) {
    for index in 0..items.len() {
        while new_indices[index] as usize != index {
            let target = new_indices[index] as usize;
            items.swap(index, target);
            new_indices.swap(index, target);
        }
    }
}

/// Formats the start of `cycle` as names joined by `verb`.
fn format_cycle<'a>(cycle: &[usize], verb: &str, get_name: impl Fn(usize) -> &'a str) -> String {
    const NAMES_MAX: usize = 10;
    let length = cycle.len();
    let items = cycle.iter().cycle().take(1 + length.min(NAMES_MAX));
    let names: Vec<_> = items.map(|&item| format!("`{}`", get_name(item))).collect();
    let path = names.join(&format!(" {verb} "));
    if length > NAMES_MAX { format!("{path}, and so on (cycle length {length})") } else { path }
}
