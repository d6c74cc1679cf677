//! The `twinslot` program. It parses arguments, calls the libraries, and prints their reports.
//!
//! It owns files, signals and formatting, and may depend on every other crate of the workspace.

#![deny(unsafe_code)]

mod capacity;
mod cgroup;
mod environment;
mod explanation;
mod faults;
mod file_type;
mod graph_file;
mod input;
mod memory;
mod options;
mod output;
mod output_file;
mod output_guard;
mod progress;
mod replay;
mod run;
mod shell;
mod signals;
mod temporary_file;
mod triage;
mod vectors;
mod verify;
mod view;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use twinslot_trace::Escaped;

use crate::output::{Exit, Output, escape_control_characters, print_diagnostic, print_error};

/// mimalloc uses huge pages. Without them, page faults take a third of the time to read a large graph.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EXIT_CODES: &str = "Exit codes: 0 success, 1 a violation or hang was found, \
                          2 invalid usage or unreadable input, 3 inconclusive.";

/// A verification harness for lock-free accelerator task schedulers.
#[derive(Parser)]
#[command(version, after_help = EXIT_CODES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object instead of the text report
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Check the implementation against the model
    #[command(after_help = "Examples:\n  twinslot verify\n  twinslot verify whole-2x2\n  \
                            twinslot verify --fault d-clears-state\n  \
                            twinslot verify --engine sim --budget 10m --shard 2/8")]
    Verify(verify::Arguments),
    /// Check traces against the model, and rerun recorded scenarios
    #[command(
        after_help = "Examples:\n  twinslot replay run.jsonl\n  twinslot replay --expected traces\n  \
                      twinslot replay run.jsonl --allow deps-first --require A,D-with-pending"
    )]
    Replay(replay::Arguments),
    /// Diagnose a hang from a log or a log fragment, and reproduce it
    #[command(after_help = "Examples:\n  twinslot triage device.log\n  \
                            twinslot triage device.log --graph deps.json --reproduce hang.jsonl")]
    Triage(triage::Arguments),
    /// Compute how many slots each ready queue needs for a graph
    #[command(after_help = "Examples:\n  twinslot capacity graph.json\n  \
                            twinslot capacity deps.json --slots 8192")]
    Capacity(capacity::Arguments),
    /// Run a graph on real threads
    #[command(after_help = "Example:\n  twinslot run graph.json --threads 2 --record run.jsonl")]
    Run(run::Arguments),
    /// Render a trace as a self-contained HTML page, or as a Perfetto file
    #[command(after_help = "Examples:\n  twinslot view run.jsonl -o run.html\n  \
                            twinslot view long.jsonl --perfetto -o long.json")]
    View(view::Arguments),
    /// List the faults that `verify --fault` can inject, or measure their detection
    #[command(
        after_help = "Examples:\n  twinslot faults\n  twinslot faults --run no-case-a false-full"
    )]
    Faults(faults::Arguments),
    /// Print the model's completion table as JSON test vectors
    #[command(after_help = "Example:\n  twinslot vectors > completion-vectors.json")]
    Vectors,
}

fn main() -> ExitCode {
    for name in environment::list_checker_variables() {
        #[expect(unsafe_code, reason = "there is no safe way to change the environment")]
        // SAFETY: this is the first statement of `main`, so the process has one thread.
        unsafe {
            std::env::remove_var(name);
        }
    }
    signals::ignore_file_size_signal();
    let matches = Arguments::command()
        .try_get_matches()
        .unwrap_or_else(|error| escape_arguments(error).exit());
    let Arguments { command, json } =
        Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let (_, command_matches) = matches.subcommand().expect("a command is required");
    let output = output_guard::check_outputs(command_matches).and_then(|()| match command {
        Command::Verify(arguments) => verify::run_command(&arguments),
        Command::Replay(arguments) => replay::run_command(&arguments),
        Command::Triage(arguments) => triage::run_command(&arguments),
        Command::Capacity(arguments) => capacity::run_command(&arguments, json),
        Command::Run(arguments) => run::run_command(&arguments),
        Command::View(arguments) => view::run_command(&arguments),
        Command::Faults(arguments) => faults::run_command(&arguments),
        Command::Vectors => Ok(vectors::run_command()),
    });
    let exit = output
        .and_then(|output| print_report(&output, json, command_matches))
        .unwrap_or_else(|error| {
            print_error(&error);
            Exit::BadInput
        });
    if exit == Exit::BadInput {
        file_type::list_hints(command_matches).for_each(|hint| print_diagnostic("hint", hint));
    }
    ExitCode::from(exit as u8)
}

/// Escapes the arguments that a usage error quotes, so that a file name cannot add a line to it.
fn escape_arguments(mut error: clap::Error) -> clap::Error {
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand]
    {
        let Some(ContextValue::String(argument)) = error.get(kind) else { continue };
        let escaped = Escaped(argument).to_string();
        if escaped != *argument {
            error.insert(kind, ContextValue::String(escaped));
            // A tip would quote the argument again.
            error.remove(ContextKind::Suggested);
        }
    }
    error
}

fn print_report(
    output: &Output,
    is_json: bool,
    command_matches: &ArgMatches,
) -> anyhow::Result<Exit> {
    let text = if is_json {
        format!("{:#}\n", output.json)
    } else {
        escape_control_characters(&output.text)
    };
    // The report would corrupt a page or a trace that was written to standard output.
    let mut files = output_guard::list_outputs(command_matches);
    let (stream_name, result) = if files.any(|file| output_file::is_standard_output(file.path)) {
        ("standard error", io::stderr().write_all(text.as_bytes()))
    } else {
        ("standard output", io::stdout().write_all(text.as_bytes()))
    };
    match result {
        // A closed pipe does not change the exit code.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(anyhow::Error::new(error).context(stream_name))
        }
        _ => Ok(output.exit),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn help_examples_parse() {
        for command in Arguments::command().get_subcommands_mut() {
            let help = command.render_help().to_string();
            let examples = help.lines().filter(|line| line.starts_with("  twinslot "));
            let examples: Vec<_> = examples.collect();
            assert!(!examples.is_empty(), "`{command}` has no example");
            for example in examples {
                let words = shlex::split(example).unwrap();
                assert_eq!(words[1], command.get_name());
                let before_redirection = words.iter().take_while(|&word| word != ">");
                if let Err(error) = Arguments::try_parse_from(before_redirection) {
                    panic!("{example}\n{error}");
                }
            }
        }
    }
}
