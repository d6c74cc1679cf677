//! Test programs, and helpers that compute their possible behaviours.

pub mod axioms;
pub mod generate;
pub mod on_loom;
pub mod program;
pub mod script;

use std::collections::BTreeSet;
use std::rc::Rc;

use twinslot_memory::search::{Reductions, SearchOutcome, search_with_reductions};
use twinslot_memory::sim::Run;
use twinslot_memory::{Limits, ProgramFailure};

pub use self::program::TestProgram;
pub use self::script::Script;

/// An outcome lists the values that each thread read, then any final values, then the text of any
/// observations in order. A value is one character, and `-` is a skipped read.
pub type Outcomes = BTreeSet<String>;

/// The possible behaviours of a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Terminates(Outcomes),
    Races,
    /// A hang or a livelock. Without fusing, an idle step of two loads is a cycle of two states.
    Stalls,
}

impl Verdict {
    pub fn from_failure(failure: &ProgramFailure<String>) -> Self {
        match failure {
            ProgramFailure::Race { .. } => Self::Races,
            ProgramFailure::Hang | ProgramFailure::Livelock => Self::Stalls,
            actual => panic!("unexpected {actual:?}"),
        }
    }

    #[track_caller]
    pub fn into_outcomes(self) -> Outcomes {
        match self {
            Self::Terminates(outcomes) => outcomes,
            actual => panic!("expected outcomes, got {actual:?}"),
        }
    }
}

/// All of the reductions, none, and each alone.
pub const REDUCTION_SETS: [Reductions; 5] = [
    Reductions::ALL,
    Reductions::NONE,
    Reductions { fuse_operations: true, ..Reductions::NONE },
    Reductions { drop_idle_steps: true, ..Reductions::NONE },
    Reductions { forget_unobservable: true, ..Reductions::NONE },
];

/// Returns the failing run that a complete search finds, if any.
#[track_caller]
pub fn find_failing_run(
    program: &Rc<TestProgram>,
    reductions: Reductions,
) -> Option<Run<TestProgram>> {
    match search_with_reductions(program, &Limits::with_max_states(1_000_000), reductions).outcome {
        SearchOutcome::Exhausted => None,
        SearchOutcome::Failed(run) => Some(run),
        SearchOutcome::CutShort(limit) => panic!("cut short: {limit}"),
    }
}

#[track_caller]
pub fn find_failure(program: TestProgram) -> Option<ProgramFailure<String>> {
    find_failing_run(&Rc::new(program), Reductions::ALL).map(|run| run.failure.unwrap())
}

#[track_caller]
pub fn search_verdict_with(program: TestProgram, reductions: Reductions) -> Verdict {
    let program = Rc::new(program);
    match find_failing_run(&program, reductions) {
        Some(run) => Verdict::from_failure(&run.failure.unwrap()),
        None => Verdict::Terminates(program.outcomes()),
    }
}

/// Returns the search's verdict, and asserts that it is the same for every set of reductions.
#[track_caller]
pub fn search_verdict(script: &Script) -> Verdict {
    let [expected, others @ ..] =
        REDUCTION_SETS.map(|reductions| search_verdict_with(script.to_program(), reductions));
    for (actual, reductions) in others.iter().zip(&REDUCTION_SETS[1..]) {
        assert_eq!(&expected, actual, "all reductions against {reductions:?} on {script}");
    }
    expected
}

pub fn to_verdict(outcomes: &[&str]) -> Verdict {
    Verdict::Terminates(outcomes.iter().map(|&outcome| outcome.into()).collect())
}
