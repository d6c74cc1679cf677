//! Parses an event line. Deserializing into one flat struct avoids serde's buffering of each line
//! until it has seen `ev`, and lets an error name the event and the key.

use std::fmt;
use std::num::NonZeroU32;

use jiter::{Jiter, NumberInt, Peek};
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};
use serde::de::{self, DeserializeOwned, Visitor};
use serde_json::value::RawValue;
use twinslot_types::{
    Cond, CoreId, DrainPoint, Event, EventKind, Queue, SchedulerId, Shape, Status, Submission,
    TaskId, Token, Work,
};

use crate::header::Layer;

/// The keys that an event may omit, so that a misspelling of one would change the event silently.
pub(crate) const OPTIONAL_KEYS: [&str; 12] = [
    "deps",
    "shape",
    "kernels",
    "blocks",
    "sync_start",
    "predicate",
    "node_of",
    "block",
    "skipped",
    "drain_point",
    "queue",
    "thread",
];

/// The `ev` of a line: an event, or a marker that only the reader sees.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LineKind {
    Event(EventKind),
    /// The line's `seq` was reserved but not assigned to an event.
    Unused,
    /// The program that wrote the trace lost an event here.
    Lost,
}

impl<'de> Deserialize<'de> for LineKind {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NameVisitor;

        impl Visitor<'_> for NameVisitor {
            type Value = LineKind;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("the name of an event")
            }

            fn visit_str<E: de::Error>(self, name: &str) -> Result<LineKind, E> {
                match name {
                    "unused" => Ok(LineKind::Unused),
                    "lost" => Ok(LineKind::Lost),
                    _ => EventKind::deserialize(StrDeserializer::new(name)).map(LineKind::Event),
                }
            }
        }

        deserializer.deserialize_str(NameVisitor)
    }
}

/// Every key that an event line can have.
#[derive(Default, Deserialize)]
#[serde(expecting = "an event, as a JSON object")]
pub(crate) struct Line {
    /// Always `Some` after a successful parse.
    #[serde(deserialize_with = "deserialize_kind")]
    pub ev: Option<LineKind>,
    pub seq: Option<u64>,
    #[serde(default, deserialize_with = "deserialize_timestamp")]
    pub ns: Option<u64>,
    thread: Option<SchedulerId>,
    core: Option<CoreId>,
    token: Option<Token>,
    task: Option<TaskId>,
    cond: Option<Cond>,
    block: Option<u32>,
    skipped: Option<bool>,
    drain_point: Option<DrainPoint>,
    code: Option<i32>,
    status: Option<Status>,
    shape: Option<Shape>,
    deps: Option<Vec<TaskId>>,
    kernels: Option<[i32; 3]>,
    blocks: Option<NonZeroU32>,
    sync_start: Option<bool>,
    predicate: Option<bool>,
    node_of: Option<TaskId>,
    queue: Option<Queue>,
}

fn deserialize_kind<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<LineKind>, D::Error> {
    LineKind::deserialize(deserializer).map(Some)
}

/// Accepts any JSON value, because an invalid timestamp must not change a verdict.
fn deserialize_timestamp<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<u64>, D::Error> {
    let ns = <&RawValue>::deserialize(deserializer)?.get();
    Ok(ns.parse().ok().or_else(|| Some(ns.parse::<f64>().ok()? as u64)))
}

/// Returns the optional layer that holds events of `kind`, if one does.
pub(crate) fn find_layer(kind: EventKind) -> Option<Layer> {
    use EventKind::*;
    match kind {
        Ack | Fin => Some(Layer::Cores),
        Push | Full | Prepare | Launch => Some(Layer::Queue),
        Reserve => Some(Layer::Sync),
        ScopeBegin | ScopeEnd => Some(Layer::Scopes),
        Submit | Seal => Some(Layer::Graph),
        Release | Elide => Some(Layer::Release),
        Arrive | Close | Settle => Some(Layer::Barrier),
        Dispatch | Poll | Complete | Error | End => None,
    }
}

