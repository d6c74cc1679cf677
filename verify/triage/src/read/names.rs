//! Handles the `name="..."` field of a TASK line. A name is arbitrary user text, so it is masked
//! before the phrase search: otherwise it could end a line, or match as a field or a statement.

use std::sync::LazyLock;

use memchr::memmem::Finder;

const KEY: &str = " name=";
/// Adding this offset to an ASCII character masks it, by moving it to a private use area.
const MASK_OFFSET: u32 = 0xF_0000;

/// Masks the contents of each quoted name in `text`.
pub(super) fn mask_names(text: String) -> String {
    static FINDER: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(KEY));
    let (mut masked, mut copied_length) = (String::new(), 0);
    for start in FINDER.find_iter(text.as_bytes()).map(|index| index + KEY.len()) {
        if start < copied_length {
            continue;
        }
        if let Some((name, rest)) = split_quoted(&text[start..]) {
            masked.extend([&text[copied_length..start], "\""]);
            masked.extend(name.chars().map(mask_character).chain(['"']));
            copied_length = text.len() - rest.len();
        }
    }
    if copied_length == 0 { text } else { masked + &text[copied_length..] }
}

/// Restores the names that [`mask_names`] masked in `text`.
pub(super) fn unmask_names(text: &str) -> String {
    let unmask = |character: char| {
        let original = u8::try_from(u32::from(character).wrapping_sub(MASK_OFFSET));
        original.map_or(character, char::from)
    };
    text.chars().map(unmask).collect()
}

/// Parses the masked and quoted name at the start of `value`. It has the escapes of `Debug`.
pub(super) fn parse_name(value: &str) -> Option<String> {
    let escaped = unmask_names(value.strip_prefix('"')?.split_once('"')?.0);
    let (mut name, mut characters) = (String::new(), escaped.chars());
    while let Some(character) = characters.next() {
        name.push(match (character == '\\').then(|| characters.next()).flatten() {
            None => character,
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some('0') => '\0',
            Some('u') => {
                let digits: String =
                    characters.by_ref().skip(1).take_while(|&c| c != '}').collect();
                char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?
            }
            Some(other) => other,
        });
    }
    Some(name)
}

fn mask_character(character: char) -> char {
    let masked = char::from_u32(MASK_OFFSET + u32::from(character));
    masked.filter(|_| character.is_ascii()).unwrap_or(character)
}

/// Splits `text` into the contents of the string literal that it starts with, escapes included, and
/// the rest. Returns `None` if the literal does not end on this line.
fn split_quoted(text: &str) -> Option<(String, &str)> {
    // A log that is itself inside a JSON string has one more level of escapes.
    let is_nested = text.starts_with("\\\"");
    let mut characters = text.strip_prefix(if is_nested { "\\\"" } else { "\"" })?.chars();
    let mut read_character = || match characters.next().filter(|next| !next.is_control())? {
        '\\' if is_nested => characters.next().filter(|escaped| "\\\"/".contains(*escaped)),
        '"' if is_nested => None,
        other => Some(other),
    };
    let mut contents = String::new();
    loop {
        match read_character()? {
            '"' => return Some((contents, characters.as_str())),
            '\\' => contents.extend(['\\', read_character()?]),
            other => contents.push(other),
        }
    }
}
