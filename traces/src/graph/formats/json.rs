//! A pull parser for JSON, so that a graph is built without an intermediate document.

use std::borrow::Cow;
use std::fmt::Display;
use std::str::FromStr;

use compact_str::CompactString;
use jiter::{
    Jiter, JiterError, JiterErrorType, JsonErrorType, JsonValue, NumberAny, NumberInt, Peek,
};
use strum::{VariantArray, VariantNames};

use super::keys::{KeyChecker, Misspelling, Spelling, find_replacement};
use crate::graph::GraphError;

pub(super) type Result<T> = std::result::Result<T, GraphError>;

/// The maximum depth of lists and objects under an ignored key.
const NESTING_MAX: usize = 200;
/// The maximum depth of an ignored key within a deferred value.
const DEFERRED_KEY_DEPTH_MAX: usize = 4;

/// The handling of an object key that the format does not define.
pub(super) enum OnUnknown<'c> {
    /// Ignore it, unless it misspells a key that the object lacks.
    Check(&'c mut KeyChecker),
    /// Ignore it, but append each misspelling of a key that the object lacks to the list.
    Collect(&'c mut KeyChecker, &'c mut Vec<Misspelling>),
    /// Fail, and suggest a replacement from the spellings.
    Reject(&'static [Spelling]),
}

/// The classification of one key of an object.
enum KeyMatch {
    /// The index of a known key.
    Known(usize),
    Ignored,
    /// The key and its replacement.
    Misspelled(CompactString, &'static str),
    /// The key and its replacement, if it has one.
    Rejected(CompactString, Option<&'static str>),
}

/// A cursor in a JSON text. Each method reads the next value, which `label` names in errors.
#[derive(Clone)]
pub(super) struct Cursor<'a> {
    text: &'a str,
    jiter: Jiter<'a>,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, jiter: Jiter::new(text.as_bytes()) }
    }

    #[inline]
    pub(super) fn peek(&mut self) -> Result<Peek> {
        self.jiter.peek().map_err(map_syntax_error(self.text))
    }

    /// Skips an ignored value.
    #[inline]
    pub(super) fn skip(&mut self) -> Result<()> {
        self.skip_nested(NESTING_MAX)
    }

    /// Skips a value, and returns a cursor from which to read it later.
    pub(super) fn defer(&mut self) -> Result<Self> {
        let cursor = self.clone();
        self.skip_nested(NESTING_MAX + DEFERRED_KEY_DEPTH_MAX).map(|()| cursor)
    }

    /// Reads a value of any type. Returns `None` for one that `JsonValue` cannot represent.
    pub(super) fn read_any(&mut self) -> Result<Option<JsonValue<'a>>> {
        let start = self.jiter.current_index();
        self.skip()?;
        let bytes = &self.text.as_bytes()[start..self.jiter.current_index()];
        Ok(JsonValue::parse(bytes, false).ok())
    }

    #[inline]
    fn skip_nested(&mut self, max_depth: usize) -> Result<()> {
        skip_value(&mut self.jiter, max_depth).map_err(map_syntax_error(self.text))
    }

    pub(super) fn finish(&mut self) -> Result<()> {
        self.jiter.finish().map_err(map_syntax_error(self.text))
    }

    /// Reads an object, and calls `on_value` for each key in `K`. A null value counts as absent.
    #[inline]
    pub(super) fn read_object<K: Copy + VariantArray + VariantNames>(
        &mut self,
        label: &str,
        mut policy: OnUnknown<'_>,
        mut on_value: impl FnMut(&mut Self, K) -> Result<()>,
    ) -> Result<()> {
        let names = <K as VariantNames>::VARIANTS;
        let (mut seen, mut non_null, mut misspellings) = (0_u32, 0_u32, Vec::new());
        let find_index = |key: &str| names.iter().position(|name| *name == key);
        let classify = |key: &str| match (find_index(key), &mut policy) {
            (Some(index), _) => KeyMatch::Known(index),
            (None, OnUnknown::Check(checker) | OnUnknown::Collect(checker, _)) => checker
                .find_replacement(key)
                .map_or(KeyMatch::Ignored, |intended| KeyMatch::Misspelled(key.into(), intended)),
            (None, OnUnknown::Reject(spellings)) => {
                KeyMatch::Rejected(key.into(), find_replacement(key, spellings))
            }
        };
        self.read_entries(label, classify, |json, key| match key {
            KeyMatch::Known(index) if seen & (1 << index) != 0 => {
                Err(json.create_error(format_args!("duplicate field `{}`", names[index])))
            }
            KeyMatch::Known(index) => {
                seen |= 1 << index;
                if json.peek()? == Peek::Null {
                    return json.skip();
                }
                non_null |= 1 << index;
                on_value(json, <K as VariantArray>::VARIANTS[index])
            }
            KeyMatch::Ignored => json.skip(),
            KeyMatch::Misspelled(key, replacement) => {
                if json.peek()? != Peek::Null {
                    let offset = json.jiter.current_index();
                    misspellings.push(Misspelling { key, replacement, offset });
                }
                json.skip()
            }
            KeyMatch::Rejected(key, Some(replacement)) => Err(json.create_error(format_args!(
                "unknown field `{key}` in {label}: use `{replacement}`,"
            ))),
            KeyMatch::Rejected(key, None) => Err(json.create_error(format_args!(
                "unknown field `{key}` in {label}, expected one of `{}`",
                names.join("`, `")
            ))),
        })?;
        if misspellings.is_empty() {
            return Ok(());
        }
        // If the object also has the intended key, the similar key is the user's own.
        let is_present = |key| find_index(key).is_some_and(|index| non_null & (1 << index) != 0);
        misspellings.retain(|misspelling| !is_present(misspelling.replacement));
        match policy {
            OnUnknown::Collect(_, collected) => collected.append(&mut misspellings),
            _ => self.reject_misspelling(label, misspellings.first())?,
        }
        Ok(())
    }

    /// Fails if there is a `misspelling` in the object that `label` names.
    pub(super) fn reject_misspelling(
        &self,
        label: &str,
        misspelling: Option<&Misspelling>,
    ) -> Result<()> {
        let Some(Misspelling { key, replacement, offset }) = misspelling else { return Ok(()) };
        Err(GraphError::Malformed(format!(
            "the key `{key}` of {label} at {} would be ignored: use `{replacement}`, or a name \
             unlike it for a key of your own",
            self.jiter.error_position(*offset)
        )))
    }

    /// Reads an object, and calls `on_value` with the result of `map_key` for each key.
    #[inline]
    pub(super) fn read_entries<K>(
        &mut self,
        label: &str,
        mut map_key: impl FnMut(&str) -> K,
        mut on_value: impl FnMut(&mut Self, K) -> Result<()>,
    ) -> Result<()> {
        self.expect_type(Peek::Object, label, "a JSON object")?;
        let mut next = self.jiter.known_object().map_err(map_syntax_error(self.text))?;
        while let Some(key) = next.map(&mut map_key) {
            on_value(self, key)?;
            next = self.jiter.next_key().map_err(map_syntax_error(self.text))?;
        }
        Ok(())
    }

    /// Reads a list, and calls `on_item` for each element.
    #[inline]
    pub(super) fn read_list(
        &mut self,
        label: &str,
        mut on_item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.expect_type(Peek::Array, label, "a list")?;
        let mut next = self.jiter.known_array().map_err(map_syntax_error(self.text))?;
        while next.is_some() {
            on_item(self)?;
            next = self.jiter.array_step().map_err(map_syntax_error(self.text))?;
        }
        Ok(())
    }

    /// Reads a list of exactly `N` integers.
    #[inline]
    pub(super) fn read_integers<T: TryFrom<i64> + FromStr + Copy + Default, const N: usize>(
        &mut self,
        label: &str,
    ) -> Result<[T; N]> {
        let (mut numbers, mut count) = ([T::default(); N], 0);
        self.read_list(label, |json| {
            numbers[count.min(N - 1)] = json.read_integer(label)?;
            count += 1;
            Ok(())
        })?;
        if count != N {
            return Err(
                self.create_error(format_args!("{label} takes {N} numbers, but has {count}"))
            );
        }
        Ok(numbers)
    }

    /// Reads an integer. Accepts `2.0`, which tools that store numbers as floats write for 2.
    #[inline]
    pub(super) fn read_integer<T: TryFrom<i64> + FromStr>(&mut self, label: &str) -> Result<T> {
        let (peek, start) = (self.peek()?, self.jiter.current_index());
        let number = match self.jiter.known_number(peek) {
            Ok(NumberAny::Int(NumberInt::Int(number))) => T::try_from(number).ok(),
            Ok(NumberAny::Float(number)) => to_exact_int(number).and_then(|n| T::try_from(n).ok()),
            // jiter's integer type does not cover all 64-bit values.
            Err(_) => (self.jiter.known_number_bytes(peek).ok())
                .and_then(|digits| str::from_utf8(digits).ok()?.parse().ok()),
        };
        number.ok_or_else(|| self.create_mismatch(start, label, "an integer in range"))
    }

    pub(super) fn read_bool(&mut self, label: &str) -> Result<bool> {
        let (peek, start) = (self.peek()?, self.jiter.current_index());
        self.jiter.known_bool(peek).map_err(|_| self.create_mismatch(start, label, "true or false"))
    }

    #[inline]
    pub(super) fn read_string(&mut self, label: &str) -> Result<&str> {
        self.expect_type(Peek::String, label, "a string")?;
        self.jiter.known_str().map_err(map_syntax_error(self.text))
    }

    /// Reads a string or an integer as an id, so 7 is the same id as "7".
    #[inline]
    pub(super) fn read_id(&mut self, label: &str) -> Result<Cow<'a, str>> {
        let (peek, start) = (self.peek()?, self.jiter.current_index());
        if peek == Peek::String {
            // A string with no escape is a slice of the text, but jiter shortens its lifetime.
            let (rest, id) = (&self.text[start + 1..], self.read_string(label)?);
            let is_slice = std::ptr::eq(id.as_ptr(), rest.as_ptr());
            return Ok(if is_slice { rest[..id.len()].into() } else { id.to_owned().into() });
        }
        let is_number = self.jiter.known_number_bytes(peek).is_ok();
        let id = match is_number.then(|| &self.text[start..self.jiter.current_index()]) {
            Some(digits) if !digits.contains(['.', 'e', 'E']) => Some(digits.into()),
            Some(float) => {
                float.parse().ok().and_then(to_exact_int).map(|id| id.to_string().into())
            }
            None => None,
        };
        id.ok_or_else(|| self.create_mismatch(start, label, "a string or an integer"))
    }

    /// Returns `value`, or a missing-field error for `key` of the object that was just read.
    #[inline]
    pub(super) fn require_key<T>(&self, key: &str, value: Option<T>) -> Result<T> {
        value.ok_or_else(|| self.create_error(format_args!("missing field `{key}`")))
    }

    /// Returns an error with `message` and the cursor's line and column.
    #[cold]
    pub(super) fn create_error(&self, message: impl Display) -> GraphError {
        GraphError::Malformed(format!("{message} at {}", self.jiter.current_position()))
    }

    #[inline]
    fn expect_type(&mut self, kind: Peek, label: &str, expected: &str) -> Result<()> {
        if self.peek()? == kind {
            return Ok(());
        }
        Err(self.create_mismatch(self.jiter.current_index(), label, expected))
    }

    /// Returns the error for a value at byte offset `start` that is not of the `expected` type.
    #[cold]
    fn create_mismatch(&self, start: usize, label: &str, expected: &str) -> GraphError {
        let (mut value, location) =
            (Cursor::new(&self.text[start..]), self.jiter.error_position(start));
        let length = value.skip().map_or(value.text.len(), |()| value.jiter.current_index());
        let actual = extract_excerpt(&value.text.as_bytes()[..length]);
        GraphError::Malformed(format!("{label} takes {expected}, but has `{actual}` at {location}"))
    }
}

