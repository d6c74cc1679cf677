//! One named scenario on one engine.

use twinslot_instrument::{
    Engine, Features, Variant, list_scenario_features, list_variant_features, remove_features,
};
use twinslot_model::{Limits, Transitions};
use twinslot_trace::{InvalidMachine, Machine, Scenario, Setting};

use super::catalogue::GENERATED_GRAPH_TRANSITIONS;
use super::requirements::Requirements;
use super::{NamedScenario, SelectError, Source, list_reachable_transitions};
use crate::engine::{CheckResult, EngineExt, Mode, RunContext, Stop, Subject, select_backend};
use crate::generate::{GENERATED_FEATURES, generate_scenario, generate_scenario_on};

/// The seeds of a quick generated check.
const QUICK_SEED_COUNT: u64 = 2_000;
/// A sampler draws fewer seeds of a large scenario, so that it runs about this many tasks in all.
const SAMPLED_TASK_COUNT_MAX: u64 = 100_000;
/// The number of generated scenarios that decide which transitions the settings rule out.
const REACHABILITY_SEED_COUNT: u64 = 1_000;

/// Changes to the machine of a scenario.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// Replaces the whole machine.
    pub machine: Option<Machine>,
    /// These are then applied in order.
    pub settings: Vec<Setting>,
}

impl Overrides {
    fn apply(&self, machine: Machine) -> Result<Machine, InvalidMachine> {
        let mut machine = self.machine.unwrap_or(machine);
        self.settings.iter().for_each(|&setting| machine.apply_setting(setting));
        machine.validate().map(|()| machine)
    }

    fn is_empty(&self) -> bool {
        self.machine.is_none() && self.settings.is_empty()
    }
}

/// One named scenario on one engine.
#[derive(Clone, Debug)]
pub struct Check {
    /// The scenario's name.
    pub name: &'static str,
    /// The engine.
    pub engine: Engine,
    /// Whether it runs before the other checks. See [`NamedScenario::is_quick`].
    pub has_priority: bool,
    /// Its approximate run time, in units of one quick search.
    pub(crate) relative_cost: u32,
    /// As the catalogue has it, without `overrides`.
    source: Source,
    declared_transitions: Transitions,
    overrides: Overrides,
}

impl Check {
    /// `named` on `engine`, with `overrides` applied to its machine.
    ///
    /// # Errors
    /// The engine cannot sample a generated scenario, a setting is invalid, or the scenario is too
    /// large.
    pub fn new(
        named: &NamedScenario,
        engine: Engine,
        overrides: &Overrides,
    ) -> Result<Self, SelectError> {
        let largest_scenario = match &named.source {
            Source::Fixed(subject) => subject.scenario().clone(),
            Source::Generated(_) if !engine.is_sampler() => {
                return Err(SelectError::NotSampler(named.name, engine));
            }
            // Settings that suit the generator's busiest scheduler suit all its machines.
            Source::Generated(machine) => {
                Scenario::new(machine.unwrap_or(Machine { schedulers: 1, ..Machine::a5() }), &[])
            }
        };
        // `replay` would refuse the trace of a failure in anything larger.
        let machine = overrides.apply(largest_scenario.machine)?;
        Scenario { machine, ..largest_scenario }.check_size()?;
        let is_generated = matches!(named.source, Source::Generated(_));
        let has_priority =
            named.is_quick && (is_generated || engine.capabilities().runs_quick_scenarios_first);
        let relative_cost = match (named.is_quick, engine.is_sampler()) {
            _ if has_priority => 1,
            (_, true) if !is_generated => 1,
            (true, _) => 3,
            (false, _) => 20,
        };
        Ok(Self {
            name: named.name,
            engine,
            has_priority,
            relative_cost,
            source: named.source.clone(),
            declared_transitions: match overrides.machine {
                Some(_) if is_generated => GENERATED_GRAPH_TRANSITIONS,
                _ => named.required_transitions,
            },
            overrides: overrides.clone(),
        })
    }

    /// Returns the features that it needs for `variant` and that its engine lacks. It must not run
    /// unless there are none. A generated scenario leaves such features out instead.
    pub fn list_unsupported_features(&self, variant: &Variant) -> Features {
        let scenario_features = match &self.source {
            Source::Fixed(subject) => list_scenario_features(subject.scenario()),
            Source::Generated(_) => Features::empty(),
        };
        (scenario_features | list_variant_features(variant)) - self.engine.capabilities().features
    }