/// Sets `field` to `value`. Returns `None` if it was already set, which means a duplicate key.
fn set_once<T>(field: &mut Option<T>, value: T) -> Option<()> {
    field.replace(value).is_none().then_some(())
}

fn read_integer<T: TryFrom<i64>>(json: &mut Jiter) -> Option<T> {
    let first_byte = json.peek().ok()?;
    let NumberInt::Int(number) = json.known_int(first_byte).ok()?;
    // serde parses -0 as a float.
    number.try_into().ok().filter(|_| number != 0 || first_byte != Peek::Minus)
}

fn read_integers<T: TryFrom<i64>, U>(json: &mut Jiter, wrap: fn(T) -> U) -> Option<Vec<U>> {
    let (mut values, mut next) = (Vec::new(), json.next_array().ok()?);
    while next.is_some() {
        values.push(wrap(read_integer(json)?));
        next = json.array_step().ok()?;
    }
    Some(values)
}

fn read_variant<T: DeserializeOwned>(json: &mut Jiter) -> Option<T> {
    T::deserialize(StrDeserializer::<Error>::new(json.next_str().ok()?)).ok()
}

impl Line {
    /// Parses a typical line much faster than serde does, and calls `on_extra_key` with each key
    /// that has no field. Returns `None` for any other line, such as one with a null, an escape in
    /// a key or a syntax error, so that only serde decides which lines are invalid.
    pub fn parse_fast(&mut self, text: &[u8], mut on_extra_key: impl FnMut(&[u8])) -> Option<()> {
        let json = &mut Jiter::new(text);
        let mut next = json.next_object_bytes().ok()?;
        while let Some(key) = next {
            match key {
                b"ev" => set_once(&mut self.ev, read_variant(json)?),
                b"seq" => set_once(&mut self.seq, read_integer(json)?),
                b"ns" => set_once(&mut self.ns, read_integer(json)?),
                b"thread" => set_once(&mut self.thread, SchedulerId(read_integer(json)?)),
                b"core" => set_once(&mut self.core, CoreId(read_integer(json)?)),
                b"token" => set_once(&mut self.token, Token(read_integer(json)?)),
                b"task" => set_once(&mut self.task, TaskId(read_integer(json)?)),
                b"cond" => set_once(&mut self.cond, read_variant(json)?),
                b"block" => set_once(&mut self.block, read_integer(json)?),
                b"skipped" => set_once(&mut self.skipped, json.next_bool().ok()?),
                b"drain_point" => set_once(&mut self.drain_point, read_variant(json)?),
                b"code" => set_once(&mut self.code, read_integer(json)?),
                b"status" => set_once(&mut self.status, read_variant(json)?),
                b"shape" => set_once(&mut self.shape, read_variant(json)?),
                b"deps" => set_once(&mut self.deps, read_integers(json, TaskId)?),
                b"kernels" => {
                    set_once(&mut self.kernels, read_integers(json, |id| id)?.try_into().ok()?)
                }
                b"blocks" => set_once(&mut self.blocks, NonZeroU32::new(read_integer(json)?)?),
                b"sync_start" => set_once(&mut self.sync_start, json.next_bool().ok()?),
                b"predicate" => set_once(&mut self.predicate, json.next_bool().ok()?),
                b"node_of" => set_once(&mut self.node_of, TaskId(read_integer(json)?)),
                b"queue" => set_once(&mut self.queue, read_variant(json)?),
                _ if key.is_ascii() && !key.contains(&b'\\') => {
                    on_extra_key(key);
                    json.next_skip().ok()
                }
                _ => None,
            }?;
            next = json.next_key_bytes().ok()?;
        }
        json.finish().ok().filter(|()| self.ev.is_some())
    }

