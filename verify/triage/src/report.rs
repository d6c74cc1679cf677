//! The diagnosis of one run.

use serde::Serialize;

use crate::blockers::{GraphAnalysis, GraphIndex};
use crate::causes::{self, CandidateCause};
use crate::class::FailureClass;
use crate::ids::{self, DecodedCore, DecodedTask};
use crate::model::{self, ModelAssessment};
use crate::run::{LogExcerpt, Run, TaskCounts};
use crate::trend::Trend;
use crate::{conclusion, consistency};

/// The diagnosis of one run. Its serialized keys and enumerated values are stable; its prose is
/// not.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// The class of the failure.
    pub class: FailureClass,
    /// A summary in a few sentences.
    pub conclusion: Vec<String>,
    /// The most recent task counts in the log.
    #[serde(flatten)]
    pub counts: TaskCounts,
    /// The runtime's error code, as a positive number. The orchestrator's takes precedence.
    pub error_code: Option<i32>,
    /// The ids of the tasks on cores and in legacy STUCK lines, sorted.
    pub stuck_tasks: Vec<u64>,
    /// The busy cores, sorted.
    pub stuck_cores: Vec<u32>,
    /// The statements that the diagnosis is based on, in line order.
    pub evidence: Vec<LogExcerpt>,
    /// Every task whose id is in the log.
    pub tasks: Vec<DecodedTask>,
    /// Every busy core.
    pub cores: Vec<DecodedCore>,
    /// The logged values that are impossible or contradict each other.
    #[serde(rename = "impossible")]
    pub inconsistencies: Vec<String>,
    /// The progress between rounds.
    pub trend: Trend,
    /// Possible causes, in descending order of likelihood.
    pub candidates: Vec<CandidateCause>,
    /// Causes that the log excludes.
    pub ruled_out: Vec<&'static str>,
    /// Whether the correct protocol can stall in this state.
    pub model: ModelAssessment,
    /// The log's tasks related to the graph, if one was passed.
    pub graph: Option<GraphAnalysis>,
}

impl Report {
    /// Diagnoses `run`. With `graph`, also resolves task names and finds the root blockers.
    pub fn from_run(run: &Run, graph: Option<&GraphIndex>) -> Self {
        let (class, trend) = (FailureClass::from_run(run), Trend::from_run(run));
        let mut evidence: Vec<_> =
            run.state.excerpts.iter().chain(&run.excerpts).cloned().collect();
        evidence.sort_by_key(|excerpt| excerpt.line);
        evidence.dedup();
        Self {
            class,
            conclusion: conclusion::summarize_run(run, class),
            counts: run.get_counts(),
            error_code: run.get_error_code(),
            stuck_tasks: run.list_stuck_tasks().into_iter().collect(),
            stuck_cores: run.list_stuck_cores().into_iter().collect(),
            evidence,
            tasks: ids::decode_tasks(run),
            cores: ids::decode_cores(run),
            inconsistencies: consistency::find_inconsistencies(run),
            candidates: causes::rank_causes(run, class, trend.verdict),
            ruled_out: causes::list_excluded_causes(run, class, trend.verdict),
            model: model::assess_run(run, class),
            graph: graph.map(|graph| graph.analyze_run(run)),
            trend,
        }
    }
}
