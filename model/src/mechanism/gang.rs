//! Gang scheduling of sync-start tasks. The schedulers reserve cores for one task at a time through
//! one shared word. No scheduler blocks, and a claim is dropped only if the run has failed.

use twinslot_trace::{Event, SchedulerId, TaskId, Work};

use super::Rules;
use super::core_allocator::{CoreAllocator, Placement};
use super::core_state::CoreState;
use super::register::Register;
use crate::routing::Parts;

/// A sync-start task for which cores are being reserved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GangRequest {
    /// The task.
    pub task: TaskId,
    /// The cores that each block needs.
    pub parts: Parts,
    /// The number of blocks that have no cores yet.
    pub missing: u32,
}

impl GangRequest {
    pub(super) fn new(task: TaskId, work: &Work) -> Self {
        Self { task, parts: Parts::from_work(work), missing: work.blocks }
    }
}

/// The value of the gang reservation word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Word {
    /// No task is reserving cores.
    Vacant,
    /// A scheduler is popping a sync queue.
    Locked,
    /// This task is reserving cores.
    Shows(GangRequest),
    /// This task will not start, because a scheduler has exited with a claim for it.
    Abandoned(GangRequest),
}

/// The stage of a scheduler that is moving a task from a sync queue to the word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum GangPhase {
    Locking,
    Popping,
}

/// One scheduler's view of the word.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Participant {
    view: Register<Word>,
    phase: Option<GangPhase>,
}

/// One atomic operation of a scheduler in the reservation protocol.
#[derive(Clone, Debug)]
pub(super) enum GangOp {
    /// Reads the word with this age.
    Load(usize),
    /// Finds an entry in a sync queue after reading `Vacant`.
    BeginLock,
    /// Tries to lock the word.
    Lock,
    /// Stores the popped task in the word, or `Vacant` if the pop failed.
    Announce(Option<GangRequest>),
    /// Claims these placements for the request that it last read.
    Claim(GangRequest, Vec<Placement>),
    /// Dispatches to its claimed cores.
    Dispatch,
}

