//! Runs a script on loom.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use loom::cell::Cell;
use loom::sync::atomic::{AtomicU64, fence};
use twinslot_memory::{Update, extract_panic_message};

use super::program::{FINALS_KEY, Oracle, format_digits, format_outcome};
use super::script::{ATOMIC_COUNT, Command, NAMES, Statement};
use super::{Outcomes, Script, Verdict};

/// Whether each access to an atomic follows a relaxed `fetch_add(0)` on a companion atomic. That
/// does not synchronize, but makes loom explore every order of the accesses.
#[derive(Clone, Copy, PartialEq)]
pub enum Companions {
    With,
    Without,
}

struct Shared {
    atomics: [AtomicU64; ATOMIC_COUNT],
    companions: Option<[AtomicU64; ATOMIC_COUNT]>,
    cells: [Cell<u64>; NAMES.len() - ATOMIC_COUNT],
}

pub fn run_on_loom(script: &Script, companions: Companions) -> Verdict {
    let outcomes = Arc::new(Mutex::new(Outcomes::new()));
    let (script, shared_outcomes) = (script.clone(), Arc::clone(&outcomes));
    let mut builder = loom::model::Builder::new();
    // Environment variables can set these limits, and loom does not report reaching them.
    (builder.preemption_bound, builder.max_duration, builder.max_permutations) = (None, None, None);
    let check = move || {
        builder.check(move || {
            let outcome = run_script(&script, companions);
            shared_outcomes.lock().unwrap().insert(outcome);
        });
    };
    match catch_unwind(AssertUnwindSafe(check)).map_err(|payload| extract_panic_message(&*payload))
    {
        Ok(()) => Verdict::Terminates(outcomes.lock().unwrap().clone()),
        Err(message) if message.contains("Causality violation") => Verdict::Races,
        Err(message) => panic!("loom: {message}"),
    }
}

fn run_script(script: &Script, companions: Companions) -> String {
    let atomics = || std::array::from_fn(|_| AtomicU64::new(0));
    let shared = std::rc::Rc::new(Shared {
        atomics: atomics(),
        companions: (companions == Companions::With).then(atomics),
        cells: std::array::from_fn(|_| Cell::new(0)),
    });
    let spawn = |lines: &Vec<Statement>| {
        let (shared, lines) = (shared.clone(), lines.clone());
        loom::thread::spawn(move || shared.run_thread(&lines))
    };
    // One thread fewer makes loom many times faster.
    let others: Vec<_> = script.threads[1..].iter().map(spawn).collect();
    let mut parts = Oracle::from([(0, shared.run_thread(&script.threads[0]))]);
    parts.extend((1..).zip(others.into_iter().map(|thread| thread.join().unwrap())));
    let finals =
        shared.atomics[..script.final_count].iter().map(|atomic| Some(atomic.load(Relaxed)));
    parts.insert(FINALS_KEY, format_digits(finals));
    format_outcome(&parts)
}

impl Shared {
    fn run_thread(&self, lines: &[Statement]) -> String {
        let mut registers = Vec::new();
        for line in lines {
            let read = line.is_enabled(&registers).then(|| self.run_command(&line.command));
            registers.extend(vec![read; line.command.register_count()]);
        }
        format_digits(registers)
    }

    fn get_atomic(&self, index: usize) -> &AtomicU64 {
        if let Some(companions) = &self.companions {
            companions[index].fetch_add(0, Relaxed);
        }
        &self.atomics[index]
    }

    fn run_command(&self, command: &Command) -> u64 {
        match *command {
            Command::Load(index, order) => return self.get_atomic(index).load(order),
            Command::Update(index, update, order) => {
                let atomic = self.get_atomic(index);
                return match update {
                    Update::Swap(new) => atomic.swap(new, order),
                    Update::Add(amount) => atomic.fetch_add(amount, order),
                    Update::CompareExchange { expected, new, failure } => atomic
                        .compare_exchange(expected, new, order, failure)
                        .unwrap_or_else(|old| old),
                };
            }
            Command::Read(index) => return self.cells[index - ATOMIC_COUNT].get(),
            Command::Store(index, value, order) => self.get_atomic(index).store(value, order),
            Command::Write(index, value) => self.cells[index - ATOMIC_COUNT].set(value),
            Command::Fence(order) => fence(order),
            Command::EndStep => {}
            _ => panic!("unsupported on loom: {command:?}"),
        }
        0
    }
}
