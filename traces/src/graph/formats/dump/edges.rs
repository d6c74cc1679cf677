//! The top-level `edges` of a `deps.json`.

use jiter::Peek;
use strum::{VariantArray, VariantNames};

use crate::graph::formats::id_index::IdIndex;
use crate::graph::formats::json::{Cursor, OnUnknown, Result};
use crate::graph::formats::keys::{KeyChecker, Spelling};
use crate::graph::size::SizeCounter;
use crate::graph::{Node, invalid};

#[derive(Clone, Copy, VariantArray, VariantNames)]
#[strum(serialize_all = "snake_case")]
enum EdgeKey {
    Pred,
    Succ,
    Flags,
}

const SPELLINGS: &[Spelling] = &[("pred", "pred"), ("succ", "succ"), ("flags", "flags")];

#[derive(Default)]
pub(super) struct EdgeSummary {
    /// Whether any edge has the key `flags`.
    pub(super) has_flags: bool,
    /// The number of edges whose `flags` lack `wait`.
    pub(super) skipped_count: u64,
}

/// Adds each edge that orders its tasks to the `deps` of its consumer in `tasks`.
pub(super) fn read_list(
    json: &mut Cursor<'_>,
    tasks: &mut [Node],
    id_index: &IdIndex,
    counter: &mut SizeCounter,
) -> Result<EdgeSummary> {
    let (mut summary, mut checker) = (EdgeSummary::default(), KeyChecker::new(SPELLINGS));
    json.read_list("`edges`", |json| {
        let (mut pred, mut succ, mut has_wait) = (None, None, None);
        json.read_object("an edge", OnUnknown::Check(&mut checker), |json, key| {
            match key {
                EdgeKey::Pred => pred = Some(json.read_id("`pred`")?),
                EdgeKey::Succ => succ = Some(json.read_id("`succ`")?),
                EdgeKey::Flags => has_wait = Some(read_flags(json)?),
            }
            Ok(())
        })?;
        let edge = [&*json.require_key("pred", pred)?, &*json.require_key("succ", succ)?];
        summary.has_flags |= has_wait.is_some();
        if has_wait == Some(false) {
            // An edge that orders nothing cannot change a result, so its ids are not checked.
            summary.skipped_count += 1;
        } else {
            let [producer, consumer] =
                edge.map(|endpoint| id_index.resolve_endpoint(tasks, endpoint, edge));
            let producer = producer?;
            tasks[consumer? as usize].deps.push(producer);
        }
        counter.add_edges(1)
    })?;
    Ok(summary)
}

/// Returns whether `flags`, a list of names or a string of them, includes `wait`.
fn read_flags(json: &mut Cursor<'_>) -> Result<bool> {
    let is_wait = |name: &[u8]| name.eq_ignore_ascii_case(b"wait");
    let (mut has_wait, mut unknown_flag) = (false, None);
    let mut read_names = |json: &mut Cursor<'_>| {
        let names = json.read_string("`flags`, or each in a list of them,")?;
        for name in names.split([' ', ',', '|', '+']).filter(|name| !name.is_empty()) {
            if is_wait(name.as_bytes()) {
                has_wait = true;
            } else if name.as_bytes().windows(4).any(is_wait) {
                return Err(invalid!(
                    "the flag `{name}` may or may not mean `wait`, which orders an edge: write \
                     `wait`, or remove the flag"
                ));
            } else if !name.eq_ignore_ascii_case("retain") {
                unknown_flag.get_or_insert_with(|| name.to_owned());
            }
        }
        Ok(())
    };
    if json.peek()? == Peek::Array {
        json.read_list("`flags`", read_names)
    } else {
        read_names(json)
    }?;
    // Together with `wait`, an unknown flag cannot change whether the edge orders its tasks.
    match unknown_flag.filter(|_| !has_wait) {
        Some(name) => Err(json.create_error(format_args!(
            "unknown flag `{name}` would drop its edge: use `wait` if the edge orders its tasks, \
             or else `retain`,"
        ))),
        None => Ok(has_wait),
    }
}
