//! The registers and payload buffers between one core and its scheduler.
//!
//! Only the scheduler writes `data` and the payloads, and only the core writes `cond`.
//! Rule P1: the core owns a payload buffer from the signal until its ack, or with two buffers until
//! its fin. Otherwise the scheduler owns it.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;
use twinslot_types::{Cond, CoreId, Machine, SchedulerId, Token};

use super::register::{EXIT, NO_TASK, THEN_EXIT};
use super::{Atomic, Cell, LocationName, Platform, Reading, Seat, Site, Task, pack, unpack};

struct DispatchBuffer<P: Platform> {
    data: P::Atomic32,
    payload: P::Cell,
    odd_payload: Option<P::Cell>,
}

pub(super) struct CoreChannel<P: Platform> {
    pub core: CoreId,
    pub seat: Seat,
    pub owner: SchedulerId,
    buffer: CachePadded<DispatchBuffer<P>>,
    cond: CachePadded<P::Atomic32>,
}

impl<P: Platform> CoreChannel<P> {
    /// Creates the channels of the machine's enabled cores, in cluster order.
    pub fn create_all(platform: &P, machine: &Machine) -> Box<[Self]> {
        let create_channel = |index: u32| {
            let cluster = index / machine.cores_per_cluster();
            let [aic, aiv0, aiv1] = machine.topology().list_cluster_cores(cluster);
            let (seat, core) =
                match (index % machine.cores_per_cluster()).checked_sub(machine.matrix_cores) {
                    None => (Seat::Aic, aic),
                    Some(0) => (Seat::Aiv0, aiv0),
                    Some(_) => (Seat::Aiv1, aiv1),
                };
            let buffer = DispatchBuffer {
                data: platform.create_atomic32(LocationName::Data(core), NO_TASK.0),
                payload: platform.create_cell(LocationName::Payload(core)),
                odd_payload: (machine.payload_buffers == 2)
                    .then(|| platform.create_cell(LocationName::Payload(core))),
            };
            let initial = Reading { token: NO_TASK, cond: Cond::Fin };
            let cond = platform.create_atomic32(LocationName::Cond(core), initial.into());
            let owner = machine.topology().get_cluster_owner(cluster);
            Self { core, seat, owner, buffer: buffer.into(), cond: cond.into() }
        };
        (0..machine.cores()).map(create_channel).collect()
    }

    #[inline]
    fn get_payload(&self, token: Token) -> &P::Cell {
        let DispatchBuffer { payload, odd_payload, .. } = &*self.buffer;
        odd_payload.as_ref().filter(|_| token.0 & 1 == 1).unwrap_or(payload)
    }

    // The scheduler's side.

    #[inline]
    pub fn send_dispatch(&self, token: Token, task: Task, block: u32) {
        self.get_payload(token).write(Site::PayloadWrite, pack(block, task.0));
        // ORDERING: pairs with `poll_data`, and publishes the payload and all that the task may
        // read.
        self.buffer.data.store(Site::DataSignal, token.0, Release);
    }

    #[inline]
    pub fn poll_cond(&self) -> Reading {
        // ORDERING: pairs with `write_ack` for the payload, and `write_fin` for the kernel's
        // writes.
        self.cond.load(Site::CondPoll, Acquire).into()
    }

    /// Makes the core exit, after running `last_token` if there is one. Otherwise a token that the
    /// core has not read is overwritten, which drops that dispatch.
    pub fn request_exit(&self, last_token: Option<Token>) {
        match last_token {
            // ORDERING: the core reads nothing that depends on it.
            None => self.buffer.data.store(Site::DataExit, EXIT.0, Relaxed),
            // ORDERING: as in `send_dispatch`, whose signal the core may never see.
            Some(last) => self.buffer.data.store(Site::DataExitAfter, last.0 | THEN_EXIT, Release),
        }
    }

    // The core's side.

    /// Returns the token in `DATA`, if there is one, and whether to exit after running it.
    #[inline]
    pub fn poll_data(&self) -> (Option<Token>, bool) {
        // ORDERING: pairs with `send_dispatch`.
        match self.buffer.data.load(Site::DataWatch, Acquire) {
            data if data == EXIT.0 => (None, true),
            data => (Some(Token(data & !THEN_EXIT)), data & THEN_EXIT != 0),
        }
    }

    /// Returns the task and the block index that were sent with `token`.
    #[inline]
    pub fn read_payload(&self, site: Site, token: Token) -> (Task, u32) {
        let (block, task) = unpack(self.get_payload(token).read(site));
        (Task(task), block)
    }

    #[inline]
    pub fn write_ack(&self, token: Token) {
        // ORDERING: pairs with `poll_cond`. It frees the payload buffer and, since it may overwrite
        // an unobserved fin, publishes the previous kernel's writes again.
        self.cond.store(Site::CondAck, Reading { token, cond: Cond::Ack }.into(), Release);
    }

    #[inline]
    pub fn write_fin(&self, token: Token) {
        // ORDERING: pairs with `poll_cond`, and publishes the kernel's writes.
        self.cond.store(Site::CondFin, Reading { token, cond: Cond::Fin }.into(), Release);
    }
}
