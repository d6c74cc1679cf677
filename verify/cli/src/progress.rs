//! Progress on standard error.

use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use twinslot_harness::{EngineExt, Failure, Progress};
use twinslot_model::conformance::describe_scenario;

use crate::output::print_diagnostic;

/// The progress bar of a campaign. It is visible only if standard error is a terminal.
pub struct CampaignProgress {
    bar: ProgressBar,
    is_timed: bool,
}

impl CampaignProgress {
    /// With a `budget` the bar shows elapsed time, and otherwise the number of finished checks.
    pub fn new(check_count: usize, budget: Option<Duration>) -> Self {
        let style = ProgressStyle::with_template("{elapsed:>4} [{bar:24}] {wide_msg}")
            .expect("a valid template");
        let length = budget.map_or(check_count as u64, |budget| budget.as_millis() as u64);
        let bar = ProgressBar::new(length)
            .with_style(style.progress_chars("=> "))
            .with_finish(ProgressFinish::AndClear);
        Self { bar, is_timed: budget.is_some() }
    }

    pub fn update(&self, Progress { check, explored_count, index }: Progress<'_>) {
        let (name, engine) = (check.name, check.engine);
        self.bar.set_message(format!(
            "{name} on {engine}: {} {}",
            HumanCount(explored_count),
            engine.capabilities().unit
        ));
        self.bar.set_position(if self.is_timed {
            self.bar.elapsed().as_millis() as u64
        } else {
            index as u64
        });
    }
}

/// The progress of shrinking: a spinner on a terminal, and elsewhere an occasional line.
pub struct ShrinkProgress {
    spinner: ProgressBar,
    next_line_time: Instant,
}

impl ShrinkProgress {
    const FIRST_LINE_DELAY: Duration = Duration::from_secs(2);
    const LINE_INTERVAL: Duration = Duration::from_secs(10);

    pub fn new() -> Self {
        Self {
            spinner: ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear),
            next_line_time: Instant::now() + Self::FIRST_LINE_DELAY,
        }
    }

    pub fn update(&mut self, smallest: &Failure) {
        let describe_state = || {
            format!(
                "`{}` is violated by {} (Ctrl-C reports this run)",
                smallest.violation.property,
                describe_scenario(&smallest.scenario)
            )
        };
        if !self.spinner.is_hidden() {
            self.spinner.set_message(format!("shrinking: {}", describe_state()));
        } else if Instant::now() >= self.next_line_time {
            self.next_line_time = Instant::now() + Self::LINE_INTERVAL;
            print_diagnostic("shrinking", describe_state());
        }
    }
}
