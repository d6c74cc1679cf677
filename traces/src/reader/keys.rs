//! Rejects a misspelled key, which would otherwise be ignored as one of the user's own.
//!
//! A key is rejected only if its line lacks the key that it resembles, and would read it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde_json::value::RawValue;

use crate::line::{Line, OPTIONAL_KEYS};
use crate::misspelling;

/// Bounds the cache for a chunk in which every key is distinct.
const CACHED_KEYS_MAX: usize = 1024;

const HEADER_KEYS: [&str; 10] = [
    "twinslot",
    "clusters",
    "schedulers",
    "records",
    "infer_graph",
    "order",
    "dense_seq",
    "ring_window",
    "queue_slots",
    "expect",
];
const RECORDING_KEYS: [&str; 5] = ["recording_version", "fault", "engine", "scenario", "schedule"];

/// The name that a `deps.json` has for `blocks`.
const DUMP_BLOCKS_KEY: &str = "block_num";

/// Returns the element of `known_keys` that `key` misspells, or that replaces `key` in a trace.
fn find_intended_key<'k>(key: &str, known_keys: &[&'k str]) -> Option<&'k str> {
    if key == DUMP_BLOCKS_KEY {
        return known_keys.contains(&"blocks").then_some("blocks");
    }
    misspelling::find_intended_key(key, known_keys)
}

type Fields<'a> = BTreeMap<String, &'a RawValue>;

/// Returns no fields if `text` is not a JSON object.
fn parse_fields(text: &[u8]) -> Fields<'_> {
    serde_json::from_slice(text).unwrap_or_default()
}

/// A set of [`OPTIONAL_KEYS`], with a bit for each index.
pub type KeySet = u16;

fn collect_key_set(is_member: [bool; OPTIONAL_KEYS.len()]) -> KeySet {
    is_member.iter().rfold(0, |set, &is_member| set << 1 | KeySet::from(is_member))
}

/// Checks the optional keys of event lines. A user's own keys repeat on every line, so each is
/// compared with the known keys only once.
#[derive(Default)]
pub struct KeyChecker {
    similar_keys: FxHashMap<Box<[u8]>, KeySet>,
}

impl KeyChecker {
    /// Returns the optional keys that `key` may misspell.
    pub fn find_similar_keys(&mut self, key: &[u8]) -> KeySet {
        if let Some(&similar_keys) = self.similar_keys.get(key) {
            return similar_keys;
        }
        let name = String::from_utf8_lossy(key);
        let similar_keys = collect_key_set(
            OPTIONAL_KEYS.map(|known| find_intended_key(&name, &[known]).is_some()),
        );
        if self.similar_keys.len() < CACHED_KEYS_MAX {
            self.similar_keys.insert(key.into(), similar_keys);
        }
        similar_keys
    }

    /// Returns the optional keys that any key of the object `text` may misspell.
    pub fn find_keys_similar_to_any(&mut self, text: &[u8]) -> KeySet {
        let text = String::from_utf8_lossy(text);
        let fields = parse_fields(text.as_bytes());
        fields.keys().fold(0, |set, key| set | self.find_similar_keys(key.as_bytes()))
    }
}

/// Fails if `line`, which was parsed from `text`, takes the default of a key that it misspells.
/// `similar_keys` covers at least the keys of `text` that [`Line`] has no field for.
#[inline]
pub fn check_optional_keys(line: &Line, similar_keys: KeySet, text: &[u8]) -> Result<(), String> {
    let may_be_misspelled = line.has_misplaced_block_key()
        || similar_keys != 0 && similar_keys & collect_key_set(line.list_defaulted_keys()) != 0;
    if !may_be_misspelled {
        return Ok(());
    }
    let defaulted_keys: Vec<_> = (OPTIONAL_KEYS.into_iter().zip(line.list_defaulted_keys()))
        .filter_map(|(key, is_defaulted)| is_defaulted.then_some(key))
        .collect();
    check_keys(text, &defaulted_keys)
}

/// Fails if the object `text` lacks one of `expected_keys` and has a misspelling of it.
pub fn check_keys(text: &[u8], expected_keys: &[&str]) -> Result<(), String> {
    let text = String::from_utf8_lossy(text);
    check_fields(&parse_fields(text.as_bytes()), expected_keys)
}

fn check_fields(fields: &Fields, expected_keys: &[&str]) -> Result<(), String> {
    let absent_keys: Vec<_> =
        expected_keys.iter().copied().filter(|&key| !fields.contains_key(key)).collect();
    for (key, value) in fields {
        // One block is the default, so ignoring that value changes nothing.
        if expected_keys.contains(&key.as_str()) || key == DUMP_BLOCKS_KEY && value.get() == "1" {
            continue;
        }
        if let Some(intended_key) = find_intended_key(key, &absent_keys) {
            return Err(format!(
                "the key `{}` looks like a misspelling of `{intended_key}`; correct it, or rename \
                 it if it is your own",
                key.escape_debug()
            ));
        }
    }
    Ok(())
}

/// Fails if the header `text` misspells a key, or has recording keys but no `expect`.
pub fn check_header_keys(text: &[u8]) -> Result<(), String> {
    let text = String::from_utf8_lossy(text);
    let fields = parse_fields(text.as_bytes());
    if fields.contains_key("expect") {
        return check_fields(&fields, &[&HEADER_KEYS[..], &RECORDING_KEYS].concat());
    }
    check_fields(&fields, &HEADER_KEYS)?;
    // A value of another type, such as the name of a test, is the user's own.
    for (key, opening_bracket) in [("scenario", '{'), ("schedule", '[')] {
        if fields.get(key).is_some_and(|value| value.get().starts_with(opening_bracket)) {
            return Err(format!(
                "the header has `{key}` but no `expect`, so its recording would not be replayed; \
                 add `expect`, or rename `{key}` if it is your own"
            ));
        }
    }
    Ok(())
}
