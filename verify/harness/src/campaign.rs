//! Runs checks on several threads, within a budget. Without a budget or an interrupt, the report
//! is the same for any number of threads, except where real threads are the engine.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use twinslot_instrument::{Engine, Failure, Feature, Variant, list_variant_features};
use twinslot_model::{Limit, Limits};

use crate::engine::{CheckResult, EngineExt, SEARCH_TIME_MAX, Stop};
use crate::report::{CheckReport, CheckVerdict, OmittedCheck, Report};
use crate::seeds::Shard;
use crate::shrink::shrink;
use crate::suite::{self, Check, PreparedCheck};
use crate::workers::run_in_parallel;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// The options for running a list of checks.
#[derive(Clone)]
pub struct Campaign {
    /// The scheduler under test.
    pub variant: Variant,
    /// The first seed.
    pub seed: u64,
    /// This computer's share of the seeds. Every shard runs the exhaustive checks in full.
    pub shard: Shard,
    /// The time for the whole campaign. The exhaustive checks take what they need of it, and the
    /// samplers share the rest. Without one, each sampler draws a fixed number of seeds.
    pub budget: Option<Duration>,
    /// The number of threads.
    pub job_count: NonZeroUsize,
    /// The total memory of the concurrent searches, in bytes.
    pub memory_limit: Option<u64>,
    /// Set to end the campaign with the results so far.
    pub interrupt: Arc<AtomicBool>,
}

impl Default for Campaign {
    fn default() -> Self {
        Self {
            variant: Variant::SHIPPED,
            seed: 0,
            shard: Shard::default(),
            budget: None,
            job_count: NonZeroUsize::MIN,
            memory_limit: None,
            interrupt: Arc::default(),
        }
    }
}

/// The progress of a campaign.
#[derive(Clone, Copy)]
pub struct Progress<'a> {
    /// The earliest check that is running.
    pub check: &'a Check,
    /// The states or executions of `check` so far.
    pub explored_count: u64,
    /// The index of `check` in the campaign.
    pub index: usize,
}

/// A check's report, and its failure if it was violated.
type CheckOutcome = (CheckReport, Option<Failure>);

/// A check, with the state that its workers share with the supervising thread.
struct CheckEntry<'a> {
    prepared: PreparedCheck<'a>,
    limits: Limits,
    finished: AtomicBool,
}

