//! Support for the serde attributes of this crate and twinslot-trace.

/// Returns whether `value` equals its default, in which case files omit its key.
#[doc(hidden)]
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
