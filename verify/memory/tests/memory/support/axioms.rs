//! The C++20 memory model by brute force, sharing nothing with the crate under test.
//!
//! It tries every choice of the write that each read reads from (`rf`) and every order of each
//! location's writes (`mo`), and keeps the executions that satisfy the axioms. As in RC11, program
//! order and `rf` may not form a cycle. `SeqCst` is for fences only.

use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};

use twinslot_memory::Update;

use super::program::{FINALS_KEY, Oracle, format_digits, format_outcome};
use super::script::{ATOMIC_COUNT, Command, NAMES, Statement};
use super::{Outcomes, Script, Verdict};

#[derive(Clone, Copy, PartialEq)]
pub enum Model {
    Cpp20,
    /// As the crate documents: of two `SeqCst` fences, the one that runs first happens before.
    OrderedFences,
    /// Sequential consistency. An outcome that it forbids is weak.
    SeqCst,
}

/// Row `a` has bit `b` if `a` is related to `b`.
#[derive(Clone, Copy, Default)]
struct Relation([u32; 32]);

impl Relation {
    fn from_pairs(pairs: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let mut relation = Self::default();
        pairs.into_iter().for_each(|(a, b)| relation.0[a] |= 1 << b);
        relation
    }

    fn from_chain(order: &[usize]) -> Self {
        Self::from_pairs(order.windows(2).map(|pair| (pair[0], pair[1])))
    }

    fn contains(&self, a: usize, b: usize) -> bool {
        self.0[a] >> b & 1 == 1
    }

    fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|a| self.0[a] | other.0[a]))
    }

    fn compose(self, other: Self) -> Self {
        Self(self.0.map(|mut row| {
            let mut reached = 0;
            while row != 0 {
                reached |= other.0[row.trailing_zeros() as usize];
                row &= row - 1;
            }
            reached
        }))
    }

    fn transitive_closure(self) -> Self {
        let longer = self.union(self.compose(self));
        if longer.0 == self.0 { self } else { longer.transitive_closure() }
    }

    fn is_irreflexive(&self) -> bool {
        (0..32).all(|a| !self.contains(a, a))
    }

    fn is_acyclic(self) -> bool {
        self.transitive_closure().is_irreflexive()
    }
}

/// One executed statement of the script. Initial values are not events.
#[derive(Clone, Copy, Default)]
struct Event {
    /// `None` for a fence, and for a skipped statement.
    location: Option<usize>,
    order: Option<Ordering>,
    read: Option<u64>,
    written: Option<u64>,
    /// The write that it read, unless that is the initial value.
    source: Option<usize>,
}

