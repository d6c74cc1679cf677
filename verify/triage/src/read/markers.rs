//! Finds the phrases that identify a line, at any offset in it.

use std::sync::LazyLock;

use aho_corasick::automaton::{Automaton, StateID};
use aho_corasick::dfa::DFA;
use aho_corasick::{Anchored, Input, PatternID};
use enumset::{EnumSet, EnumSetType, enum_set};

/// The kind of line that a phrase indicates. [`PHRASES`] lists the phrases of each.
#[derive(EnumSetType, Debug)]
pub(super) enum Marker {
    StallPrefix,
    Task,
    Summary,
    Cluster,
    TimeoutExit,
    Snapshot,
    HostTimeout,
    ResolutionStall,
    /// A key or value that suffices to recognize part of a statement.
    Fragment,
    SubClass,
    Fork,
    PoolBlock,

    LegacyHeader,
    LegacyReady,
    LegacyWait,
    LegacyScan,
    LegacyThread,
    LegacyCore,
    LegacyCluster,
    LegacyTimeout,
    ExecutorCore,
    ExecutorQueues,
    ExecutorSummary,
    ExecutorProgress,
    ExecutorVerdict,

    Dispatch,
    Progress,
    Submitted,
    Finished,
    FatalExit,
    Shutdown,
    ExitUnacknowledged,
    EarlyDispatch,

    Blocked,
    Unblocked,
    Banner,
    BannerDetail,
    Provable,
    Fatal,
    Population,

    RuntimeFailed,
    CodeName,
    Raised,
    SyncFailed,
    Driver,
    CoreException,
    ErrorText,
    Label,
}

pub(super) type Markers = EnumSet<Marker>;

/// The markers that a continuation line may have.
pub(super) const CONTINUING: Markers =
    enum_set!(Marker::Fragment | Marker::SubClass | Marker::CodeName | Marker::LegacyCore);

/// The markers of statements that are long enough to be wrapped when pasted.
pub(super) const WRAPPED: Markers = enum_set!(
    CONTINUING
        | Marker::StallPrefix
        | Marker::Task
        | Marker::Summary
        | Marker::Cluster
        | Marker::TimeoutExit
        | Marker::Snapshot
        | Marker::HostTimeout
        | Marker::Fork
        | Marker::PoolBlock
        | Marker::LegacyHeader
        | Marker::LegacyReady
        | Marker::LegacyWait
        | Marker::LegacyScan
        | Marker::FatalExit
        | Marker::Fatal
        | Marker::Blocked
        | Marker::RuntimeFailed
);

pub(super) const DISPATCH: &str = ": Dispatch";

