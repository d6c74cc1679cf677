//! Distinguishes a misspelling of a known key from a user's own extra key.

use compact_str::CompactString;

/// A known key shorter than this is one edit away from too many unrelated keys (`ns` and `ts`, `id`
/// and `tid`), so only a transposition counts as a typo of it.
const MIN_LENGTH_FOR_ANY_EDIT: usize = 4;

/// In a known key shorter than this, a different first letter usually makes another word (`code`
/// and `mode`, `blocks` and `locks`), so it does not count as a typo.
const MIN_LENGTH_FOR_FIRST_LETTER_EDIT: usize = 7;

/// Common key names that are one edit away from a key of a trace or a graph.
const UNRELATED_KEYS: [&str; 11] =
    ["code", "conf", "cont", "core", "corr", "defs", "pre", "prev", "prod", "share", "taken"];

/// Returns the element of `known_keys` that `key` most likely misspells, or `None` if `key` is one
/// of them or resembles none.
///
/// A misspelling differs in case or separators (`syncStart`), in a final `s` (`dep`), or by one
/// inserted, deleted, replaced or transposed character (`dpes`). Pass only the keys whose absence
/// would change the result for the object that contains `key`.
pub fn find_intended_key<'k>(key: &str, known_keys: &[&'k str]) -> Option<&'k str> {
    if known_keys.contains(&key) {
        return None;
    }
    let key = normalize_key(key);
    let matches = known_keys
        .iter()
        .filter_map(|&known_key| Some((compare_keys(&key, &normalize_key(known_key))?, known_key)));
    matches.min_by_key(|&(difference, _)| difference).map(|(_, known_key)| known_key)
}

/// How a key differs from a known key, from the closest match to the weakest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Difference {
    CaseOrSeparator,
    Plural,
    Typo,
}

/// Converts `key` to lower case and removes its separators.
fn normalize_key(key: &str) -> CompactString {
    let is_separator = |character: char| "_-.".contains(character) || character.is_whitespace();
    key.chars().filter(|&c| !is_separator(c)).map(|c| c.to_ascii_lowercase()).collect()
}

/// Compares two normalized keys. Returns `None` if they are unrelated.
fn compare_keys(key: &str, known_key: &str) -> Option<Difference> {
    let is_plural_of = |plural: &str, singular: &str| {
        singular.len() > 1 && plural.strip_suffix('s') == Some(singular)
    };
    if key == known_key {
        Some(Difference::CaseOrSeparator)
    } else if is_plural_of(key, known_key) || is_plural_of(known_key, key) {
        Some(Difference::Plural)
    } else {
        is_typo(key, known_key).then_some(Difference::Typo)
    }
}

fn is_typo(key: &str, known_key: &str) -> bool {
    let length = known_key.len();
    if length < 3 || key.chars().count().abs_diff(length) > 1 || UNRELATED_KEYS.contains(&key) {
        return false;
    }
    let allows_any_edit = length >= MIN_LENGTH_FOR_FIRST_LETTER_EDIT
        || (length >= MIN_LENGTH_FOR_ANY_EDIT && key.chars().next() == known_key.chars().next());
    // One edit that leaves every character of `known_key` in a key of the same length is a
    // transposition.
    let could_be_transposition = key.len() == length && known_key.chars().all(|c| key.contains(c));
    (allows_any_edit || could_be_transposition) && strsim::osa_distance(key, known_key) == 1
}

#[cfg(test)]
mod tests {
    use super::find_intended_key;

    #[rustfmt::skip]
    const KNOWN_KEYS: [&str; 15] = [
        "id", "ns", "seq", "task", "code", "deps", "pred", "block", "blocks", "shape", "token",
        "cost_ns", "kernels", "predicate", "sync_start",
    ];

    #[test]
    fn misspelled_key_returns_intended_key() {
        let cases = [
            ("Deps", "deps"),
            ("deps ", "deps"),
            ("ID", "id"),
            ("syncStart", "sync_start"),
            ("sync-start", "sync_start"),
            ("dep", "deps"),
            ("tasks", "task"),
            ("dpes", "deps"),
            ("edps", "deps"),
            ("depss", "deps"),
            ("dwps", "deps"),
            ("dps", "deps"),
            ("sqe", "seq"),
            ("shápe", "shape"),
            ("cost_us", "cost_ns"),
            ("cernels", "kernels"),
            ("predicated", "predicate"),
            ("SyncStrat", "sync_start"),
        ];
        for (key, expected) in cases {
            assert_eq!(find_intended_key(key, &KNOWN_KEYS), Some(expected), "{key}");
        }
    }

    #[test]
    fn closest_known_key_is_preferred() {
        assert_eq!(find_intended_key("Deps", &["task", "deps"]), Some("deps"));
        assert_eq!(find_intended_key("mask", &["task", "deps"]), None);
        assert_eq!(find_intended_key("Blocks", &KNOWN_KEYS), Some("blocks"));
        assert_eq!(find_intended_key("Block", &["blocks", "block"]), Some("block"));
    }

    #[test]
    fn known_and_unrelated_keys_return_none() {
        let unrelated_keys = [
            "ts", "mode", "node", "mask", "clock", "lock", "name", "time", "tid", "pid", "idx",
            "sec", "eps", "reps", "prev", "core", "taken", "depth", "scope", "n", "", "_",
        ];
        for key in KNOWN_KEYS.into_iter().chain(unrelated_keys) {
            assert_eq!(find_intended_key(key, &KNOWN_KEYS), None, "{key}");
        }
    }
}
