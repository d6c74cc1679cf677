//! Threads written as text, such as `load y acq; if r0 1 read c`.
//!
//! `x`, `y` and `z` are atomics, `c` and `d` are cells, and all start at 0. Each read fills the
//! thread's next register, from `r0`. A thread emits its registers as an observation when it ends.
//! `emit` emits an observation, and `attach` emits it atomically with the previous operation.

use std::fmt;
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};

use twinslot_memory::search::Reductions;
use twinslot_memory::{Location, Op, Program, Site, StepStatus, Update};

use super::program::{
    Context, FINALS_KEY, LocalState, OBSERVATIONS_KEY, TestProgram, format_digits,
};

use super::{Verdict, search_verdict_with};

pub const NAMES: [&str; 5] = ["x", "y", "z", "c", "d"];
pub const ATOMIC_COUNT: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Load(usize, Ordering),
    Store(usize, u64, Ordering),
    Update(usize, Update, Ordering),
    Fence(Ordering),
    Read(usize),
    Write(usize, u64),
    /// Begins a step, which is idle until each atomic is at least its value.
    Await(Vec<(usize, u64, Ordering)>),
    /// Loads until the atomic is not 0, without ending the step.
    Spin(usize),
    Observe {
        text: String,
        is_atomic: bool,
    },
    EndStep,
    /// Ends the step, and restarts the thread.
    Restart,
    Panic,
}

#[derive(Clone, Debug)]
pub struct Statement {
    /// The command runs only if this register has this value.
    condition: Option<(usize, u64)>,
    pub command: Command,
}

#[derive(Clone)]
pub struct Script {
    text: Vec<String>,
    pub threads: Vec<Vec<Statement>>,
    /// The number of atomics, starting at `x`, whose final values are in the outcome.
    pub final_count: usize,
}

impl Command {
    pub fn register_count(&self) -> usize {
        match self {
            Self::Load(..) | Self::Update(..) | Self::Read(_) => 1,
            Self::Await(polls) => polls.len(),
            _ => 0,
        }
    }

    pub fn location(&self) -> Option<usize> {
        match *self {
            Self::Load(index, _) | Self::Store(index, ..) | Self::Update(index, ..) => Some(index),
            Self::Read(index) | Self::Write(index, _) => Some(index),
            _ => None,
        }
    }

    pub fn may_write(&self) -> bool {
        matches!(self, Self::Store(..) | Self::Update(..) | Self::Write(..))
    }
}

impl Statement {
    pub fn is_enabled(&self, registers: &[Option<u64>]) -> bool {
        self.condition.is_none_or(|(register, value)| registers[register] == Some(value))
    }

    fn parse(words: &[&str]) -> Self {
        let number = |word: &str| word.parse::<u64>().expect("a number");
        let index = |word: &str| NAMES.iter().position(|&name| name == word).expect("a location");
        let command = match *words {
            ["if", register, value, ref rest @ ..] => {
                let condition = Some((number(&register[1..]) as usize, number(value)));
                return Self { condition, ..Self::parse(rest) };
            }
            ["load", x, order] => Command::Load(index(x), parse_order(order)),
            ["store", x, v, order] => Command::Store(index(x), number(v), parse_order(order)),
            ["swap", x, v, order] => {
                Command::Update(index(x), Update::Swap(number(v)), parse_order(order))
            }
            ["add", x, v, order] => {
                Command::Update(index(x), Update::Add(number(v)), parse_order(order))
            }
            ["cas", x, expected, new, order, failure] => {
                let (expected, new, failure) =
                    (number(expected), number(new), parse_order(failure));
                let update = Update::CompareExchange { expected, new, failure };
                Command::Update(index(x), update, parse_order(order))
            }
            ["fence", order] => Command::Fence(parse_order(order)),
            ["read", c] => Command::Read(index(c)),
            ["write", c, v] => Command::Write(index(c), number(v)),
            ["await", ref polls @ ..] => Command::Await(
                polls
                    .chunks(3)
                    .map(|poll| (index(poll[0]), number(poll[1]), parse_order(poll[2])))
                    .collect(),
            ),
            ["spin", x] => Command::Spin(index(x)),
            [keyword @ ("emit" | "attach"), text] => {
                Command::Observe { text: text.into(), is_atomic: keyword == "attach" }
            }
            ["step"] => Command::EndStep,
            ["restart"] => Command::Restart,
            ["panic"] => Command::Panic,
            _ => panic!("cannot parse {words:?}"),
        };
        Self { condition: None, command }
    }
}

fn parse_order(word: &str) -> Ordering {
    match word {
        "rlx" => Relaxed,
        "acq" => Acquire,
        "rel" => Release,
        "acqrel" => AcqRel,
        "sc" => SeqCst,
        _ => panic!("unknown ordering `{word}`"),
    }
}

impl Script {
    pub fn new(threads: &[impl AsRef<str>]) -> Self {
        let text: Vec<String> = threads.iter().map(|thread| thread.as_ref().into()).collect();
        let parse = |thread: &String| {
            let lines = thread.split(';').map(|line| line.split_whitespace().collect::<Vec<_>>());
            lines.filter(|words| !words.is_empty()).map(|words| Statement::parse(&words)).collect()
        };
        Self { threads: text.iter().map(parse).collect(), text, final_count: 0 }
    }

