//! On whole runs of the real code, the search's reductions lose no order of events.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use twinslot_harness::{SimulatedRuntime, Variant};
use twinslot_memory::search::{Reductions, SearchOutcome, search_with_reductions};
use twinslot_memory::{Budget, ExecutionContext, Limits, Program, StepStatus, sim};
use twinslot_trace::{Machine, Scenario};

type Observation = <SimulatedRuntime as Program>::Observation;

/// A scenario whose oracle keeps every observation, so that each order of them is a distinct state.
struct Histories {
    inner: Rc<SimulatedRuntime>,
    complete: RefCell<HashSet<Vec<Observation>>>,
}

impl Program for Histories {
    type Agent = <SimulatedRuntime as Program>::Agent;
    type Observation = Observation;
    type Oracle = Vec<Observation>;
    type Violation = ();
    type Inspector = ();

    fn context(&self) -> &ExecutionContext<Observation> {
        self.inner.context()
    }

    fn create_agents(&self) -> Vec<Self::Agent> {
        self.inner.create_agents()
    }

    fn run_step(&self, agent: &mut Self::Agent) -> StepStatus {
        self.inner.run_step(agent)
    }

    fn create_oracle(&self) -> Vec<Observation> {
        Vec::new()
    }

    fn check_observation(
        &self,
        history: &mut Vec<Observation>,
        observation: &Observation,
    ) -> Result<(), ()> {
        history.push(observation.clone());
        Ok(())
    }

    fn check_final_state(&self, history: &Vec<Observation>) -> Result<(), ()> {
        self.complete.borrow_mut().insert(history.clone());
        Ok(())
    }

    fn budget(&self) -> Budget {
        self.inner.budget()
    }
}

fn collect_histories(
    scenario: &Scenario,
    explore: impl FnOnce(&Rc<Histories>),
) -> HashSet<Vec<Observation>> {
    let program = Rc::new(Histories {
        inner: SimulatedRuntime::new(scenario, Variant::SHIPPED),
        complete: RefCell::default(),
    });
    explore(&program);
    program.complete.take()
}

fn search_histories(scenario: &Scenario, reductions: Reductions) -> HashSet<Vec<Observation>> {
    collect_histories(scenario, |program| {
        assert!(matches!(
            search_with_reductions(program, &Limits::default(), reductions).outcome,
            SearchOutcome::Exhausted
        ));
    })
}

#[test]
fn reductions_preserve_histories() {
    let scenario = Scenario::new(Machine::default(), &[&[]]);
    let reduced = search_histories(&scenario, Reductions::ALL);
    assert!(reduced.len() > 10);
    assert_eq!(reduced, search_histories(&scenario, Reductions::NONE));
}

#[test]
fn sampled_histories_are_subset_of_searched() {
    let scenario =
        Scenario::new(Machine { clusters: 2, schedulers: 2, ..Machine::default() }, &[&[]]);
    let all = search_histories(&scenario, Reductions::ALL);
    let sampled = collect_histories(&scenario, |program| {
        (0..20_000)
            .for_each(|seed| assert!(sim::run_random_schedule(program, seed).failure.is_none()));
    });
    assert!(sampled.is_subset(&all) && sampled.len() > 100, "{} of {}", sampled.len(), all.len());
}
