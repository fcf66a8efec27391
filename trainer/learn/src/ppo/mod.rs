//! Proximal policy optimisation (Schulman et al., 2017), clipped or with a KL penalty.

mod advantage;
mod distribution;
mod loss;
mod model;
mod rollout;

use rand::seq::SliceRandom;
use rand_pcg::Pcg32;
use saccade_nn::{Gradient, Optimiser, OptimiserKind, ParamSpecs, Parameters, gather, mean_gradient};
use saccade_support::InputError;
use serde::{Deserialize, Serialize};

use self::distribution::Distribution;
use self::loss::{Loss, LossStats};
use self::model::Model;
use self::rollout::Rollout;
use crate::config::PpoConfig;
use crate::context::Context;
use crate::env::{Actions, Spaces};
use crate::learner::{Built, Learner, Named};
use crate::memory;
use crate::networks::mean_std;
use crate::tensor_file::{NamedTensor, TensorFile};

const LEARNING_RATE_RANGE: [f64; 2] = [1e-5, 1e-2];
/// Keeps the penalty's weight from halving or doubling out of reach.
const BETA_RANGE: [f64; 2] = [1e-4, 1e4];

/// What follows the measured KL divergence.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Adaptive {
    learning_rate: f64,
    beta: f64,
}

pub(crate) struct Ppo {
    config: PpoConfig,
    model: Model,
    optimiser: Optimiser,
    adaptive: Adaptive,
}

impl Learner for Ppo {
    fn start(&mut self, context: &mut Context) -> Result<(), InputError> {
        context.update_obs_statistics();
        Ok(())
    }

    fn iterate(&mut self, context: &mut Context) -> Result<(), InputError> {
        let config = &self.config;
        let rollout = Rollout::collect(context, &self.model, config)?;
        if config.target_kl == 0.0 {
            self.adaptive.learning_rate = config.common.learning_rate.at(context.progress);
        }
        let (mut order, mut all_stats) = (Vec::from_iter(0..config.n_steps * config.common.n_envs), Vec::new());
        'epochs: for _ in 0..config.n_epochs {
            order.shuffle(&mut context.rng);
            for minibatch in order.chunks(config.common.batch_size) {
                let (gradient, stats) = self.gradient(context, &rollout, minibatch);
                all_stats.push(stats);
                if config.stop_kl > 0.0 && stats.kl > 1.5 * config.stop_kl {
                    break 'epochs;
                }
                self.optimiser.step(&mut context.parameters, gradient, self.adaptive.learning_rate);
                self.adaptive.adapt_learning_rate(stats.kl, config);
            }
        }
        if config.beta > 0.0 {
            let kl = context.world.mean(self.mean_kl(context, &rollout), context.part.share());
            self.adaptive.adapt_beta(kl, config);
        }
        let report = &mut context.report;
        let mean = LossStats::mean(&all_stats, all_stats.len());
        (report.actor_loss, report.critic_loss) = (mean.policy_loss, mean.value_loss);
        report.metrics = vec![
            ("train/loss", mean.policy_loss + config.vf_coef * mean.value_loss),
            ("train/value_loss", mean.value_loss),
            ("train/policy_gradient_loss", mean.surrogate_loss),
            ("train/entropy_loss", -mean.entropy),
            ("train/approx_kl", mean.kl),
            ("train/clip_fraction", mean.clipped),
            ("train/explained_variance", rollout.explained_variance(&context.world)),
            ("train/learning_rate", self.adaptive.learning_rate),
        ];
        if let Actions::Continuous(ranges) = &context.spaces.actions {
            report.noise_std = mean_std(&rollout.distributions[ranges.len()..][..ranges.len()]);
            report.metrics.push(("train/std", report.noise_std));
        }
        Ok(())
    }

    fn parameters(&self) -> Named<&Parameters> {
        vec![("optimiser.networks", &self.optimiser.state)]
    }

    fn parameters_mut(&mut self) -> Named<&mut Parameters> {
        vec![("optimiser.networks", &mut self.optimiser.state)]
    }

    fn optimisers(&mut self) -> Vec<&mut Optimiser> {
        vec![&mut self.optimiser]
    }

    fn save(&self) -> (serde_json::Result<String>, Vec<NamedTensor<'_>>) {
        (serde_json::to_string(&self.adaptive), Vec::new())
    }

    fn load(&mut self, _: &mut Context, json: &str, file: &TensorFile) -> Result<(), InputError> {
        self.adaptive = serde_json::from_str(json).map_err(|error| file.damaged(error))?;
        Ok(())
    }
}