    pub fn with_finals(self, final_count: usize) -> Self {
        Self { final_count, ..self }
    }

    pub fn text(&self) -> &[String] {
        &self.text
    }

    pub fn commands(&self) -> impl Iterator<Item = &Command> {
        self.threads.iter().flatten().map(|statement| &statement.command)
    }

    /// Returns the verdict of a search with all reductions.
    #[track_caller]
    pub fn search_reduced(&self) -> Verdict {
        search_verdict_with(self.to_program(), Reductions::ALL)
    }

    pub fn to_program(&self) -> TestProgram {
        let program = TestProgram::default();
        let context = program.context();
        let locations = std::array::from_fn(|index| {
            if index < ATOMIC_COUNT { context.declare_atomic(0) } else { context.declare_cell(0) }
        });
        let finished_count = context.declare_atomic(0);
        self.threads.iter().enumerate().fold(program, |program, (index, statements)| {
            let (thread_count, final_count) = (self.threads.len() as u64, self.final_count);
            let thread = Thread {
                index,
                statements: statements.clone(),
                locations,
                finished_count,
                thread_count,
                final_count,
            };
            program.with_agent(move |context, local| thread.run_step(context, local))
        })
    }
}

impl fmt::Display for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} with {} final values", self.text, self.final_count)
    }
}

struct Thread {
    index: usize,
    statements: Vec<Statement>,
    locations: [Location; NAMES.len()],
    finished_count: Location,
    thread_count: u64,
    final_count: usize,
}

/// The site of commands with no location. Each location has its own site, so sites recur in a
/// thread.
const DEFAULT_SITE: Site = Site(NAMES.len() as u8);

impl Thread {
    fn run_step(&self, context: &Context, local: &mut LocalState) -> StepStatus {
        let first = local.next;
        while let Some(statement) = self.statements.get(local.next) {
            let site = statement.command.location().map_or(DEFAULT_SITE, |index| Site(index as u8));
            let load = |index: usize, order| {
                context.perform_op(Site(index as u8), Op::Load(self.locations[index], order))
            };
            let perform = |op| Some(context.perform_op(site, op));
            match statement.command {
                _ if !statement.is_enabled(&local.registers) => {
                    local.registers.extend(vec![None; statement.command.register_count()]);
                }
                Command::Load(index, order) => local.registers.push(Some(load(index, order))),
                Command::Update(index, update, order) => {
                    local.registers.push(perform(Op::Update(self.locations[index], update, order)));
                }
                Command::Read(index) => {
                    local.registers.push(perform(Op::Read(self.locations[index])))
                }
                Command::Store(index, value, order) => {
                    _ = perform(Op::Store(self.locations[index], value, order))
                }
                Command::Write(index, value) => {
                    _ = perform(Op::Write(self.locations[index], value))
                }
                Command::Fence(order) => _ = perform(Op::Fence(order)),
                Command::Await(_) if local.next != first => return StepStatus::Progress,
                Command::Await(ref polls) => {
                    let values: Vec<_> =
                        polls.iter().map(|&(index, _, order)| load(index, order)).collect();
                    if values.iter().zip(polls).any(|(values, (_, expected, _))| values < expected)
                    {
                        return StepStatus::Idle;
                    }
                    local.registers.extend(values.into_iter().map(Some));
                }
                Command::Spin(index) => while load(index, Relaxed) == 0 {},
                Command::Observe { ref text, is_atomic: false } => {
                    context.emit_observation(site, (OBSERVATIONS_KEY, text.clone()))
                }
                Command::Observe { ref text, is_atomic: true } => {
                    context.emit_atomic_observation(site, (OBSERVATIONS_KEY, text.clone()))
                }
                Command::EndStep => {
                    local.next += 1;
                    return StepStatus::Progress;
                }
                Command::Restart => {
                    *local = LocalState::default();
                    return StepStatus::Progress;
                }
                // Unlike `panic!`, this prints nothing.
                Command::Panic => std::panic::resume_unwind(Box::new("as scripted")),
            }
            local.next += 1;
        }
        self.emit_results(context, local);
        StepStatus::Done
    }

    fn emit_results(&self, context: &Context, local: &LocalState) {
        if !local.registers.is_empty() {
            let digits = format_digits(local.registers.iter().copied());
            context.emit_observation(DEFAULT_SITE, (self.index, digits));
        }
        // The last thread to end has acquired every store, so it reads the final values.
        let end = Op::Update(self.finished_count, Update::Add(1), AcqRel);
        if self.final_count > 0 && context.perform_op(DEFAULT_SITE, end) + 1 == self.thread_count {
            let load = |&atomic| Some(context.perform_op(DEFAULT_SITE, Op::Load(atomic, Relaxed)));
            let digits = format_digits(self.locations[..self.final_count].iter().map(load));
            context.emit_observation(DEFAULT_SITE, (FINALS_KEY, digits));
        }
    }
}
