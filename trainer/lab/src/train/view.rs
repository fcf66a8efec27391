//! `train --view`: chosen environments and the curves, sent to Rerun without ever holding training up.

use saccade_learn::{Agent, Iteration};
use saccade_record::{Backpressure, EnvViewer, ViewerFrame, ViewerLayout, ViewerTarget};
use saccade_sim::Batch;
use saccade_support::InputError;

use crate::output::say;
use crate::task_choice::task_of;
use crate::view::{env_frame, steps_per_frame};

type Metric = fn(&Agent, &Iteration) -> Option<f64>;
const CHARTS: [(&str, Metric); 6] = [
    ("Return", |agent, _| agent.history().latest().mean_return),
    ("Success", |agent, _| agent.history().latest().success_rate),
    ("Exploration noise", |_, iteration| Some(iteration.noise_std)),
    ("Actor loss", |_, iteration| Some(iteration.actor_loss)),
    ("Critic loss", |_, iteration| Some(iteration.critic_loss)),
    ("Estimator loss", |_, iteration| iteration.estimator_loss),
];

pub(super) struct TrainingView {
    viewer: EnvViewer,
    renderer: Batch,
    /// Steps that each environment has taken while watched.
    steps: u64,
    /// The agent's count, over all environments, before the iteration being shown.
    env_steps: u64,
}

impl TrainingView {
    pub(super) fn open(target: &ViewerTarget, agent: &Agent, groups: &[usize]) -> Result<Self, InputError> {
        let environments = groups.iter().map(|group| format!("Environment {group}")).collect();
        let cameras = task_of(agent).contract().cameras.clone();
        let charts = CHARTS.iter().map(|&(title, _)| (title.to_owned(), vec![title.to_lowercase()])).collect();
        let viewer = EnvViewer::open(target, ViewerLayout { environments, cameras, charts }, Backpressure::Drop)?;
        Ok(Self { viewer, renderer: Batch::new(task_of(agent).clone(), 0, 0), steps: 0, env_steps: agent.env_steps() })
    }

    pub(super) fn show(&mut self, agent: &Agent, iteration: &Iteration) {
        let period = task_of(agent).contract().control_period;
        let stride = steps_per_frame(task_of(agent)) as u64;
        let per_step = (agent.env_steps() - self.env_steps) / iteration.watched.len() as u64;
        for watched in &iteration.watched {
            if self.steps.is_multiple_of(stride) {
                let envs = watched.iter().enumerate();
                let envs =
                    envs.map(|(index, env)| env_frame(&self.renderer, index, &env.scene_state(), env.visual_seed()));
                let time = self.steps as f64 * period;
                self.viewer.log(ViewerFrame { time, steps: self.env_steps, envs: envs.collect(), values: Vec::new() });
            }
            (self.steps, self.env_steps) = (self.steps + 1, self.env_steps + per_step);
        }
        let value = |chart: usize| Some((chart, vec![CHARTS[chart].1(agent, iteration)?]));
        let (time, values) = (self.steps as f64 * period, (0..CHARTS.len()).filter_map(value).collect());
        self.viewer.log(ViewerFrame { time, steps: self.env_steps, envs: Vec::new(), values });
    }

    /// A view that failed is worth a word, but the run is still good.
    pub(super) fn finish(self) {
        match self.viewer.finish() {
            Ok(0) => {}
            Ok(dropped) => say!("The view could not keep up, and {dropped} of its updates were left out."),
            Err(cause) => say!("The view is incomplete: {cause}."),
        }
    }
}
