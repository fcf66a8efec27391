//! Proximal policy optimisation (Schulman et al., 2017), clipped or with a KL penalty.

mod advantage;
mod loss;
mod odds;
mod rollout;

use std::ops::Range;

use rand::seq::SliceRandom;
use saccade_support::InputError;
use serde::{Deserialize, Serialize};
use tch::Tensor;

use self::loss::{Loss, Tally};
use self::odds::Odds;
use self::rollout::Rollout;
use super::Actions;
use super::arena::Arena;
use super::core::Core;
use super::network::{Builder, Eyes, Initialiser, Output, Percept, Policy, Projection, Stack};
use super::settings::Values;
use crate::memory;
use crate::nn::{self, Blueprint, Graph, Layer, Optimiser, ParameterId, Torch, Weights, to_vec};
use crate::progress::Iteration;

const ADAPTIVE_RATES: [f64; 2] = [1e-5, 1e-2];
/// Keeps the penalty's weight from halving or doubling out of reach.
const BETAS: [f64; 2] = [1e-4, 1e4];

struct Value {
    projection: Projection,
    trunk: Stack,
    last: Layer,
}

impl Value {
    fn of(&self, torch: &mut Torch, percept: &Percept<Tensor>) -> Tensor {
        let input = self.projection.apply(torch, percept);
        let hidden = self.trunk.evaluate(torch, input);
        torch.layer(self.last, &hidden)
    }
}

/// PPO's networks beyond the policy, before they have weights.
pub(super) struct Plan {
    value: Value,
    trained: Range<ParameterId>,
}

/// What PPO adjusts as it goes.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Adapted {
    learning_rate: f64,
    beta: f64,
}

pub(super) struct Ppo {
    value: Value,
    pub(super) optimiser: Optimiser,
    pub(super) adapted: Adapted,
}

/// None if the convolutions do not fit.
pub(super) fn describe(blueprint: &mut Blueprint, arena: &Arena, settings: &Values) -> Option<(Eyes, Policy, Plan)> {
    let initialiser = if settings.ortho_init { Initialiser::ORTHOGONAL } else { Initialiser::Uniform };
    let eyes = Eyes::describe(&mut Builder::new(blueprint, "encoder", settings, initialiser), &arena.contract)?;
    let mut builder = Builder::new(blueprint, "value", settings, initialiser);
    let projection = Projection::describe(&mut builder, &eyes);
    let (trunk, width) = builder.trunk(projection.width, settings.net_arch.of_critic(), false);
    let value = Value { projection, trunk, last: builder.output(width, 1, 1.0) };
    let output = if matches!(arena.actions, Actions::Discrete(_)) { Output::Scores } else { Output::Gaussian };
    let policy = Policy::describe(
        &mut Builder::new(blueprint, "policy", settings, initialiser),
        &eyes,
        arena.actions.outputs(),
        output,
    );
    let trained = 0..policy.trained_end;
    Some((eyes, policy, Plan { value, trained }))
}

impl Ppo {
    pub(super) fn new(plan: Plan, weights: &Weights, arena: &Arena, settings: &Values) -> Result<Self, InputError> {
        let images: usize = arena.contract.cameras.iter().map(|camera| camera.input_len()).sum();
        let numbers = arena.contract.state_len() + 3 * arena.actions.outputs() + 8;
        // A table that grows may for a moment need twice its size.
        let bytes = 2 * (images + 4 * numbers) * settings.n_steps * settings.n_envs;
        memory::require(bytes as u64, "a rollout", "lower n_steps or n_envs, or use smaller images")?;
        Ok(Self {
            value: plan.value,
            optimiser: Optimiser::adam(weights, plan.trained, settings.tuning()),
            adapted: Adapted { learning_rate: settings.learning_rate.at(0.0), beta: settings.beta },
        })
    }

