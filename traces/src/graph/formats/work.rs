//! Parses and validates a task's shape and block count.

use strum::VariantNames;
use twinslot_types::{Shape, Work};

use super::json::{Cursor, Result};
use crate::graph::invalid;

/// Parses `name` case-insensitively, because logs print shapes in upper case.
pub(super) fn parse_shape(name: &str) -> Option<Shape> {
    name.parse().or_else(|_| name.trim().to_ascii_lowercase().parse()).ok()
}

pub(super) fn read_shape(json: &mut Cursor<'_>) -> Result<Shape> {
    let name = json.read_string("`shape`")?;
    parse_shape(name).ok_or_else(|| name.to_owned()).map_err(|name| {
        let shapes = Shape::VARIANTS.join("`, `");
        json.create_error(format_args!(
            "unknown variant `{name}` of `shape`, expected one of `{shapes}`"
        ))
    })
}

/// Returns the `stated` shape, or the shape that `kernels` implies. If both are set, they must
/// agree.
pub(super) fn resolve_shape(
    task: &str,
    stated: Option<Shape>,
    kernels: Option<[i32; 3]>,
) -> Result<Shape> {
    let Some(kernels) = kernels else { return Ok(stated.unwrap_or(Shape::Aiv)) };
    let implied = match kernels.map(|id| id >= 0) {
        [false, false, false] => Shape::Dummy,
        [true, false, false] => Shape::Aic,
        [false, true, false] | [false, false, true] => Shape::Aiv,
        _ => Shape::Mix,
    };
    match stated {
        Some(stated) if stated != implied => Err(invalid!(
            "task `{task}` has the `shape` {stated}, but its `kernels` {kernels:?} make it {implied}"
        )),
        _ => Ok(implied),
    }
}

/// Returns the block count `stated` under `key`, or 1 if there is none. Fails if it is out of
/// range.
pub(super) fn check_block_count(task: &str, key: &str, stated: Option<i64>) -> Result<u32> {
    let (count, max) = (stated.unwrap_or(1), Work::BLOCKS_MAX);
    u32::try_from(count).ok().filter(|count| (1..=max).contains(count)).ok_or_else(|| {
        invalid!("the `{key}` of task `{task}` is {count}, outside its limit of 1 to {max}")
    })
}
