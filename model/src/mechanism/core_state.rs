//! One core: its two registers, its payload buffers, and its scheduler's slots for it.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};
use twinslot_trace::{Cond, CoreId, Event, Machine, SchedulerId, TaskId, Token};

use self::CorePhase::*;
use super::register::Register;
use super::{Dispatch, Finish, Rules, Slots};

/// The value of the `DATA` register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum DataValue {
    Empty,
    Run(Token),
    RunAndExit(Token),
    Exit,
}

/// The core's progress through its loop: read a token, copy the payload, ack, run, fin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum CorePhase {
    /// Polling `DATA` for a token other than this previous one.
    Waiting(Option<Token>),
    TokenRead(Token),
    Copied(Dispatch),
    /// Under a faulty rule: it has written the ack, but has not yet copied the payload.
    Acked(Dispatch),
    Running(Dispatch),
    /// Its kernel panicked, so it takes no more work.
    Halted,
    Exited,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct CoreState {
    pub thread: SchedulerId,
    id: CoreId,
    slots: Slots,
    /// The sync-start task and block for which the core is reserved.
    claim: Option<(TaskId, u32)>,
    /// The token of a sync-start part, until a poll reads it. The core runs it before exiting.
    gang_token: Option<Token>,
    pub counter: Token,
    /// `counter` wraps at this value, unless the rules wrap it earlier.
    token_count: u32,
    data: Register<DataValue>,
    cond: Register<Option<(Token, Cond)>>,
    payloads: SmallVec<[TaskId; 2]>,
    phase: CorePhase,
}

impl CoreState {
    pub fn new(thread: SchedulerId, id: CoreId, machine: &Machine) -> Self {
        Self {
            thread,
            id,
            slots: Slots::default(),
            claim: None,
            gang_token: None,
            counter: Token(machine.first_token),
            token_count: u32::MAX,
            data: Register::new(DataValue::Empty),
            cond: Register::new(None),
            payloads: smallvec![TaskId(0); machine.payload_buffers as usize],
            phase: Waiting(None),
        }
    }

    /// Shortens the token cycle, so that an unbounded run has finitely many states.
    pub fn with_token_count(self, token_count: u32) -> Self {
        Self { token_count, ..self }
    }

    fn payload_mut(&mut self, token: Token) -> &mut TaskId {
        let buffer_count = self.payloads.len();
        &mut self.payloads[token.0 as usize % buffer_count]
    }

    // The scheduler's side.

    pub fn is_idle(&self) -> bool {
        self.slots.running.is_none()
    }

    pub fn can_accept_dispatch(&self, machine: &Machine, rules: &dyn Rules) -> bool {
        let slot_is_free = self.is_idle() || machine.slots == 2 && self.slots.pending.is_none();
        slot_is_free && self.claim.is_none() && rules.may_dispatch(self.slots)
    }

    /// Dispatches this core's part of `block` of `task`.
    pub fn dispatch_part(&mut self, task: TaskId, block: u32, rules: &dyn Rules) -> Event {
        let token = rules.token(self.counter, task);
        self.counter = Token(rules.next_token(self.counter).0 % self.token_count);
        self.slots.insert_dispatch(Dispatch { token, task });
        *self.payload_mut(token) = task;
        self.data.write(DataValue::Run(token));
        Event::Dispatch { thread: self.thread, core: self.id, token, task, block }
    }

    pub fn may_be_reserved(&self, rules: &dyn Rules) -> bool {
        rules.may_reserve(self.slots)
    }

    pub fn reserve_for_task(&mut self, task: TaskId, block: u32) -> Event {
        self.claim = Some((task, block));
        Event::Reserve { thread: self.thread, core: self.id, task }
    }

    /// Returns the sync-start task for which the core is reserved.
    pub fn claimed_task(&self) -> Option<TaskId> {
        self.claim.map(|(task, _)| task)
    }

    pub fn dispatch_claim(&mut self, rules: &dyn Rules) -> Option<Event> {
        let (task, block) = self.claim.take()?;
        self.gang_token = Some(rules.token(self.counter, task));
        Some(self.dispatch_part(task, block, rules))
    }

    /// Returns the ages that a poll can read. An idle core is not polled.
    pub fn list_poll_ages(&self) -> Range<usize> {
        if self.is_idle() { 0..0 } else { self.cond.list_ages() }
    }

    /// Reads `COND` with `age`, and returns the parts that have finished.
    pub fn poll_cond(
        &mut self,
        age: usize,
        rules: &dyn Rules,
        events: &mut Vec<Event>,
    ) -> Vec<(TaskId, Finish)> {
        let Some((token, cond)) = self.cond.read(age) else { return Vec::new() };
        let completion = rules.complete(self.slots, token, cond);
        if rules.logs_poll(completion.slots != self.slots || !completion.finished.is_empty()) {
            events.push(Event::Poll { thread: self.thread, core: self.id, token, cond });
        }
        self.slots = completion.slots;
        self.gang_token.take_if(|dispatched| *dispatched == token);
        completion.finished
    }

    pub fn request_exit(&mut self) {
        self.claim = None;
        self.data.write(self.gang_token.take().map_or(DataValue::Exit, DataValue::RunAndExit));
    }

    // The core's side.

    /// Returns the ages for the core's next step. Only a read of `DATA` has more than one.
    pub fn list_core_ages(&self) -> Range<usize> {
        match self.phase {
            Waiting(_) | Halted => self.data.list_ages(),
            TokenRead(_) | Copied(_) | Acked(_) | Running(_) => 0..1,
            Exited => 0..0,
        }
    }

    pub fn step_core(&mut self, age: usize, rules: &dyn Rules, events: &mut Vec<Event>) {
        let core = self.id;
        self.phase = match self.phase {
            waiting @ (Waiting(_) | Halted) => match (self.data.read(age), waiting) {
                (DataValue::Run(token) | DataValue::RunAndExit(token), Waiting(previous))
                    if previous != Some(token) =>
                {
                    TokenRead(token)
                }
                (DataValue::Exit | DataValue::RunAndExit(_), _) => Exited,
                _ => waiting,
            },
            TokenRead(token) => Copied(Dispatch { token, task: *self.payload_mut(token) }),
            Copied(copy @ Dispatch { token, task }) => {
                events.push(Event::Ack { core, token, task });
                self.cond.write(Some((token, Cond::Ack)));
                if rules.copies_before_ack() { Running(copy) } else { Acked(copy) }
            }
            Acked(acked) => {
                self.reread_payload(acked, events);
                Running(acked)
            }
            Running(running @ Dispatch { token, .. }) => {
                // With two buffers, the kernel reads its payload in place until the fin.
                if self.payloads.len() == 2 {
                    self.reread_payload(running, events);
                }
                events.push(Event::Fin { core, token });
                self.cond.write(Some((token, Cond::Fin)));
                Waiting(Some(token))
            }
            Exited => Exited,
        };
    }

    /// If the payload was overwritten, emits the ack of the task that the core now runs instead.
    fn reread_payload(&mut self, Dispatch { token, task }: Dispatch, events: &mut Vec<Event>) {
        let actual_task = *self.payload_mut(token);
        if actual_task != task {
            events.push(Event::Ack { core: self.id, token, task: actual_task });
        }
    }

    /// Returns the task whose kernel is running.
    pub fn running_task(&self) -> Option<TaskId> {
        match self.phase {
            Running(dispatch) => Some(dispatch.task),
            _ => None,
        }
    }

    pub fn halt(&mut self) {
        self.phase = Halted;
    }

    pub fn has_exited(&self) -> bool {
        self.phase == Exited
    }
}
