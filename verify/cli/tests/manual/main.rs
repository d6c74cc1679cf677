//! Runs the samples in the README and `docs/`, a test for each page.
//!
//! | Tag | Check |
//! |---|---|
//! | `sh`, `console` or none | Each command exits 0, or N if its comment says `exits N` on any page |
//! | `json`, `jsonl` | The program reads a graph or a trace, and anything else is JSON |
//! | `c`, `cpp` | It compiles |
//! | `rust` | It is a doctest of `twinslot-manual` |

mod commands;
mod sandbox;

use std::sync::Arc;

use libtest_mimic::{Arguments, Trial};
use serde_json::{Deserializer, Value};
use twinslot_manual::{Page, Sample};

use self::commands::ExpectedExits;
use self::sandbox::Sandbox;

/// The declarations that a C fragment may use.
const C_PRELUDE: &str = r#"#include "twinslot.h"
uint32_t read_cond(uint32_t core);
void write_payload_and_data(uint32_t core, uint64_t task, uint32_t token);
void sample(uint32_t thread, uint32_t core, uint32_t token, uint64_t task, uint32_t block)"#;

fn main() {
    let pages = twinslot_manual::read_pages();
    assert!(!pages.is_empty(), "the manual is not found");
    let exits = Arc::new(ExpectedExits::from_pages(&pages));
    let trials = pages.into_iter().filter(|page| !page.samples.is_empty()).map(|page| {
        // Rust already requires a C compiler. Pages that need a C++ compiler run only with `--ignored`.
        let needs_cpp =
            |sample: &Sample| sample.language() == "cpp" || sample.text.contains("c++ ");
        let is_ignored = !cfg!(unix) || page.samples.iter().any(needs_cpp);
        let exits = Arc::clone(&exits);
        Trial::test(page.path.clone(), move || Ok(check_page(&page, &exits)?))
            .with_ignored_flag(is_ignored)
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}

fn check_page(page: &Page, exits: &ExpectedExits) -> Result<(), String> {
    let sandbox = Sandbox::new();
    page.samples.iter().try_for_each(|sample| {
        sandbox.restore_example_files();
        check_sample(sample, &sandbox, exits)
            .map_err(|cause| format!("{}:{}: {cause}", page.path, sample.line))
    })
}

fn check_sample(sample: &Sample, sandbox: &Sandbox, exits: &ExpectedExits) -> Result<(), String> {
    match sample.language() {
        _ if commands::is_shell(sample) => commands::run_sample(sample, sandbox, exits),
        "json" | "jsonl" => check_json(&sample.text, sandbox),
        "c" => compile_sample("cc -std=c99 -x c", &sample.text, sandbox),
        "cpp" => compile_sample("c++ -std=c++17 -x c++", &sample.text, sandbox),
        "rust" | "text" | "toml" | "yaml" | "diff" | "mermaid" => Ok(()),
        other => Err(format!("no check exists for a `{other}` block; tag output as `text`")),
    }
}

fn check_json(text: &str, sandbox: &Sandbox) -> Result<(), String> {
    let values: Result<Vec<Value>, _> = Deserializer::from_str(text).into_iter().collect();
    let values = values.map_err(|error| error.to_string())?;
    let has_key = |key| values.first().is_some_and(|first| first.get(key).is_some());
    sandbox.write_file("sample", text);
    if has_key("twinslot") {
        sandbox.run_script("twinslot replay sample", &[0, 1, 3])
    } else if has_key("tasks") {
        sandbox.run_script("twinslot capacity sample", &[0])
    } else {
        Ok(())
    }
}

fn compile_sample(compiler: &str, text: &str, sandbox: &Sandbox) -> Result<(), String> {
    let is_complete = text.contains("#include");
    let source = if is_complete { text.into() } else { format!("{C_PRELUDE} {{\n{text}}}\n") };
    sandbox.write_file("sample", &source);
    sandbox.run_script(&format!("{compiler} -Wall -Werror -pthread -I c -c sample"), &[0])
}
