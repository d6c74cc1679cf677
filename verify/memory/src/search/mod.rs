//! Visits every state of a program under weak memory.
//!
//! A state consists of each agent's program counter and local state, the memory, and the oracle.
//! Each state is expanded once, however many runs reach it, unlike in a stateless model checker.

mod bitset;
mod footprint;
mod oracle_states;
mod space;
mod trie;

use std::rc::Rc;

use fastrand::Rng;
use twinslot_explore::{
    AGENTS_MAX, Counterexample, FailureKind, Limit, Limits, System, explore_states,
};
pub use twinslot_explore::{SearchOutcome, SearchResult};

use self::space::{StateSpace, StopReason};
use crate::program::{Program, ProgramFailure, reserve_stacks};
use crate::sim::{Run, replay_search_path, run_random_schedule};

/// The number of random runs that try to confirm that a long step spins.
const SPIN_RUN_COUNT: u64 = 100;
/// After a search is discarded, the random walks before the next take about half as long as it did.
const STATES_PER_WALK: u64 = 100;

/// State-space reductions. None changes which values agents can read, the possible orders of
/// observations, or whether a race or a hang is found. Tests disable them to check that.
#[derive(Clone, Copy, Debug)]
pub struct Reductions {
    /// Switches agents only between steps, or after an observation or a visible operation.
    pub fuse_operations: bool,
    /// Adds no state for a step that only loads and leaves its agent unchanged.
    pub drop_idle_steps: bool,
    /// Drops the stores, and the parts of views, that no unfinished agent can observe.
    pub forget_unobservable: bool,
}

impl Reductions {
    /// Every reduction, as [`search_program`] uses.
    pub const ALL: Self =
        Self { fuse_operations: true, drop_idle_steps: true, forget_unobservable: true };
    /// No reduction: every interleaving of single operations, with complete histories.
    pub const NONE: Self =
        Self { fuse_operations: false, drop_idle_steps: false, forget_unobservable: false };
}

/// Searches `program` for a failure of any kind. A counterexample has [`Run::failure`] set, and has
/// the minimum number of moves unless a step spins.
pub fn search_program<P: Program>(program: &Rc<P>, limits: &Limits) -> SearchResult<Run<P>> {
    search_with_reductions(program, limits, Reductions::ALL)
}

/// Runs [`search_program`] with only the given `reductions`.
pub fn search_with_reductions<P: Program>(
    program: &Rc<P>,
    limits: &Limits,
    reductions: Reductions,
) -> SearchResult<Run<P>> {
    if program.create_agents().len() > AGENTS_MAX {
        let limit = Limit::Capacity("over the search's limit of 32 agents");
        return SearchResult { state_count: 0, outcome: SearchOutcome::CutShort(limit) };
    }
    // A counterexample is simulated while the trie still holds its suspended steps.
    if let Err(limit) = reserve_stacks(program.create_agents().len() + trie::SUSPENDED_MAX + 2) {
        return SearchResult { state_count: 0, outcome: SearchOutcome::CutShort(limit) };
    }
    let mut space = StateSpace::new(program, reductions);
    learn_footprints(&mut space, 1, limits);

    // A cycle that writes makes histories grow while some agent has not observed them, so its
    // states never repeat. Without stale reads they do repeat, and that search is small.
    space.is_newest_only = true;
    let first = search_space(program, &mut space, limits);
    let skips_full_search = match &first.outcome {
        SearchOutcome::CutShort(_) => true,
        SearchOutcome::Failed(run) => {
            is_step_limit_exceeded(run) || matches!(run.failure, Some(ProgramFailure::Livelock))
        }
        SearchOutcome::Exhausted => false,
    };
    if skips_full_search {
        return first;
    }
    space.is_newest_only = false;
    let full = search_space(program, &mut space, limits);
    match (&first.outcome, &full.outcome) {
        (SearchOutcome::Failed(_), SearchOutcome::CutShort(_) | SearchOutcome::Exhausted) => first,
        _ => full,
    }
}

fn is_step_limit_exceeded<P: Program>(run: &Run<P>) -> bool {
    matches!(run.failure, Some(ProgramFailure::StepLimitExceeded { .. }))
}

/// Runs random walks until the footprints are stable for `walk_count` walks, so that the
/// search rarely restarts.
fn learn_footprints<P: Program>(space: &mut StateSpace<P>, walk_count: u64, limits: &Limits) {
    const MOVES_PER_WALK: u32 = 1_000;
    let mut rng = Rng::with_seed(walk_count);
    let mut stable_walk_count = 0;
    while stable_walk_count < walk_count && limits.check_time().is_ok() {
        stable_walk_count += 1;
        let mut state = space.create_initial_state();
        for _ in 0..MOVES_PER_WALK {
            let (mut move_count, mut chosen) = (0, None);
            let result = space.visit_moves(&state, &mut |_, _, next| {
                move_count += 1;
                if rng.u32(..move_count) == 0 {
                    chosen = Some(next.clone());
                }
            });
            if result == Err(StopReason::FootprintGrew) {
                stable_walk_count = 0;
            }
            let (Ok(()), Some(next)) = (result, chosen) else { break };
            state = next;
        }
    }
}

/// Explores `space`, and restarts whenever a footprint grows or a long step is not a spin.
fn search_space<P: Program>(
    program: &Rc<P>,
    space: &mut StateSpace<P>,
    limits: &Limits,
) -> SearchResult<Run<P>> {
    loop {
        let result = explore_states(space, limits);
        let outcome = match result.outcome {
            SearchOutcome::Exhausted => SearchOutcome::Exhausted,
            SearchOutcome::CutShort(limit) => SearchOutcome::CutShort(limit),
            SearchOutcome::Failed(Counterexample { failure, path }) => match failure {
                FailureKind::InvalidMove(StopReason::FootprintGrew) => {
                    learn_footprints(space, result.state_count / STATES_PER_WALK, limits);
                    continue;
                }
                // Exploring a spin to the end of its budget, in every interleaving, would take
                // minutes.
                FailureKind::InvalidMove(StopReason::LongStep) => {
                    space.long_step_threshold = usize::MAX;
                    let mut runs =
                        (0..SPIN_RUN_COUNT).map(|seed| run_random_schedule(program, seed));
                    let Some(run) = runs.find(is_step_limit_exceeded) else {
                        continue;
                    };
                    SearchOutcome::Failed(run)
                }
                FailureKind::InvalidMove(StopReason::MemoryFull) => {
                    SearchOutcome::CutShort(Limit::Capacity(
                        "over the search's limit of 127 accesses that some agent has not observed",
                    ))
                }
                FailureKind::InvalidMove(StopReason::TooManyLocations) => SearchOutcome::CutShort(
                    Limit::Capacity("over the search's limit of 60,000 locations"),
                ),
                _ => {
                    let ends_in_cycle = matches!(failure, FailureKind::Livelock { .. });
                    let run =
                        replay_search_path(program, &space.list_operations(&path), ends_in_cycle);
                    assert!(run.failure.is_some(), "the simulator did not reproduce {failure:?}");
                    SearchOutcome::Failed(run)
                }
            },
        };
        return SearchResult { state_count: result.state_count, outcome };
    }
}