impl Ppo {
    pub(crate) fn build(spaces: &Spaces, config: &PpoConfig, rng: &mut Pcg32) -> Result<Built, InputError> {
        let mut specs = ParamSpecs::default();
        let (actor, model) = Model::new(&mut specs, spaces, config)?;
        memory::check(spaces, &specs, &actor, &config.common)?;
        let floats = (actor.state_len + spaces.privileged_len + 3 * actor.outputs + 8) as u64;
        // A table that grows may for a moment need twice its size.
        let bytes =
            2 * (memory::of_images(&spaces.contract) + 4 * floats) * (config.n_steps * config.common.n_envs) as u64;
        memory::require(bytes, "a rollout", "lower n_steps or n_envs, or use smaller images")?;
        let optimiser = Optimiser::new(OptimiserKind::Adam, config.common.adam(), &specs, 0..actor.trained.end);
        let adaptive = Adaptive { learning_rate: config.common.learning_rate.at(0.0), beta: config.beta };
        Ok((actor, Parameters::new(specs, rng), Box::new(Self { config: config.clone(), model, optimiser, adaptive })))
    }

    /// The gradient of a minibatch's loss, and the means of its statistics.
    fn gradient(&self, context: &Context, rollout: &Rollout, minibatch: &[usize]) -> (Gradient, LossStats) {
        let config = &self.config;
        let (minibatch, share) = context.part.cells(minibatch);
        let mut advantages = gather(&rollout.advantages, 1, &minibatch);
        if config.normalize_advantage {
            advantage::standardise(&mut advantages, &context.world);
        }
        let (loss, width) = (Loss::new(config, self.adaptive.beta, context.progress), rollout.distribution_len());
        let backward = |indices: &[usize], gradient: &mut Gradient| {
            let (rows, mut stats) = (gather(&minibatch, 1, indices), LossStats::default());
            self.model.backward(context, &rollout.obs, &rows, gradient, |[distributions, values]| {
                let (mut grad_distributions, mut grad_values) = (vec![0.0; distributions.len()], Vec::new());
                let each_row = distributions.chunks(width).zip(grad_distributions.chunks_mut(width)).zip(values);
                for (&index, ((distribution, grad), value)) in indices.iter().zip(each_row) {
                    let sample = rollout.sample(minibatch[index], advantages[index]);
                    loss.of_policy(Distribution::new(distribution, &context.spaces.actions), &sample, grad, &mut stats);
                    grad_values.push(loss.of_value(value, &sample, &mut stats));
                }
                [grad_distributions, grad_values]
            });
            stats
        };
        let (trained, indices) = (&self.optimiser.trained, Vec::from_iter(0..minibatch.len()));
        let (mut gradient, stats) = mean_gradient(&context.parameters, trained, &indices, context.shard(), backward);
        let mut means = LossStats::mean(&stats, minibatch.len()).sums();
        context.world.average_gradient(&mut gradient.values, &mut means, share);
        (gradient, LossStats::of_sums(means))
    }

    /// From the policy that collected the rollout to the present one.
    fn mean_kl(&self, context: &Context, rollout: &Rollout) -> f64 {
        let (count, width) = (rollout.advantages.len(), rollout.distribution_len());
        let ([now, _], mut unused) = (self.model.evaluate(context, &rollout.obs, count), vec![0.0; width]);
        let kl = |(now, old)| f64::from(Distribution::new(now, &context.spaces.actions).kl_from(old, 0.0, &mut unused));
        now.chunks(width).zip(rollout.distributions.chunks(width)).map(kl).sum::<f64>() / count as f64
    }
}

/// 1 above the band around `target`, −1 below it, and 0 inside.
fn side(kl: f64, target: f64, ratio: f64) -> i32 {
    i32::from(kl > target * ratio) - i32::from(kl < target / ratio)
}

impl Adaptive {
    fn adapt_learning_rate(&mut self, kl: f64, config: &PpoConfig) {
        if config.target_kl > 0.0 {
            let rate = self.learning_rate / 1.5_f64.powi(side(kl, config.target_kl, 2.0));
            self.learning_rate = rate.clamp(LEARNING_RATE_RANGE[0], LEARNING_RATE_RANGE[1]);
        }
    }

    fn adapt_beta(&mut self, kl: f64, config: &PpoConfig) {
        let beta = self.beta * 2_f64.powi(side(kl, config.d_target, config.d_target_ratio));
        self.beta = beta.clamp(BETA_RANGE[0], BETA_RANGE[1]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn too_large_a_kl_slows_learning_and_too_small_a_one_speeds_it() {
        let config = PpoConfig { target_kl: 0.01, d_target: 0.01, d_target_ratio: 1.5, ..PpoConfig::default() };
        for (kl, wanted) in [(0.03, [0.002, 2.0]), (0.018, [0.003, 2.0]), (0.01, [0.003, 1.0]), (0.001, [0.0045, 0.5])]
        {
            let mut adaptive = Adaptive { learning_rate: 0.003, beta: 1.0 };
            adaptive.adapt_learning_rate(kl, &config);
            adaptive.adapt_beta(kl, &config);
            assert!((adaptive.learning_rate - wanted[0]).abs() < 1e-12 && adaptive.beta == wanted[1], "{kl}");
        }
    }
}
