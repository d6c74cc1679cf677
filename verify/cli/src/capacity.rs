//! `twinslot capacity`.

use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::num::NonZeroU64;
use std::path::PathBuf;

use indicatif::HumanCount;
use serde::Serialize;
use twinslot_capacity::{Bounds, Load, QueueKind, QueueReport, SizingReport, Verdict, size_queues};
use twinslot_trace::{Escaped, Graph, GraphFile, Machine, Queue};

use crate::graph_file;
use crate::output::{Exit, Output, format_columns, print_warning, to_json};

/// The number of witness tasks that the text report names.
const TEXT_WITNESS_NAMES: usize = 3;
/// A small file can imply a witness that exhausts memory. One over these limits is truncated.
const WITNESS_NAMES_MAX: u64 = Graph::TASKS_MAX as u64;
const WITNESS_BYTES_MAX: usize = 1 << 30;
const TRUNCATED_WITNESS_NAMES: usize = 1_000;

const EXACT_QUEUE: &str = "a queue that never reports a false \"full\"";
const EXACT_QUEUE_WARNING: &str = "--exact-queue does not apply to the runtime that writes deps.json: \
    its ring has a sequence number for each cell, and reports a false \"full\" when it laps a \
    stalled consumer. Omit the flag to size that runtime's queues";

#[derive(clap::Args)]
pub struct Arguments {
    /// A graph file: twinslot's native format, an edge list, or a deps.json
    graph: PathBuf,
    /// Check ready queues of this many slots each: safe, depends or inconclusive (exit 3), or
    /// overflows (exit 1)
    #[arg(long, value_name = "N")]
    slots: Option<NonZeroU64>,
    /// The queue never reports a false "full", so it needs only the width. This does not apply to the
    /// runtime that writes deps.json
    #[arg(long)]
    exact_queue: bool,
}

pub fn run_command(arguments: &Arguments, is_json: bool) -> anyhow::Result<Output> {
    // The program ends after this command, and freeing each name and list would only delay that.
    let file = ManuallyDrop::new(graph_file::read_file(&arguments.graph)?);
    let slot_count = arguments.slots.map(NonZeroU64::get);
    let kind = if arguments.exact_queue { QueueKind::Exact } else { QueueKind::Unknown };
    let report =
        Report { file: &file, sizing: size_queues(&file, slot_count, kind), slot_count, kind };
    let exit = match report.sizing.verdict {
        None | Some(Verdict::Safe) => Exit::Success,
        Some(Verdict::Depends | Verdict::Inconclusive) => Exit::Inconclusive,
        Some(Verdict::Overflows) => Exit::Violated,
    };
    let warning = (arguments.exact_queue && file.is_runtime_dump).then_some(EXACT_QUEUE_WARNING);
    // Only the JSON report has complete witnesses, which can dominate the running time.
    let json = to_json(is_json.then(|| report.build_json(warning)));
    warning.into_iter().for_each(print_warning);
    Ok(Output { text: report.format_text(), json, exit })
}

#[derive(Serialize)]
struct ReportJson {
    queues: BTreeMap<String, QueueJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    slots: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<String>,
    /// Present only for a `deps.json`, as is `skipped_edges`.
    #[serde(skip_serializing_if = "Option::is_none")]
    omissions: Option<Vec<OmissionJson>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped_edges: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<&'static str>,
}

#[derive(Serialize)]
struct QueueJson {
    population: u64,
    pushes: u64,
    width: u64,
    /// Present only if the file has omissions.
    #[serde(flatten)]
    upper_bounds: Option<UpperBoundsJson>,
    witness: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    witness_cut: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<String>,
}

#[derive(Serialize)]
struct UpperBoundsJson {
    max_pushes: Option<u64>,
    max_width: Option<u64>,
}

#[derive(Serialize)]
struct OmissionJson {
    key: &'static str,
    task_count: u64,
    first_task: String,
    why: String,
}

struct Report<'a> {
    file: &'a GraphFile,
    sizing: SizingReport<'a>,
    slot_count: Option<u64>,
    kind: QueueKind,
}

