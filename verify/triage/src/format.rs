//! Formats counts and lists for sentences.

use std::fmt::Display;

/// The number of items that a truncated list shows.
const LISTED_MAX: usize = 6;

/// Formats `count` with `noun`: "1 task", "2 tasks".
pub(crate) fn format_count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Formats `items` with `noun`: "core 3", "cores 3, 4 and 5". A long list is truncated.
pub(crate) fn format_list(noun: &str, items: impl IntoIterator<Item: Display>) -> String {
    let mut items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > LISTED_MAX + 1 {
        let omitted_count = items.split_off(LISTED_MAX).len();
        items.push(format!("{omitted_count} more"));
    }
    match items.split_last() {
        None => format!("no {noun}"),
        Some((only, [])) => format!("{noun} {only}"),
        Some((last, rest)) => format!("{noun}s {} and {last}", rest.join(", ")),
    }
}
