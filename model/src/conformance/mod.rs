//! Checks a trace against the model, and explains the result.

mod checker;
mod explanation;
mod vectors;

pub use checker::{
    CheckedEvent, ConformanceResult, TraceChecker, TraceVerdict, UnfinishedReason, WaivedCount,
};
pub use explanation::{ExplanationLine, describe_event, describe_scenario};
pub use vectors::{CompletionVector, build_completion_vectors};
