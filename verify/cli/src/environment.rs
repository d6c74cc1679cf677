//! The environment variables that the program must not inherit.

use std::ffi::OsString;

/// Returns the names of the set variables that configure loom or shuttle. They would replace seeds,
/// bound searches, write files, or cause a panic.
pub fn list_checker_variables() -> impl Iterator<Item = OsString> {
    let is_checker_variable = |name: &OsString| {
        ["LOOM_", "SHUTTLE_"].iter().any(|it| name.as_encoded_bytes().starts_with(it.as_bytes()))
    };
    std::env::vars_os().map(|(name, _)| name).filter(is_checker_variable)
}
