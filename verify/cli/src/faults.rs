//! `twinslot faults`.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish};
use serde::Serialize;
use twinslot_harness::{DetectionResult, Fault, FaultEvaluation, FaultVerdict, evaluate_fault};

use crate::output::{Exit, Output, format_columns, to_json};

#[derive(clap::Args)]
pub struct Arguments {
    /// Faults to list or run [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Inject each fault, and report each engine's time to detect it
    #[arg(long)]
    run: bool,
    /// Time limit for one engine on one fault [default: 3s for a fault, none for a benign variant]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration, requires = "run")]
    timeout: Option<Duration>,
}

#[derive(Serialize)]
struct ReportJson {
    faults: Vec<FaultJson>,
}

#[derive(Serialize)]
struct FaultJson {
    name: &'static str,
    harmless: bool,
    summary: &'static str,
    #[serde(flatten)]
    evaluation: Option<EvaluationJson>,
}

/// `property`, `engine` and `seconds` describe the fastest detection.
#[derive(Serialize)]
struct EvaluationJson {
    caught: bool,
    inconclusive: bool,
    property: Option<String>,
    engine: Option<String>,
    seconds: Option<f64>,
    engines: BTreeMap<String, DetectionJson>,
}

#[derive(Serialize)]
#[serde(tag = "result", rename_all = "kebab-case")]
enum DetectionJson {
    Caught { property: String, seconds: f64 },
    Missed,
    OutOfTime,
    Inconclusive,
    NotApplicable,
}

pub fn run_command(arguments: &Arguments) -> anyhow::Result<Output> {
    let selected = arguments.names.iter().map(|name| Fault::find_by_name(name));
    let selected = selected.collect::<Result<Vec<_>, _>>()?;
    let faults = if selected.is_empty() { Fault::list_all().collect() } else { selected };
    let mut evaluations = Vec::new();
    let (text, exit) = if arguments.run {
        let job_count = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        let bar = ProgressBar::new(faults.len() as u64).with_finish(ProgressFinish::AndClear);
        let evaluate = |fault: &&Fault| evaluate_fault(fault, job_count, arguments.timeout);
        evaluations.extend(bar.wrap_iter(faults.iter()).map(evaluate));
        let (summary, exit) = format_summary(&faults, &evaluations);
        (format_matrix(&faults, &evaluations) + &summary, exit)
    } else {
        (format_catalogue(&faults), Exit::Success)
    };
    let faults = faults.iter().enumerate().map(|(index, fault)| FaultJson {
        name: fault.name,
        harmless: fault.is_benign,
        summary: fault.summary,
        evaluation: evaluations.get(index).map(EvaluationJson::from_evaluation),
    });
    Ok(Output { text, json: to_json(ReportJson { faults: faults.collect() }), exit })
}

fn format_catalogue(faults: &[&Fault]) -> String {
    let groups = [("Faults", false), ("Benign variants", true)].map(|(title, is_benign)| {
        let faults = faults.iter().filter(|fault| fault.is_benign == is_benign);
        let rows: Vec<_> =
            faults.map(|fault| vec![fault.name.into(), fault.summary.into()]).collect();
        (!rows.is_empty()).then(|| format!("{title}:\n{}", format_columns(rows, &[])))
    });
    groups.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

/// Formats a row for each fault and a column for each engine.
fn format_matrix(faults: &[&Fault], evaluations: &[FaultEvaluation]) -> String {
    let engines = evaluations[0].detections.iter().map(|(engine, _)| engine.to_string());
    let heading = [vec!["fault".into()], engines.collect(), vec!["property".into()]].concat();
    let rows = faults.iter().zip(evaluations).map(|(fault, evaluation)| {
        let cells = evaluation.detections.iter().map(|(_, detection)| match detection {
            DetectionResult::Caught(_, time) => format!("{:.3}", time.as_secs_f64()),
            DetectionResult::Missed => "no".into(),
            DetectionResult::TimedOut => ">".into(),
            DetectionResult::Inconclusive => "?".into(),
            DetectionResult::NotApplicable => "-".into(),
        });
        let result = match (evaluation.first_detection(), evaluation.verdict) {
            (Some((_, property, _)), _) => property.to_string(),
            (None, FaultVerdict::Inconclusive) => "INCONCLUSIVE".into(),
            (None, FaultVerdict::Passed) => "(benign)".into(),
            (None, _) => "MISSED".into(),
        };
        [vec![fault.name.into()], cells.collect(), vec![result]].concat()
    });
    let engine_columns = Vec::from_iter(1..heading.len() - 1);
    format_columns([heading].into_iter().chain(rows), &engine_columns)
        + "\nSeconds to the first violation in the standard suite. `no`: the engine's checks ended \
           with none; `>`: none before the timeout; `?`: none, but a check was vacuous or reached \
           another limit; `-`: the engine does not support that fault.\n"
}

/// Lists the faults whose verdict is not the expected one, and returns the exit code.
fn format_summary(faults: &[&Fault], evaluations: &[FaultEvaluation]) -> (String, Exit) {
    let verdicts = [FaultVerdict::Missed, FaultVerdict::FalseAlarm, FaultVerdict::Inconclusive];
    let [missed, false_alarms, inconclusive] = verdicts.map(|verdict| {
        let matches = faults.iter().zip(evaluations).filter(|(_, it)| it.verdict == verdict);
        matches.map(|(fault, _)| fault.name).collect::<Vec<_>>().join(", ")
    });
    let (mut text, mut exit) = (String::new(), Exit::Success);
    for (title, names) in [("Missed", &missed), ("False alarms", &false_alarms)] {
        let placeholder = if inconclusive.is_empty() { "none" } else { "none so far" };
        text += &format!("{title}: {}.\n", if names.is_empty() { placeholder } else { names });
    }
    if !inconclusive.is_empty() {
        text += &format!("Inconclusive: {inconclusive}. Raise `--timeout`.\n");
        exit = Exit::Inconclusive;
    }
    (text, if missed.is_empty() && false_alarms.is_empty() { exit } else { Exit::Violated })
}

impl EvaluationJson {
    fn from_evaluation(evaluation: &FaultEvaluation) -> Self {
        let first = evaluation.first_detection();
        let engines = evaluation.detections.iter().map(|&(engine, detection)| {
            let detection = match detection {
                DetectionResult::Caught(property, time) => DetectionJson::Caught {
                    property: property.to_string(),
                    seconds: time.as_secs_f64(),
                },
                DetectionResult::Missed => DetectionJson::Missed,
                DetectionResult::TimedOut => DetectionJson::OutOfTime,
                DetectionResult::Inconclusive => DetectionJson::Inconclusive,
                DetectionResult::NotApplicable => DetectionJson::NotApplicable,
            };
            (engine.to_string(), detection)
        });
        Self {
            caught: first.is_some(),
            inconclusive: evaluation.verdict == FaultVerdict::Inconclusive,
            property: first.map(|(_, property, _)| property.to_string()),
            engine: first.map(|(engine, ..)| engine.to_string()),
            seconds: first.map(|(.., time)| time.as_secs_f64()),
            engines: engines.collect(),
        }
    }
}
