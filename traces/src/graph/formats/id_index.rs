//! A hash table from task ids to task indices.

use std::hash::Hasher;

use hashbrown::hash_table::{Entry, HashTable};
use rustc_hash::FxHasher;

use super::json::Result;
use crate::graph::{Node, invalid};

/// Maps an id to the index of its node. The ids stay in the nodes, because writing to new memory
/// dominates the cost of reading. Each entry is a hash, so growing needs no ids, and an index.
#[derive(Default)]
pub(super) struct IdIndex(HashTable<(u32, u32)>);

impl IdIndex {
    /// Indexes `node` and appends it to `nodes`, which must hold exactly the nodes indexed so far.
    #[inline]
    pub(super) fn push_node(&mut self, nodes: &mut Vec<Node>, node: Node) -> Result<()> {
        let hash = hash_id(&node.name);
        let has_id = match_id(nodes, &node.name, hash);
        match self.0.entry(widen_hash(hash), has_id, |&(hash, _)| widen_hash(hash)) {
            Entry::Occupied(_) => return Err(invalid!("two tasks have the id `{}`", node.name)),
            Entry::Vacant(entry) => entry.insert((hash, nodes.len() as u32)),
        };
        nodes.push(node);
        Ok(())
    }

    /// Returns the index in `nodes` of the node with `id`.
    #[inline]
    pub(super) fn find_index(&self, nodes: &[Node], id: &str) -> Option<u32> {
        let hash = hash_id(id);
        self.0.find(widen_hash(hash), match_id(nodes, id, hash)).map(|&(_, index)| index)
    }

    /// Returns the index of `endpoint`, which is one of the two ids in `edge`.
    pub(super) fn resolve_endpoint(
        &self,
        nodes: &[Node],
        endpoint: &str,
        edge: [&str; 2],
    ) -> Result<u32> {
        let [producer, consumer] = edge;
        self.find_index(nodes, endpoint).ok_or_else(|| {
            invalid!("`{consumer}` depends on `{producer}`, but no task has the id `{endpoint}`")
        })
    }
}

/// Returns a predicate for the table entry of `id`, whose hash is `hash`.
fn match_id(nodes: &[Node], id: &str, hash: u32) -> impl Fn(&(u32, u32)) -> bool {
    move |&(other, index)| other == hash && nodes[index as usize].name == id
}

fn hash_id(id: &str) -> u32 {
    let mut hasher = FxHasher::default();
    hasher.write(id.as_bytes());
    hasher.finish() as u32
}

/// Repeats `hash`, because the table takes a bucket from the low bits and a tag from the high bits.
fn widen_hash(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
