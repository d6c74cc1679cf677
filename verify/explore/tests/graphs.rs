//! Tests the search on small graphs given as edge lists.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use twinslot_explore::FailureKind::{self, Livelock};
use twinslot_explore::{Limit, Limits, Move, SearchOutcome, System, explore_states};

const END: u8 = 100;
const INVALID: u8 = 101;

/// Fair moves of agents 0 and 1.
const A: Move = Move { agent: 0, is_fair: true, is_productive: false };
const B: Move = Move { agent: 1, ..A };

struct EdgeList<'a>(&'a [(u8, Move, u8)]);

impl System for EdgeList<'_> {
    type State = u8;
    type Error = ();

    fn create_initial_state(&mut self) -> u8 {
        0
    }

    fn visit_moves(
        &mut self,
        state: &u8,
        visit: &mut impl FnMut(Move, u128, &u8),
    ) -> Result<(), ()> {
        for (_, label, to) in self.0.iter().filter(|(from, ..)| from == state) {
            if *to == INVALID {
                return Err(());
            }
            visit(*label, self.compute_fingerprint(to), to);
        }
        Ok(())
    }

    fn compute_fingerprint(&self, state: &u8) -> u128 {
        (*state).into()
    }

    fn is_finished(&self, state: &u8) -> bool {
        *state == END
    }

    fn estimate_state_bytes(&self, _: &u8) -> usize {
        1
    }
}

fn find_failure(edges: &[(u8, Move, u8)]) -> Option<(FailureKind<()>, Vec<usize>)> {
    match explore_states(&mut EdgeList(edges), &Limits::default()).outcome {
        SearchOutcome::Exhausted => None,
        SearchOutcome::Failed(actual) => Some((actual.failure, actual.path)),
        SearchOutcome::CutShort(limit) => panic!("{limit}"),
    }
}

#[test]
fn counterexample_is_shortest_path() {
    let edges = [(0, A, 1), (1, A, 2), (2, A, 3), (0, B, 3), (3, A, INVALID)];
    assert_eq!(find_failure(&edges), Some((FailureKind::InvalidMove(()), vec![1, 0])));
}

#[test]
fn unfair_move_and_self_loop_do_not_mask_hang() {
    let edges = [(0, A, 1), (1, A, 1), (1, Move { is_fair: false, ..B }, END)];
    assert_eq!(find_failure(&edges), Some((FailureKind::Hang, vec![0])));
}

#[test]
fn unfair_cycle_is_not_livelock() {
    let edges = [(0, A, 1), (1, A, 0), (0, B, END), (1, B, END)];
    assert_eq!(find_failure(&edges), None);
}

#[test]
fn cycle_with_intermittently_enabled_exit_is_livelock() {
    let edges = [(0, A, 1), (1, A, 2), (2, A, 1), (1, B, END)];
    assert_eq!(find_failure(&edges), Some((Livelock { cycle_length: 2 }, vec![0, 0, 0])));
}

#[test]
fn livelock_cycle_includes_every_enabled_agent() {
    let edges = [(0, A, 1), (1, A, 0), (1, B, 0), (0, B, END)];
    assert_eq!(find_failure(&edges), Some((Livelock { cycle_length: 2 }, vec![0, 1])));
}

#[test]
fn productive_cycle_is_not_livelock() {
    let edges = [(0, A, 1), (1, Move { is_productive: true, ..A }, 0)];
    assert_eq!(find_failure(&edges), None);
}

#[test]
fn each_limit_cuts_search_short() {
    let stopped = Limits::default();
    stopped.stop_requested.store(true, Relaxed);
    for (limits, expected) in [
        (Limits::with_max_states(1), Limit::States),
        (Limits { max_bytes: Some(1), ..Limits::default() }, Limit::Memory),
        (Limits { deadline: Some(Instant::now()), ..Limits::default() }, Limit::Time),
        (stopped, Limit::Stopped),
    ] {
        let outcome = explore_states(&mut EdgeList(&[(0, A, 1), (1, A, END)]), &limits).outcome;
        assert!(
            matches!(outcome, SearchOutcome::CutShort(limit) if limit == expected),
            "{outcome:?}"
        );
    }
}
