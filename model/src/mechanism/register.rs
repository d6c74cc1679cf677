//! A shared memory word with coherent but possibly stale reads.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

/// One reader's view of a word. The reader may skip values or read a stale one again, but never
/// reads a value older than its previous read.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Register<T> {
    /// The values from the last one read to the last one written.
    readable: SmallVec<[T; 4]>,
}

impl<T: Copy> Register<T> {
    pub fn new(value: T) -> Self {
        Self { readable: smallvec![value] }
    }

    pub fn write(&mut self, value: T) {
        self.readable.push(value);
    }

    /// Returns the ages that a read can have. Age 0 is the newest write.
    pub fn list_ages(&self) -> Range<usize> {
        0..self.readable.len()
    }

    /// Reads the value that is `age` writes behind the newest.
    pub fn read(&mut self, age: usize) -> T {
        self.readable.drain(..self.readable.len() - 1 - age);
        self.last_read()
    }

    pub fn last_read(&self) -> T {
        self.readable[0]
    }
}