/// Replaces `Jiter::next_skip`, whose depth limit does not count an empty list or object.
fn skip_value(jiter: &mut Jiter<'_>, max_depth: usize) -> std::result::Result<(), JiterError> {
    match jiter.peek()? {
        Peek::Array | Peek::Object if max_depth == 0 => {
            let error_type = JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded);
            return Err(JiterError { error_type, index: jiter.current_index() });
        }
        Peek::Array => {
            let mut has_item = jiter.known_array()?.is_some();
            while has_item {
                skip_value(jiter, max_depth - 1)?;
                has_item = jiter.array_step()?.is_some();
            }
        }
        Peek::Object => {
            let mut has_entry = jiter.next_object_bytes()?.is_some();
            while has_entry {
                skip_value(jiter, max_depth - 1)?;
                has_entry = jiter.next_key_bytes()?.is_some();
            }
        }
        scalar => jiter.known_skip(scalar)?,
    }
    Ok(())
}

/// Converts `number` to an integer, unless it has a fraction or may have been rounded.
fn to_exact_int(number: f64) -> Option<i64> {
    let exact_limit = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    (number.fract() == 0.0 && number.abs() < exact_limit).then_some(number as i64)
}

/// Returns a function that converts a syntax error in `text` to a [`GraphError`].
fn map_syntax_error(text: &str) -> impl FnOnce(JiterError) -> GraphError {
    #[cold]
    fn convert_error(text: &[u8], error: &JiterError) -> GraphError {
        if error.error_type == JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded) {
            return GraphError::Malformed(format!(
                "lists and objects are nested over the limit of {NESTING_MAX}"
            ));
        }
        let rest = match text.get(error.index..) {
            None | Some([]) => String::new(),
            Some(rest) => format!(", before `{}`", extract_excerpt(rest)),
        };
        GraphError::Malformed(format!("not JSON: {}{rest}", error.description(&Jiter::new(text))))
    }
    |error| convert_error(text.as_bytes(), &error)
}

/// Returns the start of the first line of `text`.
fn extract_excerpt(text: &[u8]) -> String {
    const EXCERPT_BYTES_MAX: usize = 40;
    let start = String::from_utf8_lossy(&text[..text.len().min(EXCERPT_BYTES_MAX)]);
    start.lines().next().unwrap_or_default().into()
}
