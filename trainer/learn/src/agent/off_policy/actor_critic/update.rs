//! What one update of the critics or the actor is given, and its losses.

use std::ops::Range;

use rand::RngExt;

use super::targets;
use crate::agent::core::{Core, normals};
use crate::agent::network::BatchMoments;
use crate::agent::off_policy::buffer::Sample;
use crate::agent::off_policy::exploration;
use crate::agent::settings::{ActorKind, Consensus, Values};
use crate::nn::{Optimiser, ParameterId, Weights};

/// All its chance is drawn beforehand, so that no shard's thread has a say in it.
pub(super) struct Update<'a> {
    pub(super) sample: &'a Sample,
    pub(super) settings: &'a Values,
    pub(super) rows: Vec<usize>,
    pub(super) trained: Range<ParameterId>,
    /// For each row or, under state-dependent exploration, one for all.
    pub(super) noise: Vec<f32>,
    pub(super) dropout_seed: u64,
    /// The critics whose target copies make the targets.
    pub(super) judges: Vec<i64>,
    pub(super) entropy_weight: f32,
}

/// Over a shard's rows.
#[derive(Default)]
pub(super) struct Sums {
    pub(super) loss: f64,
    pub(super) entropy: f64,
    /// The encoders', for each row.
    pub(super) features: Vec<f32>,
    pub(super) moments: Option<BatchMoments>,
}

impl<'a> Update<'a> {
    /// With every critic as a judge, and no entropy bonus.
    pub(super) fn new(
        core: &mut Core,
        sample: &'a Sample,
        by: &Optimiser,
        settings: &'a Values,
        progress: f64,
    ) -> Self {
        let rows: Vec<usize> = (0..sample.rewards.len()).collect();
        let draws = if settings.use_sde { 1 } else { rows.len() };
        let mut noise = normals(draws * core.brain.policy.noise_len, &mut core.rng);
        let deviation = match settings.actor {
            ActorKind::Stochastic => None,
            ActorKind::Deterministic => Some(settings.target_policy_noise),
            ActorKind::Scheduled => Some(exploration::scheduled_std(settings, progress)),
        };
        if let Some(deviation) = deviation {
            let limit = settings.target_noise_clip as f32;
            noise.iter_mut().for_each(|value| *value = (*value * deviation as f32).clamp(-limit, limit));
        }
        let (trained, judges) = (by.trained.clone(), (0..settings.n_critics as i64).collect());
        Self { sample, settings, rows, trained, noise, dropout_seed: core.rng.random(), judges, entropy_weight: 0.0 }
    }

    /// The sum of the critics' losses, and the derivative of its mean over `rows` by each of `values`.
    ///
    /// `values` and `next_values` are members by rows by outputs. The log probabilities are the next actions'.
    pub(super) fn critics_loss(
        &self,
        rows: &[usize],
        values: &[f32],
        next_values: &[f32],
        log_probabilities: &[f32],
    ) -> (Sums, Vec<f32>) {
        let Self { sample, settings, .. } = self;
        let (outputs, member_len) = (settings.n_quantiles, rows.len() * settings.n_quantiles);
        let (mut loss, mut slopes, mut wanted) = (0.0, vec![0.0; values.len()], Vec::new());
        for (place, &row) in rows.iter().enumerate() {
            wanted.clear();
            next_values
                .chunks_exact(member_len)
                .for_each(|member| wanted.extend(&member[place * outputs..][..outputs]));
            targets::reduce(&mut wanted, outputs, settings.top_quantiles_to_drop_per_net);
            let bonus = -self.entropy_weight * log_probabilities[place];
            wanted.iter_mut().for_each(|value| *value = sample.rewards[row] + sample.discounts[row] * (*value + bonus));
            for member in 0..settings.n_critics {
                let start = member * member_len + place * outputs;
                let weight = sample.critic_weights.get(row * settings.n_critics + member).unwrap_or(&1.0);
                let slopes = &mut slopes[start..][..outputs];
                loss += f64::from(weight * targets::loss(&values[start..][..outputs], &wanted, slopes));
                slopes.iter_mut().for_each(|slope| *slope *= weight / rows.len() as f32);
            }
        }
        (Sums { loss, ..Sums::default() }, slopes)
    }

    /// The same for the actor, from the critics' `values` of its actions.
    pub(super) fn actors_loss(&self, rows: &[usize], values: &[f32], log_probabilities: &[f32]) -> (Sums, Vec<f32>) {
        let takes_least = self.settings.consensus == Consensus::Min;
        let (value, slopes) = targets::consensus(values, [rows.len(), self.settings.n_quantiles], takes_least);
        let entropy = -log_probabilities.iter().sum::<f32>();
        let loss = -value * rows.len() as f32 - self.entropy_weight * entropy;
        let sums = Sums { loss: loss.into(), entropy: entropy.into(), ..Sums::default() };
        (sums, slopes.into_iter().map(|slope| -slope).collect())
    }

    /// The means over the whole batch. Given `weights`, their running statistics take in the shards' moments.
    pub(super) fn means(&self, shards: Vec<Sums>, mut weights: Option<&mut Weights>) -> Sums {
        let mut means = Sums::default();
        for Sums { loss, entropy, features, moments } in shards {
            means.loss += loss / self.rows.len() as f64;
            means.entropy += entropy / self.rows.len() as f64;
            means.features.extend(features);
            if let (Some(moments), Some(weights)) = (moments, &mut weights) {
                moments.merge_into(weights);
            }
        }
        means
    }
}