#[rustfmt::skip]
const PHRASES: &[(Marker, &[&str])] = &[
    (Marker::StallPrefix, &["[STALL"]),
    (Marker::Task, &["TASK "]),
    (Marker::Summary, &["SUMMARY"]),
    (Marker::Cluster, &["CLUSTER"]),
    (Marker::TimeoutExit, &["TIMEOUT_EXIT"]),
    (Marker::Snapshot, &["SHUTDOWN_SNAPSHOT"]),
    (Marker::HostTimeout, &["scheduler timeout"]),
    (Marker::ResolutionStall, &["resolution stall"]),
    (Marker::SubClass, &["S1:r", "S3:r", "S4:d", "S5:o", "unknown:acc", "sub_class"]),
    (Marker::Fragment, &[
        "running=", "waiting=", "ready=", "completed=", "orch_done", "stuck_task", "stuck_core",
        "scan_", "fanin_", "state=R", "state=W", "cond_", "_error_code", "runtime_status", "(busy",
    ]),
    (Marker::Fork, &["JOURNEY"]),
    (Marker::PoolBlock, &["DEP_POOL_BLOCK"]),
    (Marker::LegacyHeader, &["PTO2 stall"]),
    (Marker::LegacyReady, &["STUCK-READY"]),
    (Marker::LegacyWait, &["STUCK-WAIT"]),
    (Marker::LegacyScan, &["scan result"]),
    (Marker::LegacyThread, &["running_cores="]),
    (Marker::LegacyCore, &["exec_id=", "kernel_id="]),
    (Marker::LegacyCluster, &["cluster["]),
    (Marker::LegacyTimeout, &["idle iterations"]),
    (Marker::ExecutorCore, &["BUSY]"]),
    (Marker::ExecutorQueues, &["Ready Queues:"]),
    (Marker::ExecutorSummary, &[" busy, "]),
    (Marker::ExecutorProgress, &["Progress: "]),
    (Marker::ExecutorVerdict, &["DEADLOCK DETECTED", "HUNG TASK"]),
    (Marker::Dispatch, &[DISPATCH]),
    (Marker::Progress, &["PTO2 progress"]),
    (Marker::Submitted, &["total submitted tasks"]),
    (Marker::Finished, &["completed tasks "]),
    (Marker::FatalExit, &["atal error"]),
    (Marker::Shutdown, &["Emergency shutdown"]),
    (Marker::ExitUnacknowledged, &["did not acknowledge exit", "deinit timed out"]),
    (Marker::EarlyDispatch, &["EARLY_DISPATCH"]),
    (Marker::Blocked, &["BLOCKED"]),
    (Marker::Unblocked, &["Unblocked after"]),
    (Marker::Banner, &[
        "Deadlock Detected", "Deadlock - ", "Pool Overflow", "Overflow Detected", "Exhausted!",
        "Ring Full", "Invalid Arg", "Invalid PTOParam", "ool exhausted", "in current scope",
        "cannot reclaim space", "No reclaim progress",
    ]),
    (Marker::BannerDetail, &[
        "Task ring", "Heap ring", "Requested:", "Head task", "Pool used", "last_task_alive:",
        "current_task:", "In-flight tasks", "Task window:", "Graph heap:", "No progress after",
    ]),
    (Marker::Provable, &["Provable head-of-line"]),
    (Marker::Fatal, &["FATAL(code"]),
    (Marker::Population, &["reachable population exceeds"]),
    (Marker::RuntimeFailed, &["runtime failed", "failed with rc="]),
    (Marker::CodeName, &[
        "_DEADLOCK", "_OVERFLOW", "TENSOR_WAIT_TIMEOUT", "SCHEDULER_TIMEOUT", "ASYNC_",
    ]),
    (Marker::Raised, &["failed with code"]),
    (Marker::SyncFailed, &["aclrtSynchronizeStream"]),
    (Marker::Driver, &[
        "5070", "507899", "507901", "107022", "207001", "Stream sync timeout", "HandleTaskTimeout",
        "lane is poisoned", "Device unrecoverable", "release_domain", "output_count_",
        "Aicpu kernel execute failed",
    ]),
    (Marker::CoreException, &["exception of ", "core id is"]),
    (Marker::ErrorText, &["errorStr", "timeout or trap"]),
    (Marker::Label, &["Run ", "Rank "]),
];

const LANE_COUNT: usize = 8;
const LANE_BYTES: usize = 512;
/// The overlap of adjacent lanes, so that a phrase that spans a lane boundary is found.
const PHRASE_BYTES_MAX: usize = 32;
const BLOCK_BYTES: usize = LANE_COUNT * LANE_BYTES;

const UNANCHORED: &str = "the automaton is built for unanchored searches";

struct PhraseSearcher {
    automaton: DFA,
    /// The marker of each pattern.
    markers: Vec<Marker>,
}

static SEARCHER: LazyLock<PhraseSearcher> = LazyLock::new(|| {
    let (markers, phrases): (Vec<Marker>, Vec<&str>) = PHRASES
        .iter()
        .flat_map(|&(marker, phrases)| phrases.iter().map(move |&phrase| (marker, phrase)))
        .unzip();
    assert!(phrases.iter().all(|phrase| phrase.len() <= PHRASE_BYTES_MAX));
    let automaton = DFA::builder().prefilter(false).build(phrases);
    PhraseSearcher { automaton: automaton.expect("the phrases are few and short"), markers }
});

