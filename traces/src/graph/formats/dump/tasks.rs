//! The `tasks` of a `deps.json`, or of one of its `graph_definitions`.

use jiter::JsonValue;
use strum::{EnumCount, VariantArray, VariantNames};
use twinslot_types::{Shape, Work};

use crate::graph::formats::id_index::IdIndex;
use crate::graph::formats::json::{Cursor, OnUnknown, Result};
use crate::graph::formats::keys::{KeyChecker, Spelling};
use crate::graph::formats::work;
use crate::graph::size::SizeCounter;
use crate::graph::{Node, Omission, OmittedKey, invalid};

#[derive(Clone, Copy, VariantArray, VariantNames)]
#[strum(serialize_all = "snake_case")]
enum TaskKey {
    TaskId,
    KernelIds,
    BlockNum,
    SyncStart,
    Predicated,
    Index,
    CostNs,
    // The keys of the native format, which are read only to detect a conflict.
    Deps,
    Blocks,
    Kernels,
    Shape,
    Predicate,
    Definition,
}

const SPELLINGS: &[Spelling] = &[
    ("task_id", "task_id"),
    ("kernel_ids", "kernel_ids"),
    ("block_num", "block_num"),
    ("sync_start", "sync_start"),
    ("predicated", "predicated"),
    ("blocks", "block_num"),
    ("deps", "edges"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TaskKind {
    /// Identified by `task_id`.
    TopLevel,
    /// Identified by `index`.
    DefinitionNode,
}

/// Counts, for each [`OmittedKey`], the tasks that lack it.
#[derive(Default)]
pub(super) struct OmissionCounter([Option<Omission>; OmittedKey::COUNT]);

impl OmissionCounter {
    #[inline]
    pub(super) fn add(&mut self, key: OmittedKey, task: &str) {
        let create = || Omission { key, task_count: 0, first_task: task.to_owned() };
        self.0[key as usize].get_or_insert_with(create).task_count += 1;
    }

    pub(super) fn into_list(self) -> Vec<Omission> {
        self.0.into_iter().flatten().collect()
    }
}

pub(super) fn has_no_kernel(work: &Work) -> bool {
    work.shape == Shape::Dummy
}

pub(super) fn read_list(
    json: &mut Cursor<'_>,
    kind: TaskKind,
    omissions: &mut OmissionCounter,
    counter: &mut SizeCounter,
) -> Result<(Vec<Node>, IdIndex)> {
    let (mut tasks, mut id_index) = (Vec::new(), IdIndex::default());
    let mut checker = KeyChecker::new(SPELLINGS);
    json.read_list("`tasks`", |json| {
        counter.add_tasks(1)?;
        id_index.push_node(&mut tasks, read_task(json, kind, &mut checker, omissions)?)
    })?;
    Ok((tasks, id_index))
}

fn read_task(
    json: &mut Cursor<'_>,
    kind: TaskKind,
    checker: &mut KeyChecker,
    omissions: &mut OmissionCounter,
) -> Result<Node> {
    let (mut id, mut kernels, mut blocks, mut cost_ns) = (None, None, None, 0);
    let (mut sync_start, mut predicated, mut native_entries) = (None, None, Vec::new());
    json.read_object("a task", OnUnknown::Check(checker), |json, key| {
        match key {
            TaskKey::TaskId if kind == TaskKind::TopLevel => id = Some(json.read_id("`task_id`")?),
            TaskKey::Index if kind == TaskKind::DefinitionNode => {
                id = Some(json.read_id("`index`")?)
            }
            TaskKey::TaskId | TaskKey::Index => json.skip()?,
            TaskKey::KernelIds => kernels = Some(json.read_integers("`kernel_ids`")?),
            TaskKey::BlockNum => blocks = Some(json.read_integer("`block_num`")?),
            TaskKey::SyncStart => sync_start = Some(json.read_bool("`sync_start`")?),
            TaskKey::Predicated => predicated = Some(json.read_bool("`predicated`")?),
            TaskKey::CostNs => cost_ns = json.read_integer("`cost_ns`")?,
            _ => native_entries.push((key, json.read_any()?)),
        }
        Ok(())
    })?;
    let name =
        json.require_key(if kind == TaskKind::TopLevel { "task_id" } else { "index" }, id)?;
    let work = Work {
        shape: work::resolve_shape(&name, None, kernels)?,
        kernels,
        blocks: work::check_block_count(&name, "block_num", blocks)?,
        sync_start: sync_start.unwrap_or(false),
        // The dump does not record the predicate's value, so a run executes the task.
        predicate: predicated.filter(|&is_predicated| is_predicated),
    };
    for (key, value) in native_entries {
        if let Some(replacement) = find_conflict(key, value.as_ref(), &work) {
            let key = <TaskKey as VariantNames>::VARIANTS[key as usize];
            return Err(invalid!(
                "the `{key}` of task `{name}` would be ignored: in a deps.json, use `{replacement}`"
            ));
        }
    }
    // A task with no kernel enters `dummy` once, regardless of these keys.
    if !has_no_kernel(&work) {
        for (key, is_absent) in [
            (OmittedKey::KernelIds, kernels.is_none()),
            (OmittedKey::BlockNum, blocks.is_none()),
            (OmittedKey::Predicated, predicated.is_none()),
            (OmittedKey::SyncStart, sync_start.is_none()),
        ] {
            if is_absent {
                omissions.add(key, &name);
            }
        }
    }
    Ok(Node { name: name.into(), work, cost_ns, ..Node::default() })
}

/// Returns the `deps.json` key to use instead of `key`, if the native format would read `value` as
/// something other than `work`. A value that it would not read, such as a tensor's `"shape": [8, 8]`,
/// belongs to a user's own key.
fn find_conflict(key: TaskKey, value: Option<&JsonValue>, work: &Work) -> Option<&'static str> {
    let to_number = |value: &JsonValue| match *value {
        JsonValue::Int(number) => Some(number as f64),
        JsonValue::Float(number) => Some(number),
        _ => None,
    };
    match (key, value) {
        (TaskKey::Deps, _) => Some("edges"),
        (TaskKey::Blocks, Some(count)) => {
            (to_number(count)? != f64::from(work.blocks)).then_some("block_num")
        }
        (TaskKey::Kernels, Some(JsonValue::Array(ids))) if ids.len() == 3 => {
            let ids = ids.iter().map(to_number).collect::<Option<Vec<_>>>()?;
            let is_used = ids.iter().map(|&id| id >= 0.0);
            is_used.ne(work.kernel_ids().map(|id| id >= 0)).then_some("kernel_ids")
        }
        (TaskKey::Shape, Some(JsonValue::Str(name))) => {
            (work::parse_shape(name)? != work.shape).then_some("kernel_ids")
        }
        (TaskKey::Predicate, Some(JsonValue::Bool(_))) => {
            work.predicate.is_none().then_some("predicated")
        }
        (TaskKey::Definition, Some(JsonValue::Str(_) | JsonValue::Int(_))) => {
            (work.kernels.is_none() || has_no_kernel(work)).then_some("graph_shells")
        }
        _ => None,
    }
}
