//! Extracts the code samples of `README.md` and `docs/`. The Rust samples are this crate's doctests;
//! `verify/cli/tests/manual` runs the others, which need the `twinslot` binary. Only the doctests
//! may depend on other twinslot crates.

mod pages;

pub use pages::{Page, Sample, get_repository_root, read_pages};

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/doctests.rs"));

#[cfg(doctest)]
#[doc = include_str!("../released-samples.md")]
mod released_samples {}