/// An occurrence of a phrase in a text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PhraseMatch {
    pub start: usize,
    pattern: PatternID,
}

/// Calls `on_match` with the offset and pattern of each match in `block`. There are too many
/// phrases for a SIMD search, and each DFA transition depends on the previous one, so this
/// interleaves [`LANE_COUNT`] independent scans to hide that latency.
fn search_block(
    automaton: &DFA,
    block: &[u8; BLOCK_BYTES + PHRASE_BYTES_MAX],
    mut on_match: impl FnMut(usize, PatternID),
) {
    let mut states = [automaton.start_state(Anchored::No).expect(UNANCHORED); LANE_COUNT];
    let mut steps = 0..LANE_BYTES + PHRASE_BYTES_MAX;
    while let Some(step) = steps.find(|&step| {
        let mut has_matched = false;
        for (lane, state) in states.iter_mut().enumerate() {
            *state = automaton.next_state(Anchored::No, *state, block[lane * LANE_BYTES + step]);
            has_matched |= automaton.is_special(*state);
        }
        has_matched
    }) {
        report_matches(automaton, states, step, &mut on_match);
    }
}

/// Not inlined, so that the states in [`search_block`] stay in registers.
#[cold]
#[inline(never)]
fn report_matches(
    automaton: &DFA,
    states: [StateID; LANE_COUNT],
    step: usize,
    on_match: &mut impl FnMut(usize, PatternID),
) {
    for (lane, state) in
        states.into_iter().enumerate().filter(|&(_, state)| automaton.is_match(state))
    {
        for index in 0..automaton.match_len(state) {
            let pattern = automaton.match_pattern(state, index);
            on_match(lane * LANE_BYTES + step + 1 - automaton.pattern_len(pattern), pattern);
        }
    }
}

/// Returns the phrases in `text`, in order. Of two that overlap, only the first is kept.
pub(super) fn find_phrases(text: &str) -> Vec<PhraseMatch> {
    let (automaton, text) = (&SEARCHER.automaton, text.as_bytes());
    let (mut matches, mut offset) = (Vec::new(), 0);
    while let Some(block) = text[offset..].first_chunk() {
        let sorted_count = matches.len();
        search_block(automaton, block, |start, pattern| {
            // A match that starts in the overlap belongs to the next block.
            matches.extend(
                (start < BLOCK_BYTES).then_some(PhraseMatch { start: offset + start, pattern }),
            )
        });
        matches[sorted_count..].sort_unstable();
        offset += BLOCK_BYTES;
    }
    let sorted_count = matches.len();
    let rest = automaton.try_find_overlapping_iter(Input::new(text).range(offset..));
    let rest = rest.expect(UNANCHORED);
    matches.extend(rest.map(|next| PhraseMatch { start: next.start(), pattern: next.pattern() }));
    matches[sorted_count..].sort_unstable();
    let mut end = 0;
    matches.retain(|phrase| {
        let is_disjoint = phrase.start >= end;
        if is_disjoint {
            end = phrase.start + automaton.pattern_len(phrase.pattern);
        }
        is_disjoint
    });
    matches
}

/// Returns the offset of the first phrase in `text`.
pub(super) fn find_first_phrase(text: &str) -> Option<usize> {
    find_phrases(text).first().map(|phrase| phrase.start)
}

pub(super) fn collect_markers(phrases: &[PhraseMatch]) -> Markers {
    let markers: Markers = phrases.iter().map(|phrase| SEARCHER.markers[phrase.pattern]).collect();
    // Most lines of a DEBUG log are dispatch lines, whose other markers are irrelevant.
    if markers.contains(Marker::Dispatch) { Marker::Dispatch.into() } else { markers }
}

pub(super) fn find_markers(line: &str) -> Markers {
    collect_markers(&find_phrases(line))
}
