//! Formats the explanation of a violation.

use twinslot_harness::Failure;
use twinslot_model::Violation;
use twinslot_model::conformance::ExplanationLine;
use twinslot_trace::Stall;

use crate::output::format_columns;

/// A longer explanation shows only its last rows.
const ROWS_MAX: usize = 80;
const PENDING_STEPS_MAX: usize = 12;

/// Formats the events of `failure`, its violation and, for a hang, its final state.
pub fn format_failure(failure: &Failure, shows_line_numbers: bool) -> String {
    let mut lines = failure.explain();
    lines.iter_mut().for_each(|it| it.line = it.line.filter(|_| shows_line_numbers));
    let mut text = format_violation(&lines, &failure.violation);
    let monitor = failure.find_hang_state();
    text.extend(monitor.as_ref().map(|it| format_pending_steps(&it.list_pending_steps())));
    if let Some(stall) = &failure.stall {
        text += &format_stall(stall);
        // A fault can erase the state from which the implementation builds its report.
        let actual = stall.completed;
        if let Some(expected) = monitor.map(|it| it.completed_count()).filter(|&it| it != actual) {
            text += &format!(
                "The stall report is incorrect: it counts {actual} completed tasks, but the events \
                 show {expected}.\n"
            );
        }
    }
    text
}

/// Formats `lines` as a table, with repeated lines merged, followed by `violation`.
pub fn format_violation(lines: &[ExplanationLine], violation: &Violation) -> String {
    let groups: Vec<_> =
        lines.chunk_by(|a, b| (&a.agent, &a.action) == (&b.agent, &b.action)).collect();
    let omitted_count = groups.len().saturating_sub(ROWS_MAX);
    let ellipsis = (omitted_count > 0)
        .then(|| vec![String::new(), "...".into(), format!("{omitted_count} earlier steps")]);
    let rows = groups[omitted_count..].iter().map(|group| {
        let ExplanationLine { line, agent, action } = &group[0];
        let action = match group.len() {
            1 => action.clone(),
            count => format!("{action} ({count} times)"),
        };
        vec![line.map(|number| number.to_string()).unwrap_or_default(), agent.clone(), action]
    });
    let table = format_columns(ellipsis.into_iter().chain(rows), &[0]);
    let Violation { property, detail } = violation;
    let expected = property.statement();
    format!(
        "{table}\nThis violates `{property}`.\n  Expected: {expected}.\n  Actual:   {detail}.\n"
    )
}

/// Returns an empty string if there are no `steps`.
pub fn format_pending_steps(steps: &[String]) -> String {
    let omitted_count = steps.len().saturating_sub(PENDING_STEPS_MAX);
    let ellipsis = (omitted_count > 0).then(|| format!("and {omitted_count} more"));
    let lines = steps.iter().take(PENDING_STEPS_MAX).chain(&ellipsis);
    let lines: String = lines.map(|step| format!("    {step}\n")).collect();
    if steps.is_empty() { lines } else { format!("  Pending steps:\n{lines}") }
}

/// Formats the lines that a watchdog which counts iterations prints before it fails the run.
pub fn format_stall(stall: &Stall) -> String {
    format!("\nStall report:\n{}", twinslot_triage::format_stall_report(stall))
}
