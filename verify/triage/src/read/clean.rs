//! Removes the artifacts of terminals, editors and string quoting from a log. This precedes the
//! phrase search, because an artifact can occur inside a phrase.

use super::names::mask_names;

/// The ESC character, and its escaped forms in string literals.
const ESCAPES: [&str; 4] = ["\x1b", "\\u001b", "\\x1b", "\\033"];
const WINDOW_BYTES: usize = 32;

/// Removes escape sequences, control characters and invalid UTF-8 from `bytes`. An escaped newline
/// becomes a CR, which separates statements without changing line numbers.
pub(super) fn clean_text(bytes: Vec<u8>) -> String {
    let text = String::from_utf8(bytes)
        .unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into_owned());
    let text = mask_names(text);
    let Some(mut plain_length) = find_special_byte(&text) else { return text };
    let (mut cleaned, mut rest) = (String::with_capacity(text.len()), text.as_str());
    loop {
        cleaned.push_str(&rest[..plain_length]);
        let Some((kept, after)) = replace_prefix(&rest[plain_length..]) else { return cleaned };
        cleaned.extend(kept);
        (rest, plain_length) = (after, find_special_byte(after).unwrap_or(after.len()));
    }
}

/// Returns the index of the first character that [`replace_prefix`] may change.
fn find_special_byte(text: &str) -> Option<usize> {
    // Branch-free, so that the test of a window is vectorized.
    let is_special = |&byte: &u8| {
        (byte < b' ') & (byte != b'\n') & (byte != b'\r')
            | (byte == b'\\')
            | (byte == 0x7f)
            | (byte | 0x20 == 0xe2)
            | (byte == 0xef)
    };
    let (windows, _) = text.as_bytes().as_chunks::<WINDOW_BYTES>();
    let is_plain = |window: &&[u8; _]| !window.iter().fold(false, |any, b| any | is_special(b));
    let start = WINDOW_BYTES * windows.iter().take_while(is_plain).count();
    Some(start + text.as_bytes()[start..].iter().position(is_special)?)
}

/// Returns the replacement for the first character or escape sequence of `text`, and the remainder.
fn replace_prefix(text: &str) -> Option<(Option<char>, &str)> {
    if let Some(rest) =
        ESCAPES.iter().find_map(|escape| skip_escape_sequence(text.strip_prefix(escape)?))
    {
        return Some((None, rest));
    }
    if let Some(rest) = text.strip_prefix("\\r").unwrap_or(text).strip_prefix("\\n") {
        return Some((Some('\r'), rest));
    }
    let mut characters = text.chars();
    let kept = match characters.next()? {
        '\t' | '\u{a0}' | '\u{202f}' => Some(' '),
        '\u{200b}' | '\u{feff}' | '\u{fffd}' => None,
        other => Some(other).filter(|other| !other.is_control()),
    };
    Some((kept, characters.as_str()))
}

/// Skips the colour, hyperlink or character-set sequence at the start of `text`, which follows an
/// ESC.
fn skip_escape_sequence(text: &str) -> Option<&str> {
    if let Some(colour) = text.strip_prefix('[') {
        let parameters = colour.bytes().take_while(|byte| (b' '..=b'?').contains(byte)).count();
        colour[parameters..].strip_prefix(|last| ('@'..='~').contains(&last))
    } else if let Some(link) = text.strip_prefix(']') {
        let end = &link[link.find(['\x07', '\x1b', '\\', '\n'])?..];
        end.strip_prefix('\x07').or_else(|| end.strip_prefix("\x1b\\"))
    } else {
        text.strip_prefix("(B")
    }
}
