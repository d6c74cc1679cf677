//! The result of a command, and formatting that all commands share.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use comfy_table::{CellAlignment, Table};
use twinslot_trace::Escaped;

/// The program's exit code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Violated = 1,
    BadInput = 2,
    Inconclusive = 3,
}

impl Exit {
    /// Returns the more severe of two codes. A violation is the most severe.
    pub fn merge(self, other: Self) -> Self {
        let by_severity = [Self::Violated, Self::BadInput, Self::Inconclusive];
        by_severity.into_iter().find(|exit| [self, other].contains(exit)).unwrap_or(Self::Success)
    }
}

/// The result of a command, as text, as JSON and as an exit code.
pub struct Output {
    pub text: String,
    pub json: serde_json::Value,
    pub exit: Exit,
}

/// Formats `rows` as indented columns. Those at `numeric_indices` are right-aligned.
pub fn format_columns(
    rows: impl IntoIterator<Item = Vec<String>>,
    numeric_indices: &[usize],
) -> String {
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((2, 0));
        if numeric_indices.contains(&index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt() + "\n"
}

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic on a closed pipe.
pub fn print_diagnostic(label: &str, message: impl Display) {
    _ = writeln!(io::stderr(), "{label}: {}", escape_control_characters(&message.to_string()));
}

pub fn print_error(error: &anyhow::Error) {
    print_diagnostic("error", Escaped(&format!("{error:#}")));
}

/// Returns `path` as one line of printable text.
pub fn escape_path(path: &Path) -> String {
    Escaped(&path.to_string_lossy()).to_string()
}

pub fn print_warning(message: impl Display) {
    print_diagnostic("warning", message);
}

/// Escapes control characters, other than newline, so that input cannot inject terminal commands.
pub fn escape_control_characters(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && character != '\n' {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Converts a report to the JSON of an [`Output`].
pub fn to_json(report: impl serde::Serialize) -> serde_json::Value {
    serde_json::to_value(report).expect("a report has only string keys")
}

/// Returns the name of each of `items`.
pub fn list_names(items: impl IntoIterator<Item = impl Display>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}
