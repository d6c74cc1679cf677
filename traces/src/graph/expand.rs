//! Replaces each submission of a Definition with its nodes and a dummy task.

use compact_str::CompactString;

use super::{Definition, Deps, Node};

/// A partially expanded list of nodes: one frame of the expansion stack.
struct Frame<'a> {
    nodes: &'a [Node],
    /// For each node emitted so far, the output index of the task that its consumers depend on.
    output_indices: Vec<u32>,
    /// The producers of the nodes that have none in the list.
    inherited_deps: Deps,
    /// The output index of the list's first task.
    start_index: u32,
    name_prefix: String,
}

impl Frame<'_> {
    /// Returns the output indices of the producers of `node`.
    fn resolve_deps(&self, node: &Node) -> Deps {
        if node.deps.is_empty() {
            return self.inherited_deps.clone();
        }
        node.deps.iter().map(|&producer| self.output_indices[producer as usize]).collect()
    }

    /// Appends the next node of the list to `output`, with the producers `deps`.
    fn emit_node(&mut self, deps: Deps, output: &mut Vec<Node>) {
        let Node { ref name, cost_ns, work, .. } = self.nodes[self.output_indices.len()];
        self.output_indices.push(output.len() as u32);
        let name = CompactString::from(&self.name_prefix) + name;
        output.push(Node { name, deps, cost_ns, work, definition: None });
    }
}

/// Expands `nodes`, without recursion. `task_count` is the length of the result.
pub(super) fn expand_nodes(
    definitions: &[Definition],
    nodes: &[Node],
    task_count: usize,
) -> Vec<Node> {
    let mut output = Vec::with_capacity(task_count);
    let mut frame = Frame {
        nodes,
        output_indices: Vec::new(),
        inherited_deps: Deps::new(),
        start_index: 0,
        name_prefix: String::new(),
    };
    let mut stack = Vec::new();
    loop {
        match frame.nodes.get(frame.output_indices.len()) {
            Some(node @ Node { definition: None, .. }) => {
                frame.emit_node(frame.resolve_deps(node), &mut output);
            }
            Some(node @ Node { definition: Some(definition), .. }) => {
                let inner = Frame {
                    nodes: &definitions[*definition as usize].nodes,
                    output_indices: Vec::new(),
                    inherited_deps: frame.resolve_deps(node),
                    start_index: output.len() as u32,
                    name_prefix: format!("{}{}/", frame.name_prefix, node.name),
                };
                stack.push(std::mem::replace(&mut frame, inner));
            }
            None => {
                let Some(outer) = stack.pop() else { return output };
                let members = (frame.start_index..output.len() as u32).collect();
                frame = outer;
                frame.emit_node(members, &mut output);
            }
        }
    }
}