    /// Applies the overrides, and then the settings of `variant`.
    pub(crate) fn prepare(&self, variant: Variant) -> PreparedCheck<'_> {
        let mut overrides = self.overrides.clone();
        let variant_settings = variant.settings.iter().map(|(key, value)| {
            Setting::parse(key, value).expect("a variant's settings are valid")
        });
        overrides.settings.extend(variant_settings);
        let backend = select_backend(self.engine);
        let (subject, mut requirements) = match &self.source {
            Source::Fixed(original) => {
                let mut subject = Subject::clone(original);
                let machine = &mut subject.scenario_mut().machine;
                *machine = overrides.apply(*machine).expect("a variant's settings are valid");
                let (original, subject) = (
                    backend.adapt_subject(Subject::clone(original)),
                    backend.adapt_subject(subject),
                );
                let requirements = Requirements::for_scenario(
                    self.declared_transitions,
                    original.scenario(),
                    subject.scenario(),
                );
                (Some(subject), requirements)
            }
            Source::Generated(_) => {
                let list_reachable = |overrides: &Overrides| {
                    let scenarios = (0..REACHABILITY_SEED_COUNT)
                        .map(|seed| self.generate_effective_scenario(overrides, seed));
                    scenarios.flat_map(|scenario| list_reachable_transitions(&scenario)).collect()
                };
                let ruled_out = if overrides.is_empty() {
                    Transitions::empty()
                } else {
                    let original: Transitions = list_reachable(&Overrides::default());
                    original - list_reachable(&overrides)
                };
                (None, Requirements::for_generator(self.declared_transitions, ruled_out))
            }
        };
        let forgone: Transitions = variant.forgoes.iter().copied().collect();
        requirements.restrict_transitions(backend.capabilities().reachable_transitions - forgone);
        PreparedCheck { check: self, variant, overrides, subject, requirements }
    }

    /// The machine for which graphs are generated, unless each seed generates one.
    fn find_generator_machine(&self, overrides: &Overrides) -> Option<Machine> {
        let Source::Generated(machine) = self.source else { return None };
        overrides.machine.or(machine).map(|it| overrides.apply(it).expect("checked in `new`"))
    }

    fn generate_effective_scenario(&self, overrides: &Overrides, seed: u64) -> Scenario {
        let mut scenario = match self.find_generator_machine(overrides) {
            Some(machine) => generate_scenario_on(machine, seed),
            None => {
                let scenario = generate_scenario(seed);
                let machine = overrides.apply(scenario.machine).expect("checked in `new`");
                Scenario { machine, ..scenario }
            }
        };
        remove_features(&mut scenario, !self.engine.capabilities().features);
        scenario
    }
}

/// A [`Check`] of one variant, with its effective scenario.
pub(crate) struct PreparedCheck<'a> {
    pub check: &'a Check,
    variant: Variant,
    overrides: Overrides,
    /// As the engine explores it. `None` if each seed generates one.
    subject: Option<Subject>,
    requirements: Requirements,
}

impl PreparedCheck<'_> {
    pub fn is_generated(&self) -> bool {
        self.subject.is_none()
    }

    /// The declared transitions that the overrides make impossible.
    pub fn ruled_out_transitions(&self) -> Transitions {
        self.requirements.ruled_out
    }

    /// Describes the size of what it explores.
    pub fn describe_bounds(&self) -> String {
        let backend = select_backend(self.check.engine);
        if let Some(subject) = &self.subject {
            return backend.describe_bounds(subject);
        }
        let generated = match self.check.find_generator_machine(&self.overrides) {
            Some(machine) => format!("{} cores, with a graph", machine.cores()),
            None => "a machine, a graph".into(),
        };
        let removed = GENERATED_FEATURES - backend.capabilities().features;
        let names: Vec<_> = removed.iter().map(|feature| feature.to_string()).collect();
        let suffix = if names.is_empty() {
            String::new()
        } else {
            format!(", without {}", names.join(", "))
        };
        format!("{generated} and external faults from each seed{suffix}")
    }

    /// The number of seeds to draw when there is no budget, or `None` for an exhaustive engine.
    pub fn default_seed_count(&self) -> Option<u64> {
        let Mode::Sampling(counts) = self.check.engine.capabilities().mode else { return None };
        Some(match &self.subject {
            None if self.check.has_priority => QUICK_SEED_COUNT,
            None if self.check.find_generator_machine(&self.overrides).is_some() => {
                counts.generated_graph
            }
            None => counts.generated_machine,
            Some(subject) => {
                let tasks = subject.scenario().tasks.iter();
                let task_count: u64 = tasks.map(|task| 1 + task.nodes.len() as u64).sum();
                // Each run tries only one of the points at which a scheduler may freeze.
                let factor =
                    if subject.scenario().external_faults.may_freeze.is_some() { 10 } else { 1 };
                (factor * counts.fixed).min(2 + SAMPLED_TASK_COUNT_MAX / (1 + task_count))
            }
        })
    }

    /// Runs an exhaustive engine to its end, or a sampler on `seed`.
    pub fn run(&self, seed: u64, limits: &Limits) -> CheckResult {
        let backend = select_backend(self.check.engine);
        let context = RunContext { variant: self.variant, limits, seed };
        match &self.subject {
            Some(subject) => backend.run_check(subject, &context),
            None => {
                let scenario = self.check.generate_effective_scenario(&self.overrides, seed);
                backend.run_check(&Subject::Whole(scenario), &context)
            }
        }
    }

    /// Marks the `result` of all its runs as vacuous if it lacks required evidence.
    pub fn apply_requirements(&self, result: &mut CheckResult) {
        if result.stop.is_none() {
            result.stop = self.requirements.describe_missing(&result.evidence).map(Stop::Vacuous);
        }
    }
}