pub fn solve_axioms(script: &Script, model: Model) -> Verdict {
    let threads = script.threads.iter().enumerate();
    let lines: Vec<_> = threads.flat_map(|(t, lines)| lines.iter().map(move |l| (t, l))).collect();
    let sources = lines.iter().map(|(_, reader)| {
        let writes = (0..lines.len()).filter(|&w| {
            let (reader, writer) = (&reader.command, &lines[w].1.command);
            reader.register_count() > 0
                && writer.may_write()
                && writer.location() == reader.location()
        });
        writes.map(Some).chain([None]).collect()
    });
    let pairs = (0..lines.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
    let po = Relation::from_pairs(pairs.filter(|&(a, b)| lines[a].0 == lines[b].0));

    let mut outcomes = Outcomes::new();
    for sources in list_products(&sources.collect::<Vec<_>>()) {
        let Some((events, mut parts)) = evaluate_statements(&lines, &sources) else { continue };
        let execution = Execution::new(events, po);
        let writes =
            |index| execution.find_events(|e| e.location == Some(index) && e.written.is_some());
        let orders: Vec<_> =
            (0..NAMES.len()).map(|index| list_permutations(&writes(index))).collect();
        for mo in list_products(&orders) {
            for hb in execution.list_consistent_hb(&mo, model) {
                if execution.has_race(&hb) {
                    return Verdict::Races;
                }
                let last = |location: usize| {
                    mo[location].last().map_or(Some(0), |&w| execution.events[w].written)
                };
                parts.insert(FINALS_KEY, format_digits((0..script.final_count).map(last)));
                outcomes.insert(format_outcome(&parts));
            }
        }
    }
    Verdict::Terminates(outcomes)
}

/// Computes the values. Returns `None` if a source writes nothing, or depends on its own reader.
fn evaluate_statements(
    lines: &[(usize, &Statement)],
    sources: &[Option<usize>],
) -> Option<(Vec<Event>, Oracle)> {
    let mut events: Vec<Option<Event>> = vec![None; lines.len()];
    let mut registers = vec![Vec::new(); lines.last()?.0 + 1];
    while let Some(index) = (0..lines.len()).find(|&i| {
        let is_next = i == 0 || lines[i - 1].0 != lines[i].0 || events[i - 1].is_some();
        events[i].is_none() && is_next && sources[i].is_none_or(|w| events[w].is_some())
    }) {
        let ((thread, line), source) = (lines[index], sources[index]);
        let old = source.map_or(Some(0), |w| events[w]?.written)?;
        let is_enabled = line.is_enabled(&registers[thread]);
        let event =
            if is_enabled { build_event(&line.command, old, source) } else { Event::default() };
        registers[thread].extend(vec![event.read; line.command.register_count()]);
        events[index] = Some(event);
    }
    let events = events.into_iter().collect::<Option<_>>()?;
    Some((events, registers.into_iter().map(format_digits).enumerate().collect()))
}

fn build_event(command: &Command, old: u64, source: Option<usize>) -> Event {
    let (order, written) = match *command {
        Command::Load(_, order) | Command::Fence(order) => (order, None),
        Command::Store(_, new, order) | Command::Update(_, Update::Swap(new), order) => {
            (order, Some(new))
        }
        Command::Update(_, Update::Add(amount), order) => (order, Some(old + amount)),
        Command::Update(_, Update::CompareExchange { expected, new, failure }, order) => {
            if old == expected { (order, Some(new)) } else { (failure, None) }
        }
        Command::Read(_) => (Relaxed, None),
        Command::Write(_, new) => (Relaxed, Some(new)),
        Command::EndStep => return Event::default(),
        _ => panic!("unsupported by the axioms: {command:?}"),
    };
    assert!(order != SeqCst || command.location().is_none(), "SeqCst is for fences only");
    let read = (command.register_count() > 0).then_some(old);
    Event { location: command.location(), order: Some(order), read, written, source }
}

struct Execution {
    events: Vec<Event>,
    po: Relation,
    rf: Relation,
    hb: Relation,
}

impl Execution {
    fn new(events: Vec<Event>, po: Relation) -> Self {
        let rf = Relation::from_pairs(
            events.iter().enumerate().filter_map(|(r, e)| Some((e.source?, r))),
        );
        let mut this = Self { events, po, rf, hb: po };
        let atomic = this.select_identity(|e| e.location.is_some_and(|index| index < ATOMIC_COUNT));
        let fence = this.select_identity(|e| e.location.is_none());
        let release = this.select_identity(|e| matches!(e.order, Some(Release | AcqRel | SeqCst)));
        let acquire = this.select_identity(|e| matches!(e.order, Some(Acquire | AcqRel | SeqCst)));
        // Only an update both reads and is read, so chains of `rf` are the release sequences.
        let sw = release
            .compose(atomic.union(fence.compose(po).compose(atomic)))
            .compose(rf.transitive_closure())
            .compose(atomic.union(po.compose(fence)))
            .compose(acquire);
        this.hb = po.union(sw).transitive_closure();
        this
    }

    fn find_events(&self, predicate: impl Fn(&Event) -> bool) -> Vec<usize> {
        (0..self.events.len()).filter(|&e| predicate(&self.events[e])).collect()
    }

    fn select_identity(&self, predicate: impl Fn(&Event) -> bool) -> Relation {
        Relation::from_pairs(self.find_events(predicate).into_iter().map(|e| (e, e)))
    }

    /// Returns each happens-before relation that is consistent with the modification `orders`.
    fn list_consistent_hb(&self, orders: &[Vec<usize>], model: Model) -> Vec<Relation> {
        let mut fr = Relation::default();
        for read in self.find_events(|event| event.read.is_some()) {
            let Event { location, source, written, .. } = self.events[read];
            let order = &orders[location.unwrap()];
            let later =
                &order[order.iter().position(|&w| Some(w) == source).map_or(0, |p| p + 1)..];
            // Atomicity: an update comes right after the write that it read.
            if written.is_some() && later.first() != Some(&read) {
                return Vec::new();
            }
            fr = fr.union(Relation::from_pairs(
                later.iter().filter(|&&w| w != read).map(|&w| (read, w)),
            ));
        }
        let eco = orders
            .iter()
            .fold(self.rf.union(fr), |eco, mo| eco.union(Relation::from_chain(mo)))
            .transitive_closure();
        let is_sc = |event: &Event| event.order == Some(SeqCst);
        let mut candidates = match model {
            Model::Cpp20 => {
                let (sc, hb) = (self.select_identity(is_sc), self.hb);
                let psc = sc.compose(hb.union(hb.compose(eco).compose(hb))).compose(sc);
                Vec::from_iter(psc.is_acyclic().then_some(hb))
            }
            Model::OrderedFences => {
                let orders = list_permutations(&self.find_events(is_sc))
                    .into_iter()
                    .map(|o| Relation::from_chain(&o));
                let runnable = orders.filter(|sc| sc.union(self.po).union(self.rf).is_acyclic());
                runnable.map(|sc| sc.union(self.hb).transitive_closure()).collect()
            }
            Model::SeqCst => Vec::from_iter(self.po.union(eco).is_acyclic().then_some(self.hb)),
        };
        // Coherence.
        candidates.retain(|hb| hb.compose(eco).is_irreflexive());
        candidates
    }

    fn has_race(&self, hb: &Relation) -> bool {
        let accesses =
            self.find_events(|event| event.location.is_some_and(|index| index >= ATOMIC_COUNT));
        accesses.iter().any(|&a| {
            accesses.iter().any(|&b| {
                let conflict = self.events[a].location == self.events[b].location
                    && self.events[a].written.is_some();
                a != b && conflict && !hb.contains(a, b) && !hb.contains(b, a)
            })
        })
    }
}

/// Returns the Cartesian product of `lists`.
fn list_products<T: Clone>(lists: &[Vec<T>]) -> impl Iterator<Item = Vec<T>> {
    (0..lists.iter().map(Vec::len).product()).map(|mut number: usize| {
        let take = |list: &Vec<T>| {
            let item = list[number % list.len()].clone();
            number /= list.len();
            item
        };
        lists.iter().map(take).collect()
    })
}

fn list_permutations(items: &[usize]) -> Vec<Vec<usize>> {
    let Some((&item, rest)) = items.split_first() else { return vec![Vec::new()] };
    let insert = |order: Vec<usize>| {
        (0..=order.len()).map(move |index| [&order[..index], &[item], &order[index..]].concat())
    };
    list_permutations(rest).into_iter().flat_map(insert).collect()
}
