//! Explores the model's mechanisms under its monitors. The implementation takes no part.

use std::collections::HashMap;

use twinslot_instrument::{Evidence, Failure, Feature};
use twinslot_model::conformance::describe_scenario;
use twinslot_model::mechanism::{Handshake, Run, Stream};
use twinslot_model::{
    Counterexample, Coverage, Limit, SearchOutcome, SearchResult, Transition, Transitions,
    Violation, explore_mechanism, list_path_events, list_refusal_codes,
};
use twinslot_trace::{Event, Scenario, Task, TaskId, UnboundedWorkload};

use super::subject::{describe_handshake, reduce_to_one_core};
use super::{Capabilities, CheckResult, Engine, EngineBackend, Mode, RunContext, Stop, Subject};

const AGENT_LIMIT: Limit = Limit::Capacity("over the model's limit of 32 agents");

pub(super) struct ModelBackend;

impl EngineBackend for ModelBackend {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            mode: Mode::Exhaustive,
            unit: "states",
            features: Feature::EndlessTasks | Feature::ModifiedRuntime | Feature::ModelOnlyVariant,
            reachable_transitions: Transitions::all(),
            runs_implementation: false,
            runs_quick_scenarios_first: false,
        }
    }

    fn adapt_subject(&self, subject: Subject) -> Subject {
        let Subject::Handshake(scenario) = subject else { return subject };
        let machine = reduce_to_one_core(scenario.machine);
        Subject::Whole(Scenario {
            machine,
            unbounded_workload: Some(UnboundedWorkload::Handshake),
            ..scenario
        })
    }

    fn describe_bounds(&self, subject: &Subject) -> String {
        let scenario = subject.scenario();
        match scenario.unbounded_workload {
            Some(UnboundedWorkload::Handshake) => {
                describe_handshake(&scenario.machine, "any number of tasks")
            }
            Some(UnboundedWorkload::Stream) | None => describe_scenario(scenario),
        }
    }

    fn run_check(&self, subject: &Subject, context: &RunContext) -> CheckResult {
        let mut result = explore_scenario(subject.scenario(), context);
        // A failure that needs no unbounded workload is reported as a finite run, which has an end
        // and can be repeated on the implementation.
        if let Some(Stop::Violated(failure)) = &mut result.stop
            && let Some(finite) = make_finite(failure)
            && let Some(finite_failure) = explore_scenario(&finite, context).into_failure()
        {
            **failure = finite_failure;
        }
        result
    }

    fn reproduce_failure(
        &self,
        scenario: &Scenario,
        context: &RunContext,
        _run_count: u64,
    ) -> Option<CheckResult> {
        Some(explore_scenario(scenario, context))
    }
}

/// Returns a finite scenario that may show the same failure, if the workload of `failure` is
/// unbounded.
fn make_finite(Failure { scenario, events, .. }: &Failure) -> Option<Scenario> {
    let tasks = match scenario.unbounded_workload? {
        UnboundedWorkload::Handshake => {
            let submissions = events.iter().filter(|event| matches!(event, Event::Submit(_)));
            vec![Task::default(); submissions.count()]
        }
        UnboundedWorkload::Stream => {
            [&[Task::default(), Task::default()], &scenario.tasks[..]].concat()
        }
    };
    Some(Scenario { tasks, unbounded_workload: None, ..scenario.clone() })
}

fn explore_scenario(scenario: &Scenario, context: &RunContext) -> CheckResult {
    let (rules, limits) = (context.variant.model_rules(), context.limits);
    match scenario.unbounded_workload {
        None => Run::new(scenario, rules).map_or(CheckResult::from_limit(AGENT_LIMIT), |run| {
            convert_exploration(scenario, explore_mechanism(&run, limits), |path| {
                list_path_events(&run, path)
            })
        }),
        Some(UnboundedWorkload::Handshake) => {
            let handshake = Handshake::new(scenario.machine, rules);
            // The explored model starts its tokens at 0.
            let scenario = Scenario { machine: handshake.machine, ..scenario.clone() };
            convert_exploration(&scenario, explore_mechanism(&handshake, limits), |path| {
                list_path_events(&Handshake { task_id_count: u64::MAX, ..handshake }, path)
            })
        }
        Some(UnboundedWorkload::Stream) => {
            let task = &scenario.tasks[0];
            if let Some(code) = list_refusal_codes(task, &scenario.machine).next() {
                let reason = format!("the machine refuses the sync-start task with error {code}");
                return CheckResult { stop: Some(Stop::Vacuous(reason)), ..CheckResult::default() };
            }
            let Some(stream) = Stream::new(scenario.machine, task.work, rules) else {
                return CheckResult::from_limit(AGENT_LIMIT);
            };
            convert_exploration(scenario, explore_mechanism(&stream, limits), |path| {
                assign_unique_ids(list_path_events(&stream, path))
            })
        }
    }
}

fn convert_exploration(
    scenario: &Scenario,
    (exploration, coverage): (SearchResult<Counterexample<Violation>>, Coverage),
    list_events: impl FnOnce(&[usize]) -> Vec<Event>,
) -> CheckResult {
    let stop = match exploration.outcome {
        SearchOutcome::Exhausted => None,
        SearchOutcome::CutShort(limit) => Some(Stop::CutShort(limit)),
        SearchOutcome::Failed(found) => {
            let events = list_events(&found.path);
            Some(Failure::from_events(Engine::Model, scenario, events, found.failure).into())
        }
    };
    let mut evidence = Evidence::from_coverage(coverage);
    // A core has used its whole cycle of tokens.
    if scenario.unbounded_workload.is_some() && coverage.count(Transition::TokenWrap) > 0 {
        evidence.features |= Feature::EndlessTasks;
    }
    CheckResult { count: exploration.state_count, evidence, stop }
}

/// Renumbers the tasks in submission order. The stream reuses ids, and a trace may not.
fn assign_unique_ids(mut events: Vec<Event>) -> Vec<Event> {
    let (mut current_ids, mut next_id) = (HashMap::new(), 0);
    for event in &mut events {
        let task = match event {
            Event::Submit(submission) => {
                current_ids.insert(submission.task, TaskId(next_id));
                next_id += 1;
                &mut submission.task
            }
            Event::Dispatch { task, .. }
            | Event::Ack { task, .. }
            | Event::Reserve { task, .. }
            | Event::Complete { task, .. } => task,
            _ => continue,
        };
        *task = current_ids.get(task).copied().unwrap_or(*task);
    }
    events
}
