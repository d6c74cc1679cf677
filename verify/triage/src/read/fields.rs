//! Parses the `key=value` pairs of a statement. An elided value, such as `12...`, counts as absent.

use memchr::memchr_iter;

/// Each key, with all the text after its `=`.
pub(super) struct Fields<'a>(Vec<(&'a str, &'a str)>);

pub(super) fn parse_pairs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    memchr_iter(b'=', text.as_bytes()).map(|index| {
        let is_in_key = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
        let length = text.as_bytes()[..index].iter().rev().take_while(is_in_key).count();
        (&text[index - length..index], text[index + 1..].trim_start_matches([' ', '`', '*']))
    })
}

impl<'a> Fields<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut fields = Vec::with_capacity(24);
        fields.extend(parse_pairs(text));
        Self(fields)
    }

    pub fn as_slice(&self) -> &[(&'a str, &'a str)] {
        &self.0
    }

    pub fn get_text(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find(|(candidate, _)| *candidate == key).map(|&(_, value)| value)
    }

    pub fn has_key(&self, key: &str) -> bool {
        self.get_text(key).is_some()
    }

    /// Returns the value of the first of `keys` that has a number.
    pub fn get_number<N: TryFrom<i128>>(&self, keys: &[&str]) -> Option<N> {
        keys.iter().find_map(|key| parse_number(self.get_text(key)?))
    }

    /// Returns both numbers of a value of the form `A/B`.
    pub fn get_ratio<N: TryFrom<i128>>(&self, key: &str) -> (Option<N>, Option<N>) {
        self.get_text(key).map_or((None, None), parse_ratio)
    }

    pub fn get_task_id(&self, keys: &[&str]) -> Option<u64> {
        keys.iter().find_map(|key| parse_task_id(self.get_text(key)?))
    }
}

fn parse_integer(text: &str) -> Option<i128> {
    let sign_length = usize::from(text.starts_with('-'));
    let end = sign_length + text.bytes().skip(sign_length).take_while(u8::is_ascii_digit).count();
    let (digits, rest) = text.split_at(end);
    let is_elided = rest.starts_with("..") || rest.starts_with('…');
    let is_integer = !is_elided && !rest.starts_with(|next: char| next.is_ascii_alphabetic());
    // Parsing 128 bits is slow, and no field has more than 64.
    let magnitude = i128::from(digits[sign_length..].parse::<u64>().ok().filter(|_| is_integer)?);
    Some(if sign_length == 1 { -magnitude } else { magnitude })
}

/// Parses the number at the start of `text`. For an unsigned `N`, the sentinel -1 yields `None`.
pub(super) fn parse_number<N: TryFrom<i128>>(text: &str) -> Option<N> {
    parse_integer(text)?.try_into().ok()
}

pub(super) fn parse_ratio<N: TryFrom<i128>>(text: &str) -> (Option<N>, Option<N>) {
    let rest = text.trim_start_matches(|next: char| next.is_alphanumeric() || ".…".contains(next));
    (
        parse_number(text),
        rest.trim_start().strip_prefix('/').and_then(|rest| parse_number(rest.trim_start())),
    )
}

/// Parses a task id, which is printed as a signed number. The sentinel -1 yields `None`.
pub(super) fn parse_task_id(text: &str) -> Option<u64> {
    let id = parse_integer(text)?;
    let id = u64::try_from(id).ok().or_else(|| i64::try_from(id).ok().map(i64::cast_unsigned));
    id.filter(|&id| id != u64::MAX)
}

/// Returns the text after `phrase`, without leading whitespace.
pub(super) fn find_text_after<'a>(text: &'a str, phrase: &str) -> Option<&'a str> {
    text.split_once(phrase).map(|(_, rest)| rest.trim_start())
}

pub(super) fn parse_number_after<N: TryFrom<i128>>(text: &str, phrase: &str) -> Option<N> {
    parse_number(find_text_after(text, phrase)?)
}
