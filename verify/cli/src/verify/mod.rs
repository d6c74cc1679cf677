//! `twinslot verify`.

mod json;
mod report;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use bytesize::ByteSize;
use clap::builder::RangedU64ValueParser;
use strum::IntoEnumIterator;
use twinslot_harness::suite::Overrides;
use twinslot_harness::{
    Campaign, CheckVerdict, Engine, Failure, Fault, OmittedCheck, Shard, Variant, Verdict, shrink,
    suite,
};
use twinslot_model::{Limit, Limits};
use twinslot_trace::{Machine, Setting};

use self::json::{CatalogueJson, ReportJson};
use self::report::{SavedFailure, format_report};
use crate::options::{Preset, create_name_parser, parse_setting};
use crate::output::{
    Exit, Output, escape_path, format_columns, list_names, print_diagnostic, print_error,
    print_warning, to_json,
};
use crate::progress::{CampaignProgress, ShrinkProgress};
use crate::{graph_file, memory, output_file, signals};

#[derive(clap::Args)]
pub struct Arguments {
    /// Scenarios to run instead of the standard suite
    #[arg(value_name = "SCENARIO")]
    scenarios: Vec<String>,
    /// Use only this engine; may be repeated
    #[arg(long = "engine", value_name = "ENGINE", value_delimiter = ',', value_parser = create_name_parser(Engine::iter()))]
    engines: Vec<Engine>,
    /// Inject a fault that `twinslot faults` lists
    #[arg(long, value_name = "NAME")]
    fault: Option<String>,
    /// Override a machine setting in every scenario, such as payload_buffers=2; may be repeated
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = parse_setting)]
    settings: Vec<Setting>,
    /// Check runs of this graph, by default on the engines sim and threads
    #[arg(long, value_name = "FILE", conflicts_with = "scenarios")]
    graph: Option<PathBuf>,
    /// Run on this machine; with no scenario or graph, each seed generates a graph [default for --graph: a2a3]
    #[arg(long, value_name = "NAME")]
    machine: Option<Preset>,
    /// First seed of the sampling engines
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Time limit for all checks and for shrinking a failure, such as 10m; the sampling engines use all of it
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    budget: Option<Duration>,
    /// Number of threads [default: one for each processor]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1024))]
    jobs: Option<usize>,
    /// Use only shard I of N of the seeds; I may count from 0 or from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Memory limit for the searches, such as 8GB [default: half of the available memory]
    #[arg(long, value_name = "SIZE")]
    memory: Option<ByteSize>,
    /// Output directory for the trace of a failure
    #[arg(long, value_name = "DIR", default_value = "twinslot-failures")]
    out: PathBuf,
    /// List the scenarios instead of running them
    #[arg(long)]
    list: bool,
}

pub fn run_command(arguments: &Arguments) -> anyhow::Result<Output> {
    if arguments.list {
        return Ok(list_scenarios());
    }
    let fault = arguments.fault.as_deref().map(Fault::find_by_name).transpose()?;
    let job_count = arguments
        .jobs
        .and_then(NonZeroUsize::new)
        .or_else(|| std::thread::available_parallelism().ok());
    let mut campaign = Campaign {
        variant: fault.map_or(Variant::SHIPPED, |fault| fault.variant),
        seed: arguments.seed,
        shard: arguments.shard.unwrap_or_default(),
        budget: arguments.budget,
        job_count: job_count.unwrap_or(NonZeroUsize::MIN),
        memory_limit: memory::select_limit(arguments.memory),
        interrupt: Default::default(),
    };
    let checks = select_checks(arguments)?;
    let omitted = campaign.list_omitted_checks(&checks);
    if omitted.len() == checks.len() {
        bail!("nothing to check: {}", describe_omissions(&omitted).join("; "));
    }
    if !arguments.engines.is_empty() || !arguments.scenarios.is_empty() {
        describe_omissions(&omitted).into_iter().for_each(print_warning);
    }

    campaign.interrupt = signals::install_stop_handler();
    let limits = campaign.start_limits();
    let bar = CampaignProgress::new(checks.len() - omitted.len(), arguments.budget);
    let mut report = campaign.run_unshrunk(&checks, |progress| bar.update(progress));
    drop(bar);
    if report.checks.iter().any(|it| it.verdict == CheckVerdict::CutShort(Limit::Allocation)) {
        print_diagnostic("error", Limit::Allocation);
    }

    let saved = (report.failure.as_mut())
        .map(|failure| shrink_and_save(failure, campaign.variant, fault, &limits, &arguments.out));
    let saved = saved.unwrap_or_default();
    Ok(Output {
        text: format_report(&report, fault, &saved),
        json: to_json(ReportJson::from_report(&report, &saved)),
        exit: match report.verdict() {
            Verdict::Holds => Exit::Success,
            Verdict::Violated => Exit::Violated,
            Verdict::Inconclusive => Exit::Inconclusive,
        },
    })
}

