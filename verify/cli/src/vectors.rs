//! `twinslot vectors`: the model's completion table, as data for another scheduler's unit test.

use serde::Serialize;
use twinslot_model::conformance::{CompletionVector, build_completion_vectors};

use crate::output::{Exit, Output, to_json};

#[derive(Serialize)]
struct ReportJson {
    vectors: Vec<CompletionVector>,
}

/// The text report is also JSON, with one vector on each line.
pub fn run_command() -> Output {
    let vectors = build_completion_vectors();
    let lines: Vec<_> = vectors.iter().map(|vector| to_json(vector).to_string()).collect();
    let text = format!("{{\"vectors\":[\n{}\n]}}\n", lines.join(",\n"));
    Output { text, json: to_json(ReportJson { vectors }), exit: Exit::Success }
}
