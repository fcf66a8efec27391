//! The range of each setting.

use std::fmt::Display;
use std::ops::RangeInclusive;

use saccade_support::InputError;

use super::{Convolution, Settings};

impl Settings {
    pub(crate) fn check(&self, origin: impl Display) -> Result<(), InputError> {
        let Self { budget, rollout, returns, encoder, estimator, actor, critic, schedule, .. } = self;
        let environments = rollout.groups.saturating_mul(rollout.copies.saturating_add(1));
        let mut limits = vec![
            count("rollout.groups", rollout.groups, 1, 4096),
            count("rollout.copies", rollout.copies, 1, 1023),
            count("rollout.horizon", rollout.horizon, 1, 1024),
            count("groups × (copies + 1)", environments, 2, 65_536),
            count("groups × (copies + 1) × horizon", environments.saturating_mul(rollout.horizon), 2, 1 << 22),
            count("rollout.noise_hold", rollout.noise_hold, 1, 1024),
            ("returns.gamma", returns.gamma, 0.0..=1.0),
            ("rollout.hurried", rollout.hurried, 0.0..=0.99),
            ("rollout.terrain_ramp", rollout.terrain_ramp, 0.0..=1.0),
            ("returns.final_gamma", returns.final_gamma.unwrap_or(1.0), 0.0..=1.0),
            ("returns.lambda", returns.lambda, 0.0..=1.0),
            ("returns.top_k", returns.top_k as f64, 0.0..=rollout.copies as f64 + 1.0),
            count("encoder.features", encoder.features, 2, 4096),
            ("estimator.learning_rate", estimator.learning_rate, 0.0..=1.0),
            ("estimator.huber_width", estimator.huber_width, 0.0..=1e6),
            count("estimator.steps", estimator.steps, 0, 1024),
            count("estimator.batch", estimator.batch, 1, 8192),
            count("estimator.memory", estimator.memory, 1, 131_072),
            ("actor.learning_rate", actor.learning_rate, 0.0..=1.0),
            count("actor.epochs", actor.epochs, 1, 1024),
            count("actor.minibatches", actor.minibatches, 1, 1024),
            ("actor.output_scale", actor.output_scale, 0.0..=100.0),
            ("actor.initial_log_std", actor.initial_log_std, -5.0..=2.0),
            ("actor.target_std", actor.target_std, 0.0..=10.0),
            ("critic.learning_rate", critic.learning_rate, 0.0..=1.0),
            count("critic.epochs", critic.epochs, 1, 1024),
            count("critic.minibatch", critic.minibatch, 1, 1 << 22),
            ("critic.target_keep", critic.target_keep, 0.0..=1.0),
            ("returns.reward_scale", returns.reward_scale, 1e-6..=1e6),
            count("estimator.examples", estimator.examples, 1, 1024),
            ("estimator.stand_in", estimator.stand_in, 0.0..=1.0),
            ("estimator.stand_in_noise", estimator.stand_in_noise, 0.0..=1e3),
            ("actor.final_log_std", actor.final_log_std.unwrap_or(0.0), -5.0..=2.0),
            ("schedule.iterations", schedule.iterations.unwrap_or(1) as f64, 1.0..=1e15),
            ("schedule.final_share", schedule.final_share, 0.0..=1.0),
        ];
        limits.extend(of_networks(&encoder.convolutions, &[&estimator.hidden, &actor.hidden, &critic.hidden]));
        budget.check(&origin)?;
        check(limits, &origin)
    }
}

/// A setting's name and value, and the range that it must lie in.
pub(crate) type Limit = (&'static str, f64, RangeInclusive<f64>);

pub(crate) fn count(key: &'static str, value: usize, least: u32, most: u32) -> Limit {
    (key, value as f64, f64::from(least)..=f64::from(most))
}

pub(crate) fn of_networks(convolutions: &[Convolution], hidden_layers: &[&[usize]]) -> Vec<Limit> {
    let mut limits = vec![count("the number of convolutions", convolutions.len(), 1, 16)];
    for layer in convolutions {
        limits.push(count("a convolution's channels", layer.channels, 1, 512));
        limits.push(count("a convolution's kernel", layer.kernel, 1, 16));
        limits.push(count("a convolution's stride", layer.stride, 1, 16));
        limits.push(count("a convolution's padding", layer.padding, 0, 16));
    }
    for hidden in hidden_layers {
        limits.push(count("the number of hidden layers", hidden.len(), 0, 16));
        limits.extend(hidden.iter().map(|&width| count("a hidden layer's width", width, 2, 4096)));
    }
    limits
}

pub(crate) fn check(limits: Vec<Limit>, origin: &impl Display) -> Result<(), InputError> {
    let Some((key, value, range)) = limits.into_iter().find(|(_, value, range)| !range.contains(value)) else {
        return Ok(());
    };
    let remedy = format!("keep it between {} and {}", range.start(), range.end());
    Err(InputError::new(origin, format!("{key} is {value}"), remedy))
}
