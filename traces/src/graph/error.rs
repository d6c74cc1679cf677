//! The errors of graph files, with messages that are safe to print on a terminal.

use std::fmt::{self, Display, Write};
use std::io;

/// The reason that a graph file cannot be read or expanded.
#[derive(Debug, thiserror::Error)]
pub enum GraphError {
    /// Reading the source failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The text is not JSON in any of the three formats.
    #[error("{}", Escaped(.0))]
    Malformed(String),
    /// The file is well formed, but is inconsistent or exceeds a limit.
    #[error("{}", Escaped(.0))]
    Invalid(String),
}

impl GraphError {
    /// Prefixes the message with the name of the `definition` that contains the error.
    pub(super) fn in_definition(self, definition: &str) -> Self {
        Self::Invalid(format!("in Definition `{definition}`: {self}"))
    }
}

/// Formats a [`GraphError::Invalid`].
macro_rules! invalid {
    ($($message:tt)+) => {
        $crate::graph::GraphError::Invalid(format!($($message)+))
    };
}
pub(super) use invalid;

/// Displays untrusted text on one line, with control and bidirectional characters escaped.
pub struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| {
            let is_bidi_control =
                matches!(character, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
            let is_line_separator = matches!(character, '\u{2028}' | '\u{2029}');
            if character.is_control() || is_bidi_control || is_line_separator {
                character.escape_default().fmt(f)
            } else {
                f.write_char(character)
            }
        })
    }
}
