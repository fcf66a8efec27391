//! `train --view`: chosen environments and the curves, sent to Rerun without ever holding training up.

use saccade_learn::Iteration;
use saccade_record::{Backpressure, EnvViewer, ViewerFrame, ViewerLayout, ViewerTarget};
use saccade_sim::Batch;
use saccade_support::InputError;

use crate::frames::{env_frame, steps_per_frame};
use crate::learner::Learner;
use crate::output::say;

type Figure = fn(&Learner, &Iteration) -> Option<f64>;
const CHARTS: [(&str, Figure); 6] = [
    ("Return", |learner, _| learner.history().latest().mean_return),
    ("Success", |learner, _| learner.history().latest().success_rate),
    ("Exploration noise", |_, iteration| Some(iteration.noise_std)),
    ("Actor loss", |_, iteration| Some(iteration.actor_loss)),
    ("Critic loss", |_, iteration| Some(iteration.critic_loss)),
    ("Estimator loss", |_, iteration| iteration.estimator_loss),
];

pub(super) struct Watcher {
    gallery: EnvViewer,
    studio: Batch,
    /// Steps that each environment has taken while watched.
    steps: u64,
    /// The learner's count, over all environments, before the iteration being shown.
    env_steps: u64,
}

impl Watcher {
    pub(super) fn open(venue: &ViewerTarget, learner: &Learner, groups: &[usize]) -> Result<Self, InputError> {
        let mut layout = ViewerLayout::default();
        layout.environments = groups.iter().map(|group| format!("Environment {group}")).collect();
        layout.cameras = learner.task().contract().cameras.clone();
        layout.charts = CHARTS.iter().map(|&(title, _)| (title.to_owned(), vec![title.to_lowercase()])).collect();
        let gallery = EnvViewer::open(venue, layout, Backpressure::Drop)?;
        Ok(Self { gallery, studio: Batch::new(learner.task().clone(), 0, 0), steps: 0, env_steps: learner.env_steps() })
    }

    pub(super) fn show(&mut self, learner: &Learner, iteration: &Iteration) {
        let period = learner.task().contract().control_period;
        let stride = steps_per_frame(learner.task()) as u64;
        let per_step = (learner.env_steps() - self.env_steps) / iteration.watched.len() as u64;
        let exhibit_now = |watcher: &Self| {
            let mut exhibit = ViewerFrame::default();
            (exhibit.time, exhibit.steps) = (watcher.steps as f64 * period, watcher.env_steps);
            exhibit
        };
        for envs in &iteration.watched {
            if self.steps.is_multiple_of(stride) {
                let mut exhibit = exhibit_now(self);
                let glimpse_of = |index: usize| {
                    env_frame(&self.studio, index, &envs[index].scene_state(), envs[index].visual_seed())
                };
                exhibit.envs = (0..envs.len()).map(glimpse_of).collect();
                self.gallery.log(exhibit);
            }
            (self.steps, self.env_steps) = (self.steps + 1, self.env_steps + per_step);
        }
        let mut exhibit = exhibit_now(self);
        let value = |chart: usize| Some((chart, vec![CHARTS[chart].1(learner, iteration)?]));
        exhibit.values = (0..CHARTS.len()).filter_map(value).collect();
        self.gallery.log(exhibit);
    }

    /// A view that failed is worth a word, but the run is still good.
    pub(super) fn finish(self) {
        match self.gallery.finish() {
            Ok(0) => {}
            Ok(dropped) => say!("The view could not keep up, and {dropped} of its updates were left out."),
            Err(cause) => say!("The view is incomplete: {cause}."),
        }
    }
}
