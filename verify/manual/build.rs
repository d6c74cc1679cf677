//! Generates a doctest for each Rust sample, named after its page and line.

#[path = "src/pages.rs"]
mod pages;

use std::path::Path;
use std::{env, fs};

fn main() {
    for source in ["README.md", "docs"] {
        let path = pages::get_repository_root().join(source);
        println!("cargo::rerun-if-changed={}", path.display());
    }
    let mut items = String::new();
    for page in pages::read_pages() {
        let name = page.path.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        for sample in page.samples.iter().filter(|sample| sample.language() == "rust") {
            let doc = format!("```{}\n{}```", sample.info_string, sample.text);
            items += &format!("#[doc = {doc:?}]\nmod {name}_line_{} {{}}\n", sample.line);
        }
    }
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap()).join("doctests.rs"), items).unwrap();
}
