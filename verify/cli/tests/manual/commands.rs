//! Runs the commands of a shell sample, with the long-running ones shortened.

use std::collections::HashMap;
use std::process::Command;

use twinslot_manual::{Page, Sample};

use crate::sandbox::Sandbox;

/// The programs that are run besides `twinslot`. Other commands build, install or benchmark.
const PROGRAMS: [&str; 8] = ["./", "cc ", "c++ ", "cat ", "cp ", "echo ", "mkdir ", "printf "];

/// Limits `verify` to one second, and maps its exit code 3 to 0: the arguments were accepted and no
/// violation was found. `--help` stops a run of all faults once its arguments are parsed.
const WRAPPER_FUNCTION: &str = r#"
twinslot() {
  case " $* " in
    " verify "*"--fault "* | " verify "*"--list "*) command twinslot "$@" ;;
    " verify "*)
      local arguments=()
      while (($#)); do
        if [[ $1 == --budget ]]; then shift; else arguments+=("$1"); fi
        shift
      done
      command twinslot "${arguments[@]}" --budget 1s || return $(($? == 3 ? 0 : $?)) ;;
    " faults --run " | " faults --run -"*) command twinslot "$@" --help ;;
    *) command twinslot "$@" ;;
  esac
}
"#;

/// The exit code that the manual documents for each command.
pub struct ExpectedExits(HashMap<String, i32>);

impl ExpectedExits {
    pub fn from_pages(pages: &[Page]) -> Self {
        let samples = pages.iter().flat_map(|page| &page.samples).filter(|sample| is_shell(sample));
        let lines = samples.flat_map(|sample| sample.text.lines()).map(split_comment);
        Self(lines.filter_map(|(command, exit)| Some((command.into(), exit?))).collect())
    }
}

/// Returns a line's command, and the N of an `exits N` in its comment.
fn split_comment(line: &str) -> (&str, Option<i32>) {
    let (command, comment) = line.split_once(" # ").unwrap_or((line, ""));
    let parse_digit = |(_, rest): (_, &str)| rest.get(..1)?.parse().ok();
    let exit = ["exits ", "exit "].iter().find_map(|word| parse_digit(comment.split_once(word)?));
    (command.trim(), exit)
}

pub fn is_shell(sample: &Sample) -> bool {
    ["", "sh", "bash", "shell", "console"].contains(&sample.language())
}

pub fn run_sample(sample: &Sample, sandbox: &Sandbox, exits: &ExpectedExits) -> Result<(), String> {
    for source in split_commands(sample)? {
        let (command, documented_exit) = split_comment(&source);
        let exit = documented_exit.or(exits.0.get(command).copied()).unwrap_or(0);
        let script = source.replace("cargo run --release --", "twinslot");
        let uses_twinslot = script.split_whitespace().any(|word| word == "twinslot");
        let uses_cargo = script.split_whitespace().any(|word| word == "cargo");
        if !uses_cargo && (uses_twinslot || PROGRAMS.iter().any(|name| script.starts_with(name))) {
            let result = sandbox.run_script(&format!("{WRAPPER_FUNCTION}{script}"), &[exit]);
            result.map_err(|cause| format!("`{command}` {cause}"))?;
        }
    }
    Ok(())
}

/// Joins lines until the shell parses them as a complete command.
fn split_commands(sample: &Sample) -> Result<Vec<String>, String> {
    let (mut commands, mut partial) = (Vec::new(), String::new());
    for line in sample.text.lines() {
        let is_prompted = partial.is_empty() && sample.language() == "console";
        let Some(line) = line.strip_prefix(if is_prompted { "$ " } else { "" }) else { continue };
        partial += &format!("{line}\n");
        let parsed = Command::new("bash").args(["-n", "-c", &partial]).output().unwrap();
        if !line.ends_with('\\') && parsed.stderr.is_empty() {
            commands.push(std::mem::take(&mut partial));
        }
    }
    if partial.is_empty() {
        Ok(commands)
    } else {
        Err(format!("the sample is not valid shell syntax:\n{partial}"))
    }
}
