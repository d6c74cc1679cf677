//! Opens input files, where `-` is standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub fn is_standard_input(path: &Path) -> bool {
    path == "-"
}

pub fn open_input(path: &Path) -> io::Result<Box<dyn Read>> {
    Ok(if is_standard_input(path) {
        Box::new(io::stdin().lock())
    } else {
        Box::new(File::open(path)?)
    })
}