    /// Collects one rollout and learns from it.
    pub(super) fn iterate(
        &mut self,
        core: &mut Core,
        settings: &Values,
        progress: f64,
        report: &mut Iteration,
    ) -> Result<(), InputError> {
        let rollout = rollout::collect(core, &self.value, settings, report)?;
        if settings.target_kl == 0.0 {
            self.adapted.learning_rate = settings.learning_rate.at(progress);
        }
        let mut order: Vec<usize> = (0..settings.n_steps * settings.n_envs).collect();
        let mut tallies = Vec::new();
        'epochs: for _ in 0..settings.n_epochs {
            order.shuffle(&mut core.rng);
            for rows in order.chunks(settings.batch_size) {
                let (gradient, tally @ Tally { divergence, .. }) =
                    self.gradient(core, &rollout, rows, settings, progress);
                tallies.push(tally);
                if settings.stop_kl > 0.0 && divergence > 1.5 * settings.stop_kl {
                    break 'epochs;
                }
                self.optimiser.step(&mut core.weights, gradient, self.adapted.learning_rate);
                self.adapted.follow_minibatch(divergence, settings);
            }
        }
        if settings.beta > 0.0 {
            let divergence = core.peers.mean(mean_divergence(core, &rollout), core.arena.part.share());
            self.adapted.follow_rollout(divergence, settings);
        }
        let mean = Tally::mean(&tallies, tallies.len());
        (report.actor_loss, report.critic_loss) = (mean.policy_loss, mean.value_loss);
        report.figures = vec![
            ("train/loss", mean.policy_loss + settings.vf_coef * mean.value_loss),
            ("train/value_loss", mean.value_loss),
            ("train/policy_gradient_loss", mean.surrogate_loss),
            ("train/entropy_loss", -mean.entropy),
            ("train/approx_kl", mean.divergence),
            ("train/clip_fraction", mean.clipped),
            ("train/explained_variance", rollout.explained_variance(&core.peers)),
            ("train/learning_rate", self.adapted.learning_rate),
        ];
        if let Actions::Continuous(ranges) = &core.arena.actions {
            let log_stds = &rollout.distributions[ranges.len()..][..ranges.len()];
            report.noise_std = log_stds.iter().map(|log| f64::from(log.exp())).sum::<f64>() / ranges.len() as f64;
            report.figures.push(("train/std", report.noise_std));
        }
        Ok(())
    }

    /// The gradient of a minibatch's loss, and the means of its tally.
    fn gradient(
        &self,
        core: &Core,
        rollout: &Rollout,
        minibatch: &[usize],
        settings: &Values,
        progress: f64,
    ) -> (Tensor, Tally) {
        let (minibatch, share) = core.arena.part.cells(minibatch);
        let mut advantages: Vec<f32> = minibatch.iter().map(|&row| rollout.advantages[row]).collect();
        if settings.normalize_advantage {
            advantage::standardise(&mut advantages, &core.peers);
        }
        let (brain, value, actions) = (&core.brain, &self.value, &core.arena.actions);
        let (loss, width) = (Loss::new(settings, self.adapted.beta, progress), rollout.distribution_len());

        let shard_loss = |torch: &mut Torch, places: &[usize]| {
            let rows: Vec<usize> = places.iter().map(|&place| minibatch[place]).collect();
            let percept = brain.eyes.look(torch, &rollout.seen, &rows);
            let mut columns = brain.policy.distribution(torch, &percept, None).columns();
            columns.push(value.of(torch, &percept));
            let outputs = Tensor::cat(&columns, 1);
            let (numbers, mut tally) = (to_vec(&outputs), Tally::default());
            let mut slopes = vec![0.0; numbers.len()];
            let each_row = numbers.chunks_exact(width + 1).zip(slopes.chunks_exact_mut(width + 1));
            for (&place, (numbers, slopes)) in places.iter().zip(each_row) {
                let lesson = rollout.lesson(minibatch[place], advantages[place]);
                loss.of_policy(Odds::new(&numbers[..width], actions), &lesson, slopes, &mut tally);
                slopes[width] = loss.of_value(numbers[width], &lesson, &mut tally);
                slopes.iter_mut().for_each(|slope| *slope /= rows.len() as f32);
            }
            (nn::with_slopes(&outputs, &slopes), tally)
        };
        let places: Vec<usize> = (0..minibatch.len()).collect();
        let (_, gradient, tallies) =
            nn::gradient_and(&core.weights, &self.optimiser.trained, &places, core.shard(), shard_loss);
        let mut means = Tally::mean(&tallies, minibatch.len()).sums();
        (core.peers.mean_gradient(gradient, &mut means, share), Tally::of_sums(means))
    }
}

/// From the policy that made the rollout to the present one.
fn mean_divergence(core: &Core, rollout: &Rollout) -> f64 {
    let (brain, count, width) = (&core.brain, rollout.advantages.len(), rollout.distribution_len());
    let [now] = nn::predict(&core.weights, count, core.shard(), |torch, rows| {
        let percept = brain.eyes.look(torch, &rollout.seen, rows);
        [Tensor::cat(&brain.policy.distribution(torch, &percept, None).columns(), 1)]
    });
    let mut unused = vec![0.0; width];
    let divergence = |(now, old)| f64::from(Odds::new(now, &core.arena.actions).divergence_from(old, 0.0, &mut unused));
    now.chunks_exact(width).zip(rollout.distributions.chunks_exact(width)).map(divergence).sum::<f64>() / count as f64
}

/// 1 above the band around `target`, −1 below it, and 0 inside.
fn side(divergence: f64, target: f64, ratio: f64) -> i32 {
    i32::from(divergence > target * ratio) - i32::from(divergence < target / ratio)
}

impl Adapted {
    fn follow_minibatch(&mut self, divergence: f64, settings: &Values) {
        if settings.target_kl > 0.0 {
            let rate = self.learning_rate / 1.5_f64.powi(side(divergence, settings.target_kl, 2.0));
            self.learning_rate = rate.clamp(ADAPTIVE_RATES[0], ADAPTIVE_RATES[1]);
        }
    }

    fn follow_rollout(&mut self, divergence: f64, settings: &Values) {
        let beta = self.beta * 2_f64.powi(side(divergence, settings.d_target, settings.d_target_ratio));
        self.beta = beta.clamp(BETAS[0], BETAS[1]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn too_large_a_divergence_slows_learning_and_too_small_a_one_speeds_it() {
        let settings = Values { target_kl: 0.01, d_target: 0.01, d_target_ratio: 1.5, ..Values::default() };
        for (divergence, wanted) in
            [(0.03, [0.002, 2.0]), (0.018, [0.003, 2.0]), (0.01, [0.003, 1.0]), (0.001, [0.0045, 0.5])]
        {
            let mut adapted = Adapted { learning_rate: 0.003, beta: 1.0 };
            adapted.follow_minibatch(divergence, &settings);
            adapted.follow_rollout(divergence, &settings);
            assert!((adapted.learning_rate - wanted[0]).abs() < 1e-12 && adapted.beta == wanted[1], "{divergence}");
        }
    }
}
