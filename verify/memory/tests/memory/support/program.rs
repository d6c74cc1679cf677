//! A program whose agents are closures, and whose oracle collects their observations.

use std::cell::RefCell;
use std::collections::BTreeMap;

use twinslot_memory::{Budget, ExecutionContext, Program, StepStatus};

use super::Outcomes;

/// The key of a part of the outcome, and text to append to it. The oracle rejects `!`.
pub type Observation = (usize, String);
pub type Context = ExecutionContext<Observation>;
pub type Oracle = BTreeMap<usize, String>;

/// The keys of the parts that follow the threads' registers.
pub const FINALS_KEY: usize = 100;
pub const OBSERVATIONS_KEY: usize = 101;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct LocalState {
    pub next: usize,
    pub registers: Vec<Option<u64>>,
}

type StepFn = Box<dyn Fn(&Context, &mut LocalState) -> StepStatus>;

#[derive(Default)]
pub struct TestProgram {
    context: Context,
    agents: Vec<StepFn>,
    optional_agent: Option<usize>,
    forbidden: Option<String>,
    outcomes: RefCell<Outcomes>,
}

impl TestProgram {
    pub const BUDGET: Budget = Budget { max_ops_per_step: 20, max_steps_per_run: 500 };

    pub fn with_agent(
        mut self,
        step: impl Fn(&Context, &mut LocalState) -> StepStatus + 'static,
    ) -> Self {
        self.agents.push(Box::new(step));
        self
    }

    pub fn with_optional(self, agent: usize) -> Self {
        Self { optional_agent: Some(agent), ..self }
    }

    /// Makes the oracle reject `outcome` as a final state.
    pub fn with_forbidden_outcome(self, outcome: &str) -> Self {
        Self { forbidden: Some(outcome.into()), ..self }
    }

    /// Returns every outcome that the oracle has accepted so far.
    pub fn outcomes(&self) -> Outcomes {
        self.outcomes.borrow().clone()
    }
}

pub fn format_outcome(oracle: &Oracle) -> String {
    let parts = oracle.values().map(String::as_str).filter(|text| !text.is_empty());
    parts.collect::<Vec<_>>().join(" ")
}

pub fn format_digits(values: impl IntoIterator<Item = Option<u64>>) -> String {
    let digit = |value| char::from_digit(value as u32, 36).expect("a small value");
    values.into_iter().map(|value| value.map_or('-', digit)).collect()
}

impl Program for TestProgram {
    type Agent = (usize, LocalState);
    type Observation = Observation;
    type Oracle = Oracle;
    type Violation = String;
    type Inspector = ();

    fn context(&self) -> &Context {
        &self.context
    }

    fn create_agents(&self) -> Vec<Self::Agent> {
        (0..self.agents.len()).map(|index| (index, LocalState::default())).collect()
    }

    fn is_optional(&self, agent: usize) -> bool {
        self.optional_agent == Some(agent)
    }

    fn run_step(&self, (index, local): &mut Self::Agent) -> StepStatus {
        self.agents[*index](&self.context, local)
    }

    fn create_oracle(&self) -> Oracle {
        Oracle::new()
    }

    fn check_observation(
        &self,
        oracle: &mut Oracle,
        (key, text): &Observation,
    ) -> Result<(), String> {
        if text == "!" {
            return Err(text.clone());
        }
        oracle.entry(*key).or_default().push_str(text);
        Ok(())
    }

    fn check_final_state(&self, oracle: &Oracle) -> Result<(), String> {
        let outcome = format_outcome(oracle);
        if self.forbidden.as_ref() == Some(&outcome) {
            return Err(outcome);
        }
        self.outcomes.borrow_mut().insert(outcome);
        Ok(())
    }

    fn budget(&self) -> Budget {
        Self::BUDGET
    }
}
