//! Joins wrapped lines into statements.

use super::fields::parse_pairs;
use super::markers::{self, CONTINUING, Marker, Markers, WRAPPED};
use super::statement::Statement;

const WRAPPED_LINES_MAX: u64 = 16;

/// The keys that occur at most once in a statement, so that a repetition starts a new statement.
#[rustfmt::skip]
const UNIQUE_KEYS: &[&str] = &[
    "task_id", "state", "cluster_id", "completed", "running", "ready", "waiting", "sub_class",
    "stuck_task_id", "stuck_core", "orch_error_code", "sched_error_code", "exec_id",
];
#[rustfmt::skip]
const OTHER_KEYS: &[&str] = &[
    "ring", "kernels", "running_on", "pending_on", "owner_thread", "cores", "core", "missing_deps",
    "name", "aic", "aiv0", "aiv1", "kernel", "task", "running_tok", "pending_tok", "total",
    "after_idle_iterations", "idle_iterations", "last_progress_iteration", "detail", "refcount",
    "fanin", "in_flight", "completed_tasks", "total_tasks", "wfanin", "available_before", "used",
    "capacity", "last_task_alive", "wiring_queue", "local", "on", "spins", "heap", "heap_used",
];

fn is_known_key(key: &str) -> bool {
    UNIQUE_KEYS.contains(&key) || OTHER_KEYS.contains(&key)
}

/// Returns a bit mask of the [`UNIQUE_KEYS`] in `text`.
fn find_unique_keys(text: &str) -> u32 {
    let indices = parse_pairs(text)
        .filter_map(|(key, _)| UNIQUE_KEYS.iter().position(|&unique| unique == key));
    indices.fold(0, |bits, index| bits | 1 << index)
}

impl Statement {
    /// Returns whether `text`, at line number `line`, continues this statement.
    fn is_continued_by(&self, line: u64, text: &str, markers: Markers) -> bool {
        let has_own_level =
            || ["[INFO", "[WARN", "[ERROR", "[DEBUG"].iter().any(|level| text.contains(level));
        let repeats_key = || {
            let new = find_unique_keys(text);
            new != 0 && new & find_unique_keys(&self.text) != 0
        };
        let is_inside_brackets = || self.text.matches('[').count() > self.text.matches(']').count();
        let is_code_after_warning =
            self.markers.contains(Marker::Blocked) && text.contains("_error_code");
        markers.is_subset(CONTINUING)
            && !is_code_after_warning
            && line - self.line < WRAPPED_LINES_MAX
            && !has_own_level()
            && !repeats_key()
            && (!markers.is_empty()
                || parse_pairs(text).any(|(key, _)| is_known_key(key))
                || ["aic:", "aiv0:", "aiv1:"].iter().any(|part| text.contains(part))
                    && is_inside_brackets())
    }
}

/// Buffers a statement until a line does not continue it.
pub(super) struct Joiner<F> {
    /// The buffered statement. Its markers are empty unless the next line may continue it.
    open: Statement,
    /// Called with each complete statement.
    emit: F,
}

impl<F: FnMut(&Statement)> Joiner<F> {
    pub fn new(emit: F) -> Self {
        Self { open: Statement::default(), emit }
    }

    pub fn is_open(&self) -> bool {
        !self.open.markers.is_empty()
    }

    /// Processes line number `line`. `markers` are those of `raw_text`, including any annotation.
    pub fn push_line(&mut self, line: u64, raw_text: &str, markers: Markers) {
        // A blank line does not end a wrapped statement: some pastes have one after every line.
        if raw_text.trim_start().is_empty() {
            return;
        }
        let content = strip_annotation(raw_text);
        let markers =
            if content.len() == raw_text.len() { markers } else { markers::find_markers(content) };
        let text = content.trim().trim_end_matches('\\').trim_end();
        if self.is_open() && self.open.is_continued_by(line, text, markers) {
            self.open.text.extend([" ", text]);
            self.open.markers |= markers;
            self.open.last_line = line;
            return;
        }
        self.flush();
        self.open.text.clear();
        self.open.text.push_str(text);
        (self.open.markers, self.open.line, self.open.last_line) = (markers, line, line);
        if !markers.is_subset(WRAPPED) {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        if self.is_open() {
            (self.emit)(&self.open);
            self.open.markers.clear();
        }
    }
}

/// Removes a trailing annotation, such as `<-- stuck here`, which a person added to the line.
fn strip_annotation(text: &str) -> &str {
    let starts_annotation = |&index: &usize| {
        let (before, rest) = text.split_at(index);
        // An arrow may also separate a person's label from the logged line.
        before.ends_with(' ')
            && ["<-", "# ", "-> ", "→ "].iter().any(|opener| rest.starts_with(opener))
            && (!markers::find_markers(before).is_subset(Marker::Label.into())
                || parse_pairs(before).any(|(key, _)| is_known_key(key))
                || rest.starts_with(['<', '#']) && markers::find_first_phrase(before).is_some())
    };
    let bytes = text.as_bytes();
    let openers = memchr::memchr3_iter(b'<', b'#', "→".as_bytes()[0], bytes).take(8);
    let arrowheads = memchr::memchr_iter(b'>', bytes).take(8);
    let arrows = arrowheads.filter(|&index| bytes[..index].ends_with(b"-")).map(|index| index - 1);
    &text[..openers.chain(arrows).filter(starts_annotation).min().unwrap_or(text.len())]
}
