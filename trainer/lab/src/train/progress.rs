//! Shows how training is going: a bar on a terminal, and a line now and then anywhere else.

use indicatif::{ProgressBar, ProgressStyle};
use saccade_learn::Agent;

use crate::output::say;
use crate::stages::Stages;

const BAR_LENGTH: f64 = 1000.0;
const SECONDS_BETWEEN_LINES: f64 = 10.0;

pub(super) struct Progress {
    bar: ProgressBar,
    next_line_at: f64,
}

impl Progress {
    pub(super) fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:20} {wide_msg}").expect("the template is valid");
        Self { bar: ProgressBar::new(BAR_LENGTH as u64).with_style(style), next_line_at: 0.0 }
    }

    pub(super) fn update(&mut self, agent: &Agent) {
        let done = agent.progress().min(1.0);
        if !self.bar.is_hidden() {
            self.bar.set_message(describe(agent));
            self.bar.set_position((done * BAR_LENGTH) as u64);
        } else if agent.seconds() >= self.next_line_at || done == 1.0 {
            say!("{}", describe(agent));
            self.next_line_at = agent.seconds() + SECONDS_BETWEEN_LINES;
        }
    }

    /// Leaves the bar on the screen as it stands.
    pub(super) fn finish(&self) {
        self.bar.abandon();
    }
}

fn describe(agent: &Agent) -> String {
    let (done, now) = (agent.progress().min(1.0), agent.history().latest());
    let left = (agent.seconds() * (1.0 - done) / done).round() as u64;
    let mut line = format!("{:3.0}%  {}:{:02} left", done * 100.0, left / 60, left % 60);
    line.extend(now.success_rate.map(|rate| format!("  success {:3.0}%", rate * 100.0)));
    line.extend(
        Some(Stages::of_training(agent)).filter(|stages| !stages.is_empty()).map(|stages| format!(" ({stages})")),
    );
    line.extend(now.mean_return.map(|total| format!("  return {total:.1}")));
    line.extend(now.used_stand_in.then_some(" (from true state)"));
    let (unit, letter) = if now.env_steps < 1_000_000 { (1e3, 'k') } else { (1e6, 'M') };
    line += &format!("  steps {:.2}{letter}  noise {:.2}", now.env_steps as f64 / unit, now.noise_std);
    line.extend(now.estimator_loss.map(|loss| format!("  estimate loss {loss:.3}")));
    line
}