    /// Returns, for each of [`OPTIONAL_KEYS`], whether the event reads it and the line omits it.
    pub fn list_defaulted_keys(&self) -> [bool; OPTIONAL_KEYS.len()] {
        let is_submit = self.has_kind(EventKind::Submit);
        let is_drain = self.has_kind(EventKind::Release) || self.has_kind(EventKind::Elide);
        let is_enqueue = self.has_kind(EventKind::Push) || self.has_kind(EventKind::Full);
        [
            is_submit && self.deps.is_none(),
            is_submit && self.shape.is_none(),
            is_submit && self.kernels.is_none(),
            is_submit && self.blocks.is_none(),
            is_submit && self.sync_start.is_none(),
            is_submit && self.predicate.is_none(),
            is_submit && self.node_of.is_none(),
            self.has_kind(EventKind::Dispatch) && self.block.is_none(),
            self.has_kind(EventKind::Complete) && self.skipped.is_none(),
            is_drain && self.drain_point.is_none(),
            is_enqueue && self.queue.is_none(),
            self.has_kind(EventKind::Error) && self.thread.is_none(),
        ]
    }

    /// Returns whether the line has `block` where its event reads `blocks`, or the reverse. No other
    /// known key is a misspelling of an optional one.
    #[inline]
    pub fn has_misplaced_block_key(&self) -> bool {
        match (self.block, self.blocks) {
            (Some(_), None) => self.has_kind(EventKind::Submit),
            (None, Some(_)) => self.has_kind(EventKind::Dispatch),
            _ => false,
        }
    }

    fn has_kind(&self, kind: EventKind) -> bool {
        self.ev == Some(LineKind::Event(kind))
    }

    /// Returns the event, or the name of a key that it lacks.
    pub fn into_event(self, kind: EventKind) -> Result<Event, &'static str> {
        let thread = self.thread.ok_or("thread");
        let core = self.core.ok_or("core");
        let token = self.token.ok_or("token");
        let task = self.task.ok_or("task");
        let drain_point = self.drain_point;
        Ok(match kind {
            EventKind::Submit => Event::Submit(Submission {
                task: task?,
                work: Work {
                    shape: self.shape.unwrap_or(Shape::Aiv),
                    kernels: self.kernels,
                    blocks: self.blocks.map_or(1, NonZeroU32::get),
                    sync_start: self.sync_start.unwrap_or(false),
                    predicate: self.predicate,
                },
                deps: self.deps.unwrap_or_default(),
                node_of: self.node_of,
            }),
            EventKind::Seal => Event::Seal,
            EventKind::Push => Event::Push { task: task?, queue: self.queue.unwrap_or_default() },
            EventKind::Full => Event::Full { task: task?, queue: self.queue.unwrap_or_default() },
            EventKind::Prepare => Event::Prepare { thread: thread?, task: task? },
            EventKind::Launch => Event::Launch { thread: thread?, task: task? },
            EventKind::Reserve => Event::Reserve { thread: thread?, core: core?, task: task? },
            EventKind::ScopeBegin => Event::ScopeBegin,
            EventKind::ScopeEnd => Event::ScopeEnd,
            EventKind::Dispatch => Event::Dispatch {
                thread: thread?,
                core: core?,
                token: token?,
                task: task?,
                block: self.block.unwrap_or(0),
            },
            EventKind::Ack => Event::Ack { core: core?, token: token?, task: task? },
            EventKind::Fin => Event::Fin { core: core?, token: token? },
            EventKind::Poll => Event::Poll {
                thread: thread?,
                core: core?,
                token: token?,
                cond: self.cond.ok_or("cond")?,
            },
            EventKind::Complete => Event::Complete {
                thread: thread?,
                task: task?,
                skipped: self.skipped.unwrap_or(false),
            },
            EventKind::Release => Event::Release { thread: thread?, task: task?, drain_point },
            EventKind::Elide => Event::Elide { thread: thread?, drain_point },
            EventKind::Arrive => Event::Arrive { thread: thread? },
            EventKind::Close => Event::Close { thread: thread? },
            EventKind::Settle => Event::Settle { thread: thread? },
            EventKind::Error => {
                Event::Error { code: self.code.ok_or("code")?, thread: self.thread }
            }
            EventKind::End => Event::End { status: self.status.ok_or("status")? },
        })
    }
}