impl GangOp {
    pub fn is_fair(&self) -> bool {
        !matches!(self, Self::Load(1..))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct GangReservation {
    word: Word,
    /// Indexed by scheduler. An entry is `None` once the scheduler has left.
    participants: Vec<Option<Participant>>,
}

impl GangReservation {
    pub fn new(scheduler_count: u32) -> Self {
        let participant = Participant { view: Register::new(Word::Vacant), phase: None };
        Self { word: Word::Vacant, participants: vec![Some(participant); scheduler_count as usize] }
    }

    fn participant(&self, thread: SchedulerId) -> &Participant {
        self.participants[thread.0 as usize].as_ref().expect("the scheduler has not left")
    }

    fn participant_mut(&mut self, thread: SchedulerId) -> &mut Participant {
        self.participants[thread.0 as usize].as_mut().expect("the scheduler has not left")
    }

    /// Returns the request in the value that `thread` last read, if any.
    fn find_visible_request(&self, thread: SchedulerId) -> Option<GangRequest> {
        match self.participant(thread).view.last_read() {
            Word::Shows(request) | Word::Abandoned(request) => Some(request),
            Word::Vacant | Word::Locked => None,
        }
    }

    /// Returns the placements for an ordinary block, given the value that the scheduler last read.
    pub fn list_placements(&self, allocator: CoreAllocator, parts: Parts) -> Vec<Placement> {
        let gang_parts = self.find_visible_request(allocator.thread).map(|request| request.parts);
        allocator.list_ordinary_placements(parts, gang_parts)
    }

    /// Returns the operations that continue a sequence in progress, which exclude all other
    /// actions. `queued` is the content of the sync queues.
    pub fn list_forced_ops(&self, allocator: CoreAllocator, queued: &[GangRequest]) -> Vec<GangOp> {
        let visible_task = self.find_visible_request(allocator.thread).map(|request| request.task);
        let is_claim_final =
            |core: &CoreState| core.claimed_task().is_some_and(|task| Some(task) != visible_task);
        match self.participant(allocator.thread).phase {
            Some(GangPhase::Locking) => vec![GangOp::Lock],
            Some(GangPhase::Popping) if queued.is_empty() => vec![GangOp::Announce(None)],
            Some(GangPhase::Popping) => {
                queued.iter().map(|&request| GangOp::Announce(Some(request))).collect()
            }
            None if allocator.list_owned_cores().any(|(_, core)| is_claim_final(core)) => {
                vec![GangOp::Dispatch]
            }
            None => Vec::new(),
        }
    }

    /// Returns the operations of a scheduler that has no forced operation.
    pub fn list_optional_ops(
        &self,
        allocator: CoreAllocator,
        queued: &[GangRequest],
    ) -> Vec<GangOp> {
        let view = &self.participant(allocator.thread).view;
        // Skip the oldest value, which it has already read.
        let mut ops: Vec<_> = (0..view.list_ages().end - 1).map(GangOp::Load).collect();
        match view.last_read() {
            Word::Vacant if !queued.is_empty() => ops.push(GangOp::BeginLock),
            // A failed compare-and-swap is equivalent to a load.
            word @ Word::Shows(request) if allocator.rules.claim_stands(word, self.word) => {
                let placements = allocator.list_gang_placements(request.parts);
                let choices = list_claim_choices(placements, request.missing).into_iter();
                ops.extend(choices.map(|placements| GangOp::Claim(request, placements)));
            }
            _ => {}
        }
        ops
    }

    pub fn apply_op(
        &mut self,
        op: GangOp,
        thread: SchedulerId,
        cores: &mut [CoreState],
        rules: &dyn Rules,
        events: &mut Vec<Event>,
    ) {
        match op {
            GangOp::Load(age) => _ = self.participant_mut(thread).view.read(age),
            GangOp::BeginLock => self.participant_mut(thread).phase = Some(GangPhase::Locking),
            GangOp::Lock => {
                let is_locked = self.participant_mut(thread).view.read(0) == Word::Vacant;
                self.participant_mut(thread).phase = is_locked.then_some(GangPhase::Popping);
                if is_locked {
                    self.store_word(thread, Word::Locked);
                }
            }
            GangOp::Announce(request) => {
                self.participant_mut(thread).phase = None;
                self.store_word(thread, request.map_or(Word::Vacant, Word::Shows));
            }
            GangOp::Claim(mut request, placements) => {
                for placement in placements {
                    request.missing -= 1;
                    for index in placement {
                        events.push(cores[index].reserve_for_task(request.task, request.missing));
                    }
                }
                let word = if request.missing == 0 { Word::Vacant } else { Word::Shows(request) };
                self.store_word(thread, word);
            }
            GangOp::Dispatch => {
                let owned = cores.iter_mut().filter(|core| core.thread == thread);
                events.extend(owned.filter_map(|core| core.dispatch_claim(rules)));
            }
        }
    }

    fn store_word(&mut self, thread: SchedulerId, word: Word) {
        self.word = word;
        self.participants.iter_mut().flatten().for_each(|participant| participant.view.write(word));
        self.participant_mut(thread).view.read(0);
    }

    /// Parts may wait for each other, so even after an error all of a task's parts start or none
    /// does. A scheduler with a claim marks the task abandoned or, if all its cores are already
    /// claimed, dispatches its share.
    pub fn remove_scheduler(
        &mut self,
        thread: SchedulerId,
        cores: &mut [CoreState],
        rules: &dyn Rules,
        events: &mut Vec<Event>,
    ) {
        let mut owned_cores = cores.iter().filter(|core| core.thread == thread);
        let claim = owned_cores.find_map(CoreState::claimed_task);
        match self.word {
            Word::Shows(request) | Word::Abandoned(request) if Some(request.task) == claim => {
                self.store_word(thread, Word::Abandoned(request))
            }
            _ => self.apply_op(GangOp::Dispatch, thread, cores, rules, events),
        }
        self.participants[thread.0 as usize] = None;
    }
}

/// Returns each single placement, and one maximal disjoint set of up to `missing_count`.
fn list_claim_choices(placements: Vec<Placement>, missing_count: u32) -> Vec<Vec<Placement>> {
    let mut maximal_set: Vec<Placement> = Vec::new();
    for placement in &placements {
        let is_disjoint = maximal_set.iter().flatten().all(|index| !placement.contains(index));
        if is_disjoint && maximal_set.len() < missing_count as usize {
            maximal_set.push(placement.clone());
        }
    }
    let singles = placements.into_iter().map(|placement| vec![placement]);
    singles.chain((maximal_set.len() > 1).then_some(maximal_set)).collect()
}