impl Campaign {
    /// Runs the checks whose engines support them, the quick ones first and then the exhaustive,
    /// until one is violated. The failure is then shrunk, within the same budget.
    pub fn run(&self, checks: &[Check], show: impl FnMut(Progress<'_>)) -> Report {
        let limits = self.start_limits();
        let mut report = self.run_unshrunk(checks, show);
        report.failure =
            report.failure.map(|failure| shrink(failure, self.variant, &limits, |_| {}));
        report
    }

    /// Returns the limits of a campaign that starts now: its deadline and its interrupt.
    pub fn start_limits(&self) -> Limits {
        let deadline = self.budget.and_then(|budget| Instant::now().checked_add(budget));
        Limits { deadline, stop_requested: Arc::clone(&self.interrupt), ..Limits::default() }
    }

    /// Returns the checks that the campaign leaves out, since their engines lack a feature.
    pub fn list_omitted_checks(&self, checks: &[Check]) -> Vec<OmittedCheck> {
        let omit = |check: &Check| {
            let features = check.list_unsupported_features(&self.variant);
            (!features.is_empty()).then_some(OmittedCheck {
                scenario: check.name,
                engine: check.engine,
                features,
            })
        };
        checks.iter().filter_map(omit).collect()
    }

    /// As [`run`](Self::run), but a failure is left as it was found.
    pub fn run_unshrunk(&self, checks: &[Check], show: impl FnMut(Progress<'_>)) -> Report {
        let deadline = self.start_limits().deadline;
        crate::panic_hook::install_panic_hook();
        let mut entries: Vec<_> = (checks.iter())
            .filter(|check| check.list_unsupported_features(&self.variant).is_empty())
            .map(|check| CheckEntry {
                prepared: check.prepare(self.variant),
                limits: Limits::default(),
                finished: false.into(),
            })
            .collect();
        entries
            .sort_by_key(|entry| (!entry.check().has_priority, entry.check().engine.is_sampler()));

        let mut outcomes = self.supervise(&entries, deadline, show);
        let violated = outcomes.iter().position(|(_, failure)| failure.is_some());
        outcomes.truncate(violated.map_or(usize::MAX, |index| index + 1));
        let failure = outcomes.last_mut().and_then(|(_, failure)| failure.take());
        let reports: Vec<_> = outcomes.into_iter().map(|(report, _)| report).collect();
        // A weakening that matches no access would otherwise pass as benign.
        let mut unexercised_features =
            list_variant_features(&self.variant) & Feature::WeakenedOrdering;
        reports.iter().for_each(|report| unexercised_features -= report.evidence.features);
        Report {
            suggested_budget: self.suggest_budget(&entries, &reports),
            omitted: self.list_omitted_checks(checks),
            checks: reports,
            unexercised_features,
            failure,
        }
    }

    /// Runs `entries` on another thread, while this one shows progress and forwards an interrupt.
    fn supervise(
        &self,
        entries: &[CheckEntry],
        deadline: Option<Instant>,
        mut show: impl FnMut(Progress<'_>),
    ) -> Vec<CheckOutcome> {
        if self.interrupt.load(Relaxed) {
            request_stop(entries);
        }
        thread::scope(|scope| {
            let supervisor = thread::current();
            let runner = thread::Builder::new().spawn_scoped(scope, move || {
                let outcomes = self.run_all(entries, deadline);
                supervisor.unpark();
                outcomes
            });
            let Ok(runner) = runner else {
                let refuse = |entry: &CheckEntry| {
                    entry.finish(CheckResult::from_limit(Limit::Allocation), None, Instant::now())
                };
                return entries.iter().map(refuse).collect();
            };
            while let Some(index) = entries
                .iter()
                .position(|entry| !entry.finished.load(Relaxed))
                .filter(|_| !runner.is_finished())
            {
                if self.interrupt.load(Relaxed) {
                    request_stop(entries);
                }
                let entry = &entries[index];
                let explored_count = entry.limits.explored_count.load(Relaxed);
                show(Progress { check: entry.check(), explored_count, index });
                thread::park_timeout(PROGRESS_INTERVAL);
            }
            runner.join().unwrap_or_else(|payload| std::panic::resume_unwind(payload))
        })
    }

    /// If the budget ran out, extrapolates one that would suffice from the checks that finished.
    fn suggest_budget(&self, entries: &[CheckEntry], reports: &[CheckReport]) -> Option<Duration> {
        /// The costs are approximate, and the samplers of generated scenarios need time too.
        const MARGIN: u32 = 2;
        let timed_out = CheckVerdict::CutShort(Limit::Time);
        let budget = self.budget.filter(|_| reports.iter().any(|it| it.verdict == timed_out))?;
        let finished = || {
            let all = entries.iter().zip(reports);
            all.filter(|(_, report)| report.verdict == CheckVerdict::Exhausted)
        };
        let finished_cost = finished().map(|(entry, _)| entry.check().relative_cost).sum();
        let finished_time: Duration = finished().map(|(_, report)| report.time).sum();
        let total_cost: u32 = entries.iter().map(|entry| entry.check().relative_cost).sum();
        let estimate = finished_time.checked_div(finished_cost)? * total_cost;
        Some(Duration::from_secs((estimate.max(budget) * MARGIN).as_secs() + 1))
    }

    /// Runs searches concurrently, and samplers one at a time with all the threads.
    fn run_all(&self, entries: &[CheckEntry], deadline: Option<Instant>) -> Vec<CheckOutcome> {
        let finish = |index: usize, outcome: CheckOutcome| {
            // Earlier checks continue, so that the reported violation does not depend on timing.
            if outcome.1.is_some() || outcome.0.verdict == CheckVerdict::CutShort(Limit::Allocation)
            {
                request_stop(&entries[index + 1..]);
            }
            (index, outcome)
        };
        // If any check generates scenarios, the remaining time goes to those and not to fixed ones.
        let is_generating =
            |entry: &CheckEntry| !entry.check().has_priority && entry.prepared.is_generated();
        let is_open_ended = |entry: &CheckEntry| {
            is_generating(entry)
                || entry.check().engine.is_sampler() && !entries.iter().any(is_generating)
        };
        let mut outcomes = Vec::new();
        while let Some(entry) = entries.get(outcomes.len()) {
            let (start, rest) = (outcomes.len(), &entries[outcomes.len()..]);
            if let Some(default_seed_count) = entry.prepared.default_seed_count() {
                let (deadline, seed_count) = match deadline.filter(|_| is_open_ended(entry)) {
                    None => (deadline, default_seed_count),
                    Some(deadline) => {
                        let remaining_count = rest.iter().filter(|it| is_open_ended(it)).count();
                        let now = Instant::now();
                        let share =
                            deadline.saturating_duration_since(now) / remaining_count as u32;
                        (Some(now + share), u64::MAX)
                    }
                };
                outcomes.push(finish(start, self.sample(entry, deadline, seed_count)));
                continue;
            }
            let end = start + rest.iter().take_while(|it| !it.check().engine.is_sampler()).count();
            let (job_count, next) =
                (self.job_count.get().min(end - start), AtomicUsize::new(start));
            let work = || {
                std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
                    .take_while(|&index| index < end)
                    .map(|index| finish(index, self.search(&entries[index], deadline, job_count)))
                    .collect::<Vec<_>>()
            };
            outcomes.extend(run_in_parallel(job_count, work).into_iter().flatten());
        }
        outcomes.sort_by_key(|(index, _)| *index);
        outcomes.into_iter().map(|(_, outcome)| outcome).collect()
    }

    /// Runs an exhaustive check, with its share of the memory among `job_count` concurrent ones.
    fn search(
        &self,
        entry: &CheckEntry,
        deadline: Option<Instant>,
        job_count: usize,
    ) -> CheckOutcome {
        let start = Instant::now();
        let limits = Limits {
            deadline: deadline.or(Some(start + SEARCH_TIME_MAX)),
            max_bytes: self.memory_limit.map(|bytes| bytes / job_count as u64),
            ..entry.limits.clone()
        };
        let result = match limits.check_time() {
            Ok(()) => entry.prepared.run(self.seed, &limits),
            Err(limit) => CheckResult::from_limit(limit),
        };
        entry.finish(result, None, start)
    }

    /// Runs up to `seed_count` seeds of a sampled check on all threads, until `deadline`.
    fn sample(
        &self,
        entry: &CheckEntry,
        deadline: Option<Instant>,
        seed_count: u64,
    ) -> CheckOutcome {
        let start = Instant::now();
        let limits = Limits { deadline, ..entry.limits.clone() };
        let (next_run, end_run) = (AtomicU64::new(0), AtomicU64::new(seed_count));
        // Runs start in order and always finish, so the earliest failure is found.
        let work = || {
            let mut total = CheckResult::default();
            loop {
                let run = match limits.check_time() {
                    Ok(()) => next_run.fetch_add(1, Relaxed),
                    Err(Limit::Time) => return (u64::MAX, total),
                    Err(limit) => {
                        return (
                            u64::MAX,
                            CheckResult { stop: Some(Stop::CutShort(limit)), ..total },
                        );
                    }
                };
                if run >= end_run.load(Relaxed) {
                    return (u64::MAX, total);
                }
                let result = entry.prepared.run(self.shard.derive_seed(self.seed, run), &limits);
                limits.explored_count.fetch_add(result.count, Relaxed);
                total.merge(result);
                if total.stop.is_some() {
                    end_run.fetch_min(run, Relaxed);
                    return (run, total);
                }
            }
        };
        let mut shares = run_in_parallel(self.job_count.get(), work);
        // A violation outranks a limit that an earlier run reached.
        shares.sort_by_key(|(run, share)| (!matches!(share.stop, Some(Stop::Violated(_))), *run));
        let seed = self.shard.derive_seed(self.seed, shares[0].0);
        let mut result = CheckResult::default();
        shares.into_iter().for_each(|(_, share)| result.merge(share));
        if result.count == 0 {
            result.stop.get_or_insert(Stop::CutShort(Limit::Time));
        }
        entry.finish(result, Some(seed), start)
    }
}

impl CheckEntry<'_> {
    fn check(&self) -> &Check {
        self.prepared.check
    }

    /// Turns the `result` of a check that began at `start` into its report.
    fn finish(&self, mut result: CheckResult, seed: Option<u64>, start: Instant) -> CheckOutcome {
        self.finished.store(true, Relaxed);
        self.prepared.apply_requirements(&mut result);
        let Check { name, engine, .. } = *self.check();
        let (verdict, failure) = match result.stop {
            Some(Stop::Violated(failure)) => (CheckVerdict::Violated { seed }, Some(*failure)),
            Some(Stop::CutShort(limit)) => (CheckVerdict::CutShort(limit), None),
            Some(Stop::Vacuous(reason)) => (CheckVerdict::Vacuous(reason), None),
            None if engine.is_sampler() => (CheckVerdict::Sampled, None),
            None => (CheckVerdict::Exhausted, None),
        };
        let report = CheckReport {
            scenario: name,
            engine,
            bounds: self.prepared.describe_bounds(),
            ruled_out: self.prepared.ruled_out_transitions(),
            verdict,
            explored_count: result.count,
            evidence: result.evidence,
            time: start.elapsed(),
        };
        (report, failure)
    }
}

/// Runs the standard suite on `variant`, with a thread for each processor. `engines` narrows it, unless
/// it is empty.
pub fn verify(variant: Variant, engines: &[Engine]) -> Report {
    let checks = suite::select_checks(&[], engines, &[]).expect("the standard suite is valid");
    let job_count = thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    Campaign { variant, job_count, ..Campaign::default() }.run(&checks, |_| {})
}

fn request_stop(entries: &[CheckEntry]) {
    entries.iter().for_each(|entry| entry.limits.stop_requested.store(true, Relaxed));
}
