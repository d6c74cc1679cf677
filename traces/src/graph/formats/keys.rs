//! Finds the unknown keys of a graph file that are misspellings of known keys.

use compact_str::CompactString;

use crate::misspelling::find_intended_key;

/// The maximum number of distinct unknown keys whose classification is cached.
const CACHE_CAPACITY: usize = 32;

/// A key to compare unknown keys with, and the key that this format uses for the same purpose.
pub(super) type Spelling = (&'static str, &'static str);

/// Returns the key that should replace `key`, if `key` equals or misspells one of `spellings`.
pub(super) fn find_replacement(key: &str, spellings: &[Spelling]) -> Option<&'static str> {
    let known_keys: Vec<_> = spellings.iter().map(|&(known_key, _)| known_key).collect();
    let intended_key = find_intended_key(key, &known_keys).unwrap_or(key);
    let spelling = spellings.iter().find(|&&(known_key, _)| known_key == intended_key);
    spelling.map(|&(_, replacement)| replacement)
}

/// An unknown key in an object that lacks the key that it resembles.
pub(super) struct Misspelling {
    pub(super) key: CompactString,
    pub(super) replacement: &'static str,
    /// The byte offset of its value.
    pub(super) offset: usize,
}

/// Classifies the unknown keys of one kind of object. A large file repeats the same few in every
/// task and edge, so the results are cached.
pub(super) struct KeyChecker {
    spellings: &'static [Spelling],
    cache: Vec<(CompactString, Option<&'static str>)>,
}

impl KeyChecker {
    pub(super) fn new(spellings: &'static [Spelling]) -> Self {
        Self { spellings, cache: Vec::new() }
    }

    /// Like [`find_replacement`].
    #[inline]
    pub(super) fn find_replacement(&mut self, key: &str) -> Option<&'static str> {
        if let Some(&(_, replacement)) = self.cache.iter().find(|(cached, _)| *cached == key) {
            return replacement;
        }
        let replacement = find_replacement(key, self.spellings);
        if self.cache.len() < CACHE_CAPACITY {
            self.cache.push((key.into(), replacement));
        }
        replacement
    }
}
