//! Checks Definition submissions: each is prepared once and then launched once (`run-once`), and no
//! node starts before the launch (`deps-first`).

use std::collections::{BTreeMap, BTreeSet};

use twinslot_trace::{Queue, Submission, TaskId};

use self::DefinitionStage::{Launched, Prepared, Unprepared};
use super::tasks::TaskMonitor;
use super::{Layers, Result, Waivers};
use crate::routing::Parts;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum DefinitionStage {
    #[default]
    Unprepared,
    Prepared,
    Launched,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct DefinitionRecord {
    stage: DefinitionStage,
    nodes: BTreeSet<TaskId>,
    /// The dependencies of the submission other than its nodes.
    producers: Vec<TaskId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct DefinitionMonitor {
    /// Keyed by submission, from its first node until it completes.
    incomplete: BTreeMap<TaskId, DefinitionRecord>,
    /// The nodes that wait for a launch, each with its submission.
    unlaunched: BTreeMap<TaskId, TaskId>,
    layers: Layers,
}

impl DefinitionMonitor {
    pub fn new(layers: Layers) -> Self {
        Self { incomplete: BTreeMap::new(), unlaunched: BTreeMap::new(), layers }
    }

    /// Checks a submission that `tasks` has already observed.
    pub fn observe_submit(
        &mut self,
        submission: &Submission,
        tasks: &TaskMonitor,
        waivers: &mut Waivers,
    ) -> Result<()> {
        let &Submission { task, work, ref deps, node_of } = submission;
        if let Some(DefinitionRecord { nodes, producers, .. }) = self.incomplete.get_mut(&task) {
            require!(
                Parts::from_work(&work).count() == 0,
                RunOnce,
                "{task} has nodes, but is not a dummy"
            );
            let deps = BTreeSet::from_iter(deps.iter().copied());
            if let Some(node) = nodes.difference(&deps).next() {
                violate!(waivers, DepsFirst, "{task} does not depend on its node, {node}");
            }
            producers.extend(deps.difference(nodes));
        }
        let Some(parent) = node_of else { return Ok(()) };
        if tasks.is_submitted(parent) {
            violate!(
                waivers,
                DepsFirst,
                "{task} is a node of {parent}, which was submitted without depending on it"
            );
            return Ok(());
        }
        self.incomplete.entry(parent).or_default().nodes.insert(task);
        if self.layers.queue {
            self.unlaunched.insert(task, parent);
        }
        Ok(())
    }

    pub fn contains(&self, task: TaskId) -> bool {
        self.incomplete.contains_key(&task)
    }

    pub fn check_launched(&self, task: TaskId, action: &str, waivers: &mut Waivers) -> Result<()> {
        if let Some(parent) = self.unlaunched.get(&task) {
            violate!(
                waivers,
                DepsFirst,
                "{task} {action} before its submission, {parent}, is launched"
            );
        }
        Ok(())
    }

    /// Checks that the submission `id` is in `stage` and may advance, and returns its record.
    fn check_stage(
        &mut self,
        id: TaskId,
        stage: DefinitionStage,
        tasks: &TaskMonitor,
        action: &str,
        waivers: &mut Waivers,
    ) -> Result<&mut DefinitionRecord> {
        tasks.check_incomplete(id, action, waivers)?;
        check!(
            waivers,
            self.contains(id) || !self.layers.graph,
            RightCore,
            "{id} {action}, but has no nodes"
        );
        let definition = self.incomplete.entry(id).or_default();
        match (definition.stage, stage) {
            (Unprepared, Unprepared) => {}
            (Unprepared, _) => {
                violate!(waivers, DepsFirst, "{id} {action} before it is prepared")
            }
            (Prepared, Prepared) => {
                if let Some(producer) = definition.find_missing_producer(tasks) {
                    violate!(
                        waivers,
                        DepsFirst,
                        "{id} {action} before its producer, {producer}, has completed"
                    );
                }
            }
            (Prepared, _) => {
                reject!(RunOnce, "{id} {action}, but is already prepared")
            }
            (Launched, _) => {
                reject!(RunOnce, "{id} {action}, but is already launched")
            }
        }
        Ok(definition)
    }

    pub fn observe_route(
        &mut self,
        id: TaskId,
        queue: Queue,
        tasks: &TaskMonitor,
        waivers: &mut Waivers,
    ) -> Result<()> {
        let (stage, action) = match queue {
            Queue::GraphPrepare => (Unprepared, "is queued to be prepared"),
            Queue::Graph => (Prepared, "is queued to be launched"),
            _ => {
                violate!(
                    waivers,
                    RightCore,
                    "{id} submits a Definition, but is pushed to queue `{queue}`"
                );
                return Ok(());
            }
        };
        self.check_stage(id, stage, tasks, action, waivers).map(drop)
    }

    pub fn observe_prepare(
        &mut self,
        id: TaskId,
        tasks: &TaskMonitor,
        waivers: &mut Waivers,
    ) -> Result<()> {
        self.check_stage(id, Unprepared, tasks, "is prepared", waivers)?.stage = Prepared;
        Ok(())
    }

    pub fn observe_launch(
        &mut self,
        id: TaskId,
        tasks: &TaskMonitor,
        waivers: &mut Waivers,
    ) -> Result<()> {
        let definition = self.check_stage(id, Prepared, tasks, "is launched", waivers)?;
        let launched = DefinitionRecord { stage: Launched, ..DefinitionRecord::default() };
        for node in std::mem::replace(definition, launched).nodes {
            self.unlaunched.remove(&node);
        }
        Ok(())
    }

    /// Checks a completion. Returns whether the task was a Definition submission.
    pub fn observe_complete(&mut self, id: TaskId, waivers: &mut Waivers) -> Result<bool> {
        self.check_launched(id, "completes", waivers)?;
        let Some(definition) = self.incomplete.remove(&id) else { return Ok(false) };
        check!(
            waivers,
            definition.stage == Launched || !self.layers.queue,
            DepsFirst,
            "{id} completes before it is launched"
        );
        for node in &definition.nodes {
            self.unlaunched.remove(node);
        }
        Ok(true)
    }

    pub fn is_empty(&self) -> bool {
        self.incomplete.is_empty()
    }

    pub fn is_unlaunched(&self, node: TaskId) -> bool {
        self.unlaunched.contains_key(&node)
    }

    pub fn list_pending_steps(&self, tasks: &TaskMonitor) -> impl Iterator<Item = String> {
        self.incomplete.iter().filter_map(|(&id, definition)| match definition.stage {
            _ if self.layers.graph && !tasks.is_submitted(id) => {
                Some(format!("the orchestrator must submit {id}, whose nodes it has submitted"))
            }
            Unprepared if self.layers.queue => Some(format!("a scheduler must prepare {id}")),
            Prepared if definition.find_missing_producer(tasks).is_none() => {
                Some(format!("a scheduler must launch {id}"))
            }
            _ => None,
        })
    }
}

impl DefinitionRecord {
    fn find_missing_producer(&self, tasks: &TaskMonitor) -> Option<TaskId> {
        self.producers.iter().copied().find(|&producer| !tasks.is_complete(producer))
    }
}
