//! Waivers for properties that another scheduler violates by design.

use strum::IntoEnumIterator;

use crate::property::Property;

/// The error for an attempt to waive a property on which the other checks depend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnwaivableError(Property);

impl std::fmt::Display for UnwaivableError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "`{}` cannot be waived: if an id or a part can run twice, events cannot be attributed \
             to one execution, and the other properties cannot be checked; log each execution \
             under a unique id",
            self.0
        )
    }
}

impl std::error::Error for UnwaivableError {}

/// The waived properties, and which of them were recently violated. It is separate from the monitor
/// so that it is not part of a search's state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Waivers {
    waived: u64,
    violated: u64,
}

fn to_bit(property: Property) -> u64 {
    1 << property as u32
}

fn decode_properties(bits: u64) -> impl Iterator<Item = Property> {
    Property::iter().filter(move |&property| bits & to_bit(property) != 0)
}

impl Waivers {
    /// Waives each of `properties`.
    ///
    /// # Errors
    /// `properties` contains `run-once`, without which the other checks are unsound.
    pub fn from_properties(properties: &[Property]) -> Result<Self, UnwaivableError> {
        if properties.contains(&Property::RunOnce) {
            return Err(UnwaivableError(Property::RunOnce));
        }
        let waived = properties.iter().fold(0, |bits, &property| bits | to_bit(property));
        Ok(Self { waived, violated: 0 })
    }

    /// Returns whether `property` is waived.
    pub fn is_waived(self, property: Property) -> bool {
        self.waived & to_bit(property) != 0
    }

    /// Returns the waived properties.
    pub fn list_properties(self) -> impl Iterator<Item = Property> {
        decode_properties(self.waived)
    }

    /// Returns the waived properties that were violated since the last call, or `None` if none was.
    #[inline]
    pub fn take_violated(&mut self) -> Option<impl Iterator<Item = Property> + use<>> {
        (self.violated != 0).then(|| decode_properties(std::mem::take(&mut self.violated)))
    }

    /// Records a violation of `property` if it is waived, and returns whether it is.
    pub(super) fn record_violation(&mut self, property: Property) -> bool {
        self.violated |= self.waived & to_bit(property);
        self.is_waived(property)
    }
}