impl Report<'_> {
    fn build_json(&self, warning: Option<&'static str>) -> ReportJson {
        let queues = self.sizing.queues.iter().map(|&QueueReport { queue, bounds, verdict }| {
            let Load { population, push_count: pushes, width } = bounds.stated;
            let Bounds { max_push_count: max_pushes, max_width, .. } = bounds;
            let witness = self.collect_witness(queue, width);
            let witness_cut = (witness.len() as u64) < width;
            if witness_cut {
                print_warning(format_args!(
                    "the witness of `{queue}` is over the limit, and is truncated"
                ));
            }
            let has_omissions = !self.file.omissions.is_empty();
            let upper_bounds = has_omissions.then_some(UpperBoundsJson { max_pushes, max_width });
            let verdict = verdict.map(|verdict| verdict.to_string());
            let json = QueueJson {
                population,
                pushes,
                width,
                upper_bounds,
                witness,
                witness_cut,
                verdict,
            };
            (queue.to_string(), json)
        });
        let omissions = self.file.omissions.iter().map(|omission| OmissionJson {
            key: omission.key.into(),
            task_count: omission.task_count,
            first_task: omission.first_task.clone(),
            why: omission.to_string(),
        });
        ReportJson {
            queues: queues.collect(),
            slots: self.slot_count,
            verdict: self.sizing.verdict.map(|verdict| verdict.to_string()),
            omissions: self.file.is_runtime_dump.then(|| omissions.collect()),
            skipped_edges: self.file.is_runtime_dump.then_some(self.file.skipped_edge_count),
            warning,
        }
    }

    fn collect_witness(&self, queue: Queue, width: u64) -> Vec<String> {
        let max_count =
            if width > WITNESS_NAMES_MAX { TRUNCATED_WITNESS_NAMES } else { usize::MAX };
        let mut byte_count = 0;
        let is_within_limit = |name: &String| {
            byte_count += name.len();
            byte_count <= WITNESS_BYTES_MAX
        };
        let names = self.sizing.capacity.iter_witness(queue);
        names.take(max_count).take_while(is_within_limit).collect()
    }

    fn format_text(&self) -> String {
        let heading =
            ["queue", "population", "pushes", "width", "ready together"].map(String::from);
        let used_queues = self.sizing.queues.iter().filter(|it| it.bounds.stated.population > 0);
        let rows = used_queues.map(|&QueueReport { queue, bounds, .. }| {
            let Load { population, push_count, width } = bounds.stated;
            let counts = [population, push_count, width].map(|count| HumanCount(count).to_string());
            [&[queue.to_string()][..], &counts, &[self.format_witness(queue, width)]].concat()
        });
        let table = format_columns([heading.to_vec()].into_iter().chain(rows), &[1, 2, 3]);
        let findings = self.sizing.queues.iter().filter_map(format_finding);
        let findings: String = findings.map(|finding| finding + "\n").collect();
        format!("{table}\n{}{findings}{}", self.format_file_notes(), self.format_advice())
    }

    fn format_witness(&self, queue: Queue, width: u64) -> String {
        let names = self.sizing.capacity.iter_witness(queue).take(TEXT_WITNESS_NAMES);
        let names: Vec<_> = names.map(|name| Escaped(&name).to_string()).collect();
        match width - names.len() as u64 {
            0 => names.join(", "),
            omitted_count => format!("{} and {} more", names.join(", "), HumanCount(omitted_count)),
        }
    }

    /// Formats the skipped edges and the omissions, or returns an empty string if there are none.
    fn format_file_notes(&self) -> String {
        let mut notes = String::new();
        notes.extend(graph_file::describe_skipped_edges(self.file).map(|note| note + ".\n\n"));
        if !self.file.omissions.is_empty() {
            notes += "The table counts only what the file states. It has:\n";
            notes.extend(self.file.omissions.iter().map(|omission| format!("  {omission}\n")));
            notes += "\n";
        }
        notes
    }

    /// Formats the minimum sufficient capacity.
    fn format_remedy(&self) -> String {
        let [width, pushes] = [QueueKind::Exact, QueueKind::Unknown]
            .map(|kind| self.sizing.get_safe_slots(kind).map(HumanCount));
        match (width, pushes) {
            (None, _) => "No capacity is known to be enough. List the Definition submissions in \
                          `graph_shells`, which is [] if there are none."
                .into(),
            (Some(width), _) if self.kind == QueueKind::Exact => {
                format!("A capacity of {width} is enough for {EXACT_QUEUE}.")
            }
            (Some(width), None) => format!(
                "A capacity of {width} is enough for {EXACT_QUEUE}. To size any other, add \
                 `block_num` to each task."
            ),
            (Some(width), Some(pushes)) if width.0 == pushes.0 => {
                format!("A capacity of {pushes} is enough for any queue.")
            }
            (Some(width), Some(pushes)) => {
                format!(
                    "A capacity of {pushes} is enough for any queue, and {width} for {EXACT_QUEUE}."
                )
            }
        }
    }

    fn format_advice(&self) -> String {
        let (remedy, pushes) =
            (self.format_remedy(), self.sizing.get_safe_slots(QueueKind::Unknown));
        let slots = HumanCount(self.slot_count.unwrap_or(0));
        let mut advice = match self.sizing.verdict {
            None => format!("{remedy}\nCheck a capacity with --slots N.\n"),
            Some(Verdict::Safe) if pushes.is_some_and(|pushes| slots.0 >= pushes) => {
                return format!("safe: a capacity of {slots} holds every push of a run.\n");
            }
            Some(Verdict::Safe) => {
                return format!("safe: a capacity of {slots} is enough for {EXACT_QUEUE}.\n");
            }
            Some(Verdict::Depends) => {
                let alternative = if self.file.is_runtime_dump {
                    "The runtime that writes deps.json has such a ring, so"
                } else {
                    "If your queue cannot, pass --exact-queue. Otherwise"
                };
                let action = pushes
                    .map_or("add `block_num` to each task to size it".into(), |pushes| {
                        format!("raise the capacity to {}", HumanCount(pushes))
                    });
                format!(
                    "depends: a capacity of {slots} is safe only for {EXACT_QUEUE}.\n\
                     The usual ring with a sequence number for each cell does report one, when it \
                     laps a stalled consumer.\n\
                     {alternative} {action}, or spill when full.\n"
                )
            }
            Some(Verdict::Inconclusive) => format!(
                "inconclusive: what the file omits may overflow a capacity of {slots}.\n{remedy}\n"
            ),
            Some(Verdict::Overflows) => format!(
                "overflows: a capacity of {slots} is too small. Raise it, or spill when full.\n\
                 {remedy}\n"
            ),
        };
        let max_slots = HumanCount(Machine::QUEUE_SLOTS_MAX.into());
        if self.sizing.get_safe_slots(self.kind) > Some(max_slots.0) {
            advice += &format!(
                "The runtime's queues are limited to {max_slots} slots; above that, use on_full=spill.\n"
            );
        }
        advice
    }
}

