//! Parses the Markdown files of the manual.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

/// A Markdown file.
pub struct Page {
    /// The path relative to the repository root.
    pub path: String,
    /// The fenced code blocks, in order.
    pub samples: Vec<Sample>,
}

/// A fenced code block.
pub struct Sample {
    /// The one-based line number of the opening fence.
    pub line: usize,
    /// The text after the opening fence, such as `sh` or `rust,no_run`.
    pub info_string: String,
    /// The text between the fences.
    pub text: String,
}

impl Sample {
    /// Returns the first word of `info_string`.
    pub fn language(&self) -> &str {
        self.info_string.split([',', ' ']).next().unwrap_or_default()
    }
}

/// Returns the root directory of the repository.
pub fn get_repository_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Reads `README.md` and every page in `docs/`. Returns no pages if `docs/` does not exist.
///
/// # Panics
/// A page cannot be read.
pub fn read_pages() -> Vec<Page> {
    let Ok(docs) = fs::read_dir(get_repository_root().join("docs")) else { return Vec::new() };
    let paths = docs.map(|entry| format!("docs/{}", entry.unwrap().file_name().display()));
    let mut paths: Vec<_> = paths.filter(|path| path.ends_with(".md")).collect();
    paths.push("README.md".into());
    paths.sort();
    let read_page = |path: String| {
        let markdown = fs::read_to_string(get_repository_root().join(&path)).unwrap();
        Page { path, samples: parse_samples(&markdown) }
    };
    paths.into_iter().map(read_page).collect()
}

fn parse_samples(markdown: &str) -> Vec<Sample> {
    let mut samples = Vec::new();
    let mut events = Parser::new(markdown).into_offset_iter();
    while let Some((event, range)) = events.next() {
        if let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info_string))) = event {
            let text = events.by_ref().map_while(|(event, _)| match event {
                Event::Text(text) => Some(text.into_string()),
                _ => None,
            });
            let line = markdown[..range.start].matches('\n').count() + 1;
            samples.push(Sample {
                line,
                info_string: info_string.into_string(),
                text: text.collect(),
            });
        }
    }
    samples
}
