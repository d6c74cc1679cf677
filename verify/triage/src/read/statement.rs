//! A logical line of a log.

use super::markers::{self, Markers};
use super::names::unmask_names;
use crate::run::LogExcerpt;

const EXCERPT_CHARACTERS_MAX: usize = 400;

/// One line as the runtime printed it, which may be wrapped over several lines of the log.
#[derive(Clone, Default)]
pub(super) struct Statement {
    pub text: String,
    pub markers: Markers,
    pub line: u64,
    pub last_line: u64,
}

impl Statement {
    /// Returns the statement with task names unmasked. A long one is truncated around its first
    /// phrase.
    pub fn to_excerpt(&self) -> LogExcerpt {
        let text = if self.text.chars().count() <= EXCERPT_CHARACTERS_MAX {
            self.text.clone()
        } else {
            let start = markers::find_first_phrase(&self.text).unwrap_or(0).saturating_sub(40);
            let characters = self.text[self.text.floor_char_boundary(start)..].chars();
            characters.take(EXCERPT_CHARACTERS_MAX).chain(['…']).collect()
        };
        LogExcerpt { line: self.line, last_line: self.last_line, text: unmask_names(&text) }
    }
}