/// Saves `failure`, shrinks it, and replaces the saved trace, so that a kill at any moment leaves one.
fn shrink_and_save(
    failure: &mut Failure,
    variant: Variant,
    fault: Option<&Fault>,
    limits: &Limits,
    output_directory: &Path,
) -> SavedFailure {
    let fault_name = fault.map(|fault| fault.name);
    let stem = fault_name.map_or_else(|| failure.violation.property.to_string(), str::to_owned);
    let save = |stem: &str, failure: &Failure| {
        output_file::save_trace(output_directory, stem, &failure.to_trace(fault_name)).with_context(
            || format!("cannot write the trace into {}", escape_path(output_directory)),
        )
    };
    let unshrunk_path = save(&format!("{stem}-unshrunk"), failure).ok();
    let mut progress = ShrinkProgress::new();
    let shrunk = shrink(failure.clone(), variant, limits, |smallest| progress.update(smallest));
    drop(progress);
    let shrink_limit = limits.check_time().err();
    // The violation must be reported even if its trace cannot be written.
    let path = save(&stem, &shrunk).inspect_err(print_error).ok();
    match (&path, unshrunk_path) {
        (None, Some(unshrunk_path)) => {
            return SavedFailure { path: Some(unshrunk_path), shrink_limit };
        }
        (Some(_), Some(unshrunk_path)) => _ = std::fs::remove_file(unshrunk_path),
        (_, None) => {}
    }
    *failure = shrunk;
    SavedFailure { path, shrink_limit }
}

/// Returns one message for each pair of an engine and a feature that it lacks.
fn describe_omissions(omitted: &[OmittedCheck]) -> Vec<String> {
    let mut scenarios = BTreeMap::<_, Vec<_>>::new();
    for OmittedCheck { scenario, engine, features } in omitted {
        for feature in *features {
            scenarios
                .entry((engine, feature.to_string(), feature.description()))
                .or_default()
                .push(*scenario);
        }
    }
    let describe = |((engine, feature, description), scenarios): (_, Vec<&str>)| {
        format!(
            "`{engine}` does not support `{feature}` ({description}), so it omits {}",
            scenarios.join(", ")
        )
    };
    scenarios.into_iter().map(describe).collect()
}

fn select_checks(
    Arguments { scenarios, engines, settings, graph, machine, .. }: &Arguments,
) -> anyhow::Result<Vec<suite::Check>> {
    let machine = machine.map(|preset| preset.to_machine(None));
    let overrides = Overrides { machine, settings: settings.clone() };
    let (selected, overrides) = match (graph, machine) {
        (None, None) => return Ok(suite::select_checks(scenarios, engines, settings)?),
        (None, Some(_)) => {
            let names = if scenarios.is_empty() { &vec!["random".into()] } else { scenarios };
            (suite::find_scenarios(names)?, overrides)
        }
        (Some(path), machine) => {
            let machine = machine.unwrap_or_else(Machine::a2a3);
            let graph = graph_file::read_runnable_graph(path, machine, settings)?;
            let scenario = suite::convert_graph(graph.graph(), *graph.machine());
            (vec![scenario.with_context(|| escape_path(path))?], Overrides::default())
        }
    };
    Ok(suite::build_checks(&selected, engines, false, &overrides)?)
}

fn list_scenarios() -> Output {
    let scenarios = suite::list_scenarios();
    let [standard, larger] = [true, false].map(|is_standard| {
        let rows = scenarios.iter().filter(|it| it.is_standard == is_standard).map(|scenario| {
            let engines = list_names(scenario.engines.iter()).join(" ");
            vec![scenario.name.into(), engines, scenario.description.into()]
        });
        format_columns(rows, &[])
    });
    Output {
        text: format!("Standard suite:\n{standard}\nLarger scenarios, selected by name:\n{larger}"),
        json: to_json(CatalogueJson::from_scenarios(&scenarios)),
        exit: Exit::Success,
    }
}
