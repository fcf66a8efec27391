//! Shows how training is going: a bar on a terminal, a line now and then anywhere else, and a table for later.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use saccade_learn::{CurvePoint, History, Iteration};

use crate::learner::Learner;
use crate::output::say;

const BAR_LENGTH: f64 = 1000.0;
const SECONDS_BETWEEN_LINES: f64 = 10.0;

pub(crate) struct Progress {
    bar: ProgressBar,
    next_line_at: f64,
    pub(crate) physics_time: Duration,
    pub(crate) render_time: Duration,
}

impl Progress {
    pub(crate) fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:20} {wide_msg}").expect("the template is valid");
        Self {
            bar: ProgressBar::new(BAR_LENGTH as u64).with_style(style),
            next_line_at: 0.0,
            physics_time: Duration::ZERO,
            render_time: Duration::ZERO,
        }
    }

    pub(crate) fn update(&mut self, learner: &Learner, iteration: &Iteration) {
        self.physics_time += iteration.physics_time;
        self.render_time += iteration.render_time;

        let done = learner.progress().min(1.0);
        if !self.bar.is_hidden() {
            self.bar.set_message(describe(learner));
            self.bar.set_position((done * BAR_LENGTH) as u64);
        } else if learner.seconds() >= self.next_line_at || done == 1.0 {
            say!("{}", describe(learner));
            self.next_line_at = learner.seconds() + SECONDS_BETWEEN_LINES;
        }
    }

    /// Leaves the bar on the screen as it stands.
    pub(crate) fn finish(&self) {
        self.bar.abandon();
    }
}

fn describe(learner: &Learner) -> String {
    let (done, now) = (learner.progress().min(1.0), learner.history().latest());
    let left = (learner.seconds() * (1.0 - done) / done).round() as u64;
    let mut line = format!("{:3.0}%  {}:{:02} left", done * 100.0, left / 60, left % 60);
    line.extend(now.success_rate.map(|rate| format!("  success {:3.0}%", rate * 100.0)));
    line.extend(now.mean_return.map(|total| format!("  return {total:.1}")));
    line.extend(now.used_stand_in.then_some(" (from true state)"));
    let (unit, letter) = if now.env_steps < 1_000_000 { (1e3, 'k') } else { (1e6, 'M') };
    line += &format!("  steps {:.2}{letter}  noise {:.2}", now.env_steps as f64 / unit, now.noise_std);
    line.extend(now.estimator_loss.map(|loss| format!("  estimate loss {loss:.3}")));
    line
}

/// The learning curve as a table. A figure that does not exist is an empty cell.
pub(crate) fn curve_csv(history: &History) -> String {
    let cell = |figure: Option<f64>| figure.map_or_else(String::new, |figure| format!("{figure:.4}"));
    let row = |point: &CurvePoint| {
        let CurvePoint { seconds, env_steps, episodes, .. } = point;
        let figures = [point.mean_return, point.success_rate, Some(point.noise_std), point.estimator_loss].map(cell);
        format!("{seconds:.1},{env_steps},{episodes},{},{}\n", figures.join(","), u8::from(point.used_stand_in))
    };
    let mut table =
        "seconds,env_steps,episodes,mean_return,success_rate,noise_std,estimator_loss,stand_in\n".to_owned();
    table.extend(history.curve().iter().map(row));
    table
}