/// Explains why `queue` is not safe. Returns `None` if it is, or if only the omissions are the cause.
fn format_finding(&QueueReport { queue, bounds, verdict }: &QueueReport) -> Option<String> {
    let Load { population, push_count, width } = bounds.stated;
    let verdict = verdict?;
    if verdict == Verdict::Overflows {
        return Some(format!("{} tasks can be ready at once in `{queue}`.", HumanCount(width)));
    }
    // An unused sync-start queue would only repeat the finding of its plain queue.
    if population == 0 && queue != Queue::Dummy {
        return None;
    }
    let max_width = HumanCount(bounds.max_width?);
    Some(match (verdict, bounds.max_push_count) {
        (Verdict::Safe | Verdict::Overflows, _) => return None,
        (Verdict::Inconclusive, _) => format!(
            "Up to {max_width} tasks may be ready at once in `{queue}`, although the file shows {}.",
            HumanCount(width)
        ),
        (Verdict::Depends, None) => format!(
            "`{queue}` receives an unknown number of pushes, but holds at most {max_width} at once."
        ),
        (Verdict::Depends, Some(max_count)) if max_count > push_count => format!(
            "`{queue}` may receive up to {} pushes, but holds at most {max_width} at once.",
            HumanCount(max_count)
        ),
        (Verdict::Depends, _) if push_count > population => format!(
            "`{queue}` receives {} pushes, one for each block, but holds at most {max_width} at once.",
            HumanCount(push_count)
        ),
        (Verdict::Depends, _) => format!(
            "{} tasks can reach `{queue}`, but at most {max_width} can be ready at once.",
            HumanCount(population)
        ),
    })
}
